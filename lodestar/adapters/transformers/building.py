"""`to_transformers`: from a source to one transformers tokenizer that runs on lodestar."""

import codecs
import inspect
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer
from transformers.tokenization_utils_tokenizers import TokenizersBackend

from lodestar.adapters.transformers import patching
from lodestar.adapters.transformers.backend import Backend
from lodestar.adapters.transformers.mirror import Policy
from lodestar.adapters.transformers.own_model import OwnModelBackend, host_file
from lodestar.checkpoint.auto_class import auto_class
from lodestar.checkpoint.config_faults import config_faults
from lodestar.checkpoint.locating import Source, locate
from lodestar.checkpoint.roles import NAMES, token_for
from lodestar.checkpoint.saving import temporary_checkpoint
from lodestar.checkpoint.side_files import MODEL_CONFIG, TOKENIZER, SideFiles
from lodestar.formats.refusals import waivers
from lodestar.formats.tokenizer_json.migration import as_version_1
from lodestar.limits import Limits
from lodestar.loading import load
from lodestar.spec.models import own_format_of
from lodestar.tokenizer import Tokenizer

_LOADING = tuple(inspect.signature(load).parameters)[1:]
_LATER_VERSION = re.compile(rb'"version"\s*:\s*"(?!1\.0")')
_ENDS = ("bos", "eos")
_PLACES = ("revision", "subfolder")
# These tell transformers how to reach a checkpoint or which class to take.
_OF_CHECKPOINTS = """
    cache_dir config force_download gguf_file local_files_only proxies token tokenizer_type
    trust_remote_code
"""
# Every class takes these, and a token for any role.
_OF_ALL_CLASSES = """
    add_bos_token add_eos_token added_tokens_decoder additional_special_tokens chat_control_tokens
    chat_template clean_up_tokenization_spaces
    clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output extra_special_tokens
    fix_mistral_regex model_input_names model_max_length model_specific_special_tokens padding_side
    post_processor processor_class response_template sanitize_control_tokens split_special_tokens
    truncation_side use_fast verbose
"""


def build(source: Source | Tokenizer, options: dict[str, Any]) -> Any:
    """See `to_transformers`."""
    loading = {name: options.pop(name) for name in _LOADING if name in options}
    policy = Policy(
        limits=loading.get("limits", Limits()),
        allow=tuple(sorted(waivers(loading.get("allow", ())))),
        engine=loading.get("engine", "auto"),
    )
    if isinstance(source, Tokenizer):
        _refuse([name for name in (*_PLACES, "recipe") if loading.get(name)], "a loaded Tokenizer")
        if source.engine == "reference" and "engine" not in loading:
            policy = replace(policy, engine="reference")
        return _of_tokenizer(source, options, replace(policy, allow=("saved-dropout",)))
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    if not (name and _is_checkpoint(name, loading, options)):
        return _of_tokenizer(load(source, **loading), options, policy, name)
    places = {place: loading[place] for place in _PLACES if loading.get(place)}
    with _building():
        folder = str(Path(name).expanduser()) if name.startswith("~") else name
        made = AutoTokenizer.from_pretrained(folder, **places, **options)
    if not isinstance(made, TokenizersBackend):
        raise ValueError(f"{name} has a {type(made).__name__}, which has no pipeline to run")
    _check_options(made, {k: v for k, v in options.items() if k not in _OF_CHECKPOINTS.split()})
    return _attached(made, policy)


def _attached(made: Any, policy: Policy) -> Any:
    held = made._tokenizer
    kind = OwnModelBackend if policy.own_model else Backend
    made._tokenizer = kind(held.host if isinstance(held, Backend) else held, policy)
    made._tokenizer.mirror.check()
    return made


def _is_checkpoint(source: str, loading: dict[str, Any], options: dict[str, Any]) -> bool:
    """Whether it is a folder or a hub id, with configs and files that transformers reads."""
    if loading.get("recipe") is not None:
        return False
    if options.keys() & _OF_CHECKPOINTS.split():
        return not (Path(source).expanduser().is_file() or source.startswith("builtin:"))
    located = locate(source, **{k: v for k, v in loading.items() if k in (*_PLACES, "limits")})
    if not (located.is_whole and located.side_files.names):
        return False
    _check_configs(located.side_files)
    if located.file_name == TOKENIZER:
        return not (located.data.startswith(codecs.BOM_UTF8) or _LATER_VERSION.search(located.data))
    return bool(auto_class(located.side_files).value) and not located.file_name.endswith(".gguf")


def _of_tokenizer(
    tokenizer: Tokenizer, options: dict[str, Any], policy: Policy, name: str = ""
) -> Any:
    """transformers' generic class over this very pipeline, with what a model's class would add."""
    _check_configs(tokenizer.side_files)
    # transformers would write a new template from these two, and lose the rest of the file's.
    ends = {end: options.pop(name) for end in _ENDS if (name := f"add_{end}_token") in options}
    for end, wanted in ends.items():
        named = wanted and options.get(f"{end}_token")
        changes: dict[str, Any] = {f"add_{end}": str(named) if named else wanted}
        tokenizer = tokenizer.with_options(**changes)
    options = {k: v for k, v in options.items() if v or k not in _OF_CHECKPOINTS.split()}
    spec, side_files = tokenizer.spec, tokenizer.side_files
    implied: dict[str, Any] = {}
    for role in NAMES:
        if not side_files.stated(f"{role}_token") and (token := token_for(spec, role, side_files)):
            implied[f"{role}_token"] = token.content
    if _has_segments(side_files) and not side_files.stated("model_input_names"):
        implied["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]
    # transformers reads its settings only from a folder.
    with temporary_checkpoint(host_file(as_version_1(spec)), side_files) as folder, _building():
        made = TokenizersBackend.from_pretrained(folder, **implied | options)
    made.name_or_path = made.init_kwargs["name_or_path"] = name
    for end, wanted in ends.items():
        setattr(made, f"_add_{end}_token", bool(wanted))
    _check_options(made, options)
    if own_format_of(spec.model):
        policy = replace(policy, strict=True, own_model=spec.model)
    return _attached(made, policy)


def _has_segments(side_files: SideFiles) -> bool:
    """Whether the model tells a pair's two texts apart by their type ids, as BERT does."""
    segments = side_files.config(MODEL_CONFIG).get("type_vocab_size")
    return isinstance(segments, int) and segments > 1


def _check_configs(side_files: SideFiles) -> None:
    if faults := config_faults(side_files):
        raise faults[0]


@contextmanager
def _building() -> Iterator[None]:
    try:
        with patching.loading():
            yield
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"transformers cannot load these settings: {error}") from error


def _check_options(made: Any, options: dict[str, Any]) -> None:
    """transformers takes any keyword in silence, and some that it knows do not always apply."""
    if "special_as_text" in options:
        raise ValueError("special_as_text is no option of transformers: use split_special_tokens")
    taken = _OF_ALL_CLASSES.split() + list(made.SPECIAL_TOKENS_ATTRIBUTES)
    for kind in type(made).__mro__:
        taken += inspect.signature(vars(kind).get("__init__", object.__init__)).parameters
    idle = [name for name in options if name not in taken]
    holders = {"add_bos_token": made, "add_eos_token": made, "fix_mistral_regex": made._tokenizer}
    idle += [
        name
        for name, holder in holders.items()
        if options.get(name) and not getattr(holder, name, False)
    ]
    _refuse(idle, f"this {type(made).__name__}")


def _refuse(options: list[str], what: str) -> None:
    if options:
        raise ValueError(f"{', '.join(options)} would have no effect on {what}. Leave it out.")
