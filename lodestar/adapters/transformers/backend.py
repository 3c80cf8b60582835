"""A `Tokenizer` behind the mutable interface that transformers expects of its backend."""

import json
import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import transformers

from lodestar._util.files import PathLike
from lodestar.formats.tokenizer_json.components import build_block
from lodestar.formats.tokenizer_json.writer import to_block
from lodestar.limits import Limits
from lodestar.loading.general import checked
from lodestar.reference.decoders import run_decoder
from lodestar.rules import WAIVABLE
from lodestar.spec import AddedToken, Padding, Spec, decoders
from lodestar.spec.models import Model
from lodestar.spec.pipeline import ADDED_FLAGS
from lodestar.tokenizer import Encoding, Tokenizer, settings
from lodestar.tokenizer.facade import pipeline_of, with_spec

_STRATEGIES = {in_file: name for name, in_file in settings.STRATEGIES.items()}


class _Call(threading.local):
    """What transformers sets just before each call. Each thread has its own."""

    def __init__(self, spec: Spec) -> None:
        self.truncation: dict[str, Any] | None = None
        self.padding: Padding | None = spec.padding
        self.special_as_text = False
        if cut := spec.truncation:
            self.truncation = {
                "max_length": cut.max_length,
                "stride": cut.stride,
                "strategy": _STRATEGIES[cut.strategy],
                "direction": cut.direction.lower(),
            }


@dataclass(frozen=True)
class _Decoder:
    """transformers decodes lists of strings with this, and reads its state for stop strings."""

    decoder: decoders.Decoder

    def decode(self, tokens: list[str]) -> str:
        return run_decoder(decoders.steps(self.decoder).values(), list(tokens))

    def __getstate__(self) -> bytes:
        return json.dumps(to_block(self.decoder)).encode()


