"""Small BPE specs for testing the kernel against the reference."""

from itertools import pairwise

from hypothesis import strategies as st

from lodestar import native
from lodestar._util.joined import JoinedTexts
from lodestar.reference import ReferenceEncoder
from lodestar.spec import Spec
from lodestar.spec.models import BPE
from lodestar.spec.pre_tokenizers import Sequence, Split
from lodestar.spec.steps import ByteLevel, Pattern
from lodestar.spec.vocab import Vocab
from lodestar.unicode.byte_alphabet import ALPHABET, to_alphabet

BYTES_ONLY = ByteLevel(use_regex=False)


def bpe(alphabet, merges, extra=(), **options):
    tokens = dict.fromkeys([*alphabet, *map("".join, merges), *extra])
    return BPE(Vocab({token: at for at, token in enumerate(tokens)}), tuple(merges), **options)


@st.composite
def merge_lists(draw, texts, max_size=30):
    """Merges of neighbours in the texts, so that they fire; in a trainer's order, or shuffled."""
    rows, merges = [list(text) for text in texts if len(text) > 1], []
    for choice in draw(st.lists(st.integers(0, 10**6), max_size=max_size)):
        if not (rows := [row for row in rows if len(row) > 1]):
            break
        row = rows[choice % len(rows)]
        at = choice // len(rows) % (len(row) - 1)
        merges.append((row[at], row[at + 1]))
        row[at : at + 2] = [row[at] + row[at + 1]]
    return draw(st.permutations(merges)) if draw(st.booleans()) else merges


def byte_level(merges=(), pattern=None, behavior="Isolated", invert=False, **options):
    split = [Split(Pattern(pattern, True), behavior, invert)] if pattern else []
    return Spec(bpe(ALPHABET, merges, **options), pre_tokenizer=Sequence((*split, BYTES_ONLY)))


def every_pair(characters):
    """Merges of all pairs of these characters' bytes: where a piece ends then shows in the ids."""
    symbols = sorted(set(to_alphabet(characters.encode())))
    return [(left, right) for left in symbols for right in symbols]


def kernel_encoders(spec):
    """A new encoder for each set of instructions that this processor has, while that is in use."""
    from lodestar.native._kernel import limit_instructions

    best = limit_instructions(2)
    try:
        for level in range(best + 1):
            limit_instructions(level)
            yield native.compile_encoder(spec)
    finally:
        limit_instructions(best)


def rows_of_block(encoder, texts, before=(), after=()):
    block = JoinedTexts.of([text.encode() for text in texts])
    ids, bounds = encoder.flat_block(block, before, after, False)
    return [ids[start:stop].tolist() for start, stop in pairwise(bounds)]


def assert_like_the_reference(spec, *texts, seed=0):
    reference = ReferenceEncoder(spec)
    expected = [reference.tokens(text, seed) for text in texts]
    for kernel in kernel_encoders(spec):
        for text, tokens in zip(texts, expected, strict=True):
            assert kernel.ids(text, seed) == tokens.ids
            assert kernel.ids(text, seed) == tokens.ids  # now from the caches
            assert kernel.tokens(text, seed) == tokens
        if not seed:
            assert rows_of_block(kernel, texts) == [tokens.ids for tokens in expected]
