"""Fetches the files that go with a source, and hands all of them to its format."""

from lodestar import native
from lodestar.checkpoint.sources import Located, locate
from lodestar.formats import table
from lodestar.formats.faults import Report
from lodestar.formats.inputs import File, Input, naming
from lodestar.formats.recipe import SUFFIX, Recipe, parse_recipe
from lodestar.formats.tokenizer_json.reader import Document
from lodestar.limits import Limits
from lodestar.spec import Spec


def read_any(located: Located, limits: Limits, report: Report) -> Document | Spec:
    """A Spec that the rules are still to check, or a tokenizer.json that is still to be read."""
    file = as_file(located)
    row = table.identify(file, limits, has_recipe=located.recipe is not None)
    is_quick = row is table.TOKENIZER_JSON and native.available
    if is_quick and (spec := native.read_flawless(file.data, limits)):
        return spec
    partner = recipe = None
    if name := row.partner_of(file.file_name):
        if (found := located.beside(name)) is None:
            raise FileNotFoundError(f"{file.name} is half a vocabulary: {name} must lie beside it.")
        partner = as_file(found)
    if row.takes_recipe or (row.takes_pattern and located.recipe is not None):
        recipe = _recipe_for(located, limits, by_config=row.name.startswith("vocab."))
    return row.read(Input(file, limits, report, partner, recipe))


def as_file(located: Located) -> File:
    return File(located.data, located.name, located.file_name)


def _recipe_for(located: Located, limits: Limits, *, by_config: bool) -> Recipe | None:
    """The recipe that was given, else the one beside the file, else tokenizer_config.json's."""
    if isinstance(located.recipe, Recipe):
        return located.recipe
    if located.recipe is not None:
        file: Located | None = locate(located.recipe, limits=limits)
    else:
        file = located.beside(located.file_name + SUFFIX)
    if file is not None:
        with naming(file.name):
            return parse_recipe(file.data, limits)
    if by_config and (config := located.beside("tokenizer_config.json")):
        from lodestar.checkpoint.tokenizer_config import stated_recipe

        with naming(config.name):
            return stated_recipe(config.data, limits)
    return None
