"""`lodestar.pack` on a local Ray of several nodes, one of which is killed, as a Markdown table.

    python -m bench.cluster [--megabytes 4000] [--nodes 3] [--model gpt2] [--data ../shared]

The corpus is one text, repeated, with a document per line. A new process joins the cluster and
packs it; a quarter of the way, one node is killed with all its processes. The files must equal
those that threads write. Times are processor seconds, and the nodes' include Ray's own services.
"""

import argparse
import filecmp
import gzip
import shutil
import tempfile
from pathlib import Path

import lodestar
from bench.measuring import SHARED, header, row
from tests.support.nodes import pack_and_kill, several_nodes

JOBS = {"in order": {}, "shuffled and split": {"shuffle": 1, "validation": 0.01}}


def check_same(one, other):
    names = [{path.relative_to(top) for path in top.rglob("*.*")} for top in (one, other)]
    if names[0] != names[1] or any(filecmp.cmpfiles(one, other, names[0], shallow=False)[1:]):
        raise SystemExit("the cluster and the threads wrote different packs")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--corpus", default="english")
    parser.add_argument("--megabytes", type=int, default=4000)
    parser.add_argument("--nodes", type=int, default=3)
    options = parser.parse_args()
    model = options.data / "checkpoints" / options.model / "tokenizer.json"
    text = gzip.decompress((options.data / "corpora" / f"{options.corpus}.txt.gz").read_bytes())
    repeats = -(-options.megabytes * 10**6 // len(text))
    print(f"{options.model} on {repeats * len(text) / 10**6:,.0f} MB, {options.nodes} nodes")
    header("job", "nodes", "of which the killed", "caller", "its share", "with its start", "share")
    with tempfile.TemporaryDirectory() as name:
        corpus, here, there = (Path(name, each) for each in ("corpus.txt", "here", "there"))
        with corpus.open("wb") as file:
            file.writelines([text] * repeats)
        for job, mixing in JOBS.items():
            keywords = {"documents": "lines", "shard_tokens": 2**26, **mixing}
            with several_nodes(options.nodes) as nodes:
                seconds = pack_and_kill(nodes, model, corpus, there, **keywords)
            lodestar.pack(model, corpus, here, **keywords)
            check_same(here, there)
            cells = [f"{seconds[key]:.1f}" for key in ("nodes", "killed node")]
            for caller in seconds["caller"], seconds["caller, with its start"]:
                cells += f"{caller:.2f}", f"{caller / (caller + seconds['nodes']):.1%}"
            row(job, *cells)
            for folder in here, there:
                shutil.rmtree(folder)


if __name__ == "__main__":
    main()
