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
from statistics import median

import lodestar
from bench.measuring import SHARED, header, memory, row
from lodestar.tokenizer.pipeline import cores

MEGABYTE = 10**6
# The ids that the other routes give.
BARE = {"eot": False, "special_as_text": False}
FLAT = "`encode_flat`, strings in memory"
ROUTES = {
    "`pack`, text file": ["all.txt"],
    "`pack`, text file as one document": ["all.txt", "files"],
    "`pack`, JSONL file": ["all.jsonl"],
    "`pack`, Parquet file": ["all.parquet"],
}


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
    parser.add_argument("--rounds", type=int, default=5, help="of which the median is shown")
    parser.add_argument("--only", default="", help="a word of the routes to time, as Parquet")
    options = parser.parse_args()
    model = options.data / "checkpoints" / options.model / "tokenizer.json"
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), options.data / "corpora" / f"{options.corpus}.txt.gz"
        repeats = write_corpora(source, folder, options.megabytes, options.slice)
        whole, part = ((folder / name).stat().st_size for name in ("all.txt", "slice.txt"))
        routes = {name: given for name, given in ROUTES.items() if options.only in name}
        runs = {name: [] for name in routes}
        for _ in range(options.rounds):
            # The machine's speed drifts, so a pack is set against the runs before and after it.
            before = measure(encode_flat, model, folder, repeats)
            for name, given in routes.items():
                packed = measure(pack, model, folder, *given)
                after = measure(encode_flat, model, folder, repeats)
                if "files" not in given and packed[1] != after[1]:
                    raise SystemExit("encode_flat and pack give different numbers of tokens")
                runs[name].append((packed, (before[0] + after[0]) / 2))
                runs.setdefault(FLAT, []).append((before := after, after[0]))
        print(f"{options.model} on {options.corpus} × {repeats}, {cores()} cores")
        header(
            "route", "text, MB", "seconds", "MB/s", "of `encode_flat`", "range", "peak memory, MB"
        )
        for name in FLAT, *routes:
            print_row(name, whole, runs[name])
        if part:
            flat = median(seconds for _, seconds in runs[FLAT]) * part / whole
            seconds, tokens, _ = measure(datasets_map, model, folder)
            print_row("`datasets.map`, on a slice", part, [((seconds, tokens, 0), flat)])


def print_row(name, size, runs):
    """Each run comes with the seconds that `encode_flat` took at the time."""
    seconds, peak = median(run[0] for run, _ in runs), max(run[2] for run, _ in runs)
    shares = [flat / run[0] for run, flat in runs]
    spread = f"{min(shares):.0%} to {max(shares):.0%}" if len(set(shares)) > 1 else ""
    speeds = f"{seconds:.1f}", f"{size / seconds / MEGABYTE:,.1f}", f"{median(shares):.0%}", spread
    row(name, f"{size / MEGABYTE:,.0f}", *speeds, f"{peak / MEGABYTE:,.0f}" if peak else "")


if __name__ == "__main__":
    main()
