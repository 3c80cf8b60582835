"""The files that go with a source: its recipe, or the other half of a two-file vocabulary."""

from lodestar.checkpoint.sources import Located, locate, naming
from lodestar.formats.bpe_files import check_whole, merge_lines, read_vocab
from lodestar.formats.recipe import SUFFIX, Recipe, parse_recipe
from lodestar.limits import Limits

_MERGES_OF = {"vocab.json": "merges.txt", "encoder.json": "vocab.bpe"}
_PARTNERS = _MERGES_OF | {merges: vocab for vocab, merges in _MERGES_OF.items()}


def is_vocab(located: Located) -> bool:
    """Whether it is named as the vocabulary of a two-file BPE."""
    return located.file_name.lower().endswith(tuple(_MERGES_OF))


def is_merges(located: Located) -> bool:
    """Whether it is named as the merges of a two-file BPE."""
    return located.file_name.lower().endswith(tuple(_MERGES_OF.values()))


def partner(located: Located) -> Located:
    """The merges.txt of a vocab.json, or the reverse. The names may share a prefix."""
    ending = next(end for end in _PARTNERS if located.file_name.lower().endswith(end))
    name = located.file_name[: -len(ending)] + _PARTNERS[ending]
    if (found := located.beside(name)) is None:
        raise FileNotFoundError(f"{located.name} is half a vocabulary: {name} must lie beside it.")
    return found._replace(recipe=located.recipe)


def read_halves(
    vocab_json: Located, merges_txt: Located, limits: Limits, *, ignore_merges: bool
) -> tuple[dict[str, int], dict[int, str]]:
    """The vocabulary, and the merges by line number. A refusal names the file that is at fault."""
    with naming(vocab_json.name):
        vocab = read_vocab(vocab_json.data, limits)
    with naming(merges_txt.name):
        lines = merge_lines(merges_txt.data, limits)
        if not ignore_merges:
            check_whole(merges_txt.data, len(lines), vocab)
    return vocab, lines


def recipe_for(located: Located, limits: Limits, *, by_config: bool = True) -> Recipe | None:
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
