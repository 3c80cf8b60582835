"""occam-tokenizer's own JSON, and the standard pipeline that stands for it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.interface import Input, Writing
from lodestar.formats.json_text import counted_table, merge_pairs, typed
from lodestar.formats.refusals import Unwaivable
from lodestar.limits import Limits
from lodestar.spec import AddedToken, Spec, normalizers
from lodestar.spec.models import BPE
from lodestar.spec.spelling import SpaceMark, decoder_for
from lodestar.spec.steps import MARK, Pattern, Replace
from lodestar.spec.vocab import Vocab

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


def read(given: Input) -> Spec:
    return _spec_of(given.file.json(given.limits)[0], given.limits)


def _spec_of(root: dict[str, Any], limits: Limits) -> Spec:
    """The Spec with this file's ids. What only steered its training is left out."""
    config = typed(root.get("config", {}), dict, "config")
    lowercase = typed(config.get("lowercase", False), bool, "config", "lowercase")
    pad = typed(config.get("pad_token", "[PAD]"), str, "config", "pad_token")
    unk = typed(config.get("unk_token", "[UNK]"), str, "config", "unk_token")
    firsts: dict[str, int] = {}
    for at, token in enumerate(counted_table(root, "vocab", list, limits)):
        if firsts.setdefault(typed(token, str, "vocab", at), at) != at:
            reason = f"the token {show(token)} is also entry {firsts[token]}. Rename one of them."
            raise Unwaivable("duplicate-piece", pointer("vocab", at), reason)
    specials = [token for token in dict.fromkeys((pad, unk)) if token in firsts]
    return occam_spec(list(firsts), merge_pairs(root, limits), specials, unk, lowercase)


def occam_normalizer(lowercase: bool) -> normalizers.Normalizer:
    """Spaces become the mark, after any lowercasing, and stripping."""
    steps = (normalizers.Strip(True, True), Replace(Pattern(" ", False), MARK))
    return normalizers.Sequence((normalizers.Lowercase(),) * lowercase + steps)


def occam_spec(
    tokens: Sequence[str],
    merges: Iterable[tuple[str, str]],
    specials: Iterable[str],
    unk_token: str | None,
    lowercase: bool,
) -> Spec:
    """BPE over the whole text, with one unknown token for each unseen character."""
    vocab = Vocab.numbered(tokens)
    return Spec(
        BPE(vocab, tuple(merges), unk_token=unk_token),
        tuple(AddedToken(vocab[token], token, special=True) for token in specials),
        occam_normalizer(lowercase),
        decoder=decoder_for(SpaceMark(MARK, "never")),
    )


def write(spec: Spec, writing: Writing) -> list[bytes]:
    return [to_occam(spec, writing.training_stats).encode()]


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
        if _spec_of(document, Limits()) == spec:
            return json.dumps(document, ensure_ascii=False, indent=2)
    raise Refusal(
        "format-unfit",
        "",
        "occam-tokenizer's format holds only BPE that strips its text and has a padding and an "
        "unknown token. Train with `lodestar train mdl --strip --pad-token '[PAD]' "
        "--unk-token '[UNK]'`.",
    )
