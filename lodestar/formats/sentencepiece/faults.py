"""What sentencepiece's loader rejects in a model that parses. transformers asks none of it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from lodestar._util.printable import show
from lodestar.errors import Refusal, import_extra
from lodestar.formats.bulk import Bulk
from lodestar.formats.refusals import Unwaivable
from lodestar.formats.sentencepiece.pieces import Kind, TypedPieces
from lodestar.spec.models import BYTE_TOKENS
from lodestar.spec.vocab import Vocab

_TOO_LONG = 8000
OF_TEXT = (Kind.NORMAL, Kind.USER_DEFINED, Kind.UNUSED)


def check_pieces(pieces: TypedPieces, vocab: Vocab, trainer: Any, bulk: Bulk) -> None:
    """Refuse pieces that do not fit the model's options, or that its trie cannot hold."""
    for fault in _faults(pieces, vocab, trainer, bulk):
        reason = f"sentencepiece rejects this model: {fault}. Use the file as it was trained."
        raise Refusal("sentencepiece-invalid", "", reason)


def _faults(pieces: TypedPieces, vocab: Vocab, trainer: Any, bulk: Bulk) -> Iterator[str]:
    typed = pieces.of(Kind.BYTE).keys()
    if typed and not trainer.byte_fallback:
        yield f"it has the byte piece {show(min(typed))}, and byte_fallback is off"
    if trainer.byte_fallback and typed != set(BYTE_TOKENS):
        yield "byte_fallback is on, and its byte pieces are not just <0x00> to <0xFF>"
    if trainer.model_type == trainer.UNIGRAM and not any(kind in pieces.kinds for kind in OF_TEXT):
        yield "it has no piece of text"
    if bulk.holds_nul(pieces.texts):
        yield "a piece holds U+0000"
    if vocab.most_bytes() >= _TOO_LONG and max(map(len, map(str.encode, vocab))) >= _TOO_LONG:
        yield f"a piece has {_TOO_LONG:,} bytes or more"


def check_repeats(pieces: TypedPieces, texts: set[str], is_bpe: bool) -> None:
    """Outside a BPE, one of these may be both text and reserved. It may repeat in no other way."""
    rows = (row for row in zip(pieces.texts, pieces.kinds, strict=True) if row[0] in texts)
    listed = Counter((text, is_bpe or kind in OF_TEXT) for text, kind in rows)
    for text in (text for (text, _), times in listed.items() if times > 1):
        advice = "Rename the unused one: removing it would move the later ids."
        raise Unwaivable("duplicate-piece", "", f"the piece {show(text)} has two ids. {advice}")


def check_tables(proto: Any) -> None:
    """sentencepiece walks a whole trie, and so finds damage that only rare texts would meet."""
    for name in ("normalizer", "denormalizer"):
        if (options := getattr(proto, f"{name}_spec")).precompiled_charsmap:
            alone = type(proto)(normalizer_spec=options).SerializeToString()
            try:
                import_extra("sentencepiece", "convert").SentencePieceNormalizer(model_proto=alone)
            except RuntimeError:
                reason = f"sentencepiece rejects its {name}'s table as damaged."
                raise Refusal(
                    "charsmap-invalid", "", f"{reason} Download the file again."
                ) from None
