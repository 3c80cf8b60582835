"""A folder with no tokenizer.json gives AutoTokenizer's ids, or is refused by name."""

import shutil

import pytest
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from transformers import AutoTokenizer
from transformers.models.auto import tokenization_auto as auto

import lodestar
from lodestar import patterns
from lodestar.checkpoint.auto_class import ALIASES, BY_MODEL_TYPE, GENERIC, OVERRULING
from lodestar.checkpoint.families import FAMILIES
from tests.support import folders as f
from tests.support.formats import refusal
from tests.support.shared import SHARED, needs_shared

NFKC = {"normalization_rule_name": "nmt_nfkc"}
BYTES, WORDS, LLAMA = f.two_files(), f.word_list(), f.llama_pieces()
MARKED = f.llama_pieces(control_symbols="[INST],[/INST]", user_defined_symbols="<turn>,[x]")
T5 = f.pieces("spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1, **NFKC)
FAIRSEQ = f.pieces("sentencepiece.bpe.model", **NFKC)
NLLB = f.pieces("sentencepiece.bpe.model", model_type="bpe", **NFKC)
LANGUAGES = {"additional_special_tokens": ["eng_Latn", "fra_Latn"]}
MASKED = {"control_symbols": "[CLS],[SEP],[MASK]", "user_defined_symbols": "(,)", **NFKC}
ALBERT = f.pieces("spiece.model", pad_id=0, unk_id=1, bos_id=-1, eos_id=-1, **MASKED)
SIZE = len(BYTES["vocab.json"])
CLIP = f.two_files("clip")
CLIP["vocab.json"]["<|endoftext|>"] = len(CLIP["vocab.json"])
SPOKEN = ["startoftranscript", "en", "zh", "translate", "transcribe", "notimestamps"]
WHISPER = {"additional_special_tokens": [f"<|{name}|>" for name in SPOKEN]}
MARK = {"content": "<a>", "special": True, "rstrip": True}
ENDS = {"add_bos_token": True, "add_eos_token": True}


def named(name, **options):
    return {"tokenizer_class": f"{name}Tokenizer", **options}


def token(content, **flags):
    return {"__type": "AddedToken", "content": content, **flags}


def listed(first, *tokens):
    entries = (each if isinstance(each, dict) else {"content": each} for each in tokens)
    return {"added_tokens_decoder": dict(enumerate(entries, first))}


CLASSES = [
    ("GPT2", BYTES, {}),
    ("GPT2", BYTES, {"add_prefix_space": True, **ENDS}),
    ("GPT2", BYTES, {"add_bos_token": True, "bos_token": None}),
    ("CodeGen", BYTES, {}),
    ("GPTNeoX", BYTES, {"add_eos_token": True}),
    ("Roberta", f.two_files("roberta"), {"add_prefix_space": True, "add_bos_token": False}),
    ("Bart", BYTES | WORDS, {}),
    ("Deberta", BYTES, {}),
    ("Qwen2", BYTES, {"pretokenize_regex": patterns.QWEN2, "eos_token": token("<e>", lstrip=True)}),
    ("CLIP", CLIP, {}),
    ("OpenAIGPT", CLIP, {"unk_token": "<|endoftext|>"}),
    ("Whisper", BYTES, WHISPER),
    ("Whisper", BYTES, {**WHISPER, "language": "Chinese", "task": "translate"}),
    ("Whisper", BYTES, {**WHISPER, "language": "en", "predict_timestamps": True}),
    ("Bert", WORDS | BYTES, {}),
    ("Bert", WORDS, {"do_lower_case": False, "strip_accents": True, "do_basic_tokenize": False}),
    ("DistilBert", WORDS, {"tokenize_chinese_chars": False, "cls_token": "[MASK]"}),
    ("MPNet", WORDS, {}),
    ("Llama", LLAMA, {}),
    ("Llama", LLAMA, {"legacy": True, "add_bos_token": True}),
    ("Llama", MARKED, {"add_prefix_space": False, **ENDS}),
    ("Llama", MARKED, {"additional_special_tokens": [], "add_prefix_space": None}),
    ("Llama", f.rank_file(), {}),
    ("CodeLlama", LLAMA, {}),
    ("CodeLlama", MARKED, {"add_prefix_space": False, "add_bos_token": False, "fill_token": None}),
    ("CodeLlama", LLAMA, {"eot_token": "<e>", "additional_special_tokens": ["▁<MID>", "<x>"]}),
    ("MBart", FAIRSEQ, {}),
    ("MBart", FAIRSEQ, {"src_lang": "ro_RO", "additional_special_tokens": ["de_DE", "<x>"]}),
    ("MBart50", FAIRSEQ, {}),
    ("MBart50", FAIRSEQ, {"src_lang": "sl_SI", "additional_special_tokens": ["de_DE", "<x>"]}),
    ("Nllb", NLLB, LANGUAGES),
    ("Nllb", NLLB, {**LANGUAGES, "src_lang": "fra_Latn", "legacy_behaviour": True}),
    ("Pegasus", T5, {}),
    ("Pegasus", T5, {"mask_token": "<mask_2>", "mask_token_sent": "<mask_1>", "offset": 5}),
    ("Pegasus", T5, {"mask_token_sent": None, "additional_special_tokens": ["<unk_2>"]}),
    ("Gemma", MARKED, {"add_bos_token": True}),
    ("T5", T5, {}),
    ("T5", T5, {"extra_ids": 2, "additional_special_tokens": ["<extra_id_0>", "<extra_id_1>"]}),
    ("T5", T5, {"extra_ids": 0}),
    ("XLMRoberta", FAIRSEQ, {}),
    ("XLMRoberta", FAIRSEQ, {"add_prefix_space": False}),
    ("Camembert", FAIRSEQ, {}),
    ("Albert", ALBERT, {}),
    ("Albert", ALBERT, {"keep_accents": True, "do_lower_case": False, "add_eos_token": True}),
    ("XLNet", f.pieces("spiece.model", **NFKC), {"do_lower_case": True, "keep_accents": True}),
    ("DebertaV2", {"spm.model": ALBERT["spiece.model"]}, {"split_by_punct": True}),
    ("DebertaV2", f.pieces("spm.model"), {"do_lower_case": True, "add_prefix_space": False}),
]


@pytest.mark.parametrize(("name", "files", "options"), CLASSES, ids=[row[0] for row in CLASSES])
def test_each_class_is_rebuilt(tmp_path, name, files, options):
    f.assert_as_auto_tokenizer(f.write(tmp_path, files, tokenizer_config=named(name, **options)))


@pytest.mark.parametrize(
    ("kind", "files", "options"),
    [
        ("gpt2", BYTES, {}),
        ("bert", WORDS, {}),
        ("qwen2", BYTES, named("GPT2")),
        ("llama", LLAMA, {}),
        ("llama", f.pieces(**NFKC), {"legacy": False}),
        ("llama", f.rank_file(), {**listed(460, MARK), "extra_special_tokens": ["<b>"], **ENDS}),
        ("mistral", LLAMA, named("Llama", add_bos_token=True)),
        ("mistral", LLAMA, {"pad_token": token("a b", normalized=True)}),
        ("mistral", MARKED, named("Llama", legacy=False, **listed(3, "<renamed>"))),
        ("mistral", f.tekken_file(), {"bos_token": "<s>", "pad_token": "<new>", **ENDS}),
        ("phi3", LLAMA, named("Llama", **listed(800, {"content": "<e>", "rstrip": True}))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_type_of_model_picks_the_class(tmp_path, kind, files, options):
    f.write(tmp_path, files, tokenizer_config=options, config={"model_type": kind})
    f.assert_as_auto_tokenizer(tmp_path)


STORED = [
    {"tokenizer_config": listed(SIZE, "plain", {"content": "<s1>", "special": True})},
    {"tokenizer_config": {"pad_token": "<p>", **listed(SIZE, {"content": "<p>", "lstrip": True})}},
    {"tokenizer_config": {"pad_token": token("<p>", rstrip=True), "mask_token": "<m>"}},
    {"tokenizer_config": {"additional_special_tokens": ["<a>", token("<b>", single_word=True)]}},
    {"tokenizer_config": {"extra_special_tokens": ["<a>"], "additional_special_tokens": ["<b>"]}},
    {"tokenizer_config": {"extra_special_tokens": {}, "additional_special_tokens": ["<b>"]}},
    {"tokenizer_config": {"extra_special_tokens": {"image_token": "<i>"}, "video_token": "<v>"}},
    {"tokenizer_config": {"audio_token": token("<au>"), "boi_token": "<boi>"}},
    {"tokenizer_config": {"model_specific_special_tokens": {"image_token": "<i>"}}},
    {"added_tokens": {"late": SIZE + 1, "early": SIZE}},
    {"added_tokens": {"<p>": SIZE}, "tokenizer_config": {"pad_token": token("<p>")}},
    {"added_tokens": {"<p>": SIZE}, "special_tokens_map": {"pad_token": "<p>"}},
    {"added_tokens": {"<a>": SIZE}, "special_tokens_map": {"additional_special_tokens": ["<a>"]}},
    {"special_tokens_map": {"eos_token": {"content": "<e>", "normalized": True}, "x_token": "<x>"}},
    {
        "tokenizer_config": {"eos_token": "<old>", "extra_special_tokens": ["<a>"]},
        "special_tokens_map": {"eos_token": "<new>", "extra_special_tokens": [{"content": "<b>"}]},
    },
    {
        "tokenizer_config": listed(SIZE, "kept"),
        "special_tokens_map": {"pad_token": "<unread>"},
        "added_tokens": {"unread": SIZE},
    },
]


@pytest.mark.parametrize("configs", STORED)
def test_every_way_of_storing_added_tokens(tmp_path, configs):
    f.assert_as_auto_tokenizer(f.write(tmp_path, BYTES, config={"model_type": "gpt2"}, **configs))


@pytest.mark.parametrize("first", [SIZE + 3, 7])
def test_an_id_that_auto_tokenizer_would_move_is_refused_until_allowed(tmp_path, first):
    f.write(tmp_path, BYTES, tokenizer_config=named("GPT2", **listed(first, "<a>")))
    found = refusal(tmp_path)
    assert (found.rule, found.where) == (
        "added-token-id-conflict",
        f"/added_tokens_decoder/{first}",
    )
    assert found.source == str(tmp_path / "tokenizer_config.json")
    f.assert_as_auto_tokenizer(tmp_path, allow=["added-token-id-conflict"])


@pytest.mark.parametrize(
    ("files", "options", "rule", "where"),
    [
        (LLAMA, named("Marian"), "config-unsupported", "/tokenizer_class"),
        ({"vocab.json": {"a": 0}}, named("Wav2Vec2CTC"), "config-unsupported", "/tokenizer_class"),
        (LLAMA, named("Bert"), "config-unsupported", "/tokenizer_class"),
        (LLAMA, {"auto_map": {"AutoTokenizer": ["a.B", None]}}, "config-unsupported", "/auto_map"),
        (LLAMA, {"split_special_tokens": True}, "config-unsupported", "/split_special_tokens"),
        (T5, {"extra_ids": 100}, "config-unsupported", "/extra_ids"),
        (T5, named("T5", extra_ids=10**12), "too-many-added-tokens", ""),
        (BYTES, {"tokenizer_class": "PreTrainedTokenizerFast"}, "no-recipe", "/tokenizer_class"),
        (BYTES, named("GPT2", pretokenize_regex=r"\S+"), "no-recipe", "/pretokenize_regex"),
        (f.rank_file(), named("TikToken"), "no-recipe", "/tokenizer_class"),
        (BYTES, named("GPT2", add_prefix_space="yes"), "config-invalid", "/add_prefix_space"),
        (BYTES, named("GPT2", eos_token=5), "config-invalid", "/eos_token"),
        (WORDS, named("Bert", cls_token=None), "config-invalid", "/cls_token"),
        (WORDS, b'{"do_lower_case": fa', "config-invalid", ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_followed_is_refused(tmp_path, files, options, rule, where):
    found = refusal(f.write(tmp_path, files, tokenizer_config=options))
    assert (found.rule, found.where) == (rule, where)


def spoilt(files, at, **fields):
    """The SentencePiece model, with other fields in one of its pieces."""
    ((name, data),) = files.items()
    model = ModelProto.FromString(data)
    model.pieces[at].MergeFrom(ModelProto.SentencePiece(**fields))
    return {name: model.SerializeToString()}


@pytest.mark.parametrize("fields", [{"type": 6}, {"piece": "a\0"}])
def test_a_class_reads_pieces_that_sentencepiece_rejects(tmp_path, fields):
    f.write(tmp_path, spoilt(T5, -1, **fields), tokenizer_config=named("T5"))
    assert refusal(tmp_path / next(iter(T5))).rule == "sentencepiece-invalid"
    ours, theirs = lodestar.load(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    assert [ours.encode(text).ids for text in f.TEXTS] == list(map(theirs.encode, f.TEXTS))


RANKS_LESS_A_BYTE = b"//79 0\n" + f.rank_file()["tokenizer.model"].partition(b"\n")[2]


@pytest.mark.parametrize(
    ("files", "options", "rule"),
    [
        (spoilt(T5, -1, piece="e"), named("T5"), "duplicate-piece"),
        (spoilt(LLAMA, 300, piece="e"), named("Llama"), "duplicate-piece"),
        (spoilt(LLAMA, 300, piece="e"), {}, "duplicate-piece"),
        (spoilt(LLAMA, 300, score=float("nan")), named("Llama"), "wrong-type"),
        (spoilt(LLAMA, 0, type=3), named("Llama"), "sentencepiece-invalid"),
        ({"tokenizer.model": RANKS_LESS_A_BYTE}, named("Llama"), "list-malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_flaw_that_auto_tokenizer_lets_pass_can_be_waived(tmp_path, files, options, rule):
    assert f"allow {rule}" in refusal(f.write(tmp_path, files, tokenizer_config=options)).reason
    ours, theirs = lodestar.load(tmp_path, allow=[rule]), AutoTokenizer.from_pretrained(tmp_path)
    texts = [*f.TEXTS, "e! <s>"]
    assert [ours.encode(text).ids for text in texts] == list(map(theirs.encode, texts))


@pytest.mark.parametrize(
    ("files", "options", "is_saved"),
    [
        (ALBERT, named("BigBird"), True),
        (BYTES, named("Blenderbot"), True),
        (LLAMA, named("Llama", vocab={"a": 0, "<unk>": 1}), True),
        (T5, named("T5", split_special_tokens=True), False),
        (BYTES, named("GPT2", add_bos_token=1), False),
        (spoilt(T5, -20, score=float("-inf")), named("T5"), False),
        ({"vocab.json": {"<unk>": 0, "|": 1, "a": 2}}, named("Wav2Vec2CTC"), False),
    ],
    ids=lambda value: value.get("tokenizer_class", "") if isinstance(value, dict) else "",
)
@pytest.mark.filterwarnings("ignore:.*host-state")
def test_the_route_that_a_refusal_names_keeps_the_ids(tmp_path, files, options, is_saved):
    folder, texts = f.write(tmp_path / "a", files, tokenizer_config=options), [*f.TEXTS, "a</s>"]
    reason, theirs = refusal(folder).reason, AutoTokenizer.from_pretrained(folder)
    expected = list(map(theirs.encode, texts))
    assert "lodestar.patch()" in reason
    lodestar.patch()
    try:
        assert list(map(AutoTokenizer.from_pretrained(folder).encode, texts)) == expected
    finally:
        lodestar.unpatch()
    theirs.save_pretrained(tmp_path / "b")
    saved = tmp_path / "b/tokenizer.json"
    assert ("that it saves" in reason and saved.exists()) == is_saved
    if is_saved:
        assert [each.ids for each in lodestar.load(saved).encode_batch(texts)] == expected


def test_the_configs_pattern_cuts_where_no_class_does(tmp_path):
    f.write(tmp_path, BYTES, tokenizer_config={"pretokenize_regex": patterns.LLAMA3})
    assert lodestar.load_bpe(tmp_path).pattern == patterns.LLAMA3


@pytest.mark.parametrize("legacy", [True, False])
def test_load_bpe_takes_the_generic_classes_space_mark(tmp_path, legacy):
    f.write(tmp_path, LLAMA, tokenizer_config={"legacy": legacy}, config={"model_type": "mistral"})
    assert lodestar.load_bpe(tmp_path).escape.skip_if_present is not legacy
    f.assert_as_auto_tokenizer(tmp_path)


def test_a_recipe_cuts_and_the_folder_still_adds_its_tokens(tmp_path):
    options = named("TikToken", bos_token="[BOS]", add_bos_token=True, **listed(456, "[BOS]"))
    f.write(
        tmp_path, {"tiktoken.model": f.rank_file()["tokenizer.model"]}, tokenizer_config=options
    )
    assert lodestar.load(tmp_path, recipe=lodestar.Recipe("o200k")).encode("[BOS]").ids == [456] * 2


@pytest.mark.parametrize("files", [LLAMA, MARKED, f.pieces(**NFKC), f.tekken_file()])
def test_a_folder_with_no_configs_takes_the_generic_class(tmp_path, files):
    f.assert_as_auto_tokenizer(f.write(tmp_path, files))


def test_a_model_file_that_is_named_stands_alone(tmp_path):
    f.write(tmp_path, T5, tokenizer_config=named("T5"))
    alone = lodestar.load(tmp_path / "spiece.model")
    assert lodestar.load(tmp_path).encode("a").ids == [*alone.encode("a").ids, 1]
    assert lodestar.load_unigram(tmp_path).vocab.keys() - alone.get_vocab() >= {"<extra_id_0>"}


def test_every_job_sees_the_tokens_that_the_configs_add(tmp_path):
    options = named("Llama", eos_token="<a>", **listed(800, MARK))
    config = {"model_type": "llama", "vocab_size": 801, "eos_token_id": 800}
    folder = f.write(tmp_path / "model", LLAMA, tokenizer_config=options, config=config)
    assert not lodestar.check(folder).errors
    assert lodestar.load_bpe(folder).added_tokens[-1].id == 800
    lodestar.convert(folder, tmp_path / "out.json")
    assert lodestar.load(tmp_path / "out.json").encode("<a>").ids == [800]
    assert lodestar.diff(folder, tmp_path / "out.json").verdict == "equivalent"
    assert lodestar.edit(folder, tmp_path / "edited", add_special=["<b>"]).added == {"<b>": 801}


def test_the_tables_are_those_of_transformers():
    def family(name):
        name = name.removesuffix("Fast").removesuffix("Tokenizer")
        return GENERIC if name == "MistralCommonBackend" else ALIASES.get(name, name)

    theirs = {kind: family(name) for kind, name in auto.TOKENIZER_MAPPING_NAMES.items() if name}
    fixed = auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS
    assert {kind: n for kind, n in theirs.items() if n == GENERIC or kind in fixed} == OVERRULING
    others = {kind: n for kind, n in theirs.items() if n in FAMILIES and kind not in OVERRULING}
    assert others | {"llama": GENERIC} == BY_MODEL_TYPE


@needs_shared
@pytest.mark.parametrize(
    ("configs", "vocabulary"),
    [
        ("t5-small", "formats/t5-small"),
        ("roberta-base", "formats/roberta-base"),
        ("bert-base-uncased", "formats/bert-base-uncased"),
        ("mistral-v0.1", "checkpoints/mistral-v0.1"),
    ],
)
def test_real_checkpoints_less_their_tokenizer_json(tmp_path, configs, vocabulary):
    for source in (SHARED / "checkpoints" / configs, SHARED / vocabulary):
        less = shutil.ignore_patterns("tokenizer.json")
        shutil.copytree(source, tmp_path, dirs_exist_ok=True, ignore=less)
        tmp_path.chmod(0o700)
    f.assert_as_auto_tokenizer(tmp_path)
