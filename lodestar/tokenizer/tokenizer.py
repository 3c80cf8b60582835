"""`Tokenizer`: every call that users make, each handed on to the part that does it."""

import copy
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter, is_
from typing import TYPE_CHECKING, Any, Literal, Self

from lodestar._util.files import PathLike
from lodestar._util.frozen import replace
from lodestar.checkpoint.side_files import SideFiles
from lodestar.reference.added import distinct_tokens
from lodestar.reference.frames import FinishingPlan
from lodestar.spec import Padding, Spec, Truncation
from lodestar.spec.models import has_dropout, size_of
from lodestar.spec.pipeline import has_byte_level_model
from lodestar.spec.processors import added_count, steps
from lodestar.tokenizer import settings
from lodestar.tokenizer.arguments import as_list, check_text, check_well_formed, whole_number
from lodestar.tokenizer.encoding import Encoding
from lodestar.tokenizer.engines import Engines
from lodestar.tokenizer.pipeline import EncodingPipeline
from lodestar.tokenizer.stream import DecodeStream
from lodestar.unicode.byte_alphabet import stray_tokens

if TYPE_CHECKING:
    from random import Random

    from lodestar.reference.interface import Flat

Input = str | Sequence[str]

# What `_wire` builds from the spec, and so what a pickle leaves out.
_WIRED = ("_engines", "_pipelines", "_added_ids", "_encode_text", "_encode_bare_text")
# What the engines are compiled from. Tokenizers that differ only in the rest share them.
_COMPILED = attrgetter("model", "added_tokens", "normalizer", "pre_tokenizer", "decoder", "version")
_MODEL_INPUTS = ("ids", "attention_mask")
_MOST_PIPELINES = 128  # Callers may pass a new length every time.


