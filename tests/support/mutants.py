"""Tiny tokenizer.json files of either version, each with one value spoilt in one way."""

import json

from tests.support.charsmaps import precompiled
from tests.support.documents import added

TEXTS = ["", "ab", " Ab, a  12 b? ", "<x>é中\nba<Y>", ("b a", "ab ab ab")]
TOKENS = ["?", "a", "b", "ab", " ", "▁", "1", "12", "c", "A", "#b", "#a", "b$", ",", "2"]
VOCAB = {token: at for at, token in enumerate(TOKENS)}
PLAIN = {"type": "BPE", "vocab": VOCAB, "merges": [["a", "b"], ["1", "2"]], "unk_token": "?"}
VALUES = [None, True, False, 0, 1, -1, 1.0, -0.0, 0.5, 300, 2**32, 2**60, 2**64]
VALUES += ["", "a", "a b", [], ["a"], [0], {}, {"a": 0}]
STRANGERS = {"x": 1, "type": "Sequence", "files": [], "merges": [], "String": "b", "seq": "A"}
STRANGERS |= {"ids": [1], "sep": ["b", 2], "Fixed": 9, "unk_token": "a", "byte_level": True}


def typed(kind, **fields):
    return {"type": kind, **fields}


def _blocks(version):
    """Each kind of each top-level field, with every field of its own in the oracle's order."""
    regex = {"Regex": "a+" if version == "1.0" else {"pattern": "a+", "syntax": "oniguruma"}}
    replace = typed("Replace", pattern={"String": "a"}, content="b")
    byte_level = typed("ByteLevel", add_prefix_space=True, trim_offsets=True, use_regex=False)
    marking = {"replacement": "▁", "add_prefix_space": True, "prepend_scheme": "first"}
    metaspace = typed("Metaspace", **marking, split=False, str_rep="▁")
    ends = {"sep": ["b", 2], "cls": ["a", 1]}
    first, second = ({"Sequence": {"id": name, "type_id": 1}} for name in "AB")
    template = typed(
        "TemplateProcessing",
        single=[{"SpecialToken": {"id": "s", "type_id": 1}}, first],
        pair=[first, second],
        special_tokens={"s": {"id": "s", "ids": [1], "tokens": ["a"]}},
    )
    cleaning = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": False}
    padding = {"direction": "Left", "pad_to_multiple_of": 2, "pad_id": 1, "pad_type_id": 1}
    options = {"dropout": 0.0, "fuse_unk": True, "byte_fallback": False, "ignore_merges": True}
    small = {"vocab": {"?": 0, "a": 1, "b": 2, "ab": 3, "#b": 4}, "unk_token": "?"}
    affixes = {"continuing_subword_prefix": "#", "end_of_word_suffix": "$"}
    pieces = {"vocab": [["?", 0.0], ["a", -1.5], ["b", -1]], "unk_id": 0, "byte_fallback": False}
    models = [
        typed("BPE", **small, merges=[["a", "b"]], **options),
        typed("BPE", **small, merges=["#version", "a #b"], **affixes),
        typed("WordPiece", **small, continuing_subword_prefix="#", max_input_chars_per_word=5),
        typed("WordLevel", **small),
        typed("Unigram", **pieces),
    ]
    blocks = {
        "version": [version],
        "added_tokens": [[added(15, "<x>"), added(16, "<Y>", normalized=True)]],
        "truncation": [
            {"direction": "Left", "max_length": 4, "strategy": "OnlyFirst", "stride": 1}
        ],
        "padding": [
            {"strategy": strategy, **padding, "pad_token": "a"}
            for strategy in ("BatchLongest", {"Fixed": 7})
        ],
        "normalizer": [
            *map(typed, ["NFD", "Lowercase", "StripAccents", "Nmt", "ByteLevel"]),
            typed("Strip", strip_left=True, strip_right=False),
            typed("Prepend", prepend="b"),
            replace,
            replace | {"pattern": regex},
            typed("BertNormalizer", **cleaning, lowercase=True),
            precompiled({"A": "b"}),
            typed("Sequence", normalizers=[typed("Lowercase"), replace]),
        ],
        "pre_tokenizer": [
            *map(typed, ["Whitespace", "WhitespaceSplit", "BertPreTokenizer", "UnicodeScripts"]),
            byte_level,
            metaspace,
            typed("Split", pattern=regex, behavior="Removed", invert=True),
            typed("Punctuation", behavior="Removed"),
            typed("Digits", individual_digits=True),
            typed("CharDelimiterSplit", delimiter="b"),
            typed("FixedLength", length=2),
            typed("Sequence", pretokenizers=[typed("WhitespaceSplit"), typed("Punctuation")]),
            typed("Sequence", pretokenizers=[typed("Sequence", pretokenizers=[]), byte_level]),
        ],
        "post_processor": [
            byte_level,
            typed("BertProcessing", **ends),
            typed("RobertaProcessing", **ends, trim_offsets=True, add_prefix_space=False),
            template,
            typed("Sequence", processors=[byte_level, typed("BertProcessing", **ends)]),
        ],
        "decoder": [
            *map(typed, ["Fuse", "ByteFallback"]),
            byte_level,
            metaspace,
            replace,
            typed("Strip", content="a", start=1, stop=0),
            typed("WordPiece", prefix="#", cleanup=True),
            typed("BPEDecoder", suffix="b"),
            typed("CTC", pad_token="?", word_delimiter_token="a", cleanup=True),
            typed("Sequence", decoders=[replace, typed("Fuse")]),
        ],
        "model": [*models, *({k: v for k, v in m.items() if k != "type"} for m in models)],
    }
    if version == "2.0":
        piece = typed("Metaspace", replacement="▁", prepend="first", whitespace_match="any_unicode")
        items = [{"seq": "A", "type_id": 1}, {"ids": [1], "type_id": 1}, {"seq": "B"}]
        blocks["piece_normalizer"] = [typed("PrefixSpace"), piece]
        blocks["role_to_token"] = [{"eos_token": "a"}]
        blocks["added_tokens"].append([added(15, "<x>") | {"control": True}])
        blocks["model"].append(models[0] | {"byte_level": True})
        blocks["post_processor"].append(typed("TemplateProcessing", single=items[:2], pair=items))
    return blocks


