"""Following a refusal's advice leaves the oracle's ids as they were."""

import json
import pickle
import re

import pytest
import tokenizers

import lodestar
from lodestar.spec.models import BYTE_TOKENS
from tests.support.documents import added, bpe, fallback
from tests.support.formats import refusal
from tests.support.mutants import mutants

FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)


@pytest.mark.parametrize(
    ("options", "lacking"),
    [({"unk_token": "<unk>"}, ["<unk>"]), ({"byte_fallback": True}, BYTE_TOKENS)],
    ids=["unknown token", "bytes"],
)
def test_giving_a_model_more_tokens_moves_no_added_one(options, lacking):
    added, vocab = {"<eos>": 2, "<pad>": 3}, {"a": 0, "b": 1}
    file = {
        "added_tokens": [{"id": at, "content": text, **FLAGS} for text, at in added.items()],
        "decoder": {"type": "ByteFallback"},
        "model": {"type": "BPE", "vocab": vocab, "merges": [], **options},
    }
    expected = tokenizers.Tokenizer.from_str(json.dumps(file)).encode("ab<eos><pad>").ids
    with pytest.raises(lodestar.Refusal, match=r"list each added token .* then add .* largest id"):
        lodestar.loads(json.dumps(file))
    vocab |= added | {token: at for at, token in enumerate(lacking, 4)}
    for load in lodestar.loads, tokenizers.Tokenizer.from_str:
        assert load(json.dumps(file)).encode("ab<eos><pad>").ids == expected


SHIFTING = "If you accept that ids can change"


def refusal_of(document, **options):
    return refusal(json.dumps(document).encode(), **options)


def oracle_ids(document, text):
    return tokenizers.Tokenizer.from_str(json.dumps(document)).encode(text).ids


def test_removing_a_misspelt_option_keeps_the_ids_and_renaming_it_is_said_not_to():
    flags = {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True}
    files = [
        bpe() | {"normalizer": flags | {"lowercase": True} | option}
        for option in ({"strip_accent": False}, {}, {"strip_accents": False})
    ]
    written, removed, renamed = (oracle_ids(file, "áb") for file in files)
    assert written == removed != renamed
    assert refusal_of(files[0]).reason.endswith(
        "Removing it keeps the ids. To load it as it is, allow unknown-field. "
        f"{SHIFTING}, rename it to strip_accents."
    )


def test_writing_the_id_that_a_token_gets_keeps_the_ids():
    file = bpe() | {"added_tokens": [added(900, "<s>")]}
    keeping, shifting = refusal_of(file).reason.split(SHIFTING)
    assert "would give it 3. Writing that id keeps the ids" in keeping
    assert "written ones" in shifting
    mended = json.dumps(bpe() | {"added_tokens": [added(3, "<s>")]})
    assert lodestar.loads(mended).encode("a<s>").ids == oracle_ids(file, "a<s>")


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_misspelt_required_field_is_named_at_once(version):
    entry = added(3, "<s>")
    entry["specials"] = entry.pop("special")
    file = bpe(unk_token="a") | {"version": version, "added_tokens": [entry]}
    found = refusal_of(file)
    assert (found.rule, found.where) == ("missing-field", "/added_tokens/0/special")
    assert (
        found.reason
        == "the field special is absent, and 'specials' may be meant for it. Rename that."
    )
    assert [each.rule for each in lodestar.check(json.dumps(file).encode()).errors] == [found.rule]


@pytest.mark.parametrize(
    ("file", "rule"),
    [
        (fallback("<0xC3>") | {"version": "2.0"}, "version-2-unsupported"),
        (bpe(x=1, merges=[["a", "c"]]), "merge-part-not-in-vocab"),
        (
            bpe(unk_token="?") | {"pre_tokenizer": {"type": "FixedLength", "length": 0}},
            "fixed-length-zero",
        ),
    ],
)
def test_no_waiver_is_offered_for_a_file_that_none_loads(file, rule):
    found = refusal_of(file)
    assert (found.rule, "allow" in found.reason) == (rule, False)


