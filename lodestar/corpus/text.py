"""Reading a text file as one document, as paragraphs or as lines, in bounded memory."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, NamedTuple, cast

from lodestar._util.joined import JoinedTexts, TextBlock
from lodestar.corpus.batch import BadRecord, Batch
from lodestar.corpus.cuts import Cut, Cuts

_BLANK_LINES = re.compile(r"\n(?:[ \t]*+\n)++")
_LAST_BLANK_LINE = re.compile(rb"(?s:.*)\n[ \t]*+\n")
_SLICE = 1 << 14
_SEARCHED_FOR_A_CUT = 1 << 19
_COUNTED_AT_ONCE = 1 << 20
# A trainer gives each text to one thread, so a part is divided further, about this finely.
_THREAD_CHARACTERS = 1 << 18


class Block(NamedTuple):
    """Whole lines, or else a stretch of one long line."""

    data: bytes
    line: int
    """The number of its first line."""
    line_ends: int
    is_last: bool


class Lines:
    """Where a stream of lines begins in its file, and how many of them have been read."""

    def __init__(self, first: int = 1, opens_file: bool = True) -> None:
        self.first = first
        self.opens_file = opens_file
        self.passed = 0


def blocks(stream: IO[bytes], size: int, lines: Lines | None = None) -> Iterator[Block]:
    """A file without its byte order mark, and with "\\n" for every kind of line end."""
    peek = cast("io.BufferedReader", stream).peek
    lines = lines or Lines()
    rest, mark = b"", codecs.BOM_UTF8 * lines.opens_file
    while data := _to_line_end(stream, size):
        for _ in range(3):
            if _is_divided(data, peek(1)):
                data += stream.read(1)
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        data, mark, is_last = rest + data.removeprefix(mark), b"", not peek(1)
        end = len(data) if is_last else data.rfind(b"\n") + 1 or len(data)
        data, rest = data[:end], data[end:]
        block = Block(data, lines.first + lines.passed, _line_ends(data), is_last)
        lines.passed += block.line_ends
        yield block


def _to_line_end(stream: IO[bytes], size: int) -> bytes:
    """`size` bytes and the rest of their line. A BytesIO grows in place, where `+` would copy."""
    data = io.BytesIO(stream.read(size))
    data.seek(-1, io.SEEK_END)
    if data.read() not in b"\n":
        data.write(stream.readline(size))
    return data.getvalue()


def _line_ends(data: bytes) -> int:
    """numpy is quickest and lets other threads run, but its import costs as much as 100 MB do."""
    if len(data) < _COUNTED_AT_ONCE or "numpy" not in sys.modules:
        return len(data) - len(data.replace(b"\n", b""))  # twice as fast as `count`
    import numpy as np

    slices = np.array_split(np.frombuffer(data, np.uint8), len(data) // _COUNTED_AT_ONCE)
    return sum(int(np.count_nonzero(each == ord("\n"))) for each in slices)


def _is_divided(data: bytes, ahead: bytes) -> bool:
    """Whether the data ends inside a character, or inside a line end."""
    return b"\x80" <= ahead[:1] < b"\xc0" or data[-1:] + ahead[:1] == b"\r\n"


def not_utf8(error: UnicodeDecodeError, *, is_placed: bool = True) -> str:
    """Why some bytes cannot be decoded, and what to do. They are placed if they begin a line."""
    byte = f"byte {error.start + 1}" if is_placed else "a byte"
    return (
        f"{byte} (0x{error.object[error.start]:02X}) is not UTF-8; the file may be in a legacy "
        "code page, such as Windows-1252. Save it as UTF-8"
    )


class TextReader:
    """The batches of one text file. Text is held until its document ends or can be cut."""

    def __init__(self, name: str, documents: str, cuts: Cuts | None) -> None:
        self._name = name
        self._documents = documents
        self._cuts = cuts
        self._has_lead = bool(cuts and cuts.has_lead)
        self._held: list[bytes] = []
        self._open: Cut | None = None
        self._line = 1

    def batches(self, stream: IO[bytes], size: int, lines: Lines | None = None) -> Iterator[Batch]:
        block, in_line = None, False
        self._line = lines.first if lines else 1
        for number, block in enumerate(blocks(stream, size, lines)):
            data, faults = self._sound(block, in_line)
            in_line = not block.data.endswith(b"\n")
            if faults and self._documents == "files" and block.is_last and not number:
                yield Batch([], faults=faults[:1])
            elif batch := self._next(data, block):
                yield replace(batch, faults=faults)
            elif faults:
                yield Batch([], faults=faults)
        if block is None and self._documents == "files":
            yield Batch([], records=1)

    def _sound(self, block: Block, in_line: bool) -> tuple[bytes, tuple[BadRecord, ...]]:
        """The block without its lines that are not UTF-8, and those."""
        if _is_utf8(block.data):
            return block.data, ()
        kept, faults = [], []
        for number, line in enumerate(io.BytesIO(block.data), block.line):
            try:
                line.decode()
                kept.append(line)
            except UnicodeDecodeError as error:
                faults.append(BadRecord(self._name, number, not_utf8(error)))
        if (in_line and faults[0].line == block.line) or not (block.line_ends or block.is_last):
            raise faults[0]  # The line is longer than a block, so it cannot be left out whole.
        return b"".join(kept), tuple(faults)

    def _next(self, data: bytes, block: Block) -> Batch | None:
        """What can be given out once this much more is read."""
        end, cut = len(data), None
        if not block.is_last:
            end = self._end_of_documents(data)
            if not end and self._cuts:
                end, cut = self._cut(_tail(data), self._cuts)
            if not end:
                self._held.append(data)
                return None
        opening = data if end == len(data) else memoryview(data)[:end]
        given = b"".join([*filter(None, self._held), opening])
        self._held = [data[end:][cut.skipped if cut else 0 :]]
        opened, self._open = self._open, cut
        first, self._line = self._line, block.line + block.line_ends - data[end:].count(b"\n")
        last = self._line - given.endswith(b"\n")
        content, records = self._content(given, bool(opened), bool(cut), block)
        return Batch(
            content,
            continues=bool(opened),
            unfinished=bool(cut),
            lead=opened.lead if opened else "",
            records=records,
            place=f"{self._name}, one of lines {first} to {last}",
        )

    def _end_of_documents(self, data: bytes) -> int:
        if self._documents == "lines":
            return data.rfind(b"\n") + 1
        blank = _LAST_BLANK_LINE.match(data) if self._documents == "paragraphs" else None
        return blank.end() if blank else 0

    def _cut(self, text: str, cuts: Cuts) -> tuple[int, Cut | None]:
        """A cut in the text, and its offset in bytes from the end."""
        # White space at the edges may turn out to lie between paragraphs.
        inner = text.strip(" \t\n") if self._documents == "paragraphs" else text
        if (cut := cuts.last(inner)) is None:
            return 0, None
        after = text[text.index(inner[0]) + cut.at :]
        return -len(after.encode()), cut

    def _content(
        self, data: bytes, continues: bool, unfinished: bool, block: Block
    ) -> tuple[list[str] | TextBlock, int]:
        """The documents in the data, and how many records end in it."""
        if self._documents == "lines":
            count = block.line_ends if data is block.data else data.count(b"\n")
            return data, count + (bool(data) and not unfinished and not data.endswith(b"\n"))
        if self._documents == "files" and (continues or unfinished) and self._has_lead:
            return JoinedTexts.of([data]), not unfinished
        text = data.decode()
        if self._documents == "files":
            return self._for_threads(text) if text else [], not unfinished
        framed = "\n\n" * (not continues) + text + "\n\n" * (not unfinished)
        texts = list(filter(None, _BLANK_LINES.split(framed)))
        return texts, len(texts) - unfinished

    def _for_threads(self, text: str) -> list[str]:
        cuts, parts, start = self._cuts, [], 0
        if cuts and not self._has_lead:
            for end in range(_THREAD_CHARACTERS, len(text), _THREAD_CHARACTERS):
                if cut := cuts.last(text[end - _SLICE : end]):
                    parts.append(text[start : end - _SLICE + cut.at])
                    start = end - _SLICE + cut.at + cut.skipped
        return [*parts, text[start:]]


def _tail(data: bytes) -> str:
    """The end of some UTF-8, from a whole character on."""
    return data[-_SEARCHED_FOR_A_CUT:].decode(errors="ignore")


def _is_utf8(data: bytes) -> bool:
    """Decoded a slice at a time, so that no large string is made."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for at in range(0, len(data), _SLICE):
            decoder.decode(data[at : at + _SLICE], final=at + _SLICE >= len(data))
    except UnicodeDecodeError:
        return False
    return True
