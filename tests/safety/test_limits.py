"""Files made to exhaust time or memory, each in a process that is stopped if it succeeds."""

import base64
import gzip
import struct

import pytest

import lodestar
from lodestar.formats import entry_limits
from lodestar.oniguruma import matching
from tests.support.capped import capped
from tests.support.charsmaps import RULES, charsmap_bytes
from tests.support.documents import added, bpe, fallback, unigram
from tests.support.letters import byte_level_file, template
from tests.support.shapes import as_bytes

DEFAULT = lodestar.Limits()
ENGINES = ["auto", "reference"]
MEMBERS = {"normalizer": "normalizers", "pre_tokenizer": "pretokenizers", "decoder": "decoders"}
MEMBERS["post_processor"] = "processors"
BERT = {"type": "BertProcessing", "sep": ["a", 0], "cls": ["a", 0]}
# No DFA holds its look-ahead, and it takes time exponential in a run of a's.
BACKTRACKS = "(?:a|aa)+(?=bc)"


def chain(slot, steps):
    return {slot: {"type": "Sequence", MEMBERS[slot]: list(steps)}}


def replace(old, new, kind="String"):
    return {"type": "Replace", "pattern": {kind: old}, "content": new}


def split(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def padded(length):
    names = {"direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "a"}
    return bpe() | {"padding": {"strategy": {"Fixed": length}, **names}}


def load(document, **options):
    return lodestar.load(document if isinstance(document, bytes) else as_bytes(document), **options)


def inserting(count):
    processor = template("A" + " <s>" * (count // 2**12 + 1), "A B")
    processor["special_tokens"]["<s>"] |= {"ids": [0] * 2**12, "tokens": ["<s>"] * 2**12}
    return byte_level_file(post_processor=processor)


def nested(depth):
    return b'{"x":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"


# The rule, what makes a file of a size, the limit, and a size far past it.
LIMITS = [
    ("id-too-large", lambda n: bpe(vocab={"a": n}, merges=[]), DEFAULT.max_id, 10**300),
    (
        "id-too-large",
        lambda n: bpe() | {"added_tokens": [added(n, "x")]},
        DEFAULT.max_id,
        2**32 - 1,
    ),
    ("nesting-too-deep", nested, DEFAULT.max_nesting, 10**7),
    ("token-too-long", lambda n: bpe(vocab={"a" * n: 0}, merges=[]), 2**14, 10**7),
    ("token-too-long", lambda n: bpe(end_of_word_suffix="a" * n), 2**14, 10**7),
    (
        "token-too-long",
        lambda n: fallback() | {"model": fallback()["model"] | {"end_of_word_suffix": "a" * n}},
        64,
        2**14,
    ),
    ("pattern-too-long", lambda n: bpe() | {"pre_tokenizer": split("(" * n)}, 2**13, 10**7),
    ("padding-too-long", padded, DEFAULT.max_padding_length, 2**63),
    ("too-many-added-tokens", lambda n: bpe() | {"added_tokens": [0] * n}, 2**18, 2**20),
    ("too-many-steps", lambda n: bpe() | chain("normalizer", [{"type": "NFC"}] * n), 2048, 10**5),
    ("too-many-steps", lambda n: bpe() | chain("decoder", [{"type": "Fuse"}] * n), 2048, 10**5),
    (
        "too-many-steps",
        lambda n: (
            bpe() | chain("post_processor", [template("A" + " <s>" * 63, "A B"), *[BERT] * n])
        ),
        31,
        2000,
    ),
    (
        "too-many-patterns",
        lambda n: (
            bpe()
            | chain(
                "pre_tokenizer",
                (split(f"(?:a{{{500 + k % 100}}}){{{400 + k // 100}}}") for k in range(n)),
            )
        ),
        4,
        2000,
    ),
    (
        "too-many-patterns",
        lambda n: bpe() | chain("decoder", (replace(f"{k:08192}", "", "Regex") for k in range(n))),
        4,
        500,
    ),
    (
        "template-too-long",
        lambda n: byte_level_file(post_processor=template("A " * n, "A B")),
        64,
        2000,
    ),
    ("template-too-long", inserting, DEFAULT.max_padding_length, 2000 * 2**12),
]


@pytest.mark.parametrize(("rule", "make", "limit", "far"), LIMITS, ids=[row[0] for row in LIMITS])
def test_just_over_and_far_over(rule, make, limit, far):
    assert capped(lambda: load(make(limit + 1))) == rule
    assert capped(lambda: load(make(far))) == rule


def numbered(entry, count, between=b","):
    """`count` entries; each run of 2**16 is the same, which is quick to make."""
    run = [entry.replace(b"N", b"%d" % at) for at in range(min(count, 2**16))]
    runs, rest = divmod(count, len(run))
    return between.join([between.join(run)] * runs + run[:rest])


def model(kind, table, entry, others=b""):
    text = b'{"model":{"type":"%b",%b%b}}' % (kind, others, table)
    return lambda n: {"tokenizer.json": text % numbered(entry, n)}


def lines(name, entry, others=None):
    return lambda n: {name: numbered(entry, n, b"\n") + b"\n", **(others or {})}


def gguf_array(key):
    head = struct.pack("<4sIQQQ", b"GGUF", 3, 0, 1, len(key)) + key
    return lambda n: {"a.gguf": head + struct.pack("<IIQ", 9, 8, n) + bytes(8 * n)}


AB = b'"vocab":{"a":0,"b":1,"ab":2},'
TEKKEN = b'{"config":{"default_vocab_size":%d,"default_num_special_tokens":0},"vocab":[%b]}'
TOKENS = {
    "bpe": model(b"BPE", b'"vocab":{%b}', b'"N":N', b'"merges":[],'),
    "wordpiece": model(
        b"WordPiece",
        b'"vocab": {%b}',
        b'"\\"N,": N',
        b'"unk_token":"","continuing_subword_prefix":"","max_input_chars_per_word":9,',
    ),
    "unigram": model(b"Unigram", b'"vocab":[%b]', b'["N]",-1.5]', b'"unk_id":0,'),
    "vocab.json": lambda n: {"vocab.json": b"{%b}" % numbered(b'"N":N', n), "merges.txt": b"0 1\n"},
    "vocab.txt": lines("vocab.txt", b"N"),
    "ranks": lines("a.tiktoken", b"YQ== N"),
    "spm": lines("a.spm", b"YQ== -1.5 1"),
    "akuru": lambda n: {"a.json": b'{"merges":[],"vocab":{%b}}' % numbered(b'"N":N', n)},
    "occam": lambda n: {"a.json": b'{"alphabet":[],"vocab":[%b]}' % numbered(b'"N"', n)},
    "tekken": lambda n: {"a.json": TEKKEN % (n, numbered(b'{"rank":N}', n))},
    "sentencepiece": lambda n: {"a.model": b"\n\x08\n\x01a\x15\0\0\0\0" * n + b"\x12\0"},
    "gguf": gguf_array(b"tokenizer.ggml.tokens"),
}
MERGES = {
    "pairs": model(b"BPE", b'"merges":[%b]', b'["a", "b"]', AB),
    "strings": model(b"BPE", b'"merges":["#version: 0.2",%b]', b'"a b"', AB),
    "merges.txt": lines("merges.txt", b"a b", {"vocab.json": b'{"a":0,"b":1,"ab":2}'}),
    "gguf merges": gguf_array(b"tokenizer.ggml.merges"),
}
TABLES = {name: ("too-many-tokens", "max_vocab_size", make) for name, make in TOKENS.items()}
TABLES |= {name: ("too-many-merges", "max_merges", make) for name, make in MERGES.items()}


def written(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder / next(iter(files))


@pytest.mark.parametrize(("rule", "limit", "make"), TABLES.values(), ids=TABLES)
def test_tables_just_over_and_far_over(tmp_path, rule, limit, make):
    limits = lodestar.Limits(**{limit: 1000})
    for count in (1001, 5 * 10**6):
        path = written(tmp_path, make(count))
        assert capped(lambda path=path: lodestar.load(path, limits=limits), memory=2**28) == rule
    path.unlink()


@pytest.mark.parametrize("name", ["bpe", "wordpiece", "unigram", "vocab.json", "pairs", "strings"])
def test_a_table_that_is_counted_unparsed_may_equal_its_limit(monkeypatch, name):
    monkeypatch.setattr(entry_limits, "PARSED_FIRST", 0)
    monkeypatch.setattr(entry_limits, "_LARGE_FILE", 0)
    rule, limit, make = TABLES[name]
    limits = lodestar.Limits(**{limit: 50})
    entry_limits.check_unparsed(next(iter(make(50).values())), limits)
    with pytest.raises(lodestar.Refusal, match=rule):
        entry_limits.check_unparsed(next(iter(make(51).values())), limits)


def test_millions_of_added_tokens_are_not_parsed():
    data = b'{"added_tokens":[%b]}' % numbered(b'{"id":N}', 5 * 10**6)
    assert capped(lambda: load(data), memory=2**28) == "too-many-added-tokens"


def test_an_endless_file_and_a_gzip_bomb_stop_at_the_limit(tmp_path):
    limits = lodestar.Limits(max_file_bytes=2**22)
    bomb = tmp_path / "bomb.gz"
    bomb.write_bytes(gzip.compress(bytes(2**22)) * 1000)
    for path in ("/dev/zero", bomb):
        assert capped(lambda path=path: lodestar.load(path, limits=limits)) == "file-too-large"
        frozen = capped(
            lambda path=path: lodestar.verify("builtin:demo", frozen=path, limits=limits)
        )
        assert "max_file_bytes" in frozen


@pytest.mark.parametrize("largest", [DEFAULT.max_id, 2**24, 2**32 - 1])
def test_a_huge_id_that_is_allowed_needs_no_table_past_the_default_limit(largest):
    def use():
        document = bpe(vocab={"a": 0, "b": 1, "ab": largest})
        tok = load(document, limits=lodestar.Limits(max_id=2**32 - 1))
        return tok.encode_flat(["ab"])[0].tolist(), tok.decode([largest])

    assert capped(use, memory=2**30) == ([largest], "ab")


def test_many_patterns_whose_automata_explode_are_left_to_the_backtracker():
    steps = [split(f"[ab]*a[ab]{{{20 + extra}}}") for extra in range(300)]
    document = bpe() | chain("pre_tokenizer", steps)
    assert capped(lambda: load(document).encode("abab").ids) == [2, 2]


def test_the_rules_do_not_build_an_exploding_automaton_for_each_replace():
    steps = [replace(f"(?<=x)(?:[ab]*a[ab]{{{20 + n}}})?", "b", "Regex") for n in range(100)]
    assert capped(lambda: load(bpe() | chain("normalizer", steps)).encode("ab").ids) == [2]


@pytest.fixture
def short_deadline(monkeypatch):
    monkeypatch.setattr(matching, "BASE_SECONDS", 0.05)
    monkeypatch.setattr(matching, "SECONDS_PER_CHARACTER", 0.0)


PIECE = "a" * 21  # A few milliseconds of backtracking.
SLOW = {
    "pieces": chain("pre_tokenizer", [{"type": "WhitespaceSplit"}, split(BACKTRACKS)]),
    "segments": {"added_tokens": [added(3, " ")], "pre_tokenizer": split(BACKTRACKS)},
}


@pytest.mark.usefixtures("short_deadline")
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("blocks", SLOW.values(), ids=SLOW)
def test_pieces_that_each_backtrack_a_little_share_one_time_limit(blocks, engine):
    tok = load(bpe() | blocks, engine=engine)
    text = " ".join(f"{PIECE}-{number}" for number in range(5000))
    for call in (tok.encode, tok.count, lambda text: tok.encode_flat([text] * 2, threads=2)):
        assert "backtracks too much" in capped(lambda call=call: call(text))
    assert tok.encode("ab").ids == [2]


@pytest.mark.usefixtures("short_deadline")
def test_steps_and_tokens_share_one_time_limit():
    steps = [replace(BACKTRACKS, "", "Regex")] * 2000
    tok = load(
        bpe(vocab={PIECE: 0}, merges=[]) | chain("normalizer", steps) | chain("decoder", steps)
    )
    assert "backtracks too much" in capped(lambda: tok.encode(PIECE))
    assert "backtracks too much" in capped(lambda: tok.decode([0]))
    assert "backtracks too much" in capped(lambda: tok.stream().step(0))
    tokens = [added(3 + number, f"{PIECE}{number}", normalized=True) for number in range(5000)]
    document = bpe() | {"normalizer": steps[0], "added_tokens": tokens}
    assert capped(lambda: load(document)) == "added-token-unusable"


@pytest.mark.usefixtures("short_deadline")
def test_a_pattern_that_backtracks_while_it_is_checked_is_refused():
    pattern = "(?:(?!xy)|(?!yz))" * 40 + "(?=bc)"
    document = bpe() | {"normalizer": replace(pattern, "x", "Regex")}
    assert capped(lambda: load(document)) == "pattern-unsupported"


@pytest.mark.parametrize("engine", ENGINES)
def test_segments_share_the_room_to_grow(engine):
    document = unigram() | {"added_tokens": [added(2, " ")], "normalizer": replace("b", "a" * 5000)}
    tok = load(document, engine=engine)
    assert tok.count("b b") == 10_001
    assert "multiply this text" in capped(lambda: tok.count("b " * 100_000))


def test_added_tokens_share_the_room_to_grow_and_the_steps():
    tokens = [added(3 + number, f"b{number}", normalized=True) for number in range(1100)]
    document = bpe() | {"added_tokens": tokens, "normalizer": replace("b", "a" * 16_000)}
    assert capped(lambda: load(document)) == "added-token-unusable"
    document |= chain("normalizer", [{"type": "NFC"}] * 2000)
    assert capped(lambda: load(document)) == "too-many-steps"


@pytest.mark.parametrize(
    "step",
    [
        replace("a", "aa"),
        replace("a", "a" * 10_000),
        replace("", "a" * 10_000),
        replace("a", "a" * 10_000, "Regex"),
        {"type": "BPEDecoder", "suffix": ""},
        {"type": "CTC", "pad_token": "?", "word_delimiter_token": "", "cleanup": True},
    ],
    ids=["double", "string", "empty", "regex", "suffix", "ctc"],
)
def test_decoders_that_multiply_text_stop_early(step):
    tok = load(bpe() | chain("decoder", [step] * 24))
    assert "multiply this text" in capped(lambda: tok.decode([0, 1] * 5))
    assert "multiply this text" in capped(lambda: tok.token_bytes(0))
    stream = tok.stream()
    assert "multiply this text" in capped(lambda: stream.step([0, 1] * 5) + stream.flush())


@pytest.mark.parametrize("places", [3, 64])
def test_a_template_that_multiplies_the_overflows_is_refused_when_they_are_read(places):
    file = byte_level_file(post_processor=template("A " * places, "A B"))
    tok = load(file).with_truncation(1)
    assert tok.encode("c" * 100).tokens == ["c"] * places
    assert "past the limit" in capped(lambda: tok.encode("c" * 100).overflowing)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_charsmap_that_points_outside_itself_is_named(engine):
    table = charsmap_bytes(RULES)
    trie = table[: 4 + int.from_bytes(table[:4], "little")]
    step = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(trie).decode()}
    tok = load(unigram() | {"normalizer": step}, engine=engine)
    assert "precompiled_charsmap is damaged" in capped(lambda: tok.encode("ﬁ"))
