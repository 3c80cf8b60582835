"""Tiny tokenizer files, loaded both by lodestar and by the live oracle."""

import json

import tokenizers

from lodestar import Limits
from lodestar.formats.tokenizer_json.reader import read_spec
from lodestar.tokenizer import Tokenizer
from lodestar.unicode.byte_alphabet import ALPHABET

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
SPECIALS = ("<s>", "</s>", "<pad>", "<unk>")
LLAMA_DECODER = {
    "type": "Sequence",
    "decoders": [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ],
}


def added(token_id, content, **flags):
    off = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": token_id, "content": content, "special": True, **off, **flags}


def bpe_file(symbols, merges=(), model=None, **blocks):
    """A BPE file whose first ids are SPECIALS. `</s>` takes in the spaces around it."""
    tokens = dict.fromkeys([*SPECIALS, *symbols, *map("".join, merges)])
    return {
        "added_tokens": [
            added(at, token, lstrip=token == "</s>", rstrip=token == "</s>")
            for at, token in enumerate(SPECIALS)
        ],
        "model": {
            "type": "BPE",
            "vocab": {token: at for at, token in enumerate(tokens)},
            "merges": [list(merge) for merge in merges],
            **(model or {}),
        },
        **blocks,
    }


def byte_level_file(**blocks):
    merges = [("Ġ", "a"), ("a", "b"), ("Ġ", "Ġ"), ("Ġa", "b"), ("ab", "c")]
    return bpe_file(
        ALPHABET, merges, **{"pre_tokenizer": BYTE_LEVEL, "decoder": BYTE_LEVEL} | blocks
    )


def llama_file(**blocks):
    symbols = [*(f"<0x{byte:02X}>" for byte in range(256)), *"▁abc"]
    shape = {
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "split": False},
        "post_processor": template("<s> A", "<s> A <s>:1 B:1"),
        "decoder": LLAMA_DECODER,
    }
    merges = [("▁", "a"), ("a", "b"), ("▁a", "b")]
    return bpe_file(
        symbols, merges, {"byte_fallback": True, "unk_token": "<unk>"}, **shape | blocks
    )


def template(single, pair):
    """A template from items such as `<s>` and `B:1`. `two` inserts two tokens, `none` none."""

    def item(text):
        name, _, type_id = text.partition(":")
        kind = "Sequence" if name in ("A", "B") else "SpecialToken"
        return {kind: {"id": name, "type_id": int(type_id or 0)}}

    inserts = {"<s>": [0], "</s>": [1], "two": [1, 0], "none": []}
    return {
        "type": "TemplateProcessing",
        "single": [item(text) for text in single.split()],
        "pair": [item(text) for text in pair.split()],
        "special_tokens": {
            key: {"id": key, "ids": ids, "tokens": [SPECIALS[one] for one in ids]}
            for key, ids in inserts.items()
        },
    }


def ours(file, **options):
    """The rules are not applied, so that odd files can be compared too."""
    return Tokenizer(read_spec(json.dumps(file).encode(), Limits(), ()), **options)


def oracle(file):
    return tokenizers.Tokenizer.from_str(file if isinstance(file, str) else json.dumps(file))
