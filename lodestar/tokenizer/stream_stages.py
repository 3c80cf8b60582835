"""The stream that defines the kernel's, and runs the decoders that it cannot.

Each decoder is a stage that takes its input bit by bit and holds back only what may change. Fuse
and ByteLevel make one token of the whole text, so a stage is handed fragments of tokens: some
text, and whether it ends its token.
"""

import codecs
from collections.abc import Iterable
from contextlib import nullcontext
from typing import SupportsIndex

from lodestar.oniguruma import shared_deadline
from lodestar.reference import decoders as reference
from lodestar.reference.decoders import ReferenceDecoder
from lodestar.reference.piece import check_growth, growth_limit
from lodestar.spec.decoders import CTC, BPEDecoder, ByteFallback, Fuse, Step, Strip, WordPiece
from lodestar.spec.steps import ByteLevel, Metaspace, Replace
from lodestar.tokenizer.arguments import listed_ids

# With no decoder, tokens are joined by spaces: so does WordPiece, given a prefix no token can have.
_SPACED = WordPiece(prefix="\ud800", cleanup=False)
_UNTIMED = nullcontext()

Fragment = tuple[str, bool]
_Utf8 = codecs.getincrementaldecoder("utf-8")


class StagedStream:
    """A `stream.Streams`. Past a limit of `decode` it raises, and then stays ended."""

    def __init__(self, decoder: ReferenceDecoder, skip_special_tokens: bool) -> None:
        self._strings = decoder.strings
        self._skipped = decoder.special if skip_special_tokens else frozenset()
        steps = [_SPACED] if decoder.steps is None else decoder.steps
        self._stages = [_stage_for(step) for step in steps]
        self._has_patterns = any(isinstance(s, Replace) and s.pattern.is_regex for s in steps)
        self._size = 0  # Of all the tokens so far, any of which a stage may still hold.
        self._fault = ""

    def step(self, token_id: SupportsIndex | Iterable[int], /) -> str:
        fragments: list[Fragment] = []
        size = 0
        for number in listed_ids(token_id):
            token = self._strings.get(number)
            if token is not None and number not in self._skipped:
                fragments.append((token, True))
                size += len(token) + 1
        self._size += size
        return self._pass(fragments, size, drain=False)

    def flush(self) -> str:
        return self._pass([], self._size, drain=True)

    def _pass(self, fragments: list[Fragment], size: int, drain: bool) -> str:
        if self._fault:
            raise ValueError(f"the stream ended at an earlier step: {self._fault}")
        limit = growth_limit(self._size)
        try:
            with shared_deadline(size) if self._has_patterns else _UNTIMED:
                for stage in self._stages:
                    fragments = stage.feed(fragments, limit, drain)
        except ValueError as error:
            self._fault = str(error)  # Some stages have taken the ids, and the others have not.
            raise
        return "".join([text for text, _ in fragments])


class _Stage:
    """One decoder of the chain."""

    _size = 0  # Of all its output so far.

    def feed(self, fragments: list[Fragment], limit: int, drain: bool) -> list[Fragment]:
        """The output that these fragments make certain; ValueError past `limit` in all."""
        given = []
        for text, ends in fragments:
            for fragment in self.take(text, ends):
                self._size += len(fragment[0])
                given.append(fragment)
            check_growth(self._size, limit)
        if drain:
            rest = self.drain()
            self._size += sum(len(text) for text, _ in rest)
            check_growth(self._size, limit)
            given += rest
        return given

    def take(self, text: str, ends: bool) -> list[Fragment]:
        raise NotImplementedError

    def drain(self) -> list[Fragment]:
        """The rest of the output, if the text ends here."""
        return []


class _WholeTokens(_Stage):
    """A decoder that must see all of a token before it can give any of it."""

    def __init__(self) -> None:
        self._open: list[str] = []

    def take(self, text: str, ends: bool) -> list[Fragment]:
        self._open.append(text)
        if not ends:
            return []
        token, self._open = "".join(self._open), []
        return self.token(token)

    def token(self, token: str) -> list[Fragment]:
        raise NotImplementedError

    def drain(self) -> list[Fragment]:
        return self.take("", True) if self._open else []


class _Fuse(_Stage):
    def take(self, text: str, ends: bool) -> list[Fragment]:
        return [(text, False)]

    def drain(self) -> list[Fragment]:
        return [("", False)]  # Even no tokens fuse into one.


class _ByteLevel(_WholeTokens):
    def __init__(self) -> None:
        super().__init__()
        self._utf8 = _Utf8("replace")

    def token(self, token: str) -> list[Fragment]:
        return [(self._utf8.decode(reference.byte_level_bytes(token)), False)]

    def drain(self) -> list[Fragment]:
        return [*super().drain(), (self._utf8.decode(b"", final=True), False)]


