"""Texts made from a tokenizer itself, to exercise every part of it, and what they reached."""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from lodestar.parity import pipeline_probes
from lodestar.parity.merges import MergeTable, nearest_rivals
from lodestar.parity.pipeline_probes import edge_texts, mapping_texts
from lodestar.spec import Spec
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE, Unigram, WordPiece, affixes_of, has_byte_fallback
from lodestar.spec.pipeline import is_byte_level
from lodestar.spec.spelling import space_mark
from lodestar.tokenizer import Tokenizer
from lodestar.unicode.byte_alphabet import CONTINUATIONS, from_alphabet

# Probes are sent this many to a text, a line each; shrinking finds the one that matters.
_PACKED = 32

_BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")
_TRIES = 40

# A letter, a symbol and a digit so rare that they stay in their neighbour's piece unmerged.
LETTER, SYMBOL, DIGIT = "ǂ", "\x01", "߁"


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
    for pattern in pipeline_probes.patterns_of(spec):
        yield from dict.fromkeys(pipeline_probes.branch_texts(pattern))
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
        self._speller = TokenSpeller(self._spec)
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
        for pattern in pipeline_probes.patterns_of(self._spec):
            total += len(pipeline_probes.branches(pattern))
            taken += pipeline_probes.branches_taken(pattern, present)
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


class TokenSpeller:
    """Undoes a pipeline's affixes, byte alphabet and escape of the space."""

    def __init__(self, spec: Spec) -> None:
        self._model = model = spec.model
        self._byte_level = is_byte_level(spec)
        self._prefix, self._suffix = affixes_of(model)
        self._fallback = has_byte_fallback(model)
        self._mark = space_mark(spec)

    def data(self, token: str) -> bytes:
        """The bytes of text that the token stands for, which need not be whole characters."""
        if self._fallback and (byte := _BYTE_TOKEN.fullmatch(token)):
            return bytes.fromhex(byte[1])
        token = token.removeprefix(self._prefix).removesuffix(self._suffix) or token
        data = (from_alphabet(token) if self._byte_level else None) or token.encode()
        return data.replace(self._mark.text.encode(), b" ") if self._mark else data

    def texts(self, token: str, variants: int = 1) -> Iterator[str]:
        """The token as text. Characters that it cuts short are completed in `variants` ways."""
        data = self.data(token)
        try:
            yield data.decode()
        except UnicodeDecodeError:
            chance = random.Random(data)
            for _ in range(variants):
                if (text := _completed(data, chance)) is None:
                    return
                yield text

    @cached_property
    def contexts(self) -> list[tuple[str, str]]:
        """What to put before and after a text so that it starts, continues or ends a piece."""
        leads = [LETTER]
        if isinstance(self._model, WordPiece):
            # An unknown letter would make the whole word unknown.
            letters = [token for token in self._model.vocab if len(token) == 1 and token.isalpha()]
            leads = [letter for letter in letters if letter < "\u3000"][-2:] + letters[-1:]
        return [
            ("", ""),
            *((lead, "") for lead in leads),
            *(("", LETTER), ("", SYMBOL), (SYMBOL, ""), (" ", ""), ("", DIGIT), (DIGIT, "")),
            *(("\t", ""), ("", "\n"), ("", "\x0c"), ("\x0c", ""), (LETTER, LETTER)),
        ]

    def in_contexts(self, token: str, variants: int = 1) -> Iterator[str]:
        """The token's texts in each context, and without a space that the pipeline puts back."""
        for text in self.texts(token, variants):
            yield from (before + text + after for before, after in self.contexts)
            if self._mark:
                yield text.removeprefix(" ")


def _completed(data: bytes, chance: random.Random) -> str | None:
    """A text whose UTF-8 has these bytes in it, and only parts of characters besides."""
    headless = len(data) - len(data.lstrip(CONTINUATIONS))
    for _ in range(_TRIES if headless < 4 else 0):
        head = b""
        if headless:
            size = chance.randint(headless + 1, 4)
            lead = chance.randint(*((0xC2, 0xDF), (0xE0, 0xEF), (0xF0, 0xF4))[size - 2])
            head = bytes([lead, *chance.choices(CONTINUATIONS, k=size - 1 - headless)])
        tail = bytes(chance.choices(CONTINUATIONS, k=3))
        for length in range(4):
            try:
                return (head + data + tail[:length]).decode()
            except UnicodeDecodeError:
                continue
    return None
