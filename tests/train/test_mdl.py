import json
import math
import pickle
from collections import Counter
from itertools import islice, pairwise

import pytest
import tokenizers
from hypothesis import example, given, settings
from hypothesis import strategies as st

import lodestar
from lodestar import native, train
from lodestar.train.mdl import descend, describe, initial_length
from lodestar.train.mdl.description import NAT, log_factorial
from tests.support.shared import corpus, needs_shared
from tests.support.training import texts

needs_kernel = pytest.mark.skipif(not native.available, reason="the kernel was not built")
OCCAM = {"strip": True, "pad_token": "[PAD]", "unk_token": "[UNK]"}
HARD = ["", " ", "  two  spaces \n", "\t\r\n", "[PAD] [UNK]", "<0x41><0xab>", "🦉 É\0", "ΑΣ İ"]


def code_length(documents, alphabet, merges):
    """The formula, in floating point and from scratch."""
    G = math.lgamma
    types = len({token for document in documents for token in document})
    characters = sum(len(token) for document in documents for token in document)
    return (
        math.log(characters)
        + 2 * (G(alphabet + merges) - G(alphabet))
        + sum(G(len(document) + types) - G(types) for document in documents)
        - sum(G(n + 1) for document in documents for n in Counter(document).values())
    )


def merged(documents, pair):
    """Tokens are kept apart by NUL, so that `str.replace` merges from left to right."""
    old, new = "\0{}\0\0{}\0".format(*pair), "\0{}{}\0".format(*pair)
    rows = ("".join(f"\0{token}\0" for token in row).replace(old, new) for row in documents)
    return [row[1:-1].split("\0\0") for row in rows]


def screened(documents, count):
    """The shortlist by its formula, in floating point."""
    G = math.lgamma
    uses = Counter(token for document in documents for token in document)
    pairs = Counter(pair for document in documents for pair in pairwise(document))
    k, v = uses.total(), len(uses)

    def score(pair):
        m, (a, b) = pairs[pair], map(uses.get, pair)
        w = v + 1 - (a == m) - (b == m)
        counts = G(a + 1) - G(a - m + 1) + G(b + 1) - G(b - m + 1) - G(m + 1)
        return G(k - m + w) - G(k + v) - G(w) + G(v) + counts

    return sorted((pair for pair in pairs if len("".join(pair)) <= 25), key=score)[:count]


@pytest.fixture(scope="module")
def trained():
    return train.mdl(texts())


@pytest.mark.parametrize("criterion", ["document", "corpus"])
def test_the_running_length_is_the_formula_and_no_shortlisted_merge_is_left(criterion):
    lines = ["".join(texts(60)[at : at + 6]) for at in range(0, 60, 6)]
    tok = train.mdl(lines, criterion=criterion)
    documents = [list(line) for line in lines]
    alphabet = len({char for document in documents for char in document})

    def length(rows, merges):
        pooled = [[token for row in rows for token in row]]
        return code_length(rows if criterion == "document" else pooled, alphabet, merges)

    expected = [length(documents, 0)]
    for done, pair in enumerate(tok.spec.model.merges, 1):
        documents = merged(documents, pair)
        expected.append(length(documents, done))
    stats = tok.training_stats
    assert stats["merges"] > 20
    assert stats["code_lengths"] == pytest.approx(expected, abs=0.006)
    assert all(before > after for before, after in pairwise(expected))
    for pair in screened(documents, 12):
        assert length(merged(documents, pair), len(expected)) >= expected[-1]
    assert [tok.encode(line).tokens for line in lines] == documents
    assert stats["tokens_after"] == sum(map(len, documents))
    assert stats["tokens_in_use"] == len({token for row in documents for token in row})
    assert stats["bits_per_char"] == round(expected[-1] / stats["characters"] / math.log(2), 4)


def test_the_fixed_point_logarithm_is_rounded_correctly():
    for n in [*range(60), 2**16, 10**7]:
        assert abs(log_factorial(n) - math.lgamma(n + 1) * NAT) < 1


