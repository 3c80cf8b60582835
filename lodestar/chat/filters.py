"""Jinja's filters and tests as a template gets them: bounded, and keeping origins."""

import json
from collections.abc import Callable, Iterator
from functools import partial, wraps
from types import GeneratorType
from typing import Any

from jinja2 import Environment, pass_environment
from jinja2.filters import FILTERS, do_indent, do_title, make_attrgetter
from jinja2.tests import TESTS

from lodestar.chat import methods, traced
from lodestar.chat.budget import BUDGET, ITEM, ChatError, OverBudget, stepped
from lodestar.chat.methods import STRING_METHODS, iterated
from lodestar.chat.traced import blurred, to_text

Filter = Callable[..., Any]

# These give numbers, or what they were given: they make no string.
_INSTANT = "count d default first last length random"
_SELECTING = """abs attr dictsort float groupby int items list map max min reject rejectattr reverse
    select selectattr sort unique wordcount"""
# These make strings in ways that are not followed, and some in time that grows with the square.
_REWRITING = "filesizeformat pprint striptags truncate urlencode wordwrap xmlattr"
_LONGEST_REWRITTEN = 2**17
_TYPE_TESTS = """boolean callable defined escaped false filter float integer iterable mapping none
    number sameas sequence string test true undefined"""


def _value_of(jinjas: Filter, args: tuple[Any, ...]) -> Any:
    """What is filtered. Some of Jinja's filters take a context before it."""
    return args[hasattr(jinjas, "jinja_pass_arg")]


def _selecting(jinjas: Filter) -> Filter:
    @wraps(jinjas)
    def run(*args: Any, **kwargs: Any) -> Any:
        budget = BUDGET.get()
        budget.check()
        iterated(_value_of(jinjas, args))
        result = jinjas(*args, **kwargs)
        if isinstance(result, GeneratorType):
            return _counted(result)
        return methods.small(budget.made(result))

    return run


def _counted(items: Iterator[Any]) -> Iterator[Any]:
    budget = BUDGET.get()
    for item in items:
        yield budget.made(item)


def _sized(jinjas: Filter, allow: Callable[[int], None]) -> Filter:
    """For a filter whose work grows with a number that it is given."""

    def run(value: Any, *args: Any, **kwargs: Any) -> Any:
        for number in (*args, *kwargs.values()):
            if isinstance(number, int | float):
                allow(ITEM * abs(int(number)))
        return _selecting(jinjas)(value, *args, **kwargs)

    return run


