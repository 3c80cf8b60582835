"""Proofs that two sets of added tokens cut every text alike."""

from collections.abc import Iterator
from dataclasses import replace

from lodestar.equivalence.canonical import (
    Front,
    drops_spaces,
    has_space,
    one_character,
    passes_spaces,
)
from lodestar.reference import added_strings, normalize
from lodestar.spec import AddedToken, Spec, normalizers
from lodestar.spec.common import Replace
from lodestar.unicode import charset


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
    if old.id != new.id or old.single_word or new.single_word:
        return False
    if any(token.single_word and token.normalized for token in tokens):
        # Such a token sees either this one's edge, or the end of a segment.
        edges = old.content[0] + old.content[-1]
        if front.normalizers or any(char in charset("added_word") for char in edges):
            return False
    no_spaces = not has_space("".join(texts))
    if old.normalized != new.normalized:
        strips = old.lstrip or old.rstrip or new.lstrip or new.rstrip
        if has_space(old.content) or (strips and (front.normalizers or not no_spaces)):
            return False
        if not all(_leaves_alone(step, old.content) for step in front.normalizers):
            return False
        if any(overlap(old.content, other) for other in texts - {old.content}):
            return False
    sides = [side for side in ("lstrip", "rstrip") if getattr(old, side) != getattr(new, side)]
    return all(no_spaces and _no_trace(front, side, old.normalized) for side in sides)


def _leaves_alone(step: normalizers.Step, content: str) -> bool:
    """Whether the step neither makes nor breaks the content, and reads no context."""
    char = one_character(step)
    return (
        isinstance(step, Replace)
        and bool(char)
        and set(content).isdisjoint(f"{char}{step.content}")
    )


def _no_trace(front: Front, side: str, normalized: bool) -> bool:
    """Whether white space beside an added token leaves no trace, taken in by it or not."""
    if not (front.cuts and drops_spaces(front.cuts[0])):
        return False
    leading = side == "rstrip"
    return normalized or all(passes_spaces(step, leading=leading) for step in front.normalizers)
