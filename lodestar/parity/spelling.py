"""From a model's tokens back to text in which the model may meet them."""

import random
import re
from collections.abc import Iterator
from functools import cached_property

from lodestar.spec import Spec, normalizers, pre_tokenizers
from lodestar.spec.common import Metaspace, Replace
from lodestar.spec.models import WordPiece, affixes_of
from lodestar.spec.views import is_byte_level
from lodestar.unicode.byte_alphabet import from_alphabet
from lodestar.unicode.utf8 import CONTINUATIONS

_BYTE_TOKEN = re.compile("<0x([0-9A-F]{2})>")
_TRIES = 40

# A letter, a symbol and a digit so rare that they stay in their neighbour's piece unmerged.
LETTER, SYMBOL, DIGIT = "ǂ", "\x01", "߁"


class Speller:
    """Undoes a pipeline's affixes, byte alphabet and escape of the space."""

    def __init__(self, spec: Spec) -> None:
        self._model = model = spec.model
        self._byte_level = is_byte_level(spec)
        self._prefix, self._suffix = affixes_of(model)
        self._fallback = getattr(model, "byte_fallback", False)
        cuts = pre_tokenizers.steps(spec.pre_tokenizer).values()
        self._escapes = [step.replacement for step in cuts if isinstance(step, Metaspace)]
        for step in normalizers.steps(spec.normalizer).values():
            if isinstance(step, Replace) and step.pattern.text == " " and step.content:
                self._escapes.append(step.content)
        self._prepends = bool(self._escapes)

    def data(self, token: str) -> bytes:
        """The bytes of text that the token stands for, which need not be whole characters."""
        if self._fallback and (byte := _BYTE_TOKEN.fullmatch(token)):
            return bytes.fromhex(byte[1])
        token = token.removeprefix(self._prefix).removesuffix(self._suffix) or token
        data = (from_alphabet(token) if self._byte_level else None) or token.encode()
        for escape in self._escapes:
            data = data.replace(escape.encode(), b" ")
        return data

    def texts(self, token: str, variants: int = 1) -> Iterator[str]:
        """The token as text. Characters that it cuts short are completed in `variants` ways."""
        data = self.data(token)
        try:
            yield data.decode()
        except UnicodeDecodeError:
            chance = random.Random(data)
            for _ in range(variants):
                if (text := _completed(data, chance)) is None:
                    return
                yield text

    @cached_property
    def contexts(self) -> list[tuple[str, str]]:
        """What to put before and after a text so that it starts, continues or ends a piece."""
        leads = [LETTER]
        if isinstance(self._model, WordPiece):
            # An unknown letter would make the whole word unknown.
            letters = [token for token in self._model.vocab if len(token) == 1 and token.isalpha()]
            leads = [letter for letter in letters if letter < "\u3000"][-2:] + letters[-1:]
        return [
            ("", ""),
            *((lead, "") for lead in leads),
            *(("", LETTER), ("", SYMBOL), (SYMBOL, ""), (" ", ""), ("", DIGIT), (DIGIT, "")),
            *(("\t", ""), ("", "\n"), ("", "\x0c"), ("\x0c", ""), (LETTER, LETTER)),
        ]

    def in_contexts(self, token: str, variants: int = 1) -> Iterator[str]:
        """The token's texts in each context, and without a space that the pipeline puts back."""
        for text in self.texts(token, variants):
            yield from (before + text + after for before, after in self.contexts)
            if self._prepends:
                yield text.removeprefix(" ")


def _completed(data: bytes, chance: random.Random) -> str | None:
    """A text whose UTF-8 has these bytes in it, and only parts of characters besides."""
    headless = len(data) - len(data.lstrip(CONTINUATIONS))
    for _ in range(_TRIES if headless < 4 else 0):
        head = b""
        if headless:
            size = chance.randint(headless + 1, 4)
            lead = chance.randint(*((0xC2, 0xDF), (0xE0, 0xEF), (0xF0, 0xF4))[size - 2])
            head = bytes([lead, *chance.choices(CONTINUATIONS, k=size - 1 - headless)])
        tail = bytes(chance.choices(CONTINUATIONS, k=3))
        for length in range(4):
            try:
                return (head + data + tail[:length]).decode()
            except UnicodeDecodeError:
                continue
    return None