@needs_kernel
@settings(max_examples=120)
@given(
    documents=st.lists(st.text("aab c", min_size=1, max_size=40), min_size=1, max_size=6),
    longest=st.sampled_from([2, 4, 25]),
    count=st.sampled_from([1, 3, 50]),
    pooled=st.booleans(),
    picks=st.lists(st.integers(0, 49), min_size=25, max_size=25),
)
@example(["ab" * 2100 + "a" * 99, "ba"], 25, 3, False, [0] * 8)
@example(["".join(map(chr, range(0x4E00, 0x5300))) * 2, "a"], 25, 2, False, [0, 1])
def test_the_kernel_follows_the_definition_through_any_merges(
    documents, longest, count, pooled, picks
):
    plain, fast = (describe(documents, None, longest, pooled, e) for e in ("reference", "kernel"))
    assert fast.alphabet == plain.alphabet
    for pick in picks:
        assert (fast.cost(), fast.tokens, fast.in_use) == (plain.cost(), plain.tokens, plain.in_use)
        pairs = plain.shortlist(count)
        assert fast.shortlist(count) == pairs
        if not pairs:
            break
        assert list(map(fast.change, pairs[:4])) == list(map(plain.change, pairs[:4]))
        for each in (plain, fast):
            (each.bar if pick == 7 else each.merge)(pairs[pick % len(pairs)])


@needs_kernel
def test_both_engines_train_the_same_tokenizer():
    fast, plain = (train.mdl(texts(90), engine=e, lowercase=True) for e in ("kernel", "reference"))
    assert (fast.to_str(), fast.training_stats) == (plain.to_str(), plain.training_stats)


@needs_shared
@needs_kernel
def test_on_a_novel_the_length_never_drifts_and_storage_follows_the_counts():
    text = corpus("english", 400_000)
    documents = [text[at : at + 2000] for at in range(0, len(text), 2000)]
    description = describe(documents, None, 25, False, "kernel")
    alphabet = len(description.alphabet)
    naming = initial_length(description) - description.cost()
    for done, step in enumerate(descend(description, 12, lambda token: False)):
        naming += 2 * (log_factorial(alphabet + done) - log_factorial(alphabet + done - 1))
        assert step.code_length == naming + description.cost()
    tok = train.mdl(documents)
    assert done + 1 == tok.training_stats["merges"] > 500
    nonzero = sum(len(set(tok.encode(document).ids)) for document in documents)
    assert nonzero <= description.cells <= 2 * nonzero


@pytest.mark.parametrize("options", [{}, {"lowercase": True}, OCCAM, {"special_tokens": ["<s>"]}])
def test_the_oracle_loads_the_result_with_the_same_ids(options):
    tok = train.mdl(texts(), **options)
    oracle = tokenizers.Tokenizer.from_str(tok.to_str())
    for text in [*HARD, *islice(texts(700), 680, None), "a<s>b"]:
        ids = oracle.encode(text).ids
        assert (tok.encode(text).ids, tok.decode(ids)) == (ids, oracle.decode(ids))


def test_text_that_spells_a_reserved_token_stays_text():
    lines = [f"{at}[PAD]<0x41><0xab>{at * 7}" * 3 for at in range(200)]
    tok = train.mdl(lines)
    assert tok.training_stats["merges"] > 8
    for text in [*lines[:5], *HARD]:
        assert tok.decode(tok.encode(text).ids) == text


def test_padding_has_id_0_and_decodes_to_nothing(trained):
    rows = [each.ids for each in trained.with_padding().encode_batch(["a", "the sea"])]
    assert (rows[0][-1], trained.id_to_token(0), trained.decode(rows[0])) == (0, "[PAD]", "a")
    assert pickle.loads(pickle.dumps(trained)).training_stats == trained.training_stats


def test_the_default_file_passes_the_audit(trained, tmp_path):
    trained.save(tmp_path / "tokenizer.json")
    assert {finding.severity for finding in lodestar.check(tmp_path).findings} <= {"note"}


def test_occams_options_strip_and_give_one_unknown_for_each_character():
    tok = train.mdl(texts(), **OCCAM)
    tokens = [tok.id_to_token(at) for at in range(tok.vocab_size)]
    assert tokens == ["[PAD]", "[UNK]", *sorted(tokens[2:])]
    assert tok.encode("  🦉🦉\n").ids == [1, 1]


