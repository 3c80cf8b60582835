import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import pre_tokenizers

import lodestar
from lodestar import train
from lodestar.train import TrainingWarning
from lodestar.train.merges import Rules, learn
from tests.support import audited as a
from tests.support.shared import SHARED, needs_shared
from tests.support.training import lines, model_digest, oracle_bpe, texts

pytestmark = pytest.mark.filterwarnings("ignore:this tokenizer does not give back")

FROZEN = Path(__file__).parent / "frozen" / "bpe.json"
AS_THE_ORACLE = {"pattern": "gpt2", "special_tokens": [], "min_frequency": 0}
HELD_OUT = [*lines(80, seed=1), "Unseen: Ωμέγα 😀 <unk> ##a", " two  spaces ", ""]


def split(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


SHAPES = [
    (train.bpe, {"special_tokens": ["<|end|>"]}),
    (train.bpe, {"criterion": "likelihood", "normalizer": "nfc"}),
    (train.bpe, {"pattern": "llama3", "seeding": "chars"}),
    (train.bpe, {"pre_tokenizer": "pattern"}),
    (train.bpe, {"pre_tokenizer": "none", "max_token_length": 6}),
    (train.bpe, {"pre_tokenizer": "whitespace", "end_of_word_suffix": "</w>"}),
    (train.bpe, {"pre_tokenizer": "whitespace", "continuing_subword_prefix": "##"}),
    (train.bpe, {"metaspace": True}),
    (train.bpe, {"byte_fallback": True}),
    (train.wordpiece, {"normalizer": "bert", "special_tokens": ["[PAD]", "[UNK]"]}),
    (train.bpe, {"pre_tokenizer": split(r" ?\w+"), "normalizer": [{"type": "NFKC"}, "lowercase"]}),
    (train.wordpiece, {"prune": True}),
    (train.wordpiece, {"pre_tokenizer": {"type": "BertPreTokenizer"}}),
    (train.unigram, {"pre_tokenizer": {"type": "Metaspace", "replacement": "_"}}),
    (train.unigram, {}),
    (train.unigram, {"pre_tokenizer": "whitespace"}),
    (train.unigram, {"pre_tokenizer": "byte-level"}),
    (train.unigram, {"byte_fallback": True, "special_tokens": ["<pad>", "<unk>", "aaa", "!"]}),
]


def model_of(tokenizer):
    model = json.loads(tokenizer.to_str())["model"]
    return model["vocab"], model["merges"]


def assert_the_oracle_agrees(tokenizer):
    oracle = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    loaded = lodestar.loads(tokenizer.to_str())
    for text in HELD_OUT:
        ids = oracle.encode(text).ids
        assert tokenizer.encode(text).ids == loaded.encode(text).ids == ids
        assert tokenizer.decode(ids) == oracle.decode(ids)


@pytest.mark.parametrize("trainer", ["bpe", "wordpiece"])
def test_merging_trainers_do_not_wait_for_numpy_to_load(trainer, tmp_path):
    corpus = tmp_path / "corpus.txt"
    corpus.write_bytes(b"north star\n" * 200_000)
    job = f"lodestar.train.{trainer}(sys.argv[1], documents='lines')"
    program = f"import sys, lodestar; {job}; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-W", "ignore", "-c", program, corpus], check=True)


def test_bpe_gives_the_oracles_frozen_vocabulary_and_merges():
    frozen = json.loads(FROZEN.read_bytes())
    vocab, merges = model_of(train.bpe(texts(), vocab_size=2000, **AS_THE_ORACLE))
    assert vocab == {token: at for at, token in enumerate(frozen["tokens"])}
    assert merges == frozen["merges"]


@needs_shared
@pytest.mark.parametrize("name", ["english", "multilingual"])
def test_bpe_gives_all_32000_of_the_oracles_tokens_in_order(name):
    tokenizer = train.bpe(SHARED / "corpora" / f"{name}.txt.gz", documents="lines", **AS_THE_ORACLE)
    frozen = json.loads(FROZEN.read_bytes())
    assert model_digest(tokenizer.to_str()) == frozen["sha256_at_32000"][name]


