import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.spec import Spec, normalizers
from lodestar.spec.steps import Pattern, Replace
from lodestar.unicode.byte_alphabet import ALPHABET
from tests.support.bpe_specs import BYTES_ONLY, assert_like_the_reference, bpe
from tests.support.charsmaps import charsmap_bytes

# Among them are marks, jamo, a prepended sign, a flag's half, a joiner and a linked consonant.
CHARACTERS = "aeA \r\n\0éÉ\u0301\u0600中가\u1100\u1161क\u094d\u200d\ufb01😀\U0001f1e6\U0001d400"
# Long plain stretches put the other characters at every place in a block.
PLAIN = st.tuples(st.sampled_from("xж字"), st.integers(0, 70)).map(lambda run: run[0] * run[1])
TEXTS = st.lists(PLAIN | st.text(CHARACTERS, max_size=12), max_size=8).map("".join)
KEYS = st.text(CHARACTERS.replace("\0", ""), min_size=1, max_size=3)


def normalizing(step):
    return Spec(bpe(ALPHABET, []), normalizer=step, pre_tokenizer=BYTES_ONLY)


@pytest.mark.parametrize(
    "step",
    [
        normalizers.BertNormalizer(),
        normalizers.NormalForm("NFKC"),
        Replace(Pattern(" ", False), "▁"),
        Replace(Pattern("😀", False), "long " * 12),
    ],
)
@settings(max_examples=8)
@given(texts=st.lists(TEXTS, min_size=8, max_size=8))
def test_only_the_characters_that_change_are_looked_at(step, texts):
    assert_like_the_reference(normalizing(step), *texts)


@settings(max_examples=80)
@given(data=st.data(), rules=st.dictionaries(KEYS, st.text("yé", max_size=2), min_size=1))
def test_a_precompiled_map_finds_every_cluster_that_changes(data, rules):
    parts = st.lists(st.sampled_from([*rules, *CHARACTERS]) | PLAIN, min_size=10, max_size=40)
    step = normalizers.Precompiled(charsmap_bytes(rules))
    assert_like_the_reference(normalizing(step), "".join(data.draw(parts)))
