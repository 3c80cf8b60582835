"""The one writer of a checkpoint folder: what it brings, joined with what the folder holds."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from lodestar._util.files import Content, PathLike, check_free, clear_litter, write_together
from lodestar.checkpoint.auto_class import GENERIC, auto_class
from lodestar.checkpoint.configs import Configs
from lodestar.checkpoint.destination import Destination, cuts_alike
from lodestar.checkpoint.families import FAMILIES, implied_roles, rebuilt_by_class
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
from lodestar.formats.tokenizer_json.migration import as_version_1
from lodestar.formats.tokenizer_json.writer import to_json
from lodestar.spec import Spec
from lodestar.spec.pipeline import stored_ids, token_ids

GENERIC_CLASS = "PreTrainedTokenizerFast"
_CLASS = "tokenizer_class"


def tokenizer_config(spec: Spec, side_files: SideFiles | None = None) -> dict[str, object]:
    """For a tokenizer that has no config: the generic class, and the customary roles."""
    config: dict[str, object] = {_CLASS: GENERIC_CLASS, "clean_up_tokenization_spaces": False}
    for role in NAMES:
        if token := token_for(spec, role, side_files):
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


@contextmanager
def temporary_checkpoint(tokenizer: bytes, side_files: SideFiles) -> Iterator[str]:
    """A folder of a tokenizer.json and the files beside it, less the model's own config."""
    with TemporaryDirectory() as folder:
        Path(folder, TOKENIZER).write_bytes(tokenizer)
        for name in set(side_files.names) - {MODEL_CONFIG}:
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(side_files.data(name) or b"")
        yield folder


def save_pretrained(
    spec: Spec,
    folder: PathLike,
    overwrite: bool,
    side_files: SideFiles,
    written: Spec | None = None,
) -> list[Path]:
    """Write a tokenizer with its own side files. The model's configs are not its to copy.

    It is written in version 1.0, which transformers reads, unless `written` is its form to write.
    """
    path, configs = check_target(folder, overwrite=overwrite), Configs(side_files)
    if spec.roles:
        for key, text in tokenizer_config(spec, side_files).items():
            if key.endswith("_token") and not side_files.stated(key):
                configs.put(TOKENIZER_CONFIG, key, text)
    spec = written or as_version_1(spec)
    configs.list_added(spec, spec.added)
    _state_implied_roles(configs, spec)
    config = configs.objects.setdefault(TOKENIZER_CONFIG, {})
    if (name := auto_class(side_files).value) in FAMILIES and not config.get(_CLASS):
        config[_CLASS] = GENERIC_CLASS if name == GENERIC else f"{name}Tokenizer"
    for file in (MODEL_CONFIG, GENERATION_CONFIG):
        configs.objects.pop(file, None)
    files = {TOKENIZER: to_json(spec, pretty=True).encode()}
    guesses = not {TOKENIZER_CONFIG, SPECIAL_TOKENS} & set(side_files.names)
    names = write_folder(path, spec, configs, files, overwrite=overwrite, guess_roles=guesses)
    return [path / name for name in names]


def write_folder(
    folder: Path,
    spec: Spec,
    configs: Configs,
    files: Mapping[str, Content],
    *,
    overwrite: bool,
    earlier: Spec | None = None,
    keep_class: bool = False,
    guess_roles: bool = False,
    notes: list[str] | None = None,
) -> list[str]:
    """Write `configs` and `files`, among them the spec's tokenizer.json, and give their names.

    Nothing in the folder is removed. What speaks of its old tokenizer is brought in step, or a
    `Refusal` is raised before anything is written. `earlier` is what the spec was edited from.
    With `keep_class`, the class of `configs` is taken on trust. With `guess_roles`, a folder that
    would have no roles gets the customary ones.
    """
    destination = Destination(folder, spec, earlier, [] if notes is None else notes)
    brought, kept = configs.side_files(), destination.configs(configs)
    joined = _joined(kept, brought)
    joined.objects.get(TOKENIZER_CONFIG, {}).pop("fast_tokenizer_files", None)
    if kept.objects:
        joined.list_added(spec, spec.added)
    is_trusted = keep_class and _same_class(spec, brought, joined.side_files())
    if joined.objects and not is_trusted:
        _settle_class(joined, spec, destination)
        _state_frame(joined, spec)
    if guess_roles:
        _guess_roles(joined, spec)
    written: dict[str, Content] = {
        name: data
        for name, data in joined.files().items()
        if name in brought.names or data != destination.side_files.data(name)
    }
    written |= {**destination.twins(files), **files}
    for name in written:
        check_free(folder / name, overwrite=overwrite)
    write_together(folder, written, TOKENIZER)
    return sorted(written)


