"""Bounds on what a file may ask of the loader."""

from lodestar._util.frozen import Frozen

# Past these, an id or a rank no longer fits the integers that hold it.
LARGEST_ID = 2**32 - 1
_CEILINGS = {"max_merges": 2**29, "max_id": LARGEST_ID, "max_padding_length": 2**32 - 1}
# What the kernel lets the steps multiply a text by. Only the reference engine can allow more.
GROWTH = 64


class Limits(Frozen, kw_only=True):
    """A value equal to its limit loads. Lengths of text are in UTF-8 bytes."""

    max_file_bytes: int = 2**28
    max_vocab_size: int = 2**22
    max_merges: int = 2**23
    max_token_length: int = 16_384
    max_added_tokens: int = 2**18
    max_nesting: int = 64
    max_pattern_length: int = 8_192
    max_id: int = 2**24 - 1
    max_padding_length: int = 2**22
    max_steps: int = 2_048
    max_growth: int = GROWTH

    def __post_init__(self) -> None:
        for name in self.field_options:
            value = getattr(self, name)
            if type(value) is not int:
                raise TypeError(f"{name} must be an int, not {value!r}")
            if value < 0:
                raise ValueError(f"{name} must not be negative, and is {value:,}")
            if value > _CEILINGS.get(name, value):
                raise ValueError(f"{name} can be at most {_CEILINGS[name]:,}, not {value:,}")
        if self.max_growth < GROWTH:
            raise ValueError(f"max_growth must be at least {GROWTH}, not {self.max_growth:,}")
