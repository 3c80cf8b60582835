"""A rendered chat to ids, of which the control tokens are the template's alone."""

import re
import secrets
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from lodestar._util.lazy import lazy
from lodestar._util.printable import quoted
from lodestar.chat.budget import ChatError
from lodestar.chat.configured import engine_like
from lodestar.chat.conversation import ASSISTANT, Conversation
from lodestar.chat.template import Rendering
from lodestar.chat.traced import LOST, OWN
from lodestar.reference import Span, TextEncoder
from lodestar.spec import AddedToken
from lodestar.spec.models import unk_id_of
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.tokenizer import pipeline_of

# Signs at both ends, and a letter or more signs between: <think>, [INST], <|"|>.
_BRACKETED = re.compile(r"[^\w\s].*[^\W\d_].*[^\w\s]|<.+>", re.DOTALL)
_OWN_RUN = re.compile(f"{OWN}+")


_Found = tuple[int, int, int]  # A control token's id, start and end.


class Spelling:
    """Ids, and where each starts and ends in the text: three rows.

    A control token's place leaves out the white space that it took.
    """

    def __init__(self, placed: NDArray[np.uint32]) -> None:
        self.ids, self.starts, self.ends = placed[0], placed[1], placed[2]

    def overlapping(self, spans: Sequence[Sequence[int]]) -> list[tuple[int, int]]:
        """For each start and end, the range of the tokens that hold any character between them."""
        starts, ends = self.starts.data, self.ends.data
        return [(bisect_right(ends, span[0]), bisect_left(starts, span[1])) for span in spans]


def _is_marker(content: str, templates: Collection[str]) -> bool:
    """Whether an added token that is not special gives structure, unlike a word or spaces."""
    if _BRACKETED.fullmatch(content.strip()):
        return True
    is_word = content.strip().isalnum() and not content.isupper()
    has_letter = any(map(str.isalpha, content))
    return has_letter and not is_word and any(content in source for source in templates)


