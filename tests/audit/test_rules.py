"""Each rule, on a folder with that one fault. Ids in witnesses are checked against the oracle."""

import io
import sys

import pytest
import sentencepiece

import lodestar
from lodestar import patterns
from lodestar.audit.checking import RULES
from tests.support import audited as a
from tests.support.letters import byte_level_file, llama_file, oracle, template

BYTES = byte_level_file()
SIZE = len(BYTES["model"]["vocab"])
BOS = template("<s> A", "<s> A B")
STALE = template("<s> A", "<s> A B")
STALE["special_tokens"]["<s>"]["ids"] = [101]
UNK = ["[UNK]", 0]
PADS = a.with_added(a.with_added(BYTES, "<|image_pad|>"), "<|video_pad|>")
IMAGE = a.with_added(BYTES, "<image>")
IMAGE_PAST_THE_END = {"image_token_index": SIZE, "text_config": {"vocab_size": SIZE}}


def config(**settings):
    return {"tokenizer_config": settings}


# The rule, the tokenizer, the other files, and a part of the witness.
FAULTS = [
    ("id-beyond-vocab-size", a.chat_file(), {"config": {"text_config": {"vocab_size": SIZE}}},
     {"token": "<|end|>", "id": SIZE, "vocab_size": SIZE}),
    ("duplicate-id", a.with_model(BYTES, vocab=BYTES["model"]["vocab"] | {"abc": SIZE - 2}), {},
     {"id": SIZE - 2, "tokens": ["Ġab", "abc"]}),
    ("added-token-id-conflict", a.with_added(BYTES, "<x>", id=900), {},
     {"token": "<x>", "written_id": 900, "loaded_id": SIZE}),
    ("stale-template-id", byte_level_file(post_processor=STALE), {},
     {"token": "<s>", "stored_id": 101, "stored_id_means": "a", "right_id": 0}),
    ("config-token-mismatch", BYTES, {"special_tokens_map": {"eos_token": {"content": "<e>"}}},
     {"token": "<e>"}),
    ("config-token-mismatch", BYTES, config(added_tokens_decoder={"7": {"content": "<s>"}}),
     {"token": "<s>", "config_id": 7, "tokenizer_id": 0}),
    ("eos-not-turn-end", a.chat_file(),
     config(chat_template="A network.</s>" + a.CHAT) | {"config": {"eos_token_id": 1}},
     {"token": "<|end|>", "id": SIZE, "stop_ids": [1]}),
    ("text-dropped", a.with_tokens(BYTES, less=["w"]), {},
     {"missing_bytes": ["77"], "text": "Hello world", "round_trip": "Hello orld"}),
    ("text-dropped", a.letters_file(), {}, {"text": "Hello world", "round_trip": ""}),
    ("unk-not-in-vocab", a.with_model(a.bert_file(), unk_token="?"), {}, {"text": "x , y . it 's"}),
    ("decoder-mismatch", byte_level_file(decoder={"type": "Fuse"}), {},
     {"text": "Hello world", "round_trip": "HelloĠworld"}),
    ("decoder-mismatch", a.bert_file() | {"decoder": None}, {}, {"round_trip": "l ##e ##a ##d"}),
    ("class-overrides-pipeline", BYTES, config(tokenizer_class="GemmaTokenizerFast"),
     {"class": "GemmaTokenizer", "step": "ByteLevel step"}),
    ("class-overrides-pipeline", a.digits_file(), config(tokenizer_class="GPTNeoXTokenizer"),
     {"step": "Split pattern", "text": "tokenizing 12345"}),
    ("class-overrides-pipeline", a.digits_file(), config(tokenizer_class="Qwen2Tokenizer"),
     {"step": "Split pattern", "text": "34"}),
    ("class-overrides-pipeline", BYTES,
     config(tokenizer_class="GPT2Tokenizer", add_prefix_space=True), {"step": "add_prefix_space"}),
    ("class-overrides-pipeline", a.bert_file(lowercase=False), {"config": {"model_type": "bert"}},
     {"class": "BertTokenizer", "text": "Hello world"}),
    ("class-overrides-pipeline", a.bert_file(), config(tokenizer_class="RobertaTokenizer"),
     {"class": "RobertaTokenizer", "step": "WordPiece model"}),
    ("class-overrides-pipeline", a.digits_file(), config(tokenizer_class="RobertaTokenizer"),
     {"step": "pre_tokenizer"}),
    ("id-beyond-vocab-size", BYTES,
     {"config": {"vocab_size": SIZE}, "generation_config": {"decoder_start_token_id": SIZE}},
     {"key": "decoder_start_token_id", "id": SIZE}),
    ("config-id-mismatch", BYTES, config(sep_token="</s>") | {"config": {"sep_token_id": 0}},
     {"token": "</s>", "id": 1, "declared_tokens": ["<s>"]}),
    ("config-id-mismatch", BYTES, {"config": {"eos_token_id": [1, 50256]}},
     {"key": "eos_token_id", "declared_ids": [50256]}),
    ("config-id-mismatch", BYTES, {"config": {"forced_bos_token_id": 101}},
     {"key": "forced_bos_token_id", "declared_tokens": ["a"]}),
    ("config-id-mismatch", BYTES, {"generation_config": {"suppress_tokens": [101, 900]}},
     {"key": "suppress_tokens", "declared_ids": [900]}),
    ("config-id-mismatch", BYTES, {"generation_config": {"forced_decoder_ids": [[900, 901]]}},
     {"declared_ids": [901]}),
    ("config-id-mismatch", a.with_added(BYTES, "<image>"), {"config": {"image_token_index": 1}},
     {"token": "<image>", "id": SIZE, "declared_tokens": ["</s>"]}),
    ("config-id-mismatch", a.with_added(BYTES, "<|en|>"),
     {"generation_config": {"lang_to_id": {"<|en|>": 1}}}, {"token": "<|en|>", "id": SIZE}),
    ("config-id-mismatch", a.with_added(BYTES, "<|translate|>"),
     {"generation_config": {"task_to_id": {"translate": 1}}}, {"token": "<|translate|>"}),
    ("config-id-mismatch", BYTES,
     config(eos_token="</s>") | {"config": {"decoder": {"vocab_size": SIZE, "eos_token_id": 0}}},
     {"token": "</s>", "declared_ids": [0]}),
    ("config-id-mismatch", BYTES,
     {"config": {"encoder": {"vocab_size": SIZE, "pad_token_id": 101}}},
     {"key": "pad_token_id", "declared_tokens": ["a"]}),
    ("config-id-mismatch", BYTES, {"config": {"llm_config": {"eos_token_id": 900}}},
     {"key": "eos_token_id", "declared_ids": [900]}),
    ("config-id-mismatch", BYTES,
     {"config": {"eos_token_id": 101}, "generation_config": {"eos_token_id": 1}},
     {"key": "eos_token_id", "declared_tokens": ["a"]}),
    ("config-id-mismatch", BYTES, config(eos_token="</s>") | {"config": {"forced_eos_token_id": 2}},
     {"token": "</s>", "declared_ids": [2]}),
    ("config-id-mismatch", BYTES,
     {"config": {"decoder_start_token_id": 0}, "generation_config": {"decoder_start_token_id": 1}},
     {"declared_tokens": ["<s>", "</s>"]}),
    ("config-id-mismatch", BYTES,
     config(pad_token="<pad>", tokenizer_class="PreTrainedTokenizerFast")
     | {"config": {"model_type": "t5", "decoder_start_token_id": 1}}, {"token": "<pad>"}),
    ("config-id-mismatch", PADS, {"config": {"image_token_id": SIZE + 1}},
     {"token": "<|image_pad|>"}),
    ("config-id-mismatch", PADS, {"config": {"video_token_id": SIZE + 2}},
     {"token": "<|video_pad|>"}),
    ("id-beyond-vocab-size", a.chat_file(),
     {"config": {"encoder": {"vocab_size": SIZE - 1}, "decoder": {"vocab_size": SIZE}}},
     {"token": "<|end|>", "vocab_size": SIZE}),
    ("id-beyond-vocab-size", a.chat_file(), {"config": {"llm_config": {"vocab_size": SIZE}}},
     {"token": "<|end|>"}),
    ("id-beyond-vocab-size", IMAGE, {"config": IMAGE_PAST_THE_END | {"model_type": "llava"}},
     {"token": "<image>"}),
    ("unreachable-tokens", a.with_tokens(BYTES, more=["<unused0>", "cab"]), {},
     {"tokens": ["cab"]}),
    ("chat-template-invalid", BYTES, config(chat_template={"default": "", "tools": a.CHAT[:-9]}),
     {"line": 2}),
    ("wrong-split-pattern", a.tekken_file(patterns.LLAMA3), {},
     {"pattern": patterns.LLAMA3, "text": "34"}),
    ("wrong-split-pattern", a.tekken_file(patterns.LLAMA3),
     {"tekken": {"config": {"pattern": patterns.QWEN2}}}, {"text": "34"}),
    ("transformers-cannot-load", llama_file() | {"version": "2.0"}, {"config": {}},
     {"configs": ["config.json"]}),
    ("saved-dropout", a.with_model(BYTES, dropout=0.5), {}, {"dropout": 0.5}),
    ("byte-fallback-incomplete", a.with_tokens(llama_file(), less=["<0xC3>", "<0x61>"]), {},
     {"missing_bytes": ["C3"], "text": "Café naïve"}),
    ("double-bos", a.chat_file(post_processor=BOS),
     config(bos_token="<s>") | {"chat_template_jinja": b"{{ bos_token }}" + a.CHAT.encode()},
     {"with_special_tokens": [0, 0, 121, 119, 105]}),
    ("pad-equals-eos", BYTES, config(eos_token="</s>") | {"config": {"pad_token_id": [1, 2]}},
     {"token": "</s>", "id": 1, "spare_token": "<pad>"}),
    ("config-id-mismatch", BYTES,
     config(bos_token="<s>") | {"generation_config": {"bos_token_id": 1},
                                "config": {"bos_token_id": 0}},
     {"id": 0, "declared_ids": [1], "declared_tokens": ["</s>"]}),
    ("bos-flag-mismatch", BYTES, config(bos_token="<s>", add_bos_token=True), {"ids": [101]}),
    ("bos-flag-mismatch", byte_level_file(post_processor=BOS),
     config(bos_token="<s>", add_bos_token=False), {"add_bos_token": False}),
    ("chat-marker-split", BYTES, config(chat_template=[{"name": "default", "template": a.CHAT}]),
     {"marker": "<|end|>", "pieces": list("<|end|>")}),
    ("truncation-on", byte_level_file(truncation=a.truncation(4)), {},
     {"max_length": 4, "length": 5, "truncated_length": 4}),
    ("split-special-tokens-on", BYTES, config(split_special_tokens=True), {"text": "<s>"}),
    ("padding-on", byte_level_file(padding=a.padding(3)), {}, {"ids": [101, 2, 2]}),
    ("rare-bytes-dropped", a.with_tokens(BYTES, less=["ñ", "ÿ"]), {},
     {"missing_bytes": ["F1"]}),
    ("unreachable-tokens", a.with_tokens(BYTES, more=["cab"]), {},
     {"count": 1, "tokens": ["cab"], "pieces": [["c", "ab"]]}),
    ("added-token-garbled", a.with_added(BYTES, "né", special=False), {}, {"decoded": "n\ufffd"}),
    ("added-token-breaks-spaces", a.with_added(a.prepending_file(), "T", special=False), {},
     {"text": "one T two", "round_trip": "one T  two"}),
    ("class-changes-prefix-space", a.prepending_file(), config(tokenizer_class="LlamaTokenizer"),
     {"text": " lead"}),
    ("cleanup-eats-spaces", BYTES, config(clean_up_tokenization_spaces=True), {"cleaned": "x, y."}),
    ("lossy-round-trip", byte_level_file(normalizer={"type": "NFC"}), {},
     {"text": "e\u0301", "round_trip": "é", "step": "NFC"}),
    ("special-token-injectable", a.with_added(BYTES, "<|end|>", special=False),
     config(chat_template=a.CHAT), {"count": 4, "text": "<s>", "not_special": ["<|end|>"]}),
    ("special-token-alters-spaces", BYTES, {}, {"round_trip": "one</s>two"}),
    ("ids-without-token", BYTES, {"config": {"vocab_size": 10**15}},
     {"count": 10**15 - SIZE, "ranges": [[SIZE, 10**15 - 1]]}),
]  # fmt: skip

