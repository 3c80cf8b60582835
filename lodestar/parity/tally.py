"""Running cases on our tokenizer and on a peer, and counting and reducing what differs."""

import itertools
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from lodestar.parity.cases import Case, Outcome, Runner, differing_field
from lodestar.parity.mismatch import (
    Difference,
    depends_on_unicode_version,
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
_UNICODE = "versions of Unicode disagree on a character here; the other side may have newer tables"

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
            outcomes = list(zip(batch, ask(batch), strict=True))
            self.add(outcomes)
            if lines := [line for each in outcomes for line in self._unseen_lines(*each)]:
                self.add(zip(lines, ask(lines), strict=True))

    def add(self, outcomes: Iterable[tuple[Case, Outcome]]) -> None:
        """Compare the peer's outcomes with ours."""
        for case, theirs in outcomes:
            self.texts += 1
            if self._differs(case, theirs):
                self.differing += 1
                kept = len(self._failures)
                if kept < _KEPT or (kept < 2 * _KEPT and _settled(case) == case):
                    self._failures[case] = theirs

    def differences(self, ask: Ask | None = None) -> tuple[Difference, ...]:
        """The shortest difference of each cause met. With `ask` they are shrunk first."""
        known = dict(self._failures)

        def differ(cases: list[Case]) -> list[bool]:
            assert ask
            if fresh := [case for case in dict.fromkeys(cases) if case not in known]:
                known.update(zip(fresh, ask(fresh), strict=True))
            return [self._differs(case, known[case]) for case in cases]

        cases, by_version = sorted(known, key=lambda case: len(case.text)), []
        if ask and cases:
            # Characters that Unicode's versions disagree on come in hundreds, and would bury a bug.
            settled = list(map(_settled, cases))
            remains = differ(settled)
            by_version = shrink(
                [c for c, r in zip(cases, remains, strict=True) if not r][:1], differ
            )
            cases = list(itertools.compress(settled, remains))
            step = max(len(cases) // _SHRUNK * 2, 1)
            cases = shrink([*cases[: _SHRUNK // 2], *cases[::step]], differ)
            differ([case._replace(add_special_tokens=False) for case in (*cases, *by_version)])
        found = _varied(self._difference(case, known) for case in cases[: _SHRUNK * 2])
        last = (replace(self._difference(case, known), cause=_UNICODE) for case in by_version)
        return (*found[: _SHOWN - len(by_version)], *last)

    def _unseen_lines(self, case: Case, theirs: Outcome) -> list[Case]:
        """A text's lines, if the peer truncated it, and so left some of them uncompared."""
        if not (self._either_fit and self.runner.fitted.spec.truncation and "\n" in case.text):
            return []
        if self.runner.outcome(case) == theirs or not self._overflows(case):
            return []
        return [case._replace(text=line) for line in case.text.split("\n")]

    def _overflows(self, case: Case) -> bool:
        return self.runner.outcome(case._replace(fitted=True), ["overflowing"]) != {
            "overflowing": []
        }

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


def _settled(case: Case) -> Case:
    """The case less the characters on which versions of Unicode disagree."""
    return case._replace(text="".join(itertools.filterfalse(depends_on_unicode_version, case.text)))


def _varied(differences: Iterable[Difference]) -> list[Difference]:
    """The first of each cause, as told by stage, field and kinds of character; stages in turn."""
    by_stage: dict[str, dict[object, Difference]] = {}
    for each in differences:
        kinds = frozenset(unicodedata.category(char)[0] for char in each.text)
        by_stage.setdefault(each.stage, {}).setdefault((each.field, kinds), each)
    rows = itertools.zip_longest(*(causes.values() for causes in by_stage.values()))
    chosen = [each for row in rows for each in row if each][:_SHOWN]
    return sorted(chosen, key=lambda each: len(each.text))
