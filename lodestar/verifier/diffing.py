"""`diff`: do two tokenizers give the same ids? A proof, a witness, or neither."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from lodestar.display import visible
from lodestar.loading import Source
from lodestar.loading.checking import collector_paused
from lodestar.tokenizer import Tokenizer
from lodestar.verifier import aiming
from lodestar.verifier.changes import changes
from lodestar.verifier.hard_texts import HARD_PAIRS, HARD_TEXTS, added_token_texts
from lodestar.verifier.probes import pipeline_texts
from lodestar.verifier.proofs import Proofs
from lodestar.verifier.reports import Difference
from lodestar.verifier.subject import Corpus, Subject, own_texts
from lodestar.verifier.witness import Search

Verdict = Literal["identical", "equivalent", "extends", "different", "undecided"]

_Find = Callable[[Iterable[Any]], Difference | None]
_MEANINGS = {
    "identical": "the two are the same",
    "equivalent": "proved to give the same ids for every text",
    "extends": "proved to keep every id of A, and to differ only on texts that get a new id",
    "different": "this text shows it",
    "undecided": "no proof that they agree, and no text on which they do not",
}


@dataclass(frozen=True, slots=True)
class DiffReport:
    """`witness` is a text that was run on both. In `difference`, `ours` is A and `theirs` is B."""

    verdict: Verdict
    witness: str | None
    changes: tuple[str, ...]
    stage: str | None = None
    difference: Difference | None = None
    tried: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {_MEANINGS[self.verdict]}"]
        lines += ["", *self.difference.lines(("A", "B"))] if self.difference else []
        for title, listed in ("changes from A to B", self.changes), ("tried", self.tried):
            lines += ["", f"{title}:", *(f"  {visible(line)}" for line in listed)] if listed else []
        return "\n".join(lines)


def diff(
    a: Source | Tokenizer,
    b: Source | Tokenizer,
    /,
    *,
    corpus: Corpus | None = None,
    field: str = "text",
    **loading: Any,
) -> DiffReport:
    """Compare the ids and decoding of two tokenizers, leaving aside truncation and padding.

    `corpus` is searched for a witness if the probes find none. Other keyword arguments are those
    of `lodestar.load`, and apply to both.
    """
    documents = own_texts((), corpus, field)
    with collector_paused():
        first, second = Subject.open(a, loading), Subject.open(b, loading)
        if first.tokenizer.spec != second.tokenizer.spec:
            return _compare(first.tokenizer, second.tokenizer, documents)
        if _written_alike(first, second):
            return DiffReport("identical", None, ())
        return DiffReport("equivalent", None, ("file: the same tokenizer, written in another way",))


def _written_alike(a: Subject, b: Subject) -> bool:
    """Whether the files differ at most in the layout of their JSON."""
    if a.data is None or b.data is None or a.data == b.data:
        return True
    first, second = a.own_json, b.own_json
    if first is None or second is None:
        return False
    return bool(json.loads(first) == json.loads(second))


def _compare(a: Tokenizer, b: Tokenizer, documents: Iterator[str]) -> DiffReport:
    proofs, search = Proofs(a.spec, b.spec), Search(_repeatable(a), _repeatable(b))
    listed = tuple(changes(a.spec, b.spec))
    tried: list[str] = []

    def look(find: _Find, searches: Iterable[tuple[str, Iterable[Any]]]) -> Difference | None:
        for name, texts in searches:
            before = search.tried
            if found := find(texts):
                return found
            tried.extend([f"{name}: {search.tried - before:,}"] * (search.tried > before))
        return None

    def report(verdict: Verdict, found: Difference | None = None) -> DiffReport:
        if found is None:
            return DiffReport(verdict, None, listed, tried=tuple(tried))
        return DiffReport(verdict, found.text, listed, found.stage, found)

    proved = proofs.same_ids or proofs.extends
    if not proved:
        searches = [*_searches(proofs), ("documents of the corpus", documents)]
        found = look(search.for_ids, searches) or look(search.for_pairs, [("pairs", HARD_PAIRS)])
        if found:
            return report("different", found)
    if not proofs.same_decoding:
        decodings = [(f"{name}, decoded", texts) for name, texts in _searches(proofs)]
        if found := look(search.for_decoding, decodings):
            return report("different", found)
    if proofs.same_ids and proofs.same_decoding:
        return report("equivalent")
    if not proofs.same_ids and proofs.extends:
        found = look(search.for_ids, _searches(proofs))
        if proofs.same_decoding:
            return report("extends", found)
        if found:
            return report("different", found)
    if proofs.same_ids:
        tried.append("the ids are proved the same for every text; the decoding is not")
    return report("undecided")


def _searches(proofs: Proofs) -> list[tuple[str, Iterable[str]]]:
    """Where to look for a witness, the likeliest first. No text is made before it is needed."""
    a, b = proofs.a, proofs.b
    redefined = filter(None, map(a.model.vocab.token, proofs.redefined_ids))
    doubts = itertools.chain(proofs.doubts(), redefined)
    aimed = itertools.chain(
        aiming.at_added_tokens(a, b),
        aiming.at_patterns(a, b),
        aiming.at_word_length(a, b),
        aiming.at_tokens(doubts, a),
    )
    return [
        ("hard texts", itertools.chain(HARD_TEXTS, added_token_texts(a), added_token_texts(b))),
        ("texts aimed at the changes", aimed),
        ("probes of the pipelines", itertools.chain(pipeline_texts(a), pipeline_texts(b))),
        ("probes of the vocabulary", aiming.every_token(a)),
    ]


def _repeatable(tokenizer: Tokenizer) -> Tokenizer:
    """Without random dropout, whose ids would be no witness."""
    dropout = getattr(tokenizer.spec.model, "dropout", None)
    return tokenizer.with_dropout(None) if dropout not in (None, 0, 1) else tokenizer
