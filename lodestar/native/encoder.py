"""A spec as a kernel encoder."""

from collections.abc import Callable, Sequence, Sized
from functools import partial
from typing import TYPE_CHECKING, Any

from lodestar._util.joined import TextBlock, size_of
from lodestar.native import _kernel
from lodestar.native.cuts import best_cutter
from lodestar.native.models import compile_model
from lodestar.native.steps import ends_in_bytes, needs_spans, normalizer_steps, pre_tokenizer_steps
from lodestar.oniguruma import shared_deadline
from lodestar.reference.added import sought_tokens
from lodestar.reference.interface import Tokens
from lodestar.spec import Spec
from lodestar.spec.models import BPE, has_dropout
from lodestar.unicode import table

if TYPE_CHECKING:
    from lodestar.reference.interface import Flat, Placed


class NativeEncoder:
    """The kernel's `TextEncoder`."""

    def __init__(self, encoder: _kernel.Encoder, engine: str) -> None:
        self.kernel = encoder
        self.strings = _kernel.TokenStrings(encoder)
        self.engine = engine
        self.ids = encoder.ids
        self.count = encoder.count
        self.offsets = encoder.offsets

    def tokens(self, text: str, seed: int = 0, /) -> Tokens:
        return Tokens(*self.kernel.tokens(text, seed))

    def placed(self, text: str, seed: int, /) -> "Placed":
        return self.kernel.placed(text, seed).reshape(3, -1)

    def flat(
        self, texts: Sequence[str], before: Sequence[int], after: Sequence[int], threads: int, /
    ) -> "Flat":
        return self.kernel.flat(tuple(texts), before, after, min(threads, 2**16))

    def flat_block(
        self, block: TextBlock, before: Sequence[int], after: Sequence[int], narrow: bool, /
    ) -> "Flat":
        if isinstance(block, bytes):
            return self.kernel.flat_lines(block, before, after, narrow)
        return self.kernel.flat_joined(block.data, block.bounds, before, after, narrow)


class MixedEncoder(NativeEncoder):
    """Some patterns run through `regex`, and each call has one time limit for them all.

    That limit is a thread's, so a batch runs on the calling thread.
    """

    def __init__(self, encoder: _kernel.Encoder) -> None:
        super().__init__(encoder, "mixed")
        for name in ("ids", "count", "tokens", "offsets", "placed"):
            setattr(self, name, partial(_timed, getattr(self, name)))

    def flat(
        self, texts: Sequence[str], before: Sequence[int], after: Sequence[int], threads: int, /
    ) -> "Flat":
        with shared_deadline(sum(map(len, texts))):
            return super().flat(texts, before, after, 1)

    def flat_block(
        self, block: TextBlock, before: Sequence[int], after: Sequence[int], narrow: bool, /
    ) -> "Flat":
        with shared_deadline(size_of(block)):
            return super().flat_block(block, before, after, narrow)


def _timed(call: Callable[..., Any], text: Sized, *arguments: object) -> Any:
    with shared_deadline(len(text)):
        return call(text, *arguments)


def compile_encoder(spec: Spec, *, special_as_text: bool = False) -> NativeEncoder:
    """The kernel's encoder for a checked spec that `fits`."""
    normalizing = normalizer_steps(spec.normalizer, spec.pre_tokenizer)
    cutting = pre_tokenizer_steps(spec.pre_tokenizer)
    model = spec.model
    raw_bytes = ends_in_bytes(cutting) and isinstance(model, BPE) and not model.byte_fallback
    if raw_bytes:
        cutting.pop()
    cutter, cut_step = (None, 0) if has_dropout(model) else best_cutter(cutting)
    hidden = spec.special_contents if special_as_text else frozenset()
    raw_tokens, normalized_tokens = _added_passes(spec, hidden | spec.never_matched)
    encoder = _kernel.Encoder(
        raw_tokens=raw_tokens,
        normalizers=[step.kernel for step in normalizing],
        normalized_tokens=normalized_tokens,
        pre_tokenizers=[step.kernel for step in cutting],
        model=compile_model(model, hidden, raw_bytes),
        cutter=cutter,
        cut_step=cut_step,
        needs_spans=needs_spans(normalizing, cutting),
    )
    calls_python = any(step.calls_python for step in normalizing + cutting)
    return MixedEncoder(encoder) if calls_python else NativeEncoder(encoder, "kernel")


def _added_passes(spec: Spec, rejected: frozenset[str]) -> list[_kernel.AddedPass]:
    """The pass over the raw text, and the pass over the normalized text."""
    passes = []
    for tokens in sought_tokens(spec):
        entries = [
            (text, t.id, t.single_word, t.lstrip, t.rstrip, t.content in rejected)
            for text, t in tokens.items()
        ]
        classes = table("white_space"), table("added_word", spec.version)
        passes.append(_kernel.AddedPass(entries, *classes, spec.version == "2.0"))
    return passes
