"""Cutting the added tokens out of a text."""

import re
from collections.abc import Callable, Iterator

from lodestar._util.frozen import replace
from lodestar.reference.normalizers import compile_normalizer, run_normalizer
from lodestar.reference.piece import (
    Piece,
    bracket,
    check_growth,
    growth_limit,
    utf8_size,
    white_space,
)
from lodestar.reference.prefixes import Prefixes
from lodestar.releases import Version
from lodestar.spec import AddedToken, Spec
from lodestar.spec.models import Unigram, entries_of, size_of
from lodestar.spec.pipeline import Alias, has_byte_level_model
from lodestar.unicode import CharSet, charset
from lodestar.unicode.byte_alphabet import to_alphabet


def added_by_id(spec: Spec) -> dict[int, AddedToken]:
    """The added tokens that own an id. Of two with one id, under a waiver, mostly the later."""
    in_force = {token.content: token for token in spec.added if not isinstance(token, Alias)}
    entries = (in_force[token.content] for token in spec.added_tokens if token.content in in_force)
    by_id = {token.id: token for token in entries}
    return _replayed(spec) if spec.version == "2.0" and len(by_id) < len(in_force) else by_id


def _replayed(spec: Spec) -> dict[int, AddedToken]:
    """Version 2.0 skips an entry of known content if the token that has its id has its flags."""
    ids, seen = {token.content: token.id for token in spec.added}, set()
    by_id: dict[int, AddedToken] = {}
    for token in (replace(t, id=ids[t.content]) for t in spec.added_tokens if t.content):
        is_known = token.content in seen or token.content in spec.model.vocab
        if not (is_known and replace(by_id.get(token.id, token), content=token.content) == token):
            by_id[token.id] = token
        by_id.setdefault(token.id, token)
        seen.add(token.content)
    return by_id


def distinct_tokens(spec: Spec) -> dict[tuple[bool, str], AddedToken]:
    """The added tokens by their pass and the text to search for. Of two alike, the lower id."""
    strings, distinct = added_strings(spec), dict[tuple[bool, str], AddedToken]()
    for token in sorted([*added_by_id(spec).values(), *spec.aliases], key=lambda token: token.id):
        text = strings[token.id] if token.normalized else token.content
        distinct.setdefault((token.normalized, text), token)
    return distinct


def sought_tokens(spec: Spec) -> list[dict[str, AddedToken]]:
    """The tokens of the raw pass and of the normalized pass, by their text, unless it is empty."""
    found = distinct_tokens(spec).items()
    return [{text: t for (of, text), t in found if text and of == each} for each in (False, True)]


def hides_tokens(spec: Spec) -> bool:
    """Whether an added token never matches, as another has its id or its text, or it has none."""
    return sum(map(len, sought_tokens(spec))) < len(spec.added)


def added_strings(spec: Spec) -> dict[int, str]:
    """By id, what each added token decodes to and, if it is `normalized`, is searched as.

    Version 1.0 keeps an entry's normalized content even when a later entry takes over its id.
    """
    steps = compile_normalizer(spec.normalizer)
    ids = {token.content: token.id for token in spec.added}
    strings = {token.id: token.content for token in added_by_id(spec).values()}
    entries = added_by_id(spec).values() if spec.version == "2.0" else spec.added_tokens
    contents = [token.content for token in entries if token.normalized]
    images = {text: run_normalizer(steps, text, 0, spec.max_growth) for text in set(contents)}
    strings |= {ids[content]: images[content] for content in contents if images[content] != content}
    return strings


def decoded_strings(spec: Spec) -> dict[int, str]:
    """By id, what the decoders are handed in place of the model's own token, or for want of one.

    With version 2.0's `byte_level` the model's token comes first, and an added one is plain text.
    """
    strings, vocab = added_strings(spec), spec.model.vocab
    if not has_byte_level_model(spec):
        return strings
    outside = {at: to_alphabet(s.encode()) for at, s in strings.items() if vocab.token(at) is None}
    return outside | {vocab[token]: spelt for token, spelt in vocab.strays.items()}


