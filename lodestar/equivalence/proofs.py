"""What can be proved about two tokenizers from their structure alone."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from operator import attrgetter

from lodestar.equivalence import canonical
from lodestar.equivalence.added_proof import added_alike
from lodestar.equivalence.model_proof import Side, model_doubts
from lodestar.equivalence.pieces import Pieces, cannot_make
from lodestar.errors import Refusal
from lodestar.formats.tokenizer_json.migration import drifts, in_version
from lodestar.reference import added_strings, id_to_token
from lodestar.reference.added import decoded_strings, hides_tokens, special_ids
from lodestar.reference.openings import is_skewed
from lodestar.rules import version_2
from lodestar.spec import AddedToken, Spec, normalizers, processors
from lodestar.spec.pipeline import token_ids, without_settings
from lodestar.spec.spelling import found_strays


class Proofs:
    """Each property that is True holds for every text. One that is False is merely unproved.

    All but `same_settings` speak of the ids before truncation and padding.
    """

    def __init__(self, a: Spec, b: Spec) -> None:
        self.given = a, b
        self.a, self.b = a, b = _in_one_version(a, b)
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
        """Both give the same ids for every text and every pair, or both fail.

        The models are shown the same pieces, agree on them, and their ids are laid out alike.
        """
        return (
            len(self.a.added) == len(self.b.added)
            and self._same_around_model
            and next(self.doubts(), None) is None
        )

    @property
    def same_settings(self) -> bool:
        """Truncation and padding do the same to the same ids, given the same layout."""
        return canonical.settings(self.given[0]) == canonical.settings(self.given[1])

    @cached_property
    def only_adds(self) -> bool:
        """Every token keeps its id, and there are new ones, with ids of their own."""
        before, after = self._ids
        fresh = set(before.values()).isdisjoint(self.new_tokens.values())
        return bool(self.new_tokens) and fresh and before.items() <= after.items()

    @cached_property
    def extends(self) -> bool:
        """Every token keeps its id, and a text for which `b` gives no new id has the same ids.

        No old token may become an added one, since its id would not show that it was cut out.
        Nor may the model fail, which a new token could bring about and not show.
        """
        if not self.only_adds or self._sides[1].may_fail:
            return False
        new = self.new_tokens
        old_added = {token.content for token in self.a.added}
        return (
            all(token.content in old_added or token.content in new for token in self.b.added)
            and self._same_around_model
            and next(self.doubts(frozenset(new.keys() & self._sides[1].ids)), None) is None
        )

    @cached_property
    def same_decoding(self) -> bool:
        """Ids that both have decode alike, with special tokens and without."""
        a, b = self.given
        if not canonical.same_steps(canonical.decoding(a), canonical.decoding(b)):
            return False
        return not self.redefined_ids

    @cached_property
    def redefined_ids(self) -> list[int]:
        """Ids that both have, but with another string, or skipped by only one as special."""
        a, b = self.given
        before, after = (side.ids for side in self._sides)
        special_a, special_b = special_ids(a), special_ids(b)
        strings_a, strings_b = decoded_strings(a), decoded_strings(b)
        suspects = {*strings_a, *strings_b, *(special_a ^ special_b)}
        if before != after:
            suspects.update(each for _, each in before.items() ^ after.items())
        string_a, string_b = id_to_token(a), id_to_token(b)
        return [
            each
            for each in sorted(suspects)
            if (first := strings_a.get(each, string_a(each))) is not None
            and (second := strings_b.get(each, string_b(each))) is not None
            and (first != second or (each in special_a) != (each in special_b))
        ]

    def doubts(self, new: frozenset[str] = frozenset()) -> Iterator[str]:
        """The tokens at which a proof for the models breaks down: where to look for a witness."""
        return model_doubts(*self._sides, new)

    @cached_property
    def _same_around_model(self) -> bool:
        if any(is_skewed(spec) or found_strays(spec) for spec in self.given):
            return without_settings(self.a) == without_settings(self.b)  # No lemma holds there.
        return (
            self.a.version == self.b.version
            and self._same_front
            and canonical.layout(self.a) == canonical.layout(self.b)
            and added_alike(self.a, self.b, self._front)
        )


def _in_one_version(a: Spec, b: Spec) -> tuple[Spec, Spec]:
    """Specs with the ids of these two, and one version, if either can move without a drift."""
    for moving in sorted((a, b), key=attrgetter("version")) if a.version != b.version else ():
        with suppress(Refusal):
            moved = in_version(moving, b.version if moving is a else a.version)
            is_fit = moved.version == "1.0" or not any(version_2.violations(moved, ()))
            if is_fit and not any(drifts(moving, moved)):
                return (moved, b) if moving is a else (a, moved)
    return a, b


def without_special(special: frozenset[str], spec: Spec) -> Spec:
    """A spec with this one's ids on texts that hold none of these tokens, when none is put in.

    The post-processor goes unless it repeats the text. The tokens go unless that would renumber
    others, or the normalizer could make one out of other text.
    """
    steps = processors.steps(spec.post_processor).values()
    templates = [step.single for step in steps if isinstance(step, processors.TemplateProcessing)]
    if all(sum(isinstance(i, processors.SequenceItem) for i in items) == 1 for items in templates):
        spec = replace(spec, post_processor=None)
    strings, normalizing = added_strings(spec), normalizers.steps(spec.normalizer).values()

    def needs_its_text(token: AddedToken) -> bool:
        return not token.normalized or (
            token.content in strings[token.id]
            and all(cannot_make(step, token.content) for step in normalizing)
        )

    others = tuple(t for t in spec.added if not (t.content in special and needs_its_text(t)))
    bare = replace(spec, added_tokens=others)
    return bare if bare.added == others and not hides_tokens(spec) else spec
