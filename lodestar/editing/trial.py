"""Trying an edit's result, as loaded from its own bytes, against what it was made from."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain

from lodestar._util.printable import quoted
from lodestar.audit.audited import PROBES, ids_or_none
from lodestar.parity.probes import evenly
from lodestar.reference import compile_model, words
from lodestar.spec import Spec
from lodestar.spec.models import BPE, WordLevel, WordPiece, affixes_of, unk_id_of
from lodestar.spec.pipeline import token_ids, without_settings
from lodestar.tokenizer import Tokenizer

_TOKENS_TRIED = 5000
_UNCOVERED = "the vocabulary lacks one of its characters as a token for that place in a word."


class Trial:
    """A spec to try texts on, with no truncation, padding or dropout. A failure gives None."""

    def __init__(self, spec: Spec, engine: str) -> None:
        self.spec, self._engine = spec, engine
        self.unknown = unk_id_of(spec.model)
        self.added = {token.id for token in spec.added} - {self.unknown}

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(without_settings(self.spec), engine=self._engine)

    def of(self, spec: Spec) -> "Trial":
        """The trial of a later state of the spec."""
        return self if spec is self.spec else Trial(spec, self._engine)

    def ids(self, text: str, *, special: bool = False) -> list[int] | None:
        return ids_or_none(self.tokenizer, text, special=special)

    def text(self, ids: list[int] | None) -> str | None:
        try:
            return self.tokenizer.decode(ids or (), skip_special_tokens=False)
        except ValueError:
            return None

    def drops(self, text: str) -> bool:
        """Whether the model passes over characters of a text that holds no added token."""
        pieces = words(self.spec.normalizer, self.spec.pre_tokenizer, text)
        tokens = self.tokenizer.encode(text, add_special_tokens=False).tokens
        return len("".join(tokens)) < len("".join(pieces))

    def token_texts(self, most: int | None = None) -> Iterator[str]:
        """What each token, or an even sample of them, stands for in the middle of a text."""
        ids = token_ids(self.spec)
        for token in evenly(list(ids), most or len(ids)):
            yield self.tokenizer.token_bytes(ids[token]).decode(errors="ignore")


def spellings(old: Trial, new: Spec) -> dict[int, list[int]]:
    """By the id of each token that only `new` has, the old ids that stood for its text."""
    known, added = token_ids(old.spec), {token.content for token in new.added}
    fresh = sorted((at, token) for token, at in token_ids(new).items() if token not in known)
    of_model = _model_spellings(old.spec, new, [token for _, token in fresh if token not in added])
    return {at: old.ids(token) or [] if token in added else of_model[token] for at, token in fresh}


def _model_spellings(old: Spec, new: Spec, tokens: list[str]) -> dict[str, list[int]]:
    """These may be parts of characters, so the old model alone is asked.

    It would take each for a whole word. Where affixes tell words apart, the merges are followed.
    """
    if not tokens:
        return {}
    model, (prefix, suffix) = compile_model(without_settings(old).model), affixes_of(old.model)
    merges = new.model.merges if isinstance(new.model, BPE) and (prefix or suffix) else ()
    halves = {a + b[len(prefix) :]: (a, b) for a, b in merges}
    found = {token: [at] for token, at in token_ids(old).items()}
    for token in tokens:
        found[token] = [at for half in halves.get(token, ()) for at in found.get(half, ())]
        with suppress(ValueError):  # It has an unknown character, and there is no unknown token.
            found[token] = found[token] or model.ids(
                token.removeprefix(prefix).removesuffix(suffix)
            )
    return found


def prove(
    old: Trial,
    new: Trial,
    id_map: Mapping[int, int],
    requested: Collection[str],
    documents: Iterable[str],
    is_recut: Callable[[str], bool] | None = None,
) -> int:
    """Raise ValueError if the edit broke a promise; else give the number of texts tried.

    A text whose tokens are all kept, and that holds no new one, has the mapped ids. A text that
    came back exactly still does. That alone is asked of one that `is_recut` on purpose.
    """
    new_ids, reached = token_ids(new.spec), set[int]()
    for text in requested:
        ids = new.ids(text) or []
        if len(ids) != 1 and new_ids.get(text) not in ids:
            raise broken(f"{quoted(text)} does not encode as one token")
        reached.update(ids, *((new.ids(lead + text) or [])[-1:] for lead in ("a ", "(")))
    familiar = set(id_map.values()) - reached - _newly_merged(old.spec, new.spec)
    texts = dict.fromkeys(chain(PROBES, documents, old.token_texts(_TOKENS_TRIED)))
    for text in texts:
        if fault := _fault(
            old, new, text, id_map, set() if is_recut and is_recut(text) else familiar
        ):
            raise broken(fault)
    return len(texts)


def _newly_merged(old: Spec, new: Spec) -> set[int]:
    """The tokens that new merges make, some of which may be old ones."""
    before, after = old.model, new.model
    if not (isinstance(before, BPE) and isinstance(after, BPE)) or before == after:
        return set()
    skip = len(after.continuing_subword_prefix or "")
    return {after.vocab[a + b[skip:]] for a, b in set(after.merges).difference(before.merges)}


def missed(old: Trial, new: Trial, id_map: Mapping[int, int], documents: list[str]) -> set[int]:
    """The removed ids that texts cannot do without, as when a decoder cannot join their parts."""
    familiar = set(id_map.values())

    def spoilt(most: int | None) -> Iterator[str]:
        texts = chain(PROBES, documents, old.token_texts(most))
        return (text for text in texts if _fault(old, new, text, id_map, familiar))

    if next(spoilt(_TOKENS_TRIED), None) is None:
        return set()
    return {at for text in spoilt(None) for at in old.ids(text) or ()} - id_map.keys()


def _fault(
    old: Trial, new: Trial, text: str, id_map: Mapping[int, int], familiar: set[int]
) -> str | None:
    if (before := old.ids(text, special=True)) is None:
        return None
    if (after := new.ids(text, special=True)) is None:
        return f"{quoted(text)} no longer encodes, as {_UNCOVERED}"
    mapped = [id_map.get(at) for at in before]
    if mapped == after:
        return None
    model = old.spec.model
    # With fewer tokens, WordPiece's greedy search can get through a word that it once failed on.
    is_greedy = isinstance(model, WordPiece) and old.unknown in before
    if None not in mapped and familiar.issuperset(after) and not is_greedy:
        return f"{quoted(text)} gets other tokens, though all of its own were kept"
    if isinstance(model, WordLevel) or old.spec.decoder is None or old.text(old.ids(text)) != text:
        return None
    if (back := new.text(new.ids(text))) is None:
        return f"{quoted(text)} no longer decodes{_cause(new, text)}"
    # Spaces may shift around a new added token; the audit of the result reports that.
    if "".join(back.split()) != "".join(text.split()):
        return f"{quoted(text)} comes back as {quoted(back)}{_cause(new, text)}"
    return None


def _cause(new: Trial, text: str) -> str:
    """Which part of the tokenizer loses a text, now that it is cut into other tokens."""
    encoding = new.tokenizer.encode(text, add_special_tokens=False)
    tokens = quoted(" ".join(encoding.tokens), 80)
    if new.unknown in encoding.ids or new.drops(text):
        return f". Its tokens become {tokens}, as {_UNCOVERED}"
    return f". Its tokens become {tokens}, which the decoder does not put together. Mend it first."


def broken(promise: str) -> ValueError:
    """The error for a result that must not be written."""
    return ValueError(f"nothing was written, because the result fails its own check: {promise}")
