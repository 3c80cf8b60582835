"""What each oracle makes of a text with one normalizer, pre-tokenizer or pattern."""

import json
from functools import lru_cache

from tokenizers import Regex, decoders

from lodestar.unicode.byte_alphabet import ALPHABET
from tests.support.live import around, oracle_for
from tests.support.second_oracle import SecondOracle

_END = "\U0010ffff$"


class FirstSteps:
    """tokenizers 0.23.3, which shows its steps."""

    version = "1.0"

    def normalize(self, step, text):
        return _first(json.dumps(around(normalizer=step))).normalizer.normalize_str(text)

    def pieces(self, step, text):
        cutter = _first(json.dumps(around(pre_tokenizer=step))).pre_tokenizer
        return [piece for piece, _ in cutter.pre_tokenize_str(text)]

    def replace(self, pattern, content, text):
        return decoders.Replace(Regex(pattern), content).decode([text])

    def ids(self, document, text):
        return _first(json.dumps(document)).encode_batch_fast([text])[0].ids


class SecondSteps:
    """tokenizers 1.0.0, which shows only ids. A model of single bytes makes them spell the text."""

    version = "2.0"

    def __init__(self, syntax="oniguruma"):
        self._syntax = syntax

    def normalize(self, step, text):
        return _spelling("normalizer", json.dumps(step), "").round_trip(text)

    def pieces(self, step, text):
        marked = _spelling("pre_tokenizer", json.dumps(step), _END).round_trip(text)
        return marked.split(_END)[:-1]

    def replace(self, pattern, content, text):
        regex = {"Regex": {"pattern": pattern, "syntax": self._syntax}}
        return self.normalize({"type": "Replace", "pattern": regex, "content": content}, text)

    def ids(self, document, text):
        return SecondOracle(document).ids([text])[0]


@lru_cache(maxsize=4)
def _first(text):
    return oracle_for(json.loads(text))


@lru_cache(maxsize=4)
def _spelling(slot, step, suffix):
    tokens = dict.fromkeys(char + tail for tail in ("", suffix) for char in ALPHABET)
    vocab = {token: at for at, token in enumerate(tokens)}
    model = {"vocab": vocab, "merges": [], "byte_level": True, "end_of_word_suffix": suffix}
    return SecondOracle({"version": "2.0", slot: json.loads(step), "model": model})
