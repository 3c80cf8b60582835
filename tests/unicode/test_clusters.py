import pytest
from tokenizers import normalizers

from lodestar.unicode import graphemes, table
from tests.support.charsmaps import charsmap_bytes
from tests.support.shared import SHARED, needs_shared

KA, VIRAMA, NUKTA, ZWJ, ZWNJ = "\u0915", "\u094d", "\u093c", "\u200d", "\u200c"


@pytest.mark.parametrize(
    "clusters",
    [
        [],
        ["a", "\r\n", "\n", "\r"],
        [KA + VIRAMA + KA + NUKTA + ZWJ + VIRAMA + ZWJ + KA, KA],
        [KA + NUKTA, KA],
        [KA + VIRAMA + ZWNJ, KA],
        ["a" + VIRAMA, KA],
        ["🇫🇷", "🇩🇪", "🇫"],
        ["👩🏽" + ZWJ + "🚀", "a" + ZWJ, "🚀"],
        ["\u0600", "\n", "\u0301", "\u0600a\u1acf"],
        [KA + (NUKTA + VIRAMA) * 100_000, "😀" + ZWJ * 100_000, "\u0600" * 100_000],
    ],
    ids=range(10),
)
def test_clusters(clusters):
    assert graphemes("".join(clusters)) == clusters


@needs_shared
def test_the_unicode_conformance_file():
    lines = (SHARED / "formats/unicode/GraphemeBreakTest.txt").read_text("utf-8").splitlines()
    cases = [case for line in lines if (case := line.partition("#")[0].strip("÷ \t"))]
    assert len(cases) > 500
    for case in cases:
        if case == "2701 × 200D × 2701":  # the file is older: in Unicode 17 this is no pictograph
            continue
        codes = [cluster.replace("×", " ").split() for cluster in case.split("÷")]
        clusters = ["".join(chr(int(code, 16)) for code in cluster) for cluster in codes]
        assert graphemes("".join(clusters)) == clusters, case


def test_the_classes_that_the_oracle_shows_are_the_oracles():
    """Precompiled replaces a whole cluster of under six bytes by the image of its first key."""
    normalize = normalizers.Precompiled(charsmap_bytes({"a": "b", "©": "c"})).normalize_str
    edges = {code for start in table("grapheme")[2::2] for code in (start - 1, start)}
    for code in edges | {0x2701}:
        if not 0xD800 <= code < 0xE000:
            char = chr(code)
            marked, joined = "a" + char, "©" + ZWJ + char
            assert (normalize(marked) == "b") == (graphemes(marked) == [marked]), hex(code)
            assert (ZWJ in normalize(joined)) == (graphemes(joined) == [joined]), hex(code)
