"""Rules on pipelines that are not what transformers builds, or what the family uses."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from lodestar import patterns
from lodestar._util.printable import quoted
from lodestar.audit.findings import Fault, Unusable, summed
from lodestar.audit.subject import Subject
from lodestar.checkpoint.folder import MODEL_CONFIG, TEKKEN, TOKENIZER_CONFIG
from lodestar.checkpoint.saving import GENERIC_CLASS
from lodestar.limits import Limits
from lodestar.oniguruma import parse, to_dfa, translate_tiktoken
from lodestar.spec import Spec, normalizers, pre_tokenizers
from lodestar.spec.common import ByteLevel, Metaspace, Pattern, PrependScheme, Replace
from lodestar.spec.models import BPE
from lodestar.spec.pre_tokenizers import Split
from lodestar.spec.views import is_byte_level

_SENTENCEPIECE_CLASSES = ("LlamaTokenizer", "CodeLlamaTokenizer", "GemmaTokenizer")
_CLASS_PATTERNS = {
    "GPT2Tokenizer": patterns.GPT2,
    "GPTNeoXTokenizer": patterns.GPT2,
    "Qwen2Tokenizer": patterns.QWEN2,
}
_TEKKEN_LAYOUT = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]"]
# o200k's, with no contractions and one digit at a time.
_TEKKEN_PATTERN = patterns.O200K.replace("(?i:'s|'t|'re|'ve|'m|'ll|'d)?", "").replace("{1,3}", "")


class Override(NamedTuple):
    """A step that a class replaces, the parts that it builds, and the setting that prevents it."""

    step: str
    parts: dict[str, Any]
    key: str = "tokenizer_class"
    value: str | bool = GENERIC_CLASS


def class_overrides_pipeline(subject: Subject) -> Fault | None:
    name = class_name(subject)
    faults = []
    for step, parts, key, value in overrides(subject):
        witness = subject.difference(subject.variant(**parts), "auto_ids")
        versions = ""
        if name == "LlamaTokenizer":
            versions = " (Version 5.27.1 no longer does; earlier 5.x versions do.)"
        message = (
            f"AutoTokenizer builds {name}, which replaces the file's {step}{_shown(witness)}."
            f"{versions} Set {key} to {value if isinstance(value, str) else str(value).lower()}."
        )
        where = f"{TOKENIZER_CONFIG}#/{key}"
        faults.append(Fault(where, message, {"class": name, "step": step, **witness}))
    return summed(faults)


def class_name(subject: Subject) -> str | None:
    """The class that AutoTokenizer picks, where the folder tells."""
    if name := subject.folder.tokenizer_class().value:
        return str(name)
    is_bert = subject.folder.setting("model_type", str, MODEL_CONFIG).value == "bert"
    return "BertTokenizer" if is_bert else None


def overrides(subject: Subject) -> Iterator[Override]:
    """Each way in which the folder's class departs from its file."""
    name, spec = class_name(subject), subject.spec
    if name in _SENTENCEPIECE_CLASSES and is_byte_level(spec):
        yield Override("ByteLevel step", _escaping_parts(subject, name))
    elif name in _CLASS_PATTERNS:
        prefix = _flag(subject, "add_prefix_space", default=False)
        parts = {"pre_tokenizer": _byte_splitter(_CLASS_PATTERNS[name], prefix)}
        if not all(_same(split, _CLASS_PATTERNS[name]) for split in _splits(subject).values()):
            yield Override("Split pattern", parts)
        for step in pre_tokenizers.steps(spec.pre_tokenizer).values():
            is_bytes = name == "GPT2Tokenizer" and isinstance(step, ByteLevel)
            if is_bytes and getattr(step, "add_prefix_space", prefix) != prefix:
                yield Override("add_prefix_space", parts, "add_prefix_space", not prefix)
    elif name == "BertTokenizer":
        subject.need("normalizer")
        lower = _flag(subject, "do_lower_case", default=True)
        if lower != _lowers(spec):
            own = spec.normalizer
            bert = (
                own if isinstance(own, normalizers.BertNormalizer) else normalizers.BertNormalizer()
            )
            lowering = {"normalizer": replace(bert, lowercase=lower)}
            yield Override("lowercase", lowering, "do_lower_case", not lower)


def _flag(subject: Subject, key: str, *, default: bool) -> bool:
    value, where = subject.folder.raw(key, TOKENIZER_CONFIG)
    if not isinstance(value, bool | None):
        raise Unusable(where, "it is neither true nor false")
    return default if value is None else value


