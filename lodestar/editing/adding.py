"""Adding tokens: words, which make no text longer, and added tokens of the oracle's kind."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from lodestar._util.files import PathLike
from lodestar._util.printable import quoted
from lodestar.checkpoint.roles import is_marker
from lodestar.editing.cutting_out import risks, unproven_signs
from lodestar.editing.numbering import with_added
from lodestar.editing.trial import Trial
from lodestar.editing.whole_words import joinable, joined
from lodestar.reference import added_strings, normalize, words
from lodestar.reference.prefixes import Prefixes
from lodestar.spec import AddedToken, Spec, decoders
from lodestar.spec.pipeline import has_byte_level_model, id_bound, token_ids
from lodestar.spec.steps import ByteLevel
from lodestar.unicode.byte_alphabet import looks_like_bytes

# What shows a line to be a record, in any list and in those with these extensions.
_COLUMNS = re.compile(r"\t")
_RECORD = {".csv": re.compile(r'[\t,;"]'), ".jsonl": re.compile(r'^["{\[]')}


@dataclass(frozen=True)
class Additions:
    """The texts to add, by kind. Those of `anywhere` are cut out of any text that holds them."""

    plain: Sequence[str] = ()
    anywhere: Sequence[str] = ()
    special: Sequence[str] = ()

    @property
    def texts(self) -> tuple[str, ...]:
        return (*self.plain, *self.anywhere, *self.special)

    @property
    def words(self) -> list[str]:
        """The plain texts, less markers such as <think>, which need one id wherever they stand."""
        others = {*self.anywhere, *self.special}
        plain = dict.fromkeys(self.plain)
        return [text for text in plain if text not in others and not is_marker(text)]

    def building_blocks(self, trial: Trial) -> set[int]:
        """The ids that spell these texts, which a pruning must keep."""
        known = token_ids(trial.spec)
        found = {known[text] for text in self.texts if text in known}
        for word, lead in product(self.words, ("", "a ", "(")):
            found.update(trial.ids(lead + word) or ())
        return found

    def applied(self, spec: Spec, engine: str, notes: list[str]) -> Spec:
        """The spec with the new tokens after its largest id. One that it has keeps its id."""
        if asked := self.words:
            spec = _with_words(Trial(spec, engine), asked, notes)
        cut_out = dict.fromkeys(self.texts, False) | dict.fromkeys(self.special, True)
        for word in asked:
            del cut_out[word]
        tokens = [AddedToken(0, text, special=special) for text, special in cut_out.items()]
        return _with_entries(spec, tokens, notes)


def _with_entries(spec: Spec, tokens: Sequence[AddedToken], notes: list[str]) -> Spec:
    """The spec with these added tokens, whose ids and `normalized` are settled here."""
    if not tokens:
        return spec
    ids, next_id = token_ids(spec), id_bound(spec)
    added = {token.content: token for token in spec.added}
    searched = set(added_strings(spec).values())
    raw = [token for token in spec.added if not token.normalized]
    cuts = Prefixes([token.content for token in (*raw, *(t for t in tokens if t.special))])
    for token in tokens:
        text = token.content
        if text in added and token.special:
            added[text] = replace(added[text], special=True)
        elif text in added:
            notes.append(f"{quoted(text)} is an added token already, and is left as it is.")
        else:
            _refuse_garbled(spec, text)
            # As in the oracle, plain tokens are matched after the normalizer. Under a Prepend
            # normalizer that is also what keeps the spaces around them.
            form = "" if token.special else normalize(spec.normalizer, text)
            is_cut_first = any(next(cuts.at(text, at), "") for at in range(len(text)))
            normalized = bool(form) and form not in searched and not is_cut_first
            if token.single_word and form[:1] == form[-1:] == " ":
                # BERT sets each Chinese character apart, with spaces that decoding would keep.
                token, normalized = replace(token, single_word=False), False
            added[text] = replace(token, id=ids.get(text, next_id), normalized=normalized)
            searched.add(form)
            next_id += text not in ids
    return with_added(spec, added.values())


def _refuse_garbled(spec: Spec, text: str) -> None:
    reads_bytes = any(isinstance(step, ByteLevel) for step in decoders.steps(spec.decoder).values())
    if reads_bytes and not has_byte_level_model(spec) and looks_like_bytes(text):
        raise ValueError(
            f"cannot add {quoted(text)}: it would have to be an added token, whose characters the "
            "ByteLevel decoder would read as bytes and garble. Use ASCII, or --add each word alone."
        )


def _with_words(old: Trial, asked: list[str], notes: list[str]) -> Spec:
    """By the model where it sees a word whole, and otherwise by added tokens."""
    missing = [word for word in asked if not all(_forms(old, word).values())]
    if whole := sorted(set(asked).difference(missing)):
        more = f" and {len(whole) - 1:,} more" if whole[1:] else ""
        notes.append(f"One token already, and left so: {quoted(whole[0])}{more}.")
    can_join = joinable(old.spec)
    pieces = [piece for word in missing for piece in _whole_pieces(old, word, can_join)]
    new = with_pieces = old.of(joined(old.spec, pieces))
    for place in (0, -1):
        forms = dict(list(_forms(new, word).items())[place] for word in missing)
        wanted = {normalize(old.spec.normalizer, f): f for f, at in forms.items() if not at}
        # The oracle lets no single word follow a letter, so one with its space cannot be that.
        tokens = [AddedToken(0, f, single_word=not f[0].isspace()) for f in wanted.values()]
        new = new.of(_with_entries(new.spec, tokens, notes))
    for word in missing:
        _check_forms(old, new, word)
    if new is not with_pieces:
        for text, cause in risks(with_pieces.spec, new.spec):
            raise _unfit(text.strip() or text, cause)
        if signs := " ".join(unproven_signs(new.spec)):
            notes.append(f"Text can grow only where a new word runs straight into one of: {signs}")
    return new.spec


def _forms(trial: Trial, word: str) -> dict[str, list[int]]:
    """The word alone and after a space, each with its id if it is one token."""
    alone = trial.ids(word) or []
    forms = {word: alone}
    if word == word.strip():
        twice = trial.ids(f"{word} {word}") or []
        forms[f" {word}"] = twice[len(alone) :] if twice[: len(alone)] == alone else []
    is_whole = len(alone) != 1 or alone[0] in trial.added or not trial.drops(word)
    return {
        form: ids if len(ids) == 1 and trial.unknown not in ids and is_whole else []
        for form, ids in forms.items()
    }


def _whole_pieces(trial: Trial, word: str, can_join: Callable[[str], bool]) -> Iterator[str]:
    """The word as the model sees it alone, after a space and after a sign, if it can join that."""
    spec = trial.spec
    if trial.added.intersection(trial.ids(word) or ()):
        return
    for head, gap in ("", ""), ("a", "" if word[0].isspace() else " "), ("(", ""):
        start = "".join(words(spec.normalizer, spec.pre_tokenizer, head))
        pieces = words(spec.normalizer, spec.pre_tokenizer, head + gap + word)
        if pieces and pieces[0].startswith(start):
            pieces = list(filter(None, [pieces[0].removeprefix(start), *pieces[1:]]))
        if len(pieces) == 1 and can_join(pieces[0]):
            yield pieces[0]
        elif not head:
            return


def _check_forms(old: Trial, new: Trial, word: str) -> None:
    earlier = _forms(old, word)
    for form, after in _forms(new, word).items():
        if not after:
            raise _unfit(word, f"{quoted(form)} would not be one token")
        if earlier[form] not in ([], after):
            raise _unfit(word, f"{quoted(form)}, which is one token, would get another id")


def _unfit(word: str, cause: str) -> ValueError:
    return ValueError(
        f"cannot add {quoted(word)} as a word: this tokenizer's model cannot safely join it, and "
        f"with an added token {cause}. Add its parts one by one, or take that cost with "
        "--add-anywhere."
    )


def read_words(path: PathLike) -> list[str]:
    """A file's words: one a line, or a JSON array. Space around a line is taken for a slip."""
    try:
        text = Path(path).expanduser().read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: byte {error.start:,} is not UTF-8. Save it as UTF-8.") from None
    if "\0" in text:
        raise ValueError(f"{path} holds a null byte, as UTF-16 does. Save it as UTF-8.")
    suffix = Path(path).suffix.lower()
    if not (words := _array(path, text) if suffix == ".json" else _lines(path, text, suffix)):
        raise ValueError(f"{path} holds no token. Write one on each line.")
    return words


def _array(path: PathLike, text: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(words := json.loads(text), list) and all(type(w) is str for w in words):
            return words
    raise ValueError(f"{path} is no JSON array of strings. Give one, or a word on each line.")


def _lines(path: PathLike, text: str, suffix: str) -> list[str]:
    lines = [line.strip() for line in text.split("\n")]
    for number, line in enumerate(lines, 1):
        if _RECORD.get(suffix, _COLUMNS).search(line):
            raise ValueError(
                f"{path}, line {number:,}: {quoted(line)} may be one word, or a record that holds "
                "one. Write the words alone, one a line, in a .txt file or as a .json array."
            )
    return list(filter(None, lines))
