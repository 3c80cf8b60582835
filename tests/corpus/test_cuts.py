import io
import json
from dataclasses import replace
from itertools import chain
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from lodestar.corpus import Batch, Cuts, read_batches
from lodestar.corpus import cuts as cutting
from lodestar.reference import words
from lodestar.spec import AddedToken, normalizers, pre_tokenizers
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Replace
from tests.support.packs import oracle_rows
from tests.support.pipelines import ALLOW, pipelines
from tests.support.shapes import FIXTURES
from tests.support.training import lines

PROSE = "".join(lines(40))
FRAGMENTS = ["the", "north", " ", " ", "  ", "\n", "\n\n", "\t", "'s", "1234", ".", "，", "山", "é"]
FRAGMENTS += [
    "e\u0301",
    "😀",
    "\u200d",
    "▁",
    "</s>",
    "<mask>",
    "[MASK]",
    "<|endoftext|>",
    "ﬁ",
    "한",
]
TEXTS = {
    "prose": PROSE,
    "one line": PROSE.replace("\n", " "),
    "no spaces": "灯台の光は、海を照らす。" * 200,
    "mixed": "".join(Random(0).choices(FRAGMENTS, k=1500)),
}
MODELS = ["gpt2", "llama3", "qwen2", "llama2", "mistral", "t5", "bert", "roberta", "falcon", "clip"]


def ids_of(tokenizer, text, **options):
    return tokenizer.encode_flat([text], add_special_tokens=False, **options)[0].tolist()


def check_every_cut(tokenizer, text, **options):
    cuts, whole = Cuts.keeping_ids(tokenizer.spec), ids_of(tokenizer, text, **options)
    found = list(filter(None, (cuts.at(text, at) for at in range(len(text)))))
    for cut in found:
        second = Batch([text[cut.at :]], lead=cut.lead).ids(tokenizer, **options).tolist()
        assert ids_of(tokenizer, text[: cut.at], **options) + second == whole, (text, cut)
    return len(found)


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("name", MODELS)
def test_the_parts_of_a_file_have_the_oracles_ids_for_the_whole(name, kind):
    tokenizer, text = lodestar.load(FIXTURES / f"{name}.json"), TEXTS[kind]
    cuts = Cuts.keeping_ids(tokenizer.spec)
    parts = list(read_batches(io.BytesIO(text.encode()), cuts=cuts, batch_bytes=300))
    ids = list(chain.from_iterable(part.ids(tokenizer).tolist() for part in parts))
    assert [ids] == oracle_rows(FIXTURES / f"{name}.json", [text], add_special_tokens=False)
    is_one_unigram_word = (name, kind) == ("t5", "no spaces")
    assert len(parts) == 1 if is_one_unigram_word else len(parts) > 2


@pytest.mark.parametrize("name", ["gpt2", "llama2", "mistral", "t5", "bert"])
@pytest.mark.parametrize("flag", ["lstrip", "rstrip", "single_word", "normalized"])
def test_no_cut_changes_what_an_added_token_takes(name, flag):
    spec = lodestar.load(FIXTURES / f"{name}.json").spec
    size = lodestar.Tokenizer(spec).vocab_size
    added = (*spec.added_tokens, AddedToken(size, "up north", **{flag: True}))
    tokenizer = lodestar.Tokenizer(replace(spec, added_tokens=added))
    gap = " " * 70
    text = f"the star went{gap}up north{gap}and then Up North, up northern seas, and so on and on"
    assert check_every_cut(tokenizer, text * 2)


@settings(max_examples=150, deadline=None)
@given(pipelines, st.booleans())
def test_no_cut_changes_the_ids_of_any_pipeline(pipeline, special_as_text):
    text = "".join(pipeline.texts)[:120]
    try:
        tokenizer = lodestar.loads(json.dumps(pipeline.document), allow=ALLOW)
        ids_of(tokenizer, text, special_as_text=special_as_text)
    except ValueError:
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cutting, "_WINDOW", 4)
        check_every_cut(tokenizer, text, special_as_text=special_as_text)


MARKED = normalizers.Sequence(
    (normalizers.NormalForm("NFKC"), normalizers.Prepend("▁"), Replace(Pattern(" ", False), "▁"))
)


@pytest.mark.parametrize(
    "steps",
    [
        (None, ByteLevel()),
        (None, ByteLevel(add_prefix_space=True)),
        (None, Metaspace(prepend_scheme="first")),
        (MARKED, Metaspace(prepend_scheme="never")),
        (normalizers.Strip(True, True), pre_tokenizers.Whitespace()),
        (normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()),
    ],
)
def test_the_parts_of_a_file_have_the_words_of_the_whole(steps):
    text, cuts = TEXTS["mixed"], Cuts.keeping_words(*steps)
    parts = list(read_batches(io.BytesIO(text.encode()), cuts=cuts, batch_bytes=100))
    found = [word for part in parts for text in part.content for word in words(*steps, text)]
    assert found == words(*steps, text)
    assert len(parts) > 10


def test_words_are_not_cut_where_a_later_piece_would_get_the_first_ones_mark():
    steps = (pre_tokenizers.Punctuation(), Metaspace(prepend_scheme="first"))
    cuts = Cuts.keeping_words(normalizers.Prepend(" "), pre_tokenizers.Sequence(steps))
    assert cuts.at("north (star)", 5) is None


def test_a_pattern_that_looks_behind_is_never_cut():
    split = pre_tokenizers.Split(Pattern(r"(?<=e) ", True))
    assert Cuts.keeping_words(None, split).last(PROSE) is None
