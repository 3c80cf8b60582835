"""A spoilt file loads with every waiver if, and only if, its oracle gives it stable ids."""

import json
import re
from random import Random

import pytest
import tokenizers

import lodestar
from lodestar.unicode.byte_alphabet import ALPHABET
from tests.support.charsmaps import precompiled
from tests.support.documents import added, bpe, refused
from tests.support.formats import refusal
from tests.support.live import FAILED, attempt, ours
from tests.support.mutants import PLAIN, TEXTS, mutants, typed
from tests.support.pipelines import ALLOW
from tests.support.second_comparison import second
from tests.support.second_oracle import SecondOracle
from tests.support.shared import needs_second_oracle

# Past a limit the oracle may exhaust the memory, and with these flaws its ids vary.
NOT_ASKED = {"id-too-large", "padding-too-long", "saved-dropout", "duplicate-id"}
ALWAYS = r"ByteLevel as items 0 to 1|with files|(Metaspace|Split|/s|Sequence) as items 0 to [2-6]"
ALWAYS += r"|model [56] /(merges/[01]|dropout|cont)|Roberta.*(repeated|after)|behavior as a key"
ALWAYS += r"|special_tokens with|processors/0 (=|in a list)"


def encoded(tok, given):
    (encoding,) = tok.encode_batch([given])
    return encoding.ids, encoding.type_ids


def expected(version, text):
    """The ids and type ids of each text, or FAILED if the file does not load."""
    if version == "1.0":
        oracle = attempt(tokenizers.Tokenizer.from_str, text)
        return oracle if oracle is FAILED else [attempt(encoded, oracle, each) for each in TEXTS]
    oracle = SecondOracle(text)
    if second(oracle.get_vocab_size) is FAILED:
        return FAILED
    return [second(lambda given: oracle.encode([given])[0][:2], each) for each in TEXTS]


@pytest.mark.parametrize("version", ["1.0", pytest.param("2.0", marks=needs_second_oracle)])
def test_a_spoilt_file_is_what_its_oracle_makes_of_it(version):
    rng, loaded = Random(version), 0
    for label, text in mutants(version).items():
        if rng.random() > 0.08 and not re.search(ALWAYS, label):
            continue
        try:
            tok = lodestar.loads(text, allow=ALLOW)
        except lodestar.Refusal as refusal:
            if refusal.rule in NOT_ASKED:
                continue
            found = expected(version, text)
            assert found is FAILED or found[1:] == [FAILED] * len(TEXTS[1:]), label
        else:
            assert [ours(encoded, tok, each) for each in TEXTS] == expected(version, text), label
            loaded += 1
    assert loaded > 200


BERT = typed("BertProcessing", sep=["b", 2], cls=["a", 1])


@pytest.mark.parametrize(
    ("slot", "block"),
    [
        *(
            ("normalizer", typed(kind, **fields))
            for kind in ["NFD", "Lowercase", "ByteLevel", "Strip", "Prepend"]
            for fields in [{"normalizers": []}, {"prepend": "b"}]
        ),
        ("pre_tokenizer", typed("Whitespace", x=1)),
        ("post_processor", BERT | {"type": 1}),
    ],
)
def test_a_repeated_type_is_no_tag(slot, block):
    text = json.dumps({"model": PLAIN, slot: {"@": "x"} | block}).replace("@", "type")
    tok = lodestar.loads(text, allow=ALLOW)
    assert [encoded(tok, each) for each in TEXTS] == expected("1.0", text)


def assert_as_the_oracle(document):
    """In the document, an @ opens each key that repeats a later one."""
    text = json.dumps(document).replace("@", "")
    if (oracle := attempt(tokenizers.Tokenizer.from_str, text)) is FAILED:
        assert "allow" not in refusal(text.encode(), allow=ALLOW).reason
        return
    tok = lodestar.loads(text, allow=ALLOW)
    assert [encoded(tok, each) for each in TEXTS] == [encoded(oracle, each) for each in TEXTS]
    assert tok.decode([1, 2, 1]) == oracle.decode([1, 2, 1])
    assert json.loads(tok.to_str())["decoder"] == json.loads(oracle.to_str())["decoder"]
    assert refused(text.encode(), allow=set(ALLOW) - {"duplicate-key"})[0] == "duplicate-key"


REPLACING = {"pattern": {"Regex": "a"}, "content": "b"}
STRIPPING = {"content": "a", "start": 1, "stop": 0}


@pytest.mark.parametrize("table", [{}, precompiled({"a": "bb"})])
@pytest.mark.parametrize("fields", [{}, {"normalizers": []}, REPLACING, {"prepend": "b"}])
@pytest.mark.parametrize("tag", ["Precompiled", {"Precompiled": None}])
def test_a_repeated_type_never_gives_a_precompiled(tag, fields, table):
    block = {"@type": "x"} | table | fields | {"type": tag}
    assert_as_the_oracle({"model": PLAIN, "normalizer": block})


