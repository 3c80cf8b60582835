"""The tokenizer that users hold."""

from lodestar.tokenizer.encoding import Encoding
from lodestar.tokenizer.facade import Tokenizer
from lodestar.tokenizer.stream import DecodeStream

__all__ = ["DecodeStream", "Encoding", "Tokenizer"]
