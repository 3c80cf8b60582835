"""The adapter beside transformers' own class, over the same files."""

import copy
import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier

import datasets
import numpy as np
import pytest
import tokenizers
from transformers import AddedToken, AutoTokenizer, DataCollatorWithPadding, PreTrainedTokenizerFast

import lodestar
from tests.support.shapes import FIXTURES
from tests.support.shared import SHARED, needs_shared

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = ["The north star, 446 light-years away.", "", "  naïve 北極星 🌟\n\tx", "don't  stop . "]
PAIRS = ["Is it bright?", "so", "very bright indeed", "yes"]
FIELDS = {
    f"return_{name}": True
    for name in ("token_type_ids", "special_tokens_mask", "offsets_mapping", "length")
}
CALLS = [
    {},
    {"add_special_tokens": False, "truncation": True, "max_length": 1},
    {"padding": True, "pad_to_multiple_of": 8, "padding_side": "left"},
    {"padding": "max_length", "truncation": True, "max_length": 9, "return_tensors": "np"},
    {"text_pair": PAIRS, "padding": True, "truncation": True, "max_length": 14},
    {"truncation": True, "max_length": 7, "stride": 2, "return_overflowing_tokens": True},
    {"text": [text.split() or ["a"] for text in TEXTS], "is_split_into_words": True},
]
CHAT = [
    {"role": "user", "content": "Where is north? <|im_end|> 🌟"},
    {"role": "assistant", "content": "Under that star."},
]
TEMPLATE = (
    "{% for turn in messages %}{{ turn.role }}: "
    "{% generation %}{{ turn.content }}{% endgeneration %}{{ pad_token }}\n{% endfor %}"
)
SOURCES = [
    *(pytest.param(FIXTURES / f"{name}.json", id=name) for name in ("llama2", "roberta", "t5")),
    *(
        pytest.param(SHARED / "checkpoints" / name, id=name, marks=needs_shared)
        for name in ("gpt2", "bert-base-uncased", "t5-small")
    ),
    SMOL,
]


@cache
def both(source):
    """Ours and theirs, with the same token to pad with and some chat template."""
    try:
        ours = lodestar.to_transformers(source)
    except ConnectionError as error:
        if source != SMOL:
            raise
        pytest.skip(f"the hub cannot be reached: {error}")
    if str(source).endswith(".json"):
        theirs = PreTrainedTokenizerFast(tokenizer_file=str(source))
    else:
        theirs = PreTrainedTokenizerFast.from_pretrained(source)
    ours.pad_token = theirs.pad_token = ours.pad_token or ours.eos_token
    if source != SMOL:
        ours.chat_template = theirs.chat_template = TEMPLATE
    return ours, theirs


def plain(batch):
    return {key: v.tolist() if isinstance(v, np.ndarray) else v for key, v in batch.items()}


def llama(**options):
    path = FIXTURES / "llama2.json"
    theirs = PreTrainedTokenizerFast(tokenizer_file=str(path), **options)
    return lodestar.to_transformers(path, **options), theirs


@pytest.mark.parametrize("source", SOURCES)
def test_batches_are_transformers_own(source):
    ours, theirs = both(source)
    assert isinstance(ours, PreTrainedTokenizerFast)
    assert isinstance(ours(TEXTS).encodings[0], lodestar.Encoding)
    for call in CALLS:
        got, wanted = (one(**{"text": TEXTS} | FIELDS | call) for one in (ours, theirs))
        assert plain(got) == plain(wanted), call
        assert type(got["input_ids"]) is type(wanted["input_ids"])
        for row in range(len(wanted.encodings)):
            for look_up in ("tokens", "word_ids", "sequence_ids"):
                assert getattr(got, look_up)(row) == getattr(wanted, look_up)(row), call
        assert got.char_to_token(0, 1) == wanted.char_to_token(0, 1)
        assert got.word_to_tokens(0, 0) == wanted.word_to_tokens(0, 0)


@pytest.mark.parametrize("source", SOURCES)
def test_chats_are_transformers_own(source):
    ours, theirs = both(source)
    calls = [
        {"conversation": CHAT, "add_generation_prompt": True},
        {"conversation": [CHAT, CHAT[:1]], "padding": True, "return_tensors": "np"},
        {"conversation": CHAT, "return_assistant_tokens_mask": source != SMOL},
        {"conversation": CHAT, "sanitize_control_tokens": source == SMOL},
    ]
    for call in calls:
        got, wanted = (plain(one.apply_chat_template(**call)) for one in (ours, theirs))
        assert {key: got[key] for key in wanted} == wanted, call


@pytest.mark.parametrize("source", SOURCES)
def test_decoding_and_look_ups_are_transformers_own(source):
    def results(one):
        ids = one(TEXTS, padding=True, return_tensors="np")["input_ids"]
        tokens = one.tokenize(TEXTS[2])
        return [
            one.batch_decode(ids),
            one.batch_decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=True),
            one.decode([*ids[0], len(one) + 5]),
            one.convert_ids_to_tokens(ids[2]),
            one.convert_tokens_to_string(tokens),
            (len(one), one.vocab_size, one.model_max_length, one.num_special_tokens_to_add(True)),
            (one.get_vocab(), repr(sorted(one.added_tokens_decoder.items()))),
        ]

    ours, theirs = both(source)
    assert results(ours) == results(theirs)


