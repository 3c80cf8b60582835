import json
from itertools import combinations, product

import pytest

import lodestar
from lodestar.formats.refusals import WAIVABLE, is_waivable
from lodestar.loading import read_leniently
from tests.support.documents import added, bpe, fallback, refused, unigram
from tests.support.live import attempt, fields, oracle_for, ours


def having(**blocks):
    return bpe() | blocks


def replace(kind, text):
    return {"type": "Replace", "pattern": {kind: text}, "content": "▁"}


def normalizers(*steps):
    return {"type": "Sequence", "normalizers": steps}


def template(single, ids=(0,)):
    def items(names):
        kinds = {"A": "Sequence", "B": "Sequence"}
        return [{kinds.get(name, "SpecialToken"): {"id": name, "type_id": 0}} for name in names]

    tokens = {"s": {"id": "s", "ids": ids, "tokens": ["a"]}}
    return {
        "type": "TemplateProcessing",
        "single": items(single),
        "pair": items("AB"),
        "special_tokens": tokens,
    }


def charsmap(text):
    return having(normalizer={"type": "Precompiled", "precompiled_charsmap": text})


META = {"type": "Metaspace", "replacement": "▁", "split": False}
FIRST = META | {"prepend_scheme": "first"}
PREPEND = {"type": "Prepend", "prepend": "▁"}
ESCAPE = normalizers(PREPEND, replace("String", " "))
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
PADDING = {
    "strategy": {"Fixed": 4},
    "direction": "Left",
    "pad_id": 0,
    "pad_type_id": 0,
    "pad_token": "a",
}
CUT = {"max_length": 2, "stride": 2, "strategy": "LongestFirst"}
CHAIN = {"type": "Sequence", "processors": [template("sAs"), template("A")]}
TABLE = "/normalizer/precompiled_charsmap"
GROWING = normalizers(*[{**replace("String", "x"), "content": "x" * 2000}] * 2)

