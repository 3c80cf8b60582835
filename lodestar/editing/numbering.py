"""Giving tokens other ids, in every place of a spec that holds one."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from lodestar._util.printable import quoted
from lodestar.spec import AddedToken, Spec, processors
from lodestar.spec.models import BPE, Model, Unigram
from lodestar.spec.vocab import Vocab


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
