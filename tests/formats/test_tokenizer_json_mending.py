"""A spoilt file loads with every waiver if, and only if, its oracle gives it stable ids."""

import json
import re
from random import Random

import pytest
import tokenizers

import lodestar
from lodestar.unicode.byte_alphabet import ALPHABET
from tests.support.documents import bpe, refused
from tests.support.live import FAILED, attempt, ours
from tests.support.mutants import PLAIN, TEXTS, mutants, typed
from tests.support.pipelines import ALLOW
from tests.support.second_comparison import second
from tests.support.second_oracle import SecondOracle
from tests.support.shared import needs_second_oracle

# Past a limit the oracle may exhaust the memory, and with these flaws its ids vary.
NOT_ASKED = {"id-too-large", "padding-too-long", "saved-dropout", "duplicate-id"}
ALWAYS = r"ByteLevel as items 0 to 1|with files|(Metaspace|Split|/s|Sequence) as items 0 to [2-6]"
ALWAYS += r"|model [56] /(merges/[01]|dropout|cont)|Roberta.*(repeated|after)|behavior as a key"
ALWAYS += r"|special_tokens with|processors/0 (=|in a list)"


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
            if refusal.rule in NOT_ASKED:
                continue
            found = expected(version, text)
            assert found is FAILED or found[1:] == [FAILED] * len(TEXTS[1:]), label
        else:
            assert [ours(encoded, tok, each) for each in TEXTS] == expected(version, text), label
            loaded += 1
    assert loaded > 200


BERT = typed("BertProcessing", sep=["b", 2], cls=["a", 1])


@pytest.mark.parametrize(
    ("slot", "block"),
    [
        *(
            ("normalizer", typed(kind, **fields))
            for kind in ["NFD", "Lowercase", "ByteLevel", "Strip", "Prepend"]
            for fields in [{"normalizers": []}, {"prepend": "b"}]
        ),
        ("pre_tokenizer", typed("Whitespace", x=1)),
        ("post_processor", BERT | {"type": 1}),
    ],
)
def test_a_repeated_type_is_no_tag(slot, block):
    text = json.dumps({"model": PLAIN, slot: {"@": "x"} | block}).replace("@", "type")
    tok = lodestar.loads(text, allow=ALLOW)
    assert [encoded(tok, each) for each in TEXTS] == expected("1.0", text)


@needs_second_oracle
@pytest.mark.parametrize("options", [{}, {"ignore_merges": True}, {"end_of_word_suffix": "$"}])
def test_tokens_with_the_same_bytes_that_are_never_looked_up_can_be_waived(options):
    vocab = {token: at for at, token in enumerate([*ALPHABET, "a b", "aĠb"])}
    model = typed("BPE", vocab=vocab, merges=[], **options)
    cut = typed("ByteLevel", add_prefix_space=False, trim_offsets=True, use_regex=True)
    document = {"version": "2.0", "model": model, "pre_tokenizer": cut}
    assert refused(document)[0] == "version-2-unsupported"
    tok = lodestar.loads(text := json.dumps(document), allow=["version-2-unsupported"])
    assert [encoded(tok, each) for each in TEXTS] == expected("2.0", text)


def test_a_piece_that_only_a_longer_text_gives_raises_if_two_tokens_have_its_bytes():
    vocab = {token: at for at, token in enumerate([*ALPHABET, "a b", "aĠb"])}
    model = typed("BPE", vocab=vocab, merges=[], ignore_merges=True, byte_level=True)
    pattern = {"Regex": {"pattern": "a b(?=!)|.", "syntax": "oniguruma"}}
    cut = typed("Split", pattern=pattern, behavior="Isolated", invert=False)
    text = json.dumps({"version": "2.0", "model": model, "pre_tokenizer": cut})
    with pytest.raises(ValueError, match="either by chance"):
        lodestar.loads(text, allow=["version-2-unsupported"]).encode("a b!")


def test_a_waived_field_is_saved_as_the_oracle_reads_it():
    digits = {"type": "Digits", "individual_digits": 1}
    document = bpe() | {"version": "2.0", "pre_tokenizer": digits}
    assert refused(document) == ("wrong-type", "/pre_tokenizer/individual_digits")
    saved = lodestar.loads(json.dumps(document), allow=["wrong-type"]).to_str()
    assert json.loads(saved)["pre_tokenizer"] == digits | {"individual_digits": False}
