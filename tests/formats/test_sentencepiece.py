"""SentencePiece models, against sentencepiece."""

import itertools
import pickle
import random
from math import inf, nan

import pytest
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import lodestar
from lodestar.spec.models import BYTE_TOKENS
from tests.support import formats
from tests.support.charsmaps import charsmap_bytes, exhausting
from tests.support.formats import MIXED, TEXTS, ids_of, refusal
from tests.support.formats import trained_sentencepiece as trained
from tests.support.formats import written_sentencepiece as written
from tests.support.shared import SHARED, corpus, needs_shared

T5 = SHARED / "formats/t5-small/spiece.model"
DECOMPOSED = ["e\u0323\u0302", "ê\u0301", "ａ\u0301", "a\u0315\u0301", "ｶﾞ", "\u1100\u1161\u11a8"]
DECOMPOSED += ["\ufb01\u0301", "e\x1c\u0302"]
OPTIONS = [
    {},
    {"byte_fallback": True, "remove_extra_whitespaces": False},
    {"byte_fallback": True, "add_dummy_prefix": False, "user_defined_symbols": "a"},
    {"user_defined_symbols": "<u>,-,ab", "control_symbols": "<c>"},
    {"user_defined_symbols": "<sep>,<cls>"},
    {
        "user_defined_symbols": "<u>,▁▁",
        "add_dummy_prefix": False,
        "remove_extra_whitespaces": False,
    },
    {"treat_whitespace_as_suffix": True, "remove_extra_whitespaces": False},
]


def both(data, **options):
    return lodestar.load(data, **options), SentencePieceProcessor(model_proto=data)


def assert_same_ids(data, texts, *, is_standard=True, **options):
    ours, theirs = both(data, **options)
    assert ids_of(ours, texts) == theirs.encode(texts, num_threads=1)
    if is_standard:
        formats.assert_oracle_agrees(ours, texts)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("kind", ["bpe", "unigram", "char"])
def test_trained_models(kind, options):
    assert_same_ids(trained(model_type=kind, **options), [*MIXED, "<c>", "<u></s><u>", "<u>"])


@pytest.mark.parametrize("options", [*OPTIONS, {"normalization_rule_name": "nmt_nfkc"}])
def test_word_models(options):
    data = trained(model_type="word", **options)
    ours, theirs = both(data)
    known = [theirs.decode([at]) for at in range(len(theirs) - 20, len(theirs))]
    texts = [
        "".join(parts) for parts in itertools.product([*known[:4], " ", "zq", "<s>"], repeat=4)
    ]
    assert_same_ids(data, [*texts, *known, *MIXED], is_standard="byte_fallback" not in options)
    ids = theirs.encode(" ".join(known))
    assert ours.decode(ids) == theirs.decode(ids)


LETTERS = [(char, -1, 1) for char in "abc"]
SHORT_TEXTS = ["".join(chars) for n in (1, 2, 3) for chars in itertools.product("abcd", repeat=n)]


@pytest.mark.parametrize("kind", ["UNIGRAM", "WORD", "CHAR"])
@pytest.mark.parametrize(
    "twins",
    [
        [("ab", 0, 3), ("ab", -1, 1)],
        [("ab", -1, 1), ("ab", 0, 3)],
        [("a", 0, 3)],
        [("ab", 0, 3), ("ab", -1, 5)],
        [("<unk>", -1, 1)],
    ],
)
def test_a_piece_that_is_text_and_control_can_be_waived(kind, twins):
    data = written(kind, [*LETTERS, *twins])
    assert refusal(data).rule == "duplicate-piece"
    assert_same_ids(data, [*SHORT_TEXTS, "<unk>"], allow=["duplicate-piece"])


