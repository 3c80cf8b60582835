"""A chat template, compiled so that each of its operations is bounded and keeps origins."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from types import BuiltinMethodType, MethodType
from typing import Any, NamedTuple, NoReturn

from jinja2 import TemplateSyntaxError, Undefined, meta, nodes
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.utils import Cycler, Joiner, Namespace

from lodestar.chat import filters, methods, traced
from lodestar.chat.budget import BUDGET, ITEM, Budget, ChatError, OverBudget, stepped
from lodestar.chat.methods import STRING_METHODS
from lodestar.chat.prompt_inputs import PromptInputs
from lodestar.chat.rewriting import GenerationTag, Rewriter
from lodestar.chat.traced import OWN, OriginRun, to_text

LONGEST_TEMPLATE = 2**18
_LONGEST_MESSAGE = 400
_OUR_TYPES = re.compile(r"(?:lodestar[.\w]*\.)?\bTraced(Int|Float)?\b")
_LARGEST_IN_RANGE = 2**32
_DICT_ATTRIBUTES = frozenset(dir(dict))
_LOOP_ATTRIBUTES = frozenset(name for name in dir(LoopContext) if not name.startswith("_"))
_JINJAS_CALLABLES = (Macro, LoopContext, Joiner, Undefined)
_DICT_READERS = frozenset(["get", "items", "keys", "values"])
_CONTAINER_METHODS = _DICT_READERS | {"copy", "index", "count"}


class Rendering(NamedTuple):
    """A template's output, each character's origin, and what {% generation %} marked."""

    text: str
    origins: str
    marked: list[OriginRun] | None


class Template:
    """Renders as transformers does."""

    def __init__(self, source: str) -> None:
        if len(source) > LONGEST_TEMPLATE:
            raise OverBudget(
                f"the chat template is past the limit of {LONGEST_TEMPLATE:,} characters"
            )
        self.source = source
        try:
            tree = _SANDBOX.parse(source)
            self.prompt_inputs = PromptInputs(tree)
            self._has_marks = any(each.name == "$generated" for each in tree.find_all(nodes.Filter))
            self._compiled = _SANDBOX.from_string(Rewriter().visit(tree).set_environment(_SANDBOX))
        except TemplateSyntaxError as error:
            raise ChatError(f"line {error.lineno} of the chat template: {error.message}") from None
        except (RecursionError, SyntaxError, MemoryError, ValueError) as error:
            raise ChatError(f"the chat template does not compile: {_brief(error)}") from None

    def render(self, variables: Mapping[str, Any], budget: Budget) -> Rendering:
        """The output for these variables, in which the caller's strings are `Traced`."""
        budget.start_rendering()
        context = self._compiled.new_context({**_SANDBOX.globals, **variables}, shared=True)
        before = BUDGET.set(budget)
        try:
            text, origins = _gathered(self._compiled.root_render_func(context), budget)
            text.encode()  # Half of a surrogate pair is no text.
        except UnicodeEncodeError as error:
            half = ascii(error.object[error.start])
            raise ChatError(f"the conversation holds {half}, half of a surrogate pair") from None
        except OverBudget as error:
            raise OverBudget(f"the chat template was stopped: {error}") from None
        except RecursionError:
            raise OverBudget("the chat template was stopped: its recursion is too deep") from None
        except Exception as error:  # A template can raise anything.
            raise ChatError(f"the chat template fails: {_brief(error)}") from None
        finally:
            BUDGET.reset(before)
        if self._has_marks:
            return Rendering(text, *traced.unmarked(origins))
        return Rendering(text, origins, None)


def syntax_error(source: str) -> TemplateSyntaxError | None:
    """Why a template is not Jinja, if it is not. Parsing runs nothing."""
    try:
        _SANDBOX.parse(source)
    except TemplateSyntaxError as error:
        return error
    return None


