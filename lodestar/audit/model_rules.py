"""Rules on the token ids that config.json and generation_config.json give the model."""

import re
from collections.abc import Iterator

from lodestar._util.printable import quoted
from lodestar.audit.audited import AuditedTokenizer, is_marker, rule
from lodestar.audit.findings import SHOWN, Fault, summed
from lodestar.checkpoint.auto_class import auto_class
from lodestar.checkpoint.families import family_of
from lodestar.checkpoint.renumbering import Held, held_ids
from lodestar.checkpoint.side_files import GENERATION_CONFIG, MODEL_CONFIG, Setting

_FRAMING = ("bos", "eos", "pad")
_ONE_TOKEN = re.compile(r"(\w+)_token_(?:id|index)")
# Plain text may fill these places.
_OF_TEXT = re.compile(r"newline|space|blank|line|answer|yes|no$|true|false")
# The model swaps these for the features of an image or a sound before it looks up a row.
_OF_MEDIA = re.compile(r"image|video|vision|audio|speech|img|(^|_)im_|(^|_)[be]o[iav]_")
_LISTS_TO_AVOID = re.compile(r"suppress|bad_words|_bias")

_IMAGE_AND_TEXT = {"CLIP", "Siglip", "Siglip2"}
_ENCODER_CLASSES = {"Albert", "Bert", "Deberta", "DebertaV2", "MPNet", *_IMAGE_AND_TEXT}
_GENERATES = re.compile("CausalLM|LMHead|Generation|Seq2Seq|Decoder")
# With this end id, CLIP finds the end of a text by its largest id.
_CLIP_FINDS_THE_END = [2]


def _is_encoder(audited: AuditedTokenizer) -> bool:
    """Whether the configs show a model that writes no text."""
    side_files = audited.side_files
    if GENERATION_CONFIG in side_files.names or side_files.chat_templates():
        return False
    if names := side_files.raw("architectures", MODEL_CONFIG).value:
        return not _GENERATES.search(str(names))
    return auto_class(side_files).value in _ENCODER_CLASSES


@rule("warning")
def config_id_mismatch(audited: AuditedTokenizer) -> Fault | None:
    others = (_wrong_id(audited, held) for held in _other_ids(audited))
    return summed([*_wrong_framing_ids(audited), *filter(None, others)])


def _wrong_framing_ids(audited: AuditedTokenizer) -> Iterator[Fault]:
    for role in _FRAMING:
        token = audited.side_files.named(role).value
        declared, where = audited.side_files.declared(role)
        if not declared or not _reads(audited, role, declared):
            continue
        if token in audited.ids and audited.ids[token] not in declared:
            yield _mismatch(audited, f"{role} token", token, Setting(declared, where))
        elif absent := [at for at in declared if at >= 0 and at not in audited.tokens]:
            yield _tokenless(f"{role}_token_id", Setting(absent[0], where))


def _reads(audited: AuditedTokenizer, role: str, declared: list[int]) -> bool:
    """Whether the model does anything with the id of this role."""
    if not _is_encoder(audited):
        return True
    if auto_class(audited.side_files).value in _IMAGE_AND_TEXT:
        return role == "eos" and declared != _CLIP_FINDS_THE_END
    return role == "pad"


def _other_ids(audited: AuditedTokenizer) -> Iterator[Held]:
    """Each sure id of this vocabulary in the configs, but for the begin, end and pad ones."""
    bound = max(audited.tokens, default=-1) + 1
    framing = {f"{role}_token_id" for role in _FRAMING}
    names = (MODEL_CONFIG,) if _writes_other_ids(audited) else (GENERATION_CONFIG, MODEL_CONFIG)
    for name in names:
        for held in held_ids(Setting(audited.side_files.config(name), f"{name}#"), bound):
            if held.holder is not None and held.name not in framing:
                yield held


def _writes_other_ids(audited: AuditedTokenizer) -> bool:
    """Whether a decoder has a vocabulary of its own, as a model of sound has."""
    config = audited.side_files.config(MODEL_CONFIG)
    decoder = config.get("decoder")
    size = decoder.get("vocab_size") if isinstance(decoder, dict) else None
    return type(size) is int and size < len(audited.tokens) / 2


