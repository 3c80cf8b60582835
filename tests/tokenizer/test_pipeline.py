"""Random post-processors, truncation and padding give every field as the plain reference does,
and as the live oracle does.
"""

from hypothesis import given, settings
from hypothesis import strategies as st

from lodestar.reference import ReferenceEncoder, finishing
from lodestar.tokenizer.encoding import plain
from tests.support import live
from tests.support.letters import BYTE_LEVEL, byte_level_file, oracle, ours, template
from tests.support.live import fields

ENDS = {"cls": ["<s>", 0], "sep": ["</s>", 1]}
TRIMMING = {"trim_offsets": st.booleans(), "add_prefix_space": st.booleans()}


@st.composite
def layouts(draw, texts):
    extra = draw(st.lists(st.sampled_from(["<s>", "</s>", "two", "none", "<s>", "A"]), max_size=3))
    names = draw(st.permutations([*texts, *extra]))
    return " ".join(f"{name}:{draw(st.integers(0, 3))}" for name in names)


steps = st.one_of(
    st.builds(template, layouts("A"), layouts("AB")),
    st.just({"type": "BertProcessing", **ENDS}),
    st.fixed_dictionaries(TRIMMING).map(
        lambda flags: {"type": "RobertaProcessing", **ENDS, **flags}
    ),
    st.fixed_dictionaries(TRIMMING).map(lambda flags: {"type": "ByteLevel", **flags}),
)
processors = st.one_of(
    steps,
    st.lists(steps, max_size=3).map(lambda members: {"type": "Sequence", "processors": members}),
    st.none(),
)
directions = st.sampled_from(["right", "left"])
truncations = st.none() | st.fixed_dictionaries(
    {
        "room": st.integers(0, 8),
        "stride": st.sampled_from([0, 0, 1, 2]),
        "strategy": st.sampled_from(
            ["longest_first", "longest_first", "only_first", "only_second"]
        ),
        "direction": directions,
    }
)
paddings = st.none() | st.fixed_dictionaries(
    {
        "direction": directions,
        "pad_id": st.just(2),
        "pad_token": st.just("<pad>"),
        "pad_type_id": st.integers(0, 2),
        "length": st.none() | st.integers(0, 12),
        "pad_to_multiple_of": st.none() | st.integers(0, 4),
    }
)
texts = st.lists(st.sampled_from(["a", "b", " ", " a", "c", "é", "</s>"]), max_size=7).map("".join)
words = st.lists(texts, max_size=3)
batches = st.one_of(
    st.tuples(st.lists(texts, max_size=3), st.just(False)),
    st.tuples(st.lists(st.tuples(texts, texts) | texts, min_size=1, max_size=2), st.just(False)),
    st.tuples(st.lists(st.tuples(words, words) | words, min_size=1, max_size=2), st.just(True)),
)


def both(processor, prefix_space, truncation, padding):
    pre_tokenizer = BYTE_LEVEL | {"add_prefix_space": prefix_space}
    file = byte_level_file(post_processor=processor, pre_tokenizer=pre_tokenizer)
    tok, theirs = ours(file), oracle(file)
    assert tok.num_special_tokens_to_add(True) == theirs.num_special_tokens_to_add(True)
    if truncation:
        options = dict(truncation)
        room = options.pop("room")
        options["max_length"] = room + theirs.num_special_tokens_to_add(False)
        options["stride"] = min(options["stride"], max(room - 1, 0))
        tok = tok.with_truncation(**options)
        theirs.enable_truncation(**options)
    if padding:
        tok = tok.with_padding(**padding)
        theirs.enable_padding(**padding)
    return tok, theirs


def look_ups(encoding):
    places = range(len(encoding) + 2)
    by_token = ("token_to_chars", "token_to_word")
    by_text = ("word_to_tokens", "word_to_chars", "char_to_token", "char_to_word")
    return (
        encoding.n_sequences,
        [getattr(encoding, name)(at) for name in by_token for at in places],
        # Where the ranges of two texts overlap, which of them the oracle names varies.
        [encoding.token_to_sequence(at) is None for at in places],
        [getattr(encoding, name)(at, text) for name in by_text for at in places for text in (0, 1)],
    )


@settings(max_examples=300)
@given(processors, st.booleans(), truncations, paddings, batches)
def test_every_field_and_look_up(processor, prefix_space, truncation, padding, batch):
    tok, theirs = both(processor, prefix_space, truncation, padding)
    inputs, is_pretokenized = batch

    def describe(tokenizer, special):
        encodings = tokenizer.encode_batch(inputs, is_pretokenized, special)
        for item in inputs[:1]:
            text, pair = item if isinstance(item, tuple) else (item, None)
            encodings.append(tokenizer.encode(text, pair, is_pretokenized, special))
        return [(fields(encoding), look_ups(encoding)) for encoding in encodings]

    for special in (True, False):
        expected = live.attempt(lambda special=special: describe(theirs, special))
        assert live.ours(lambda special=special: describe(tok, special)) == expected


@settings(max_examples=300)
@given(
    processors,
    st.booleans(),
    truncations,
    paddings,
    st.lists(st.tuples(texts, texts) | texts, max_size=2),
    st.booleans(),
)
def test_the_fields_made_on_demand_are_the_plain_references(
    processor, prefix_space, truncation, padding, inputs, special
):
    tok, _ = both(processor, prefix_space, truncation, padding)
    spec, encoder = tok.spec, ReferenceEncoder(tok.spec)

    def expected():
        sides = [[item] if isinstance(item, str) else item for item in inputs]
        batch = [
            finishing.finish(
                [*map(encoder.tokens, one)], spec.post_processor, spec.truncation, special
            )
            for one in sides
        ]
        return finishing.pad(batch, spec.padding) if spec.padding else batch

    made = live.ours(lambda: [*map(plain, tok.encode_batch(inputs, False, special))])
    assert made == live.ours(expected)


@settings(max_examples=100)
@given(processors, st.booleans(), texts, st.booleans())
def test_the_short_cut_for_one_plain_text(processor, prefix_space, text, special):
    tok, theirs = both(processor, prefix_space, None, None)
    assert live.ours(lambda: fields(tok.encode(text, None, False, special))) == live.attempt(
        lambda: fields(theirs.encode(text, None, False, special))
    )


@settings(max_examples=60)
@given(processors, truncations, paddings, st.lists(texts, max_size=3), st.booleans())
def test_count_and_flat_ignore_truncation_and_padding(
    processor, truncation, padding, batch, special
):
    tok, theirs = both(processor, False, truncation, padding)
    theirs.no_truncation()
    theirs.no_padding()

    def flat_rows():
        ids, bounds = tok.encode_flat(batch, add_special_tokens=special)
        rows = [ids[bounds[at] : bounds[at + 1]].tolist() for at in range(len(bounds) - 1)]
        assert [tok.count(text, add_special_tokens=special) for text in batch] == [*map(len, rows)]
        return rows

    assert live.ours(flat_rows) == live.attempt(
        lambda: [theirs.encode(text, add_special_tokens=special).ids for text in batch]
    )
