"""The backend of a model that `tokenizers` does not have, such as akuru-token's."""

from dataclasses import replace
from typing import Any, NoReturn

from lodestar._util.files import PathLike
from lodestar.adapters.transformers.backend import Backend
from lodestar.formats.tokenizer_json.writer import to_json
from lodestar.spec import Spec
from lodestar.spec.models import BPE, own_format_of, unk_token_of
from lodestar.tokenizer import Tokenizer


def host_file(spec: Spec) -> bytes:
    """The tokenizer.json that a host loads; for such a model, with its vocabulary alone."""
    if own_format_of(spec.model):
        spec = replace(spec, model=BPE(spec.model.vocab, (), unk_token=unk_token_of(spec.model)))
    return to_json(spec, pretty=False).encode()


class OwnModelBackend(Backend):
    """The host's model is a stand-in, so the host may neither encode nor write the file."""

    __slots__ = ()

    def to_str(self, pretty: bool = False) -> str:
        return self._tokenizer().to_str(pretty)

    def save(self, path: PathLike, pretty: bool = True) -> None:
        self._tokenizer().save(path, pretty, overwrite=True)

    def _tokenizer(self) -> Tokenizer:
        tokenizer = self.mirror.for_encoding(False)
        assert tokenizer is not None, "its mirror is strict"
        return tokenizer

    def _on_host(self, name: str, *arguments: Any) -> NoReturn:
        super()._on_host(name, *arguments)
        raise ValueError(f"{name} would need `tokenizers` here, which does not have this model")
