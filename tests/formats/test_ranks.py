"""Rank files and tekken.json, against tiktoken."""

import gzip
import itertools
import json
import pickle
import random
import re
from base64 import b64decode, b64encode
from math import inf, nan

import pytest
import tiktoken
from tiktoken_ext import openai_public

import lodestar
from lodestar import Recipe, patterns
from lodestar.formats.saving import digest
from tests.support import formats
from tests.support.formats import BYTES, POSSESSIVE, TEXTS, ids_of, refusal, tekken, tiktoken_ids
from tests.support.shared import SHARED, corpus, needs_shared


def rank_file(tokens):
    return b"".join(b"%s %d\n" % (b64encode(token), rank) for rank, token in enumerate(tokens))


@pytest.mark.parametrize("seed", range(12))
def test_any_order_of_ranks(seed):
    draws = random.Random(seed)
    words = [bytes(word) for n in range(2, 6) for word in itertools.product(b"ab", repeat=n)]
    data = rank_file([*BYTES, *draws.sample(words, 30)])
    texts = ["".join(draws.choices("ab", k=draws.randint(1, 20))) for _ in range(200)]
    ours = lodestar.load(data, recipe=Recipe("gpt2"))
    assert ids_of(ours, texts) == tiktoken_ids(data, patterns.GPT2, {}, texts)


@pytest.mark.parametrize("pattern", [POSSESSIVE, r"\w+", r"\s*\S+", r"[\s\S]"])
def test_patterns_are_tiktokens(pattern):
    data, special = rank_file([*BYTES, b"12", b"1234", b"  "]), {"<s>": 259, "</s>": 300}
    ours, texts = lodestar.load(data, recipe=Recipe(pattern, special)), [*formats.MIXED, "1234"]
    assert ids_of(ours, texts) == tiktoken_ids(data, pattern, special, texts)
    formats.assert_oracle_agrees(ours, texts)


@pytest.mark.parametrize("pattern", [r"(?:\d||\s)+\d|.", r"1(?:\g<0>|2)|\s\K."])
def test_a_pattern_that_version_1_cannot_hold(pattern, tmp_path):
    data, special = rank_file([*BYTES, b"12", b"112", b"  "]), {"<s>": 259}
    ours, texts = lodestar.load(data, recipe=Recipe(pattern, special)), ["112 <s>1  2", "a12 b"]
    ours.save(tmp_path / "a.json")
    again = lodestar.load(tmp_path / "a.json")
    assert again.spec.version == "2.0"
    assert (
        ids_of(ours, texts) == ids_of(again, texts) == tiktoken_ids(data, pattern, special, texts)
    )
    with pytest.raises(lodestar.Refusal, match="format-unfit"):
        ours.save_pretrained(tmp_path / "folder")


@pytest.mark.parametrize(
    ("pattern", "form"), [(r"\G(?:1*1|1*2)|.", None), (r"1(?:\g<0>|2)|.", {"type": "NFKC"})]
)
def test_a_pattern_that_neither_version_can_hold(pattern, form):
    data, texts = rank_file([*BYTES, b"12", b"112", b"11"]), ["112 1 2", "a12 b"]
    ours = lodestar.load(data, recipe=Recipe(pattern, normalizer=form))
    expected = tiktoken_ids(data, pattern, {}, texts)
    assert ids_of(ours, texts) == ids_of(pickle.loads(pickle.dumps(ours)), texts) == expected
    assert digest(ours.spec) != digest(
        lodestar.load(data, recipe=Recipe(f"{pattern}|a", normalizer=form)).spec
    )
    with pytest.raises(lodestar.Refusal, match="ids-not-kept"):
        ours.to_str()


def test_an_empty_token_holds_its_id(tmp_path):
    data = rank_file([*BYTES, b"ab"]) + b"= 257\n"
    ours = lodestar.load(data, recipe=Recipe("gpt2", ["<s>"]))
    assert ids_of(ours) == tiktoken_ids(data, patterns.GPT2, {"<s>": 258}, TEXTS)
    ours.save(tmp_path / "a.tiktoken")
    assert (tmp_path / "a.tiktoken").read_bytes() == data


def test_a_repeated_token_can_be_allowed():
    data = rank_file([*BYTES, b"ab", b"bc", b"ab"])
    ours = lodestar.load(data, recipe=Recipe("gpt2"), allow=["list-malformed"])
    assert ids_of(ours, ["abc ab"]) == tiktoken_ids(data, patterns.GPT2, {}, ["abc ab"])


