"""Keeps a `Tokenizer` in step with a host, whose stages can be changed in place at any time."""

import copy
import hashlib
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any, Self

from tokenizers import decoders, models, normalizers

from lodestar import rules
from lodestar.adapters.transformers import reading
from lodestar.adapters.transformers.reading import STAGES, Host, state_of
from lodestar.errors import Refusal
from lodestar.formats.refusals import WAIVABLE, raise_unless
from lodestar.limits import Limits
from lodestar.spec import Spec
from lodestar.spec.models import BPE, Model
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.tokenizer import kernel_decoding, with_spec

# Once waived, these behave as in the host. Dropout would draw other numbers.
_EXACT_WAIVERS = WAIVABLE - {"saved-dropout"}
_SETTABLE: dict[type, Callable[[Any], object]] = {
    models.BPE: attrgetter(
        "dropout",
        "unk_token",
        "continuing_subword_prefix",
        "end_of_word_suffix",
        "fuse_unk",
        "byte_fallback",
        "ignore_merges",
    ),
    models.WordPiece: attrgetter(
        "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"
    ),
    models.WordLevel: attrgetter("unk_token"),
    models.Unigram: lambda model: getattr(model, "alpha", None),
}
# These have no setters, and a Sequence does not hand out its parts.
_FIXED_DECODERS = (type(None), decoders.ByteLevel, decoders.Sequence)
# A translation model sets a post-processor for each language, and switches at every call.
_MOST_KEPT = 256
_LONG_STATE = 4096


@dataclass(slots=True)
class Decoding:
    """The host's `decode`, for a list of ids that have been checked.

    The kernel's treats each token on its own. Streams then keep in `pieces` what an id adds to a
    text, without and with the skipping of special tokens.
    """

    decode: Callable[[list[int], bool], str]
    pieces: tuple[dict[int, str], dict[int, str]] | None = None


@dataclass(frozen=True)
class Policy:
    """What to do with a pipeline that lodestar cannot run, and `load`'s options.

    `allow` is None under `patch`, which has no such option.
    `own_model` runs in place of the host's model, which only stands in for it.
    """

    strict: bool = False
    limits: Limits = field(default_factory=Limits)
    allow: tuple[str, ...] | None = None
    engine: str = "auto"
    own_model: Model | None = None


class _SpecialsUnmatched(Spec):
    """The host's `encode_special_tokens`, under which the model may still make a special token."""

    @property
    def never_matched(self) -> frozenset[str]:
        return self.special_contents