def _rewriting(jinjas: Filter) -> Filter:
    @wraps(jinjas)
    def run(*args: Any, **kwargs: Any) -> str:
        budget, value = BUDGET.get(), _value_of(jinjas, args)
        others = (args[hasattr(jinjas, "jinja_pass_arg") + 1 :], tuple(kwargs.values()))
        if isinstance(value, Iterator):
            raise ChatError(f"{jinjas.__name__.removeprefix('do_')} needs a string, list or dict")
        if budget.weigh(value) > _LONGEST_REWRITTEN:
            raise OverBudget(
                f"it passes the limit of {_LONGEST_REWRITTEN:,} characters for a filter"
            )
        budget.allow(budget.weigh(value) * budget.weigh(others) // (8 * ITEM))
        budget.check()
        return blurred(jinjas(*args, **kwargs), value, others)

    return run


def _method(name: str) -> Filter:
    return lambda value, *args: STRING_METHODS[name](name, to_text(value), *args)


def _trim(value: Any, chars: str | None = None) -> Any:
    text = stepped(value if isinstance(value, str) else to_text(value))
    if chars is None and len(text.strip()) == len(text):
        return text
    return STRING_METHODS["strip"]("strip", text, chars)


def _title(value: Any) -> str:
    return methods.recased(text := to_text(value), do_title(iterated(text)))


def _center(value: Any, width: int = 80) -> Any:
    return _method("center")(value, width)


def _replace(s: Any, old: Any, new: Any, count: int | None = None) -> str:
    BUDGET.get().step()
    text = traced.concat([to_text(s)]) if isinstance(s, traced.Safe) else to_text(s)
    return traced.replace(text, to_text(old), to_text(new), -1 if count is None else count)


@pass_environment
def _join(environment: Environment, value: Any, d: Any = "", attribute: Any = None) -> str:
    items = iterated(value)
    if attribute is not None:
        items = map(make_attrgetter(environment, attribute), items)
    return traced.join(to_text(d), [to_text(item) for item in items])


@pass_environment
def _sum(environment: Environment, iterable: Any, attribute: Any = None, start: Any = 0) -> Any:
    for item in map(make_attrgetter(environment, attribute), iterable):
        start = BUDGET.get().made(methods.add(start, item))
    return start


def _format(value: Any, *args: Any, **kwargs: Any) -> Any:
    if args and kwargs:
        raise ChatError("format takes values by place or by name, not both")
    return methods.modulo(to_text(value), kwargs or args)


def _indent(s: str, width: int | str = 4, first: bool = False, blank: bool = False) -> str:
    lines = STRING_METHODS["splitlines"]("splitlines", s)
    BUDGET.get().allow((len(lines) + 1) * (len(width) if isinstance(width, str) else width))
    text = do_indent(str.__str__(s), width, first, blank)
    if isinstance(width, str) and width.strip():
        return blurred(text, s, width)
    pieces, done = [], 0
    for line in lines:
        start = text.index(line, done)
        pieces += [text[done:start], line]
        done = start + len(line)
    result = traced.concat([*pieces, text[done:]])
    return traced.as_safe(result) if isinstance(s, traced.Safe) else result


def _to_json(
    x: Any,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """transformers' `tojson`, which unlike Jinja's leaves HTML's characters as they are."""
    budget = BUDGET.get()
    budget.weigh(x)
    layout = [*(separators or ()), indent if isinstance(indent, str) else ""]
    budget.allow(sum(map(len, layout), indent if isinstance(indent, int) else 0) * 2**12)
    encoder = json.JSONEncoder(
        ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
    if indent is None and separators is None:
        text = encoder.encode(x)
    else:
        text = "".join(map(budget.made, encoder.iterencode(x)))
    if any(part.strip(" \t\r\n,:") for part in layout):
        return blurred(text, x, layout)
    spell = json.encoder.encode_basestring_ascii if ensure_ascii else json.encoder.encode_basestring
    return traced.spelled(text, x, spell, sort_keys)


def _unsupported(name: str, *args: Any, **kwargs: Any) -> None:
    raise ChatError(f"the filter {name} is not supported")


def filters() -> dict[str, Filter]:
    """Every filter by name."""
    table: dict[str, Filter] = {name: partial(_unsupported, name) for name in FILTERS}
    table |= {name: FILTERS[name] for name in _INSTANT.split()}
    table |= {name: _selecting(FILTERS[name]) for name in _SELECTING.split()}
    table |= {name: _rewriting(FILTERS[name]) for name in _REWRITING.split()}
    table |= {name: _method(name) for name in ("capitalize", "lower", "upper")}
    return table | {
        "batch": _sized(FILTERS["batch"], lambda size: BUDGET.get().allow(size)),
        "center": _center,
        "e": traced.escape,
        "escape": traced.escape,
        "forceescape": lambda value: traced.escape(traced.concat([to_text(value)])),
        "format": _format,
        "indent": _indent,
        "join": _join,
        "replace": _replace,
        "round": _sized(FILTERS["round"], methods.allow_bits),
        "safe": traced.as_safe,
        "slice": _sized(FILTERS["slice"], lambda size: BUDGET.get().allow(size)),
        "string": to_text,
        "sum": _sum,
        "title": _title,
        "tojson": _to_json,
        "trim": _trim,
    }


def _stepping(jinjas: Filter) -> Filter:
    def run(*args: Any, **kwargs: Any) -> Any:
        BUDGET.get().step()
        return jinjas(*args, **kwargs)

    return run


def tests() -> dict[str, Any]:
    """Every test by name."""
    jinjas: dict[str, Any] = TESTS
    table = {name: _stepping(test) for name, test in jinjas.items()}
    table |= {name: jinjas[name] for name in _TYPE_TESTS.split()}
    return table | {
        "divisibleby": lambda value, num: methods.modulo(value, num) == 0,
        "even": lambda value: methods.modulo(value, 2) == 0,
        "odd": lambda value: methods.modulo(value, 2) == 1,
        "in": lambda value, seq: methods.contains(value, seq),
    }
