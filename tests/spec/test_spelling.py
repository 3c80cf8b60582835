"""The facts that follow from how a pipeline spells text."""

from dataclasses import replace

import pytest

from lodestar import Tokenizer
from lodestar.spec import Spec, normalizers, pre_tokenizers
from lodestar.spec.models import BPE, BYTE_TOKENS, WordPiece
from lodestar.spec.spelling import (
    SpaceMark,
    fitting_decoder,
    missing_fallback,
    missing_symbols,
    space_mark,
)
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Replace
from lodestar.spec.vocab import Vocab
from lodestar.unicode.byte_alphabet import ALPHABET

ESCAPE = Replace(Pattern(" ", False), "_")
PREPENDED = normalizers.Sequence((normalizers.Prepend("_"), ESCAPE))
FIRST = Metaspace("_", "first")
WORDS = pre_tokenizers.WhitespaceSplit()
WITH_ENDS = [*ALPHABET, *(char + "</w>" for char in ALPHABET)]


def bpe(tokens, **options):
    return BPE(Vocab.numbered(tokens), (), **options)


@pytest.mark.parametrize(
    ("normalizer", "pre_tokenizer", "mark"),
    [
        (None, ByteLevel(), None),
        (Replace(Pattern(" ", False), ""), None, None),
        (ESCAPE, None, SpaceMark("_", "never")),
        (PREPENDED, None, SpaceMark("_", "always")),
        (None, FIRST, SpaceMark("_", "first", FIRST)),
        (ESCAPE, FIRST, SpaceMark("_", "first", FIRST)),
    ],
)
def test_the_space_mark_is_found_in_either_spelling(normalizer, pre_tokenizer, mark):
    assert space_mark(Spec(bpe("a"), (), normalizer, pre_tokenizer)) == mark


@pytest.mark.parametrize(
    ("model", "normalizer", "pre_tokenizer"),
    [
        (bpe("aé "), None, None),
        (bpe(ALPHABET), None, ByteLevel()),
        (bpe("aé_"), ESCAPE, None),
        (bpe("aé_"), None, FIRST),
        (bpe(["_", *BYTE_TOKENS], byte_fallback=True), PREPENDED, None),
        (bpe(["_", *BYTE_TOKENS], byte_fallback=True), None, FIRST),
        (bpe(["a", "a$", "é$"], end_of_word_suffix="$"), None, WORDS),
        (bpe(WITH_ENDS, end_of_word_suffix="</w>"), None, ByteLevel()),
        (WordPiece(Vocab.numbered(["[UNK]", "a", "##é"])), None, WORDS),
    ],
)
def test_the_fitting_decoder_gives_the_text_back(model, normalizer, pre_tokenizer):
    spec = Spec(model, (), normalizer, pre_tokenizer)
    tok = Tokenizer(replace(spec, decoder=fitting_decoder(spec)))
    assert tok.decode(tok.encode("aé a").ids) == "aé a"


def test_only_bytes_that_text_can_hold_are_missed():
    assert missing_symbols(set(ALPHABET) - {"a", ALPHABET[0xC0], ALPHABET[0xFF]}) == [ord("a")]
    assert missing_symbols({*ALPHABET, *(c + "$" for c in ALPHABET[1:])}, suffix="$") == [0]


def test_an_ascii_token_stands_in_for_its_byte_unless_there_is_an_affix():
    tokens = ["a", *(token for token in BYTE_TOKENS if token not in ("<0x61>", "<0x80>", "<0xFF>"))]
    assert missing_fallback(bpe(tokens, byte_fallback=True)) == [0x80]
    assert missing_fallback(bpe(tokens, byte_fallback=True, end_of_word_suffix="$")) == [0x61, 0x80]
    assert len(missing_fallback(bpe(tokens))) == 242
