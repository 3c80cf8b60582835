"""What a model can never be shown, because the steps before it cut or rewrite such text.

Every answer errs on the side of "may".
"""

import codecs
from functools import cached_property

from lodestar.equivalence.automata import matcher
from lodestar.equivalence.canonical import GPT2_SPLIT, Front, has_space
from lodestar.reference import added_strings, normalize
from lodestar.reference.added import hides_tokens
from lodestar.reference.prefixes import Prefixes
from lodestar.spec import Spec, normalizers, pre_tokenizers
from lodestar.spec.models import affixes_of
from lodestar.spec.normalizers import NormalForm, Prepend
from lodestar.spec.pre_tokenizers import Split
from lodestar.spec.steps import ByteLevel, Metaspace, Replace
from lodestar.unicode import CharSet, charset
from lodestar.unicode.byte_alphabet import CONTINUATIONS, from_alphabet

# The ASCII characters that NFC makes out of others: from U+212A, U+037E and U+1FEF.
_MADE_BY_NFC = frozenset("K;`")


class Pieces:
    """The pieces that can come out of a spec's added tokens and this front."""

    def __init__(self, spec: Spec, front: Front) -> None:
        self._spec, self._front = spec, front
        self._prefix, self._suffix = affixes_of(spec.model)

    @property
    def only_bytes(self) -> bool:
        """Whether every piece is written in the byte alphabet."""
        rewriting = [cut for cut in self._front.cuts if isinstance(cut, ByteLevel | Metaspace)]
        return bool(rewriting) and isinstance(rewriting[-1], ByteLevel)

    def may_contain(self, token: str, *, scattered: bool = False) -> bool:
        """Whether a piece may have this token's characters in it, side by side or `scattered`.

        Side by side they are in the normal form that the last normalizer gives, and spell no added
        token. Scattered, they need only get past the cuts together.
        """
        start = len(self._prefix) if token.startswith(self._prefix) else 0
        end = len(token) - (len(self._suffix) if token.endswith(self._suffix) else 0)
        part: str | None = token[start:end]
        for cut in reversed(self._front.cuts):
            part = _before(cut, part, scattered) if part else part
        if not part or scattered:
            return part is not None
        last = self._front.normalizers[-1:]
        if last and isinstance(last[0], NormalForm) and normalize(last[0], part) != part:
            return False
        return not any(any(self._cut_out.at(part, at)) for at in range(len(part)))

    def may_be_piece(self, token: str) -> bool:
        """Whether this very string may be a whole piece.

        Not if it lacks the mark that opens every piece, or has only some bytes of a character.
        """
        match self._front:
            case Front(_, (*_, Metaspace(escape, "always"))) if not token.startswith(escape):
                return False
            case Front((Prepend(lead), *rest), ()) if self._opens_every_piece(lead, rest):
                return token.startswith(lead) and self.may_contain(token)
            case Front(_, (*_, ByteLevel())) if _whole_text(token) is None:
                return False
        return self.may_contain(token)

    def only_whole(self, token: str) -> bool:
        """Whether a piece with this token's characters in it is sure to have no others."""
        match self._front.cuts:
            case (*_, Split(pattern, "Isolated"), ByteLevel(False, _, False)):
                found, text = matcher(pattern), _whole_text(token)
                plain = not (self._prefix or self._suffix)
                return bool(plain and found and text and not found.may_hold_more(text))
        return False

    def _opens_every_piece(self, lead: str, later: list[normalizers.Step]) -> bool:
        return not any(token.normalized for token in self._spec.added) and all(
            isinstance(step, Replace)
            and not step.pattern.is_regex
            and step.pattern.text
            and set(step.pattern.text).isdisjoint(lead)
            for step in later
        )

    @cached_property
    def _cut_out(self) -> Prefixes:
        """Texts that are taken as added tokens wherever they would stand in normalized text.

        There are none if a match can be rejected, since that one hides those it overlaps.
        """
        spec, steps = self._spec, self._front.normalizers
        if spec.never_matched or hides_tokens(spec) or any(t.single_word for t in spec.added):
            return Prefixes(())
        strings = added_strings(spec)
        return Prefixes(
            strings[token.id] if token.normalized else token.content
            for token in spec.added
            if token.normalized or all(cannot_make(step, token.content) for step in steps)
        )


def cannot_make(step: normalizers.Step, text: str) -> bool:
    """Whether the text can stand in the step's output only where it stood in its input.

    A step that deletes can bring the text's characters together, so none of those qualifies.
    """
    match step:
        case Prepend(content) | Replace(_, content):
            return bool(content) and set(content).isdisjoint(text)
        case NormalForm("NFC"):
            return text.isascii() and _MADE_BY_NFC.isdisjoint(text)
    return False


def _before(cut: pre_tokenizers.Step, part: str, scattered: bool) -> str | None:
    """What a piece must hold before this step for one to hold `part` after it; None if none can."""
    match cut:
        case ByteLevel(add_prefix_space, _, use_regex):
            text = _characters(from_alphabet(part), scattered)
            text = _before(GPT2_SPLIT, text, scattered) if text and use_regex else text
            return text.removeprefix(" ") if text and add_prefix_space else text
        case Metaspace(escape, _, split):
            impossible = (split and escape in part[1:]) or (escape != " " and " " in part)
            return None if impossible else max(part.split(escape), key=len)
        case pre_tokenizers.MarkWords(mark):
            return max(part.split(mark), key=len)
        case Split(pattern, "Isolated" | "Removed"):
            found = matcher(pattern)
            return None if found and not found.may_hold(part, scattered=scattered) else part
        case pre_tokenizers.WhitespaceSplit() | pre_tokenizers.Whitespace():
            return None if has_space(part) else part
        case pre_tokenizers.Digits(individual):
            return _kept_apart(part, charset("numeric", cut.version), individual)
        case pre_tokenizers.Punctuation("Isolated" | "Contiguous" as behavior):
            return _kept_apart(part, charset("punctuation", cut.version), behavior == "Isolated")
    return part


def _kept_apart(part: str, members: CharSet, individually: bool) -> str | None:
    kinds = {char in members for char in part}
    return None if len(kinds) > 1 or (individually and True in kinds and len(part) > 1) else part


def _characters(data: bytes | None, scattered: bool = False) -> str | None:
    """The characters that are sure to lie wholly in these bytes; None if no UTF-8 has them."""
    if data is None:
        return None
    if scattered:  # Neighbouring bytes may then be of different characters.
        return data.decode("ascii", "ignore")
    try:
        return codecs.utf_8_decode(data.lstrip(CONTINUATIONS), "strict", False)[0]
    except UnicodeDecodeError:
        return None


def _whole_text(token: str) -> str | None:
    data, text = from_alphabet(token), _characters(from_alphabet(token))
    return text if text is not None and text.encode() == data else None
