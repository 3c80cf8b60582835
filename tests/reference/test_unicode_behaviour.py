"""The reference against the oracle across Unicode. `python -m oracle.every_scalar` does it all."""

import gzip
import json

import pytest

import lodestar
from lodestar.reference import ReferenceEncoder
from lodestar.unicode.tables import archive, revised
from oracle.every_scalar import STEPS, differences
from tests.support.live import around, oracle_for
from tests.support.shared import SHARED, needs_second_oracle, needs_shared

SAMPLE = [*range(0x400), *range(0x2000, 0x2070), *range(0x400, 0x20000, 41), 0x2B820, 0x10FFFF]


@pytest.mark.parametrize("name", STEPS)
def test_a_sample_of_scalar_values(name):
    assert differences(name, SAMPLE) == []


@needs_second_oracle
@pytest.mark.parametrize("name", STEPS)
def test_the_scalar_values_that_version_2_revises(name):
    tables = set(archive("newer").names()) - {"composition"}
    codes = sorted({*SAMPLE[:0x100], *(ord(char) for table in tables for char in revised(table))})
    assert differences(name, codes, "2.0") == []


@needs_shared
@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_unicode_s_normalization_test_gives_the_oracle_s_text_and_spans(form):
    with gzip.open(
        SHARED / "formats/unicode/NormalizationTest.txt.gz", "rt", encoding="utf-8"
    ) as file:
        rows = [line.split(";") for line in file if line[0] not in "#@"]
    # Composition has the most to do on the NFD column, and decomposition on the source.
    cells = [row[2 if form == "NFC" else 0] for row in rows]
    text = "|".join("".join(chr(int(code, 16)) for code in cell.split()) for cell in cells)
    assert len(cells) > 18_000
    # A Unigram that knows only the bar keeps all other text as its token strings.
    model = {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0.0], ["|", 0.0]]}
    document = around(model, normalizer={"type": form})
    expected = oracle_for(document).encode(text)
    found = ReferenceEncoder(lodestar.loads(json.dumps(document)).spec).tokens(text)
    assert (found.tokens, found.offsets) == (expected.tokens, expected.offsets)
