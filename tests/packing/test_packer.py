import gzip
import hashlib
import io
import json
import struct
from functools import partial
from itertools import accumulate, chain
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from lodestar import native
from lodestar.corpus.batch import Batch
from lodestar.formats.refusals import WAIVABLE
from lodestar.packing import layout, packer, writer
from lodestar.packing.encoding import batch_encoder
from tests.support.live import around
from tests.support.packs import contents, oracle_rows, rows
from tests.support.shapes import FIXTURES
from tests.support.training import lines

LLAMA, BERT, T5 = (FIXTURES / f"{name}.json" for name in ("llama2", "bert", "t5"))
TEXTS = [line.rstrip("\n") for line in lines(60)] + [" ", "a</s>b 😀\0"]


# What the tokenizer alone makes of each line.
pack_lines = partial(lodestar.pack, documents="lines", eot=False, special_as_text=False)


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.txt").write_bytes("\n".join(TEXTS).encode())
    return tmp_path / "c.txt"


def word_level(largest, **slots):
    model = {"type": "WordLevel", "vocab": {"?": 0, "a": largest}, "unk_token": "?"}
    return lodestar.loads(json.dumps(around(model, **slots)))


@pytest.mark.parametrize("engine", ["auto", "reference"])
@pytest.mark.parametrize("model", sorted(FIXTURES.glob("*.json")), ids=lambda path: path.stem)
def test_documents_have_the_oracles_ids(model, engine):
    pack = pack_lines(lodestar.load(model, engine=engine), "c.txt", "out", shard_tokens=200)
    assert rows(pack) == oracle_rows(model, TEXTS)
    assert len(pack.manifest["shards"]) > 1


@pytest.mark.skipif(not native.available, reason="the kernel was not built")
@pytest.mark.parametrize("name", ["llama2", "llama3", "bert", "t5"])
def test_the_kernel_cuts_a_block_into_lines_as_the_reference_does(name):
    loaded = [lodestar.load(FIXTURES / f"{name}.json", engine=e) for e in ("auto", "reference")]
    encoders = [batch_encoder(tokenizer, True, False, 7) for tokenizer in loaded]

    @settings(max_examples=40)
    @given(st.text("\n\n\r\0 aé山😀\u2028", max_size=40))
    def check(text):
        fast, plain = (encode(Batch(text.encode())) for encode in encoders)
        assert [part.tolist() for part in fast[:2]] == [part.tolist() for part in plain[:2]]

    check()


@pytest.mark.parametrize("source", ["c.txt", TEXTS], ids=["file", "strings"])
def test_each_document_ends_in_one_end_of_text_token(source):
    end = lodestar.load(LLAMA).token_to_id("</s>")
    ended = [[*ids, end] for ids in oracle_rows(LLAMA, TEXTS, add_special_tokens=False)]
    assert rows(pack_lines(LLAMA, source, "a", eot=True, add_special_tokens=False)) == ended
    assert rows(pack_lines(T5, source, "b", eot="</s>")) == oracle_rows(T5, TEXTS)


def test_special_tokens_in_the_text_are_read_as_text_unless_asked_for():
    end = lodestar.load(LLAMA).token_to_id("</s>")
    assert end in pack_lines(LLAMA, "c.txt", "a")[-1]
    assert lodestar.pack(LLAMA, "c.txt", "b")[0].tolist().count(end) == 1


@pytest.mark.parametrize("model", [LLAMA, BERT, T5], ids=lambda path: path.stem)
@pytest.mark.parametrize("batch_bytes", [200, 10**6])
def test_by_default_a_file_is_one_document_with_one_end(model, batch_bytes, corpus, monkeypatch):
    monkeypatch.setattr(packer, "BATCH_BYTES", batch_bytes)
    oracle = tokenizers.Tokenizer.from_file(str(model))
    oracle.no_truncation()
    oracle.no_padding()
    corpus.write_bytes((text := "\n".join(TEXTS[:-1])).encode())
    ids = oracle.encode(text).ids + [oracle.token_to_id("</s>")] * (model == LLAMA)
    assert rows(lodestar.pack(model, [corpus] * 2, "out")) == [ids] * 2


