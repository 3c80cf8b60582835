"""Where tokenizers cut a text differently."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from lodestar.explaining.notation import token_runs
from lodestar.web.play.comparing import Contender, TextComparison
from tests.support import audited as a
from tests.support.letters import BYTE_LEVEL, byte_level_file, llama_file, oracle, ours
from tests.support.shapes import SHAPES, shape, shape_path
from tests.support.shared import SHARED, needs_shared


def merging(*merges, **blocks):
    """A byte-level file with these merges, whose pre-tokenizer cuts nowhere."""
    file = byte_level_file(pre_tokenizer=BYTE_LEVEL | {"use_regex": False}, **blocks)
    file = a.with_tokens(file, more=[merge.replace(" ", "") for merge in merges])
    return a.with_model(file, merges=[merge.split() for merge in merges])


def compare(tokenizers, text):
    contenders = [Contender("", "", each) for each in tokenizers]
    return TextComparison.of(contenders, text, add_special_tokens=True, special_as_text=False)


def differences(comparison):
    """Each place's text, with each side's spellings for it."""
    return [
        (
            comparison.text[stretch.start : stretch.end],
            *(
                " ".join(side.tokens[at].spelling for at in places)
                for side, places in zip(comparison.sides, stretch.places, strict=True)
            ),
        )
        for stretch in comparison.differences
    ]


TRIMMING = {"post_processor": BYTE_LEVEL}
NO_SPACES = llama_file(pre_tokenizer={"type": "WhitespaceSplit"})
STEPS = [{"type": "WhitespaceSplit"}, {"type": "Metaspace", "replacement": "▁"}]
REMARKING = llama_file(pre_tokenizer={"type": "Sequence", "pretokenizers": STEPS})


@pytest.mark.parametrize(
    ("first", "second", "text", "expected"),
    [
        (merging("x y"), merging("y z"), "a xyz a", [("xyz", "xy z", "x yz")]),
        (merging(), merging(". Ċ"), "a.\nb", [(".\n", ". Ċ", ".Ċ")]),
        (merging(), merging("ĉ r"), "a\tr", [("\tr", "ĉ r", "ĉr")]),
        (merging("Ġ 3", **TRIMMING), merging(**TRIMMING), "a 3", [(" 3", "Ġ3", "Ġ 3")]),
        (merging("ð Ł"), merging("Ł ĺ"), "😅", [("😅", "ðŁ ĺ ħ", "ð Łĺ ħ")]),
        (merging(), NO_SPACES, "😅", []),
        (merging("Ġ c"), NO_SPACES, "a c", []),
        (llama_file(), REMARKING, "a c ab", []),
        (merging(), NO_SPACES, "a\nc", [("\n", "Ċ", "")]),
        (
            merging(),
            merging("Ã ©", normalizer={"type": "NFC"}),
            "e\u0301",
            [("e\u0301", "e Ì ģ", "Ã©")],
        ),
    ],
)
def test_a_place_has_every_token_that_covers_it(first, second, text, expected):
    assert differences(compare([ours(first), ours(second)], text)) == expected


def test_an_added_token_that_looks_like_a_byte_is_read_as_it_was_found():
    (side,) = compare([ours(a.with_added(byte_level_file(), "é"))], "é雪").sides
    assert [run.spells for run in token_runs(side.tokens)] == ["é", "雪"]


@pytest.fixture(scope="module")
def shapes():
    oracles = [oracle(shape(name) | {"truncation": None, "padding": None}) for name in SHAPES]
    return [lodestar.load(shape_path(name)) for name in SHAPES], oracles


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*"ab .\t\r\n\0😅北ש\u0301ﬁ", "the", "</s>", "x" * 150])))
def test_passages_hold_the_oracles_tokens_once_and_in_order(shapes, parts):
    tokenizers, oracles = shapes
    comparison = compare(tokenizers, text := "".join(parts))
    columns = zip(*comparison.passages(10**6), strict=True)
    for side, column, expected in zip(comparison.sides, columns, oracles, strict=True):
        ids = [side.tokens[at].id for places in column for at in places]
        assert ids == expected.encode(text).ids
        assert not re.search("[\udc80-\udcff]", "".join(r.spells for r in token_runs(side.tokens)))
    assert not compare([tokenizers[0]] * 2, text).differences


@needs_shared
def test_the_places_of_real_checkpoints():
    tokenizers = [lodestar.load(SHARED / "checkpoints" / name) for name in ("gpt2", "qwen2")]
    assert differences(compare(tokenizers, "I have 3 cats.\nif x:\n\treturn y 😅")) == [
        (" 3", "Ġ3", "Ġ 3"),
        (".\n", ". Ċ", ".Ċ"),
        (":\n", ": Ċ", ":Ċ"),
        ("\treturn", "ĉ return", "ĉreturn"),
        (" 😅", "ĠðŁ ĺħ", "ĠðŁĺ ħ"),
    ]
