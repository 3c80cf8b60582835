"""How a trainer cuts text into words, and which cutting its options ask for."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from lodestar import patterns
from lodestar.formats.refusals import WAIVABLE
from lodestar.formats.splitting import in_bytes, isolating
from lodestar.formats.tokenizer_json.migration import in_version
from lodestar.formats.tokenizer_json.reader import read_spec
from lodestar.formats.tokenizer_json.writer import to_block
from lodestar.limits import Limits
from lodestar.oniguruma import parse
from lodestar.reference import words
from lodestar.rules import enforce
from lodestar.spec import Spec, models, normalizers, pre_tokenizers
from lodestar.spec.models import affixes_of
from lodestar.spec.pipeline import front_steps, is_byte_level
from lodestar.spec.spelling import space_mark
from lodestar.spec.steps import MARK, ByteLevel, Metaspace, Pattern, Replace
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer.arguments import check_text
from lodestar.train.options import TrainerOptions, choice

SLOTS = ("normalizer", "pre_tokenizer")
PRE_TOKENIZERS = ("byte-level", "whitespace", "spaces", "metaspace", "pattern", "none")
NORMALIZERS: dict[str, normalizers.Normalizer] = {
    "nfc": normalizers.NormalForm("NFC"),
    "nfd": normalizers.NormalForm("NFD"),
    "nfkc": normalizers.NormalForm("NFKC"),
    "nfkd": normalizers.NormalForm("NFKD"),
    "lowercase": normalizers.Lowercase(),
    "strip-accents": normalizers.StripAccents(),
    "bert": normalizers.BertNormalizer(),
}

_SPACED_WORDS = r"\s*\S+"
# Unigram's words keep their spaces as they are: a mark could not be told from the text's own.
_DEFAULT_PATTERNS = {"bpe": patterns.O200K, "unigram": r" ?\S+|\s+(?!\S)|\s+"}
MARK_SPACES = (normalizers.Prepend(MARK), Replace(Pattern(" ", False), MARK))


@dataclass(frozen=True, slots=True)
class Cutting:
    """How documents become words."""

    normalizer: normalizers.Normalizer | None = None
    pre_tokenizer: pre_tokenizers.PreTokenizer | None = None

    @property
    def spec(self) -> Spec:
        """These steps, before a model with no tokens."""
        return Spec(models.BPE(Vocab(), ()), (), self.normalizer, self.pre_tokenizer)

    @property
    def byte_level(self) -> bool:
        """Whether the last step spells words in bytes, so that they can be counted as bytes."""
        steps = list(pre_tokenizers.steps(self.pre_tokenizer).values())
        return bool(steps) and isinstance(steps[-1], ByteLevel)

    @property
    def keeps_spaces(self) -> bool:
        """Whether a space is part of some word."""
        return " " in "".join(words(None, self.pre_tokenizer, "a b"))

    def stated(self) -> dict[str, Any]:
        """The form that saved word counts carry, which is that of version 1.0."""
        spec = in_version(replace(self.spec, version="2.0"), "1.0")
        steps = {slot: to_block(getattr(spec, slot)) for slot in SLOTS}
        return steps | {"byte_level": self.byte_level}

    def cuts_like(self, other: "Cutting") -> bool:
        """Whether the steps are the same, in whatever version, nesting and spelling."""
        return self._plain_steps() == other._plain_steps()

    def _plain_steps(self) -> list[object]:
        plain: list[object] = []
        for step in front_steps(in_version(self.spec, "1.0")):
            match step:
                case ByteLevel(add_prefix_space=False, use_regex=splits):
                    plain += [isolating(patterns.GPT2)] * splits + [ByteLevel(use_regex=False)]
                case pre_tokenizers.Split(pattern, "Isolated"):
                    plain.append(pre_tokenizers.Split(pattern))
                case _:
                    plain.append(step)
        return plain


def component(slot: str, block: object) -> Any:
    """The normalizer or pre-tokenizer so written in tokenizer.json, checked as in a load."""
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    try:
        spec = read_spec(json.dumps({"version": "1.0", "model": model, slot: block}).encode())
    except TypeError as error:
        raise TypeError(f"the {slot} must be as in tokenizer.json: {error}") from None
    enforce(spec, Limits(), WAIVABLE)
    return getattr(spec, slot)


def cuttings_of(
    options: TrainerOptions, trainer: str, counted: Cutting | None
) -> tuple[Cutting, Cutting]:
    """How to encode and how to count. Saved counts decide whatever the options leave open."""
    stated = _stated_cuttings(options, trainer)
    if counted is None or stated[1].cuts_like(counted):
        return stated
    normalizer = stated[0].normalizer if options.normalizer else counted.normalizer
    implied: dict[str, Any] = {
        "seeding": "bytes" if counted.byte_level else "chars",
        "metaspace": space_mark(counted.spec) is not None,
    }
    given = {name: getattr(options, name) for name in implied if getattr(options, name) is not None}
    splits = counted.pre_tokenizer
    if options.pre_tokenizer or options.pattern or implied | given != implied:
        splits = _stated_cuttings(replace(options, **implied | given), trainer)[1].pre_tokenizer
    return Cutting(normalizer, splits), Cutting(normalizer, splits)


def _stated_cuttings(options: TrainerOptions, trainer: str) -> tuple[Cutting, Cutting]:
    given = () if options.normalizer is None else options.normalizer
    normalizing = list(map(_normalizer, given if isinstance(given, list | tuple) else [given]))
    name = _pre_tokenizer_name(options, trainer)
    marked = _is_marked(options, trainer, name)
    if options.byte_fallback and marked and trainer == "bpe" and name in ("metaspace", "none"):
        cutting = Cutting(normalizers.chained([*normalizing, *MARK_SPACES]))
        return cutting, _cut_before_marks(cutting, MARK) if name == "metaspace" else cutting
    steps = _splits(name, options, trainer)
    if marked:
        steps += (Metaspace(split=name in ("whitespace", "spaces", "metaspace")),)
    takes_bytes = trainer == "bpe" and name in ("pattern", "none")
    takes_bytes &= not marked and not options.byte_fallback and options.seeding is None
    if takes_bytes or name == "byte-level" or options.seeding == "bytes":
        if marked:
            raise ValueError("an alphabet of bytes needs no word marks. Leave out one of them")
        steps = in_bytes(steps)
    cutting = Cutting(normalizers.chained(normalizing), pre_tokenizers.chained(steps))
    return cutting, counting_of(cutting.spec) if name == "custom" else cutting


def _is_marked(options: TrainerOptions, trainer: str, name: str) -> bool:
    """Whether words get a `▁` under the pre-tokenizer of this name."""
    if options.metaspace is False and name == "metaspace":
        raise ValueError("the metaspace pre-tokenizer always marks words; choose spaces instead")
    if options.metaspace is not None:
        return options.metaspace
    if name in ("whitespace", "spaces"):
        return options.seeding != "bytes" and (trainer == "unigram" or bool(options.byte_fallback))
    return name == "metaspace" or (name, trainer, options.byte_fallback) == ("none", "bpe", True)


def _normalizer(given: object) -> normalizers.Normalizer:
    if isinstance(given, str):
        return NORMALIZERS[choice(given.lower(), "normalizer", NORMALIZERS)]
    found: normalizers.Normalizer = _custom("normalizer", given)
    return found


def _custom(slot: str, given: object) -> Any:
    if not isinstance(given, Mapping):
        raise TypeError(
            f"{slot} is a name, or a dict as in tokenizer.json, not {type(given).__name__}"
        )
    return component(slot, dict(given))


def _pre_tokenizer_name(options: TrainerOptions, trainer: str) -> str:
    given = options.pre_tokenizer
    if isinstance(given, str):
        name = choice(given.replace("_", "-"), "pre_tokenizer", PRE_TOKENIZERS)
    elif given is not None:
        name = "custom"
    elif options.pattern is not None:
        name = "pattern"
    elif trainer == "bpe" and options.metaspace is not False and options.byte_fallback:
        name = "metaspace"
    elif options.metaspace and trainer != "wordpiece":
        name = "metaspace" if trainer == "bpe" else "spaces"
    else:
        name = "pattern" if trainer in _DEFAULT_PATTERNS else "whitespace"
    if options.pattern is not None and name not in ("pattern", "byte-level"):
        raise ValueError("a pattern is used only by --pre-tokenizer pattern or byte-level")
    return name


def _splits(name: str, options: TrainerOptions, trainer: str) -> tuple[pre_tokenizers.Step, ...]:
    match name:
        case "custom":
            custom = _custom("pre_tokenizer", options.pre_tokenizer)
            return tuple(pre_tokenizers.steps(custom).values())
        case "spaces":
            return (pre_tokenizers.WhitespaceSplit(),)
        case "whitespace":
            return (pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Punctuation())
        case "pattern" | "byte-level" if options.pattern is not None:
            return (isolating(_pattern(options.pattern)),)
        case "byte-level":
            return (isolating(patterns.GPT2),)
        case "pattern":
            is_default = options.pre_tokenizer is None
            return (isolating(_DEFAULT_PATTERNS[trainer] if is_default else _SPACED_WORDS),)
    return ()


def _pattern(name_or_regex: str) -> str:
    source = patterns.resolve(check_text(name_or_regex, "pattern"))
    try:
        parse(source, Limits())
    except ValueError as error:
        raise ValueError(f"the pattern cannot be used: {error}") from None
    return source


def counting_of(spec: Spec) -> Cutting:
    """How to cut a corpus for this tokenizer: into words, even if it only marks their starts."""
    cutting = Cutting(spec.normalizer, spec.pre_tokenizer)
    mark = space_mark(spec)
    splits = any(isinstance(step, Metaspace) and step.split for step in front_steps(spec))
    if mark is None or mark.text[1:] or splits or is_byte_level(spec):
        return cutting
    return cutting if any(affixes_of(spec.model)) else _cut_before_marks(cutting, mark.text)


def _cut_before_marks(cutting: Cutting, mark: str) -> Cutting:
    """The cutting with one more step, which starts a word at each run of marks.

    No token learned from such words has a mark after another character, so none can span a cut.
    """
    code = rf"\x{{{ord(mark):X}}}"
    steps = pre_tokenizers.steps(cutting.pre_tokenizer).values()
    split = isolating(f"{code}*[^{code}]+|{code}+")
    return replace(cutting, pre_tokenizer=pre_tokenizers.Sequence((*steps, split)))
