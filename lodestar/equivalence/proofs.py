"""What can be proved about two tokenizers from their structure alone."""

from collections.abc import Iterator
from functools import cached_property

from lodestar.equivalence import canonical
from lodestar.equivalence.added_proof import added_alike
from lodestar.equivalence.model_proof import Side, model_doubts
from lodestar.equivalence.pieces import Pieces
from lodestar.reference import id_to_token
from lodestar.spec import Spec
from lodestar.spec.views import token_ids


class Proofs:
    """Each property that is True holds for every text. One that is False is merely unproved."""

    def __init__(self, a: Spec, b: Spec) -> None:
        self.a, self.b = a, b
        fronts = canonical.front(a), canonical.front(b)
        self._same_front = fronts[0].same_as(fronts[1])
        if not self._same_front:
            fronts = canonical.front_given_added(a), canonical.front_given_added(b)
            self._same_front = fronts[0].same_as(fronts[1])
        self._front = fronts[0]
        self._sides = Side(a.model, Pieces(a, fronts[0])), Side(b.model, Pieces(b, fronts[1]))
        self._ids = token_ids(a), token_ids(b)

    @cached_property
    def new_tokens(self) -> dict[str, int]:
        """The tokens that only `b` has."""
        before, after = self._ids
        return {token: after[token] for token in after if token not in before}

    @cached_property
    def same_ids(self) -> bool:
        """Both give the same ids for every text and every pair."""
        return (
            len(self.a.added) == len(self.b.added)
            and self._same_around_model
            and next(self.doubts(), None) is None
        )

    @cached_property
    def extends(self) -> bool:
        """Every token keeps its id, and a text for which `b` gives no new id has the same ids."""
        before, after = self._ids
        new = self.new_tokens
        if not new or not before.items() <= after.items():
            return False
        if not set(before.values()).isdisjoint(new.values()):
            return False
        old_added = {token.content for token in self.a.added}
        return (
            all(token.content in old_added or token.content in new for token in self.b.added)
            and self._same_around_model
            and next(self.doubts(frozenset(new.keys() & self._sides[1].ids)), None) is None
        )

    @cached_property
    def same_decoding(self) -> bool:
        """Ids that both have decode alike, with special tokens and without."""
        a, b = self.a, self.b
        if not canonical.same_steps(canonical.decoding(a), canonical.decoding(b)):
            return False
        return not self.redefined_ids

    @cached_property
    def redefined_ids(self) -> list[int]:
        """Ids that both have, but with another string, or skipped by only one as special."""
        a, b = self.a, self.b
        before, after = (side.ids for side in self._sides)
        suspects = {token.id for token in (*a.added, *b.added)}
        if before != after:
            suspects.update(each for _, each in before.items() ^ after.items())
        for content in a.special_contents ^ b.special_contents:
            suspects.update(ids[content] for ids in (before, after) if content in ids)
        string_a, string_b = id_to_token(a), id_to_token(b)
        return [
            each
            for each in sorted(suspects)
            if (first := string_a(each)) is not None
            and (second := string_b(each)) is not None
            and (first != second or (first in a.special_contents) != (first in b.special_contents))
        ]

    def doubts(self, new: frozenset[str] = frozenset()) -> Iterator[str]:
        """The tokens at which a proof for the models breaks down: where to look for a witness."""
        return model_doubts(*self._sides, new)

    @cached_property
    def _same_around_model(self) -> bool:
        return (
            self._same_front
            and canonical.layout(self.a) == canonical.layout(self.b)
            and added_alike(self.a, self.b, self._front)
        )
