"""The pages of `explain` and `diff`, in a real browser."""

import json
import re
from functools import partial

import pytest
from typer.testing import CliRunner

import lodestar
from lodestar.cli.application import build
from tests.support import audited as a
from tests.support.browser import past_the_edge, set_screen, texts
from tests.support.letters import byte_level_file, llama_file, oracle, ours, template
from tests.support.live import around

HOSTILE = ["<script>document.title='run'</script>", '"><img/src=x/onerror=alert(1)>', "&lt;{{7*7}}"]
SCORED = [["<unk>", 0.0], ["a", -1.0], ["b", -2.0], ["ab", -2.5]]
UNIGRAM = around({"type": "Unigram", "vocab": SCORED, "unk_id": 0})
WORD_PIECE = around(
    {
        "type": "WordPiece",
        "vocab": {"[UNK]": 0, "a": 1, "ab": 2, "##c": 3, "##cc": 4},
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 5,
    },
    pre_tokenizer={"type": "WhitespaceSplit"},
    decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
)


@pytest.fixture
def show(browser, tmp_path):
    """Open the page, check that it is inert, and give a function from a selector to texts."""

    def opened():
        browser.get((tmp_path / "page.html").as_uri())
        assert not browser.find_elements("css selector", "script, img, link, [onerror], [src]")
        assert browser.title.startswith("lodestar")
        return partial(texts, browser)

    return opened


@pytest.fixture
def explained(tmp_path, show):
    def page(file, text, title=""):
        html = lodestar.explain(ours(file), text).to_html(title)
        (tmp_path / "page.html").write_bytes(html.encode())
        return show()

    return page


@pytest.fixture
def diffed(tmp_path, show):
    def page(first, second, *options):
        paths = [tmp_path / "<img src=a>.json", tmp_path / "b.json"]
        for path, file in zip(paths, (first, second), strict=True):
            path.write_text(json.dumps(file))
        arguments = ["diff", *map(str, paths), *options, "--html", str(tmp_path / "page.html")]
        CliRunner().invoke(build(["diff"]), arguments, catch_exceptions=False)
        return show()

    return page


def hostile_file():
    file = byte_level_file()
    for token in HOSTILE:
        file = a.with_added(file, token)
    return file


def test_tokens_stay_text_and_invisible_characters_show(explained):
    found = explained(hostile_file(), "".join(HOSTILE) + " \u202e\0\r\n\x85␣", "</title><script>")
    assert found("#tokens .token .text")[:4] == [*HOSTILE, "␣"]
    escapes = r"␣\u202e\x00\r\n\u0085\u2423"
    assert found("#text") == found("#decoded") == ["".join(HOSTILE) + escapes]
    assert found("h1") == ["</title><script>"]


def test_wordpiece_shows_its_own_tokens_and_what_else_fitted(explained):
    text = "abcc ab abx abcccc"
    found = explained(WORD_PIECE, text)
    assert found("#tokens .token .text") == oracle(WORD_PIECE).encode(text).tokens
    assert found("#tokens .caption .text") == ["abx", "abcccc"]
    assert found(".word:first-child .brick") == ["a", "ab", "##c", "##cc"]
    assert found(".word:first-child .beaten") == ["a", "##c"]
    assert found(".word:nth-child(3) div.lost") == ["no token fits x"]
    assert "longer than max_input_chars_per_word, 5," in found("main")[0]


def test_unigram_shows_its_two_best_cuts_and_unknown_tokens_as_unknown(explained):
    found = explained(UNIGRAM, "ab北極")
    assert found(".paths dt") == ["next best -28.00", "best -27.50"]
    assert found(".best .text") == ["ab", "北", "極"]
    assert found(".best .missing .text") == ["北", "極"]
    assert found(".next b") == ["-1.00", "-2.00", "-12.50", "-12.50"]
    for part in ("#tokens", "#model"):
        assert found(f"{part} .unknown .text") == ["<unk>"]
        assert found(f"{part} .caption") == ["unknown 北極"]
        assert found(f"{part} small") == list(map(str, oracle(UNIGRAM).encode("ab北極").ids))


@pytest.mark.parametrize(
    ("file", "mark", "absent"), [(byte_level_file(), "Ġ", "▁"), (llama_file(), "▁", "Ġ")]
)
def test_runs_of_bytes_are_spelled_and_marks_have_a_legend(explained, file, mark, absent):
    found = explained(file, "a😅é")
    assert found("#tokens .caption") == found("#model .caption") == ["😅", "é"]
    assert mark in found(".legend .text") and absent not in found(".legend .text")


def test_one_of_a_thing_is_singular(explained):
    assert explained(byte_level_file(), "a")(".facts") == ["1 character · 1 byte · 1 token"]


