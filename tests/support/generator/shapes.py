"""The shapes of published tokenizers, for which the kernel has fast paths, slightly changed."""

from lodestar import patterns
from tests.support.charsmaps import precompiled
from tests.support.generator.steps import coin, kind, normalizer_step, pre_tokenizer_step

PLAIN_BPE = {
    "type": "BPE",
    "unk_token": None,
    "continuing_subword_prefix": None,
    "end_of_word_suffix": None,
    "byte_fallback": False,
}
FALLBACK_BPE = PLAIN_BPE | {"unk_token": "<unk>", "byte_fallback": True, "fuse_unk": True}
ESCAPE = kind("Replace", pattern={"String": " "}, content="▁")
UNESCAPE = [
    kind("Replace", pattern={"String": "▁"}, content=" "),
    kind("ByteFallback"),
    kind("Fuse"),
    kind("Strip", content=" ", start=1, stop=0),
]
T5_TABLE = precompiled()


def _bytes(use_regex, add_prefix_space=False):
    return kind(
        "ByteLevel", add_prefix_space=add_prefix_space, trim_offsets=True, use_regex=use_regex
    )


def _metaspace(scheme, split):
    return kind("Metaspace", replacement="▁", prepend_scheme=scheme, split=split)


def gpt2(rng):
    digits = [kind("Digits", individual_digits=coin(rng))] * coin(rng, 0.2)
    return [], [*digits, _bytes(True, coin(rng, 0.3))], [_bytes(True)], PLAIN_BPE


def split_then_bytes(rng):
    regex = rng.choice([patterns.LLAMA3, patterns.QWEN2, patterns.O200K])
    behavior, invert = rng.choice([("Isolated", False)] * 3 + [("Removed", True)])
    split = kind("Split", pattern={"Regex": regex}, behavior=behavior, invert=invert)
    return [kind("NFC")] * coin(rng, 0.3), [split, _bytes(False)], [_bytes(True)], PLAIN_BPE


def llama2(rng):
    return [*[kind("Prepend", prepend="▁")] * coin(rng, 0.8), ESCAPE], [], UNESCAPE, FALLBACK_BPE


def mistral(rng):
    scheme = rng.choice(["first", "first", "always", "never"])
    return [], [_metaspace(scheme, False)], UNESCAPE, FALLBACK_BPE


def bert(rng):
    options = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None}
    normalizer = kind("BertNormalizer", lowercase=coin(rng, 0.7), **options)
    decoder = kind("WordPiece", prefix="##", cleanup=True)
    model = {"type": "WordPiece", "continuing_subword_prefix": "##"}
    return [normalizer], [kind("BertPreTokenizer")], [decoder], model


def t5(rng):
    squeeze = [kind("Replace", pattern={"Regex": " {2,}"}, content=" ")] * coin(rng)
    pre_tokenizers = [*[kind("WhitespaceSplit")] * coin(rng), _metaspace("always", True)]
    return [T5_TABLE, *squeeze], pre_tokenizers, [_metaspace("always", True)], {"type": "Unigram"}


SHAPES = [gpt2, gpt2, split_then_bytes, split_then_bytes, llama2, llama2, mistral, bert, t5]


def _joined(steps, members):
    if len(steps) > 1:
        return kind("Sequence", **{members: steps})
    return steps[0] if steps else None


def realistic_steps(rng, fragments):
    """The three slots, and the model's options that go with them."""
    normalizers, pre_tokenizers, decoders, options = rng.choice(SHAPES)(rng)
    for steps, step in (normalizers, normalizer_step), (pre_tokenizers, pre_tokenizer_step):
        if coin(rng, 0.12):
            steps.insert(rng.randint(0, len(steps)), step(rng, fragments))
    slots = {
        "normalizer": _joined(normalizers, "normalizers"),
        "pre_tokenizer": _joined(pre_tokenizers, "pretokenizers"),
        "decoder": _joined(decoders, "decoders"),
    }
    return slots, {
        name: value for name, value in options.items() if name == "type" or coin(rng, 0.95)
    }