@pytest.mark.parametrize("line", [b"YWI= +256", b"YW*I= 256", b"YWI=== 256", b"YWI=\xff 256"])
def test_a_line_that_tiktoken_lets_pass_can_be_waived(line):
    data, recipe = rank_file(BYTES) + line, Recipe("gpt2")
    assert "line 257" in refusal(data, recipe=recipe).reason
    ours = lodestar.load(data, recipe=recipe, allow=["list-malformed"])
    assert ids_of(ours, ["abc"]) == tiktoken_ids(data, patterns.GPT2, {}, ["abc"])
    assert refusal(data + b"\nYWJj", recipe=recipe, allow=["list-malformed"])


def test_a_line_may_end_in_a_carriage_return_alone():
    data = rank_file([*BYTES, b"ab"]).replace(b"\n", b"\r", 200).replace(b"\r", b"\n", 1)
    ours = lodestar.load(data, recipe=Recipe("gpt2"))
    assert ids_of(ours, ["abc"]) == tiktoken_ids(data, patterns.GPT2, {}, ["abc"])


def test_the_longer_of_two_special_tokens_wins():
    special = {"<s>": 256, "<s>>": 257}
    ours = lodestar.load(rank_file(BYTES), recipe=Recipe("gpt2", special))
    assert ours.encode("<s>><s>").ids == [257, 256]


@pytest.mark.parametrize("engine", ["auto", "reference"])
@pytest.mark.parametrize(
    ("pattern", "special"),
    [
        (patterns.GPT2, {"<a>": 256, "<b>": 257, "<c>": 256}),
        (patterns.GPT2, {"<a>": 300, "<b>": 300, "<c>": 300}),
        (patterns.GPT2, {"<a>": 256, "é": 256, "<c>": 257}),
        (r"1(?:\g<0>|2)|[\s\S]", {"<a>": 256, "<b>": 257, "<c>": 256}),
    ],
)
def test_special_tokens_with_one_id_all_give_it(special, engine, pattern):
    data, texts = rank_file(BYTES), ["x<a><b> <c>é"]
    ours = lodestar.load(data, recipe=Recipe(pattern, special), engine=engine)
    assert ids_of(ours, texts) == tiktoken_ids(data, pattern, special, texts)
    assert ids_of(ours, texts, special_as_text=True) == tiktoken_ids(data, pattern, {}, texts)
    assert ours.decode([special["<a>"]], skip_special_tokens=False) == "<a>"


def test_o200k_harmony_loads_as_it_is(monkeypatch, tmp_path):
    ranks = {token: rank for rank, token in enumerate(BYTES)}
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: ranks)
    stated = openai_public.o200k_harmony()
    theirs, special = tiktoken.Encoding(**stated), stated["special_tokens"]
    ours = lodestar.load(rank_file(BYTES), recipe=Recipe(stated["pat_str"], special))
    text = " a".join(special)
    ids = theirs.encode(text, allowed_special="all")
    assert ours.engine == lodestar.load(rank_file(BYTES), recipe=Recipe("o200k")).engine
    assert ours.encode(text).ids == pickle.loads(pickle.dumps(ours)).encode(text).ids == ids
    assert ours.decode(ids, skip_special_tokens=False) == theirs.decode(ids)
    assert ours.get_vocab().items() >= special.items()
    assert ours.vocab_size == len(ranks) + len(set(special.values()))
    (tmp_path / "a.tiktoken").write_bytes(rank_file(BYTES))
    found = lodestar.check(tmp_path / "a.tiktoken", recipe=Recipe(stated["pat_str"], special))
    assert "duplicate-id" not in str(found)
    with pytest.raises(lodestar.Refusal, match=r"reserved_200018.*ids-not-kept"):
        ours.save(tmp_path / "a.json")
    del special["<|reserved_200018|>"]
    less = lodestar.load(rank_file(BYTES), recipe=Recipe(stated["pat_str"], special))
    formats.assert_oracle_agrees(less, [text])
    assert lodestar.diff(ours, less).verdict == "different"
    assert digest(ours.spec) != digest(less.spec)


def test_the_advice_for_a_repeated_token_keeps_the_ids():
    tokens, recipe = [*BYTES, b"ab", b"cd", b"ab"], Recipe("gpt2")
    expected = tiktoken_ids(rank_file(tokens), patterns.GPT2, {}, ["ab", "cd"])
    advice = refusal(rank_file(tokens), recipe=recipe).reason
    tokens[int(re.search(r"placeholder on line (\d+)", advice)[1]) - 1] = b"\xff\xff"
    assert ids_of(lodestar.load(rank_file(tokens), recipe=recipe), ["ab", "cd"]) == expected


