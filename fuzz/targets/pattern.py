"""Any text as a pattern, in both dialects. What compiles is matched by both engines."""

from random import Random
from unittest.mock import patch

import lodestar
from fuzz.mutations import mutate_bytes
from fuzz.using import outcome, refused
from lodestar.oniguruma import PatternInvalid, PatternTooBig, matching
from lodestar.oniguruma.fancy import translate_fancy, translate_tiktoken
from tests.oniguruma import fuzzing as drawn
from tests.support.documents import unigram
from tests.support.shapes import as_bytes

NAMED = ["GPT2", "LLAMA3", "QWEN2", "CL100K", "O200K"]
PARTS = [*drawn.SYNTAX, *drawn.CLASSES, *drawn.QUANTIFIERS, *drawn.OPENERS, *drawn.ANCHORS]
PARTS += ["{99}", "{1000}", "{0,99999}", "\\x{10ffff}", "\\x{110000}", "\\ud800", "\\777", "\x1b"]


def seeds():
    rng = Random(0)
    sources = [draw(rng) for draw in (drawn.well_formed, drawn.caseless) for _ in range(40)]
    return [text.encode() for text in sources + [getattr(lodestar.patterns, n) for n in NAMED]]


def mutate(data, rng):
    if rng.random() < 0.3:
        return mutate_bytes(data, rng)
    at, end = sorted(rng.randint(0, len(data)) for _ in range(2))
    if rng.random() < 0.3:
        depth = rng.choice([1, 1, 1, 1, 2, 3, 12, 70, 400])
        opener, closer = rng.choice(drawn.OPENERS), ")" + rng.choice(["", *drawn.QUANTIFIERS])
        inside = opener.encode() * depth + data[at:end] + closer.encode() * depth
        return data[:at] + inside + data[end:]
    part = rng.choice([rng.choice(PARTS), drawn.well_formed(rng, 1)])
    return data[:at] + part.encode() + data[at:]


# An input makes 24 calls. At the usual allowance, their sum could be taken for a hang.
@patch.object(matching, "BASE_SECONDS", 0.25)
def run(data):
    source = data.decode(errors="ignore")
    try:
        translate_fancy(source, lodestar.Limits(), as_oniguruma=True)
        translate_tiktoken(source, lodestar.Limits())
    except (PatternInvalid, PatternTooBig) as error:
        assert str(error).isprintable(), ascii(str(error))
    split = {"type": "Split", "pattern": {"Regex": source}, "behavior": "Isolated", "invert": False}
    try:
        tok = lodestar.load(as_bytes(unigram() | {"pre_tokenizer": split}))
    except lodestar.Refusal as refusal:
        return refused(refusal)
    reference = lodestar.Tokenizer(tok.spec, engine="reference")
    for text in drawn.texts_for(Random(data), source, 6):
        found, expected = outcome(_pieces, tok, text), outcome(_pieces, reference, text)
        assert expected in (found, ValueError), f"{text!a}: {found}, not {expected}"
    return tok.engine


def _pieces(tok, text):
    encoding = tok.encode(text)
    return encoding.ids, encoding.offsets
