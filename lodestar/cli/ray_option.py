"""`--ray [ADDRESS]`, an option whose value may be left out, which typer cannot declare."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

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


def cluster_at(address: str | None) -> "AbstractContextManager[Cluster | None]":
    """The cluster that the option asks for, if any."""
    if address is None:
        return nullcontext()
    from lodestar.adapters.ray import ray_cluster

    return ray_cluster(None if address == _LOCAL else address)