@pytest.mark.filterwarnings("ignore::lodestar.train.TrainingWarning")
@settings(max_examples=60)
@given(
    corpus=st.lists(st.text("aabc é", min_size=1, max_size=30), max_size=8),
    options=st.fixed_dictionaries(
        {
            "special_tokens": st.sampled_from([["<unk>"], ["<unk>", "b", "ab", "<unk>"]]),
            "min_frequency": st.integers(0, 3),
        },
        optional={
            "max_token_length": st.integers(1, 5),
            "initial_alphabet": st.just(["z", "yx"]),
        },
    ),
    size=st.integers(12, 40),
)
def test_bpe_on_characters_follows_the_live_oracle(corpus, options, size):
    corpus = [*corpus, "a b"]
    expected = oracle_bpe(corpus, size, pre_tokenizers.WhitespaceSplit(), **options)
    ours = train.bpe(corpus, vocab_size=size, pre_tokenizer="spaces", **options)
    assert model_of(ours) == model_of(expected)


def test_a_file_is_read_as_the_oracle_reads_it(tmp_path):
    clean, windows = tmp_path / "clean.txt", tmp_path / "windows.txt"
    clean.write_bytes("\n".join(lines(200)).encode())
    windows.write_bytes(b"\xef\xbb\xbf" + clean.read_bytes().replace(b"\n", b"\r\n"))
    options = {"special_tokens": ["<unk>"], "min_frequency": 2}
    expected = oracle_bpe(clean, 400, pre_tokenizers.Metaspace(), **options)
    for path in (clean, windows):
        ours = train.bpe(path, vocab_size=400, metaspace=True, documents="lines", **options)
        assert model_of(ours) == model_of(expected)


def test_a_limited_alphabet_joins_the_neighbours_of_what_it_drops():
    corpus, options = ["axb ab ab aab"], {"limit_alphabet": 2, "special_tokens": ["<unk>"]}
    options["min_frequency"] = 0
    expected = oracle_bpe(corpus, 5, pre_tokenizers.WhitespaceSplit(), **options)
    ours = train.bpe(corpus, vocab_size=5, pre_tokenizer="spaces", **options)
    assert model_of(ours) == model_of(expected)


@pytest.mark.parametrize(("trainer", "options"), SHAPES)
def test_each_shape_has_its_size_and_the_oracles_ids_on_any_threads(trainer, options):
    tokenizer = trainer(texts() * 4, vocab_size=700, threads=1, **options)
    assert trainer(texts() * 4, vocab_size=700, threads=3, **options).to_str() == tokenizer.to_str()
    assert tokenizer.vocab_size == tokenizer.training_stats["vocab_size"] == 700
    assert_the_oracle_agrees(tokenizer)


@pytest.mark.parametrize(
    ("trainer", "options"),
    [
        (train.bpe, {}),
        (train.bpe, {"end_of_word_suffix": "</w>"}),
        (train.bpe, {"pre_tokenizer": "pattern"}),
        (train.bpe, {"metaspace": True}),
        (train.bpe, {"byte_fallback": True}),
        (train.unigram, {}),
        (train.unigram, {"byte_fallback": True}),
    ],
)
def test_the_decoder_restores_spaces_and_punctuation(trainer, options):
    tokenizer = trainer(texts(), vocab_size=800, **options)
    text = "tha stou, (aaa) 山子!"
    assert tokenizer.decode(tokenizer.encode(text).ids) == text


def test_byte_fallback_has_the_shape_that_load_bpe_takes():
    tokenizer = train.bpe(texts(), vocab_size=800, byte_fallback=True, limit_alphabet=50)
    assert lodestar.load_bpe(tokenizer.to_str().encode()).byte_fallback
    assert [tokenizer.id_to_token(at) for at in (0, 2, 257)] == ["<unk>", "<0x00>", "<0xFF>"]
    assert not any("▁" in token.lstrip("▁") for token in tokenizer.get_vocab())
    assert tokenizer.decode(tokenizer.encode("Ω  😀\n").ids) == "Ω  😀\n"