BROKEN = [
    ("unknown-field", "/model/x~1y", bpe(**{"x/y": 1})),
    ("missing-field", "/model", {}),
    ("missing-field", "/decoder/type", having(decoder={})),
    ("wrong-type", "/model/vocab/a", bpe(vocab={"a": 0.0})),
    ("wrong-type", "/model/merges/0/1", bpe(merges=[["a", None]])),
    ("wrong-type", "/added_tokens/0/id", having(added_tokens=[added(True, "b")])),
    ("unknown-version", "/version", having(version="1")),
    ("unknown-component", "/normalizer/normalizers/0/type", having(normalizer=normalizers(META))),
    (
        "unknown-option",
        "/decoder/prepend_scheme",
        having(decoder=META | {"prepend_scheme": "First"}),
    ),
    ("not-one-character", "/decoder/replacement", having(decoder=META | {"replacement": ""})),
    ("negative-number", "/padding/pad_id", having(padding=PADDING | {"pad_id": -1})),
    ("id-too-large", "/model/vocab/a", bpe(vocab={"a": 2**24}, merges=[])),
    ("duplicate-id", "/model/vocab/b", bpe(vocab={"a": 0, "b": 0}, merges=[])),
    ("duplicate-piece", "/model/vocab/1", unigram(vocab=[["a", 0], ["a", 0]])),
    ("merge-malformed", "/model/merges/1", bpe(merges=["a b", ["a", "b"]])),
    ("merge-malformed", "/model/merges/0", bpe(merges=["ab", "a  b"])),
    ("merge-part-not-in-vocab", "/model/merges/2", bpe(merges=["#version: 0.2", "a b", "a c"])),
    ("merge-lacks-prefix", "/model/merges/0", bpe(continuing_subword_prefix="##")),
    ("merge-result-not-in-vocab", "/model/merges/0", bpe(merges=["b a"])),
    ("unk-not-in-vocab", "/model/unk_token", bpe(unk_token="?")),
    ("unk-id-out-of-range", "/model/unk_id", unigram(unk_id=2)),
    ("saved-dropout", "/model/dropout", bpe(dropout=1)),
    ("dropout-out-of-range", "/model/dropout", bpe(dropout=-0.5)),
    ("byte-fallback-incomplete", "/model/vocab", fallback("<0xC3>")),
    ("byte-fallback-decoder", "/decoder", fallback() | {"decoder": None}),
    ("escape-declared-twice", "/pre_tokenizer", having(normalizer=ESCAPE, pre_tokenizer=META)),
    (
        "metaspace-contradiction",
        "/decoder/add_prefix_space",
        having(decoder=META | {"add_prefix_space": False, "prepend_scheme": "first"}),
    ),
    ("added-token-id-conflict", "/added_tokens/0/id", having(added_tokens=[added(9, "x")])),
    (
        "added-token-id-conflict",
        "/added_tokens/0/id",
        bpe(vocab={"a": 1}, merges=[]) | {"added_tokens": [added(1, "x")]},
    ),
    (
        "added-token-empty",
        "/added_tokens/0/content",
        having(added_tokens=[added(3, "\x01", True)], normalizer={"type": "Nmt"}),
    ),
    (
        "added-token-ambiguous",
        "/added_tokens/1/content",
        having(
            added_tokens=[added(3, "x", True), added(4, "X", True)],
            normalizer={"type": "Lowercase"},
        ),
    ),
    (
        "added-token-unusable",
        "/added_tokens/0/content",
        having(added_tokens=[added(3, "x", True)], normalizer=GROWING),
    ),
    ("pattern-malformed", "/decoder/pattern", having(decoder=replace("Glob", "a"))),
    ("pattern-invalid", "/decoder/pattern/Regex", having(decoder=replace("Regex", "("))),
    (
        "pattern-unsupported",
        "/normalizer/pattern/Regex",
        having(normalizer=replace("Regex", "(*ERROR)")),
    ),
    (
        "empty-match-edit",
        "/normalizer/pattern/Regex",
        having(normalizer=replace("Regex", "$"), pre_tokenizer=BYTE_LEVEL),
    ),
    (
        "empty-match-edit",
        "/normalizer/pattern/Regex",
        having(normalizer=replace("Regex", r"(?=\p{Han})"), pre_tokenizer=BYTE_LEVEL),
    ),
    (
        "empty-match-edit",
        "/normalizer/pattern/Regex",
        having(normalizer=replace("Regex", "^"), pre_tokenizer=BYTE_LEVEL),
    ),
    (
        "empty-match-edit",
        "/normalizer/normalizers/0/pattern/Regex",
        having(normalizer=normalizers(replace("Regex", "^"), {"type": "NFC"})),
    ),
    ("empty-match-edit", "/normalizer/prepend", having(normalizer=PREPEND | {"prepend": ""})),
    *[
        ("charsmap-invalid", TABLE, charsmap(text))
        for text in (None, "", "?", "AAAAAA==", "CAAAAAAA")
    ],
    (
        "fixed-length-zero",
        "/pre_tokenizer/length",
        having(pre_tokenizer={"type": "FixedLength", "length": 0}),
    ),
    (
        "template-token-undefined",
        "/post_processor/single/0/SpecialToken/id",
        having(post_processor=template("tA")),
    ),
    (
        "template-token-lengths",
        "/post_processor/special_tokens/s",
        having(post_processor=template("A", [])),
    ),
    ("template-sequence-misused", "/post_processor/single", having(post_processor=template("s"))),
    ("template-sequence-misused", "/post_processor/single", having(post_processor=template("AB"))),
    ("template-chain", "/post_processor/processors/1", having(post_processor=CHAIN)),
    ("special-id-not-in-vocab", "/padding/pad_id", having(padding=PADDING | {"pad_id": 3})),
    ("truncation-impossible", "/truncation", having(truncation=CUT)),
]
TOO_WIDE = [
    ("not-bpe", "/model", unigram(unk_id=7)),
    ("metaspace-split-on", "/pre_tokenizer", having(pre_tokenizer=META | {"split": True})),
    ("escape-sequence-shape", "/normalizer", having(normalizer=normalizers(PREPEND))),
    (
        "escape-with-normalized-token",
        "/added_tokens/0/normalized",
        having(pre_tokenizer=META, added_tokens=[added(3, "x", True)]),
    ),
    (
        "byte-level-with-prefix",
        "/model/continuing_subword_prefix",
        bpe(merges=[], continuing_subword_prefix="#") | {"pre_tokenizer": BYTE_LEVEL},
    ),
    ("byte-fallback-incomplete", "/model/vocab", fallback("<0xFF>", "<0x61>")),
]


