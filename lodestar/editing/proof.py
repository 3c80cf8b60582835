"""Trying an edit's result, as loaded from its own bytes, against what it was made from."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain

from lodestar._util.printable import quoted
from lodestar.audit.subject import PROBES, ids_or_none
from lodestar.parity.probes import evenly
from lodestar.spec.models import BPE, WordLevel, WordPiece, unk_id_of
from lodestar.spec.views import token_ids
from lodestar.tokenizer import Tokenizer

_TOKENS_TRIED = 5000
_UNCOVERED = "the vocabulary lacks one of its characters as a token for that place in a word."


def prove(
    old: Tokenizer,
    new: Tokenizer,
    id_map: Mapping[int, int],
    requested: Collection[str],
    documents: Iterable[str],
) -> int:
    """Raise ValueError if the edit broke a promise; else give the number of texts tried.

    Every kept token has its mapped id. A text whose tokens are all kept, and that holds no new
    one, has the mapped ids. A text that came back exactly still does. Neither tokenizer may
    truncate, pad or drop out.
    """
    new_ids = token_ids(new.spec)
    for token, at in token_ids(old.spec).items():
        if at in id_map and new_ids.get(token) != id_map[at]:
            raise broken(f"{quoted(token)} does not have the id that the map gives")
    reached = set()
    for text in requested:
        ids = ids_or_none(new, text) or []
        if len(ids) != 1 and new_ids.get(text) not in ids:
            raise broken(f"{quoted(text)} does not encode as one token")
        reached.update(ids)
    familiar = set(id_map.values()) - reached - _newly_merged(old, new)
    texts = dict.fromkeys(chain(PROBES, documents, _token_texts(old)))
    for text in texts:
        _compare(old, new, text, id_map, familiar)
    return len(texts)


def _newly_merged(old: Tokenizer, new: Tokenizer) -> set[int]:
    """The tokens that new merges make, some of which may be old ones."""
    before, after = old.spec.model, new.spec.model
    if not (isinstance(before, BPE) and isinstance(after, BPE)) or before == after:
        return set()
    skip = len(after.continuing_subword_prefix or "")
    return {after.vocab[a + b[skip:]] for a, b in set(after.merges).difference(before.merges)}


def _token_texts(tokenizer: Tokenizer) -> Iterator[str]:
    ids = token_ids(tokenizer.spec)
    for token in evenly(list(ids), _TOKENS_TRIED):
        yield tokenizer.token_bytes(ids[token]).decode(errors="ignore")


def _compare(
    old: Tokenizer, new: Tokenizer, text: str, id_map: Mapping[int, int], familiar: set[int]
) -> None:
    if (before := ids_or_none(old, text, special=True)) is None:
        return
    if (after := ids_or_none(new, text, special=True)) is None:
        raise broken(f"{quoted(text)} no longer encodes, as {_UNCOVERED}")
    mapped = [id_map.get(at) for at in before]
    if mapped == after:
        return
    model = old.spec.model
    # With fewer tokens, WordPiece's greedy search can get through a word that it once failed on.
    is_greedy = isinstance(model, WordPiece) and model.vocab.get(model.unk_token) in before
    if None not in mapped and familiar.issuperset(after) and not is_greedy:
        raise broken(f"{quoted(text)} gets other tokens, though all of its own were kept")
    if isinstance(model, WordLevel) or old.spec.decoder is None:
        return
    # Spaces may shift around a new added token; the audit of the result reports that.
    if _round_trip(old, text) != text:
        return
    if (back := _round_trip(new, text)) is None:
        raise broken(f"{quoted(text)} no longer decodes{_cause(new, text)}")
    if _squeezed(back) != _squeezed(text):
        raise broken(f"{quoted(text)} comes back as {quoted(back)}{_cause(new, text)}")


def _round_trip(tokenizer: Tokenizer, text: str) -> str | None:
    try:
        return tokenizer.decode(ids_or_none(tokenizer, text) or (), skip_special_tokens=False)
    except ValueError:
        return None


def _cause(new: Tokenizer, text: str) -> str:
    """Which part of the tokenizer loses a text, now that it is cut into other tokens."""
    encoding = new.encode(text, add_special_tokens=False)
    tokens = quoted(" ".join(encoding.tokens), 80)
    if unk_id_of(new.spec.model) in encoding.ids or len("".join(encoding.tokens)) < len(text):
        return f". Its tokens become {tokens}, as {_UNCOVERED}"
    return f". Its tokens become {tokens}, which the decoder does not put together. Mend it first."


def _squeezed(text: str) -> str:
    return "".join(text.split())


def broken(promise: str) -> ValueError:
    """The error for a result that must not be written."""
    return ValueError(f"nothing was written, because the result fails its own check: {promise}")
