"""The four models, each of which turns one piece of text into tokens."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from lodestar.reference.merging import Candidate, by_list, merge
from lodestar.reference.piece import utf8_size
from lodestar.reference.prefixes import Prefixes
from lodestar.reference.trace import Lookup, Merge, ScoredPath
from lodestar.spec import models
from lodestar.spec.merges import Pair
from lodestar.spec.models import BYTE_TOKENS
from lodestar.spec.spelling import rivalled_spellings
from lodestar.unicode.byte_alphabet import stray_tokens

Symbol = tuple[str, int]  # a token, and how many bytes of the piece it is counted as
Arrival = tuple[float, int, int]  # a path's score, and the start and id of its last step
Path = list[tuple[str, int]]  # each step's text and id


class ModelToken(NamedTuple):
    """A model's token. `start` and `end` count UTF-8 bytes of the piece, as the oracle does."""

    id: int
    text: str
    start: int
    end: int


class ReferenceModel(ABC):
    """Turns one piece of text into tokens. `draws` are the random numbers for BPE dropout."""

    def __init__(self, vocab: Mapping[str, int], unk: str | None, hidden: frozenset[str]) -> None:
        """The tokens in `hidden`, but for the unknown one, are taken out of the vocabulary."""
        self._unk = unk
        self._ids = dict(vocab.items())
        for token in hidden - {unk}:
            self._ids.pop(token, None)

    @abstractmethod
    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[ModelToken]:
        """The tokens of a piece."""

    def ids(self, piece: str, draws: Iterator[float] | None = None) -> list[int]:
        """The ids of a piece."""
        return [token.id for token in self.tokens(piece, draws)]

    def _unknown(self, text: str) -> tuple[int, str]:
        """The id and string of the unknown token, which has to stand for `text`."""
        if self._unk is None or self._unk not in self._ids:
            raise ValueError(
                f"the vocabulary does not cover {text[:40]!r}, and holds no unknown token "
                "to stand for it"
            )
        return self._ids[self._unk], self._unk

    def _byte_tokens(self, text: str) -> list[str]:
        """The `<0xHH>` tokens that spell the text; none unless the vocabulary has them all."""
        tokens = [BYTE_TOKENS[byte] for byte in text.encode()]
        return tokens if all(token in self._ids for token in tokens) else []


def random_draws(seed: int) -> Iterator[float]:
    """Numbers in [0, 1) from splitmix64, the same in the kernel."""
    mask = 2**64 - 1
    state = seed
    while True:
        state = (state + 0x9E3779B97F4A7C15) & mask
        mixed = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 & mask
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB & mask
        yield ((mixed ^ mixed >> 31) >> 11) * 2.0**-53


class BpeModel(ReferenceModel):
    """Applies the lowest-ranked merge, leftmost first, one occurrence at a time."""

    def __init__(self, model: models.BPE, hidden: frozenset[str]) -> None:
        super().__init__(model.vocab, model.unk_token, hidden)
        self._model = model
        self._prefix, self._suffix = models.affixes_of(model)
        self._listed = by_list(model.merges)
        self._products: dict[Pair, str] = {}
        self._alias: dict[str, str] = {}
        if len(set(self._ids.values())) < len(self._ids):
            self._share_ids()

    def _share_ids(self) -> None:
        """The oracle merges ids, so tokens with one id stand for each other in every merge."""
        owners = {at: token for token, at in self._ids.items()}
        self._alias = alias = {token: owners[at] for token, at in self._ids.items()}
        merges = [
            pair for pair in self._model.merges if alias.keys() >= {*pair, self._result(pair)}
        ]
        pairs = [(alias[left], alias[right]) for left, right in merges]
        self._products = dict(zip(pairs, [alias[self._result(p)] for p in merges], strict=True))
        self._listed = by_list(pairs)

    def tokens(
        self, piece: str, draws: Iterator[float] | None = None, log: list[Merge] | None = None
    ) -> list[ModelToken]:
        """The tokens of a piece. Each merge that is made is appended to `log`."""
        if (whole := self._whole(piece)) and whole in self._ids:
            return [ModelToken(self._ids[whole], whole, 0, utf8_size(piece))]
        tokens, start = [], 0
        for text, size in self._merged(self._symbols(piece), draws or random_draws(0), log):
            tokens.append(ModelToken(self._ids[text], text, start, start + size))
            start += size
        return tokens

    def _whole(self, piece: str) -> str | None:
        """What the piece is looked up as before any merge, if it is."""
        return piece if self._model.ignore_merges and not self._model.dropout else None

    def _symbol(self, text: str) -> str:
        """What a character with its affixes is looked up as."""
        return text

    def _symbols(self, piece: str) -> list[Symbol]:
        """A symbol per character; else its bytes, else the unknown token, else nothing."""
        model = self._model
        symbols: list[Symbol] = []
        unknown: list[Symbol] = []  # At most one. It waits, even while byte tokens go past it.
        for at, char in enumerate(piece):
            text = (self._prefix if at else "") + char
            if at == len(piece) - 1:
                text += self._suffix
            text, size = self._symbol(text), utf8_size(char)
            if text in self._ids:
                symbols += [*unknown, (text, size)]
                unknown = []
            elif model.byte_fallback and (byte_tokens := self._byte_tokens(text)):
                symbols += [(token, 1) for token in byte_tokens]
            elif unknown and model.fuse_unk:
                unknown = [(unknown[0][0], unknown[0][1] + size)]
            elif model.unk_token is not None:
                symbols += unknown
                unknown = [(self._unknown(char)[1], size)]
        return symbols + unknown

    def _merged(
        self, symbols: list[Symbol], draws: Iterator[float], log: list[Merge] | None
    ) -> list[Symbol]:
        dropout = self._model.dropout
        skips = (draw < dropout for draw in draws) if dropout else None
        made: list[Candidate] = []
        texts = [self._alias.get(text, text) for text, _ in symbols]
        join = self._result if self._alias else None
        parts = merge(texts, self._rank, prefix=self._prefix, log=made, skips=skips, join=join)
        if log is not None:
            log += [Merge(rank, *pair, self._result(pair)) for rank, _, pair in made]
        bounds = pairwise([*parts, len(symbols)])
        return [(parts[at], sum(size for _, size in symbols[at:end])) for at, end in bounds]

    def _rank(self, pair: Pair) -> int | None:
        rank = self._listed(pair)
        return rank if rank is not None and self._result(pair) in self._ids else None

    def _result(self, pair: Pair) -> str:
        return self._products.get(pair) or pair[0] + pair[1][len(self._prefix) :]


