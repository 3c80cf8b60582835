"""Where the kernel's own ways, its caches, tables and piecewise work, could let it down."""

import random
import resource
from contextlib import suppress
from dataclasses import replace
from itertools import count

import psutil
import pytest

from lodestar import native, patterns
from lodestar.reference import ReferenceEncoder
from lodestar.spec import AddedToken, Spec
from lodestar.spec.models import BPE
from lodestar.spec.pre_tokenizers import Sequence, Split
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Replace
from lodestar.spec.vocab import Vocab
from tests.support.bpe_specs import BYTES_ONLY, assert_like_the_reference, bpe, byte_level
from tests.support.capped import capped


def test_ids_are_right_after_memory_runs_out_wherever_the_cache_grows():
    rng = random.Random(0)
    words = [" " + "".join(rng.choices("abcdefgh", k=14)) for _ in range(60_000)]
    texts = ["".join(words[at : at + 100]) for at in range(0, len(words), 100)]

    def starved():
        encoder, failures, ballast = native.compile_encoder(byte_level([], patterns.GPT2)), 0, []
        encoder.count(texts[0], 0)
        space, usual = psutil.Process().memory_info().vms, resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (space, usual[1]))
        with suppress(MemoryError):
            while True:
                ballast.append(bytes(2**16))  # Takes up what the allocator has in reserve.
        for text in texts:
            while True:
                resource.setrlimit(resource.RLIMIT_AS, (space + (failures + 1) * 2**18, usual[1]))
                with suppress(MemoryError):
                    encoder.count(text, 0)
                    break
                failures += 1
        resource.setrlimit(resource.RLIMIT_AS, usual)
        return failures > 0, all(encoder.ids(text) == list(text.encode()) for text in texts)

    assert capped(starved) == (True, True)


def test_merges_that_are_chosen_to_collide_load_in_linear_time():
    """Their keys share a few buckets, and are multiples of a size of libstdc++'s hash tables."""
    unscramble = pow(0x9E3779B97F4A7C15, -1, 2**40)
    pairs = [divmod(85_229 * step * unscramble % 2**40, 2**20) for step in range(1, 85_000)]
    vocab = {f"{half},": half for pair in pairs for half in pair}
    merges = [(f"{left},", f"{right},") for left, right in pairs]
    free = (number for number in count() if f"{number}," not in vocab)
    vocab |= dict(zip(map("".join, merges), free, strict=False))
    spec = Spec(BPE(Vocab(vocab), tuple(merges)))
    assert capped(lambda: native.compile_encoder(spec).engine, cpu_seconds=3) == "kernel"


@pytest.mark.parametrize("last", [(), (Split(Pattern("a", False)),)], ids=["pieces", "chunks"])
def test_pieces_between_normalized_tokens_share_the_room_to_grow(last):
    steps = Sequence((*[BYTES_ONLY] * 15, *last))
    spec = Spec(bpe("a", []), (AddedToken(1, "|", normalized=True),), pre_tokenizer=steps)
    assert_like_the_reference(spec, "é|é")
    kernel = native.compile_encoder(spec)
    for call in (ReferenceEncoder(spec).ids, kernel.ids, kernel.tokens):
        with pytest.raises(ValueError, match="multiply this text"):
            call("é|" * 40)


@pytest.mark.parametrize("pre_tokenizer", [ByteLevel(), Metaspace(split=True)])
def test_a_normalizer_and_a_cached_pre_tokenizer_share_the_growth_limit(pre_tokenizer):
    """The normalizer stays within the limit, and only the longer text passes it afterwards."""
    spaces = Replace(Pattern("a", False), " " * 999 + "b")
    spec = replace(byte_level([], patterns.GPT2), normalizer=spaces, pre_tokenizer=pre_tokenizer)
    kernel, reference = native.compile_encoder(spec), ReferenceEncoder(spec)
    assert kernel.ids("aa") == reference.ids("aa")
    for call in reference.ids, kernel.ids, kernel.tokens:
        with pytest.raises(ValueError, match="multiply this text"):
            call("a" * 600)
