"""A spoilt file loads with every waiver if, and only if, its oracle gives it stable ids."""

import json
import re
from random import Random

import pytest
import tokenizers

import lodestar
from tests.support.documents import bpe, refused
from tests.support.live import FAILED, attempt, ours
from tests.support.mutants import TEXTS, mutants
from tests.support.pipelines import ALLOW
from tests.support.second_comparison import second
from tests.support.second_oracle import SecondOracle
from tests.support.shared import needs_second_oracle

# Past a limit the oracle may exhaust the memory, and with these flaws its ids vary.
NOT_ASKED = {"id-too-large", "padding-too-long", "saved-dropout", "duplicate-id"}
# What docs/rules.md lists as refused though the oracle runs it, by the rule and then the label.
KNOWN = {
    "1.0": r"(merge-\w+-not-in-vocab|dropout-out-of-range) model [56] "
    r"|duplicate-key .*Roberta|wrong-type .*Punctuation/behavior as a key of \{",
    "2.0": r"wrong-type post_processor .*(special_tokens with|processors.*(\[|list|items))",
}
ALWAYS = r"ByteLevel as items 0 to 1|with files|(Metaspace|Split|/s|Sequence) as items 0 to [2-6]"


def encoded(tok, given):
    (encoding,) = tok.encode_batch([given])
    return encoding.ids, encoding.type_ids


def expected(version, text):
    """The ids and type ids of each text, or FAILED if the file does not load."""
    if version == "1.0":
        oracle = attempt(tokenizers.Tokenizer.from_str, text)
        return oracle if oracle is FAILED else [attempt(encoded, oracle, each) for each in TEXTS]
    oracle = SecondOracle(text)
    if second(oracle.get_vocab_size) is FAILED:
        return FAILED
    return [second(lambda given: oracle.encode([given])[0][:2], each) for each in TEXTS]


@pytest.mark.parametrize("version", ["1.0", pytest.param("2.0", marks=needs_second_oracle)])
def test_a_spoilt_file_is_what_its_oracle_makes_of_it(version):
    rng, loaded = Random(version), 0
    for label, text in mutants(version).items():
        if rng.random() > 0.08 and not re.search(ALWAYS, label):
            continue
        try:
            tok = lodestar.loads(text, allow=ALLOW)
        except lodestar.Refusal as refusal:
            if refusal.rule in NOT_ASKED or re.match(KNOWN[version], f"{refusal.rule} {label}"):
                continue
            found = expected(version, text)
            assert found is FAILED or found[1:] == [FAILED] * len(TEXTS[1:]), label
        else:
            assert [ours(encoded, tok, each) for each in TEXTS] == expected(version, text), label
            loaded += 1
    assert loaded > 200


def test_a_waived_field_is_saved_as_the_oracle_reads_it():
    digits = {"type": "Digits", "individual_digits": 1}
    document = bpe() | {"version": "2.0", "pre_tokenizer": digits}
    assert refused(document) == ("wrong-type", "/pre_tokenizer/individual_digits")
    saved = lodestar.loads(json.dumps(document), allow=["wrong-type"]).to_str()
    assert json.loads(saved)["pre_tokenizer"] == digits | {"individual_digits": False}
