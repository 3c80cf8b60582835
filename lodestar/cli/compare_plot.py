"""The plot of `lodestar compare`: a panel for each measure, a group of bars for each corpus."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from lodestar._util.printable import visible
from lodestar.cli import plots
from lodestar.errors import import_extra
from lodestar.train.comparison import Fit

# The title, the field of `Fit`, and the factor that gives the title's unit.
_PANELS = (
    ("Tokens per byte", "tokens_per_byte", 1),
    ("Tokens per word", "tokens_per_word", 1),
    ("Unknown tokens, %", "unknown_rate", 100),
    ("Vocabulary used, %", "vocab_use", 100),
)


def draw(fits: Sequence[Fit], path: Path, overwrite: bool) -> None:
    models = list(dict.fromkeys(fit.model for fit in fits))
    corpora = list(dict.fromkeys(fit.corpus for fit in fits))
    colours = import_extra("matplotlib", "plot").colormaps["tab20" if models[10:] else "tab10"]
    height = 1.4 + 0.24 * len(corpora) * (len(models) + 1) + 0.08 * len(models)
    figure = plots.new_figure(13, height)
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    step = 1 / (len(models) + 1)
    for panel, (title, field, factor) in zip(panels, _PANELS, strict=True):
        for at, model in enumerate(models):
            values = [(getattr(fit, field) or 0) * factor for fit in fits if fit.model == model]
            places = [row + (at - (len(models) - 1) / 2) * step for row in range(len(corpora))]
            drawn = panel.barh(places, values, step, color=colours(at % 20))
            panel.bar_label(drawn, fmt="{:.3g}", padding=2, fontsize=8)
        _tidy(panel, title)
    panels[0].set_yticks(range(len(corpora)), _labels(corpora))
    panels[0].invert_yaxis()
    columns = min(len(models), 4)
    figure.legend(panels[0].containers, _labels(models), loc="outside lower center", ncols=columns)
    plots.save(figure, path, overwrite)


def _tidy(panel: Any, title: str) -> None:
    panel.set_title(title)
    panel.margins(x=0.15)
    panel.set_xlim(left=0)
    panel.spines[["top", "right"]].set_visible(False)


def _labels(names: list[str]) -> list[str]:
    """The names without the folder that they share, as plain text: "$" would start a formula."""
    paths = [Path(name).parts or (name,) for name in names]
    columns = zip(*(path[:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
    return [visible(str(Path(*path[shared:]))).replace("$", r"\$") for path in paths]
