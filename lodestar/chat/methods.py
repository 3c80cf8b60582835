"""Python's operators and string methods as a template gets them: bounded, and keeping origins."""

import re
import string
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

from jinja2.sandbox import SandboxedEnvironment, SandboxedFormatter

from lodestar.chat import traced
from lodestar.chat.budget import BUDGET, ITEM, LARGE, ChatError, OverBudget
from lodestar.chat.traced import Safe, Traced, blurred, concat, to_text

_MOST_BITS = 2**14
_MOST_COMPARISONS = 2**28  # For the methods whose time is the product of two lengths.
_PERCENT = re.compile(r"%(?:\(([^()]*)\))?([-+ #0]*+\d*+(?:\.\d*+)?[hlL]?.?)", re.DOTALL)
_DIGITS = re.compile(r"\d+")


def add(*terms: Any) -> Any:
    """`a + b + ...`, in one step where all are strings."""
    for term in terms:
        if type(term) is not str and type(term) is not Traced:
            break
    else:
        return concat(terms)
    return reduce(_add_two, terms)


def _add_two(left: Any, right: Any) -> Any:
    if type(left) is int:
        return small(left + right)
    if isinstance(left, str) and isinstance(right, str):
        if isinstance(left, Safe) or isinstance(right, Safe):
            return traced.as_safe(concat([traced.escape(left), traced.escape(right)]))
        return concat([left, right])
    total = left + right
    if isinstance(total, list | tuple):
        budget = BUDGET.get()
        budget.hold(total, ITEM * len(total), budget.weigh(left) + budget.weigh(right))
    return small(total)


def subtract(left: Any, right: Any) -> Any:
    """`left - right`, for numbers: Python would also make a set of two dicts' keys."""
    if isinstance(difference := left - right, set):
        raise ChatError("subtracting the keys of a dict is not supported")
    return small(difference)


def multiply(left: Any, right: Any) -> Any:
    budget = BUDGET.get()
    value, times = (right, left) if isinstance(left, int) else (left, right)
    if isinstance(times, int) and isinstance(value, str):
        budget.allow(len(value) * times)
        if isinstance(value, Traced):
            return budget.made(traced.traced(value * times, value._origins * times, type(value)))
    elif isinstance(times, int) and isinstance(value, list | tuple):
        budget.allow((budget.weigh(value) - ITEM) * times)
    return small(budget.made(left * right))


def power(base: Any, exponent: Any) -> Any:
    BUDGET.get().step()
    if isinstance(base, int) and isinstance(exponent, int):
        allow_bits((abs(base).bit_length() - 1) * exponent)
    return small(base**exponent)


def small(value: Any) -> Any:
    """The value, unless it is a number so long that arithmetic on it would be slow."""
    if isinstance(value, int):
        allow_bits(value.bit_length())
    return value


def allow_bits(bits: int) -> None:
    if bits > _MOST_BITS:
        raise OverBudget(f"it passes the limit on memory for one number, {_MOST_BITS:,} bits")


def modulo(left: Any, right: Any) -> Any:
    """`left % right`, which for a string fills in its fields."""
    budget = BUDGET.get()
    budget.step()
    if not isinstance(left, str):
        return left % right
    _refuse_safe(left, "%")
    values = iter(right if isinstance(right, tuple) else (right,))
    pieces, done = [], 0
    for field in _PERCENT.finditer(left):
        key, spec = field.groups()
        if spec.endswith(("*", "(", ")")):
            raise ChatError(f"the format {field[0]!r} is not supported")
        pieces.append(left[done : field.start()])
        done = field.end()
        if spec == "%":
            pieces.append(left[done - 1])
        else:
            value = next(values, 0) if key is None else right[key]
            pieces.append(_field(value, spec, f"%{spec}".__mod__, (value,), left[field.start()]))
    text = concat([*pieces, left[done:]])
    str.__mod__(left, right)  # Raises if the values do not fit the fields.
    return text


def _field(value: Any, spec: str, write: Callable[[Any], str], given: Any, brace: str) -> str:
    """One filled field. `brace` is its first character, and so has the origin of its padding."""
    budget = BUDGET.get()
    budget.allow(sum(map(int, _DIGITS.findall(spec))))
    whole = to_text(value)
    text = str.__str__(write(given))
    if text == whole:
        return whole
    if spec.endswith("c"):  # A number does not keep its origin through arithmetic.
        return budget.made(traced.traced(text, traced.LOST * len(text)))
    if isinstance(brace, Traced):
        return blurred(text, whole, brace)
    start = text.find(whole)
    if start < 0:
        return blurred(text, whole)
    return concat([text[:start], whole, text[start + len(whole) :]])


def format_fields(
    sandbox: SandboxedEnvironment, text: str, args: Any, kwargs: Mapping[str, Any]
) -> str:
    """`text.format(*args, **kwargs)`."""
    _refuse_safe(text, "format")
    formatter, pieces, unnamed = SandboxedFormatter(sandbox), [], 0
    for literal, name, spec, conversion in string.Formatter().parse(text):
        pieces.append(literal)
        if name is None:
            continue
        if not name or name[0] in ".[":
            name, unnamed = f"{unnamed}{name}", unnamed + 1
        value = formatter.get_field(name, args, kwargs)[0]
        if conversion:
            value = _field(value, "", f"%{conversion}".__mod__, (value,), "")
        spec = format_fields(sandbox, spec, args[unnamed:], kwargs) if spec else ""
        pieces.append(_field(value, spec, lambda given: format(*given), (value, spec), ""))
    result = concat(pieces)
    return blurred(result, text, result) if isinstance(text, Traced) else result


