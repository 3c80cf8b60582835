"""The ways of cutting text that a recipe can state by a name or a pattern."""

import re
from collections.abc import Iterable

from lodestar import patterns
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.faults import past_limit
from lodestar.limits import Limits
from lodestar.oniguruma import Dfas, PatternInvalid, PatternUnsupported, translate_tiktoken
from lodestar.spec import pre_tokenizers
from lodestar.spec.common import ByteLevel, Metaspace, Pattern
from lodestar.spec.pre_tokenizers import Split, Step

PATTERNS = {
    "gpt2": patterns.GPT2,
    "r50k": patterns.GPT2,
    "p50k": patterns.GPT2,
    "cl100k": patterns.CL100K,
    "o200k": patterns.O200K,
    "llama3": patterns.LLAMA3,
    "qwen2": patterns.QWEN2,
}
PRE_TOKENIZERS: dict[str, tuple[Step, ...]] = {
    "bytelevel": (ByteLevel(),),
    "whitespace": (pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Punctuation()),
    "spaces": (pre_tokenizers.WhitespaceSplit(),),
    "metaspace": (Metaspace(),),
    "bert": (pre_tokenizers.BertPreTokenizer(),),
    "none": (),
}


def plain_name(name: str) -> str:
    """A name as the tables have it: `cl100k_base`, `Llama-3` and `byte-level` are all known."""
    return re.sub("[-_]", "", name.lower().removesuffix("_base"))


def named_steps(name_or_pattern: str, limits: Limits) -> tuple[Step, ...]:
    """The steps that a name stands for, or that cut as tiktoken does by a pattern."""
    name = plain_name(name_or_pattern)
    if name in PRE_TOKENIZERS:
        return PRE_TOKENIZERS[name]
    if name in PATTERNS:
        return (isolating(PATTERNS[name]),)
    if re.fullmatch(r"[\w.]*", name) and name != ".":
        known = ", ".join([*PATTERNS, *PRE_TOKENIZERS, "bert-uncased", "bert-cased"])
        reason = (
            f"{show(name_or_pattern)} is no known name. Give a regular expression, or: {known}."
        )
        raise Refusal("unknown-option", "/pattern", reason)
    return (tiktoken_split(name_or_pattern, limits),)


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
