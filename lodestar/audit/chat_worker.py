"""Renders a chat template. Run as a script, so that its time and memory can be capped.

In: JSON with `template`, `variables` and a list of `chats`. Out: JSON with `texts` or `error`.
Jinja's sandbox keeps a template from reaching anything; it does not keep it from running for ever.
"""

import contextlib
import json
import sys
import time
from datetime import datetime
from typing import Any, ClassVar, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

CPU_SECONDS = 2
MEMORY_BYTES = 2**29
OUTPUT_CHARACTERS = 2**20


class Generation(Extension):
    """`{% generation %}` marks the assistant's text for training, and renders as its body."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


def _raise_exception(message: object) -> NoReturn:
    raise TemplateError(str(message))


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _compile(source: str) -> Template:
    sandbox = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, "jinja2.ext.loopcontrols"]
    )
    sandbox.filters["tojson"] = _to_json
    sandbox.globals.update(raise_exception=_raise_exception, strftime_now=datetime.now().strftime)
    return sandbox.from_string(source)


def _render(template: Template, variables: dict[str, Any]) -> str:
    parts, size = [], 0
    for part in template.generate(variables):
        size += len(part)
        if size > OUTPUT_CHARACTERS:
            raise TemplateError(f"its output is past {OUTPUT_CHARACTERS:,} characters")
        part.encode()  # Half of a surrogate pair is no text.
        parts.append(part)
    return "".join(parts)


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        template = _compile(request["template"])
        chats = ({**request["variables"], "messages": chat} for chat in request["chats"])
        return {"texts": [_render(template, chat) for chat in chats]}
    except MemoryError:
        return {"error": f"it needs more than {MEMORY_BYTES >> 20} MiB of memory"}
    except Exception as error:  # A template can raise anything.
        return {"error": str(error)[:200] or type(error).__name__}


def _cap_resources() -> None:
    if sys.platform == "win32":
        return
    import resource

    seconds = int(time.process_time()) + CPU_SECONDS
    caps = {resource.RLIMIT_CPU: seconds, resource.RLIMIT_AS: MEMORY_BYTES}
    for kind, cap in {**caps, resource.RLIMIT_CORE: 0}.items():
        with contextlib.suppress(ValueError, OSError):  # Lower already, or not this system's.
            resource.setrlimit(kind, (cap, cap))


if __name__ == "__main__":
    _cap_resources()
    json.dump(_answer(json.load(sys.stdin)), sys.stdout)
