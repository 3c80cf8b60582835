"""Rules on the tokenizer's ids: within its file, and against its configs' tokens and size."""

import re
from collections.abc import Iterator
from itertools import pairwise

from lodestar._util.printable import quoted
from lodestar.audit.audited import AuditedTokenizer, rule
from lodestar.audit.findings import SHOWN, Fault, summed
from lodestar.audit.model_rules import embedding_rows, ids_that_need_no_row, ids_without_embedding
from lodestar.checkpoint.side_files import ROLES, TOKENIZER_CONFIG, Setting
from lodestar.errors import pointer
from lodestar.formats.refusals import shifting
from lodestar.spec.pipeline import stored_ids


@rule("error")
def id_beyond_vocab_size(audited: AuditedTokenizer) -> Fault | None:
    size, where = embedding_rows(audited)
    if size is None:
        return None
    spared = ids_that_need_no_row(audited)
    beyond = sorted((at for at in audited.tokens if at >= size and at not in spared), reverse=True)
    faults = (
        Fault(
            where,
            f"{quoted(audited.tokens[at])} has id {at}, but the model has {size:,} embeddings, so "
            f"it crashes on this token. Resize them to {beyond[0] + 1:,}, or remove every "
            f"token from id {size:,} on.",
            {"token": audited.tokens[at], "id": at, "vocab_size": size},
        )
        for at in beyond
    )
    return summed(faults, len(beyond)) or summed(ids_without_embedding(audited))


@rule("error")
def duplicate_id(audited: AuditedTokenizer) -> Fault | None:
    if len(audited.tokens) == len(audited.ids):
        return None
    places, aliases = audited.added_places, {token.content for token in audited.spec.aliases}
    owners: dict[int, str] = {}
    return summed(
        Fault(
            f"/added_tokens/{places[token]}/id" if token in places else "/model/vocab",
            f"{quoted(owner)} and {quoted(token)} both have id {at}, so the model cannot tell them "
            "apart and one decodes as the other. " + shifting("give one of them a free id"),
            {"id": at, "tokens": [owner, token]},
        )
        for token, at in audited.ids.items()
        if token not in aliases and (owner := owners.setdefault(at, token)) != token
    )


@rule("error")
def added_token_id_conflict(audited: AuditedTokenizer) -> Fault | None:
    return summed(
        Fault(
            f"/added_tokens/{at}/id",
            f"{quoted(token.content)} is written with id {token.id} but loads as {loaded}, so it "
            f"gets another embedding. Writing {loaded} keeps the ids. "
            + shifting("put it in the model's vocabulary under the id that is meant"),
            {"token": token.content, "written_id": token.id, "loaded_id": loaded},
        )
        for at, token in enumerate(audited.spec.added_tokens)
        if token.content and (loaded := audited.ids[token.content]) != token.id
    )


@rule("error")
def stale_template_id(audited: AuditedTokenizer) -> Fault | None:
    return summed(
        _stale(where, token, stored, audited.tokens.get(stored), audited.ids.get(token))
        for where, token, stored in stored_ids(audited.spec)
        if audited.ids.get(token) != stored
        # A template of version 2.0 names no tokens.
        if audited.spec.version == "1.0" or where.startswith("/padding")
    )


def _stale(where: str, token: str, stored: int, meaning: str | None, right: int | None) -> Fault:
    fix = "Add the token, or name one that exists" if right is None else f"Write {right} here"
    return Fault(
        where,
        f"{quoted(token)} is inserted as id {stored}, which the model reads as "
        f"{'no token' if meaning is None else quoted(meaning)}. {fix}, which changes the ids.",
        {"token": token, "stored_id": stored, "stored_id_means": meaning, "right_id": right},
    )


@rule("error")
def config_token_mismatch(audited: AuditedTokenizer) -> Fault | None:
    return summed([*_unknown_named_tokens(audited), *_misnumbered_entries(audited)])


def _unknown_named_tokens(audited: AuditedTokenizer) -> Iterator[Fault]:
    harm = "AutoTokenizer appends a token that the model never saw"
    if audited.spec.version == "2.0":
        harm = "nothing fills that role"
    for role in ROLES:
        token, where = audited.side_files.named(role)
        if token is not None and token not in audited.ids:
            yield Fault(
                where,
                f"The {role} token {quoted(token)} has no id, so {harm}. "
                "Name a token of the vocabulary, or add this one to it.",
                {"token": token, "config_id": None, "tokenizer_id": None},
            )


def _misnumbered_entries(audited: AuditedTokenizer) -> Iterator[Fault]:
    entries, where = audited.side_files.setting("added_tokens_decoder", dict, TOKENIZER_CONFIG)
    for key, entry in (entries or {}).items():
        token, place = Setting(entry, where + pointer(key)).content()
        written = int(key) if re.fullmatch("[0-9]{1,18}", key) else key
        if token is not None and (loaded := audited.ids.get(token)) != written:
            yield Fault(
                place,
                f"{quoted(token)} is listed under {quoted(key)} but has "
                f"{'no id' if loaded is None else f'id {loaded}'} in the tokenizer, so loaders "
                "disagree on it. Make the two files agree.",
                {"token": token, "config_id": written, "tokenizer_id": loaded},
            )


@rule("note")
def ids_without_token(audited: AuditedTokenizer) -> Fault | None:
    ids = sorted(audited.tokens)
    size, where = audited.side_files.vocab_size()
    bounds = [-1, *ids, size or 0]
    ranges = [[low + 1, high - 1] for low, high in pairwise(bounds) if high > low + 1]
    if not ranges:
        return None
    count = sum(last - first + 1 for first, last in ranges)
    return Fault(
        "/model/vocab" if ids and ranges[0][0] < ids[-1] else where,
        f"Ids with no token: {count:,}, from {ranges[0][0]}. A model can emit them, and they "
        "decode to nothing. Mask them when sampling.",
        {"count": count, "ranges": ranges[:SHOWN]},
    )
