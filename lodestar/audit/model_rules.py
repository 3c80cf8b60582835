"""Rules on the token ids that config.json and generation_config.json give the model."""

import re
from collections.abc import Iterator

from lodestar._util.printable import quoted
from lodestar.audit.audited import AuditedTokenizer, rule
from lodestar.audit.findings import SHOWN, Fault, summed
from lodestar.checkpoint.auto_class import BY_MODEL_TYPE, auto_class
from lodestar.checkpoint.families import family_of
from lodestar.checkpoint.renumbering import Held, text_part_sizes
from lodestar.checkpoint.roles import is_marker
from lodestar.checkpoint.side_files import GENERATION_CONFIG, MODEL_CONFIG, Setting

_FRAMING = {f"{role}_token_id": role for role in ("bos", "eos", "pad")}
_ONE_TOKEN = re.compile(r"(\w+)_token_(?:id|index)")
# Plain text may fill these places.
_OF_TEXT = re.compile(r"newline|space|blank|line|answer|yes|no$|true|false")
# The model swaps these for the features of an image or a sound before it looks up a row.
_OF_MEDIA = re.compile(r"image|video|vision|audio|speech|img|(^|_)im_|(^|_)[be]o[iav]_")
_LISTS_TO_AVOID = re.compile(r"suppress|bad_words|_bias")

_SIGLIP = {"Siglip", "Siglip2"}
_ENCODER_CLASSES = {"Albert", "Bert", "Deberta", "DebertaV2", "MPNet", "CLIP", *_SIGLIP}
_GENERATES = re.compile("CausalLM|LMHead|Generation|Seq2Seq|Decoder")
# With this end id, CLIP finds the end of a text by its largest id.
_CLIP_FINDS_THE_END = [2]
# These models take an image's token past `vocab_size`: they swap it first, or keep spare rows.
_IMAGE_NEEDS_NO_ROW = ("gemma3", "mllama", "paligemma")
_START_FROM_PAD = ("t5", "mt5", "umt5", "longt5")


def _model_type(audited: AuditedTokenizer) -> str:
    return str(audited.side_files.raw("model_type", MODEL_CONFIG).value or "")


def _classes(audited: AuditedTokenizer) -> set[str | None]:
    """The tokenizer's class, and the one that the type of model usually has."""
    kind = _model_type(audited)
    return {auto_class(audited.side_files).value, BY_MODEL_TYPE.get(kind, kind.title())}


def _is_encoder(audited: AuditedTokenizer) -> bool:
    """Whether the configs show a model that writes no text."""
    side_files = audited.side_files
    if GENERATION_CONFIG in side_files.names or side_files.chat_templates():
        return False
    if names := side_files.raw("architectures", MODEL_CONFIG).value:
        return not _GENERATES.search(str(names))
    return bool(_classes(audited) & _ENCODER_CLASSES)


def never_decodes(audited: AuditedTokenizer) -> bool:
    """Whether the model only embeds text. Other encoders' answers and masked words are decoded."""
    return _is_encoder(audited) and bool(_classes(audited) & {"CLIP", *_SIGLIP})


def embedding_rows(audited: AuditedTokenizer) -> Setting:
    """`vocab_size`: the whole model's or, failing that, the largest among its parts for text."""
    if (whole := audited.side_files.vocab_size()).value is not None:
        return whole
    config = Setting(audited.side_files.config(MODEL_CONFIG), f"{MODEL_CONFIG}#")
    sizes = text_part_sizes(config, len(audited.tokens))
    return max(sizes, key=lambda size: size.value, default=whole)


def ids_that_need_no_row(audited: AuditedTokenizer) -> set[int]:
    """The ids that may lie past `vocab_size`."""
    if _model_type(audited) not in _IMAGE_NEEDS_NO_ROW:
        return set()
    return {held.number.value for held in audited.config_ids if held.name.startswith("image_token")}


@rule("warning")
def config_id_mismatch(audited: AuditedTokenizer) -> Fault | None:
    framing = (_wrong_framing_id(audited, role) for role in _FRAMING.values())
    others = (_wrong_id(audited, held) for held in _other_ids(audited))
    faults = [*framing, *_wrong_copies(audited), *others, _two_decoder_starts(audited)]
    return summed(filter(None, faults))


