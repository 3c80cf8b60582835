"""The faults of side files: what is damaged, and what transformers 5.27.1 raises on."""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import partial

from lodestar._util.printable import show
from lodestar.checkpoint.auto_class import GENERIC, auto_class
from lodestar.checkpoint.class_options import ADDITIONAL, EXTRA, LISTED, MODEL_SPECIFIC, Options
from lodestar.checkpoint.families import FAMILIES, family_of
from lodestar.checkpoint.side_files import (
    ADDED_TOKENS,
    ROLES,
    SPECIAL_TOKENS,
    TOKENIZER,
    TOKENIZER_CONFIG,
    Setting,
    SideFiles,
)
from lodestar.errors import Refusal
from lodestar.spec import Spec
from lodestar.spec.pipeline import ADDED_FLAGS, is_byte_level

# Each key of tokenizer_config.json becomes an attribute, which may not hide a method.
METHODS = """
    add_special_tokens add_tokens apply_chat_template batch_decode clean_up_tokenization
    convert_added_tokens convert_ids_to_tokens convert_to_native_format convert_tokens_to_ids
    convert_tokens_to_string decode encode encode_message_with_chat_template from_pretrained
    get_added_vocab get_chat_template get_response_parser get_special_tokens_mask get_vocab
    num_special_tokens_to_add pad parse_response push_to_hub register_for_auto_class
    save_chat_templates save_pretrained save_vocabulary set_truncation_and_padding tokenize
    train_new_from_iterator update_post_processor
"""
_KINDS = {
    "add_prefix_space": bool,
    "chat_control_tokens": list,
    "do_lower_case": bool,
    "extra_ids": int,
    "split_special_tokens": bool,
    "strip_accents": bool,
    "tokenize_chinese_chars": bool,
    "trim_offsets": bool,
    MODEL_SPECIFIC: dict,
}
# What transformers goes through, so that not even null will do.
_CONTAINERS = {
    LISTED: (dict, "an object"),
    "auto_map": (dict | list, "an object"),
    "fast_tokenizer_files": (list, "a list"),
    "init_inputs": (list, "a list"),
    "model_input_names": (list, "a list"),
}

# The classes that hand a flag to `tokenizers` as it is, so that null raises.
_NEVER_NULL = {
    "add_prefix_space": ("CodeGen", "Deberta", "GPT2", "GPTNeoX", "Roberta", "Whisper"),
    "do_lower_case": ("Bert", "MPNet"),
    "tokenize_chinese_chars": ("Bert", "MPNet"),
}
# The roles that a class writes into a template's text, where a space, ":" or "$" has a meaning.
_IN_TEMPLATE = {
    **dict.fromkeys(("Bert", "Deberta", "DebertaV2", "XLNet"), ("cls", "sep")),
    "Camembert": ("bos", "eos"),
    "Whisper": ("eos",),
}


def config_faults(
    side_files: SideFiles, spec: Spec | None = None, file_name: str = TOKENIZER
) -> list[Refusal]:
    """Each file that is damaged, and each setting that keeps transformers from loading.

    Some settings fail only with certain vocabularies: `spec` is the one read from `file_name`.
    """
    checks: list[Callable[[], object]] = [
        *(partial(_check_file, side_files, name) for name in side_files.names),
        *(partial(_check_option, *each) for each in _options(side_files).items()),
        *(partial(side_files.declared, role) for role in ("bos", "eos", "pad")),
        partial(_check_tokens, side_files),
        partial(_check_sentinels, side_files),
        partial(_check_class, side_files),
        partial(_check_frame, side_files, file_name),
        *([partial(_check_vocabulary, side_files, spec, file_name)] if spec else []),
        side_files.chat_templates,
        side_files.vocab_size,
    ]
    faults: dict[tuple[str, str], Refusal] = {}
    for check in checks:
        try:
            check()
        except Refusal as refusal:
            faults.setdefault((refusal.source, refusal.where), refusal)
    return list(faults.values())


def _check_file(side_files: SideFiles, name: str) -> None:
    if not name.endswith(".json"):
        side_files.text(name)
        return
    side_files.config(name)
    is_unread = name in (SPECIAL_TOKENS, ADDED_TOKENS) and LISTED in _options(side_files)
    if not is_unread and (side_files.data(name) or b"").startswith(codecs.BOM_UTF8):
        reason = "it begins with a byte order mark (BOM), which transformers cannot read."
        raise Refusal("config-invalid", "", f"{reason} Save it without one.", name)


def _options(side_files: SideFiles) -> dict[str, Setting]:
    try:
        return Options(side_files).stated
    except Refusal:
        return {}


