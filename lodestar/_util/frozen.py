"""Frozen dataclasses that cost little to define."""

from collections.abc import Callable
from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from inspect import Parameter, Signature
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, dataclass_transform


class _SignatureOfFields:
    """What `help` shows of a class, worked out when it is asked for."""

    def __get__(self, instance: object, kind: type["Frozen"]) -> Signature:
        return Signature(sorted(map(_parameter, fields(kind)), key=attrgetter("kind")))


def _parameter(of: Field[Any]) -> Parameter:
    kind = Parameter.KEYWORD_ONLY if of.kw_only else Parameter.POSITIONAL_OR_KEYWORD
    default = of.default if of.default_factory is MISSING else of.default_factory()
    return Parameter(
        of.name,
        kind,
        default=Parameter.empty if default is MISSING else default,
        annotation=of.type,
    )


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Frozen:
    """Each subclass is a frozen dataclass, but all share the methods below.

    `dataclass(frozen=True)` compiles six methods for every class, which would take as long as all
    the rest of `import lodestar`.
    """

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    _names: ClassVar[frozenset[str]]
    _defaults: ClassVar[dict[str, Any]]
    _factories: ClassVar[dict[str, Callable[[], Any]]]
    _compared: ClassVar[Callable[[Any], object]]
    __signature__ = _SignatureOfFields()

    def __init_subclass__(cls) -> None:
        own = fields(dataclass(cls, init=False, repr=False, eq=False))
        cls._names = frozenset(each.name for each in own)
        cls._defaults = {each.name: each.default for each in own if each.default is not MISSING}
        cls._factories = {
            each.name: each.default_factory for each in own if each.default_factory is not MISSING
        }
        compared = [each.name for each in own if each.compare]
        cls._compared = attrgetter(*compared) if compared else type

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
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"

    if not TYPE_CHECKING:  # A type checker derives stricter ones from the fields.

        def __init__(self, /, *ordered: Any, **named: Any) -> None:
            given = dict(zip(self.__match_args__, ordered, strict=False), **named)
            values = self._defaults | given
            for name, make in self._factories.items():
                values.setdefault(name, make())
            if len(given) != len(ordered) + len(named) or values.keys() != self._names:
                self.__signature__.bind(*ordered, **named)  # It words the TypeError.
            vars(self).update(values)
            self.__post_init__()

        def __setattr__(self, name: str, value: object = None) -> NoReturn:
            raise FrozenInstanceError(f"cannot change the field {name!r}")

        __delattr__ = __setattr__
