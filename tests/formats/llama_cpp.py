"""Small GGUF files, and a record of how llama.cpp cuts a text with each.

python -m tests.formats.llama_cpp PATH/TO/llama-tokenize     # writes the record again
"""

import json
import subprocess
import sys
import tempfile
from math import inf, nan
from pathlib import Path

from lodestar.formats.gguf.splits import FAMILIES
from lodestar.unicode.byte_alphabet import ALPHABET, to_alphabet
from tests.support.charsmaps import exhausting
from tests.support.formats import write_gguf

RECORD = Path(__file__).with_name("llama-cpp-b9222.json")
BREAK = "<|>"
PROBES = ["aB'S жЖ's", "  12345 6", "a b!\n\n/$", "     \t.a", "a中あ가。", "x`1 \r\n "]


def substring_keys(texts, pre, specials=(BREAK,)):
    """Every stretch of the texts is a token, so each piece that is cut becomes one."""
    spelt = [to_alphabet(text.encode()) for text in texts]
    stretches = {t[a:b] for t in spelt for b in range(len(t) + 1) for a in range(b - 1)}
    joined = sorted(stretches, key=lambda token: (len(token), token))
    return {
        "model": "gpt2",
        "pre": pre,
        "tokens": [*ALPHABET, *joined, *specials],
        "token_type": [1] * (len(ALPHABET) + len(joined)) + [3] * len(specials),
        "merges": [f"{token[:at]} {token[at:]}" for token in joined for at in range(1, len(token))],
        "bos_token_id": 7,
    }


def piece_keys(model, *pieces, **keys):
    """A vocabulary of these plain pieces, after an unknown one and two control ones."""
    ids = {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "seperator_token_id": 2}
    ids["mask_token_id"] = 0
    tokens, kinds = ["<unk>", "<s>", "</s>", *pieces], [2, 3, 3] + [1] * len(pieces)
    return {"model": model, "tokens": tokens, "token_type": kinds, **ids, **keys}


def t5_keys(*pieces, **keys):
    """llama-tokenize adds no closing token."""
    return piece_keys("t5", *pieces, add_eos_token=False, **keys)


def without(key, keys):
    return {name: value for name, value in keys.items() if name != key}


def one_text(text, pre, **options):
    return substring_keys([text], pre, **options), text


def plain_keys(*tokens, **keys):
    return without("token_type", substring_keys(["ab"], "gpt-2", tokens)) | keys


BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]
ESCAPED_BYTES = [f"\\x{byte:02x}" for byte in range(256)]
SCORED = piece_keys("llama", "▁", "a", "b", "c", "ab", "bc", *BYTE_PIECES)


def scored_keys(model, scores, **keys):
    """These pieces with their scores, and then the byte pieces."""
    return piece_keys(model, *scores, *BYTE_PIECES, **keys) | {
        "scores": [0.0] * 3 + [*scores.values()] + [0.0] * 256,
        "token_type": [2, 3, 3] + [1] * len(scores) + [6] * 256,
    }


def with_control(token, *plain):
    keys = piece_keys("rwkv", *ESCAPED_BYTES, *plain, token)
    return keys | {"token_type": [*keys["token_type"][:-1], 3]}


def with_bytes(respelt, *more):
    """A plamo2 vocabulary with some byte tokens respelt, then a plain <0xC3> and more of them."""
    spelt = [({"<0xC3>": "<0xc3>"} | respelt).get(piece, piece) for piece in BYTE_PIECES]
    keys = piece_keys("plamo2", "<0xC3>", *spelt, *more)
    kinds = [2, 3, 3, 1] + [6] * (256 + len(more))
    return keys | {"token_type": kinds, "scores": [0.0] * len(kinds)}


