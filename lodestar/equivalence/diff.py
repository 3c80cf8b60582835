"""`diff`: do two tokenizers give the same ids? A proof, a witness, or neither."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from lodestar._util.printable import visible
from lodestar.corpus import Corpus
from lodestar.equivalence import witness
from lodestar.equivalence.proofs import Proofs
from lodestar.equivalence.witness import Search
from lodestar.loading import Source
from lodestar.loading.checking import collector_paused
from lodestar.parity.descriptions import changes
from lodestar.parity.hard_texts import HARD_PAIRS, HARD_TEXTS, added_token_texts
from lodestar.parity.inputs import LoadedFile, corpus_pages
from lodestar.parity.mismatch import Difference
from lodestar.parity.probes import pipeline_texts
from lodestar.spec import Spec
from lodestar.tokenizer import Tokenizer

Verdict = Literal["identical", "equivalent", "extends", "different", "undecided"]

_MEANINGS = {
    "identical": "the two are the same",
    "equivalent": "proved to give the same ids for every text",
    "extends": "proved to keep every id of A, and to differ only on texts that get a new id",
    "different": "this text shows it",
    "undecided": "no proof that they agree, and no text on which they do not",
}

_Searches = list[tuple[str, Iterable[Any]]]


@dataclass(frozen=True, slots=True)
class DiffReport:
    """`witness` is a text that was run on both. In `difference`, `ours` is A and `theirs` is B.

    Where the witness may be owed to special tokens, `special_tokens_aside` has the verdict on the
    ids of texts that hold none, with none added.
    """

    verdict: Verdict
    witness: str | None
    changes: tuple[str, ...]
    stage: str | None = None
    difference: Difference | None = None
    tried: tuple[str, ...] = ()
    special_tokens_aside: "DiffReport | None" = None

    @property
    def meaning(self) -> str:
        """The verdict in words."""
        return _MEANINGS[self.verdict]

    def sections(self) -> list[tuple[str, Sequence[str]]]:
        """What follows the witness: each title with its lines, if it has any."""
        aside = str(self.special_tokens_aside or "").split("\n")
        titled: dict[str, Sequence[str]] = {
            "with no special tokens, added or in the text": list(filter(None, aside)),
            "changes from A to B": self.changes,
            "tried": self.tried,
        }
        return [(title, lines) for title, lines in titled.items() if lines]

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.meaning}"]
        lines += ["", *self.difference.lines(("A", "B"))] if self.difference else []
        for title, listed in self.sections():
            lines += ["", f"{title}:", *(f"  {visible(line)}" for line in listed)]
        return "\n".join(lines)


def diff(
    a: Source | Tokenizer,
    b: Source | Tokenizer,
    /,
    *,
    corpus: Corpus | None = None,
    documents: str = "files",
    field: str | None = None,
    **loading: Any,
) -> DiffReport:
    """Compare the ids and decoding of two tokenizers, leaving aside truncation and padding.

    `corpus` is searched for a witness if the probes find none. Other keyword arguments are those
    of `lodestar.load`, and apply to both.
    """
    pages = corpus_pages(corpus, documents, field)
    with collector_paused():
        first, second = LoadedFile.open(a, loading), LoadedFile.open(b, loading)
        if first.tokenizer.spec != second.tokenizer.spec:
            return _compare(first.tokenizer, second.tokenizer, pages)
        if _written_alike(first, second):
            return DiffReport("identical", None, ())
        return DiffReport("equivalent", None, ("file: the same tokenizer, written in another way",))


def _written_alike(a: LoadedFile, b: LoadedFile) -> bool:
    """Whether the files differ at most in the layout of their JSON."""
    if a.data is None or b.data is None or a.data == b.data:
        return True
    first, second = a.own_json, b.own_json
    if first is None or second is None:
        return False
    return bool(json.loads(first) == json.loads(second))


class _Inquiry(Search):
    """A search that keeps a list of where it looked in vain."""

    def __init__(self, a: Tokenizer, b: Tokenizer, *, add_special_tokens: bool = True) -> None:
        super().__init__(_repeatable(a), _repeatable(b), add_special_tokens=add_special_tokens)
        self.in_vain: list[str] = []

    def look(
        self, find: Callable[[Iterable[Any]], Difference | None], searches: _Searches
    ) -> Difference | None:
        for name, texts in searches:
            before = self.tried
            if found := find(texts):
                return found
            if self.tried > before:
                self.in_vain.append(f"{name}: {self.tried - before:,}")
        return None

    def report(self, verdict: Verdict, found: Difference | None = None) -> DiffReport:
        if found is None:
            return DiffReport(verdict, None, (), tried=tuple(self.in_vain))
        return DiffReport(verdict, found.text, (), found.stage, found)


def _compare(a: Tokenizer, b: Tokenizer, documents: Iterator[str]) -> DiffReport:
    report = replace(_decide(a, b, documents), changes=tuple(changes(a.spec, b.spec)))
    found = report.difference
    if report.verdict != "different" or found is None or found.field != "ids":
        return report
    special = a.spec.special_contents | b.spec.special_contents
    if found.stage == "post_processor" or any(token in found.text for token in special):
        return replace(report, special_tokens_aside=_aside(special, a, b, documents))
    return report


def _decide(a: Tokenizer, b: Tokenizer, documents: Iterator[str]) -> DiffReport:
    proofs, inquiry = Proofs(a.spec, b.spec), _Inquiry(a, b)
    look, report = inquiry.look, inquiry.report
    if not (proofs.same_ids or proofs.extends):
        found = look(inquiry.for_ids, _searches(proofs, documents))
        if found := found or look(inquiry.for_pairs, [("pairs", HARD_PAIRS)]):
            return report("different", found)
    if not proofs.same_decoding:
        decodings = [(f"{name}, decoded", texts) for name, texts in _searches(proofs)]
        if found := look(inquiry.for_decoding, decodings):
            return report("different", found)
    if proofs.same_ids and proofs.same_decoding:
        return report("equivalent")
    if not proofs.same_ids and proofs.extends:
        found = look(inquiry.for_ids, _searches(proofs))
        if proofs.same_decoding:
            return report("extends", found)
        if found:
            return report("different", found)
    if proofs.same_ids:
        inquiry.in_vain.append("the ids are proved the same for every text; the decoding is not")
    return report("undecided")


def _aside(
    special: frozenset[str], a: Tokenizer, b: Tokenizer, documents: Iterator[str]
) -> DiffReport:
    """The verdict on the ids of texts that hold no special token, when none is put in.

    A BOS that only one side adds shows on every text, and would hide any other difference.
    """
    proofs = Proofs(_without(special, a.spec), _without(special, b.spec))
    inquiry = _Inquiry(a, b, add_special_tokens=False)
    if proofs.same_ids:
        return inquiry.report("equivalent")
    holds_one = re.compile("|".join(map(re.escape, filter(None, special))) or "(?!)").search
    searches: _Searches = [
        (name, itertools.filterfalse(holds_one, texts))
        for name, texts in _searches(proofs, documents)
    ]
    found = inquiry.look(inquiry.for_ids, searches)
    return inquiry.report("different" if found else "undecided", found)


def _without(special: frozenset[str], spec: Spec) -> Spec:
    """The spec less its post-processor, and less these tokens unless that would move others."""
    others = tuple(token for token in spec.added if token.content not in special)
    bare = replace(spec, post_processor=None, added_tokens=others)
    return bare if bare.added == others else replace(spec, post_processor=None)


def _searches(proofs: Proofs, documents: Iterable[str] = ()) -> _Searches:
    """Where to look for a witness, the likeliest first. No text is made before it is needed."""
    a, b = proofs.a, proofs.b
    redefined = filter(None, map(a.model.vocab.token, proofs.redefined_ids))
    doubts = itertools.chain(proofs.doubts(), redefined)
    aimed = itertools.chain(
        witness.at_added_tokens(a, b),
        witness.at_patterns(a, b),
        witness.at_word_length(a, b),
        witness.at_tokens(doubts, a),
    )
    return [
        ("hard texts", itertools.chain(HARD_TEXTS, added_token_texts(a), added_token_texts(b))),
        ("texts aimed at the changes", aimed),
        ("probes of the pipelines", itertools.chain(pipeline_texts(a), pipeline_texts(b))),
        ("probes of the vocabulary", witness.every_token(a)),
        ("documents of the corpus", documents),
    ]


def _repeatable(tokenizer: Tokenizer) -> Tokenizer:
    """Without random dropout, whose ids would be no witness."""
    dropout = getattr(tokenizer.spec.model, "dropout", None)
    return tokenizer.with_dropout(None) if dropout not in (None, 0, 1) else tokenizer