def contains(needle: Any, haystack: Any) -> bool:
    """`needle in haystack`."""
    BUDGET.get().step()
    return needle in haystack


def _refuse_safe(text: str, method: str) -> None:
    if isinstance(text, Safe):
        raise ChatError(f"{method} on a string that is marked safe is not supported")


def _allow_scan(text: str, args: tuple[Any, ...]) -> None:
    if args and isinstance(args[0], str) and len(args[0]) > ITEM:
        BUDGET.get().check()
        if len(text) * len(args[0]) > _MOST_COMPARISONS:
            raise OverBudget("it passes the time limit for one search")


def _asking(name: str, text: str, *args: Any) -> Any:
    if name.startswith("r"):
        _allow_scan(text, args)
    return getattr(str, name)(text, *args)


def _trimming(name: str, text: str, *args: Any) -> str:
    _allow_scan(text, args)
    size = len(getattr(str, name)(text, *args))
    if size == len(text):
        return text
    if name == "strip":
        start = len(text) - len(str.lstrip(text, *args))
    else:
        start = len(text) - size if name in ("lstrip", "removeprefix") else 0
    return BUDGET.get().made(text[start : start + size])


def _splitting(name: str, text: str, sep: str | None = None, maxsplit: int = -1) -> list[str]:
    if name == "rsplit":
        _allow_scan(text, (sep,))
    most = BUDGET.get().largest // ITEM  # More parts than this are refused when they are weighed.
    parts = getattr(str, name)(text, sep, most if maxsplit < 0 else min(maxsplit, most))
    return _parts(traced.split(text, sep, parts) if sep else _found(text, parts))


def _splitting_lines(name: str, text: str, keepends: bool = False) -> list[str]:
    BUDGET.get().allow(len(text) * ITEM // 8)
    return _parts(_found(text, str.splitlines(text, keepends)))


def _partitioning(name: str, text: str, separator: str) -> tuple[str, ...]:
    _allow_scan(text, (separator,))
    return tuple(_parts(traced.split(text, "", getattr(str, name)(text, separator))))


def _found(text: str, parts: Iterable[str]) -> list[str]:
    """`parts`, which have only white space between them in `text`, with their origins."""
    found, at = [], 0
    for part in parts:
        at = text.index(part, at) + len(part)
        found.append(text[at - len(part) : at])
    return found


def _parts(parts: list[str]) -> list[str]:
    size = sum(map(len, parts)) + ITEM * len(parts)
    budget = BUDGET.get()
    if size >= LARGE:
        return budget.made([budget.made(part) for part in parts])
    budget.spend(size)
    return parts


def recased(text: str, changed: str) -> str:
    """`changed` is `text` in another case. No letter vanishes there, but some become two."""
    if not isinstance(text, Traced):
        return BUDGET.get().made(changed)
    if len(changed) != len(text):
        return blurred(changed, text)
    return BUDGET.get().made(traced.traced(changed, text._origins, type(text)))


def _recasing(name: str, text: str) -> str:
    return recased(text, getattr(str, name)(text))


def _replacing(name: str, text: str, old: str, new: str, count: int = -1) -> str:
    str.replace("", old, new, 0)  # Raises for what is no string.
    if isinstance(text, Safe):
        return traced.as_safe(traced.replace(text, old, traced.escape(new), count))
    return traced.replace(text, old, new, count)


def _joining(name: str, text: str, pieces: Iterable[str]) -> str:
    _refuse_safe(text, name)
    return traced.join(text, list(iterated(pieces)))


def _padding(name: str, text: str, width: int = 8, *fill: str) -> str:
    BUDGET.get().allow(width * (text.count("\t") if name == "expandtabs" else 1))
    padded = getattr(str, name)(text, width, *fill)
    start = padded.find(text)
    if start < 0 or any(isinstance(char, Traced) for char in fill):
        return blurred(padded, text, fill)
    return concat([padded[:start], text, padded[start + len(text) :]])


def iterated(value: Any) -> Any:
    """A value that is about to be gone through, which makes an item of each character."""
    if isinstance(value, str):
        BUDGET.get().spend(ITEM * len(value))
    return value


_FOLLOWED: dict[Callable[..., Any], str] = {
    _asking: "startswith endswith find rfind index rindex count "
    + " ".join(name for name in dir(str) if name.startswith("is")),
    _trimming: "strip lstrip rstrip removeprefix removesuffix",
    _splitting: "split rsplit",
    _splitting_lines: "splitlines",
    _partitioning: "partition rpartition",
    _recasing: "upper lower title capitalize swapcase casefold",
    _replacing: "replace",
    _joining: "join",
    _padding: "center ljust rjust zfill expandtabs",
}
# Each takes the method's name, the string, and the method's arguments.
STRING_METHODS = {name: follow for follow, names in _FOLLOWED.items() for name in names.split()}
