"""Where a long document may be cut."""

from dataclasses import dataclass
from typing import Self

from lodestar.spec import Spec
from lodestar.spec.normalizers import Normalizer
from lodestar.spec.pre_tokenizers import PreTokenizer


@dataclass(frozen=True)
class Cuts:
    """The pipelines that must not notice a cut."""

    pipelines: tuple[object, ...]

    @classmethod
    def keeping_ids(cls, *specs: Spec) -> Self:
        """Cuts at which `Batch.ids` gives the ids of the whole, for each of these tokenizers."""
        return cls(specs)

    @classmethod
    def keeping_words(
        cls, normalizer: Normalizer | None, pre_tokenizer: PreTokenizer | None
    ) -> Self:
        """Cuts at which the parts, each taken alone, give the words of the whole."""
        return cls(((normalizer, pre_tokenizer),))
