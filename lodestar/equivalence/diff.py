"""`diff`: do two tokenizers give the same ids? A proof, a witness, or neither."""

import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from lodestar._util.printable import quoted, visible
from lodestar.checkpoint.locating import Source
from lodestar.corpus import Corpus
from lodestar.equivalence import witness
from lodestar.equivalence.chats import ChatDiff, diff_chats
from lodestar.equivalence.proofs import Proofs, without_special
from lodestar.equivalence.witness import Search
from lodestar.loading import open_each
from lodestar.parity.cases import corpus_pages
from lodestar.parity.descriptions import changes
from lodestar.parity.hard_texts import HARD_PAIRS, HARD_TEXTS, added_token_texts
from lodestar.parity.loaded_file import LoadedFile
from lodestar.parity.mismatch import Difference
from lodestar.parity.probes import pipeline_texts
from lodestar.tokenizer import Tokenizer

Verdict = Literal["identical", "equivalent", "extends", "different", "undecided"]

_LONGEST_DOCUMENT = 2**20
_EVERYDAY = (
    "Hello, world!",
    "The meeting was moved to Thursday, so we don't need the room until then.",
    "It costs $1,250.99, which is 15% more than in 2024.",
    "Dear Anna,\n\nThanks for your note.  I'll call you tomorrow.\n",
    " A line that starts with a space.",
    "def area(r):\n    return 3.14 * r ** 2\n",
    "if (x > 0) {\n\treturn y;\n}",
    "See https://example.org/docs?page=2 or write to help@example.org.",
    "Le café coûte 3 € — “très cher”… 😅",
    "Привет! 你好，世界。 नमस्ते",
)
_MEANINGS = {
    "identical": "the two are the same",
    "equivalent": "proved to give the same ids for every text",
    "extends": "proved to keep every id of A, and to differ only where B finds a new token",
    "different": "this text shows it",
    "undecided": "no proof that they agree, and no text on which they do not",
}
_CHAT_STAGE = "chat_template"
_CHATS_DIFFER = "a conversation gets other ids"

_Searches = list[tuple[str, Iterable[Any]]]


@dataclass(frozen=True, slots=True)
class DiffReport:
    """`witness` is a text that was run on both. In `difference`, `ours` is A and `theirs` is B.

    Where the witness may be owed to special tokens, `special_tokens_aside` has the verdict on the
    ids of texts that hold none, with none added. `everyday` is ordinary text that differs too.
    `documents` of the corpus were run, and `differing_documents` of them got other ids.
    `chat` is the verdict on the chat templates. If only they differ, `witness` is its JSON.
    """

    verdict: Verdict
    witness: str | None
    changes: tuple[str, ...]
    stage: str | None = None
    difference: Difference | None = None
    tried: tuple[str, ...] = ()
    special_tokens_aside: "DiffReport | None" = None
    everyday: str | None = None
    documents: int = 0
    differing_documents: int = 0
    chat: ChatDiff | None = None

    @property
    def meaning(self) -> str:
        """The verdict in words."""
        return _CHATS_DIFFER if self.stage == _CHAT_STAGE else _MEANINGS[self.verdict]

    def sections(self) -> list[tuple[str, Sequence[str]]]:
        """What follows the witness: each title with its lines, if it has any."""
        aside = str(self.special_tokens_aside or "").split("\n")
        share = self.differing_documents / max(self.documents, 1)
        counted = f"{self.differing_documents:,} of {self.documents:,} ({share:.1%})"
        titled: dict[str, Sequence[str]] = {
            "an everyday text that differs": [quoted(self.everyday)] if self.everyday else [],
            "documents of the corpus that differ": [counted] if self.documents else [],
            "with no special tokens, added or in the text": list(filter(None, aside)),
            "chat templates": self.chat.lines() if self.chat else [],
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
    ignore: Iterable[str] = (),
    corpus: Corpus | None = None,
    documents: str = "files",
    field: str | None = None,
    **loading: Any,
) -> DiffReport:
    """Compare the ids and decoding of two tokenizers.

    Saved truncation and padding count, and so do chat templates, unless `ignore` names them
    ("template"). The documents of `corpus` that
    differ are counted, and searched for a witness. Other keyword arguments are those of
    `lodestar.load`, and apply to both.
    """
    ignored = {ignore} if isinstance(ignore, str) else set(ignore)
    if unknown := sorted(ignored - {"truncation", "padding", "template"}):
        raise ValueError(
            f"diff can ignore truncation, padding and template, but not {unknown[0]!r}"
        )
    pages = corpus_pages(corpus, documents, field, _LONGEST_DOCUMENT)
    files = open_each((a, b), loading, lambda source, **given: LoadedFile.open(source, given))
    report = _of_files(files, ignored, pages)
    if "template" in ignored:
        return report
    agree = report.verdict in ("identical", "equivalent")
    chat = diff_chats(files[0].tokenizer, files[1].tokenizer, agree)
    if chat and chat.witness and report.verdict != "different":
        text = json.dumps(chat.witness, ensure_ascii=False)
        return replace(
            report, verdict="different", witness=text, stage=_CHAT_STAGE, difference=None, chat=chat
        )
    return replace(report, chat=chat)


