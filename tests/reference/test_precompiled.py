import base64
from random import Random

from lodestar.reference import normalize
from lodestar.spec.normalizers import Precompiled
from tests.support.charsmaps import RULES, charsmap_bytes
from tests.support.live import FAILED, around, attempt, oracle_for, ours

TEXT = "|".join(RULES)


def oracle_normalize(data):
    step = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(data).decode()}
    return oracle_for(around(normalizer=step)).normalizer.normalize_str(TEXT)


def test_the_oracle_reads_the_tables_that_the_tests_build():
    rules = {key: value for key, value in RULES.items() if len(key) == 1 and key != "ａ"}
    assert oracle_normalize(charsmap_bytes(rules)) == TEXT.translate(str.maketrans(rules))


def test_a_damaged_trie_gives_the_oracle_s_text_or_a_value_error():
    sound, rng, failures = charsmap_bytes(RULES), Random(0), 0
    end = 4 + int.from_bytes(sound[:4], "little")
    for _ in range(200):
        data = bytearray(sound)
        for at in rng.sample(range(4, end), 6):
            data[at] ^= 1 << rng.randrange(8)
        expected = attempt(oracle_normalize, data)
        assert ours(normalize, Precompiled(bytes(data)), TEXT) == expected
        failures += expected is FAILED
    assert 0 < failures < 200