def test_the_end_of_text_is_the_checkpoints_own(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/tokenizer.json").write_bytes(LLAMA.read_bytes())
    (tmp_path / "model/tokenizer_config.json").write_text('{"eos_token": "<s>"}')
    assert lodestar.pack("model", ["a"], "out")[0][-1] == lodestar.load(LLAMA).token_to_id("<s>")


def test_a_document_too_long_for_the_index_is_several_sequences(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "LONGEST_SEQUENCE", 2)
    tokenizer = word_level(1, pre_tokenizer={"type": "WhitespaceSplit"})
    pack = pack_lines(tokenizer, ["a", "a b a b a", "b b"], "out")
    assert rows(pack) == [[1], [1, 0, 1, 0, 1], [0, 0]]
    columns = struct.pack("<QQ5i5q4q", 5, 4, 1, 2, 2, 1, 2, 0, 2, 6, 10, 12, 0, 1, 4, 5)
    assert (tmp_path / "out/shard-00000.idx").read_bytes()[18:] == columns


def test_saved_truncation_and_padding_are_ignored():
    tokenizer = lodestar.load(BERT).with_truncation(4).with_padding(length=300)
    assert rows(pack_lines(tokenizer, "c.txt", "out")) == oracle_rows(BERT, TEXTS)


@pytest.mark.parametrize(
    ("largest", "dtype", "code"),
    [(255, "uint16", 8), (65535, "uint16", 8), (65536, "int32", 4)],
)
def test_the_type_is_the_smallest_that_holds_the_largest_id(tmp_path, largest, dtype, code):
    pack = pack_lines(word_level(largest), iter(["a", "b"]), "out")
    assert (pack.manifest["dtype"], rows(pack)) == (dtype, [[largest], [0]])
    assert np.memmap("out/shard-00000.bin", dtype, "r").tolist() == [largest, 0]
    assert (tmp_path / "out/shard-00000.idx").read_bytes()[17] == code


def test_the_index_is_megatrons(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_ROWS", 7)
    pack_lines(LLAMA, "c.txt", "out")
    expected = oracle_rows(LLAMA, TEXTS)
    count, lengths = len(expected), list(map(len, expected))
    offsets = [2 * start for start in accumulate(lengths[:-1], initial=0)]
    columns = struct.pack(f"<{count}i{2 * count + 1}q", *lengths, *offsets, *range(count + 1))
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, count, count + 1)
    assert (tmp_path / "out/shard-00000.idx").read_bytes() == header + columns
    assert np.fromfile("out/shard-00000.bin", "<u2").tolist() == list(chain(*expected))


def test_a_document_with_no_tokens_keeps_its_place():
    assert rows(pack_lines(BERT, [" ", " "], "out", add_special_tokens=False)) == [[], []]


def test_every_form_of_a_corpus_gives_the_same_shards(tmp_path):
    records = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS)
    (tmp_path / "c.JSONL.gz").write_bytes(gzip.compress(records.encode()))
    (tmp_path / "saved.txt").write_bytes("\r\n\r\n".join(TEXTS).encode("utf-8-sig"))
    pyarrow.parquet.write_table(pyarrow.table({"text": TEXTS}), "c.parquet")
    stream = io.BytesIO("\n".join(TEXTS).encode())
    forms = ["c.txt", "c.JSONL.gz", "saved.txt", "c.parquet", stream, TEXTS]
    made = []
    for at, form in enumerate(forms):
        pack_lines(LLAMA, form, f"out{at}", eot=True, shard_tokens=900, threads=at + 1)
        made.append(contents(f"out{at}") | {"manifest.json": None})
    assert made == [made[0]] * len(forms)