@needs_shared
@pytest.mark.parametrize(
    ("trainer", "name"),
    [
        (train.bpe, "llama-2"),
        (train.bpe, "gpt2"),
        (train.wordpiece, "bert-base-uncased"),
        (train.unigram, "t5-small"),
        (train.unigram, "bert-base-uncased"),
    ],
)
def test_like_keeps_the_pipeline_and_renumbers_what_it_inserts(trainer, name):
    old = lodestar.load(SHARED / "checkpoints" / name)
    new = trainer(texts(), vocab_size=900, like=old)
    assert (new.spec.normalizer, new.spec.pre_tokenizer) == (
        old.spec.normalizer,
        old.spec.pre_tokenizer,
    )
    assert new.vocab_size == 900
    inserted = new.encode("")
    assert [new.id_to_token(at) for at in inserted.ids] == old.encode("").tokens
    assert_the_oracle_agrees(new)


@pytest.mark.parametrize("trainer", [train.bpe, train.wordpiece, train.unigram])
def test_a_custom_normalizer_and_pre_tokenizer_are_saved_as_given(trainer):
    given = {"normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "Whitespace"}}
    assert given.items() <= json.loads(trainer(texts(), vocab_size=400, **given).to_str()).items()
    with pytest.raises(TypeError, match=r"a dict as in tokenizer\.json, not Whitespace"):
        trainer(texts(), pre_tokenizer=pre_tokenizers.Whitespace())


@pytest.mark.parametrize(("trainer", "size"), [(train.bpe, {"vocab_size": 300}), (train.mdl, {})])
@pytest.mark.parametrize(
    ("specials", "end"),
    [
        (["<|im_start|>", "<|im_end|>"], "<|im_end|>"),
        (["<|im_end|>", "[EOD]"], "[EOD]"),
        (["<end>", "</s>"], "</s>"),
        (["<pad>", "<send>"], None),
    ],
)
def test_a_token_that_is_named_as_an_end_ends_a_text(tmp_path, trainer, size, specials, end):
    trainer(texts(20), special_tokens=specials, **size).save_pretrained(tmp_path)
    assert lodestar.load(tmp_path).side_files.named("eos").value == end


def test_like_keeps_roles_that_are_denied_and_the_chat_template(tmp_path):
    train.bpe(texts(), vocab_size=300, special_tokens=["<s>", "</s>"]).save_pretrained(tmp_path)
    config = {"bos_token": None, "eos_token": "<s>", "chat_template": "{{ eos_token }}"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    new = train.unigram(texts(), vocab_size=400, like=tmp_path, special_tokens=["<pad>"])
    new.save_pretrained(tmp_path / "new")
    saved = lodestar.load(tmp_path / "new").side_files
    assert [saved.named(role).value for role in ("bos", "eos", "pad")] == [None, "<s>", "<pad>"]
    assert saved.chat_templates()["default"].value == config["chat_template"]


@pytest.mark.parametrize("trainer", [train.bpe, train.unigram])
def test_like_keeps_the_tokens_that_its_chat_template_writes(tmp_path, trainer):
    file = a.with_added(a.chat_file(), "<|image|>")
    for plain in ("<think>", "<unused>", "the"):
        file = a.with_added(file, plain, special=False)
    template = "<think>the{{ image_token }}" + a.CHAT
    config = {"chat_template": template, "extra_special_tokens": {"image_token": "<|image|>"}}
    a.write_folder(tmp_path, file, tokenizer_config=config)
    trainer(texts(), vocab_size=400, like=tmp_path).save_pretrained(tmp_path / "new")
    chat = lodestar.load_chat(tmp_path / "new")
    plain = [token.content for token in chat.tokenizer.spec.added if not token.special]
    assert plain == ["<think>"]
    assert chat.encode([{"role": "user", "content": "Q"}]).text.startswith("<think>the<|image|>")
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "new/tokenizer.json"))
    assert theirs.encode("<think><|image|>").tokens == ["<think>", "<|image|>"]


@pytest.mark.parametrize(("spelt", "name"), [("Llama-3", "LLAMA3"), ("o200k_base", "O200K")])
def test_a_pattern_is_known_by_its_usual_spellings(spelt, name):
    spec = train.bpe(texts(50), vocab_size=270, pattern=spelt).spec
    assert spec.pre_tokenizer.pretokenizers[0].pattern.text == getattr(lodestar.patterns, name)


