"""Searching texts for one on which two tokenizers differ, by running both."""

import itertools
from collections.abc import Iterable, Iterator

from lodestar.parity.cases import Case, Runner, differing_field
from lodestar.parity.differences import difference
from lodestar.parity.reports import Difference
from lodestar.parity.shrink import shrink
from lodestar.parity.stages import traced_stage
from lodestar.tokenizer import Tokenizer

IDS = ("ids",)
DECODING = ("ids", "decoded", "decoded_with_special")

_FIRST_BATCH, _LARGEST_BATCH = 64, 4096
_SHRUNK = 6


class Search:
    """`tried` counts the texts that were run."""

    def __init__(self, a: Tokenizer, b: Tokenizer, *, add_special_tokens: bool = True) -> None:
        self._special = add_special_tokens
        self._runners = Runner(a), Runner(b)
        self._tokenizers = [runner.plain for runner in self._runners]
        self.tried = 0

    def for_ids(self, texts: Iterable[str]) -> Difference | None:
        """The shortest text that can be made of the first few whose ids differ."""
        for batch in self._batches(texts):
            if not self._all_alike(batch) and (found := self._best(self._cases(batch), IDS)):
                return found
        return None

    def for_pairs(self, pairs: Iterable[tuple[str, str]]) -> Difference | None:
        """A pair of texts whose ids differ."""
        cases = [Case(text, self._special, pair) for text, pair in pairs]
        self.tried += len(cases)
        return self._best(cases, IDS)

    def for_decoding(self, texts: Iterable[str]) -> Difference | None:
        """A text with the same ids in both, which they decode differently."""
        for batch in self._batches(texts):
            if found := self._best(self._cases(batch), DECODING):
                return found
        return None

    def _cases(self, texts: Iterable[str]) -> Iterator[Case]:
        return (Case(text, self._special) for text in texts)

    def _batches(self, texts: Iterable[str]) -> Iterator[list[str]]:
        rest, size = iter(texts), _FIRST_BATCH
        while batch := list(itertools.islice(rest, size)):
            self.tried += len(batch)
            yield batch
            size = min(size * 4, _LARGEST_BATCH)

    def _all_alike(self, texts: list[str]) -> bool:
        try:
            flats = [
                each.encode_flat(texts, add_special_tokens=self._special, threads=1)
                for each in self._tokenizers
            ]
        except ValueError:
            return False
        first, second = ((ids.tobytes(), bounds.tobytes()) for ids, bounds in flats)
        return first == second

    def _field(self, case: Case, fields: tuple[str, ...]) -> str | None:
        found = differing_field(*(runner.outcome(case, fields) for runner in self._runners))
        return None if fields == DECODING and found == "ids" else found

    def _best(self, cases: Iterable[Case], fields: tuple[str, ...]) -> Difference | None:
        ordered = sorted(cases, key=lambda case: len(case.text))
        hits = list(itertools.islice((c for c in ordered if self._field(c, fields)), _SHRUNK))
        if not hits:
            return None
        case = shrink(hits, lambda tried: [bool(self._field(c, fields)) for c in tried])[0]
        if not case.text and self._field(letter := case._replace(text="a"), fields):
            case = letter  # An empty witness is too easily taken for none.
        field = self._field(case, fields) or "ids"
        ours, theirs = (runner.outcome(case, fields) for runner in self._runners)
        return difference(case, (ours, theirs), field, self._stage(case, field), self._tokenizers)

    def _stage(self, case: Case, field: str) -> str:
        if field != "ids":
            return "decoder"
        if not self._field(Case(case.text, False), IDS):
            return "post_processor"
        a, b = self._tokenizers
        return traced_stage(a.spec, b.spec, case.text)
