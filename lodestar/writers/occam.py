"""Writes occam-tokenizer's own JSON."""

import json
from collections.abc import Mapping
from typing import Any

from lodestar.errors import Refusal
from lodestar.limits import Limits
from lodestar.readers.occam import read_occam
from lodestar.spec import Spec, normalizers
from lodestar.spec.models import BPE

_STATS = (
    "documents",
    "characters",
    "merges",
    "vocab_size",
    "tokens_in_use",
    "tokens_after",
    "compression_ratio",
    "initial_criterion",
    "final_criterion",
    "bits_per_char",
)


def to_occam(spec: Spec, stats: Mapping[str, Any]) -> str:
    """The file's text, if reading it back gives the same Spec. `stats` may be empty."""
    model = spec.model
    if type(model) is BPE and len(spec.added) == 2:
        tokens = sorted(model.vocab, key=model.vocab.__getitem__)
        document = {
            "version": "1.0",
            "config": {
                "max_token_length": stats.get("max_token_length", max(25, *map(len, tokens))),
                "candidates": stats.get("candidates", 12),
                "lowercase": normalizers.Lowercase() in normalizers.steps(spec.normalizer).values(),
                "pad_token": spec.added[0].content,
                "unk_token": spec.added[1].content,
            },
            "alphabet": [token for token in tokens[2:] if len(token) == 1],
            "merges": list(map(list, model.merges)),
            "vocab": tokens,
            "training_stats": {name: stats[name] for name in _STATS if name in stats},
        }
        if read_occam(document, Limits()) == spec:
            return json.dumps(document, ensure_ascii=False, indent=2)
    raise Refusal(
        "format-unfit",
        "",
        "occam-tokenizer's format holds only BPE that strips its text and has a padding and an "
        "unknown token. Train with `lodestar train mdl --strip --pad-token '[PAD]' "
        "--unk-token '[UNK]'`.",
    )
