"""Frozen vocabularies of one type of model, and the tokenizers made from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Generic, Self, TypeVar, cast

from lodestar.checkpoint.locating import Source, locate
from lodestar.checkpoint.side_files import SideFiles
from lodestar.formats.refusals import raise_always
from lodestar.limits import Limits
from lodestar.loading.any_model import DEFAULT_LIMITS, read_strictly
from lodestar.spec import AddedToken, Spec
from lodestar.spec.models import Model, Unigram, WordPiece
from lodestar.tokenizer import Tokenizer

M = TypeVar("M", bound=Model, covariant=True)
V = TypeVar("V", bound="Vocabulary[Model]")


@dataclass(frozen=True, init=False, repr=False)
class Vocabulary(Generic[M]):
    """A checked model with the rest of its pipeline. Frozen, hashable and picklable."""

    spec: Spec
    side_files: SideFiles = field(default=SideFiles(), compare=False)

    def __init__(self) -> None:
        raise TypeError(f"a {type(self).__name__} comes from its loader, such as load_wordpiece")

    @classmethod
    def _of(cls, spec: Spec, side_files: SideFiles) -> Self:
        made = object.__new__(cls)
        object.__setattr__(made, "spec", spec)
        object.__setattr__(made, "side_files", side_files)
        return made

    @property
    def _model(self) -> M:
        return cast("M", self.spec.model)

    @property
    def vocab(self) -> Mapping[str, int]:
        """The model's own tokens and their ids."""
        return self.spec.model.vocab

    @property
    def added_tokens(self) -> tuple[AddedToken, ...]:
        """The tokens that are cut out of the text before the model sees it."""
        return self.spec.added

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.vocab)} tokens, {len(self.added_tokens)} added)"


@dataclass(frozen=True, init=False, repr=False)
class WordPieceVocabulary(Vocabulary[WordPiece]):
    """What `load_wordpiece` returns."""

    @property
    def unk_token(self) -> str:
        return self._model.unk_token

    @property
    def continuing_subword_prefix(self) -> str:
        return self._model.continuing_subword_prefix

    @property
    def max_input_chars_per_word(self) -> int:
        return self._model.max_input_chars_per_word


@dataclass(frozen=True, init=False, repr=False)
class UnigramVocabulary(Vocabulary[Unigram]):
    """What `load_unigram` returns. An id is a position in `pieces` and `scores`."""

    @property
    def pieces(self) -> tuple[str, ...]:
        return self._model.pieces

    @property
    def scores(self) -> tuple[float, ...]:
        return self._model.scores

    @property
    def unk_id(self) -> int | None:
        return self._model.unk_id

    @property
    def byte_fallback(self) -> bool:
        return self._model.byte_fallback


class VocabularyTokenizer(Tokenizer, Generic[V]):
    """A Tokenizer that is made from a vocabulary of the class `_takes`."""

    _takes: type[V]

    def __init__(self, vocabulary: V, /, *, engine: str = "auto") -> None:
        if not isinstance(vocabulary, self._takes):
            raise TypeError(
                f"{type(self).__name__} takes a {self._takes.__name__}, not "
                f"{type(vocabulary).__name__}. To open a file, use lodestar.load."
            )
        super().__init__(vocabulary.spec, engine=engine, side_files=vocabulary.side_files)
        self._vocabulary = vocabulary

    @property
    def vocabulary(self) -> V:
        """The vocabulary that this tokenizer was made from."""
        return self._vocabulary


class WordPieceTokenizer(VocabularyTokenizer[WordPieceVocabulary]):
    """The tokenizer of a `WordPieceVocabulary`."""

    _takes = WordPieceVocabulary


class UnigramTokenizer(VocabularyTokenizer[UnigramVocabulary]):
    """The tokenizer of a `UnigramVocabulary`."""

    _takes = UnigramVocabulary


def load_wordpiece(
    source: Source,
    /,
    *,
    limits: Limits = DEFAULT_LIMITS,
    revision: str | None = None,
    subfolder: str | None = None,
) -> WordPieceVocabulary:
    """Load a WordPiece vocabulary by the rules of `load`, with no waivers."""
    located = locate(source, limits=limits, revision=revision, subfolder=subfolder)
    spec = read_strictly(located, limits, raise_always, "WordPiece")
    return WordPieceVocabulary._of(spec, located.side_files)


def load_unigram(
    source: Source,
    /,
    *,
    limits: Limits = DEFAULT_LIMITS,
    revision: str | None = None,
    subfolder: str | None = None,
) -> UnigramVocabulary:
    """Load a Unigram vocabulary by the rules of `load`, with no waivers."""
    located = locate(source, limits=limits, revision=revision, subfolder=subfolder)
    spec = read_strictly(located, limits, raise_always, "Unigram")
    return UnigramVocabulary._of(spec, located.side_files)
