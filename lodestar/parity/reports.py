"""What `verify`, `freeze` and `diff` return. `str` of a report is what the command prints."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from lodestar._util.printable import quoted, visible
from lodestar.parity.probes import Coverage

Verdict = Literal["identical", "equivalent", "extends", "different", "undecided"]

_AROUND = 8
_MEANINGS = {
    "identical": "the two are the same",
    "equivalent": "proved to give the same ids for every text",
    "extends": "proved to keep every id of A, and to differ only on texts that get a new id",
    "different": "this text shows it",
    "undecided": "no proof that they agree, and no text on which they do not",
}


@dataclass(frozen=True, slots=True)
class Difference:
    """A text on which the two sides disagree.

    `ours` and `theirs` are the values of `field`, which is "ids" unless the ids agree. A side
    that failed has None, and its message is in `error`. `position` is the first place at which
    they differ, and `tokens` names each side's token there.
    """

    text: str
    ours: Any
    theirs: Any
    stage: str
    field: str = "ids"
    add_special_tokens: bool = True
    pair: str | None = None
    position: int = 0
    tokens: tuple[str | None, str | None] = (None, None)
    error: str | None = None

    def lines(self, names: tuple[str, str] = ("ours", "theirs")) -> list[str]:
        """The difference in words, with these names for the two sides."""
        pair = "" if self.pair is None else f" paired with {quoted(self.pair)}"
        manner = "" if self.add_special_tokens else " (without special tokens)"
        found = [f"{quoted(self.text)}{pair}{manner}", f"  stage: {self.stage}"]
        if len(self.text) <= _AROUND and not visible(self.text).isascii():
            # Look-alikes and combining marks cannot be told by eye.
            found[0] += "  " + " ".join(f"U+{ord(char):04X}" for char in self.text)
        for name, value, token in zip(names, (self.ours, self.theirs), self.tokens, strict=True):
            label = f"  {name + ':':<{max(map(len, names)) + 1}}"
            there = "" if token is None else f"; token {self.position} is {quoted(token, 40)}"
            found.append(f"{label} {self._excerpt(value)}{there}")
        return found

    def _excerpt(self, value: Any) -> str:
        if value is None:
            return f"fails: {visible((self.error or 'no result')[:200])}"
        reach = _AROUND * (5 if isinstance(value, str) else 1)
        start, end = max(self.position - reach, 0), self.position + reach
        part = (
            quoted(value[start:end]) if isinstance(value, str) else visible(str(value[start:end]))
        )
        return f"{self.field} {'… ' * (start > 0)}{part}{' …' * (end < len(value))}"


@dataclass(frozen=True, slots=True)
class VerifyReport:
    """`differing` of `texts` disagreed; `differences` are the shortest that could be made."""

    verdict: Literal["equal", "different"]
    texts: int
    differences: tuple[Difference, ...]
    differing: int
    against: str
    oracle_version: str | None = None
    coverage: Coverage | None = None
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        count = f"{self.differing:,} of {self.texts:,}" if self.differing else f"all {self.texts:,}"
        verb = "differ from" if self.differing else "agree with"
        lines = [f"{self.verdict}: {count} texts {verb} {visible(self.against)}"]
        lines += [f"exercised: {self.coverage}"] if self.coverage else []
        lines += [f"note: {visible(note)}" for note in self.notes]
        for difference in self.differences:
            lines += ["", *difference.lines()]
        return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class FreezeReport:
    """What was written to `path`."""

    path: str
    texts: int
    oracle_version: str
    tokenizer_sha256: str
    coverage: Coverage | None = None
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        source = f"tokenizers {self.oracle_version}"
        lines = [f"froze {self.texts:,} texts from {source} in {visible(self.path)}"]
        lines += [f"exercised: {self.coverage}"] if self.coverage else []
        return "\n".join([*lines, *(f"note: {visible(note)}" for note in self.notes)])


@dataclass(frozen=True, slots=True)
class DiffReport:
    """`witness` is a text that was run on both. In `difference`, `ours` is A and `theirs` is B.

    Where the witness may be owed to special tokens, `special_tokens_aside` has the verdict on the
    ids of texts that hold none, with none added.
    """

    verdict: Verdict
    witness: str | None
    changes: tuple[str, ...]
    stage: str | None = None
    difference: Difference | None = None
    tried: tuple[str, ...] = ()
    special_tokens_aside: "DiffReport | None" = None

    @property
    def meaning(self) -> str:
        """The verdict in words."""
        return _MEANINGS[self.verdict]

    def sections(self) -> list[tuple[str, Sequence[str]]]:
        """What follows the witness: each title with its lines, if it has any."""
        aside = str(self.special_tokens_aside or "").split("\n")
        titled: dict[str, Sequence[str]] = {
            "with no special tokens, added or in the text": list(filter(None, aside)),
            "changes from A to B": self.changes,
            "tried": self.tried,
        }
        return [(title, lines) for title, lines in titled.items() if lines]

    def __str__(self) -> str:
        lines = [f"{self.verdict}: {self.meaning}"]
        lines += ["", *self.difference.lines(("A", "B"))] if self.difference else []
        for title, listed in self.sections():
            lines += ["", f"{title}:", *(f"  {visible(line)}" for line in listed)]
        return "\n".join(lines)
