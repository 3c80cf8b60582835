"""Tokenizers that transformers builds under `patch`, beside those that it builds without."""

import copy
import os
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import datasets
import pytest
import tokenizers
import transformers
from transformers import AutoTokenizer, BatchEncoding, TokenizersBackend

import lodestar
from lodestar.adapters.transformers.backend import Backend
from tests.support.hosted import CLASSES, PAIRS, TEXTS, checkpoint, is_ours, outcome, patched, plain
from tests.support.shapes import as_bytes, shape, shape_path
from tests.support.shared import SHARED, needs_shared

ALL_FIELDS = {
    f"return_{name}": True
    for name in ("token_type_ids", "special_tokens_mask", "offsets_mapping", "length")
}
WORDS = [text.split() for text in TEXTS]
CALLS = [
    {},
    {"text": TEXTS[0]},
    {"text": TEXTS[0], "text_pair": "", "return_attention_mask": False},
    {"text": TEXTS[2], "text_pair": PAIRS[0], "return_tensors": "np"},
    {"add_special_tokens": False, "truncation": True, "max_length": 1},
    {"padding": True, "pad_to_multiple_of": 8, "padding_side": "left"},
    {"padding": "max_length", "truncation": True, "max_length": 9, "return_tensors": "np"},
    {"return_tensors": "np"},
    {"text": [""], "add_special_tokens": False, "return_tensors": "np"},
    {"text_pair": PAIRS, "padding": True, "truncation": True, "max_length": 14},
    {"text": list(zip(TEXTS, PAIRS, strict=True)), "text_target": PAIRS},
    {"truncation": True, "max_length": 7, "stride": 2, "return_overflowing_tokens": True},
    {"text": WORDS, "is_split_into_words": True},
    {"text": WORDS[0], "text_pair": WORDS[2], "is_split_into_words": True},
    {"text": [("a", "north"), ("star", "b")], "is_split_into_words": True},
    {"text": [(["a"], ["north"])], "is_split_into_words": True},
    {"split_special_tokens": True},
    {"text": []},
    {"text": [1]},
    {"text": ["a", None]},
    {"text_pair": PAIRS[:1]},
    {"truncation": "only_second", "max_length": 3},
    {"return_tensors": "tf"},
]
CHAT = [{"role": "user", "content": "North? </s> 🌟"}, {"role": "assistant", "content": "Up."}]
TEMPLATE = (
    "{% for turn in messages %}{{ turn.role }}: "
    "{% generation %}{{ turn.content }}{% endgeneration %}{{ pad_token }}\n{% endfor %}"
)
REAL = ["bert-base-uncased", "clip", "mistral-v0.1", "roberta-base", "t5-small", "whisper-large-v3"]


def results(one):
    one.pad_token = one.pad_token or one.eos_token
    one.chat_template = TEMPLATE
    found = [
        outcome(one, **{"text": TEXTS} | more | call) for call in CALLS for more in ({}, ALL_FIELDS)
    ]
    ids = one(TEXTS, padding=True, return_tensors="np")["input_ids"]
    return [
        *found,
        plain(one.apply_chat_template(CHAT, return_assistant_tokens_mask=True)),
        outcome(one.apply_chat_template, CHAT, sanitize_control_tokens=True),
        one.batch_decode(ids),
        one.batch_decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=True),
        one.decode([*ids[0], len(one) + 5]),
        one.convert_tokens_to_string(one.tokenize(TEXTS[2])),
        one.add_tokens(["north", "Star"]),
        plain(one(TEXTS, truncation=True, max_length=20)),
    ]


