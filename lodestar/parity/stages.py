"""Naming the stage at which two tokenizers part ways. Stages go by their keys in the file."""

import itertools
import unicodedata
from dataclasses import replace

from lodestar.parity.spelling import Speller
from lodestar.reference import ReferenceEncoder, normalize
from lodestar.spec import Spec
from lodestar.spec.models import WordLevel, unk_id_of
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer import Tokenizer

_Pieces = list[str | tuple[str]]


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
    trace = ReferenceEncoder(replace(spec, model=WordLevel(vocab, ""))).trace(text)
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
    speller, unknown = Speller(spec), unk_id_of(spec.model)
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
    return Speller(spec).data(normalize(spec.normalizer, text)).strip() != (
        Speller(spec).data(text).strip()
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
        return bool(getattr(spec.model, "continuing_subword_prefix", None))
    whole = b"".join(mine)
    for end in set(their_ends) - set(ends):
        before = whole[:end].decode(errors="replace")[-1:]
        after = whole[end:].decode(errors="replace")[:1]
        kinds = {unicodedata.category(char)[0] for char in before + after}
        within_word = (before == " " and after.isalpha()) or "\ufffd" in before + after
        if not within_word and (len(kinds) > 1 or kinds == {"N"}):
            return True
    return False
