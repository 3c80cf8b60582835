"""A text on which two sides disagree: cutting it down, naming the stage, and putting it in words.

Stages go by their keys in the file.
"""

import itertools
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import regex

from lodestar._util.printable import quoted, visible
from lodestar.parity.cases import Case, Outcome
from lodestar.parity.probes import TokenSpeller
from lodestar.reference import ReferenceEncoder, normalize
from lodestar.spec import AddedToken, Spec
from lodestar.spec.models import WordLevel, affixes_of, unk_id_of
from lodestar.spec.normalizers import NormalForm
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer import Tokenizer
from lodestar.unicode import charset, step_map

_AROUND = 8

_MOST_ROUNDS = 60
_ALL_SUBSTRINGS_UP_TO = 16
_ALL_DELETIONS_UP_TO = 512
_MOST_LINES = 200

_Pieces = list[str | tuple[str]]


@dataclass(frozen=True, slots=True)
class Difference:
    """A text on which the two sides disagree.

    `ours` and `theirs` are the values of `field`, which is "ids" unless the ids agree. A side
    that failed has None, and its message is in `error`. `position` is the first place at which
    they differ, and `tokens` names each side's token there. `batched_with` is the other text of a
    batch, where it takes one to show the difference. `cause` is set if it is known.
    """

    text: str
    ours: Any
    theirs: Any
    stage: str
    field: str = "ids"
    add_special_tokens: bool = True
    pair: str | None = None
    position: int = 0
    tokens: tuple[str | None, str | None] = (None, None)
    error: str | None = None
    batched_with: str | None = None
    cause: str | None = None

    def lines(self, names: tuple[str, str] = ("ours", "theirs")) -> list[str]:
        """The difference in words, with these names for the two sides."""
        pair = "" if self.pair is None else f" paired with {quoted(self.pair)}"
        if self.batched_with is not None:
            pair = f" in a batch with {quoted(self.batched_with)}"
        manner = "" if self.add_special_tokens else " (without special tokens)"
        found = [f"{quoted(self.text)}{pair}{manner}", f"  stage: {self.stage}"]
        found += [f"  cause: {self.cause}"] if self.cause else []
        if len(self.text) <= _AROUND and not visible(self.text).isascii():
            # Look-alikes and combining marks cannot be told by eye.
            found[0] += "  " + " ".join(f"U+{ord(char):04X}" for char in self.text)
        for name, value, token in zip(names, (self.ours, self.theirs), self.tokens, strict=True):
            label = f"  {name + ':':<{max(map(len, names)) + 1}}"
            there = "" if token is None else f"; token {self.position} is {quoted(token, 40)}"
            found.append(f"{label} {self._excerpt(value)}{there}")
        return found

    def _excerpt(self, value: Any) -> str:
        if value is None:
            return f"fails: {visible((self.error or 'no result')[:200])}"
        reach = _AROUND * (5 if isinstance(value, str) else 1)
        start, end = max(self.position - reach, 0), self.position + reach
        part = (
            quoted(value[start:end]) if isinstance(value, str) else visible(str(value[start:end]))
        )
        return f"{self.field} {'… ' * (start > 0)}{part}{' …' * (end < len(value))}"


def difference(
    case: Case,
    outcomes: tuple[Outcome, Outcome],
    field: str,
    stage: str,
    names: Sequence[Tokenizer],
) -> Difference:
    """`names` are the tokenizers that name each side's ids, where the side has not."""
    ours, theirs = (outcome.get(field) for outcome in outcomes)
    at = first_mismatch(ours or (), theirs or ())
    first, second = (
        None if field.startswith("decoded") else _token(outcome, at, tokenizer)
        for outcome, tokenizer in zip(outcomes, names, strict=True)
    )
    error = outcomes[0].get("error") or outcomes[1].get("error")
    special = case.add_special_tokens
    return Difference(
        case.text,
        ours,
        theirs,
        stage,
        field,
        special,
        case.pair,
        at,
        (first, second),
        error,
        case.batched_with,
    )


