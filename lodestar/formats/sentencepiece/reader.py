"""Reads a SentencePiece .model into a Spec with the ids of its `encode`.

That call adds no token at either end, and never finds a control piece such as `<s>` in text.
"""

import codecs
import math
import re
from array import array
from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from functools import cache
from itertools import compress, filterfalse
from operator import add
from typing import Any, cast

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal, import_extra
from lodestar.formats.entry_limits import check_count
from lodestar.formats.interface import Input
from lodestar.formats.json_text import check_impostor
from lodestar.formats.refusals import Report, Tolerated
from lodestar.formats.sentencepiece import faults, text
from lodestar.formats.sentencepiece.charsmap import check_replacements
from lodestar.formats.sentencepiece.merges import joining, scored_bpe
from lodestar.formats.sentencepiece.pieces import (
    APART,
    Kind,
    NoFreeCharacter,
    TypedPieces,
    hiding,
    searchable,
)
from lodestar.formats.sentencepiece.text import Spacing
from lodestar.formats.sentencepiece.words import UNFRAMING, word_spec
from lodestar.formats.splitting import listing
from lodestar.spec import AddedToken, Spec, normalizers
from lodestar.spec.decoders import Decoder
from lodestar.spec.merges import columns
from lodestar.spec.models import BPE, BYTE_TOKENS, Unigram
from lodestar.spec.pre_tokenizers import Split, chained
from lodestar.spec.steps import MARK, Pattern
from lodestar.spec.tool_models import JoiningBPE, SentencePieceFile
from lodestar.spec.vocab import Vocab

_UNIGRAM, _BPE, _WORD = 1, 2, 3
_NEVER_IN_TEXT = (Kind.UNKNOWN, Kind.CONTROL, Kind.UNUSED, Kind.BYTE, Kind.UNDEFINED)
# What sentencepiece 0.2.3 scores a user-defined piece, for each byte past its first.
_BONUS = 0.1


def read(given: Input) -> Spec:
    """The tokenizer in the bytes of a ModelProto."""
    proto, pieces = parse_model(given)
    trainer, normalizer = proto.trainer_spec, proto.normalizer_spec
    pieces, vocab, has_byte_twin = _distinct_pieces(pieces, trainer.model_type, given)
    spacing = Spacing(
        charsmap=normalizer.precompiled_charsmap,
        dummy=normalizer.add_dummy_prefix,
        squeeze=normalizer.remove_extra_whitespaces,
        space=MARK if normalizer.escape_whitespaces else " ",
        as_suffix=trainer.treat_whitespace_as_suffix,
        spared=pieces.of(Kind.USER_DEFINED),
    )
    faults.check_pieces(pieces, vocab, trainer, given.bulk)
    faults.check_tables(proto)
    damage = None
    if not (has_byte_twin or any(map(_ends_within_a_character, proto.pieces))):
        try:
            return _in_components(pieces, vocab, trainer, spacing, given)
        except NoFreeCharacter:
            pass
        except Refusal as refusal:
            if (damage := refusal).rule != "charsmap-invalid":
                raise
    model = _whole_file(pieces, vocab, given, damage)
    check_replacements(spacing.charsmap, given.limits)
    return Spec(model, decoder=_decoder(pieces, trainer, spacing))


def _whole_file(pieces: TypedPieces, vocab: Vocab, given: Input, damage: Refusal | None) -> BPE:
    """What no steps on whole characters can do is left to sentencepiece, if it takes the file."""
    data = bytes(given.file.data)
    try:
        import_extra("sentencepiece", "convert").SentencePieceProcessor(model_proto=data)
    except (RuntimeError, ValueError, IndexError):
        raise _invalid("sentencepiece rejects it") from None
    if damage:
        given.report(Tolerated(damage.rule, damage.where, damage.reason))
    unknown = pieces.texts[pieces.kinds.index(Kind.UNKNOWN)]
    return SentencePieceFile(vocab, (), unk_token=unknown, data=data)


