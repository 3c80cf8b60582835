import json
from itertools import accumulate

import pytest
import regex
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

import lodestar
from lodestar import train
from lodestar.reference import normalize, words
from lodestar.spec.normalizers import NormalForm
from lodestar.unicode.clusters import joins_of, syllables
from tests.support.shared import corpus, needs_shared

pytestmark = pytest.mark.filterwarnings("ignore:the vocabulary has")

Z, N = "\u200d", "\u200c"
ALL_JOINS = joins_of(touching_letters=True, tamil_conjuncts=True)
PARTS = [*"කරයබ්ිාක", *"क्षिर", *"க்ஷஸரீ", *"ന്മ", Z, Z, N, *"  \n1aĠ", *"🇱🇰🇮👩\u0301"]


def nfc(text):
    return normalize(NormalForm("NFC"), text)


def cut_syllables(tok, text, seen, cut):
    """The syllables of `seen` that have a token's edge inside them."""
    edges = set(accumulate(len(tok.token_bytes(at)) for at in tok.encode(text).ids))
    found, start = [], 0
    for syllable in cut(text):
        end = start + len(syllable.encode())
        if syllable in seen and edges.intersection(range(start + 1, end)):
            found.append(syllable)
        start = end
    return found


@pytest.mark.parametrize(
    "expected",
    [
        "කි|රි|බ|ත්",
        f"ශ්{Z}රී",  # rakaransaya
        f"වි|ද්{Z}යා",  # yansaya
        f"ධ|ර්{Z}ම",  # repaya
        f"ච|න්{Z}ද්{Z}ර",  # a chain
        f"බු|ද{Z}්ධ",  # touching letters
        f"ක්{Z}{Z}|ර|රා{Z}|ම|ක්{Z}|a",
        f"क्षि|त्{Z}र्य|क्{N}|ष|क़्त",  # GB9c
        f"സ്ത്രീ|ന്{Z}മ|ന്{N}|മ",
        "க்ஷே|ஸ்ரீ|ஶ்ரீ|ஸ்|ரா|க்|க",
    ],
)
def test_conjuncts_are_one_syllable(expected):
    assert "|".join(syllables(expected.replace("|", ""), ALL_JOINS)) == expected


def test_touching_letters_and_tamil_conjuncts_are_joined_only_on_request():
    joins = joins_of(touching_letters=False, tamil_conjuncts=False)
    assert syllables(f"ද{Z}්ධக்ஷ", joins) == [f"ද{Z}්", "ධ", "க்", "ஷ"]


@pytest.mark.parametrize("akuru", [False, True])
@pytest.mark.parametrize(
    ("pre_tokenizer", "text", "expected"),
    [
        ("grapheme", "a \n real", "a|Ġ|\n|Ġreal"),
        ("grapheme", "a\n\nreal", "a|\n\n|real"),
        ("grapheme", "a\t real,  2024x", "a|\t|Ġreal,|Ġ|Ġ202|4|x"),
        ("gpt2", "it's  2024x, කිරි", "it|'s|Ġ|Ġ2024x|,|Ġකිරි"),
        ("whitespace", " a\x1cb \n c", "a|b|c"),
    ],
)
def test_the_saved_file_cuts_words_by_the_rules(akuru, pre_tokenizer, text, expected):
    tok = train.grapheme(["a"], pre_tokenizer=pre_tokenizer, akuru=akuru, normalize=True)
    spec = lodestar.loads(tok.to_str()).spec
    assert "|".join(words(spec.normalizer, spec.pre_tokenizer, text)) == expected


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from(PARTS), min_size=1, max_size=30), min_size=2, max_size=8),
    st.booleans(),
)
def test_no_merge_order_cuts_a_seen_syllable(rows, normalizes):
    *lines, other = [nfc("".join(row)) for row in rows]
    options = {"script": "tamil", "normalize": normalizes, "byte_fallback": False}
    tok = train.grapheme(iter(lines), min_frequency=1, vocab_size=260, **options)
    spec = tok.spec
    oracle = tokenizers.Tokenizer.from_str(tok.to_str())
    pieces = (word for line in lines for word in words(spec.normalizer, spec.pre_tokenizer, line))
    seen = {atom for word in pieces for atom in syllables(word, ALL_JOINS)}
    for text in [*lines, nfc("".join(reversed(lines)) + other)]:
        encoding = tok.encode(text)
        assert encoding.ids == oracle.encode(text).ids
        if 0 in encoding.ids:
            continue
        assert tok.decode(encoding.ids) == oracle.decode(encoding.ids) == text
        edges, start = set(accumulate(map(len, encoding.tokens))), 0
        for word in words(spec.normalizer, spec.pre_tokenizer, text):
            for atom in syllables(word, ALL_JOINS):
                assert atom not in seen or edges.isdisjoint(range(start + 1, start + len(atom)))
                start += len(atom)


