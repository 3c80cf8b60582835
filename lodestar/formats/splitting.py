"""The steps that a format's names and patterns stand for, and the patterns for given texts."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import groupby, takewhile
from operator import itemgetter
from typing import Literal

from lodestar import patterns
from lodestar.errors import Refusal
from lodestar.formats import coverage
from lodestar.formats.pattern_faults import check_length, refusing
from lodestar.limits import Limits
from lodestar.oniguruma import FANCY_MARK, TIKTOKEN_MARK, Dfas
from lodestar.spec import pre_tokenizers
from lodestar.spec.normalizers import Normalizer
from lodestar.spec.pre_tokenizers import Split, Step
from lodestar.spec.steps import ByteLevel, Listed, Metaspace, Pattern, Replace, Written

PRE_TOKENIZERS: dict[str, tuple[Step, ...]] = {
    "bytelevel": (ByteLevel(),),
    "whitespace": (pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Punctuation()),
    "spaces": (pre_tokenizers.WhitespaceSplit(),),
    "metaspace": (Metaspace(),),
    "bert": (pre_tokenizers.BertPreTokenizer(),),
    "none": (),
}
BERT_PIPELINES = ("bert-uncased", "bert-cased")
# Within what the parser takes, in parts and in depth.
_LONGEST_LISTING, _MOST_FORKS = 200_000, 16
_MOST_UNSHARED = 8


Gaps = Literal["dropped", "pieces", "characters"]
"""What becomes of text that a pattern does not match. Of "characters", white space is dropped."""


def named_steps(
    name_or_pattern: str,
    limits: Limits,
    gaps: Gaps,
    *,
    own_names: tuple[str, ...] = (),
    normalizer: Normalizer | None = None,
) -> tuple[Step, ...]:
    """The steps that a name stands for, or that cut by a pattern in tiktoken's dialect.

    The format has looked for its `own_names`. `normalizer` is what runs before the steps.
    """
    if (name := patterns.plain_name(name_or_pattern)) in PRE_TOKENIZERS:
        return PRE_TOKENIZERS[name]
    if name in map(patterns.plain_name, BERT_PIPELINES):
        reason = f"{name_or_pattern!r} is all of BERT's pipeline, which only a vocab.txt takes."
        raise Refusal("unknown-option", "/pattern", f"{reason} Give the model's own pattern.")
    pattern = patterns.resolve(name_or_pattern, other_names=(*PRE_TOKENIZERS, *own_names))
    if name in patterns.NAMED:
        return (isolating(pattern),)
    split = tiktoken_split(pattern, limits)
    if gaps != "dropped" and coverage.drops_gaps(split):
        coverage.warn_if_idle(pattern, split)
        is_whole = gaps == "pieces"
        split = Split(split.pattern) if is_whole else tiktoken_split(rf"{pattern}|\S", limits)
    coverage.warn_of_loss(pattern, split, normalizer)
    return (split,)


def tiktoken_split(pattern: str, limits: Limits) -> Split:
    """tiktoken keeps a pattern's matches and drops what lies between them."""
    from lodestar.oniguruma.fancy import translate_fancy, translate_tiktoken

    check_length(pattern, "/pattern", limits)
    with refusing(pattern, "/pattern", "tiktoken"):
        held = Pattern(text := translate_tiktoken(pattern, limits), True)
    is_long = len(text.encode()) > limits.max_pattern_length
    if is_long and text != translate_fancy(pattern):
        text = TIKTOKEN_MARK + pattern
    if is_long or text.startswith(FANCY_MARK):
        held = Pattern(text, True, written=Written(pattern, "fancy_regex"))
    return Split(held) if leaves_no_gaps(text) else Split(held, "Removed", invert=True)


def tiktoken_pattern(steps: list[Step]) -> str | None:
    """The pattern for tiktoken whose matches are these steps' pieces, if there is one."""
    match steps:
        case [ByteLevel(add_prefix_space=False, use_regex=has_split)]:
            return patterns.GPT2 if has_split else r"[\s\S]+"
        case [pre_tokenizers.WhitespaceSplit(), ByteLevel(add_prefix_space=False, use_regex=False)]:
            return r"\S+"
        case [
            Split(Pattern(source, True), behavior, invert),
            ByteLevel(add_prefix_space=False, use_regex=False),
        ] if behavior == "Isolated" or (behavior == "Removed" and invert):
            if behavior == "Removed" or leaves_no_gaps(source):
                return source
            return rf"(?:{source})|(?:(?!{source})[\s\S])+"
    return None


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


def of_tokens(pattern: str) -> Pattern:
    """A regular expression that is made of tokens. Only a vast one is held to the limits."""
    return Pattern(pattern, True, listed=Listed() if len(pattern) <= _LONGEST_LISTING else None)


def listing(texts: Collection[str], *, only_whole: bool = False) -> Pattern:
    """The pattern for the longest of these texts, which is found without being compiled."""
    source = rf"\A(?:{any_of(texts)})\z" if only_whole else any_of(texts)
    return Pattern(source, True, listed=Listed(frozenset(texts), only_whole))


def any_of(texts: Iterable[str], forks: int = _MOST_FORKS) -> str:
    """A pattern for the longest of these texts, which branches at most `forks` times in a row.

    Shared starts are written once, and so are equal endings: numbered tokens take a few bytes.
    """
    texts = list(texts)
    if not forks or len(texts) <= _MOST_UNSHARED:
        return "|".join(map(escaped, sorted(texts, key=len, reverse=True)))
    firsts = defaultdict(list)
    for first, group in groupby(sorted(filter(None, texts)), itemgetter(0)):
        rests = [text[1:] for text in group]
        pairs = zip(rests[0], rests[-1], strict=False)
        shared = "".join(one for one, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        later = any_of((rest[len(shared) :] for rest in rests), forks - 1)
        firsts[escaped(shared) + (later and f"(?:{later})")].append(first)
    branches = [(bracket(of) if of[1:] else escaped(of[0])) + rest for rest, of in firsts.items()]
    return "|".join(branches + [""] * ("" in texts))


def bracket(chars: Iterable[str]) -> str:
    """A pattern for one of these characters."""
    return f"[{escaped(''.join(sorted(chars)))}]"


def escaped(text: str) -> str:
    """A pattern for this text, inside brackets or outside."""
    return "".join(map(_escaped_char, text))


def _escaped_char(char: str) -> str:
    if char in "\\^$.|?*+()[]{}-&":
        return f"\\{char}"
    return char if char.isascii() and char.isprintable() else rf"\x{{{ord(char):X}}}"


def replacing(pattern: str, content: str) -> Replace:
    """The step that puts `content` in the place of each match of a regular expression."""
    return Replace(Pattern(pattern, True), content)
