"""Proofs that two models give the same ids for every piece that they can be shown."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from lodestar.equivalence.merge_proof import merge_doubts
from lodestar.equivalence.pieces import Pieces
from lodestar.parity.descriptions import options, rescored
from lodestar.parity.merges import MergeTable
from lodestar.spec.graphemes import GraphemeBPE
from lodestar.spec.models import (
    BPE,
    BYTE_TOKENS,
    Model,
    Unigram,
    WordPiece,
    affixes_of,
    unk_token_of,
)
from lodestar.unicode.byte_alphabet import ALPHABET
from lodestar.unicode.utf8 import UTF8_BYTES

# A doubt that is about no token in particular.
UNPROVEN = ""


class Side:
    """A model, and what can be put to it."""

    def __init__(self, model: Model, pieces: Pieces) -> None:
        self.model, self.pieces = model, pieces
        self.ids = dict(model.vocab.items())
        self.looks_up = isinstance(model, BPE) and model.ignore_merges

    @cached_property
    def table(self) -> MergeTable:
        assert isinstance(self.model, BPE)
        return MergeTable(self.model)

    @cached_property
    def stand_ins(self) -> set[str]:
        """The tokens that come out for text that they do not spell."""
        model = self.model
        found = set(BYTE_TOKENS) if getattr(model, "byte_fallback", False) else set()
        return found if (unknown := unk_token_of(model)) is None else found | {unknown}

    @cached_property
    def merges_stand_ins(self) -> bool:
        """Whether a merge takes a stand-in, which puts it beyond what `merges` reasons about."""
        stand_ins = self.stand_ins
        return bool(stand_ins) and not all(map(stand_ins.isdisjoint, self.table.ranks))

    def never_emits(self, token: str) -> bool:
        """Whether no text makes the model give this token, or even make it on the way."""
        if token in self.stand_ins:
            return False
        if not isinstance(self.model, BPE):
            return not self.pieces.may_contain(token)
        if self.merges_stand_ins or self.model.dropout:
            return False
        if self.looks_up and self.pieces.may_be_piece(token):
            return False
        return not (self.table.comes_about(token) and self.pieces.may_contain(token))

    def settings(self) -> dict[str, object]:
        """The options that can bear on ids, but for `ignore_merges`."""
        model, found = self.model, options(self.model)
        if isinstance(model, Unigram):
            found["unknown_score"] = min(model.scores, default=0)
        if not isinstance(model, WordPiece):
            found.pop("ignore_merges", None)
            for name in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
                found[name] = found.get(name) or None
        return found

    def settings_in_force(self) -> dict[str, object]:
        """The settings, without those on unknown symbols that this vocabulary never meets."""
        found = self.settings()
        if self.ids.keys().isdisjoint(BYTE_TOKENS):
            found["byte_fallback"] = False
        if not isinstance(model := self.model, BPE):
            return found
        prefix, suffix = affixes_of(model)
        covered = self.pieces.only_bytes and all(
            head + ALPHABET[byte] + tail in self.ids
            for byte in UTF8_BYTES
            for head in ("", prefix)
            for tail in ("", suffix)
        )
        falls_back = model.byte_fallback and all(
            BYTE_TOKENS[byte] in self.ids
            or (byte < 0x80 and chr(byte) in self.ids and not prefix + suffix)
            for byte in UTF8_BYTES
        )
        if covered:
            found["byte_fallback"] = False
        if covered or falls_back or model.unk_token is None:
            found["unk_token"] = found["fuse_unk"] = None
        return found


def model_doubts(a: Side, b: Side, new: frozenset[str] = frozenset()) -> Iterator[str]:
    """Tokens on which the models may differ; none is a proof.

    Pieces for which `b` gives one of the `new` tokens, which `a` must lack, are left out of it.
    """
    # What follows reasons from characters, and a GraphemeBPE starts from syllables.
    by_syllables = isinstance(a.model, GraphemeBPE) and a.model != b.model
    if type(a.model) is not type(b.model) or by_syllables:
        yield UNPROVEN
        return
    if a.ids != b.ids:
        yield from (token for token, old in a.ids.items() if b.ids.get(token, old) != old)
        yield from (token for token in a.ids if token not in b.ids and not a.never_emits(token))
        only_b = (token for token in b.ids if token not in a.ids and token not in new)
        yield from (token for token in only_b if not b.never_emits(token))
    if a.settings() != b.settings() and a.settings_in_force() != b.settings_in_force():
        yield UNPROVEN
    if isinstance(a.model, Unigram) and isinstance(b.model, Unigram):
        yield from filter(a.pieces.may_contain, rescored(a.model, b.model))
    elif isinstance(b.model, WordPiece) and new and not _never_stuck(a, b.model):
        yield UNPROVEN
    elif isinstance(a.model, BPE) and isinstance(b.model, BPE):
        yield from _bpe_doubts(a, b, new)


def _bpe_doubts(a: Side, b: Side, new: frozenset[str]) -> Iterator[str]:
    assert isinstance(a.model, BPE) and isinstance(b.model, BPE)
    if a.model.merges == b.model.merges and a.looks_up == b.looks_up and not new:
        return
    if a.model.dropout or a.merges_stand_ins or b.merges_stand_ins:
        yield UNPROVEN
    table = b.table
    if new:
        # A new token stays to the end, or goes into another new token.
        kept = [pair for pair in b.model.merges if table.join(*pair) not in new]
        yield from (table.join(*pair) for pair in kept if not new.isdisjoint(pair))
        table = MergeTable(replace(b.model, merges=kept))

    def possible(run: str) -> bool:
        looked_up = a.looks_up and b.looks_up and run in a.ids and run in b.ids
        return a.pieces.may_contain(run) and not (looked_up and a.pieces.only_whole(run))

    yield from merge_doubts(a.table, table, possible)
    if a.looks_up != b.looks_up:
        merging = table if a.looks_up else a.table
        plain = not any(affixes_of(a.model))
        for token in a.ids:
            if (
                token
                and not (plain and merging.comes_about(token))
                and a.pieces.may_be_piece(token)
            ):
                yield token


def _never_stuck(a: Side, longer: WordPiece) -> bool:
    """Whether, in a word that `a` knows, what follows any match can be matched in its turn."""
    prefix = longer.continuing_subword_prefix
    for token in a.ids:
        inner = token[1:] if not token.startswith(prefix) else token.removeprefix(prefix)
        if not all(prefix + char in longer.vocab for char in inner) and a.pieces.may_contain(token):
            return False
    # A word may also begin with the prefix's own characters.
    return all(prefix + char in longer.vocab for char in prefix[1:])