@pytest.mark.parametrize("kind", ["UNIGRAM", "WORD", "CHAR"])
@pytest.mark.parametrize("piece_type", [1, 4])
def test_a_piece_that_is_text_and_a_byte_can_be_waived(kind, piece_type):
    pieces = [*LETTERS, ("<0x41>", -1, piece_type), *((token, 0, 6) for token in BYTE_TOKENS)]
    model = ModelProto.FromString(written(kind, pieces))
    model.trainer_spec.byte_fallback = True
    data = model.SerializeToString()
    assert refusal(data).rule == "duplicate-piece"
    texts = ["<0x41>", "aA<0x41>b"]
    assert_same_ids(data, texts, is_standard=False, allow=["duplicate-piece"])


@pytest.mark.parametrize("kind", ["UNIGRAM", "BPE", "WORD", "CHAR"])
def test_text_never_gives_a_control_piece_of_one_character(kind):
    assert_same_ids(written(kind, [*LETTERS, ("d", 0, 3)]), SHORT_TEXTS)


@pytest.mark.parametrize(
    "piece", [("ab", "inf", 1), ("ab", "-inf", 1), ("d", "nan", 1), ("ab", "nan", 3)]
)
@pytest.mark.parametrize("kind", ["BPE", "WORD", "CHAR"])
def test_a_score_that_is_not_finite_needs_a_waiver_where_scores_are_read(kind, piece):
    data = written(kind, [*LETTERS, (piece[0], float(piece[1]), piece[2]), ("bc", -1, 1)])
    assert kind != "BPE" or refusal(data).rule == "wrong-type"
    assert_same_ids(data, SHORT_TEXTS, allow=["wrong-type"] * (kind == "BPE"))


@pytest.mark.parametrize("others", [[], ["s"], ["<", "s", ">"], ["s", "<s>x"], ["s>", "x<"]])
@pytest.mark.parametrize("kind", ["UNIGRAM", "BPE", "CHAR"])
def test_text_never_gives_a_control_piece_whatever_pieces_are_like_it(kind, others):
    for defined in ["<u>"], ["<sep>", "<cls>"]:
        pieces = [("<s>", 0, 3), *((t, 0, 4) for t in defined), *((t, -1, 1) for t in others)]
        ours, theirs = both(written(kind, [*LETTERS, *pieces]))
        texts = texts_of("<s>", "x", *defined)
        assert ids_of(ours, texts) == theirs.encode(texts, num_threads=1)


@pytest.mark.parametrize("escapes", [False, True])
@pytest.mark.parametrize("falls_back", [False, True])
def test_a_word_model_with_spaces_of_its_own(escapes, falls_back):
    words = [(text, -1, 1) for text in ["a", "a b", " a", "▁a ", "a ▁", "▁"]]
    model = ModelProto.FromString(
        written("WORD", words + [(b, 0, 6) for b in BYTE_TOKENS] * falls_back)
    )
    model.normalizer_spec.escape_whitespaces = escapes
    model.normalizer_spec.remove_extra_whitespaces = False
    model.trainer_spec.byte_fallback = falls_back
    assert_same_ids(model.SerializeToString(), texts_of("▁a", "▁", "<unk>"), is_standard=False)


@pytest.mark.parametrize("scores", [*itertools.permutations([nan, -nan, inf, -inf, 0.0, -0.0], 2)])
def test_bpe_orders_scores_by_their_bits(scores):
    data = written("BPE", [*LETTERS, ("ab", scores[0], 1), ("bc", scores[1], 1), ("ca", -1, 1)])
    assert_same_ids(data, [*SHORT_TEXTS, "bcabc", "ababca"], allow=["wrong-type"])


def test_an_unused_piece_does_not_price_unknown_text():
    pieces = [("ab", -20, 1), ("bc", -1, 1), ("c", -20, 1), ("xy", -1000, 5)]
    assert_same_ids(written("UNIGRAM", pieces), ["abc"])


