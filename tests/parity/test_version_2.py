"""The rows of docs/equivalence.md for version 2.0, each against the live tokenizers 1.0.0."""

import json
import re
from contextlib import nullcontext

import pytest

import lodestar
from lodestar import patterns
from lodestar.formats.refusals import WAIVABLE
from lodestar.formats.tokenizer_json.v2_layout import _DEEPSEEK
from lodestar.spec.pipeline import ADDED_FLAGS
from lodestar.unicode.byte_alphabet import ALPHABET
from oracle.freeze_all import read_file, read_with_waivers, real_cases, real_files
from tests.support.live import FAILED, attempt, oracle_for, ours
from tests.support.second_comparison import marked_2, second
from tests.support.second_oracle import SecondOracle
from tests.support.shapes import ROOT
from tests.support.shared import corpus, needs_second_oracle, needs_shared

pytestmark = needs_second_oracle

BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
STRIP = {"type": "Strip", "strip_left": True, "strip_right": True}
SCORES = "-11.777141723621706", "-11.777141723621709"
WORD_LEVEL = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}


def bpe(*merges, letters=ALPHABET + " ▁", **options):
    tokens = dict.fromkeys([*letters, *map("".join, merges)])
    vocab = {token: at for at, token in enumerate(tokens)}
    return {"type": "BPE", "vocab": vocab, "merges": list(map(list, merges)), **options}


def plain(**slots):
    return {"model": bpe(), **slots}


def of_bytes(*cuts, merges=(), **slots):
    model = bpe(*merges, letters=ALPHABET)
    return {"model": model, "pre_tokenizer": chain(*cuts, BYTES), "decoder": BYTES, **slots}


