"""Assertions for your own test suite. A failure's message is the command's report."""

from collections.abc import Iterable
from typing import Any

from lodestar._util.files import PathLike
from lodestar.checkpoint.locating import Source
from lodestar.equivalence.diff import diff
from lodestar.parity.verifying import verify
from lodestar.tokenizer import Tokenizer

__all__ = ["assert_equivalent", "assert_pinned"]


def assert_pinned(source: Source | Tokenizer, frozen: PathLike, /, **loading: Any) -> None:
    """Fail unless the tokenizer gives the outputs that `lodestar freeze` recorded."""
    __tracebackhide__ = True
    report = verify(source, frozen=frozen, **loading)
    if report.verdict != "equal":
        raise AssertionError(str(report))


def assert_equivalent(
    a: Source | Tokenizer,
    b: Source | Tokenizer,
    /,
    *,
    may_extend: bool = False,
    ignore: Iterable[str] = (),
    **loading: Any,
) -> None:
    """Fail unless `b` is proved to give the ids of `a`, or with `may_extend` to extend it.

    Saved truncation and padding count, and so do chat templates, unless `ignore` names them.
    """
    __tracebackhide__ = True
    report = diff(a, b, ignore=ignore, **loading)
    if report.verdict not in ("identical", "equivalent", *["extends"] * may_extend):
        raise AssertionError(str(report))
