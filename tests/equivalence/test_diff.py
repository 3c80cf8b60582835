"""Verdicts of `diff`. The oracle confirms each witness, and tries each proof."""

import itertools
import json
import random

import pytest

import lodestar
from bench.mutants import judged, mutants
from lodestar.testing import assert_equivalent
from tests.support.live import FAILED, attempt, oracle_for
from tests.support.shapes import SHAPES, as_bytes, shape, shape_path
from tests.support.shared import SHARED, needs_shared

SPACE_TO_MARK = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}


def altered(name, change):
    document = shape(name)
    change(document)
    return document


def checked_diff(a, b):
    report = lodestar.diff(as_bytes(a), as_bytes(b))
    specs = [lodestar.load(as_bytes(document)).spec for document in (a, b)]
    assert not judged(report, [oracle_for(a), oracle_for(b)], specs, "").startswith("FALSE")
    return report


def add_token(document, content, token_id=None, **flags):
    if token_id is None:
        token_id = len(
            {*dict(document["model"]["vocab"]), *(t["content"] for t in document["added_tokens"])}
        )
    names = ("single_word", "lstrip", "rstrip", "normalized", "special")
    document["added_tokens"].append(
        {"id": token_id, "content": content, **dict.fromkeys(names, False), **flags}
    )


def add_merge(document, left, right, at=None):
    model = document["model"]
    model["vocab"].setdefault(left + right, len(model["vocab"]))
    model["merges"].insert(len(model["merges"]) if at is None else at, [left, right])


def letters(*merges, **options):
    tokens = dict.fromkeys([*"abcd", "ab", "bc", "cd", "abc"])
    vocab = {token: at for at, token in enumerate(tokens)}
    merges = [merge.split() for merge in merges]
    return {
        "added_tokens": [],
        "model": {"type": "BPE", "vocab": vocab, "merges": merges, **options},
    }


def spelled_out(document, pattern=lodestar.patterns.GPT2, behavior="Isolated", invert=False):
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}
    steps = [split, document["pre_tokenizer"] | {"use_regex": False}]
    document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}


def test_layout_of_the_json_leaves_it_identical():
    pretty = json.dumps(shape("gpt2"), indent=2).encode()
    assert lodestar.diff(shape_path("gpt2"), pretty).verdict == "identical"


EQUIVALENT = {
    "merges as strings": (
        "gpt2",
        lambda d: d["model"].update(merges=[" ".join(m) for m in d["model"]["merges"]]),
    ),
    "a merge repeated earlier": (
        "gpt2",
        lambda d: d["model"]["merges"].insert(0, d["model"]["merges"][-1]),
    ),
    "the pattern spelled out": ("gpt2", spelled_out),
    "matches kept, and no gaps": (
        "gpt2",
        lambda d: spelled_out(d, behavior="Removed", invert=True),
    ),
    "another spelling of the pattern": (
        "gpt2",
        lambda d: spelled_out(d, lodestar.patterns.GPT2.replace("'s|'t", "'[st]")),
    ),
    "ignore_merges, all tokens made by merges": (
        "gpt2",
        lambda d: d["model"].update(ignore_merges=True),
    ),
    "ignore_merges behind an escape": ("llama2", lambda d: d["model"].update(ignore_merges=True)),
    "fuse_unk, nothing unknown": ("llama2", lambda d: d["model"].update(fuse_unk=False)),
    "trim_offsets": ("roberta", lambda d: d["post_processor"].update(trim_offsets=False)),
    "a decoder's unread flag": ("gpt2", lambda d: d["decoder"].update(use_regex=False)),
    "normalized, no normalizer": ("gpt2", lambda d: d["added_tokens"][0].update(normalized=True)),
    "all normalized, though they overlap": (
        "falcon",
        lambda d: [token.update(normalized=True) for token in d["added_tokens"]],
    ),
    "lstrip, spaces dropped": ("bert", lambda d: d["added_tokens"][4].update(lstrip=True)),
    "Replace before Prepend": ("llama2", lambda d: d["normalizer"]["normalizers"].reverse()),
    "spaces rewritten, then dropped": ("clip", lambda d: d["normalizer"]["normalizers"].pop(1)),
    "a last branch that only fills gaps": (
        "gpt2",
        lambda d: spelled_out(d, lodestar.patterns.GPT2.removesuffix(r"|\s+")),
    ),
}


@pytest.mark.parametrize("case", EQUIVALENT)
def test_equivalent(case):
    name, change = EQUIVALENT[case]
    report = checked_diff(shape(name), altered(name, change))
    assert (report.verdict, report.witness) == ("equivalent", None)
    assert report.changes