@pytest.mark.parametrize(
    "data",
    [
        *(written(kind, [*LETTERS, ("a!", 0, 1)]) for kind in ["UNIGRAM", "BPE", "WORD", "CHAR"]),
        *(
            written(kind, [*LETTERS, ("a?", 0, 4)]).replace(b"a?", stray)
            for kind in ["UNIGRAM", "BPE", "WORD", "CHAR"]
            for stray in [b"a\xff", b"\xa9a", b"\xc3a"]
        ),
        written("BPE", LETTERS)
        + ModelProto(trainer_spec={"unk_surface": "a!"}).SerializeToString(),
        ModelProto(pieces=[{"piece": "?", "type": 2}, {"piece": "a"}]).SerializeToString(),
    ],
)
def test_damage_that_sentencepiece_lets_pass_can_be_waived(data):
    data = data.replace(b"a!", b"a\xc3")
    assert "allow sentencepiece-invalid" in refusal(data).reason
    assert_same_ids(data, [*SHORT_TEXTS, "aéa", "a\ufffd"], allow=["sentencepiece-invalid"])


@pytest.mark.parametrize("cut", [b"\xe4", b"\xe4\xb8", b"a\xc3"])
@pytest.mark.parametrize("kind", ["unigram", "bpe", "word", "char"])
def test_a_user_defined_piece_that_ends_within_a_character(kind, cut, tmp_path):
    data = with_pieces(kind, ["\x06" * len(cut)], byte_fallback=True)
    data = data.replace(b"\n%c%b" % (len(cut), b"\x06" * len(cut)), b"\n%c%b" % (len(cut), cut))
    assert "allow sentencepiece-invalid" in refusal(data).reason
    allow, texts = ["sentencepiece-invalid"], ["", " ", "中 aé中", *MIXED]
    assert_same_ids(data, texts, is_standard=False, allow=allow)
    ours = lodestar.load(data, allow=allow)
    encoding = pickle.loads(pickle.dumps(ours)).encode("the 中")
    assert (encoding.offsets[0][0], encoding.offsets[-1][1]) == (0, 5)
    assert ours.decode(ours.encode("a").ids) == "a"
    with pytest.raises(lodestar.Refusal, match="ids-not-kept"):
        ours.save(tmp_path / "a.json")


def with_table(charsmap):
    model = ModelProto.FromString(written("UNIGRAM", LETTERS))
    model.normalizer_spec.precompiled_charsmap = charsmap
    return model.SerializeToString()


def test_a_table_may_use_every_character_that_could_mark_text():
    table = exhausting({"ab": "c", "d": "a"})
    assert_same_ids(with_table(table), SHORT_TEXTS, is_standard=False)
    assert "raise max_growth" in refusal(with_table(table + b"a" * 65 + b"\0")).reason


def test_a_damaged_table_can_be_waived_if_sentencepiece_takes_it():
    table = charsmap_bytes({"ab": "é", "d": "a"})
    data = with_table(table.replace("é\0".encode(), b"\xa9b\0"))
    assert "allow charsmap-invalid" in refusal(data).reason
    assert_same_ids(data, SHORT_TEXTS, is_standard=False, allow=["charsmap-invalid"])
    assert refusal(with_table(table[:99]), allow=["charsmap-invalid"]).rule == "charsmap-invalid"


def test_no_table_loads_that_sentencepiece_rejects():
    table = ModelProto.FromString(trained(normalization_rule_name="nmt_nfkc")).normalizer_spec
    data, rejected = table.precompiled_charsmap, 0
    for at in range(7, len(data) // 2, 2_000):
        damaged = with_table(data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :])
        try:
            SentencePieceProcessor(model_proto=damaged)
        except RuntimeError:
            assert refusal(damaged, allow=["charsmap-invalid"]).rule == "charsmap-invalid"
            rejected += 1
    assert rejected > 5