def test_no_limit_is_offered_for_a_file_that_none_loads():
    deep = json.loads("[" * 130 + "]" * 130)
    for file in bpe(x=deep), bpe(vocab={"a": 2**32}, merges=[]):
        assert "no limit lets" in refusal_of(file).reason


@pytest.mark.parametrize(
    ("blocks", "reading"),
    [
        ({"normalizer": {"prepend": "b"}}, "reads /normalizer as Prepend"),
        ({"normalizer": ["NFC"]}, 'reads it as {"type": "NFC"}'),
        (
            {"version": "2.0", "pre_tokenizer": {"type": "Digits", "individual_digits": 1}},
            "reads it as false",
        ),
        ({"version": "2.0", **bpe(merges=[["a", "b"], "a b"])}, "reads each merge as it is spelt"),
    ],
)
def test_a_waiver_says_how_the_oracle_reads_the_fault(blocks, reading):
    assert f"tokenizers then {reading}, " in refusal_of(bpe() | blocks).reason


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_each_waiver_that_is_offered_leads_to_a_load(version):
    for label, text in list(mutants(version).items())[::7]:
        allow = []
        while True:
            try:
                lodestar.loads(text, allow=allow)
                break
            except lodestar.Refusal as found:
                offer = re.search(r"allow ([\w-]+)\.", found.reason)
            if not offer:
                assert not allow, label
                break
            assert offer[1] not in allow, label
            allow.append(offer[1])


TEMPLATE = {"type": "TemplateProcessing", "pair": [{"seq": "A"}, {"seq": "B"}]}
ENDS = {"type": "BertProcessing", "sep": ["b", 1], "cls": ["?", 99]}


@pytest.mark.parametrize("unknown", [{}, {"x": 1}], ids=["well formed", "malformed"])
@pytest.mark.parametrize(
    ("processor", "where"),
    [
        (TEMPLATE | {"single": [{"seq": "A"}, {"ids": [1, 99]}]}, "/single/1/ids/1"),
        ({"type": "Sequence", "processors": [ENDS]}, "/processors/0/cls/1"),
    ],
)
def test_an_inserted_id_of_version_2_is_placed_in_the_file(processor, where, unknown):
    file = bpe(unk_token="a", **unknown) | {"version": "2.0", "post_processor": processor}
    assert refusal_of(file, allow=["unknown-field"]).where == f"/post_processor{where}"
    errors = lodestar.check(json.dumps(file).encode(), allow=["unknown-field"]).errors
    assert [each.where for each in errors] == [f"tokenizer.json#/post_processor{where}"]


def _multiplying():
    """Files in which a text, an added token or an unknown character is multiplied."""
    grow = {"type": "Replace", "pattern": {"String": "x"}, "content": "c" * 2**21}
    shrink = {"type": "Replace", "pattern": {"String": "c" * 2**12}, "content": "c"}
    steps = {"type": "Sequence", "normalizers": [grow, shrink]}
    yield bpe() | {"normalizer": steps, "added_tokens": [added(3, "x", True)]}
    vocab = {token: at for at, token in enumerate([*BYTE_TOKENS, "a"])}
    options = {"byte_fallback": True, "end_of_word_suffix": "$" * 65}
    yield bpe(vocab=vocab, merges=[], **options) | {"decoder": {"type": "ByteFallback"}}
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    template = {"single": [first] * 65, "pair": [first, second], "special_tokens": {}}
    yield bpe() | {"post_processor": {"type": "TemplateProcessing", **template}}


@pytest.mark.parametrize("document", list(_multiplying()))
def test_raising_max_growth_gives_the_oracles_ids(document):
    text, limits = json.dumps(document), lodestar.Limits(max_growth=2**21)
    with pytest.raises(lodestar.Refusal, match="raise max_growth"):
        lodestar.loads(text)
    ours, oracle = lodestar.loads(text, limits=limits), tokenizers.Tokenizer.from_str(text)
    for tok in ours, pickle.loads(pickle.dumps(ours.with_truncation(1000))):
        assert tok.encode("abxa").ids == oracle.encode("abxa").ids
