"""Stands where transformers keeps its `tokenizers.Tokenizer`: the host.

The host holds the pipeline's state, and lodestar encodes and decodes. A call that lodestar does
not take, or that fails, is the host's, so that its oddities and errors are the host's own.
"""

import asyncio
import copy
import os
import threading
from array import array
from collections.abc import Callable
from functools import cache, partial, wraps
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np
import tokenizers

from lodestar.adapters.transformers.encoding import BackendEncoding, IdsOnlyEncoding, for_host
from lodestar.adapters.transformers.mirror import Mirror, Policy
from lodestar.adapters.transformers.reading import Host
from lodestar.spec import Padding, Truncation
from lodestar.tokenizer import settings
from lodestar.tokenizer.pipeline import Columns
from lodestar.tokenizer.tokenizer import pipeline_of

_HOSTS: Any = tokenizers.Tokenizer
HOST_STREAM: Any = tokenizers.tokenizers.decoders.DecodeStream
_FAILURES = (TypeError, ValueError, OverflowError)
_LISTS = (list, tuple)
_ROWS = (*_LISTS, np.ndarray)


class _CallSettings(NamedTuple):
    """What transformers sets before each call."""

    truncation: Truncation | None
    padding: Padding | None
    encode_special_tokens: bool


class _Seen(threading.local):
    """transformers looks at the settings, sets those that differ and encodes, all with no lock.

    So what a thread has seen holds for its next call, whatever other threads set meanwhile.
    """

    settings: _CallSettings | None = None


def _forwarded(name: str) -> Any:
    method = getattr(_HOSTS, name)

    @wraps(method)
    def forwarded(self: "Backend", *arguments: Any, **options: Any) -> Any:
        return method(self.host, *arguments, **options)

    return forwarded


def _changing(name: str, *, model: bool = False) -> Any:
    method = getattr(_HOSTS, name)

    @wraps(method)
    def changing(self: "Backend", *arguments: Any, **options: Any) -> Any:
        try:
            return method(self.host, *arguments, **options)
        finally:
            self.mirror.forget(model=model)

    return changing


def _setting(name: str, setting: str) -> Any:
    method = getattr(_HOSTS, name)

    @wraps(method)
    def set_it(self: "Backend", *arguments: Any, **options: Any) -> None:
        # The host checks the values and reads them back, which must be one step for threads.
        with _SETTING:
            method(self.host, *arguments, **options)
            self._note(setting)

    return set_it


def _stage(name: str) -> Any:
    def get(self: "Backend") -> Any:
        stage = getattr(self.host, name)
        self.mirror.lend(stage)
        return stage

    def replace(self: "Backend", stage: Any) -> None:
        setattr(self.host, name, stage)
        self.mirror.lend(stage)
        if name in ("model", "normalizer"):
            self.mirror.forget(model=name == "model")
        elif name == "decoder":
            self.mirror.forget_decoder()

    return property(get, replace)


def _awaitable(name: str) -> Any:
    def awaitable(self: "Backend", *arguments: Any, **options: Any) -> Any:
        call = partial(getattr(Backend, name), self, *arguments, **options)
        return asyncio.get_running_loop().run_in_executor(None, call)

    return awaitable


