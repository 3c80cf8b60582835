"""The pipeline that a few options of a BPE vocabulary stand for."""

from dataclasses import dataclass

from lodestar import patterns
from lodestar.spec import Spec, decoders, normalizers, pre_tokenizers
from lodestar.spec.common import ByteLevel, Metaspace, Pattern, PrependScheme, Replace

_SPACE = Pattern(" ", is_regex=False)
_GPT2_SPLIT = pre_tokenizers.Split(Pattern(patterns.GPT2, is_regex=True))


@dataclass(frozen=True, slots=True)
class WhitespaceEscape:
    """Spaces are written as `replacement`, which `prepend_scheme` may also put in front.

    `skip_if_present` tells the two spellings apart. Metaspace prepends nothing to a piece that
    already begins with the replacement; a normalizer of Prepend then Replace always does.
    """

    replacement: str = "▁"
    prepend_scheme: PrependScheme = "always"
    skip_if_present: bool = True

    def __post_init__(self) -> None:
        if not self.skip_if_present and self.prepend_scheme != "always":
            raise ValueError("without skip_if_present, the only prepend_scheme is 'always'")


def escape_of(spec: Spec) -> WhitespaceEscape | None:
    """The whitespace escape, in whichever spelling the spec has it."""
    for step in pre_tokenizers.steps(spec.pre_tokenizer).values():
        if isinstance(step, Metaspace):
            return WhitespaceEscape(step.replacement, step.prepend_scheme)
    steps = normalizers.steps(spec.normalizer).values()
    for each in steps:
        if isinstance(each, normalizers.Prepend) and Replace(_SPACE, each.prepend) in steps:
            return WhitespaceEscape(each.prepend, skip_if_present=False)
    return None


def split_of(spec: Spec) -> pre_tokenizers.Split | None:
    """The first step that cuts by a pattern; ByteLevel has GPT-2's built in."""
    for step in pre_tokenizers.steps(spec.pre_tokenizer).values():
        if isinstance(step, pre_tokenizers.Split):
            return step
        if isinstance(step, ByteLevel) and step.use_regex:
            return _GPT2_SPLIT
    return None


def normalizer_for(
    form: normalizers.NormalForm | None, escape: WhitespaceEscape | None
) -> normalizers.Normalizer | None:
    """The normal form, then the escape if it is spelt as a normalizer."""
    if escape is None or escape.skip_if_present:
        return form
    mark = escape.replacement
    spelt = normalizers.Sequence((normalizers.Prepend(mark), Replace(_SPACE, mark)))
    return normalizers.Sequence((form, spelt)) if form else spelt


def pre_tokenizer_for(
    split: pre_tokenizers.Split | None, escape: WhitespaceEscape | None, *, byte_level: bool
) -> pre_tokenizers.PreTokenizer | None:
    """The escape if it is spelt as Metaspace, then the split, then the byte alphabet."""
    steps: list[pre_tokenizers.Step] = []
    if escape and escape.skip_if_present:
        steps.append(Metaspace(escape.replacement, escape.prepend_scheme, split=False))
    built_in = byte_level and split == _GPT2_SPLIT
    if split and not built_in:
        steps.append(split)
    if byte_level:
        steps.append(ByteLevel(use_regex=built_in))
    return pre_tokenizers.chained(steps)


def decoder_for(
    escape: WhitespaceEscape | None,
    *,
    byte_level: bool,
    byte_fallback: bool,
    prefix: str | None,
    suffix: str | None,
) -> decoders.Decoder:
    """The steps that undo these options."""
    steps: list[decoders.Step] = [decoders.ByteFallback()] if byte_fallback else []
    if byte_level:
        steps.append(ByteLevel())
    elif prefix and not byte_fallback:
        steps.append(decoders.WordPiece(prefix, cleanup=False))
    if suffix and not byte_fallback:
        steps.insert(0, decoders.BPEDecoder(suffix) if not byte_level else _as_space(suffix, "Ġ"))
    if escape:
        steps.insert(len(steps) if byte_level else 0, _as_space(escape.replacement, " "))
        steps += [decoders.Fuse(), decoders.Strip(" ", int(escape.prepend_scheme != "never"), 0)]
    return decoders.chained(steps) or decoders.Fuse()


def _as_space(mark: str, space: str) -> Replace:
    return Replace(Pattern(mark, is_regex=False), space)