def test_the_advice_for_a_repeated_line_keeps_the_ids():
    lines, recipe = [*rank_file([*BYTES, b"ab", b"cd"]).splitlines(), b"YWI= 256"], Recipe("gpt2")
    expected = tiktoken_ids(b"\n".join(lines), patterns.GPT2, {}, ["ab", "cd"])
    advice = refusal(b"\n".join(lines), recipe=recipe).reason
    del lines[int(re.match(r"line (\d+) repeats line 257. Remove it", advice)[1]) - 1]
    assert ids_of(lodestar.load(b"\n".join(lines), recipe=recipe), ["ab", "cd"]) == expected


def test_bad_rank_files_are_refused(tmp_path):
    data, recipe = rank_file([*BYTES, b"ab"]), Recipe("gpt2")
    for line in b"YWI= 257", b"!! 257", b"YWJj", b"YWJj -1", b"YWJj " + b"9" * 5000:
        assert "line 258" in refusal(data + line, recipe=recipe).reason
    assert refusal(data + b"YWJj 7", recipe=recipe).rule == "duplicate-id"
    assert refusal(data, recipe=Recipe("gpt2", {"<s>": 7})).rule == "duplicate-id"
    assert "0x64" in refusal(rank_file(BYTES[:100]), recipe=recipe).reason
    assert refusal(data, recipe=Recipe("lama3")).rule == "unknown-option"
    assert refusal(data, recipe=Recipe("(a")).rule == "pattern-invalid"
    assert refusal(data + rank_file([b"a" * 20_000]), recipe=recipe).rule == "token-too-long"
    formats.assert_damage_is_refused(data, tmp_path / "a.tiktoken", recipe=recipe)


@pytest.mark.parametrize("engine", ["reference", "auto"])
def test_a_list_that_lacks_a_byte_gives_tiktokens_ids_once_waived(engine):
    tokens = [*(byte for byte in BYTES if byte != b"z"), b"ab", b"abc", b"za", b"zab"]
    ranks = {token: at for at, token in enumerate(tokens)}
    theirs = tiktoken.Encoding("", pat_str=r"\S+|\s", mergeable_ranks=ranks, special_tokens={})
    waivers = ["list-malformed"]
    ours = lodestar.load(rank_file(tokens), recipe=Recipe(r"\S+|\s"), allow=waivers, engine=engine)
    for text in "abcab ab é", "zab":
        assert ours.encode(text).ids == theirs.encode(text)
    with pytest.raises(ValueError, match="unknown token"):
        ours.encode("az")
    report = lodestar.check(rank_file(tokens), recipe=Recipe("gpt2"))
    assert [each.rule for each in report.errors] == waivers


def test_tekken(tmp_path):
    data = json.dumps(tekken()).encode()
    ours = lodestar.load(gzip.compress(data))
    assert ours.encode("<s>abc<SPECIAL_29>").ids == [1, 30 + 256, 30 + ord("c"), 29]
    named = tekken(version="v13") | {"special_tokens": [{"rank": 0, "token_str": "<x>"}]}
    assert lodestar.load(json.dumps(named).encode()).encode("<x>").ids == [0]
    assert refusal(json.dumps(tekken(version="v13")).encode()).where == "/special_tokens"
    assert refusal(json.dumps(tekken(default_vocab_size=999)).encode()).rule == "list-malformed"
    assert refusal(json.dumps(tekken(default_vocab_size=2**40)).encode()).rule == "too-many-tokens"
    formats.assert_damage_is_refused(data, tmp_path / "tekken.json")


def with_special(*entries):
    listed = [{"rank": rank, "token_str": text, "is_control": True} for rank, text in entries]
    return tekken() | {"special_tokens": listed}


@pytest.mark.parametrize(
    "document",
    [
        with_special((0, "<x>"), (0, "<y>")),
        with_special((99, "<x>")),
        with_special((0, "ab")),
        with_special((0, "")),
        tekken()
        | {
            "vocab": [
                *tekken()["vocab"][:256],
                {"rank": 256, "token_bytes": "YW\nI=", "token_str": None},
            ]
        },
    ],
)
def test_a_flaw_that_mistrals_library_lets_pass_can_be_waived(document):
    data = json.dumps(document).encode()
    assert refusal(data).rule == "list-malformed"
    # The ids that mistral-common 1.13.1 gives for each of these files.
    assert lodestar.load(data, allow=["list-malformed"]).encode("abc a").ids == [286, 129, 62, 127]


