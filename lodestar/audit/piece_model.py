"""tokenizer.model, as SentencePiece's own library reads and runs it."""

from collections.abc import Callable
from typing import NamedTuple

from lodestar.audit.findings import Unusable
from lodestar.checkpoint.folder import SENTENCEPIECE, Folder
from lodestar.errors import MissingExtra, import_extra

WHERE = f"{SENTENCEPIECE}#"


class PieceModel(NamedTuple):
    """By id, the pieces that are neither control nor unknown; and the library's encoder."""

    pieces: dict[int, str]
    encode: Callable[[str], list[int]]


def read_sentencepiece(folder: Folder) -> PieceModel | None:
    """The folder's SentencePiece model, if it has one."""
    if folder.name.lower() == SENTENCEPIECE or (data := folder.data(SENTENCEPIECE)) is None:
        return None
    try:
        model = import_extra("sentencepiece", "convert").SentencePieceProcessor()
    except MissingExtra as error:
        raise Unusable(WHERE, str(error)) from None
    try:
        model.load_from_serialized_proto(data)
        ids = range(model.get_piece_size())
        pieces = {
            at: str.__str__(model.id_to_piece(at))
            for at in ids
            if not (model.is_control(at) or model.is_unknown(at))
        }
    except (RuntimeError, OSError, ValueError, IndexError, TypeError):
        raise Unusable(WHERE, "it is not a SentencePiece model") from None
    return PieceModel(pieces, model.encode)
