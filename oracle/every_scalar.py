"""Compare each normalizer and class-based pre-tokenizer with each oracle on every scalar value.

    python -m oracle.every_scalar [1.0] [2.0]

This holds the reference to the oracle. The exit status is 1 if anything differs.
"""

import json
import sys
from functools import partial
from itertools import product

import lodestar
from lodestar.reference import normalize, words
from lodestar.releases import RELEASES
from lodestar.unicode.byte_alphabet import to_alphabet
from tests.support.charsmaps import precompiled
from tests.support.live import around
from tests.support.second_comparison import marked_2
from tests.support.steps_alone import FirstSteps, SecondSteps

BATCH = 4096
BERT_OFF = dict.fromkeys(
    ["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False
)
PLAIN = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"]
SPLITTING = ["Whitespace", "WhitespaceSplit", "Punctuation", "BertPreTokenizer", "UnicodeScripts"]
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
CLASSES = {
    "pattern": {"Regex": r"\p{Lu}|\p{M}|\p{P}+|\p{S}|\p{Han}|\d|\w+|\s"},
    "behavior": "Isolated",
    "invert": False,
}
STEPS = {
    **{name: ("normalizer", {"type": name}) for name in PLAIN},
    **{
        f"BertNormalizer.{option}": (
            "normalizer",
            {"type": "BertNormalizer", **BERT_OFF, option: True},
        )
        for option in BERT_OFF
    },
    "Strip": ("normalizer", {"type": "Strip", "strip_left": True, "strip_right": True}),
    "Precompiled": ("normalizer", precompiled()),
    **{name: ("pre_tokenizer", {"type": name}) for name in SPLITTING},
    "Punctuation.Contiguous": ("pre_tokenizer", {"type": "Punctuation", "behavior": "Contiguous"}),
    "Split.classes": ("pre_tokenizer", {"type": "Split", **CLASSES}),
    "Digits": ("pre_tokenizer", {"type": "Digits", "individual_digits": True}),
    "ByteLevel.use_regex": ("pre_tokenizer", BYTE_LEVEL),
}


def _texts(name, chars):
    """Each character where its class shows: alone at the ends, or after one that it may join."""
    if name == "Strip":
        return chars
    if name.startswith("NF"):  # Between marks, where its combining class shows too.
        chars = [f"{char}a\u0301{char}\u0323" for char in chars]
    before = "ａ" if name == "Precompiled" else "a"
    after = "." if name in ("Whitespace", "UnicodeScripts", "ByteLevel.use_regex") else ""
    return [
        "".join(before + char + after for char in chars[at : at + BATCH])
        for at in range(0, len(chars), BATCH)
    ]


def differences(name, codes, version="1.0"):
    """The texts, made of these code points, on which one of STEPS differs from the oracle's."""
    slot, step = STEPS[name]
    oracle, model = FirstSteps(), {"vocab": {}, "merges": []}
    document = around(model, **{slot: step})
    if version == "2.0":
        oracle, document = SecondSteps(), marked_2(document)
    spec = lodestar.loads(json.dumps(document), engine="reference").spec
    texts = _texts(name, [chr(code) for code in codes if not 0xD800 <= code < 0xE000])
    if slot == "normalizer":
        theirs = partial(oracle.normalize, document[slot])
        return [text for text in texts if normalize(spec.normalizer, text) != theirs(text)]
    # tokenizers 1.0.0 leaves the bytes to the model, so its pieces are still text.
    is_spelt = version == "2.0" and step["type"] == "ByteLevel"
    spelt = (lambda piece: to_alphabet(piece.encode())) if is_spelt else str
    return [
        text
        for text in texts
        if words(None, spec.pre_tokenizer, text)
        != [*map(spelt, oracle.pieces(document[slot], text))]
    ]


def main():
    failed = False
    for version, name in product(sys.argv[1:] or RELEASES, STEPS):
        found = differences(name, range(sys.maxunicode + 1), version)
        verdict = f"differs on the text that begins {found[0][:4]!a}" if found else "equal"
        print(f"{version} {name}: {verdict}", flush=True)
        failed |= bool(found)
    return failed


if __name__ == "__main__":
    sys.exit(main())