def test_charsmap_takes_the_longest_key():
    letters = [(char, -1, 1) for char in "▁fiíeaêệáガ각\u0301\u0302\u0315\u0323"]
    proto = ModelProto.FromString
    model = proto(written("UNIGRAM", letters))
    model.normalizer_spec.CopyFrom(
        proto(trained(normalization_rule_name="nmt_nfkc")).normalizer_spec
    )
    assert_same_ids(model.SerializeToString(), [*DECOMPOSED, *MIXED])


def with_pieces(kind, pieces, **options):
    """A trained model, in which these pieces are user-defined."""
    model = ModelProto.FromString(trained(model_type=kind, **options))
    known = {piece.piece: piece for piece in model.pieces}
    for text in pieces:
        (known.get(text) or model.pieces.add(piece=text)).type = 4
    return model.SerializeToString()


def texts_of(*bits):
    parts = [*bits, " ", "a", "b", "\u0301", "\ufdd0\U000f0001"]
    return ["".join(some) for some in itertools.product(parts, repeat=3)]


@pytest.mark.parametrize("kind", ["bpe", "unigram", "char"])
@pytest.mark.parametrize(
    "pieces",
    [
        *(["\n", "\t", "\n\n", "\r\n"], ["ａ", "ｂｃ"], ["▁▁", "▁▁▁"], ["e\u0301", "\n "]),
        *(["A", "no"], ["  ", "    "], ["a  b", "  a"], ["\n\t", "\t\n"]),
    ],
    ids=ascii,
)
def test_the_table_spares_user_defined_pieces(kind, pieces):
    data = with_pieces(kind, pieces, normalization_rule_name="nmt_nfkc")
    assert_same_ids(data, texts_of(*pieces, "\r", "ｂ"))


NUMBERED = [f"<unused{at}>" for at in range(20_000)]
_DRAWS = random.Random(0)
DRAWN = sorted({"<" + "".join(_DRAWS.choices("qz]^é", k=at % 13)) for at in range(30_000)})


@pytest.mark.parametrize("piece_type", ["USER_DEFINED", "CONTROL"])
@pytest.mark.parametrize("pieces", [NUMBERED, DRAWN, DRAWN[::99]], ids=["numbered", "many", "few"])
def test_thousands_of_reserved_pieces_just_load(pieces, piece_type):
    model = ModelProto.FromString(trained(model_type="bpe"))
    for text in sorted(set(pieces).difference(piece.piece for piece in model.pieces)):
        model.pieces.add(piece=text, type=piece_type)
    some = random.Random(1).sample(pieces, 40)
    texts = [f"{one}{other[:-1]} {other}qz" for one, other in itertools.pairwise(some)]
    assert_same_ids(model.SerializeToString(), texts, is_standard=pieces is not DRAWN)
    ours, theirs = both(model.SerializeToString())
    assert ours.engine == "kernel" or (pieces is DRAWN and piece_type == "USER_DEFINED")
    ids = [theirs.piece_to_id(text) for text in ["a", *some]]
    assert ours.decode(ids) == theirs.decode(ids)
    if pieces is not DRAWN:
        assert lodestar.loads(ours.to_str()).decode(ids) == theirs.decode(ids)


def test_the_pieces_to_spare_count_as_steps():
    data = with_pieces("bpe", list("ａｂｃｄｅｆｇｈｉｊｋ"), normalization_rule_name="nmt_nfkc")
    assert refusal(data, limits=lodestar.Limits(max_steps=20)).rule == "too-many-steps"


def test_a_table_of_ones_own(tmp_path):
    rules = tmp_path / "rules.tsv"
    rules.write_text("61 62\t78\n61\t7A\n65 301\t65\nFF41\t61\n")
    data = with_pieces("bpe", ["<a>"], normalization_rule_tsv=str(rules))
    assert_same_ids(data, texts_of("<a>", "e", "ａ"))


