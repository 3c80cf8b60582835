"""A small tokenizer for each row of docs/equivalence.md, and the texts that tell them apart."""

from tests.support.charsmaps import precompiled
from tests.support.generator.models import BYTE_TOKENS
from tests.support.generator.steps import BEHAVIORS, kind

TEXTS = [
    "",
    "ab abc  cab ba-a--b- xy a_1²Ⅷ23!? b's\n",
    "  AB É e\u0301 a\u0315\u0301 ﬁａ İ ΑΣ 中あー1.я\x01\u200b\x85😀 ",
    "<s>a X  b aXb x <s> c",
    "a b c a b c a b",
]
SYMBOLS = ["?", "<s>", "</s>", "a", "b", "c", " ", "▁", "Ġ", "ab", "abc", "cab", "Ġa", "▁a"]
AFFIXED = ["##a", "##b", "##c", "a</w>", "b</w>", "c</w>", "ab</w>", "|", "."]
TOKENS = SYMBOLS + AFFIXED + BYTE_TOKENS
VOCAB = {token: at for at, token in enumerate(TOKENS)}
DECODED = [
    [VOCAB[token] for token in tokens]
    for tokens in (
        ["▁a", "▁a", "##b", "Ġa", "a</w>", "a", "a", "?", "a", "|", ".", "<0xC3>", "<0xA9>", "cab"],
        ["##a", "<0xC3>", "<s>", "b</w>"],
    )
]


def bpe(**options):
    fields = {"vocab": VOCAB, "merges": [["a", "b"], ["ab", "c"]], "unk_token": "?"} | options
    return {"model": kind("BPE", **fields)}


def wordpiece(prefix="##", most=100):
    options = {"continuing_subword_prefix": prefix, "max_input_chars_per_word": most}
    return {"model": kind("WordPiece", vocab=VOCAB, unk_token="?", **options), **SPACES}


def unigram(**options):
    vocab = [[token, -1.0 - len(token) / 4] for token in TOKENS]
    return {"model": kind("Unigram", vocab=vocab, **{"unk_id": 0} | options)}


def added(content="X", **flags):
    off = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    token = {"id": VOCAB.get(content, len(VOCAB)), "content": content} | off | flags
    return {"added_tokens": [token]}


def normalizer(name, **fields):
    return {"normalizer": kind(name, **fields)}


