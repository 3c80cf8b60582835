"""The plugin of vLLM and SGLang, which run it in each of their processes as it starts."""

import os

from lodestar.adapters.transformers import patch


def activate() -> None:
    """`patch`, if LODESTAR=1 is in the environment: installing lodestar changes no server."""
    if os.environ.get("LODESTAR") == "1":
        patch()
