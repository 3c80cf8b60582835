"""A pattern tried on everyday texts, to see whether it loses any or is mistyped."""

import string
import warnings
from collections.abc import Iterable

from lodestar._util.printable import show, visible
from lodestar.oniguruma import Dfas, Span, finder
from lodestar.reference import normalize
from lodestar.spec.normalizers import Normalizer
from lodestar.spec.pre_tokenizers import Split, Step

EVERYDAY = (
    "Hello world",
    "It's 12345, or 6.7!\n",
    string.punctuation,
    "Café Привет 日本語 नमस्ते 😀",
)
_HINT = "Look for a doubled backslash, or a file's name in the place of its pattern."


def drops_gaps(step: Step) -> bool:
    """Whether the step keeps only what its pattern matches."""
    return isinstance(step, Split) and step.behavior == "Removed" and step.invert


def lost(split: Split, texts: Iterable[str]) -> str:
    """The first stretch between matches that is not all white space, stripped; or nothing."""
    for text in texts:
        bounds = [0, *(at for span in _spans(split, text) for at in span), len(text)]
        for start, end in zip(bounds[::2], bounds[1::2], strict=True):
            if gap := text[start:end].strip():
                return gap
    return ""


def warn_of_loss(pattern: str, split: Split, normalizer: Normalizer | None) -> None:
    """Warn if the step that a pattern stands for drops more than white space."""
    for text in EVERYDAY if drops_gaps(split) else ():
        if gap := lost(split, [normalize(normalizer, text)]):
            found = f"{_called(pattern)} drops the text that it does not match"
            warnings.warn(f"{found}: {show(text)} loses {show(gap)}. {_HINT}", stacklevel=2)
            return


def warn_if_idle(pattern: str, split: Split) -> None:
    """Warn if the pattern matches nothing in any everyday text."""
    if not any(_spans(split, text) for text in EVERYDAY):
        found = f"{_called(pattern)} matches nothing in a text such as {show(EVERYDAY[0])}"
        warnings.warn(f"{found}. {_HINT}", stacklevel=2)


def _called(pattern: str) -> str:
    """As it was typed: quoting would double each backslash."""
    return f"the pattern `{visible(pattern[:80])}`"


def _spans(split: Split, text: str) -> list[Span]:
    """A search that fails raises on encoding too, so it hides nothing."""
    pattern = split.pattern.text, split.pattern.is_regex
    try:
        return dfa.spans(text) if (dfa := Dfas().of(*pattern)) else finder(*pattern)(text)
    except ValueError:
        return [(0, len(text))]
