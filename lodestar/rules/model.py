"""Rules about the model, and the bounds on an id and a token wherever they stand.

Each is checked in bulk, and the culprit is sought only on failure.
"""

from collections.abc import Container, Iterator
from itertools import chain

from lodestar import native
from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.entry_limits import count_faults
from lodestar.formats.refusals import Unwaivable, appending, past_limit, shifting
from lodestar.formats.tokenizer_json.structure import negative_number
from lodestar.limits import LARGEST_ID, Limits
from lodestar.spec.models import BPE, BYTE_TOKENS, Model, Unigram, has_byte_fallback, size_of
from lodestar.spec.spelling import missing_fallback
from lodestar.spec.vocab import Vocab

_MAX_CHARACTER_BYTES = 4


def violations(model: Model, limits: Limits) -> Iterator[Refusal]:
    """Every rule that the model breaks."""
    yield from count_faults("/model/vocab", size_of(model), limits)
    yield from _lengths(model.vocab, limits)
    if isinstance(model, Unigram):
        yield from _pieces(model, limits)
        yield from _unk_id(model)
    else:
        yield from _ids(model.vocab, limits)
        yield from _unk_token(model.unk_token, model.vocab)
    if isinstance(model, BPE):
        yield from count_faults("/model/merges", len(model.merges), limits)
        if not merges_are_sound(model):
            yield from _merges(model)
        yield from _dropout(model.dropout)
        yield from _affixes(model, limits)
    if has_byte_fallback(model):
        needed = missing_fallback(model)
        yield from incomplete_fallback(needed, "text that needs one would be lost or unknown")


def merges_are_sound(model: BPE) -> bool:
    """Whether no merge breaks a rule. False only means that each must be looked at."""
    if native.available:
        return native.merges_resolve(model)
    if model.continuing_subword_prefix:
        return False
    tokens = set(model.vocab.keys())
    return tokens.issuperset(chain.from_iterable(model.merges)) and all(
        map(tokens.__contains__, map("".join, model.merges))
    )


def missing_bytes(vocab: Vocab) -> list[int]:
    """The bytes that have no `<0xXX>` piece."""
    return [byte for byte in range(256) if BYTE_TOKENS[byte] not in vocab]


def incomplete_fallback(missing: list[int], effect: str) -> Iterator[Refusal]:
    """The refusal for byte fallback without these bytes' pieces, if there are any."""
    if missing:
        yield Refusal(
            "byte-fallback-incomplete",
            "/model/vocab",
            f"byte_fallback is on, but the vocabulary lacks {len(missing)} of the byte pieces, "
            f"from <0x{missing[0]:02X}>: {effect}. "
            + shifting(f"{appending('these')}; only such text is affected"),
        )


def _lengths(vocab: Vocab, limits: Limits) -> Iterator[Refusal]:
    surely_fits = limits.max_token_length // _MAX_CHARACTER_BYTES
    if vocab.most_bytes() > limits.max_token_length:
        for token in vocab:
            if len(token) > surely_fits:
                yield from length_violations(token, "/model/vocab", limits)


def _ids(vocab: Vocab, limits: Limits) -> Iterator[Refusal]:
    if vocab.bound is not None and vocab.bound <= limits.max_id + 1:
        return
    owners: dict[int, str] = {}
    for token, token_id in vocab.items():
        if token_id < 0:
            yield negative_number(token_id, "model", "vocab", token)
        elif token_id > limits.max_id:
            yield from id_violations(token_id, pointer("model", "vocab", token), limits)
        elif (owner := owners.setdefault(token_id, token)) != token:
            yield Refusal(
                "duplicate-id",
                pointer("model", "vocab", token),
                f"the id {token_id} also belongs to {show(owner)}, so what it decodes to would "
                "vary from run to run, and only the model's makers know which is meant.",
            )


def _pieces(model: Unigram, limits: Limits) -> Iterator[Refusal]:
    last = len(model.pieces) - 1
    yield from id_violations(last, pointer("model", "vocab", limits.max_id + 1), limits)
    if len(model.vocab) == len(model.pieces):
        return
    firsts: dict[str, int] = {}
    for at, piece in enumerate(model.pieces):
        if (first := firsts.setdefault(piece, at)) != at:
            yield Refusal(
                "duplicate-piece",
                pointer("model", "vocab", at),
                f"the piece {show(piece)} is also entry {first}, whose id would never be used. "
                "Rename that earlier one to something that no text holds, which keeps the ids; "
                "removing either would move those after it.",
            )


