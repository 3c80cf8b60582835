"""How llama.cpp cuts text for each name in `tokenizer.ggml.pre`: patterns applied in turn."""

from typing import NamedTuple

from lodestar.patterns import GPT2, LLAMA3, QWEN2


class Preset(NamedTuple):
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
_SEED_CODER = rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+|{_SPACES}"
_EXAONE_MOE = (
    rf"{_CONTRACTION}|{_LEAD}\p{{L}}(?:[\p{{L}}\p{{M}}]| \p{{L}})*|\p{{N}}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n/]?|\s*[\r\n]|\s+(?!\S)|\s+"
)
_NOT_WORDS = r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
_JAIS2 = (
    rf"{_CONTRACTION}|{_LEAD}\p{{L}}+|{_NOT_WORDS}|\s*[\r\n]+|"
    + "".join(rf"\s{{{2**power}}}(?!\S)|" for power in range(9, 1, -1))
    + r"\s{1,2}(?!\S)|\s"
)
_HAN = (
    r"\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}"
    r"\x{20000}-\x{2A6DF}\x{2A700}-\x{2EBEF}\x{2F800}-\x{2FA1F}"
)
_KIMI = rf"[{_HAN}]+|{_LEAD}[\p{{L}}&&[^{_HAN}]]+{_CONTRACTION}?|{_NOT_WORDS}|{_SPACES}"
_YOUTU = (
    r"[\x{AC00}-\x{D7A3}\x{3131}-\x{318E}]+|[！…“”‘’—：；，\x{3001}-\x{303F}\x{FE30}-\x{FE4F}]+"
    r"|[\x{3105}-\x{312F}]+|[\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]+",
    # llama.cpp takes each class of letters in this pattern, such as Lu, for all letters.
    rf"{_LEAD}[\p{{L}}\p{{M}}]+{_CONTRACTION}?|\p{{N}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}",
)
_CHAMELEON = (
    "<sentinel:[0-9]+>",
    "IMGIMG[A-I]{1,4}Z",
    r"[\t\n]| {4}| {2}",
    r"\p{N}",
    r"[\p{P}!-/:-@\[-`{-~]",
    GPT2,
)
# The cased letters that deepseek-llm's list of them leaves out.
_UNLISTED = (
    r"\x{560}-\x{588}\x{10C7}-\x{10FF}\x{1C80}-\x{1C8A}\x{2D00}-\x{2D2D}"
    r"\x{A790}-\x{AB68}\x{10570}-\x{105BC}\x{10D50}-\x{10D85}\x{16E40}-\x{1DF2A}"
)
_DEEPSEEK_LLM = (
    r"[\r\n]",
    rf"\s?[\p{{Lu}}\p{{Ll}}\p{{Lt}}&&[^{_UNLISTED}]]+",
    r"\s?[!-/:-~！-／：-～‘-‟、。]+",
    r"\s+\z",
    r"[\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}&&\S]+",
    r"\p{N}+",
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
# The text up to a number's first group of digits, then each later group of three.
_THOUSANDS = r"\P{N}*+\p{N}{1,3}(?=(?:\p{N}{3})*+(?!\p{N}))|\P{N}+"
_AFMOE = (
    _THOUSANDS,
    r"[\x{E40}-\x{EFF}\x{1000}-\x{109F}\x{1100}-\x{11FF}\x{1780}-\x{17FF}\x{2F00}-\x{2FDF}"
    r"\x{3040}-\x{30FF}\x{3400}-\x{4DBF}\x{4E00}-\x{FAFF}\x{FF65}-\x{FF9F}]+",
    _DEEPSEEK_V3[-1],
)


def _by_case(ending: str, digits: str) -> str:
    """o200k's shape as llama.cpp has it, where only ASCII letters have a case."""
    upper, lower = r"[\p{L}\p{M}&&[^a-z]]", r"[\p{L}\p{M}&&[^A-Z]]"
    words = f"{_LEAD}{upper}*{lower}+{ending}|{_LEAD}{upper}+{lower}*{ending}"
    return rf"{words}|{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"


_NAMES = {
    "default": Preset((r"[\p{P}$+<=>^~|]+", GPT2, r"\p{N}+", _THREE_DIGITS)),
    "gpt-2 phi-2 mpt olmo jais trillion gigachat mellum exaone4 roberta-bpe a.x-4.0": Preset(
        (GPT2,)
    ),
    "jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code": Preset((GPT2,)),
    "modern-bert granite-docling": Preset((GPT2,)),
    "starcoder refact command-r smollm codeshell exaone minerva-7b": Preset((r"\p{N}", GPT2)),
    "falcon": Preset((r"[\p{P}$+<=>^~|`]+", GPT2, _THREE_DIGITS)),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 lfm2": Preset((LLAMA3,), True, True),
    "pixtral midm-2.0 jina-v5-nano": Preset((LLAMA3,), True, True),
    "dbrx smaug-bpe chatglm-bpe glm4": Preset((LLAMA3,)),
    "qwen2 deepseek-r1-qwen stablelm2 hunyuan megrez grok-2 kormo f2llmv2 solar-open": Preset(
        (QWEN2,)
    ),
    "bailingmoe bailingmoe2 llada-moe": Preset((QWEN2,)),
    "qwen35": Preset((_QWEN35,)),
    "seed-coder": Preset((_SEED_CODER,)),
    "exaone-moe": Preset((_EXAONE_MOE,)),
    "jais-2": Preset((_JAIS2,)),
    "kimi-k2": Preset((_KIMI,)),
    "chameleon": Preset(_CHAMELEON, add_bos=True),
    "superbpe": Preset((r"\p{N}+", r"(?=(?:[0-9]{3})+(?![0-9]))")),
    "deepseek-llm": Preset(_DEEPSEEK_LLM),
    "deepseek-coder": Preset(_DEEPSEEK_CODER),
    "deepseek-v3 hunyuan-dense joyai-llm": Preset(_DEEPSEEK_V3),
    "bloom poro-chat gpt3-finnish": Preset((_BLOOM,)),
    "viking": Preset((_BLOOM, r"\p{N}")),
    "tekken": Preset((_by_case("", r"\p{N}"),), True, True),
    "gpt-4o llama4 minimax-m2 kanana2": Preset((_by_case(f"{_CONTRACTION}?", r"\p{N}{1,3}"),)),
    "tiny_aya": Preset((_THOUSANDS, _YOUTU[1].replace(r"|\p{N}|", r"|\p{N}{1,3}|"))),
    "afmoe": Preset(_AFMOE),
    "youtu": Preset(_YOUTU, ignore_merges=True),
}
FAMILIES = {name: family for names, family in _NAMES.items() for name in names.split()}
NOT_BYTE_LEVEL = ("gemma4", "sarvam-moe")