@pytest.mark.parametrize(("rule", "where", "document"), BROKEN)
def test_each_fault_is_refused_by_rule_and_place(rule, where, document):
    assert refused(document) == (rule, where)
    if rule not in WAIVABLE:
        with pytest.raises(ValueError, match="cannot allow"):
            lodestar.loads(json.dumps(document), allow=[rule])
    elif rule == "duplicate-id":  # Only the ids are kept.
        tokenizer = lodestar.loads(json.dumps(document), allow=[rule])
        assert tokenizer.encode("aab").ids == oracle_for(document).encode("aab").ids
    elif is_waivable(read_leniently(json.dumps(document).encode())[1][0]):
        assert_waived_as_the_oracle(rule, document)
    else:
        assert refused(document, allow=[rule]) == (rule, where)


def assert_waived_as_the_oracle(rule, document, texts=("", "aab", "b a ab", "\na x")):
    oracle = oracle_for(document)
    for engine in "reference", "auto":
        tokenizer = lodestar.loads(json.dumps(document), allow=[rule], engine=engine)
        for inputs in [(text, *pair) for text in texts for pair in ((), ("ab",))]:
            expected = attempt(lambda inputs=inputs: fields(oracle.encode(*inputs)))
            assert ours(lambda t=tokenizer, i=inputs: fields(t.encode(*i))) == expected
            bare = attempt(lambda i=inputs: oracle.encode(*i, add_special_tokens=False).ids)
            assert (
                ours(lambda t=tokenizer, i=inputs: t.encode(*i, add_special_tokens=False).ids)
                == bare
            )
        ids = range(len(document["model"]["vocab"]))
        assert list(map(tokenizer.id_to_token, ids)) == list(map(oracle.id_to_token, ids))


PREFIXED = {"a": 0, "#a": 1, "#b": 2, "xb": 3, "ab": 4}
REPEATED = [["b", 0], ["a", -1], ["b", -1], ["ab", -1.5], ["ab", -5]]
MARKED = unigram(vocab=[["?", 0], ["▁", -3], ["▁a", -2], ["a", -2], ["b", -2]], unk_id=0)
OPENING = normalizers(replace("Regex", r"(?<!\n)^"), replace("String", " "))
ENDS = {"sep": ["b", 1], "cls": ["a", 0]}
STRIP = {"type": "Strip", "strip_left": True, "strip_right": True}
SOUND_ENOUGH = [
    ("duplicate-piece", unigram(vocab=REPEATED, unk_id=0) | {"added_tokens": [added(5, "x")]}),
    ("added-token-empty", having(added_tokens=[added(3, ""), added(3, "x")])),
    ("merge-lacks-prefix", bpe(vocab=PREFIXED, merges=["a xb"], continuing_subword_prefix="#")),
    ("special-id-not-in-vocab", having(post_processor=template("sA", [9]))),
    ("template-sequence-misused", having(post_processor=template("s"))),
    ("missing-field", having(normalizer={"normalizers": [{"prepend": "b"}]})),
    ("missing-field", having(post_processor=ENDS | {"type": "RobertaProcessing"})),
    (
        "missing-field",
        having(post_processor=ENDS | {"trim_offsets": True, "add_prefix_space": True}),
    ),
    ("unknown-component", having(normalizer=replace("String", "b") | {"type": "Swap"})),
    ("unknown-component", having(post_processor=template("sA") | {"type": "Template"})),
    ("unknown-component", having(decoder={"type": "BPE", "suffix": "b"})),
    (
        "truncation-impossible",
        having(truncation=CUT | {"max_length": 1, "stride": 0}, post_processor=template("ssA")),
    ),
]


@pytest.mark.parametrize(("rule", "document"), SOUND_ENOUGH)
def test_what_gives_the_oracle_stable_ids_can_be_waived(rule, document):
    assert refused(document)[0] == rule
    assert_waived_as_the_oracle(rule, document)


