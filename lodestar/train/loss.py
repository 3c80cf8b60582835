"""What a tokenizer fails to give back when a text is encoded and decoded."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from lodestar.spec import normalizers
from lodestar.spec.models import unk_id_of
from lodestar.spec.spelling import space_mark
from lodestar.tokenizer import Tokenizer
from lodestar.train.cutting import MARK_SPACES

_KINDS = {
    "runs of spaces": "{0}  {0}",
    "tabs": "{0}\t{0}",
    "line ends": "{0}\n{0}",
    "spaces at the ends": " {0} ",
    "the spacing of punctuation": "{0}({0}) .",
    "unseen characters": "{0}\U00013080",
}
# Indentation is counted apart, or spaces that appear around punctuation would hide its loss.
_INDENTATION = re.compile(r"(?<=[\n\t ]) ")


def kinds_lost(tokenizer: Tokenizer) -> list[str]:
    """The kinds of text that do not come back, in words."""

    def comes_back(text: str) -> bool:
        return tokenizer.decode(tokenizer.encode(text).ids) == text

    known = (token for token in tokenizer.spec.model.vocab if len(token) == 1 and token >= "A")
    letter = next(filter(comes_back, known), "a")
    kinds = [kind for kind, text in _KINDS.items() if not comes_back(text.format(letter))]
    if mark := space_mark(tokenizer.spec):
        kinds.append(f"a text's own {mark.text}")
    steps = normalizers.steps(tokenizer.spec.normalizer).values()
    if any(step not in MARK_SPACES for step in steps):
        kinds.append("what its normalizer changes")
    return kinds


def lost_share(tokenizer: Tokenizer, texts: list[str]) -> float:
    """The share of these texts' bytes that does not come back."""
    rows = (tokenizer.encode(text, add_special_tokens=False).ids for text in texts)
    return _lost(tokenizer, texts, rows) / sum(len(text.encode()) for text in texts)


def lost_bytes(tokenizer: Tokenizer, texts: list[str], ids: Any, bounds: Any) -> int:
    """How much of the texts their ids fail to give back; 0 only if all of it comes back."""
    rows = (ids[start:end].tolist() for start, end in pairwise(bounds.tolist()))
    return _lost(tokenizer, texts, rows)


def _lost(tokenizer: Tokenizer, texts: list[str], rows: Iterable[list[int]]) -> int:
    unknown, lost = unk_id_of(tokenizer.spec.model), 0
    for text, own in zip(texts, rows, strict=True):
        back = tokenizer.decode(own, skip_special_tokens=False)
        if back == text:
            continue
        if unknown is not None and unknown in own:
            back = tokenizer.decode([at for at in own if at != unknown], skip_special_tokens=False)
        lost += _distance(text, back)
    return lost


def _distance(text: str, back: str) -> int:
    """The bytes of the characters that went missing, or of those that appeared if they are more.

    Characters are counted, not aligned, which takes linear time.
    """
    ours, theirs = (Counter(_INDENTATION.sub("\0", each)) for each in (text, back))
    missing, appeared = (
        sum(len(char.encode()) * n for char, n in surplus.items())
        for surplus in (ours - theirs, theirs - ours)
    )
    return min(max(missing, appeared, 1), len(text.encode()))
