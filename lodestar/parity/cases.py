"""What is asked of a tokenizer, and what it answers, in the shape that the worker uses."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lodestar.corpus import Corpus, read_pages
from lodestar.parity.hard_texts import HARD_PAIRS, HARD_TEXTS, added_token_texts
from lodestar.parity.leeway import Leeway
from lodestar.spec import Spec
from lodestar.tokenizer import Tokenizer

# Field to value, as JSON holds them; or "error" to a message. A decoding that fails is None.
Outcome = dict[str, Any]

# In the order in which they are compared.
FIELDS = (
    *("ids", "tokens", "offsets", "word_ids", "type_ids", "attention_mask"),
    *("special_tokens_mask", "sequence_ids", "overflowing", "decoded", "decoded_with_special"),
)


class Case(NamedTuple):
    """One call of `encode`.

    `fitted` applies the file's saved truncation and padding. `brief` asks only for ids, tokens,
    offsets and the decoded text. `batched_with` is another text in the same `encode_batch`.
    """

    text: str
    add_special_tokens: bool = True
    pair: str | None = None
    fitted: bool = False
    brief: bool = False
    batched_with: str | None = None


def both_ways(texts: Iterable[str], *, brief: bool = False) -> Iterator[Case]:
    """Each text with and without the post-processor's special tokens."""
    return (Case(text, special, brief=brief) for text in texts for special in (True, False))


def hard_cases(spec: Spec) -> list[Case]:
    """The hard texts and pairs, this tokenizer's added tokens, and its truncation and padding."""
    cases = list(both_ways(dict.fromkeys([*HARD_TEXTS, *added_token_texts(spec)])))
    cases += [Case(text, special, pair) for text, pair in HARD_PAIRS for special in (True, False)]
    if spec.truncation or spec.padding:
        long = "a 1, " * min(spec.truncation.max_length if spec.truncation else 20, 2**13)
        cases += [Case(text, fitted=True) for text in ("", "a b", long)]
        cases += [Case(long, False, fitted=True), Case("a b", True, long, fitted=True)]
    return cases


class Runner:
    """Runs cases on one of our tokenizers."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.fitted = tokenizer
        self.plain = tokenizer.with_truncation(None).with_padding(None)
        self._leeway = Leeway(tokenizer.spec)

    def outcome(self, case: Case, fields: Iterable[str] = ("ids",)) -> Outcome:
        """These fields of the case's outcome."""
        tokenizer = self.fitted if case.fitted else self.plain
        special = case.add_special_tokens
        try:
            if case.batched_with is None:
                encoding = tokenizer.encode(case.text, case.pair, False, special)
            else:
                batch = [case.text, case.batched_with]
                encoding = tokenizer.encode_batch(batch, add_special_tokens=special)[0]
            return {name: self._field(encoding, name) for name in fields}
        except ValueError as error:
            return {"error": str(error)}

    def answer_to(self, case: Case, theirs: Outcome) -> Outcome:
        """The fields that the other side has given, as its own where either value is right."""
        ours = self.outcome(case, [name for name in FIELDS if name in theirs] or ["ids"])
        if "ids" in ours and ours["ids"] == theirs.get("ids"):
            for name in [name for name in ours if ours[name] != theirs[name]]:
                if self._leeway.allows(name, ours[name], theirs[name], ours["ids"]):
                    ours[name] = theirs[name]
        return ours

    def _field(self, encoding: Any, name: str) -> object:
        if name == "offsets":
            return list(map(list, encoding.offsets))
        if name == "overflowing":
            return [window.ids for window in encoding.overflowing]
        if not name.startswith("decoded"):
            return getattr(encoding, name)
        try:
            return self.plain.decode(encoding.ids, name == "decoded", skip_unknown=True)
        except ValueError:
            return None


def differing_field(ours: Outcome, theirs: Outcome) -> str | None:
    """The first field that differs. Two failures agree, whatever their messages."""
    if "error" in ours or "error" in theirs:
        return None if "error" in ours and "error" in theirs else "ids"
    return next((name for name in FIELDS if ours.get(name) != theirs.get(name)), None)


def corpus_pages(
    corpus: Corpus | None, documents: str, field: str | None, size: int = 4096
) -> Iterator[str]:
    """The documents, long ones in pages. The first is read now: a wrong path fails before work."""
    if corpus is None:
        return iter(())
    pages = read_pages(corpus, size=size, documents=documents, field=field)
    first = next(pages, None)
    if first is None:
        raise ValueError("the corpus has no documents, so none of it would be compared")
    return itertools.chain([first], pages)