class Tokenizer:
    """Turns text into ids and back. Immutable, picklable, safe across threads and after `fork`.

    `lodestar.load` makes one. With `special_as_text`, which every call that encodes takes, no
    special token but the unknown one comes from the text.
    """

    def __init__(
        self,
        spec: Spec,
        /,
        *,
        engine: str = "auto",
        training_stats: Any = None,
        side_files: SideFiles | None = None,
    ) -> None:
        self._spec = spec
        self._side_files = side_files or SideFiles()
        self._training_stats = training_stats
        self._seeds: Random | None = None
        self._wire(Engines(spec, engine))

    @property
    def spec(self) -> Spec:
        return self._spec

    @property
    def side_files(self) -> SideFiles:
        """The configs and chat templates of the checkpoint that it was loaded from."""
        return self._side_files

    @property
    def engine(self) -> str:
        """What encodes: "kernel", "reference", or "mixed" for some of each."""
        return self._engines.name

    @property
    def training_stats(self) -> Any:
        """What the trainer measured; None for a tokenizer that was loaded."""
        return self._training_stats

    def encode(
        self,
        text: Input,
        /,
        pair: Input | None = None,
        is_pretokenized: bool = False,
        add_special_tokens: bool = True,
        *,
        special_as_text: bool = False,
    ) -> Encoding:
        """Encode a text or a pair, truncated and padded as the tokenizer is set to."""
        if type(text) is str and pair is None and not (is_pretokenized or special_as_text):
            try:
                return (self._encode_text if add_special_tokens else self._encode_bare_text)(text)
            except ValueError:
                check_well_formed(text)
                raise
        pipeline = self._as_set(add_special_tokens, special_as_text)
        return pipeline.encode(text, pair, is_pretokenized)

    def encode_batch(
        self,
        inputs: Iterable[Input | Sequence[Input]],
        /,
        is_pretokenized: bool = False,
        add_special_tokens: bool = True,
        *,
        special_as_text: bool = False,
    ) -> list[Encoding]:
        """Encode many texts or pairs, padded together."""
        pipeline = self._as_set(add_special_tokens, special_as_text)
        return pipeline.encode_batch(as_list(inputs, "the batch", "texts"), is_pretokenized)

    def encode_flat(
        self,
        texts: Iterable[str],
        /,
        *,
        add_special_tokens: bool = True,
        threads: int | None = None,
        special_as_text: bool = False,
    ) -> "Flat":
        """Two arrays: text `i` has `ids[bounds[i] : bounds[i + 1]]`. Never truncates or pads."""
        threads = None if threads is None else whole_number(threads, "threads", least=1)
        pipeline = pipeline_of(self, add_special_tokens, special_as_text)
        return pipeline.flat(as_list(texts, "the batch", "texts"), threads)

    def __call__(
        self,
        texts: str | Iterable[Input],
        /,
        padding: bool | int | str = False,
        truncation: bool | int | str | None = None,
        *,
        max_length: int | None = None,
        add_special_tokens: bool = True,
        special_as_text: bool = False,
        return_tensors: Literal["np"] | None = None,
    ) -> dict[str, Any]:
        """A model's `input_ids` and `attention_mask`: a list for each text, or for the one text.

        `padding` is True for the longest text's length, or a length. `truncation` is a length,
        False for none, or None for the tokenizer's own. With `return_tensors="np"`, each of the
        two is an array with a row for each text.
        """
        if return_tensors not in (None, "np"):
            raise ValueError(f"return_tensors must be 'np' or None, not {return_tensors!r}")
        asked = padding, truncation, max_length, add_special_tokens, special_as_text
        key = asked, type(padding), type(truncation), type(max_length)  # True is not the length 1.
        try:
            pipeline = self._pipelines[key]
        except (KeyError, TypeError):
            pipeline = _kept(self, key, self._as_asked(*asked))
        is_one, arrays = isinstance(texts, str), return_tensors is not None
        inputs = [texts] if is_one else as_list(texts, "the batch", "texts")
        ids, masks = pipeline.columns(inputs, False, _MODEL_INPUTS, arrays, False)[1].values()
        if arrays and isinstance(ids, list):
            raise ValueError("the texts differ in length, so they make no array: pass padding=True")
        if is_one and not arrays:
            ids, masks = ids[0], masks[0]
        return {"input_ids": ids, "attention_mask": masks}

    def count(
        self, text: str, /, *, add_special_tokens: bool = True, special_as_text: bool = False
    ) -> int:
        """How many tokens a text has, with no truncation or padding."""
        return pipeline_of(self, add_special_tokens, special_as_text).count(text)

    def chunk(
        self,
        text: str,
        /,
        max_tokens: int,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        special_as_text: bool = False,
    ) -> list[str]:
        """Cut a text into chunks of which each, encoded alone, has at most `max_tokens` tokens.

        Each repeats up to `overlap` tokens of the one before; with none, they join to the text.
        It ends where a paragraph does if it can, or else a sentence, or else a word.
        """
        spans = self.chunk_spans(
            text,
            max_tokens,
            overlap,
            add_special_tokens=add_special_tokens,
            special_as_text=special_as_text,
        )
        return [text[start:end] for start, end in spans]

    def chunk_spans(
        self,
        text: str,
        /,
        max_tokens: int,
        overlap: int = 0,
        *,
        add_special_tokens: bool = True,
        special_as_text: bool = False,
    ) -> list[tuple[int, int]]:
        """Where each of `chunk`'s parts starts and ends in the text."""
        from lodestar.tokenizer.chunking import Chunker

        check_well_formed(check_text(text))
        if has_dropout(self._spec.model):
            raise ValueError("dropout makes lengths random: use with_dropout(None).chunk(...)")
        pipeline = pipeline_of(self, add_special_tokens, special_as_text)
        max_tokens = whole_number(max_tokens, "max_tokens", least=1)
        chunker = Chunker(text, pipeline.encoder, pipeline.count, max_tokens)
        return list(chunker.spans(whole_number(overlap, "overlap")))

    def decode(
        self, ids: Iterable[int], /, skip_special_tokens: bool = True, *, skip_unknown: bool = False
    ) -> str:
        """The text of some ids. One outside the vocabulary is an error, unless `skip_unknown`."""
        listed = as_list(ids, "ids", "integers")
        return self._engines.decode(listed, skip_special_tokens, skip_unknown)

    def decode_batch(
        self,
        sequences: Iterable[Iterable[int]],
        /,
        skip_special_tokens: bool = True,
        *,
        skip_unknown: bool = False,
    ) -> list[str]:
        """The text of each list of ids."""
        rows = as_list(sequences, "the batch", "lists of ids")
        return [self.decode(ids, skip_special_tokens, skip_unknown=skip_unknown) for ids in rows]

    def stream(
        self,
        prompt_ids: Iterable[int] = (),
        *,
        skip_special_tokens: bool = True,
        stop: str | Iterable[str] | None = None,
    ) -> DecodeStream:
        """A decoder for ids that come one at a time, after a prompt whose text it leaves out.

        It holds back what may become one of the `stop` strings, and ends before the first.
        """
        is_default = type(prompt_ids) is tuple and not prompt_ids
        prompt = [] if is_default else as_list(prompt_ids, "prompt_ids", "integers")
        return DecodeStream(self._engines, bool(skip_special_tokens), prompt, stop)

    def token_bytes(self, token_id: int, /) -> bytes:
        """The bytes that a token decodes to in the middle of a text."""
        return self._engines.reference_decoder().token_bytes(token_id)

    def token_to_id(self, token: str, /) -> int | None:
        """The id of a token, if it has one."""
        added = self._added_ids.get(check_text(token, "the token"))
        return self._spec.model.vocab.get(token) if added is None else added

    def id_to_token(self, token_id: int, /) -> str | None:
        """The token with an id, if there is one."""
        return self._engines.id_to_token(whole_number(token_id, "the id", least=-(2**63)))

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        """A new dict from token to id."""
        return dict(self._spec.model.vocab.items()) | (self._added_ids if with_added_tokens else {})

    def get_vocab_size(self, with_added_tokens: bool = True) -> int:
        """The oracle's count. That of version 2.0 takes some added tokens twice."""
        spec = self._spec
        if not with_added_tokens:
            return size_of(spec.model)
        if spec.version == "1.0":
            return self.vocab_size
        added = [token.content for token in distinct_tokens(spec).values()]
        strays = stray_tokens(added) if has_byte_level_model(spec) else {}
        return size_of(spec.model) + sum(t in strays or t not in spec.model.vocab for t in added)

    @property
    def vocab_size(self) -> int:
        """How many tokens there are, the added ones included. Past gaps, ids go beyond this."""
        model = self._spec.model
        outside = sum(token not in model.vocab for token in self._added_ids)
        return size_of(model) + outside - len(self._spec.aliases)

    def num_special_tokens_to_add(self, is_pair: bool = False) -> int:
        """How many tokens the post-processor inserts."""
        return added_count(steps(self._spec.post_processor).values(), is_pair)

    def with_truncation(
        self,
        max_length: int | None,
        stride: int = 0,
        strategy: str = "longest_first",
        direction: str = "right",
    ) -> Self:
        """A tokenizer that cuts encodings to `max_length`, or with None does not."""
        cut = None
        if max_length is not None:
            cut = settings.truncation(self._spec, max_length, stride, strategy, direction)
        return self._with(replace(self._spec, truncation=cut))

    def with_padding(
        self,
        direction: str | None = "right",
        pad_id: int | None = None,
        pad_type_id: int = 0,
        pad_token: str | None = None,
        length: int | None = None,
        pad_to_multiple_of: int | None = None,
    ) -> Self:
        """A tokenizer that pads to `length` or the batch's longest, or with None does not.

        It pads with its own pad token, unless `pad_id` or `pad_token` names another.
        """
        fill = None
        if direction is not None:
            token = settings.token_to_pad_with(self._spec, self._side_files, pad_token, pad_id)
            fill = settings.padding(*token, direction, pad_type_id, length, pad_to_multiple_of)
        return self._with(replace(self._spec, padding=fill))

    def with_dropout(self, p: float | None, seed: int | None = None) -> Self:
        """A BPE tokenizer that skips each merge with probability `p`.

        Encodings vary from call to call; with a seed, their sequence is the same in every run.
        """
        from random import Random

        seeds = None if seed is None else Random(whole_number(seed, "seed", most=2**64 - 1))
        changed = self._with(settings.with_dropout(self._spec, p))
        changed._seeds = seeds
        changed._wire(changed._engines)
        return changed

    def with_options(
        self,
        *,
        add_bos: bool | str | None = None,
        add_eos: bool | str | None = None,
        unk_fallback: bool | None = None,
    ) -> Self:
        """A tokenizer with or without a token before and after each text; a string names it."""
        spec = self._spec
        if unk_fallback is not None:
            spec = settings.with_unk_fallback(spec, bool(unk_fallback))
        if add_bos is not None:
            spec = settings.with_end(spec, self._side_files, "bos", add_bos)
        if add_eos is not None:
            spec = settings.with_end(spec, self._side_files, "eos", add_eos)
        return self._with(spec)

    def to_str(self, pretty: bool = False) -> str:
        """The tokenizer as the text of a tokenizer.json; one of akuru-token's, as its own JSON."""
        from lodestar.formats.saving import json_text

        return json_text(self._spec, pretty)

    def save(self, path: PathLike, /, pretty: bool = True, *, overwrite: bool = False) -> None:
        """Write a tokenizer.json, whole or not at all.

        A .tiktoken, .txt or .spm path gets that piece list and its .recipe.json instead, or a
        `Refusal` if the list cannot keep the ids.
        """
        from lodestar.formats.saving import save

        save(self._spec, path, pretty, overwrite=overwrite)

    def save_pretrained(self, folder: PathLike, /, *, overwrite: bool = False) -> None:
        """Write a folder that transformers' AutoTokenizer loads, with the same ids."""
        from lodestar.checkpoint.saving import save_pretrained

        save_pretrained(self._spec, folder, overwrite, self.side_files)

    def __repr__(self) -> str:
        model = type(self._spec.model).__name__
        return f"<{type(self).__name__}: {model}, {self.vocab_size:,} tokens, {self.engine}>"

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"a tokenizer is immutable: {name} cannot be set")
        super().__setattr__(name, value)

    def __getstate__(self) -> tuple[dict[str, Any], str]:
        state = {name: value for name, value in vars(self).items() if name not in _WIRED}
        return state, self._engines.requested

    def __setstate__(self, state: tuple[dict[str, Any], str]) -> None:
        vars(self).update(state[0])
        self._wire(Engines(self._spec, state[1]))

    def _with(self, spec: Spec) -> Self:
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), _spec=spec, _seeds=copy.copy(self._seeds))
        compiles_alike = all(map(is_, _COMPILED(spec), _COMPILED(self._spec)))
        changed._wire(self._engines if compiles_alike else Engines(spec, self._engines.requested))
        return changed

    def _wire(self, engines: Engines) -> None:
        self._engines = engines
        self._pipelines: dict[object, EncodingPipeline] = {}
        self._added_ids = {token.content: token.id for token in self._spec.added}
        self._encode_text = self._as_set(True, False).encode_text
        self._encode_bare_text = self._as_set(False, False).encode_text

    def _as_set(self, add_special_tokens: bool, special_as_text: bool) -> EncodingPipeline:
        key, spec = (add_special_tokens, special_as_text), self._spec
        return self._pipelines.get(key) or _kept(
            self, key, pipeline_of(self, *key, spec.truncation, spec.padding)
        )

    def _as_asked(
        self,
        padding: bool | int | str,
        truncation: bool | int | str | None,
        max_length: int | None,
        add_special_tokens: bool,
        special_as_text: bool,
    ) -> EncodingPipeline:
        cut = settings.call_truncation(self._spec, truncation, max_length, add_special_tokens)
        limit = cut.max_length if cut else max_length
        fill = settings.call_padding(self._spec, self._side_files, padding, limit)
        return pipeline_of(self, add_special_tokens, special_as_text, cut, fill)


