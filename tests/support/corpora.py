"""Corpus files made from a list of texts, and the documents that the reader finds in them."""

import csv
import io
import json
import tarfile
import zipfile

import pyarrow
import pyarrow.parquet

from lodestar.corpus import read_batches


def read(corpus, **options):
    """The documents, with their parts joined."""
    found = []
    for batch in read_batches(corpus, **options):
        texts = batch.documents(keep_ends=False)
        if batch.continues:
            found[-1] += texts.pop(0)
        found += texts
    return found


def write(folder, files):
    """Returns the last file's path."""
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(data)
    return folder / name


def jsonl(texts, field="text"):
    return "".join(json.dumps({field: text}, ensure_ascii=False) + "\n" for text in texts).encode()


def table(texts, delimiter=",", field="text"):
    sink = io.StringIO()
    rows = [("id", field), *enumerate(texts)]
    csv.writer(sink, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return sink.getvalue().encode()


def parquet(values, field="text"):
    sink = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({field: values}), sink, row_group_size=3)
    return sink.getvalue()


def arrow(texts, new_writer):
    sink, rows = io.BytesIO(), pyarrow.table({"text": texts})
    with new_writer(sink, rows.schema) as writer:
        writer.write_table(rows)
    return sink.getvalue()


def tar(files):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w:gz") as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(f"./{name}")
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return sink.getvalue()


def zipped(files):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return sink.getvalue()