@pytest.mark.parametrize(
    "blocks",
    [
        {"normalizer": OPENING},
        {"normalizer": normalizers({"type": "NFKC"}, PREPEND, OPENING)},
        {"normalizer": normalizers({"type": "Lowercase"}, OPENING), "pre_tokenizer": FIRST},
        {"normalizer": OPENING, "added_tokens": [added(5, "aa")]},
        {"normalizer": replace("String", ""), "pre_tokenizer": META},
    ],
)
def test_an_opening_insertion_that_no_step_fails_on_just_loads(blocks):
    lodestar.loads(json.dumps(MARKED | blocks))
    assert_waived_as_the_oracle("empty-match-edit", MARKED | blocks)


@pytest.mark.parametrize(
    "cutting", [None, FIRST, {"type": "Sequence", "pretokenizers": [{"type": "Whitespace"}, FIRST]}]
)
@pytest.mark.parametrize("later", [[], [PREPEND], [replace("Regex", "^") | {"content": "b "}]])
@pytest.mark.parametrize(
    "edit", [replace("Regex", "^") | {"content": "a b"}, PREPEND | {"prepend": ""}]
)
def test_an_empty_edit_after_a_removal_can_be_waived(cutting, later, edit):
    steps = normalizers(STRIP, edit, *later)
    document = MARKED | {"normalizer": steps, "pre_tokenizer": cutting}
    document, rule = document | {"added_tokens": [added(5, "bb")]}, "empty-match-edit"
    assert refused(document)[0] == rule
    assert_waived_as_the_oracle(rule, document, ("", " ", " a", "b a ", " bb a", "bb a"))


@pytest.mark.parametrize(
    ("slot", "block"),
    [
        *(("normalizer", STRIP | {"type": name}) for name in (1, None, [], {"NFC": None})),
        *(("normalizer", items) for items in (["NFC"], ["b"], [True, False], [[["Nmt"], ["a"]]])),
        ("normalizer", [{"String": "a"}, "b"]),
        ("normalizer", [True, False, None, True]),
        ("normalizer", {"strip_left": 1, "strip_right": 1, "prepend": "a"}),
        ("normalizer", STRIP | {"type": "BertNormalizer", "clean_text": 1}),
        ("pre_tokenizer", ["Whitespace"]),
        ("pre_tokenizer", {"type": {"Punctuation": None}, "behavior": {"Removed": None}}),
        *(("decoder", items) for items in (["Fuse"], ["a", True], ["a", "b", True], ["a", 1, 0])),
        ("post_processor", [["b", 1], ["a", 0]]),
        ("post_processor", [["b", 1], ["a", 0], True, False]),
        ("post_processor", template("sA") | ENDS),
        ("post_processor", template("sA") | {"sep": 1}),
        ("post_processor", {"type": "Sequence", "processors": [], **ENDS}),
        (
            "post_processor",
            {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True, **ENDS},
        ),
        (
            "post_processor",
            {"type": "RobertaProcessing", "add_prefix_space": 1, "trim_offsets": True, **ENDS},
        ),
        ("truncation", ["Left", 5, "OnlyFirst", 1]),
        ("padding", ["BatchLongest", {"Left": None}, 2, 0, 1, "a"]),
    ],
)
def test_a_malformed_component_is_what_the_oracle_takes_it_for(slot, block):
    document = having(**{slot: block})
    assert refused(document)[0] in WAIVABLE
    ours = lodestar.loads(json.dumps(document), allow=WAIVABLE).to_str()
    assert json.loads(ours)[slot] == json.loads(oracle_for(document).to_str())[slot]


def test_a_guessed_component_is_the_oracles_first_that_fits():
    fields = {"prefix": "a", "cleanup": True, "suffix": "b", "content": "a", "start": 1, "stop": 0}
    for left_out in (), ["suffix"], ["suffix", "prefix"]:
        document = having(decoder={key: fields[key] for key in fields if key not in left_out})
        tokenizer = lodestar.loads(json.dumps(document), allow=["missing-field", "unknown-field"])
        assert tokenizer.decode([1, 2, 0]) == oracle_for(document).decode([1, 2, 0])


