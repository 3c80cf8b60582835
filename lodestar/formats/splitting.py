"""The ways of cutting text that a recipe can state by a name or a pattern."""

from collections.abc import Iterable

from lodestar import patterns
from lodestar.errors import Refusal
from lodestar.formats.faults import past_limit
from lodestar.limits import Limits
from lodestar.oniguruma import Dfas, PatternInvalid, PatternUnsupported, translate_tiktoken
from lodestar.spec import pre_tokenizers
from lodestar.spec.common import ByteLevel, Metaspace, Pattern
from lodestar.spec.pre_tokenizers import Split, Step

PRE_TOKENIZERS: dict[str, tuple[Step, ...]] = {
    "bytelevel": (ByteLevel(),),
    "whitespace": (pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Punctuation()),
    "spaces": (pre_tokenizers.WhitespaceSplit(),),
    "metaspace": (Metaspace(),),
    "bert": (pre_tokenizers.BertPreTokenizer(),),
    "none": (),
}


def named_steps(name_or_pattern: str, limits: Limits) -> tuple[Step, ...]:
    """The steps that a name stands for, or that cut as tiktoken does by a pattern."""
    if (name := patterns.plain_name(name_or_pattern)) in PRE_TOKENIZERS:
        return PRE_TOKENIZERS[name]
    others = (*PRE_TOKENIZERS, "bert-uncased", "bert-cased")
    pattern = patterns.resolve(name_or_pattern, other_names=others)
    return (isolating(pattern) if name in patterns.NAMED else tiktoken_split(pattern, limits),)


def tiktoken_split(pattern: str, limits: Limits) -> Split:
    """tiktoken keeps a pattern's matches and drops what lies between them."""
    if (size := len(pattern.encode())) > (limit := limits.max_pattern_length):
        found = f"the pattern has {size:,} bytes"
        raise past_limit("pattern-too-long", "/pattern", found, "max_pattern_length", limit)
    try:
        source = translate_tiktoken(pattern)
    except (PatternInvalid, PatternUnsupported) as error:
        rule = "pattern-invalid" if isinstance(error, PatternInvalid) else "pattern-unsupported"
        raise Refusal(rule, "/pattern", f"{error}. Rewrite the pattern.") from None
    if leaves_no_gaps(source):
        return isolating(source)
    return Split(Pattern(source, True), "Removed", invert=True)


def isolating(pattern: str) -> Split:
    """Keep each match and each gap as a piece."""
    return Split(Pattern(pattern, True))


def leaves_no_gaps(pattern: str) -> bool:
    """Whether the pattern surely matches some text at every place in any text."""
    dfa = Dfas().of(pattern, True)
    return dfa is not None and dfa.leaves_no_gaps()


def in_bytes(steps: Iterable[Step]) -> tuple[Step, ...]:
    """The steps, ending in the byte alphabet. GPT-2's pattern is ByteLevel's own."""
    steps = tuple(steps)
    if any(isinstance(step, ByteLevel) for step in steps):
        return steps
    if steps == (isolating(patterns.GPT2),):
        return (ByteLevel(),)
    return (*steps, ByteLevel(use_regex=False))
