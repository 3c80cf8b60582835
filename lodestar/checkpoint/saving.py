"""Writing a folder that transformers' AutoTokenizer loads."""

import json
from pathlib import Path

from lodestar._util.files import PathLike, check_free, staged, write_atomically
from lodestar.checkpoint.roles import NAMES, token_for
from lodestar.formats.tokenizer_json.writer import to_json
from lodestar.spec import Spec

GENERIC_CLASS = "PreTrainedTokenizerFast"


def tokenizer_config(spec: Spec) -> dict[str, object]:
    """Names the generic class, since a model's own class rebuilds the pipeline its own way."""
    config: dict[str, object] = {
        "tokenizer_class": GENERIC_CLASS,
        "clean_up_tokenization_spaces": False,
    }
    for role in NAMES:
        if token := token_for(spec, role):
            config[f"{role}_token"] = token.content
    if spec.padding and spec.padding.pad_token in spec.special_contents:
        config["pad_token"] = spec.padding.pad_token
    return config


def save_pretrained(spec: Spec, folder: PathLike, overwrite: bool) -> None:
    """A new folder appears whole or not at all. In an existing one, other files are left alone."""
    config = json.dumps(tokenizer_config(spec), indent=2, ensure_ascii=False) + "\n"
    files = {"tokenizer.json": to_json(spec, pretty=True), "tokenizer_config.json": config}
    target = Path(folder).expanduser()
    if target.is_dir():
        for name in files:
            check_free(target / name, overwrite=overwrite)
        _write(files, target)
    elif target.exists():
        raise NotADirectoryError(f"{target} is a file, and save_pretrained writes a folder")
    else:
        with staged(target, overwrite=False) as scratch:
            _write(files, scratch)


def _write(files: dict[str, str], folder: Path) -> None:
    for name, text in files.items():
        write_atomically(folder / name, text.encode(), overwrite=True)
