"""The oracle's regular expressions (Oniguruma): parsed, then run by `regex` or made a DFA."""

from lodestar.pattern.deadline import shared_deadline
from lodestar.pattern.dfa import Dfa, Dfas, to_dfa
from lodestar.pattern.matching import finder
from lodestar.pattern.nodes import Node, literal
from lodestar.pattern.parser import parse
from lodestar.pattern.scanner import PatternInvalid, PatternUnsupported
from lodestar.pattern.tiktoken import translate_tiktoken

__all__ = [
    "Dfa",
    "Dfas",
    "Node",
    "PatternInvalid",
    "PatternUnsupported",
    "finder",
    "literal",
    "parse",
    "shared_deadline",
    "to_dfa",
    "translate_tiktoken",
]
