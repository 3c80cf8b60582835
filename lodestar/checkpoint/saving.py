"""The one writer of a checkpoint folder: what it brings, joined with what the folder holds."""

from collections.abc import Mapping
from pathlib import Path

from lodestar._util.files import PathLike, check_free, clear_litter, write_together
from lodestar.checkpoint.configs import Configs
from lodestar.checkpoint.destination import Destination
from lodestar.checkpoint.roles import NAMES, token_for
from lodestar.checkpoint.side_files import (
    CHAT_TEMPLATE,
    GENERATION_CONFIG,
    MODEL_CONFIG,
    SPECIAL_TOKENS,
    TEMPLATE_FOLDER,
    TOKENIZER,
    TOKENIZER_CONFIG,
    SideFiles,
)
from lodestar.formats.tokenizer_json.writer import to_json
from lodestar.spec import Spec

GENERIC_CLASS = "PreTrainedTokenizerFast"


def tokenizer_config(spec: Spec) -> dict[str, object]:
    """For a tokenizer that has no configs: the generic class, and the customary roles."""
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


def check_target(folder: PathLike, *, overwrite: bool) -> Path:
    """The folder, once what killed writers left is cleared and a tokenizer may be written there."""
    path = Path(folder).expanduser()
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is a file, and a checkpoint is a folder.")
    clear_litter(path)
    check_free(path / TOKENIZER, overwrite=overwrite)
    return path


def save_pretrained(
    spec: Spec, folder: PathLike, overwrite: bool, side_files: SideFiles
) -> list[Path]:
    """Write a tokenizer with its own side files. The model's configs are not its to copy."""
    path, configs = check_target(folder, overwrite=overwrite), Configs(side_files)
    if side_files.names:
        configs.list_added(spec, spec.added)
        name_class(configs, spec)
    for name in (MODEL_CONFIG, GENERATION_CONFIG):
        configs.objects.pop(name, None)
    configs.objects.setdefault(TOKENIZER_CONFIG, {})
    files = {TOKENIZER: to_json(spec, pretty=True).encode()}
    return [path / name for name in write_folder(path, spec, configs, files, overwrite=overwrite)]


def write_folder(
    folder: Path,
    spec: Spec,
    configs: Configs,
    files: Mapping[str, bytes],
    *,
    overwrite: bool,
    earlier: Spec | None = None,
    notes: list[str] | None = None,
) -> list[str]:
    """Write `configs` and `files`, among them the spec's tokenizer.json, and give their names.

    Nothing in the folder is removed. What speaks of its old tokenizer is brought in step, or a
    `Refusal` is raised before anything is written. `earlier` is what the spec was edited from.
    """
    destination = Destination(folder, spec, earlier, [] if notes is None else notes)
    brought, kept = configs.side_files(), destination.configs(configs)
    joined = _joined(kept, brought)
    if destination.side_files.names:
        joined.list_added(spec, spec.added)
        name_class(joined, spec, destination.side_files)
    elif joined.objects.get(TOKENIZER_CONFIG) == {}:
        name_class(joined, spec)
    written = {
        name: data
        for name, data in joined.files().items()
        if name in brought.names or data != destination.side_files.data(name)
    }
    written |= {**destination.twins(files), **files}
    for name in written:
        check_free(folder / name, overwrite=overwrite)
    write_together(folder, written, TOKENIZER)
    return sorted(written)


def name_class(configs: Configs, spec: Spec, *others: SideFiles) -> None:
    """Name the generic class, which builds the spec's own pipeline."""
    config = configs.objects.setdefault(TOKENIZER_CONFIG, {})
    if not config and SPECIAL_TOKENS not in configs.objects:
        config |= tokenizer_config(spec)
    config["tokenizer_class"] = GENERIC_CLASS


def _joined(kept: Configs, brought: SideFiles) -> Configs:
    """Key by key, what is brought replaces what the folder has, whichever file says it."""
    joined, theirs = Configs(brought), kept.side_files()
    joined.objects = {
        name: kept.objects.get(name, {}) | joined.objects.get(name, {})
        for name in kept.objects | joined.objects
    }
    if not theirs.names:
        return joined
    for key in (f"{role}_token" for role in NAMES):
        role = brought.stated(key) or theirs.stated(key)
        for name in (TOKENIZER_CONFIG, SPECIAL_TOKENS) if role else ():
            if role and not ((now := joined.side_files().stated(key)) and now.value == role.value):
                joined.put(name, key, role.content().value)
    if kept.templates:  # These files would hide a template that a config brings.
        for name, template in brought.chat_templates().items():
            file = (
                CHAT_TEMPLATE if name == "default" else f"{TEMPLATE_FOLDER}/{Path(name).name}.jinja"
            )
            joined.templates.setdefault(file, template.value.encode())
    joined.templates = kept.templates | joined.templates
    return joined
