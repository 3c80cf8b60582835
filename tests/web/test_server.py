"""The playground's server, with no browser."""

import json
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest

import lodestar
from lodestar.formats.refusals import WAIVABLE
from lodestar.web.play.app import MAX_CHARACTERS, MAX_REQUEST_BYTES, create_app
from lodestar.web.rendering import short_names
from tests.support.live import around

COMMAND = [sys.executable, "-m", "lodestar", "play", "builtin:demo"]


def pieces(*tokens):
    vocab = {token: at for at, token in enumerate(tokens)}
    model = {"type": "WordPiece", "vocab": vocab, "unk_token": tokens[0]}
    model |= {"continuing_subword_prefix": "", "max_input_chars_per_word": 100}
    return lodestar.loads(json.dumps(around(model, pre_tokenizer={"type": "WhitespaceSplit"})))


def post(tokenizers, text, **request):
    client = create_app(dict(zip("AB", tokenizers, strict=False))).test_client()
    return client.post("/tokens", json={"text": text, **request})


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
    assert "<b>50,000</b> tokens" in page and "and 47,000 more tokens" in page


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


@pytest.mark.parametrize(
    "names",
    [
        {"org/gpt2": "gpt2", "../models/llama/": "llama", "builtin:demo": "builtin:demo"},
        {"x/old/tokenizer.json": "old", "x/new/tokenizer.json": "new"},
        {"x/a/final": "a/final", "x/b/final": "b/final"},
        {"x/a/tokenizer.json": "tokenizer.json", "x/a/tokenizer.model": "tokenizer.model"},
        {"./a": "./a", "a": "a", ".": "."},
    ],
)
def test_a_name_is_as_short_as_tells_it_apart(names):
    assert short_names(list(names)) == list(names.values())
