"""Rules on folders that hold the tokenizer twice: as tokenizer.json and as tokenizer.model."""

from collections.abc import Callable
from typing import NamedTuple

from lodestar._util.printable import quoted
from lodestar.audit.audited import PROBES, AuditedTokenizer, rule
from lodestar.audit.findings import Fault, Unusable, summed
from lodestar.checkpoint.side_files import TOKENIZER_MODEL
from lodestar.errors import MissingExtra, import_extra

_WHERE = f"{TOKENIZER_MODEL}#"


class PieceModel(NamedTuple):
    """By id, the pieces that are neither control nor unknown; and the library's encoder."""

    pieces: dict[int, str]
    encode: Callable[[str], list[int]]


def _read(audited: AuditedTokenizer) -> PieceModel | None:
    """The folder's model as SentencePiece's own library reads it, if there is one."""
    if (data := audited.beside(TOKENIZER_MODEL)) is None:
        return None
    try:
        model = import_extra("sentencepiece", "convert").SentencePieceProcessor()
    except MissingExtra as error:
        raise Unusable(_WHERE, str(error)) from None
    try:
        model.load_from_serialized_proto(data)
        ids = range(model.get_piece_size())
        pieces = {
            at: str.__str__(model.id_to_piece(at))
            for at in ids
            if not (model.is_control(at) or model.is_unknown(at))
        }
    except (RuntimeError, OSError, ValueError, IndexError, TypeError):
        raise Unusable(_WHERE, "it is not a SentencePiece model") from None
    return PieceModel(pieces, model.encode)


@rule("error")
def sentencepiece_vocab_mismatch(audited: AuditedTokenizer) -> Fault | None:
    if not (model := _read(audited)):
        return None
    added = {token.id for token in audited.spec.added}
    return summed(
        Fault(
            _WHERE,
            f"Id {at} is {quoted(piece)} here and {'no token' if token is None else quoted(token)} "
            f"in {audited.file_name}, so loaders of the two files give different ids. Convert "
            "again from the file that the model was trained with, and delete the other.",
            {"id": at, "token": token, "piece": piece},
        )
        for at, piece in model.pieces.items()
        if (token := audited.tokens.get(at)) != piece and at not in added
    )


@rule("warning")
def sentencepiece_ids_differ(audited: AuditedTokenizer) -> Fault | None:
    if not (model := _read(audited)) or sentencepiece_vocab_mismatch.find(audited):
        return None
    return summed(
        Fault(
            _WHERE,
            f"The vocabularies agree, yet SentencePiece gives {quoted(text)} other ids than "
            f"{audited.file_name} does. Say which file training used, and align the other.",
            {"text": text, "ids": ids, "sentencepiece_ids": theirs},
        )
        for text in PROBES
        if (ids := audited.encode(text)) is not None and ids != (theirs := model.encode(text))
    )
