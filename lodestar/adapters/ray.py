"""Ray's workers as a `Cluster`.

Ray takes the settings that keep it to this machine from the environment, some of them when it is
imported. So a local Ray is started and driven by a process of its own, which runs `serve`.
"""

import hashlib
import json
import logging
import os
import pickle
import secrets
import subprocess
import sys
import tempfile
import threading
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from lodestar.corpus.cluster import Cluster, Item, Merged, Result
from lodestar.errors import MissingExtra, import_extra

_RETRIES = 5
# Results are taken in order, so others must be able to go on past a slow task.
_TASKS_FOR_A_CORE = 4
# The passes of a pack overlap.
_JOBS_KEPT = 3
_SECONDS_TO_STOP = 15
_LOCAL_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # On any system, this makes Ray take the loopback address instead of looking for a route out.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
LOCAL_OPTIONS = {
    "include_dashboard": False,
    "object_store_memory": 2**29,
    "num_gpus": 0,
    # Of a TPU that it detects, Ray asks the cloud's metadata service.
    "resources": {"TPU": 0},
}
# Where Ray's launcher describes a cluster, in the home folder. Without that file, Ray asks the
# metadata services of three clouds which of them it is on, even with usage reports off.
_CLUSTER_CONFIG = "ray_bootstrap_config.yaml"
_HOME_VARIABLES = ("HOME", "USERPROFILE")
# What those were for the user. A worker takes them back: storage clients find credentials there.
_REAL_HOME = "LODESTAR_REAL_HOME"

# In a worker: the jobs that it ran last, by their hashes, so that a tokenizer is compiled once.
_jobs: dict[str, Callable[..., Any]] = {}


@contextmanager
def ray_cluster(address: str | None = None, /) -> Iterator[Cluster]:
    """Ray's workers, to pass as `cluster=` to `pack` or a trainer.

    With an address, joins that cluster. Without one, uses the Ray that this process is connected
    to, or else starts one on the loopback address for the length of the block.
    """
    ray = import_extra("ray", "ray")
    if ray.is_initialized():
        if address is not None:
            raise ValueError("this process is connected to Ray already: leave the address out")
        yield RayCluster(RayDriver().call)
    elif address in ("", "local"):
        raise ValueError("to start a local Ray, give no address")
    elif address is None:
        with _local_driver() as call:
            yield RayCluster(call)
    else:
        driver = RayDriver()
        try:
            driver.connect(address)
            yield RayCluster(driver.call)
        finally:
            ray.shutdown()


