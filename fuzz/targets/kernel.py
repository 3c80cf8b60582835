"""The kernel's encode and decode, on fixtures and random pipelines, against the reference.

An input is four bytes that choose the tokenizer, four that choose the calls, and a text.
"""

import base64
from functools import lru_cache
from itertools import pairwise
from random import Random

import lodestar
from fuzz.mutations import NUMBERS, mutate_bytes
from fuzz.using import outcome, refused
from lodestar.reference.finishing import COLUMNS
from lodestar.tokenizer.settings import STRATEGIES
from tests.support import charsmaps
from tests.support.generator.texts import random_fragments, random_text
from tests.support.pipelines import ALLOW, random_pipeline
from tests.support.shapes import SHAPES, as_bytes, shape

LONG = 600_000  # Characters: enough for threads to share one text.


def seeds():
    return [
        number.to_bytes(4, "little") * 2 + "the Cat's é中😀 12".encode() for number in range(40)
    ]


def mutate(data, rng):
    choice = data[:4].ljust(4) if rng.random() < 0.85 else rng.randbytes(4)
    text = data[8:]
    if rng.random() < 0.5:
        text = mutate_bytes(text, rng)
    else:
        length = rng.choice([1, 4, 16, 70, 300])
        text = text[: rng.randint(0, 40)] + random_text(rng, random_fragments(rng), length).encode()
    return choice + rng.randbytes(4) + text


@lru_cache(maxsize=64)
def _tokenizers(number):
    """Both engines, and texts that suit them. One in eight has a damaged Precompiled map."""
    rng = Random(number)
    if number < len(SHAPES):
        document, texts = shape(SHAPES[number]), ["the quick fox. ", "<s>", "\n\n  "]
    else:
        pipeline = random_pipeline(number)
        document, texts = pipeline.document, pipeline.texts
        if number % 8 == 0:
            document["normalizer"], texts = _damaged_map(rng), [*texts, *charsmaps.RULES]
    data = as_bytes(document | {"truncation": None, "padding": None})
    tok = lodestar.load(data, allow=ALLOW)
    return tok, lodestar.Tokenizer(tok.spec, engine="reference"), texts


def _damaged_map(rng):
    table = bytearray(charsmaps.charsmap_bytes(charsmaps.RULES))
    used = [at for at in range(len(table)) if table[at & ~3 : (at | 3) + 1] != b"\0\0\0\x80"]
    for at in rng.sample(used, rng.choice([1, 3, 20])):
        table[at] ^= 1 << rng.randrange(8)
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(table).decode()}


def run(data):
    try:
        tok, reference, own = _tokenizers(int.from_bytes(data[:4], "little"))
    except lodestar.Refusal as refusal:
        return refused(refusal)
    rng = Random(data[4:8])
    text = data[8:].decode(errors="ignore")
    texts = [text, "".join(rng.choices([*own, text[:20]], k=3)), rng.choice(own)[:2] * 70]
    if tok.spec.model.__class__.__name__ == "BPE" and rng.random() < 0.1:
        tok, reference = (one.with_dropout(0.3, seed=len(data)) for one in (tok, reference))
    elif tok.engine == "kernel" and rng.random() < 0.01:
        _long(tok, texts, rng)
    calls = [(_placed, text, rng.random() < 0.1) for text in texts]
    calls += [(_flat, texts, 2), (_decoded, _ids(tok, rng), rng.random() < 0.5)]
    cut = rng.choice([4, 9, 33]), rng.choice([0, 1]), rng.choice([*STRATEGIES])
    sides = [rng.choice(texts) * rng.choice([1, 4]) for _ in range(rng.choice([1, 2]))]
    calls += [(_finished, sides, cut, rng.choice(["left", "right", "right"]), rng.random() < 0.3)]
    calls += [(_streamed, _ids(tok, rng), rng.random() < 0.5, text[:2] or None)]
    compared = rng.random() < 0.5
    for call, *arguments in calls:
        found = outcome(call, tok, *arguments)
        if compared:
            expected = outcome(call, reference, *arguments)
            assert found == expected, f"{arguments!a}: {found!a}, not {expected!a}"
    return tok.engine


def _placed(tok, text, special_as_text):
    encoding = tok.encode(text, special_as_text=special_as_text)
    return encoding.ids, encoding.offsets, encoding.tokens, encoding.word_ids


def _finished(tok, sides, cut, direction, is_split):
    """A pair's windows are a product, so only a single text's are read."""
    tok = tok.with_truncation(*cut, direction)
    tok = tok.with_padding(direction, min(tok.get_vocab().values()), pad_to_multiple_of=4)
    arrays = tok(sides, padding=True, return_tensors="np")
    both = [side.split(" ") for side in sides] if is_split else sides
    encoding = tok.encode(*both, is_pretokenized=is_split)
    windows = encoding.overflowing[-2:] if len(sides) == 1 else []
    fields = [getattr(one, name) for one in (encoding, *windows) for name in COLUMNS]
    return fields, [rows.tolist() for rows in arrays.values()]


def _streamed(tok, ids, skip_special, stop):
    stream = tok.stream(ids[:1], skip_special_tokens=skip_special, stop=stop)
    return [*map(stream.step, ids), stream.flush(), stream.step(ids), stream.stopped]


def _flat(tok, texts, threads):
    ids, bounds = tok.encode_flat(texts, threads=threads)
    return [ids[start:end].tobytes() for start, end in pairwise(bounds.tolist())]


def _ids(tok, rng):
    odd = [number for number in NUMBERS if isinstance(number, int)]
    return rng.choices([*range(tok.vocab_size + 2), *odd], k=rng.choice([0, 1, 3, 40]))


def _decoded(tok, ids, skip_special):
    return tok.decode(ids, skip_special, skip_unknown=True), outcome(tok.decode, ids)


def _long(tok, texts, rng):
    """Too long for the reference: one thread is the judge of several."""
    unit = "".join(rng.choices(texts, k=rng.choice([1, 30]))) or " "
    batch = [unit * (LONG // len(unit) + 1), *rng.choices(texts, k=200)]
    assert outcome(_flat, tok, batch, 3) == outcome(_flat, tok, batch, 1), "threads differ"
    outcome(lambda: tok.decode(tok.encode(batch[0][:70_000]).ids))
    outcome(_placed, tok, batch[0][:20_000], False)