def test_the_manifest_accounts_for_every_record(tmp_path):
    (tmp_path / "c.jsonl").write_text('{"text": "a"}\n\n{"text": ""}\nno\n{"text": "b"}')
    pyarrow.parquet.write_table(pyarrow.table({"text": [None, ""]}), "c.parquet")
    with pytest.raises(ValueError, match=r"c\.jsonl, line 4"):
        pack_lines(LLAMA, "c.jsonl", "out")
    assert contents("out") == {}
    with pytest.warns(UserWarning, match="skipped 2 bad records"):
        manifest = pack_lines(
            LLAMA, map(Path, ["c.jsonl", "c.parquet"]), "out", skip_bad=True
        ).manifest
    assert [manifest[key] for key in ("documents", "empty_records", "skipped_records")] == [2, 3, 2]
    places = [fault.partition(":")[0] for fault in manifest["first_skipped"]]
    assert places == ["c.jsonl, line 4", "c.parquet, row 1"]
    written = lodestar.load(LLAMA).to_str().encode()
    assert manifest["tokenizer_sha256"] == hashlib.sha256(written).hexdigest()


def test_text_that_the_tokenizer_fails_on_is_placed():
    model = {"type": "Unigram", "vocab": [["a", -1.0]], "unk_id": None}
    tokenizer = lodestar.loads(json.dumps(around(model)), allow=WAIVABLE)
    with pytest.raises(ValueError, match=rf"c\.txt, one of lines 1 to {len(TEXTS)}: "):
        pack_lines(tokenizer, "c.txt", "out")


def test_an_earlier_pack_is_replaced_only_on_request_and_only_by_a_whole_one(tmp_path):
    pack_lines(LLAMA, "c.txt", "out", shard_tokens=100)
    (tmp_path / "out/notes.md").write_bytes(b"mine")
    before = contents("out")
    with pytest.raises(FileExistsError, match="--overwrite"):
        pack_lines(BERT, "c.txt", "out")
    with pytest.raises(ValueError, match="not text"):
        pack_lines(BERT, iter(["a", None]), "out", overwrite=True)
    with pytest.raises(ValueError, match="both corpus and output"):
        pack_lines(BERT, "out/manifest.json", "out", overwrite=True)
    assert contents("out") == before
    pack_lines(BERT, "c.txt", "out", overwrite=True)
    pack_lines(BERT, "c.txt", "clean")
    assert contents("out") == contents("clean") | {"notes.md": b"mine"}


def test_two_runs_cannot_share_a_folder():
    def documents():
        yield from ("a", "b")
        with pytest.raises(OSError, match="another run is packing"):
            pack_lines(LLAMA, "c.txt", "out", overwrite=True)

    assert len(pack_lines(LLAMA, documents(), "out")) == 2


def test_bad_requests_are_named():
    for model, source, folder, options, message in [
        (LLAMA, [], "out", {}, "holds no documents"),
        (LLAMA, "c.txt", "c.txt", {}, "is a file"),
        (LLAMA, "gone.txt", "out", {}, "no such corpus"),
        (LLAMA, "c.txt", "out", {"eot": "<end>"}, "not in the vocabulary"),
        (word_level(1), "c.txt", "out", {"eot": True}, "--eot-token"),
        (LLAMA, "c.txt", "out", {"shard_tokens": 0}, "shard_tokens must be at least 1"),
        (LLAMA, "c.txt", "out", {"threads": 0}, "threads must be at least 1"),
        (lodestar.load(LLAMA).with_dropout(0.1), "c.txt", "out", {}, "dropout"),
    ]:
        with pytest.raises((ValueError, OSError), match=message):
            pack_lines(model, source, folder, **options)


def test_a_refused_run_leaves_only_a_folder_that_was_there(tmp_path):
    (tmp_path / "old").mkdir()
    for name in "old", "new":
        with pytest.raises(ValueError, match="too few to shuffle"):
            lodestar.pack(LLAMA, ["north"], tmp_path / name, shuffle=1)
        assert (tmp_path / name).exists() == (name == "old")
