"""The keys of a GGUF file that describe its tokenizer, read as llama.cpp reads them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count
from operator import add
from typing import Any, TypeVar

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.gguf.metadata import PREFIX, Numbers, Strings, invalid
from lodestar.formats.gguf.specials import SPECIAL_KINDS, added_tokens
from lodestar.formats.interface import Input
from lodestar.formats.refusals import Tolerated, Unwaivable
from lodestar.formats.sentencepiece.pieces import Kind, TypedPieces
from lodestar.spec.merges import Pair, columns
from lodestar.spec.models import BPE
from lodestar.spec.processors import SequenceItem, SpecialItem, SpecialToken, TemplateProcessing
from lodestar.spec.tool_models import JoiningBPE

T = TypeVar("T")

_SCORED = ("llama", "t5", "plamo2")


class GgufVocabulary:
    """Typed access to the tokenizer's keys, and the pieces that they list."""

    def __init__(self, metadata: dict[str, Any], given: Input) -> None:
        self._metadata = metadata
        self.given = given
        if PREFIX + "tokens" not in metadata:
            reason = f"the file has no {PREFIX}tokens. Of a model in several files, give the first."
            raise Refusal("missing-field", "", reason)
        texts = self.texts("tokens", "[EMPTY_{}]")
        kinds = self._column("token_type", [Kind.NORMAL] * len(texts), "iI", "int32")
        if others := set(kinds).difference(Kind):
            kinds = [Kind.UNDEFINED if kind in others else kind for kind in kinds]
        zeros = [0.0] * len(texts)
        self.pieces = TypedPieces(texts, zeros, bytes(kinds))
        if self.text("model") in _SCORED:
            scores = self._column("scores", zeros, "f", "float32")
            self.pieces = replace(self.pieces, scores=scores)
        self.vocab = self.pieces.checked_vocab(given)
        self.added_tokens = added_tokens(metadata, self.pieces, self.vocab)

    def get(self, key: str, default: T) -> T:
        """The value of a key, which must be of the default's type."""
        value: T = self._metadata.get(PREFIX + key, default)
        if type(value) is not type(default) and not (
            default == [] and isinstance(value, Numbers | Strings)
        ):
            raise invalid(f"{PREFIX}{key} is {show(value)}")
        return value

    def text(self, key: str) -> str:
        return self.get(key, b"").decode(errors="replace")

    def texts(self, key: str, if_empty: str = "") -> Sequence[str]:
        """An array of strings. An empty one becomes `if_empty`, formatted with its place."""
        items: Sequence[bytes] = self.get(key, [])
        if not isinstance(items, Strings):
            if items:
                raise invalid(f"an item of {PREFIX}{key} is not text")
            return []
        if texts := items.is_little_endian and self.given.bulk.lift_texts(items.data):
            return texts
        try:
            texts = list(map(bytes.decode, items))
        except UnicodeDecodeError:
            reason = f"an item of {PREFIX}{key} is not UTF-8, so no text gives it."
            self.given.report(Tolerated("gguf-invalid", "", reason))
            texts = list(map(_unreachable_unless_text, items))
        return [text or if_empty.format(at) for at, text in enumerate(texts)]

    def _column(self, key: str, default: list[Any], codes: str, name: str) -> list[Any]:
        """llama.cpp b9222 does not look at an array's type."""
        if PREFIX + key not in self._metadata:
            return default
        values, size = self.get(key, list[Any]()), len(default)
        if isinstance(values, Numbers) and values.code not in codes:
            reason = (
                f"{PREFIX}{key} is not an array of {name}. llama.cpp b9222 takes its bytes for "
                f"one, which can give other ids than its numbers. For those, write it as {name}."
            )
            values = values.taken_for(codes[0])
            varies = any(map(self.varies, range(size), values))
            self.given.report((Refusal if varies else Tolerated)("wrong-type", "", reason))
        if len(values) < size or isinstance(values, Strings):
            raise invalid(f"{PREFIX}{key} does not have a number for each token")
        return values[:size]

    def varies(self, at: int, score: float) -> bool:
        """A NaN on a piece that `llama` joins leaves the order to the C++ library's heap."""
        if not math.isnan(score) or self.text("model") != "llama":
            return False
        is_special = self.pieces.kinds[at] in SPECIAL_KINDS
        return len(self.pieces.texts[at]) > 1 and not is_special

    def respelt(self, spelling: Callable[[str], str]) -> TypedPieces:
        """The pieces spelt anew, but for those that are found whole."""
        texts = list(map(spelling, self.pieces.texts))
        for token in self.added_tokens:
            texts[token.id] = token.content
        return replace(self.pieces, texts=texts)

    def bpe(self, undo: Callable[[str], Iterable[str]]) -> BPE:
        """A merge's left part may begin with a space. Of a repeated merge, the first counts.

        `undo` gives what llama.cpp makes of a result that is no token.
        """
        if PREFIX + "merges" not in self._metadata:
            kind = Tolerated if self.text("pre") == "kimi-k2" else Refusal
            reason = f"the file has no {PREFIX}merges. Convert it again."
            self.given.report(kind("missing-field", "", reason))
        lines = self.texts("merges")
        if lifted := self.given.bulk.lift_merges(lines, self.vocab):
            return BPE(self.vocab, lifted)
        parts = ((line[:1], *line[1:].partition(" ")) for line in dict.fromkeys(lines))
        merges = tuple((first + left, right) for first, left, _, right in parts)
        return self._with_absent_tokens(merges, undo)

    def _with_absent_tokens(
        self, merges: Sequence[Pair], undo: Callable[[str], Iterable[str]]
    ) -> BPE:
        """No text holds a part that no merge makes, unless it is one character."""
        tokens, made = self.vocab.keys(), set(map(add, *columns(merges)))
        if absent := {part for part in chain(*merges) if part not in tokens}:
            reason = f"a merge uses {show(min(absent))}, which is no token."
            self.given.report(Tolerated("merge-part-not-in-vocab", "", reason))
        idle = {part for part in absent - made if len(part) != 1}
        merges = tuple(filter(idle.isdisjoint, merges))
        if lost := sorted({left + right for left, right in merges}.difference(tokens)):
            reason = f"a merge makes {show(lost[0])}, which is no token, so it is taken apart."
            self.given.report(Tolerated("merge-result-not-in-vocab", "", reason))
        sound = tuple(pair for pair in merges if tokens >= {*pair, "".join(pair)})
        if sound == merges:
            return BPE(self.vocab, merges)
        undone = tuple((text, tuple(undo(text))) for text in lost)
        return JoiningBPE(self.vocab, sound, joins=tuple(zip(merges, count())), undone=undone)

    def token(self, role: str, default: int) -> str:
        """The token with the id that the file gives a role, or else llama.cpp does."""
        token_id = self.get(f"{role}_token_id", default)
        if not 0 <= token_id < len(self.vocab):
            reason = f"{PREFIX}{role}_token_id is needed, and names no token. Convert it again."
            if not 0 <= default < len(self.vocab):
                raise Unwaivable("special-id-not-in-vocab", "", reason)
            self.given.report(Refusal("special-id-not-in-vocab", "", reason))
            token_id = default
        return self.pieces.texts[token_id]

    def ends(self, bos: tuple[bool, int], eos: tuple[bool, int]) -> TemplateProcessing | None:
        """What goes around a text. For each end, llama.cpp's defaults: whether, and which id."""
        before, after = (
            [self.token(role, token_id)] if self.get(f"add_{role}_token", added) else []
            for role, (added, token_id) in (("bos", bos), ("eos", eos))
        )
        return self.template(before, after, before) if before or after else None

    def template(
        self, before: list[str], after: list[str], between: list[str]
    ) -> TemplateProcessing:
        """`between` goes before the second text of a pair, in place of `before`."""

        def items(opening: list[str], text: SequenceItem) -> tuple[SequenceItem | SpecialItem, ...]:
            start, end = ([SpecialItem(t, text.type_id) for t in ts] for ts in (opening, after))
            return (*start, text, *end)

        single = items(before, SequenceItem("A"))
        tokens = (SpecialToken(t, t, (self.vocab[t],), (t,)) for t in sorted({*before, *after}))
        return TemplateProcessing(single, single + items(between, SequenceItem("B", 1)), (*tokens,))


def _unreachable_unless_text(item: bytes) -> str:
    """A byte that is not UTF-8 is spelt with a space, which no escaped text holds."""
    text = item.decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda stray: f"<byte {ord(stray[0]) & 0xFF}>", text)