class RayCluster:
    """Runs each item as a task. `call` calls a `RayDriver`, in this process or in another."""

    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def map(
        self, job: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Generator[Result, None, None]:
        key, waiting = uuid.uuid4().hex, 0
        steps = (job.job, job.merge) if isinstance(job, Merged) else (job,)
        self._call("begin", key, *map(_pickled, steps))
        try:
            for item in items:
                waiting += 1
                if self._call("submit", key, item):
                    waiting -= 1
                    yield self._call("result", key)
            for _ in range(waiting):
                yield self._call("result", key)
        finally:
            with suppress(ChildProcessError):
                self._call("end", key)

    def on_each_node(self, job: Callable[[], object], /) -> None:
        self._call("on_each_node", _pickled(job))


def _pickled(job: object) -> Any:
    return import_extra("ray", "ray").cloudpickle.dumps(job)


class _Submitted(NamedTuple):
    """A job, and its merge if it has one, each as its hash and its place in Ray's store."""

    steps: list[tuple[str, list[Any]]]
    window: int
    """How many tasks to keep under way."""
    items: deque[list[Any]]
    """The tasks of each item. The last of them gives its result."""


class RayDriver:
    """What is done in the process that is connected to Ray. Ray retries a dead worker's tasks."""

    def __init__(self) -> None:
        self._ray = import_extra("ray", "ray")
        self._task = self._ray.remote(max_retries=_RETRIES)(_run)
        self._check = self._ray.remote(max_retries=_RETRIES, num_cpus=0)(_run_check)
        self._jobs: dict[str, _Submitted] = {}

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self, method)(*arguments)
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, ValueError | OSError | MemoryError | MissingExtra):
                raise cause from None
            last_line = str(cause or error).strip().rpartition("\n")[2]
            raise ChildProcessError(
                f"Ray failed: {last_line} (Each node needs this version of lodestar installed.)"
            ) from error

    def connect(self, address: str) -> None:
        options = LOCAL_OPTIONS if address == "local" else {}
        try:
            self._ray.init(address, **options, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:  # Ray raises plain Exceptions.
            step = "start Ray" if address == "local" else f"join Ray at {address}"
            raise ConnectionError(f"cannot {step}: {error}") from error

    def begin(self, key: str, *steps: bytes) -> None:
        """Store a job, and its merge if it has one."""
        # Inside a list, Ray leaves the job in its store until a worker asks for it.
        stored = [(hashlib.sha256(step).hexdigest(), [self._ray.put(step)]) for step in steps]
        window = _TASKS_FOR_A_CORE * (int(self._ray.cluster_resources().get("CPU", 0)) + 1)
        self._jobs[key] = _Submitted(stored, window, deque())

    def submit(self, key: str, item: Any) -> bool:
        """Returns whether to take the oldest result: it is there, or enough are behind it."""
        (job, *merge), window, items = self._jobs[key]
        tasks = [self._task.remote(*job, member) for member in (item if merge else [item])]
        items.append(tasks + [self._task.remote(*step, *tasks) for step in merge])
        is_full = sum(map(len, items)) - len(items[0]) >= window
        return is_full or bool(self._ray.wait(items[0][-1:], timeout=0)[0])

    def result(self, key: str) -> Any:
        """The result of the job's oldest item."""
        return self._ray.get(self._jobs[key].items.popleft()[-1])

    def end(self, key: str) -> None:
        for tasks in self._jobs.pop(key).items:
            for task in tasks:
                self._ray.cancel(task)

    def on_each_node(self, job: bytes) -> None:
        """Softly, so that the task of a node that dies meanwhile is run elsewhere."""
        on_node = import_extra(
            "ray.util.scheduling_strategies", "ray"
        ).NodeAffinitySchedulingStrategy
        nodes = [node for node in self._ray.nodes() if node["Alive"] and "CPU" in node["Resources"]]
        tasks = [
            self._check.options(scheduling_strategy=on_node(node["NodeID"], soft=True)).remote(job)
            for node in nodes
        ]
        self._ray.get(tasks)


def _run(digest: str, stored: list[Any], *arguments: Any) -> Any:
    job = _jobs.pop(digest, None) or _loaded(import_extra("ray", "ray").get(stored[0]))
    _jobs[digest] = job
    if len(_jobs) > _JOBS_KEPT:
        del _jobs[next(iter(_jobs))]
    return job(*arguments)


def _run_check(job: bytes) -> None:
    try:
        _loaded(job)()
    except OSError as error:
        node = import_extra("ray.util", "ray").get_node_ip_address()
        raise type(error)(f"on Ray's node {node}, {error}") from None


def _loaded(job: bytes) -> Any:
    for name, value in json.loads(os.environ.pop(_REAL_HOME, "{}")).items():
        del os.environ[name]
        os.environ.update({} if value is None else {name: value})
    return pickle.loads(job)


def local_environment(home: str) -> dict[str, str]:
    """Under which a Ray, with `LOCAL_OPTIONS`, listens on loopback alone and calls no one."""
    Path(home, _CLUSTER_CONFIG).write_text("provider: {type: local}\n")
    settings = dict.fromkeys(_HOME_VARIABLES, home) | {
        _REAL_HOME: json.dumps({name: os.environ.get(name) for name in _HOME_VARIABLES}),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    token = {"RAY_AUTH_TOKEN": secrets.token_hex()}  # Ray would make one, and announce it.
    return token | os.environ | _LOCAL_ENVIRONMENT | settings


@contextmanager
def _local_driver() -> Iterator[Callable[..., Any]]:
    """The `call` of a driver that has started a Ray."""
    with tempfile.TemporaryDirectory() as home:
        driver = _DriverProcess(local_environment(home))
        try:
            driver.call("connect", "local")
            yield driver.call
        finally:
            driver.stop()


class _DriverProcess:
    """A `RayDriver` at the other end of two pipes. It stops Ray when its input ends."""

    def __init__(self, environment: dict[str, str]) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as ray; ray.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
        self._lock = threading.Lock()
        self._is_in_step = True

    def call(self, *request: Any) -> Any:
        data = pickle.dumps(request)
        with self._lock:
            if not self._is_in_step:
                raise ChildProcessError("this local Ray was interrupted. Start another")
            self._is_in_step = False
            try:
                self._process.stdin.write(data)
                self._process.stdin.flush()
                answer, error = pickle.load(self._process.stdout)
            except (BrokenPipeError, EOFError):
                raise ChildProcessError("Ray failed: the process that drives it ended") from None
            self._is_in_step = True
        if error:
            raise error
        return answer

    def stop(self) -> None:
        if not self._is_in_step:
            self._process.terminate()
        try:
            self._process.communicate(timeout=_SECONDS_TO_STOP)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def serve() -> None:
    """The driver's process: answer each request on stdin."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    driver = RayDriver()
    with suppress(EOFError, BrokenPipeError):
        while request := pickle.load(sys.stdin.buffer):
            try:
                reply: tuple[Any, Exception | None] = driver.call(*request), None
            except Exception as error:
                reply = None, error
            pickle.dump(reply, answers)
            answers.flush()
