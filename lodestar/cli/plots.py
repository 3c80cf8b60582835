"""What the plots of all commands share: a figure, and its file."""

from pathlib import Path
from typing import Any

from lodestar._util.files import check_free, staged
from lodestar.errors import import_extra

_SUFFIXES = (".png", ".svg", ".pdf")


def check(path: Path, overwrite: bool) -> None:
    """Fail before the work if the plot could not be drawn after it."""
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"{path}: the name of a plot must end in {', '.join(_SUFFIXES)}")
    check_free(path, overwrite=overwrite)
    import_extra("matplotlib", "plot")


def new_figure(width: float, height: float) -> Any:
    """A matplotlib figure of so many inches, which needs no display."""
    return import_extra("matplotlib.figure", "plot").Figure((width, height), layout="constrained")


def save(figure: Any, path: Path, overwrite: bool) -> None:
    """Write the figure in the format of the path's extension, whole or not at all."""
    with staged(path, overwrite=overwrite) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=130)
