"""Rules on pipelines that are not what transformers builds, or what the family uses."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from lodestar import patterns
from lodestar._util.printable import quoted
from lodestar.audit.audited import PROBES, AuditedTokenizer, rule
from lodestar.audit.findings import SHOWN, Fault, Unusable, summed
from lodestar.checkpoint.auto_class import OVERRULING, auto_class
from lodestar.checkpoint.families import (
    byte_splitter,
    changes_prefix_space,
    family_of,
    rebuilt_by_class,
)
from lodestar.checkpoint.saving import GENERIC_CLASS
from lodestar.checkpoint.side_files import MODEL_CONFIG, TEKKEN, TOKENIZER, TOKENIZER_CONFIG
from lodestar.errors import Refusal
from lodestar.formats.tokenizer_json.v2_layout import placed_steps
from lodestar.limits import Limits
from lodestar.oniguruma import parse, to_dfa
from lodestar.oniguruma.fancy import translate_tiktoken
from lodestar.releases import RELEASES
from lodestar.spec import Spec, normalizers, pre_tokenizers
from lodestar.spec.pipeline import is_byte_level
from lodestar.spec.pre_tokenizers import Split
from lodestar.spec.steps import ByteLevel

_SENTENCEPIECE_CLASSES = ("LlamaTokenizer", "CodeLlamaTokenizer", "GemmaTokenizer")
_PATTERN_CLASSES = ("GPT2Tokenizer", "GPTNeoXTokenizer", "Qwen2Tokenizer")
_PARTS = ("normalizer", "pre_tokenizer", "model", "post_processor")
# Everyday texts on which pipelines that look alike part ways.
_EDGE_TEXTS = ("The end.\n", "Steps:\n\n1. Go", "It'S ``so''", " A, b;  c?!")
_TEXTS_TRIED = 4000
_TEKKEN_LAYOUT = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]"]


class Override(NamedTuple):
    """A step that a class replaces, the parts that it builds, and the setting that prevents it."""

    step: str
    parts: dict[str, Any]
    key: str = "tokenizer_class"
    value: str | bool = GENERIC_CLASS


@rule("error")
def transformers_cannot_load(audited: AuditedTokenizer) -> Fault | None:
    configs = audited.side_files.names if audited.located.directory else ()
    if not configs or audited.is_for_transformers or audited.file_name.lower() != TOKENIZER:
        return None
    return Fault(
        "/version",
        "transformers reads only version 1.0, so AutoTokenizer raises on this checkpoint. Write "
        f"it again with `lodestar convert --to {RELEASES['1.0'].name}`, and check that copy.",
        {"version": audited.spec.version, "configs": list(configs)},
    )


@rule("error")
def class_overrides_pipeline(audited: AuditedTokenizer) -> Fault | None:
    name = class_name(audited)
    faults = []
    for step, parts, key, value in overrides(audited):
        witness = audited.difference(audited.variant(**parts), "auto_ids") if parts else {}
        versions = ""
        if name == "LlamaTokenizer":
            versions = " (Version 5.27.1 no longer does; earlier 5.x versions do.)"
        fix = f"Set {key} to {value if isinstance(value, str) else str(value).lower()}."
        if key == "tokenizer_class" and is_overruled(audited):
            fix = f"The model's type overrules any {key}, so load the folder with {value} itself."
        message = f"AutoTokenizer builds {name}, which replaces the file's {step}{_shown(witness)}."
        message += f"{versions} {fix}"
        where = f"{TOKENIZER_CONFIG}#/{key}"
        faults.append(Fault(where, message, {"class": name, "step": step, **witness}))
    return summed(faults) or _other_difference(audited)


def _other_difference(audited: AuditedTokenizer) -> Fault | None:
    """A text that the class encodes otherwise, where no setting shows which side is at fault."""
    name, side_files = class_name(audited), audited.side_files
    if not name or changes_prefix_space(audited.spec, side_files):
        return None
    where = auto_class(side_files).where
    try:
        built = rebuilt_by_class(audited.plain, side_files)
    except Refusal as refusal:
        if fault := _foreign_frame(audited, name, refusal):
            return fault
        raise
    if not built:
        if side_files.tokenizer_class().value:
            cause = f"what {quoted(name)} builds is not known, and verify --auto runs it"
            raise Unusable(where, cause)
        return None
    changed = [part for part in _PARTS if getattr(built, part) != getattr(audited.plain, part)]
    if not changed:
        return None
    rebuilt = audited.variant(**{part: getattr(built, part) for part in changed})
    beside_tokens = (f"one {token.content}two" for token in audited.spec.added[:SHOWN])
    texts = chain(_EDGE_TEXTS, beside_tokens, islice(audited.texts(), _TEXTS_TRIED))
    witness = audited.difference_among(texts, rebuilt, "auto_ids")
    steps = [part for part in changed if part != "post_processor"]
    if not witness:
        witness = audited.difference_among(PROBES[:1], rebuilt, "auto_ids", special=True)
        steps = ["post_processor"]
    if not witness:
        return None
    step = " and ".join([part for part in steps if part != "model"] or steps)
    return Fault(
        where,
        f"AutoTokenizer builds {name}, which replaces the file's {step}{_shown(witness)}. If the "
        f"model was trained with the file, load it with {GENERIC_CLASS}; if with the class, save "
        "the tokenizer again from AutoTokenizer.",
        {"class": name, "step": step, **witness},
    )


def _foreign_frame(audited: AuditedTokenizer, name: str, refusal: Refusal) -> Fault | None:
    """The fault, if the class was refused for a token of its own that the vocabulary lacks."""
    key, family = refusal.where.removeprefix("/"), family_of(audited.side_files)
    token = family.roles.get(key.removesuffix("_token")) if family else None
    if token is None or token in audited.ids or audited.side_files.stated(key):
        return None
    return Fault(
        auto_class(audited.side_files).where,
        f"AutoTokenizer builds {name}, which puts {quoted(token)} in every encoding. The "
        "vocabulary lacks it, so it gets a new id that the model never saw. Name the model's own "
        f"class or its {key}, or load the folder with {GENERIC_CLASS}.",
        {"class": name, "step": "post_processor", "token": token},
    )


def is_overruled(audited: AuditedTokenizer) -> bool:
    """Whether the type of model picks the class, whichever one the configs name."""
    return audited.side_files.setting("model_type", str, MODEL_CONFIG).value in OVERRULING


def class_name(audited: AuditedTokenizer) -> str | None:
    """The class that AutoTokenizer rebuilds a tokenizer.json with, where the folder tells."""
    if not audited.is_for_transformers:
        return None
    name = auto_class(audited.side_files).value
    return name and f"{name}Tokenizer"


def overrides(audited: AuditedTokenizer) -> Iterator[Override]:
    """Each way in which the folder's class departs from its file."""
    name, spec, family = class_name(audited), audited.spec, family_of(audited.side_files)
    if name and family and family.model not in (None, type(spec.model)):
        yield Override(f"{type(spec.model).__name__} model", {})
    elif name in _SENTENCEPIECE_CLASSES and is_byte_level(spec):
        yield Override("ByteLevel step", _rebuilt(audited, "normalizer", "pre_tokenizer", "model"))
    elif name in _PATTERN_CLASSES:
        yield from _splitting_overrides(audited, name)
    elif name == "BertTokenizer":
        audited.need("normalizer")
        parts = _rebuilt(audited, "normalizer")
        if (lower := parts["normalizer"].lowercase) != _lowers(spec):
            yield Override("lowercase", parts, "do_lower_case", not lower)


