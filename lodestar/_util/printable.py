"""Showing users' text so that every character can be seen and none acts on the terminal."""

# Printable in Python's eyes, yet drawn as nothing: fillers, joiners and variation selectors.
_BLANK = {
    *(0x34F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0),
    *range(0x180B, 0x1810),
    *range(0xFE00, 0xFE10),
    *range(0xE0100, 0xE01F0),
}
_SHOWN = 40


def visible(text: str, *, keep: str = "") -> str:
    """The text with controls and invisible characters as escapes, but for those in `keep`."""
    return "".join(
        char
        if char in keep or (char.isprintable() and ord(char) not in _BLANK)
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