def _in_components(
    pieces: TypedPieces, vocab: Vocab, trainer: Any, spacing: Spacing, given: Input
) -> Spec:
    if trainer.model_type == _UNIGRAM:
        unk_id = pieces.kinds.index(Kind.UNKNOWN)
        spec = unigram_spec(pieces, vocab, unk_id, trainer.byte_fallback, _BONUS)
        if (names := cast(Unigram, spec.model).pieces) != tuple(pieces.texts):
            pieces = replace(pieces, texts=names)
    elif trainer.model_type == _BPE:
        joinable = pieces.flags(Kind.NORMAL, Kind.UNUSED)
        model = scored_bpe(vocab, _as_ordered(pieces.scores, joinable), joinable, given.bulk)
        spec = _bpe_spec(pieces, replace(model, byte_fallback=trainer.byte_fallback), spacing)
    elif trainer.model_type == _WORD:
        spec = word_spec(pieces, vocab, spacing, trainer.byte_fallback)
    else:
        spec = _bpe_spec(pieces, BPE(vocab, (), byte_fallback=trainer.byte_fallback), spacing)
    is_framed = trainer.model_type == _WORD and isinstance(spec.model, Unigram)
    decoder = _decoder(pieces, trainer, spacing, is_framed)
    return replace(text.normalizing(spec, spacing, given.limits), decoder=decoder)


def _decoder(
    pieces: TypedPieces, trainer: Any, spacing: Spacing, is_framed: bool = False
) -> Decoder:
    shown = [
        *[UNFRAMING] * is_framed,
        *text.respelling(list(pieces.of(Kind.CONTROL)), ""),
        *text.respelling(list(pieces.of(Kind.UNKNOWN)), trainer.unk_surface),
    ]
    return text.decoder_of(spacing, trainer.byte_fallback, shown)


def _distinct_pieces(
    pieces: TypedPieces, kind: int, given: Input
) -> tuple[TypedPieces, Vocab, bool]:
    """Text could give a control piece of one character, or with a twin, unless it is renamed.

    Also says whether a piece of text was spelt like a byte's, and so had to be renamed itself.
    """
    if lone := {piece for piece in pieces.of(Kind.UNUSED) if not piece[1:]}:
        faults.check_repeats(pieces, lone, kind == _BPE)
        pieces = pieces.renamed(at for at, text in enumerate(pieces.texts) if text in lone)
    reserved = pieces.of(Kind.CONTROL, Kind.UNKNOWN)
    vocab = pieces.numbered(given.bulk)
    has_repeats = len(vocab) < len(pieces.texts)
    listed = Counter(filter(reserved.__contains__, pieces.texts if has_repeats else reserved))
    twins = {text for text, times in listed.items() if times == 2} if kind != _BPE else set()
    if twins and (twins := twins & pieces.of(*faults.OF_TEXT).keys()):
        reason = f"the piece {show(min(twins))} is both text and a control piece, with two ids."
        given.report(Refusal("duplicate-piece", "", reason))
    if hidden := twins | {text for text in reserved if not text[1:] and listed[text] == 1}:
        rows = enumerate(zip(pieces.texts, pieces.kinds, strict=True))
        kinds = (Kind.CONTROL, Kind.UNKNOWN)
        pieces = pieces.renamed(at for at, row in rows if row[0] in hidden and row[1] in kinds)
        vocab = pieces.numbered(given.bulk)
    if alike := _spelt_like_bytes(pieces) if has_repeats and kind != _BPE else []:
        reason = f"the piece {show(pieces.texts[alike[0]])} is both text and a byte, with two ids."
        given.report(Refusal("duplicate-piece", "", reason))
        vocab = (pieces := pieces.renamed(alike)).numbered(given.bulk)
    pieces.check(vocab, given.limits)
    if kind in (_UNIGRAM, _BPE):  # the others read no score
        pieces.check_scores(lambda _: kind == _BPE, given.report)
    return pieces, vocab, bool(alike)


def _spelt_like_bytes(pieces: TypedPieces) -> list[int]:
    of_bytes, is_text = pieces.of(Kind.BYTE), pieces.flags(*faults.OF_TEXT)
    return [at for at, text in enumerate(pieces.texts) if is_text[at] and text in of_bytes]


