"""The specification of encoding, in plain Python. The kernel only makes it fast."""

from lodestar.oniguruma import Span
from lodestar.reference.added import added_strings, id_to_token
from lodestar.reference.encoder import ReferenceEncoder, TextEncoder, Tokens, compile_model, words
from lodestar.reference.normalizers import normalize
from lodestar.reference.piece import growth_limit
from lodestar.reference.trace import Trace

__all__ = [
    "ReferenceEncoder",
    "Span",
    "TextEncoder",
    "Tokens",
    "Trace",
    "added_strings",
    "compile_model",
    "growth_limit",
    "id_to_token",
    "normalize",
    "words",
]
