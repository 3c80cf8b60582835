"""Arguments and options that several commands take, each declared once."""

import dataclasses
import enum
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lodestar.formats.recipe import Recipe
from lodestar.limits import Limits

if TYPE_CHECKING:
    from lodestar.tokenizer import Tokenizer


def option(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


def corpus_argument(text: str) -> Any:
    """A path, or a URL as it was typed, which a `Path` would not keep."""
    from lodestar.corpus.storage import Url, url_of

    return Url(text) if url_of(text) else Path(text)


def corpus_option(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, parser=corpus_argument, help=help)


Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A file, a folder, a hub id or builtin:NAME.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
NoSpecialTokens = Annotated[
    bool, typer.Option("--no-special-tokens", help="Leave out what the template adds.")
]
SpecialAsText = Annotated[
    bool, typer.Option("--special-as-text", help="Read special tokens in the text as plain text.")
]
Corpora = Annotated[
    list[Any] | None, corpus_option("--corpus", "FILE", "Also use these documents. Repeatable.")
]
Html = Annotated[
    Path | None, typer.Option("--html", metavar="FILE", help="Also write a self-contained page.")
]
Field = Annotated[
    str | None,
    option("--field", metavar="NAME", help="The text's field or column, as a.b if it is nested."),
]
Documents = Annotated[
    str,
    option("--documents", metavar="UNIT", help="Of a text file: files, paragraphs or lines."),
]
CorpusFiles = Annotated[
    list[Any],
    typer.Argument(
        metavar="CORPUS...", parser=corpus_argument, help="Files, folders, URLs, or - for stdin."
    ),
]
Weight = Annotated[
    list[str] | None,
    option("--weight", metavar="SOURCE=W", help="How many times a source counts. Repeatable."),
]
Temperature = Annotated[
    float | None,
    option("--temperature", metavar="T", help="A source's share follows its size to the 1/T."),
]
Format = Annotated[
    str | None,
    option("--format", metavar="NAME", help="text, jsonl, json, csv or tsv, whatever it seems."),
]
SkipBad = Annotated[
    bool, option("--skip-bad", help="Count and skip bad records instead of stopping.")
]
Template = Annotated[
    str | None,
    option("--template", metavar="NAME_OR_FILE", help="One of the checkpoint's, or a Jinja file."),
]
AllowSpecial = Annotated[
    list[str] | None,
    option("--allow-special", metavar="TOKEN", help="Let messages hold this token. Repeatable."),
]
Threads = Annotated[int | None, option("--threads", metavar="N", help="All cores by default.")]
Probes = Annotated[
    int | None,
    typer.Option("--probes", metavar="N", min=0, help="Use at most N texts of probes, not all."),
]
OraclePython = Annotated[
    Path | None,
    typer.Option("--oracle-python", metavar="PATH", help="The Python that has the oracle."),
]


class Engine(enum.StrEnum):
    auto = "auto"
    kernel = "kernel"
    reference = "reference"


@dataclasses.dataclass(frozen=True)
class Loader:
    """The loading options. Each field is an option of every command that takes a `Loader`."""

    allow: Annotated[
        list[str] | None,
        typer.Option("--allow", metavar="RULE", help="Waive a refusal rule. Repeatable."),
    ] = None
    limit: Annotated[
        list[str] | None,
        typer.Option("--limit", metavar="NAME=N", help="Change a loader's limit. Repeatable."),
    ] = None
    revision: Annotated[
        str | None,
        typer.Option("--revision", metavar="REV", help="A hub id's branch, tag or commit."),
    ] = None
    engine: Annotated[Engine, typer.Option("--engine", help="What encodes.")] = Engine.auto
    recipe: Annotated[
        Path | None,
        typer.Option("--recipe", metavar="FILE", help="How a piece list cuts text, and more."),
    ] = None
    pattern: Annotated[
        str | None,
        typer.Option(
            "--pattern",
            metavar="NAME_OR_REGEX",
            help="How a piece list cuts text: cl100k, llama3, bert-uncased, ... or a pattern.",
        ),
    ] = None

    def __call__(self, source: str) -> "Tokenizer":
        from lodestar.loading import load

        return load(source, **self.keywords)

    @property
    def keywords(self) -> dict[str, Any]:
        """The options as keyword arguments of `lodestar.load`."""
        if self.recipe is not None and self.pattern is not None:
            raise ValueError("--recipe and --pattern both say how text is cut; give one of them")
        recipe = self.recipe if self.pattern is None else Recipe(utf8_argument(self.pattern))
        return {
            "recipe": recipe,
            "allow": tuple(self.allow or ()),
            "limits": Limits(**dict(map(_limit, self.limit or ()))),
            "revision": self.revision,
            "engine": self.engine.value,
        }


def _limit(setting: str) -> tuple[str, int]:
    name, _, value = setting.partition("=")
    name = name.replace("-", "_")
    names = [field.name for field in dataclasses.fields(Limits)]
    if name not in names:
        raise ValueError(f"--limit {setting}: the limits are {', '.join(names)}")
    if not value.isdecimal():
        raise ValueError(f"--limit {setting}: write a whole number, as in {name}=1000")
    return name, int(value)


def weights_of(settings: Sequence[str] | None) -> dict[str, float] | None:
    """`--weight` as `weights=`."""
    from lodestar.corpus.storage import without_secrets

    weights: dict[str, float] = {}
    for setting in settings or ():
        source, _, number = setting.rpartition("=")
        over, slash, under = number.partition("/")
        shown = f"--weight {without_secrets(setting)}"
        if source in weights:
            raise ValueError(f"{shown}: that source has two weights")
        with suppress(ValueError, ZeroDivisionError):
            weights[source] = float(over) / float(under if slash else 1)
        if not source or source not in weights:
            raise ValueError(f"{shown}: write a source and a number, as in tamil.txt=2.5")
    return weights or None


def template_of(argument: str | None) -> str | None:
    """`--template` as `load_chat` takes it: a file's text, or else a name."""
    # Not Path.is_file, which raises on a long name.
    if argument and (os.path.isfile(argument) or argument.endswith(".jinja")):  # noqa: PTH113
        return utf8(Path(argument).read_bytes(), argument)
    return argument


def utf8_argument(argument: str) -> str:
    """An argument that is text to tokenize: UTF-8, whatever the locale."""
    return utf8(os.fsencode(argument), "the text on the command line", "utf-8")


def utf8(data: bytes, place: str, codec: str = "utf-8-sig") -> str:
    """A file's bytes as text, or an error that names their place."""
    try:
        return data.decode(codec)
    except UnicodeDecodeError as error:
        at = len(data) - len(error.object) + error.start
        raise ValueError(f"{place} is not UTF-8 (at byte {at}); convert it") from None


if TYPE_CHECKING:
    from lodestar.corpus.cluster import Cluster

Ray = Annotated[
    str | None,
    typer.Option(
        "--ray", metavar="[ADDRESS]", help="Work on Ray: a local one, or at HOST:PORT or auto."
    ),
]

_LOCAL = "local"
_ADDRESS = re.compile(r"local|auto|ray://.+|[^/\\]+:\d+")


def with_ray_value(arguments: Sequence[str]) -> list[str]:
    """The arguments, with a value for each `--ray` that no address follows."""
    filled = list(arguments)
    if filled[:1] not in (["pack"], ["train"]):
        return filled
    for at, (argument, following) in enumerate(zip(arguments, [*filled[1:], ""], strict=True)):
        if argument == "--":
            break
        if argument == "--ray" and not _ADDRESS.fullmatch(following):
            filled[at] = f"--ray={_LOCAL}"
    return filled


@contextmanager
def cluster_at(address: str | None) -> Iterator["Cluster | None"]:
    """The cluster that the option asks for, if any."""
    if address is None:
        yield None
        return
    from lodestar.adapters.ray import ray_cluster

    # Ray prints that a node has died, which must not get into the JSON.
    with redirect_stdout(sys.stderr), ray_cluster(None if address == _LOCAL else address) as found:
        yield found
