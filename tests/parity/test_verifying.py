"""`verify` and `freeze`: they pass on what is right, and fail on each kind of fault."""

import gzip
import json
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import lodestar
from lodestar.errors import MissingExtra
from lodestar.parity.cases import Case
from lodestar.parity.frozen import read_frozen, write_frozen
from lodestar.parity.mismatch import shrink
from lodestar.parity.peers import Worker
from lodestar.testing import assert_pinned
from tests.support.second_oracle import PYTHON
from tests.support.shapes import ROOT, as_bytes, frozen_path, shape, shape_path
from tests.support.shared import SHARED, needs_second_oracle, needs_shared

SAMPLE = Path(__file__).parent / "samples" / "frozen-version-1.json"
GPT2 = shape_path("gpt2")


@pytest.fixture(scope="module")
def pinned(tmp_path_factory):
    path = tmp_path_factory.mktemp("pin") / "frozen.json"
    coverage = lodestar.freeze(shape_path("llama2"), path, texts=["our own text"]).coverage
    assert (coverage.merges.exercised, coverage.merges.total) == (200, 200)
    return path


def port(body, model=GPT2):
    """A port that is the oracle, but for what `body` does to `text` or in place of answering."""
    script = (
        "import json, sys, time, tokenizers\n"
        f"oracle = tokenizers.Tokenizer.from_file({str(model)!r})\n"
        "for line in sys.stdin:\n"
        "    text, special = json.loads(line).values()\n"
        f"    {body}\n"
        "    print(json.dumps({'ids': oracle.encode(text, add_special_tokens=special).ids}))\n"
    )
    return [sys.executable, "-c", script]


def python_with(folder, module):
    """An interpreter whose `tokenizers` is this source."""
    (folder / "tokenizers.py").write_text(module)
    python = folder / "python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH="{folder}" exec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    return python


FAKE_ORACLE = """
import os, types
__version__ = "9.9"
class Tokenizer:
    truncation = padding = None
    from_str = classmethod(lambda cls, text: cls())
    decode = lambda *_: ""
    def encode(self, text, *_, **__):
        if text == "abort":
            os.abort()
        return types.SimpleNamespace(ids=[1], tokens=["x"], offsets=[])
"""


def test_live_reports_the_version_and_what_was_exercised():
    report = lodestar.verify(shape_path("llama3"), live=True)
    assert (report.verdict, report.oracle_version, report.notes) == ("equal", "0.23.3", ())
    assert report.coverage.branches.exercised == report.coverage.branches.total == 7
    assert report.coverage.live_merges < report.coverage.merges.total


def test_every_dropped_merge_is_noticed(pinned):
    assert_pinned("builtin:demo", pinned)
    for at in range(5, 200, 40):
        document = shape("llama2")
        del document["model"]["merges"][at]
        report = lodestar.verify(as_bytes(document), frozen=pinned)
        assert report.verdict == "different"
        assert report.differences[0].stage == "model"
        assert "not the file that was frozen" in report.notes[0]


def test_a_changed_id_is_shown_with_its_token(pinned):
    document = shape("llama2")
    vocab = document["model"]["vocab"]
    vocab["q"], vocab["z"] = vocab["z"], vocab["q"]
    with pytest.raises(AssertionError, match=r'token \d+ is "[qz]"'):
        assert_pinned(as_bytes(document), pinned)


def test_another_file_with_the_same_outputs_passes_with_a_note(pinned):
    report = lodestar.verify(json.dumps(shape("llama2"), indent=1).encode(), frozen=pinned)
    assert (report.verdict, len(report.notes)) == ("equal", 1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data.replace(b'"ids":[1,', b'"ids":[2,', 1), "altered"),
        (lambda data: data.replace(b"0.23.3", b"0.23.4"), "altered"),
        (lambda data: data.replace(b'"version": 1', b'"version": 2'), "Upgrade"),
        (lambda data: data[:-40], "damaged"),
        (lambda data: gzip.compress(data)[:-40], "damaged"),
        (lambda data: b"[]", "no frozen outputs"),
    ],
)
def test_a_damaged_frozen_file_is_refused(tmp_path, damage, message):
    (tmp_path / "f").write_bytes(damage(SAMPLE.read_bytes()))
    with pytest.raises(ValueError, match=message):
        lodestar.verify("builtin:demo", frozen=tmp_path / "f")