DIFFERENT = {
    "a merge dropped": ("gpt2", lambda d: d["model"]["merges"].pop(), "model"),
    "ignore_merges needed": ("llama3", lambda d: d["model"].update(ignore_merges=False), "model"),
    "no normalizer": ("qwen2", lambda d: d.update(normalizer=None), "normalizer"),
    "lstrip": ("roberta", lambda d: d["added_tokens"][2].update(lstrip=False), "added_tokens"),
    "special": ("gpt2", lambda d: d["added_tokens"][0].update(special=False), "decoder"),
    "no Strip in the decoder": ("llama2", lambda d: d["decoder"]["decoders"].pop(), "decoder"),
    "no template": ("bert", lambda d: d.update(post_processor=None), "post_processor"),
    "the pair's template": ("t5", lambda d: d["post_processor"]["pair"].pop(), "post_processor"),
    "the scheme": (
        "mistral",
        lambda d: d["pre_tokenizer"].update(prepend_scheme="always"),
        "pre_tokenizer",
    ),
    "the longest word": (
        "bert",
        lambda d: d["model"].update(max_input_chars_per_word=500),
        "model",
    ),
    "an old token made an added one": (
        "gpt2",
        lambda d: add_token(d, "he", d["model"]["vocab"]["he"]),
        "added_tokens",
    ),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_different(case):
    name, change, stage = DIFFERENT[case]
    report = checked_diff(shape(name), altered(name, change))
    assert (report.verdict, report.stage) == ("different", stage)


@pytest.mark.parametrize(
    ("a", "b", "witness"),
    [
        (letters("a b", "c d"), letters("c d", "a b"), None),
        (letters("a b", "b c"), letters("b c", "a b"), "abc"),
        (letters("a b", "b c"), letters("a b", "b c", "a b"), "abc"),
        (letters("a b", "b c", "ab c", "a bc"), letters("a b", "b c", "ab c"), None),
        (letters("a b", "ab c", "c d"), letters("ab c", "c d", "a b"), "abcd"),
        (letters("a b"), letters("a b", ignore_merges=True), "bc"),
    ],
)
def test_merges(a, b, witness):
    report = checked_diff(a, b)
    assert (report.verdict, report.witness) == ("different" if witness else "equivalent", witness)


def test_a_merge_that_the_pattern_keeps_from_firing_is_no_difference():
    a = altered("qwen2", lambda d: d.update(added_tokens=[]))
    b = json.loads(json.dumps(a))
    add_merge(b, "1", "2")
    assert checked_diff(a, b).verdict == "equivalent"


def test_the_escape_spellings_differ_on_a_leading_space():
    assert checked_diff(shape("llama2"), shape("mistral")).witness == " "


def test_the_escape_spellings_agree_without_a_prepend():
    a = altered("llama2", lambda d: d.update(normalizer=SPACE_TO_MARK))
    b = altered("mistral", lambda d: d["pre_tokenizer"].update(prepend_scheme="never"))
    assert checked_diff(a, b).verdict == "equivalent"


EXTENSIONS = {
    "an added token": ("gpt2", lambda d: add_token(d, "<tool>"), "<tool>"),
    "a merge at the end": ("llama2", lambda d: add_merge(d, "z", "z"), "zz"),
    "a merge at the start": ("llama2", lambda d: add_merge(d, "z", "z", 0), "zz"),
    "a piece": ("t5", lambda d: d["model"]["vocab"].append(["zz", -5.0]), "zz"),
    "a word piece": (
        "bert",
        lambda d: d["model"]["vocab"].update(zzz=len(d["model"]["vocab"])),
        "zzz",
    ),
}


@pytest.mark.parametrize("case", EXTENSIONS)
def test_extends_one_way_only(case):
    name, change, witness = EXTENSIONS[case]
    a, b = shape(name), altered(name, change)
    report = checked_diff(a, b)
    assert (report.verdict, report.witness) == ("extends", witness)
    assert checked_diff(b, a).verdict == "different"
    assert_equivalent(as_bytes(a), as_bytes(b), may_extend=True)
    with pytest.raises(AssertionError, match=witness):
        assert_equivalent(as_bytes(a), as_bytes(b))


def test_a_new_token_does_not_hide_a_dropped_merge():
    b = altered("gpt2", lambda d: (add_token(d, "<tool>"), d["model"]["merges"].pop()))
    assert checked_diff(shape("gpt2"), b).verdict == "different"


def test_a_rejected_match_that_hides_an_old_token_is_no_extension():
    b = altered("gpt2", lambda d: add_token(d, "x<|", single_word=True))
    assert checked_diff(shape("gpt2"), b).verdict == "different"


def test_a_longer_word_piece_that_strands_the_rest_is_no_extension():
    def wordpiece(*tokens):
        vocab = {token: at for at, token in enumerate(("?", *tokens))}
        options = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 9}
        return {"model": {"type": "WordPiece", "vocab": vocab, "unk_token": "?", **options}}

    assert checked_diff(wordpiece("a", "##bc"), wordpiece("a", "##bc", "ab")).verdict == "different"


