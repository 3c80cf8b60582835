"""Each package behind the same calls, each call being the fastest that the package has for it."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple


class Calls(NamedTuple):
    """`bulk` may return anything; `flatten`, which is not timed, turns that into one row of ids."""

    encode: Callable[[str], list[int]]
    bulk: Callable[[list[str]], Any]
    flatten: Callable[[Any], Any]
    decode: Callable[[list[int]], str]
    offsets: Callable[[str], Any] | None = None


def _joined(encodings):
    return [token_id for encoding in encodings for token_id in encoding.ids]


def _first_buffer(result):
    return memoryview(result[0]).cast("B").cast("I")


def lodestar(module, path):
    tok = module.load(path)
    threads = len(os.sched_getaffinity(0))
    return Calls(
        lambda text: tok.encode(text).ids,
        lambda texts: tok.encode_flat(texts, threads=threads),
        _first_buffer,
        tok.decode,
        lambda text: tok.encode(text).offsets,
    )


def oracle(module, path):
    tok = module.Tokenizer.from_file(path)
    return Calls(
        lambda text: tok.encode(text).ids,
        tok.encode_batch_fast,
        _joined,
        tok.decode,
        lambda text: tok.encode(text).offsets,
    )


def tokenizers_1(module, path):
    tok = module.Tokenizer.from_file(path).compile()
    return Calls(lambda text: tok.encode(text).ids, tok.encode_batch, _joined, tok.decode)


def gigatoken(module, path):
    tok = module.Tokenizer(path)

    def flatten(rows):
        import awkward

        return awkward.to_numpy(awkward.flatten(rows))

    return Calls(
        lambda text: tok.encode(text).tolist(),
        tok.encode_batch,
        flatten,
        lambda ids: tok.decode(ids).decode(errors="replace"),
    )


def tokie(module, path):
    tok = module.Tokenizer.from_json(path)
    return Calls(
        lambda text: tok.encode(text).ids, tok.encode_batch_flat, _first_buffer, tok.decode
    )


def fastokens(module, path):
    """snaptokens has the same calls."""
    tok = module.Tokenizer.from_file(path)
    return Calls(
        lambda text: tok.encode(text).ids, tok.encode_batch_flat, _first_buffer, tok.decode
    )


def splintr(module, path):
    tok = module.from_json(path)
    return Calls(lambda text: tok.encode(text), tok.encode_batch_flat, _first_buffer, tok.decode)


def nanotoken(module, path):
    tok = module.Tokenizer(path)
    return Calls(
        lambda text: tok.encode(text).tolist(), tok.encode_batch, lambda rows: rows.ids, tok.decode
    )


def tuetoken(module, path):
    tok = module.Tokenizer(path)
    return Calls(
        lambda text: tok.encode_ordinary(text),
        tok.encode_ordinary_to_buffer,
        lambda rows: rows["data"],
        tok.decode,
    )


class Contender(NamedTuple):
    """`load` takes the imported module and a tokenizer.json. Peers have their own interpreter."""

    module: str
    load: Callable[[Any, str], Calls]
    is_peer: bool = True
    bulk_imports: tuple[str, ...] = ("numpy",)


OURS, ORACLE = "lodestar", "tokenizers 0.23.3"

CONTENDERS = {
    OURS: Contender("lodestar", lodestar, is_peer=False),
    ORACLE: Contender("tokenizers", oracle, is_peer=False),
    "tokenizers 1.0": Contender("tokenizers", tokenizers_1),
    "gigatoken": Contender("gigatoken", gigatoken, bulk_imports=("numpy", "awkward")),
    "tokie": Contender("tokie", tokie),
    "fastokens": Contender("fastokens", fastokens),
    "splintr": Contender("splintr", splintr),
    "snaptokens": Contender("snaptokens", fastokens),
    "nanotoken": Contender("nanotoken", nanotoken),
    "tuetoken": Contender("tuetoken", tuetoken),
}
