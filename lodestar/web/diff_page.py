"""The page of `diff`: the verdict, the witness as each side encodes it, and the changes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lodestar.parity.differences import first_mismatch
from lodestar.parity.reports import Difference, DiffReport
from lodestar.tokenizer import Tokenizer
from lodestar.web import render


class Chip(NamedTuple):
    """A token of the witness, and whether it lies between the parts that both sides share."""

    text: str
    id: int
    differs: bool


def diff_page(report: DiffReport, names: tuple[str, str], sides: Iterable[Tokenizer]) -> str:
    """The page's text. `sides` are A and B, and are read only if there are ids to name."""
    found = report.difference
    rows = list(_rows(found, sides)) if found and found.field == "ids" else None
    return render("diff.html", report=report, names=names, rows=rows, title=" ".join(names))


def _rows(found: Difference, sides: Iterable[Tokenizer]) -> Iterator[list[Chip]]:
    both = found.ours or [], found.theirs or []
    start = first_mismatch(*both)
    shared_end = first_mismatch(*(ids[start:][::-1] for ids in both))
    for ids, tokenizer in zip(both, sides, strict=True):
        yield [
            Chip(tokenizer.id_to_token(each) or "", each, start <= at < len(ids) - shared_end)
            for at, each in enumerate(ids)
        ]
