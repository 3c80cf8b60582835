"""The errors that lodestar raises on purpose."""

import importlib
from types import ModuleType


class Refusal(ValueError):
    """An input that lodestar will not use, named by `rule` and placed by `where`.

    `where` is an RFC 6901 JSON pointer; "" is the whole input. `reason` says what was
    found, why it matters and what to do. `source` names the file, where there is one.
    """

    def __init__(self, rule: str, where: str, reason: str, source: str = "") -> None:
        super().__init__(rule, where, reason, source)
        self.rule = rule
        self.where = where
        self.reason = reason
        self.source = source

    def __str__(self) -> str:
        # A pointer can hold a token, which may be long or hold terminal escapes.
        parts = filter(None, (self.source, self.where[:200]))
        place = "".join(f"{part if part.isprintable() else repr(part)}: " for part in parts)
        return f"{place}{self.reason} [{self.rule}]"


class MissingExtra(ImportError):
    """A job needs an optional dependency that is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(install_hint(module, extra)) from error


def install_hint(module: str, extra: str) -> str:
    """The message for an optional dependency that is absent."""
    return f"this needs {module}. In lodestar's checkout, run: pip install '.[{extra}]'"


def pointer(*steps: str | int) -> str:
    """The JSON pointer made of these keys and indices."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)
