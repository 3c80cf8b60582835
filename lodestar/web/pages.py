"""The pages of `explain` and `diff`."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lodestar.checkpoint.locating import Source
from lodestar.equivalence.diff import DiffReport
from lodestar.explaining.explanation import Explanation, stage_title
from lodestar.loading import load
from lodestar.parity.mismatch import Difference, first_mismatch
from lodestar.tokenizer import Tokenizer
from lodestar.web.rendering import render


class ExplanationPage(Explanation):
    """What `lodestar.explain` returns: an explanation that can also be a page."""

    def to_html(self, title: str = "") -> str:
        """One page that needs no other file."""
        return render("explain.html", report=self, title=title, stage_title=stage_title)


def explain(
    source: Source | Tokenizer,
    text: str,
    /,
    *,
    add_special_tokens: bool = True,
    special_as_text: bool = False,
    **loading: Any,
) -> ExplanationPage:
    """Show how a tokenizer, or any source of one, encodes a text. Other keywords go to `load`."""
    tokenizer = source if isinstance(source, Tokenizer) else load(source, **loading)
    return ExplanationPage.of(
        tokenizer, text, add_special_tokens=add_special_tokens, special_as_text=special_as_text
    )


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