def _wrong_framing_id(audited: AuditedTokenizer, role: str) -> Fault | None:
    token = audited.side_files.named(role).value
    declared, where = _in_force(audited, role)
    if not declared or not _reads(audited, role, declared):
        return None
    if token in audited.ids and audited.ids[token] not in declared:
        return _mismatch(audited, f"{role} token", token, Setting(declared, where))
    # A model may start from a row of its own, as BLIP's decoder does.
    rows = (role == "bos" and embedding_rows(audited).value) or 0
    absent = [at for at in declared if at >= rows and at not in audited.tokens]
    return _tokenless(f"{role}_token_id", Setting(absent[0], where)) if absent else None


def _in_force(audited: AuditedTokenizer, role: str) -> Setting:
    """The ids that generation uses. Where the whole model sets none, its decoder's count."""
    if (declared := audited.side_files.declared(role)).value:
        return declared
    where = f"{MODEL_CONFIG}#/decoder/{role}_token_id"
    ids = [held.number.value for held in audited.config_ids if held.number.where.startswith(where)]
    return Setting(ids, where)


def _wrong_copies(audited: AuditedTokenizer) -> Iterator[Fault | None]:
    """The begin, end and pad ids that others hide from generation. Training and converters read
    them. They often name another control token on purpose, so any such token will do."""
    in_force = {role: _in_force(audited, role) for role in _FRAMING.values()}
    for held in audited.config_ids:
        role, at = _FRAMING.get(held.name), held.number.value
        if role and at not in (in_force[role].value or ()) and _reads(audited, role, [at]):
            yield (
                _no_control(audited, held)
                if at in audited.tokens
                else _tokenless(held.name, held.number)
            )


def _two_decoder_starts(audited: AuditedTokenizer) -> Fault | None:
    key = "decoder_start_token_id"
    trained, used = (
        audited.side_files.raw(key, name) for name in (MODEL_CONFIG, GENERATION_CONFIG)
    )
    ids = [trained.value, used.value]
    if any(type(at) is not int for at in ids) or trained.value == used.value:
        return None
    return Fault(
        used.where,
        f"The decoder starts from id {trained.value} in training, by {MODEL_CONFIG}, but from id "
        f"{used.value} in generation. Make the files agree.",
        {"key": key, "declared_ids": ids, "declared_tokens": list(map(audited.tokens.get, ids))},
    )


def _reads(audited: AuditedTokenizer, role: str, declared: list[int]) -> bool:
    """Whether the model does anything with the id of this role."""
    if not _is_encoder(audited):
        return True
    if (classes := _classes(audited)) & _SIGLIP:
        return False
    if "CLIP" in classes:
        return role == "eos" and declared != _CLIP_FINDS_THE_END
    return role == "pad"


def _other_ids(audited: AuditedTokenizer) -> Iterator[Held]:
    return (held for held in audited.config_ids if held.name not in _FRAMING)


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
    return _no_control(audited, held)


def _no_control(audited: AuditedTokenizer, held: Held) -> Fault | None:
    at, where = held.number
    if (token := audited.tokens[at]) in audited.added_places or is_marker(token):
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
    if role == "forced_eos" and held.number.value not in (_in_force(audited, "eos").value or ()):
        role = "eos"
    elif role == "decoder_start" and _model_type(audited) in _START_FROM_PAD:
        role = "pad"
    named = audited.side_files.named(role).value or (family and family.roles.get(role))
    return named if named and named in audited.ids else _called(audited, role, held)


def _called(audited: AuditedTokenizer, name: str, held: Held) -> str | None:
    """The added token of this name, unless the one that the id has is named much like it."""
    present = _letters(audited.tokens.get(held.number.value, ""))
    if _letters(name) in present:
        return None
    names = {_letters(name)}
    if not present or present.endswith("pad"):  # As in Qwen's <|image_pad|> and <|video_pad|>.
        names.add(f"{_letters(name)}pad")
    markers = filter(is_marker, audited.added_places)
    return next((token for token in markers if _letters(token) in names), None)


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
    size = embedding_rows(audited).value
    for held in _other_ids(audited):
        if _lacks_embedding(audited, held):
            at, where = held.number
            message = (
                f"{held.name} holds {at}, but the model has {size:,} embeddings, so it crashes on "
                "this id. Write the id of the token that is meant."
            )
            yield Fault(where, message, {"key": held.name, "id": at, "vocab_size": size})


def _lacks_embedding(audited: AuditedTokenizer, held: Held) -> bool:
    size = embedding_rows(audited).value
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
