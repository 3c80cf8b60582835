"""From ids back to text: each decoder maps a list of strings to a list, joined at the end."""

import operator
from collections.abc import Iterable
from itertools import groupby

from lodestar.oniguruma import shared_deadline
from lodestar.reference.added import decoded_strings, special_ids
from lodestar.reference.piece import check_growth, growth_limit
from lodestar.reference.prefixes import finder_of
from lodestar.spec import Spec
from lodestar.spec.decoders import (
    CTC,
    BPEDecoder,
    ByteFallback,
    Fuse,
    Step,
    Strip,
    WordPiece,
    steps,
)
from lodestar.spec.models import entries_of
from lodestar.spec.steps import ByteLevel, Metaspace, Replace
from lodestar.unicode.byte_alphabet import from_alphabet

# The oracle reads the two characters as Rust reads a number, which takes either case and a sign.
_DIGITS = "0123456789abcdefABCDEF"
READ_AS_BYTES = {f"<0x{a}{b}>": int(a + b, 16) for a in _DIGITS + "+" for b in _DIGITS}

CLEANUP = (
    (" .", "."),
    (" ?", "?"),
    (" !", "!"),
    (" ,", ","),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    (" 's", "'s"),
    (" 've", "'ve"),
    (" 're", "'re"),
)


class ReferenceDecoder:
    """`strings` maps each id to what the decoders are handed; `special` ids may be skipped."""

    def __init__(self, spec: Spec) -> None:
        self.strings = dict(entries_of(spec.model)) | decoded_strings(spec)
        self.special = special_ids(spec)
        self.steps = None if spec.decoder is None else list(steps(spec.decoder).values())

    def decode(self, ids: Iterable[int], skip_special_tokens: bool, skip_unknown: bool) -> str:
        """The text of the ids. With no decoder, their strings are joined by spaces."""
        tokens = []
        for at, token_id in enumerate(map(operator.index, ids)):
            token = self.strings.get(token_id)
            if token is None:
                if not skip_unknown:
                    raise ValueError(
                        f"id {token_id}, at position {at}, is not in the vocabulary. "
                        "Pass skip_unknown=True (--skip-unknown) to leave such ids out."
                    )
            elif not (skip_special_tokens and token_id in self.special):
                tokens.append(token)
        return " ".join(tokens) if self.steps is None else run_decoder(self.steps, tokens)

    def token_bytes(self, token_id: int) -> bytes:
        """What one token adds in the middle of a text, even where that is part of a character."""
        token = self.strings.get(operator.index(token_id))
        if token is None:
            raise ValueError(f"id {token_id} is not in the vocabulary")
        with shared_deadline(len(token)):
            return self._inner_bytes(token)

    def _inner_bytes(self, token: str) -> bytes:
        fused, limit = False, growth_limit(len(token))
        for step in self.steps or ():
            check_growth(len(token), limit)
            # Bytes that are not UTF-8 pass through the later steps as surrogate escapes.
            match step:
                case ByteLevel():
                    data = from_alphabet(token)
                    token = token if data is None else data.decode(errors="surrogateescape")
                case ByteFallback() if token in READ_AS_BYTES and not fused:
                    token = bytes([READ_AS_BYTES[token]]).decode(errors="surrogateescape")
                case Replace() if fused:
                    token = replace_in(step, f"\0{token}\0").removeprefix("\0").removesuffix("\0")
                case Strip() if not fused:
                    token = stripped(step, token)
                case Metaspace() | WordPiece() if not fused:
                    token = apply(step, ["", token])[1]
                case Metaspace() | Replace() | CTC():
                    token = "".join(apply(step, [token]))
                case BPEDecoder():
                    token = token.replace(step.suffix, "" if fused else " ")
            fused = fused or isinstance(step, ByteLevel | Fuse)
        return token.encode(errors="surrogateescape")


def run_decoder(chain: Iterable[Step], tokens: list[str]) -> str:
    """The text that the steps make of the tokens. Here the bound on growth counts characters."""
    size = sum(map(len, tokens)) + len(tokens)
    limit = growth_limit(size)
    with shared_deadline(size):
        for step in chain:
            tokens = apply(step, tokens, limit)
            check_growth(sum(map(len, tokens)), limit)
    return "".join(tokens)


