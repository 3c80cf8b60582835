import json
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest
from selenium.webdriver.support.wait import WebDriverWait

import lodestar
from lodestar.formats.refusals import WAIVABLE
from lodestar.web.play.app import MAX_CHARACTERS, MAX_REQUEST_BYTES, create_app
from lodestar.web.play.comparing import mark_differences, sides_of
from tests.support.browser import browser  # noqa: F401
from tests.support.live import around
from tests.support.packs import oracle_rows
from tests.support.shapes import FIXTURES

MODELS = [str(FIXTURES / f"{name}.json") for name in ("gpt2", "llama2")]
COMMAND = [sys.executable, "-m", "lodestar", "play", *MODELS]


def pieces(*tokens):
    vocab = {token: at for at, token in enumerate(tokens)}
    model = {"type": "WordPiece", "vocab": vocab, "unk_token": tokens[0]}
    model |= {"continuing_subword_prefix": "", "max_input_chars_per_word": 100}
    return lodestar.loads(json.dumps(around(model, pre_tokenizer={"type": "WhitespaceSplit"})))


def post(tokenizers, text, **request):
    client = create_app(dict(zip("AB", tokenizers, strict=False))).test_client()
    return client.post("/tokens", json={"text": text, **request})


def test_only_the_places_that_are_cut_differently_are_marked():
    sides = sides_of({"A": pieces("ab", "c", "x"), "B": pieces("a", "bc", "x")}, "x abc x abc")
    places = mark_differences(sides, "x abc x abc")
    assert [(place.start, place.end) for place in places] == [(2, 5), (8, 11)]
    assert [[token.shown for token in side] for side in places[0].tokens] == [
        ["ab", "c"],
        ["a", "bc"],
    ]
    assert [token.differs for token in sides[0].tokens] == [False, True, True] * 2


@pytest.mark.parametrize(
    ("other", "verdict"),
    [
        (("a", "b"), "same ids"),
        (("b", "a"), "same cuts, other ids"),
        (("ab",), "cut differently in 1 place<"),
    ],
)
def test_the_verdict(other, verdict):
    assert verdict in post([pieces("a", "b"), pieces(*other)], "ab").text


def test_a_tokenizer_that_fails_does_not_hide_the_others():
    model = {"type": "Unigram", "vocab": [["b", -1.0]], "unk_id": None}
    failing = lodestar.loads(json.dumps(around(model)), allow=WAIVABLE)
    page = post([failing, pieces("a")], "a", stages=True).text
    assert 'class="lost"' in page and "<b>1</b> token" in page


def test_the_longest_text_is_counted_in_full_whatever_truncation_is_saved():
    page = post([pieces("a").with_truncation(5)], "a " * (MAX_CHARACTERS // 2), stages=True).text
    assert "<b>50,000</b> tokens" in page and "and 47,000 more" in page


def test_bad_requests_get_plain_words():
    client = create_app({"A": pieces("a")}).test_client()
    for request, status, words in [
        ({"json": {"text": "a" * (MAX_CHARACTERS + 1)}}, 413, "100,000 characters"),
        ({"json": {"text": "", "x": "a" * MAX_REQUEST_BYTES}}, 413, "100,000 characters"),
        ({"json": {"text": "\ud800"}}, 400, "unpaired surrogate"),
        ({"json": ["a"]}, 400, "JSON object"),
        ({"data": '{"text": "a"}', "content_type": "text/plain"}, 415, "application/json"),
        ({"json": {"text": "a"}, "headers": {"Host": "other.example"}}, 400, "not trusted"),
    ]:
        response = client.post("/tokens", **request)
        assert (response.status_code, response.mimetype) == (status, "text/plain")
        assert words in response.text
    assert client.get("/", headers={"Host": "other.example"}).status_code == 400
    assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]


@pytest.fixture(scope="module")
def server():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(COMMAND, **pipes) as process:
        try:
            process.url = process.stdout.readline().strip()
            yield process
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()


def test_it_listens_on_loopback_and_names_a_port_that_is_taken(server):
    port = urlsplit(server.url).port
    sockets = psutil.Process(server.pid).net_connections()
    assert [tuple(each.laddr) for each in sockets if not each.raddr] == [("127.0.0.1", port)]
    second = subprocess.run([*COMMAND, f"--port={port}"], capture_output=True, timeout=60)
    assert second.returncode == 2 and b"in use" in second.stderr


@pytest.fixture
def page(browser, server):  # noqa: F811
    browser.get(server.url)
    return browser


def found(page, selector):
    """The text of what is visible and matches, once the page has caught up."""
    results = page.find_element("id", "results")
    WebDriverWait(page, 60, 0.05).until(lambda _: results.get_attribute("aria-busy") == "false")
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter(each => each.checkVisibility()).map(each => each.textContent)"""
    return page.execute_script(script, selector)


def type_anew(page, text):
    box = page.find_element("id", "text")
    box.clear()
    box.send_keys(text)


def test_typing_shows_the_oracles_ids_and_the_switches_work(page):
    type_anew(page, "the north stär")
    for column, model in enumerate(MODELS, 1):
        (ids,) = oracle_rows(model, ["the north stär"])
        assert found(page, f".side:nth-child({column}) .token small") == list(map(str, ids))
        assert found(page, f".side:nth-child({column}) .count b") == [str(len(ids))]
    assert found(page, ".inserted .text") == ["<s>"] and not found(page, ".stages")
    for switch in ("ids", "stages", "add_special_tokens"):
        page.find_element("id", switch).click()
    assert "▁the▁north▁stär" in found(page, ".stages .piece")
    assert not found(page, ".token small, .inserted")
    loaded = page.execute_script("return performance.getEntriesByType('resource').map(r => r.name)")
    assert {urlsplit(name).netloc for name in loaded} == {urlsplit(page.current_url).netloc}


def test_markup_stays_text(page):
    page.find_element("id", "stages").click()
    type_anew(page, '<img>"&lt;')
    assert "".join(found(page, ".side:first-child .token .text")) == '<img>"&lt;'
    assert '▁<img>"&lt;' in found(page, ".stages .piece")
    assert not page.find_elements("tag name", "img")


def test_a_text_past_the_limit_gets_a_message(page):
    script = """const box = document.getElementById("text");
        box.value = "a ".repeat(arguments[0]);
        box.dispatchEvent(new Event("input", {bubbles: true}))"""
    page.execute_script(script, MAX_CHARACTERS)
    assert "100,000 characters" in found(page, "#problem")[0]
    type_anew(page, "a")
    assert not found(page, "#problem")
