"""A tokenizer's everyday calls, without the Python that transformers runs for each text."""

import inspect
from collections.abc import Callable
from functools import cache, lru_cache, wraps
from operator import itemgetter
from types import NoneType
from typing import Any

from transformers.tokenization_utils_base import BatchEncoding
from transformers.tokenization_utils_tokenizers import TokenizersBackend
from transformers.utils.generic import PaddingStrategy

from lodestar.adapters.transformers.backend import Backend
from lodestar.adapters.transformers.encoding import BackendEncoding

_NO_PADDING = PaddingStrategy.DO_NOT_PAD
_LISTS = (list, tuple)
_FIELDS = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
}
_SETTINGS = (
    "padding_strategy",
    "truncation_strategy",
    "max_length",
    "stride",
    "pad_to_multiple_of",
    "padding_side",
)
_RETURNS = (
    "return_token_type_ids",
    "return_attention_mask",
    "return_special_tokens_mask",
    "return_offsets_mapping",
)
_OTHERS = """
    text_pair add_special_tokens is_split_into_words return_tensors return_overflowing_tokens
    return_length verbose split_special_tokens
"""
_OPTIONS = {*_SETTINGS, *_RETURNS, *_OTHERS.split()}
_settings_of, _returns_of, _first = itemgetter(*_SETTINGS), itemgetter(*_RETURNS), itemgetter(0)
# A class that overrides one of these gets transformers' whole code.
_BYPASSED = (
    "_convert_encoding",
    "set_truncation_and_padding",
    "pad_token",
    "pad_token_id",
    "pad_token_type_id",
)


def quick(original: Callable[..., Any]) -> Callable[..., Any]:
    """A `_encode_plus` that leaves to the original whatever is not an everyday call."""
    parameters = inspect.signature(original).parameters
    if parameters.keys() != {"self", "text", "kwargs", *_OPTIONS}:
        return original  # Another release of transformers, which may mean something else.
    defaults = {name: parameters[name].default for name in _OPTIONS}

    @wraps(original)
    def encode_plus(self: Any, text: Any, *arguments: Any, **options: Any) -> Any:
        kind: type = type(self)
        if isinstance(self._tokenizer, Backend) and not arguments and _is_usual(kind):
            given = defaults | options
            is_known = len(given) == len(defaults) or not any(
                given[name] for name in options.keys() - _OPTIONS
            )
            if is_known and (batch := _encoded(self, text, given)) is not None:
                return batch
        return original(self, text, *arguments, **options)

    return encode_plus


def switch_to_input_mode(self: Any) -> None:
    """Every call asks for this method, and transformers is slow to find that a class has none."""
    if inherited := getattr(super(TokenizersBackend, self), "_switch_to_input_mode", None):
        inherited()


@lru_cache  # Servers make classes as they go.
def _is_usual(kind: type) -> bool:
    return all(getattr(kind, n, None) is getattr(TokenizersBackend, n, None) for n in _BYPASSED)


def _encoded(tokenizer: Any, text: Any, given: dict[str, Any]) -> Any:
    """The BatchEncoding of a call, or None if it is transformers' to make."""
    backend, are_words, tensors = (
        tokenizer._tokenizer,
        given["is_split_into_words"],
        given["return_tensors"],
    )
    inputs, is_batch = _inputs(text, given["text_pair"], are_words)
    if not inputs or given["return_overflowing_tokens"] or "encode_batch" in backend.__dict__:
        return None
    _apply_settings(tokenizer, backend, given)
    keys, fields = _wanted(_returns_of(given), *tokenizer.model_input_names)
    arrays = tensors in ("np", "pt")
    made = backend.encoded(inputs, are_words, given["add_special_tokens"], fields, arrays)
    if made is None:
        return None
    encodings, columns = made
    rows = columns["ids"]
    longest = max(map(len, rows))
    if arrays and not longest:
        return None  # transformers gives empty offsets no third axis.
    if given["max_length"] is None and longest > tokenizer.model_max_length:
        for ids in rows:
            tokenizer._eventual_warn_about_too_long_sequence(ids, None, given["verbose"])

    values = map(columns.__getitem__, fields)
    batch: Any = object.__new__(BatchEncoding)
    batch.data = dict(
        zip(keys, values if is_batch or tensors is not None else map(_first, values), strict=False)
    )
    if given["return_length"]:
        batch.data["length"] = list(map(len, rows))
    batch._encodings = list(map(BackendEncoding, encodings))
    batch._n_sequences = encodings[0].n_sequences
    return batch if tensors is None else batch.convert_to_tensors(tensors)


def _inputs(text: Any, pair: Any, are_words: bool) -> tuple[Any, bool]:
    """The batch, and whether it was given as one. It is None for a shape that is not plain."""
    is_listed = type(text) in _LISTS
    if is_listed and text and (not are_words or isinstance(text[0], _LISTS)):
        if pair is None:
            return text, True
        if type(pair) in _LISTS and len(pair) == len(text):
            return list(zip(text, pair, strict=True)), True
    elif (is_listed if are_words else type(text) is str) and type(pair) in (NoneType, type(text)):
        return [(text, pair) if pair else text], False
    return None, False


def _apply_settings(tokenizer: Any, backend: Backend, given: dict[str, Any]) -> None:
    """transformers is slow to find that nothing has changed, so it is asked only if it may have."""
    split = given["split_special_tokens"]
    split = tokenizer.split_special_tokens if split is None else split
    pads = given["padding_strategy"] is not _NO_PADDING
    pad = tokenizer._special_tokens_map.get("pad_token") if pads else None
    request = (
        _settings_of(given),
        split,
        tokenizer.padding_side,
        tokenizer.truncation_side,
        tokenizer._pad_token_type_id,
        None if pad is None else (pad := str(pad), tokenizer.convert_tokens_to_ids(pad)),
    )
    if not backend.holds_settings_for(request):
        tokenizer.set_truncation_and_padding(**{name: given[name] for name in _SETTINGS})
        if backend.encode_special_tokens != split:
            backend.encode_special_tokens = split
        backend.note_settings_for(request)


@cache
def _wanted(returns: tuple[Any, ...], *input_names: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The keys of the result, and the field of an encoding for each."""
    keys = ["input_ids"]
    for key, is_wanted in zip([*_FIELDS][1:], returns, strict=True):
        is_input = key in input_names and key in ("token_type_ids", "attention_mask")
        keys += [key] * bool(is_input if is_wanted is None else is_wanted)
    return tuple(keys), tuple(_FIELDS[key] for key in keys)
