"""What the oracle leaves to chance, or gets out of step, under two of the waivers."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

from lodestar.reference.added import decoded_strings
from lodestar.reference.decoders import ReferenceDecoder
from lodestar.spec import Spec, processors
from lodestar.spec.models import Unigram

_MOST_CHOICES = 256


class Leeway:
    """Says whether the oracle may give another value than ours, for the same ids."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec

    def allows(self, field: str, ours: Any, theirs: Any, ids: list[int]) -> bool:
        if ours is None or theirs is None:
            return False
        if field == "tokens":
            return self._are_alike(ours, theirs, ids)
        if field.startswith("decoded") and (shared := sorted(self._shared.keys() & ids)):
            is_too_many = prod(len(self._shared[at]) for at in shared) > _MOST_CHOICES
            return is_too_many or theirs in self._decodings(ids, shared, field == "decoded")
        return False

    @cached_property
    def _shared(self) -> dict[int, list[str]]:
        """Under `duplicate-id`, the tokens of each id that has several."""
        model, tokens = self._spec.model, defaultdict(list)
        if not isinstance(model, Unigram) and model.vocab.bound is None:
            for token, token_id in model.vocab.items():
                tokens[token_id].append(token)
        return {at: each for at, each in tokens.items() if len(each) > 1}

    @cached_property
    def _unaligned(self) -> set[str]:
        """Under `template-token-lengths`, what the oracle's list and ours differ by."""
        steps = processors.steps(self._spec.post_processor).values()
        templates = (step for step in steps if isinstance(step, processors.TemplateProcessing))
        entries = (entry for template in templates for entry in template.special_tokens)
        return {t for e in entries if len(e.tokens) != len(e.ids) for t in ("", *e.tokens)}

    @cached_property
    def _decoder(self) -> ReferenceDecoder:
        return ReferenceDecoder(self._spec)

    @cached_property
    def _added(self) -> dict[int, str]:
        return decoded_strings(self._spec)

    def _are_alike(self, ours: list[str], theirs: list[str], ids: list[int]) -> bool:
        loose = self._unaligned if len(ours) != len(theirs) or "" in ours else ()
        kept = [(token, at) for token, at in zip(ours, ids, strict=True) if token not in loose]
        others = [token for token in theirs if token not in loose]
        return len(kept) == len(others) and all(
            other == token or other in self._shared.get(at, ())
            for (token, at), other in zip(kept, others, strict=True)
        )

    def _decodings(self, ids: list[int], shared: list[int], skips: bool) -> Iterator[str]:
        """One for each way of picking a token for each id. An added token needs no picking."""
        decoder = self._decoder
        open_ids = [at for at in shared if at not in self._added]
        for picked in product(*map(self._shared.__getitem__, open_ids)):
            decoder.strings.update(zip(open_ids, picked, strict=True))
            with suppress(ValueError):
                yield decoder.decode(ids, skips, skip_unknown=True)
