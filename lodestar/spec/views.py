"""What follows from a whole spec, for every part that asks."""

from collections.abc import Iterator
from dataclasses import replace

from lodestar.errors import pointer
from lodestar.spec import normalizers, pre_tokenizers, processors
from lodestar.spec.models import BPE
from lodestar.spec.pipeline import Spec
from lodestar.spec.steps import ByteLevel


def token_ids(spec: Spec) -> dict[str, int]:
    """Each token's id after loading."""
    return dict(spec.model.vocab.items()) | {token.content: token.id for token in spec.added}


def id_bound(spec: Spec) -> int:
    """One more than the largest id: how many embeddings a model needs."""
    return max(token_ids(spec).values(), default=-1) + 1


def stored_ids(spec: Spec) -> Iterator[tuple[str, str, int]]:
    """Each token that post-processing or padding inserts: its id's place, its text and that id."""
    for where, step in processors.steps(spec.post_processor).items():
        if isinstance(step, processors.BertProcessing | processors.RobertaProcessing):
            yield f"{where}/sep/1", *step.sep
            yield f"{where}/cls/1", *step.cls
        elif isinstance(step, processors.TemplateProcessing):
            for entry in step.special_tokens:
                for at, pair in enumerate(zip(entry.tokens, entry.ids, strict=False)):
                    yield where + pointer("special_tokens", entry.key, "ids", at), *pair
    if spec.padding:
        yield "/padding/pad_id", spec.padding.pad_token, spec.padding.pad_id


def front_steps(spec: Spec) -> list[normalizers.Step | pre_tokenizers.Step]:
    """The steps before the model, in the order they run."""
    normalizing = normalizers.steps(spec.normalizer).values()
    return [*normalizing, *pre_tokenizers.steps(spec.pre_tokenizer).values()]


def is_byte_level(spec: Spec) -> bool:
    """Whether the model sees bytes, written as characters of the byte alphabet."""
    return any(isinstance(step, ByteLevel | normalizers.ByteLevel) for step in front_steps(spec))


def has_byte_level_model(spec: Spec) -> bool:
    """Whether the model has version 2.0's `byte_level`, and so holds and decodes bytes itself."""
    last = [*pre_tokenizers.steps(spec.pre_tokenizer).values()][-1:]
    return spec.version == "2.0" and any(isinstance(step, ByteLevel) for step in last)


def without_settings(spec: Spec) -> Spec:
    """The spec less its saved truncation, padding and dropout."""
    model = spec.model
    if isinstance(model, BPE) and model.dropout:
        model = replace(model, dropout=None)
    return replace(spec, model=model, truncation=None, padding=None)