class Mirror:
    """Each look compares the host's small parts. Whoever changes a large one calls `forget`."""

    def __init__(self, host: Host, policy: Policy) -> None:
        self.policy = policy
        self._host = host
        self._last: Tokenizer | None = None
        self._states: dict[str, object] = {}  # what the parts of `_last` were read from
        self._last_unmatched: Tokenizer | None = None
        self._normalizer: bytes | None = None  # its state, when it was last read in full
        self._lent: list[Any] = []
        self._warned: set[str] = set()
        self.forget(model=True)

    def of_copy(self, host: Host) -> Self:
        """The mirror of a copy of the host. It shares the tables, if the copy turns out alike."""
        twin = copy.copy(self)
        twin._host, twin._lent = host, []
        twin.forget(model=True)
        return twin

    def forget(self, *, model: bool = False) -> None:
        """Note that the added tokens or the normalizer were changed, or the model too."""
        if model:
            self._model = self._host.model
            self._model_options = _SETTABLE[type(self._model)]
            self._model_read: tuple[object, Model, bytes] | None = None
        self._kept: dict[object, Tokenizer | None] = {}
        self.forget_decoder()

    def forget_decoder(self) -> None:
        """Note that the decoder was replaced."""
        self._decoder = self._host.decoder
        self._decoding: tuple[object, Any] = self, None
        self.fixed_decoding: Decoding | None = None  # `decoding()`, if it cannot change in place

    def lend(self, stage: Any) -> None:
        """Note a Sequence that a caller holds, in which one long table can replace another."""
        if type(stage) is normalizers.Sequence:
            self._lent = [*self._still_held(), stage]

    def check(self) -> None:
        """Compile the pipeline, or raise its `Refusal`."""
        self._kept[self._marks(False)] = self._compiled(False)

    def for_encoding(self, encode_special_tokens: bool) -> Tokenizer | None:
        """The host as it is now, less truncation and padding; None if it must run by itself."""
        marks = self._marks(encode_special_tokens)
        kept = self._kept
        try:
            return kept[marks]
        except KeyError:
            pass
        try:
            tokenizer = self._compiled(encode_special_tokens)
        except Refusal as refusal:
            self.report(refusal)
            tokenizer = None
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        kept[marks] = tokenizer
        return tokenizer

    def decoding(self) -> Decoding:
        """How the host decodes now."""
        if self.fixed_decoding:
            return self.fixed_decoding
        if (state := state_of(self._decoder)) != self._decoding[0]:
            self._decoding = state, _decoding(self.for_encoding(False), self._host)
            if type(self._decoder) in _FIXED_DECODERS:
                self.fixed_decoding = self._decoding[1]
        decoding: Decoding = self._decoding[1]
        return decoding

    def report(self, refusal: Refusal) -> None:
        """Raise a refusal, or warn of it once."""
        if self.policy.strict:
            raise refusal
        if refusal.rule not in self._warned:
            self._warned = self._warned | {refusal.rule}
            message = f"lodestar leaves this tokenizer to `tokenizers`: {refusal}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def _marks(self, encode_special_tokens: bool) -> object:
        """A value that differs whenever the pipeline does."""
        host = self._host
        if self._lent:
            self._lent = self._still_held()
            if (state := state_of(host.normalizer)) != self._normalizer:
                self._normalizer = state
                self.forget()
        return (
            (_skimmed if len(self._normalizer or b"") > _LONG_STATE else state_of)(host.normalizer),
            state_of(host.pre_tokenizer),
            state_of(host.post_processor),
            state_of(host.decoder),
            self._model_options(self._model),
            encode_special_tokens,
        )

    def _still_held(self) -> list[Any]:
        # The list, the loop and the call account for three references.
        return [stage for stage in self._lent if sys.getrefcount(stage) > 3]

    def _compiled(self, encode_special_tokens: bool) -> Tokenizer:
        reading.check_release()
        states: dict[str, Any] = {name: state_of(getattr(self._host, name)) for name in STAGES}
        self._normalizer = states["normalizer"]
        last, before = self._last, self._states
        parts = {
            name: getattr(last.spec, name)
            if last and state == before[name]
            else reading.read_stage(name, state)
            for name, state in states.items()
        }
        parts["model"], states["model"] = self._read_model()
        added = reading.read_added(self._host)
        if last and added == last.spec.added_tokens:
            added = last.spec.added_tokens
        states["added_tokens"] = added
        growth = self.policy.limits.max_growth
        spec = Spec(added_tokens=added, max_growth=growth, **parts)
        changed = {name for name, state in states.items() if not last or state != before[name]}
        self._enforce(spec, changed)
        tokenizer = self._like(last, spec)
        self._last, self._states = tokenizer, states
        if encode_special_tokens:
            unmatched = _SpecialsUnmatched(added_tokens=added, max_growth=growth, **parts)
            tokenizer = self._last_unmatched = self._like(self._last_unmatched, unmatched)
        return tokenizer

    def _like(self, last: Tokenizer | None, spec: Spec) -> Tokenizer:
        return with_spec(last, spec) if last else Tokenizer(spec, engine=self.policy.engine)

    def _enforce(self, spec: Spec, changed: set[str]) -> None:
        limits, allow = self.policy.limits, self.policy.allow
        report = raise_unless({*_EXACT_WAIVERS, *(allow or ())})
        only_frames = changed <= {"post_processor"}
        for refusal in (rules.finishing if only_frames else rules).violations(spec, limits):
            if allow is None and refusal.rule not in _EXACT_WAIVERS:
                raise refusal  # with no advice to allow it
            report(refusal)
        reading.check_added(self._host, spec)
        reading.check_post_processor(self._host, spec)

    def _read_model(self) -> tuple[Model, bytes]:
        """The model and a digest of its state. The tables are parsed only if they are new."""
        options = self._model_options(self._model)
        if isinstance(self._model, models.Unigram) and options:
            raise reading.unreadable("/model", "it samples its pieces by chance")
        if (read := self._model_read) is not None:
            if read[0] == options:
                return read[1:]
            prefix = getattr(self._model, "continuing_subword_prefix", None)
            if isinstance(read[1], BPE) and read[1].continuing_subword_prefix != prefix:
                raise reading.unreadable("/model", "its merges were made for another prefix")
        state = self._model.__getstate__()
        digest = hashlib.sha256(state).digest()
        if self._last and digest == self._states["model"]:
            model = self._last.spec.model
        elif not self._last and self.policy.own_model:
            model = self.policy.own_model
        elif self.policy.own_model:
            raise reading.unreadable("/model", "it only stands in for another, and was changed")
        else:
            model = reading.read_model(self._host, state, self.policy.limits)
        self._model_read = options, model, digest
        return model, digest


def _skimmed(normalizer: Any) -> object:
    """A normalizer's state less its Precompiled tables, which are long and cannot be changed."""
    if type(normalizer) is normalizers.Sequence:
        return tuple([_skimmed(normalizer[at]) for at in range(len(normalizer))])
    return ... if type(normalizer) is normalizers.Precompiled else state_of(normalizer)


def _decoding(tokenizer: Tokenizer | None, host: Host) -> Decoding:
    on_host = partial(type(host).decode, host)
    if tokenizer is None:
        return Decoding(on_host)
    if in_kernel := kernel_decoding(tokenizer):
        return Decoding(in_kernel, ({}, {}))

    def decode(ids: list[int], skip_special_tokens: bool) -> Any:
        try:
            return tokenizer.decode(ids, skip_special_tokens, skip_unknown=True)
        except ValueError:
            return on_host(ids, skip_special_tokens)

    return Decoding(decode)
