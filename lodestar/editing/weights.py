"""The model beside a tokenizer: found and checked before an edit, and resized after it."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from lodestar._util.files import Content
from lodestar._util.printable import visible
from lodestar.checkpoint.directory import Directory
from lodestar.checkpoint.locating import Located
from lodestar.checkpoint.renumbering import Renumbering, vocab_sizes
from lodestar.checkpoint.side_files import MODEL_CONFIG, Setting
from lodestar.editing.tables import Rows, matrices, table_height
from lodestar.editing.tensor_files import INDEX, SUFFIX, WHOLE, Shards, TensorFile, chunks_of
from lodestar.spec import Spec
from lodestar.spec.pipeline import id_bound, token_ids

_WEIGHTS = re.compile(
    r"(.*\.(safetensors|gguf|onnx|h5|msgpack|ckpt|ot)|(pytorch_model|adapter_model).*\.bin"
    r"|(model|consolidated).*\.pth?)(\.index\.json)?"
)
# A model's own code, and the files that tell sentence-transformers how to pool its output.
_MODULES = "modules.json"
_COMPANION = re.compile(r".*\.py|modules\.json|sentence_\w+_config\.json|config_sentence_\w+\.json")


class Weights:
    """The safetensors of the checkpoint that `located` is part of."""

    def __init__(self, located: Located) -> None:
        directory, self._side_files = located.directory, located.side_files
        if directory is None or (directory.find(MODEL_CONFIG) and not self._side_files.names):
            raise ValueError("--weights needs a whole model as the source: a folder or a hub id.")
        self._directory, self._height = directory, 0
        if (shards := Shards.of(directory)) is None:
            others = ", ".join(_weight_files(directory.names)[:3])
            remedy = f", only {visible(others)}. Save the model with save_pretrained first"
            raise FileNotFoundError(
                f"{directory.name} has no {WHOLE} or {INDEX}{remedy if others else ''}."
            )
        self._shards, self._companions = shards, dict(_companions(directory))

    @property
    def names(self) -> list[str]:
        """The files that are written."""
        return [*self._shards.names, *self._companions]

    def identify(self, spec: Spec) -> None:
        """Find the tables over this vocabulary, or say why that cannot be done."""
        stated = None
        if MODEL_CONFIG in self._side_files.names:
            config = Setting(self._side_files.config(MODEL_CONFIG), f"{MODEL_CONFIG}#")
            stated = vocab_sizes(config, id_bound(spec))
        own = set(token_ids(spec).values()) - {token.id for token in spec.added}
        try:
            self._height = table_height(self._shards.tensors, stated, max(own, default=0) + 1)
        except ValueError as cause:
            raise ValueError(
                f"the weights of {self._directory.name} cannot be resized: {cause}. Without "
                "--weights, the id map says where each row goes."
            ) from None

    def files(
        self, change: Renumbering, spellings: Mapping[int, Sequence[int]], notes: list[str]
    ) -> dict[str, Content]:
        """The model's files for the new vocabulary. Unless tables were identified, copies."""
        rows = self._rows(change, spellings)
        changes = {
            name: {
                tensor.name: rows.replacement(file.path, tensor)
                for tensor in file.tensors
                if self._height and self._height in tensor.shape
            }
            for name, file in self._shards.files.items()
        }
        if tables := [name for each in changes.values() for name in each]:
            listed, height = visible(", ".join(tables)), len(rows.copied)
            outcome = "are enough" if height == self._height else f"became {height:,}"
            notes.append(f"{self._height:,} rows {outcome} in {listed}.")
        if left := set(_weight_files(self._directory.names)).difference(self.names):
            notes.append(f"Weights that are not copied: {visible(', '.join(sorted(left)))}.")
        copies = {name: chunks_of(path) for name, path in self._companions.items()}
        return {**copies, **self._shards.rewritten(changes)}

    def _rows(self, change: Renumbering, spellings: Mapping[int, Sequence[int]]) -> Rows:
        """An added token may lie past the old tables, and so have no row to give."""
        height = self._height
        sources = {at: at for at in range(height) if change.keeps_all and at not in spellings}
        sources |= {new: old for old, new in change.moves.items() if old < height}
        copied = [sources.get(at, -1) for at in range(change.rows(height))]
        known = {new: [at for at in old if at < height] for new, old in spellings.items()}
        return Rows(height, min(height, change.old_bound), copied, known)


def _weight_files(names: Collection[str]) -> list[str]:
    return sorted(filter(_WEIGHTS.fullmatch, names))


def _companions(directory: Directory) -> Iterator[tuple[str, Path]]:
    names = list(filter(_COMPANION.fullmatch, directory.names))
    if (listed := directory.read(_MODULES)) is not None:
        try:
            folders = {module["path"] for module in json.loads(listed)}
        except (ValueError, TypeError, LookupError):
            raise ValueError(f"{directory.name}/{_MODULES} is no list of modules") from None
        names += [name for name in directory.nested("") if name.partition("/")[0] in folders]
    for name in names:
        if path := directory.large(name):
            yield name, path


def refuse_stale(folder: Path, written: Collection[str]) -> None:
    """Raise if weights that are not `written` anew would stay in a folder whose tokens change."""
    names = _weight_files([path.name for path in folder.glob("*")])
    others = [name for name in names if name not in written]
    if stale := [name for name in others if written or _may_hold_tables(folder / name)]:
        resize = "" if written else "pass --weights to write resized ones, "
        raise FileExistsError(
            f"{folder} holds {visible(', '.join(stale[:3]))}, whose weights would not fit the new "
            f"vocabulary. Move them out, {resize}or write to another folder."
        )


def _may_hold_tables(path: Path) -> bool:
    """Only safetensors can be looked into. A vision tower's, say, do not go stale."""
    if path.suffix != SUFFIX:
        return True
    with suppress(ValueError):
        return bool(matrices(TensorFile.read(path).tensors))
    return False