def saved(one, folder):
    one.save_pretrained(folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", [*CLASSES, *(pytest.param(n, marks=needs_shared) for n in REAL)])
def test_results_and_saved_files_are_equal(name, tmp_path):
    is_small = name in CLASSES
    folder = checkpoint(tmp_path / "in", name) if is_small else SHARED / "checkpoints" / name
    theirs = AutoTokenizer.from_pretrained(folder)
    with patched():
        ours = AutoTokenizer.from_pretrained(folder)
        assert is_ours(ours(TEXTS)[0])
        found = results(ours)
    assert type(ours) is type(theirs)
    assert found == results(theirs)
    assert saved(ours, tmp_path / "ours") == saved(theirs, tmp_path / "theirs")


def test_a_class_that_changes_its_pipeline_at_every_call():
    def translated(one):
        one.src_lang, one.tgt_lang = "en_XX", "ro_RO"
        return [plain(one(text, text_target=text)) for text in TEXTS]

    vocab = [(piece, -1.0) for piece in ("<s>", "<pad>", "</s>", "<unk>", *"▁northsa")]
    theirs = transformers.MBart50Tokenizer(vocab=vocab)
    with patched():
        ours = transformers.MBart50Tokenizer(vocab=vocab)
        assert translated(ours) == translated(theirs)
        assert is_ours(ours("a")[0])


def test_the_same_call_follows_whatever_its_settings_come_from(tmp_path):
    def calls(one):
        one.model_input_names = list(one.model_input_names)  # It may be the class's own list.
        changes = [
            lambda: None,
            lambda: setattr(one, "padding_side", "left"),
            lambda: setattr(one, "truncation_side", "left"),
            lambda: setattr(one, "pad_token", "<new>"),
            lambda: one.add_tokens(["<new>"]),
            lambda: setattr(one, "split_special_tokens", True),
            one.backend_tokenizer.no_padding,
            one.model_input_names.pop,
        ]
        return [(each(), plain(one(TEXTS, padding=True, truncation=True))) for each in changes]

    folder = checkpoint(tmp_path, "roberta", model_max_length=20)
    with patched():
        found = calls(AutoTokenizer.from_pretrained(folder))
    assert found == calls(AutoTokenizer.from_pretrained(folder))


def test_a_text_that_is_too_long_is_noted(tmp_path):
    with patched():
        ours = AutoTokenizer.from_pretrained(checkpoint(tmp_path, "bert", model_max_length=5))
        ours(["a"])
        assert not ours.deprecation_warnings
        ours(["a", TEXTS[0]])
    assert ours.deprecation_warnings


def test_a_trained_tokenizer_is_equal_and_runs_on_lodestar(tmp_path):
    def trained():
        old = AutoTokenizer.from_pretrained(checkpoint(tmp_path, "gpt2"))
        return old.train_new_from_iterator([TEXTS], 280, show_progress=False)

    with patched():
        ours = trained()
    assert is_ours(ours("north")[0])
    assert plain(ours(TEXTS)) == plain(trained()(TEXTS))


def test_unpatch_puts_everything_back():
    def attributes():
        owners = TokenizersBackend, tokenizers.decoders, tokenizers.Encoding, tokenizers.Tokenizer
        return [dict(vars(owner)) for owner in owners]

    before = attributes()
    lodestar.patch()
    with patched():
        ours = TokenizersBackend(tokenizer_file=str(shape_path("gpt2")))
        assert attributes() != before
    lodestar.unpatch()
    theirs = TokenizersBackend(tokenizer_file=str(shape_path("gpt2")))
    assert attributes() == before
    assert is_ours(ours("a")[0]) and type(theirs.backend_tokenizer) is tokenizers.Tokenizer


def test_tokenizers_takes_our_encodings():
    def uses():
        one = TokenizersBackend(tokenizer_file=str(shape_path("bert")))
        first, second = one(PAIRS[:2], add_special_tokens=False).encodings
        return [
            BatchEncoding({}, first).tokens(),
            tokenizers.Encoding.merge([first, second]),
            one.backend_tokenizer.post_processor.process(first, pair=second),
        ]

    with patched():
        found = plain(uses())
    assert found == plain(uses())


@pytest.mark.parametrize("is_direct", [False, True])
def test_a_pipeline_that_lodestar_cannot_run_stays_as_it_was(tmp_path, is_direct):
    def build():
        path = tmp_path / "tokenizer.json"
        if is_direct:
            return TokenizersBackend(tokenizer_file=str(path))
        return TokenizersBackend.from_pretrained(tmp_path)

    pattern = {"Regex": "(" * 200 + "aa" + ")" * 200}
    normalizer = {"type": "Replace", "pattern": pattern, "content": "b"}
    (tmp_path / "tokenizer.json").write_bytes(as_bytes(shape("gpt2") | {"normalizer": normalizer}))
    with patched(strict=False), warnings.catch_warnings(record=True, action="always") as caught:
        ours = build()
        assert ours.tokenize("aa") == ["b"]
    assert type(ours.backend_tokenizer) is tokenizers.Tokenizer
    assert ["[nesting-too-deep]" in str(each.message) for each in caught] == [True]
    with patched(), pytest.raises(lodestar.Refusal, match="nesting-too-deep"):
        build()


def test_another_release_of_tokenizers_is_left_alone(monkeypatch):
    monkeypatch.setattr(tokenizers, "__version__", "0.22.2")
    with patched(), pytest.raises(lodestar.Refusal, match=r"0\.22\.2"):
        TokenizersBackend(tokenizer_file=str(shape_path("gpt2")))


@pytest.mark.parametrize("call", [{}, {"return_overflowing_tokens": True}])
def test_threads_keep_their_own_settings(monkeypatch, call):
    def meeting_first(*arguments):
        barrier.wait(60)
        return encoded(*arguments)

    def length(most):
        return len(ours([TEXTS[0]], truncation=True, max_length=most, **call)[0])

    barrier, encoded = Barrier(2), Backend.encoded
    monkeypatch.setattr(Backend, "encoded", meeting_first)
    with patched(), ThreadPoolExecutor(2) as pool:
        ours = TokenizersBackend(tokenizer_file=str(shape_path("gpt2")))
        assert list(pool.map(length, (3, 6))) == [3, 6]


def test_it_is_copied_and_maps_a_dataset_in_several_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ)  # datasets puts a copy in its place

    def mapped(one):
        rows = datasets.Dataset.from_dict({"text": TEXTS})
        return rows.map(lambda rows: one(rows["text"]), batched=True, num_proc=2).to_dict()

    theirs = AutoTokenizer.from_pretrained(checkpoint(tmp_path, "roberta"))
    with patched():
        ours, again = (AutoTokenizer.from_pretrained(tmp_path) for _ in range(2))
        assert datasets.fingerprint.Hasher.hash(ours) == datasets.fingerprint.Hasher.hash(again)
        assert mapped(ours) == mapped(theirs)
    assert is_ours(copy.deepcopy(ours)(TEXTS)[0])


