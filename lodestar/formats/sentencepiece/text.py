"""SentencePiece's normalizing and decoding, said in standard components."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from lodestar._util.frozen import Frozen, replace
from lodestar.formats.sentencepiece.charsmap import table_steps
from lodestar.formats.splitting import any_of, bracket, listing, replacing
from lodestar.limits import Limits
from lodestar.spec import Spec, decoders, normalizers
from lodestar.spec.spelling import SpaceMark, decoder_for
from lodestar.spec.steps import MARK, Pattern, Replace

# So many patterns of this size fit the default limits of a saved copy. Past that, one is quicker.
_MOST_PATTERNS, _USUAL_PATTERN = 8, 4_000
_AFTER_TEXT = r"(?<=[\s\S])\z"


class Spacing(Frozen, kw_only=True):
    """The options of a normalizer_spec."""

    charsmap: bytes = b""
    dummy: bool = True
    squeeze: bool = False
    space: str = MARK
    as_suffix: bool = False
    dummy_needs_word: bool = False
    """Whether a text of spaces alone goes without the dummy space, even if they are kept."""
    spared: Collection[str] = ()
    """The user-defined pieces, which are found in the text before the table or the squeezing."""


def normalizing(spec: Spec, spacing: Spacing, limits: Limits) -> Spec:
    """Before the spec's own steps: the table, the squeezing, the dummy space and the escape."""
    steps = table_steps(spacing.charsmap, spacing.spared, spacing.squeeze, limits)
    spaces, suffix = bracket({" ", spacing.space}), spacing.dummy and spacing.as_suffix
    if spacing.squeeze and suffix:  # Only a text of plain spaces goes without it.
        steps += [replacing(r"\A ", ""), replacing(_AFTER_TEXT, " ")]
        steps.append(replacing(rf"(?<!{spaces}){spaces}+\z", spacing.space))
    elif spacing.squeeze:
        steps.append(replacing(rf"(?<!{spaces}){spaces}+\z|\A ", ""))
    if spacing.dummy and spacing.dummy_needs_word and not spacing.squeeze:
        steps += [normalizers.Prepend(" "), replacing(r"\A (?= *\z)", "")]
    elif spacing.dummy and not (spacing.squeeze and suffix):
        dummy = (
            replacing(_AFTER_TEXT, spacing.space) if suffix else normalizers.Prepend(spacing.space)
        )
        # Without squeezing, a text that the table deletes still gets its dummy space.
        steps.insert(len(steps) if spacing.squeeze else 0, dummy)
    if spacing.space != " ":
        steps.append(Replace(Pattern(" ", False), spacing.space))
    steps += normalizers.steps(spec.normalizer).values()
    return replace(spec, normalizer=normalizers.chained(steps))


def decoder_of(
    spacing: Spacing, byte_fallback: bool, first: Iterable[Replace] = ()
) -> decoders.Decoder:
    """Undo the escape and the dummy space, after the steps in `first`."""
    mark = SpaceMark(MARK, "always" if spacing.dummy and not spacing.as_suffix else "never")
    return decoder_for(mark, byte_fallback=byte_fallback, before=first)


def respelling(pieces: Sequence[str], text: str) -> Iterator[Replace]:
    """Decoder steps that show each of these pieces as `text`."""
    count = 1 + len(any_of(pieces)) // _USUAL_PATTERN
    size = -(-len(pieces) // (count if count <= _MOST_PATTERNS else 1))
    for start in range(0, len(pieces), size or 1):
        yield Replace(listing(pieces[start : start + size], only_whole=True), text)
