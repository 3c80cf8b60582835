"""Small files of the other formats, made by their own libraries, and texts to try them on."""

import io
import json
import random
from base64 import b64decode, b64encode
from functools import cache

import gguf
import pytest
import sentencepiece
import tiktoken
import tokenizers
from sentencepiece import sentencepiece_model_pb2

import lodestar
from lodestar.parity.hard_texts import HARD_TEXTS
from tests.support.shapes import FIXTURES

BYTES = [bytes([byte]) for byte in range(256)]
POSSESSIVE = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_BITS = [
    *[" ", " ", "  ", "\n", "\t", "\r\n", "\xa0", "▁", "a", "b", "the", "north", "é", "中", "😀"],
    *["<s>", "</s>", "<unk>", "<0x41>", "<|endoftext|>", "<u>", "<", ">", "-", "12", "'s", "ａ"],
]
_DRAWS = random.Random(0)
MIXED = ["".join(_DRAWS.choices(_BITS, k=_DRAWS.randint(1, 8))) for _ in range(300)]
TEXTS = [*HARD_TEXTS, *MIXED, *(" " * n + "a" for n in range(40))]


def tekken(**config):
    entries = [
        {"rank": rank, "token_bytes": b64encode(token).decode(), "token_str": None}
        for rank, token in enumerate([*BYTES, b"ab", b"abc"])
    ]
    sizes = {"default_vocab_size": 287, "default_num_special_tokens": 30}
    return {"config": {"pattern": POSSESSIVE, "version": "v3"} | sizes | config, "vocab": entries}


def fixture(name):
    return lodestar.load(FIXTURES / f"{name}.json")


def ids_of(tokenizer, texts=TEXTS, **options):
    return [tokenizer.encode(text, **options).ids for text in texts]


def assert_oracle_agrees(tokenizer, texts=TEXTS):
    oracle = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    assert ids_of(oracle, texts) == ids_of(tokenizer, texts)


def tiktoken_ids(data, pattern, special, texts):
    ranks = {b64decode(token): int(rank) for token, rank in map(bytes.split, data.splitlines())}
    theirs = tiktoken.Encoding(
        "test", pat_str=pattern, mergeable_ranks=ranks, special_tokens=special
    )
    return [theirs.encode(text, allowed_special="all") for text in texts]


def refusal(source, **options):
    with pytest.raises(lodestar.Refusal) as raised:
        lodestar.load(source, **options)
    return raised.value


def assert_damage_is_refused(data, path, **options):
    """Cut short or with a byte changed, a file loads or is refused; nothing else is raised."""
    draws, refused = random.Random(1), 0
    for trial in range(60):
        at = draws.randrange(min(len(data), 200) if trial % 3 == 0 else len(data))
        rest = bytes([draws.randrange(256)]) + data[at + 1 :] if trial % 2 else b""
        path.write_bytes(data[:at] + rest)
        try:
            lodestar.load(path, **options)
        except lodestar.Refusal:
            refused += 1
    assert refused >= 15


@cache
def trained_sentencepiece(**options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(HARD_TEXTS[:60]),
        model_writer=model,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **{"vocab_size": 600, "normalization_rule_name": "identity", **options},
    )
    return model.getvalue()


def written_sentencepiece(kind, pieces):
    """A model of an unknown piece and these (text, score, type), with no dummy prefix."""
    proto = sentencepiece_model_pb2.ModelProto()
    proto.trainer_spec.model_type = getattr(proto.trainer_spec, kind)
    proto.normalizer_spec.add_dummy_prefix = False
    for text, score, piece_type in [("<unk>", 0, 2), *pieces]:
        proto.pieces.add(piece=text, score=score, type=piece_type)
    return proto.SerializeToString()


def write_gguf(path, endianess=gguf.GGUFEndian.LITTLE, **keys):
    """A GGUF file with these keys under tokenizer.ggml, but for `name` and `chat_template`."""
    writer = gguf.GGUFWriter(path, "llama", endianess=endianess)
    if name := keys.pop("name", None):
        writer.add_name(name)
    if templates := keys.pop("chat_template", None):
        writer.add_chat_template(templates)
    for key, value in keys.items():
        add = {list: writer.add_array, str: writer.add_string, bool: writer.add_bool}
        add[bytes] = writer.add_array
        add.get(type(value), writer.add_uint32)(f"tokenizer.ggml.{key}", value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def gguf_keys(name):
    """The tokens, types and merges of a fixture."""
    document = json.loads((FIXTURES / f"{name}.json").read_bytes())
    added = {token["content"]: token["id"] for token in document["added_tokens"]}
    vocab = document["model"]["vocab"] | added
    tokens = sorted(vocab, key=vocab.get)
    keys = {"tokens": tokens, "token_type": [3 if token in added else 1 for token in tokens]}
    if merges := getattr(fixture(name).spec.model, "merges", None):
        keys["merges"] = list(map(" ".join, merges))
    return keys