SOUND = [
    (BYTES, config(split_special_tokens=False)),
    (BYTES, config(tokenizer_class="LlamaTokenizer") | {"config": {"model_type": "mistral"}}),
    (BYTES, config(chat_template="{%- generation %}a{% endgeneration -%}")),
    (a.chat_file(), config(chat_template=a.CHAT) | {"config": {"eos_token_id": [1, SIZE]}}),
    (a.chat_file(post_processor=BOS), config(chat_template="<s><s>" + a.CHAT)),
    (a.chat_file(), {"config": {"vocab_size": SIZE + 1}}),
    (byte_level_file(post_processor=BOS), config(bos_token="<s>", add_bos_token=True)),
    (a.digits_file(patterns.QWEN2) | {"normalizer": {"type": "NFC"}},
     config(tokenizer_class="Qwen2Tokenizer")),
    (a.digits_file(patterns.GPT2.replace("'s|'t", "'[st]")),
     config(tokenizer_class="GPT2Tokenizer")),
    (a.tekken_file(patterns.LLAMA3), {"tekken": {"config": {"pattern": patterns.LLAMA3}}}),
    (a.with_model(a.with_tokens(BYTES, more=["cab"]), ignore_merges=True), {}),
    (a.with_tokens(BYTES, less=["ÿ", "À"]), {}),
    (a.bert_file() | {"post_processor": {"type": "BertProcessing", "sep": UNK, "cls": UNK}},
     config(tokenizer_class="BertTokenizer", clean_up_tokenization_spaces=True,
            sep_token="[UNK]", cls_token="[UNK]")),
    (BYTES, config(tokenizer_class="GPT2Tokenizer", pad_token=None)),
    (llama_file(), config(tokenizer_class="LlamaTokenizer", legacy=True)),
    (a.with_tokens(BYTES, more=["<unused0>", "[multimodal]", "madeupword0000", ""]), {}),
    (BYTES, config(eos_token="</s>", pad_token="</s>")
     | {"config": {"architectures": ["SiglipModel"], "eos_token_id": 0}}),
    (BYTES, {"config": {"vocab_size": SIZE, "image_token_index": SIZE, "newline_token_id": 14}}),
    (a.with_added(a.with_added(BYTES, "<image>"), "<image_soft_token>"),
     {"config": {"image_token_index": SIZE + 1}}),
    (BYTES, {"config": {"decoder": {"vocab_size": 64, "bos_token_id": 64}},
             "generation_config": {"decoder_start_token_id": 64}}),
    (IMAGE, {"config": IMAGE_PAST_THE_END | {"model_type": "mllama"}}),
    (BYTES, {"config": {"text_config": {"vocab_size": SIZE + 2, "bos_token_id": SIZE}}}),
    (a.with_added(PADS, "<IMG_CONTEXT>"), {"config": {"image_token_id": SIZE + 2}}),
    (BYTES, config(eos_token="</s>")
     | {"config": {"eos_token_id": 0, "forced_eos_token_id": 2},
        "generation_config": {"eos_token_id": [1, 2]}}),
    (a.chat_file(),
     {"config": {"encoder": {"vocab_size": SIZE + 1}, "decoder": {"vocab_size": SIZE}}}),
    *((BYTES, config(tokenizer_class="PreTrainedTokenizerFast", eos_token="</s>", pad_token="</s>")
       | {"config": {"model_type": kind,
                     "text_config": {"bos_token_id": 49406, "eos_token_id": end}}})
      for kind, end in [("clip", 1), ("siglip", 49407)]),
]  # fmt: skip


