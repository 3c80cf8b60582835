import copy
import json
import random

import jsonschema
import pytest
import tokenizers

import lodestar
from lodestar.formats.refusals import WAIVABLE
from lodestar.formats.tokenizer_json.structure import block_faults, schema
from tests.support.documents import added, bpe, refused
from tests.support.live import FAILED, attempt, ours
from tests.support.shapes import SHAPE_PATHS

CLEAN = json.dumps(bpe() | {"added_tokens": [added(3, "x")]})
VALUES = [
    None,
    True,
    False,
    0,
    1,
    -1,
    0.5,
    2**32,
    2**64,
    "",
    "a",
    "a b",
    "B",
    "Fuse",
    [],
    {},
    ["a", 0],
]


@pytest.mark.parametrize(
    ("data", "rule", "cause"),
    [
        (b" \n", "not-json", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "not-json", "LFS"),
        (b"<!DOCTYPE html><html>", "not-json", "HTML"),
        (CLEAN.encode("utf-16"), "not-utf8", "UTF-16"),
        (b'{"\xe9": 1}', "not-utf8", "0xE9"),
        (b"[NaN]", "not-json", "NaN"),
        (rb'["\ud83d\\\ude00"]', "not-json", "surrogate"),
        (rb'["\\ud83d\ude00"]', "not-json", "surrogate"),
        (b"[" * 10**6, "nesting-too-deep", "127 levels"),
        (CLEAN.replace('"a": 0', '"a": -0').encode(), "wrong-type", "integer"),
    ],
    ids=range(10),
)
def test_a_file_that_is_not_what_it_should_be_has_its_cause_named(data, rule, cause):
    with pytest.raises(lodestar.Refusal, match=cause) as caught:
        lodestar.load(data)
    assert caught.value.rule == rule


def test_brackets_and_escapes_inside_tokens_are_only_text():
    vocab = {token: at for at, token in enumerate(["[" * 99, '\\"{', "\\", "\\ud800", "😀", "-0,"])}
    assert lodestar.loads("\ufeff" + json.dumps(bpe(vocab=vocab, merges=[]))).get_vocab() == vocab


def test_a_repeated_key_is_waived_only_where_the_oracle_loads():
    twice = CLEAN.replace('"a": 0', '"a": 7, "\\u0061": 0')
    assert refused(twice.encode()) == ("duplicate-key", "/model/vocab/a")
    assert lodestar.loads(twice, allow=["duplicate-key"]).token_to_id("a") == 0
    twice = CLEAN.replace('"id": 3', '"id": 3, "id": 3').encode()
    assert refused(twice, allow=WAIVABLE) == ("duplicate-key", "/added_tokens/0/id")
    twice = CLEAN.replace('"type": "BPE"', '"type": "BPE", "type": "BPE"').encode()
    assert refused(twice, allow=WAIVABLE) == ("duplicate-key", "/model/type")
    assert refused(bpe() | {"x": 1}, allow=WAIVABLE) == ("unknown-field", "/x")


def mutate(document, rng):
    """Change, remove or add one value, reached by a random walk."""
    node = document
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key]) or rng.random() < 0.2:
            break
        node = node[key]
    value, choice = copy.deepcopy(rng.choice(VALUES)), rng.random()
    if choice < 0.25:
        del node[key]
    elif choice < 0.45 and isinstance(node, dict):
        node[rng.choice(["x", "sep", "split", "trim_offsets", "add_prefix_space", "merges"])] = (
            value
        )
    elif choice < 0.6 and isinstance(node, dict):
        node[f"{key}@twice"] = rng.choice([value, node[key]])
    else:
        node[key] = value


@pytest.mark.parametrize("path", SHAPE_PATHS, ids=lambda path: path.stem)
def test_no_mutant_loads_that_the_oracle_rejects_or_reads_otherwise(path):
    rng, loaded = random.Random(path.name), 0
    for _ in range(40):
        document = json.loads(path.read_bytes())
        mutate(document, rng)
        text = json.dumps(document).replace("@twice", "")
        try:
            tokenizer = lodestar.loads(text, allow=WAIVABLE - {"saved-dropout"}, engine="reference")
        except lodestar.Refusal:
            continue
        if '"Metaspace"' in text and '"add_prefix_space": false' in text:
            continue  # the legacy spelling, which only we load
        oracle = attempt(tokenizers.Tokenizer.from_str, text)
        assert oracle is not FAILED, text
        theirs, mine = attempt(oracle.encode, "a b é"), ours(tokenizer.encode, "a b é")
        assert getattr(mine, "ids", FAILED) == getattr(theirs, "ids", FAILED), text
        loaded += 1
    assert loaded


def test_the_schema_means_the_same_to_a_standard_validator():
    jsonschema.Draft202012Validator.check_schema(schema())
    rng, verdicts = random.Random(0), set()
    for path in SHAPE_PATHS * 10:
        document = json.loads(path.read_bytes())
        del document["model"]
        mutate(document, rng)
        for name in document.keys() & schema()["properties"].keys():
            block = {"$defs": schema()["$defs"], **schema()["properties"][name]}
            valid = jsonschema.Draft202012Validator(block).is_valid(document[name])
            assert valid == (not any(block_faults(name, document[name])))
            verdicts.add(valid)
    assert verdicts == {True, False}
