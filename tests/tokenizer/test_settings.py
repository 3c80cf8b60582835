import json
import pickle

import pytest

from lodestar import Tokenizer
from lodestar.checkpoint.side_files import SideFiles
from tests.support.letters import byte_level_file, llama_file, oracle, ours, template
from tests.support.live import fields

TEXT = "ab<s> " * 30 + "c"
ENDS = {"cls": ["<s>", 0], "sep": ["</s>", 1]}
ROBERTA = {"type": "RobertaProcessing", **ENDS, "trim_offsets": True, "add_prefix_space": False}


@pytest.fixture(scope="module")
def tok():
    return ours(llama_file())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tok: tok.with_truncation(0), "truncation-impossible"),
        (lambda tok: tok.with_truncation(4, stride=3), "truncation-impossible"),
        (lambda tok: tok.with_truncation(-1), "max_length must be at least 0"),
        (lambda tok: tok.with_truncation(4, strategy="both"), "strategy must be one of"),
        (lambda tok: tok.with_padding("up"), "direction must be one of"),
        (lambda tok: tok.with_padding(length=2**22 + 1), "padding-too-long"),
        (lambda tok: tok.with_padding(pad_to_multiple_of=2**40), "padding-too-long"),
        (lambda tok: tok.with_padding(pad_id=9999), "special-id-not-in-vocab"),
        (lambda tok: tok.with_padding(pad_token="[PAD]"), "special-id-not-in-vocab"),
        (lambda tok: tok.with_padding(pad_id=0, pad_token="<pad>"), "pad_id 0 is the token '<s>'"),
        (lambda tok: tok("a", truncation=3, max_length=4), "truncation is 3, but max_length is 4"),
        (lambda tok: tok.with_truncation(1).with_options(add_eos=True), "truncation-impossible"),
        (lambda tok: tok.with_dropout(1.5), "dropout-out-of-range"),
        (lambda tok: tok.with_dropout(float("nan")), "dropout-out-of-range"),
        (lambda tok: tok.with_dropout(0.5).chunk("a", 9), "dropout makes lengths random"),
        (lambda tok: tok.with_options(unk_fallback=True), "grapheme vocabularies"),
        (lambda tok: tok.with_options(add_eos="<end>"), "not in the vocabulary"),
        (lambda tok: tok("a", truncation=True), "no length to truncate to"),
        (lambda tok: tok("a", padding="max_length"), "no length to pad to"),
        (lambda tok: tok("a", padding=2**40), "padding-too-long"),
    ],
)
def test_a_bad_setting_is_named(tok, call, message):
    with pytest.raises(ValueError, match=message):
        call(tok)


def test_settings_share_the_compiled_encoder_and_can_be_undone(tok):
    changed = tok.with_truncation(3).with_padding(length=5).with_options(add_eos=True)
    assert changed._engines is tok._engines
    undone = changed.with_truncation(None).with_padding(None).with_options(add_eos=False)
    assert undone.encode(TEXT, "c") == tok.encode(TEXT, "c")


def test_seeded_dropout_varies_by_call_and_repeats_by_seed(tok):
    def run(seed):
        dropping = tok.with_dropout(0.4, seed)
        return [tuple(dropping.encode(TEXT).ids) for _ in range(4)]

    assert run(0) == run(0) != run(1)
    assert len(set(run(0))) == 4
    assert run(None) != run(None)
    assert {tok.decode(ids) for ids in run(0)} == {TEXT.replace("<s>", "")}


def test_the_fields_of_a_dropout_encoding_belong_to_its_ids(tok):
    dropping = tok.with_dropout(0.4, seed=1)
    for encoding in dropping.encode_batch([TEXT, TEXT]):
        assert [tok.token_to_id(token) for token in encoding.tokens] == encoding.ids
    assert pickle.loads(pickle.dumps(dropping)).encode(TEXT) == dropping.encode(TEXT)


