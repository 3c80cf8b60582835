"""Proofs that two sets of added tokens cut every text alike.

Tokens are sought twice: in the raw text, then the `normalized` ones in each normalized stretch
between. Each pass takes the leftmost, longest matches, and only then drops some. So a match can
give no token, and still hide the ones that overlap it. In version 2.0 only a special token that
is taken as text does so. The lemmas hold for both, as none counts on anything being hidden.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from lodestar.equivalence.canonical import (
    Front,
    drops_spaces,
    has_space,
    one_character,
    only_spaces,
    passes_spaces,
)
from lodestar.reference import added_strings
from lodestar.reference.added import hides_tokens
from lodestar.reference.prefixes import Prefixes
from lodestar.spec import AddedToken, Spec, normalizers
from lodestar.spec.steps import Replace
from lodestar.unicode import charset


def added_alike(a: Spec, b: Spec, front: Front) -> bool:
    """Whether a text in which `b` gives none of its further tokens is cut as `a` cuts it.

    Both must have this front, and one version. Each token of `a` must keep its id, and its flags
    but for harmless changes, and no further token may hide one without showing itself. With no
    normalizer, it makes no difference which pass seeks the tokens, if one seeks them all.
    """
    if a.never_matched != b.never_matched:
        return False
    if hides_tokens(a) or hides_tokens(b):
        return (a.added, a.added_tokens) == (b.added, b.added_tokens)
    if a.added == b.added:
        return True
    after, flags = {token.content: token for token in b.added}, _FlagChanges(a, b, front)
    before, passes = a.added, [{token.normalized for token in spec.added} for spec in (a, b)]
    if not front.normalizers and list(map(len, passes)) == [1, 1]:
        before = tuple(replace(old, normalized=b.added[0].normalized) for old in before)
    kept = all(old.content in after and flags.harmless(old, after[old.content]) for old in before)
    return kept and _further_tokens_show(a, b)


def sought_texts(spec: Spec) -> set[str]:
    """The added tokens, as they are written and as they are normalized."""
    return {*(token.content for token in spec.added), *added_strings(spec).values()}


def _further_tokens_show(a: Spec, b: Spec) -> bool:
    """Whether each match of a token that only `b` has gives its id, or else changes nothing.

    `single_word` rejects a match, which is harmless if it can overlap no old token. A token of
    white space with `lstrip` vanishes, or fails the whole text, in what an `rstrip` before it has
    taken, so no pass may have both.
    """
    old, strings = {token.content for token in a.added}, added_strings(b)
    if len(old) == len(b.added):
        return True
    sought = {token: strings[token.id] if token.normalized else token.content for token in b.added}
    taking = {token.normalized for token in b.added if token.rstrip}
    if any(t.lstrip and t.normalized in taking and only_spaces(s) for t, s in sought.items()):
        return False
    rejectable = {text for t, text in sought.items() if t.single_word and t.content not in old}
    overlaps = Overlaps(rejectable, sought_texts(a))
    return not any(any(overlaps.of(text)) for text in rejectable)


class Overlaps:
    """Finds where some texts can share characters with others, without trying every two."""

    def __init__(self, texts: Collection[str], others: Collection[str]) -> None:
        self._others = Prefixes(others)
        self._forwards, self._backwards = sorted(others), sorted(each[::-1] for each in others)
        self._holders: dict[str, list[str]] = defaultdict(list)
        inner = Prefixes(texts)
        for other in self._forwards if texts else ():
            for text in {text for at in range(len(other)) for text in inner.at(other, at)}:
                self._holders[text].append(other)

    def of(self, text: str) -> Iterator[tuple[str, str]]:
        """Each other text that one of the texts can overlap, with a text in which it does."""
        yield from ((other, other) for other in self._holders.get(text, ()))
        for at in range(len(text)):
            yield from ((other, text) for other in self._others.at(text, at))
        for at in range(1, len(text)):
            yield from ((other, text[:at] + other) for other in _longer(self._forwards, text[at:]))
            for other in _longer(self._backwards, text[:at][::-1]):
                yield other[::-1], other[::-1] + text[at:]


def _longer(ordered: list[str], head: str) -> Iterator[str]:
    at = bisect_right(ordered, head)
    while at < len(ordered) and ordered[at].startswith(head):
        yield ordered[at]
        at += 1


class _FlagChanges:
    """Judges changes against the tokens of both sides, so that any number can be made in turn."""

    def __init__(self, a: Spec, b: Spec, front: Front) -> None:
        self._front, self._word = front, charset("added_word", a.version)
        self._texts = sought_texts(a) | sought_texts(b)
        self._no_spaces = not has_space("".join(self._texts))
        self._edges_are_read = any(t.single_word and t.normalized for t in (*a.added, *b.added))

    def harmless(self, old: AddedToken, new: AddedToken) -> bool:
        """Whether the token cuts every text alike with either's flags.

        `special` and `control` do not bear on ids. Any other change needs no `single_word`.
        A normalized token that has it sees either this one's edge or the end of a stretch, so
        then that edge must be no word character, and reach it unchanged.
        """
        if replace(old, special=new.special, control=new.control) == new:
            return True
        if old.id != new.id or old.single_word or new.single_word:
            return False
        in_word = any(char in self._word for char in old.content[0] + old.content[-1])
        if self._edges_are_read and (self._front.normalizers or in_word):
            return False
        if old.normalized != new.normalized and not self._either_pass(old, new):
            return False
        return (old.lstrip == new.lstrip or self._no_trace(old, self._passes_trailing)) and (
            old.rstrip == new.rstrip or self._no_trace(old, self._passes_leading)
        )

    def _either_pass(self, old: AddedToken, new: AddedToken) -> bool:
        """Whether both passes find the token at the same places, and leave the same between.

        It must hold no white space, which another token could take, overlap no other, and be left
        alone by the normalizers. If it strips, nothing may rewrite or seek that white space.
        """
        content, steps = old.content, self._front.normalizers
        strips = old.lstrip or old.rstrip or new.lstrip or new.rstrip
        if has_space(content) or (strips and (steps or not self._no_spaces)):
            return False
        alone = all(other == content for other, _ in self._overlaps.of(content))
        return alone and all(_leaves_alone(step, content) for step in steps)

    def _no_trace(self, token: AddedToken, normalizers_pass_it: bool) -> bool:
        """Whether white space beside the token leaves no trace, taken in by it or not.

        No token may hold white space, and it must still be that when the first cut drops it.
        """
        cuts = self._front.cuts
        dropped = bool(cuts) and drops_spaces(cuts[0])
        return self._no_spaces and dropped and (token.normalized or normalizers_pass_it)

    @cached_property
    def _passes_leading(self) -> bool:
        return all(passes_spaces(step, leading=True) for step in self._front.normalizers)

    @cached_property
    def _passes_trailing(self) -> bool:
        return all(passes_spaces(step, leading=False) for step in self._front.normalizers)

    @cached_property
    def _overlaps(self) -> Overlaps:
        return Overlaps(self._texts, self._texts)


def _leaves_alone(step: normalizers.Step, content: str) -> bool:
    """Whether the step neither makes nor breaks the content, and reads no context."""
    char = one_character(step)
    return (
        isinstance(step, Replace)
        and bool(char)
        and set(content).isdisjoint(f"{char}{step.content}")
    )
