"""A cursor over a pattern's source, and the two ways in which a pattern can fail."""


class PatternInvalid(ValueError):
    """The oracle does not compile the pattern."""


class PatternUnsupported(ValueError):
    """The oracle compiles the pattern, but lodestar cannot match it identically."""


class Scanner:
    """Reads a pattern from left to right.

    An unsupported construct is only noted, and reading goes on: if the pattern proves
    invalid further right, that is the truer answer.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.at = 0
        self.unsupported: PatternUnsupported | None = None

    def peek(self) -> str:
        """The next character, or "" at the end."""
        return self.source[self.at : self.at + 1]

    def sees(self, *texts: str) -> bool:
        """Whether one of these texts comes next."""
        return self.source.startswith(texts, self.at)

    def take(self, text: str) -> bool:
        """Step over this text if it comes next."""
        if found := self.source.startswith(text, self.at):
            self.at += len(text)
        return found

    def take_run(self, chars: str, most: int | None = None) -> str:
        """Step over characters out of `chars`, at most `most` of them."""
        start = self.at
        while self.at - start != most and (char := self.peek()) and char in chars:
            self.at += 1
        return self.source[start : self.at]

    def take_until(self, closer: str, within: str) -> str:
        """The text up to `closer`, which is stepped over too."""
        start = self.at
        while self.next(within) != closer:
            pass
        return self.source[start : self.at - 1]

    def next(self, within: str) -> str:
        """Step over one character, which the construct named by `within` needs."""
        if not (char := self.peek()):
            raise self.invalid(f"the pattern ends inside {within}")
        self.at += 1
        return char

    def invalid(self, fault: str) -> PatternInvalid:
        """The error for a fault that ends at the cursor."""
        return PatternInvalid(f"{fault} (at character {self.at})")

    def refuse(self, construct: str) -> PatternUnsupported:
        """Note an unsupported construct that ends at the cursor; gives the first one noted."""
        if self.unsupported is None:
            message = f"{construct} is not supported (at character {self.at})"
            self.unsupported = PatternUnsupported(message)
        return self.unsupported
