"""The plots of `compare` and `train mdl`."""

from collections.abc import Sequence
from itertools import cycle, product, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lodestar._util.files import check_free, staged
from lodestar._util.printable import visible
from lodestar.errors import import_extra

if TYPE_CHECKING:
    from lodestar.train.comparison_report import CompareReport

_SUFFIXES = (".png", ".svg", ".pdf")
_COLOURS = 10
_LINES = ("o-", "s--", "^:", "D-.")
# The title, the field of `Fit`, and the factor that gives the title's unit.
_PANELS = (
    ("Tokens per byte, by rank", "tokens_per_byte", 1),
    ("Text lost, %", "lost_rate", 100),
    ("Tokens per word", "tokens_per_word", 1),
    ("Unknown tokens, %", "unknown_rate", 100),
    ("Vocabulary used, %", "vocab_use", 100),
)


def check(path: Path, overwrite: bool) -> None:
    """Fail before the work if the plot could not be drawn after it."""
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"{path}: the name of a plot must end in {', '.join(_SUFFIXES)}")
    check_free(path, overwrite=overwrite)
    import_extra("matplotlib", "plot")


def _new_figure(width: float, height: float) -> Any:
    """A matplotlib figure of so many inches, which needs no display."""
    return import_extra("matplotlib.figure", "plot").Figure((width, height), layout="constrained")


def _save(figure: Any, path: Path, overwrite: bool) -> None:
    """Write the figure in the format of the path's extension, whole or not at all."""
    with staged(path, overwrite=overwrite) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=130)


def draw_code_lengths(
    lengths: Sequence[float], characters: int, path: Path, overwrite: bool
) -> None:
    """MDL's code length against its merges."""
    figure = _new_figure(7, 4.2)
    axes = figure.subplots()
    merges = len(lengths) - 1
    axes.plot(lengths, marker="o", markevery=[merges])
    axes.set(xlabel="Merges", ylabel="Code length, nats")
    axes.set_title(f"{merges:,} merges on {characters:,} characters")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    _save(figure, path, overwrite)


def draw_comparison(report: "CompareReport", path: Path, overwrite: bool) -> None:
    """A panel for each measure, and a group of bars for each corpus, the best on top."""
    groups = report.by_corpus()
    fits = [fit for group in groups.values() for fit in group]
    models = list(dict.fromkeys(fit.model for fit in report.results))
    palette = import_extra("matplotlib", "plot").colormaps["tab20" if models[10:] else "tab10"]
    colours = [palette(models.index(fit.model) % 20) for fit in fits]
    places = [at + at // len(models) for at in range(len(fits))]
    figure = _new_figure(15, 1.4 + 0.24 * (len(fits) + len(groups)) + 0.08 * len(models))
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    for panel, (title, field, factor) in zip(panels, _PANELS, strict=True):
        values = [(getattr(fit, field) or 0) * factor for fit in fits]
        panel.bar_label(
            panel.barh(places, values, 1, color=colours), fmt="{:.3g}", padding=2, fontsize=8
        )
        _tidy(panel, title)
    # A hatched tail is what the lost text is charged, so that dropping it gives no shorter bar.
    ends = [fit.tokens_per_byte for fit in fits]
    charges = [fit.lost_rate for fit in fits]
    tails = panels[0].barh(places, charges, 1, ends, fill=False, hatch="///", lw=0, edgecolor="0.7")
    panels[0].set_xlim(right=1.15 * max(map(sum, zip(ends, charges, strict=True))))
    middles = [place + (len(models) - 1) / 2 for place in places[:: len(models)]]
    panels[0].set_yticks(middles, _labels(list(groups)))
    panels[0].invert_yaxis()
    bars = dict(zip((fit.model for fit in fits), panels[0].containers[0], strict=True))
    keys, labels = [*map(bars.get, models), tails], [*_labels(models), "a token for each lost byte"]
    figure.legend(keys, labels, loc="outside lower center", ncols=min(len(keys), 4))
    _save(figure, path, overwrite)


def draw_curves(report: "CompareReport", path: Path, overwrite: bool) -> None:
    """Tokens against the vocabulary's size: a colour for each corpus, and a dash for each model."""
    groups, files = report.by_corpus(), report.by_file()
    if len(groups) == 1 and len(files) < _COLOURS:
        groups |= files
    models = list(dict.fromkeys(fit.model for fit in report.results))
    sizes = sorted({fit.vocab_size for fit in report.results})
    figure = _new_figure(11, 4.4 + 0.08 * len(groups) * len(models))
    panels = figure.subplots(1, 2)
    for panel, unit in zip(panels, ("byte", "word"), strict=True):
        for colour, fits in enumerate(groups.values()):
            for style, model in zip(cycle(_LINES), models):
                own = sorted((f for f in fits if f.model == model), key=lambda f: f.vocab_size)
                costs = [getattr(fit, f"tokens_per_{unit}") for fit in own]
                panel.plot(sizes, costs, style, color=f"C{colour}", markersize=4)
        panel.set(title=f"Tokens per {unit}", xlabel="Vocabulary size", xscale="log")
        panel.set_ylim(0, panel.get_ylim()[1])
        panel.set_xticks(sizes, [f"{size:,}" for size in sizes], rotation=45, ha="right")
        panel.minorticks_off()
        panel.grid(color="0.9")
        panel.spines[["top", "right"]].set_visible(False)
    names = product(_labels(list(groups)), _labels(models))
    labels = [f"{corpus}, {model}" if models[1:] else corpus for corpus, model in names]
    figure.legend(panels[0].lines, labels, loc="outside lower center", ncols=min(len(labels), 4))
    _save(figure, path, overwrite)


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
