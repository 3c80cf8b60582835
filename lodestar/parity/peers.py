"""The other side of a comparison, in a process that may die, stall or print rubbish.

It is the oracle, AutoTokenizer or any program, and is spoken to in lines of JSON.
"""

import contextlib
import json
import os
import platform
import selectors
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from lodestar._util.files import PathLike
from lodestar._util.printable import quoted
from lodestar.errors import MissingExtra, install_hint
from lodestar.parity.cases import Case, Outcome
from lodestar.releases import RELEASES, Version

TIMEOUT = 30.0

_LOADING_TIMEOUT = 300.0
_MOST_CRASHES = 20

_LONGEST_LINE = 2**29
_CHUNK = 2**16
_STDERR_KEPT = 2000


class ChildFailed(ChildProcessError):
    """The process gave no usable answer. `died` tells an exit from a stall or rubbish."""

    def __init__(self, message: str, *, died: bool = False) -> None:
        super().__init__(message)
        self.died = died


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
        if "release" in self._load and (missing == "tokenizers" or "other" in self.about):
            raise MissingExtra(self._how_to_get(self._load["release"]))
        if missing in ("tokenizers", "transformers") and self._python:
            raise MissingExtra(f"{self._python} has no {missing}; install it there")
        if missing in ("tokenizers", "transformers"):
            raise MissingExtra(install_hint(missing, "transformers"))
        if "version" not in self.about:
            cause = " ".join(str(self.about.get("error")).split())[:400]
            raise ValueError(f"{self._label} cannot load this tokenizer: {cause}")

    def _how_to_get(self, number: str) -> str:
        version, release = next(each for each in RELEASES.items() if each[1].number == number)
        found = self.about.get("other")
        if version == "1.0" and not (found or self._python):
            return install_hint("tokenizers", "oracle")
        name, has = release.name, f"tokenizers {found}" if found else "no tokenizers"
        return (
            f"the oracle of a version {version} file is tokenizers {number}, and "
            f"{self._python or 'this Python'} has {has}. Give it an environment of its own: "
            f"`python -m venv {name} && {name}/bin/pip install tokenizers=={number}`. Then pass "
            f"--oracle-python {name}/bin/python, or set {release.variable} to that path."
        )


def start_oracle(text: str, version: Version, python: PathLike | None = None) -> Worker:
    """`tokenizers` on a file of this version, in the Python that is named for its release.

    Only a `python` that the caller gives may have a later major release, to try an upgrade.
    """
    release = RELEASES[version]
    load = {"oracle": text} | ({} if python and version == "1.0" else {"release": release.number})
    named = os.environ.get(release.variable)
    if not python and named and not shutil.which(named):
        raise FileNotFoundError(f"{release.variable} is {named}, which is no program")
    return Worker(load, python or named)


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


class Child:
    """A process in a group of its own, so that closing it also ends what it started."""

    def __init__(self, command: Sequence[str], timeout: float) -> None:
        if platform.system() == "Windows":  # It has no process groups, nor `select` on pipes.
            raise OSError(
                "running the oracle or a port needs Linux or macOS. On Windows use WSL, or verify "
                "against outputs that were frozen elsewhere."
            )
        pipe = subprocess.PIPE
        self._process = process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
        )
        assert process.stdin and process.stdout and process.stderr
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr
        os.set_blocking(self._stdin.fileno(), False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._stdout, selectors.EVENT_READ)
        self._selector.register(self._stderr, selectors.EVENT_READ)
        self._timeout = timeout
        self._unsent = memoryview(b"")
        self._unread = bytearray()
        self._complaints = b""
        self._last = self._ended = False

    def ask(self, requests: Sequence[object], *, last: bool = False) -> Iterator[dict[str, Any]]:
        """An answer per request. With `last`, stdin is closed, which flushes a buffered child."""
        lines = "".join(json.dumps(request) + "\n" for request in requests)
        self._unsent, self._last = memoryview(lines.encode()), last
        if lines:
            self._selector.register(self._stdin, selectors.EVENT_WRITE)
        for _ in requests:
            yield _parsed(self._line())
        if last:
            self._expect_silence()

    def close(self) -> None:
        """End the process and its group."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        for opened in (self._selector, self._stdin, self._stdout, self._stderr):
            opened.close()

    def _line(self) -> bytes:
        deadline, searched = time.monotonic() + self._timeout, 0
        while True:
            end = self._unread.find(b"\n", searched)
            if end >= 0 or (self._ended and self._unread):
                end = end if end >= 0 else len(self._unread)
                line, searched = bytes(self._unread[:end]), 0
                del self._unread[: end + 1]
                if line.strip():
                    return line
                continue
            searched = len(self._unread)
            if self._ended:
                raise self._death()
            if searched > _LONGEST_LINE:
                raise ChildFailed("printed a line with no end")
            if not self._pump(deadline):
                raise ChildFailed(f"gave no answer in {self._timeout:g} s (see --timeout)")

    def _pump(self, deadline: float) -> bool:
        """Move what bytes can be moved; False once the deadline has passed."""
        if (wait := deadline - time.monotonic()) <= 0:
            return False
        for key, _ in self._selector.select(min(wait, 60)):
            if key.fileobj is self._stdin:
                self._send()
            elif not (data := os.read(key.fd, _CHUNK)):
                self._selector.unregister(key.fileobj)
                self._ended |= key.fileobj is self._stdout
            elif key.fileobj is self._stdout:
                self._unread += data
            else:
                self._complaints = (self._complaints + data)[-_STDERR_KEPT:]
        return True

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent[:_CHUNK]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._selector.unregister(self._stdin)
            if self._last:
                self._stdin.close()

    def _expect_silence(self) -> None:
        deadline = time.monotonic() + 1
        while not (self._ended or self._unread.strip()) and self._pump(deadline):
            pass
        if self._unread.strip():
            raise ChildFailed("printed more lines than it was sent; logs belong on stderr")

    def _death(self) -> ChildFailed:
        deadline = time.monotonic() + 1
        while self._selector.get_map() and self._pump(deadline):
            pass
        try:
            code = self._process.wait(1)
            how = f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"
        except subprocess.TimeoutExpired:
            how = "closed its output"
        words = " ".join(self._complaints.decode(errors="replace").split())[-300:]
        return ChildFailed(how + (f" (its stderr ends: {words})" if words else ""), died=True)


def _parsed(line: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(answer := json.loads(line), dict):
            return answer
    shown = quoted(line[:400].decode(errors="replace"), 80)
    raise ChildFailed(f"printed {shown}, which is not a JSON object; logs belong on stderr")
