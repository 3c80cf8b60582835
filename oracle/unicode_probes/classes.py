"""Tables seen through the oracle's regular expressions."""

import re
from contextlib import suppress
from pathlib import Path

import tokenizers
from regex import _regex
from tokenizers import Regex, decoders

from lodestar.unicode import CharSet
from lodestar.unicode.tables import archive, property_set
from oracle.unicode_probes.layout import SCALARS, as_set, as_steps, as_strings
from tests.support.second_oracle import Rejected
from tests.support.steps_alone import SecondSteps

_KEYS = ("gc", "sc", "scx", "gcb", "wb", "sb")
_SURROGATES = CharSet((0xD800, 0xE000))


def tables() -> dict[str, list[int]]:
    """The classes that no property names, and case folding."""
    return {
        "regex_word": as_set(_delete(r"\W++", SCALARS)),
        "posix_punct": as_set(_delete("[^[:punct:]]++", SCALARS)),
        "case_fold": as_strings(_case_folds()),
    }


def properties() -> dict[str, list[int]]:
    """The members of `\\p{name}`, for every name that the oracle knows."""
    return {name: as_set(_delete(rf"[^\p{{{name}}}]++", SCALARS)) for name in _property_names()}


def keyed_properties() -> dict[str, list[int]]:
    """For each `\\p{key=value}` of 1.0.0, where it differs from 0.23.3's `\\p{value}`, if any.

    The key is empty for a property that has no values. Ages are one step map, in tenths.
    """
    old, proposed = set(archive("properties").names()), _regex.get_properties()
    valued = {key: set(map(str.lower, proposed[key.upper()][1])) for key in _KEYS}
    bare = old | set(map(str.lower, proposed))
    names = [(key, value) for key in _KEYS for value in sorted(valued[key] | old)]
    names = [(key, value) for key, value in names if _is_known(f"{key}={value}")]
    bare -= {value for key, value in names if key in ("gc", "sc")}
    names += [("", value) for value in sorted(bare) if _is_known(f"_{value}")]
    tables = {"age": _ages()}
    for key, value in names:
        base = property_set(value) - _SURROGATES if value in old else CharSet()
        ranges = "".join(rf"\x{{{start:x}}}-\x{{{stop - 1:x}}}" for start, stop in base.ranges())
        tables[f"{key}:{value}"] = as_set(
            _members(rf"\p{{{key}{'=' if key else '_'}{value}}}~~{ranges}")
        )
    return tables


def _ages() -> list[int]:
    versions = (f"{major}.{minor}" for major in range(30, 0, -1) for minor in range(9, -1, -1))
    ages: dict[str, int] = {}
    for version in (each for each in versions if _is_known(f"age={each}")):
        ages |= dict.fromkeys(_members(rf"\p{{age={version}}}"), int(version.replace(".", "")))
    return as_steps(ages)


def _is_known(name: str) -> bool:
    with suppress(Rejected):
        return SecondSteps("fancy_regex").replace(rf"\p{{{name}}}", "", "a") in ("", "a")
    return False


def _members(inside: str) -> str:
    return str(SecondSteps("fancy_regex").replace(f"[^{inside}]+", "", SCALARS))


def _delete(pattern: str, text: str) -> str:
    return str(decoders.Replace(Regex(pattern), "").decode([text]))


def _property_names() -> list[str]:
    """The names lie together in the oracle's library; compiling sifts them from the rest."""
    library = Path(tokenizers.tokenizers.__file__).read_bytes()
    middle = library.index(b"\0inbasiclatin\0")
    words = re.findall(rb"[a-z0-9]+(?=\0)", library[middle - 40_000 : middle + 40_000])
    return [name for name in sorted({word.decode() for word in words}) if _is_property(name)]


def _is_property(name: str) -> bool:
    try:
        Regex(rf"\p{{{name}}}")
    except Exception:  # the oracle raises nothing narrower
        return False
    return True


def _case_folds() -> dict[str, str]:
    """Map each character to the string that stands for all that it matches under `(?i)`.

    That is the least character of its kind or, where it folds to several, those of theirs.
    Python proposes the long folds, which Unicode keeps stable, and the oracle confirms each.
    """
    cased = _delete(r"[^\p{Cased}\p{CWCF}\p{CWCM}]++", SCALARS)
    least = {
        char: min(set(cased) - set(_delete(f"(?i){char}", "\n".join(cased)))) for char in cased
    }
    folds = {char: image for char, image in least.items() if image != char}
    for char in cased:
        if len(long := char.casefold()) > 1:
            if _delete(f"(?i){char}", long):
                raise RuntimeError(f"the oracle does not fold {char!a} to {long!a}")
            folds[char] = "".join(least.get(part, part) for part in long)
    return folds
