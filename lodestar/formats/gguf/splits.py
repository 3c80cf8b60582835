"""How llama.cpp cuts text for each name in `tokenizer.ggml.pre`: patterns applied in turn."""

from typing import NamedTuple

from lodestar.patterns import GPT2, LLAMA3, QWEN2


class Family(NamedTuple):
    """The patterns, and the defaults that come with the name."""

    patterns: tuple[str, ...]
    ignore_merges: bool = False
    add_bos: bool = False


_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_CONTRACTION = r"(?:'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD])"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_THREE_DIGITS = "[0-9][0-9][0-9]"
_BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
_QWEN35 = (
    rf"{_CONTRACTION}|{_LEAD}[\p{{L}}\p{{M}}]+|\p{{N}}| ?[^\s\p{{L}}\p{{M}}\p{{N}}]+[\r\n]*|"
    + _SPACES
)
_DEEPSEEK_CODER = (
    r"[\r\n]",
    r"\s?\p{L}+",
    r"\s?\p{P}+",
    r"[\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}&&\S]+",
    r"\p{N}",
)
_DEEPSEEK_V3 = (
    r"\p{N}{1,3}",
    r"[\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|"
    + _SPACES,
)


def _by_case(ending: str, digits: str) -> str:
    """o200k's shape as llama.cpp has it, where only ASCII letters have a case."""
    upper, lower = r"[\p{L}\p{M}&&[^a-z]]", r"[\p{L}\p{M}&&[^A-Z]]"
    words = f"{_LEAD}{upper}*{lower}+{ending}|{_LEAD}{upper}+{lower}*{ending}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


_NAMES = {
    "default": Family((r"[\p{P}$+<=>^~|]+", GPT2, r"\p{N}+", _THREE_DIGITS)),
    "gpt-2 phi-2 mpt olmo jais trillion gigachat mellum exaone4 roberta-bpe": Family((GPT2,)),
    "starcoder refact command-r smollm codeshell exaone minerva-7b": Family((r"\p{N}", GPT2)),
    "falcon": Family((r"[\p{P}$+<=>^~|`]+", GPT2, _THREE_DIGITS)),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 lfm2": Family((LLAMA3,), True, True),
    "dbrx smaug-bpe chatglm-bpe": Family((LLAMA3,)),
    "qwen2 deepseek-r1-qwen stablelm2 hunyuan megrez grok-2": Family((QWEN2,)),
    "qwen35": Family((_QWEN35,)),
    "deepseek-coder": Family(_DEEPSEEK_CODER),
    "deepseek-v3 hunyuan-dense": Family(_DEEPSEEK_V3),
    "bloom poro-chat gpt3-finnish": Family((_BLOOM,)),
    "viking": Family((_BLOOM, r"\p{N}")),
    "tekken": Family((_by_case("", r"\p{N}"),), True, True),
    "gpt-4o llama4 minimax-m2": Family((_by_case(f"{_CONTRACTION}?", r"\p{N}{1,3}"),)),
}
FAMILIES = {name: family for names, family in _NAMES.items() for name in names.split()}