def _lowers(spec: Spec) -> bool:
    return any(
        isinstance(step, normalizers.Lowercase) or getattr(step, "lowercase", False)
        for step in normalizers.steps(spec.normalizer).values()
    )


def _escaping_parts(subject: Subject, name: str) -> dict[str, Any]:
    """What transformers builds for a class of SentencePiece descent."""
    model = subject.plain.model
    if isinstance(model, BPE):
        unknown = subject.folder.named("unk").value or "<unk>"
        has_unknown = name != "LlamaTokenizer" and unknown in model.vocab
        unk_token = unknown if has_unknown else None
        model = BPE(model.vocab, model.merges, None, unk_token, fuse_unk=True, byte_fallback=True)
    if name == "GemmaTokenizer":
        escape = Replace(Pattern(" ", False), "▁")
        return {"normalizer": escape, "pre_tokenizer": None, "model": model}
    scheme: PrependScheme = "always" if _flag(subject, "legacy", default=False) else "first"
    if not _flag(subject, "add_prefix_space", default=True):
        scheme = "never"
    return {"normalizer": None, "pre_tokenizer": Metaspace("▁", scheme, False), "model": model}


def _byte_splitter(pattern: str, add_prefix_space: bool = False) -> pre_tokenizers.PreTokenizer:
    if pattern == patterns.GPT2:
        return ByteLevel(add_prefix_space)
    spelling = ByteLevel(add_prefix_space, use_regex=False)
    return pre_tokenizers.Sequence((Split(Pattern(pattern, True)), spelling))


def _splits(subject: Subject) -> dict[str, Split]:
    subject.need("pre_tokenizer")
    steps = pre_tokenizers.steps(subject.spec.pre_tokenizer)
    return {where: step for where, step in steps.items() if isinstance(step, Split)}


def _same(split: Split, pattern: str) -> bool:
    """Whether the step has this pattern, in this or another spelling."""
    if split.pattern.text == pattern or not split.pattern.is_regex:
        return split.pattern.text == pattern
    ours = to_dfa(parse(split.pattern.text))
    return ours is not None and ours == to_dfa(parse(pattern))


def _shown(witness: dict[str, Any]) -> str:
    return f", so {quoted(witness['text'])} gets other ids" if witness else ""


def class_changes_prefix_space(subject: Subject) -> Fault | None:
    steps = normalizers.steps(subject.spec.normalizer).values()
    if not any(isinstance(step, normalizers.Prepend) for step in steps):
        return None
    name, where = subject.folder.tokenizer_class()
    if name != "LlamaTokenizer":
        return None
    witness = subject.difference(
        subject.variant(**_escaping_parts(subject, name)), "auto_ids", " lead"
    )
    return Fault(
        where,
        f"AutoTokenizer builds {name}, with Metaspace in place of the file's Prepend"
        f"{_shown(witness)}. Ship the pipeline that training used, under {GENERIC_CLASS}.",
        {"class": name, **witness},
    )


def wrong_split_pattern(subject: Subject) -> Fault | None:
    if not is_byte_level(subject.spec) or list(map(subject.tokens.get, range(5))) != _TEKKEN_LAYOUT:
        return None
    written, expected = _tekken_pattern(subject)
    splits = _splits(subject)
    if any(split.pattern.text == written or _same(split, expected) for split in splits.values()):
        return None
    where, split = next(iter(splits.items()), ("", None))
    witness = subject.difference(
        subject.variant(pre_tokenizer=_byte_splitter(expected)), "expected_ids"
    )
    return Fault(
        f"{where}/pattern" if split else "/pre_tokenizer",
        f"This is a Tekken vocabulary with another family's split pattern{_shown(witness)} than in "
        "training. Write the expected pattern, which the witness gives.",
        {"pattern": split and split.pattern.text, "expected_pattern": expected, **witness},
    )


def _tekken_pattern(subject: Subject) -> tuple[str, str]:
    """The family's pattern as it is written, and in the oracle's dialect."""
    if subject.folder.data(TEKKEN) is None:
        return _TEKKEN_PATTERN, _TEKKEN_PATTERN
    config, where = subject.folder.config(TEKKEN).get("config"), f"{TEKKEN}#/config/pattern"
    written = config.get("pattern") if isinstance(config, dict) else None
    if not isinstance(written, str) or len(written) > Limits().max_pattern_length:
        raise Unusable(where, "it holds no pattern of a usual length")
    try:
        return written, translate_tiktoken(written)
    except ValueError as error:
        raise Unusable(where, f"the pattern cannot be used: {error}") from None
