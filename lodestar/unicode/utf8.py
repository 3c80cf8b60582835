"""Which bytes UTF-8 uses."""

UTF8_BYTES = bytes([*range(0xC0), *range(0xC2, 0xF5)])
CONTINUATIONS = bytes(range(0x80, 0xC0))
