"""The pages, in a real browser."""

import json

import pytest
from typer.testing import CliRunner

import lodestar
from lodestar.cli.application import build
from tests.support import audited as a
from tests.support.browser import browser  # noqa: F401
from tests.support.letters import byte_level_file, ours

HOSTILE = ["<script>document.title='run'</script>", '"><img/src=x/onerror=alert(1)>', "&lt;{{7*7}}"]


@pytest.fixture
def show(browser):  # noqa: F811
    """Open a page, check that it is inert, and give a function from a selector to texts."""

    def opened(path):
        browser.get(path.as_uri())
        assert not browser.find_elements("css selector", "script, img, link, [onerror], [src]")
        assert browser.title.startswith("lodestar")
        return lambda selector: [
            each.text for each in browser.find_elements("css selector", selector)
        ]

    return opened


def hostile_file():
    file = byte_level_file()
    for token in HOSTILE:
        file = a.with_added(file, token)
    return file


def test_tokens_stay_text_and_invisible_characters_show(tmp_path, show):
    text = "".join(HOSTILE) + " \u202e\0\n"
    page = lodestar.explain(ours(hostile_file()), text).to_html("</title><script>")
    (tmp_path / "page.html").write_bytes(page.encode())
    texts = show(tmp_path / "page.html")
    assert texts("#tokens .text")[:4] == [*HOSTILE, "␣"]
    assert texts("#text") == texts("#decoded") == ["".join(HOSTILE) + "␣\\u202e\\x00\\n"]
    assert texts("h1") == ["</title><script>"]


def diff_page(tmp_path, first, second):
    paths = [tmp_path / "<img src=a>.json", tmp_path / "b.json"]
    for path, file in zip(paths, (first, second), strict=True):
        path.write_text(json.dumps(file))
    arguments = ["diff", *map(str, paths), "--html", str(tmp_path / "page.html")]
    CliRunner().invoke(build(["diff"]), arguments, catch_exceptions=False)
    return tmp_path / "page.html"


def test_the_diff_page_marks_the_tokens_that_differ(tmp_path, show):
    texts = show(
        diff_page(tmp_path, byte_level_file(), a.with_added(byte_level_file(), "<script>"))
    )
    assert texts(".verdict") == ["extends"]
    assert texts("#witness .hue4 .text") == [*"<script>", "<script>"]
    assert "<script>" in texts(".lines li")[0]


def test_the_diff_page_shows_a_difference_in_decoding(tmp_path, show):
    texts = show(
        diff_page(tmp_path, hostile_file(), hostile_file() | {"decoder": {"type": "Fuse"}})
    )
    assert texts(".verdict") == ["different"]
    _, stage, first, second = texts("#witness dd")
    assert stage.startswith("decoder")
    assert first != second


def test_the_diff_page_of_equal_files_has_no_witness(tmp_path, show):
    texts = show(diff_page(tmp_path, hostile_file(), hostile_file()))
    assert (texts(".verdict"), texts("#witness")) == (["identical"], [])
