"""What `patch` puts in the place of `tokenizers.decoders.DecodeStream`."""

import copy
from array import array
from contextlib import suppress
from functools import partial
from typing import Any, Self

import tokenizers

from lodestar.adapters.transformers.backend import HOST_STREAM, Backend
from lodestar.adapters.transformers.mirror import Decoding

_INCOMPLETE = "\ufffd"


class BackendStream:
    """Steps with a `Backend` or a `tokenizers.Tokenizer`, as the host's stream does.

    It decodes a window of ids again at each step, and so gives the same pieces and the same error.
    Where that is sure to give what it gave before, it looks the piece up.
    """

    def __init__(self, ids: Any = None, skip_special_tokens: bool | None = False) -> None:
        HOST_STREAM(ids, skip_special_tokens)  # for its errors
        self._skip = bool(skip_special_tokens)
        self._ids: list[int] = [] if ids is None else list(map(int, ids))
        self._given = ""  # the text of the first `_done` ids
        self._done = 0
        # Set while the window is one id of this decoding's pieces. `_given` is then out of date.
        self._steady: Decoding | None = None
        self._pieces: dict[int, str] = {}

    def step(self, tokenizer: Any, id: Any) -> str | None:
        """The text that one id or a list of them adds, or None while it is incomplete."""
        if type(tokenizer) is Backend:
            decoding = tokenizer.mirror.fixed_decoding or tokenizer.mirror.decoding()
        else:
            decoding = _decoding(tokenizer)
        if decoding is self._steady and type(id) is int and (piece := self._pieces.get(id)):
            self._ids[0] = id
            return piece
        new = [id] if type(id) is int and 0 <= id < 2**32 else _as_ids(id)
        self._catch_up()
        piece = self._decode_again(decoding, new)
        if piece and len(self._ids) == 1:
            self._settle(decoding)
        return piece

    def _decode_again(self, decoding: Decoding, new: list[int]) -> str | None:
        decode, ids, skip = decoding.decode, self._ids, self._skip
        if ids and not self._given and not (text := decode(ids, skip)).endswith(_INCOMPLETE):
            self._given, self._done = text, len(ids)
        ids += new
        text, given = decode(ids, skip), self._given
        if text == given or text.endswith(_INCOMPLETE):
            return None
        if not text.startswith(given):
            if len(text.encode()) <= len(given.encode()):
                return None
            # vLLM knows this error by its first words.
            raise Exception(
                f"Invalid prefix encountered while decoding stream. Token ID: {ids[-1]}, "
                f"Expected prefix: '{given}', Actual string: '{text}'"
            )
        del ids[: self._done]
        self._given, self._done = decode(ids, skip), len(ids)
        return text[len(given) :]

    def _settle(self, decoding: Decoding) -> None:
        """An id that is whole characters by itself adds the same after any other such id."""
        alone = self._given
        if decoding.pieces is None or not alone or _INCOMPLETE in alone:
            return
        pieces, (last,) = decoding.pieces[self._skip], self._ids
        if last not in pieces:
            piece = decoding.decode([last, last], self._skip)[len(alone) :]
            if _INCOMPLETE in piece:
                return
            pieces[last] = piece
        self._steady, self._pieces = decoding, pieces

    def _catch_up(self) -> None:
        if self._steady:
            self._given, self._steady = self._steady.decode(self._ids, self._skip), None

    def __getstate__(self) -> dict[str, Any]:
        self._catch_up()
        return vars(self) | {"_pieces": {}}

    def __copy__(self) -> Self:
        return copy.deepcopy(self)


def _decoding(tokenizer: Any) -> Decoding:
    if isinstance(tokenizer, Backend):
        return tokenizer.mirror.decoding()
    if not isinstance(tokenizer, tokenizers.Tokenizer):
        HOST_STREAM().step(tokenizer, [])  # raises
    return Decoding(partial(tokenizers.Tokenizer.decode, tokenizer))


def _as_ids(given: Any) -> list[int]:
    with suppress(TypeError, OverflowError):
        return array("I", [given]).tolist()
    HOST_STREAM().step(tokenizers.Tokenizer(tokenizers.models.BPE()), given)  # for its errors
    return list(map(int, given))
