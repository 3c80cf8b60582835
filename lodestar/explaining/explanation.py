"""`explain`: one text's way through a tokenizer, stage by stage and choice by choice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from lodestar._util.printable import quoted
from lodestar.explaining.inspection import family
from lodestar.explaining.notation import Notation, Reading, TokenRun, token_runs
from lodestar.formats.tokenizer_json.v2_layout import (
    BYTES_PLACE,
    PIECE_PLACE,
    placed_steps,
    step_name,
)
from lodestar.reference import ReferenceEncoder, Span
from lodestar.reference.trace import ScoredPath, Stage, StageKind, Trace, TracedPiece, Word
from lodestar.spec import Spec, pre_tokenizers
from lodestar.spec.models import BPE, WordPiece, has_dropout
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import check_text, check_well_formed

# A trace holds every piece after every stage, and nobody reads one of a longer text.
MAX_CHARACTERS = 100_000
_STEP_KINDS = ("normalizer", "piece_normalizer", "pre_tokenizer", "model")
_KINDS: dict[str, StageKind] = {PIECE_PLACE: "piece_normalizer", BYTES_PLACE: "model"}


@dataclass(frozen=True, slots=True)
class Explanation:
    """`stages` lead up to the model, and `words` are its work on each piece.

    `ids`, `tokens` and `offsets` are those of `encode`. `token_bytes` has what each token decodes
    to, in hexadecimal, and `inserted` whether it was added after the model.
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
    notation: Notation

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
        spec, tokenizer = tokenizer.spec, without_dropout(tokenizer)
        trace = Tracer(tokenizer.spec, special_as_text=special_as_text).trace(text)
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
            notes=tuple(_notes(spec, trace)),
            notation=Notation.of(spec),
        )

    def readings(self) -> list[Reading]:
        """The final tokens."""
        rows = zip(self.ids, self.tokens, self.offsets, self.inserted, strict=True)
        return [
            Reading.of_inserted(token_id, token) if inserted else self._read(token_id, token, span)
            for token_id, token, span, inserted in rows
        ]

    def readings_of(self, word: Word) -> list[Reading]:
        """The tokens of one piece."""
        return [self._read(token.id, token.text, token.offsets) for token in word.tokens]

    def _read(self, token_id: int, spelling: str, span: Span) -> Reading:
        return self.notation.read(token_id, spelling, self.text[span[0] : span[1]])

    def __str__(self) -> str:
        sections = [("text", [_whole(self.text)])]
        for stage, changed in changed_stages(self.text, self.stages):
            shown = " ".join(map(_piece, stage.pieces)) or "nothing"
            sections.append((stage_title(stage), [shown if changed else "no change"]))
        sections += [
            (f"model: {self.family}", list(self._word_lines())),
            (f"tokens: {len(self.ids):,}", list(self._token_lines())),
            ("decoded", [_whole(self.decoded)]),
        ]
        lines = [line for title, body in sections for line in (title, *(f"  {x}" for x in body))]
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])

    def _word_lines(self) -> Iterator[str]:
        for word in self.words:
            tokens = " ".join(_whole(token.spelling) for token in self.readings_of(word))
            yield f"{_piece(word.piece)} -> {tokens or 'nothing'}"
            yield from (f"  {line}" for line in _choice_lines(word))

    def _token_lines(self) -> Iterator[str]:
        width = len(str(max(self.ids, default=0)))
        spans = iter(self.offsets)
        for run in token_runs(self.readings()):
            for token in run.tokens:
                start, end = next(spans)
                place = "inserted" if token.inserted else f"{start}..{end}"
                line = f"{token.id:>{width}}  {place:<8}  {_whole(token.spelling)}"
                yield line + _meaning(token, run)


class Tracer:
    """Traces texts, with the steps before the model as the file lays them out and names them."""

    def __init__(self, spec: Spec, *, special_as_text: bool) -> None:
        self._encoder = self._laid_out = ReferenceEncoder(spec, special_as_text=special_as_text)
        self._steps = None if spec.version == "1.0" else placed_steps(spec)
        if self._steps is not None:
            laid_out = replace(spec, pre_tokenizer=pre_tokenizers.chained(self._steps.values()))
            self._laid_out = ReferenceEncoder(laid_out, special_as_text=special_as_text)

    def trace(self, text: str) -> Trace:
        trace = self._encoder.trace(text)
        if self._steps is None:
            return trace
        stages = self._laid_out.trace(text).stages
        first = len(stages) - len(self._steps)
        cuts = (
            Stage(_KINDS.get(where, stage.kind), step_name(where, step), where, stage.pieces)
            for stage, (where, step) in zip(stages[first:], self._steps.items(), strict=True)
        )
        return replace(trace, stages=(*stages[:first], *cuts))