def _of_files(files: Sequence[LoadedFile], ignored: set[str], pages: Iterable[str]) -> DiffReport:
    first, second = (file.tokenizer for file in files)
    if first.spec != second.spec:
        report = _compare(without_ignored(ignored, first), without_ignored(ignored, second), pages)
        return replace(report, changes=tuple(changes(first.spec, second.spec)))
    if _written_alike(*files):
        return DiffReport("identical", None, ())
    return DiffReport("equivalent", None, ("file: the same tokenizer, written in another way",))


def without_ignored(settings: Collection[str], tokenizer: Tokenizer) -> Tokenizer:
    """The tokenizer as `diff` runs it when it ignores these settings."""
    if "truncation" in settings:
        tokenizer = tokenizer.with_truncation(None)
    return tokenizer.with_padding(None) if "padding" in settings else tokenizer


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
        super().__init__(a, b, add_special_tokens=add_special_tokens)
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


def _compare(a: Tokenizer, b: Tokenizer, pages: Iterable[str]) -> DiffReport:
    proofs, inquiry = Proofs(a.spec, b.spec), _Inquiry(a, b)
    if proofs.same_ids and proofs.same_settings:
        return _decide(proofs, inquiry, [])
    total, differing, samples = _survey(inquiry, pages)
    report = _with_settings(_decide(proofs, inquiry, samples), proofs, inquiry)
    report = replace(report, documents=total, differing_documents=differing)
    found = report.difference
    if found is None or found.field != "ids":
        return report
    lines = (line for sample in samples for line in sample.splitlines(keepends=True))
    everyday = filter(inquiry.differs, itertools.chain(_EVERYDAY, lines))
    report = replace(report, everyday=next(everyday, None))
    special = a.spec.special_contents | b.spec.special_contents
    blamed = found.stage == "post_processor" or any(token in found.text for token in special)
    if report.verdict == "different" and blamed:
        return replace(report, special_tokens_aside=_aside(special, a, b, samples))
    return report


def _survey(search: Search, pages: Iterable[str]) -> tuple[int, int, list[str]]:
    """How many documents there are and how many get other ids, and the first of those."""
    total, differing, samples, size = 0, 0, [], 0
    for page in pages:
        total += 1
        if search.differs(page):
            differing += 1
            if size < _LONGEST_DOCUMENT:
                samples.append(page)
                size += len(page)
    return total, differing, samples


def _decide(proofs: Proofs, inquiry: _Inquiry, documents: list[str]) -> DiffReport:
    """The verdict, were truncation and padding the same."""
    look, report = inquiry.look, inquiry.report
    if not (proofs.same_ids or proofs.extends):
        found = look(inquiry.for_ids, _searches(proofs, documents))
        if found := found or look(inquiry.for_pairs, [("pairs", HARD_PAIRS)]):
            return report("different", _among_old_ids(found, proofs, inquiry))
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


def _among_old_ids(found: Difference, proofs: Proofs, search: Search) -> Difference:
    """Where B only adds tokens, a text that gets none of them shows why that is no extension."""
    new = frozenset(proofs.new_tokens.values())
    if not proofs.only_adds or found.field != "ids" or new.isdisjoint(found.theirs or ()):
        return found
    search.excused = new
    better = search.for_ids(text for _, texts in _searches(proofs)[:2] for text in texts)
    search.excused = frozenset()
    return better or found


def _with_settings(report: DiffReport, proofs: Proofs, inquiry: _Inquiry) -> DiffReport:
    """A proof stands only if truncation and padding are the same too."""
    if report.verdict == "different" or proofs.same_settings:
        return report
    units = witness.repeatable_units(proofs.a)
    if found := inquiry.look(inquiry.for_settings, [("long texts, pairs and batches", units)]):
        return inquiry.report("different", found)
    inquiry.in_vain.append("the saved truncation or padding differs; --ignore leaves it out")
    return inquiry.report("undecided")


def _aside(special: frozenset[str], a: Tokenizer, b: Tokenizer, documents: list[str]) -> DiffReport:
    """The verdict on the ids of texts that hold no special token, when none is put in.

    A BOS that only one side adds shows on every text, and would hide any other difference.
    """
    proofs = Proofs(without_special(special, a.spec), without_special(special, b.spec))
    inquiry = _Inquiry(a, b, add_special_tokens=False)
    if proofs.same_ids:
        return _with_settings(inquiry.report("equivalent"), proofs, inquiry)
    holds_one = re.compile("|".join(map(re.escape, filter(None, special))) or "(?!)").search
    searches: _Searches = [
        (name, itertools.filterfalse(holds_one, texts))
        for name, texts in _searches(proofs, documents)
    ]
    found = inquiry.look(inquiry.for_ids, searches)
    return inquiry.report("different" if found else "undecided", found)


def _searches(proofs: Proofs, documents: Iterable[str] = ()) -> _Searches:
    """Where to look for a witness, the likeliest first. No text is made before it is needed."""
    a, b = proofs.given
    redefined = filter(None, map(a.model.vocab.token, proofs.redefined_ids))
    doubts = itertools.chain(proofs.doubts(), redefined)
    aimed = itertools.chain(
        witness.at_versions(a, b),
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
