"""Rules on folders that hold the tokenizer twice: as tokenizer.json and as tokenizer.model."""

from lodestar._util.printable import quoted
from lodestar.audit.findings import Fault, summed
from lodestar.audit.piece_model import WHERE
from lodestar.audit.subject import PROBES, Subject


def sentencepiece_vocab_mismatch(subject: Subject) -> Fault | None:
    if not (model := subject.sentencepiece()):
        return None
    added = {token.id for token in subject.spec.added}
    return summed(
        Fault(
            WHERE,
            f"Id {at} is {quoted(piece)} here and {'no token' if token is None else quoted(token)} "
            f"in {subject.folder.name}, so loaders of the two files give different ids. Convert "
            "again from the file that the model was trained with, and delete the other.",
            {"id": at, "token": token, "piece": piece},
        )
        for at, piece in model.pieces.items()
        if (token := subject.tokens.get(at)) != piece and at not in added
    )


def sentencepiece_ids_differ(subject: Subject) -> Fault | None:
    if not (model := subject.sentencepiece()) or sentencepiece_vocab_mismatch(subject):
        return None
    return summed(
        Fault(
            WHERE,
            f"The vocabularies agree, yet SentencePiece gives {quoted(text)} other ids than "
            f"{subject.folder.name} does. Say which file training used, and align the other.",
            {"text": text, "ids": ids, "sentencepiece_ids": theirs},
        )
        for text in PROBES
        if (ids := subject.encode(text)) is not None and ids != (theirs := model.encode(text))
    )
