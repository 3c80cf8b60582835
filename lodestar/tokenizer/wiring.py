"""A tokenizer's pipelines: one for each way in which it is asked to encode, made on first use."""

import random
from collections.abc import Callable
from functools import partial
from typing import cast

from lodestar.encoding import Encoding
from lodestar.finish.finisher import Finisher
from lodestar.spec import Padding, Spec, Truncation
from lodestar.spec.models import has_dropout
from lodestar.tokenizer.engines import Engines
from lodestar.tokenizer.pipeline import Origin, Pipeline

_MOST_KEPT = 64  # Callers may pass a new length every time.


class Wiring:
    """`seeds` drives dropout. Without it the system does, so forked workers do not draw alike."""

    def __init__(self, spec: Spec, engines: Engines, seeds: random.Random | None) -> None:
        self._spec = spec
        self._engines = engines
        self._seeds = seeds or random.SystemRandom()
        self._made: dict[object, Pipeline] = {}

    def pipeline(
        self,
        add_special_tokens: bool,
        special_as_text: bool,
        truncation: Truncation | None = None,
        padding: Padding | None = None,
    ) -> Pipeline:
        """The pipeline that truncates and pads as is given here, whatever the spec says."""
        key = (add_special_tokens, special_as_text, truncation, padding)
        pipeline = self._made.get(key)
        if pipeline is None:
            pipeline = Pipeline(
                self._engines.encoder(bool(special_as_text)),
                Finisher(self._spec.post_processor, truncation, add_special_tokens),
                padding,
                partial(self._seeds.getrandbits, 64) if has_dropout(self._spec.model) else None,
            )
            if len(self._made) < _MOST_KEPT:
                self._made[key] = pipeline
        return pipeline

    def as_set(self, add_special_tokens: bool, special_as_text: bool) -> Pipeline:
        """The pipeline that truncates and pads as the spec says."""
        spec = self._spec
        return self.pipeline(add_special_tokens, special_as_text, spec.truncation, spec.padding)

    def short_cut(self, add_special_tokens: bool) -> Callable[[str], Encoding] | None:
        """The kernel's `encode` of a single text, where nothing truncates, pads or drops out."""
        pipeline = self.pipeline(add_special_tokens, False)
        framer = getattr(pipeline.encoder, "framer", None)
        if self._spec.truncation or self._spec.padding or not (framer and pipeline.frame):
            return None
        direct = framer(pipeline.frame.before, pipeline.frame.after, Origin(pipeline, 0))
        return cast("Callable[[str], Encoding]", direct)
