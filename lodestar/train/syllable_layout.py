"""What surrounds a grapheme vocabulary that is saved as a standard tokenizer.json."""

from lodestar.corpus.counting import Cutting
from lodestar.oniguruma import parse
from lodestar.oniguruma.nodes import Chars
from lodestar.reference import normalize
from lodestar.spec import decoders, normalizers
from lodestar.spec.common import Pattern, Replace
from lodestar.spec.graphemes import PRE_TOKENIZERS, SPACE_MARK, UNMARK, Splitting, marking

BLOCKS = {"sinhala": 0x0D80, "tamil": 0x0B80, "devanagari": 0x0900, "malayalam": 0x0D00}

_NFC = normalizers.NormalForm("NFC")
# The text's own Ġ is written decomposed, as NFC never leaves it, and so is not read as a space.
LITERAL_MARK = "G\u0307"
# akuru's words, except that marks stay with a digit or a space, and each flag is a word.
_MARKS = r"[\p{M}\x{200C}\x{200D}]*"
_FLAG = r"\x{1F1E6}-\x{1F1FF}"
_WORDS = marking(
    rf" ?\p{{N}}{{1,3}}{_MARKS}| ?[{_FLAG}]{{1,2}}{_MARKS}| ?[^\s\p{{N}}{_FLAG}]+| |[^\S ]+{_MARKS}"
)
_CHILLUS = dict(zip("ണനരലളക", "ൺൻർൽൾൿ", strict=True))


def standard_cutting(splitting: Splitting, nfc: bool, chillus: bool) -> Cutting:
    """With `chillus`, Malayalam's old spelling of a chillu becomes its own code point."""
    steps: list[normalizers.Normalizer] = [_NFC] * nfc
    if nfc:
        steps.append(Replace(Pattern(SPACE_MARK, False), LITERAL_MARK))
    if chillus:
        steps += [Replace(Pattern(old + "\u0d4d\u200d", False), _CHILLUS[old]) for old in _CHILLUS]
    return Cutting(
        normalizers.Sequence(tuple(steps)) if steps else None,
        _WORDS if splitting == "grapheme" else PRE_TOKENIZERS[splitting],
    )


def standard_decoder(nfc: bool, byte_fallback: bool) -> decoders.Decoder:
    steps: list[decoders.Step] = [UNMARK]
    if nfc:
        steps.append(Replace(Pattern(LITERAL_MARK, False), SPACE_MARK))
    if byte_fallback:
        steps.append(decoders.ByteFallback())
    return decoders.Sequence((*steps, decoders.Fuse()))


def code_points(script: str) -> list[str]:
    """What the script's block assigns and NFC leaves, with both joiners and the space mark."""
    assigned = parse(r"\P{Cn}")
    assert isinstance(assigned, Chars)
    block = map(chr, range(BLOCKS[script], BLOCKS[script] + 128))
    kept = [char for char in block if char in assigned.members and normalize(_NFC, char) == char]
    return [*kept, "\u200c", "\u200d", SPACE_MARK]
