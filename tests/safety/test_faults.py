"""Threads, forks, Ctrl-C, a full disk and a failing hub: nothing hangs and nothing is lost."""

import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from random import Random

import pytest

import lodestar
from tests.support.capped import capped
from tests.support.documents import bpe, unigram
from tests.support.live import oracle_for
from tests.support.shapes import ROOT, as_bytes, shape, shape_path

TEXT = (ROOT / "oracle" / "text.txt").read_text(encoding="utf-8")[:6000]
BACKTRACKER = {"type": "Replace", "pattern": {"Regex": "e(?=r )"}, "content": "E"}
DOCUMENTS = {name: shape(name) for name in ("llama3", "bert", "t5")}
DOCUMENTS["mixed"] = shape("gpt2") | {"normalizer": BACKTRACKER}
NEAR_MISSES = unigram(vocab=[["?", 0], ["a", -1], ["a" * 16_383 + "b", -1]])


@pytest.mark.parametrize("name", DOCUMENTS)
def test_many_threads_use_one_tokenizer_and_its_pickle(name):
    tok, oracle = lodestar.load(as_bytes(DOCUMENTS[name])), oracle_for(DOCUMENTS[name])

    def agrees(start):
        text, ours = TEXT[start * 100 :], pickle.loads(pickle.dumps(tok)) if start == 5 else tok
        expected = oracle.encode(text)
        return (
            ours.encode(text).offsets == expected.offsets
            and ours.encode_flat([text])[0].tolist() == expected.ids
            and ours.decode(expected.ids) == oracle.decode(expected.ids)
        )

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(agrees, range(16)))


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("name", ["llama3", "mixed"])
def test_a_child_forked_while_another_thread_encodes_can_encode(name):
    tok, done = lodestar.load(as_bytes(DOCUMENTS[name])), threading.Event()

    def flat():
        return tok.encode_flat([TEXT] * 25, threads=2)[0].tobytes()

    def keep_encoding():
        while not done.is_set():
            flat()

    expected, busy = flat(), threading.Thread(target=keep_encoding)
    busy.start()
    try:
        assert [capped(flat) == expected for _ in range(3)] == [True] * 3
    finally:
        done.set()
        busy.join()


def test_the_interpreter_exits_cleanly_while_daemon_threads_are_in_the_kernel():
    script = f"""
import threading, time, lodestar
text = "the winter was over " * 500
calls = [lodestar.load(source).count for source in ("builtin:demo", {as_bytes(DOCUMENTS["mixed"])})]
calls.append(lambda text: lodestar.train.bpe([text], vocab_size=260))
def repeat(call):
    try:
        while True:
            call(text)
    except RuntimeError as error:  # Python closes its thread pools on the way out.
        if not str(error).startswith("cannot schedule new futures after"):
            raise
for call in calls:
    call(text)
for call in calls:
    threading.Thread(target=repeat, args=[call], daemon=True).start()
time.sleep(0.1)
"""
    done = subprocess.run([sys.executable], input=script.encode(), capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")


def interrupted(call):
    """What a call that would outlast its cap does when it gets Ctrl-C's handler run early on."""

    def run():
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        return call()

    return capped(run, cpu_seconds=3)


@pytest.mark.parametrize("method", ["encode", "count", "encode_flat"])
def test_ctrl_c_stops_a_long_call_of_the_kernel(method):
    """Each position is a near miss of the longest token allowed, so the whole takes a minute."""
    tok = lodestar.load(as_bytes(NEAR_MISSES))
    tok.encode_flat([])
    text = "a" * 2_000_000
    if method == "encode_flat":
        texts = [text[:100_000] + str(number) for number in range(40)]
        assert interrupted(lambda: tok.encode_flat(texts, threads=2)) == "KeyboardInterrupt: "
    else:
        assert interrupted(lambda: getattr(tok, method)(text)) == "KeyboardInterrupt: "


SEARCHES = [
    {"type": "FixedLength", "length": 3000},
    {"type": "Split", "pattern": {"Regex": "a{3000}b"}, "behavior": "Isolated", "invert": False},
]
MULTIPLIER = {"type": "Replace", "pattern": {"String": "a"}, "content": "a" * 1000}
SLOW = {
    "short text": (NEAR_MISSES | {"normalizer": MULTIPLIER}, 1000),
    "long prefix": (bpe(merges=[], continuing_subword_prefix="#" * 16_384), 5_000_000),
    "many searches": (
        unigram() | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": SEARCHES}},
        5_000_000,
    ),
}


@pytest.mark.parametrize(("document", "length"), SLOW.values(), ids=SLOW)
def test_ctrl_c_stops_work_that_is_long_for_its_text(document, length):
    tok = lodestar.load(as_bytes(document))
    tok.count("")
    assert interrupted(lambda: tok.count("a" * length)) == "KeyboardInterrupt: "


def prose():
    return TEXT.splitlines() * 5


def distinct_words():
    """So many that merging them outlasts the tenth of a second between the kernel's reports."""
    return Random(0).randbytes(3_000_000).hex(" ", 6).replace("00 ", "\n").splitlines()


TRAININGS = {
    "bpe": (lodestar.train.bpe, distinct_words, {"vocab_size": 10**6, "pattern": r"\S+"}),
    "unigram": (lodestar.train.unigram, prose, {"vocab_size": 600}),
    "mdl": (lodestar.train.mdl, prose, {}),
}


@pytest.mark.parametrize(("train", "corpus", "options"), TRAININGS.values(), ids=TRAININGS)
def test_ctrl_c_stops_training(train, corpus, options):
    """It comes at the learning loop's first report, which BPE makes from inside the kernel."""

    def press(stage, *_):
        if stage in ("merging", "pruning"):
            signal.raise_signal(signal.SIGINT)

    assert capped(lambda: train(corpus(), progress=press, **options)) == "KeyboardInterrupt: "


@pytest.mark.parametrize("name", ["tokenizer.json", "a.tiktoken", "folder"])
def test_a_full_disk_leaves_what_was_there(tmp_path, name):
    old, new = lodestar.load(shape_path("gpt2")), lodestar.load(shape_path("llama3"))
    method = "save_pretrained" if name == "folder" else "save"

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def save(path):
        return capped(lambda: getattr(new, method)(path, overwrite=True), file_bytes=1000)

    getattr(old, method)(tmp_path / name)
    before = files()
    assert "File too large" in save(tmp_path / name)
    assert "File too large" in save(tmp_path / f"new-{name}")
    assert files() == before


class FailingHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        code = self.path.split("/")[2]
        if code != "HangsUp":
            self.send_response({"GatedRepo": 403, "RepoNotFound": 404}[code])
            self.send_header("X-Error-Code", code)
            self.end_headers()

    def log_message(self, *_):
        pass


def test_the_command_says_in_one_line_why_a_hub_model_cannot_be_had(tmp_path):
    script = """
import sys
from lodestar.cli import main
for name in ("GatedRepo", "RepoNotFound", "HangsUp"):
    sys.argv[1:] = ["inspect", "org/" + name]
    try:
        main()
    except SystemExit as exit:
        print(exit.code)
"""
    with HTTPServer(("127.0.0.1", 0), FailingHub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        env |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
        command = [sys.executable, "-c", script]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
        server.shutdown()
    assert done.stdout.split() == ["2"] * 3
    causes = ["is gated", "no such model", "cannot be reached"]
    for line, cause in zip(done.stderr.splitlines(), causes, strict=True):
        assert cause in line
