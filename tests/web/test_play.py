"""The playground, in a real browser."""

import threading
from urllib.parse import urlsplit

import flask
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from lodestar.web.play.app import HOST, MAX_CHARACTERS, serve
from tests.support import audited as a
from tests.support.browser import past_the_edge, set_screen, texts
from tests.support.letters import BYTE_LEVEL, byte_level_file, llama_file, oracle, ours
from tests.support.live import around

BYTES = byte_level_file(pre_tokenizer=BYTE_LEVEL | {"use_regex": False})
MERGING = a.with_model(
    a.with_tokens(BYTES, more=[".Ċ", "ĉr", "ðŁ"]), merges=[[".", "Ċ"], ["ĉ", "r"], ["ð", "Ł"]]
)
FILES = {"models/bytes/tokenizer.json": BYTES, "org/merging": MERGING, "./llama": llama_file()}
HELD = "held"


class Playground:
    """A server in this process. It holds a request for the text HELD until `go_on` is set."""

    def __init__(self, files):
        self.server = serve({name: ours(file) for name, file in files.items()}, 0)
        self.server.app.before_request(self._hold)
        self.url = f"http://{HOST}:{self.server.port}/"
        self.holding, self.go_on = threading.Event(), threading.Event()

    def _hold(self):
        if flask.request.is_json and flask.request.json["text"] == HELD:
            self.holding.set()
            self.go_on.wait()

    def __enter__(self):
        self._thread = threading.Thread(target=self.server.serve_forever, args=[0.01])
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.go_on.set()
        self.server.shutdown()
        self._thread.join()


@pytest.fixture
def playground():
    with Playground(FILES) as running:
        yield running


@pytest.fixture
def page(browser, playground):
    browser.get(playground.url)
    yield browser
    browser.execute_script("sessionStorage.clear()")


def until(page, condition):
    return WebDriverWait(page, 60, 0.02).until(lambda _: condition())


def found(page, selector):
    """The texts of what matches, once the page has caught up."""
    results = page.find_element("id", "results")
    until(page, lambda: results.get_attribute("aria-busy") == "false")
    return texts(page, selector)


def press(page, *keys, holding=None):
    actions = ActionChains(page)
    if holding:
        actions.key_down(holding).send_keys(*keys).key_up(holding).perform()
    else:
        actions.send_keys(*keys).perform()


def put(page, text):
    script = """const box = document.getElementById("text");
        box.value = arguments[0];
        box.dispatchEvent(new Event("input", {bubbles: true}))"""
    page.execute_script(script, text)


def paste(page, text):
    """Through the browser's own clipboard, which a copy event fills."""
    script = """addEventListener("copy", event => {
        event.clipboardData.setData("text/plain", arguments[0]);
        event.preventDefault();
    }, {once: true})"""
    page.execute_script(script, text)
    press(page, "c", "v", holding=Keys.CONTROL)


def assert_shows(page, text):
    """Every side has the oracle's ids and count for this text."""
    for column, file in enumerate(FILES.values(), 1):
        ids = oracle(file).encode(text).ids
        assert found(page, f".side:nth-child({column}) small") == list(map(str, ids))
        assert found(page, f".counts > :nth-child({column}) .count b") == [str(len(ids))]


def test_typing_shows_the_oracles_ids_and_the_switches_work(page):
    put(page, "")
    press(page, "ab stär")
    assert_shows(page, "ab stär")
    assert found(page, ".inserted .text") == ["<s>"] and not found(page, ".stages")
    for switch in ("ids", "stages", "add_special_tokens"):
        page.find_element("id", switch).click()
    assert "▁ab▁stär" in found(page, ".stages .piece")
    assert not found(page, ".token small, .inserted")
    loaded = page.execute_script("return performance.getEntriesByType('resource').map(r => r.name)")
    assert {urlsplit(name).netloc for name in loaded} == {urlsplit(page.current_url).netloc}


def test_markup_stays_text(page):
    page.find_element("id", "stages").click()
    put(page, '<img>"&lt;')
    assert "".join(found(page, ".side:first-child .token .text")) == '<img>"&lt;'
    assert '▁<img>"&lt;' in found(page, ".stages .piece")
    assert not page.find_elements("tag name", "img")


def test_each_place_shows_and_marks_every_token_that_covers_it(page):
    put(page, "a.\n\tr😅")
    assert found(page, "tbody th") == [r".\n", r"\tr", "😅"]
    merged = [r".\n", r"\tr", r"\xF0\x9F", r"\x98", r"\x85"]
    assert found(page, "td:nth-child(3) .token .text") == merged
    assert found(page, ".side:nth-child(2) .differs .text") == merged
    assert found(page, "tr:first-child td:nth-child(2) .token .text") == [".", r"\n"]
    assert found(page, ".passage:last-child .caption").count("😅") == len(FILES)
    assert found(page, ".verdict") == ["cut differently in 3 places"]


def test_counts_stand_side_by_side_above_the_tokens_and_the_fewest_is_marked(page):
    put(page, ".\n")
    assert [name.split()[0] for name in found(page, ".counts h2")] == ["bytes", "merging", "llama"]
    assert found(page, ".count") == ["2 tokens +1", "1 token fewest", "4 tokens +3"]
    assert {"Ġ", "▁"} <= set(found(page, ".legend .text"))
    for width in (1200, 375):
        set_screen(page, width)
        cards = [each.rect for each in page.find_elements("css selector", ".counts section")]
        (top,) = {card["y"] for card in cards}
        assert top < page.find_element("id", "tokens").rect["y"]


