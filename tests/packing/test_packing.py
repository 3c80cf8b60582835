import gzip
import hashlib
import io
import json
import struct
from itertools import accumulate, chain

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from lodestar import native
from lodestar.corpus.batch import Batch, Position
from lodestar.packing import writer
from lodestar.packing.encoding import batch_encoder
from tests.support.live import around
from tests.support.packs import contents, oracle_rows, rows
from tests.support.shapes import FIXTURES
from tests.support.training import lines

LLAMA, BERT, T5 = (FIXTURES / f"{name}.json" for name in ("llama2", "bert", "t5"))
TEXTS = [line.rstrip("\n") for line in lines(60)] + [" ", "a</s>b 😀\0"]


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
    pack = lodestar.pack(lodestar.load(model, engine=engine), "c.txt", "out", shard_tokens=200)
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
        fast, plain = (encode(Batch(text.encode(), Position())) for encode in encoders)
        assert [part.tolist() for part in fast] == [part.tolist() for part in plain]

    check()


@pytest.mark.parametrize("source", ["c.txt", TEXTS], ids=["file", "strings"])
def test_each_document_ends_in_one_end_of_text_token(source):
    end = lodestar.load(LLAMA).token_to_id("</s>")
    ended = [[*ids, end] for ids in oracle_rows(LLAMA, TEXTS, add_special_tokens=False)]
    assert rows(lodestar.pack(LLAMA, source, "a", eot=True, add_special_tokens=False)) == ended
    assert rows(lodestar.pack(T5, source, "b", eot="</s>")) == oracle_rows(T5, TEXTS)


def test_special_tokens_in_the_text_can_be_read_as_text():
    end = lodestar.load(LLAMA).token_to_id("</s>")
    assert end in lodestar.pack(LLAMA, "c.txt", "a")[-1]
    assert end not in lodestar.pack(LLAMA, "c.txt", "b", special_as_text=True)[-1]


def test_saved_truncation_and_padding_are_ignored():
    tokenizer = lodestar.load(BERT).with_truncation(4).with_padding(length=300)
    assert rows(lodestar.pack(tokenizer, "c.txt", "out")) == oracle_rows(BERT, TEXTS)


@pytest.mark.parametrize(
    ("largest", "dtype", "code"),
    [(255, "uint8", 1), (256, "uint16", 8), (65535, "uint16", 8), (65536, "int32", 4)],
)
def test_the_type_is_the_smallest_that_holds_the_largest_id(tmp_path, largest, dtype, code):
    pack = lodestar.pack(word_level(largest), iter(["a", "b"]), "out")
    assert (pack.manifest["dtype"], rows(pack)) == (dtype, [[largest], [0]])
    assert np.memmap("out/shard-00000.bin", dtype, "r").tolist() == [largest, 0]
    assert (tmp_path / "out/shard-00000.idx").read_bytes()[17] == code


def test_the_index_is_megatrons(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_ROWS", 7)
    lodestar.pack(LLAMA, "c.txt", "out")
    expected = oracle_rows(LLAMA, TEXTS)
    count, lengths = len(expected), list(map(len, expected))
    offsets = [2 * start for start in accumulate(lengths[:-1], initial=0)]
    columns = struct.pack(f"<{count}i{2 * count + 1}q", *lengths, *offsets, *range(count + 1))
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, count, count + 1)
    assert (tmp_path / "out/shard-00000.idx").read_bytes() == header + columns
    assert np.fromfile("out/shard-00000.bin", "<u2").tolist() == list(chain(*expected))


@settings(max_examples=60)
@given(st.lists(st.lists(st.integers(0, 7), max_size=4), max_size=4), st.integers(1, 6))
def test_shards_are_cut_alike_however_documents_are_batched(tmp_path_factory, batches, most):
    folder, shards = tmp_path_factory.mktemp("shards"), []
    appending = writer.ShardWriter(folder, "uint8", most, shards)
    for lengths in batches:
        appending.append(np.zeros(sum(lengths), np.uint8), np.cumsum([0, *lengths]))
    expected = [[]]
    for length in chain(*batches):
        if sum(expected[-1]) and sum(expected[-1]) + length > most:
            expected.append([])
        expected[-1].append(length)
    found = [(shard["documents"], shard["tokens"]) for shard in shards]
    assert found == [(len(lengths), sum(lengths)) for lengths in expected]


