"""Tables seen through an oracle's pre-tokenizers and added tokens."""

from functools import partial

from lodestar.spec.pipeline import ADDED_FLAGS
from oracle.unicode_probes.layout import SCALARS, as_set, as_steps
from tests.support.live import around

_BLOCKS = [SCALARS[at : at + 4096] for at in range(0, len(SCALARS), 4096)]


def tables(oracle) -> dict[str, list[int]]:
    """Every table that decides where text is cut."""

    def cutter(name, **options):
        return partial(oracle.pieces, {"type": name, **options})

    return {
        "white_space": as_set(_removed(cutter("WhitespaceSplit"))),
        "punctuation": as_set(_removed(cutter("Punctuation", behavior="Removed"))),
        "word": as_set(_runs_like("a", cutter("Whitespace"))),
        "numeric": as_set(_runs_like("1", cutter("Digits", individual_digits=False))),
        "added_word": as_set(_blocking_single_words(oracle)),
        "script": as_steps(_scripts(cutter("UnicodeScripts"))),
    }


def _removed(cut) -> list[str]:
    return [char for block in _BLOCKS for char in set(block).difference(*cut(block))]


def _runs_like(member: str, cut) -> list[str]:
    runs = (run for block in _BLOCKS for run in cut(block))
    return [run for run in runs if len(cut(member + run[0])) == 1]


def _blocking_single_words(oracle) -> list[str]:
    word, end, flags = 1, 2, dict.fromkeys(ADDED_FLAGS, False)
    tokens = [
        {"id": word, "content": "<w>", **flags, "single_word": True},
        {"id": end, "content": "<end>", **flags},
    ]
    blocking = []
    for block in _BLOCKS:
        ids = oracle.ids(around(added_tokens=tokens), "".join(c + "<w><end>" for c in block))
        before_ends = [ids[at - 1] for at, token in enumerate(ids) if token == end]
        blocking += [char for char, seen in zip(block, before_ends, strict=True) if seen != word]
    return blocking


def _scripts(cut) -> dict[str, int]:
    """Number the scripts from 1, in the order of their first characters."""
    known = "".join(sorted(_cut_from("a", cut) | _cut_from("я", cut)))
    samples: list[str] = []
    numbers: dict[str, int] = {}
    for run in cut(known):
        same = (sample for sample in samples if len(cut(sample + run[0])) == 1)
        if (sample := next(same, run[0])) not in samples:
            samples.append(sample)
        numbers |= dict.fromkeys(run, samples.index(sample) + 1)
    return numbers


def _cut_from(letter: str, cut) -> set[str]:
    """The characters that start a new piece after this letter."""
    texts = (letter + letter.join(block) for block in _BLOCKS)
    return {piece[0] for text in texts for piece in cut(text)[1:]} - {letter}
