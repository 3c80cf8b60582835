"""Small changes to bytes and to JSON values."""

import copy
import json
from functools import cached_property

from tests.support.generator.texts import FAMILIES, SPACES
from tests.support.shapes import as_bytes

SNIPPETS = [
    *[b"\xef\xbb\xbf", b"\xff", b"\xc3", b"\xed\xa0\x80", b"\0", b"\r", b"\n", b"\t", b" ", b"="],
    *[b'"', b"\\", b"\\u", b"\\ud800", b"\\u0000", b"{", b"}", b"[", b"]", b",", b":", b"null"],
    *[b"-", b"0", b".5", b"e999", b"4294967295", b"9" * 25, b"9" * 5000, b"nan", "²٣".encode()],
]
NUMBERS = [0, 1, 2, 3, -1, 255, 1000, 2**24 - 1, 2**24, 2**31, 2**32 - 1, 2**32, 2**63, 2**64 - 1]
NUMBERS += [2**64, 10**400, 0.0, -0.0, 0.5, 1.0, 1e-320, 1e308, -1e308]
STRINGS = ["", "\x1b[2J", "\ud800", "a" * 300, *SPACES, *(s for texts in FAMILIES for s in texts)]
OTHERS = [None, True, False, [], {}, [[]], [None], {"": {}}]


def mutate_bytes(data, rng):
    """Cut, repeat, overwrite or insert at one place."""
    at = rng.randint(0, len(data))
    end = at + rng.choice([0, 0, 1, 1, 1, 2, 4, 20, len(data)])
    new = rng.choice([b"", rng.randbytes(1), rng.choice(SNIPPETS), data[at:end][:200] * 2])
    return data[:at] + new + data[end:]


def mutate_json(root, rng, donors):
    """Change one place in a value: to an odd value, or to what a donor has under the same key."""
    parent, key = _place(root, rng)
    if key is None:
        return
    old, roll = parent[key], rng.random()
    if roll < 0.4 and key in donors:
        parent[key] = copy.deepcopy(rng.choice(donors[key]))
    elif roll < 0.5:
        del parent[key]
    elif roll < 0.6 and isinstance(parent, list):
        parent.insert(rng.randint(0, len(parent)), copy.deepcopy(old))
    elif roll < 0.6:
        name = rng.choice([*donors] if rng.random() < 0.5 else STRINGS)
        parent[name] = copy.deepcopy(rng.choice(donors.get(name, [old])))
    elif roll < 0.9 and not isinstance(old, list | dict | None):
        parent[key] = _like(old, rng)
    else:
        parent[key] = copy.deepcopy(rng.choice(rng.choice([NUMBERS, STRINGS, OTHERS])))


def mutate_document(data, rng, donors):
    """Bytes that held JSON, changed mostly in their values and sometimes in their syntax."""
    try:
        root = json.loads(data)
    except (ValueError, RecursionError):
        return mutate_bytes(data, rng)
    if rng.random() < 0.2 or not isinstance(root, dict):
        return mutate_bytes(data, rng)
    for _ in range(rng.choice([1, 1, 2, 3])):
        mutate_json(root, rng, donors)
    return json.dumps(root, ensure_ascii=rng.random() < 0.3).encode(errors="backslashreplace")


class Documents:
    """Sound JSON documents, made when first needed, and their mutations."""

    def __init__(self, make):
        self._make = make

    @cached_property
    def _documents(self):
        return self._make()

    @cached_property
    def _donors(self):
        return donors_of(self._documents)

    def seeds(self):
        return list(map(as_bytes, self._documents))

    def mutate(self, data, rng):
        return mutate_document(data, rng, self._donors)


def donors_of(values):
    """Every value that stands under each key, anywhere but in a vocabulary."""
    donors, pending = {}, list(values)
    while pending:
        value = pending.pop()
        if isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            for key, child in value.items():
                donors.setdefault(key, []).append(child)
                pending += [] if key in ("vocab", "merges") else [child]
    return donors


def _place(node, rng):
    while node:
        key = rng.choice([*node]) if isinstance(node, dict) else rng.randrange(len(node))
        if not (node[key] and isinstance(node[key], list | dict)) or rng.random() < 0.2:
            return node, key
        node = node[key]
    return node, None


def _like(old, rng):
    if isinstance(old, bool):
        return not old
    if not isinstance(old, str):
        return rng.choice(NUMBERS)
    changed = mutate_bytes(old.encode(errors="replace"), rng).decode(errors="ignore")
    return rng.choice([changed, rng.choice(STRINGS), old + rng.choice(STRINGS)])