class ByteKeyedBpeModel(BpeModel):
    """Version 2.0's `byte_level` looks tokens up by their bytes, and so finds " a" for "Ġa"."""

    def __init__(self, model: models.BPE, hidden: frozenset[str]) -> None:
        super().__init__(model, hidden)
        self._strays = {twin: token for token, twin in model.vocab.strays.items()}
        self._rivalled = rivalled_spellings(model.vocab)

    def tokens(
        self, piece: str, draws: Iterator[float] | None = None, log: list[Merge] | None = None
    ) -> list[ModelToken]:
        tokens = super().tokens(piece, draws, log)
        if [token.text for token in tokens] == [piece]:  # The oracle looks such a piece up.
            self._owner(piece)
        return tokens

    def _owner(self, text: str) -> str:
        """The token with this text's bytes."""
        if (twin := stray_tokens([text]).get(text, text)) in self._rivalled:
            raise ValueError(
                f"two tokens have the bytes of {twin!r}, and tokenizers 1.0.0 gives either by "
                "chance [version-2-unsupported]"
            )
        return self._strays.get(twin, twin)

    def _whole(self, piece: str) -> str | None:
        is_sought = super()._whole(piece) or (len(piece) == 1 and not self._suffix)
        return self._owner(piece) if is_sought else None

    def _symbol(self, text: str) -> str:
        return self._owner(text) if self._prefix or self._suffix else text


class WordPieceModel(ReferenceModel):
    """Takes the longest token again and again. Any failure makes the whole piece unknown."""

    def __init__(self, model: models.WordPiece, hidden: frozenset[str]) -> None:
        super().__init__(model.vocab, model.unk_token, hidden)
        self._most_chars = model.max_input_chars_per_word
        self._prefix = prefix = model.continuing_subword_prefix
        self._first = Prefixes(self._ids)
        self._later = Prefixes(
            token[len(prefix) :] for token in self._ids if token.startswith(prefix)
        )

    def tokens(
        self, piece: str, draws: Iterator[float] | None = None, log: list[Lookup] | None = None
    ) -> list[ModelToken]:
        """The tokens of a piece. Each look-up that is made is appended to `log`."""
        if len(piece) > self._most_chars:
            return self._all_unknown(piece)
        tokens: list[ModelToken] = []
        at = start = 0
        while at < len(piece):
            prefix, known = (self._prefix, self._later) if at else ("", self._first)
            fits = list(known.at(piece, at))
            if log is not None:
                log.append(Lookup(at, tuple(prefix + fit for fit in fits)))
            if not fits:
                return self._all_unknown(piece)
            text = prefix + fits[0]
            tokens.append(ModelToken(self._ids[text], text, start, start + utf8_size(fits[0])))
            at, start = at + len(fits[0]), tokens[-1].end
        return tokens

    def _all_unknown(self, piece: str) -> list[ModelToken]:
        return [ModelToken(*self._unknown(piece), 0, utf8_size(piece))]


