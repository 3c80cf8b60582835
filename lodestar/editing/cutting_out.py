"""Showing that an added token makes no text longer.

It turns a text `left + token + right` into three, of which the outer ones are split and encoded
anew. That is shown to cost no more than the token saves, for any left and right, behind two kinds
of pre-tokenizer. A token is matched in normalized text, so the normalizer plays no part.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from itertools import pairwise

from lodestar import patterns
from lodestar._util.printable import quoted
from lodestar.editing.rival_spellings import RivalSpellings
from lodestar.oniguruma import finder
from lodestar.reference import added_strings, compile_model, normalize, words
from lodestar.spec import AddedToken, Spec, normalizers
from lodestar.spec import pre_tokenizers as pre
from lodestar.spec.models import BPE, Unigram, WordPiece, affixes_of, has_byte_fallback
from lodestar.spec.steps import ByteLevel, Pattern
from lodestar.tokenizer import Tokenizer
from lodestar.unicode import charset
from lodestar.unicode.byte_alphabet import from_alphabet, to_alphabet

_BY_CLASS = (
    pre.BertPreTokenizer
    | pre.CharDelimiterSplit
    | pre.Digits
    | pre.Punctuation
    | pre.Whitespace
    | pre.WhitespaceSplit
)
_LETTER, _DIGIT, _SPACE = r"\p{L}", r"\p{N}", r"\s"
# By pattern: the last pieces that no text can extend, and the classes whose runs go on unbroken.
_ENDINGS = {
    patterns.GPT2: ("'(?:s|t|re|ve|m|ll|d)", (_LETTER, _DIGIT)),
    patterns.LLAMA3: (r"\p{N}{3}|'(?:s|t|re|ve|m|ll|d)", (_LETTER,)),
    patterns.QWEN2: (r"\p{N}|'(?:s|t|re|ve|m|ll|d)", (_LETTER,)),
    patterns.O200K: (r"\p{N}{3}", ()),
    patterns.TEKKEN: (r"\p{N}", ()),
}
_BEFORE = "the text before it could take more tokens"
_AFTER = "the text after it could take more tokens"

Tokens = Mapping[str, AddedToken]  # by the text that is searched for


def risks(old: Spec, new: Spec) -> Iterator[tuple[str, str]]:
    """Each added token of `new` that is not shown to be harmless, and why. Models are alike."""
    strings, known = added_strings(new), {token.content for token in old.added}
    is_word = charset("added_word", new.version).__contains__
    fresh = [token for token in new.added if token.content not in known]
    forms = {normalize(new.normalizer, token.content): token for token in fresh}
    earlier = {
        kind: {strings[t.id]: t for t in old.added if t.normalized == kind and t.id in strings}
        for kind in (False, True)
    }
    risk = _prover(old, is_word, forms)
    rivals = {kind: _Rivals(tokens, is_word) for kind, tokens in earlier.items()}
    for form, token in forms.items():
        hidden = rivals[token.normalized].hidden_by(strings[token.id])
        if not token.normalized:
            if not (isinstance(new.normalizer, normalizers.BertNormalizer) and _is_apart(form)):
                yield token.content, "it would be cut out before the text is normalized"
            ends = {form.strip()[:1], form.strip()[-1:]}
            hidden = hidden or next((t for t in earlier[True] if t in form or ends & set(t)), "")
        if cause := f"it could hide the added token {quoted(hidden)}" if hidden else risk(form):
            yield token.content, cause


def unproven_signs(spec: Spec) -> list[str]:
    """The signs outside ASCII that open a longer WordPiece token, as ° opens BERT's °c.

    A word can end before one, and what is glued on after it can then take more tokens. No added
    token avoids that, so to refuse it would be to refuse every word on BERT.
    """
    if not isinstance(model := spec.model, WordPiece):
        return []
    bare = (token.removeprefix(model.continuing_subword_prefix) for token in model.vocab)
    firsts, word = {text[0] for text in bare if text[1:]}, charset("added_word", spec.version)
    return sorted(char for char in firsts if not (char.isascii() or char in word))


def _is_apart(form: str) -> bool:
    return form[:1] == form[-1:] == " "


class _Rivals:
    """The added tokens that there are. A match hides those within it, even if it is turned down."""

    def __init__(self, tokens: Tokens, is_word: Callable[[str], bool]) -> None:
        self._tokens, self._is_word = tokens, is_word
        self._index = RivalSpellings(tokens, lambda *_: True)
        self._cleared: set[str] = set()

    def hidden_by(self, form: str) -> str:
        """One whose matches could change, through the new token or a chain of overlaps."""
        pending = [(form, 0)]
        while pending:
            text, first = pending.pop()
            for at in range(first, len(text)):
                for other in self._index.fitting(text[at:]):
                    beside = text[:at][-1:] + text[at + len(other) :][:1]
                    if not at and len(other) > len(text):
                        continue
                    if not (self._tokens[other].single_word and any(map(self._is_word, beside))):
                        return other
                    if other not in self._cleared:
                        self._cleared.add(other)
                        pending.append((other, 1))
        return ""


def _prover(spec: Spec, is_word: Callable[[str], bool], forms: Tokens) -> Callable[[str], str]:
    """From a form to the reason why it could lengthen a text, which is empty if it cannot."""
    model, steps = spec.model, list(pre.steps(spec.pre_tokenizer).values())
    if all(isinstance(step, _BY_CLASS) for step in steps) and not has_byte_fallback(model):
        return (_Greedy if isinstance(model, WordPiece) else _ByClass)(spec, is_word, forms).risk
    match steps:
        case [ByteLevel(False, _, True)]:
            pattern = patterns.GPT2
        case [pre.Split(Pattern(pattern, True), "Isolated", False), ByteLevel(False, _, False)]:
            pass
        case _:
            pattern = ""
    if pattern in _ENDINGS and type(model) is BPE and not any(affixes_of(model)):
        return _ByPattern(model, pattern, is_word, forms).risk
    return lambda _: "the text around it would be split anew, and could take more tokens"


class _ByClass:
    """Two neighbours decide each cut, so only the pieces at the token's two ends can change.

    BPE and WordLevel encode the sides of a place as they do two pieces, unless a token spans it.
    """

    def __init__(self, spec: Spec, is_word: Callable[[str], bool], forms: Tokens) -> None:
        self._spec, self._is_word, self._forms = spec, is_word, forms
        self._vocab = set(spec.model.vocab.keys())
        self._chars = set("".join(self._vocab))
        self._spanned = {pair for token in self._vocab for pair in pairwise(token)}
        self._beside = cache(self._neighbours)

    def risk(self, form: str) -> str:
        if not (pieces := words(None, self._spec.pre_tokenizer, form)):
            return "it would be a token where the text is dropped"
        single_word = self._forms[form].single_word
        before = self._beside("", form[0], single_word)
        return self._risk_among(pieces, before, self._beside(form[-1], "", single_word))

    def _neighbours(self, left: str, right: str, single_word: bool) -> frozenset[str]:
        """The characters that can stand at one end of a match, and in one piece with it."""
        pairs = {c: left + c + right for c in self._chars if not (single_word and self._is_word(c))}
        split = self._spec.pre_tokenizer
        return frozenset(char for char, pair in pairs.items() if words(None, split, pair) == [pair])

    def _risk_among(self, pieces: list[str], before: frozenset[str], after: frozenset[str]) -> str:
        model = self._spec.model
        minds_ends = isinstance(model, Unigram) or (
            isinstance(model, BPE) and any(affixes_of(model))
        )
        if any(minds_ends or (char, pieces[0][0]) in self._spanned for char in before):
            return _BEFORE
        spans = any(minds_ends or (pieces[-1][-1], char) in self._spanned for char in after)
        return _AFTER if spans else ""


class _Greedy(_ByClass):
    """WordPiece. On the left only a token that spans the cut changes; on the right any can.

    A character with no token counts as one, which is no less than its piece then takes.
    """

    def __init__(self, spec: Spec, is_word: Callable[[str], bool], forms: Tokens) -> None:
        super().__init__(spec, is_word, forms)
        assert isinstance(spec.model, WordPiece)
        self._prefix = prefix = spec.model.continuing_subword_prefix
        singles = {mark + char for char in self._chars for mark in ("", prefix)}
        self._spellings = RivalSpellings(self._vocab | singles, self._follows, prefix)
        self._leads, self._openers = cache(self._spanning), cache(self._opening)

    def _risk_among(self, pieces: list[str], before: frozenset[str], after: frozenset[str]) -> str:
        for mark, lead in self._leads(before, pieces[0][0]):
            *closed, last = [(mark, lead + pieces[0]), *(("", piece) for piece in pieces[1:])]
            spare = sum(self._count(*each) for each in closed) - self._count(mark, lead) - 1
            if spare + self._count(*last) < 0:
                return _BEFORE
            if not self._spellings.stays_within(spare, last[1], self._openers(after), last[0]):
                return _AFTER
        return ""

    def _spanning(self, before: frozenset[str], first: str) -> set[tuple[str, str]]:
        """The mark and the text, up to the cut, of each token that the word could begin in."""
        marks = {"", self._prefix if before else ""}
        pairs = [char + first for char in before if (char, first) in self._spanned]
        return {(mark, "") for mark in marks} | {
            (mark, token[len(mark) : at + 1])
            for token in (token for pair in pairs for token in self._vocab if pair in token)
            for at in range(len(token))
            for mark in marks
            if token[at : at + 2] in pairs and token[:at].startswith(mark)
        }

    def _opening(self, after: frozenset[str]) -> list[str]:
        """A character that is in no longer token ends both encodings at one place."""
        bare = (token.removeprefix(self._prefix) for token in self._vocab)
        chars = after.intersection("".join(text for text in bare if text[1:]) + self._prefix)
        chars = chars.difference(unproven_signs(self._spec))
        return [token for token in self._spellings.tokens if token[:1] in chars]

    def _follows(self, last: str, token: str) -> bool:
        text = token[len(self._prefix) :]
        return self._vocab.isdisjoint(last + text[: end + 1] for end in range(len(text)))

    def _count(self, mark: str, text: str) -> int:
        count = 0
        while text:
            ends = (end for end in range(len(text), 1, -1) if mark + text[:end] in self._vocab)
            count, mark, text = count + 1, self._prefix, text[next(ends, 1) :]
        return count


class _ByPattern:
    """Byte-level BPE behind a named pattern, and a token that opens with a letter.

    A piece ends before a space in any case. Another character before the token can join its first
    piece, or be parted from a run of white space. Its last piece is closed, or a run of one class.
    """

    def __init__(
        self, model: BPE, pattern: str, is_word: Callable[[str], bool], forms: Tokens
    ) -> None:
        self._model, self._pattern, self._is_word, self._forms = model, pattern, is_word, forms
        self._whole = compile_model(model)
        self._merged = Tokenizer(Spec(replace(model, ignore_merges=False, dropout=None)))
        self._runs, self._leads = cache(self._spellings), cache(self._joining)
        self._adds_within = cache(self._lead_within)

    def risk(self, form: str) -> str:
        if not _is_all(_LETTER, form.removeprefix(" ")[:1]):
            return _BEFORE
        leads = {""} if form[0] == " " else self._leads(form[0])
        if leads is None:
            return _BEFORE
        leads = leads - {" "} if f" {form}" in self._forms else leads
        return next(filter(None, (self._risk_after(lead, form) for lead in sorted(leads))), "")

    def _risk_after(self, lead: str, form: str) -> str:
        closed, classes = _ENDINGS[self._pattern]
        *inner, last = self._pieces(lead + form)
        spare = sum(map(self._count, inner)) - 1
        most = spare + self._count(last)
        if _is_all(closed, last):
            return "" if self._adds_within(most, lead) else _BEFORE
        kind = next((kind for kind in classes if _is_all(kind, last[-1])), None)
        # These letters could still become a contraction, which ends its piece.
        if not kind or form[-2:].lower() in ("'r", "'v", "'l"):
            return _AFTER
        cost = next((n for n in range(most + 1) if self._adds_within(n, lead)), None)
        if cost is None:
            return _BEFORE
        head = "" if _is_all(kind, last[0]) else last[0]
        if not (runs := self._runs(kind, head)):
            return _AFTER
        openers = (t for t in runs.tokens if not (head and t.startswith(_spelt(head))))
        return "" if runs.stays_within(spare - cost, _spelt(last), openers) else _AFTER

    def _lead_within(self, most: int, lead: str) -> bool:
        """Whether the character before the token adds at most so many to what precedes it."""
        ends_its_run = lead in "\r\n" and self._pattern != patterns.GPT2
        if self._count(lead) > most or ends_its_run or not _is_all(_SPACE, lead):
            return self._count(lead) <= most
        runs = self._runs(_SPACE, "")
        return runs is not None and runs.grows_within(most, _spelt(lead)[::-1])

    def _joining(self, first: str) -> set[str] | None:
        """What can change by standing before this letter. None if a token hides what it is."""
        leads = {"", "'", *charset("white_space").chars()}
        start = _spelt(first)[0]
        for token in (t for t in self._model.vocab if start in t[1:]):
            data = from_alphabet(token) or b""
            for at in (at for at in range(1, len(data)) if token[at] == start):
                leads.add(data[:at].decode(errors="replace")[-1])
        is_hidden = "\ufffd" in leads and self._pattern != patterns.GPT2
        return None if is_hidden else {c for c in leads if not (c and self._is_word(c))}

    def _spellings(self, kind: str, head: str) -> RivalSpellings | None:
        """Of the tokens of a run after `head`; white space backwards. None if merges miss one."""
        texts = {t: (from_alphabet(t) or b"\0").decode(errors="ignore") for t in self._model.vocab}
        chars = {char for char in set("".join(texts.values())) if _is_all(kind, char)}
        tokens = [t for t, text in texts.items() if chars.issuperset(text.removeprefix(head))]
        if self._model.ignore_merges and any(
            _spelt(texts[token]) == token and self._merged.count(token) > 1 for token in tokens
        ):
            return None
        if kind == _SPACE:
            symbols = set(_spelt("".join(charset("white_space").chars())))
            backwards = (token[::-1] for token in tokens if symbols.issuperset(token))
            return RivalSpellings(backwards, lambda a, b: self._follows(b[::-1], a[::-1]))
        return RivalSpellings(tokens, self._follows)

    def _follows(self, last: str, token: str) -> bool:
        vocab = self._model.vocab
        return self._merged.encode(last + token).ids == [vocab[last], vocab[token]]

    def _pieces(self, text: str) -> list[str]:
        return [text[start:end] for start, end in finder(self._pattern, True)(text)]

    def _count(self, text: str) -> int:
        return len(self._whole.tokens(_spelt(text)))


def _is_all(kind: str, text: str) -> bool:
    return finder(f"(?:{kind})+", True)(text) == [(0, len(text))]


def _spelt(text: str) -> str:
    return to_alphabet(text.encode())
