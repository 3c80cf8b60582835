"""From a source to a transformers tokenizer, with the settings that its checkpoint states."""

import inspect
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lodestar.adapters.transformers.backend import Backend
from lodestar.adapters.transformers.tokenizer import LodestarTokenizer
from lodestar.checkpoint.config_faults import config_faults
from lodestar.checkpoint.roles import NAMES, token_for
from lodestar.checkpoint.side_files import MODEL_CONFIG, TOKENIZER, SideFiles
from lodestar.loading import Source, load
from lodestar.tokenizer import Tokenizer

_LOADING = tuple(inspect.signature(load).parameters)[1:]


def build(source: Source | Tokenizer, options: dict[str, Any]) -> LodestarTokenizer:
    """See `to_transformers`."""
    loading = {name: options.pop(name) for name in _LOADING if name in options}
    tokenizer = source if isinstance(source, Tokenizer) else load(source, **loading)
    spec, side_files = tokenizer.spec, tokenizer.side_files
    if faults := config_faults(side_files):
        raise faults[0]
    options["tokenizer_object"] = Backend(tokenizer, loading.get("limits"))
    made = _with_settings(side_files, options) if side_files.names else LodestarTokenizer(**options)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    made.name_or_path = made.init_kwargs["name_or_path"] = name
    # transformers leaves these to each model's own class, so a checkpoint need not state them.
    for role in NAMES:
        if f"{role}_token" not in made.init_kwargs and (token := token_for(spec, role, side_files)):
            setattr(made, f"{role}_token", token.content)
    if _has_segments(side_files) and "model_input_names" not in made.init_kwargs:
        made.model_input_names = ["input_ids", "token_type_ids", "attention_mask"]
        made.init_kwargs["model_input_names"] = made.model_input_names
    return made


def _with_settings(side_files: SideFiles, options: dict[str, Any]) -> LodestarTokenizer:
    """transformers reads its settings only from a folder, so it is given one."""
    with TemporaryDirectory() as folder:
        Path(folder, TOKENIZER).touch()
        for name in set(side_files.names) - {MODEL_CONFIG}:
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(side_files.data(name) or b"")
        try:
            made: LodestarTokenizer = LodestarTokenizer.from_pretrained(folder, **options)
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"transformers cannot load these settings: {error}") from error
    return made


def _has_segments(side_files: SideFiles) -> bool:
    """Whether the model tells a pair's two texts apart by their type ids, as BERT does."""
    segments = side_files.config(MODEL_CONFIG).get("type_vocab_size")
    return isinstance(segments, int) and segments > 1
