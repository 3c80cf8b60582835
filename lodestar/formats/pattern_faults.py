"""The refusals of a regular expression, in either dialect."""

from collections.abc import Iterator
from contextlib import contextmanager

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.refusals import past_limit
from lodestar.limits import Limits
from lodestar.oniguruma import PatternInvalid, PatternTooDeep, PatternTooLarge


def check_length(source: str, where: str, limits: Limits) -> None:
    """Refuse a pattern whose text is too long to be read at all."""
    if (size := len(source.encode())) > (limit := limits.max_pattern_length):
        found = f"the pattern has {size:,} bytes"
        raise past_limit("pattern-too-long", where, found, "max_pattern_length", limit)


@contextmanager
def refusing(source: str, where: str, engine: str, mend: str = "Correct it.") -> Iterator[None]:
    """Turn the faults that are found in this pattern into refusals."""
    try:
        yield
    except PatternInvalid as error:
        reason = f"{show(source)} does not compile in {engine}: {error}. {mend}"
        raise Refusal("pattern-invalid", where, reason) from None
    except PatternTooDeep as error:
        reason = f"in {show(source)}, {error}. {_raising('max_nesting')}"
        raise Refusal("nesting-too-deep", where, reason) from None
    except PatternTooLarge as error:
        reason = f"{show(source)} is too large: {error}. {_raising('max_pattern_length')}"
        raise Refusal("pattern-too-long", where, reason) from None


def _raising(name: str) -> str:
    return f"If you trust the file, raise {name}, with which that bound grows."