def special_ids(spec: Spec) -> frozenset[int]:
    """What decoding skips. Version 1.0 goes by a token's string, whichever id has it."""
    if spec.version == "2.0":
        return frozenset(at for at, token in added_by_id(spec).items() if token.special)
    special, added, model = spec.special_contents, added_strings(spec), spec.model
    own = [model.vocab[token] for token in special if token in model.vocab]
    if size_of(model) > len(model.vocab):
        own = [at for at, piece in entries_of(model) if piece in special]
    return frozenset(own).difference(added).union(at for at in added if added[at] in special)


def id_to_token(spec: Spec) -> Callable[[int], str | None]:
    """The look-up from an id to its string, added tokens first; it gives None for no token."""
    added, model = added_strings(spec), spec.model
    own = model.piece if isinstance(model, Unigram) else model.vocab.token
    return lambda token_id: added[token_id] if token_id in added else own(token_id)


class AddedSplitter:
    """One of the two passes: over the raw text, or over each normalized segment."""

    def __init__(
        self, tokens: dict[str, AddedToken], rejected: frozenset[str], version: Version
    ) -> None:
        """`tokens` go by the text to search for. Contents in `rejected` stay plain text."""
        self._tokens = tokens
        self._rejected = rejected
        self._resumes, self._word = version == "2.0", charset("added_word", version)
        self._prefixes = Prefixes(tokens)
        firsts = "".join({text[:1] for text in tokens})
        self._first = re.compile(bracket(CharSet.of(firsts))) if firsts else None

    def split(self, piece: Piece) -> list[Piece]:
        """The added tokens and the text between them. Nothing empty is kept."""
        if self._first is None:
            return [piece] if piece.text else []
        pieces, done, size = [], 0, 0
        limit = growth_limit(utf8_size(piece.text))
        for token, start, end in self._stripped(piece.text):
            if done < start:
                pieces.append(piece.cut(done, start))
            if start < end and piece.spans is None:
                pieces.append(Piece("", added_id=token.id))
            elif start < end:
                # Tokens that take in white space can overlap, and so hold more than the text.
                size += end - start
                check_growth(size, limit)
                pieces.append(piece.cut(start, end)._replace(added_id=token.id))
            done = end
        if done < len(piece.text):
            pieces.append(piece.cut(done, len(piece.text)))
        return pieces

    def _stripped(self, text: str) -> Iterator[tuple[AddedToken, int, int]]:
        """The accepted matches, widened over white space where the token asks for it.

        Version 1.0 searches on from the end of each match. Version 2.0 does so from the end of what
        the token took, or from within a match that is no single word.
        """
        spaces, at, done, run_end = white_space(), 0, 0, 0
        while found := self._next_match(text, at):
            token, start, end = found
            at = end
            if token.content in self._rejected:
                continue
            if token.single_word and self._in_word(text, start, end):
                at = start + 1 if self._resumes else end
                continue
            if token.lstrip:
                start = done + len(text[done:start].rstrip(spaces))
            if token.rstrip:
                run_end = max(run_end, end)
                while run_end < len(text) and text[run_end] in spaces:
                    run_end += 1
                end = run_end
            if start > end:
                raise ValueError(
                    f"the added token {token.content!r} has lstrip and lies in white space that "
                    "the token before it took; tokenizers panics on this text"
                )
            yield token, start, end
            at, done = end if self._resumes else at, end

    def _next_match(self, text: str, at: int) -> tuple[AddedToken, int, int] | None:
        """The leftmost, longest match from here on."""
        while self._first and (candidate := self._first.search(text, at)):
            start = candidate.start()
            if found := next(self._prefixes.at(text, start), ""):
                return self._tokens[found], start, start + len(found)
            at = start + 1
        return None

    def _in_word(self, text: str, start: int, end: int) -> bool:
        word = self._word
        return (start > 0 and text[start - 1] in word) or (end < len(text) and text[end] in word)


def compile_added(spec: Spec, special_as_text: bool) -> tuple[AddedSplitter, AddedSplitter]:
    """The raw pass and the normalized pass."""
    rejected = spec.special_contents if special_as_text else spec.never_matched
    raw, normalized = (AddedSplitter(each, rejected, spec.version) for each in sought_tokens(spec))
    return raw, normalized