def found(path, file, others):
    report = lodestar.check(a.write_folder(path, file, **others), notes=True)
    return {finding.rule: finding for finding in report.findings}


def serious(findings):
    return {rule for rule, finding in findings.items() if finding.severity != "note"}


@pytest.mark.parametrize(("rule", "file", "others", "witness"), FAULTS, ids=[f[0] for f in FAULTS])
def test_a_fault_gives_its_rule_and_no_other(tmp_path, rule, file, others, witness):
    findings = found(tmp_path, file, others)
    assert serious(findings) <= {rule}
    assert "not-checked" not in findings
    shown = findings[rule].witness
    assert {key: shown.get(key) for key in witness} == witness
    if {"text", "ids"} <= shown.keys():
        assert (
            oracle(file).encode(shown["text"], add_special_tokens=rule == "bos-flag-mismatch").ids
            == shown["ids"]
        )


@pytest.mark.parametrize(("file", "others"), SOUND)
def test_a_near_miss_gives_no_error_or_warning(tmp_path, file, others):
    assert not serious(found(tmp_path, file, others))


@pytest.mark.parametrize(
    ("file", "name"),
    [
        (a.digits_file(), "RobertaTokenizer"),
        (a.digits_file(), "CodeGenTokenizer"),
        (byte_level_file(normalizer={"type": "Lowercase"}), "GPT2Tokenizer"),
        (BYTES, "RobertaTokenizer"),
        (llama_file(), "LlamaTokenizer"),
        (a.digits_file(patterns.QWEN2), "Qwen2Tokenizer"),
        (a.bert_file() | {"pre_tokenizer": {"type": "WhitespaceSplit"}}, "BertTokenizer"),
    ],
)
def test_the_witness_of_a_rebuilt_pipeline_has_the_ids_of_autotokenizer(tmp_path, file, name):
    from transformers import AutoTokenizer

    roles = dict.fromkeys(["cls_token", "sep_token"], file["added_tokens"][0]["content"])
    findings = found(tmp_path, file, config(tokenizer_class=name, **roles))
    witness = findings["class-overrides-pipeline"].witness
    framed = {"add_special_tokens": witness["step"] == "post_processor"}
    assert oracle(file).encode(witness["text"], **framed).ids == witness["ids"]
    auto = AutoTokenizer.from_pretrained(tmp_path)
    assert auto.encode(witness["text"], **framed) == witness["auto_ids"] != witness["ids"]


