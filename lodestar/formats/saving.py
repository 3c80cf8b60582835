"""Saving a Spec in the format that a path's extension names."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from lodestar._util.files import PathLike, check_free, staged, write_atomically
from lodestar.formats.akuru import to_akuru
from lodestar.formats.ranks import write_ranks
from lodestar.formats.recipe import SUFFIX
from lodestar.formats.spm_text import write_spm_text
from lodestar.formats.tokenizer_json.writer import to_json
from lodestar.formats.unfit import unfit
from lodestar.formats.vocab_txt import write_vocab_txt
from lodestar.spec import Spec
from lodestar.spec.graphemes import GraphemeBPE

_PIECE_LISTS: dict[str, Callable[[Spec], tuple[bytes, bytes]]] = {
    ".tiktoken": write_ranks,
    ".txt": write_vocab_txt,
    ".spm": write_spm_text,
}
_READ_ONLY = (".model", ".gguf", ".gz", ".bpe")


def outputs(path: PathLike, *, overwrite: bool) -> list[Path]:
    """The files that saving to `path` makes, once it is known that they may be written."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder. Name a file, as in tokenizer.json.")
    if target.suffix.lower() in _READ_ONLY:
        known = ", ".join([".json", *_PIECE_LISTS])
        raise ValueError(f"{target}: lodestar writes no {target.suffix} files, only {known}.")
    recipes = [target.with_name(target.name + SUFFIX)] * (target.suffix.lower() in _PIECE_LISTS)
    return [check_free(file, overwrite=overwrite) for file in (target, *recipes)]


def contents(spec: Spec, path: PathLike, pretty: bool = True) -> tuple[bytes, ...]:
    """The bytes of each of the `outputs`, or a Refusal if the format cannot keep the ids.

    A pipeline that passes with a model of one word can be trained for that path.
    """
    writer = _PIECE_LISTS.get(Path(path).suffix.lower())
    if writer and isinstance(spec.model, GraphemeBPE):
        raise unfit(Path(path).suffix, "/model", "BPE that starts from syllables")
    return writer(spec) if writer else (json_text(spec, pretty).encode(),)


def json_text(spec: Spec, pretty: bool) -> str:
    """The JSON that keeps the ids: akuru-token's own for one of its kind, else tokenizer.json."""
    return (to_akuru if isinstance(spec.model, GraphemeBPE) else to_json)(spec, pretty)


def save(spec: Spec, path: PathLike, pretty: bool = True, *, overwrite: bool) -> list[Path]:
    """Write tokenizer.json, or a piece list and its recipe: both whole, or neither."""
    files = outputs(path, overwrite=overwrite)
    written = contents(spec, path, pretty)
    with ExitStack() as stack:
        for file, data in zip(files, written, strict=True):
            scratch = stack.enter_context(staged(file, overwrite=overwrite))
            write_atomically(scratch, data, overwrite=False)
    return files