def test_version_1_opens_however_an_editor_saved_it(tmp_path):
    (tmp_path / "f").write_bytes(b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    for path in (SAMPLE, tmp_path / "f"):
        report = lodestar.verify("builtin:demo", frozen=path)
        assert (report.verdict, report.texts) == ("equal", 3)


def test_freeze_keeps_an_existing_file(pinned):
    with pytest.raises(FileExistsError):
        lodestar.freeze("builtin:demo", pinned)


def test_freeze_takes_a_corpus(tmp_path):
    (tmp_path / "c.jsonl").write_text('{"body": "from the corpus"}\n')
    lodestar.freeze(GPT2, tmp_path / "f.json", corpus=tmp_path / "c.jsonl", field="body", probes=0)
    assert "from the corpus" in (tmp_path / "f.json").read_text(encoding="utf-8")


def test_another_oracle_version_is_frozen_only_on_request(tmp_path):
    options = {"oracle_python": python_with(tmp_path, FAKE_ORACLE), "probes": 0}
    with pytest.raises(ValueError, match=r"this is 9\.9"):
        lodestar.freeze(GPT2, tmp_path / "f", **options)
    assert (
        lodestar.freeze(GPT2, tmp_path / "f", any_version=True, **options).oracle_version == "9.9"
    )


def test_a_missing_oracle_is_named(tmp_path):
    python = python_with(tmp_path, "raise ModuleNotFoundError(name='tokenizers')")
    with pytest.raises(MissingExtra, match="has no tokenizers"):
        lodestar.verify(GPT2, oracle_python=python)


def test_the_worker_outlives_an_abort(tmp_path):
    with closing(Worker({"oracle": ""}, python_with(tmp_path, FAKE_ORACLE))) as worker:
        outcomes = list(worker.ask([Case(text, brief=True) for text in ("a", "abort", "b")]))
    assert [outcome.get("ids") for outcome in outcomes] == [[1], None, [1]]


def test_the_worker_outlives_a_panic():
    document = shape("gpt2") | {"pre_tokenizer": {"type": "FixedLength", "length": 0}}
    with closing(Worker({"oracle": json.dumps(document)})) as worker:
        panic, fine = worker.ask([Case("a"), Case("<|endoftext|>")])
    assert "Panic" in panic["error"]
    assert fine["tokens"] == ["<|endoftext|>"]


CUT = {"direction": "Right", "strategy": "LongestFirst", "stride": 0}
PADDING = {"strategy": "BatchLongest", "direction": "Right", "pad_type_id": 0, "pad_token": "<unk>"}


@pytest.mark.parametrize(
    "change", [{"truncation": CUT | {"max_length": 10**5}}, {"padding": PADDING | {"pad_id": 0}}]
)
def test_a_pin_fails_on_a_setting_that_none_of_its_texts_shows(pinned, tmp_path, change):
    changed = as_bytes(shape("llama2") | change)
    with pytest.raises(AssertionError, match="truncation or padding has changed"):
        assert_pinned(changed, pinned)
    lodestar.freeze(changed, tmp_path / "f", probes=0)
    assert_pinned(changed, tmp_path / "f")
    assert lodestar.verify("builtin:demo", frozen=tmp_path / "f").verdict == "different"
    assert lodestar.verify(changed, probes=0).verdict == "equal"


def test_an_upgrade_that_cannot_load_the_file_does_not_pass_on_a_copy(tmp_path):
    picky = FAKE_ORACLE.replace("cls())", "1 / 0 if text.startswith(' ') else cls())")
    with pytest.raises(ValueError, match="cannot load this tokenizer"):
        lodestar.verify(b" " + GPT2.read_bytes(), oracle_python=python_with(tmp_path, picky))


def test_an_interpreter_that_would_not_be_run_is_refused(pinned):
    with pytest.raises(ValueError, match="would not be run"):
        lodestar.verify("builtin:demo", frozen=pinned, oracle_python=sys.executable)


def test_a_corpus_with_nothing_in_it_does_not_pass():
    with pytest.raises(ValueError, match="no documents"):
        lodestar.verify(GPT2, corpus=[], probes=0)


def test_one_huge_document_is_compared_in_pages_to_its_end(tmp_path):
    (tmp_path / "c.txt").write_text("the same line\n" * 5000 + "qzq\n")
    wrong = port("text = text.replace('qzq', 'q')")
    report = lodestar.verify(GPT2, against=wrong, corpus=tmp_path / "c.txt", probes=0)
    assert [each.text for each in report.differences] == ["qzq"]


def test_a_port_that_truncates_is_compared_past_the_cut(tmp_path):
    (tmp_path / "t.json").write_bytes(
        as_bytes(shape("gpt2") | {"truncation": CUT | {"max_length": 8}})
    )
    options = {"texts": ["the same line\n" * 20 + "qzq"], "probes": 0}
    for fault, verdict in ("pass", "equal"), ("text = text.replace('qzq', 'q')", "different"):
        other = port(fault, tmp_path / "t.json")
        assert lodestar.verify(tmp_path / "t.json", against=other, **options).verdict == verdict


def test_newer_unicode_tables_are_one_named_cause_and_bury_no_bug(tmp_path):
    newer = "import unicodedata; text = unicodedata.normalize('NFKC', text).replace('qzq', 'q')"
    document = shape("gpt2") | {"normalizer": {"type": "NFKC"}, "added_tokens": []}
    (tmp_path / "t.json").write_bytes(as_bytes(document))
    texts = [*map(chr, range(0x1FBF0, 0x1FBFA)), "\u32ff, and in the same text qzq"]
    fault = port(newer, tmp_path / "t.json")
    report = lodestar.verify(tmp_path / "t.json", against=fault, texts=texts, probes=0)
    bug, tables = report.differences
    assert (bug.text, bug.cause) == ("qzq", None)
    assert "Unicode" in tables.cause


def test_a_right_port_passes_though_it_never_flushes():
    assert lodestar.verify(GPT2, against=port("pass"), probes=20).verdict == "equal"


@pytest.mark.parametrize(
    ("name", "fault", "text", "stage"),
    [
        ("qwen2", "text = text.replace('ß', 'ss')", "ß", "normalizer"),
        ("llama2", "special = True", "", "post_processor"),
        ("gpt2", "text = text.replace('<|endoftext|>', '')", "<|endoftext|>", "added_tokens"),
    ],
)
def test_a_wrong_port_gets_the_shortest_text_and_its_stage(name, fault, text, stage):
    report = lodestar.verify(shape_path(name), against=port(fault, shape_path(name)), probes=0)
    assert report.verdict == "different"
    assert [(each.text, each.stage) for each in report.differences] == [(text, stage)]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo broken >&2; exit 3", "exited with code 3 .its stderr ends: broken"),
        ("kill -9 $$", "killed by signal 9"),
        ("sleep 60", "no answer in 0.5 s"),
        ("yes", "not a JSON object"),
        ("yes ''", "no answer in 0.5 s"),
        ("""yes '{"ids": ["1"]}'""", "not {.ids.: .integers.}"),
        ("""yes '{"ids": []}'""", "more lines than it was sent"),
    ],
)
def test_a_broken_port_is_an_error_that_says_how(command, message):
    with pytest.raises(ChildProcessError, match=message):
        lodestar.verify(GPT2, against=command, timeout=0.5 if "answer" in message else 30)