def test_the_witness_of_split_special_tokens_has_the_ids_of_autotokenizer(tmp_path):
    from transformers import AutoTokenizer

    settings = config(split_special_tokens=True, chat_template=a.CHAT)
    finding = found(tmp_path, a.chat_file(), settings)["split-special-tokens-on"]
    text, ids = finding.witness["text"], finding.witness["auto_ids"]
    assert AutoTokenizer.from_pretrained(tmp_path).encode(text, add_special_tokens=False) == ids
    assert "chat template" in finding.message


@pytest.mark.parametrize(
    ("kind", "architecture", "severity"),
    [
        ("siglip", "SiglipModel", "note"),
        ("clip", "CLIPModel", "note"),
        ("bert", "BertForMaskedLM", "error"),
        ("siglip", "SiglipForCausalLM", "error"),
    ],
)
def test_a_decoder_is_at_fault_only_where_the_model_needs_it(
    tmp_path, kind, architecture, severity
):
    others = config(tokenizer_class="PreTrainedTokenizerFast")
    others["config"] = {"model_type": kind, "architectures": [architecture]}
    findings = found(tmp_path, llama_file(decoder={"type": "Fuse"}), others)
    rules = {"byte-fallback-decoder", "decoder-mismatch"}
    assert {findings[rule].severity for rule in rules} == {severity}
    shown = {finding.rule for finding in lodestar.check(tmp_path).findings}
    assert shown == (rules if severity == "error" else set())


