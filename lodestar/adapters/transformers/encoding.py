"""An `Encoding` with the surface of `tokenizers.Encoding`."""

import json
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import tokenizers

from lodestar.reference.finishing import COLUMNS
from lodestar.tokenizer import Encoding
from lodestar.tokenizer.encoding import plain

_INDEX_BOUND = 2**32


def _field(name: str) -> Any:
    """As in the host, each read gives a new list."""
    return property(lambda self: list(getattr(self._held, name)))


def _look_up(name: str) -> Callable[..., Any]:
    def look_up(self: "BackendEncoding", *places: Any, **named: Any) -> Any:
        given = (*places, *named.values())
        is_plain = all(type(at) is int and 0 <= at < _INDEX_BOUND for at in given)
        return getattr(self._held if is_plain else self.for_host(), name)(*places, **named)

    return look_up


def _change(name: str) -> Callable[..., None]:
    def change(self: "BackendEncoding", *arguments: Any, **options: Any) -> None:
        getattr(self.for_host(), name)(*arguments, **options)

    return change


class BackendEncoding:
    """It holds lodestar's encoding, until a caller changes it or hands it to `tokenizers`."""

    def __init__(self, encoding: Encoding) -> None:
        self._held: Any = encoding

    # The class allows no subclass, and `isinstance` also believes this.
    __class__: Any = property(lambda self: tokenizers.Encoding)

    ids = _field("ids")
    tokens = _field("tokens")
    offsets = _field("offsets")
    word_ids = _field("word_ids")
    type_ids = _field("type_ids")
    attention_mask = _field("attention_mask")
    special_tokens_mask = _field("special_tokens_mask")
    sequence_ids = _field("sequence_ids")

    token_to_sequence = _look_up("token_to_sequence")
    token_to_chars = _look_up("token_to_chars")
    token_to_word = _look_up("token_to_word")
    word_to_tokens = _look_up("word_to_tokens")
    word_to_chars = _look_up("word_to_chars")
    char_to_token = _look_up("char_to_token")
    char_to_word = _look_up("char_to_word")

    pad = _change("pad")
    truncate = _change("truncate")
    set_sequence_id = _change("set_sequence_id")

    @property
    def words(self) -> Any:
        message = "Encoding.words is deprecated, please use Encoding.word_ids instead."
        warnings.warn(message, DeprecationWarning, stacklevel=2)
        return self.word_ids

    @property
    def n_sequences(self) -> Any:
        return self._held.n_sequences

    @property
    def overflowing(self) -> list[Any]:
        windows = self._held.overflowing
        return list(map(BackendEncoding, windows) if isinstance(self._held, Encoding) else windows)

    @staticmethod
    def merge(encodings: Sequence[Any], growing_offsets: bool = True) -> Any:
        return tokenizers.Encoding.merge(for_host(encodings), growing_offsets)

    def for_host(self) -> Any:
        """The `tokenizers.Encoding` that it holds from here on."""
        if isinstance(self._held, Encoding):
            self._held = _of_state(_state(plain(self._held)))
        return self._held

    def __len__(self) -> int:
        return len(self._held)

    def __repr__(self) -> str:
        return repr(self.for_host())

    def __getstate__(self) -> Any:
        return self.for_host().__getstate__()

    def __reduce__(self) -> tuple[Any, ...]:
        return tokenizers.Encoding, (), self.__getstate__()


def for_host(value: Any) -> Any:
    """An argument for `tokenizers`, with its own encodings in place of ours."""
    if isinstance(value, list | tuple):
        return [*map(for_host, value)]
    return value.for_host() if isinstance(value, BackendEncoding) else value


class IdsOnlyEncoding(BackendEncoding):
    """From `encode_batch_fast`, in which a text's own tokens have no string, place or word."""

    def __init__(self, encoding: Encoding) -> None:
        self._full = encoding

    def __getattr__(self, name: str) -> Any:
        if name != "_held":
            raise AttributeError(name)
        self._held = _of_state(_blanked(_state(plain(self._full))))
        return self._held

    @property
    def ids(self) -> Any:
        return list(vars(self).get("_held", self._full).ids)


def _blanked(state: dict[str, Any]) -> dict[str, Any]:
    for name, blank in (("tokens", ""), ("offsets", (0, 0)), ("words", None)):
        inserted = zip(state[name], state["special_tokens_mask"], strict=True)
        state[name] = [value if is_inserted else blank for value, is_inserted in inserted]
    return state | {"overflowing": [*map(_blanked, state["overflowing"])]}


def _state(written: Any) -> dict[str, Any]:
    """A `PlainEncoding` as the host pickles an encoding."""
    state = {name: getattr(written, name) for name in COLUMNS}
    state["words"] = state.pop("word_ids")
    ranges = {at: {"start": span.start, "end": span.stop} for at, span in written.ranges.items()}
    return state | {"sequence_ranges": ranges, "overflowing": [*map(_state, written.overflowing)]}


def _of_state(state: dict[str, Any]) -> Any:
    encoding: Any = tokenizers.Encoding()
    encoding.__setstate__(json.dumps(state).encode())
    return encoding
