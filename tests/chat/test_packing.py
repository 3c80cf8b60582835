"""`pack --chat`: conversations in, shards with masks out."""

import hashlib
import json
from pathlib import Path

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lodestar
from tests.support.chats import CHATML, call, chat_of, says, small_tokenizer, tool, turns
from tests.support.packs import contents, in_small_pieces

TEMPLATE = (
    "{{ raise_exception('ask first') if messages[0].role != 'user' }}{{ tools | tojson }}{{ mood }}"
    + CHATML.replace("m.content", "m.content + (m.tool_calls or []) | tojson")
)
RECORDS = [
    {"messages": turns("Q <|im_end|>", "A"), "source": "not a variable"},
    {
        "messages": [*turns("R"), says("assistant", "", tool_calls=[call(0, "f", {"x": 1})])],
        "tools": [tool("f", "Does")],
    },
    {
        "messages": [*turns("S"), says("assistant", "", tool_calls=[call(0, "g", {"y": "é"})])],
        "chat_template_kwargs": {"mood": "glad"},
    },
]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pack(corpus, folder="out", **options):
    options = {"chat": True, "template": TEMPLATE, "shard_tokens": 200} | options
    return lodestar.pack(small_tokenizer(), corpus, folder, **options)


def jsonl(records, end="\n"):
    Path("in.jsonl").write_text("".join(json.dumps(each) + end for each in records), newline="")
    return "in.jsonl"


def table(records):
    return pa.Table.from_struct_array(pa.array(records))


def parquet(records):
    pq.write_table(table(records), "in.parquet")
    return "in.parquet"


def folder(records):
    """As a data set is published, with files that are no part of it."""
    Path("set").mkdir()
    Path(jsonl(records)).rename("set/train.jsonl")
    Path("set/README.md").write_text("# Chats\n")
    Path("set/dataset_info.json").write_text('{"license": "mit"}')
    return "set"


@pytest.mark.parametrize(
    "saved",
    [
        list,
        jsonl,
        lambda records: jsonl(records, "\r\n\r\n"),
        parquet,
        folder,
        lambda records: parquet([{k: json.dumps(v) for k, v in r.items()} for r in records]),
        pd.DataFrame,
        lambda records: datasets.Dataset(table(records)),
    ],
)
def test_a_pack_gives_back_each_conversations_ids_and_labels(saved):
    packed = pack(saved(RECORDS))
    expected = [
        chat_of(TEMPLATE).encode(
            each["messages"], tools=each.get("tools"), **each.get("chat_template_kwargs", {})
        )
        for each in RECORDS
    ]
    assert [ids.tolist() for ids in packed] == [out.ids for out in expected]
    assert [packed.labels(at).tolist() for at in range(3)] == [out.labels for out in expected]
    assert packed.manifest["trained_tokens"] == sum(sum(out.assistant_mask) for out in expected)
    assert len(packed.manifest["shards"]) > 1


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"messages": turns("Q", "A")[1:]}, "ask first"),
        ({"messages": [{"from": "human", "value": "Q"}]}, 'no "role"'),
        ([*turns("Q"), {"role": "gpt", "content": "A"}], 'trained on: it has the role "gpt"'),
        ({"messages": ["Q"]}, "not a dict"),
        ({"text": "Q"}, "no 'messages'"),
        (
            RECORDS[0] | {"chat_template_kwargs": {"allow_special": ["<|im_end|>"]}},
            "not a variable",
        ),
    ],
)
def test_a_bad_conversation_is_named_or_skipped(record, cause):
    corpus = jsonl([turns("Q", "A"), record, {"messages": []}])
    with pytest.raises(ValueError, match=f"in.jsonl, line 2: .*{cause}"):
        pack(corpus)
    with pytest.warns(UserWarning, match="skipped 1 bad"):
        manifest = pack(corpus, skip_bad=True).manifest
    assert [manifest[key] for key in ("documents", "skipped_records", "empty_records")] == [1, 1, 1]


def test_a_run_resumes_to_the_same_bytes_but_not_with_another_template(monkeypatch):
    corpus, seen = jsonl(RECORDS * 20), []
    pack(corpus, "whole")
    in_small_pieces(monkeypatch, 2000)

    def interrupt(*progress):
        seen.append(progress)
        if len(seen) == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pack(corpus, progress=interrupt, threads=1)
    with pytest.raises(ValueError, match="other options"):
        pack(corpus, template=CHATML)
    pack(corpus)
    assert contents("out") == contents("whole")


def test_masks_stay_with_their_ids_through_a_shuffle_a_split_and_windows():
    corpus = jsonl([turns("Q" * at, "A" * (at % 5 + 1)) for at in range(1, 31)])
    plain, mixed = pack(corpus, "plain"), pack(corpus, shuffle=1, validation=0.2)

    def pairs(packed):
        return [(ids.tolist(), packed.labels(at).tolist()) for at, ids in enumerate(packed)]

    held_out = lodestar.Pack("out/validation")
    assert sorted(pairs(mixed) + pairs(held_out)) == sorted(pairs(plain))
    trained = [each.manifest["trained_tokens"] for each in (plain, mixed, held_out)]
    assert trained[0] == trained[1] + trained[2]
    windows = mixed.windows(64, labels=True)
    for key, column in zip(("input_ids", "labels"), zip(*pairs(mixed), strict=True), strict=True):
        joined = [value for row in windows for value in row[key].tolist()]
        assert joined == [value for document in column for value in document][: 64 * len(windows)]
    assert len(windows) == mixed.manifest["tokens"] // 64 > len(mixed.manifest["shards"]) > 1


def test_the_manifest_is_of_the_tokenizer_with_its_configs_tokens():
    Path("model").mkdir()
    Path("model/tokenizer.json").write_text(small_tokenizer().to_str())
    Path("model/tokenizer_config.json").write_text('{"additional_special_tokens": ["<tool>"]}')
    manifest = lodestar.pack("model", RECORDS, "out", chat=True, template=TEMPLATE).manifest
    used = lodestar.load_chat("model", template=TEMPLATE).tokenizer
    assert manifest["vocab_size"] == used.vocab_size == small_tokenizer().vocab_size + 1
    assert manifest["tokenizer_sha256"] == hashlib.sha256(used.to_str().encode()).hexdigest()


def test_what_is_no_chat_is_refused_or_has_plain_labels():
    Path("in.txt").write_text("the north star\n")
    with pytest.raises(ValueError, match="plain text"):
        pack("in.txt")
    with pytest.raises(ValueError, match="go with --chat"):
        pack("in.txt", chat=False)
    with pytest.warns(UserWarning, match="every label is -100"):
        pack([turns("Q")])
    plain = pack("in.txt", chat=False, template=None, overwrite=True)
    assert plain.labels(0).tolist() == plain[0].tolist()
    assert not list(Path("out").glob("*.mask"))


def test_a_stored_pack_of_chats_opens():
    packed = lodestar.Pack(Path(__file__).with_name("pack-version-2"))
    assert [each for each in packed.labels(0) if each != -100] == packed[0][-3:-1].tolist()
    assert packed.manifest["trained_tokens"] == 2
