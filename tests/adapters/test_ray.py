"""One real Ray, on loopback, serves the whole module."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import lodestar
from tests.support.packs import contents
from tests.support.shapes import FIXTURES
from tests.support.training import lines

LLAMA = FIXTURES / "llama2.json"
OPTIONS = {"eot": True, "shard_tokens": 5000}


@pytest.fixture(scope="module")
def cluster():
    with lodestar.ray_cluster() as started:
        yield started


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus").mkdir()
    for at in range(9):
        (tmp_path / f"corpus/{at}.txt").write_bytes("".join(lines(40, at)).encode())
    (tmp_path / "corpus/z.jsonl").write_text(json.dumps({"text": "two\nlines"}))


def ray_processes():
    """All that Ray started from this process."""
    import ray

    started = ray._private.worker._global_node.all_processes.values()
    parents = [psutil.Process(info.process.pid) for infos in started for info in infos]
    return [process for parent in parents for process in (parent, *parent.children(recursive=True))]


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


def test_the_commands_join_a_cluster(cluster, tmp_path):
    import ray

    address = ray.get_runtime_context().gcs_address
    for arguments in (["pack", LLAMA, "-o", "there"], ["train", "bpe", "-n300", "-o", "t.json"]):
        command = [sys.executable, "-m", "lodestar", *arguments, "corpus", "--ray", address]
        run = subprocess.run(command, capture_output=True, text=True, timeout=200)
        assert (run.returncode, run.stderr) == (0, "")
    assert len(ray._private.state.jobs()) == 3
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
    with lodestar.ray_cluster() as same:
        assert list(same.map(abs, [-1, -2])) == [1, 2]
    assert list(cluster.map(abs, [-3])) == [3]


def test_a_trainer_that_counts_no_words_refuses_a_cluster(cluster):
    with pytest.raises(ValueError, match="one machine"):
        lodestar.train.mdl("corpus", cluster=cluster)


def test_the_local_ray_keeps_to_loopback_and_runs_no_reporting_server(cluster):
    hosts, commands = set(), []
    for process in ray_processes():
        try:
            commands.append(" ".join(process.cmdline()))
            sockets = process.net_connections("inet")
        except psutil.NoSuchProcess:
            continue
        hosts |= {end.ip for each in sockets for end in (each.laddr, each.raddr) if end}
    assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
    assert not any("dashboard.py" in command for command in commands)


def test_ray_is_not_started_if_its_reporting_server_cannot_be_left_out(monkeypatch):
    import ray

    started = []
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "init", lambda **options: started.append(options))
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    with pytest.raises(ConnectionError, match="cannot start Ray"), lodestar.ray_cluster():
        pass
    assert not started