class Backend:
    """The surface of `tokenizers.Tokenizer`. Attributes that callers attach are the host's."""

    __slots__ = (
        "__dict__",
        "__weakref__",
        "_last_pipeline",
        "_seen",
        "_settings",
        "host",
        "mirror",
    )

    def __init__(self, host: Host, policy: Policy, mirror: Mirror | None = None) -> None:
        self.__dict__ = host.__dict__
        self.host = host
        self.mirror = mirror or Mirror(host, policy)
        self._seen = _Seen()
        self._noted: tuple[object, _CallSettings | None] = None, None
        self._last_pipeline: tuple[object, Any] = None, None
        self._settings = _CallSettings(*(read(host) for read in _READERS.values()))
        _teach_host_streams()

    # The class allows no subclass, and `isinstance` also believes this.
    __class__: Any = property(lambda self: _HOSTS)

    model = _stage("model")
    normalizer = _stage("normalizer")
    pre_tokenizer = _stage("pre_tokenizer")
    post_processor = _stage("post_processor")
    decoder = _stage("decoder")

    add_tokens = _changing("add_tokens")
    add_special_tokens = _changing("add_special_tokens")
    train = _changing("train", model=True)
    train_from_iterator = _changing("train_from_iterator", model=True)

    enable_truncation = _setting("enable_truncation", "truncation")
    no_truncation = _setting("no_truncation", "truncation")
    enable_padding = _setting("enable_padding", "padding")
    no_padding = _setting("no_padding", "padding")

    get_vocab = _forwarded("get_vocab")
    get_vocab_size = _forwarded("get_vocab_size")
    get_added_tokens_decoder = _forwarded("get_added_tokens_decoder")
    num_special_tokens_to_add = _forwarded("num_special_tokens_to_add")
    to_str = _forwarded("to_str")
    save = _forwarded("save")
    __getstate__ = _forwarded("__getstate__")
    __repr__ = _forwarded("__repr__")
    __str__ = _forwarded("__str__")

    from_str = staticmethod(_HOSTS.from_str)
    from_file = staticmethod(_HOSTS.from_file)
    from_buffer = staticmethod(_HOSTS.from_buffer)
    from_pretrained = staticmethod(_HOSTS.from_pretrained)

    async_encode = _awaitable("encode")
    async_encode_batch = _awaitable("encode_batch")
    async_encode_batch_fast = _awaitable("encode_batch_fast")
    async_decode_batch = _awaitable("decode_batch")

    def token_to_id(self, token: str) -> Any:
        return self.host.token_to_id(token)

    def id_to_token(self, id: int) -> Any:
        return self.host.id_to_token(id)

    @property
    def truncation(self) -> dict[str, Any] | None:
        seen = self._seen.settings = self._settings
        if (cut := seen.truncation) is None:
            return None
        return {
            "max_length": cut.max_length,
            "stride": cut.stride,
            "strategy": _STRATEGIES[cut.strategy],
            "direction": cut.direction.lower(),
        }

    @property
    def padding(self) -> dict[str, Any] | None:
        if (fill := (self._seen.settings or self._settings).padding) is None:
            return None
        return {
            "length": fill.length,
            "pad_to_multiple_of": fill.pad_to_multiple_of,
            "pad_id": fill.pad_id,
            "pad_token": fill.pad_token,
            "pad_type_id": fill.pad_type_id,
            "direction": fill.direction.lower(),
        }

    @property
    def encode_special_tokens(self) -> bool:
        return (self._seen.settings or self._settings).encode_special_tokens

    @encode_special_tokens.setter
    def encode_special_tokens(self, value: bool) -> None:
        with _SETTING:
            self.host.encode_special_tokens = value
            self._note("encode_special_tokens")

    def holds_settings_for(self, request: object) -> bool:
        """Whether the settings are as `note_settings_for` left them. If so, they count as seen."""
        noted, held = self._noted
        if held is not self._settings or noted != request:
            return False
        self._seen.settings = held
        return True

    def note_settings_for(self, request: object) -> None:
        """Remember that this thread's settings are those that a request leads to."""
        shared = self._settings
        self._noted = request, shared if self._seen.settings == shared else None

    def encode(
        self,
        sequence: Any,
        pair: Any = None,
        is_pretokenized: bool = False,
        add_special_tokens: bool = True,
    ) -> Any:
        is_side = _is_words if is_pretokenized else _is_text
        if is_side(sequence) and (pair is None or is_side(pair)):
            item = sequence if pair is None else (sequence, pair)
            if made := self.encoded([item], is_pretokenized, add_special_tokens):
                return BackendEncoding(made[0][0])
        return self._on_host("encode", sequence, pair, is_pretokenized, add_special_tokens)

    def encode_batch(
        self, input: Any, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Any:
        if made := self.encoded(input, is_pretokenized, add_special_tokens):
            return list(map(BackendEncoding, made[0]))
        return self._on_host("encode_batch", input, is_pretokenized, add_special_tokens)

    def encode_batch_fast(
        self, input: Any, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Any:
        are_texts = type(input) in _LISTS and _are(input, str)
        if are_texts and (made := self.encoded(input, is_pretokenized, add_special_tokens)):
            return list(map(IdsOnlyEncoding, made[0]))
        return self._on_host("encode_batch_fast", input, is_pretokenized, add_special_tokens)

    def encoded(
        self,
        inputs: Any,
        is_pretokenized: bool,
        add_special_tokens: bool,
        names: tuple[str, ...] = (),
        arrays: bool = False,
    ) -> Columns | None:
        """`EncodingPipeline.columns` of a batch, or None if the call is the host's."""
        current = self._seen.settings or self._settings
        if not (type(is_pretokenized) is type(add_special_tokens) is bool):
            return None
        if type(inputs) not in _LISTS or not inputs or not _is_plain(inputs, is_pretokenized):
            return None
        if (tokenizer := self.mirror.for_encoding(current.encode_special_tokens)) is None:
            return None
        try:
            key, pipeline = self._last_pipeline
            if key != (wanted := (tokenizer, current, add_special_tokens)):
                cut, fill, _ = current
                pipeline = pipeline_of(tokenizer, add_special_tokens, False, cut, fill)
                self._last_pipeline = wanted, pipeline
            made: Columns = pipeline.columns(list(inputs), is_pretokenized, names, arrays)
        except _FAILURES:
            return None
        self._seen.settings = None
        return made

    def decode(self, ids: Any, skip_special_tokens: bool = True) -> Any:
        if type(skip_special_tokens) is bool and (checked := _as_ids(ids)) is not None:
            return self.mirror.decoding().decode(checked, skip_special_tokens)
        return _HOSTS.decode(self.host, ids, skip_special_tokens)

    def decode_batch(self, sequences: Any, skip_special_tokens: bool = True) -> Any:
        if type(skip_special_tokens) is bool and type(sequences) in _ROWS:
            rows: list[Any] = list(map(_as_ids, sequences))
            if None not in rows:
                return list(map(self.mirror.decoding().decode, rows, repeat(skip_special_tokens)))
        return _HOSTS.decode_batch(self.host, sequences, skip_special_tokens)

    def post_process(self, encoding: Any, pair: Any = None, add_special_tokens: bool = True) -> Any:
        return self._on_host("post_process", *for_host([encoding, pair]), add_special_tokens)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.host, self.mirror.policy)

    def __copy__(self) -> Self:
        host = copy.copy(self.host)
        return type(self)(host, self.mirror.policy, self.mirror.of_copy(host))

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def _note(self, name: str) -> None:
        changed = {name: _READERS[name](self.host)}
        self._settings = self._settings._replace(**changed)
        if seen := self._seen.settings:
            self._seen.settings = seen._replace(**changed)

    def _on_host(self, name: str, *arguments: Any) -> Any:
        self._seen.settings = None
        return getattr(_HOSTS, name)(self.host, *arguments)


def _truncation(host: Host) -> Truncation | None:
    if (cut := host.truncation) is None:
        return None
    cut |= {"strategy": settings.STRATEGIES[cut["strategy"]], "direction": cut["direction"].title()}
    return Truncation(**cut)


def _padding(host: Host) -> Padding | None:
    fill = host.padding
    return None if fill is None else Padding(**fill | {"direction": fill["direction"].title()})


_READERS: dict[str, Callable[[Host], Any]] = {
    "truncation": _truncation,
    "padding": _padding,
    "encode_special_tokens": attrgetter("encode_special_tokens"),
}
_STRATEGIES = {in_file: name for name, in_file in settings.STRATEGIES.items()}
_SETTING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_SETTING.acquire, after_in_parent=_SETTING.release, after_in_child=_SETTING.release
    )