@needs_shared
@pytest.mark.parametrize(
    ("file", "name", "pattern", "special"),
    [
        ("formats/cl100k_base.tiktoken", "cl100k", POSSESSIVE, {"<|endoftext|>": 100_257}),
        ("checkpoints/llama-3/tokenizer.model", "llama3", patterns.LLAMA3, {"<s>": 128_000}),
    ],
    ids=["cl100k", "llama-3"],
)
def test_real_rank_files(file, name, pattern, special):
    texts = [*TEXTS, corpus("cjk", 20_000), corpus("english", 50_000)]
    ours = lodestar.load(SHARED / file, recipe=Recipe(name, special))
    assert ids_of(ours, texts) == tiktoken_ids(
        (SHARED / file).read_bytes(), pattern, special, texts
    )


@needs_shared
def test_real_tekken():
    path = SHARED / "formats/tekken_240718.json.gz"
    document = json.loads(gzip.decompress(path.read_bytes()))
    data = rank_file(b64decode(entry["token_bytes"]) for entry in document["vocab"][:130_072])
    texts = [*TEXTS, corpus("hindi", 20_000)]
    expected = tiktoken_ids(data, document["config"]["pattern"], {}, texts)
    found = ids_of(lodestar.load(path), texts, special_as_text=True)
    assert found == [[rank + 1000 for rank in ids] for ids in expected]


@pytest.mark.parametrize("indent", [None, 4])
def test_mistrals_own_layout_of_tekken_reads_as_any_other(indent):
    document = json.loads(plain) if isinstance(plain := tekken(), bytes | str) else plain
    expected = lodestar.load(json.dumps(document, sort_keys=True).encode()).spec
    texts = [None, '"}, {"rank": 0', "\\"]
    document["vocab"] = [
        {"rank": at, "token_bytes": entry["token_bytes"], "token_str": texts[at % 3]}
        for at, entry in enumerate(document["vocab"])
    ]
    assert lodestar.load(json.dumps(document, indent=indent).encode()).spec == expected
    document["vocab"][5]["rank"] = 6
    assert refusal(json.dumps(document, indent=indent).encode()).where == "/vocab/5/rank"


@pytest.mark.parametrize("rank", [259, 300])
@pytest.mark.parametrize("name", ["ab", "a", "é", "Ġa"])
def test_a_special_token_that_is_spelt_like_a_listed_one(name, rank):
    data, special = rank_file([*BYTES, b"ab", b"abc", b" a"]), {name: rank}
    recipe, allow = Recipe("gpt2", special), ["recipe-mismatch"] * name.isascii()
    assert not allow or "allow recipe-mismatch" in refusal(data, recipe=recipe).reason
    ours = lodestar.load(data, recipe=recipe, allow=allow)
    texts = ["abc ab", " a Ġa", "é\u9000", f"{name} (id {ord('a')})", "ab (id 256)"]
    assert ids_of(ours, texts) == tiktoken_ids(data, patterns.GPT2, special, texts)
    plain = tiktoken_ids(data, patterns.GPT2, {}, texts)
    assert ids_of(ours, texts, special_as_text=True) == plain
    assert list(map(ours.decode, plain)) == texts


@pytest.mark.parametrize("is_mistrals_layout", [False, True])
@pytest.mark.parametrize(
    ("rule", "document"),
    [
        ("not-json", with_special((0, "<x>"), (1, "<y>")) | {"note": [nan, -inf, "\ud800"]}),
        ("not-json", with_special((0, "<\udc00>"), (1, "<y>"))),
        *(("wrong-type", with_special((0, "<x>"), (rank, "<y>"))) for rank in (1.0, "1", None)),
    ],
)
def test_what_only_python_lets_pass_in_tekken_can_be_waived(rule, document, is_mistrals_layout):
    if is_mistrals_layout:
        first = {"pattern": POSSESSIVE, "num_vocab_tokens": 258}
        document = document | {"config": first | document["config"]}
    data = json.dumps(document).encode()
    assert f"allow {rule}" in refusal(data).reason
    ids = lodestar.load(data, allow=[rule]).encode("<y>ab<>").ids
    assert ids == [1, 30 + 256, 30 + ord("<"), 30 + ord(">")]


def test_half_a_surrogate_pair_in_the_pattern_has_no_waiver():
    data = json.dumps(tekken(pattern="\ud800|.")).encode()
    assert refusal(data, allow=["not-json"]).rule == "not-json"
