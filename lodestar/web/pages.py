"""The pages of `explain` and `diff`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from lodestar.checkpoint.locating import Source
from lodestar.equivalence.diff import DiffReport
from lodestar.explaining.explanation import Explanation
from lodestar.explaining.notation import Notation, Reading
from lodestar.loading import load
from lodestar.parity.mismatch import Difference, first_mismatch
from lodestar.tokenizer import Encoding, Tokenizer
from lodestar.web.rendering import render, short_names


class ExplanationPage(Explanation):
    """What `lodestar.explain` returns: an explanation that can also be a page."""

    def to_html(self, title: str = "") -> str:
        """One page that needs no other file."""
        return render("explain.html", report=self, title=title)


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


class WitnessRow(NamedTuple):
    """One side's tokens, and the places of those that lie between the ends that both share."""

    tokens: list[Reading]
    differing: range


def diff_page(report: DiffReport, names: tuple[str, str], sides: Sequence[Tokenizer]) -> str:
    """The page's text. `sides` are A and B."""
    found = report.difference
    return render(
        "diff.html",
        report=report,
        names=names,
        title=" and ".join(short_names(names)),
        notations=[Notation.of(side.spec) for side in sides],
        rows=list(_rows(found, sides)) if found and found.field == "ids" else None,
    )


def _rows(found: Difference, sides: Sequence[Tokenizer]) -> Iterator[WitnessRow]:
    both = found.ours or [], found.theirs or []
    start = first_mismatch(*both)
    shared_end = first_mismatch(*(ids[start:][::-1] for ids in both))
    for ids, tokenizer in zip(both, sides, strict=True):
        tokens = _readings(tokenizer, ids, found)
        yield WitnessRow(tokens, range(start, len(ids) - shared_end))


def _readings(tokenizer: Tokenizer, ids: list[int], found: Difference) -> list[Reading]:
    """Only an encoding tells which tokens were inserted, and what an unknown one hides.

    Where the witness alone does not give these ids again, as in a batch, neither is claimed.
    """
    notation, texts = Notation.of(tokenizer.spec), (found.text, found.pair or "")
    for each in (tokenizer, tokenizer.with_truncation(None).with_padding(None)):
        with suppress(ValueError):
            made = each.encode(found.text, found.pair, add_special_tokens=found.add_special_tokens)
            if made.ids == ids:
                return list(_read_encoding(notation, made, texts))
    spellings = [tokenizer.id_to_token(token_id) or "" for token_id in ids]
    return list(map(notation.read, ids, spellings, spellings))


def _read_encoding(notation: Notation, made: Encoding, texts: Sequence[str]) -> Iterator[Reading]:
    columns = made.ids, made.tokens, made.offsets, made.sequence_ids, made.special_tokens_mask
    for token_id, spelling, (start, end), text, is_inserted in zip(*columns, strict=True):
        if is_inserted:
            yield Reading.of_inserted(token_id, spelling)
        else:
            yield notation.read(token_id, spelling, texts[text or 0][start:end])
