"""What a reader is handed, and what a writer is told besides the Spec."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from lodestar._util.frozen import Frozen, field
from lodestar.errors import Refusal
from lodestar.formats.bulk import Bulk
from lodestar.formats.entry_limits import check_unparsed
from lodestar.formats.json_text import parse_json
from lodestar.formats.refusals import Report, raise_always
from lodestar.limits import Limits

if TYPE_CHECKING:
    from lodestar.formats.recipe import Recipe


class File:
    """A file's content, what messages call it, and its own name, if it has one."""

    def __init__(self, data: bytes, name: str = "", file_name: str = "") -> None:
        self.data, self.name, self.file_name = data, name, file_name
        self._parsed: tuple[Any, bool] | None = None

    def json(self, limits: Limits) -> tuple[Any, bool]:
        """What `parse_json` gives. Telling the format and reading it share the one parse."""
        if self._parsed is None:
            check_unparsed(self.data, limits)
            self._parsed = parse_json(self.data, limits)
        return self._parsed


class Input(Frozen):
    """A file with all that its format needs: a reader opens nothing, and asks for nothing."""

    file: File
    limits: Limits
    report: Report = raise_always
    partner: File | None = None
    recipe: "Recipe | None" = None
    bulk: Bulk = Bulk()


class Writing(Frozen):
    """Whether JSON is indented, and the figures of training, for a format that records them."""

    pretty: bool = True
    training_stats: Mapping[str, Any] = field(default_factory=dict)


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Put the file's name on a refusal that has none."""
    try:
        yield
    except Refusal as refusal:
        name = refusal.source or source
        raise type(refusal)(refusal.rule, refusal.where, refusal.reason, name) from None
