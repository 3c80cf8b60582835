"""Tiny random pipelines: whatever is accepted lengthens no short text, as the oracle encodes it."""

import random
from itertools import product

import pytest
import tokenizers
from tokenizers import AddedToken, Regex, models
from tokenizers import pre_tokenizers as pre

import lodestar
from lodestar import patterns
from lodestar.editing.adding import Additions
from lodestar.formats.tokenizer_json.writer import to_json

ROUNDS = 25


def strings(draws, chars, count):
    drawn = ("".join(draws.choices(chars, k=draws.randint(2, 3))) for _ in range(count))
    return [*chars, *dict.fromkeys(drawn)]


def numbered(tokens):
    return {token: at for at, token in enumerate(dict.fromkeys(tokens))}


def word_piece(draws, chars):
    later = ("##" + text for text in strings(draws, chars, draws.randint(0, 9)))
    tokens = ["?", *strings(draws, chars, draws.randint(0, 5)), *later]
    return models.WordPiece(numbered(tokens), unk_token="?")


def word_level(draws, chars):
    return models.WordLevel(numbered(["?", *strings(draws, chars, 6)]), "?")


def bpe(draws, chars):
    tokens, merges = list(chars), {}
    for _ in range(draws.randint(1, 12)):
        pair = tuple(draws.choices(tokens, k=2))
        merges[pair] = tokens.append("".join(pair))
    return models.BPE(numbered(tokens), list(merges), ignore_merges=draws.random() < 0.3)


def unigram(draws, chars):
    step = draws.choice([1, 0.1])  # Both make many ties, of which the second are rounded.
    pieces = [(text, -step * draws.randint(1, 4)) for text in strings(draws, chars, 14)]
    return models.Unigram([("?", 0.0), *pieces], 0)


def in_bytes(pattern):
    split = pre.Split(Regex(pattern), "isolated")
    return pre.Sequence([split, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


BY_CLASS = "ab+ ", "ab+", "ab+"
BY_PATTERN = "s1' \n", "s1'ĠĊ", "sss11' "
# The model, the pre-tokenizer, and the characters of texts, of tokens and of words.
CASES = {
    "wordpiece at spaces": (word_piece, pre.WhitespaceSplit(), *BY_CLASS),
    "wordpiece as BERT": (word_piece, pre.BertPreTokenizer(), "ab-° ", "ab-", "aab-"),
    "wordpiece at signs": (word_piece, pre.Punctuation("merged_with_next"), "ab+ ", "ab+ ", "ab+"),
    "wordlevel": (word_level, pre.WhitespaceSplit(), *BY_CLASS),
    "bpe at signs": (bpe, pre.Sequence([pre.WhitespaceSplit(), pre.Digits()]), "a1+ ", "a1+", "a1"),
    "unigram at words": (unigram, pre.Whitespace(), *BY_CLASS),
    "unigram as T5": (unigram, pre.Metaspace(), "ab ", "ab▁", "ab"),
    "gpt2": (bpe, pre.ByteLevel(add_prefix_space=False), *BY_PATTERN),
    **{
        name: (bpe, in_bytes(patterns.NAMED[name]), *BY_PATTERN)
        for name in ("llama3", "qwen2", "tekken", "o200k")
    },
}


def counts(tokenizer, texts):
    """None for a text with something unknown."""
    unknown = tokenizer.token_to_id("?")
    encodings = tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    return [None if unknown in (ids := each.ids) else len(ids) for each in encodings]


@pytest.mark.parametrize("name", CASES)
def test_no_text_around_an_accepted_word_is_longer(name):
    model, cutting, text_chars, token_chars, word_chars = CASES[name]
    sides = ["".join(each) for size in range(5) for each in product(text_chars, repeat=size)]
    around = [(a, b) for a, b in product(sides, sides) if len(a + b) <= 4]
    draws, changed = random.Random(name), 0
    for _ in range(ROUNDS):
        old = tokenizers.Tokenizer(model(draws, token_chars))
        old.pre_tokenizer = cutting
        word, other = ("".join(draws.choices(word_chars, k=draws.randint(2, 4))) for _ in "12")
        if draws.random() < 0.3:
            old.add_tokens([AddedToken(other, single_word=draws.random() < 0.7)])
        spec = lodestar.loads(old.to_str()).spec
        try:
            edited = Additions([word]).applied(spec, "reference", [])
        except ValueError as error:
            if "--add-anywhere" not in str(error):
                raise
            continue
        changed += edited != spec
        new = tokenizers.Tokenizer.from_str(to_json(edited))
        assert counts(new, [word]) == [1]
        texts = [left + word + right for left, right in around]
        for text, before, after in zip(texts, counts(old, texts), counts(new, texts), strict=True):
            assert before is None or (after or 0) <= before, (text, word, old.to_str())
    assert changed
