"""Random chains of decoders, over a vocabulary that each of them has something to do with."""

from hypothesis import strategies as st

from tests.support.letters import BYTE_LEVEL, added, bpe_file

WORDS = [
    *["a", "b", "ab", "", " ", "x", "xxax", "▁", "▁a", "▁▁a▁b", "##", "##b", "a</w>", "</w>b</w>"],
    *[
        ".",
        " ' ",
        "'s",
        "do not",
        "|",
        "_",
        "a_",
        "Ġa",
        "Ġ a",
        "Ã",
        "©",
        "é",
        "â",
        "Ĥ",
        "¬",
        "\ufffd",
    ],
]
CHARACTERS = [
    ["<0x61>"],
    ["<0x20>"],
    ["<0x+A>"],
    ["<0xC3>", "<0xa9>"],
    ["<0xE2>", "<0x96>", "<0x81>"],
]
BYTES = [*(byte for character in CHARACTERS for byte in character), "<0xFF>"]


def chain_file(decoder):
    file = bpe_file([*WORDS, *BYTES], decoder=decoder, normalizer={"type": "Lowercase"})
    size = len(file["model"]["vocab"])
    file["added_tokens"] += [
        added(size, "XY", normalized=True),
        added(size + 1, "ü", special=False),
    ]
    return file


def _step(kind, **options):
    choices = {name: st.sampled_from(values) for name, values in options.items()}
    return st.fixed_dictionaries({"type": st.just(kind), **choices})


_FLAG = [True, False]
_PATTERNS = [{"String": text} for text in ("▁", "ab", "aa", "a b", "")] + [
    {"Regex": text} for text in ("^ ", "a*", "b$", " +")
]
_steps = st.one_of(
    st.just(BYTE_LEVEL),
    _step("ByteFallback"),
    _step("Fuse"),
    _step("Strip", content=[" ", "x"], start=[0, 1, 2], stop=[0, 0, 1, 2]),
    _step("Replace", pattern=_PATTERNS, content=[" ", "", "ab"]),
    _step("Metaspace", replacement=["▁"], prepend_scheme=["always", "first", "never"]),
    _step("WordPiece", prefix=["##", ""], cleanup=_FLAG),
    _step("BPEDecoder", suffix=["</w>", "a", ""]),
    _step("CTC", pad_token=["_", ""], word_delimiter_token=["|", ""], cleanup=_FLAG),
)
decoders = st.one_of(
    st.lists(_steps, max_size=4).map(lambda steps: {"type": "Sequence", "decoders": steps}),
    st.lists(_steps, min_size=2, max_size=3).map(
        lambda steps: {"type": "Sequence", "decoders": steps}
    ),
    _steps | st.none(),
)
