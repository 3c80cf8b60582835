"""Adding tokens so that each encodes to one id and decodes to itself."""

from collections.abc import Sequence
from dataclasses import replace

from lodestar._util.printable import quoted
from lodestar.audit.round_trip_rules import looks_like_bytes
from lodestar.audit.subject import ids_or_none
from lodestar.editing.numbering import with_added
from lodestar.reference import added_strings, normalize, words
from lodestar.reference.prefixes import Prefixes
from lodestar.spec import AddedToken, Spec, decoders
from lodestar.spec.common import ByteLevel
from lodestar.spec.models import BPE, unk_id_of
from lodestar.spec.views import id_bound, token_ids, without_settings
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer import Tokenizer


def add_tokens(
    spec: Spec, plain: Sequence[str], special: Sequence[str], engine: str, notes: list[str]
) -> Spec:
    """The spec with these tokens after its largest id; one that it has already keeps its id."""
    wanted = dict.fromkeys(plain, False) | dict.fromkeys(special, True)
    reads_bytes = any(isinstance(step, ByteLevel) for step in decoders.steps(spec.decoder).values())
    garbled = [text for text in wanted if reads_bytes and looks_like_bytes(text)]
    for text in garbled:
        if wanted.pop(text):
            raise _would_garble(text, "a special token must be an added token")
    spec = _with_entries(spec, wanted, engine, notes)
    if garbled:
        notes.append(
            f"Reached by new merges, since as added tokens they would decode as other bytes: "
            f"{len(garbled):,}, from {quoted(garbled[0])}."
        )
        spec = _with_merges(spec, garbled, engine)
    return spec


def _with_entries(spec: Spec, wanted: dict[str, bool], engine: str, notes: list[str]) -> Spec:
    ids, next_id = token_ids(spec), id_bound(spec)
    added = {token.content: token for token in spec.added}
    searched = set(added_strings(spec).values())
    before = Tokenizer(without_settings(spec), engine=engine)
    raw = [*(t.content for t in spec.added if not t.normalized), *filter(wanted.get, wanted)]
    cuts = Prefixes(raw)

    def holds_raw_token(text: str) -> bool:
        """Such a token is cut out first, and the normalized pass never sees the whole."""
        return any(next(cuts.at(text, at), "") for at in range(len(text)))

    for text, special in wanted.items():
        if text in added and special:
            added[text] = replace(added[text], special=True)
        elif text in added or (text in ids and not special and _is_one_token(before, text)):
            notes.append(f"{quoted(text)} is one token already, and is left as it is.")
        elif text in ids:
            added[text] = AddedToken(ids[text], text, special=special)
        else:
            # As in the oracle, plain tokens are matched after the normalizer. Under a Prepend
            # normalizer that is also what keeps the spaces around them.
            form = "" if special else normalize(spec.normalizer, text)
            normalized = bool(form) and form not in searched and not holds_raw_token(text)
            added[text] = AddedToken(next_id, text, normalized=normalized, special=special)
            searched.add(form)
            next_id += 1
    return with_added(spec, added.values())


def _is_one_token(tokenizer: Tokenizer, text: str) -> bool:
    ids = ids_or_none(tokenizer, text) or []
    return len(ids) == 1 and tokenizer.decode(ids).strip() == text.strip()


def _with_merges(spec: Spec, texts: list[str], engine: str) -> Spec:
    """Join the pieces of each word, alone and after a space, with merges that rank last."""
    model = spec.model
    if not isinstance(model, BPE) or model.continuing_subword_prefix:
        raise _would_garble(texts[0], "this model cannot reach it by merges")
    pending, whole = [], Tokenizer(without_settings(spec), engine=engine)
    added = {token.id for token in spec.added} - {unk_id_of(model)}
    for text in texts:
        if len(ids := ids_or_none(whole, text) or []) > 1 and not added.isdisjoint(ids):
            raise _would_garble(text, "merges cannot reach it, since an added token cuts it")
        forms = [words(spec.normalizer, spec.pre_tokenizer, lead + text) for lead in ("", " ")]
        if len(forms[0]) != 1:
            raise _would_garble(text, "merges cannot reach it, since the pre-tokenizer cuts it")
        pending += [form[0] for form in forms if len(form) == 1]
    vocab, merges, next_id = token_ids(spec), list(model.merges), id_bound(spec)
    while pairs := _first_pairs(model, pending, engine):
        for pair in pairs:
            if vocab.setdefault("".join(pair), next_id) == next_id:
                next_id += 1
        merges += pairs
        model = replace(model, vocab=Vocab(vocab), merges=tuple(merges))
    return replace(spec, model=model)


def _first_pairs(model: BPE, pieces: list[str], engine: str) -> list[tuple[str, str]]:
    """The first two tokens of each piece that is not yet one."""
    alone = Tokenizer(without_settings(Spec(model)), engine=engine)
    encoded = (alone.encode(piece).tokens for piece in pieces)
    return list(dict.fromkeys((each[0], each[1]) for each in encoded if len(each) > 1))


def _would_garble(text: str, cause: str) -> ValueError:
    return ValueError(
        f"cannot add {quoted(text)}: as an added token the ByteLevel decoder would read its "
        f"characters as bytes and garble it, and {cause}. Use ASCII, or add each word alone."
    )
