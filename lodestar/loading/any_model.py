"""`load` and its kin, which take any model: read a source, apply the rules, build a tokenizer."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

from lodestar import native, rules
from lodestar._util.frozen import replace
from lodestar.checkpoint import reading
from lodestar.checkpoint.locating import Located, RecipeSource, Source, locate
from lodestar.errors import Refusal
from lodestar.formats.interface import naming
from lodestar.formats.recipe import OfferedRecipe
from lodestar.formats.refusals import (
    ABSENT_BYTE,
    Report,
    check_writable,
    is_waivable,
    raise_unless,
    unwaivable_first,
)
from lodestar.formats.table import TOKENIZER_JSON
from lodestar.formats.tokenizer_json.numbers import storable
from lodestar.formats.tokenizer_json.reader import Document, placed_in_file
from lodestar.formats.tokenizer_json.structure import block_faults, version_fault
from lodestar.limits import Limits
from lodestar.rules.narrow import other_model
from lodestar.spec import Spec
from lodestar.spec.models import Unigram, own_format_of
from lodestar.spec.pipeline import under
from lodestar.tokenizer import Tokenizer

DEFAULT_LIMITS = Limits()

_S = TypeVar("_S")
_T = TypeVar("_T")

# Rules that would only repeat the news that this block could not be read.
_ECHOES = {"decoder": "byte-fallback-decoder", "added_tokens": "special-id-not-in-vocab"}
_LISTED_PER_RULE = 100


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
    if (recipe := options.get("recipe")) is not None:
        recipe = reading.read_recipe(recipe, options.get("limits") or DEFAULT_LIMITS)
        options = {**options, "recipe": OfferedRecipe(**vars(recipe))}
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


def read_located(located: Located, limits: Limits, report: Report, only: str = "") -> Spec | None:
    """Read and check a source of any format. `only` names the one type of model to take."""
    row, given = reading.gather(located, limits, report)
    if native.available:
        given = replace(given, bulk=native.KernelBulk())
    is_quick = row is TOKENIZER_JSON and native.available
    flawless = native.read_flawless(located.data, limits) if is_quick else None
    found = flawless or reading.read(row, given, located)
    if isinstance(found, Document):
        with unwaivable_first(report) as patient:
            return _read_document(found, limits, patient, only)
    if only not in ("", kind := type(found.model).__name__):
        raise other_model(only, kind)
    spec = flawless or _with_storable_scores(found)  # A tokenizer.json's scores are stored ones.
    spec = under(limits, spec)
    refusals = rules.violations(spec, limits)
    if flawless and spec.version == "2.0":
        refusals = placed_in_file(refusals, located.data, limits)
    elif not flawless and getattr(spec.model, "unk_token", None) == ABSENT_BYTE:
        refusals = (each for each in refusals if each.rule != "unk-not-in-vocab")  # Already said.
    with unwaivable_first(report) as patient:
        for refusal in refusals:
            patient(refusal)
    return spec


def _read_document(document: Document, limits: Limits, report: Report, only: str) -> Spec | None:
    """Report each fault of a tokenizer.json, in its structure and then in its meaning."""
    if only and document.model_type not in (only, None):
        raise other_model(only, str(document.model_type))
    if spec := document.read(report, loads=partial(_loads, limits)):
        spec = under(limits, spec)
    echoes = {_ECHOES.get(name) for name in document.dropped}
    for refusal in rules.violations(spec, limits) if spec else ():
        if refusal.rule not in echoes:
            report(document.in_file(refusal))
    return spec


def _loads(limits: Limits, root: dict[str, Any]) -> bool:
    """Whether this tokenizer.json loads with every waiver, though no text need encode."""
    refusals: list[Refusal] = []
    _read_document(Document(root, limits, repeats=True), limits, refusals.append, "")
    return all(is_waivable(each) or each.rule == "fixed-length-zero" for each in refusals)


def read_strictly(located: Located, limits: Limits, report: Report, only: str = "") -> Spec:
    """The Spec of a source, given a `report` that raises whatever is not waived."""
    with naming(located.name):
        spec = read_located(located, limits, report, only)
    assert spec is not None, "a fault that leaves no model has been raised"
    return spec


def read_leniently(data: bytes, limits: Limits | None = None) -> tuple[Spec | None, list[Refusal]]:
    """A file's refusals, up to 100 for each rule, and its Spec less the blocks that are damaged.

    There is no Spec if the model cannot be read. It is fit to encode with only if every refusal
    is waivable.
    """
    spec = None
    refusals: list[Refusal] = []
    counts: Counter[str] = Counter()

    def note(refusal: Refusal) -> None:
        counts[refusal.rule] += 1
        if counts[refusal.rule] <= _LISTED_PER_RULE:
            refusals.append(refusal)

    try:
        spec = read_located(Located(data), limits or Limits(), note)
    except Refusal as refusal:
        refusals.append(refusal)
    return spec, refusals


def checked(spec: Spec, limits: Limits, allow: Collection[str]) -> Spec:
    """A Spec that was made in code, checked as a file is, with scores that a file can hold."""
    from lodestar.formats.tokenizer_json.migration import in_version
    from lodestar.formats.tokenizer_json.writer import NO_STANDARD_FORM, blocks_without_tables

    report = raise_unless(allow)
    model = spec.model
    check_writable(spec)
    if own_format_of(model):
        raise Refusal("format-unfit", "/model", NO_STANDARD_FORM)
    if unknown := version_fault({"version": spec.version}):
        raise unknown
    blocks = blocks_without_tables(spec)
    blocks["model"]["vocab"] = [] if isinstance(model, Unigram) else {}
    if blocks["model"]["type"] == "BPE":
        blocks["model"]["merges"] = []
    for name, block in blocks.items():
        for fault in block_faults(name, block, spec.version):
            report(fault)
    spec = under(limits, _with_storable_scores(in_version(spec, spec.version)))
    rules.enforce(spec, limits, allow)
    return spec


def _with_storable_scores(spec: Spec) -> Spec:
    if not isinstance(spec.model, Unigram):
        return spec
    scores = storable(spec.model.scores, spec.version)
    return replace(spec, model=replace(spec.model, scores=scores).knowing(spec.model.vocab))
