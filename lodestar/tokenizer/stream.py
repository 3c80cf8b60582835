"""Decoding one id at a time, as a model generates them, up to a stop string."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, Protocol, Self, SupportsIndex

from lodestar.tokenizer.arguments import as_list, check_text, check_well_formed

Ids = SupportsIndex | Iterable[int]


class Streams(Protocol):
    """The kernel's stream, the reference's, or either with stop strings."""

    def step(self, token_id: Ids, /) -> str: ...

    def flush(self) -> str: ...


class StreamMaker(Protocol):
    """A tokenizer's engines."""

    def stream(self, skip_special_tokens: bool) -> Streams: ...

    def resumed(self, skip_special_tokens: bool, state: Any) -> Streams: ...


class DecodeStream:
    """Gives text as soon as it is certain, and skips ids that are not in the vocabulary.

    `step(id)` gives the text that one more id, or several, completes: often "" inside a character.
    `stopped` is the stop string that ended the text, or None.

    No id is ever decoded twice, so a step costs the same however long the stream has run. A
    stream has state: give each thread its own. Past a limit of `decode` it raises, and then stays
    ended. A copy or a pickle goes on from the same point, by itself.
    """

    __slots__ = ("_inner", "_maker", "_outer", "_skip", "_stops", "step")

    def __init__(
        self, maker: StreamMaker, skip: bool, prompt: list[int], stop: str | Iterable[str] | None
    ) -> None:
        self._maker, self._skip = maker, skip
        inner = maker.stream(skip)
        if prompt:
            inner.step(prompt)
        self._wire(inner, stop)

    def _wire(self, inner: Any, stop: str | Iterable[str] | None) -> None:
        self._inner = inner
        self._stops = None if stop is None else _StopStrings(inner, stop)
        self._outer: Streams = self._stops or inner
        # With no stop strings, a step runs no Python code.
        self.step: Callable[[Ids], str] = self._outer.step

    @property
    def stopped(self) -> str | None:
        return self._stops.met if self._stops else None

    def flush(self) -> str:
        """What is still held back, as `decode` would end it. Unless stopped, the stream goes on."""
        return self._outer.flush()

    def __getstate__(self) -> tuple[Any, ...]:
        # The kernel's stream gives its state as a tuple. The reference's pickles as it is.
        inner = self._inner.state() if hasattr(self._inner, "state") else self._inner
        stops = self._stops and (self._stops.strings, self._stops.held, self._stops.met)
        return self._maker, self._skip, inner, stops

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._maker, self._skip, inner, stops = state
        if isinstance(inner, tuple):
            inner = self._maker.resumed(self._skip, inner)
        self._wire(inner, stops and stops[0])
        if self._stops:
            _, self._stops.held, self._stops.met = stops

    def __copy__(self) -> Self:
        return copy.deepcopy(self)


class _StopStrings:
    """The text ends at the stop string that is complete first; of two that end alike, the longer.

    So the outcome depends on the text alone, and not on how it is divided into tokens.
    """

    def __init__(self, inner: Streams, stop: str | Iterable[str]) -> None:
        self.strings = [stop] if isinstance(stop, str) else [*as_list(stop, "stop", "strings")]
        for string in self.strings:
            check_well_formed(check_text(string, "a stop string"), "a stop string")
            if not string:
                raise ValueError("a stop string is empty, and would end the text before it began")
        self.met: str | None = None
        self._step, self._flush = inner.step, inner.flush
        self._firsts = frozenset(string[0] for string in self.strings)
        self.held = ""

    def step(self, token_id: Ids, /) -> str:
        if self.met:
            return ""
        text = self._step(token_id)
        return self._pass(text) if self.held or not self._firsts.isdisjoint(text) else text

    def flush(self) -> str:
        if self.met:
            return ""
        text, self.held = self._pass(self._flush()) + self.held, ""
        return text

    def _pass(self, new: str) -> str:
        text, self.held = self.held + new, ""
        found = [(at + len(s), at, s) for s in self.strings if (at := text.find(s)) >= 0]
        if found:
            _, start, self.met = min(found)
            return text[:start]
        for at, char in enumerate(text):
            if char in self._firsts and any(
                len(text) - at < len(string) and string.startswith(text[at:])
                for string in self.strings
            ):
                self.held = text[at:]
                return text[:at]
        return text
