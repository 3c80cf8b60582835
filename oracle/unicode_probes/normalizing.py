"""Tables seen through the oracle's normalizers."""

import unicodedata
from collections.abc import Mapping

from tokenizers import normalizers

from oracle.unicode_probes.layout import SCALARS, as_set, as_steps, as_strings

_FENCE = "\u0378"  # unassigned: no normalizer makes it, changes it or moves a mark across it
_PROBED = SCALARS.replace(_FENCE, "")


def tables() -> dict[str, list[int]]:
    """Every table that a normalizer reads."""
    canonical = _without_hangul(_changes(normalizers.NFD()))
    nmt = _changes(normalizers.Nmt())
    return {
        "lowercase": as_strings(_changes(normalizers.Lowercase())),
        "canonical": as_strings(canonical),
        "compatible": as_strings(_without_hangul(_changes(normalizers.NFKD()))),
        "composition": _compositions(canonical),
        "combining_class": as_steps(_combining_classes(canonical)),
        "mark": _becoming("", _changes(normalizers.StripAccents())),
        "bert_removed": _becoming("", _bert("clean_text")),
        "bert_chinese": as_set(_bert("handle_chinese_chars")),
        "bert_accent": _becoming("", _bert("strip_accents")),
        "nmt_removed": _becoming("", nmt),
        "nmt_space": _becoming(" ", nmt),
    }


def _changes(normalizer: normalizers.Normalizer) -> dict[str, str]:
    images = normalizer.normalize_str(_FENCE.join(_PROBED)).split(_FENCE)
    return {char: image for char, image in zip(_PROBED, images, strict=True) if image != char}


def _bert(step: str) -> dict[str, str]:
    steps = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    return _changes(normalizers.BertNormalizer(**{name: name == step for name in steps}))


def _becoming(wanted: str, images: Mapping[str, str]) -> list[int]:
    return as_set(char for char, image in images.items() if image == wanted)


def _without_hangul(images: Mapping[str, str]) -> dict[str, str]:
    return {char: image for char, image in images.items() if not "\uac00" <= char <= "\ud7a3"}


def _compositions(canonical: Mapping[str, str]) -> list[int]:
    nfc = normalizers.NFC().normalize_str
    rows = [
        nfc(parts[:-1]) + parts[-1] + char for char, parts in canonical.items() if nfc(char) == char
    ]
    if any(len(row) != 3 for row in rows):
        raise RuntimeError("a composite is not made of two characters")
    return [ord(char) for row in sorted(rows) for char in row]


def _combining_classes(canonical: Mapping[str, str]) -> dict[str, int]:
    """The oracle shows which marks move, and in what order; the numbers are Unicode's."""
    nfd = normalizers.NFD().normalize_str
    last, first = "\u0345", "\u0334"
    probes = nfd(_FENCE.join(last + char + first for char in _PROBED)).split(_FENCE)
    moving = [
        char
        for char, probe in zip(_PROBED, probes, strict=True)
        if probe[0] != last and char not in canonical
    ]
    for marks in (moving, moving[::-1]):
        if nfd("".join(marks)) != "".join(sorted(marks, key=unicodedata.combining)):
            raise RuntimeError("the oracle orders marks by other combining classes")
    return {char: unicodedata.combining(char) for char in [*moving, *canonical]}