def _unk_id(model: Unigram) -> Iterator[Refusal]:
    if model.unk_id is None:
        yield Refusal(
            "unk-not-in-vocab",
            "/model/unk_id",
            "there is no unknown piece, so encoding would fail on the first text that the pieces "
            "do not cover. " + shifting("set unk_id to the position of a piece for such text"),
        )
    elif not 0 <= model.unk_id < len(model.pieces):
        yield Refusal(
            "unk-id-out-of-range",
            "/model/unk_id",
            f"found {show(model.unk_id)}, but there are {len(model.pieces):,} pieces. "
            "Set it to the unknown piece's position.",
        )


def _unk_token(token: str | None, vocab: Vocab) -> Iterator[Refusal]:
    if token is not None and token not in vocab:
        yield Refusal(
            "unk-not-in-vocab",
            "/model/unk_token",
            f"{show(token)} is not in the model's vocabulary, so encoding would fail on the first "
            "text that it does not cover. Naming one that is there keeps the ids. "
            + shifting(f"{appending('this one')}; only text that spells it is affected"),
        )


def _merges(model: BPE) -> Iterator[Refusal]:
    tokens, prefix = model.vocab.keys(), model.continuing_subword_prefix or ""
    for at, (left, right) in enumerate(model.merges):
        cuts_alike = False
        result = left + right[len(prefix) :]
        if left not in tokens or right not in tokens:
            rule, absent = "merge-part-not-in-vocab", right if left in tokens else left
            fault = f"uses {show(absent)}, which is not in the vocabulary"
        elif not right.startswith(prefix):
            rule = "merge-lacks-prefix"
            fault = f"has no {show(prefix)} on its right half, which would lose its start instead"
            # The oracle cuts as many bytes as the prefix has, and we as many characters.
            cuts_alike = len(right[: len(prefix)].encode()) == len(prefix.encode())
        elif result not in tokens:
            rule = "merge-result-not-in-vocab"
            fault = f"makes {show(result)}, which is not in the vocabulary"
        else:
            continue
        yield (Refusal if cuts_alike and result in tokens else Unwaivable)(
            rule,
            pointer("model", "merges", at),
            f"the merge of {show(left)} and {show(right)} {fault}. "
            + shifting("use the vocabulary that these merges were trained with"),
        )


def _affixes(model: BPE, limits: Limits) -> Iterator[Refusal]:
    """Each symbol is looked up with them, and byte fallback spells them a token to a byte."""
    for name in ("continuing_subword_prefix", "end_of_word_suffix"):
        affix, where = getattr(model, name) or "", f"/model/{name}"
        yield from length_violations(affix, where, limits)
        if model.byte_fallback and (size := len(affix.encode())) > limits.max_growth:
            found = f"byte fallback would spell its {size:,} bytes for each unknown character"
            yield past_limit("token-too-long", where, found, "max_growth", limits.max_growth)


def _dropout(dropout: float | None) -> Iterator[Refusal]:
    if not dropout:
        return
    if 0 < dropout <= 1:
        rule, effect = "saved-dropout", "merges would be skipped by chance and ids would vary"
    else:
        rule, effect = "dropout-out-of-range", "a probability lies between 0 and 1"
    advice = "Set it to null, which changes the ids to those without dropout."
    if dropout == 1:
        effect, advice = "every merge would be skipped", shifting("set it to null")
    yield Refusal(rule, "/model/dropout", f"found {dropout}: {effect}. {advice}")


def id_violations(token_id: int, where: str, limits: Limits) -> Iterator[Refusal]:
    """The refusal, if one is due, for an id past the limit."""
    if token_id > LARGEST_ID:
        reason = f"the id is {show(token_id)}, and no limit lets one above {LARGEST_ID:,} load."
        yield Refusal("id-too-large", where, reason)
    elif token_id > limits.max_id:
        yield past_limit(
            "id-too-large", where, f"the id is {show(token_id)}", "max_id", limits.max_id
        )


def length_violations(token: str, where: str, limits: Limits) -> Iterator[Refusal]:
    """The refusal, if one is due, for a token past the limit."""
    if (size := len(token.encode())) > limits.max_token_length:
        found = f"the token {show(token)} has {size:,} bytes"
        yield past_limit(
            "token-too-long", where, found, "max_token_length", limits.max_token_length
        )


def model_ids(model: Model) -> Container[int]:
    """The ids of a model's own tokens."""
    if isinstance(model, Unigram):
        return range(len(model.pieces))
    vocab = model.vocab
    return range(len(vocab)) if vocab.bound == len(vocab) else set(vocab.values())
