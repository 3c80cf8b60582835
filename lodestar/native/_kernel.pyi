"""The kernel's classes. Tables are laid out as `lodestar.unicode` and `lodestar.oniguruma` say."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

_Table: TypeAlias = array[int]
_Span: TypeAlias = tuple[int, int]
_Made = TypeVar("_Made")

ID_BOUND: int
MOST_MERGES: int

def limit_instructions(most: int, /) -> int:
    """For tests: 0 is plain C++, 1 AVX2 or NEON, and 2 AVX-512. Returns the level in use."""

def lift_tables(
    json: bytes, max_id: int, /
) -> tuple[bytes, Vocabulary, bytes, list[float], bytes, int] | None: ...
def record_texts(
    lines: bytes, field: bytes, /
) -> tuple[NDArray[Any], NDArray[np.int64], NDArray[np.int64]]: ...
def lift_ranks(file: bytes, most: int, max_id: int, /) -> tuple[Vocabulary, bytes] | None: ...
def lift_tekken(json: bytes, most: int, /) -> tuple[bytes, int, int] | None: ...
def lift_pieces(proto: bytes, /) -> tuple[bytes, bytes, bytes, int]: ...
def lift_texts(array: bytes, /) -> bytes | None: ...
def text_bounds(packed: bytes, /) -> bytes: ...
def unpack_texts(packed: bytes, count: int, /) -> list[str]: ...
def pack_tokens(tokens: Vocabulary, ids: _Table, /) -> bytes: ...
def distinct_vocabulary(packed: bytes, ids: _Table, max_id: int, /) -> Vocabulary | None: ...
def all_merges(tokens: Vocabulary, /) -> bytes: ...
def ranked_merges(tokens: Vocabulary, /) -> tuple[bytes, bytes, list[int], bool]: ...
def scored_merges(
    tokens: Vocabulary, scores: array[float], is_joinable: bytes, /
) -> tuple[bytes, bytes, list[int], bool]: ...

class CharSet:
    def __init__(self, bounds: _Table, /) -> None: ...

class Matcher: ...

class DfaMatcher(Matcher):
    def __init__(
        self, classes: _Table, count: int, transitions: _Table, accepting: bytes, starts: _Table, /
    ) -> None: ...

class PythonMatcher(Matcher):
    def __init__(self, find: Callable[[str], list[_Span]], /) -> None: ...

class Step: ...

class Translate(Step):
    def __init__(self, images: _Table, padded: _Table, removed: _Table, /) -> None: ...

class Replace(Step):
    def __init__(self, matcher: Matcher, content: str, may_open: bool = False) -> None: ...

class Prefix(Step):
    def __init__(
        self, prefix: str, unless_present: bool, only_at_origin: bool, by_position: bool, /
    ) -> None: ...

class Strip(Step):
    def __init__(self, spaces: _Table, left: bool, right: bool, /) -> None: ...

class SpellBytes(Step): ...

class NormalForm(Step):
    def __init__(self, classes: _Table, parts: _Table, composites: _Table, /) -> None: ...

class Precompiled(Step):
    def __init__(self, charsmap: bytes, grapheme_classes: _Table, /) -> None: ...

class Split(Step):
    def __init__(self, matcher: Matcher, behavior: int, invert: bool, /) -> None: ...

class FixedLength(Step):
    def __init__(self, length: int, /) -> None: ...

class ScriptSplit(Step):
    def __init__(self, scripts: _Table, /) -> None: ...

class AddedPass:
    """An entry is text, id, single_word, lstrip, rstrip, and whether its matches are rejected."""

    def __init__(
        self,
        entries: Sequence[tuple[str, int, bool, bool, bool, bool]],
        spaces: _Table,
        word_characters: _Table,
        resumes: bool,
        /,
    ) -> None: ...

class PatternCutter:
    def __init__(
        self,
        classes: _Table,
        before: bytes,
        after: bytes,
        second: bytes,
        any_second: int,
        /,
    ) -> None: ...

class Vocabulary:
    def __init__(self, count: int, tokens: Iterable[str], ids: Iterable[int], /) -> None: ...
    def find(self, token: object, /) -> int | None: ...
    def tokens(self, ids: _Table, /) -> list[str]: ...
    @property
    def longest(self) -> int: ...
    @property
    def id_bound(self) -> int: ...

class Merges:
    """Merges that do not resolve to ids are left out, and `complete` is then False."""

    def __init__(self, tokens: Vocabulary, packed: bytes, prefix: str, /) -> None: ...
    def has_repeats(self) -> bool: ...
    @property
    def complete(self) -> bool: ...

class Model: ...

class Bpe(Model):
    def __init__(
        self,
        tokens: Vocabulary,
        merges: Merges,
        dropout: float,
        unk_token: str | None,
        prefix: str,
        suffix: str,
        fuse_unk: bool,
        byte_fallback: bool,
        ignore_merges: bool,
        raw_bytes: bool,
        spans_words: bool,
    ) -> None: ...

class ClusterBpe(Model):
    def __init__(
        self,
        tokens: Vocabulary,
        merges: Merges,
        dropout: float,
        unk_token: str,
        classes: Sequence[int],
        joins: Sequence[tuple[str, str, str]],
        unk_fallback: bool,
        /,
    ) -> None: ...

class WordPiece(Model):
    def __init__(self, tokens: Vocabulary, unknown: str, prefix: str, longest: int, /) -> None: ...

class WordLevel(Model):
    def __init__(self, tokens: Vocabulary, unknown: str, /) -> None: ...

class Unigram(Model):
    def __init__(
        self,
        tokens: Vocabulary,
        scores: Sequence[float],
        unknown_score: float,
        unknown_id: int,
        byte_fallback: bool,
        /,
    ) -> None: ...

class Encoder:
    def __init__(
        self,
        raw_tokens: AddedPass,
        normalizers: Sequence[Step],
        normalized_tokens: AddedPass,
        pre_tokenizers: Sequence[Step],
        model: Model,
        cutter: PatternCutter | None,
        cut_step: int,
        needs_spans: bool,
    ) -> None: ...
    def ids(self, text: str, seed: int = 0, /) -> list[int]: ...
    def count(self, text: str, seed: int, /) -> int: ...
    def tokens(
        self, text: str, seed: int, open: bool = False
    ) -> tuple[list[int], list[str], list[_Span], list[int]]:
        """Of an `open` text, only those that stay however it goes on. That needs `stops_early`."""
    @property
    def stops_early(self) -> bool: ...
    def offsets(self, text: str, seed: int, /) -> list[_Span]: ...
    def placed(self, text: str, seed: int, /) -> NDArray[np.uint32]: ...
    def flat_lines(
        self, block: bytes, before: Sequence[int], after: Sequence[int], narrow: bool, /
    ) -> tuple[NDArray[Any], NDArray[np.int64]]: ...
    def flat_joined(
        self,
        data: NDArray[np.uint8],
        bounds: NDArray[np.int64],
        before: Sequence[int],
        after: Sequence[int],
        narrow: bool,
        /,
    ) -> tuple[NDArray[Any], NDArray[np.int64]]: ...
    def flat(
        self, texts: tuple[str, ...], before: Sequence[int], after: Sequence[int], threads: int, /
    ) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...

class TokenStrings:
    def __init__(self, encoder: Encoder, /) -> None: ...

class KernelFields:
    def column(self, name: str, /) -> list[Any]: ...
    def size(self) -> int: ...
    def sequences(self) -> int: ...
    def ranges(self) -> dict[int, range]: ...
    def windows(self) -> list[KernelFields]: ...

class Finisher(Generic[_Made]):
    """An input that is not made of str, list and tuple raises TypeError."""

    def __init__(
        self,
        encoder: Encoder,
        strings: TokenStrings,
        plan: object,
        kind: type[_Made],
        slots: Sequence[object],
        ends: tuple[list[int], list[int]] | None,
        draw: Callable[[], int] | None,
        timed: Callable[[int, Callable[[], None]], None] | None,
        cores: Callable[[], int],
    ) -> None: ...
    def set_truncation(
        self, max_length: int, stride: int, strategy: int, cuts_left: bool, is_version_2: bool, /
    ) -> None: ...
    def set_padding(
        self, length: int | None, multiple: int, pads_left: bool, id: int, type_id: int, token: str
    ) -> None: ...
    def add_trim(self, add_prefix_space: bool, spaces: CharSet, /) -> None: ...
    def encode_text(self, text: str, /) -> _Made: ...
    def encode(self, text: object, pair: object, is_split: bool) -> _Made: ...
    def encode_batch(
        self,
        inputs: list[Any],
        is_split: bool,
        names: tuple[str, ...],
        as_arrays: bool,
        with_encodings: bool,
        /,
    ) -> tuple[list[_Made], dict[str, Any]]: ...
    def fields(self, text: str, first_read: str, /) -> KernelFields: ...

class WordSource: ...

class WordCutter(WordSource):
    def __init__(self, steps: Sequence[Step], needs_spans: bool, raw_bytes: bool, /) -> None: ...

class TokenRule:
    def __init__(
        self, continuation: str | None, always_spaced: bool, replacements: Sequence[tuple[str, str]]
    ) -> None: ...

class Decoder:
    def __init__(
        self,
        tokens: Vocabulary,
        added: dict[int, str],
        special_ids: Sequence[int],
        first: TokenRule,
        later: TokenRule,
        byte_level: bool,
        byte_fallback: bool,
        stripped: str,
        strip_count: int,
        /,
    ) -> None: ...
    def decode(self, ids: list[int], skip_special: bool, skip_unknown: bool, /) -> str | None: ...
    def decode_known(self, ids: list[int], skip_special: bool, /) -> str: ...

class Stream:
    def __init__(
        self, decoder: Decoder, skip_special: bool, listed: Callable[[Any], list[int]], /
    ) -> None: ...
    def step(self, ids: object, /) -> str: ...
    def flush(self) -> str: ...
    def state(self) -> tuple[bytes, bytes, int, bool, bool]: ...
    def resume(
        self, ready: bytes, character: bytes, strips: int, is_first: bool, is_broken: bool, /
    ) -> None: ...