def test_by_default_bpe_keeps_marks_and_learns_blank_lines_and_indents(tmp_path):
    (tmp_path / "a.py").write_text("if a:\n        say(தமிழ் மொழி)\n\nb\n\n" * 9, encoding="utf-8")
    with pytest.warns(TrainingWarning, match="not 32,000"):
        tokenizer = train.bpe(tmp_path)
    assert [tokenizer.count(text) for text in ("\n\n", " " * 7, " மொழி")] == [1, 1, 1]


def test_pruning_leaves_few_pieces_that_never_fire():
    def dead(**options):
        tokenizer = train.wordpiece(texts(), vocab_size=900, **options)
        fired = set(tokenizer.encode_flat(texts())[0].tolist())
        return len(set(range(5 + tokenizer.training_stats["alphabet"], 900)) - fired)

    assert dead(prune=True) < 15 < dead()


def test_unigram_needs_fewer_held_out_tokens_than_the_oracles():
    ours = train.unigram(texts(), vocab_size=500, byte_fallback=False)
    oracle = tokenizers.Tokenizer.from_str(ours.to_str())
    options = {"unk_token": "<unk>", "special_tokens": ["<unk>"], "show_progress": False}
    oracle.train_from_iterator(
        texts(), tokenizers.trainers.UnigramTrainer(vocab_size=500, **options)
    )
    assert sum(map(ours.count, HELD_OUT)) < 0.97 * sum(map(len, oracle.encode_batch(HELD_OUT)))


def test_a_word_floor_that_deletes_much_is_warned_of(recwarn):
    train.bpe(
        [line for line in lines() if line.isascii()] * 2, vocab_size=300, min_word_frequency=2
    )
    assert not recwarn
    with pytest.warns(TrainingWarning, match=r"deletes \d\d% of the corpus.*without spaces"):
        tokenizer = train.bpe(texts(), vocab_size=300, min_word_frequency=2)
    assert tokenizer.training_stats["dropped_share"] > 0.1


@pytest.mark.parametrize("trainer", [train.bpe, train.wordpiece, train.unigram])
def test_a_corpus_that_runs_out_gives_a_smaller_vocabulary(trainer):
    with pytest.warns(TrainingWarning, match="not 5,000"):
        assert trainer(["ab ab"], vocab_size=5000).count("ab", add_special_tokens=False) == 1


@pytest.mark.parametrize("trainer", [train.bpe, train.wordpiece, train.unigram])
@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        ([], {}, "corpus is empty"),
        (["a b c"], {"vocab_size": 3}, "smaller than the alphabet"),
        (["a b c"], {"vocab_size": 0}, "at least 1"),
        (["a b c"], {"pattern": "("}, "pattern"),
        (["a b c"], {"pre_tokenizer": "words"}, "choose from"),
        (["a b c"], {"pattern": "llama-9"}, "no known name"),
        (["a b c"], {"normalizer": {"type": "NFX"}}, "/normalizer/type.*NFX"),
        (["a b c"], {"pre_tokenizer": {"type": "Split"}}, "/pre_tokenizer.*pattern"),
        (["a b c"], {"pre_tokenizer": split("(")}, "/pre_tokenizer/pattern"),
        (["a b c"], {"special_tokens": [""]}, "is empty"),
        (["a b c"], {"min_word_frequency": 2}, "no word occurs"),
        (["a b", "\ud800"], {}, "2.*surrogate"),
    ],
)
def test_bad_input_is_named(trainer, corpus, options, message):
    with pytest.raises(ValueError, match=message):
        trainer(corpus, **options)


@pytest.mark.parametrize("trainer", [train.bpe, train.wordpiece, train.unigram, train.count_words])
def test_a_misspelt_option_is_blamed_on_the_function_called(trainer):
    with pytest.raises(TypeError, match=rf"^{trainer.__name__}\(\) got .* 'vocabsize'"):
        trainer(["a b"], vocabsize=3)


def test_the_kernel_answers_ctrl_c():
    words = [([(at * at + n * (at % 61)) % 251 for n in range(60)], at) for at in range(1, 20_000)]
    rules = Rules(vocab_size=2**20, likelihood=True)
    reports = []

    def interrupt(size):
        reports.append(size)
        os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        learn(
            words,
            [f"<{at}>" for at in range(251)],
            [1] * 251,
            rules,
            in_kernel=True,
            report=interrupt,
        )
    assert len(reports) == 1
