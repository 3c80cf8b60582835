"""The tokenizer that users hold."""

from lodestar.tokenizer.facade import Tokenizer
from lodestar.tokenizer.stream import DecodeStream

__all__ = ["DecodeStream", "Tokenizer"]
