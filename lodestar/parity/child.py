"""Exchanging lines of JSON with a process that may die, stall or print rubbish."""

import contextlib
import json
import os
import platform
import selectors
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from typing import Any

from lodestar._util.printable import quoted

_LONGEST_LINE = 2**29
_CHUNK = 2**16
_STDERR_KEPT = 2000


class ChildFailed(ChildProcessError):
    """The process gave no usable answer. `died` tells an exit from a stall or rubbish."""

    def __init__(self, message: str, *, died: bool = False) -> None:
        super().__init__(message)
        self.died = died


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