def apply(step: Step, tokens: list[str], limit: int = 2**63) -> list[str]:
    """What one decoder makes of the tokens. Only Replace can do much more than double them."""
    match step:
        case ByteLevel():
            return [b"".join(map(byte_level_bytes, tokens)).decode(errors="replace")]
        case ByteFallback():
            return _byte_fallback(tokens)
        case Fuse():
            return ["".join(tokens)]
        case Strip():
            return [_strip(step, token) for token in tokens]
        case Replace():
            return _replace(step, tokens, limit)
        case Metaspace():
            return [metaspace(step, token, at == 0) for at, token in enumerate(tokens)]
        case WordPiece():
            return [word_piece(step, token, at == 0) for at, token in enumerate(tokens)]
        case BPEDecoder():
            inner = [token.replace(step.suffix, " ") for token in tokens[:-1]]
            return inner + [token.replace(step.suffix, "") for token in tokens[-1:]]
        case CTC():
            return [text for token, _ in groupby(tokens) if (text := ctc(step, token))]


def byte_level_bytes(token: str) -> bytes:
    """The bytes that a token spells in the byte alphabet, or else its own UTF-8."""
    data = from_alphabet(token)
    return token.encode() if data is None else data


def _byte_fallback(tokens: list[str]) -> list[str]:
    result: list[str] = []
    for are_bytes, run in groupby(tokens, READ_AS_BYTES.__contains__):
        if not are_bytes:
            result += run
            continue
        data = bytes(READ_AS_BYTES[token] for token in run)
        try:
            result.append(data.decode())
        except UnicodeDecodeError:
            result += ["\ufffd"] * len(data)
    return result


def _strip(step: Strip, token: str) -> str:
    size = len(token)
    if not token.strip(step.content) and (
        step.stop > size or min(step.start, size) + step.stop > size
    ):
        raise ValueError(
            f"the Strip decoder (start {step.start}, stop {step.stop}) runs off the token "
            f"{token!r}, where the oracle panics. Set its stop to 0."
        )
    return stripped(step, token)


def stripped(step: Strip, token: str) -> str:
    """The token less the characters that Strip removes from its ends."""
    leading = min(step.start, len(token) - len(token.lstrip(step.content)))
    trailing = min(step.stop, len(token) - len(token.rstrip(step.content)))
    return token[leading : len(token) - trailing]


def _replace(step: Replace, tokens: list[str], limit: int) -> list[str]:
    replaced, size = [], 0
    for token in tokens:
        replaced.append(replace_in(step, token))
        check_growth(size := size + len(replaced[-1]), limit)
    return replaced


def replace_in(step: Replace, token: str) -> str:
    """The token with every match replaced."""
    if not step.pattern.is_regex:
        return token and joined_by(step.content, _gaps(token, step.pattern.text), len(token))
    gaps = []
    done = 0
    for start, end in finder_of(step.pattern)(token):
        gaps.append(token[done:start])
        done = end
    return joined_by(step.content, [*gaps, token[done:]], len(token))


def _gaps(token: str, old: str) -> list[str]:
    return token.split(old) if old else ["", *token, ""]


def joined_by(content: str, gaps: list[str], size: int) -> str:
    """The gaps of a text of this size with content between them, unless that is too much."""
    check_growth(len(content) * (len(gaps) - 1), growth_limit(size))
    return content.join(gaps)


def metaspace(step: Metaspace, token: str, is_first: bool) -> str:
    """Spaces for the replacement. The first token loses all of them, not only the prepended one."""
    dropped = is_first and step.prepend_scheme != "never"
    return token.replace(step.replacement, "" if dropped else " ")


def word_piece(step: WordPiece, token: str, is_first: bool) -> str:
    """A token that continues a word without its prefix; any other with a space before it."""
    if not is_first:
        token = token[len(step.prefix) :] if token.startswith(step.prefix) else " " + token
    return _clean_up(token) if step.cleanup else token


def ctc(step: CTC, token: str) -> str:
    """A token without padding and, with `cleanup`, with spaces for the word delimiter."""
    token = token.replace(step.pad_token, "")
    return _clean_up(token).replace(step.word_delimiter_token, " ") if step.cleanup else token


def _clean_up(token: str) -> str:
    for old, new in CLEANUP:
        token = token.replace(old, new)
    return token