def _splitting_overrides(audited: AuditedTokenizer, name: str) -> Iterator[Override]:
    splits, parts = _splits(audited), _rebuilt(audited, "pre_tokenizer")
    *cutting, spelling = pre_tokenizers.steps(parts["pre_tokenizer"]).values()
    pattern = next((s.pattern.text for s in cutting if isinstance(s, Split)), patterns.GPT2)
    if not all(_same(split, pattern) for split in splits.values()):
        yield Override("Split pattern", parts)
    assert isinstance(spelling, ByteLevel)
    own = pre_tokenizers.steps(audited.spec.pre_tokenizer).values()
    prefixes = {step.add_prefix_space for step in own if isinstance(step, ByteLevel)}
    if name == "GPT2Tokenizer" and (prefix := not spelling.add_prefix_space) in prefixes:
        yield Override("add_prefix_space", parts, "add_prefix_space", prefix)


def _rebuilt(audited: AuditedTokenizer, *parts: str) -> dict[str, Any]:
    """These parts as the class builds them, if it is known how."""
    built = rebuilt_by_class(audited.plain, audited.side_files, framed=False)
    return {part: getattr(built, part) for part in parts} if built else {}


def _lowers(spec: Spec) -> bool:
    return any(
        isinstance(step, normalizers.Lowercase)
        or (isinstance(step, normalizers.BertNormalizer) and step.lowercase)
        for step in normalizers.steps(spec.normalizer).values()
    )