@pytest.mark.parametrize(
    ("rule", "blocks"),
    [
        ("missing-field", {"pre_tokenizer": {"individual_digits": True}}),
        ("missing-field", {"normalizer": {"type": "Strip", "prepend": "a"}}),
        ("unknown-component", {"normalizer": {"type": "Bert", "prepend": "a"}}),
        ("wrong-type", {"normalizer": ["Prepend", "a"]}),
        ("wrong-type", {"normalizer": {"type": 1}}),
        ("wrong-type", {"pre_tokenizer": ["Digits", True]}),
        ("missing-field", {"version": "2.0", "normalizer": {"prepend": "a"}}),
    ],
)
def test_what_the_oracle_does_not_guess_has_no_waiver(rule, blocks):
    assert refused(having(**blocks), allow=WAIVABLE)[0] == rule


@pytest.mark.parametrize("engine", ["reference", "auto"])
@pytest.mark.parametrize("shared", list(combinations(["a", "b", "c", "ab", "bc", "abc", "x"], 2)))
def test_tokens_with_one_id_give_the_oracles_ids(shared, engine):
    vocab = {"a": 0, "b": 1, "c": 2, "ab": 3, "bc": 4, "abc": 5, "x": 6}
    document = bpe(vocab=vocab | {shared[1]: vocab[shared[0]]}, merges=["b c", "a b", "ab c"])
    texts = list(map("".join, product("abcx", repeat=4)))
    tokenizer = lodestar.loads(json.dumps(document), allow=["duplicate-id"], engine=engine)
    expected = [each.ids for each in oracle_for(document).encode_batch(texts)]
    assert [tokenizer.encode(text).ids for text in texts] == expected


def test_a_merge_that_only_a_shared_id_reaches_is_not_proved_idle():
    files = (bpe(vocab={"a": 0, "b": 1, "xx": 0, "xxb": 2}, merges=m) for m in (["xx b"], []))
    a, b = (lodestar.loads(json.dumps(file), allow=["duplicate-id"]) for file in files)
    assert a.encode("ab").ids != b.encode("ab").ids
    assert lodestar.diff(a, b).verdict != "equivalent"


@pytest.mark.parametrize(("rule", "where", "document"), TOO_WIDE)
def test_load_bpe_is_narrower(rule, where, document):
    assert refused(document, lodestar.load_bpe) == (rule, where)
    assert rule not in [each.rule for each in read_leniently(json.dumps(document).encode())[1]]


@pytest.mark.parametrize(
    ("name", "needed", "rule"),
    [
        ("max_vocab_size", 3, "too-many-tokens"),
        ("max_merges", 1, "too-many-merges"),
        ("max_added_tokens", 1, "too-many-added-tokens"),
        ("max_token_length", 4, "token-too-long"),
        ("max_nesting", 4, "nesting-too-deep"),
        ("max_pattern_length", 2, "pattern-too-long"),
        ("max_id", 3, "id-too-large"),
        ("max_padding_length", 4, "padding-too-long"),
    ],
)
def test_a_value_equal_to_its_limit_loads_and_one_past_does_not(name, needed, rule):
    document = having(
        added_tokens=[added(3, "éé")], padding=PADDING, decoder=replace("String", "é")
    )
    lodestar.loads(json.dumps(document), limits=lodestar.Limits(**{name: needed}))
    assert refused(document, limits=lodestar.Limits(**{name: needed - 1}))[0] == rule


def test_a_lenient_read_lists_every_fault_and_keeps_what_is_sound():
    document = bpe(dropout=0.5, x=1) | {"decoder": 3, "normalizer": PREPEND}
    spec, refusals = read_leniently(json.dumps(document).encode())
    assert {each.rule for each in refusals} == {"saved-dropout", "unknown-field", "wrong-type"}
    assert (spec.normalizer.prepend, spec.decoder) == ("▁", None)


@pytest.mark.parametrize("bad", [-1, -(2**70), 2**32, 2**70])
def test_later_rules_go_on_past_an_id_that_the_kernel_cannot_hold(bad):
    sound = {"a": 0, "b": 1, "ab": 2}
    ends = {"type": "BertProcessing", "sep": ["a", bad], "cls": ["a", 0]}
    for document in [
        *(bpe(vocab=sound | {token: bad}) for token in sound),
        bpe(vocab=sound | {"a": bad}) | {"added_tokens": [added(0, "a", normalized=True)]},
        having(added_tokens=[added(bad, "x")]),
        having(post_processor=ends),
        unigram(unk_id=bad),
    ]:
        findings = lodestar.check(json.dumps(document).encode()).findings
        assert refused(document)[0] in {finding.rule for finding in findings}