def luminance(colour):
    levels = [int(level) / 255 for level in re.findall(r"\d+", colour)[:3]]
    return sum(w * level**2.2 for w, level in zip((0.2126, 0.7152, 0.0722), levels, strict=True))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_ranks_are_legible(browser, explained, scheme):
    set_screen(browser, 1200, scheme)
    assert explained(byte_level_file(), "abc")(".brick b") == ["4", "1"]
    for rank in browser.find_elements("css selector", ".brick b"):
        ground = rank.find_element("xpath", "..").value_of_css_property("background-color")
        dark, light = sorted(map(luminance, [ground, rank.value_of_css_property("color")]))
        assert (light + 0.05) / (dark + 0.05) > 5.5
        assert float(rank.value_of_css_property("font-size").removesuffix("px")) >= 13


@pytest.mark.parametrize("file", [byte_level_file(), WORD_PIECE, UNIGRAM])
def test_an_explanation_fits_a_phone(browser, explained, file):
    set_screen(browser, 360)
    assert explained(file, "abc" * 40 + " 😅北極 " + "שלום" * 20)(".word")
    assert not past_the_edge(browser, ".token, .piece, .word, .bricks, .paths .brick, .caption")


@pytest.mark.parametrize("file", [byte_level_file(), llama_file(), WORD_PIECE, UNIGRAM])
def test_the_page_of_a_long_text_draws_its_opening_and_counts_the_rest(explained, file):
    text = "ab " * 3_000
    found, ids = explained(file, text), oracle(file).encode(text).ids
    assert found("#tokens small") == list(map(str, ids[:1_000]))
    assert found("#tokens .more") == [f"and {len(ids) - 1_000:,} more tokens"]
    assert len(found("#model .tower")) == 1_000 and found("#model > .more")
    assert found("#text .quiet") == ["and 4,000 more characters"]
    short, long = (len(lodestar.explain(ours(file), text * n).to_html()) for n in (1, 2))
    assert long < short * 1.01


@pytest.mark.parametrize("options", [(), ("--ignore", "padding")])
def test_the_diff_page_has_the_tokens_of_the_everyday_text(diffed, options):
    first, second = byte_level_file(), a.with_added(byte_level_file(), "world")
    padded = second | {"padding": a.padding(12)}
    found = diffed(first, padded, *options)
    assert found("#everyday dd")[0] == "Hello,␣world!"
    for place, file in (2, first), (3, second if options else padded):
        ids = oracle(file).encode("Hello, world!").ids
        assert found(f"#everyday dd:nth-of-type({place}) small") == list(map(str, ids))
    assert "world" in found("#everyday .differs .text")
    assert found("h2").count("An everyday text that differs") == 1


def test_the_diff_page_says_which_side_fails_on_the_everyday_text(diffed):
    found = diffed(
        WORD_PIECE, a.with_model(WORD_PIECE, unk_token="?"), "--allow", "unk-not-in-vocab"
    )
    assert found("#everyday small") and found("#everyday dd")[2].startswith("fails: ")


def test_the_diff_page_skips_to_the_difference_in_a_long_witness(diffed):
    found = diffed(byte_level_file(), byte_level_file(truncation=a.truncation(2_000)))
    assert found("#witness .more")[0] == "after 1,980 tokens that A and B share"
    assert found("#witness .differs")


def test_the_diff_page_marks_the_tokens_that_differ(diffed):
    found = diffed(byte_level_file(), a.with_added(byte_level_file(), "<script>"))
    assert found(".verdict") == ["extends"]
    assert found("#witness .differs .text") == [*"<script>", "<script>"]
    assert "<script>" in found(".lines li")[0]


def test_the_diff_page_shows_every_space(browser, diffed):
    set_screen(browser, 360)
    found = diffed(byte_level_file(), a.with_added(byte_level_file(), " " * 24))
    assert f'"{"␣" * 24}"' in found(".quoted")
    assert found("#witness .token .text")[-1] == "␣" * 24
    assert not past_the_edge(browser, ".card, .token, code")


def test_the_diff_page_spells_runs_of_bytes(diffed):
    found = diffed(byte_level_file(), a.with_added(byte_level_file(), "😅"))
    assert found("#witness .caption") == ["😅"] and "Ġ" in found(".legend .text")


def test_the_diff_page_tells_an_inserted_token_from_an_unknown_one(diffed):
    file = a.with_model(byte_level_file(), unk_token="</s>")
    found = diffed(file, file | {"post_processor": template("A </s>", "A B")})
    assert (found("#witness .inserted .text"), found("#witness .unknown")) == (["</s>"], [])


def test_the_diff_page_shows_a_difference_in_decoding(diffed):
    found = diffed(hostile_file(), hostile_file() | {"decoder": {"type": "Fuse"}})
    assert found(".verdict") == ["different"]
    _, stage, first, second = found("#witness dd")
    assert stage.startswith("decoder")
    assert first != second


def test_the_diff_page_of_equal_files_has_no_witness(diffed):
    found = diffed(hostile_file(), hostile_file())
    assert (found(".verdict"), found("#witness")) == (["identical"], [])