class Outline(NamedTuple):
    """A template without layout or comments, the variables it reads, and the texts it seeks."""

    program: str
    names: frozenset[str] = frozenset()
    needles: frozenset[str] = frozenset()


def outline(source: str) -> Outline:
    """What can be told without running a template. Of one that does not parse, nothing."""
    try:
        if len(source) > LONGEST_TEMPLATE:
            return Outline(source)
        tree = _SANDBOX.parse(source)
        sought = [each.expr for each in tree.find_all(nodes.Compare) if "in" in each.ops[0].op]
        sought += [each.args[0] for each in tree.find_all(nodes.Call) if each.args]
        texts = {str(each.value) for each in sought if isinstance(each, nodes.Const)}
        program = repr(tree)
        names = meta.find_undeclared_variables(Rewriter().visit(tree).set_environment(_SANDBOX))
        return Outline(program, frozenset(names), frozenset(texts))
    except (TemplateSyntaxError, RecursionError, ValueError):
        return Outline(source)


def _gathered(output: Iterable[Any], budget: Budget) -> tuple[str, str]:
    pieces, origins, room = [], [], budget.largest
    for piece in output:
        if size := len(piece):
            if (room := room - size) < 0:
                budget.allow(budget.largest - room, "output")
            pieces.append(piece)
            origins.append(OWN * size if type(piece) is str else piece._origins)
    return "".join(pieces), "".join(origins)


def _python_type(found: re.Match[str]) -> str:
    return (found[1] or "str").lower()


def _brief(error: Exception) -> str:
    text = _OUR_TYPES.sub(_python_type, str(error)[:_LONGEST_MESSAGE]) or type(error).__name__
    return text if text.isprintable() else repr(text)


class _Namespace(Namespace):
    """It can change after it is weighed, so it never prints what it holds."""

    _values: dict[str, Any]
    __init__ = object.__init__
    __getattribute__ = object.__getattribute__

    def __setitem__(self, name: str, value: Any) -> None:
        self._values[name] = value

    def __repr__(self) -> NoReturn:
        raise ChatError("printing a namespace is not supported")


def _dict(*args: Any, **kwargs: Any) -> dict[Any, Any]:
    return dict(*args, **kwargs)


def _range(*args: int) -> range:
    if max(map(abs, args)) > _LARGEST_IN_RANGE:
        raise OverBudget(f"it passes the limit on memory: a range ends at {_LARGEST_IN_RANGE:,}")
    return safe_range(*args)


def _raise_exception(message: object) -> NoReturn:
    raise ChatError(to_text(message))


def _strftime_now(format: str) -> str:
    BUDGET.get().allow(len(format) * 2**12)  # A field can ask for padding.
    return traced.blurred(datetime.now().strftime(format), format)


def _keep(value: Any) -> str:
    BUDGET.get().spend(ITEM)
    return value if isinstance(value, str) else to_text(value)


def _item(owner: Any, key: str) -> Any:
    """`owner["key"]`."""
    if type(owner) is dict:
        if key in owner:
            return owner[key]
        if key not in _DICT_ATTRIBUTES:
            return Undefined(None, owner, key)
    return _SANDBOX.getitem(owner, key)


def _get(owner: Any, key: str, default: Any = None) -> Any:
    """`owner.get("key")`, which some templates call a dozen times for each message."""
    if type(owner) is dict:
        return owner.get(key, default)
    return _SANDBOX.call_method(owner, "get", key, default)


def _made(value: Any) -> Any:
    return BUDGET.get().made(value)


def _cut(value: Any) -> Any:
    if isinstance(value, list | tuple):
        BUDGET.get().hold(value, ITEM * len(value))
        return value
    return BUDGET.get().made(value)