def _as_ordered(scores: Sequence[float], joinable: bytes) -> Sequence[float]:
    """sentencepiece compares the bits of scores: -0 is under 0, and a NaN is past infinity."""
    zeros = set(map(repr, filterfalse(None, compress(scores, joinable))))
    if len(zeros) < 2 and math.isfinite(sum(scores)):
        return scores
    bits = array("i", array("f", scores).tobytes())
    return [float(number if number >= 0 else number ^ 0x7FFFFFFF) for number in bits]


def parse_model(given: Input, *, for_a_class: bool = False) -> tuple[Any, TypedPieces]:
    """The ModelProto in a file, for its options, and its pieces. transformers asks less of it."""
    data = given.file.data
    check_impostor(data)
    errors = import_extra("google.protobuf.message", "convert")
    schema = import_extra("sentencepiece.sentencepiece_model_pb2", "convert")
    # Each piece has two tags 0x0A. Far too many are seen here, before memory is spent on them.
    check_count("/model/vocab", (data.count(b"\n") - 2**20) // 3, given.limits)
    texts, scores, kinds, end = given.bulk.lift_pieces(data)
    try:
        proto = schema.ModelProto.FromString(data[end:])
    except errors.DecodeError:
        raise _invalid("it does not parse") from None
    if not (proto.HasField("trainer_spec") or proto.HasField("normalizer_spec")):
        given.report(_invalid("it has no options after its pieces", Tolerated))
    check_count("/model/vocab", len(texts) + len(proto.pieces), given.limits)
    if proto.pieces:
        rest = [_entry(*row, given.report) for row in enumerate(proto.pieces, len(texts))]
        more_texts, more_scores, more_kinds = zip(*rest, strict=True)
        texts, scores = [*texts, *more_texts], [*scores, *more_scores]
        kinds += bytes(more_kinds)
    if isinstance(surface := proto.trainer_spec.unk_surface, bytes):
        given.report(_invalid("its unk_surface is not UTF-8", Tolerated))
        proto.trainer_spec.unk_surface = surface.decode(errors="replace")
    added = kinds.count(Kind.CONTROL) + kinds.count(Kind.USER_DEFINED)
    check_count("/added_tokens", added, given.limits)
    if (unknowns := kinds.count(Kind.UNKNOWN)) != 1:
        fault = f"it has {unknowns} unknown pieces, and needs one"
        if not for_a_class:
            raise _invalid(fault)
        given.report(_invalid(fault, Tolerated))
    return proto, TypedPieces(texts, scores, kinds)


def _entry(at: int, piece: Any, report: Report) -> tuple[str, float, int]:
    """A piece that is not UTF-8 gets a name that is, and decodes to nothing."""
    if not piece.piece:
        raise _invalid(f"piece {at} is empty")
    if isinstance(piece.piece, str):
        return piece.piece, piece.score, piece.type
    report(_invalid(f"piece {at} is not UTF-8", Tolerated))
    kind = Kind.UNKNOWN if piece.type == Kind.UNKNOWN else Kind.CONTROL
    return f"{piece.piece.decode(errors='replace')} (id {at})", piece.score, kind


def _ends_within_a_character(piece: Any) -> bool:
    """Only such a user-defined piece is not UTF-8 and can still be found in a text."""
    if piece.type == Kind.USER_DEFINED and isinstance(piece.piece, bytes):
        with suppress(UnicodeDecodeError):
            codecs.utf_8_decode(piece.piece, "strict", False)
            return True
    return False


def _invalid(fault: str, kind: type[Refusal] = Refusal) -> Refusal:
    advice = "The file may be cut short or of another format: download it again."
    return kind("sentencepiece-invalid", "", f"not a SentencePiece model: {fault}. {advice}")


def unigram_spec(
    pieces: TypedPieces,
    vocab: Vocab,
    unk_id: int,
    byte_fallback: bool,
    bonus: float,
    added: Container[str] = (),
) -> Spec:
    """The model and its splitting. A user-defined piece scores `bonus` a byte, past the first.

    The pieces in `added` are found as added tokens, and so must keep their names.
    """
    shown = pieces.flags(Kind.NORMAL, Kind.USER_DEFINED)
    visible = searchable(compress(pieces.texts, shown))

    def is_known(char: str) -> bool:
        return char in vocab and bool(shown[vocab[char]])

    hidden = pieces.of(*_NEVER_IN_TEXT)
    inserts, splits, uncut = hiding(hidden, visible, lambda char: byte_fallback or is_known(char))
    # What cannot be cut is made worse than its characters, or renamed if one is unknown.
    scores, worse = list(pieces.scores), {piece for piece in uncut if all(map(is_known, piece))}
    if worse or any(score < 0 for score in hidden.values()):
        least = min(compress(scores, pieces.flags(Kind.NORMAL)), default=0.0)
        # The oracle prices unknown text by the lowest of all scores, and not of the normal ones.
        for piece, score in hidden.items():
            scores[vocab[piece]] = (
                min(least, -1.0) * len(piece) - 1 if piece in worse else max(score, least)
            )
    for piece in pieces.of(Kind.USER_DEFINED):
        scores[vocab[piece]] = bonus * (len(piece.encode()) - 1)
    if odd := [vocab[p] for p in uncut.difference(worse, BYTE_TOKENS) if p not in added]:
        pieces = pieces.renamed(odd)
    if is_known(MARK) and not re.search(f"{MARK}(?<=[^{APART}]{MARK})", visible):
        # No piece spans words, so each can be encoded, and cached, alone.
        splits.insert(0, Split(Pattern(MARK, False), "MergedWithNext"))
    model = Unigram(tuple(pieces.texts), tuple(scores), unk_id, byte_fallback)
    steps = normalizers.chained(inserts), chained(splits)
    return Spec(model if odd else model.knowing(vocab), (), *steps)


def _bpe_spec(pieces: TypedPieces, model: BPE, spacing: Spacing) -> Spec:
    vocab = model.vocab
    made = cache(lambda: set(map(add, *columns(model.merges))))
    unused = pieces.of(Kind.UNUSED)
    if isinstance(model, JoiningBPE) or any(piece in made() for piece in unused):
        model = _undoing(joining(model), unused)
    unknown = pieces.texts[pieces.kinds.index(Kind.UNKNOWN)]
    model = replace(model, unk_token=unknown, fuse_unk=True)
    whole = [
        piece for piece in pieces.of(Kind.USER_DEFINED) if spacing.space == " " or " " not in piece
    ]
    if not whole or not (spacing.dummy or spacing.squeeze or spacing.charsmap):
        added = (AddedToken(vocab[piece], piece, normalized=True) for piece in whole)
        return Spec(model, tuple(added))
    # An added token would be normalized too, or start a new text with its own dummy space. So
    # these pieces are split off and looked up whole, which other pieces must then be kept from.
    cut = Split(listing(whole))
    if not isinstance(model, JoiningBPE):
        visible = {*made(), *whole}
        unmade = list(filterfalse(visible.__contains__, vocab))
        visible.update(piece for piece in unmade if len(piece) == 1)
        hidden = (piece for piece in unmade if len(piece) > 1)
        inserts, splits, uncut = hiding(
            hidden, searchable(visible), lambda char: model.byte_fallback or char in vocab
        )
        if not uncut:
            steps = normalizers.chained(inserts), chained([cut, *splits])
            return Spec(replace(model, ignore_merges=True), (), *steps)
    return Spec(replace(joining(model), whole=frozenset(whole)), pre_tokenizer=cut)


def _undoing(model: JoiningBPE, unused: Container[str]) -> JoiningBPE:
    """An unused piece is made, and in the end taken apart into what it was made from."""
    undone: dict[str, tuple[str, ...]] = {}
    pairs = (pair for pair, _ in model.joins if "".join(pair) in unused)
    for pair in sorted(pairs, key=lambda pair: len("".join(pair))):
        undone["".join(pair)] = tuple(part for half in pair for part in undone.get(half, [half]))
    return replace(model, undone=tuple(undone.items()))
