"""The versions of tokenizer.json, each with the release of `tokenizers` that says what it means."""

from typing import Literal, NamedTuple

Version = Literal["1.0", "2.0"]


class Release(NamedTuple):
    """The oracle of one version of the format."""

    number: str
    """Of `tokenizers`, as pip knows it."""
    name: str
    """What `convert --to` calls its format."""
    variable: str
    """The environment variable that names a Python which has it."""


RELEASES: dict[Version, Release] = {
    "1.0": Release("0.23.3", "tokenizers-0", "LODESTAR_TOKENIZERS_0_PYTHON"),
    "2.0": Release("1.0.0", "tokenizers-1", "LODESTAR_TOKENIZERS_1_PYTHON"),
}
