"""Proofs that two sets of added tokens cut every text alike."""

from collections.abc import Iterator
from dataclasses import replace

from lodestar.reference import added_strings, normalize
from lodestar.spec import AddedToken, Spec, normalizers, pre_tokenizers
from lodestar.spec.common import Pattern, Replace
from lodestar.unicode import charset, step_map
from lodestar.verifier.canonical import Front, one_character

_PREPEND = 7  # the grapheme class that joins the character after it


def added_alike(a: Spec, b: Spec, front: Front) -> bool:
    """Whether a text in which `b` takes none of its further tokens is cut as `a` cuts it."""
    if a.added == b.added:
        return True
    before, after = ({token.content: token for token in spec.added} for spec in (a, b))
    if any(len({token.id for token in spec.added}) < len(spec.added) for spec in (a, b)):
        return False
    tokens = [*a.added, *b.added]
    texts = {*before, *after, *added_strings(a).values(), *added_strings(b).values()}
    old_texts = {*before, *added_strings(a).values()}
    # A match that `single_word` rejects gives no token, yet hides the matches that overlap it.
    for token in b.added:
        if token.content not in before and token.single_word:
            forms = {token.content, normalize(b.normalizer, token.content)}
            if any(overlap(form, other) for form in forms for other in old_texts):
                return False
    return all(
        content in after and _flags_harmless(old, after[content], tokens, texts, front)
        for content, old in before.items()
    )


def overlap(a: str, b: str) -> bool:
    """Whether occurrences of two texts can share a character."""
    return next(overlaps(a, b), None) is not None


def overlaps(a: str, b: str) -> Iterator[str]:
    """The texts in which an occurrence of `a` and one of `b` share a character."""
    for first, second in (a, b), (b, a):
        if second in first:
            yield first
        for size in range(1, min(len(a), len(b))):
            if first.endswith(second[:size]):
                yield first + second[size:]


def _flags_harmless(
    old: AddedToken, new: AddedToken, tokens: list[AddedToken], texts: set[str], front: Front
) -> bool:
    if replace(old, special=new.special) == new:
        return True
    if old.id != new.id or any(token.single_word for token in tokens):
        return False
    no_spaces = not _has_space("".join(texts))
    if old.normalized != new.normalized:
        strips = old.lstrip or old.rstrip or new.lstrip or new.rstrip
        if _has_space(old.content) or (strips and (front.normalizers or not no_spaces)):
            return False
        if not all(_leaves_alone(step, old.content) for step in front.normalizers):
            return False
        if any(overlap(old.content, other) for other in texts - {old.content}):
            return False
    sides = [side for side in ("lstrip", "rstrip") if getattr(old, side) != getattr(new, side)]
    return all(no_spaces and _drops_spaces(front, side, old.normalized) for side in sides)


def _has_space(text: str) -> bool:
    return any(char in charset("white_space") for char in set(text))


def _leaves_alone(step: normalizers.Step, content: str) -> bool:
    """Whether the step neither makes nor breaks the content, and reads no context."""
    char = one_character(step)
    return (
        isinstance(step, Replace)
        and bool(char)
        and set(content).isdisjoint(f"{char}{step.content}")
    )


def _drops_spaces(front: Front, side: str, normalized: bool) -> bool:
    """Whether white space beside an added token leaves no trace, taken in by it or not."""
    droppers = pre_tokenizers.WhitespaceSplit | pre_tokenizers.Whitespace
    if not (front.cuts and isinstance(front.cuts[0], droppers)):
        return False
    return normalized or all(_passes_spaces(step, side) for step in front.normalizers)


def _passes_spaces(step: normalizers.Step, side: str) -> bool:
    """Whether white space at that end of a segment stays white space, and alters nothing else."""
    spaces = charset("white_space").chars()
    leads = [""]
    match step:
        case normalizers.Prepend() | normalizers.ByteLevel():
            return False
        case Replace(Pattern(text, is_regex), _):
            return bool(text) and not is_regex and not _has_space(text)
        case normalizers.Precompiled():
            # It reads graphemes: a mark joins the space before it, a space a few signs before it.
            if side == "rstrip":
                return False
            signs = [c for c in map(chr, range(0x20000)) if step_map("grapheme")(c) == _PREPEND]
            short = [sign for sign in signs if len(sign.encode()) == 2]
            leads += [*signs, *(first + second for first in short for second in short)]
    white = "".join(spaces)
    bare = {lead: normalize(step, lead).rstrip(white) for lead in leads}
    runs = [*spaces, "\r\n"]
    return all(
        normalize(step, lead + run).rstrip(white) == bare[lead] for lead in leads for run in runs
    )
