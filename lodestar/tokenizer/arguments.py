"""Checks on what callers pass, with errors that name the argument."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex

from lodestar.errors import Refusal


def check_text(text: object, name: str = "the text") -> str:
    """The text, if it is a string."""
    if isinstance(text, str):
        return text
    hint = ""
    if isinstance(text, bytes | bytearray):
        hint = ". Decode it first."
    elif isinstance(text, list | tuple):
        hint = ". Many texts go to encode_batch, and words to encode with is_pretokenized=True."
    raise TypeError(f"{name} must be a str, not {type(text).__name__}{hint}")


def check_well_formed(text: str, name: str = "the text") -> None:
    """Refuse a text that has no UTF-8 form."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise Refusal(
            "text-not-well-formed",
            "",
            f"{name} has an unpaired surrogate, U+{ord(text[error.start]):04X}, at index "
            f"{error.start}. That is not a character: remove or replace it.",
        ) from None


def unwrapped(values: Any) -> Any:
    """An array, a tensor or one of their scalars as plain Python; anything else as it is."""
    to_list = getattr(values, "tolist", None)
    return values if to_list is None else to_list()


def as_list(values: Any, name: str, of: str) -> list[Any]:
    """The items of a list, an array or any other iterable that is not itself a text."""
    if type(values) is list:
        return values
    values = unwrapped(values)
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list of {of}, not {type(values).__name__}")
    return values if type(values) is list else list(values)


def whole_number(value: object, name: str, least: int = 0, most: int = 2**63 - 1) -> int:
    """The value, if it is an integer within bounds."""
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    number = operator.index(value)
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    if number > most:
        raise ValueError(f"{name} must be at most {most:,}, not {number:,}")
    return number
