"""Tables seen through an oracle's normalizers."""

import unicodedata
from collections.abc import Mapping
from functools import partial

from oracle.unicode_probes.layout import SCALARS, as_set, as_steps, as_strings

_FENCE = "\u0378"  # unassigned: no normalizer makes it, changes it or moves a mark across it
_PROBED = SCALARS.replace(_FENCE, "")


def tables(oracle) -> dict[str, list[int]]:
    """Every table that a normalizer reads."""
    changes = partial(_changes, oracle)
    canonical, nmt = _without_hangul(changes("NFD")), changes("Nmt")
    return {
        "lowercase": as_strings(changes("Lowercase")),
        "canonical": as_strings(canonical),
        "compatible": as_strings(_without_hangul(changes("NFKD"))),
        "composition": _compositions(partial(oracle.normalize, {"type": "NFC"}), canonical),
        "combining_class": as_steps(
            _combining_classes(partial(oracle.normalize, {"type": "NFD"}), canonical)
        ),
        "mark": _becoming("", changes("StripAccents")),
        "bert_removed": _becoming("", _bert(oracle, "clean_text")),
        "bert_chinese": as_set(_bert(oracle, "handle_chinese_chars")),
        "bert_accent": _becoming("", _bert(oracle, "strip_accents")),
        "nmt_removed": _becoming("", nmt),
        "nmt_space": _becoming(" ", nmt),
    }


def _changes(oracle, name: str, **options: bool) -> dict[str, str]:
    images = oracle.normalize({"type": name, **options}, _FENCE.join(_PROBED)).split(_FENCE)
    return {char: image for char, image in zip(_PROBED, images, strict=True) if image != char}


def _bert(oracle, step: str) -> dict[str, str]:
    steps = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    return _changes(oracle, "BertNormalizer", **{name: name == step for name in steps})


def _becoming(wanted: str, images: Mapping[str, str]) -> list[int]:
    return as_set(char for char, image in images.items() if image == wanted)


def _without_hangul(images: Mapping[str, str]) -> dict[str, str]:
    return {char: image for char, image in images.items() if not "\uac00" <= char <= "\ud7a3"}


def _compositions(nfc, canonical: Mapping[str, str]) -> list[int]:
    rows = [
        nfc(parts[:-1]) + parts[-1] + char for char, parts in canonical.items() if nfc(char) == char
    ]
    if any(len(row) != 3 for row in rows):
        raise RuntimeError("a composite is not made of two characters")
    return [ord(char) for row in sorted(rows) for char in row]


def _combining_classes(nfd, canonical: Mapping[str, str]) -> dict[str, int]:
    """The oracle shows which marks move, and in what order; the numbers are Unicode's.

    A mark that Python does not know has the class of one that it changes no places with.
    """
    last, first = "\u0345", "\u0334"
    probes = nfd(_FENCE.join(last + char + first for char in _PROBED)).split(_FENCE)
    classes = {
        char: unicodedata.combining(char)
        for char, probe in zip(_PROBED, probes, strict=True)
        if probe[0] != last and char not in canonical
    }
    known = {number: char for char, number in classes.items() if number}
    for char in [char for char, number in classes.items() if not number]:
        trials = ((number, char + other + char) for number, other in known.items())
        classes[char] = next(number for number, text in trials if nfd(text) == text)
    for marks in (list(classes), list(classes)[::-1]):
        if nfd("".join(marks)) != "".join(sorted(marks, key=classes.get)):
            raise RuntimeError("the oracle orders marks by other combining classes")
    return classes | {char: unicodedata.combining(char) for char in canonical}