@needs_shared
@pytest.mark.parametrize(
    ("script", "name"),
    [("sinhala",) * 2, ("tamil",) * 2, ("devanagari", "hindi"), ("malayalam",) * 2],
)
def test_held_out_text_keeps_its_syllables_and_decodes_back(script, name):
    lines = [nfc(line) for line in corpus(name, 60_000).splitlines()]
    training, held_out = lines[:-100], lines[-100:]
    tok = train.grapheme(training, script=script, vocab_size=2000)
    oracle = tokenizers.Tokenizer.from_str(tok.to_str())
    assert tok.vocab_size == oracle.get_vocab_size() == 2000
    assert [one.ids for one in tok.encode_batch(held_out)] == [
        one.ids for one in oracle.encode_batch(held_out)
    ]
    points = set("".join(training))
    covered = [line for line in held_out if points.issuperset(line)]
    assert len(covered) > 80
    assert [tok.decode(tok.encode(line).ids) for line in covered] == covered
    joins = joins_of(touching_letters=True, tamil_conjuncts=script == "tamil")
    for cut in (regex.compile(r"\X").findall, lambda text: syllables(text, joins)):
        seen = {syllable for line in training for syllable in cut(line)}
        assert [found for line in covered for found in cut_syllables(tok, line, seen, cut)] == []


def test_unseen_text_falls_back_to_code_points_and_then_to_unknown_or_bytes():
    assert train.grapheme(["කිරි"], byte_fallback=False).encode("කිඟූ🦉").tokens == [
        "කි",
        "ඟ",
        "ූ",
        "<unk>",
    ]
    tok = train.grapheme(["කිරි"], normalize=True, guaranteed_tokens=["ඟූ"])
    assert tok.encode("ඟූé").tokens == ["ඟූ", "<0xC3>", "<0xA9>"]
    assert tok.decode(tok.encode("Ġ 🦉 e\u0301").ids) == "Ġ 🦉 é"


@pytest.mark.parametrize("akuru", [False, True])
def test_ends_are_added_and_saved(akuru):
    tok = train.grapheme(["කිරි"], add_bos=True, add_eos=True, akuru=akuru)
    assert lodestar.loads(tok.to_str()).encode("කි").tokens == ["<bos>", "කි", "<eos>"]


def test_old_chillus_are_rewritten_only_on_request():
    for chillus, expected in ((False, [f"ന്{Z}മ"]), (True, ["ൻ", "മ"])):
        tok = train.grapheme([f"ന്{Z}മ"], script="malayalam", chillus=chillus)
        assert tok.encode(f"ന്{Z}മ").tokens == expected


def test_the_script_is_the_commonest_in_the_corpus():
    corpus = ["ஸ்ரீ கடல் කිරි and more Latin than either"]
    assert train.grapheme(corpus).spec == train.grapheme(corpus, script="tamil").spec
    assert train.grapheme(corpus).spec != train.grapheme(corpus, script="sinhala").spec


def test_a_stack_of_accents_is_not_built():
    tok = train.grapheme(["a" + "\u0316" * 20_000], min_frequency=10**6)
    assert [token for token in tok.get_vocab() if "\u0316" in token] == ["\u0316"]


