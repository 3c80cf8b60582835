"""From a source to a transformers tokenizer, with the settings that its checkpoint states."""

import inspect
import json
import os
from pathlib import Path
from typing import Any

from transformers.utils.hub import cached_file

from lodestar.adapters.transformers.backend import Backend
from lodestar.adapters.transformers.tokenizer import LodestarTokenizer
from lodestar.checkpoint.saving import tokenizer_config
from lodestar.checkpoint.sources import FILE_NAMES, is_hub_id
from lodestar.loading import Source, load
from lodestar.tokenizer import Tokenizer

_LOADING = tuple(inspect.signature(load).parameters)[1:]


def build(source: Source | Tokenizer, options: dict[str, Any]) -> LodestarTokenizer:
    """See `to_transformers`."""
    loading = {name: options.pop(name) for name in _LOADING if name in options}
    tokenizer = source if isinstance(source, Tokenizer) else load(source, **loading)
    options["tokenizer_object"] = Backend(tokenizer, loading.get("limits"))
    checkpoint = _checkpoint(source)
    if checkpoint is None:
        made = LodestarTokenizer(**options)
    else:
        place = {name: loading[name] for name in ("revision", "subfolder") if loading.get(name)}
        made = _with_settings(checkpoint, place, options)
    # transformers leaves these to each model's own class, so a checkpoint need not state them.
    for name, token in tokenizer_config(tokenizer.spec).items():
        if name.endswith("_token") and name not in made.init_kwargs:
            setattr(made, name, token)
    return made


def _checkpoint(source: object) -> str | None:
    """The hub id or the folder whose settings go with this source."""
    if not isinstance(source, str | os.PathLike):
        return None
    if isinstance(source, str) and source.startswith("builtin:"):
        return None
    if isinstance(source, str) and is_hub_id(source):
        return source
    path = Path(source).expanduser()
    if path.is_dir():
        return str(path)
    return str(path.parent) if path.name.lower() in FILE_NAMES else None


def _with_settings(
    checkpoint: str, place: dict[str, Any], options: dict[str, Any]
) -> LodestarTokenizer:
    try:
        made: LodestarTokenizer = LodestarTokenizer.from_pretrained(checkpoint, **place, **options)
        has_segments = _has_segments(checkpoint, place)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(
            f"{checkpoint}: transformers cannot read one of the JSON files beside the tokenizer: "
            f"{error}"
        ) from error
    if has_segments and "model_input_names" not in made.init_kwargs:
        made.model_input_names = ["input_ids", "token_type_ids", "attention_mask"]
        made.init_kwargs["model_input_names"] = made.model_input_names
    return made


def _has_segments(checkpoint: str, place: dict[str, Any]) -> bool:
    """Whether the model tells a pair's two texts apart by their type ids, as BERT does."""
    path = cached_file(
        checkpoint,
        "config.json",
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
        **place,
    )
    config = json.loads(Path(path).read_bytes()) if path else {}
    segments = config.get("type_vocab_size") if isinstance(config, dict) else None
    return isinstance(segments, int) and segments > 1
