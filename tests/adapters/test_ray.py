"""Real Rays and a real S3 server, on loopback. One local Ray serves all the tests but the first."""

import io
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import lodestar
from lodestar.corpus import sources
from lodestar.corpus.parts import plan
from lodestar.train import corpus as training_corpus
from tests.support import nodes
from tests.support.corpora import jsonl
from tests.support.packs import contents, rows
from tests.support.s3 import KEY, SECRET, bucket, s3  # noqa: F401
from tests.support.shapes import FIXTURES
from tests.support.training import lines

LLAMA = FIXTURES / "llama2.json"
OPTIONS = {"shard_tokens": 5000}


@pytest.fixture(scope="module")
def proxy():
    """Where any HTTP request of Ray's would go, instead of to its host."""
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.MonkeyPatch.context() as patch:
        for name in "http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY":
            patch.setenv(name, f"http://127.0.0.1:{server.getsockname()[1]}")
        for name in "no_proxy", "NO_PROXY":
            patch.setenv(name, "127.0.0.1,localhost")
        yield server


@pytest.fixture(scope="module")
def cluster(proxy, s3, tmp_path_factory):  # noqa: F811
    """The keys to the storage are only in the user's home folder, and Ray's is another."""
    home = tmp_path_factory.mktemp("home")
    (home / ".aws").mkdir()
    keys = f"[default]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}\n"
    (home / ".aws/credentials").write_text(keys)
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        for name, value in (nodes.joinable_settings() | {"HOME": str(home)}).items():
            patch.setenv(name, value)
        with pytest.MonkeyPatch.context() as keyless:
            keyless.delenv("AWS_ACCESS_KEY_ID")
            keyless.delenv("AWS_SECRET_ACCESS_KEY")
            started = stack.enter_context(lodestar.ray_cluster())
        yield started
        processes = ray_processes()
    _, alive = psutil.wait_procs(processes, timeout=30)
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus").mkdir()
    for at in range(9):
        (tmp_path / f"corpus/{at}.txt").write_bytes("".join(lines(40, at)).encode())
    (tmp_path / "corpus/z.jsonl").write_text(json.dumps({"text": "two\nlines"}))


def ray_processes():
    """The driver of the local Ray, and all that it started."""
    drivers = [p for p in psutil.Process().children() if "adapters.ray" in " ".join(p.cmdline())]
    return [process for driver in drivers for process in nodes.family(driver)]


def run_beside(cluster, *arguments):
    """Run Python with the cluster's address as its last argument, and on loopback alone."""
    import ray

    (address,) = cluster.map(lambda _: ray.get_runtime_context().gcs_address, [None])
    environment = os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    command = [sys.executable, *arguments, address]
    run = subprocess.run(command, capture_output=True, text=True, timeout=200, env=environment)
    assert (run.returncode, run.stderr) == (0, "")


def fatal(job, marker):
    """The job, but the first worker to start on it writes its pid to `marker` and hangs."""

    def run(item):
        try:
            with marker.open("x") as file:
                file.write(str(os.getpid()))
        except FileExistsError:
            return job(item)
        return time.sleep(600)

    return run