def test_a_document_with_no_tokens_keeps_its_place():
    assert rows(lodestar.pack(BERT, [" ", " "], "out", add_special_tokens=False)) == [[], []]


def test_every_form_of_a_corpus_gives_the_same_shards(tmp_path):
    records = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS)
    (tmp_path / "c.JSONL.gz").write_bytes(gzip.compress(records.encode()))
    (tmp_path / "saved.txt").write_bytes("\r\n\r\n".join(TEXTS).encode("utf-8-sig"))
    pyarrow.parquet.write_table(pyarrow.table({"text": TEXTS}), "c.parquet")
    stream = io.BytesIO("\n".join(TEXTS).encode())
    forms = ["c.txt", "c.JSONL.gz", "saved.txt", "c.parquet", stream, TEXTS]
    made = []
    for at, form in enumerate(forms):
        lodestar.pack(LLAMA, form, f"out{at}", eot=True, shard_tokens=900, threads=at + 1)
        made.append(contents(f"out{at}") | {"manifest.json": None})
    assert made == [made[0]] * len(forms)


def test_the_manifest_accounts_for_every_record(tmp_path):
    (tmp_path / "c.jsonl").write_text('{"text": "a"}\n\n{"text": ""}\nno\n{"text": "b"}')
    pyarrow.parquet.write_table(pyarrow.table({"text": [None, ""]}), "c.parquet")
    with pytest.raises(ValueError, match=r"c\.jsonl, line 4"):
        lodestar.pack(LLAMA, "c.jsonl", "out")
    assert contents("out") == {}
    with pytest.warns(UserWarning, match="skipped 2 bad records"):
        manifest = lodestar.pack(LLAMA, ["c.jsonl", "c.parquet"], "out", skip_bad=True).manifest
    assert [manifest[key] for key in ("documents", "empty_records", "skipped_records")] == [2, 3, 2]
    places = [fault.partition(":")[0] for fault in manifest["first_skipped"]]
    assert places == ["c.jsonl, line 4", "c.parquet, line 1"]
    written = lodestar.load(LLAMA).to_str().encode()
    assert manifest["tokenizer_sha256"] == hashlib.sha256(written).hexdigest()


def test_text_that_the_tokenizer_fails_on_is_placed():
    model = {"type": "Unigram", "vocab": [["a", -1.0]], "unk_id": None}
    tokenizer = lodestar.loads(json.dumps(around(model)), allow=lodestar.rules.WAIVABLE)
    with pytest.raises(ValueError, match=rf"c\.txt, one of lines 1 to {len(TEXTS)}: "):
        lodestar.pack(tokenizer, "c.txt", "out")


def test_an_earlier_pack_is_replaced_only_on_request_and_only_by_a_whole_one(tmp_path):
    lodestar.pack(LLAMA, "c.txt", "out", shard_tokens=100)
    (tmp_path / "out/notes.md").write_bytes(b"mine")
    before = contents("out")
    with pytest.raises(FileExistsError, match="--overwrite"):
        lodestar.pack(BERT, "c.txt", "out")
    with pytest.raises(ValueError, match="not text"):
        lodestar.pack(BERT, iter(["a", None]), "out", overwrite=True)
    with pytest.raises(ValueError, match="both corpus and output"):
        lodestar.pack(BERT, "out", "out", overwrite=True)
    assert contents("out") == before
    lodestar.pack(BERT, "c.txt", "out", overwrite=True)
    lodestar.pack(BERT, "c.txt", "clean")
    assert contents("out") == contents("clean") | {"notes.md": b"mine"}


def test_two_runs_cannot_share_a_folder():
    def documents():
        yield from ("a", "b")
        with pytest.raises(OSError, match="another run is packing"):
            lodestar.pack(LLAMA, "c.txt", "out", overwrite=True)

    assert len(lodestar.pack(LLAMA, documents(), "out")) == 2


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
            lodestar.pack(model, source, folder, **options)
