import random
from dataclasses import replace
from itertools import accumulate, chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar import native, patterns
from lodestar.reference import ReferenceEncoder
from lodestar.spec import AddedToken, Spec
from lodestar.spec.models import WordLevel
from lodestar.spec.normalizers import NormalForm
from lodestar.spec.pre_tokenizers import Sequence, Split, WhitespaceSplit
from lodestar.spec.steps import Metaspace, Pattern
from lodestar.spec.vocab import Vocab
from tests.support.bpe_specs import bpe, byte_level, every_pair, kernel_encoders, rows_of_block

MERGES = [("▁", "a"), ("a", "b"), ("é", "é"), ("▁a", "b")]
SPECS = {
    "pattern": byte_level(every_pair("abé "), patterns.GPT2),
    "normal form": replace(
        byte_level(every_pair("abé \n"), patterns.LLAMA3),
        added_tokens=(AddedToken(999, "<s>"),),
        normalizer=NormalForm("NFC"),
    ),
    "junctions": Spec(
        bpe("ab▁é?", MERGES, unk_token="?"),
        (AddedToken(9, "<s>"),),
        pre_tokenizer=Metaspace(prepend_scheme="first", split=False),
    ),
    "one chunk": Spec(
        bpe("ab▁é?", MERGES, unk_token="?"),
        pre_tokenizer=Sequence((Metaspace(split=False), Split(Pattern("#", False), "Isolated"))),
    ),
    "python": byte_level(every_pair("abé "), r"(\w+)\1|\s"),
}


def texts_of(count, seed):
    rng = random.Random(seed)
    parts = ["a", "b", " ", " ab", "é", "中", "😀", "<s>", "\n"]
    return ["".join(rng.choices(parts, k=rng.randrange(60))) for _ in range(count)]


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("name", SPECS)
def test_flat_is_each_text_framed_in_order(name, threads):
    texts, reference = texts_of(50, 0), ReferenceEncoder(SPECS[name])
    rows = [[7, *reference.ids(text), 8, 9] for text in texts] * 80
    ids, bounds = native.compile_encoder(SPECS[name]).flat(texts * 80, [7], [8, 9], threads)
    assert ids.tolist() == list(chain.from_iterable(rows))
    assert bounds.tolist() == list(accumulate(map(len, rows), initial=0))


ODD_TEXTS = {"empty": "", "added": "<s>", "composed": "e\u0301", "long": "a " * 3000}


@pytest.mark.parametrize("odd", ODD_TEXTS.values(), ids=ODD_TEXTS)
@pytest.mark.parametrize("name", SPECS)
def test_a_block_of_several_jobs_is_each_text_framed_in_order(name, odd):
    texts = [text.replace("<s>", "") for text in texts_of(50, 2)]
    reference = ReferenceEncoder(SPECS[name])
    rows = {text: [7, *reference.ids(text), 8] for text in [*texts, odd]}
    texts = [*texts * 40, odd, *texts * 40]
    for encoder in kernel_encoders(SPECS[name]):
        assert rows_of_block(encoder, texts, [7], [8]) == [*map(rows.get, texts)]


@settings(max_examples=60)
@given(st.lists(st.lists(st.sampled_from([*"ab é\ne\u0301'", "<", "s>"]), max_size=5).map("".join)))
def test_no_text_of_a_block_sees_its_neighbours(texts):
    spec = SPECS["normal form"]
    expected = list(map(ReferenceEncoder(spec).ids, texts))
    for encoder in kernel_encoders(spec):
        assert rows_of_block(encoder, texts) == expected


@pytest.mark.parametrize("name", ["pattern", "junctions", "one chunk"])
def test_one_long_text_is_shared_among_threads(name):
    texts = ["a b", "".join(texts_of(300, 1)).replace("<s>", "") * 100, "", "é"]
    encoder = native.compile_encoder(SPECS[name])
    ids, _ = encoder.flat(texts, [], [], 3)
    assert ids.tolist() == [token for text in texts for token in encoder.ids(text)]


def test_an_empty_batch():
    ids, bounds = native.compile_encoder(SPECS["pattern"]).flat([], [1], [2], 2)
    assert (ids.tolist(), bounds.tolist()) == ([], [0])


def test_an_error_on_any_thread_is_raised_and_the_encoder_goes_on():
    spec = Spec(WordLevel(Vocab({"a": 0}), "absent"), pre_tokenizer=WhitespaceSplit())
    encoder, texts = native.compile_encoder(spec), ["a " * 20_000] * 8
    with pytest.raises(ValueError, match="unknown token"):
        encoder.flat([*texts, "b", *texts], [], [], 4)
    with pytest.raises(UnicodeEncodeError, match="position 2"):
        encoder.flat([*texts, "a \ud800"], [], [], 4)
    assert encoder.flat(texts, [], [], 4)[0].tolist() == [0] * 160_000


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("gap", [0, 4])
def test_of_two_errors_the_earlier_is_raised(threads, gap):
    spec = Spec(WordLevel(Vocab({"a": 0}), "absent"), pre_tokenizer=WhitespaceSplit())
    encoder, filler = native.compile_encoder(spec), ["a " * 20_000]
    with pytest.raises(ValueError, match="unknown token"):
        encoder.flat([*filler * 4, "b", *filler * gap, "\ud800"], [], [], threads)
    with pytest.raises(UnicodeEncodeError):
        encoder.flat([*filler * 4, "\ud800", *filler * gap, "b"], [], [], threads)


@pytest.mark.parametrize("widest", [0x7F, 0xFF, 0xFFFF, 0x10FFFF])
def test_each_width_of_python_string_is_read(widest):
    rng = random.Random(0)
    edges = [0, 0x7F, 0x80, 0xFF, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF]
    characters = [chr(code) for code in edges if code <= widest]
    for encoder in kernel_encoders(byte_level()):
        for at in range(70):
            text = "x" * at + "".join(rng.choices(characters, k=2 * at)) + "y" * (70 - at)
            assert encoder.ids(text) == list(text.encode())
            with pytest.raises(UnicodeEncodeError, match=f"position {at}"):
                encoder.ids(text[:at] + "\udc00" + text[at:])
