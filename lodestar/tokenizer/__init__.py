"""The tokenizer that users hold."""

from lodestar.tokenizer.encoding import Encoding
from lodestar.tokenizer.stream import DecodeStream
from lodestar.tokenizer.tokenizer import Tokenizer

__all__ = ["DecodeStream", "Encoding", "Tokenizer"]
