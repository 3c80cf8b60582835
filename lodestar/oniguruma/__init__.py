"""The oracle's regular expressions (Oniguruma): parsed, then run by `regex` or made a DFA."""

from lodestar.oniguruma.dfa import Dfa, Dfas, to_dfa
from lodestar.oniguruma.fancy_regex import translate_fancy
from lodestar.oniguruma.matching import Span, finder, shared_deadline
from lodestar.oniguruma.nodes import Node, literal
from lodestar.oniguruma.parser import FREE_BEHIND, parse
from lodestar.oniguruma.scanner import PatternInvalid, PatternUnsupported

__all__ = [
    "FREE_BEHIND",
    "Dfa",
    "Dfas",
    "Node",
    "PatternInvalid",
    "PatternUnsupported",
    "Span",
    "finder",
    "literal",
    "parse",
    "shared_deadline",
    "to_dfa",
    "translate_fancy",
]
