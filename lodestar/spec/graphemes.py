"""akuru-token's kind of tokenizer, which no tokenizer.json can state."""

from typing import Literal

from lodestar.spec import decoders, pre_tokenizers
from lodestar.spec.models import BPE
from lodestar.spec.pre_tokenizers import Split
from lodestar.spec.steps import Metaspace, Pattern, Replace
from lodestar.unicode.clusters import Join, joins_of

Splitting = Literal["grapheme", "gpt2", "whitespace"]

SPACE_MARK = "Ġ"
UNK, PAD, BOS, EOS = SPECIALS = ("<unk>", "<pad>", "<bos>", "<eos>")


class GraphemeBPE(BPE):
    """BPE whose symbols are syllables; under another `splitting` than grapheme, code points.

    With `unk_fallback`, a syllable that is no token starts as its code points. An unknown symbol
    merges with nothing, and special tokens are never looked for in the text. Of BPE's options,
    only `unk_token` and `dropout` apply.
    """

    splitting: Splitting = "grapheme"
    touching_letters: bool = False
    tamil_conjuncts: bool = False
    unk_fallback: bool = True

    own_format = "akuru"
    finds_special_tokens = False
    starts_from_characters = False

    @property
    def joins(self) -> tuple[Join, ...]:
        return joins_of(
            touching_letters=self.touching_letters, tamil_conjuncts=self.tamil_conjuncts
        )


def marking(*patterns: str) -> pre_tokenizers.PreTokenizer:
    """Cut by each pattern in turn, then write spaces as the mark."""
    splits = [Split(Pattern(pattern, True)) for pattern in patterns]
    return pre_tokenizers.Sequence((*splits, Metaspace(SPACE_MARK, "never", split=False)))


# Python takes U+001C to U+001F for white space, so akuru keeps a run that opens with one whole.
_RUNS = r"[\x1C-\x1F]\S*| ?[^\s\x1C-\x1F]\S*| |[^\S ]+"
_NUMBERS = r"\A[\x1C-\x1F]\S*| ?\p{N}{1,3}| ?\P{N}+"
# The `\w` of Python's regex package, which takes in all digits.
_WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D}"

PRE_TOKENIZERS: dict[Splitting, pre_tokenizers.PreTokenizer] = {
    "grapheme": marking(_RUNS, _NUMBERS),
    "gpt2": marking(rf"'s|'t|'re|'ve|'m|'ll|'d| ?[{_WORD}]+| ?[^\s{_WORD}]+|\s+(?!\S)|\s+"),
    "whitespace": Split(Pattern(r"[\s\x1C-\x1F]+", True), "Removed"),
}
UNMARK = Replace(Pattern(SPACE_MARK, False), " ")
DECODER = decoders.Sequence((UNMARK, decoders.Fuse()))
