import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Regex, decoders, normalizers

from lodestar.unicode import CharSet, charset, compositions, step_map, string_map
from lodestar.unicode.archive import Archive, pack
from lodestar.unicode.byte_alphabet import ALPHABET, from_alphabet, to_alphabet
from lodestar.unicode.tables import archive, property_set


@pytest.mark.parametrize(
    ("name", "member", "other"),
    [
        ("punctuation", "\ua8fc", "\u2e43"),
        ("bert_accent", "\u08e3", "\u08d4"),
        ("bert_removed", "\x85", "\u0378"),
        ("bert_chinese", "\U0002b920", "\U0002b91f"),
        ("mark", "\u1dfb", "\u1df6"),
        ("white_space", "\x85", "\x1c"),
        ("word", "\u200d", "²"),
        ("added_word", "\U00010d4a", "\U00010940"),
        ("regex_word", "²", "\u200d"),
        ("numeric", "\U00011de0", "三"),
        ("nmt_removed", "\x8f", "\0"),
        ("nmt_space", "▁", "\xa0"),
    ],
)
def test_each_set_is_of_the_oracles_unicode_version(name, member, other):
    assert member in charset(name)
    assert other not in charset(name)


@pytest.mark.parametrize(
    ("name", "normalizer"),
    [
        ("lowercase", normalizers.Lowercase()),
        ("canonical", normalizers.NFD()),
        ("compatible", normalizers.NFKD()),
    ],
)
def test_rewrites_are_the_oracles(name, normalizer):
    for char in {*string_map(name), "a", "\u32ff", "\ua7ce", "\U0001f23b"}:
        assert string_map(name).get(char, char) == normalizer.normalize_str(char)


def test_compositions_are_the_oracles():
    nfc = normalizers.NFC().normalize_str
    assert compositions()["e\u0301"] == "é"
    assert all(nfc(pair) == composite for pair, composite in compositions().items())


def test_step_maps():
    script = step_map("script")
    assert script("中") == script("あ") == script("ー") != script("a")
    assert script(" ") == script("\U00011d00") == 0 != script("\U0001e900")
    assert [step_map("combining_class")(char) for char in "a\u0301\u0323\u1df6"] == [0, 230, 220, 0]


def test_every_property_has_the_oracles_edges():
    for name in archive("properties").names():
        members = property_set(name)
        codes = {code for bound in members.bounds for code in (bound - 1, bound)}
        edges = [chr(code) for code in codes if 0 <= code < 0xD800 or 0xE000 <= code < 0x110000]
        kept = decoders.Replace(Regex(rf"[^\p{{{name}}}]"), "").decode(["".join(edges)])
        assert kept == "".join(char for char in edges if char in members), name


@settings(derandomize=True, deadline=None)
@given(*[st.sets(st.sampled_from("\0\1abcdef\U0010fffe\U0010ffff"))] * 2)
def test_set_algebra(left, right):
    ours, theirs = CharSet.of(left), CharSet.of(right)
    assert ours | theirs == CharSet.of(left | right)
    assert ours & theirs == CharSet.of(left & right)
    assert ours - theirs == CharSet.of(left - right)
    assert len(~ours) == 0x110000 - len(left)
    assert ours.chars() == sorted(left)


def test_the_byte_alphabet():
    text = "".join(map(chr, range(0x100))) + "中😀"
    assert to_alphabet(text.encode()) == normalizers.ByteLevel().normalize_str(text)
    assert from_alphabet(ALPHABET) == bytes(range(256))
    assert from_alphabet("Ġ a") is None


def test_an_archive_of_version_1_opens_and_a_newer_one_does_not():
    sample = b"lodestar-unicode 1\nt=0,12\nx\xdacg``\x00\x00\x00 \x00\x08"
    assert list(Archive(sample).read("t")) == [7]
    assert list(Archive(pack({"t": [1, 2], "u": []})).read("t")) == [1, 2]
    with pytest.raises(ValueError, match="not of version 1"):
        Archive(sample.replace(b" 1\n", b" 2\n"))
