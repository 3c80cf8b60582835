"""The further rules of `load_bpe`, which takes only the shapes that it can describe."""

from collections.abc import Iterator

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.refusals import shifting
from lodestar.rules.model import incomplete_fallback, missing_bytes
from lodestar.spec import Spec, decoders, normalizers, pre_tokenizers
from lodestar.spec.models import BPE
from lodestar.spec.pipeline import is_byte_level
from lodestar.spec.steps import Metaspace, Replace

_ESCAPE = [normalizers.Prepend, Replace]
_FALLBACK_CHAIN = [Replace, decoders.ByteFallback, decoders.Fuse, decoders.Strip]
_USE_LOAD = "lodestar.load takes such a file."


def other_model(expected: str, found: str) -> Refusal:
    """The refusal of a loader for one type of model that is given another."""
    reason = f"the model is {show(found)}, not {expected}. Use lodestar.load for any model."
    return Refusal(f"not-{expected.lower()}", "/model", reason)


def violations(spec: Spec, model: BPE) -> Iterator[Refusal]:
    """Every rule of `load_bpe` alone that the spec breaks."""
    yield from _escape(spec)
    if model.byte_fallback:
        yield from incomplete_fallback(
            missing_bytes(model.vocab), "load_bpe needs all 256, though lodestar.load does not"
        )
        yield from _fallback_decoder(spec.decoder)
    if model.continuing_subword_prefix and is_byte_level(spec):
        yield Refusal(
            "byte-level-with-prefix",
            "/model/continuing_subword_prefix",
            f"found {show(model.continuing_subword_prefix)} in a byte-level model, which would "
            f"drop each byte that has no form with that prefix. {_USE_LOAD} "
            + shifting("set it to null"),
        )


def _escape(spec: Spec) -> Iterator[Refusal]:
    escaped = False
    for where, step in pre_tokenizers.steps(spec.pre_tokenizer).items():
        if isinstance(step, Metaspace):
            escaped = True
            if step.split:
                reason = f"Metaspace also cuts the text here, as split is not false. {_USE_LOAD}"
                yield Refusal("metaspace-split-on", where, reason)
    for where, kinds in _sequences(spec.normalizer, "/normalizer"):
        escaped |= kinds == _ESCAPE
        if kinds != _ESCAPE and not set(kinds).isdisjoint(_ESCAPE):
            reason = f"Prepend and Replace must be a Sequence of their own, in order. {_USE_LOAD}"
            yield Refusal("escape-sequence-shape", where, reason)
    for at, token in enumerate(spec.added_tokens if escaped else ()):
        if token.normalized:
            yield Refusal(
                "escape-with-normalized-token",
                f"/added_tokens/{at}/normalized",
                f"{show(token.content)} is normalized, so where it matches depends on how the "
                f"whitespace escape is spelt. {_USE_LOAD}",
            )


def _sequences(step: normalizers.Normalizer | None, where: str) -> Iterator[tuple[str, list[type]]]:
    if isinstance(step, normalizers.Sequence):
        yield where, list(map(type, step.normalizers))
        for at, member in enumerate(step.normalizers):
            yield from _sequences(member, f"{where}/normalizers/{at}")


def _fallback_decoder(decoder: decoders.Decoder | None) -> Iterator[Refusal]:
    chain = list(map(type, decoder.decoders)) if isinstance(decoder, decoders.Sequence) else None
    if chain != _FALLBACK_CHAIN and decoder != decoders.ByteFallback():
        yield Refusal(
            "byte-fallback-decoder",
            "/decoder",
            "with byte_fallback, load_bpe takes a bare ByteFallback or exactly Replace, "
            "ByteFallback, Fuse, Strip. Use one of those, or lodestar.load.",
        )