def pipeline_of(
    tokenizer: Tokenizer,
    add_special_tokens: bool,
    special_as_text: bool,
    truncation: Truncation | None = None,
    padding: Padding | None = None,
) -> EncodingPipeline:
    """The tokenizer's pipeline that truncates and pads as is given here, whatever its spec says."""
    key = (add_special_tokens, special_as_text, truncation, padding)
    if pipeline := tokenizer._pipelines.get(key):
        return pipeline
    spec = tokenizer.spec
    pipeline = EncodingPipeline(
        tokenizer._engines.encoder(bool(special_as_text)),
        FinishingPlan(spec.post_processor, add_special_tokens, truncation, padding, spec.version),
        _drawing(tokenizer._seeds) if has_dropout(spec.model) else None,
    )
    return _kept(tokenizer, key, pipeline)


def _kept(tokenizer: Tokenizer, key: object, pipeline: EncodingPipeline) -> EncodingPipeline:
    if len(tokenizer._pipelines) < _MOST_PIPELINES:
        with suppress(TypeError):  # A length may be an array's scalar, which has no hash.
            tokenizer._pipelines[key] = pipeline
    return pipeline


def kernel_decoding(tokenizer: Tokenizer) -> Callable[[list[int], bool], str] | None:
    """See `Engines.kernel_decoding`."""
    return tokenizer._engines.kernel_decoding()


def with_spec(tokenizer: Tokenizer, spec: Spec) -> Tokenizer:
    """The tokenizer with another checked spec, compiled anew only where that is needed."""
    return tokenizer._with(spec)


def _drawing(seeds: "Random | None") -> Callable[[], int]:
    """With no seed the system draws, so that forked workers do not draw alike."""
    from random import SystemRandom

    return partial((seeds or SystemRandom()).getrandbits, 64)
