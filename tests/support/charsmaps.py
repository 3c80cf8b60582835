"""Small tables for the Precompiled normalizer, in SentencePiece's layout."""

import base64
import struct
from itertools import chain, count

BLOCK = 256

# As in T5: deletions, spaces, expansions, compositions, and keys that begin other keys.
RULES = {
    "\x01": "",
    "\x7f": "",
    "\t": " ",
    "\n": " ",
    "\r": " ",
    "\xa0": " ",
    "\u200b": " ",
    "\u3000": " ",
    "▁": " ",
    "ﬁ": "fi",
    "ａ": "a",
    "ａ\u0301": "á",
    "e\u0301": "é",
    "a\u0323\u0302": "ậ",
    "²": "2",
    "½": "1⁄2",
    "…": "...",
    "¨": " \u0308",
    "𝐀": "A",
    "\u1100\u1161": "가",
}


def charsmap_bytes(rules):
    """A double-array trie of the keys, then their replacements."""
    replacements, root = b"", {}
    for key, value in rules.items():
        node = root
        for byte in key.encode():
            node = node.setdefault(byte, {})
        node[0] = len(replacements)
        replacements += value.encode() + b"\0"
    units, bases = {0: 0}, set()

    def place(node, at):
        base = next(
            base
            for base in count(1)
            if base not in bases and all(base ^ label not in units for label in node)
        )
        bases.add(base)
        units[at] |= (at ^ base) << 10 | (0x100 if 0 in node else 0)
        units.update({base ^ label: label or 2**31 | node[0] for label in node})
        for label, child in node.items():
            if label:
                place(child, base ^ label)

    place(root, 0)
    size = (max(*units, *bases) // BLOCK + 1) * BLOCK
    trie = struct.pack(f"<{size}I", *(units.get(at, 2**31) for at in range(size)))
    return struct.pack("<I", len(trie)) + trie + replacements


def precompiled(rules=RULES):
    """The normalizer, as tokenizer.json has it."""
    encoded = base64.b64encode(charsmap_bytes(rules)).decode()
    return {"type": "Precompiled", "precompiled_charsmap": encoded}


def exhausting(rules):
    """A table that also lists, as replacements, each character that could mark a text."""
    codes = chain(range(0xFDD0, 0xFDF0), range(0xFFF0, 0xFFF9), range(0x20000, 0x110000))
    return charsmap_bytes(rules) + "".join(f"{chr(code)}\0" for code in codes).encode()