class WordLevelModel(ReferenceModel):
    """The whole piece, or the unknown token."""

    def __init__(self, model: models.WordLevel, hidden: frozenset[str]) -> None:
        super().__init__(model.vocab, model.unk_token, hidden)

    def tokens(self, piece: str, draws: Iterator[float] | None = None) -> list[ModelToken]:
        known = (self._ids[piece], piece) if piece in self._ids else self._unknown(piece)
        return [ModelToken(*known, 0, utf8_size(piece))]


class UnigramModel(ReferenceModel):
    """Viterbi in doubles. Of equal paths, the one with the longest last token wins."""

    def __init__(self, model: models.Unigram, hidden: frozenset[str]) -> None:
        super().__init__(model.vocab, models.unk_token_of(model), hidden)
        self._model = model
        self._prefixes = Prefixes(self._ids)
        self._unknown_score = model.unknown_score

    def tokens(
        self, piece: str, draws: Iterator[float] | None = None, log: list[ScoredPath] | None = None
    ) -> list[ModelToken]:
        """The tokens of a piece. The best path and the next best are appended to `log`."""
        tried: list[tuple[int, Arrival]] = []
        best = self._search(piece, None if log is None else tried)
        path = _path_to(len(piece), piece, best)
        if log is not None:
            log += map(self._scored, filter(None, [path, _next_best(piece, best, tried)]))
        tokens: list[ModelToken] = []
        start = 0
        for text in self._fused(path):
            end = start + utf8_size(text)
            if text in self._ids:
                tokens.append(ModelToken(self._ids[text], text, start, end))
            elif self._model.byte_fallback and (byte_tokens := self._byte_tokens(text)):
                tokens += [ModelToken(self._ids[token], token, start, end) for token in byte_tokens]
            else:
                tokens.append(ModelToken(self._unknown_id(text), text, start, end))
            start = end
        return tokens

    def _unknown_id(self, text: str) -> int:
        """The model's own, even if the same piece is listed again later."""
        return self._unknown(text)[0] if self._model.unk_id is None else self._model.unk_id

    def _fused(self, path: Path) -> Iterator[str]:
        """The path, with each run of unknown steps as one. The literal unknown token joins."""
        for is_unknown, steps in groupby(path, lambda step: step[1] == self._model.unk_id):
            texts = [text for text, _ in steps]
            yield from ["".join(texts)] if is_unknown else texts

    def _search(self, piece: str, tried: list[tuple[int, Arrival]] | None) -> list[Arrival]:
        """The best arrival at each end. Every arrival is appended to `tried`, after its end."""
        scores = self._model.scores
        best = [(0.0, -1, -1)] * (len(piece) + 1)  # -1 is no path yet.
        for start, char in enumerate(piece):
            so_far = best[start][0]
            for text in self._prefixes.at(piece, start):
                token_id, end = self._ids[text], start + len(text)
                score = scores[token_id] + so_far
                if best[end][1] < 0 or score > best[end][0]:
                    best[end] = score, start, token_id
                if tried is not None:
                    tried.append((end, (score, start, token_id)))
            if char not in self._ids:
                score, end = self._unknown_score + so_far, start + 1
                if best[end][1] < 0 or score > best[end][0]:
                    best[end] = score, start, self._unknown_id(char)
                if tried is not None and self._model.unk_id is not None:
                    tried.append((end, (score, start, self._model.unk_id)))
        return best

    def _scored(self, path: Path) -> ScoredPath:
        known = tuple(text in self._ids for text, _ in path)
        scores = tuple(
            self._model.scores[token_id] if is_known else self._unknown_score
            for (_, token_id), is_known in zip(path, known, strict=True)
        )
        return ScoredPath(tuple(text for text, _ in path), scores, known, sum(scores))


def _path_to(end: int, piece: str, best: list[Arrival]) -> Path:
    path = []
    while end:
        _, start, token_id = best[end]
        path.append((piece[start:end], token_id))
        end = start
    return path[::-1]


def _next_best(piece: str, best: list[Arrival], tried: list[tuple[int, Arrival]]) -> Path:
    """Any other path joins the best one for good at some end. This one is least behind there."""
    path = _path_to(len(piece), piece, best)
    steps_to = {end: n for n, end in enumerate(accumulate(len(text) for text, _ in path), 1)}
    beaten = [(end, arrival) for end, arrival in tried if end in steps_to and arrival != best[end]]
    if not beaten:
        return []
    end, (_, start, token_id) = min(beaten, key=lambda each: best[each[0]][0] - each[1][0])
    return [*_path_to(start, piece, best), (piece[start:end], token_id), *path[steps_to[end] :]]