def test_a_table_may_use_the_characters_that_would_mark_text(tmp_path):
    rules = tmp_path / "rules.tsv"
    rules.write_text("FDD0\t61\n62 FDD1\tF0000\nF0001\t62\n78\tFFF0\nFFF1\t61\n")
    data = with_pieces(
        "bpe", ["\ufdd2  ", "x\U000f0002"], normalization_rule_tsv=str(rules), byte_fallback=True
    )
    texts = texts_of("\ufdd2  ", "\ufdd1", "\ufdd3", "x", "\U000f0002", "\ufff0", "\ufff1")
    assert_same_ids(data, texts)


def test_a_table_may_map_every_unassigned_control(tmp_path):
    rules, controls = tmp_path / "rules.tsv", [*range(0xFFF0, 0xFFF9), *range(0xE0000, 0xE1000)]
    rules.write_text("".join(f"{code:X}\t62\n" for code in controls) + "65\t78\n61 301\t7A\n")
    data = with_pieces("bpe", ["<a>"], normalization_rule_tsv=str(rules), byte_fallback=True)
    assert_same_ids(data, texts_of("e", "\ufff0", "\U000e01f0", "\U000f0000", "\r", "\n", "\u0600"))


@pytest.mark.parametrize("squeezes", [False, True])
def test_a_dummy_suffix_follows_a_deleted_text_only_if_spaces_are_kept(squeezes):
    options = {"remove_extra_whitespaces": squeezes, "normalization_rule_name": "nmt_nfkc"}
    ours, theirs = both(trained(treat_whitespace_as_suffix=True, **options))
    assert (ours.encode("\x01").ids == theirs.encode("\x01")) != squeezes
    assert_same_ids(trained(treat_whitespace_as_suffix=True), [*MIXED, "▁", " ▁ "])


def test_decoding_drops_control_pieces():
    ours, theirs = both(trained(model_type="bpe", **OPTIONS[1]))
    for text in MIXED:
        ids = [1, *theirs.encode(text), 2]
        assert ours.decode(ids) == theirs.decode(ids)


def test_decoding_strips_one_space_and_has_no_denormalizer(tmp_path):
    rules = tmp_path / "rules.tsv"
    rules.write_text("61\t41\n")
    ours, theirs = both(trained(model_type="bpe", denormalization_rule_tsv=str(rules)))
    ids = theirs.encode("a")
    assert (ours.decode(ids), theirs.decode(ids)) == ("a", "A")
    assert (ours.decode([0]), theirs.decode([0])) == ("⁇ ", " ⁇ ")


def test_a_mark_composes_with_the_symbol_that_ends_a_piece():
    ours, theirs = both(with_pieces("bpe", ["<u>"], normalization_rule_name="nmt_nfkc"))
    assert "<u>" in theirs.encode("<u>\u0338", out_type=str)
    assert "<u>" not in ours.encode("<u>\u0338").tokens


def test_equal_scores_join_leftmost():
    pieces = [(text, -1, 1) for text in ["bc", "ab", "aa" * 2, "a", "b", "c"]]
    texts = ["".join(chars) for chars in itertools.product("abc", repeat=5)]
    assert_same_ids(written("BPE", pieces), texts)


def test_unused_unigram_pieces_never_match():
    assert_same_ids(written("UNIGRAM", [("a", -3, 1), ("aa", -4, 1), ("aaa", 0, 5)]), ["aaa"])


@pytest.mark.parametrize(
    "pieces",
    [
        [("a", 0, 1), ("b", 0, 1), ("ab", -1, 1), ("ba", -1, 1)],
        [("a", 0, 1), ("ab", -1, 1), ("cd", 0, 4)],
        [*LETTERS, ("ab", -1, 5), ("bc", -2, 1), ("abc", -3, 5), ("aab", -4, 1)],
        [("a", 0, 1), ("b", 0, 5), ("ab", -1, 1)],
    ],
)
def test_what_merges_cannot_say_runs_in_the_reference(pieces):
    ours, theirs = both(written("BPE", pieces))
    assert ids_of(ours, SHORT_TEXTS) == theirs.encode(SHORT_TEXTS, num_threads=1)
    assert ours.engine == "reference"