class _ByteFallback(_WholeTokens):
    """Gives each character as it completes, where `decode` waits to judge the whole run."""

    def __init__(self) -> None:
        super().__init__()
        self._pending = b""
        self._is_open = self._is_broken = False

    def token(self, token: str) -> list[Fragment]:
        byte = reference.READ_AS_BYTES.get(token)
        if byte is None:
            return [*self._end_run(), (token, True)]
        self._pending += bytes([byte])
        if not self._is_broken:
            try:
                text, used = codecs.utf_8_decode(self._pending)
            except UnicodeDecodeError:
                pass
            else:
                self._pending = self._pending[used:]
                self._is_open = self._is_open or bool(text)
                return [(text, False)] if text else []
        ended = self._end_run()
        self._is_broken = True
        return ended

    def _end_run(self) -> list[Fragment]:
        ended = [("", True)] * self._is_open + [("\ufffd", True)] * len(self._pending)
        self._pending = b""
        self._is_open = self._is_broken = False
        return ended

    def drain(self) -> list[Fragment]:
        return super().drain() + self._end_run()


class _Strip(_Stage):
    def __init__(self, step: Strip) -> None:
        self._step = step
        self._leading = step.start  # How many more may go from the front of this token.
        self._held = 0  # How many have come last, and go if the token ends here.

    def take(self, text: str, ends: bool) -> list[Fragment]:
        content = self._step.content
        gone = min(self._leading, len(text) - len(text.lstrip(content)))
        text = text[gone:]
        self._leading = 0 if text else self._leading - gone
        body = text.rstrip(content)
        given = content * self._held + body if body else ""
        trailing = len(text) - len(body) + (0 if body else self._held)
        self._held = min(trailing, self._step.stop)
        given += content * (trailing - self._held)
        if ends:
            self._leading, self._held = self._step.start, 0
        return [(given, ends)]


class _Metaspace(_Stage):
    def __init__(self, step: Metaspace) -> None:
        self._step = step
        self._is_first = True

    def take(self, text: str, ends: bool) -> list[Fragment]:
        text = reference.metaspace(self._step, text, self._is_first)
        self._is_first = self._is_first and not ends
        return [(text, ends)]


class _ReplaceString(_Stage):
    def __init__(self, step: Replace) -> None:
        self._old, self._new = step.pattern.text, step.content
        self._held = ""  # The beginning of what may become a match.

    def take(self, text: str, ends: bool) -> list[Fragment]:
        gaps = (self._held + text).split(self._old)
        self._held = ""
        if not ends:
            last = gaps[-1]
            places = range(max(len(last) - len(self._old) + 1, 0), len(last) + 1)
            at = next(at for at in places if self._old.startswith(last[at:]))
            gaps[-1], self._held = last[:at], last[at:]
        return [(reference.joined_by(self._new, gaps, len(text)), ends)]

    def drain(self) -> list[Fragment]:
        held, self._held = self._held, ""
        return [(held, False)] if held else []


class _ReplacePattern(_WholeTokens):
    def __init__(self, step: Replace) -> None:
        super().__init__()
        self._step = step

    def token(self, token: str) -> list[Fragment]:
        return [(reference.replace_in(self._step, token), True)]


class _WordPiece(_WholeTokens):
    def __init__(self, step: WordPiece) -> None:
        super().__init__()
        self._step = step
        self._is_first = True

    def token(self, token: str) -> list[Fragment]:
        is_first, self._is_first = self._is_first, False
        return [(reference.word_piece(self._step, token, is_first), True)]


class _Suffix(_WholeTokens):
    """A suffix is a space, but nothing in the last token: so it waits for the next."""

    def __init__(self, step: BPEDecoder) -> None:
        super().__init__()
        self._suffix = step.suffix
        self._held: str | None = None

    def token(self, token: str) -> list[Fragment]:
        given = self._release(" ")
        at = token.find(self._suffix)
        if at < 0:
            return [*given, (token, True)]
        self._held = token[at:]
        return [*given, (token[:at], False)]

    def _release(self, space: str) -> list[Fragment]:
        held, self._held = self._held, None
        return [] if held is None else [(held.replace(self._suffix, space), True)]

    def drain(self) -> list[Fragment]:
        given = super().drain()
        if self._held != self._suffix:  # A bare suffix adds nothing now, and a space if more comes.
            given += self._release("")
        return given


class _Ctc(_WholeTokens):
    def __init__(self, step: CTC) -> None:
        super().__init__()
        self._step = step
        self._last: str | None = None

    def token(self, token: str) -> list[Fragment]:
        text = "" if token == self._last else reference.ctc(self._step, token)
        self._last = token
        return [(text, True)] if text else []


def _stage_for(step: Step) -> _Stage:
    """A new stage that does what the decoder does."""
    match step:
        case ByteLevel():
            return _ByteLevel()
        case ByteFallback():
            return _ByteFallback()
        case Fuse():
            return _Fuse()
        case Strip():
            return _Strip(step)
        case Metaspace():
            return _Metaspace(step)
        case Replace():
            is_string = step.pattern.text and not step.pattern.is_regex
            return _ReplaceString(step) if is_string else _ReplacePattern(step)
        case WordPiece():
            return _WordPiece(step)
        case BPEDecoder():
            return _Suffix(step)
        case CTC():
            return _Ctc(step)
