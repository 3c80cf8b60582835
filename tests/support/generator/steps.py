"""Random normalizers, pre-tokenizers and decoders, as tokenizer.json has them."""

from lodestar import patterns
from tests.support.charsmaps import RULES, precompiled

BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
SPLIT_PATTERNS = [patterns.GPT2, patterns.LLAMA3, patterns.QWEN2, patterns.O200K]
REGEXES = [
    r"\s+", r" {2,}", r"\s", r"\w+", r"\W", r"\d{1,3}", r"\p{L}+", r"\p{N}", r"\p{P}+", r"\p{M}",
    r"[^\s\p{L}]+", r"\s+(?!\S)", r"\s+$", r"^\s+", r"\A.", r".\z", r".", r"..", r"(?m:.{3})",
    r"a|ab", r"ab|a", r"a+?", r"(?i:ab|s)", r"[a-c]++", r"\ba", r"(?<=a)b", r"(?<!\s)\s", r"(.)\1",
    r"[\p{Han}\p{Hiragana}]+", r"\p{Lu}\p{Ll}*", r"[[:punct:]]", r"(?<=a)", r"(?<=\S)b*",
]  # fmt: skip
EMPTY_MATCHING = ["", "a*", r"\s*", "|a", "^", "$", r"\b", "(?=a)", "b?", r"\d*+"]


def coin(rng, chance=0.5):
    return rng.random() < chance


def kind(name, **fields):
    return {"type": name, **fields}


def flags(rng, *names):
    return {name: coin(rng) for name in names}


def nested(rng, step, members, depth=0):
    """One step, or a Sequence of them, which may be empty or hold Sequences."""
    if depth > 2 or coin(rng, 0.85 if depth else 0.45):
        return step()
    count = rng.choice([0, 1, 2, 2, 2, 3, 3, 4])
    return kind(
        "Sequence", **{members: [nested(rng, step, members, depth + 1) for _ in range(count)]}
    )


def pattern(rng, fragments, empty_chance):
    if coin(rng, empty_chance):
        return {"Regex": rng.choice(EMPTY_MATCHING)} if coin(rng, 0.9) else {"String": ""}
    if coin(rng, 0.35):
        return {"String": rng.choice([" ", *fragments])}
    return {"Regex": rng.choice(SPLIT_PATTERNS if coin(rng, 0.1) else REGEXES)}


def replace(rng, fragments, empty_chance):
    content = rng.choice(["", " ", "▁", "XY", "$1", r"\0", rng.choice(fragments)])
    return kind("Replace", pattern=pattern(rng, fragments, empty_chance), content=content)


def byte_level(rng):
    return kind("ByteLevel", **flags(rng, "add_prefix_space", "trim_offsets", "use_regex"))


def metaspace(rng):
    return kind(
        "Metaspace",
        replacement=rng.choice("▁▁▁▁_ a😀"),
        prepend_scheme=rng.choice(["always", "first", "never"]),
        split=coin(rng),
    )


def bert_normalizer(rng):
    options = flags(rng, "clean_text", "handle_chinese_chars", "lowercase")
    return kind("BertNormalizer", strip_accents=rng.choice([None, True, False]), **options)


def random_charsmap(rng, fragments):
    rules = dict(rng.sample(sorted(RULES.items()), 6))
    for key in rng.sample(fragments, 3):
        if "\0" not in key:
            rules[key[: rng.randint(1, 2)]] = rng.choice(["", "", " ", "q", "xyz", "é\u0301"])
    return precompiled(rules)


def normalizer_step(rng, fragments):
    makers = [
        lambda: kind(rng.choice(["NFC", "NFD", "NFKC", "NFKD"])),
        lambda: kind(rng.choice(["NFC", "NFKC"])),
        lambda: kind("Lowercase"),
        lambda: kind(rng.choice(["StripAccents", "Nmt", "ByteLevel"])),
        lambda: kind("Strip", **flags(rng, "strip_left", "strip_right")),
        lambda: kind("Prepend", prepend=rng.choice(["▁", " ", "zé", rng.choice(fragments)])),
        lambda: replace(rng, fragments, 0.06),
        lambda: replace(rng, fragments, 0.06),
        lambda: bert_normalizer(rng),
        lambda: random_charsmap(rng, fragments),
    ]
    return rng.choice(makers)()


def split(rng, fragments):
    found = pattern(rng, fragments, 0.15)
    return kind("Split", pattern=found, behavior=rng.choice(BEHAVIORS), invert=coin(rng, 0.3))


def pre_tokenizer_step(rng, fragments):
    plain = ["Whitespace", "WhitespaceSplit", "BertPreTokenizer", "UnicodeScripts"]
    makers = [
        *[lambda: split(rng, fragments)] * 3,
        *[lambda: byte_level(rng), lambda: metaspace(rng), lambda: kind(rng.choice(plain))] * 2,
        lambda: kind("Punctuation", behavior=rng.choice(BEHAVIORS)),
        lambda: kind("Digits", individual_digits=coin(rng)),
        lambda: kind("CharDelimiterSplit", delimiter=rng.choice(fragments)[0]),
        lambda: kind("FixedLength", length=rng.choice([1, 2, 3, 5, 40])),
    ]
    return rng.choice(makers)()


def decoder_step(rng, fragments):
    pad, delimiter = rng.choice(["<pad>", "_", "a", ""]), rng.choice(["|", "▁", "b", ""])
    cuts = {"start": rng.randint(0, 2), "stop": rng.choice([0, 0, 1, 2])}
    makers = [
        lambda: byte_level(rng),
        lambda: metaspace(rng),
        lambda: replace(rng, fragments, 0.15),
        lambda: kind("ByteFallback"),
        lambda: kind("Fuse"),
        lambda: kind("Strip", content=rng.choice(" ▁a"), **cuts),
        lambda: kind("WordPiece", prefix=rng.choice(["##", "##", "a", ""]), cleanup=coin(rng)),
        lambda: kind("BPEDecoder", suffix=rng.choice(["</w>", "</w>", "a", ""])),
        lambda: kind("CTC", pad_token=pad, word_delimiter_token=delimiter, cleanup=coin(rng)),
    ]
    return rng.choice(makers)()


def random_steps(rng, fragments):
    """The three slots, each of which may be empty."""
    slots = {
        "normalizer": (normalizer_step, "normalizers", 0.75),
        "pre_tokenizer": (pre_tokenizer_step, "pretokenizers", 0.85),
        "decoder": (decoder_step, "decoders", 0.85),
    }
    return {
        slot: nested(rng, lambda step=step: step(rng, fragments), members) if coin(rng, p) else None
        for slot, (step, members, p) in slots.items()
    }