def test_a_count_that_is_low_because_text_is_lost_says_so(browser):
    with Playground({"words": around(), "bytes": BYTES}) as running:
        browser.get(running.url)
        assert found(browser, ".fewest .count") == ["1 token fewest, but loses text"]
        assert found(browser, ".counts .lost") == ["1 unknown"]


def test_each_line_starts_level_on_every_side(page):
    put(page, "abc abc\nx\n\ny")
    assert found(page, ".passage:last-child .token .text") == ["y", "y", "<0x79>"]
    rows = page.find_elements("css selector", "#tokens .passage")
    assert len(rows) == 3
    assert len({each.rect["y"] for each in rows[-1].find_elements("class name", "token")}) == 1


def test_everything_fits_a_phone(page):
    set_screen(page, 360)
    put(page, "a.\n\tr😅 北極星 " + "שלום" * 20)
    assert until(page, lambda: found(page, "tr:first-child .label")) == [
        "bytes",
        "merging",
        "llama",
    ]
    assert found(page, "thead th") == ["Where they differ"]
    assert not past_the_edge(page, "main *")


def test_pasted_line_ends_are_kept_through_edits_undo_and_reload(page):
    press(page, "a", holding=Keys.CONTROL)
    paste(page, "a\r\nb\nc\rd")
    assert_shows(page, "a\r\nb\nc\rd")
    assert found(page, "#returns")
    press(page, Keys.LEFT, Keys.BACKSPACE)
    assert_shows(page, "a\r\nb\ncd")
    press(page, "z", holding=Keys.CONTROL)
    assert_shows(page, "a\r\nb\nc\rd")
    press(page, Keys.HOME, holding=Keys.CONTROL)
    press(page, Keys.RIGHT, Keys.ENTER)
    assert_shows(page, "a\n\r\nb\nc\rd")
    page.refresh()
    assert_shows(page, "a\n\r\nb\nc\rd")
    page.find_element("id", "plain").click()
    assert_shows(page, "a\n\nb\nc\nd")
    assert not found(page, "#returns")
    press(page, "a", holding=Keys.CONTROL)
    paste(page, "a\r\n\r\nb\r\nc\r\nd")
    assert_shows(page, "a\r\n\r\nb\r\nc\r\nd")


def test_line_ends_survive_a_cut_and_a_paste(page):
    put(page, "")
    paste(page, "a\r\nb\n")
    press(page, "a", "x", "v", "v", holding=Keys.CONTROL)
    assert_shows(page, "a\r\nb\n" * 2)


def test_tab_types_a_tab_and_the_keyboard_can_still_leave(page):
    put(page, "a")
    press(page, Keys.TAB, "b", Keys.ESCAPE, Keys.TAB)
    assert page.switch_to.active_element.get_attribute("id") == "ids"
    press(page, Keys.TAB, holding=Keys.SHIFT)
    press(page, Keys.TAB)
    press(page, Keys.TAB, holding=Keys.SHIFT)
    assert page.switch_to.active_element.get_attribute("id") != "text"
    assert_shows(page, "a\tb\t")


def test_the_box_grows_and_a_reload_keeps_the_text_and_the_switches(page):
    put(page, "a\n" * 8)
    page.find_element("id", "stages").click()
    for _ in range(2):
        box = page.find_element("id", "text")
        assert box.get_property("scrollHeight") <= box.get_property("clientHeight")
        assert_shows(page, "a\n" * 8)
        assert found(page, ".stages")
        page.refresh()


def test_old_counts_fade_while_the_server_works_and_newer_text_does_not_wait(page, playground):
    assert found(page, ".count")
    put(page, HELD)
    results = page.find_element("id", "results")
    until(page, lambda: float(results.value_of_css_property("opacity")) < 0.5)
    assert page.find_element("id", "busy").is_displayed() and playground.holding.wait(60)
    put(page, "ab")
    assert_shows(page, "ab")
    assert not found(page, "#problem") and not page.find_element("id", "busy").is_displayed()


def test_a_stale_request_is_dropped(page, playground):
    assert found(page, ".count")
    script = """const real = fetch;
        window.signals = [];
        window.fetch = (url, options) => (signals.push(options.signal), real(url, options))"""
    page.execute_script(script)
    put(page, HELD)
    assert playground.holding.wait(60)
    put(page, "ab")
    assert_shows(page, "ab")
    assert page.execute_script("return signals.map(each => each.aborted)") == [True, False]


def test_a_server_that_hangs_is_given_up_on_and_can_be_tried_again(page, playground):
    assert found(page, ".count")
    set_patience = "document.getElementById('results').dataset.patience = arguments[0]"
    page.execute_script(set_patience, 0.01)
    put(page, HELD)
    assert "gave no answer" in found(page, "#problem")[0] and not found(page, ".count")
    playground.go_on.set()
    page.execute_script(set_patience, 60)
    page.find_element("id", "retry").click()
    assert_shows(page, HELD)


def test_a_server_that_has_stopped_leaves_no_counts(browser):
    with Playground(FILES) as running:
        browser.get(running.url)
        assert found(browser, ".count")
    put(browser, "a")
    assert "cannot be reached" in found(browser, "#problem")[0] and not found(browser, ".count")
    browser.execute_script("sessionStorage.clear()")


def test_a_text_past_the_limit_gets_a_message(page):
    put(page, "a " * (MAX_CHARACTERS // 2 + 1))
    assert "100,000 characters" in found(page, "#problem")[0] and not found(page, ".count")
    put(page, "a")
    assert not found(page, "#problem")