def _spoilt(value):
    """Each value that differs from this one in one place, and a label for it."""
    yield from ((f" = {json.dumps(other)}", other) for other in VALUES)
    yield " in a list", [value]
    if isinstance(value, str):
        yield " in other case", value.swapcase()
        yield " twice", value * 2
        yield from ((f" as a key of {body}", {value: body}) for body in (None, {}, []))
    elif isinstance(value, list):
        for at, member in enumerate(value):
            before, after = value[:at], value[at + 1 :]
            yield f"/{at} dropped", [*before, *after]
            yield f"/{at} twice", [*before, member, member, *after]
            yield from ((f"/{at}{how}", [*before, new, *after]) for how, new in _spoilt(member))
    elif isinstance(value, dict):
        listed = list(value.values())
        for start in 0, 1:
            for end in range(start + 1, len(listed) + 2):
                yield f" as items {start} to {end}", [*listed, None][start:end]
        yield from ((f" with {k}", value | {k: v}) for k, v in STRANGERS.items() if k not in value)
        for key, member in value.items():
            yield f"/{key} dropped", {k: v for k, v in value.items() if k != key}
            yield f"/{key} repeated", value | {f"{key}@again": member}
            yield f"/{key} after a null", value | {key: None, f"{key}@again": member}
            yield from ((f"/{key}{how}", value | {key: new}) for how, new in _spoilt(member))


def mutants(version):
    """Each file's text, by a label that names the change."""
    found = {}
    for slot, blocks in _blocks(version).items():
        for at, block in enumerate(blocks):
            kind = block.get("type", "") if isinstance(block, dict) else ""
            for how, new in [("", block), *_spoilt(block)]:
                text = json.dumps({"version": version, "model": PLAIN, slot: new})
                found[f"{slot} {at} {kind}{how}"] = text.replace("@again", "")
    return found