PLAMO = {" ": -1.0, "  ": -1.5, "a": -1.0, "b": -1.0, "ab": -2.00004, "c": -inf, "[P]": -1000.0}
# By name: the keys of a file, and a text.
SAME = {
    **{name: (substring_keys(PROBES, name), BREAK.join(PROBES)) for name in FAMILIES},
    "t5: a table that uses every character": (
        t5_keys(
            *["▁", "a", "b", "c", "▁c", "ca"],
            scores=[0.0] * 3 + [-1.0] * 6,
            precompiled_charsmap=exhausting({"a": "b", "ab": "c", "d": " ", "e": ""}),
            remove_extra_whitespaces=True,
        ),
        " abca d dab</s>ezd\U000f0000ba ",
    ),
    "bert: controls that are spaces": (piece_keys("bert", "▁a", "a"), "a\x0ba\x0ca\x85a\x01a"),
    "bert: twins": (piece_keys("bert", "▁a", "▁[a]", "[a]", "▁##a", "a"), "a aa [a] ##a"),
    "bert: a word that is added too": (
        piece_keys("bert", "▁a", "a", "▁b") | {"token_type": [2, 3, 3, 1, 4, 1]},
        "a A BA ▁b",
    ),
    "digits in threes": one_text("a 1234567 ²²²²b", "afmoe"),
    **{
        name: (piece_keys("gpt2", *"▁ab\n", "▁a", *BYTE_PIECES, pre=name, merges=["▁ a"]), "a a\né")
        for name in ("gemma4", "sarvam-moe")
    },
    "special by its spelling alone": (plain_keys("<|im_end|>", "<PRE>"), "<|im_end|>a<PRE>"),
    "a role that another token has": (plain_keys("<PRE>", prefix_token_id=1), "<PRE>"),
    "</s> beside Gemma's tokens": (
        substring_keys(["ab"], "gpt-2", ["<|tool_response>", "</s>"]),
        "</s><|tool_response>",
    ),
    "jina's mask": (substring_keys(["ab"], "jina-v2-de", ["<mask>"]), "a <mask> a"),
    "ModernBERT's mask": (
        substring_keys(["ab"], "modern-bert", ["[MASK]"]) | {"name": "Modern-BERT"},
        "a [MASK] a",
    ),
    "t5: spaces alone": (t5_keys("▁", "a", add_space_prefix=True), " a</s>  </s> "),
    "t5: an unused character of a low score": (
        t5_keys("a", "b", scores=[0.0] * 3 + [-1.0, -1e4]) | {"token_type": [2, 3, 3, 1, 5]},
        "abz",
    ),
    "t5: a control piece of a low score": (
        t5_keys("ab", "bc", "c", scores=[0.0, -1e3, 0.0, -20.0, -1.0, -20.0]),
        "abc",
    ),
    "plamo2: a type of no meaning": (
        scored_keys("plamo2", {"a": -1.0, "b": -1.0}) | {"token_type": [2, 3, 3, 1, 0] + [6] * 256},
        "ab",
    ),
    "rwkv: an added token that is spelt as a byte is": (with_control("é"), "aéa\u9000"),
    "rwkv: an added token with an escape": (with_control(r"a\n"), "a\nb a\\n"),
    "rwkv: an added token that spells other bytes": (with_control("Ġa"), " aĠa"),
    "rwkv: broken escapes": (piece_keys("rwkv", *ESCAPED_BYTES, r"a\x4A", "ab\\"), "aQaJab"),
    "types of no meaning": (
        SCORED | {"token_type": [2, 3, 3, 1, 1, 1, 1, 0, 9] + [6] * 256},
        "abc bc",
    ),
    "t5: its own unknown id": (
        piece_keys("t5", "a", unknown_token_id=1, add_eos_token=False),
        "az",
    ),
    "t5: unused pieces": (
        piece_keys("t5", "a", "b", "ab", "[b]", scores=[0.0] * 3 + [-1.0] * 3 + [-1e4])
        | {"token_type": [2, 3, 3, 1, 1, 5, 5], "add_eos_token": False},
        "ab[b]",
    ),
    "plamo2": (scored_keys("plamo2", PLAMO), "\ufeffab   cé<0x41></s>\ufeffa[P]b\ufeff"),
    "ties with no one order": (piece_keys("llama", *"▁ab", "ab", "ba", *BYTE_PIECES), "bab aba"),
    "a part that is no piece": (piece_keys("llama", "▁", "a", "ab", *BYTE_PIECES), "ab b"),
    "rwkv": (piece_keys("rwkv", *ESCAPED_BYTES, "ab", r"a\n\\", r"\xc3\xa9a"), "aba\n\\éaé<s> b"),
}
# By name: the rule to waive, the keys of a file, and a text.
WAIVED = {
    "an infinite score": (
        "wrong-type",
        SCORED | {"scores": [0.0] * 7 + [-inf, -1.0] + [0.0] * 256},
        "abc ab",
    ),
    "scores of integers": (
        "wrong-type",
        SCORED | {"scores": [0] * 7 + [-3 << 24, -2 << 24] + [0] * 256},
        "abc",
    ),
    "t5: scores of integers": (
        "wrong-type",
        t5_keys(*"abc", "ab", scores=[0] * 3 + [-2 << 24, -1, -2 << 24, -3 << 24]),
        "cabc</s>cbc",
    ),
    "scores of integers that order no join": (
        "wrong-type",
        SCORED | {"scores": [-1] + [0] * 6 + [-3 << 24, -2 << 24] + [0] * 256},
        "abc",
    ),
    "types of floats": ("wrong-type", SCORED | {"token_type": [2.0, 3.0] + [1.0] * 263}, "a<s>"),
    "t5: scores that count for nothing": (
        "wrong-type",
        piece_keys("t5", "a", "b", "ab", scores=[-inf, inf, 0.0, -1.0, -1.0, nan])
        | {"add_eos_token": False},
        "abz",
    ),
    **{
        f"t5: a character that scores {score}": (
            "wrong-type",
            t5_keys(*"abc", "ab", scores=[0.0] * 3 + [-1.0, score, -1.0, -3.0]),
            "cabc</s>cbc</s>zabz",
        )
        for score in (nan, inf, -inf)
    },
    "rwkv: a token spelt twice": ("duplicate-piece", piece_keys("rwkv", *ESCAPED_BYTES, "a"), "ab"),
    "rwkv: an added token that is a plain one too": (
        "duplicate-piece",
        with_control("ab", r"\x61b", "abc"),
        "abcab a",
    ),
    "plamo2: odd byte tokens": (
        "gguf-invalid",
        with_bytes({"<0x0A>": "<0x A>", "<0x09>": "<0x9z>"}, "<0xa9>", "<b>", "b"),
        "é\n\t<0xC3><0xc3><0xA9><b>b",
    ),
    **{
        f"{name}: absent bytes": (
            "byte-fallback-incomplete",
            piece_keys("gpt2", *"ab\n", "ab", *BYTE_PIECES[0xC0:0xD0], pre=name, merges=["a b"]),
            "a b aéb ab",
        )
        for name in ("gemma4", "sarvam-moe")
    },
    "rwkv: absent bytes": ("list-malformed", piece_keys("rwkv", r"\n", "a", "ab"), "abbbaé"),
    "a result that is no token": (
        "merge-result-not-in-vocab",
        substring_keys(["ab"], "gpt-2") | {"merges": ["b c", "Ġ x", "a b"]},
        "abc ab x",
    ),
    "an opening id past the end": ("special-id-not-in-vocab", SCORED | {"bos_token_id": 999}, "a"),
    "a token that is not UTF-8": (
        "gguf-invalid",
        SCORED
        | {
            "tokens": [
                *map(str.encode, SCORED["tokens"][:8]),
                b"\xc3",
                *map(str.encode, BYTE_PIECES),
            ]
        },
        "abcé",
    ),
    "no pre-tokenizer": (
        "unknown-pre-tokenizer",
        without("pre", substring_keys(PROBES, "")),
        BREAK.join(PROBES),
    ),
    "kimi-k2 with no merges": (
        "missing-field",
        without("merges", substring_keys(["abc"], "kimi-k2")),
        "abc",
    ),
    "idle merges": (
        "merge-part-not-in-vocab",
        substring_keys(["ab"], "gpt-2") | {"merges": ["xx y", "xy", "a b"]},
        "xxy ab",
    ),
}
CUT_AT_MARKS = ("tekken", "gpt-4o", "llama4", "kanana2", "minimax-m2")
DIFFERENT = {
    "special by spelling": one_text("a</s>", "qwen2"),
    "overlapping special tokens": (substring_keys(["bc"], "qwen2", ["<a><", "><bc>"]), "<a><bc>"),
    "phi-3": (piece_keys("llama", "<|endoftext|>", "▁", *BYTE_PIECES, name="Phi-3"), "</s>\xa0"),
    "a long s": one_text("a'ſt", "qwen2"),
    "a mark in a word": one_text("e\u0302", "gpt-4o"),
    **{f"{name}: vowel signs": one_text("नमस्ते", name) for name in CUT_AT_MARKS},
    "a tilde": one_text("a ~", "deepseek-v3"),
    "bert: the space mark": (piece_keys("bert", "▁a", "▁b"), "a▁b"),
    "bert: a lone mark": (piece_keys("bert", "▁a"), "a \u0301"),
}


def case_file(folder, keys):
    return write_gguf(Path(folder) / "a.gguf", **keys)


def llama_ids(program, keys, text):
    with tempfile.TemporaryDirectory() as folder:
        command = [program, "-m", case_file(folder, keys), "--stdin", "--ids", "--no-escape"]
        done = subprocess.run(command, input=text.encode(), capture_output=True, check=True)
    return json.loads(done.stdout)


if __name__ == "__main__":
    cases = (SAME | DIFFERENT | WAIVED).items()
    found = {name: llama_ids(sys.argv[1], *case[-2:]) for name, case in cases}
    lines = (f" {json.dumps(name)}: {json.dumps(ids)}" for name, ids in found.items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