@pytest.mark.parametrize("fields", [{}, {"suffix": "a"}, REPLACING, STRIPPING])
@pytest.mark.parametrize("tag", ["Fuse", "ByteFallback", {"Fuse": None}, {"ByteFallback": None}])
def test_a_repeated_type_of_a_decoder_with_no_fields(tag, fields):
    assert_as_the_oracle({"model": PLAIN, "decoder": {"@type": "x", "type": tag} | fields})


@pytest.mark.parametrize(
    "earlier",
    [
        {"@model": bpe()["model"]},
        {"@model": bpe(merges=[["a", "c"]])["model"]},
        {"@normalizer": typed("Replace", **REPLACING)},
        {"@normalizer": typed("Replace", pattern={"Regex": "("}, content="")},
        {"@normalizer": precompiled()},
        {"@version": "2.0"},
    ],
)
def test_a_block_that_a_later_one_replaces_must_load(earlier):
    assert_as_the_oracle(earlier | {"version": "1.0", "model": PLAIN, "normalizer": None})


def test_blocks_that_are_replaced_count_as_steps():
    data = b'{%b"model": %b}' % (b'"decoder": null, ' * 10, json.dumps(PLAIN).encode())
    assert refused(data, allow=ALLOW)[0] == "too-many-steps"
    lodestar.load(data, allow=ALLOW, limits=lodestar.Limits(max_steps=2**12))


@pytest.mark.parametrize("twice", [{"@x": 1, "x": 2}, {"x": {"@y": 1, "y": 2}}, {"@id": 0}])
def test_a_key_may_repeat_where_nothing_reads_it(twice):
    assert_as_the_oracle(bpe() | {"added_tokens": [twice | added(3, "bb")]})


@pytest.mark.parametrize("earlier", [{"ids": [2]}, {"ids": "x"}, {"@ids": [2]}])
def test_the_last_of_a_templates_tokens_with_one_name_counts(earlier):
    entry = {"id": "t", "ids": [1], "tokens": ["a"]}
    texts = [{"Sequence": {"id": name, "type_id": 0}} for name in "AB"]
    template = typed(
        "TemplateProcessing",
        single=[{"SpecialToken": {"id": "t", "type_id": 0}}, texts[0]],
        pair=texts,
        special_tokens={"@t": entry | earlier, "t": entry},
    )
    assert_as_the_oracle({"model": PLAIN, "post_processor": template})


@needs_second_oracle
@pytest.mark.parametrize("options", [{}, {"ignore_merges": True}, {"end_of_word_suffix": "$"}])
def test_tokens_with_the_same_bytes_that_are_never_looked_up_can_be_waived(options):
    vocab = {token: at for at, token in enumerate([*ALPHABET, "a b", "aĠb"])}
    model = typed("BPE", vocab=vocab, merges=[], **options)
    cut = typed("ByteLevel", add_prefix_space=False, trim_offsets=True, use_regex=True)
    document = {"version": "2.0", "model": model, "pre_tokenizer": cut}
    assert refused(document)[0] == "version-2-unsupported"
    tok = lodestar.loads(text := json.dumps(document), allow=["version-2-unsupported"])
    assert [encoded(tok, each) for each in TEXTS] == expected("2.0", text)


def test_a_piece_that_only_a_longer_text_gives_raises_if_two_tokens_have_its_bytes():
    vocab = {token: at for at, token in enumerate([*ALPHABET, "a b", "aĠb"])}
    model = typed("BPE", vocab=vocab, merges=[], ignore_merges=True, byte_level=True)
    pattern = {"Regex": {"pattern": "a b(?=!)|.", "syntax": "oniguruma"}}
    cut = typed("Split", pattern=pattern, behavior="Isolated", invert=False)
    text = json.dumps({"version": "2.0", "model": model, "pre_tokenizer": cut})
    with pytest.raises(ValueError, match="either by chance"):
        lodestar.loads(text, allow=["version-2-unsupported"]).encode("a b!")


def test_a_waived_field_is_saved_as_the_oracle_reads_it():
    digits = {"type": "Digits", "individual_digits": 1}
    document = bpe() | {"version": "2.0", "pre_tokenizer": digits}
    assert refused(document) == ("wrong-type", "/pre_tokenizer/individual_digits")
    saved = lodestar.loads(json.dumps(document), allow=["wrong-type"]).to_str()
    assert json.loads(saved)["pre_tokenizer"] == digits | {"individual_digits": False}