def _splits(audited: AuditedTokenizer) -> dict[str, Split]:
    audited.need("pre_tokenizer")
    steps = placed_steps(audited.spec)
    return {where: step for where, step in steps.items() if isinstance(step, Split)}


def _same(split: Split, pattern: str) -> bool:
    """Whether the step has this pattern, in this or another spelling."""
    if split.pattern.text == pattern or not split.pattern.is_regex:
        return split.pattern.text == pattern
    ours = to_dfa(parse(split.pattern.text))
    return ours is not None and ours == to_dfa(parse(pattern))


def _shown(witness: dict[str, Any]) -> str:
    return f", so {quoted(witness['text'])} gets other ids" if witness else ""


@rule("warning")
def class_changes_prefix_space(audited: AuditedTokenizer) -> Fault | None:
    if not (
        changes_prefix_space(audited.spec, audited.side_files) and (name := class_name(audited))
    ):
        return None
    where = auto_class(audited.side_files).where
    parts = _rebuilt(audited, "normalizer", "pre_tokenizer", "model")
    witness = audited.difference(audited.variant(**parts), "auto_ids", " lead")
    return Fault(
        where,
        f"AutoTokenizer builds {name}, with Metaspace in place of the file's Prepend"
        f"{_shown(witness)}. Ship the pipeline that training used, under {GENERIC_CLASS}.",
        {"class": name, **witness},
    )


@rule("error")
def wrong_split_pattern(audited: AuditedTokenizer) -> Fault | None:
    if not is_byte_level(audited.spec) or list(map(audited.tokens.get, range(5))) != _TEKKEN_LAYOUT:
        return None
    written, expected = _tekken_pattern(audited)
    splits = _splits(audited)
    if any(split.pattern.text == written or _same(split, expected) for split in splits.values()):
        return None
    where, split = next(iter(splits.items()), ("", None))
    witness = audited.difference(
        audited.variant(pre_tokenizer=byte_splitter(expected)), "expected_ids"
    )
    return Fault(
        f"{where}/pattern" if split else "/pre_tokenizer",
        f"This is a Tekken vocabulary with another family's split pattern{_shown(witness)} than in "
        "training. Write the expected pattern, which the witness gives.",
        {"pattern": split and split.pattern.text, "expected_pattern": expected, **witness},
    )


def _tekken_pattern(audited: AuditedTokenizer) -> tuple[str, str]:
    """The family's pattern as it is written, and in the oracle's dialect."""
    if (data := audited.beside(TEKKEN)) is None:
        return patterns.TEKKEN, patterns.TEKKEN
    try:
        root = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Unusable(f"{TEKKEN}#", f"it is not JSON: {error}") from None
    config = root.get("config") if isinstance(root, dict) else None
    where = f"{TEKKEN}#/config/pattern"
    written = config.get("pattern") if isinstance(config, dict) else None
    if not isinstance(written, str) or len(written) > Limits().max_pattern_length:
        raise Unusable(where, "it holds no pattern of a usual length")
    try:
        return written, translate_tiktoken(written, Limits())
    except ValueError as error:
        raise Unusable(where, f"the pattern cannot be used: {error}") from None