def test_shrinking_removes_what_lies_between_the_culprits():
    def differ(cases):
        return ["x" in case.text.partition("q")[2] for case in cases]

    assert shrink([Case("a" * 5000 + "q" + "b" * 3000 + "x" + "c" * 99)], differ) == [Case("qx")]


def test_the_demo_runs():
    done = subprocess.run([sys.executable, ROOT / "examples" / "demo.py"], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"equal: all" in done.stdout
    assert b"[byte-fallback-incomplete]" in done.stdout


def test_frozen_outputs_of_another_tokenizer_fail():
    assert lodestar.verify(GPT2, frozen=frozen_path("roberta")).verdict == "different"


def test_the_oracle_is_given_another_format_as_a_tokenizer_json(tmp_path):
    model = shape("gpt2")["model"]
    (tmp_path / "vocab.json").write_text(json.dumps(model["vocab"]))
    merges = "".join(f"{left} {right}\n" for left, right in model["merges"])
    (tmp_path / "merges.txt").write_text("#version: 0.2\n" + merges, encoding="utf-8")
    recipe = lodestar.Recipe(pattern=lodestar.patterns.GPT2)
    report = lodestar.verify(tmp_path / "vocab.json", probes=0, recipe=recipe)
    assert (report.verdict, report.notes) == ("equal", ())
    assert report.against.endswith("on the tokenizer.json that lodestar writes")


@needs_shared
def test_auto_tokenizer_treats_a_leading_space_otherwise_on_phi_3():
    report = lodestar.verify(SHARED / "checkpoints" / "phi-3", auto=True, probes=0)
    assert " " in [difference.text for difference in report.differences]
    assert any("Metaspace" in note for note in report.notes)


@needs_shared
def test_the_sentencepiece_adapter_shows_that_it_reads_no_special_tokens():
    folder = SHARED / "checkpoints" / "llama-2"
    adapter = ROOT / "examples" / "adapters" / "with_sentencepiece.py"
    command = [sys.executable, adapter, folder / "tokenizer.model", "--bos"]
    report = lodestar.verify(folder, against=command, probes=0)
    assert ("<s>", "added_tokens") in [(each.text, each.stage) for each in report.differences]


def test_auto_tokenizer_is_given_the_same_subfolder_of_a_hub_model(tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--us--two", "0" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(commit)
    for subfolder, name in ("", "gpt2"), ("second", "llama3"):
        folder = repository / "snapshots" / commit / subfolder
        lodestar.load(shape_path(name)).save_pretrained(folder)
        (folder / "config.json").write_text("{}")
    for name, value in ("HF_HUB_CACHE", str(tmp_path)), ("HF_HUB_OFFLINE", "1"):
        monkeypatch.setenv(name, value)
        monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
    assert lodestar.verify("us/two", subfolder="second", auto=True, probes=0).verdict == "equal"


def test_windows_is_told_what_it_lacks_and_still_checks_a_pin(monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Windows")
    for other_side in {"live": True}, {"against": "cat"}:
        with pytest.raises(OSError, match="Linux or macOS"):
            lodestar.verify(GPT2, probes=0, **other_side)
    assert_pinned(GPT2, frozen_path("gpt2"))


@needs_second_oracle
def test_a_file_of_version_2_goes_to_its_own_oracle(tmp_path):
    path = shape_path("bert", "2.0")
    report = lodestar.verify(path, probes=0, texts=["a\u061da"])
    assert (report.verdict, report.oracle_version, report.notes) == ("equal", "1.0.0", ())
    assert lodestar.freeze(path, tmp_path / "frozen.json", probes=0).oracle_version == "1.0.0"


@needs_second_oracle
@pytest.mark.parametrize(
    ("version", "variable", "python", "advice"),
    [
        ("2.0", "LODESTAR_TOKENIZERS_1_PYTHON", "", "has tokenizers 0.23.3.*tokenizers==1.0.0"),
        ("1.0", "LODESTAR_TOKENIZERS_0_PYTHON", PYTHON, "has tokenizers 1.0.0.*tokenizers==0.23.3"),
    ],
)
def test_the_other_release_is_not_used_unasked(monkeypatch, version, variable, python, advice):
    monkeypatch.setenv(variable, python)
    with pytest.raises(MissingExtra, match=f"{advice}.*{variable}"):
        lodestar.verify(shape_path("bert", version), probes=0)


@needs_second_oracle
def test_an_upgrade_is_tried_by_naming_its_python():
    report = lodestar.verify(shape_path("bert"), probes=0, texts=["a\u061da"], oracle_python=PYTHON)
    assert (report.verdict, report.oracle_version) == ("different", "1.0.0")


def with_shared_ids(name="gpt2"):
    document = json.loads(shape_path(name).read_bytes())
    vocab = document["model"]["vocab"]
    vocab |= {f"{letter}~{at}": vocab[letter] for letter in "ae" for at in range(3)}
    for token in document["added_tokens"]:
        vocab.setdefault(token["content"], token["id"])
    return document


def with_unequal_lengths(ids, tokens):
    document = json.loads(shape_path("bert").read_bytes())
    document["post_processor"]["special_tokens"]["[CLS]"] |= {"ids": ids, "tokens": tokens}
    return document


WAIVED = [
    ("duplicate-id", with_shared_ids()),
    ("duplicate-id", with_shared_ids("bert")),
    ("template-token-lengths", with_unequal_lengths([2, 3], ["[CLS]"])),
    ("template-token-lengths", with_unequal_lengths([2], ["[CLS]", "x"])),
]


@pytest.mark.parametrize(("rule", "document"), WAIVED, ids=[rule for rule, _ in WAIVED])
def test_what_a_waiver_leaves_open_is_no_difference_and_the_rest_is(rule, document, tmp_path):
    data, path = json.dumps(document).encode(), tmp_path / "frozen.json"
    assert lodestar.verify(data, allow=[rule]).verdict == "equal"
    lodestar.freeze(data, path, allow=[rule], probes=0, texts=["a cat"])
    assert lodestar.verify(data, frozen=path, allow=[rule]).verdict == "equal"
    frozen = read_frozen(path, None)
    case, right = next(each for each in frozen.outcomes if each[0].text == "a cat")
    for field, wrong in {
        "ids": right["ids"][::-1],
        "tokens": [*right["tokens"][:-1], "?"],
        "decoded": right["decoded"] + "?",
    }.items():
        changed = replace(frozen, outcomes=[(case, right | {field: wrong})])
        write_frozen(changed, path, overwrite=True)
        (found,) = lodestar.verify(data, frozen=path, allow=[rule]).differences
        assert found.field == field


@needs_second_oracle
def test_shared_ids_are_no_difference_in_version_2():
    data = json.dumps(with_shared_ids() | {"version": "2.0"}).encode()
    assert lodestar.verify(data, allow=["duplicate-id"], oracle_python=PYTHON).verdict == "equal"
