"""What all commands share: the application, UTF-8 streams, exit codes and one-line errors."""

import atexit
import contextlib
import dataclasses
import gc
import importlib
import inspect
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, NoReturn

import typer

from lodestar.cli.options import with_ray_value
from lodestar.cli.output import note, with_options
from lodestar.errors import MissingExtra

BAD_INPUT = 2
# What a shell reports for SIGINT and SIGPIPE.
INTERRUPTED = 130
PIPE_CLOSED = 141


def run(commands: Sequence[str]) -> None:
    """Parse `sys.argv`, run the command that it names, and exit."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    # Vocabularies are many small objects in no cycle: searching them, at exit too, is time lost.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    warnings.showwarning = lambda message, *_, **__: note(f"lodestar: warning: {message}")
    with _plain_failures():
        build(commands, sys.argv[1:])(with_ray_value(sys.argv[1:]), prog_name="lodestar")


def build(commands: Sequence[str], arguments: Sequence[str] = ()) -> typer.Typer:
    """The application, with a command for each of these modules of this package.

    Each option takes time to build, so if `arguments` name a command, only that one is built.
    """
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in _named(commands, arguments[:1]):
        module = importlib.import_module(f"lodestar.cli.{name}")
        if hasattr(module, "SUBCOMMANDS"):
            group = typer.Typer(help=module.HELP, no_args_is_help=True, rich_markup_mode=None)
            for subcommand in _named(list(module.SUBCOMMANDS), arguments[1:2]):
                group.command(subcommand)(_framed(module.SUBCOMMANDS[subcommand]))
            app.add_typer(group, name=name)
        else:
            app.command(name, cls=getattr(module, "Parser", None))(_framed(module.command))
    return app


def _named(names: Sequence[str], arguments: Sequence[str]) -> Sequence[str]:
    return [name for name in names if name in arguments] or names


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import distributions

        installed = (each.version for each in distributions(name="lodestar-tokenizers"))
        print("lodestar", next(installed, "(not installed)"))
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Reproduce HuggingFace tokenizers exactly, or refuse the file by name.

    Exit code 0: all is well. 1: differences or errors were found. 2: refused input or bad usage.
    """


def _framed(command: Callable[..., int | None]) -> Callable[..., None]:
    """The command as typer must see it, with each dataclass parameter opened into options."""
    own = inspect.signature(command, eval_str=True).parameters.values()
    bundles = {
        each.name: each.annotation
        for each in own
        if isinstance(each.annotation, type) and dataclasses.is_dataclass(each.annotation)
    }
    parameters = [each for each in own if each.name not in bundles]
    for bundle in bundles.values():
        parameters += inspect.signature(bundle).parameters.values()

    def call(**arguments: Any) -> None:
        with _plain_failures():
            for parameter, bundle in bundles.items():
                names = [field.name for field in dataclasses.fields(bundle)]
                arguments[parameter] = bundle(**{name: arguments.pop(name) for name in names})
            code = command(**arguments)
            sys.stdout.flush()
        sys.exit(code or 0)

    call.__doc__ = command.__doc__
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    call.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    )
    return call


@contextlib.contextmanager
def _plain_failures() -> Iterator[None]:
    """Turn what is not a fault of lodestar's into one message and an exit code."""
    try:
        yield
    except BrokenPipeError:
        _leave(PIPE_CLOSED)
    except KeyboardInterrupt:
        _leave(INTERRUPTED, "interrupted")
    except MemoryError:
        _leave(BAD_INPUT, "out of memory")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _leave(BAD_INPUT, f"{place}{error.strerror}" if error.strerror else str(error))
    except (ValueError, MissingExtra) as error:
        _leave(BAD_INPUT, with_options(str(error)))


def _leave(code: int, message: str = "") -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:
        # Python would try again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if message:
        with contextlib.suppress(OSError):
            note(f"lodestar: {message}")
    sys.exit(code)
