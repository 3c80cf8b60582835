"""Small checkpoint folders, each a sound one with a few changes."""

import copy
import json

from lodestar import patterns
from tests.support.letters import BYTE_LEVEL, added, bpe_file, byte_level_file, llama_file

CHAT = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>\n{% endfor %}"
ESCAPE = {
    "type": "Sequence",
    "normalizers": [
        {"type": "Prepend", "prepend": "▁"},
        {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
    ],
}


def write_folder(path, tokenizer, **others):
    """Each keyword is a file: `config` is config.json, and `tokenizer_model` tokenizer.model."""
    path.mkdir(parents=True, exist_ok=True)
    for key, value in {"tokenizer": tokenizer, **others}.items():
        if isinstance(value, dict):
            (path / f"{key}.json").write_text(json.dumps(value), encoding="utf-8")
        else:
            (path / ".".join(key.rsplit("_", 1))).write_bytes(value)
    return path


def with_added(file, content, **flags):
    """The file with one more added token, under the next id unless the flags name one."""
    file = copy.deepcopy(file)
    vocab = file["model"]["vocab"]
    count = len({*vocab, *(token["content"] for token in file["added_tokens"])})
    file["added_tokens"].append(added(vocab.get(content, count), content) | flags)
    return file


def with_tokens(file, *, more=(), less=()):
    """The file with other tokens in its model, numbered anew."""
    tokens = [token for token in (*file["model"]["vocab"], *more) if token not in less]
    return with_model(file, vocab={token: at for at, token in enumerate(tokens)})


def with_model(file, **fields):
    return {**file, "model": {**file["model"], **fields}}


def split_by(pattern):
    split = {
        "type": "Split",
        "pattern": {"Regex": pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    return {"type": "Sequence", "pretokenizers": [split, BYTE_LEVEL | {"use_regex": False}]}


def chat_file(**blocks):
    return with_added(byte_level_file(**blocks), "<|end|>")


def digits_file(pattern=patterns.LLAMA3):
    """Byte-level, with a merge of digits that some patterns keep apart."""
    file = with_tokens(byte_level_file(pre_tokenizer=split_by(pattern)), more=["34"])
    return with_model(file, merges=[*file["model"]["merges"], ["3", "4"]])


def tekken_file(pattern):
    file = digits_file(pattern)
    first = ["<unk>", "<s>", "</s>", "[INST]", "[/INST]"]
    tokens = [*first, *list(file["model"]["vocab"])[4:]]
    file = with_model(file, vocab={token: at for at, token in enumerate(tokens)})
    return file | {"added_tokens": [added(at, token) for at, token in enumerate(first)]}


def prepending_file():
    """Llama 2's shape."""
    return llama_file(normalizer=ESCAPE, pre_tokenizer=None)


def bert_file(lowercase=True):
    letters = "abcdefghijklmnopqrstuvwxyz"
    tokens = ["[UNK]", *letters, *(f"##{c}" for c in letters), "hello", "world", "##ing", "token"]
    return {
        "added_tokens": [added(0, "[UNK]")],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": lowercase,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {
            "type": "WordPiece",
            "vocab": {token: at for at, token in enumerate(tokens)},
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def letters_file():
    """BPE over three letters, with nothing to stand for the rest."""
    return bpe_file("abc", decoder={"type": "Fuse"})


def truncation(length):
    return {"max_length": length, "stride": 0, "strategy": "LongestFirst", "direction": "Right"}


def padding(length, pad_id=2):
    return {
        "strategy": {"Fixed": length},
        "direction": "Right",
        "pad_to_multiple_of": None,
        "pad_id": pad_id,
        "pad_type_id": 0,
        "pad_token": "<pad>",
    }
