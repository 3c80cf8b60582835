import random

import numpy as np
import pytest

from lodestar import native, patterns
from tests.support.bpe_specs import assert_like_the_reference, byte_level, every_pair


@pytest.mark.parametrize("length", [1, 8, 12, 13, 15, 16, 17, 64, 65, 1024, 1025])
def test_texts_that_differ_only_at_their_end_are_told_apart(length):
    words = ["\0" * (length - 1) + last for last in ("", "\0", "\1", "\0\0")]
    doubled = [("Ā" * size, "Ā" * size) for size in (1, 2, 4, 8)] + [("Ā" * 8, "Ā" * 4)]
    spec = byte_level([*doubled, *every_pair("\1a")], patterns.GPT2)
    assert_like_the_reference(spec, "a".join(words * 8))


@pytest.mark.parametrize(("length", "count"), [(6, 600_000), (60, 80_000)])
def test_ids_stay_right_while_the_cache_grows_fills_and_drops_words(length, count):
    rng = np.random.default_rng(0)
    encoder = native.compile_encoder(byte_level([], patterns.GPT2))
    words = rng.integers(97, 123, (count, length), dtype=np.uint8)
    for _ in range(3):
        words[count // 3 :] = rng.integers(97, 123, words[count // 3 :].shape, dtype=np.uint8)
        words[:, 0] = 32
        data = np.concatenate([words.ravel(), *[words[:1000].ravel()] * 30])
        ids, _ = encoder.flat([data.tobytes().decode()], [], [], 1)
        assert np.array_equal(ids, data)  # With no merges, a byte's id is the byte.


@pytest.mark.parametrize("length", [9, 16, 17, 32, 33, 48, 64])
def test_texts_that_differ_in_any_one_byte_are_told_apart(length):
    words = [
        f" {'a' * at}{letter}".ljust(length, "a") for at in range(length - 1) for letter in "bc"
    ]
    assert_like_the_reference(byte_level([("a", "a")], patterns.GPT2), "".join(words * 2))


def test_common_and_rare_words_mixed():
    rng = random.Random(0)
    words = [" " + "".join(rng.choices("abc", k=rng.randrange(1, 20))) for _ in range(400)]
    merges = [*every_pair("abc "), ("Ġa", "b"), ("Ġb", "cc"), ("ab", "ab")]
    text = "".join(rng.choices(words, [1 / rank for rank in range(1, 401)], k=5000))
    assert_like_the_reference(byte_level(merges, patterns.GPT2), text)


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_new_chunks_of_several_pieces(ignore_merges):
    rng = random.Random(0)
    words = ["".join(rng.choices("12", k=rng.randrange(1, 14))) + " ab" for _ in range(300)]
    whole = ["121", "222", "Ġab"]  # No merge makes these.
    spec = byte_level(every_pair("12"), patterns.LLAMA3, extra=whole, ignore_merges=ignore_merges)
    assert_like_the_reference(spec, " ".join(words), words[0])
