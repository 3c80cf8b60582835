"""Compiles a `Spec` into the kernel's tables. Nothing else imports the kernel.

Without a compiler there is no kernel: `available` is then False, and nothing else here exists.
"""

from importlib.util import find_spec

available = find_spec("lodestar.native._kernel") is not None

if available:
    from lodestar.native._kernel import Stream
    from lodestar.native.encoder import NativeEncoder, compile_encoder
    from lodestar.native.finishing import compile_finisher
    from lodestar.native.models import fits, merges_resolve
    from lodestar.native.reading import KernelBulk, read_flawless, record_texts

__all__ = [
    "KernelBulk",
    "NativeEncoder",
    "Stream",
    "available",
    "compile_encoder",
    "compile_finisher",
    "fits",
    "merges_resolve",
    "read_flawless",
    "record_texts",
]
