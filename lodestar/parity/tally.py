"""Running cases on our tokenizer and on a peer, and counting and reducing what differs."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from lodestar.parity.cases import Case, Outcome, Runner, differing_field
from lodestar.parity.mismatch import (
    Difference,
    difference,
    first_mismatch,
    inferred_stage,
    shrink,
    traced_stage,
)
from lodestar.spec import Spec
from lodestar.tokenizer import Tokenizer

Ask = Callable[[Sequence[Case]], Iterable[Outcome]]

_BATCH_CHARACTERS = 2**24
_KEPT = 2000
_SHRUNK = 24
_SHOWN = 10

_STAGE_OF_FIELD = {
    "word_ids": "pre_tokenizer",
    "attention_mask": "padding",
    "overflowing": "truncation",
    "decoded": "decoder",
    "decoded_with_special": "decoder",
    "tokens": "model",
}


class Tally:
    """Counts the cases that differ, and keeps some to report.

    With `either_fit`, the peer may apply the file's truncation and padding or leave them out.
    `their_spec` is the peer's pipeline, where that is known.
    """

    def __init__(
        self, tokenizer: Tokenizer, *, either_fit: bool = False, their_spec: Spec | None = None
    ) -> None:
        self.runner = Runner(tokenizer)
        self.texts = self.differing = 0
        self._either_fit = either_fit
        self._their_spec = their_spec
        self._failures: dict[Case, Outcome] = {}

    def run(self, cases: Iterable[Case], ask: Ask) -> None:
        """Put the cases to the peer, a batch at a time."""
        for batch in batched(cases):
            self.add(zip(batch, ask(batch), strict=True))

    def add(self, outcomes: Iterable[tuple[Case, Outcome]]) -> None:
        """Compare the peer's outcomes with ours."""
        for case, theirs in outcomes:
            self.texts += 1
            if self._differs(case, theirs):
                self.differing += 1
                if len(self._failures) < _KEPT:
                    self._failures[case] = theirs

    def differences(self, ask: Ask | None = None) -> tuple[Difference, ...]:
        """The shortest differences, of every stage met. With `ask` they are shrunk first."""
        known = dict(self._failures)

        def differ(cases: list[Case]) -> list[bool]:
            assert ask
            known.update(zip(cases, ask(cases), strict=True))
            return [self._differs(case, known[case]) for case in cases]

        cases = sorted(known, key=lambda case: len(case.text))
        if ask and cases:
            step = max(len(cases) // _SHRUNK * 2, 1)
            cases = shrink([*cases[: _SHRUNK // 2], *cases[::step]], differ)
            differ(list(dict.fromkeys([case._replace(add_special_tokens=False) for case in cases])))
        found: dict[tuple[str, str], Difference] = {}
        for case in cases[: _SHRUNK * 2]:
            each = self._difference(case, known)
            found.setdefault((each.text, each.stage), each)
        return _varied(found.values())

    def _differs(self, case: Case, theirs: Outcome) -> bool:
        tried = [case, case._replace(fitted=True)] if self._either_fit else [case]
        return all(differing_field(self.runner.answer_to(c, theirs), theirs) for c in tried)

    def _difference(self, case: Case, known: dict[Case, Outcome]) -> Difference:
        theirs = known[case]
        ours = self.runner.answer_to(case, theirs)
        field = differing_field(ours, theirs) or "ids"
        if field == "ids":
            stage = self._stage(case, known)
        elif field == "offsets":
            stage = "normalizer" if self.runner.plain.spec.normalizer else "post_processor"
        else:
            stage = _STAGE_OF_FIELD.get(field, "post_processor")
        return difference(case, (ours, theirs), field, stage, [self.runner.plain] * 2)

    def _stage(self, case: Case, known: dict[Case, Outcome]) -> str:
        tokenizer = self.runner.plain
        if case.fitted:
            return "truncation" if self.runner.fitted.spec.truncation else "padding"
        bare = case._replace(add_special_tokens=False)
        theirs = known.get(bare)
        if theirs is None or not self._differs(bare, theirs):
            return "post_processor"
        if self._their_spec:
            return traced_stage(tokenizer.spec, self._their_spec, case.text)
        ours = self.runner.outcome(bare)
        if "error" in ours or "error" in theirs:
            return "model"
        framed = self.runner.outcome(bare._replace(add_special_tokens=True))
        if theirs["ids"] == framed.get("ids") or not case.text:
            return "post_processor"
        if 0 < len(theirs["ids"]) == first_mismatch(ours["ids"], theirs["ids"]) and (
            len(theirs["ids"]) >= 32
        ):
            return "truncation"
        return inferred_stage(tokenizer, case.text, theirs["ids"])


def batched(cases: Iterable[Case]) -> Iterator[list[Case]]:
    """The cases in batches of bounded size."""
    batch, size = [], 0
    for case in cases:
        batch.append(case)
        size += len(case.text) + 100
        if size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _varied(differences: Iterable[Difference]) -> tuple[Difference, ...]:
    """The first few, taking from each stage in turn."""
    by_stage: dict[str, list[Difference]] = {}
    for each in differences:
        by_stage.setdefault(each.stage, []).append(each)
    rows = itertools.zip_longest(*by_stage.values())
    chosen = [each for row in rows for each in row if each][:_SHOWN]
    return tuple(sorted(chosen, key=lambda each: len(each.text)))