class Killing:
    """The cluster, with one worker killed in the middle of a task."""

    def __init__(self, cluster, marker):
        self.cluster, self.marker, self.killed = cluster, marker, None

    def map(self, job, items):
        return self.cluster.map(fatal(job, self.marker), self._killing_after_one(iter(items)))

    def on_each_node(self, job):
        self.cluster.on_each_node(job)

    def _killing_after_one(self, items):
        yield next(items)
        deadline = time.monotonic() + 120
        while not (self.marker.exists() and self.marker.read_text()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        self.killed = int(self.marker.read_text())
        os.kill(self.killed, signal.SIGKILL)
        yield from items


def test_a_pack_has_the_same_bytes_though_a_node_is_killed(proxy):
    Path("large.txt").write_text("".join(lines(4000)) * 100)
    options = {"documents": "lines", "shard_tokens": 3 * 10**6, "shuffle": 1}
    with nodes.several_nodes(3) as several:
        assert nodes.hosts_of(nodes.family(several.host)) == {"127.0.0.1"}
        nodes.pack_and_kill(several, LLAMA, "large.txt", "there", **options)
    lodestar.pack(LLAMA, "large.txt", "here", **options)
    assert contents("there") == contents("here")
    assert select.select([proxy], [], [], 0)[0] == []


def test_workers_read_and_write_s3_with_the_users_keys(cluster, s3, bucket):  # noqa: F811
    for name, data in contents("corpus").items():
        s3.write(f"{bucket}/corpus/{name}", data)
    options = OPTIONS | {"documents": "lines", "shuffle": 1, "validation": 0.1, "temperature": 2}
    here = lodestar.pack(LLAMA, "corpus", "here", **options)
    there = lodestar.pack(LLAMA, f"{bucket}/corpus", f"{bucket}/out", cluster=cluster, **options)
    assert s3.contents(f"{bucket}/out") == {k: v for k, v in contents("here").items() if v}
    assert rows(there) == rows(here)


@pytest.mark.parametrize(
    ("corpus_at", "output_at", "named"),
    [
        ("/proc/self/cwd/corpus", "out", r"corpus/0\.txt"),
        ("corpus", "/proc/self/cwd/out", "the output folder"),
    ],
)
def test_a_path_that_the_nodes_do_not_share_is_named(cluster, corpus_at, output_at, named):
    """That link leads each process to its own current folder."""
    said = f"a worker does not find .*{named}.*share"
    unchecked = SimpleNamespace(map=cluster.map, on_each_node=lambda job: None)
    with pytest.raises(OSError, match=said):  # as by a node that joins later
        lodestar.pack(LLAMA, corpus_at, output_at, cluster=unchecked)
    assert contents("out") == {}
    with pytest.warns(UserWarning, match=f"this process reads .* node 127.0.0.1, {said}"):
        lodestar.pack(LLAMA, corpus_at, output_at, cluster=cluster, shuffle=1)
    lodestar.pack(LLAMA, "corpus", "here", shuffle=1)
    assert contents("out") == contents("here")


@pytest.mark.parametrize("form", [iter, lambda texts: io.BytesIO("".join(texts).encode())])
def test_streams_and_objects_need_no_shared_path_and_outlive_a_worker(cluster, tmp_path, form):
    killing, texts = Killing(cluster, tmp_path / "victim"), lines(200)
    lodestar.pack(LLAMA, form(texts), "here", **OPTIONS)
    lodestar.pack(LLAMA, form(texts), "/proc/self/cwd/there", cluster=killing, **OPTIONS)
    assert killing.killed
    assert contents("there") == contents("here")


def test_word_counts_have_the_same_bytes_though_a_worker_is_killed(cluster, tmp_path):
    killing = Killing(cluster, tmp_path / "victim")
    counts = lodestar.train.count_words("corpus", cluster=killing)
    assert killing.killed
    assert counts.to_bytes() == lodestar.train.count_words("corpus").to_bytes()


def test_workers_read_and_merge_what_they_count(cluster, s3, bucket, monkeypatch):  # noqa: F811
    monkeypatch.setattr(training_corpus, "plan", partial(plan, size=4000))
    good, url = jsonl(lines(300)), f"{bucket}/a.jsonl"
    s3.write(url, data := (good + b"{\n") * 4)
    Path("a.jsonl").write_bytes(data)
    count = partial(lodestar.train.count_words, skip_bad=True)
    with pytest.warns(match="skipped 4 bad records. The first: .*a.jsonl, line 301"):
        assert count(url, cluster=cluster) == count("a.jsonl")
    with pytest.raises(ValueError, match=r"a\.jsonl, line 301"):
        lodestar.train.count_words(url, cluster=cluster)


def test_workers_look_into_a_large_folder(cluster, monkeypatch):
    expected = sources.sources_of("corpus")
    monkeypatch.setattr(sources, "_FILES_FOR_A_TASK", 4)
    monkeypatch.delattr(sources, "_head")
    assert sources.sources_of("corpus", cluster=cluster) == expected


def test_the_commands_join_a_cluster(cluster):
    for arguments in (["pack", LLAMA, "-o", "there"], ["train", "bpe", "-n300", "-o", "t.json"]):
        run_beside(cluster, "-m", "lodestar", *arguments, "corpus", "--ray")
    lodestar.pack(LLAMA, "corpus", "here")
    assert contents("there") == contents("here")
    trained = lodestar.train.bpe("corpus", vocab_size=300)
    assert lodestar.load("t.json").to_str() == trained.to_str()


def test_a_workers_error_arrives_as_it_was_raised(cluster):
    with pytest.raises(ValueError, match=r"^invalid literal"):
        list(cluster.map(int, ["1", "x"]))
    with pytest.raises(OSError, match=r"^Ray failed: No module named 'absent_on_this_node'"):
        list(cluster.map(__import__, ["absent_on_this_node"]))


def test_a_ray_that_is_running_is_used_and_left_running(cluster):
    program = """
import sys, lodestar, ray
ray.init(sys.argv[1], logging_level="ERROR")
with lodestar.ray_cluster() as same:
    assert list(same.map(abs, [-1, -2])) == [1, 2]
assert ray.is_initialized()
"""
    run_beside(cluster, "-W", "ignore", "-c", program)


def test_a_trainer_that_counts_no_words_refuses_a_cluster(cluster):
    with pytest.raises(ValueError, match="one machine"):
        lodestar.train.mdl("corpus", cluster=cluster)


def test_the_local_ray_keeps_to_loopback_and_asks_no_one(cluster, proxy):
    assert nodes.hosts_of(ray_processes()) == {"127.0.0.1"}
    assert select.select([proxy], [], [], 0)[0] == []