def test_bad_models_are_refused(tmp_path):
    data = trained(model_type="bpe")
    assert refusal(written("BPE", [("a", 0, 1), ("a", 0, 1)])).rule == "duplicate-piece"
    scored = written("UNIGRAM", [*LETTERS, ("ab", inf, 1)])
    assert refusal(scored, allow=["wrong-type"]).rule == "wrong-type"
    assert refusal(data[:500]).rule == "sentencepiece-invalid"
    assert refusal(data, limits=lodestar.Limits(max_vocab_size=9)).rule == "too-many-tokens"
    assert refusal(data, limits=lodestar.Limits(max_token_length=2)).rule == "token-too-long"
    formats.assert_damage_is_refused(data, tmp_path / "a.model")


@needs_shared
@pytest.mark.parametrize("name", ["llama-2", "mistral-v0.1", "mistral-v0.3", "yi", "xlnet", "t5"])
def test_real_models(name):
    path = T5 if name == "t5" else SHARED / "checkpoints" / name / "tokenizer.model"
    lines = corpus("cjk", 20_000).split("\n") + corpus("english", 30_000).split("\n")
    short = [text for text in TEXTS if len(text) < 99]
    assert_same_ids(path.read_bytes(), [*short, *DECOMPOSED, *lines, "a<|im_end|>b <eop> [INST]"])


@needs_shared
def test_known_differences():
    ours, theirs = both(T5.read_bytes())
    for text in "\u0302.......", "\ufff0":
        assert ours.encode(text).ids != theirs.encode(text)
    assert "ǘ" in "".join(ours.encode("u\u0344").tokens)
    assert "ǘ" not in theirs.normalize("u\u0344")


BYTE_PIECES = [(piece, 0, 6) for piece in BYTE_TOKENS]


@pytest.mark.parametrize("kind", ["UNIGRAM", "BPE", "WORD", "CHAR"])
@pytest.mark.parametrize(
    ("pieces", "byte_fallback"),
    [
        (LETTERS + BYTE_PIECES, False),
        (LETTERS, True),
        (LETTERS + BYTE_PIECES[:-1], True),
        (LETTERS + [(piece, 0, 1) for piece in BYTE_TOKENS], True),
        ([*LETTERS, *BYTE_PIECES, ("<0xff>", 0, 6)], True),
        (BYTE_PIECES, True),
        ([("<s>", 0, 3)], False),
        ([*LETTERS, ("a\0", 0, 1)], False),
        ([*LETTERS, ("\0", 0, 3)], False),
        ([*LETTERS, ("é" * 3999 + "a", 0, 1)], False),
        ([*LETTERS, ("é" * 4000, 0, 1)], False),
        ([*LETTERS, ("a", 0, 5)], False),
        ([*LETTERS, ("d", 0, 5), ("d", 0, 3)], False),
    ],
)
def test_a_model_loads_just_if_sentencepiece_takes_it(kind, pieces, byte_fallback):
    model = ModelProto.FromString(written(kind, pieces))
    model.trainer_spec.byte_fallback = byte_fallback
    data, rules = model.SerializeToString(), ["sentencepiece-invalid", "duplicate-piece"]
    try:
        SentencePieceProcessor(model_proto=data)
    except RuntimeError as error:
        assert refusal(data, allow=rules).rule == rules["already defined" in str(error)]
    else:
        assert_same_ids(data, SHORT_TEXTS, is_standard=False)


def test_a_damaged_denormalizer_is_refused():
    model = ModelProto.FromString(written("BPE", LETTERS))
    model.denormalizer_spec.precompiled_charsmap = b"abc"
    with pytest.raises(RuntimeError):
        SentencePieceProcessor(model_proto=model.SerializeToString())
    assert refusal(model.SerializeToString()).rule == "charsmap-invalid"
