"""SentencePiece, GGUF, tekken, akuru and occam files, and vocab.json with merges.txt.

An input is a file's bytes, or JSON whose one key names the way to write the files from its value.
"""

import json
import warnings
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf import json_format
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import lodestar
from fuzz.mutations import Documents, mutate_bytes
from fuzz.using import refused, use
from lodestar.formats.refusals import WAIVABLE
from tests.support.formats import gguf_keys, tekken, trained_sentencepiece, write_gguf
from tests.support.shapes import ROOT, as_bytes, shape

OCCAM = {"alphabet": "▁ab", "vocab": ["[PAD]", "[UNK]", *"▁ab", "ab"], "merges": [["a", "b"]]}


def _documents():
    models = [
        ModelProto.FromString(trained_sentencepiece(model_type=kind, byte_fallback=kind == "bpe"))
        for kind in ("bpe", "unigram")
    ]
    gpt2 = shape("gpt2")["model"]
    lines = [merge if isinstance(merge, str) else " ".join(merge) for merge in gpt2["merges"]]
    return [
        *({"sentencepiece": _every_field(model)} for model in models),
        *({"gguf": _scored(*pair)} for pair in zip(("llama", "t5"), models, strict=True)),
        {"gguf": {"model": "gpt2", "pre": "llama-bpe", "bos_token_id": 7} | gguf_keys("llama3")},
        {"gguf": {"model": "bert", "unknown_token_id": 1} | gguf_keys("bert")},
        {"two files": {"vocab": gpt2["vocab"], "merges": ["#version: 0.2", *lines]}},
        tekken(),
        tekken(version="v13") | {"special_tokens": [{"rank": 0, "token_str": "<x>"}]},
        json.loads((ROOT / "tests/formats/samples/akuru-version-1.json").read_bytes()),
        OCCAM | {"config": {"lowercase": True, "unk_token": "[UNK]"}},
    ]


def _every_field(model):
    """With the defaults that the reader looks at spelled out, so that they too are mutated."""
    fields = json_format.MessageToDict(model)
    fields["normalizerSpec"] |= dict.fromkeys(
        ["addDummyPrefix", "removeExtraWhitespaces", "escapeWhitespaces"], True
    )
    fields["trainerSpec"] |= {"treatWhitespaceAsSuffix": False, "bosId": 1, "unkSurface": " ? "}
    return fields


def _scored(name, model):
    columns = {"tokens": "piece", "scores": "score", "token_type": "type"}
    keys = {
        key: [getattr(piece, field) for piece in model.pieces] for key, field in columns.items()
    }
    return keys | {
        "model": name,
        "add_space_prefix": True,
        "add_eos_token": True,
        "eos_token_id": 2,
    }


_FILES = Documents(_documents)
seeds = _FILES.seeds


def mutate(data, rng):
    if rng.random() < 0.75:
        return _FILES.mutate(data, rng)
    with TemporaryDirectory() as folder:
        return mutate_bytes(_written(data, Path(folder)).read_bytes(), rng)


def _written(data, folder):
    """The file to load. What a format's own writer cannot write is tried as it is."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        match json.loads(data):
            case {"sentencepiece": fields}:
                data = json_format.ParseDict(fields, ModelProto()).SerializeToString()
            case {"gguf": keys}:
                return write_gguf(folder / "a.gguf", **keys)
            case {"two files": {"vocab": vocab, "merges": merges}}:
                (folder / "merges.txt").write_bytes("\n".join(merges).encode())
                (folder / "vocab.json").write_bytes(as_bytes(vocab))
                return folder / "vocab.json"
    (folder / "a.model").write_bytes(data)
    return folder / "a.model"


def run(data):
    with TemporaryDirectory() as folder:
        try:
            tok = lodestar.load(_written(data, Path(folder)), allow=WAIVABLE)
        except lodestar.Refusal as refusal:
            return refused(refusal)
    return use(tok)
