import io
from pathlib import Path
from threading import get_ident

import pyarrow
import pytest

from lodestar.corpus import read_batches, sources
from lodestar.corpus.cluster import Threads
from tests.support.corpora import jsonl, parquet, read, table, tar, write

TEXTS = ["one", "two\nlines"]
CARD = b"---\nlicense: mit\n---\n# Data"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_folder_is_read_in_order_without_hidden_files(tmp_path):
    write(tmp_path, {"b.parquet": parquet(["two"]), "a/z.txt": b"one", ".cache/c.txt": b"hidden"})
    write(tmp_path, {"__pycache__/a.pyc": b"compiled"})
    seen = []
    assert read(tmp_path, progress=lambda *sizes: seen.append(sizes)) == ["one", "two"]
    assert seen[0] == (3, 3 + (tmp_path / "b.parquet").stat().st_size)


def test_links_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path, {"corpus/a.txt": b"a", "elsewhere/b.txt": b"b"})
    Path("corpus/more").symlink_to(tmp_path / "elsewhere")
    Path("elsewhere/back").symlink_to(tmp_path / "corpus")
    assert read("corpus") == ["a", "b"]
    Path("corpus/gone").symlink_to("nowhere")
    with pytest.raises(FileNotFoundError, match="gone links to nowhere"):
        read("corpus")


@pytest.mark.parametrize(
    "files",
    [
        {"README.md": b"# Data", "LICENSE": b"MIT", "data/a.parquet": parquet(TEXTS)},
        {"_SUCCESS": b"ok", "dataset_infos.json": b'{"a": 1}', "part-00000": jsonl(TEXTS)},
        {"README.md": b"# Data", "a.json": b'["one", "two\\nlines"]'},
        {"README.md": CARD, "a.txt": b"one", "notice_to_mariners.txt": b"two\nlines"},
        {"a.csv": table(TEXTS), "desktop.ini": b"[.ShellClassInfo]", "~$a.csv": b"owner"},
        {"a.jsonl": jsonl(TEXTS), "o/manifest.json": b'{"a": 1}', "o/shard-00000.idx": b"MMID"},
    ],
)
def test_a_datasets_metadata_is_no_document(tmp_path, files):
    write(tmp_path, files)
    wrapped = tar({f"set/{name}": data for name, data in files.items()})
    assert read(tmp_path) == read(io.BytesIO(wrapped)) == TEXTS


def test_a_folder_of_source_code_just_works(tmp_path):
    code = {"README.md": b"# A", "a.py": b"a = 1\n", "b.py": b"b = 2\n", "x.json": b'{"a": 1}\n'}
    code["x2.json"] = b'{"vocab": {"text": "a"' + b', "a": 1' * 10_000 + b"}}"
    write(tmp_path, code | {"a.pyc": bytes(range(40)), "sizes.csv": table("a", field="size")})
    write(tmp_path, {"z.json": b'[{"text": "a record"}]', "y.c": b"{\n}\n"})
    with pytest.warns(UserWarning, match=r"left out 2 files.*a\.pyc.*sizes\.csv"):
        assert read(tmp_path) == [*map(bytes.decode, code.values()), "{\n}\n", "a record"]


def test_objects_give_their_rows():
    import datasets
    import pandas

    rows = {"text": TEXTS, "meta": [{"body": text} for text in TEXTS]}
    dataset, arrow = datasets.Dataset.from_dict(rows), pyarrow.table(rows)
    dataset.save_to_disk("saved")
    datasets.load_from_disk("saved").map(lambda row: {"n": 1})
    assert list(Path("saved").glob("cache-*.arrow"))
    datasets.DatasetDict(train=dataset).save_to_disk("one split")
    corpora = [dataset, dataset.with_format("numpy"), dataset.to_iterable_dataset(), "saved"]
    corpora += [datasets.DatasetDict(train=dataset), "one split", pandas.DataFrame(rows)]
    for corpus in [*corpora, arrow, arrow.to_batches(), dataset.to_list()]:
        assert read(corpus) == read(corpus, field="meta.body") == TEXTS
    assert read(dataset["text"]) == read(pandas.Series(TEXTS)) == read(arrow["text"]) == TEXTS
    assert read(dataset.select([1, 0])) == TEXTS[::-1]

    splits = datasets.DatasetDict(train=dataset, test=dataset)
    splits.save_to_disk("two splits")
    for corpus, spelling in (splits, r"corpus\['train'\]"), ("two splits", "two splits.train"):
        with pytest.raises(ValueError, match=f"has the splits .* as {spelling}"):
            read(corpus)
    assert read(splits.values()) == TEXTS * 2


def test_a_table_that_comes_in_chunks_is_streamed():
    import pandas

    assert read(pandas.read_csv(io.BytesIO(table(TEXTS)), chunksize=1)) == TEXTS
    assert read(pyarrow.parquet.ParquetFile(io.BytesIO(parquet(TEXTS)))) == TEXTS
    for make in pandas.DataFrame, pyarrow.record_batch:
        chunks = (make({"text": [text]}) for text in TEXTS)
        assert next(read_batches(chunks, batch_bytes=1)).documents() == TEXTS[:1]
        assert len(list(chunks)) == 1


def test_strings_in_an_iterable_are_never_opened():
    Path("secret").write_text("a\nb")
    assert read("secret") == read(iter([Path("secret")])) == read(io.StringIO("a\nb")) == ["a\nb"]
    assert read(["secret", "some text", ""]) == ["secret", "some text"]
    assert read([{"text": "secret"}]) == ["secret"]
    for names in ["secret"], iter(["secret", "missing.txt"]):
        with pytest.raises(ValueError, match=r"Path\('secret'\).*\{'text': 'secret'\}"):
            read(names)


@pytest.mark.parametrize(
    ("corpus", "message"),
    [
        ([Path(__file__), "a.txt"], "mixes files with str"),
        (["a b", b"c"], "item 2: bytes is not text"),
        ({"text": ["a"]}, "cannot be a mapping"),
        (["a b", float("nan")], "item 2: null is not text"),
        ([["a", "b"]], "flatten batches"),
        (b"a", "cannot be bytes"),
    ],
)
def test_what_is_no_corpus_is_named(corpus, message):
    with pytest.raises((TypeError, ValueError), match=message):
        read(corpus)


@pytest.mark.parametrize("is_shared", [True, False])
def test_workers_look_into_a_large_folder_if_they_see_it(tmp_path, monkeypatch, is_shared):
    write(tmp_path, {"a": jsonl(TEXTS), "b": b"north", "c/d": parquet(TEXTS), "e.txt": b"star"})
    expected, head, lookers = sources.sources_of(tmp_path), sources._head, []
    monkeypatch.setattr(sources, "_FILES_FOR_A_TASK", 3)
    monkeypatch.setattr(sources, "_head", lambda file: lookers.append(get_ident()) or head(file))
    if not is_shared:
        monkeypatch.setattr(sources.CorpusSource, "is_here", lambda _: False)
    assert sources.sources_of(tmp_path, cluster=Threads(2)) == expected
    assert [file.format for file in expected] == ["jsonl", "text", "parquet", "text"]
    assert [looker != get_ident() for looker in lookers] == [is_shared] * 4


def test_an_address_is_no_cluster():
    with pytest.raises(TypeError, match=r"cluster is str.*ray_cluster\(address\)"):
        sources.sources_of(TEXTS, cluster="auto")
