"""The specification of encoding, in plain Python. The kernel only makes it fast."""

from lodestar.reference.added import added_strings, id_to_token
from lodestar.reference.encoder import ReferenceEncoder, words
from lodestar.reference.growth import growth_limit
from lodestar.reference.models import compile_model
from lodestar.reference.normalizers import normalize
from lodestar.reference.trace import Trace

__all__ = [
    "ReferenceEncoder",
    "Trace",
    "added_strings",
    "compile_model",
    "growth_limit",
    "id_to_token",
    "normalize",
    "words",
]
