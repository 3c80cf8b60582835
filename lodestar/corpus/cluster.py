"""Running one job over many items, on threads or on other machines, with results in order."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Cluster(Protocol):
    """Workers, such as Ray's."""

    def map(
        self, job: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Generator[Result, None, None]:
        """`job` of each item. The job can be pickled, and may be run twice on one item."""

    def on_each_node(self, job: Callable[[], object], /) -> None:
        """Run a check on every machine that takes items, and raise what any of them raises."""


@dataclass(frozen=True, slots=True)
class Merged:
    """The job whose item is a list: `merge` of what `job` gives for each of its members.

    Ray gives each member a task of its own, and only the merged result leaves its workers.
    """

    job: Callable[[Any], Any]
    merge: Callable[..., Any]

    def __call__(self, members: list[Any]) -> Any:
        return self.merge(*map(self.job, members))


@dataclass(frozen=True, slots=True)
class Threads:
    """The workers of this process."""

    count: int

    def map(
        self, job: Callable[[Item], Result], items: Iterable[Item], /
    ) -> Generator[Result, None, None]:
        """At most a few more items than threads are under way, which is what bounds memory."""
        pool, running = ThreadPoolExecutor(self.count), deque[Future[Result]]()
        try:
            for item in items:
                running.append(pool.submit(job, item))
                while running and (len(running) >= self.count + 3 or running[0].done()):
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def on_each_node(self, job: Callable[[], object], /) -> None:
        job()
