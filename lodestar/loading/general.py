"""`load` and its kin, which take any model and any pipeline."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeVar

from lodestar.checkpoint.sources import RecipeSource, Source, locate
from lodestar.errors import Refusal
from lodestar.formats.faults import raise_unless
from lodestar.limits import Limits
from lodestar.loading.checking import checked, read_strictly
from lodestar.spec import Spec
from lodestar.tokenizer import Tokenizer

DEFAULT_LIMITS = Limits()

_S = TypeVar("_S")
_T = TypeVar("_T")


def load(
    source: Source,
    /,
    *,
    limits: Limits = DEFAULT_LIMITS,
    allow: Collection[str] = (),
    engine: str = "auto",
    revision: str | None = None,
    subfolder: str | None = None,
    recipe: RecipeSource | None = None,
) -> Tokenizer:
    """Load a tokenizer that gives the oracle's output exactly, or raise a `Refusal`.

    `source` is a file, a checkpoint folder, a hub id, `builtin:NAME`, bytes or a binary stream.
    `allow` names the rules to waive. A source that cannot be reached raises OSError.
    `recipe` says how a piece list cuts text; beside a format that says so itself, it is refused.
    """
    report = raise_unless(allow)
    located = locate(source, limits=limits, revision=revision, subfolder=subfolder, recipe=recipe)
    spec = read_strictly(located, limits, report)
    side_files = located.side_files
    del located  # the file's bytes need not stay while the engine builds its tables
    return Tokenizer(spec, engine=engine, side_files=side_files)


def open_each(
    sources: Iterable[_S], options: Mapping[str, Any], opener: Callable[..., _T]
) -> list[_T]:
    """`opener(source, **options)` of each. A recipe is for those with a use for it: one must."""
    opened, unused = [], []
    for source in sources:
        try:
            opened.append(opener(source, **options))
        except Refusal as refusal:
            if refusal.rule != "recipe-unused":
                raise
            unused.append(refusal)
            opened.append(opener(source, **{**options, "recipe": None}))
    if opened and len(unused) == len(opened):
        raise unused[0]
    return opened


def loads(
    text: str | bytes,
    /,
    *,
    limits: Limits = DEFAULT_LIMITS,
    allow: Collection[str] = (),
    engine: str = "auto",
) -> Tokenizer:
    """`load`, from the text of a tokenizer.json."""
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return load(data, limits=limits, allow=allow, engine=engine)


def from_spec(
    spec: Spec,
    /,
    *,
    limits: Limits = DEFAULT_LIMITS,
    allow: Collection[str] = (),
    engine: str = "auto",
) -> Tokenizer:
    """Check a Spec that was made in code, then build its tokenizer."""
    return Tokenizer(checked(spec, limits, allow), engine=engine)
