"""Proofs that two models give the same ids for every piece that they can be shown."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

from lodestar.equivalence.merge_proof import merge_doubts
from lodestar.equivalence.pieces import Pieces
from lodestar.parity.descriptions import options, rescored
from lodestar.parity.merges import MergeTable
from lodestar.spec.models import (
    BPE,
    BYTE_TOKENS,
    Model,
    Unigram,
    WordPiece,
    affixes_of,
    has_byte_fallback,
    starts_from_characters,
    unk_id_of,
    unk_token_of,
)
from lodestar.spec.spelling import missing_fallback, missing_symbols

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
    def shares_ids(self) -> bool:
        """Whether two tokens have one id. The lemmas go by strings, and merges by ids."""
        return len(set(self.ids.values())) < len(self.ids)

    @cached_property
    def stand_ins(self) -> set[str]:
        """The tokens that come out for text that they do not spell."""
        found = set(BYTE_TOKENS) if has_byte_fallback(self.model) else set()
        return found if (unknown := unk_token_of(self.model)) is None else found | {unknown}

    @cached_property
    def merges_stand_ins(self) -> bool:
        """Whether a merge takes a stand-in. The lemmas on merges assume that none does."""
        stand_ins = self.stand_ins
        return bool(stand_ins) and not all(map(stand_ins.isdisjoint, self.table.ranks))

    @cached_property
    def has_every_symbol(self) -> bool:
        """Whether pieces are bytes, and each is a token with and without each affix."""
        return self.pieces.only_bytes and not missing_symbols(self.ids, *affixes_of(self.model))

    @cached_property
    def spells_everything(self) -> bool:
        """Whether BPE has a symbol or byte tokens for every character that it can meet."""
        return self.has_every_symbol or not missing_fallback(self.model)

    @cached_property
    def drops(self) -> bool:
        """Whether BPE may leave a character out, so that those on either side become neighbours."""
        model = self.model
        return isinstance(model, BPE) and model.unk_token is None and not self.spells_everything

    @property
    def may_fail(self) -> bool:
        """Whether a piece may need an unknown token that the model does not have."""
        if isinstance(self.model, BPE) and (self.drops or self.spells_everything):
            return False
        return unk_id_of(self.model) is None

    def never_emits(self, token: str) -> bool:
        """Whether no text makes the model give this token, or even make it on the way.

        A token that is no stand-in needs its characters in one piece: side by side, or scattered
        if the model drops some. In BPE it also has to be looked up whole or come about by merges,
        which can be told only without dropout and without merges of stand-ins.
        """
        if token in self.stand_ins or self.shares_ids:
            return False
        if not isinstance(self.model, BPE):
            return not self.pieces.may_contain(token)
        if self.merges_stand_ins or self.model.dropout:
            return False
        if self.looks_up and self.pieces.may_be_piece(token):
            return False
        made = self.table.comes_about(token)
        return not (made and self.pieces.may_contain(token, scattered=self.drops))

    def settings(self) -> dict[str, object]:
        """The options that can bear on ids, but for `ignore_merges`.

        Unigram's least score is one of them, since it sets the cost of an unknown character.
        """
        model, found = self.model, options(self.model)
        if isinstance(model, Unigram):
            found["unknown_score"] = min(model.scores, default=0)
        if not isinstance(model, WordPiece):
            found.pop("ignore_merges", None)
            for name in ("dropout", "continuing_subword_prefix", "end_of_word_suffix"):
                found[name] = found.get(name) or None
        return found

    def settings_in_force(self) -> dict[str, object]:
        """The settings, without those that no character can need.

        Byte fallback is idle with no byte tokens or no missing symbol. The unknown token is idle
        if everything is spelled, and `fuse_unk` also if there is no such token.
        """
        found = self.settings()
        if self.ids.keys().isdisjoint(BYTE_TOKENS):
            found["byte_fallback"] = False
        if isinstance(self.model, BPE):
            if self.has_every_symbol:
                found["byte_fallback"] = False
            if self.spells_everything or self.model.unk_token is None:
                found["unk_token"] = found["fuse_unk"] = None
        return found


def model_doubts(a: Side, b: Side, new: frozenset[str] = frozenset()) -> Iterator[str]:
    """Tokens on which the models may differ; none is a proof, if both are shown the same pieces.

    It takes one kind of model, which starts from characters; the same id for each token that
    either can give; the same settings in force; and then what that kind needs. Pieces for which
    `b` gives one of the `new` tokens, which `a` must lack, are left out of it.
    """
    comparable = (
        starts_from_characters(a.model) and not (a.shares_ids or b.shares_ids)
    ) or a.model == b.model
    if type(a.model) is not type(b.model) or not comparable:
        yield UNPROVEN
        return
    if a.ids != b.ids:
        yield from (token for token, old in a.ids.items() if b.ids.get(token, old) != old)
        yield from (token for token in a.ids if token not in b.ids and not a.never_emits(token))
        only_b = (token for token in b.ids if token not in a.ids and token not in new)
        yield from (token for token in only_b if not b.never_emits(token))
    if a.settings() != b.settings() and a.settings_in_force() != b.settings_in_force():
        yield UNPROVEN
    if isinstance(a.model, Unigram):
        yield from _unigram_doubts(a, b)
    elif isinstance(b.model, WordPiece) and new and not _never_stuck(a, b.model):
        yield UNPROVEN
    elif isinstance(a.model, BPE):
        yield from _bpe_doubts(a, b, new)


def _unigram_doubts(a: Side, b: Side) -> Iterator[str]:
    """A score counts only if a piece can hold its token, given the same least score.

    New pieces only raise the best score up to each place, so a best path that takes none is the
    old one.
    """
    assert isinstance(a.model, Unigram) and isinstance(b.model, Unigram)
    return filter(a.pieces.may_contain, rescored(a.model, b.model))


def _bpe_doubts(a: Side, b: Side, new: frozenset[str]) -> Iterator[str]:
    """The merges must agree on every run of symbols that can be put to them.

    This assumes no dropout and no merge of a stand-in. If a new token can only go into another
    new one, a piece that ends with none never met the merges that make them. `ignore_merges` is
    idle if the merges make each token that can be a piece; with affixes, they make another.
    """
    assert isinstance(a.model, BPE) and isinstance(b.model, BPE)
    if a.model.merges == b.model.merges and a.looks_up == b.looks_up and not new:
        return
    if a.model.dropout or a.merges_stand_ins or b.merges_stand_ins:
        yield UNPROVEN
    table = b.table
    if new:
        kept = [pair for pair in b.model.merges if table.join(*pair) not in new]
        yield from (table.join(*pair) for pair in kept if not new.isdisjoint(pair))
        table = MergeTable(replace(b.model, merges=kept))
    yield from merge_doubts(a.table, table, partial(_may_be_merged, a, b))
    if a.looks_up != b.looks_up:
        merging = table if a.looks_up else a.table
        plain = not any(affixes_of(a.model))
        for token in filter(None, a.ids):
            if not (plain and merging.comes_about(token)) and a.pieces.may_be_piece(token):
                yield token


def _may_be_merged(a: Side, b: Side, run: str) -> bool:
    """Whether these symbols may stand side by side in a piece that goes to the merges.

    A piece that both look up does not go there. Where a character can be dropped, the symbols
    need not have been neighbours, nor all of the piece.
    """
    if a.drops or b.drops:
        return a.pieces.may_contain(run, scattered=True)
    looked_up = a.looks_up and b.looks_up and run in a.ids and run in b.ids
    return a.pieces.may_contain(run) and not (looked_up and a.pieces.only_whole(run))


def _never_stuck(a: Side, longer: WordPiece) -> bool:
    """Whether, in a word that `a` knows, what follows any match can be matched in its turn.

    Otherwise a new, longer match can make the word unknown, which shows no new id. The limit on
    a word's length is a setting, and so the same on both sides.
    """
    prefix = longer.continuing_subword_prefix
    for token in a.ids:
        inner = token[1:] if not token.startswith(prefix) else token.removeprefix(prefix)
        if not all(prefix + char in longer.vocab for char in inner) and a.pieces.may_contain(token):
            return False
    # A word may also begin with the prefix's own characters.
    return all(prefix + char in longer.vocab for char in prefix[1:])
