"""Filling the templates, and what they cannot work out: visible text, names and merges."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import PurePath
from typing import NamedTuple

import jinja2

from lodestar._util.printable import visible
from lodestar.explaining.explanation import changed_stages, stage_title
from lodestar.explaining.notation import token_runs
from lodestar.reference.trace import Merge, Word

# A page shows this much of a list of tokens or pieces, and of a text, and counts the rest.
MOST_TOKENS = 1_000
MOST_CHARACTERS = 5_000
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')


def render(template: str, /, **values: object) -> str:
    """The page that a template of this package makes of these values."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lodestar.web", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(
        around_quotes=_QUOTED.split,
        counted=counted,
        grouped="{:,}".format,
        runs=runs,
        token_runs=token_runs,
        towers=towers,
        visible=visible,
    )
    environment.globals.update(
        MOST_CHARACTERS=MOST_CHARACTERS,
        MOST_TOKENS=MOST_TOKENS,
        changed_stages=changed_stages,
        stage_title=stage_title,
        zip=zip,
    )
    return environment


def counted(number: int, noun: str) -> str:
    """Such as "1 token" and "2,048 tokens"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def short_names(names: Sequence[str]) -> list[str]:
    """For each path or hub id, the shortest ending that tells it from the others."""
    endings = {name: _endings(name) for name in names}
    uses = Counter(ending for own in endings.values() for ending in own)
    return [next((end for end in endings[name] if uses[end] == 1), name) for name in names]


def _endings(name: str) -> list[str]:
    """Best first. A file that is called tokenizer goes by its folder."""
    path = PurePath(name)
    telling = [path.parent, path] if path.stem == "tokenizer" else [path]
    parts = [each.parts[at:] for each in telling for at in reversed(range(len(each.parts)))]
    return [str(PurePath(*each)) for each in parts if each != ("..",)]


def runs(text: str) -> Iterator[tuple[str, str]]:
    """The text as runs of one kind: "plain", "space", or "escape" for what cannot be seen."""
    if text and unicodedata.category(text[0]).startswith("M") and visible(text[0]) == text[0]:
        yield "space", "◌"  # A mark needs something to sit on.
    for kind, shown in groupby(map(_shown, text), key=lambda each: each[0]):
        yield kind, "".join(each[1] for each in shown)


def _shown(char: str) -> tuple[str, str]:
    if char == " ":
        return "space", "␣"
    if "\udc80" <= char <= "\udcff":
        return "escape", f"\\x{ord(char) & 0xFF:02X}"
    shown = visible(char)
    # These would be taken for a space and for a stray byte.
    if char == "␣" or (shown.startswith("\\x") and not char.isascii()):
        shown = f"\\u{ord(char):04x}"
    return "plain" if shown == char else "escape", shown


class Brick(NamedTuple):
    """A symbol, or with a `rank` a merge's result, across `width` columns and up to `row`."""

    text: str
    rank: int | None
    column: int
    width: int
    row: int
    end_row: int


def towers(word: Word) -> list[list[Brick]]:
    """The merges of each token: symbols in the first row, and each result below its halves."""
    makers: dict[str, Merge] = {}
    sizes: dict[str, tuple[int, int]] = {}
    for merge in word.merges:
        if merge.result not in makers and merge.result not in (merge.left, merge.right):
            left, right = sizes.get(merge.left, (1, 1)), sizes.get(merge.right, (1, 1))
            makers[merge.result] = merge
            sizes[merge.result] = left[0] + right[0], max(left[1], right[1]) + 1
    return [_bricks(token.text, makers, sizes) for token in word.tokens]


def _bricks(token: str, makers: dict[str, Merge], sizes: dict[str, tuple[int, int]]) -> list[Brick]:
    """`sizes` has the width and the height of each merge's result."""
    bricks = []
    pending = [(token, 1, sizes.get(token, (1, 1))[1] + 1)]
    while pending:
        text, column, end_row = pending.pop()
        width, row = sizes.get(text, (1, 1))
        merge = makers.get(text) if row < end_row else None
        bricks.append(Brick(text, merge.rank if merge else None, column, width, row, end_row))
        if merge:
            middle = column + sizes.get(merge.left, (1, 1))[0]
            pending += [(merge.right, middle, row), (merge.left, column, row)]
    return bricks