# What the rewritten tree calls, as filters with names that no template can write.
_HOOKS: dict[str, Callable[..., Any]] = {
    "add": methods.add,
    "subtract": methods.subtract,
    "multiply": methods.multiply,
    "power": methods.power,
    "modulo": methods.modulo,
    "contains": methods.contains,
    "iterated": methods.iterated,
    "concat": lambda *values: traced.concat([to_text(value) for value in values]),
    "made": _made,
    "generated": traced.generated,
    "keep": _keep,
    "text": to_text,
    "step": stepped,
    "get": _get,
    "item": _item,
    "cut": _cut,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "cycler": Cycler,
    "dict": _dict,
    "joiner": Joiner,
    "namespace": _Namespace,
    "raise_exception": _raise_exception,
    "range": _range,
    "strftime_now": _strftime_now,
}


class _Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's sandbox, in which only what is listed may be called."""

    concat = staticmethod(traced.concat)  # type: ignore[assignment]

    def __init__(self) -> None:
        extensions: list[Any] = [GenerationTag, "jinja2.ext.loopcontrols"]
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=extensions, optimized=False
        )
        self.filters = filters.filters() | {f"${name}": hook for name, hook in _HOOKS.items()}
        self.filters["$method"] = self.call_method
        self.tests = filters.tests()
        self.globals = dict(_FUNCTIONS)

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else Undefined(None, obj, attribute)
        if kind is _Namespace:
            values = obj._values
            return values[attribute] if attribute in values else Undefined(name=attribute)
        if kind is LoopContext and attribute in _LOOP_ATTRIBUTES:
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        BUDGET.get().step()
        if type(obj) is list and type(argument) is int and -len(obj) <= argument < len(obj):
            return obj[argument]
        if type(obj) is _Namespace and isinstance(argument, str):
            return self.getattr(obj, argument)
        return super().getitem(obj, argument)

    def wrap_str_format(self, value: Any) -> None:
        """`call` sees to `format`."""

    def call_method(self, owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """`owner.name(...)`, with a short way for the commonest."""
        BUDGET.get().step()
        if type(owner) is dict and name in _DICT_READERS:
            return getattr(owner, name)(*args, **kwargs)
        if isinstance(owner, str) and name in STRING_METHODS:
            return STRING_METHODS[name](name, owner, *args, **kwargs)
        return self.call(None, self.getattr(owner, name), *args, **kwargs)

    def call(self, context: Context | None, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        kwargs.pop("_loop_vars", None)
        kwargs.pop("_block_vars", None)
        budget = BUDGET.get()
        if function is _Namespace:
            made = _Namespace()
            made._values = dict(*args, **kwargs) if args else kwargs
            budget.spend(ITEM * len(made._values))
            return made
        budget.step()
        if function is _range:
            return _range(*args, **kwargs)
        if isinstance(function, _JINJAS_CALLABLES):
            if type(function) is Macro and (function.catch_varargs or function.catch_kwargs):
                budget.made((args, kwargs))
            return function(*args, **kwargs)
        if type(function) is BuiltinMethodType:
            owner, name = function.__self__, function.__name__
            if isinstance(owner, str):
                return self._call_on_text(owner, name, args, kwargs)
            if isinstance(owner, dict | list | tuple) and name in _CONTAINER_METHODS:
                result = function(*args, **kwargs)
                return budget.made(result) if name == "copy" else result
        elif function in _FUNCTIONS.values() or (
            type(function) is MethodType and isinstance(function.__self__, LoopContext | Cycler)
        ):
            return budget.made(function(*(args and budget.made(args)), **kwargs))
        name = getattr(function, "__name__", type(function).__name__)
        raise ChatError(f"calling {name} is not supported")

    def _call_on_text(self, text: str, name: str, args: Any, kwargs: Any) -> Any:
        if name in STRING_METHODS:
            return STRING_METHODS[name](name, text, *args, **kwargs)
        if name == "format":
            return methods.format_fields(self, text, args, kwargs)
        if name == "format_map":
            return methods.format_fields(self, text, (), *args)
        raise ChatError(f"the string method {name} is not supported")


_SANDBOX = _Sandbox()
