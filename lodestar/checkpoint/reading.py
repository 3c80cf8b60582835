"""From a located file to its tokenizer: fetch what its format needs, and heed its configs."""

from dataclasses import replace
from pathlib import Path

from lodestar._util.printable import show
from lodestar.checkpoint.auto_class import GENERIC, auto_class
from lodestar.checkpoint.class_options import Options, tokens_to_add, with_tokens
from lodestar.checkpoint.families import FAMILIES, family_of
from lodestar.checkpoint.locating import Located, RecipeSource, locate
from lodestar.checkpoint.side_files import TOKENIZER_CONFIG, Setting, SideFiles
from lodestar.errors import Refusal
from lodestar.formats import table
from lodestar.formats.interface import File, Input, naming
from lodestar.formats.recipe import SUFFIX, Recipe, parse_recipe
from lodestar.formats.refusals import Report, recipe_unused
from lodestar.formats.tokenizer_json.reader import Document
from lodestar.limits import Limits
from lodestar.spec import Spec

_READ_BY_CLASSES = ("sentencepiece", "tekken", "tiktoken", "vocab.json", "vocab.txt")
_KNOWN = (None, *FAMILIES)
# Only a class gives these a meaning.
_OF_A_CLASS = ("add_prefix_space", "cls_token", "do_lower_case", "extra_ids")


def gather(located: Located, limits: Limits, report: Report) -> tuple[table.FileFormat, Input]:
    """The file's format, and all that its reader needs."""
    file = located.file
    row = table.identify(file, limits, has_recipe=located.recipe is not None)
    partner: File | None = None
    if (name := row.partner_of(file.file_name)) and (found := located.beside(name)):
        partner = found.file
    elif name:
        if located.is_whole and (kind := auto_class(located.side_files)).value not in _KNOWN:
            reason = f"how {show(kind.value)} cuts text is not known, and it has no tokenizer.json."
            raise kind.refusal(reason, "config-unsupported")
        raise FileNotFoundError(f"{file.name} is half a vocabulary: {name} must lie beside it.")
    wants_recipe = row.takes_recipe or (row.takes_pattern and located.recipe is not None)
    if located.recipe is not None and not wants_recipe:
        if row is table.TOKENIZER_JSON:
            file.json(limits)  # A file of no known format has a fault to name first.
        raise recipe_unused(f"this {row.name} file")
    recipe = _recipe_for(located, limits) if wants_recipe else None
    return row, Input(file, limits, report, partner, recipe)


def read(row: table.FileFormat, given: Input, located: Located) -> Document | Spec:
    """A Spec that the rules are still to check, or a tokenizer.json that is still to be read."""
    side_files = located.side_files
    stands_alone = not located.is_whole and (given.recipe is not None or not side_files.names)
    if stands_alone or row.name not in _READ_BY_CLASSES:
        return row.read(given)
    try:
        if given.recipe is None and (name := _class_for(row, located)).value:
            from lodestar.checkpoint.conversion import converted

            return converted(row, given, name, side_files)
        spec = row.read(given)
        assert isinstance(spec, Spec)
        return _with_what_is_missing(spec, side_files, given.report)
    except Refusal as refusal:
        if located.directory is None or refusal.source not in side_files.names:
            raise
        source = f"{located.directory.name}/{refusal.source}"
        raise Refusal(refusal.rule, refusal.where, refusal.reason, source) from None


def _class_for(row: table.FileFormat, located: Located) -> Setting:
    """AutoTokenizer's class or, where the configs name none, the one that they plainly mean."""
    from lodestar.checkpoint.conversion import PATTERN

    if (name := auto_class(located.side_files)).value:
        return name
    options, where = Options(located.side_files), f"{TOKENIZER_CONFIG}#/tokenizer_class"
    if row.name == "vocab.txt" and "do_lower_case" in options.stated:
        return Setting("Bert", where)
    is_generic = row.name == "sentencepiece" and located.file_name == FAMILIES[GENERIC].file
    if is_generic or row.name == "tekken" or options.get(PATTERN).value:
        return Setting(GENERIC, where)
    if option := next((each for each in map(options.get, _OF_A_CLASS) if each.value), None):
        reason = "what this does to the ids depends on the class. Name one as tokenizer_class."
        raise option.refusal(reason, "config-unsupported")
    return Setting(None, where)


def _with_what_is_missing(spec: Spec, side_files: SideFiles, report: Report) -> Spec:
    """A pipeline that no class built still gets the configs' tokens and their frame."""
    family = family_of(side_files) or FAMILIES[GENERIC]
    options, own = family.options(side_files), {token.content for token in spec.added_tokens}
    tokens = tokens_to_add(spec, options, options.extras())
    spec = with_tokens(spec, (token for token in tokens if token.content not in own), report)
    return replace(spec, post_processor=spec.post_processor or family.frame(spec, options))


def _recipe_for(located: Located, limits: Limits) -> Recipe | None:
    """The recipe that was given, or else the one beside the file."""
    if located.recipe is not None:
        return read_recipe(located.recipe, limits)
    file = located.beside(located.file_name + SUFFIX)
    return file and _parsed_recipe(file, limits)


def read_recipe(source: RecipeSource, limits: Limits) -> Recipe:
    """The recipe itself, or the one in the file of this path."""
    if isinstance(source, Recipe):
        return source
    return _parsed_recipe(locate(Path(source), limits=limits), limits)


def _parsed_recipe(file: Located, limits: Limits) -> Recipe:
    with naming(file.name):
        return parse_recipe(file.data, limits)
