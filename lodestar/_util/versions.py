"""What the files of our own formats share: JSON that opens with a name and a version."""

import json
from dataclasses import dataclass
from typing import Any

from lodestar._util.failed_downloads import failed_download


@dataclass(frozen=True, slots=True)
class Format:
    """`version` is the one written, and all up to it are read. `holds` is for messages."""

    name: str
    version: int
    holds: str

    @property
    def stamp(self) -> dict[str, Any]:
        """The fields with which a file begins."""
        return {"format": self.name, "version": self.version}

    def parse(self, data: bytes, place: object) -> dict[str, Any]:
        """The object in these bytes; ValueError, naming `place`, if they are anything else."""
        try:
            content = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise self.damaged(place, failed_download(data) or error) from None
        if not isinstance(content, dict) or content.get("format") != self.name:
            raise ValueError(f"{place} holds no {self.holds} that lodestar wrote")
        version = content.get("version")
        if not isinstance(version, int | float) or not version >= 1:
            raise self.damaged(place, "it states no version")
        if version > self.version:
            raise ValueError(
                f"{place} has format version {version!s:.20}, and this lodestar reads up to "
                f"version {self.version}. Upgrade lodestar."
            )
        return content

    def damaged(self, place: object, cause: object) -> ValueError:
        """The error for a file that cannot be made sense of."""
        return ValueError(f"{place} is damaged, or holds no {self.holds}: {cause}")
