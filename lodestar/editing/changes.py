"""The changes to a vocabulary, in the order they are made: prune, extend, add."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from lodestar.corpus import Corpus
from lodestar.corpus.progress import Progress
from lodestar.editing.adding import add_tokens
from lodestar.editing.numbering import renumbered
from lodestar.editing.pruning import kept_ids
from lodestar.editing.usage import Usage, measure
from lodestar.spec import Spec
from lodestar.spec.views import token_ids, without_settings
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import check_text, check_well_formed, whole_number

_NEW_TOKENS = 1000


@dataclass(frozen=True, kw_only=True)
class Changes:
    """What is asked for. `size` counts all tokens of the result."""

    add: tuple[str, ...]
    add_special: tuple[str, ...]
    extend_on: Corpus | None
    prune_to: Corpus | None
    size: int | None
    field: str
    engine: str
    progress: Progress

    def __post_init__(self) -> None:
        if self.size is not None:
            whole_number(self.size, "the size", least=1)
        for text in self.requested:
            check_well_formed(check_text(text, "a token to add"))
            if not text:
                raise ValueError("a token to add is empty")

    def __bool__(self) -> bool:
        return bool(self.requested) or self.prunes or self.extend_on is not None

    @property
    def requested(self) -> tuple[str, ...]:
        """The tokens to add, of both kinds."""
        return self.add + self.add_special

    @property
    def prunes(self) -> bool:
        return self.prune_to is not None or (self.size is not None and self.extend_on is None)

    def apply(self, spec: Spec, named: Iterable[int], notes: list[str]) -> tuple[Spec, list[str]]:
        """The changed spec, and documents to try it on. The `named` ids must stay."""
        sample: list[str] = []
        if self.prunes:
            spec, sample = self._pruned(spec, named, notes)
        if self.extend_on is not None:
            spec = self._extended(spec, self.extend_on)
        spec = self._added(spec, notes)
        if self.size is not None and (size := len(token_ids(spec))) != self.size:
            notes.append(f"The result has {size:,} tokens, the nearest to {self.size:,} there is.")
        return spec, sample

    def _added(self, spec: Spec, notes: list[str]) -> Spec:
        if not self.requested:
            return spec
        return add_tokens(spec, self.add, self.add_special, self.engine, notes)

    def _room(self, spec: Spec) -> int | None:
        """The size, less what the tokens to add will take."""
        if self.size is None:
            return None
        return self.size - (len(token_ids(self._added(spec, []))) - len(token_ids(spec)))

    def _pruned(self, spec: Spec, named: Iterable[int], notes: list[str]) -> tuple[Spec, list[str]]:
        usage, ids = Usage(Counter(), []), token_ids(spec)
        size = self._room(spec) if self.extend_on is None else None
        if self.prune_to is not None:
            tokenizer = Tokenizer(without_settings(spec), engine=self.engine)
            usage = measure(tokenizer, self.prune_to, self.field, self.progress)
        elif size is not None and size > len(ids):
            raise ValueError(
                f"there are {len(ids):,} tokens, fewer than the size of {self.size:,}. "
                "To grow a vocabulary, give a corpus with --extend-on."
            )
        wanted = [*named, *(ids[text] for text in self.requested if text in ids)]
        kept = kept_ids(spec, wanted, usage.counts, size)
        if lost := len(usage.counts.keys() - kept):
            notes.append(f"{lost:,} tokens that the corpus uses did not fit, so its ids change.")
        return renumbered(spec, {old: new for new, old in enumerate(sorted(kept))}), usage.sample

    def _extended(self, spec: Spec, corpus: Corpus) -> Spec:
        from lodestar.train.extension import extend

        now, size = len(token_ids(spec)), self._room(spec)
        if size is not None and size <= now:
            raise ValueError(
                f"the size counts all tokens, and there are {now:,} already. "
                f"For {self.size:,} new ones, give {now + (self.size or 0)}."
            )
        count = _NEW_TOKENS if size is None else size - now
        return extend(
            spec,
            corpus,
            new_tokens=count,
            field=self.field,
            progress=self.progress,
            engine=self.engine,
        )
