import json
import pickle
import re
from ast import literal_eval
from pathlib import Path

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from lodestar import native, train
from lodestar.reference import words
from lodestar.reference.cluster_bpe import atoms
from tests.support.shared import SHARED, needs_shared

pytestmark = pytest.mark.filterwarnings("ignore:the vocabulary has")

SAMPLE = Path(__file__).with_name("samples") / "akuru-version-1.json"
SIN_ENG = SHARED / "formats" / "sin_eng.json"
PARTS = [*"කරය්ි\u200d\u200dक्षக்ஷஸரீ  \n\r\x1c12aĠ🇱🇰\u0301", "<unk>", "<bos>", "්\u200d", "ஸ்ரீ"]
TEXTS = st.lists(st.sampled_from(PARTS), max_size=90).map("".join)


def sample(**changes):
    return lodestar.loads(json.dumps(json.loads(SAMPLE.read_text()) | changes))


def cases():
    with (SHARED / "akuru-cases.jsonl").open(encoding="utf-8") as file:
        return list(map(json.loads, file))


@needs_shared
@pytest.mark.parametrize("engine", ["auto", "reference"])
def test_sin_eng_gives_akurus_ids(engine):
    tok = lodestar.load(SIN_ENG, engine=engine)
    assert [tok.encode(case["text"]).ids for case in cases()] == [case["ids"] for case in cases()]
    assert json.loads(tok.to_str()) == json.loads(SIN_ENG.read_text())


@pytest.mark.skipif(not native.available, reason="the kernel was not built")
@settings(max_examples=40)
@given(
    lines=st.lists(TEXTS, min_size=1, max_size=3),
    other=TEXTS,
    options=st.fixed_dictionaries(
        {
            "script": st.sampled_from(["sinhala", "tamil"]),
            "pre_tokenizer": st.sampled_from(["grapheme", "grapheme", "gpt2", "whitespace"]),
            **dict.fromkeys(("touching_letters", "unk_fallback", "normalize"), st.booleans()),
        }
    ),
)
def test_the_kernel_encodes_as_the_reference_does(lines, other, options):
    made = train.grapheme([*lines, "a"], akuru=True, min_frequency=1, vocab_size=220, **options)
    fast, plain = (lodestar.loads(made.to_str(), engine=e) for e in ("kernel", "reference"))
    assert fast.spec == made.spec
    for dropout in (None, 0.3):
        fast, plain = (tok.with_dropout(dropout, seed=1) for tok in (fast, plain))
        for text in (*lines, other):
            ours, theirs = fast.encode(text), plain.encode(text)
            assert (ours.ids, ours.tokens, ours.offsets) == (
                theirs.ids,
                theirs.tokens,
                theirs.offsets,
            )


def test_version_1_of_our_additions_is_read_and_written():
    tok = lodestar.load(SAMPLE)
    assert tok.encode("ද\u200d්ධ කිරි").ids == [2, 9, 10, 0]
    assert json.loads(tok.to_str()) == json.loads(SAMPLE.read_text())


def test_the_options_change_and_survive_pickling_and_saving(tmp_path):
    tok = lodestar.load(SAMPLE).with_options(add_bos=False, add_eos=True, unk_fallback=True)
    tok.save(tmp_path / "akuru.json")
    for each in (tok, pickle.loads(pickle.dumps(tok)), lodestar.load(tmp_path / "akuru.json")):
        assert each.encode("කිරි", "?").ids == [8, 7, 6, 3, 0, 3]
    assert tok.decode([10, 7, 3]) == " කිර"
    assert "lodestar" in json.loads(tok.with_options(add_eos=False).to_str())


@pytest.mark.parametrize("engine", ["auto", "reference"])
def test_special_tokens_in_text_are_text_and_an_unknown_symbol_never_merges(engine):
    vocab = {"<unk>": 0, "<bos>": 1, "a": 2, "a<unk>": 3, "<": 4}
    tok = lodestar.loads(json.dumps({"vocab": vocab, "merges": [["a", "<unk>"]]}), engine=engine)
    assert tok.encode("a?<bos>").ids == [2, 0, 4, 0, 0, 0, 0]


