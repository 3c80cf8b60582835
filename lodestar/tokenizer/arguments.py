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


def listed_ids(ids: Any) -> list[int]:
    """One id or several, in any form, as a list."""
    ids = unwrapped(ids)
    listed = [ids] if isinstance(ids, int) else as_list(ids, "an id or ids", "integers")
    return list(map(operator.index, listed))


def check_texts(texts: list[Any]) -> None:
    """Raise for the first that is no string, or has no UTF-8 form."""
    for at, text in enumerate(texts):
        _checked_side(text, False, f"text {at}")


def checked_input(text: Any, pair: Any, is_split: bool, name: str) -> tuple[Any, Any]:
    """A text and its pair, which may be None, as strings or as lists of strings."""
    text = _checked_side(text, is_split, name)
    return text, None if pair is None else _checked_side(pair, is_split, f"the pair of {name}")


def checked_batch(inputs: list[Any], is_split: bool) -> list[Any]:
    """Each item as `checked_input` gives it: a tuple if it is a pair, and else the text alone."""
    both = (
        checked_input(*_sides(item, is_split, at), is_split, f"text {at}")
        for at, item in enumerate(inputs)
    )
    return [text if pair is None else (text, pair) for text, pair in both]


def _sides(item: Any, is_split: bool, at: int) -> tuple[Any, Any]:
    if not isinstance(item, list | tuple):
        return item, None
    if is_split and all(isinstance(word, str) for word in item):
        return item, None
    if len(item) == 2 and item[1] is not None:
        return item[0], item[1]
    wanted = "a list of words" if is_split else "a str"
    raise TypeError(f"text {at} must be {wanted} or a pair of them")


def _checked_side(side: Any, is_split: bool, name: str) -> Any:
    if is_split:
        words = as_list(side, f"with is_pretokenized, {name}", "words")
        return [_checked_side(word, False, f"word {at} of {name}") for at, word in enumerate(words)]
    check_well_formed(check_text(side, name), name)
    return side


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
