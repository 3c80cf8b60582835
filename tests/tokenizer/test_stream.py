import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import live
from tests.support.decoder_chains import BYTES, CHARACTERS, WORDS, chain_file, decoders
from tests.support.letters import byte_level_file, llama_file, oracle, ours

# A text gives byte tokens only as whole characters.
from_text = st.lists(
    st.sampled_from([[word] for word in (*WORDS, "<s>", "XY", "ü")] + CHARACTERS * 2), max_size=8
).map(lambda groups: [token for group in groups for token in group])


def streamed(stream, ids):
    return "".join(map(stream.step, ids)) + stream.flush()


def splits_characters(decoder):
    """Whether an earlier step can drop or alter some of a character's byte tokens."""
    kinds = [step["type"] for step in (decoder or {}).get("decoders", [])]
    return "ByteFallback" in kinds[1:] and not {"Fuse", "ByteFallback"} >= {
        *kinds[: kinds.index("ByteFallback", 1)]
    }


@settings(max_examples=200)
@given(decoders, st.lists(from_text, min_size=4, max_size=4), st.booleans())
def test_pieces_join_to_the_oracles_text(decoder, rows, skip):
    tok, theirs = ours(chain_file(decoder)), oracle(chain_file(decoder))
    for tokens in rows:
        if splits_characters(decoder):
            tokens = [token for token in tokens if token not in BYTES[3:]]
        ids = [tok.token_to_id(token) for token in tokens]
        expected = live.attempt(lambda ids=ids: theirs.decode(ids, skip))
        assert expected in (streamed(tok.stream(skip_special_tokens=skip), ids), live.FAILED)


@settings(max_examples=60)
@given(decoders, st.lists(st.integers(-2, 60), max_size=20))
def test_any_ids_give_well_formed_text(decoder, ids):
    stream = ours(chain_file(decoder)).stream()
    text = streamed(stream, ids)
    assert text.encode().decode() == text


@settings(max_examples=300)
@given(decoders, st.data(), st.booleans())
def test_each_step_in_the_kernel_is_the_references(decoder, data, skip):
    kernel, reference = (ours(chain_file(decoder), engine=name) for name in ("auto", "reference"))
    ids = st.integers(-1, kernel.vocab_size) | st.sampled_from([*map(kernel.token_to_id, BYTES)])
    moves = data.draw(st.lists(ids | st.lists(ids, max_size=3) | st.none(), max_size=20))

    def pieces(tok):
        stream = tok.stream(skip_special_tokens=skip)
        return [stream.flush() if move is None else stream.step(move) for move in [*moves, None]]

    assert pieces(kernel) == pieces(reference)


@pytest.mark.parametrize("engine", ["auto", "reference"])
@pytest.mark.parametrize(
    ("text", "stop", "given", "stopped"),
    [
        ("ab c ab", " c a", "ab", " c a"),
        ("ab c", ["c!"], "ab c", None),
        ("aaab", ["aab"], "a", "aab"),
        ("abca", ["abca", "bc"], "a", "bc"),
        ("abc", ["c", "bc"], "a", "bc"),
        ("aèéb", ["é"], "aè", "é"),
        ("a😀", ["\ufffd"], "a😀", None),
        ("ab", [], "ab", None),
    ],
)
def test_a_stream_ends_before_a_stop_string(engine, text, stop, given, stopped):
    for file in (llama_file(), byte_level_file()):
        tok = ours(file, engine=engine)
        ids = tok.encode(text).ids
        for steps in (ids, [ids]):
            stream = tok.stream(stop=stop)
            assert (streamed(stream, steps), stream.stopped) == (given, stopped)
            assert bool(streamed(stream, ids)) == (stopped is None)


@given(st.text("abé", max_size=12), st.lists(st.text("abé", min_size=1, max_size=4), max_size=3))
def test_only_what_may_become_a_stop_string_is_held_back(text, stops):
    tok = ours(byte_level_file())
    stream, given = tok.stream(stop=stops), ""
    for end, char in enumerate(text, 1):
        given += "".join(map(stream.step, tok.encode(char).ids))
        seen = text[:end]
        if met := max(filter(seen.endswith, stops), key=len, default=None):
            assert (given, stream.stopped) == (seen.removesuffix(met), met)
            return
        held = [at for at in range(end) if any(stop.startswith(seen[at:]) for stop in stops)]
        assert (given, stream.stopped) == (seen[: min(held, default=end)], None)