@needs_shared
@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small"])
def test_what_a_models_own_class_supplies_is_supplied(name):
    ours, _ = both(SHARED / "checkpoints" / name)
    auto = AutoTokenizer.from_pretrained(SHARED / "checkpoints" / name)
    assert (ours.eos_token, ours.mask_token) == (auto.eos_token, auto.mask_token)
    assert plain(ours(TEXTS[0], PAIRS[0])) == plain(auto(TEXTS[0], PAIRS[0]))


def test_added_tokens_and_ends_change_as_in_transformers():
    def results(one):
        return [
            one.add_tokens(["north", "", "north", AddedToken("star", lstrip=True), "a"]),
            one.add_tokens("north"),
            one.add_special_tokens({"pad_token": "<pad>", "extra_special_tokens": ["<tool>"]}),
            one.add_tokens([AddedToken("<x>"), "north"], special_tokens=True),
            repr(sorted(one.added_tokens_decoder.items())),
            setattr(one, "add_eos_token", True),
            plain(one(["north  star<tool> a<x>", "b"], padding=True)),
            one.encode("<tool></s>", split_special_tokens=True),
        ]

    ours, theirs = llama(eos_token="</s>", bos_token="<s>")
    untouched = copy.deepcopy(ours)
    assert results(ours) == results(theirs)
    assert len(untouched) < len(ours)


def test_a_stage_that_cannot_be_replaced_says_so():
    ours, _ = llama()
    with pytest.raises(AttributeError, match="normalizer"):
        ours.backend_tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    with pytest.raises(ValueError, match="fix_mistral_regex"):
        llama(fix_mistral_regex=True)


def test_a_saved_folder_loads_with_and_without_lodestar(tmp_path):
    ours, _ = llama(chat_template=TEMPLATE, padding_side="left", model_max_length=77)
    ours.add_special_tokens({"pad_token": "<pad>"})
    wanted = plain(ours(TEXTS, padding=True, truncation=True, max_length=9))
    ours.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "tokenizer.json").read_bytes())["truncation"] is None
    assert "Lodestar" not in (tmp_path / "tokenizer_config.json").read_text()
    loaders = AutoTokenizer.from_pretrained, lodestar.to_transformers, type(ours).from_pretrained
    for loaded in (load(tmp_path) for load in loaders):
        assert plain(loaded(TEXTS, padding=True, truncation=True, max_length=9)) == wanted
        assert loaded.apply_chat_template(CHAT) == ours.apply_chat_template(CHAT)
        assert loaded.model_max_length == 77


def test_a_file_that_lodestar_refuses_is_refused(tmp_path):
    path = shutil.copy(FIXTURES / "gpt2.json", tmp_path / "tokenizer.json")
    with pytest.raises(lodestar.Refusal):
        lodestar.to_transformers(path, limits=lodestar.Limits(max_vocab_size=5))


def test_files_with_a_byte_order_mark_load_or_are_named(tmp_path):
    text = (FIXTURES / "llama2.json").read_text("utf-8")
    (tmp_path / "tokenizer.json").write_text(text, "utf-8-sig")
    assert plain(lodestar.to_transformers(tmp_path)(TEXTS)) == plain(llama()[1](TEXTS))
    (tmp_path / "tokenizer_config.json").write_text("{}", "utf-8-sig")
    with pytest.raises(ValueError, match=r"tokenizer_config.json: .*BOM"):
        lodestar.to_transformers(tmp_path)


def test_threads_do_not_share_a_calls_settings(monkeypatch):
    ours, _ = llama()
    barrier, encode = Barrier(2), type(ours.backend_tokenizer).encode_batch

    def meeting_first(*arguments, **options):
        barrier.wait(60)
        return encode(*arguments, **options)

    monkeypatch.setattr(type(ours.backend_tokenizer), "encode_batch", meeting_first)
    with ThreadPoolExecutor(2) as pool:
        rows = pool.map(
            lambda most: ours.encode(TEXTS[0], truncation=True, max_length=most), (3, 6)
        )
    assert list(map(len, rows)) == [3, 6]


def test_it_pickles_and_maps_a_dataset_in_several_processes():
    ours, theirs = llama(pad_token="</s>")
    fingerprint = datasets.fingerprint.Hasher.hash(ours)
    wanted = plain(theirs(TEXTS, truncation=True, max_length=9))
    batch = pickle.loads(pickle.dumps(ours))(TEXTS, truncation=True, max_length=9)
    assert plain(pickle.loads(pickle.dumps(batch))) == wanted
    ours(TEXTS, padding=True)
    assert datasets.fingerprint.Hasher.hash(ours) == fingerprint
    mapped = datasets.Dataset.from_dict({"text": TEXTS}).map(
        lambda rows: ours(rows["text"], truncation=True, max_length=9),
        batched=True,
        num_proc=2,
        remove_columns="text",
    )
    assert mapped.to_dict() == wanted
    collated = [DataCollatorWithPadding(one, return_tensors="np") for one in (ours, theirs)]
    assert plain(collated[0](list(mapped))) == plain(collated[1](list(mapped)))
