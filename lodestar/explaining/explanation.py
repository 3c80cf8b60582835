"""`explain`: one text's way through a tokenizer, stage by stage and merge by merge."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from lodestar._util.printable import quoted
from lodestar.explaining.inspection import family
from lodestar.formats.tokenizer_json.v2_layout import (
    BYTES_PLACE,
    PIECE_PLACE,
    placed_steps,
    step_name,
)
from lodestar.reference import ReferenceEncoder, Span
from lodestar.reference.trace import Stage, StageKind, Trace, TracedPiece, Word
from lodestar.spec import Spec, pre_tokenizers
from lodestar.spec.models import BPE
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import check_text, check_well_formed

# A trace holds every piece after every stage, and nobody reads one of a longer text.
MAX_CHARACTERS = 100_000
_STEP_KINDS = ("normalizer", "piece_normalizer", "pre_tokenizer", "model")
_KINDS: dict[str, StageKind] = {PIECE_PLACE: "piece_normalizer", BYTES_PLACE: "model"}


@dataclass(frozen=True, slots=True)
class Explanation:
    """`stages` lead up to the model, and `words` are its work on each piece.

    `ids`, `tokens` and `offsets` are those of `encode`. `token_bytes` has what each token stands
    for, in hexadecimal, and `inserted` whether it was added after the model.
    """

    text: str
    family: str
    stages: tuple[Stage, ...]
    words: tuple[Word, ...]
    ids: tuple[int, ...]
    tokens: tuple[str, ...]
    offsets: tuple[Span, ...]
    token_bytes: tuple[str, ...]
    inserted: tuple[bool, ...]
    decoded: str
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls, tokenizer: Tokenizer, text: str, *, add_special_tokens: bool, special_as_text: bool
    ) -> Self:
        """Trace the text through the reference, and encode it."""
        check_well_formed(check_text(text))
        if len(text) > MAX_CHARACTERS:
            raise ValueError(
                f"the text has {len(text):,} characters, and explain takes {MAX_CHARACTERS:,}. "
                "Pass the part in question."
            )
        notes = tuple(_notes(tokenizer.spec))
        if isinstance(tokenizer.spec.model, BPE) and tokenizer.spec.model.dropout:
            tokenizer = tokenizer.with_dropout(None)
        trace = _trace(tokenizer.spec, text, special_as_text=special_as_text)
        encoding = tokenizer.encode(
            text, add_special_tokens=add_special_tokens, special_as_text=special_as_text
        )
        return cls(
            text=text,
            family=family(tokenizer.spec),
            stages=trace.stages,
            words=trace.words,
            ids=tuple(encoding.ids),
            tokens=tuple(encoding.tokens),
            offsets=tuple(encoding.offsets),
            token_bytes=tuple(_bytes(tokenizer, token_id).hex() for token_id in encoding.ids),
            inserted=tuple(map(bool, encoding.special_tokens_mask)),
            decoded=tokenizer.decode(encoding.ids, skip_special_tokens=False, skip_unknown=True),
            notes=notes,
        )

    def changed_stages(self) -> list[tuple[Stage, bool]]:
        """Each stage worth showing, and whether it changed the pieces."""
        shown, before = [], [(self.text, None)] if self.text else []
        for stage in self.stages:
            after: list[Any] = [(piece.text, piece.added_id) for piece in stage.pieces]
            if after != before or stage.kind in _STEP_KINDS:
                shown.append((stage, after != before))
            before = after
        return shown

    def readings(self) -> list[str]:
        """What each token stands for, with a stray byte as its surrogate escape."""
        return [bytes.fromhex(data).decode(errors="surrogateescape") for data in self.token_bytes]

    def __str__(self) -> str:
        sections = [("text", [_whole(self.text)])]
        for stage, changed in self.changed_stages():
            shown = " ".join(map(_piece, stage.pieces)) or "nothing"
            sections.append((stage_title(stage), [shown if changed else "no change"]))
        sections += [
            (f"model: {self.family}", [line for word in self.words for line in _word_lines(word)]),
            (f"tokens: {len(self.ids):,}", list(self._token_lines())),
            ("decoded", [_whole(self.decoded)]),
        ]
        lines = [line for title, body in sections for line in (title, *(f"  {x}" for x in body))]
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])

    def _token_lines(self) -> Iterator[str]:
        width = len(str(max(self.ids, default=0)))
        for at, (token, reading) in enumerate(zip(self.tokens, self.readings(), strict=True)):
            place = "inserted" if self.inserted[at] else "{}..{}".format(*self.offsets[at])
            meaning = "" if reading == token else f" = {_whole(reading)}"
            if reading.encode(errors="replace").hex() != self.token_bytes[at]:
                meaning = f" = bytes {bytes.fromhex(self.token_bytes[at]).hex(' ').upper()}"
            yield f"{self.ids[at]:>{width}}  {place:<8}  {_whole(token)}{meaning}"


def _trace(spec: Spec, text: str, *, special_as_text: bool) -> Trace:
    """The trace, with the steps before the model as the file lays them out and names them."""
    trace = ReferenceEncoder(spec, special_as_text=special_as_text).trace(text)
    if spec.version == "1.0":
        return trace
    steps = placed_steps(spec)
    laid_out = replace(spec, pre_tokenizer=pre_tokenizers.chained(steps.values()))
    stages = ReferenceEncoder(laid_out, special_as_text=special_as_text).trace(text).stages
    first = len(stages) - len(steps)
    cuts = (
        Stage(_KINDS.get(where, stage.kind), step_name(where, step), where, stage.pieces)
        for stage, (where, step) in zip(stages[first:], steps.items(), strict=True)
    )
    return replace(trace, stages=(*stages[:first], *cuts))


def stage_title(stage: Stage) -> str:
    """Such as "normalizer: NFC"."""
    is_step = stage.kind in _STEP_KINDS
    return f"{stage.kind.replace('_', '-')}: {stage.name}" if is_step else stage.name


def _whole(text: str) -> str:
    return quoted(text, len(text))


def _piece(piece: TracedPiece) -> str:
    return _whole(piece.text) + ("" if piece.added_id is None else f"(id {piece.added_id})")


def _word_lines(word: Word) -> Iterator[str]:
    tokens = " ".join(_whole(token.text) for token in word.tokens)
    yield f"{_piece(word.piece)} -> {tokens or 'nothing'}"
    for merge in word.merges:
        halves = f"{_whole(merge.left)} + {_whole(merge.right)}"
        yield f"  merge {merge.rank}: {halves} -> {_whole(merge.result)}"


def _bytes(tokenizer: Tokenizer, token_id: int) -> bytes:
    return b"" if tokenizer.id_to_token(token_id) is None else tokenizer.token_bytes(token_id)


def _notes(spec: Spec) -> Iterator[str]:
    if isinstance(spec.model, BPE) and spec.model.dropout:
        yield f"the dropout of {spec.model.dropout} is left out here"
    if isinstance(spec.model, BPE) and spec.model.ignore_merges:
        yield "with ignore_merges, a piece that is itself a token takes no merges"
    if spec.truncation:
        yield f"the tokens are truncated to {spec.truncation.max_length:,}"
    if spec.padding:
        yield f"the tokens are padded with id {spec.padding.pad_id}"
