"""A rank file, a vocab.txt or a text .spm, with its recipe. What loads is then used.

An input is the extension, the recipe and the list, with a separator between them.
"""

import json
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import lodestar
from fuzz.mutations import donors_of, mutate_bytes, mutate_document
from fuzz.using import refused, use
from lodestar.formats.refusals import WAIVABLE
from tests.support.shapes import SHAPES, shape, shape_path

SEPARATOR = b"\n\x1e\n"
EXTENSIONS = (b"tiktoken", b"txt", b"spm")
SAVED = [("llama3", b"tiktoken"), ("gpt2", b"tiktoken"), ("bert", b"txt"), ("t5", b"spm")]
PLAIN_RECIPES = [
    {"pattern": "cl100k", "special_tokens": {"<|end|>": 5000}},
    {"pattern": r"\w++|\s+(?!\S)|.", "special_tokens": ["<s>", "[UNK]"]},
    {"pre_tokenizer": "bert-uncased"},
    {"pre_tokenizer": "metaspace", "word_marker": "▁", "special_ids": {"<unk>": 2}},
]


@cache
def seeds():
    inputs = []
    with TemporaryDirectory() as folder:
        for name, extension in SAVED:
            path = Path(folder, f"{name}.{extension.decode()}")
            lodestar.load(shape_path(name)).save(path)
            own = Path(f"{path}.recipe.json").read_bytes()
            for recipe in [own, *(json.dumps(plain).encode() for plain in PLAIN_RECIPES)]:
                inputs.append(SEPARATOR.join([extension, recipe, path.read_bytes()]))
    return inputs


@cache
def _donors():
    return donors_of([*(json.loads(_parts(data)[1]) for data in seeds()), *map(shape, SHAPES)])


def _parts(data):
    return [*data.split(SEPARATOR, 2), b"", b""][:3]


def mutate(data, rng):
    extension, recipe, pieces = _parts(data)
    roll = rng.random()
    if roll < 0.02:
        extension = rng.choice(EXTENSIONS)
    elif roll < 0.55:
        recipe = mutate_document(recipe, rng, _donors())
    else:
        lines = pieces.split(b"\n")
        at = rng.choice([0, -1, rng.randrange(len(lines)), rng.randrange(len(lines))])
        lines[at] = mutate_bytes(rng.choice([lines[at]] * 4 + [rng.choice(lines)]), rng)
        pieces = b"\n".join(lines)
    return SEPARATOR.join([extension, recipe, pieces])


def run(data):
    extension, recipe, pieces = _parts(data)
    with TemporaryDirectory() as folder:
        path = Path(folder, f"list.{extension.decode() if extension in EXTENSIONS else 'txt'}")
        path.write_bytes(pieces)
        Path(f"{path}.recipe.json").write_bytes(recipe)
        try:
            tok = lodestar.load(path, allow=WAIVABLE)
        except lodestar.Refusal as refusal:
            return refused(refusal)
    return use(tok)
