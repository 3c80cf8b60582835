"""What a model's own code takes for granted about the order of ids, though no config says so."""

import re
from collections.abc import Iterator
from itertools import takewhile

from lodestar.editing.numbering import renumbered
from lodestar.spec import Spec
from lodestar.spec.pipeline import id_bound, token_ids

# Types whose first position is the pad id plus one. The id is 1 unless the config has another.
_COUNTS_FROM_PAD = re.compile(
    r"(altclip|bridgetower|clap|kosmos_2|kosmos_2_5)_text_model|camembert|data2vec-text|esm|fsmt"
    r"|ibert|layoutlmv3|lilt|longformer|luke|m2m_100|markuplm|mpnet|nllb-moe|prophetnet|trocr|xmod"
    r"|(xlm-)?roberta(-xl|-prelayernorm)?|seamless_m4t(_v2)?|speech_to_text|speecht5"
)
# Types that find a text's end by its largest id: always, or if the config has CLIP's first eos id.
_ENDS_AT_LARGEST = ("owlvit_text_model", "owlv2_text_model", "sam3_lite_text_text_model")
_LIKE_CLIP = ("clip_text_model", "clipseg_text_model", "groupvit_text_model", "xclip_text_model")
_FIRST_CLIP_EOS = 2


class IdOrder:
    """The needs of the model that a config describes, or of any of its parts.

    The ids below `fixed` cannot move. `closed` says why no id may follow the last added tokens.
    """

    def __init__(self, config: object) -> None:
        self.fixed, self.closed, self._timestamps_end = 0, "", 0
        for kind, block in _typed_blocks(config):
            pad = block.get("pad_token_id", 1)
            if _COUNTS_FROM_PAD.fullmatch(kind) and type(pad) is int:
                self.fixed = max(self.fixed, pad + 1)
            elif kind in _ENDS_AT_LARGEST or (
                kind in _LIKE_CLIP and block.get("eos_token_id") == _FIRST_CLIP_EOS
            ):
                self.closed = "this model takes the largest id of a text for its end"
            elif kind == "whisper":
                self.closed = "Whisper takes every id after its control tokens for a timestamp"
                self._timestamps_end = size if type(size := block.get("vocab_size")) is int else 0

    def check(self, spec: Spec, size: int | None, *, may_move: bool) -> None:
        """Raise if an edit that adds or removes tokens could not meet these needs."""
        if size is not None and size < self.fixed:
            raise ValueError(f"{size:,} tokens are too few: {self._why_fixed}")
        if (bound := id_bound(spec)) < self._timestamps_end:
            raise ValueError(
                f"Whisper's timestamps, ids {bound:,} to {self._timestamps_end - 1:,}, have no "
                "tokens here, so the edit would lose them. Put the tokenizer files of OpenAI's "
                "model of this size beside the weights first."
            )
        if self.closed and not may_move:
            raise ValueError(
                f"{self.closed}, so new tokens must go before the special ones, whose ids then "
                "change. Pass --weights to move their rows too, or name a .json file as the "
                "output for the tokenizer alone."
            )

    def kept(self, spec: Spec, notes: list[str]) -> range:
        """The ids that a pruning must leave where they are."""
        ids = range(min(self.fixed, id_bound(spec)))
        if not {token.id for token in spec.added}.issuperset(ids):
            notes.append(f"Not all unused tokens can go: {self._why_fixed}.")
        return ids

    def arranged(self, old: Spec, new: Spec, notes: list[str]) -> Spec:
        """`new`, with its new tokens before the added ones that closed `old`, if need be."""
        if not self.closed:
            return new
        before, ids = token_ids(old), token_ids(new)
        added = {token.content for token in old.added}
        backwards = sorted(before, key=before.__getitem__, reverse=True)
        last = {ids[token] for token in takewhile(added.__contains__, backwards)}
        places = sorted(ids.values())
        if (order := sorted(places, key=last.__contains__)) == places:
            return new
        notes.append(f"The new tokens go before the last {len(last):,} old ones: {self.closed}.")
        return renumbered(new, dict(zip(order, places, strict=True)))

    @property
    def _why_fixed(self) -> str:
        return f"this model counts positions from its pad id, so ids 0 to {self.fixed - 1:,} stay"


def _typed_blocks(config: object) -> Iterator[tuple[str, dict[str, object]]]:
    if isinstance(config, dict):
        yield str(config.get("model_type")), config
        for entry in config.values():
            yield from _typed_blocks(entry)
