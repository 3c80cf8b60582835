"""From a located file to its tokenizer: fetch what its format needs, and heed its configs."""

from pathlib import Path

from lodestar.checkpoint.locating import Located, RecipeSource, locate
from lodestar.formats import table
from lodestar.formats.interface import File, Input, naming
from lodestar.formats.recipe import SUFFIX, Recipe, parse_recipe
from lodestar.formats.refusals import Report, recipe_unused
from lodestar.formats.tokenizer_json.reader import Document
from lodestar.limits import Limits
from lodestar.spec import Spec

_READ_BY_CLASSES = ("sentencepiece", "tekken", "tiktoken", "vocab.json", "vocab.txt")


def gather(located: Located, limits: Limits, report: Report) -> tuple[table.FileFormat, Input]:
    """The file's format, and all that its reader needs."""
    file = located.file
    row = table.identify(file, limits, has_recipe=located.recipe is not None)
    partner: File | None = None
    if (name := row.partner_of(file.file_name)) and (found := located.beside(name)):
        partner = found.file
    elif name:
        if located.is_whole:
            from lodestar.checkpoint.by_class import check_class_known

            check_class_known(located.side_files)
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
    from lodestar.checkpoint.by_class import read_by_class

    return read_by_class(row, given, located)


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
