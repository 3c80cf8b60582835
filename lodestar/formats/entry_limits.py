"""The limits on how many tokens, merges and added tokens there are, before a parse and after."""

import re
from collections.abc import Iterator

from lodestar.errors import Refusal
from lodestar.formats.refusals import past_limit
from lodestar.limits import Limits

# Up to so many entries, or bytes, it is cheap enough to parse first and then count exactly.
PARSED_FIRST = 2**20
_LARGE_FILE = 2**24
_LIMITS = {
    "/model/vocab": ("too-many-tokens", "max_vocab_size"),
    "/model/merges": ("too-many-merges", "max_merges"),
    "/added_tokens": ("too-many-added-tokens", "max_added_tokens"),
}
_STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_ITEM = rb'[^][{}"\\,]*+(?:%b[^][{}"\\,]*+)*+' % _STRING
_ITEMS = rb'[^][{}"\\]*+(?:%b[^][{}"\\]*+)*+' % _STRING
_ITEM_OR_PAIR = rb"%b(?:\[%b\]\s*+)?+" % (_ITEM, _ITEMS)
_OBJECT = rb"\s*+\{%b\}\s*+" % _ITEMS
_COMMENT = rb'\s*+(?="#version)'
# How each table opens, and one entry of it. A vocab.json is a vocabulary from its first byte.
_TABLES = (
    ("/model/vocab", rb"\A(?:\xef\xbb\xbf)?\s*+\{", _ITEM),
    ("/model/vocab", rb'"vocab"\s*+:\s*+[\[{]', _ITEM_OR_PAIR),
    ("/model/vocab", rb'"vocab"\s*+:\s*+\[', _OBJECT),  # tekken.json's
    (
        "/model/merges",
        rb'"merges"\s*+:\s*+\[(?:%b%b,)?+' % (_COMMENT, _ITEM),
        rb"(?!%b)%b" % (_COMMENT, _ITEM_OR_PAIR),
    ),
    ("/added_tokens", rb'"added_tokens"\s*+:\s*+\[', _OBJECT),
)


def count_faults(where: str, count: int, limits: Limits) -> Iterator[Refusal]:
    """The refusal, if one is due, for this many vocabulary entries, merges or added tokens."""
    rule, name = _LIMITS[where]
    if count > (limit := getattr(limits, name)):
        yield past_limit(rule, where, f"there are at least {count:,} entries", name, limit)


def check_count(where: str, count: int, limits: Limits) -> None:
    """The same for a format that has no such place; `where` is the place in a tokenizer.json."""
    for fault in count_faults(where, count, limits):
        raise Refusal(fault.rule, "", fault.reason)


def check_unparsed(data: bytes, limits: Limits) -> None:
    """Refuse JSON with a huge table past its limit, reading no further and building nothing."""
    if len(data) < _LARGE_FILE:
        return
    commas = data.count(b",")
    for where, opening, entry in _TABLES:
        most = max(getattr(limits, _LIMITS[where][1]), PARSED_FIRST)
        if commas >= most and re.search(rb"%b(?:%b,){%d}+" % (opening, entry, most), data):
            raise next(count_faults(where, most + 1, limits))
