"""Extending a vocabulary for a script with marks. All ids are the oracle's."""

import json
import random

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from lodestar import patterns
from tests.support import audited as a
from tests.support.shapes import FIXTURES

WORDS = {
    "Tamil": "தமிழ் மொழியில் எழுதிய புத்தகங்கள்",
    "Devanagari": "हिन्दी किताबें पढ़ना लिखिए",
    "Sinhala": "ශ්\u200dරී ලංකාව සිංහල භාෂාව",
    "Thai": "หนังสือ ที่นี่ สวัสดี",
    "Arabic": "كَتَبَ مُدَرِّسٌ كِتَابًا",
    "Tai Tham": "ᨲᩫ᩠ᩅ ᨾᩮᩬᩥᨦ",
    "Chakma": "𑄌𑄋𑄴𑄟𑄳𑄦 𑄞𑄌𑄴",
}
ENGLISH = (FIXTURES.parent / "text.txt").read_text("utf-8").encode("ascii", "ignore").decode()
OTHERS = "ab Z'19 \n\t.(é\u0301\u200d’বাংলা।മലയാളം日本😀\ufe0f"


def byte_level(**options):
    return {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True} | options


def split(pattern, behavior="Isolated", invert=False):
    step = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}
    return [step, byte_level(use_regex=False)]


STEPS = {
    "gpt2": [byte_level()],
    "prefix space": [byte_level(add_prefix_space=True)],
    "digits first": [{"type": "Digits", "individual_digits": True}, byte_level()],
    "llama3": split(patterns.LLAMA3),
    "inverted": split(patterns.QWEN2, "Removed", True),
    "with gaps": split(r"\s?\p{L}+"),
}


def base(steps):
    file = json.loads((FIXTURES / "gpt2.json").read_bytes())
    return file | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}


def corpus(script):
    draw = random.Random(0)
    words = [*WORDS[script].split(), "zygzag", "(quokka),"]
    return [" ".join(draw.choices(words, k=8)) for _ in range(60)]


def extended(folder, file, script, **options):
    report = lodestar.edit(json.dumps(file).encode(), folder, extend_on=corpus(script), **options)
    return report, tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.mark.parametrize(
    ("steps", "script"),
    [*((name, "Tamil") for name in STEPS), *(("llama3", script) for script in list(WORDS)[1:])],
)
def test_the_cuts_are_reported_and_widening_makes_each_word_a_token(tmp_path, steps, script):
    file, text = base(STEPS[steps]), f" {WORDS[script]}"
    old = tokenizers.Tokenizer.from_str(json.dumps(file))
    report, narrow = extended(tmp_path / "narrow", file, script)
    assert f"--widen {script.replace(' ', '_')}." in " ".join(report.notes)
    report, wide = extended(tmp_path / "wide", file, script, widen=script)
    assert "--widen" not in " ".join(report.notes)
    assert len(wide.encode(text).ids) == len(text.split()) < len(narrow.encode(text).ids)
    assert wide.decode(wide.encode(text).ids) == text
    other = f"{ENGLISH} zygzag (quokka),"
    assert wide.encode(other).ids == old.encode(other).ids


@pytest.mark.parametrize("steps", STEPS)
def test_other_text_keeps_its_ids(tmp_path, steps):
    file = base(STEPS[steps])
    old = tokenizers.Tokenizer.from_str(json.dumps(file))
    _, new = extended(tmp_path, file, "Tamil", widen="tamil")

    @settings(derandomize=True, deadline=None, max_examples=150)
    @given(st.text(OTHERS) | st.text(st.characters(codec="utf-8", min_codepoint=0xC00)))
    def check(text):
        assert new.encode(text).ids == old.encode(text).ids

    check()


def test_a_pattern_that_keeps_words_whole_is_left_alone(tmp_path):
    file = base(split(patterns.O200K))
    assert not extended(tmp_path / "plain", file, "Tamil")[0].notes
    report, new = extended(tmp_path / "wide", file, "Tamil", widen="Tamil")
    assert "left as it is" in report.notes[0]
    assert json.loads(new.to_str())["pre_tokenizer"]["pretokenizers"][0] == split(patterns.O200K)[0]


def test_auto_tokenizer_runs_the_widened_pattern(tmp_path):
    from transformers import AutoTokenizer

    source = a.write_folder(tmp_path / "in", base(STEPS["gpt2"]), config={"model_type": "gpt2"})
    lodestar.edit(source, tmp_path / "out", extend_on=corpus("Tamil"), widen="Tamil")
    old, new = map(AutoTokenizer.from_pretrained, (source, tmp_path / "out"))
    assert len(new.encode(f" {WORDS['Tamil']}")) == 4
    assert (new.encode(ENGLISH), new.eos_token_id) == (old.encode(ENGLISH), old.eos_token_id)


def test_a_class_that_the_type_of_model_forces_can_be_ignored(tmp_path):
    from transformers import PreTrainedTokenizerFast

    file = base(split(patterns.QWEN2)) | {"normalizer": {"type": "NFC"}}
    source = a.write_folder(tmp_path / "in", file, config={"model_type": "qwen2"})
    asked = {"extend_on": corpus("Tamil"), "widen": "Tamil", "ignore_auto_class": True}
    report = lodestar.edit(source, tmp_path / "out", **asked)
    assert "class-overrides-pipeline" in {finding.rule for finding in report.findings}
    new = PreTrainedTokenizerFast.from_pretrained(tmp_path / "out")
    assert len(new.encode(f" {WORDS['Tamil']}")) == 4


def test_cuts_that_remain_among_the_bytes_are_reported(tmp_path):
    file = base([byte_level(), {"type": "Digits", "individual_digits": False}])
    report, _ = extended(tmp_path, file, "Devanagari", widen="Devanagari")
    assert report.notes[0].startswith("A step that cannot be widened cuts Devanagari")


@pytest.mark.parametrize(
    ("steps", "config", "options", "message"),
    [
        (STEPS["gpt2"], {}, {"widen": "Tamill"}, "no script"),
        (STEPS["gpt2"], {}, {"widen": "Letter"}, "no script"),
        (STEPS["gpt2"], {}, {"widen": "Thai"}, "holds no word of the script"),
        (STEPS["gpt2"], {}, {"extend_on": None}, "needs --extend-on"),
        (split(r"\p{M}", "MergedWithNext"), {}, {}, "only a pattern that matches whole words"),
        (STEPS["llama3"], {"model_type": "qwen2"}, {}, "would ignore a widened one"),
        (STEPS["gpt2"], {"model_type": "whisper"}, {}, "loaded with WhisperTokenizer"),
    ],
)
def test_what_cannot_be_widened_is_refused(tmp_path, steps, config, options, message):
    source = a.write_folder(tmp_path / "in", base(steps), config=config)
    asked = {"extend_on": corpus("Tamil"), "widen": "Tamil"} | options
    with pytest.raises(ValueError, match=message):
        lodestar.edit(source, tmp_path / "out", **asked)
