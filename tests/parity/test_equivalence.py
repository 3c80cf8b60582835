"""The rows of docs/equivalence.md, each against the live oracle."""

import ast
import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
from tokenizers.decoders import DecodeStream

import lodestar
from lodestar.formats.refusals import WAIVABLE
from tests.parity import rows
from tests.parity.rows import BASE, DECODED, EXACT, REFUSED, TEXTS
from tests.support.live import FAILED, attempt, fields, oracle_for, ours
from tests.support.shapes import shape

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/equivalence.md").read_text(encoding="utf-8")
INPUTS = [
    *[(text, None, False, True) for text in TEXTS],
    (TEXTS[1], TEXTS[4], False, True),
    (TEXTS[4], TEXTS[1], False, False),
    (" a", "", False, True),
    (["a b", "", "abc"], None, True, True),
]


def load(document, **options):
    return lodestar.loads(json.dumps(document), allow=WAIVABLE, **options)


def behaviour(tok, call):
    """All that a row promises. `call` is `attempt` for the oracle and `ours` for us."""
    return {
        "encode": [call(lambda given: fields(tok.encode(*given)), given) for given in INPUTS],
        "batch": call(lambda: [fields(encoding) for encoding in tok.encode_batch(TEXTS)]),
        "decode": [call(tok.decode, ids, skip) for ids in DECODED for skip in (True, False)],
    }


@pytest.mark.parametrize("row", EXACT)
def test_exact(row):
    document = BASE | EXACT[row]
    expected = behaviour(oracle_for(document), attempt)
    for engine in "reference", "auto":
        assert behaviour(load(document, engine=engine), ours) == expected, engine


def test_the_texts_tell_every_row_from_every_other():
    alike = defaultdict(list)
    for row, changes in EXACT.items():
        alike[repr(behaviour(oracle_for(BASE | changes), attempt))].append(row)
    assert [names for names in alike.values() if len(names) > 1] == []


@pytest.mark.parametrize("rule", REFUSED)
def test_refused(rule):
    document = rows.bpe() | REFUSED[rule]
    assert attempt(oracle_for, document) is not FAILED
    with pytest.raises(lodestar.Refusal) as raised:
        lodestar.loads(json.dumps(document))
    assert raised.value.rule == rule


def test_bom():
    text = "\ufeff" + json.dumps(BASE)
    assert attempt(type(oracle_for(BASE)).from_str, text) is FAILED
    tok = lodestar.load(text.encode(), allow=WAIVABLE)
    assert behaviour(tok, ours) == behaviour(oracle_for(BASE), attempt)


def test_legacy_metaspace():
    legacy = BASE | rows.pre_tokenizer("Metaspace", replacement="▁", add_prefix_space=False)
    assert attempt(oracle_for, legacy) is FAILED
    oracle = oracle_for(BASE | {"pre_tokenizer": rows.metaspace("never", split=True)})
    assert behaviour(load(legacy), ours) == behaviour(oracle, attempt)


def test_seeded_dropout():
    # Each word is drawn apart. Within one, skipped merges are tried again, and draws often agree.
    document, text = rows.bpe(dropout=0.5) | rows.SPACES, "ab " * 100
    oracle, plain = oracle_for(document), load(rows.bpe() | rows.SPACES)
    assert oracle.encode(text).ids != oracle.encode(text).ids
    first, again, other = (plain.with_dropout(0.5, seed).encode(text).ids for seed in (1, 1, 2))
    assert first == again != other


def test_special_as_text():
    document = rows.unigram() | rows.added("<s>", special=True)
    oracle = oracle_for(document)
    oracle.encode_special_tokens = True
    assert oracle.encode("<s>").ids == [rows.VOCAB["<s>"]]
    assert load(document).encode("<s>", special_as_text=True).ids == [rows.VOCAB["?"]]


def test_unknown_id():
    ids, tok = [3, 9999, 4], load(BASE)
    assert tok.decode(ids, skip_unknown=True) == oracle_for(BASE).decode(ids)
    with pytest.raises(ValueError, match="9999"):
        tok.decode(ids)


def test_stream():
    document = shape("llama2")
    oracle, stream = oracle_for(document), load(document).stream()
    ids = [oracle.token_to_id(token) for token in ("<0x61>", "<0xC3>", "▁the")]
    theirs = DecodeStream(skip_special_tokens=True)
    assert attempt(lambda: [theirs.step(oracle, each) for each in ids]) is FAILED
    assert [*map(stream.step, ids), stream.flush()] == ["a", "", "\ufffd the", ""]


def test_strip_panic():
    document = BASE | rows.decoder("Strip", content="a", start=1, stop=1)
    ids, tok = [rows.VOCAB["a"], rows.VOCAB["ab"]], load(document)
    assert attempt(oracle_for(document).decode, ids) is FAILED
    with pytest.raises(ValueError, match="runs off the token"):
        tok.decode(ids)
    assert tok.stream().step(ids) == "b"


def test_default_pad_token():
    document = rows.bpe() | rows.added("<pad>", special=True)
    oracle, tok = oracle_for(document), load(document)
    oracle.enable_padding(length=1)
    assert (oracle.encode("").ids, oracle.encode("").tokens) == ([0], ["[PAD]"])
    padded = tok.with_padding(length=1).encode("")
    assert (padded.ids, padded.tokens) == ([oracle.token_to_id("<pad>")], ["<pad>"])
    with pytest.raises(ValueError, match="no pad token"):
        load(BASE).with_padding()


def test_surrogate():
    with pytest.raises(TypeError):
        oracle_for(BASE).encode("a\ud800")
    with pytest.raises(lodestar.Refusal, match="text-not-well-formed"):
        load(BASE).encode("a\ud800")


@pytest.mark.parametrize("engine", ["reference", "auto"])
def test_panic(engine):
    overlapping = (
        rows.added(rstrip=True)["added_tokens"] + rows.added(" ", lstrip=True)["added_tokens"]
    )
    document = BASE | {"added_tokens": overlapping}
    assert attempt(oracle_for(document).encode, "X  a") is FAILED
    with pytest.raises(ValueError, match="lstrip"):
        load(document, engine=engine).count("X  a")


@pytest.mark.parametrize("engine", ["reference", "auto"])
def test_growth(engine):
    document = BASE | rows.normalizer("Replace", pattern={"String": "a"}, content="b" * 8000)
    assert len(oracle_for(document).normalizer.normalize_str("a" * 200)) == 1_600_000
    tok = load(document, engine=engine)
    with pytest.raises(ValueError):
        tok.count("a" * 200)


def test_the_page_has_every_row_and_no_other():
    assert sorted(re.findall(r"`test_exact\[(.+?)\]`", PAGE)) == sorted(EXACT)
    assert sorted(re.findall(r"`test_refused\[(.+?)\]`", PAGE)) == sorted(REFUSED)


def test_every_row_names_a_test():
    listed = re.findall(r"^\|.*\| (?:exact|differs|refused) \|.*$", PAGE, re.MULTILINE)
    assert len(listed) > len(REFUSED)
    assert [row for row in listed if not re.search(r"\btest_\w+", row.split("|")[-2])] == []


def test_every_test_that_the_page_names_exists():
    named = re.findall(r"`(?:(tests/\S+?)::)?(test_\w+)", PAGE)
    assert len(named) > len(EXACT)
    for path, name in set(named):
        module = ast.parse((ROOT / (path or __file__)).read_text(encoding="utf-8"))
        assert name in [node.name for node in module.body if isinstance(node, ast.FunctionDef)]
