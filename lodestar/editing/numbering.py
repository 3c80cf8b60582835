"""Giving tokens other ids or texts in a spec, and id_map.json, which records where ids went."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lodestar._util.files import PathLike
from lodestar._util.printable import quoted
from lodestar._util.versions import Format
from lodestar.checkpoint.roles import is_marker
from lodestar.spec import AddedToken, Spec, processors
from lodestar.spec.models import BPE, BYTE_TOKENS, Model, Unigram, unk_token_of
from lodestar.spec.pipeline import stored_ids, token_ids
from lodestar.spec.vocab import Vocab

ID_MAP = "id_map.json"
_FORMAT = Format("lodestar id map", 2, "id map")


def renumbered(spec: Spec, id_map: Mapping[int, int]) -> Spec:
    """The spec with only the tokens in the map, under their new ids."""
    model = _renumbered_model(spec.model, id_map)
    added = [replace(token, id=id_map[token.id]) for token in spec.added]
    return with_added(restamped(replace(spec, model=model), lambda _, at: id_map[at]), added)


def _renumbered_model(model: Model, id_map: Mapping[int, int]) -> Model:
    if isinstance(model, Unigram):
        kept = sorted(id_map.keys() & range(len(model.pieces)), key=id_map.__getitem__)
        return replace(
            model,
            pieces=tuple(model.pieces[at] for at in kept),
            scores=tuple(model.scores[at] for at in kept),
            unk_id=None if model.unk_id is None else id_map[model.unk_id],
        )
    vocab = Vocab.by_id({token: id_map[at] for token, at in model.vocab.items() if at in id_map})
    if not isinstance(model, BPE):
        return replace(model, vocab=vocab)
    left, skip = vocab.keys(), len(model.continuing_subword_prefix or "")
    merges = [(a, b) for a, b in model.merges if a in left and b in left and a + b[skip:] in left]
    return replace(model, vocab=vocab, merges=tuple(merges))


def renamed(spec: Spec, names: Mapping[str, str]) -> Spec:
    """The spec with reserved tokens under new texts, each an added token with its old id."""
    ids, model = token_ids(spec), spec.model
    _check_names(spec, names)
    added = {token.content: token for token in spec.added}
    added |= {old: AddedToken(ids[old], old) for old in names if old not in added}
    if isinstance(model, Unigram):
        model = replace(model, pieces=tuple(names.get(piece, piece) for piece in model.pieces))
    else:
        vocab = {names.get(token, token): at for token, at in model.vocab.items()}
        model = replace(model, vocab=Vocab.by_id(vocab))
    tokens = (replace(token, content=names.get(old, old)) for old, token in added.items())
    roles = tuple((role, names.get(token, token)) for role, token in spec.roles)
    return with_added(replace(spec, model=model, roles=roles), tokens)


def _check_names(spec: Spec, names: Mapping[str, str]) -> None:
    ids, model = token_ids(spec), spec.model
    added = {token.content for token in spec.added}
    in_use = {unk_token_of(model), *BYTE_TOKENS, *(token for _, token, _ in stored_ids(spec))}
    if isinstance(model, BPE):
        skip = len(model.continuing_subword_prefix or "")
        in_use.update(token for a, b in model.merges for token in (a, b, a + b[skip:]))
    taken = set(ids).difference(names)
    for old, new in names.items():
        if old not in ids:
            hint = f". To rename {quoted(new)}, give it first" if new in ids else ""
            raise ValueError(f"cannot rename {quoted(old)}: there is no such token{hint}")
        if old in in_use or not (old in added or is_marker(old)):
            raise ValueError(
                f"cannot rename {quoted(old)}: it is not reserved, as the model or the "
                "post-processor uses it. Rename an added token, or one such as [unused0]."
            )
        if new in taken:
            raise ValueError(f"cannot rename {quoted(old)}: {quoted(new)} is another token's text")
        taken.add(new)


def with_added(spec: Spec, tokens: Iterable[AddedToken]) -> Spec:
    """The spec with these added tokens, which load with the ids that they carry.

    The oracle numbers added tokens on from the model's size. Where that would give other ids,
    they are put in the model's vocabulary, whose ids it respects.
    """
    added = tuple(sorted(tokens, key=lambda token: token.id))
    spec = replace(spec, added_tokens=added)
    return spec if spec.added == added else pinned(spec, added)


def pinned(spec: Spec, tokens: Iterable[AddedToken]) -> Spec:
    """The spec with these tokens in the model's own vocabulary."""
    if isinstance(spec.model, Unigram):
        raise ValueError("a Unigram model's ids are positions, so a token cannot be given another")
    vocab = dict(spec.model.vocab.items()) | {token.content: token.id for token in tokens}
    owners: dict[int, str] = {}
    for token, at in vocab.items():
        if (owner := owners.setdefault(at, token)) != token:
            raise ValueError(
                f"{quoted(owner)} and {quoted(token)} load with one id, which an edited copy "
                "cannot keep. Give one of them a free id first."
            )
    return replace(spec, model=replace(spec.model, vocab=Vocab.by_id(vocab)))


def restamped(spec: Spec, restamp: processors.Restamp) -> Spec:
    """The spec with other ids in its post-processor and its padding."""
    processor, padding = spec.post_processor, spec.padding
    return replace(
        spec,
        post_processor=processor and processors.restamped(processor, restamp),
        padding=padding and replace(padding, pad_id=restamp(padding.pad_token, padding.pad_id)),
    )


def id_map_bytes(
    id_map: Mapping[int, int], size: int, spellings: Mapping[int, Sequence[int]] | None = None
) -> bytes:
    """The file, for a new tokenizer whose ids lie below `size`."""
    content = {"size": size, "id_map": id_map, "spellings": spellings or {}}
    return json.dumps(_FORMAT.stamp | content).encode() + b"\n"


def read_id_map(path: PathLike, /) -> dict[int, int]:
    """Old id to new id, from the file that `edit` wrote. A removed token has no entry."""
    ids = _FORMAT.parse(Path(path).expanduser().read_bytes(), path).get("id_map")
    if isinstance(ids, dict) and all(old.isdecimal() and type(ids[old]) is int for old in ids):
        return {int(old): new for old, new in ids.items()}
    raise _FORMAT.damaged(path, "id_map is not an object from id to id")


def read_spellings(path: PathLike, /) -> dict[int, list[int]]:
    """By each new token's id, the old ids that spelt it. A map of version 1 lists none."""
    found = _FORMAT.parse(Path(path).expanduser().read_bytes(), path).get("spellings", {})
    if isinstance(found, dict) and all(
        new.isdecimal() and isinstance(old, list) and all(type(at) is int for at in old)
        for new, old in found.items()
    ):
        return {int(new): old for new, old in found.items()}
    raise _FORMAT.damaged(path, "spellings is not an object from id to a list of ids")
