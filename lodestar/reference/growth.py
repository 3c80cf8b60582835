"""The bound on how far a chain of steps may multiply a text."""


def growth_limit(size: int, whole: int = 0) -> int:
    """The most UTF-8 bytes that any step may make of a segment of `size` bytes.

    The segments of a text of `whole` bytes share the spare mebibyte.
    """
    return 64 * size + (max((size << 20) // whole, 256) if size < whole else 2**20)


def utf8_size(text: str) -> int:
    """The length in UTF-8 bytes."""
    return len(text) if text.isascii() else len(text.encode())


def check_growth(size: int, limit: int) -> None:
    """Stop a step whose output has reached, or would reach, `size` bytes."""
    if size > limit:
        raise ValueError(
            f"the tokenizer's steps multiply this text past {limit:,} bytes, the limit for its "
            "length (64 times its size plus 1 MiB)"
        )
