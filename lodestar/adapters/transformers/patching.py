"""The attributes of transformers and `tokenizers` that `patch` replaces."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

import tokenizers
from transformers.tokenization_utils_tokenizers import TokenizersBackend

from lodestar.adapters.transformers import calling
from lodestar.adapters.transformers.backend import Backend
from lodestar.adapters.transformers.encoding import for_host
from lodestar.adapters.transformers.mirror import Policy
from lodestar.adapters.transformers.stream import BackendStream
from lodestar.errors import Refusal

_INHERITED = object()
_replaced: dict[tuple[Any, str], Any] = {}
# The tokenizers that are being loaded. A class goes on building after its base's `__init__`.
_unfinished: ContextVar[list[Any] | None] = ContextVar("unfinished", default=None)


def install(strict: bool) -> None:
    """See `patch`. A second call only sets `strict` anew."""
    remove()
    for (owner, name), replacement in _replacements(Policy(strict)).items():
        _replaced[owner, name] = vars(owner).get(name, _INHERITED)
        setattr(owner, name, replacement)


def remove() -> None:
    """See `unpatch`."""
    while _replaced:
        (owner, name), original = _replaced.popitem()
        if original is _INHERITED:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


@contextmanager
def loading() -> Iterator[list[Any]]:
    """Within this, the tokenizers that are built are listed, and not yet compiled."""
    built: list[Any] = []
    token = _unfinished.set(built)
    try:
        yield built
    finally:
        _unfinished.reset(token)


def _replacements(policy: Policy) -> dict[tuple[Any, str], Any]:
    base: Any = TokenizersBackend
    processor = tokenizers.processors.PostProcessor
    return {
        (base, "__init__"): _attaching(base.__init__, policy),
        (base, "_from_pretrained"): classmethod(_compiling(base._from_pretrained.__func__)),
        (base, "_encode_plus"): calling.quick(base._encode_plus),
        (base, "_switch_to_input_mode"): calling.switch_to_input_mode,
        (tokenizers.decoders, "DecodeStream"): BackendStream,
        (tokenizers.Encoding, "merge"): staticmethod(_taking_ours(tokenizers.Encoding.merge)),
        (processor, "process"): _taking_ours(processor.process),
        (tokenizers.Tokenizer, "post_process"): _taking_ours(tokenizers.Tokenizer.post_process),
    }


def _attaching(init: Callable[..., None], policy: Policy) -> Callable[..., None]:
    @wraps(init)
    def attaching(self: Any, *arguments: Any, **options: Any) -> None:
        init(self, *arguments, **options)
        if type(self._tokenizer) is tokenizers.Tokenizer:
            self._tokenizer = Backend(self._tokenizer, policy)
        if (unfinished := _unfinished.get()) is None:
            _compile(self)
        else:
            unfinished.append(self)

    return attaching


def _compiling(from_pretrained: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(from_pretrained)
    def compiling(*arguments: Any, **options: Any) -> Any:
        if _unfinished.get() is not None:
            return from_pretrained(*arguments, **options)
        with loading() as built:
            loaded = from_pretrained(*arguments, **options)
        for tokenizer in built:
            _compile(tokenizer)
        return loaded

    return compiling


def _compile(tokenizer: Any) -> None:
    """Compile a tokenizer's pipeline, or give it its host back."""
    if isinstance(backend := tokenizer._tokenizer, Backend):
        try:
            backend.mirror.check()
        except Refusal as refusal:
            tokenizer._tokenizer = backend.host
            name = str(tokenizer.name_or_path)
            backend.mirror.report(Refusal(refusal.rule, refusal.where, refusal.reason, name))


def _taking_ours(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def taking_ours(*arguments: Any, **options: Any) -> Any:
        named = {name: for_host(value) for name, value in options.items()}
        return method(*for_host(arguments), **named)

    return taking_ours