def _wrong_id(audited: AuditedTokenizer, held: Held) -> Fault | None:
    at, where = held.number
    token = audited.tokens.get(at)
    if (meant := _token_meant(audited, held)) and audited.ids[meant] != at:
        return _mismatch(audited, f"token for {held.name}", meant, Setting([at], where))
    if token is None:
        is_harmless = _OF_MEDIA.search(held.name) or _lacks_embedding(audited, held)
        return None if is_harmless else _tokenless(held.name, held.number)
    if meant or not _ONE_TOKEN.fullmatch(held.name) or _OF_TEXT.search(held.name):
        return None
    if token in audited.added_places or is_marker(token):
        return None
    return Fault(
        where,
        f"{held.name} is {at}, the id of the ordinary token {quoted(token)}, so the model takes "
        "that text for a control token. Write the id of the token that is meant.",
        {"key": held.name, "declared_ids": [at], "declared_tokens": [token]},
    )


def _token_meant(audited: AuditedTokenizer, held: Held) -> str | None:
    """The token that the id stands for, by the tokenizer's configs or by its name."""
    if isinstance(held.key, str) and held.key != held.name:
        is_token = held.key in audited.ids and is_marker(held.key)
        return held.key if is_token else _called(audited, held.key, held)
    if not (one := _ONE_TOKEN.fullmatch(held.name)):
        return None
    role, family = one[1], family_of(audited.side_files)
    named = audited.side_files.named(role).value or (family and family.roles.get(role))
    return named if named and named in audited.ids else _called(audited, role, held)


def _called(audited: AuditedTokenizer, name: str, held: Held) -> str | None:
    """The added token of this name, unless the one that the id has is named much like it."""
    if _letters(name) in _letters(audited.tokens.get(held.number.value, "")):
        return None
    markers = filter(is_marker, audited.added_places)
    return next((token for token in markers if _letters(token) == _letters(name)), None)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _mismatch(audited: AuditedTokenizer, what: str, token: str, declared: Setting) -> Fault:
    at, ids = audited.ids[token], declared.value
    return Fault(
        declared.where,
        f"The tokenizer's {what} is {quoted(token)} ({at}), but the model is set to "
        f"{ids[:SHOWN]}, so training and generation can use different tokens. "
        "Make the files agree.",
        {
            "token": token,
            "id": at,
            "declared_ids": ids,
            "declared_tokens": [audited.tokens.get(each) for each in ids],
        },
    )


def _tokenless(key: str, declared: Setting) -> Fault:
    return Fault(
        declared.where,
        f"{key} holds {declared.value}, which is the id of no token, so it may be left over from "
        "another vocabulary. Write the id of the token that is meant.",
        {"key": key, "declared_ids": [declared.value], "declared_tokens": [None]},
    )


def ids_without_embedding(audited: AuditedTokenizer) -> Iterator[Fault]:
    """The configs' ids that the model would look up, and has no row for."""
    size = audited.side_files.vocab_size().value
    for held in _other_ids(audited):
        if _lacks_embedding(audited, held):
            at, where = held.number
            message = (
                f"{held.name} holds {at}, but the model has {size:,} embeddings, so it crashes on "
                "this id. Write the id of the token that is meant."
            )
            yield Fault(where, message, {"key": held.name, "id": at, "vocab_size": size})


def _lacks_embedding(audited: AuditedTokenizer, held: Held) -> bool:
    size = audited.side_files.vocab_size().value
    is_looked_up = not (_OF_MEDIA.search(held.name) or _LISTS_TO_AVOID.search(held.name))
    return is_looked_up and size is not None and held.number.value >= size


@rule("warning")
def pad_equals_eos(audited: AuditedTokenizer) -> Fault | None:
    pad, where = _role_id(audited, "pad")
    if pad is None or pad != _role_id(audited, "eos").value or _is_encoder(audited):
        return None
    token = audited.tokens.get(pad)
    spare = _spare_token(audited, pad)
    return Fault(
        where,
        f"Padding and the end of text share id {pad}, so a trainer that masks padding masks every "
        "end too, and the model never learns to stop. Before fine-tuning, pad with "
        f"{f'an unused token such as {quoted(spare)}' if spare else 'a token of its own'}.",
        {"token": token, "id": pad} | ({"spare_token": spare} if spare else {}),
    )


def _role_id(audited: AuditedTokenizer, role: str) -> Setting:
    token, where = audited.side_files.named(role)
    if token is not None:
        return Setting(audited.ids.get(token), where)
    ids, where = audited.side_files.declared(role)
    return Setting(ids and ids[0], where)


def _spare_token(audited: AuditedTokenizer, taken: int) -> str | None:
    """A special token whose name says that it is for padding, or for nothing."""
    special = [token.content for token in audited.spec.added if token.special and token.id != taken]
    for names in (r"[\W_]pad[\W_]*$|padding", "reserved|unused|placeholder|special_[0-9]"):
        for token in special:
            if re.search(names, token.lower()) and not re.search("image|video|vision|fim", token):
                return token
    return None
