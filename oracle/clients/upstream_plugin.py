"""The pytest plugin of `upstream`: lodestar under the tests, and local files in the hub's place."""

import sys
from pathlib import Path

import pytest
import tokenizers

import lodestar
from lodestar.adapters.transformers.backend import Backend
from lodestar.adapters.transformers.mirror import Policy

HOST = tokenizers.Tokenizer
# The checkpoints with the same vocabulary as those that the binding tests download.
NAMED = {
    "gpt2": "gpt2",
    "t5-base": "t5-small",
    "hf-internal-testing/Llama-3.1-8B-Instruct": "llama-3",
    "hf-internal-testing/gpt-oss-20b": "o200k",
}


def _reading(name):
    return classmethod(lambda kind, *given, **named: kind(getattr(HOST, name)(*given, **named)))


class OnLodestar(Backend):
    """A backend that is made as a `tokenizers.Tokenizer` is."""

    def __init__(self, model, policy=None, mirror=None):
        host = model if isinstance(model, HOST) else HOST(model)
        super().__init__(host, policy or Policy(strict=True), mirror)

    from_str = _reading("from_str")
    from_file = _reading("from_file")
    from_pretrained = _reading("from_pretrained")


def pytest_addoption(parser):
    parser.addoption("--on-lodestar", action="store_true")
    parser.addoption("--checkpoints", type=Path)


def pytest_configure(config):
    if config.option.on_lodestar:
        lodestar.patch(strict=True)


@pytest.fixture(scope="session", autouse=True)
def bindings_prepared(request, tmp_path_factory):
    """The binding tests make their tokenizers themselves, so their modules get another class."""
    if not (utils := sys.modules.get("tests.utils")):
        return
    checkpoints, folder = request.config.option.checkpoints, tmp_path_factory.mktemp("data")
    for name in ("roberta-base", "bert-base-uncased"):
        HOST.from_file(str(checkpoints / name / "tokenizer.json")).model.save(str(folder), name)

    def from_pretrained(name, **_):
        if name not in NAMED:
            pytest.skip(f"{name} is not at hand")
        return HOST.from_file(str(checkpoints / NAMED[name] / "tokenizer.json"))

    utils.download = lambda name: str(folder / name)
    HOST.from_pretrained = staticmethod(from_pretrained)
    if request.config.option.on_lodestar:
        for name, module in list(sys.modules.items()):
            if name.startswith(("tests.", "tokenizers.implementations.")):
                module.Tokenizer = OnLodestar
