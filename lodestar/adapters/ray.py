"""Ray's workers as a `Cluster`. The caller reads and writes, so workers need no shared disk."""

import logging
import os
import pickle
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from lodestar.corpus.cluster import Cluster, Item, Result, in_order
from lodestar.errors import import_extra

_RETRIES = 5
# The caller holds a batch or a result for each task under way.
_MOST_TASKS = 32
_LOCAL_STORE_BYTES = 2**29
_LOCAL_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # On any system, this makes Ray take the loopback address instead of looking for a route out.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}

# In a worker: the job that it ran last, by key, so that a tokenizer is compiled once.
_jobs: dict[str, Callable[[Any], Any]] = {}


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
        yield RayCluster(ray)
        return
    if address in ("", "local"):
        raise ValueError("to start a local Ray, give no address")
    with ExitStack() as stack:
        try:
            options = {"address": address} if address else stack.enter_context(_private())
            stack.callback(ray.shutdown)
            ray.init(**options, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:  # Ray raises plain Exceptions, and may rename its internals.
            step = f"join Ray at {address}" if address else "start Ray"
            raise ConnectionError(f"cannot {step}: {error}") from error
        yield RayCluster(ray)


@contextmanager
def _private() -> Iterator[dict[str, Any]]:
    """The settings and options of a Ray that listens on loopback alone and calls no one."""
    from ray._private.accelerators import get_all_accelerator_resource_names

    with (
        mock.patch.dict(os.environ, _LOCAL_ENVIRONMENT),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # This server asks a cloud's metadata service even with reporting and the dashboard off.
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield {
            "address": "local",
            "_node_ip_address": "127.0.0.1",
            "include_dashboard": False,
            "object_store_memory": _LOCAL_STORE_BYTES,
            # Stating that there are no accelerators skips their detection, which can ask it too.
            "num_gpus": 0,
            "resources": dict.fromkeys(get_all_accelerator_resource_names() - {"GPU"}, 0),
        }


class RayCluster:
    """Runs each item as a task, which Ray runs again elsewhere if its worker dies."""

    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._task = ray.remote(max_retries=_RETRIES)(_run)

    def map(
        self, job: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Generator[Result, None, None]:
        ray = self._ray
        window = min(2 * int(ray.cluster_resources().get("CPU", 0)) + 2, _MOST_TASKS)
        # Inside a list, Ray leaves the job in its store until a worker asks for it.
        key, stored = uuid.uuid4().hex, [ray.put(ray.cloudpickle.dumps(job))]
        try:
            yield from in_order(
                lambda item: self._task.remote(key, stored, item).future(), items, window
            )
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            if isinstance(cause, ValueError | MemoryError):
                raise cause from None
            last_line = str(cause or error).strip().rpartition("\n")[2]
            raise ChildProcessError(
                f"Ray failed: {last_line} (Each node needs this version of lodestar installed.)"
            ) from error


def _run(key: str, stored: list[Any], item: Any) -> Any:
    if key not in _jobs:
        _jobs.clear()
        _jobs[key] = pickle.loads(import_extra("ray", "ray").get(stored[0]))
    return _jobs[key](item)