def test_limits_on_length_and_merges_hold():
    lines = [f"{at} a long phrase in every line" for at in range(100)]
    for limit in (1, 4, 25):
        products = map("".join, train.mdl(lines, max_token_length=limit).spec.model.merges)
        assert limit // 2 < max(map(len, products), default=1) <= limit
    assert max(map(len, train.mdl(lines, max_token_length=None).get_vocab())) > 25
    assert train.mdl(lines, max_merges=3).training_stats["merges"] == 3


def test_documents_are_files_lines_or_records(tmp_path):
    for at in range(3):
        (tmp_path / f"{at}.txt").write_text(f"one {at}\n\n \ntwo {at}\n")
    records = tmp_path / ".records.jsonl"
    records.write_text("".join(json.dumps({"body": f"a\nb {at}"}) + "\n" for at in range(4)))
    runs = train.mdl(tmp_path), train.mdl(tmp_path, documents="lines")
    runs += (train.mdl(records, field="body"),)
    counts = [(tok.training_stats["documents"], tok.training_stats["characters"]) for tok in runs]
    assert counts == [(3, 45), (6, 36), (4, 20)]


@needs_kernel
def test_one_huge_document_and_its_lines_both_become_pages(recwarn):
    lines = texts(4000)
    whole, parted = train.mdl(["".join(lines)]), train.mdl(lines)
    for stats in (whole.training_stats, parted.training_stats):
        assert 4000 < stats["characters"] / (stats["documents"] - 1) < 4200
    starved = train.mdl(lines, documents="lines").vocab_size
    assert whole.vocab_size == pytest.approx(parted.vocab_size, rel=0.05)
    assert whole.vocab_size > 1.2 * starved
    assert not recwarn


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        (["".join(texts(50))], "one page.*paid for in every document"),
        (texts(10) * 10, "90% of the corpus.*identical documents"),
    ],
)
def test_a_corpus_that_hides_the_signal_gets_a_warning(documents, message):
    with pytest.warns(train.TrainingWarning, match=message):
        train.mdl(documents)


@pytest.mark.parametrize(
    ("documents", "options", "message"),
    [
        ([" ", "\n"], {}, "corpus is empty"),
        (["a"], {"candidates": 0}, "candidates"),
        (["a"], {"criterion": "global"}, "choose from document, corpus"),
        (["a"], {"pad_token": ""}, "empty"),
        (["a"], {"vocab_size": 5}, "unexpected keyword argument 'vocab_size'"),
    ],
)
def test_bad_arguments_are_named(documents, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        train.mdl(documents, **options)


def test_occams_json_is_written_and_read(tmp_path, trained):
    tok = train.mdl(texts(), lowercase=True, candidates=5, **OCCAM)
    (path,) = lodestar.convert(tok, tmp_path / "tokenizer.json", to="occam")
    file = json.loads(path.read_text())
    assert list(file) == ["version", "config", "alphabet", "merges", "vocab", "training_stats"]
    assert (file["config"]["candidates"], file["training_stats"]["documents"]) == (5, 600)
    assert lodestar.load(tmp_path).spec == tok.spec
    with pytest.raises(lodestar.Refusal, match="--strip"):
        lodestar.convert(trained, tmp_path / "other.json", to="occam")


def test_a_file_of_occams_loads_and_its_faults_are_placed():
    file = {
        "version": "0.1.0",
        "config": {"lowercase": True, "pad_token": "<p>", "unk_token": "<u>", "candidates": 12},
        "alphabet": ["a", "b", "▁"],
        "merges": [["b", "▁"], ["a", "b▁"]],
        "vocab": ["<p>", "<u>", "a", "ab▁", "b", "b▁", "▁"],
    }
    assert lodestar.loads(json.dumps(file)).encode(" AB ab? ").ids == [3, 2, 4, 1]
    for change, where in [
        ({"vocab": ["a", "a"]}, "/vocab/1"),
        ({"vocab": ["a", 5]}, "/vocab/1"),
        ({"merges": ["a b"]}, "/merges/0"),
        ({"config": {"lowercase": 1}}, "/config/lowercase"),
    ]:
        with pytest.raises(lodestar.Refusal) as caught:
            lodestar.loads(json.dumps(file | change))
        assert caught.value.where == where