def _check_option(key: str, option: Setting) -> None:
    if key in METHODS.split():
        raise option.refusal(f"transformers raises on {key}, the name of a method. Remove the key.")
    if key in _KINDS:
        option.of_kind(_KINDS[key])
    if key in _CONTAINERS and not isinstance(option.value, _CONTAINERS[key][0]):
        raise option.wrong(_CONTAINERS[key][1])
    if key in ("padding_side", "truncation_side") and option.value not in ("left", "right"):
        raise option.wrong('"left" or "right"')
    if key in ("model_max_length", "max_len") and not isinstance(option.value, int | float | None):
        raise option.wrong("a number")


def _check_class(side_files: SideFiles) -> None:
    name, stated = auto_class(side_files).value, _options(side_files)
    for key, classes in _NEVER_NULL.items():
        if name in classes and key in stated and stated[key].value is None:
            raise stated[key].wrong("true or false")
    if name in FAMILIES.keys() - {GENERIC} and stated.get("init_inputs", Setting()).value:
        raise stated["init_inputs"].wrong("an empty list, which this class needs")


def _check_frame(side_files: SideFiles, file_name: str) -> None:
    if (family := family_of(side_files)) is None:
        return
    options = family.options(side_files)
    roles = list(_IN_TEMPLATE.get(auto_class(side_files).value, ()))
    if file_name != TOKENIZER:
        roles += [role for role in ("bos", "eos") if options.get(f"add_{role}_token").value]
    for role in roles:
        if (token := options.role(role)) and re.search(r"[ :]|^\$", token.content):
            raise options.get(f"{role}_token").refusal(
                f"transformers cannot put {show(token.content)} around a text, as it takes a "
                "space, a colon or an opening $ for syntax. Name another token."
            )


def _check_vocabulary(side_files: SideFiles, spec: Spec, file_name: str) -> None:
    name = auto_class(side_files)
    if name.value == "Albert":
        for text in map(FAMILIES["Albert"].options(side_files).text, ("cls", "sep")):
            if text not in spec.model.vocab:
                reason = f"ALBERT's class needs {show(text)} among the model's own pieces."
                raise name.refusal(f"{reason} Name others as cls_token and sep_token.")
    is_rank_file = file_name.endswith(".model") and is_byte_level(spec)
    for _, token in Options(side_files).get(EXTRA).entries() if is_rank_file else ():
        if isinstance(token.value, dict):
            raise token.wrong("a string, which transformers needs beside a rank file")


def _check_tokens(side_files: SideFiles) -> None:
    options = Options(side_files)
    for token in _token_objects(options):
        for flag in ADDED_FLAGS:
            if flag in token.value and not isinstance(token.value[flag], bool):
                raise token.at(flag).wrong("true or false")
    options.listed()
    options.roles()
    options.extras()
    merged = side_files.raw(EXTRA, SPECIAL_TOKENS) if _is_merged(options) else Setting()
    for _, token in merged.entries():
        if isinstance(token.value, dict) and "special" in token.value:
            raise token.at("special").refusal("transformers sets this flag itself. Remove it.")
    for token in _in_need_of_a_type(options):
        if isinstance(token.value, dict) and token.value.get("__type") != "AddedToken":
            found = f"transformers takes no bare object here, as for {show(token.content().value)}"
            raise token.refusal(f"{found}. Write the token as a string.")


def _is_merged(options: Options) -> bool:
    """Whether special_tokens_map.json adds to the list of special tokens."""
    return options.get(EXTRA).where.startswith(SPECIAL_TOKENS)


def _token_objects(options: Options) -> Iterator[Setting]:
    roles = (options.get(f"{role}_token") for role in ROLES)
    listed = (entry for _, entry in options.get(LISTED).of_kind(dict).entries())
    return (each for each in (*roles, *listed) if isinstance(each.value, dict))


def _in_need_of_a_type(options: Options) -> Iterator[Setting]:
    """Of special_tokens_map.json's objects, only those in the older list are left as they are."""
    if not _is_merged(options):
        extras = options.get(EXTRA if EXTRA in options.stated else ADDITIONAL)
        yield from (entry for _, entry in extras.entries())
    yield from options.model_specific.values()
    for role in ROLES:
        if (token := options.get(f"{role}_token")).where.startswith(TOKENIZER_CONFIG):
            yield token


def _check_sentinels(side_files: SideFiles) -> None:
    options = Options(side_files)
    if auto_class(side_files).value != "T5" or EXTRA in options.stated:
        return
    count = sum("<extra_id_" in token.content for token in options.extras())
    stated = options.get("extra_ids")
    if count and (100 if stated.value is None else stated.value) not in (0, count):
        raise stated.refusal(f"{count} sentinels are listed, and T5's class raises. Write {count}.")
