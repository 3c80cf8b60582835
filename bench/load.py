"""How long a file of another format takes to load, as a multiple of its own tokenizer.json.

Run as `python -m bench.load [FILE[=PATTERN]...]`. Each timing is a fresh process's first load and
first encode, with the imports done. The two files take turns, so that noise hits both, and each
figure is the least CPU time of seven.
"""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

from sentencepiece.sentencepiece_model_pb2 import ModelProto

import lodestar
from bench.measuring import SHARED, compile_bytecode, header, row

RUNS = 7
CONTROLS = ("<s>", "</s>")
FILES = [
    f"{SHARED}/formats/cl100k_base.tiktoken=cl100k",
    f"{SHARED}/checkpoints/llama-3/tokenizer.model=llama3",
    f"{SHARED}/formats/tekken_240718.json.gz",
    f"{SHARED}/checkpoints/yi/tokenizer.model",
    f"{SHARED}/checkpoints/llama-2/tokenizer.model",
    f"{SHARED}/formats/t5-small/spiece.model",
    f"{SHARED}/formats/roberta-base/vocab.json",
    f"{SHARED}/formats/llama.cpp/ggml-vocab-qwen2.gguf",
]
# Large SentencePiece models are made from these checkpoints' vocabularies.
LARGE = {"bpe": "llama-3", "unigram": "xlm-roberta-base"}
TIMED = """
import sys, time, lodestar, sentencepiece.sentencepiece_model_pb2
recipe = lodestar.Recipe(sys.argv[2]) if sys.argv[2] else None
start = time.process_time()
kept = lodestar.load(sys.argv[1], recipe=recipe)
kept.encode("a")
print(time.process_time() - start)
"""


def seconds(path, pattern=""):
    command = [sys.executable, "-c", TIMED, str(path), pattern]
    return float(subprocess.check_output(command))


def large_model(kind, folder):
    """A SentencePiece model of over 100,000 pieces. In BPE, scores fall as ids rise."""
    model = lodestar.load(f"{SHARED}/checkpoints/{LARGE[kind]}/tokenizer.json").spec.model
    proto = ModelProto(trainer_spec={"model_type": kind.upper()}, normalizer_spec={})
    proto.pieces.add(piece="<unk>", type="UNKNOWN")
    for control in CONTROLS:
        proto.pieces.add(piece=control, type="CONTROL")
    for piece, at in model.vocab.items():
        if piece not in ("<unk>", *CONTROLS):
            score = model.scores[at] if kind == "unigram" else -at
            proto.pieces.add(piece=piece, score=score)
    path = Path(folder, f"{kind}-{len(proto.pieces)}.model")
    path.write_bytes(proto.SerializeToString())
    return str(path)


def measure(path, pattern, folder):
    name, standard = "/".join(Path(path).parts[-2:]), Path(folder, "tokenizer.json")
    if path.endswith(".gz"):  # Its tokenizer.json has no unpacking to pay for either.
        data, path = gzip.decompress(Path(path).read_bytes()), Path(folder, Path(path).stem)
        path.write_bytes(data)
    recipe = lodestar.Recipe(pattern) if pattern else None
    lodestar.load(path, recipe=recipe).save(standard, overwrite=True)
    turns = [(seconds(path, pattern), seconds(standard)) for _ in range(RUNS)]
    own, converted = map(min, zip(*turns, strict=True))
    name = name.removeprefix(f"{Path(folder).name}/")
    row(name, f"{own:.3f}", f"{converted:.3f}", f"{own / converted:.1f}")


if __name__ == "__main__":
    compile_bytecode()
    header("File", "Load, s", "Its tokenizer.json, s", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        for argument in sys.argv[1:] or [*FILES, *(large_model(kind, folder) for kind in LARGE)]:
            path, _, pattern = argument.partition("=")
            measure(path, pattern, folder)
