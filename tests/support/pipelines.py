"""Seeded random tokenizer.json documents, each with texts that suit it.

`random_pipeline(seed)` is the same on every run; `pipelines` is the hypothesis strategy. A few
documents break a rule, and many need a waiver: load them with `allow=ALLOW`.
"""

import json
from dataclasses import dataclass
from random import Random

from hypothesis import strategies as st

from lodestar.formats.refusals import WAIVABLE
from tests.support.generator.finishing import random_padding, random_processor, random_truncation
from tests.support.generator.models import random_model
from tests.support.generator.shapes import realistic_steps
from tests.support.generator.steps import coin, random_steps
from tests.support.generator.texts import random_fragments, random_texts
from tests.support.live import FAILED, around, attempt, oracle_for

ALLOW = tuple(sorted(set(WAIVABLE) - {"saved-dropout"}))
CONTENTS = ["<s>", "</s>", "<unk>", "[MASK]", "<|end|>", "<|end", "X", " Y", "Z ", "\n\n", "  "]


@dataclass(frozen=True, repr=False)
class Pipeline:
    seed: int
    document: dict
    texts: list[str]

    @property
    def json(self):
        return json.dumps(self.document, ensure_ascii=False)

    def __repr__(self):
        return f"random_pipeline({self.seed})"


def random_pipeline(seed):
    """Two in three have any components at all; the rest are close to a published tokenizer."""
    rng = Random(seed)
    fragments = random_fragments(rng)
    is_realistic = coin(rng, 0.35)
    slots, options = (
        realistic_steps(rng, fragments) if is_realistic else (random_steps(rng, fragments), {})
    )
    contents = _contents(rng, fragments)
    texts = random_texts(rng, fragments, contents)
    in_model = [content for content in contents if coin(rng, 0.3)]
    model = random_model(rng, _pieces(slots, texts[1:]), ["b", *in_model], options)
    vocab = _ids(model)
    added = _added_tokens(rng, contents, vocab, 0.08 if is_realistic else 0.25, slots["normalizer"])
    known = [*vocab.items()][:3] + [(token["content"], token["id"]) for token in added]
    document = {
        "version": "1.0",
        "truncation": random_truncation(rng) if coin(rng, 0.25) else None,
        "padding": random_padding(rng, known) if coin(rng, 0.2) else None,
        "added_tokens": added,
        **slots,
        "post_processor": random_processor(rng, known) if coin(rng, 0.65) else None,
        "model": model,
    }
    if document["truncation"] and json.dumps(document["post_processor"]).count('{"Sequence"') > 3:
        # Each further place of a text in a template multiplies the overflows.
        texts = [text[:3] for text in texts]
    return Pipeline(seed, document, texts)


pipelines = st.integers(0, 2**32).map(random_pipeline)


def _contents(rng, fragments):
    """Contents that overlap each other and the text, and now and then a repeat."""
    contents = [
        rng.choice(CONTENTS) if coin(rng) else "".join(rng.choices(fragments, k=rng.randint(1, 3)))
        for _ in range(rng.choice([0, 1, 2, 3, 4, 6]))
    ]
    return contents if coin(rng, 0.1) else list(dict.fromkeys(contents))


def _pieces(slots, texts):
    """What the model will see of the texts, but for the cuts at added tokens."""
    oracle = oracle_for(around(**slots))

    def cut(text):
        text = oracle.normalizer.normalize_str(text) if slots["normalizer"] else text
        if not slots["pre_tokenizer"]:
            return [text]
        return [piece for piece, _ in oracle.pre_tokenizer.pre_tokenize_str(text)]

    results = [attempt(cut, text) for text in texts]
    return [piece for result in results if result is not FAILED for piece in result if piece]


def _ids(model):
    if model["type"] == "Unigram":
        return {piece: at for at, (piece, _) in enumerate(model["vocab"])}
    return model["vocab"]


def _added_tokens(rng, contents, vocab, flag_chance, normalizer):
    ids, tokens, seen = dict(vocab), [], {""}
    oracle = oracle_for(around(normalizer=normalizer))
    normalize = oracle.normalizer.normalize_str if normalizer else str
    for content in contents:
        # A content that normalizes to nothing, or like another, is refused: keep that rare.
        image = attempt(normalize, content)
        tokens.append(
            {
                "id": ids.setdefault(content, len(ids)),
                "content": content,
                **{flag: coin(rng, flag_chance) for flag in ("single_word", "lstrip", "rstrip")},
                "normalized": coin(rng, 0.05 if image in seen else 0.4),
                "special": coin(rng),
            }
        )
        seen.add(image)
    return tokens