@pytest.mark.parametrize("p", [None, 0, 1])
def test_dropout_at_its_ends_is_the_oracles(tok, p):
    changed = tok.with_dropout(0.5).with_dropout(p)
    file = llama_file()
    file["model"]["dropout"] = p
    assert changed.encode(TEXT).ids == oracle(file).encode(TEXT).ids


@pytest.mark.parametrize(
    ("processor", "options", "single", "pair"),
    [
        (None, {"add_bos": True}, "<s> a", "<s> a <s> b"),
        (None, {"add_bos": False, "add_eos": "c"}, "a c", "a c b c"),
        (template("<s> A", "<s> A <s> B"), {"add_bos": True}, "<s> a", "<s> a <s> b"),
        (template("<s> A", "<s> A <s> B"), {"add_bos": False}, "a", "a b"),
        (
            template("<s> A", "<s> A <s> B"),
            {"add_eos": True},
            "<s> a </s>",
            "<s> a </s> <s> b </s>",
        ),
        ({"type": "BertProcessing", **ENDS}, {"add_bos": False}, "a </s>", "a </s> b </s>"),
        (ROBERTA, {"add_eos": False}, "<s> a", "<s> a </s> b"),
    ],
)
def test_add_bos_and_add_eos_rewrite_the_template(processor, options, single, pair):
    changed = ours(byte_level_file(post_processor=processor)).with_options(**options)
    assert changed.encode("a").tokens == single.split()
    assert changed.encode("a", "b").tokens == pair.split()
    assert fields(changed.encode(" a", "b")) == fields(oracle(changed.to_str()).encode(" a", "b"))


def test_rewriting_robertas_processor_keeps_its_trimming():
    file = byte_level_file(post_processor=ROBERTA)
    changed = ours(file).with_options(add_bos=False)
    assert changed.encode("a a").offsets == oracle(file).encode("a a").offsets[1:]


def test_add_bos_needs_a_token():
    with pytest.raises(ValueError, match='add_bos="TOKEN"'):
        ours(byte_level_file(added_tokens=[])).with_options(add_bos=True)


def configured(file, **config):
    side_files = SideFiles.of({"tokenizer_config.json": json.dumps(config).encode()})
    return Tokenizer(ours(file).spec, side_files=side_files)


def test_add_eos_takes_the_checkpoints_end_token():
    tok = configured(byte_level_file(), eos_token="<pad>").with_options(add_eos=True)
    assert tok.encode("a").tokens == ["a", "<pad>"]


SAVED = {"strategy": "BatchLongest", "direction": "Right", "pad_type_id": 0}
SAVED |= {"pad_id": 1, "pad_token": "</s>"}


@pytest.mark.parametrize(
    ("saved", "config", "options", "token"),
    [
        (None, {}, {}, "<pad>"),
        (None, {"pad_token": "<unk>"}, {}, "<unk>"),
        (SAVED, {"pad_token": "<unk>"}, {}, "</s>"),
        (SAVED, {}, {"pad_id": 0}, "<s>"),
        (SAVED, {}, {"pad_token": "c"}, "c"),
        (None, {}, {"pad_id": 3, "pad_token": "<unk>"}, "<unk>"),
    ],
)
def test_padding_uses_the_token_that_is_named_or_else_the_tokenizers_own(
    saved, config, options, token
):
    tok = configured(byte_level_file(padding=saved), **config)
    padded = tok.with_padding(length=2, **options)
    expected = [tok.token_to_id("a"), tok.token_to_id(token)]
    assert (padded.encode("a").ids, padded.encode("a").tokens) == (expected, ["a", token])
    assert (padded if options else tok)("a", padding=2)["input_ids"] == expected


@pytest.mark.parametrize("call", [lambda tok: tok.with_padding(), lambda tok: tok("a", padding=2)])
def test_without_a_pad_token_padding_raises_with_the_remedy(call):
    unnamed = ours(json.loads(json.dumps(byte_level_file()).replace("<pad>", "<x>")))
    for tok in unnamed, configured(byte_level_file(), pad_token=None):
        with pytest.raises(ValueError, match=r"with_padding\(pad_token='</s>'\)"):
            call(tok)
