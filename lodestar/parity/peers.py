"""The other side of a comparison: the oracle, AutoTokenizer, or any program."""

import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from lodestar._util.files import PathLike
from lodestar._util.printable import quoted
from lodestar.errors import MissingExtra, install_hint
from lodestar.parity.cases import Case, Outcome
from lodestar.parity.child import Child, ChildFailed

ORACLE_VERSION = "0.23.3"
TIMEOUT = 30.0

_EXTRAS = {"tokenizers": "oracle", "transformers": "transformers"}
_LOADING_TIMEOUT = 300.0
_MOST_CRASHES = 20


class Worker:
    """worker.py in a subprocess. A crash is the outcome of its case, and the worker starts anew."""

    def __init__(self, load: dict[str, Any], python: PathLike | None = None) -> None:
        self._label = "AutoTokenizer" if "auto" in load else "the oracle"
        self._load = load
        self._python = os.fspath(python) if python else None
        self._crashes = 0
        self._start()

    def ask(self, cases: Sequence[Case]) -> Iterator[Outcome]:
        """The outcome of each case."""
        done = 0
        while done < len(cases):
            try:
                for outcome in self._child.ask([case._asdict() for case in cases[done:]]):
                    done += 1
                    yield outcome
            except ChildFailed as failure:
                self._crashes += 1
                if not failure.died or self._crashes > _MOST_CRASHES:
                    raise _on_case(self._label, failure, cases[done]) from None
                done += 1
                self.close()
                self._start()
                yield {"error": f"{self._label} {failure}"}

    def close(self) -> None:
        """End the subprocess."""
        self._child.close()

    def _start(self) -> None:
        script = str(Path(__file__).with_name("worker.py"))
        self._child = Child([self._python or sys.executable, script], _LOADING_TIMEOUT)
        try:
            (self.about,) = self._child.ask([self._load])
            self._check_loaded()
        except BaseException as error:
            self.close()
            if isinstance(error, ChildFailed):
                raise ChildFailed(f"{self._label} {error} while loading") from None
            raise

    def _check_loaded(self) -> None:
        missing = self.about.get("missing")
        if missing in _EXTRAS and self._python:
            raise MissingExtra(f"{self._python} has no {missing}; install it there")
        if missing in _EXTRAS:
            raise MissingExtra(install_hint(missing, _EXTRAS[missing]))
        if "version" not in self.about:
            cause = " ".join(str(self.about.get("error")).split())[:400]
            raise ValueError(f"{self._label} cannot load this tokenizer: {cause}")


class Port:
    """A program that answers `{"text", "add_special_tokens"}` with `{"ids"}` or `{"error"}`.

    It is started once per batch and its stdin is closed, so it need not flush its output.
    """

    def __init__(self, command: str | Sequence[PathLike], timeout: float = TIMEOUT) -> None:
        if isinstance(command, str):
            self.name, self._command = command, ["/bin/sh", "-c", command]
        else:
            self._command = [os.fspath(word) for word in command]
            self.name = shlex.join(self._command)
        if not self.name.strip():
            raise ValueError("the command to compare against is empty")
        if not timeout > 0:
            raise ValueError(f"the timeout is {timeout}; it must be above 0 seconds")
        self._timeout = timeout

    def ask(self, cases: Sequence[Case]) -> Iterator[Outcome]:
        """The outcome of each case."""
        requests = [{"text": c.text, "add_special_tokens": c.add_special_tokens} for c in cases]
        done = 0
        with closing(Child(self._command, self._timeout)) as child:
            try:
                for answer in child.ask(requests, last=True):
                    yield _checked(answer)
                    done += 1
            except ChildFailed as failure:
                case = cases[done] if done < len(cases) else None
                raise _on_case(f"`{self.name}`", failure, case) from None


def _checked(answer: dict[str, Any]) -> Outcome:
    ids = answer.get("ids")
    if isinstance(ids, list) and set(map(type, ids)) <= {int, type(None)}:
        # JavaScript writes the id of a token that it cannot find as null.
        return {"error": f"an id is null: {ids}"} if None in ids else {"ids": ids}
    if ids is None and isinstance(answer.get("error"), str):
        return {"error": answer["error"]}
    raise ChildFailed(f'answered {quoted(str(answer), 80)}, not {{"ids": [integers]}}')


def _on_case(who: str, failure: ChildFailed, case: Case | None) -> ChildFailed:
    place = f"; the first text left unanswered is {quoted(case.text, 80)}" if case else ""
    return ChildFailed(f"{who} {failure}{place}")
