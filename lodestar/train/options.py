"""The options that the trainers share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from lodestar.corpus.cluster import Cluster
from lodestar.corpus.mixing import Weights, check_mixing
from lodestar.corpus.reading import Progress, quiet
from lodestar.limits import Limits
from lodestar.tokenizer.arguments import check_text, check_well_formed, whole_number
from lodestar.tokenizer.engines import ENGINES
from lodestar.tokenizer.pipeline import cores

VOCAB_SIZE = 32_000
MIN_FREQUENCY = 2

# A normalizer or a pre-tokenizer: its name, or its object in tokenizer.json.
Component = str | Mapping[str, Any]

_READING = (
    "documents",
    "field",
    "format",
    "skip_bad",
    "weights",
    "temperature",
    "threads",
    "cluster",
    "engine",
    "progress",
)


@dataclass(frozen=True, kw_only=True)
class TrainerOptions:
    """Keyword arguments of every trainer; docs/training.md describes them."""

    special_tokens: Sequence[str] | None = None
    unk_token: str | None = None
    normalizer: Component | Sequence[Component] | None = ()
    pre_tokenizer: Component | None = None
    pattern: str | None = None
    metaspace: bool | None = None
    seeding: str | None = None
    byte_fallback: bool | None = None
    like: Any = None
    min_word_frequency: int = 1
    documents: str = "files"
    field: str | None = None
    format: str | None = None
    skip_bad: bool = False
    weights: Weights | None = None
    temperature: float | None = None
    threads: int | None = None
    cluster: Cluster | None = None
    engine: str = "auto"
    progress: Progress = quiet

    def __post_init__(self) -> None:
        if isinstance(self.special_tokens, str):
            raise TypeError("special_tokens is a list of strings, not one string")
        if self.special_tokens is not None:
            object.__setattr__(self, "special_tokens", tuple(self.special_tokens))
        unknown = [] if self.unk_token is None else [self.unk_token]
        for token in (*(self.special_tokens or ()), *unknown):
            check_well_formed(check_text(token, "a special token"))
            if not token:
                raise ValueError("a special token is empty")
        count(self.min_word_frequency, "min_word_frequency")
        check_mixing(self.weights, self.temperature)
        if self.threads is not None:
            whole_number(self.threads, "threads", least=1, most=4096)
        if self.seeding is not None:
            choice(self.seeding, "seeding", ("bytes", "chars"))
        choice(self.engine, "engine", ENGINES)

    @property
    def workers(self) -> int:
        """The threads to use: those asked for, or one for each core that this process may use."""
        return self.threads or cores()


def size(value: int, name: str = "vocab_size") -> int:
    """A number of tokens that a loader would accept."""
    return whole_number(value, name, least=1, most=Limits().max_vocab_size)


def count(value: int, name: str, *, least: int = 0) -> int:
    """A whole number that the kernel can hold."""
    return whole_number(value, name, least=least, most=2**62)


def share(value: float, name: str) -> float:
    """A part of a whole, which may be none of it but not all."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} is a share such as 0.2, not {value!r}")
    if not 0 <= value < 1:
        raise ValueError(f"{name} is {value}; it must be a share from 0 to under 1, such as 0.2")
    return value


def choice(value: str, name: str, choices: Collection[str]) -> str:
    """The value, if it is one of the choices."""
    if value not in choices:
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(choices)}")
    return value


def options_of(trainer: str, given: dict[str, Any]) -> TrainerOptions:
    """The keyword arguments that a trainer leaves to `TrainerOptions`."""
    _check_names(trainer, given, [field.name for field in fields(TrainerOptions)])
    return TrainerOptions(**given)


def reading_options(trainer: str, reading: dict[str, Any], **own: Any) -> TrainerOptions:
    """For a trainer with a pipeline of its own, which shares only how text is read."""
    _check_names(trainer, reading, _READING)
    return TrainerOptions(**reading, **own)


def _check_names(trainer: str, given: dict[str, Any], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise TypeError(f"{trainer}() got an unexpected keyword argument {name!r}")
