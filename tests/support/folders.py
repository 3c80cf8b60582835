"""Checkpoints with no tokenizer.json, and their comparison with AutoTokenizer."""

import json
from base64 import b64encode
from dataclasses import astuple

from transformers import AutoTokenizer

import lodestar
from lodestar import patterns
from lodestar.parity.hard_texts import HARD_TEXTS
from lodestar.unicode.byte_alphabet import from_alphabet
from tests.support.formats import tekken, trained_sentencepiece
from tests.support.shapes import FIXTURES

TEXTS = [*HARD_TEXTS[:40], "", " It's  ``Café'' 12345, 北極\n\tﬁne ", "  a", "A.b"]


def _model(name):
    return json.loads((FIXTURES / f"{name}.json").read_bytes())["model"]


def two_files(name="gpt2"):
    model = _model(name)
    lines = (each if isinstance(each, str) else " ".join(each) for each in model["merges"])
    merges = "#version: 0.2\n" + "".join(f"{line}\n" for line in lines)
    return {"vocab.json": model["vocab"], "merges.txt": merges.encode()}


def word_list():
    vocab = _model("bert")["vocab"]
    return {"vocab.txt": "".join(f"{token}\n" for token in sorted(vocab, key=vocab.get)).encode()}


def rank_file():
    tokens = [token for token in _model("gpt2")["vocab"] if token != "<|endoftext|>"]
    lines = (b"%s %d\n" % (b64encode(from_alphabet(t)), at) for at, t in enumerate(tokens))
    return {"tokenizer.model": b"".join(lines)}


def tekken_file():
    names = enumerate(["<unk>", "<s>", "</s>", *(f"<SPECIAL_{at}>" for at in range(3, 30))])
    special = [{"rank": at, "token_str": name, "is_control": True} for at, name in names]
    return {"tekken.json": tekken(pattern=patterns.TEKKEN) | {"special_tokens": special}}


def pieces(name="tokenizer.model", **options):
    return {name: trained_sentencepiece(**options)}


def llama_pieces(**options):
    spaces = {"remove_extra_whitespaces": False}
    return pieces(model_type="bpe", byte_fallback=True, vocab_size=800, **spaces | options)


def write(folder, files, **configs):
    """Each keyword is a JSON file, less its extension."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in (files | {f"{key}.json": v for key, v in configs.items()}).items():
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def assert_as_auto_tokenizer(folder, **options):
    ours, theirs = lodestar.load(folder, **options), AutoTokenizer.from_pretrained(folder)
    assert ours.get_vocab() == theirs.get_vocab()
    added = {
        (at, t.content, t.single_word, t.lstrip, t.rstrip, t.normalized, t.special)
        for at, t in theirs.added_tokens_decoder.items()
    }
    assert {astuple(token)[:7] for token in ours.spec.added} == added
    marks = [token.content for token in (*ours.spec.added[:8], *ours.spec.added[-8:])]
    marks = [mark for mark in marks if mark != "<FILL_ME>"]  # transformers rearranges such a text
    for text in (*TEXTS, *(f"{mark}a {mark} B{mark.upper()}" for mark in marks)):
        assert ours.encode(text).ids == theirs.encode(text), text
        pair = ours.encode(text, "and b")
        expected = theirs(text, "and b", return_token_type_ids=True)
        assert (pair.ids, pair.type_ids) == (expected["input_ids"], expected["token_type_ids"])
        bare = theirs.encode(text, add_special_tokens=False)
        assert ours.encode(text, add_special_tokens=False).ids == bare, text
        decoded = ours.decode(pair.ids)
        is_trimmed = type(theirs).__name__ == "CLIPTokenizer"
        expected = theirs.backend_tokenizer.decode(pair.ids)
        assert (decoded.strip() if is_trimmed else decoded) == expected, text
    return ours
