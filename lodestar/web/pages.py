"""The pages of `explain` and `diff`."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from lodestar.checkpoint.locating import Source
from lodestar.equivalence.diff import DiffReport, without_ignored
from lodestar.equivalence.witness import repeatable
from lodestar.explaining.explanation import Explanation
from lodestar.explaining.notation import Notation, Reading
from lodestar.loading import load
from lodestar.parity.mismatch import Difference, first_mismatch
from lodestar.reference.trace import Word
from lodestar.tokenizer import Encoding, Tokenizer
from lodestar.web.rendering import MOST_TOKENS, render, short_names

_LEAD_IN = 20


class ExplanationPage(Explanation):
    """What `lodestar.explain` returns: an explanation that can also be a page."""

    def to_html(self, title: str = "") -> str:
        """One page that needs no other file."""
        words = list(_opening(self.words))
        undrawn = sum(len(w.tokens) for w in self.words) - sum(len(w.tokens) for w in words)
        return render("explain.html", report=self, title=title, words=words, undrawn=undrawn)


def _opening(words: Sequence[Word]) -> Iterator[Word]:
    """The pieces whose choices are drawn. With no pre-tokenizer, one piece is the whole text."""
    room = MOST_TOKENS
    for word in words:
        if room <= 0:
            return
        yield replace(word, tokens=word.tokens[:room])
        room -= len(word.tokens) or 1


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


class TokenRow(NamedTuple):
    """One side's tokens, and the places of those that lie between the ends that both share.

    The first `skipped` are not drawn, so that the difference in a long text is in sight.
    """

    tokens: list[Reading]
    differing: range
    skipped: int
    error: str | None


def diff_page(
    report: DiffReport, names: tuple[str, str], sides: Sequence[Tokenizer], ignored: Collection[str]
) -> str:
    """The page's text. `sides` are A and B, and `ignored` the settings that `diff` left out."""
    found, text = report.difference, report.everyday
    sides = [without_ignored(ignored, repeatable(side)) for side in sides]
    rows = None
    if found and found.field == "ids":
        both = zip(sides, (found.ours, found.theirs), strict=True)
        rows = _rows([_readings(side, ids or [], found) for side, ids in both])
    return render(
        "diff.html",
        report=report,
        names=names,
        title=" and ".join(short_names(names)),
        notations=[Notation.of(side.spec) for side in sides],
        rows=rows,
        everyday=text and _rows([_tokens_or_error(side, text) for side in sides]),
        sections=replace(report, everyday=None).sections(),
    )


def _rows(sides: Sequence[list[Reading] | str]) -> list[TokenRow]:
    both = [[] if isinstance(side, str) else side for side in sides]
    ids = [[token.id for token in tokens] for tokens in both]
    start = first_mismatch(*ids)
    shared_end = first_mismatch(*(each[start:][::-1] for each in ids))
    skipped = start - _LEAD_IN if start > MOST_TOKENS // 2 else 0
    errors = (side if isinstance(side, str) else None for side in sides)
    return [
        TokenRow(tokens, range(start, len(tokens) - shared_end), skipped, error)
        for tokens, error in zip(both, errors, strict=True)
    ]


def _tokens_or_error(tokenizer: Tokenizer, text: str) -> list[Reading] | str:
    try:
        made = tokenizer.encode(text)
    except ValueError as error:
        return str(error)
    return list(_read_encoding(Notation.of(tokenizer.spec), made, [text]))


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
