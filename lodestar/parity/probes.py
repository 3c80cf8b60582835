"""Texts made from a tokenizer itself, to exercise every part of it, and what they reached."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from lodestar.parity import pattern_probes
from lodestar.parity.character_probes import edge_texts, mapping_texts
from lodestar.parity.merges import MergeTable, nearest_rivals
from lodestar.parity.spelling import Speller
from lodestar.spec import Spec
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE, Unigram
from lodestar.tokenizer import Tokenizer

# Probes are sent this many to a text, a line each; shrinking finds the one that matters.
_PACKED = 32


@dataclass(frozen=True, slots=True)
class Count:
    """How many of a kind were exercised."""

    exercised: int
    total: int


@dataclass(frozen=True, slots=True)
class Coverage:
    """What the probes reached. Of `merges`, only `live_merges` can fire on any text."""

    tokens: Count
    merges: Count
    live_merges: int
    competing_pairs: int
    branches: Count

    def __str__(self) -> str:
        parts = [f"{self.tokens.exercised:,} of {self.tokens.total:,} tokens"]
        if self.merges.total:
            parts.append(
                f"{self.merges.exercised:,} of {self.merges.total:,} merges "
                f"(at most {self.live_merges:,} can fire)"
            )
            parts.append(f"{self.competing_pairs:,} pairs of competing merges")
        if self.branches.total:
            parts.append(f"{self.branches.exercised} of {self.branches.total} pattern branches")
        return ", ".join(parts)


def packed(texts: Iterable[str]) -> list[str]:
    """The texts as the lines of fewer, longer ones."""
    lines = list(texts)
    return ["\n".join(lines[at : at + _PACKED]) for at in range(0, len(lines), _PACKED)]


def pipeline_texts(spec: Spec) -> Iterator[str]:
    """Probes of all that comes before the model: added tokens, patterns, mappings and classes."""
    added = [token.content for token in spec.added]
    yield from packed(f"{content} a{content}b  {content}  {content}" for content in added)
    for pattern in pattern_probes.patterns_of(spec):
        yield from dict.fromkeys(pattern_probes.branch_texts(pattern))
    yield from packed(mapping_texts(spec))
    yield from packed(edge_texts(spec))


def evenly(items: Sequence[str], most: int | None) -> Sequence[str]:
    """At most `most` items, spread evenly; None takes all."""
    if most is None or len(items) <= most:
        return items
    return [items[at * len(items) // most] for at in range(most)]


class Probes:
    """The probes of one tokenizer, which must neither truncate nor pad."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._spec = tokenizer.spec
        self._model = model = tokenizer.spec.model
        self._speller = Speller(self._spec)
        self._table = MergeTable(model) if isinstance(model, BPE) else None
        self._looks_up = isinstance(model, BPE) and model.ignore_merges

    def texts(self, most: int | None = None) -> Sequence[str]:
        """All probes, or an even sample of `most` texts."""
        if most is not None and most < 0:
            raise ValueError(f"the number of probes is {most}; it cannot be negative")
        if most == 0:
            return []
        found = [*pipeline_texts(self._spec), *self._token_texts(), *self._rival_texts]
        return evenly(found, most)

    def coverage(self, texts: Sequence[str]) -> Coverage:
        """What these texts reach, measured by encoding them."""
        emitted: set[int] = set()
        merged: set[int] = set()
        for text in texts:
            ids, from_merges = self._observe(text)
            emitted.update(ids)
            merged.update(from_merges)
        known = {*self._model.vocab.values(), *(token.id for token in self._spec.added)}
        present = set(texts)
        rivals = sum(count for text, count in self._rival_texts.items() if text in present)
        taken = total = 0
        for pattern in pattern_probes.patterns_of(self._spec):
            total += len(pattern_probes.branches(pattern))
            taken += pattern_probes.branches_taken(pattern, present)
        return Coverage(
            Count(len(emitted), len(known)),
            Count(self._fired(merged), len(self._table.ranks) if self._table else 0),
            len(self._live),
            rivals,
            Count(taken, total),
        )

    @cached_property
    def _live(self) -> dict[str, Pair]:
        """The merge that makes each token."""
        if self._table is None:
            return {}
        derivations = self._table.derivations
        return {token: found.last for token in self._model.vocab for found in derivations(token)}

    def _fired(self, merged: set[int]) -> int:
        """How many merges it took to make these tokens."""
        pending = [self._model.vocab.token(token_id) or "" for token_id in merged]
        made: set[str] = set()
        while pending:
            if (token := pending.pop()) in self._live and token not in made:
                made.add(token)
                pending += self._live[token]
        return len(made)

    def _observe(self, text: str) -> tuple[list[int], list[int]]:
        """The ids of a text, and those that were not looked up whole under `ignore_merges`."""
        try:
            encoding = self._tokenizer.encode(text, add_special_tokens=False)
        except ValueError:
            return [], []
        if not self._looks_up:
            return encoding.ids, encoding.ids
        words = [None, *encoding.word_ids, None]
        placed = zip(encoding.ids, words, words[1:], words[2:], strict=False)
        return encoding.ids, [
            each for each, before, word, after in placed if word in (before, after)
        ]

    def _token_texts(self) -> Iterator[str]:
        """Try each context in turn on the tokens that none has yet brought out."""
        vocab, speller = self._model.vocab, self._speller
        spelled = {vocab[token]: list(speller.texts(token, 8)) for token in vocab}
        unseen = {token_id for token_id, variants in spelled.items() if variants}
        unmerged = unseen & {vocab[token] for token in self._live} if self._looks_up else set()
        for turn, (before, after) in enumerate(speller.contexts):
            wanted = [spelled[token_id] for token_id in sorted(unseen | unmerged)]
            for text in packed(before + each[turn % len(each)] + after for each in wanted):
                emitted, merged = self._observe(text)
                if not (unseen.isdisjoint(emitted) and unmerged.isdisjoint(merged)):
                    yield text
                unseen.difference_update(emitted)
                unmerged.difference_update(merged)
        # A token that never comes out is still a test: a port may look it up, or skip a merge.
        left = [spelled[token_id][0] for token_id in sorted(unseen)]
        yield from packed(left)

    @cached_property
    def _rival_texts(self) -> dict[str, int]:
        """Texts in which two merges, or two pieces, want the same characters; and how many do."""
        if self._table is not None:
            join, live = self._table.join, list(self._live.values())
            contests = [join(join(*a), b[1]) for a, b in nearest_rivals(self._table, live)]
        elif isinstance(self._model, Unigram):
            pieces = self._model.pieces
            contests = [a + b[1:] for a, b in pairwise(pieces)]
        else:
            contests = []
        lines = [text for contest in contests for text in self._speller.texts(contest)]
        counted = self._table is not None
        return {
            text: counted * min(_PACKED, len(lines) - at * _PACKED)
            for at, text in enumerate(packed(lines))
        }
