"""Tables seen through the oracle's regular expressions."""

import re
from contextlib import suppress
from pathlib import Path

import tokenizers
from tokenizers import Regex, decoders

from lodestar.unicode.tables import archive
from oracle.unicode_probes.layout import SCALARS, as_set, as_strings
from tests.support.second_oracle import Rejected
from tests.support.steps_alone import SecondSteps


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


def extensions() -> dict[str, list[int]]:
    """For each script, the characters on which 1.0.0's `\\p{scx=name}` and `\\p{name}` differ."""
    oracle, patterns = SecondSteps("fancy_regex"), {}
    for name in archive("properties").names():
        with suppress(Rejected):
            oracle.replace(rf"\p{{scx={name}}}", "", "a")
            patterns[name] = rf"[\p{{scx={name}}}~~\p{{{name}}}]"
    shared = oracle.replace(f"[^{''.join(patterns.values())}]+", "", SCALARS)
    return {name: as_set(oracle.replace(f"[^{p}]+", "", shared)) for name, p in patterns.items()}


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
