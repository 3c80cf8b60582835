"""What regex-automata works out about a stretch that it is handed, where that shows."""

from lodestar.oniguruma.fancy.reader import Part


def easy_rounds(repeat: Part) -> tuple[int, int | None]:
    """To regex-automata `{3,1}` is `{3}`, and what it takes for always empty comes once at most."""
    low, high = _held_rounds(repeat, _most_bytes(repeat.parts[0]))
    return low, high if high is None else max(low, high)


def reach(parts: list[Part], *, is_root: bool) -> int | None:
    """The most bytes that may be left of the text, if with more the stretch is wrongly given up.

    One that is tied to both ends is not tried on more bytes than it seems able to match, and
    `a{3,1}` seems to match one. Any stretch but the whole pattern is tied to where it is tried.
    """
    whole = Part("sequence", *parts)
    if not any(map(is_reversed, whole.walk())):
        return None
    is_tied = _is_tied(whole, r"\z") and (not is_root or _is_tied(whole, r"\A"))
    return _most_bytes(whole) if is_tied else None


def is_reversed(part: Part) -> bool:
    """Whether this is a repeat such as `a{3,1}`."""
    return part.rounds[1] is not None and part.rounds[0] > part.rounds[1]


def _held_rounds(repeat: Part, most_bytes: int | None) -> tuple[int, int | None]:
    low, high = repeat.rounds
    return (min(low, 1), min(1 if high is None else high, 1)) if most_bytes == 0 else (low, high)


def _most_bytes(part: Part) -> int | None:
    """The longest match, as regex-syntax reckons it. None if it finds no bound."""
    if part.kind in ("literal", "class"):
        members = part.members
        return len(chr(members.bounds[-1] - 1).encode(errors="surrogatepass")) if members else None
    if part.kind == "define" or part.rounds == (0, 0):
        return 0
    found = list(map(_most_bytes, part.parts))
    sizes = [size for size in found if size is not None]
    high = _held_rounds(part, found[0])[1] if part.kind == "repeat" else 1
    if high is None or len(sizes) < len(found):
        return None
    return max(sizes) if part.kind == "choice" else high * sum(sizes)


def _is_tied(part: Part, anchor: str) -> bool:
    """Whether every match surely opens with `\\A`, or ends with `\\z`."""
    if part.kind == "anchor":
        return part.text == anchor
    if part.kind == "define" or not part.rounds[0]:
        return False
    if part.kind == "choice":
        return all(_is_tied(branch, anchor) for branch in part.parts)
    for item in part.parts[:: 1 if anchor == r"\A" else -1]:
        if _is_tied(item, anchor):
            return True
        if _most_bytes(item) != 0:
            break
    return False
