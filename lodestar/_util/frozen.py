"""Frozen dataclasses that cost little to define.

Importing `dataclasses`, and its compiling six methods for each class, would double the time of
`import lodestar`. So the modules that a load needs take `field` and `replace` from here.
"""

from collections.abc import Callable, Mapping
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, dataclass_transform, get_origin

__all__ = ["Frozen", "field", "replace"]


class _Options(dict[str, Any]):
    """A field's arguments for `dataclasses.field`."""


if TYPE_CHECKING:
    from dataclasses import field, replace
else:
    field = _Options

    def replace(value: "Frozen", /, **changes: Any) -> "Frozen":
        return type(value)(**{name: getattr(value, name) for name in value.field_options} | changes)


@cache
def _twin(kind: type["Frozen"]) -> Any:
    """A standard dataclass with the same name and fields."""
    import dataclasses

    types: dict[str, Any] = {}
    for base in reversed(kind.__mro__[:-1]):
        types |= base.__annotations__
    fields = [(n, types[n], dataclasses.field(**each)) for n, each in kind.field_options.items()]
    return dataclasses.make_dataclass(kind.__name__, fields, frozen=True)


class _FromTwin:
    """What `dataclasses` and `help` ask of a class, worked out when they do."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, kind: type) -> Any:
        import inspect

        twin = _twin(kind)
        return inspect.signature(twin) if self._name == "__signature__" else vars(twin)[self._name]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """Each subclass is a frozen dataclass, to `dataclasses` too, but all share these methods."""

    field_options: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    _defaults: ClassVar[dict[str, Any]]
    _factories: ClassVar[dict[str, Callable[[], Any]]]
    _compared: ClassVar[Callable[[Any], object]]

    def __init_subclass__(cls, *, kw_only: bool = False) -> None:
        cls.field_options = fields = dict(cls.field_options)
        for name, annotation in cls.__annotations__.items():
            if ClassVar not in (annotation, get_origin(annotation)):
                value = vars(cls).get(name, _Options())
                options = value if isinstance(value, _Options) else {"default": value}
                fields[name] = {"kw_only": kw_only, "compare": True, "repr": True} | options

        def having(option: str) -> dict[str, Any]:
            return {name: each[option] for name, each in fields.items() if option in each}

        cls._defaults, cls._factories = having("default"), having("default_factory")
        compared = [name for name in fields if fields[name]["compare"]]
        cls._compared = attrgetter(*compared) if compared else type
        cls.__match_args__ = tuple(name for name in fields if not fields[name]["kw_only"])  # type: ignore[attr-defined, misc]
        for name, default in cls._defaults.items():
            setattr(cls, name, default)

    def __post_init__(self) -> None:
        """A subclass may check its fields here."""

    def __eq__(self, other: object) -> bool:
        kind = type(self)
        if type(other) is not kind:
            return NotImplemented
        return self is other or kind._compared(self) == kind._compared(other)

    def __hash__(self) -> int:
        return hash(type(self)._compared(self))

    def __repr__(self) -> str:
        names = [name for name, options in self.field_options.items() if options["repr"]]
        shown = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{type(self).__qualname__}({shown})"

    if not TYPE_CHECKING:  # A type checker derives stricter ones from the fields.
        __dataclass_fields__ = _FromTwin()
        __dataclass_params__ = _FromTwin()
        __signature__ = _FromTwin()
        __replace__ = replace

        def __init__(self, /, *ordered: Any, **named: Any) -> None:
            given = dict(zip(self.__match_args__, ordered, strict=False), **named)
            values = self._defaults | given
            for name, make in self._factories.items():
                values.setdefault(name, make())
            takes_all = len(given) == len(ordered) + len(named)
            if not takes_all or values.keys() != self.field_options.keys():
                _twin(type(self))(*ordered, **named)  # It words the TypeError.
            vars(self).update(values)
            self.__post_init__()

        def __setattr__(self, name: str, value: object = None) -> NoReturn:
            from dataclasses import FrozenInstanceError

            raise FrozenInstanceError(f"cannot change the field {name!r}")

        __delattr__ = __setattr__
