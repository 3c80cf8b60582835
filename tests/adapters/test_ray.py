"""One real Ray, on loopback, serves the whole module."""

import json
import os
import secrets
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

import lodestar
from tests.support.packs import contents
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
def cluster(proxy):
    with pytest.MonkeyPatch.context() as patch:
        # A local Ray has a token of its own, and other processes are to join this one.
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        with lodestar.ray_cluster() as started:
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
    return [process for driver in drivers for process in (driver, *driver.children(recursive=True))]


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

    def _killing_after_one(self, items):
        yield next(items)
        deadline = time.monotonic() + 120
        while not (self.marker.exists() and self.marker.read_text()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        self.killed = int(self.marker.read_text())
        os.kill(self.killed, signal.SIGKILL)
        yield from items


def test_a_pack_has_the_same_bytes_though_a_worker_is_killed(cluster, tmp_path):
    killing = Killing(cluster, tmp_path / "victim")
    lodestar.pack(LLAMA, "corpus", "here", **OPTIONS)
    lodestar.pack(LLAMA, "corpus", "there", cluster=killing, **OPTIONS)
    assert killing.killed
    assert contents("there") == contents("here")


def test_word_counts_have_the_same_bytes_though_a_worker_is_killed(cluster, tmp_path):
    killing = Killing(cluster, tmp_path / "victim")
    counts = lodestar.train.count_words("corpus", cluster=killing)
    assert killing.killed
    assert counts.to_bytes() == lodestar.train.count_words("corpus").to_bytes()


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
    hosts = set()
    for process in ray_processes():
        with suppress(psutil.NoSuchProcess):
            sockets = process.net_connections("inet")
            hosts |= {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
    assert select.select([proxy], [], [], 0)[0] == []