class Backend:
    """The part of `tokenizers.Tokenizer` that transformers uses. `tokenizer` does the work.

    With slots, assigning a stage that cannot be changed, such as `normalizer`, is an error.
    """

    __slots__ = ("_call", "_limits", "_plain", "tokenizer")

    def __init__(self, tokenizer: Tokenizer, limits: Limits | None = None) -> None:
        self.tokenizer = tokenizer
        self._limits = limits or Limits()
        self._call = _Call(tokenizer.spec)
        self._plain: Tokenizer | None = None

    def __reduce__(self) -> tuple[type[Self], tuple[Tokenizer, Limits]]:
        # Without the last call's settings, so that a dataset's fingerprint does not depend on them.
        return type(self), (self.tokenizer, self._limits)

    def __deepcopy__(self, memo: object) -> Self:
        return type(self)(self.tokenizer, self._limits)

    def encode_batch(
        self, inputs: Iterable[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        call, spec = self._call, self.tokenizer.spec
        cut = None
        if call.truncation:
            cut = settings.truncation(
                spec, **call.truncation, add_special_tokens=add_special_tokens
            )
        pipeline = pipeline_of(
            self.tokenizer, add_special_tokens, call.special_as_text, cut, call.padding
        )
        return pipeline.encode_batch(list(inputs), is_pretokenized)

    def plain_ids(self, text: str) -> list[int]:
        """The ids of a text in which no added token is looked for."""
        if self._plain is None:
            spec = self.tokenizer.spec
            self._plain = self._built(Spec(spec.model, (), spec.normalizer, spec.pre_tokenizer))
        return self._plain.encode(text).ids

    def decode(self, ids: Iterable[int], skip_special_tokens: bool = True) -> str:
        # Models have more rows than tokens, and transformers leaves such ids out.
        return self.tokenizer.decode(ids, skip_special_tokens, skip_unknown=True)

    @property
    def encode_special_tokens(self) -> bool:
        return self._call.special_as_text

    @encode_special_tokens.setter
    def encode_special_tokens(self, value: bool) -> None:
        self._call.special_as_text = bool(value)

    @property
    def truncation(self) -> dict[str, Any] | None:
        return self._call.truncation

    def enable_truncation(
        self,
        max_length: int,
        stride: int = 0,
        strategy: str = "longest_first",
        direction: str = "right",
    ) -> None:
        lengths = {"max_length": max_length, "stride": stride}
        self._call.truncation = lengths | {"strategy": strategy, "direction": direction}

    def no_truncation(self) -> None:
        self._call.truncation = None

    @property
    def padding(self) -> dict[str, Any] | None:
        fill = self._call.padding
        if fill is None:
            return None
        names = ("length", "pad_id", "pad_token", "pad_type_id", "pad_to_multiple_of")
        return {name: getattr(fill, name) for name in names} | {"direction": fill.direction.lower()}

    def enable_padding(
        self, pad_token: str | None = None, pad_id: int | None = None, **options: Any
    ) -> None:
        # transformers passes a saved padding back as it is, even if its two halves disagree.
        if pad_token is None or pad_id is None:
            spec, side_files = self.tokenizer.spec, self.tokenizer.side_files
            pad_token, pad_id = settings.token_to_pad_with(spec, side_files, pad_token, pad_id)
        self._call.padding = settings.padding(pad_token, pad_id, **options)

    def no_padding(self) -> None:
        self._call.padding = None

    @property
    def model(self) -> Model:
        return self.tokenizer.spec.model

    @property
    def decoder(self) -> _Decoder | None:
        decoder = self.tokenizer.spec.decoder
        return None if decoder is None else _Decoder(decoder)

    @property
    def post_processor(self) -> Self | None:
        """transformers asks only whether there is one, and its `num_special_tokens_to_add`."""
        return None if self.tokenizer.spec.post_processor is None else self

    @post_processor.setter
    def post_processor(self, processor: Any) -> None:
        """Takes one of `tokenizers.processors`, as transformers builds for `add_bos_token`."""
        block = None if processor is None else json.loads(processor.__getstate__())
        spec = replace(self.tokenizer.spec, post_processor=build_block("post_processor", block))
        checked(spec, self._limits, WAIVABLE)
        self.tokenizer = with_spec(self.tokenizer, spec)

    def get_added_tokens_decoder(self) -> dict[int, Any]:
        return {
            token.id: transformers.AddedToken(token.content, **_flags(token))
            for token in sorted(self.tokenizer.spec.added, key=lambda token: token.id)
        }

    def add_special_tokens(self, tokens: Iterable[Any]) -> int:
        return self.add_tokens(tokens, special=True)

    def add_tokens(self, tokens: Iterable[Any], special: bool = False) -> int:
        """How many tokens were new, or got new flags. Each call compiles the tokenizer anew."""
        spec = self.tokenizer.spec
        added = {token.content: token for token in spec.added}
        changes = 0
        for given in tokens:
            token = transformers.AddedToken(given) if isinstance(given, str) else given
            token.special = token.special or special
            old = added.get(token.content)
            new = AddedToken(old.id if old else 0, token.content, **_flags(token))
            if new.content and new != old:
                added[new.content] = new
                changes += 1
        if changes:
            numbered = replace(spec, added_tokens=tuple(added.values())).added
            spec = checked(replace(spec, added_tokens=numbered), self._limits, WAIVABLE)
            self.tokenizer = self._built(spec)
        return changes

    def token_to_id(self, token: str) -> int | None:
        return self.tokenizer.token_to_id(token)

    def id_to_token(self, token_id: int) -> str | None:
        return self.tokenizer.id_to_token(token_id)

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        return self.tokenizer.get_vocab(with_added_tokens)

    def get_vocab_size(self, with_added_tokens: bool = True) -> int:
        return self.tokenizer.get_vocab_size(with_added_tokens)

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return self.tokenizer.num_special_tokens_to_add(is_pair)

    def to_str(self, pretty: bool = False) -> str:
        return self.tokenizer.to_str(pretty)

    def save(self, path: PathLike, pretty: bool = True) -> None:
        self.tokenizer.save(path, pretty, overwrite=True)

    def _built(self, spec: Spec) -> Tokenizer:
        return Tokenizer(
            spec, engine="reference" if self.tokenizer.engine == "reference" else "auto"
        )


def _flags(token: Any) -> dict[str, bool]:
    return {flag: getattr(token, flag) for flag in ADDED_FLAGS}
