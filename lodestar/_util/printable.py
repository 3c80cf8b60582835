"""Showing users' text so that every character can be seen and none acts on the terminal."""

import re

# Printable in Python's eyes, yet drawn as nothing: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_SHOWN = 40


def visible(text: str, *, keep: str = "") -> str:
    """The text with controls and invisible characters as escapes, but for those in `keep`."""
    return "".join(
        char
        if char in keep or (char.isprintable() and not _BLANK.match(char))
        else char.encode("unicode_escape").decode("ascii")
        for char in text
    )


def quoted(text: str, limit: int = 200) -> str:
    """The text as a Python string literal, cut after `limit` characters."""
    body = visible(text[:limit].replace("\\", "\\\\").replace('"', '\\"'))
    return f'"{body}"' + (f"… ({len(text):,} characters)" if len(text) > limit else "")


def show(value: object) -> str:
    """A value from a file, fit for a message: short, with nothing that a terminal acts on."""
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case dict():
            return "an object"
        case list() | tuple():
            return f"a list of {len(value)}"
        case str():
            return repr(value[:_SHOWN]) + "…" * (len(value) > _SHOWN)
    text = value.decode(errors="replace") if isinstance(value, bytes) else repr(value)
    return visible(text[:_SHOWN]) + "…" * (len(text) > _SHOWN)
