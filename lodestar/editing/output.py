"""Where an edit's files go. The source is never written to."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from lodestar._util.files import PathLike, check_free, staged, write_atomically
from lodestar.checkpoint.folder import TOKENIZER
from lodestar.checkpoint.renumbering import COPIED, EDITED, TWINS
from lodestar.editing import id_map
from lodestar.loading import Located


class Output:
    """A folder or, for a path that ends in .json, that one file with the id map beside it."""

    def __init__(self, path: PathLike, source: Located, *, overwrite: bool) -> None:
        self.path = Path(path).expanduser()
        self.is_file = self.path.suffix.lower() == ".json" and not self.path.is_dir()
        if self.is_file:
            self.tokenizer = self.path
            self.id_map = self.path.with_name(f"{self.path.stem}.{id_map.FILE_NAME}")
        else:
            self.tokenizer, self.id_map = self.path / TOKENIZER, self.path / id_map.FILE_NAME
        self._refuse_source(source)
        if self.is_file:
            check_free(self.tokenizer, overwrite=overwrite)
            check_free(self.id_map, overwrite=overwrite)
        elif self.path.exists() and not self.path.is_dir():
            raise NotADirectoryError(f"{self.path} is a file. Name a folder, or a .json file.")
        elif self.path.exists() and any(self.path.iterdir()):
            check_free(self.path, overwrite=overwrite)

    def _refuse_source(self, source: Located) -> None:
        if source.folder is None:
            return
        same_file = self.tokenizer.resolve() == (source.folder / source.file_name).resolve()
        same_folder = not self.is_file and self.path.resolve() == source.folder.resolve()
        if same_file or same_folder:
            raise ValueError(f"{self.path} is the source, and edit writes a copy. Name a new path.")

    def write(self, tokenizer: bytes, ids: bytes, others: Mapping[str, bytes]) -> list[str]:
        """Write everything, and give the names.

        A new folder appears whole. In one that exists, the files are swapped in once all are
        written; tokenizer files of an earlier time go, and any other file stays.
        """
        files = {**others, self.id_map.name: ids, self.tokenizer.name: tokenizer}
        folder = self.tokenizer.parent
        if not folder.exists():
            with staged(folder, overwrite=False) as scratch:
                _write_all(files, scratch)
            return sorted(files)
        with TemporaryDirectory(prefix=".lodestar-", dir=folder) as waiting:
            _write_all(files, Path(waiting))
            for name in files:
                Path(waiting, name).replace(folder / name)
        for name in () if self.is_file else {*EDITED, *COPIED, *TWINS} - files.keys():
            (folder / name).unlink(missing_ok=True)
        return sorted(files)


def _write_all(files: Mapping[str, bytes], folder: Path) -> None:
    for name, data in files.items():
        write_atomically(folder / name, data, overwrite=False)