def test_a_stop_string_is_not_looked_for_in_the_prompt():
    tok = ours(byte_level_file())
    stream = tok.stream(tok.encode("bc b").ids, stop="bc")
    assert (streamed(stream, tok.encode("ca").ids), stream.stopped) == ("ca", None)


@pytest.mark.parametrize(("stop", "error"), [("", ValueError), ([1], TypeError), (b"a", TypeError)])
def test_a_stop_string_is_a_text(stop, error):
    with pytest.raises(error, match="stop"):
        ours(byte_level_file()).stream(stop=stop)


def test_text_comes_as_soon_as_it_is_certain():
    tok = ours(llama_file())
    stream = tok.stream()
    pieces = [stream.step(one) for one in tok.encode("a éc\ufffd").ids]
    assert pieces == ["", "a", " ", "", "é", "c", "", "", "\ufffd"]
    assert stream.flush() == ""


def test_a_prompt_is_left_out_but_for_the_character_it_ends_inside():
    tok = ours(llama_file())
    ids = tok.encode("aé a").ids
    assert streamed(tok.stream(np.array(ids[:3])), np.array(ids[3:])) == "é a"
    assert tok.stream(ids[:4]).step(ids[4:]) == " a"


@pytest.mark.parametrize("file", [llama_file(), byte_level_file()])
def test_flush_gives_a_broken_character_once_and_the_stream_goes_on(file):
    tok = ours(file)
    ids = tok.encode("a😀").ids[:-1]
    stream = tok.stream()
    assert streamed(stream, ids) == oracle(file).decode(ids)
    assert stream.flush() == ""
    assert streamed(stream, tok.encode(" a").ids) == " a"


@pytest.mark.parametrize(
    ("file", "tokens"),
    [
        (llama_file(), ["<s>"]),
        (llama_file(), ["▁"]),
        (llama_file(), ["<0xFF>"]),
        (llama_file(), ["<0xC3>"]),
        (llama_file(), ["<0xEF>", "<0xBF>", "<0xBD>"]),
        (byte_level_file(), ["Ã"]),
        (byte_level_file(), ["ï", "¿", "½"]),
    ],
)
def test_a_long_run_leaves_no_more_state_than_a_short_one(file, tokens):
    tok = ours(file, engine="reference")
    ids = [tok.token_to_id(token) for token in tokens]
    sizes = []
    for repeats in (3, 2000):
        stream = tok.stream()
        text = "".join(map(stream.step, ids * repeats))
        sizes.append(len(pickle.dumps(stream)))
        assert text + stream.flush() == oracle(file).decode(ids * repeats)
    assert sizes[1] <= sizes[0] + 16  # counts of the characters so far


@pytest.mark.parametrize("engine", ["auto", "reference"])
@pytest.mark.parametrize("file", [llama_file, byte_level_file])
@pytest.mark.parametrize("stop", [None, "☆ c"])
@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda stream: pickle.loads(pickle.dumps(stream))]
)
def test_a_copy_at_any_point_goes_on_by_itself(engine, file, stop, twin):
    tok, theirs = ours(file(), engine=engine), oracle(file())
    ids = theirs.encode("a ☆b ☆ c a").ids
    wanted = theirs.decode(ids).partition(stop or "never")[0]
    for cut in range(len(ids) + 1):
        stream = tok.stream(stop=stop)
        given = "".join(map(stream.step, ids[:cut]))
        for one in (twin(stream), stream):
            assert (given + streamed(one, ids[cut:]), one.stopped) == (wanted, stop)


def test_past_a_limit_a_stream_raises_as_decode_does_and_stays_ended():
    step = {"type": "Replace", "pattern": {"String": "a"}, "content": "b" * 8000}
    tok = ours(byte_level_file(decoder=step))
    ids, stream = [tok.token_to_id("a")] * 200, tok.stream()
    with pytest.raises(ValueError, match="multiply this text"):
        tok.decode(ids)
    with pytest.raises(ValueError, match="multiply this text"):
        for token_id in ids:
            assert stream.step(token_id) == "b" * 8000
    with pytest.raises(ValueError, match="ended at an earlier step"):
        stream.step(tok.token_to_id("c"))