def test_with_neither_proof_nor_witness_it_says_what_it_tried():
    b = altered(
        "t5", lambda d: d["model"]["vocab"][-1].__setitem__(1, d["model"]["vocab"][-1][1] + 1e-9)
    )
    report = checked_diff(shape("t5"), b)
    assert (report.verdict, report.witness) == ("undecided", None)
    assert any("aimed" in line for line in report.tried)


@pytest.mark.parametrize("name", SHAPES)
def test_mutants_are_settled_and_the_oracle_agrees(name):
    document = shape(name) | {"truncation": None, "padding": None}
    original, oracle = lodestar.load(as_bytes(document)), oracle_for(document)
    made = list(mutants(document, 7, random.Random(1)))
    assert made
    for kind, what, text, mutant in made:
        report = lodestar.diff(original, mutant)
        oracles = oracle, oracle_for(json.loads(text))
        result = judged(report, oracles, (original.spec, mutant.spec), what)
        # So few merges need not show that a pattern cuts elsewhere.
        excused = kind == "edit pattern" and result == "undecided"
        assert result in ("witness", "proved") or excused, (kind, what)


def test_a_bos_on_one_side_hides_neither_agreement_nor_another_difference():
    bare = altered("llama2", lambda file: file.update(post_processor=None, added_tokens=[]))
    report = checked_diff(bare, shape("llama2"))
    assert (report.verdict, report.stage) == ("different", "post_processor")
    assert report.special_tokens_aside.verdict == "equivalent"

    report = checked_diff(bare, shape("mistral"))
    found = report.special_tokens_aside.difference
    sides = [oracle_for(file) for file in (bare, shape("mistral"))]
    ours, theirs = (side.encode(found.text, add_special_tokens=False).ids for side in sides)
    assert (found.ours, found.theirs) == (ours, theirs)
    assert ours != theirs
    assert "stage: normalizer" in str(report)


def test_setting_special_tokens_aside_keeps_the_ids_of_other_added_tokens():
    a, b = shape("llama2"), altered("llama2", lambda file: file.update(post_processor=None))
    add_token(a, "<x>", special=True)
    for file in (a, b):
        add_token(file, "zq")
    aside = checked_diff(a, b).special_tokens_aside
    assert (aside.verdict, aside.witness) == ("different", "zq")


def test_a_witness_without_special_tokens_needs_no_second_verdict():
    assert checked_diff(shape("llama2"), shape("mistral")).special_tokens_aside is None


def test_a_merge_crosses_a_dropped_character():
    a, b = letters("a b"), letters()
    for file in (a, b):
        add_token(file, "ab", 4)
    report = checked_diff(a, b)
    assert (report.verdict, report.witness[::2]) == ("different", "ab")


def test_a_dropped_character_joins_nothing_that_the_pattern_keeps_apart():
    a = altered("gpt2", lambda d: d.update(added_tokens=[]))
    a["model"]["vocab"]["<gone>"] = a["model"]["vocab"].pop("ċ")
    b = json.loads(json.dumps(a))
    add_merge(b, "a", "1")
    assert checked_diff(a, b).verdict == "equivalent"


@needs_shared
def test_falcon_merges_two_spaces_across_a_byte_that_it_lacks():
    a = json.loads((SHARED / "checkpoints" / "falcon" / "tokenizer.json").read_bytes())
    add_token(a, "  ")
    merges = [merge for merge in a["model"]["merges"] if merge not in ("Ġ Ġ", ["Ġ", "Ġ"])]
    assert checked_diff(a, a | {"model": a["model"] | {"merges": merges}}).verdict == "different"


def test_a_token_that_vanishes_in_stripped_space_is_no_extension():
    a, b = letters(), letters()
    for file in (a, b):
        add_token(file, "<a>", rstrip=True)
        add_token(file, " b")
    add_token(b, "  ", lstrip=True)
    report = checked_diff(a, b)
    assert (report.verdict, report.witness) == ("different", "<a>  b")