def bert(**on):
    off = dict.fromkeys(["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False)
    return normalizer("BertNormalizer", **off | on)


def pre_tokenizer(name, **fields):
    return {"pre_tokenizer": kind(name, **fields)}


def split(behavior="Isolated", invert=False, **pattern):
    return pre_tokenizer(
        "Split", pattern=pattern or {"String": "-"}, behavior=behavior, invert=invert
    )


def byte_level(**on):
    return kind("ByteLevel", **{"add_prefix_space": False, "trim_offsets": False} | on)


def metaspace(scheme="always", split=False, replacement="▁"):
    return kind("Metaspace", replacement=replacement, prepend_scheme=scheme, split=split)


def template(single="S A", pair="B:3 S:2 A:4"):
    def items(layout):
        parts = [item.partition(":") for item in layout.split()]
        return [
            {
                "Sequence" if name in "AB" else "SpecialToken": {
                    "id": name,
                    "type_id": int(number or 0),
                }
            }
            for name, _, number in parts
        ]

    special = {"S": {"id": "S", "ids": [1, 2], "tokens": ["<s>", "</s>"]}}
    return kind(
        "TemplateProcessing", single=items(single), pair=items(pair), special_tokens=special
    )


def processor(step):
    return {"post_processor": step, "pre_tokenizer": byte_level()}


def roberta(trim_offsets=False, add_prefix_space=False):
    options = {"trim_offsets": trim_offsets, "add_prefix_space": add_prefix_space}
    return processor(kind("RobertaProcessing", **ENDS, **options))


def decoder(name, **fields):
    return {"decoder": kind(name, **fields)}


def truncation(**options):
    defaults = {"max_length": 20, "stride": 0, "strategy": "LongestFirst", "direction": "Right"}
    return {"truncation": defaults | options}


def padding(**options):
    token = {"pad_id": 0, "pad_type_id": 0, "pad_token": "?"}
    return {"padding": {"strategy": "BatchLongest", "direction": "Right"} | token | options}


SPACES = pre_tokenizer("WhitespaceSplit")
ENDS = {"cls": ["<s>", 1], "sep": ["</s>", 2]}
CTC = {"pad_token": "?", "word_delimiter_token": "|"}
PLAIN_NORMALIZERS = ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt"]
PLAIN_CUTS = ["Whitespace", "WhitespaceSplit", "BertPreTokenizer", "UnicodeScripts"]

# Byte fallback keeps every character visible in the ids, whatever a step makes of it.
BASE = bpe(byte_fallback=True)

EXACT = {
    "BPE": bpe(unk_token=None),
    "BPE.unk_token": bpe(),
    "BPE.fuse_unk": bpe(fuse_unk=True),
    "BPE.byte_fallback": BASE,
    "BPE.ignore_merges": bpe(ignore_merges=True) | SPACES,
    "BPE.prefix": bpe(continuing_subword_prefix="##", merges=[["a", "##b"]], byte_fallback=True),
    "BPE.suffix": bpe(end_of_word_suffix="</w>", merges=[["a", "b</w>"]]) | SPACES,
    "BPE.repeated_merge": bpe(merges=["a b", "c ab", "ab c", "c ab"], byte_fallback=True),
    "BPE.dropout_1": bpe(dropout=1.0),
    "WordPiece": wordpiece(),
    "WordPiece.prefix": wordpiece(prefix=""),
    "WordPiece.max_chars": wordpiece(most=2),
    "WordLevel": {"model": kind("WordLevel", vocab=VOCAB, unk_token="?"), **SPACES},
    "Unigram": unigram(),
    "Unigram.byte_fallback": unigram(byte_fallback=True),
    "added": added(),
    **{f"added.{flag}": added(**{flag: True}) for flag in ("single_word", "lstrip", "rstrip")},
    "added.normalized": added(normalized=True) | normalizer("Lowercase"),
    "added.special": added("<s>", special=True),
    **{name: normalizer(name) for name in PLAIN_NORMALIZERS},
    "Strip.left": normalizer("Strip", strip_left=True, strip_right=False),
    "Strip.right": normalizer("Strip", strip_left=False, strip_right=True),
    "Prepend": normalizer("Prepend", prepend="▁"),
    "Replace.String": normalizer("Replace", pattern={"String": "ab"}, content="$1"),
    "Replace.Regex": normalizer("Replace", pattern={"Regex": r"\s+"}, content="▁"),
    "normalizer.ByteLevel": normalizer("ByteLevel") | SPACES | added(),
    "Bert.clean_text": bert(clean_text=True),
    "Bert.chinese": bert(handle_chinese_chars=True),
    "Bert.strip_accents": bert(strip_accents=True),
    "Bert.lowercase": bert(lowercase=True, strip_accents=None),
    "Precompiled": {"normalizer": precompiled()},
    "normalizer.Sequence": normalizer("Sequence", normalizers=[kind("NFKD"), kind("Lowercase")]),
    **{f"Split.{behavior}": split(behavior) for behavior in BEHAVIORS},
    "Split.invert": split("MergedWithNext", invert=True, String="b"),
    "Split.Regex": split(Regex=r"(?i:'s)|\p{L}+|\d{1,3}+|\s+(?!\S)"),
    "Split.backtracking": split(Regex=r"(.)\1|(?<=a)b"),
    "Split.empty_match": split(Regex="a*"),
    "ByteLevel": {"pre_tokenizer": byte_level(use_regex=False)},
    "ByteLevel.use_regex": {"pre_tokenizer": byte_level()},
    "ByteLevel.add_prefix_space": {"pre_tokenizer": byte_level(add_prefix_space=True)},
    **{
        f"Metaspace.{scheme}": {"pre_tokenizer": metaspace(scheme)} | added()
        for scheme in ("always", "first", "never")
    },
    "Metaspace.split": {"pre_tokenizer": metaspace(split=True, replacement="_")},
    **{name: pre_tokenizer(name) for name in PLAIN_CUTS},
    "Punctuation": pre_tokenizer("Punctuation"),
    "Punctuation.behavior": pre_tokenizer("Punctuation", behavior="MergedWithPrevious"),
    "Digits": pre_tokenizer("Digits", individual_digits=False),
    "Digits.individual": pre_tokenizer("Digits", individual_digits=True),
    "CharDelimiterSplit": pre_tokenizer("CharDelimiterSplit", delimiter="b"),
    "FixedLength": pre_tokenizer("FixedLength", length=3),
    "pre_tokenizer.Sequence": pre_tokenizer(
        "Sequence", pretokenizers=[kind("WhitespaceSplit"), metaspace()]
    ),
    "BertProcessing": processor(kind("BertProcessing", **ENDS)),
    "Roberta": roberta(),
    "Roberta.trim_offsets": roberta(trim_offsets=True),
    "Roberta.add_prefix_space": roberta(trim_offsets=True, add_prefix_space=True),
    "processor.trim_offsets": processor(byte_level(trim_offsets=True)),
    "processor.add_prefix_space": processor(byte_level(trim_offsets=True, add_prefix_space=True)),
    "TemplateProcessing": processor(template()),
    "processor.Sequence": processor(kind("Sequence", processors=[template(), byte_level()])),
    "decoder.ByteLevel": {"decoder": byte_level()},
    "ByteFallback": decoder("ByteFallback"),
    "Fuse": decoder("Fuse"),
    "decoder.Metaspace": {"decoder": metaspace()},
    "decoder.Metaspace.never": {"decoder": metaspace("never")},
    "decoder.WordPiece": decoder("WordPiece", prefix="##", cleanup=False),
    "decoder.WordPiece.cleanup": decoder("WordPiece", prefix="##", cleanup=True),
    "BPEDecoder": decoder("BPEDecoder", suffix="</w>"),
    "CTC": decoder("CTC", **CTC, cleanup=False),
    "CTC.cleanup": decoder("CTC", **CTC, cleanup=True),
    "decoder.Strip.start": decoder("Strip", content="#", start=1, stop=0),
    "decoder.Strip.stop": decoder("Strip", content=">", start=0, stop=1),
    "decoder.Replace": decoder("Replace", pattern={"Regex": "a+"}, content="_"),
    "decoder.Sequence": decoder("Sequence", decoders=[kind("ByteFallback"), metaspace()]),
    "LongestFirst": truncation(),
    "OnlyFirst": truncation(strategy="OnlyFirst"),
    "OnlySecond": truncation(strategy="OnlySecond"),
    "truncation.stride": truncation(stride=3) | {"post_processor": template()},
    "truncation.Left": truncation(direction="Left"),
    "BatchLongest": padding(),
    "Fixed": padding(strategy={"Fixed": 20}),
    "padding.Left": padding(direction="Left"),
    "pad_to_multiple_of": padding(pad_to_multiple_of=7),
    "pad_token": padding(pad_id=2, pad_type_id=3, pad_token="</s>"),
}

# By rule: something that the oracle loads and we do not, unless the rule is waived.
REFUSED = {
    "saved-dropout": bpe(dropout=0.1),
    "unk-not-in-vocab": unigram(unk_id=None),
    "byte-fallback-incomplete": bpe(byte_fallback=True, vocab={"?": 0}, merges=[])
    | decoder("ByteFallback"),
    "byte-fallback-decoder": BASE,
    "duplicate-id": bpe(vocab={"?": 0, "a": 0}, merges=[]),
    "duplicate-piece": {"model": kind("Unigram", vocab=[["?", 0.0], ["?", -1.0]], unk_id=0)},
    "added-token-id-conflict": added(id=9999),
    "added-token-empty": added(""),
    "added-token-ambiguous": normalizer("Lowercase")
    | {
        "added_tokens": added("a", normalized=True)["added_tokens"]
        + added("A", normalized=True)["added_tokens"]
    },
    "empty-match-edit": normalizer("Replace", pattern={"Regex": "^"}, content="-")
    | pre_tokenizer("ByteLevel", add_prefix_space=False, trim_offsets=True),
    "escape-declared-twice": {"pre_tokenizer": metaspace()}
    | normalizer(
        "Sequence",
        normalizers=[
            kind("Prepend", prepend="▁"),
            kind("Replace", pattern={"String": " "}, content="▁"),
        ],
    ),
    "nesting-too-deep": split(Regex="(" * 200 + "a" + ")" * 200),
    "fixed-length-zero": pre_tokenizer("FixedLength", length=0),
    "template-sequence-misused": processor(template(pair="A S")),
    "template-chain": processor(kind("Sequence", processors=[template("S A S"), template()])),
    "special-id-not-in-vocab": padding(pad_id=9999),
    "truncation-impossible": truncation(stride=20),
    "unknown-field": normalizer("NFC", extra=True),
}
