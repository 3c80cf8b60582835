"""A tokenizer's everyday calls, without the Python that transformers runs for each text."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from transformers.tokenization_utils_base import BatchEncoding, TruncationStrategy
from transformers.tokenization_utils_tokenizers import TokenizersBackend
from transformers.utils.generic import PaddingStrategy

from lodestar.adapters.transformers.backend import Backend
from lodestar.adapters.transformers.encoding import BackendEncoding
from lodestar.tokenizer import Encoding

_LISTS = (list, tuple)
_FIELDS = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
}
_CONVERT = TokenizersBackend._convert_encoding


def quick(original: Callable[..., Any]) -> Callable[..., Any]:
    """`_encode_plus`, which leaves to the original each call that `_encode_plus` here declines."""
    if list(inspect.signature(original).parameters) != list(
        inspect.signature(_encode_plus).parameters
    ):
        return original  # Another release of transformers, which may mean something else.

    @wraps(original)
    def encode_plus(self: Any, *arguments: Any, **options: Any) -> Any:
        backend = self._tokenizer
        if (
            isinstance(backend, Backend)
            and type(self)._convert_encoding is _CONVERT
            and "encode_batch" not in backend.__dict__
            and (batch := _encode_plus(self, *arguments, **options)) is not None
        ):
            return batch
        return original(self, *arguments, **options)

    return encode_plus


def _encode_plus(
    self: Any,
    text: Any,
    text_pair: Any = None,
    add_special_tokens: bool = True,
    padding_strategy: Any = PaddingStrategy.DO_NOT_PAD,
    truncation_strategy: Any = TruncationStrategy.DO_NOT_TRUNCATE,
    max_length: int | None = None,
    stride: int = 0,
    is_split_into_words: bool = False,
    pad_to_multiple_of: int | None = None,
    padding_side: str | None = None,
    return_tensors: Any = None,
    return_token_type_ids: bool | None = None,
    return_attention_mask: bool | None = None,
    return_overflowing_tokens: bool = False,
    return_special_tokens_mask: bool = False,
    return_offsets_mapping: bool = False,
    return_length: bool = False,
    verbose: bool = True,
    split_special_tokens: bool | None = None,
    **kwargs: Any,
) -> Any:
    if return_overflowing_tokens or (kwargs and any(kwargs.values())):
        return None
    inputs, is_batch = _inputs(text, text_pair, is_split_into_words)
    if not inputs:
        return None
    backend: Backend = self._tokenizer
    self.set_truncation_and_padding(
        padding_strategy=padding_strategy,
        truncation_strategy=truncation_strategy,
        max_length=max_length,
        stride=stride,
        pad_to_multiple_of=pad_to_multiple_of,
        padding_side=padding_side,
    )
    if split_special_tokens is None:
        split_special_tokens = self.split_special_tokens
    if backend.encode_special_tokens != split_special_tokens:
        backend.encode_special_tokens = split_special_tokens

    names, keys = self.model_input_names, ["input_ids"]
    if "token_type_ids" in names if return_token_type_ids is None else return_token_type_ids:
        keys.append("token_type_ids")
    if "attention_mask" in names if return_attention_mask is None else return_attention_mask:
        keys.append("attention_mask")
    if return_special_tokens_mask:
        keys.append("special_tokens_mask")
    if return_offsets_mapping:
        keys.append("offset_mapping")
    fields = tuple(map(_FIELDS.__getitem__, keys))
    arrays = return_tensors in ("np", "pt")
    made = backend.encoded(inputs, is_split_into_words, add_special_tokens, fields, arrays)
    if made is None:
        return None

    encodings, columns = made
    rows = columns["ids"]
    longest = max(map(len, rows))
    if arrays and not longest:
        return None  # transformers gives empty offsets no third axis.
    if max_length is None and longest > self.model_max_length:
        for ids in rows:
            self._eventual_warn_about_too_long_sequence(ids, max_length, verbose)
    if is_batch or return_tensors is not None:
        data = {key: columns[_FIELDS[key]] for key in keys}
    else:
        data = {key: columns[_FIELDS[key]][0] for key in keys}
    if return_length:
        data["length"] = list(map(len, rows))
    return _batch(data, encodings, return_tensors)


def _inputs(text: Any, pair: Any, are_words: bool) -> tuple[Any, bool]:
    """The batch, and whether it was given as one. It is None for a shape that is not plain."""
    is_listed = type(text) in _LISTS
    if is_listed and text and (not are_words or isinstance(text[0], _LISTS)):
        if pair is None:
            return text, True
        if type(pair) in _LISTS and len(pair) == len(text):
            return list(zip(text, pair, strict=True)), True
    elif (type(text) is str or (is_listed and are_words)) and (
        pair is None or type(pair) is type(text)
    ):
        return [(text, pair) if pair else text], False
    return None, False


def _batch(data: dict[str, Any], encodings: list[Encoding], tensors: Any) -> Any:
    batch: Any = object.__new__(BatchEncoding)
    batch.data, batch._n_sequences = data, encodings[0].n_sequences
    batch._encodings = list(map(BackendEncoding, encodings))
    return batch if tensors is None else batch.convert_to_tensors(tensors)
