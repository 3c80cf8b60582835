"""Phrases: the pieces of text inside which superwords are learned, and later encoded."""

from dataclasses import replace

from lodestar import patterns
from lodestar.formats.splitting import isolating
from lodestar.reference import words
from lodestar.spec import pre_tokenizers
from lodestar.spec.pre_tokenizers import Split, Step
from lodestar.spec.steps import ByteLevel, Pattern
from lodestar.train.counts import WordCounts
from lodestar.train.cutting import Cutting

MOST_WORDS = 4

# A phrase runs over single spaces, though not one after a colon, up to a digit or other white
# space. Its last character is left to the words' own pattern, which so still says how numbers,
# indents and line ends are cut.
_OPENING = r"(?: ?(?:[^\s\p{N}:] ?|:)*(?=[^\s\p{N}]))?(?:"


def in_phrases(cutting: Cutting) -> Cutting:
    """The cutting with its pattern widened from words to phrases, unless it is so already."""
    if cuts_phrases(cutting):
        return cutting
    if not (parted := _parted(cutting)):
        raise ValueError(
            "superwords need an alphabet of bytes, and words that a pattern cuts with their "
            "spaces, as BPE has by default. Leave out --superwords, or what changes those"
        )
    earlier, split, spelling = parted
    if words(None, pre_tokenizers.chained(earlier), "a b") != ["a b"]:
        raise ValueError("superwords cannot cross spaces at which an earlier pre-tokenizer cuts")
    widened = _with_pattern(split, f"{_OPENING}{split.pattern.text})")
    return replace(cutting, pre_tokenizer=pre_tokenizers.chained([*earlier, widened, spelling]))


def cuts_phrases(cutting: Cutting) -> bool:
    """Whether `in_phrases` made this cutting."""
    parted = _parted(cutting)
    return parted is not None and parted[1].pattern.text.startswith(_OPENING)


def words_of(phrases: WordCounts, threads: int) -> WordCounts:
    """The words in these phrases, as the pattern cut them before it was widened."""
    parted = _parted(phrases.cutting)
    assert parted
    _, split, spelling = parted
    narrow = _with_pattern(split, split.pattern.text[len(_OPENING) : -1])
    cutting = Cutting(None, pre_tokenizers.Sequence((narrow, spelling)))
    counts = WordCounts(cutting, engine="kernel" if phrases.in_kernel else "reference")
    if phrases.in_kernel:
        from lodestar.native.training import compile_cutting

        compiled = compile_cutting(None, cutting.pre_tokenizer)
        counts.table.count_within(compiled, phrases.table, threads)
        return counts
    for phrase, occurrences in phrases.table.words.items():
        for word in words(None, narrow, phrase.decode()):
            counts.table.words[word.encode()] += occurrences
    return counts


def _parted(cutting: Cutting) -> tuple[list[Step], Split, ByteLevel] | None:
    """The earlier steps, the pattern that matches words, and their spelling in bytes."""
    match list(pre_tokenizers.steps(cutting.pre_tokenizer).values()):
        case [*earlier, ByteLevel(add_prefix_space=False, use_regex=True) as spelling]:
            return earlier, isolating(patterns.GPT2), replace(spelling, use_regex=False)
        case [*earlier, Split(Pattern(_, True)) as split, ByteLevel(False) as spelling]:
            if split.behavior == "Isolated" or (split.behavior == "Removed" and split.invert):
                return earlier, split, spelling
    return None


def _with_pattern(split: Split, text: str) -> Split:
    return replace(split, pattern=replace(split.pattern, text=text))