def test_both_engines_train_the_same_file():
    lines = [f"ශ්{Z}රී ලංකාව {at} කිරිබත් කිරි" for at in range(30)]
    fast, plain = (train.grapheme(lines, engine=e).to_str() for e in ("auto", "reference"))
    assert json.loads(fast) == json.loads(plain)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"script": "thai"}, "choose from sinhala, tamil"),
        ({"vocab_size": 50}, "each syllable of the corpus is a token"),
        ({"unk_fallback": False}, "--akuru"),
        ({"akuru": True, "byte_fallback": True}, "no place for byte fallback"),
        ({"clean": True, "script": "tamil"}, "knows only Sinhala"),
        ({"clean": True}, "dropped every line.*1 too_short"),
        ({"guaranteed_tokens": ["ab"]}, "not one symbol"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        train.grapheme(["කිරි"], **options)


@pytest.mark.parametrize(
    ("text", "index"),
    [
        (f"ශ්{Z}රී ලංකා, abc ෧෴", None),
        (f"ධර්{Z}ම කාර්{Z}ය්{Z}ය චන්{Z}ද්{Z}ර අක්{Z}ෂර", None),
        ("කෙං කෘෘ අා ක\u0dd9\u0dcf\u0dca ඔ\u0ddfං", None),
        ("ාක", 0),
        ("කිි", 2),
        ("ක්ං", 2),
        ("ඉා", 1),
        ("ක\u0d81", 1),
        ("a\u0db2", 1),
        (f"a{Z}b", 1),
        (f"ම්{Z}ම", 2),
        (f"ක්{Z}ර්", 4),
        (f"ර්{Z}ය්", 4),
        (f"ක්{Z}ය්{Z}ර", 4),
        (f"ද{Z}්ධ", 1),
    ],
)
def test_the_first_invalid_character_is_found(text, index):
    assert train.find_invalid(text) == index


def test_the_validator_can_take_any_ligature_and_touching_letters():
    assert train.find_invalid(f"ම්{Z}ම", strict_conjunct=False) is None
    assert train.find_invalid(f"ද{Z}්ධ", touching_letters=True) is None


def test_the_filter_repairs_what_it_can_and_reports_the_rest():
    lines = [
        f"ශ්{Z}{Z}රී ලං{N}කාා{Z}ව\x07 බුද{Z}්ධ\u2028கடல் කිරිබත් කිරි",
        "කිරිබත් ාකිරිබත්\n\n කිරි ",
    ]
    dropped = []
    tok = train.grapheme(lines, clean=True, on_drop=dropped.append)
    assert [line[:3] for line in dropped] == [
        (2, "other_script", 0),
        (3, "invalid", 8),
        (5, "too_short", None),
    ]
    stats = tok.training_stats
    assert (stats["lines"], stats["kept_lines"], stats["dropped_invalid"]) == (5, 1, 1)
    learned = {token for token in tok.get_vocab() if len(token) > 1 and token[0] != "<"}
    assert learned >= {f"ශ්{Z}රී", "කා", f"ද{Z}්ධ"}
    assert not learned & {"කාා", f"කා{Z}", f"ලං{N}", "කි"}


def test_the_builtin_is_standard_and_loses_nothing():
    tok = lodestar.load("builtin:sinhala-english")
    text = f"ශ්{Z}රී ලංකාව is an island, Ġ 山 🦉\n"
    ids = tokenizers.Tokenizer.from_str(tok.to_str()).encode(text).ids
    assert (tok.vocab_size, tok.encode(text).ids, tok.decode(ids)) == (12_000, ids, text)
    assert tok.encode(text).tokens[0] == f"ශ්{Z}රී"


@needs_shared
def test_the_recipe_makes_the_builtin():
    from examples.sinhala_english import CORPORA, trained

    assert trained(CORPORA).spec == lodestar.load("builtin:sinhala-english").spec
