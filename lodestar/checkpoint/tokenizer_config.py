"""The recipe that a tokenizer_config.json states, for a vocab.txt or a vocab.json beside it."""

from typing import Any

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.json_text import parse_json
from lodestar.formats.recipe import Recipe
from lodestar.formats.tokenizer_json.components import Block
from lodestar.formats.tokenizer_json.structure import wrong_type
from lodestar.limits import Limits
from lodestar.spec.pipeline import ADDED_FLAGS

_BERT = ("Bert", "DistilBert", "Electra", "MobileBert")
_GPT2 = ("GPT2", "Roberta", "Bart", "Longformer")


def stated_recipe(data: bytes, limits: Limits) -> Recipe | None:
    """The splitting of the class that the file names, if it names one, and its added tokens."""
    config, _ = parse_json(data, limits)
    if not isinstance(config, dict):
        raise wrong_type(config, "object")
    name = config.get("tokenizer_class", "Bert" if "do_lower_case" in config else None)
    if name is None:
        return None
    family, added = str(name).removesuffix("Fast").removesuffix("Tokenizer"), _added(config)
    if family in _BERT and config.get("do_basic_tokenize", True):
        return Recipe("bert-uncased", normalizer=_bert_normalizer(config), added_tokens=added)
    if family in _GPT2:
        prefix = config.get("add_prefix_space", False)
        cutting = {"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": True}
        return Recipe(pre_tokenizer=cutting, added_tokens=added)
    if family == "Qwen2":
        return Recipe("qwen2", normalizer={"type": "NFC"}, added_tokens=added)
    reason = f"how {show(name)} cuts text is not known. State it with --pattern or --recipe."
    raise Refusal("no-recipe", "/tokenizer_class", reason)


def _bert_normalizer(config: dict[str, Any]) -> Block:
    return {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": config.get("tokenize_chinese_chars", True),
        "strip_accents": config.get("strip_accents"),
        "lowercase": config.get("do_lower_case", True),
    }


def _added(config: dict[str, Any]) -> list[Block]:
    entries = config.get("added_tokens_decoder") or {}
    try:
        return [
            {"id": int(key), "content": entry["content"]}
            | {flag: entry.get(flag, False) for flag in ADDED_FLAGS}
            for key, entry in entries.items()
        ]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise wrong_type(entries, "an object from id to token", "added_tokens_decoder") from None
