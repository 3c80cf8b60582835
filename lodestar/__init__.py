"""Reproduces HuggingFace `tokenizers` exactly, or refuses the file by name."""

from lodestar.errors import Refusal
from lodestar.limits import Limits

__all__ = ["Limits", "Refusal"]