def chain(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def split(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def replacing(pattern):
    return plain(normalizer={"type": "Replace", "pattern": {"Regex": pattern}, "content": "#"})


def metaspace(scheme="always", **options):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, **options}


def marking(prepend="always", match="any_unicode"):
    options = {"replacement": "▁", "prepend": prepend, "whitespace_match": match}
    return {"type": "Metaspace", **options}


def added(document, *tokens):
    first, off = len(document["model"]["vocab"]), dict.fromkeys(ADDED_FLAGS, False)
    entries = [
        {"id": at, "content": content, **off, **dict.fromkeys(flags, True)}
        for at, (content, *flags) in enumerate(tokens, first)
    ]
    return document | {"added_tokens": entries}


def template(single="A", pair="AB", type_id=0):
    def items(names):
        kinds = ("SpecialToken" if name == "x" else "Sequence" for name in names)
        return [{k: {"id": n, "type_id": type_id}} for k, n in zip(kinds, names, strict=True)]

    special = {"x": {"id": "x", "ids": [0], "tokens": [ALPHABET[0]]}}
    layouts = {"single": items(single), "pair": items(pair)}
    return {"type": "TemplateProcessing", **layouts, "special_tokens": special}


def cut_to(length, stride=0):
    return {"max_length": length, "stride": stride, "strategy": "LongestFirst"}


FILLING = [STRIP, replacing("$")["normalizer"]]
# A document of version 1.0, and an input on which the oracles part if it is marked 2.0.
DIFFERENT = {
    "NFKC": (of_bytes(normalizer={"type": "NFKC"}), "\u32ff"),
    "NFC": (of_bytes(normalizer={"type": "NFC"}), "a\u1df6\u0323"),
    "Lowercase": (of_bytes(normalizer={"type": "Lowercase"}), "\ua7dd"),
    "Punctuation": (
        {"model": WORD_LEVEL, "pre_tokenizer": {"type": "BertPreTokenizer"}},
        "a\u061d",
    ),
    "single_word": (added(of_bytes(), ("<x>", "single_word")), "\U00010940<x>"),
    "first": (plain(normalizer=STRIP, pre_tokenizer=metaspace("first")), " a"),
    "rstrip": (added(plain(), ("<a>", "rstrip"), (" b",)), "<a> b"),
    "within a word": (added(plain(), ("abc", "single_word"), ("bc",)), "xabc"),
    "POSIX class": (replacing("[[:alpha:]]"), "é"),
    "(?m)": (replacing("(?m)a.b"), "a\nb"),
    "lazy interval": (replacing("ba{2}?"), "b"),
    "merged repeats": (replacing("a+b?a+"), "a"),
    "emptied text": (plain(normalizer={"type": "Sequence", "normalizers": FILLING}), " "),
    "digit count": (
        of_bytes(split(patterns.LLAMA3.replace("{1,3}", "+")), merges=["34"]),
        "1234",
    ),
    "idle decoder": (of_bytes(decoder=None), " a b"),
    "added as written": (added(of_bytes(), ("éĠ",)), "éĠ"),
    "skipped special": (
        added(plain(normalizer={"type": "Lowercase"}), ("<S>", "special", "normalized")),
        "<s>",
    ),
    "stride": (plain(truncation=cut_to(4, 3)), ("abcd", "efgh")),
    "no room": (plain(truncation=cut_to(2), post_processor=template("xA", "xAxBx")), ("a", "b")),
    "type id": (plain(post_processor=template(type_id=257)), "a"),
}
FANCY = {"Regex": {"pattern": r"^a|\w{1,2}+b|\<c", "syntax": "fancy_regex"}}
# What only version 2.0 can say.
OWN = {
    "PrefixSpace": marked_2(of_bytes(split("a"))) | {"piece_normalizer": {"type": "PrefixSpace"}},
    "any_unicode": plain(piece_normalizer=marking("first")),
    "fancy_regex": plain(normalizer={"type": "Replace", "pattern": FANCY, "content": "#"}),
    "opening Replace": marked_2(replacing(r"\A")),
    "no word limit": {
        "model": {"type": "WordPiece", "vocab": {"?": 0, "a": 1, "##a": 2}, "unk_token": "?"}
        | {"continuing_subword_prefix": "##", "max_input_chars_per_word": None}
    },
}
TEXTS = ["a" * 101, " a\u3000▁b\n\nc aab ", "\na", " ", ("a b", "c")]
# Each loads as version 1.0, and not in tokenizers 1.0.0.
REJECTED = {
    "late Metaspace": plain(pre_tokenizer=chain({"type": "Whitespace"}, metaspace())),
    "unsplit Metaspace": plain(
        pre_tokenizer=chain({"type": "WhitespaceSplit"}, metaspace(split=False))
    ),
    "bytes without BPE": {"model": WORD_LEVEL, "pre_tokenizer": BYTES},
    "prefix among steps": of_bytes(
        pre_tokenizer=chain(split("a"), BYTES | {"add_prefix_space": True})
    ),
    "step after bytes": of_bytes(pre_tokenizer=chain(BYTES, split("a"))),
    "nested bytes": of_bytes(pre_tokenizer=chain(chain(BYTES))),
    "swapped texts": plain(post_processor=template(pair="BA")),
    "two templates": plain(post_processor={"type": "Sequence", "processors": [template("xA")] * 2}),
    "some byte tokens": {"model": bpe(letters=["a", "<0x00>"], byte_fallback=True)},
    "dropout": {"model": bpe(dropout=0.5)},
    "absent unknown token": {"model": bpe(unk_token="<unk>")},
}
RULES = {"dropout": "saved-dropout", "absent unknown token": "unk-not-in-vocab"}


def load(document, engine="auto"):
    return lodestar.loads(json.dumps(document), allow=WAIVABLE, engine=engine)


def outcome(tok, given):
    (encoding,) = tok.encode_batch([given])
    return encoding.ids, encoding.type_ids, tok.decode(encoding.ids)


def expected(document, given):
    oracle = SecondOracle(document)
    ((ids, type_ids, _),) = oracle.encode([given])
    return ids, type_ids, oracle.decode(ids)


@pytest.mark.parametrize("row", DIFFERENT)
def test_differs(row):
    document, given = DIFFERENT[row]
    newer = expected(marked_2(document), given)
    assert attempt(outcome, oracle_for(document), given) != newer
    for engine in "reference", "auto":
        tok = load(marked_2(document), engine)
        assert outcome(tok, given) == newer
        assert expected(tok.to_str(), given) == newer


@pytest.mark.parametrize("row", OWN)
def test_own(row):
    document = OWN[row] | {"version": "2.0"}
    for engine in "reference", "auto":
        tok = lodestar.loads(json.dumps(document), engine=engine)
        for given in TEXTS:
            assert outcome(tok, given) == expected(document, given) == expected(tok.to_str(), given)


@pytest.mark.parametrize("row", REJECTED)
def test_rejected(row):
    load(REJECTED[row])
    document = marked_2(REJECTED[row])
    assert second(SecondOracle(document).get_vocab_size) is FAILED
    with pytest.raises(lodestar.Refusal) as raised:
        load(document)
    assert raised.value.rule == RULES.get(row, "version-2-unsupported")


def test_two_spellings_of_a_byte_are_refused():
    document = marked_2(plain(pre_tokenizer=BYTES))
    assert SecondOracle(document).get_vocab_size()
    with pytest.raises(lodestar.Refusal, match="takes it for 'Ġ'"):
        load(document)


def sharing_an_id(*tokens):
    return added({"model": WORD_LEVEL | {"vocab": {"?": 0, "b": 2}}}, *tokens)


def strays(*tokens, **options):
    letters = [*ALPHABET.replace("Ġ", ""), *tokens]
    return {"model": bpe(letters=letters, **options), "pre_tokenizer": BYTES | {"use_regex": True}}


def normalized(step, *contents):
    return added(plain(normalizer={"type": step}), *((text, "normalized") for text in contents))


@pytest.mark.parametrize(
    ("rule", "document"),
    [
        ("version-2-unsupported", sharing_an_id(("a",), ("b",))),
        ("version-2-unsupported", sharing_an_id(("a",), ("b", "rstrip"))),
        ("version-2-unsupported", sharing_an_id(("b",), ("a",))),
        ("version-2-unsupported", strays(" ")),
        ("version-2-unsupported", strays("Ġ", "# ", "#a", " $", continuing_subword_prefix="#")),
        ("version-2-unsupported", strays("a▁", "bâĸģ", end_of_word_suffix="▁")),
        ("version-2-unsupported", added(strays(" a", ignore_merges=True), (" a", "single_word"))),
        ("added-token-ambiguous", normalized("Lowercase", "AB", "ab", "Ab")),
        ("added-token-empty", normalized("Nmt", "\x01", "ab", "\x02")),
        ("fixed-length-zero", plain(pre_tokenizer={"type": "FixedLength", "length": 0})),
    ],
)
def test_tokens_that_the_oracle_hides_or_misreads_can_be_waived(rule, document):
    document, texts = marked_2(document), ["a", "b ", " ", "b a", "a  b", "Ab\x01", ".! a"]
    with pytest.raises(lodestar.Refusal, match=f"allow {rule}"):
        lodestar.loads(json.dumps(document), allow=WAIVABLE - {rule})
    oracle = SecondOracle(document)
    for engine in "reference", "auto":
        tok = load(document, engine)
        assert [tok.encode(text).ids for text in texts] == oracle.ids(texts)
        assert tok.get_vocab_size() == oracle.get_vocab_size()
    assert SecondOracle(tok.to_str()).ids(texts) == oracle.ids(texts)


def test_a_sequence_may_be_nested_before_byte_level():
    document = marked_2(of_bytes(chain(split("a"), chain()), merges=["ab"]))
    assert outcome(lodestar.loads(json.dumps(document)), "ab b") == expected(document, "ab b")


@pytest.mark.parametrize(
    "document",
    [
        added({"model": WORD_LEVEL, "piece_normalizer": marking()}, ("b",)),
        {"model": WORD_LEVEL | {"vocab": {"?": 0, " ": 1, "": 2}}, "piece_normalizer": marking()},
        of_bytes(model=bpe(letters=[*ALPHABET, " a", "中"], ignore_merges=True)),
    ],
)
def test_a_flaw_with_stable_ids_can_be_waived(document):
    with pytest.raises(lodestar.Refusal, match="allow version-2-unsupported"):
        lodestar.loads(json.dumps(marked_2(document)))
    tok = load(marked_2(document))
    for given in *TEXTS, "", " a", "中", " b\tb":
        assert outcome(tok, given) == expected(marked_2(document), given)
        assert outcome(tok, given) == expected(tok.to_str(), given)


def test_a_look_behind_that_oniguruma_forbids_stays_in_version_2(tmp_path):
    tok = load(marked_2(replacing("(?<=a(?!c))b")))
    assert outcome(tok, "ab b") == expected(tok.to_str(), "ab b")
    with pytest.raises(lodestar.Refusal, match="format-unfit"):
        lodestar.convert(tok, tmp_path / "a.json", to="tokenizers-0")
    with pytest.raises(lodestar.Refusal, match="pattern-invalid"):
        load(replacing(tok.spec.normalizer.pattern.text))


def test_text_in_the_place_of_nothing_has_the_span_of_what_is_gone():
    tok = load(marked_2(added(DIFFERENT["emptied text"][0], ("<s>",))))
    assert outcome(tok, "<s>  <s> a") == expected(tok.to_str(), "<s>  <s> a")
    assert tok.encode("<s>  <s>").offsets == [(0, 3), (3, 5), (5, 8)]


def deepseek(*later, tail=""):
    cuts = [*map(split, _DEEPSEEK[:2]), split(_DEEPSEEK[2] + tail), *later]
    return of_bytes(*cuts, merges=[("a", "b")])


@pytest.mark.parametrize(
    ("document", "is_skipped"),
    [
        (plain(piece_normalizer=marking(), pre_tokenizer=metaspace("never")), True),
        (
            of_bytes(piece_normalizer=marking(), pre_tokenizer=BYTES | {"add_prefix_space": True}),
            True,
        ),
        (deepseek(split("b")), True),
        (deepseek({"type": "WhitespaceSplit"}, split("b")), True),
        (deepseek(split("b"), tail="|x"), False),
    ],
)
def test_a_step_that_the_oracle_skips_can_be_waived(document, is_skipped):
    document = marked_2(document)
    with pytest.raises(lodestar.Refusal, match="skips this") if is_skipped else nullcontext():
        lodestar.loads(json.dumps(document))
    texts = ["ab", "a b\tab", " 1234 ab"]
    assert [load(document).encode(text).ids for text in texts] == SecondOracle(document).ids(texts)


@pytest.mark.parametrize("name", ["WordLevel", "BPE"])
def test_one_id_for_two_tokens_can_be_waived(name):
    merging = {"merges": [["a", "b"]], "byte_level": False} if name == "BPE" else {}
    vocab = {"?": 0, "a": 1, "b": 2, "c": 1, "ab": 3}
    model = {"type": name, "vocab": vocab, "unk_token": "?", **merging}
    document, texts = {"version": "2.0", "model": model}, ["a", "c", "ab", "cb", "cab"]
    assert [load(document).encode(text).ids for text in texts] == SecondOracle(document).ids(texts)


@pytest.mark.parametrize(
    ("options", "twins", "is_stable"),
    [
        ({"ignore_merges": True}, {"c": 0}, True),
        ({"ignore_merges": True}, {"ba": 2}, False),
        ({"end_of_word_suffix": "$"}, {"c": 0, "a$": 1, "b$": 4, "c$": 2}, True),
    ],
)
def test_one_id_for_two_words_can_be_waived_unless_the_oracle_picks_one(options, twins, is_stable):
    vocab = {"a": 0, "b": 1, "ab": 2} | twins
    model = {"type": "BPE", "vocab": vocab, "merges": [["a", "b"]], "byte_level": False}
    document, texts = {"version": "2.0", "model": model | options}, ["a", "c", "ab", "cb", "cbac"]
    if is_stable:
        assert [load(document).encode(t).ids for t in texts] == SecondOracle(document).ids(texts)
    else:
        with pytest.raises(lodestar.Refusal, match="duplicate-id"):
            load(document)


def test_an_undefined_template_token_has_no_waiver():
    text = {"Sequence": {"id": "A", "type_id": 0}}
    single = [{"SpecialToken": {"id": "t", "type_id": 0}}, text]
    template = {"type": "TemplateProcessing", "single": single, "pair": [], "special_tokens": {}}
    with pytest.raises(lodestar.Refusal, match="template-token-undefined"):
        load({"version": "2.0", "model": WORD_LEVEL, "post_processor": template})


def test_an_opening_insertion_loads_at_any_place():
    pattern = {"Regex": {"pattern": "^", "syntax": "oniguruma"}}
    opening, lower = {"type": "Replace", "pattern": pattern, "content": "A"}, {"type": "Lowercase"}
    normalizer = {"type": "Sequence", "normalizers": [lower, opening, lower]}
    model = WORD_LEVEL | {"vocab": {"?": 0, "ab": 1}}
    document = {"version": "2.0", "model": model, "normalizer": normalizer}
    ids = lodestar.loads(json.dumps(document)).encode("B").ids
    assert [ids] == SecondOracle(document).ids(["B"]) == [[1]]


def test_vocabulary_size():
    document = marked_2(of_bytes(merges=["  "]))
    document["model"] |= {"merges": []}
    document = added(document, ("  ",))
    document["added_tokens"][0]["id"] = document["model"]["vocab"]["  "]
    tok = load(document)
    assert tok.get_vocab_size() == SecondOracle(document).get_vocab_size() == tok.vocab_size + 1


def test_scores_are_read_twice():
    """Once, these two numbers are one double apart. Printed and read again, they are equal."""

    def unigram(first, second):
        pieces = f'["?",-99.0],["a",0.0],["b",{first}],["ab",{second}]'
        return f'{{"version":"2.0","model":{{"type":"Unigram","unk_id":0,"vocab":[{pieces}]}}}}'

    once = lodestar.loads(unigram(*SCORES).replace("2.0", "1.0", 1))
    twice = lodestar.loads(unigram(*SCORES))
    assert [twice.encode("ab").ids] == SecondOracle(unigram(*SCORES)).ids(["ab"])
    assert [twice.encode("ab").ids] == SecondOracle(twice.to_str()).ids(["ab"])
    assert twice.encode("ab").ids != once.encode("ab").ids


def test_offsets_word_ids_and_overflow():
    tok = load(plain(version="2.0", piece_normalizer=marking(), pre_tokenizer=None))
    assert tok.encode(" a  b").offsets == [(1, 2), (1, 2), (3, 4), (4, 5)]
    words = load(marked_2({"model": WORD_LEVEL, "pre_tokenizer": {"type": "Whitespace"}}))
    encoding = words.with_truncation(2, stride=1).encode("a b c")
    assert (encoding.word_ids, encoding.overflowing[0].word_ids) == ([0, 1], [1, 2])
    assert [each.word_ids for each in words.with_truncation(2, 5).encode("a b c").overflowing] == [
        [2]
    ]


@pytest.mark.parametrize("engine", ["kernel", "reference"])
@pytest.mark.parametrize(
    "processor",
    [
        BYTES,
        {"type": "BertProcessing", "sep": ["a", 97], "cls": ["b", 98]},
        {**BYTES, "type": "RobertaProcessing", "sep": ["a", 97], "cls": ["b", 98]},
    ],
    ids=lambda block: block["type"],
)
def test_windows_are_those_of_version_1(processor, engine):
    def fields(encoding):
        windows = encoding, *encoding.overflowing
        return [(e.ids, e.type_ids, e.sequence_ids, e.word_ids) for e in windows]

    document = plain(post_processor={k: v for k, v in processor.items() if k != "use_regex"})
    oracle = oracle_for(document)
    oracle.enable_truncation(8)
    oracle.enable_padding(length=9, pad_token=ALPHABET[0])
    tok = lodestar.loads(json.dumps(document | {"version": "2.0"}), engine=engine)
    tok = tok.with_truncation(8).with_padding(length=9, pad_id=0, pad_token=ALPHABET[0])
    for given in ("q", "abcdefghijklm"), ("nopqrstuvw", "abcdefghi"), ("abcdefghijk",):
        assert fields(tok.encode(*given)) == fields(oracle.encode(*given))


@needs_shared
@pytest.mark.parametrize("name", list(real_files()) or ["absent"])
def test_real_file_saved_again(name):
    data = read_file(real_files()[name])
    saved = second(SecondOracle(data.decode()).saved)
    oracle = SecondOracle(data.decode() if saved is FAILED else saved)
    if second(oracle.get_vocab_size) is FAILED:
        assert ours(lodestar.loads, data if saved is FAILED else saved) is FAILED
        return
    tok = lodestar.loads(saved, allow=read_with_waivers(data)[1], engine="kernel")
    texts = [case.text for case in real_cases(tok.spec)[::2]] + [corpus("multilingual", 20_000)]
    tok = tok.with_truncation(None).with_padding(None)
    found = [ours(lambda text: tok.encode(text).ids, text) for text in texts]
    assert found == [FAILED if ids is None else ids for ids in oracle.ids(texts)]
    assert tok.get_vocab_size() == oracle.get_vocab_size()
    ids = sorted(tok.get_vocab().values())
    assert not ids or tok.decode(ids, False) == oracle.decode(ids, False)


def test_the_page_has_every_row():
    page = (ROOT / "docs/equivalence.md").read_text(encoding="utf-8")
    for test, rows in (("differs", DIFFERENT), ("own", OWN)):
        assert sorted(re.findall(rf"::test_{test}\[(.+?)\]`", page)) == sorted(rows)
