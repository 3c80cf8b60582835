"""Compare each normalizer and class-based pre-tokenizer with the oracle on every scalar value.

    python -m oracle.every_scalar

This holds the reference to the oracle. The exit status is 1 if anything differs.
"""

import json
import sys

import lodestar
from lodestar.reference import normalize, words
from tests.support.charsmaps import precompiled
from tests.support.live import around, oracle_for

BATCH = 4096
BERT_OFF = dict.fromkeys(
    ["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False
)
PLAIN = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"]
SPLITTING = ["Whitespace", "WhitespaceSplit", "Punctuation", "BertPreTokenizer", "UnicodeScripts"]
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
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
    "Digits": ("pre_tokenizer", {"type": "Digits", "individual_digits": True}),
    "ByteLevel.use_regex": ("pre_tokenizer", BYTE_LEVEL),
}


def _texts(name, chars):
    """Each character where its class shows: alone at the ends, or after one that it may join."""
    if name == "Strip":
        return chars
    before = "ａ" if name == "Precompiled" else "a"
    after = "." if name in ("Whitespace", "UnicodeScripts", "ByteLevel.use_regex") else ""
    return [
        "".join(before + char + after for char in chars[at : at + BATCH])
        for at in range(0, len(chars), BATCH)
    ]


def differences(name, codes):
    """The texts, made of these code points, on which one of STEPS differs from the oracle's."""
    slot, step = STEPS[name]
    document = around(**{slot: step})
    oracle, spec = (
        oracle_for(document),
        lodestar.loads(json.dumps(document), engine="reference").spec,
    )
    texts = _texts(name, [chr(code) for code in codes if not 0xD800 <= code < 0xE000])
    if slot == "normalizer":
        theirs = oracle.normalizer.normalize_str
        return [text for text in texts if normalize(spec.normalizer, text) != theirs(text)]
    cut = oracle.pre_tokenizer.pre_tokenize_str
    return [
        text
        for text in texts
        if words(None, spec.pre_tokenizer, text) != [piece for piece, _ in cut(text)]
    ]


def main():
    failed = False
    for name in STEPS:
        found = differences(name, range(sys.maxunicode + 1))
        print(
            f"{name}: {f'differs on the text that begins {found[0][:4]!a}' if found else 'equal'}"
        )
        failed |= bool(found)
    return failed


if __name__ == "__main__":
    sys.exit(main())