def test_it_is_unpickled_in_a_process_that_is_not_patched(tmp_path):
    program = """if True:
        import pickle, sys
        from tokenizers.decoders import DecodeStream
        backend = pickle.load(sys.stdin.buffer)
        made = backend.encode("the north")
        print(type(made).__name__, made.ids, DecodeStream().step(backend, made.ids[1]))
    """
    with patched():
        backend = AutoTokenizer.from_pretrained(checkpoint(tmp_path, "roberta")).backend_tokenizer
    run = subprocess.run(
        [sys.executable, "-c", program], input=pickle.dumps(backend), capture_output=True
    )
    ids = backend.host.encode("the north").ids
    assert run.stdout.decode() == f"BackendEncoding {ids} {backend.host.decode(ids[1:2])}\n", run


def test_the_warning_of_dropout_names_no_option_that_the_patch_lacks():
    host = tokenizers.Tokenizer.from_file(str(shape_path("gpt2")))
    host.model.dropout = 0.5
    with patched(strict=False), pytest.warns(RuntimeWarning, match="saved-dropout") as caught:
        TokenizersBackend(tokenizer_object=host)
    assert "allow" not in str(caught[0].message)
    with pytest.raises(lodestar.Refusal, match="allow saved-dropout"):
        lodestar.to_transformers(host.to_str().encode())


def test_programs_that_ask_for_the_classes_of_tokenizers_take_ours():
    """sentence-transformers' StaticEmbedding asks so of a backend, and BatchEncoding of a row."""
    backend = lodestar.to_transformers("builtin:demo").backend_tokenizer
    for one in (backend, copy.deepcopy(backend), pickle.loads(pickle.dumps(backend))):
        assert type(one) is Backend and isinstance(one, tokenizers.Tokenizer)
    for encoding in (backend.encode("north"), *backend.encode_batch_fast(["north"])):
        assert is_ours(encoding) and isinstance(encoding, tokenizers.Encoding)
        assert BatchEncoding(encoding=encoding).encodings == [encoding]