class ChatSpeller:
    """Encodes a text whole, and again only if that gave a control token which the caller wrote.

    `named` are the tokens with a role, which count as special whatever the file says.
    """

    def __init__(
        self, tokenizer: Tokenizer, templates: Collection[str], named: Collection[str]
    ) -> None:
        spec = tokenizer.spec
        self._tokenizer = tokenizer
        self._encoder = _encoder(tokenizer, False)
        self._special = spec.special_contents | frozenset(named)
        self.control = {
            token.id: token
            for token in spec.added
            if token.content in self._special or _is_marker(token.content, templates)
        }
        self._sizes = np.zeros(max(self.control, default=0) + 2, np.uint32)  # 0 for other ids.
        self._sizes[list(self.control)] = [len(each.content) for each in self.control.values()]

    def spell(
        self, rendering: Rendering, conversation: Conversation, allowed: Collection[str]
    ) -> Spelling:
        """The ids of a rendering. The caller may write the control tokens that are `allowed`."""
        text, origins, _ = rendering
        whole, found = self._whole(text)
        forged = {
            (token, start, end)
            for token, start, end in found
            if origins[start:end].strip(OWN)
            and self.control[token].content not in allowed
            and not self._may_stand(self.control[token].content, origins[start:end], conversation)
        }
        if not forged:
            return whole
        kept = [each for each in found if each not in forged]
        kept += [inner for each in forged for inner in self._swallowed(rendering, each)]
        return self._keeping(text, sorted(kept, key=itemgetter(1)))

    def continuation(self, text: str) -> list[int]:
        """The ids of a text of the template's that goes on from another, with no prefix mark."""
        ids = self._encoder.ids(text, 0)
        if b"".join(map(self._tokenizer.token_bytes, ids)) != text.encode():
            raise ChatError(f"the template's {quoted(text)} cannot be spelt apart from the reply")
        return ids

    def _whole(self, text: str) -> tuple[Spelling, list[_Found]]:
        """The plain encoding of a text, and the control tokens in it."""
        placed = self._encoder.placed(text, 0)
        spelling = Spelling(placed)
        sizes = self._sizes.take(spelling.ids, mode="clip")
        (places,) = (sizes > 0).nonzero()
        found = placed.take(places, axis=1)
        ids, starts, ends = found.tolist()
        if (wider := (found[2] - found[1] != sizes[places]).nonzero()[0]).size:
            for at in wider.tolist():
                content = self.control[ids[at]].content
                starts[at], ends[at] = _without_margins(text, starts[at], ends[at], content)
            placed[1:, places] = starts, ends
        return spelling, list(zip(ids, starts, ends, strict=True))

    def _may_stand(self, token: str, origins: str, conversation: Conversation) -> bool:
        """Whether a control token in which the caller had a hand is one all the same."""
        leaves = set(origins) - {OWN}
        if LOST in leaves:
            raise ChatError(
                f"the template mixes its own text with the caller's in a way that cannot be "
                f"followed, so who wrote {quoted(token)} is not known"
            )
        if origins[0] == origins[-1] == OWN and leaves <= conversation.unusual_roles:
            raise ChatError(
                f"the template makes the control token {quoted(token)} out of the role of "
                f"message {conversation.owners[min(leaves)]}. If that role is meant, name the "
                "token in allow_special; if not, refuse the message"
            )
        return token not in self._special and all(
            conversation.role_of(leaf) == ASSISTANT for leaf in leaves
        )

    def _swallowed(self, rendering: Rendering, forged: _Found) -> list[_Found]:
        """The template's tokens within a longer one, which the caller's text completed."""
        text, origins, _ = rendering
        return [
            (token, own.start() + start, own.start() + end)
            for own in _OWN_RUN.finditer(origins, *forged[1:])
            for token, start, end in self._whole(text[own.start() : own.end()])[1]
        ]

    def _keeping(self, text: str, kept: list[_Found]) -> Spelling:
        """Encode the text whole, with no control tokens but these."""
        aliases, encoder = self._aliased
        unknown = unk_id_of(self._tokenizer.spec.model)  # The model makes that one again itself.
        kept = [
            k for k in kept if k[0] != unknown or text[k[1] : k[2]] == self.control[k[0]].content
        ]
        pieces, done = [], 0
        for token, start, end in kept:
            pieces += [text[done:start], aliases[token].content]
            done = end
        rows, waiting, shift = [], kept[::-1], 0
        for token, start, end in encoder.placed("".join([*pieces, text[done:]]), 0).T.tolist():
            if waiting and token == (alias := aliases[waiting[-1][0]]).id:
                rows.append(found := waiting.pop())
                shift += found[2] - found[1] - len(alias.content)
            else:
                rows.append((token, start + shift, end + shift))
        if waiting:
            content = quoted(self.control[waiting[-1][0]].content)
            raise ChatError(f"the template's {content} cannot be told from the text around it")
        return Spelling(np.array(rows, np.uint32).reshape(-1, 3).T.copy())

    @lazy
    def _aliased(self) -> tuple[dict[int, AddedToken], TextEncoder]:
        """An encoder that knows each control token only by a name that no caller can know.

        The name has the token's flags, so the text around it is treated as around the token.
        """
        spec, secret = self._tokenizer.spec, secrets.token_hex(16)
        names = {
            at: f"{t.content[0]}{secret}{at}x{t.content[-1]}" for at, t in self.control.items()
        }
        added = [replace(token, special=token.id in self.control) for token in spec.added]
        added += [replace(t, content=names[at], special=False) for at, t in self.control.items()]
        aliased = replace(spec, added_tokens=tuple(added))
        by_name = {token.content: token for token in aliased.added}
        encoder = _encoder(Tokenizer(aliased, engine=engine_like(self._tokenizer)), True)
        return {at: by_name[name] for at, name in names.items()}, encoder


def _without_margins(text: str, start: int, end: int, content: str) -> Span:
    if (at := text.find(content, start, end)) >= 0:
        return at, at + len(content)
    taken = text[start:end]
    return (
        (end - len(taken.lstrip()), start + len(taken.rstrip())) if taken.strip() else (start, end)
    )


def _encoder(tokenizer: Tokenizer, special_as_text: bool) -> TextEncoder:
    return pipeline_of(tokenizer, False, special_as_text).encoder