def first_mismatch(ours: Sequence[object], theirs: Sequence[object]) -> int:
    """The first index at which two sequences differ, or at which one has ended."""
    unequal = (at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    return next(unequal, min(len(ours), len(theirs)))


def _token(outcome: Outcome, at: int, tokenizer: Tokenizer) -> str | None:
    ids, tokens = outcome.get("ids", ()), outcome.get("tokens", ())
    if at < len(tokens):
        return str(tokens[at])
    return tokenizer.id_to_token(ids[at]) if at < len(ids) and 0 <= ids[at] < 2**32 else None


def shrink(cases: Sequence[Case], differ: Callable[[list[Case]], list[bool]]) -> list[Case]:
    """Shorter cases that `differ` still holds for; from a short one no character can be removed.

    All candidates of a round go to `differ` at once, since it may have to start a program.
    """
    done: list[Case] = []
    active = list(dict.fromkeys(cases))
    for _ in range(_MOST_ROUNDS):
        if not active:
            break
        options = {
            case: [case._replace(text=text) for text in sorted(set(_cuts(case.text)), key=_order)]
            for case in active
        }
        asked = list(dict.fromkeys(option for listed in options.values() for option in listed))
        verdicts = dict(zip(asked, differ(asked) if asked else [], strict=True))
        best = {case: next(filter(verdicts.get, options[case]), None) for case in active}
        done += [case for case in active if best[case] is None]
        active = [case for case in dict.fromkeys(best.values()) if case and case not in done]
    return sorted(
        {*done, *active}, key=lambda case: (_order(case.text), not case.add_special_tokens)
    )


def _order(text: str) -> tuple[int, str]:
    return len(text), text


def _cuts(text: str) -> Iterator[str]:
    size = len(text)
    if not size:
        return
    yield ""
    if size <= _ALL_SUBSTRINGS_UP_TO:
        spans = ((start, end) for end in range(size + 1) for start in range(end))
        yield from (text[start:end] for start, end in spans if end - start < size)
    if "\n" in text:
        yield from text.split("\n")[:_MOST_LINES]
    for halvings in range(1, size.bit_length()):
        step = size >> halvings
        yield from (text[step:], text[:-step])
        if halvings <= 4:
            for start in range(0, size, step):
                yield from (text[start : start + step], text[:start] + text[start + step :])
    if size <= _ALL_DELETIONS_UP_TO:
        yield from (text[:at] + text[at + 1 :] for at in range(size))


def traced_stage(a: Spec, b: Spec, text: str) -> str:
    """Where two known pipelines, which give this text other ids, stop agreeing for good."""
    try:
        (raw_a, normal_a, cut_a, final_a), (raw_b, normal_b, cut_b, final_b) = (
            _pieces(spec, text) for spec in (a, b)
        )
    except ValueError:
        return "pre_tokenizer" if a.pre_tokenizer != b.pre_tokenizer else "added_tokens"
    if final_a == final_b:
        ids_a, ids_b = ({token.content: token.id for token in spec.added} for spec in (a, b))
        added = [piece[0] for piece in final_a if isinstance(piece, tuple)]
        return "added_tokens" if any(ids_a[each] != ids_b[each] for each in added) else "model"
    if cut_a == cut_b:
        return "pre_tokenizer"
    return "normalizer" if raw_a == raw_b and normal_a != normal_b else "added_tokens"


def _pieces(spec: Spec, text: str) -> list[_Pieces]:
    """The pieces after each kind of stage; an added token is its content, in a tuple."""
    tokens = [token.content for token in spec.added]
    vocab = Vocab.numbered(["", *tokens])
    added = tuple(AddedToken(**vars(token)) for token in spec.added_tokens)  # An alias gets an id.
    numbered = replace(spec, model=WordLevel(vocab, ""), added_tokens=added)
    trace = ReferenceEncoder(numbered).trace(text)
    after: dict[str, _Pieces] = {}
    for stage in trace.stages:
        after[stage.kind] = [
            piece.text if piece.added_id is None else (tokens[piece.added_id - 1],)
            for piece in stage.pieces
        ]
    raw, cut = after["added_tokens"], after["normalized_added_tokens"]
    return [raw, after.get("normalizer", raw), cut, after.get("pre_tokenizer", cut)]


def inferred_stage(tokenizer: Tokenizer, text: str, theirs: list[int]) -> str:
    """The likeliest stage, when only the other side's ids (without special tokens) are known."""
    spec, ours = tokenizer.spec, tokenizer.encode(text, add_special_tokens=False)
    speller, unknown = TokenSpeller(spec), unk_id_of(spec.model)
    added = {token.id for token in spec.added} - {unknown}
    our_added, their_added = ([i for i in ids if i in added] for ids in (ours.ids, theirs))
    if our_added != their_added:
        return "added_tokens"
    mine, other = (
        [
            speller.data(tokenizer.id_to_token(each) or "") if 0 <= each < 2**32 else b""
            for each in ids
        ]
        for ids in (ours.ids, theirs)
    )
    whole, their_whole = b"".join(mine), b"".join(other)
    if whole == their_whole:
        return "pre_tokenizer" if _cut_otherwise(spec, ours.word_ids, mine, other) else "model"
    if whole.split() == their_whole.split() and our_added:
        return "added_tokens"
    if b"".join(whole.split()) == b"".join(their_whole.split()) and spec.pre_tokenizer:
        return "normalizer" if _rewrites(spec, text) else "pre_tokenizer"
    if _rewrites(spec, text):
        return "normalizer"
    rare = [char for char in text if not char.isascii()]
    if spec.pre_tokenizer and any(c.isspace() or unicodedata.category(c)[0] in "PS" for c in rare):
        return "pre_tokenizer"
    if spec.normalizer and rare:
        return "normalizer"
    return "normalizer" if spec.normalizer and whole.strip() == their_whole.strip() else "model"


def _rewrites(spec: Spec, text: str) -> bool:
    """Whether the normalizer does more to the text than escape its spaces."""
    return TokenSpeller(spec).data(normalize(spec.normalizer, text)).strip() != (
        TokenSpeller(spec).data(text).strip()
    )


def _cut_otherwise(
    spec: Spec, word_ids: list[int | None], mine: list[bytes], other: list[bytes]
) -> bool:
    """Whether a token of theirs spans two of our pieces, or they cut between kinds of character."""
    ends, their_ends = (list(itertools.accumulate(map(len, side))) for side in (mine, other))
    words = zip(ends, word_ids, word_ids[1:], strict=False)
    if {end for end, word, following in words if word != following} - set(their_ends):
        return True
    if spec.pre_tokenizer is None:
        return False
    if ends == their_ends:
        return bool(affixes_of(spec.model)[0])
    whole = b"".join(mine)
    for end in set(their_ends) - set(ends):
        before = whole[:end].decode(errors="replace")[-1:]
        after = whole[end:].decode(errors="replace")[:1]
        kinds = {unicodedata.category(char)[0] for char in before + after}
        within_word = (before == " " and after.isalpha()) or "\ufffd" in before + after
        if not within_word and (len(kinds) > 1 or kinds == {"N"}):
            return True
    return False


@lru_cache(maxsize=2**14)
def depends_on_unicode_version(char: str) -> bool:
    """Whether the oracle's tables, which are of several ages, and newer ones disagree about it."""
    if char.isascii() or regex.match(r"\p{Cn}", char):
        return False
    category = unicodedata.category(char)
    classes = {"mark": "M", "punctuation": "P", "bert_accent": "Mn"}
    return (
        category == "Cn"
        or any(
            (char in charset(name)) != category.startswith(kind) for name, kind in classes.items()
        )
        or (category == "Cf" and char not in charset("bert_removed"))
        or normalize(NormalForm("NFKD"), char) != unicodedata.normalize("NFKD", char)
        or bool(step_map("combining_class")(char)) != bool(unicodedata.combining(char))
    )
