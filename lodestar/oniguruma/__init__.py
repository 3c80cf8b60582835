"""The oracle's regular expressions (Oniguruma): parsed, then made a DFA or backtracked."""

from lodestar.oniguruma.bounds import PatternTooBig, PatternTooDeep, PatternTooLarge
from lodestar.oniguruma.dfa import Dfa, Dfas, to_dfa
from lodestar.oniguruma.matching import Span, finder, shared_deadline
from lodestar.oniguruma.nodes import Node, literal
from lodestar.oniguruma.parser import FANCY_MARK, TIKTOKEN_MARK, parse
from lodestar.oniguruma.scanner import PatternInvalid

__all__ = [
    "FANCY_MARK",
    "TIKTOKEN_MARK",
    "Dfa",
    "Dfas",
    "Node",
    "PatternInvalid",
    "PatternTooBig",
    "PatternTooDeep",
    "PatternTooLarge",
    "Span",
    "finder",
    "literal",
    "parse",
    "shared_deadline",
    "to_dfa",
]