def without_dropout(tokenizer: Tokenizer) -> Tokenizer:
    """The tokenizer, made to give the same tokens each time."""
    return tokenizer.with_dropout(None) if has_dropout(tokenizer.spec.model) else tokenizer


def changed_stages(text: str, stages: Sequence[Stage]) -> list[tuple[Stage, bool]]:
    """Each stage worth showing, and whether it changed the pieces."""
    shown, before = [], [(text, None)] if text else []
    for stage in stages:
        after: list[Any] = [(piece.text, piece.added_id) for piece in stage.pieces]
        if after != before or stage.kind in _STEP_KINDS:
            shown.append((stage, after != before))
        before = after
    return shown


def stage_title(stage: Stage) -> str:
    """Such as "normalizer: NFC"."""
    is_step = stage.kind in _STEP_KINDS
    return f"{stage.kind.replace('_', '-')}: {stage.name}" if is_step else stage.name


def _whole(text: str) -> str:
    return quoted(text, len(text))


def _piece(piece: TracedPiece) -> str:
    return _whole(piece.text) + ("" if piece.added_id is None else f"(id {piece.added_id})")


def _choice_lines(word: Word) -> Iterator[str]:
    for merge in word.merges:
        halves = f"{_whole(merge.left)} + {_whole(merge.right)}"
        yield f"merge {merge.rank}: {halves} -> {_whole(merge.result)}"
    for lookup in word.lookups:
        if fits := list(map(_whole, lookup.fits)):
            shorter = f", ahead of {' '.join(fits[1:])}" if fits[1:] else ""
            yield f"longest at {lookup.start}: {fits[0]}{shorter}"
        else:
            rest = _whole(word.piece.text[lookup.start :])
            yield f"no token fits {rest}, so the whole piece is unknown"
    for name, path in zip(("best", "next best"), word.paths, strict=False):
        yield f"{name} {path.total:.2f}: {' + '.join(_scored_parts(path))}"


def _scored_parts(path: ScoredPath) -> Iterator[str]:
    for part, score, known in zip(path.parts, path.scores, path.known, strict=True):
        yield f"{_whole(part)} ({'' if known else 'no token, '}{score:.2f})"


def _meaning(token: Reading, run: TokenRun) -> str:
    if token.hides is not None:
        return f" = unknown, for {_whole(token.hides)}"
    if token.data.decode(errors="ignore").encode() != token.data:
        whole = run.spells.encode(errors="ignore").decode()
        part_of = f", part of {_whole(whole)}" if run.is_in_bytes and whole else ""
        return f" = bytes {token.data.hex(' ').upper()}{part_of}"
    meaning = run.spells if run.is_in_bytes else token.shown
    return "" if meaning == token.spelling else f" = {_whole(meaning)}"


def _bytes(tokenizer: Tokenizer, token_id: int) -> bytes:
    return b"" if tokenizer.id_to_token(token_id) is None else tokenizer.token_bytes(token_id)


def _notes(spec: Spec, trace: Trace) -> Iterator[str]:
    if isinstance(spec.model, BPE) and spec.model.dropout:
        yield f"the dropout of {spec.model.dropout} is left out here"
    if isinstance(spec.model, BPE) and spec.model.ignore_merges:
        yield "with ignore_merges, a piece that is itself a token takes no merges"
    if isinstance(spec.model, WordPiece):
        most = spec.model.max_input_chars_per_word
        if any(len(word.piece.text) > most and word.piece.added_id is None for word in trace.words):
            yield f"a piece that is longer than max_input_chars_per_word, {most:,}, is unknown"
    if spec.truncation:
        yield f"the tokens are truncated to {spec.truncation.max_length:,}"
    if spec.padding:
        yield f"the tokens are padded with id {spec.padding.pad_id}"