def _same_class(spec: Spec, one: SideFiles, other: SideFiles) -> bool:
    is_named_alike = auto_class(one).value == auto_class(other).value
    return one == other or (
        is_named_alike and rebuilt_by_class(spec, one) == rebuilt_by_class(spec, other)
    )


def _settle_class(configs: Configs, spec: Spec, destination: Destination) -> None:
    """A model's own class rebuilds the pipeline its own way, so it stays only if that is alike."""
    side_files = configs.side_files()
    name, stays = auto_class(side_files), destination.has_pipeline()
    if name.value and name.value not in FAMILIES:
        fits = stays and name.value == auto_class(destination.side_files).value
    else:
        fits = class_fits(spec, side_files)
    if fits:
        return
    name_generic_class(configs, spec)
    if auto_class(configs.side_files()).value != GENERIC and not stays:
        raise name.refusal(
            f"for this type of model AutoTokenizer builds {name.value}Tokenizer, which would give "
            "other ids than the new tokenizer. Write to a folder without this file."
        )


def class_fits(spec: Spec, side_files: SideFiles) -> bool:
    """Whether the configs' class is known to build this very pipeline, and to add no token."""
    rebuilt = rebuilt_by_class(spec, side_files)
    lacks_roles = not set(implied_roles(side_files).values()) <= token_ids(spec).keys()
    return rebuilt is not None and cuts_alike(rebuilt, spec) and not lacks_roles


def name_generic_class(configs: Configs, spec: Spec) -> None:
    """Name the class that runs tokenizer.json as it is, with the roles that the old one implied."""
    _state_implied_roles(configs, spec)
    configs.put(TOKENIZER_CONFIG, _CLASS, GENERIC_CLASS)
    code = configs.objects[TOKENIZER_CONFIG].pop("auto_map", None)
    if isinstance(code, dict) and (
        others := {k: v for k, v in code.items() if k != "AutoTokenizer"}
    ):
        configs.put(TOKENIZER_CONFIG, "auto_map", others)


def _state_implied_roles(configs: Configs, spec: Spec) -> None:
    ids = token_ids(spec)
    for key, text in implied_roles(configs.side_files()).items():
        if text in ids:
            configs.put(TOKENIZER_CONFIG, key, text)


def _state_frame(configs: Configs, spec: Spec) -> None:
    """transformers 4 rebuilds the post-processor from these two flags."""
    side_files, config = configs.side_files(), configs.objects.get(TOKENIZER_CONFIG, {})
    framing = {token for _, token, _ in stored_ids(replace(spec, padding=None))}
    ends = {f"add_{role}_token": side_files.named(role).value for role in ("bos", "eos")}
    if len(set(ends.values())) > 1:
        config |= {key: token in framing for key, token in ends.items() if key in config}


def _guess_roles(configs: Configs, spec: Spec) -> None:
    side_files, config = configs.side_files(), configs.objects[TOKENIZER_CONFIG]
    if implied_roles(side_files) or any(side_files.stated(f"{role}_token") for role in NAMES):
        return
    config |= {k: v for k, v in tokenizer_config(spec, side_files).items() if k not in config}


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
        if role := brought.stated(key) or theirs.stated(key):
            # Which of the two files counts depends on the other keys of the first.
            now = joined.side_files().stated(key)
            if now is None or now.value != role.value:
                file = now.where.partition("#")[0] if now else TOKENIZER_CONFIG
                joined.put(file, key, role.content().value)
    if kept.templates:  # These files would hide a template that a config brings.
        for name, template in brought.chat_templates().items():
            file = (
                CHAT_TEMPLATE if name == "default" else f"{TEMPLATE_FOLDER}/{Path(name).name}.jinja"
            )
            joined.templates.setdefault(file, template.value.encode())
    joined.templates = kept.templates | joined.templates
    return joined
