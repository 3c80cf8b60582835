"""`lodestar.pack` beside `encode_flat` and the usual `datasets.map` route, as a Markdown table.

    python -m bench.pack [--megabytes 1000] [--model gpt2] [--data ../shared]

The corpus is one text, repeated, with a document per line. Each route runs in a process of its
own, on all cores, with its tokenizer already loaded. `encode_flat` gets its strings in memory and
writes nothing; `pack` reads its file and flushes its shards to the disk. `datasets.map` is timed on
a slice, and its ids must equal the pack's.
"""

import argparse
import gzip
import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import lodestar
from bench.measuring import SHARED, header, memory, row
from lodestar.tokenizer.pipeline import cores

MEGABYTE = 10**6
# The ids that the other routes give.
BARE = {"eot": False, "special_as_text": False}


def lines_of(path):
    return [line for line in path.read_bytes().decode().split("\n") if line]


def encode_flat(model, folder, repeats):
    tokenizer, texts = lodestar.load(model), lines_of(folder / "once.txt")
    start = time.perf_counter()
    tokens = sum(len(tokenizer.encode_flat(texts)[0]) for _ in range(repeats))
    return time.perf_counter() - start, tokens


def pack(model, folder, name, documents="lines"):
    tokenizer, write = lodestar.load(model), lodestar.pack
    with tempfile.TemporaryDirectory(dir=folder) as output:
        start = time.perf_counter()
        made = write(tokenizer, folder / name, output, documents=documents, **BARE)
        return time.perf_counter() - start, made.manifest["tokens"]


def datasets_map(model, folder):
    os.environ["TRANSFORMERS_VERBOSITY"] = "error"
    import datasets
    from transformers import PreTrainedTokenizerFast

    datasets.disable_progress_bars()
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(model))
    start = time.perf_counter()
    mapped = datasets.Dataset.from_text(str(folder / "slice.txt"), cache_dir=str(folder)).map(
        tokenizer,
        input_columns="text",
        fn_kwargs={"return_attention_mask": False},
        batched=True,
        num_proc=cores(),
        remove_columns="text",
    )
    seconds = time.perf_counter() - start
    ours = lodestar.pack(model, folder / "slice.txt", folder / "slice", documents="lines", **BARE)
    if mapped.to_dict()["input_ids"] != [ids.tolist() for ids in ours]:
        raise SystemExit("datasets.map and pack give different ids")
    return seconds, ours.manifest["tokens"]


def with_peak(route, *arguments):
    return *route(*arguments), memory()


def measure(route, *arguments):
    """The seconds, the tokens and the peak memory of one run in a new process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(with_peak, route, *arguments).result()


def write_corpora(source, folder, megabytes, slice_megabytes):
    """Returns how often the text is repeated."""
    import pyarrow.parquet

    (folder / "once.txt").write_bytes(gzip.decompress(source.read_bytes()).replace(b"\r", b""))
    texts = lines_of(folder / "once.txt")
    text = "".join(line + "\n" for line in texts).encode()
    records = "".join(json.dumps({"text": line}, ensure_ascii=False) + "\n" for line in texts)
    repeats = -(-megabytes * MEGABYTE // len(text))
    copies = {"all.txt": [text] * repeats, "all.jsonl": [records.encode()] * repeats}
    for name, contents in copies.items():
        with (folder / name).open("wb") as file:
            file.writelines(contents)
            file.flush()
            os.fsync(file.fileno())
    table = pyarrow.table({"text": texts})
    with pyarrow.parquet.ParquetWriter(folder / "all.parquet", table.schema) as writer:
        for _ in range(repeats):
            writer.write_table(table, row_group_size=100_000)
    (folder / "slice.txt").write_bytes(text[: text.rfind(b"\n", 0, slice_megabytes * MEGABYTE) + 1])
    return repeats


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--corpus", default="english")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--slice", type=int, default=20, help="megabytes for datasets.map; 0: none")
    parser.add_argument("--rounds", type=int, default=3, help="of which the best is shown")
    options = parser.parse_args()
    model = options.data / "checkpoints" / options.model / "tokenizer.json"
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), options.data / "corpora" / f"{options.corpus}.txt.gz"
        repeats = write_corpora(source, folder, options.megabytes, options.slice)
        whole, part = ((folder / name).stat().st_size for name in ("all.txt", "slice.txt"))
        routes = {
            "`encode_flat`, strings in memory": (encode_flat, repeats),
            "`pack`, text file": (pack, "all.txt"),
            "`pack`, text file as one document": (pack, "all.txt", "files"),
            "`pack`, JSONL file": (pack, "all.jsonl"),
            "`pack`, Parquet file": (pack, "all.parquet"),
        }
        # The routes take turns, since the machine's speed drifts.
        rounds = [
            [measure(route, model, folder, *given) for route, *given in routes.values()]
            for _ in range(options.rounds)
        ]
        flat, packed, *_ = best = list(map(min, zip(*rounds, strict=True)))
        if flat[1] != packed[1]:
            raise SystemExit("encode_flat and pack give different numbers of tokens")
        rows = {name: (whole, *run) for name, run in zip(routes, best, strict=True)}
        if part:
            seconds, tokens, _ = measure(datasets_map, model, folder)
            rows["`datasets.map`, on a slice"] = part, seconds, tokens, None
    print(f"{options.model} on {options.corpus} × {repeats}, {cores()} cores")
    print_table(rows, whole / flat[0])


def print_table(rows, flat_rate):
    header("route", "text, MB", "seconds", "MB/s", "of `encode_flat`", "peak memory, MB")
    for route, (size, seconds, _, peak) in rows.items():
        rate, used = size / seconds, f"{peak / MEGABYTE:,.0f}" if peak else "not measured"
        speeds = f"{rate / MEGABYTE:,.1f}", f"{rate / flat_rate:.0%}"
        row(route, f"{size / MEGABYTE:,.0f}", f"{seconds:.1f}", *speeds, used)


if __name__ == "__main__":
    main()
