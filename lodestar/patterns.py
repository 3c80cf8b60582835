"""The one table of named split patterns. They are in the oracle's dialect (Oniguruma)."""

import re

from lodestar.errors import Refusal

__all__ = ["CL100K", "GPT2", "LLAMA3", "O200K", "QWEN2", "TEKKEN"]

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

GPT2 = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{_SYMBOLS}|\s+(?!\S)|\s+"
LLAMA3 = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n]*|{_SPACES}"
QWEN2 = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}|{_SYMBOLS}[\r\n]*|{_SPACES}"
CL100K = LLAMA3
O200K = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
    rf"|\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n/]*|{_SPACES}"
)
TEKKEN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*"
    rf"|\p{{N}}|{_SYMBOLS}[\r\n/]*|{_SPACES}"
)

NAMED = {
    "gpt2": GPT2,
    "r50k": GPT2,
    "p50k": GPT2,
    "cl100k": CL100K,
    "gpt4": CL100K,
    "o200k": O200K,
    "gpt4o": O200K,
    "llama3": LLAMA3,
    "qwen2": QWEN2,
    "tekken": TEKKEN,
}


def plain_name(name: str) -> str:
    """A name as tables have it: `cl100k_base`, `Llama-3.1` and `byte-level` are all known."""
    return re.sub(
        r"[-_](?:base|edit|harmony)$|(?<=3)\.[1-3]$|(?<=qwen2)\.5$|[-_\s]", "", name.lower()
    )


def resolve(name_or_regex: str, *, other_names: tuple[str, ...] = ()) -> str:
    """The pattern with this name, or else the regular expression itself.

    As a regular expression, a misspelt name would match next to nothing, so it is refused. The
    refusal lists `other_names` too, which the caller has looked for.
    """
    name = plain_name(name_or_regex)
    if name in NAMED:
        return NAMED[name]
    if re.fullmatch(r"|\s*\w[\w./ -]*", name_or_regex):
        known = ", ".join([*NAMED, *other_names])
        reason = f"{name_or_regex[:80]!r} is no known name. Give a regular expression, or: {known}."
        raise Refusal("unknown-option", "/pattern", reason)
    return name_or_regex
