"""Decoding one id at a time, as a model generates them."""

import operator
from collections.abc import Iterable
from contextlib import nullcontext
from typing import SupportsIndex

from lodestar.oniguruma import shared_deadline
from lodestar.reference.decoders import Decoder
from lodestar.reference.growth import growth_limit
from lodestar.spec.common import Replace
from lodestar.spec.decoders import WordPiece
from lodestar.tokenizer.arguments import as_list
from lodestar.tokenizer.stream_stages import Fragment, stage_for

# With no decoder, tokens are joined by spaces: so does WordPiece, given a prefix no token can have.
_SPACED = WordPiece(prefix="\ud800", cleanup=False)
_UNTIMED = nullcontext()


class DecodeStream:
    """Gives text as soon as it is certain, and skips ids that are not in the vocabulary.

    No id is ever decoded twice, so a step costs the same however long the stream has run. A
    stream has state: give each thread its own.
    """

    def __init__(self, decoder: Decoder, skip_special_tokens: bool) -> None:
        self._strings = decoder.strings
        self._skipped = decoder.special if skip_special_tokens else frozenset()
        steps = [_SPACED] if decoder.steps is None else decoder.steps
        self._stages = [stage_for(step) for step in steps]
        self._has_patterns = any(isinstance(s, Replace) and s.pattern.is_regex for s in steps)
        self._size = 0  # Of all the tokens so far, any of which a stage may still hold.

    def step(self, token_id: SupportsIndex | Iterable[int], /) -> str:
        """The text that one more id, or several, completes; often "" inside a character."""
        ids = token_id.tolist() if hasattr(token_id, "tolist") else token_id
        fragments: list[Fragment] = []
        size = 0
        for one in [ids] if isinstance(ids, int) else as_list(ids, "an id or ids", "integers"):
            token = self._strings.get(operator.index(one))
            if token is not None and token not in self._skipped:
                fragments.append((token, True))
                size += len(token) + 1
        self._size += size
        return self._pass(fragments, size, drain=False)

    def flush(self) -> str:
        """What is still held back, as `decode` would end it. The stream can go on afterwards."""
        return self._pass([], self._size, drain=True)

    def _pass(self, fragments: list[Fragment], size: int, drain: bool) -> str:
        limit = growth_limit(size)
        with shared_deadline(size) if self._has_patterns else _UNTIMED:
            for stage in self._stages:
                try:
                    fragments = stage.feed(fragments, limit) + (stage.drain() if drain else [])
                except ValueError:
                    continue  # Out of time or room. A stream never raises, so the step is left out.
        return "".join([text for text, _ in fragments])