def _as_ids(ids: Any) -> list[int] | None:
    try:
        return array("I", ids).tolist() if type(ids) in _ROWS else None
    except _FAILURES:
        return None


def _are(values: Any, kinds: Any) -> bool:
    return all(map(isinstance, values, repeat(kinds)))


def _is_text(side: object) -> bool:
    return isinstance(side, str)


def _is_words(side: Any) -> bool:
    return type(side) in _LISTS and _are(side, str)


def _is_plain(inputs: Any, is_pretokenized: bool) -> bool:
    """Whether a batch has only texts, lists of words or pairs of them, in lists and tuples."""
    if not is_pretokenized and {str}.issuperset(map(type, inputs)):
        return True
    is_side = _is_words if is_pretokenized else _is_text
    return all(
        is_side(item) or (type(item) in _LISTS and len(item) == 2 and all(map(is_side, item)))
        for item in inputs
    )


@cache
def _teach_host_streams() -> None:
    """The host's own DecodeStream raises TypeError for a Backend, and vLLM takes that for no text.

    It learns to take one, for as long as the process lives. For a host nothing changes.
    """
    step = HOST_STREAM.step

    @wraps(step)
    def taking_both(self: Any, tokenizer: Any, id: Any) -> Any:
        return step(self, tokenizer.host if isinstance(tokenizer, Backend) else tokenizer, id)

    HOST_STREAM.step = taking_both
