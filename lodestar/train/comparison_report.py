"""What `compare` finds, and its tables. docs/compare.md defines the fields."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lodestar._util.printable import visible

_MEASURES = {"tokens_per_byte": "per byte", "tokens_per_word": "per word"}
_HEADINGS = ("rank", "model", "tokens", *_MEASURES.values(), "lost", "unknown", "vocabulary used")
_FILES_SHOWN = 100


@dataclass(frozen=True, slots=True)
class Fit:
    """One tokenizer on one corpus, or on one file of it. `size` is what it was cut to."""

    model: str
    size: int | None
    corpus: str
    file: str | None
    rank: int
    documents: int
    bytes: int
    words: int
    tokens: int
    tokens_per_byte: float
    tokens_per_word: float | None
    lost_bytes: int
    lost_rate: float
    unknown_rate: float
    vocab_size: int
    vocab_used: int
    vocab_use: float


@dataclass(frozen=True, slots=True)
class Disparity:
    """How many times more one tokenizer spends on its `worst` corpus than on its `best`."""

    model: str
    size: int | None
    measure: str
    worst: str
    best: str
    ratio: float


@dataclass(frozen=True, slots=True)
class CompareReport:
    """A `Fit` for each corpus and tokenizer, in the order given. It prints them by rank.

    `files` has the same for each file of a corpus that has several.
    """

    results: tuple[Fit, ...]
    files: tuple[Fit, ...]
    disparities: tuple[Disparity, ...]

    def by_corpus(self) -> dict[str, list[Fit]]:
        """Each corpus's fits, the best first."""
        return _by_text(self.results)

    def by_file(self) -> dict[str, list[Fit]]:
        """Each file's fits, the best first."""
        return _by_text(self.files)

    def __str__(self) -> str:
        tables = [_table(("corpus", *_HEADINGS), _rows(self.by_corpus().values()))]
        if files := list(self.by_file().values()):
            tables.append(_table(("file", *_HEADINGS), _rows(files[:_FILES_SHOWN])))
            if rest := len(files[_FILES_SHOWN:]):
                tables[-1] += f"\nand {rest:,} more files, which --json lists"
        if self.disparities:
            rows = (
                (_called(each), _MEASURES[each.measure], f"{each.ratio:.2f}", each.worst, each.best)
                for each in self.disparities
            )
            tables.append(_table(("model", "tokens", "worst / best", "worst", "best"), rows))
        return "\n\n".join(tables)


def disparities(fits: Iterable[Fit]) -> Iterator[Disparity]:
    """For each tokenizer and measure with two fits or more. As in the ranks, loss is charged."""
    costs: defaultdict[tuple[str, int | None, str], list[tuple[float, str]]] = defaultdict(list)
    for fit in fits:
        for measure, units in zip(_MEASURES, (fit.bytes, fit.words), strict=True):
            if units and (tokens := fit.tokens + fit.lost_bytes):
                costs[fit.model, fit.size, measure].append((tokens / units, fit.file or fit.corpus))
    for key, found in costs.items():
        if found[1:]:
            (most, worst), (least, best) = max(found), min(found)
            yield Disparity(*key, worst, best, most / least)


def _by_text(fits: tuple[Fit, ...]) -> dict[str, list[Fit]]:
    ranked: dict[str, list[Fit]] = {fit.file or fit.corpus: [] for fit in fits}
    for fit in sorted(fits, key=lambda fit: fit.rank):
        ranked[fit.file or fit.corpus].append(fit)
    return ranked


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    cells = [list(map(visible, row)) for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _rows(groups: Iterable[list[Fit]]) -> Iterator[tuple[str, ...]]:
    for fit in (fit for fits in groups for fit in fits):
        yield (
            fit.file or fit.corpus,
            str(fit.rank),
            _called(fit),
            f"{fit.tokens:,}",
            f"{fit.tokens_per_byte:.4f}",
            "-" if fit.tokens_per_word is None else f"{fit.tokens_per_word:.3f}",
            "none" if not fit.lost_bytes else _percent(fit.lost_rate),
            _percent(fit.unknown_rate),
            f"{fit.vocab_use:.1%} of {fit.vocab_size:,}",
        )


def _called(row: Fit | Disparity) -> str:
    return row.model if row.size is None else f"{row.model} at {row.size:,}"


def _percent(share: float) -> str:
    return "<0.01%" if 0 < share < 0.0001 else f"{share:.2%}"
