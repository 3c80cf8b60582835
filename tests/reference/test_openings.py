"""Random pipelines with an empty edit among their normalizers, against the oracle."""

import json
from dataclasses import replace
from random import Random

import pytest

import lodestar
from tests.support.comparison import compare
from tests.support.documents import bpe
from tests.support.live import FAILED, attempt, oracle_for, ours
from tests.support.pipelines import random_pipeline

EMPTY_PREPEND = {"type": "Prepend", "prepend": ""}
STRIP = {"type": "Strip", "strip_left": True, "strip_right": True}
BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}


def inserting(content, pattern="^"):
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def chain(*steps):
    return {"type": "Sequence", "normalizers": list(steps)}


def with_empty_edit(seed):
    pipeline, rng = random_pipeline(seed), Random(seed)
    normalizer = pipeline.document["normalizer"] or chain()
    steps = list(normalizer.get("normalizers", [normalizer]))
    edit = inserting(rng.choice(["a", " ", "\n", "é.", "1 "]), rng.choice(["^", r"\b", "a*"]))
    steps.insert(rng.randint(0, len(steps)), rng.choice([edit, edit, EMPTY_PREPEND]))
    # A step survives an empty edit if it drops the end of the text, or joins it to what precedes.
    texts = [text + rng.choice(["", "  ", "e\u0301", "\u0301\x01"]) for text in pipeline.texts]
    return replace(
        pipeline, document=pipeline.document | {"normalizer": chain(*steps)}, texts=texts
    )


def test_every_field_is_the_oracles_and_a_panic_is_an_error():
    outcomes = [compare(with_empty_edit(seed)) for seed in range(60)]
    assert [difference for each in outcomes for difference in each.differences] == []
    failures = sum(each.oracle_failures for each in outcomes)
    assert 0 < failures < sum(each.calls for each in outcomes) / 2


@pytest.mark.parametrize(
    ("blocks", "text", "ids"),
    [
        ({"normalizer": chain(EMPTY_PREPEND, STRIP)}, "ab", [2]),
        ({"normalizer": chain(EMPTY_PREPEND, STRIP)}, "ab ", [0, 2]),
        ({"normalizer": chain(EMPTY_PREPEND, STRIP)}, " ab", FAILED),
        ({"normalizer": inserting("b"), "pre_tokenizer": BYTES}, "1", [1, 1]),
        ({"normalizer": inserting("b"), "pre_tokenizer": BYTES}, "a", FAILED),
    ],
)
def test_a_later_step_repeats_text_or_fails(blocks, text, ids):
    document = bpe() | blocks
    tok = lodestar.loads(json.dumps(document), allow=["empty-match-edit"])
    assert attempt(lambda: oracle_for(document).encode(text).ids) == ids
    assert ours(lambda: tok.encode(text).ids) == ids


@pytest.mark.parametrize("pattern", [r"(?=\p{Greek}\p{Latin})", r"(?<=ab)|(?=\p{Greek}a)"])
def test_text_that_is_inserted_only_before_rare_characters_gives_the_oracles_ids(pattern):
    document, texts = bpe() | {"normalizer": chain(inserting("b", pattern), STRIP)}, ["αa ", "αab"]
    expected = [oracle_for(document).encode(text).ids for text in texts]
    assert [lodestar.loads(json.dumps(document)).encode(text).ids for text in texts] == expected


def test_repeated_text_is_neither_proved_away_nor_converted(tmp_path):
    files = (bpe() | {"normalizer": chain(*steps, STRIP)} for steps in ([EMPTY_PREPEND], []))
    flawed, sound = (lodestar.loads(json.dumps(f), allow=["empty-match-edit"]) for f in files)
    assert lodestar.diff(flawed, sound).verdict == "different"
    with pytest.raises(lodestar.Refusal, match="ids-not-kept"):
        lodestar.convert(flawed, tmp_path / "a.json", to="tokenizers-1")