def test_a_class_that_frames_with_a_token_which_has_no_id_is_an_error(tmp_path):
    from transformers import AutoTokenizer

    findings = found(tmp_path, a.bert_file(), config(tokenizer_class="MPNetTokenizer"))
    token = findings["class-overrides-pipeline"].witness["token"]
    assert oracle(a.bert_file()).token_to_id(token) is None
    assert token in AutoTokenizer.from_pretrained(tmp_path)("a").tokens()


def test_a_class_that_is_not_known_is_not_passed_in_silence(tmp_path):
    note = found(tmp_path, BYTES, config(tokenizer_class="HomeMadeTokenizer"))["not-checked"]
    assert note.witness["rules_skipped"] == ["class-overrides-pipeline"]


def test_every_rule_has_a_case():
    assert RULES.keys() - {fault[0] for fault in FAULTS} == {
        "sentencepiece-ids-differ",
        "sentencepiece-vocab-mismatch",
    }


def test_many_instances_are_counted_and_five_are_shown(tmp_path):
    findings = found(tmp_path, BYTES, {"config": {"vocab_size": SIZE - 9}})
    witness = findings["id-beyond-vocab-size"].witness
    assert (witness["count"], witness["id"], len(witness["instances"])) == (9, SIZE - 1, 5)


@pytest.fixture(scope="module")
def twins():
    """A SentencePiece model, and a tokenizer.json that encodes the probes as it does."""
    data = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["Hello world", "two spaces", "the north star leads"] * 5),
        model_writer=data,
        model_type="char",
        byte_fallback=True,
        vocab_size=300,
        hard_vocab_limit=False,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    model = sentencepiece.SentencePieceProcessor(model_proto=data.getvalue())
    vocab = {model.id_to_piece(at): at for at in range(len(model))}
    file = a.prepending_file() | {"added_tokens": [], "post_processor": None}
    return a.with_model(file, vocab=vocab, merges=[]), {"tokenizer_model": data.getvalue()}


def test_twins_that_agree_are_silent(tmp_path, twins):
    assert not found(tmp_path, *twins).keys() - {"unreachable-tokens"}


def test_twins_with_swapped_ids(tmp_path, twins):
    file, others = twins
    vocab = file["model"]["vocab"]
    swapped = a.with_model(file, vocab=vocab | {"e": vocab["o"], "o": vocab["e"]})
    findings = found(tmp_path, swapped, others)
    assert findings["sentencepiece-vocab-mismatch"].witness["count"] == 2
    assert "sentencepiece-ids-differ" not in findings


def test_twins_that_prepend_differently(tmp_path, twins):
    file, others = twins
    file = file | {"normalizer": None, "pre_tokenizer": llama_file()["pre_tokenizer"]}
    witness = found(tmp_path, file, others)["sentencepiece-ids-differ"].witness
    assert witness["text"] == " lead"
    assert witness["sentencepiece_ids"][1:] == witness["ids"]


def test_without_sentencepiece_the_note_says_how_to_install_it(tmp_path, twins, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    note = found(tmp_path, *twins)["not-checked"]
    assert "[convert]" in note.message
    assert note.witness["rules_skipped"] == [
        "sentencepiece-ids-differ",
        "sentencepiece-vocab-mismatch",
    ]
