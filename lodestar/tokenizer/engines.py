"""The compiled parts of a tokenizer: the kernel's or the reference's."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, Self, cast

from lodestar import native
from lodestar._util.frozen import replace
from lodestar._util.lazy import lazy
from lodestar.limits import GROWTH
from lodestar.reference import TextEncoder, id_to_token
from lodestar.reference.openings import is_skewed
from lodestar.spec import Spec
from lodestar.spec.models import BPE, BYTE_TOKENS, affixes_of
from lodestar.spec.pipeline import fills_emptied_text, looks_up_blanks
from lodestar.spec.spelling import found_strays
from lodestar.tokenizer.arguments import listed_ids
from lodestar.tokenizer.stream import Streams

if TYPE_CHECKING:
    from lodestar.native._kernel import Decoder, Stream
    from lodestar.reference.decoders import ReferenceDecoder

ENGINES = ("auto", "kernel", "reference")


class Engines:
    """Tokenizers that differ only in what follows the model share one of these.

    All but the main encoder is built on first use, with no lock for a forked child to inherit:
    two threads may both build a part, and either result serves.
    """

    def __init__(self, spec: Spec, requested: str) -> None:
        if requested not in ENGINES:
            raise ValueError(f"engine must be one of {', '.join(ENGINES)}, not {requested!r}")
        self.requested = requested
        self._spec = spec
        self._in_kernel = (
            uses_kernel(requested)
            and native.fits(spec)
            and spec.max_growth == GROWTH
            and not (is_skewed(spec) or looks_up_blanks(spec) or found_strays(spec))
            and not fills_emptied_text(spec)
        )
        self._encoders: dict[bool, TextEncoder] = {}
        self._reference_decoder: ReferenceDecoder | None = None
        self.name = self.encoder(False).engine
        if requested == "kernel" and self.name != "kernel":
            raise ValueError(
                'engine="kernel" was asked for, but the kernel cannot run every stage of this '
                'tokenizer. Use engine="auto".'
            )

    def encoder(self, special_as_text: bool) -> TextEncoder:
        """The encoder that finds special tokens in the text, or the one that does not."""
        if special_as_text not in self._encoders:
            self._encoders[special_as_text] = self._compile(special_as_text)
        return self._encoders[special_as_text]

    @lazy
    def id_to_token(self) -> Callable[[int], str | None]:
        """The look-up from an id to its token."""
        return id_to_token(self._spec)

    def reference_decoder(self) -> "ReferenceDecoder":
        """The decoder that also knows each id's string and bytes."""
        if self._reference_decoder is None:
            from lodestar.reference.decoders import ReferenceDecoder

            self._reference_decoder = ReferenceDecoder(self._spec)
        return self._reference_decoder

    def decode(self, ids: list[int], skip_special_tokens: bool, skip_unknown: bool) -> str:
        """The kernel decodes what it can. The reference does the rest, and words the errors."""
        if (kernel := self._kernel_decoder) is not None:
            text = kernel.decode(ids, bool(skip_special_tokens), bool(skip_unknown))
            if text is not None:
                return text
        if ids and isinstance(ids[0], list | tuple):
            raise TypeError("ids must be a list of integers. Many lists go to decode_batch.")
        return self.reference_decoder().decode(ids, skip_special_tokens, skip_unknown)

    def stream(self, skip_special_tokens: bool) -> Streams:
        """A new stream: the kernel's, if it can decode."""
        if (kernel := self._kernel_decoder) is not None:
            return native.Stream(kernel, bool(skip_special_tokens), listed_ids)
        from lodestar.tokenizer.stream_stages import StagedStream

        return StagedStream(self.reference_decoder(), skip_special_tokens)

    def resumed(self, skip_special_tokens: bool, state: Any) -> Streams:
        """A stream that goes on from a state that the kernel's gave."""
        if self._kernel_decoder is None:
            raise ValueError("this stream was saved by lodestar's kernel, which was not built here")
        stream = self.stream(skip_special_tokens)
        cast("Stream", stream).resume(*state)
        return stream

    def kernel_decoding(self) -> Callable[[list[int], bool], str] | None:
        """The kernel's `decode` for plain ints, which skips unknown ids; None if it has none."""
        return None if (kernel := self._kernel_decoder) is None else kernel.decode_known

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._spec, self.requested)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @lazy
    def _kernel_decoder(self) -> "Decoder | None":
        if not self._in_kernel:
            return None
        from lodestar.native.decoder import compile_decoder

        return compile_decoder(self._spec)

    def _compile(self, special_as_text: bool) -> TextEncoder:
        spec = _raising_for_hidden_symbols(self._spec) if special_as_text else self._spec
        if self._in_kernel:
            return native.compile_encoder(spec, special_as_text=special_as_text)
        from lodestar.reference.encoder import ReferenceEncoder

        return ReferenceEncoder(spec, special_as_text=special_as_text)


def _raising_for_hidden_symbols(spec: Spec) -> Spec:
    """A BPE with no unknown token would drop a character whose only spelling is a special token.

    Given an unknown token that it lacks, it raises there instead.
    """
    model = spec.model
    if not isinstance(model, BPE) or model.unk_token is not None:
        return spec
    prefix, suffix = affixes_of(model)
    for token in filter(model.vocab.__contains__, spec.special_contents):
        is_byte = model.byte_fallback and token in BYTE_TOKENS
        if is_byte or len(token.removeprefix(prefix).removesuffix(suffix)) == 1:
            absent = max(model.vocab, key=len) + "?"
            return replace(spec, model=replace(model, unk_token=absent))
    return spec


def uses_kernel(requested: str) -> bool:
    """Whether this choice of engine means the kernel, here."""
    if requested == "reference":
        return False
    if native.available:
        return True
    if requested == "kernel":
        raise ValueError(
            'engine="kernel" was asked for, but the kernel was not built. Install a C++20 '
            'compiler and install lodestar again, or use engine="auto".'
        )
    _warn_once()
    return False


@cache
def _warn_once() -> None:
    warnings.warn(
        "lodestar's kernel was not built, so the much slower Python reference runs. The results "
        "are the same. For speed, install a C++20 compiler and install lodestar again.",
        RuntimeWarning,
        stacklevel=1,
    )
