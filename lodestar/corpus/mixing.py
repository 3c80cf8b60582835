"""What a source is, and how many times each one counts under weights and a temperature."""

import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lodestar._util.files import PathLike
from lodestar.corpus.sources import CorpusSource
from lodestar.corpus.storage import name_of, url_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

Weights = Mapping[Any, float]

MOST_WEIGHT = 1_000_000
_GOLDEN_RATIO = 0.6180339887498949
_NAMED_IN_AN_ERROR = 10


@dataclass(frozen=True, slots=True)
class Mixture:
    """Each source's weight, by its name and in reading order."""

    weights: dict[str, float]
    temperature: float = 1

    @property
    def needs_sizes(self) -> bool:
        """Whether the sources must be measured before `times` differs from `weights`."""
        return self.temperature != 1 and len(self.weights) > 1

    @property
    def is_plain(self) -> bool:
        return not self.needs_sizes and set(self.weights.values()) <= {1}

    def times(self, sizes: Mapping[str, int]) -> dict[str, float]:
        """How many times each source counts, given its size in any one unit.

        The temperature shares the corpus's size out anew. The weights then multiply the shares.
        """
        kept = {name: sizes[name] for name, w in self.weights.items() if w and sizes.get(name)}
        if not (self.needs_sizes and kept):
            return dict(self.weights)
        largest = max(kept.values())
        powers = {name: (size / largest) ** (1 / self.temperature) for name, size in kept.items()}
        scale = sum(kept.values()) / math.fsum(powers.values())
        # Rounded, so that the last bit of a machine's `pow` decides nothing.
        tempered = {name: float(f"{scale * powers[name] / kept[name]:.9g}") for name in kept}
        return {name: weight * tempered.get(name, 1) for name, weight in self.weights.items()}

    def shares(self, sizes: Mapping[str, int]) -> dict[str, float]:
        """Each source's part of the mixed corpus."""
        mixed = {name: times * sizes.get(name, 0) for name, times in self.times(sizes).items()}
        total = math.fsum(mixed.values()) or 1
        return {name: size / total for name, size in mixed.items()}


def in_fraction(fraction: float, documents: range, total: int) -> "NDArray[Any]":
    """Which of these documents are among exactly that fraction of their source's `total`.

    Steps of the golden ratio spread them evenly, and in step with no pattern of the corpus, such
    as two languages that take turns.
    """
    import numpy as np

    step = next(n for n in count(round(total * _GOLDEN_RATIO)) if math.gcd(n, total) == 1)
    ranks = (documents.start * step % total + np.arange(len(documents)) * step) % total
    return ranks < round(fraction * total)


def mixed(
    files: Sequence[CorpusSource], weights: Weights | None, temperature: float | None
) -> tuple[list[CorpusSource], Mixture]:
    """The files, each with its source as `origin`, and their mixture. Nothing is read.

    A source is what the user named. So is a file or folder inside one, if it has a weight, and
    under a temperature each entry of a folder that is the whole corpus.
    """
    check_mixing(weights, temperature)
    origins = {file.origin for file in files}
    is_divided = temperature not in (None, 1) and len(origins) == 1
    given = _by_name(weights or {}, files)
    named, found = [], {}
    for file in files:
        names = list(_names(file)) if given or is_divided else [file.origin]
        own = [name for name in names if name in given]
        origin = max(names[: 1 + is_divided][-1:] + own, key=len)
        named.append(replace(file, origin=origin))
        found[origin] = given[own[-1]] if own else 1.0
    if found and not any(found.values()):
        raise ValueError("every source has the weight 0, so nothing is left of the corpus")
    mixture = Mixture(found, 1 if temperature is None else float(temperature))
    if mixture.needs_sizes and (heat := mixture.temperature) < 1:
        warnings.warn(
            f"a temperature of {heat:g} favours the largest source. To even the shares out with "
            f"the exponent {heat:g}, give its inverse, {1 / heat:.3g}",
            stacklevel=2,
        )
    return named, mixture


def check_mixing(weights: Weights | None, temperature: float | None) -> None:
    """Refuse numbers that make no sense, whatever the corpus."""
    if not isinstance(weights, Mapping | None):
        raise TypeError(f"weights is a dict from sources to numbers, not {type(weights).__name__}")
    for source, weight in (weights or {}).items():
        if not isinstance(source, str | os.PathLike):
            raise TypeError(f"a weight's source is a name or a path, not {type(source).__name__}")
        what = f"the weight of {name_of(source)}"
        if not 0 <= _number(weight, what) <= MOST_WEIGHT:
            raise ValueError(f"{what} is {weight}; it must be from 0 to {MOST_WEIGHT:,}")
    if temperature is not None and not 0 < _number(temperature, "the temperature") < math.inf:
        raise ValueError(f"the temperature is {temperature}; it must be finite and above 0")


def _number(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{what} must be a number, not {value!r}")
    return float(value)


def _names(file: CorpusSource) -> Iterator[str]:
    """What a file can be weighted as: what the user named, and each step from there to the file."""
    yield file.origin
    for at in range(len(file.origin) + 1 if file.origin != "." else 0, len(file.name)):
        if file.name[at] in ("/", os.sep):
            yield file.name[:at]
    if file.name != file.origin:
        yield file.name


def _by_name(weights: Weights, files: Sequence[CorpusSource]) -> dict[str, float]:
    """The weights, under the names that the corpus has for their sources."""
    names: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for file in files for name in _names(file)) if weights else ():
        names.setdefault(_spelled_out(name), []).append(name)
    found: dict[str, float] = {}
    for source, weight in weights.items():
        if (place := _spelled_out(source)) not in names:
            raise _no_source(name_of(source), files)
        if names[place][0] in found:
            raise ValueError(f"{name_of(source)} has two weights")
        found |= dict.fromkeys(names[place], float(weight))
    return found


def _no_source(given: str, files: Sequence[CorpusSource]) -> ValueError:
    names = dict.fromkeys(name for file in files for name in _names(file))
    alike = [name for name in names if Path(given).name in (Path(name).name, Path(name).stem)]
    listed = alike or list(dict.fromkeys(file.origin for file in files))
    shown = ", ".join(listed[:_NAMED_IN_AN_ERROR]) + ", ..." * (len(listed) > _NAMED_IN_AN_ERROR)
    hint = "Give its path, as" if alike else "The sources are"
    return ValueError(f"{given} has a weight, but is no source. {hint} {shown}")


def _spelled_out(source: PathLike) -> str:
    """One spelling for all the names of a source. A link is a source of its own."""
    if url_of(source):
        return name_of(source)
    path = Path("<stdin>" if os.fspath(source) == "-" else source).expanduser()
    return os.path.abspath(path)  # noqa: PTH100 (Path.absolute keeps "..")