def test_a_run_that_opens_with_a_separator_control_is_one_word():
    spec = lodestar.load(SAMPLE).spec
    found = words(spec.normalizer, spec.pre_tokenizer, "a \x1c12345 1\x1c2 aĠb")
    assert found == ["a", "Ġ", "\x1c12345", "Ġ1", "\x1c", "2", "ĠaĠb"]
    assert atoms(spec.model, "Ġ\u0dd2Ġ\u0dd2") == ["Ġ", "\u0dd2", "Ġ\u0dd2"]


@pytest.mark.parametrize(
    ("changes", "rule", "where"),
    [
        ({"lodestar": {"version": 2}}, "unknown-version", "/lodestar/version"),
        ({"pretokenizer": {"name": "Other"}}, "unknown-component", "/pretokenizer/name"),
        (
            {"pretokenizer": {"attributes": {"x": 1}}},
            "unknown-option",
            "/pretokenizer/attributes/x",
        ),
        ({"vocab": {"a": True}}, "wrong-type", "/vocab/a"),
        ({"vocab": {"<unk>": 0}}, "special-id-not-in-vocab", "/lodestar"),
        ({"merges": [["a"]]}, "merge-malformed", "/merges/0"),
        ({"merges": [["ක", "ර"]]}, "merge-result-not-in-vocab", "/model/merges/0"),
    ],
)
def test_faults_are_refused_by_name(changes, rule, where):
    with pytest.raises(lodestar.Refusal) as caught:
        sample(**changes)
    assert (caught.value.rule, caught.value.where) == (rule, where)


def test_what_needs_a_standard_file_says_why_there_is_none(tmp_path):
    tok = lodestar.load(SAMPLE)
    for call, message in [
        (lambda: tok.save_pretrained(tmp_path / "folder"), "--approximate"),
        (lambda: tok.save(tmp_path / "a.tiktoken"), "starts from syllables"),
        (lambda: lodestar.convert(tok, tmp_path / "a.json"), "gives .* --approximate"),
        (lambda: lodestar.edit(SAMPLE, tmp_path / "a.json", add=["x"]), "--approximate"),
        (lambda: lodestar.load_bpe(SAMPLE), "GraphemeBPE"),
        (tok.with_truncation(5).to_str, "no place for this truncation"),
        (tok.with_options(add_bos="<pad>").to_str, "no place for this post_processor"),
    ]:
        with pytest.raises(lodestar.Refusal, match=message):
            call()
    assert list(tmp_path.iterdir()) == []


def test_diff_tells_two_of_them_apart():
    tok = lodestar.load(SAMPLE)
    assert lodestar.diff(tok, SAMPLE).verdict == "identical"
    assert lodestar.diff(tok, tok.with_options(unk_fallback=True)).verdict == "different"
    # No merge makes this token, yet it is a syllable, and so is reached.
    without = {token: at for token, at in tok.get_vocab().items() if at != 9}
    assert lodestar.diff(tok, sample(vocab=without)).verdict == "different"


@needs_shared
def test_the_approximate_export_names_a_text_that_differs_and_keeps_known_syllables(tmp_path):
    with pytest.warns(UserWarning, match="only approximate") as caught:
        (path,) = lodestar.convert(SIN_ENG, tmp_path / "tokenizer.json", approximate=True)
    oracle, exact = tokenizers.Tokenizer.from_file(str(path)), lodestar.load(SIN_ENG)
    said = re.search(r": ('.+') gives (\[.+\]), but (\[.+\])", str(caught[0].message))
    text, ours, theirs = map(literal_eval, said.groups())
    assert exact.encode(text).ids == ours != theirs == oracle.encode(text).ids
    spec = exact.spec
    known = [
        case
        for case in cases()
        if all(
            len(atom) == 1 or atom in spec.model.vocab
            for word in words(spec.normalizer, spec.pre_tokenizer, case["text"])
            for atom in atoms(spec.model, word)
        )
    ]
    assert len(known) == 145
    known = [case for case in known if not re.search("<(unk|pad|bos|eos)>", case["text"])]
    assert [oracle.encode(case["text"]).ids for case in known] == [case["ids"] for case in known]