def test_a_token_that_makes_an_old_one_fail_is_no_extension():
    a, b = letters(), letters()
    for file in (a, b):
        add_token(file, " ", lstrip=True)
    add_token(b, "<a>", rstrip=True)
    assert lodestar.diff(as_bytes(a), as_bytes(b)).verdict == "different"
    assert attempt(oracle_for(b).encode, "<a>  ") is FAILED


def test_a_special_token_that_the_normalizer_makes_is_not_set_aside():
    a, b = (letters() | {"normalizer": {"type": "Lowercase"}} for _ in "ab")
    add_token(a, "dd", special=True, normalized=True)
    a["post_processor"] = {"type": "BertProcessing", "sep": ["a", 0], "cls": ["a", 0]}
    assert checked_diff(a, b).special_tokens_aside.verdict == "different"


def cut(max_length, **changes):
    usual = {"direction": "Right", "strategy": "LongestFirst", "stride": 0}
    return {"truncation": usual | {"max_length": max_length} | changes}


def padded(length=None, **changes):
    strategy = "BatchLongest" if length is None else {"Fixed": length}
    usual = {"direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "a"}
    return {"padding": usual | {"strategy": strategy, "pad_to_multiple_of": None} | changes}


# Those in one list give the same ids, and any two of different lists do not.
SETTINGS = [
    [{}, padded(0)],
    [cut(8)],
    [cut(700)],
    [cut(8, direction="Left")],
    [cut(8, strategy="OnlyFirst")],
    [cut(8, strategy="OnlySecond")],
    [cut(8, stride=2)],
    [padded(), padded(pad_to_multiple_of=1), padded(pad_type_id=1)],
    [padded(direction="Left")],
    [padded(pad_id=1, pad_token="b")],
    [padded(pad_to_multiple_of=8)],
    [padded(8), padded(5, pad_to_multiple_of=4)],
    [cut(8) | padded()],
]


def test_saved_settings_count_unless_ignored():
    files = [(at, letters("a b") | each) for at, alike in enumerate(SETTINGS) for each in alike]
    for (kind, a), (other_kind, b) in itertools.combinations(files, 2):
        report = lodestar.diff(as_bytes(a), as_bytes(b))
        assert report.verdict == ("equivalent" if kind == other_kind else "different"), (a, b)
        if report.difference and not report.difference.error:
            assert checked_diff(a, b).stage in ("truncation", "padding")
        assert_equivalent(as_bytes(a), as_bytes(b), ignore=["truncation", "padding"])


def test_each_setting_is_ignored_only_by_its_own_name():
    a, b = as_bytes(shape("bert")), as_bytes(shape("bert") | cut(512) | padded(pad_token="[PAD]"))
    report = lodestar.diff(a, b, ignore=["padding"])
    assert (report.stage, len(report.difference.ours)) == ("truncation", 513)
    assert lodestar.diff(a, b, ignore=["truncation"]).stage == "padding"
    with pytest.raises(AssertionError, match="in a batch with"):
        assert_equivalent(a, b, ignore="truncation")
    with pytest.raises(ValueError, match="not 'offsets'"):
        lodestar.diff(a, b, ignore=["offsets"])


def test_other_truncation_is_no_extension():
    b = altered("gpt2", lambda d: add_token(d, "<tool>")) | cut(64)
    assert checked_diff(shape("gpt2"), b).stage == "truncation"
    assert (
        lodestar.diff(shape_path("gpt2"), as_bytes(b), ignore=["truncation"]).verdict == "extends"
    )


def test_it_shows_everyday_text_and_counts_the_documents_that_differ():
    corpus = ["no change", " a space first", "none here", "nor here"]
    report = lodestar.diff(shape_path("llama2"), shape_path("mistral"), corpus=corpus)
    assert (report.documents, report.differing_documents) == (4, 1)
    assert "1 of 4 (25.0%)" in str(report)
    ours, theirs = (oracle_for(shape(n)).encode(report.everyday).ids for n in ("llama2", "mistral"))
    assert ours != theirs


@needs_shared
def test_llama_2s_gguf_builds_runs_of_spaces_in_another_way_to_the_same_end():
    gguf = SHARED / "formats" / "llama.cpp" / "ggml-vocab-llama-spm.gguf"
    assert_equivalent(gguf, SHARED / "checkpoints" / "llama-2" / "tokenizer.json")
