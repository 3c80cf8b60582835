"""The changes that an edit is asked for, in the order they are made: prune, extend, add."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from lodestar.corpus import Corpus, Cuts, read_batches
from lodestar.corpus.reading import Progress
from lodestar.editing.adding import Additions
from lodestar.editing.numbering import renumbered
from lodestar.editing.pruning import Usage, kept_ids, measure
from lodestar.editing.trial import Trial, missed
from lodestar.editing.widening import Scripts, cut_at_marks
from lodestar.spec import Spec
from lodestar.spec.pipeline import token_ids
from lodestar.tokenizer.arguments import check_text, check_well_formed, whole_number
from lodestar.train.bpe import Words, extend

_NEW_TOKENS = 1000


@dataclass(frozen=True, kw_only=True)
class EditRequest:
    """What is asked for. `size` counts all tokens of the result."""

    fix: bool
    rename: Mapping[str, str]
    additions: Additions
    extend_on: Corpus | None
    widen: Scripts | None
    ignore_auto_class: bool
    prune_to: Corpus | None
    size: int | None
    documents: str
    field: str | None
    engine: str
    progress: Progress

    def __post_init__(self) -> None:
        if self.size is not None:
            whole_number(self.size, "the size", least=1)
        for text in self.texts:
            check_well_formed(check_text(text, "a new token"))
            if not text:
                raise ValueError("a new token is empty")
        if self.widen and self.extend_on is None:
            raise ValueError("--widen needs --extend-on, a corpus to learn the script's words from")
        if not (self.fix or self.changes_tokens):
            raise ValueError("nothing to do: give tokens to add, a corpus, a size, or --fix")

    @property
    def texts(self) -> tuple[str, ...]:
        """The texts that must each be one token of the result."""
        return (*self.additions.texts, *self.rename.values())

    @property
    def changes_tokens(self) -> bool:
        return bool(self.rename) or self.changes_ids

    @property
    def changes_ids(self) -> bool:
        """Whether ids may come, go or move, so that a model needs other rows."""
        return bool(self.additions.texts) or self.prunes or self.extend_on is not None

    @property
    def prunes(self) -> bool:
        return self.prune_to is not None or (self.size is not None and self.extend_on is None)

    def apply(self, spec: Spec, named: Iterable[int], notes: list[str]) -> tuple[Spec, list[str]]:
        """The changed spec, and documents to try it on. The `named` ids must stay."""
        sample: list[str] = []
        if self.prunes:
            spec, sample = self._pruned(spec, named, notes)
        if self.extend_on is not None:
            spec = self._extended(spec, self.extend_on, notes)
        spec = self.additions.applied(spec, self.engine, notes)
        if self.size is not None and (size := len(token_ids(spec))) != self.size:
            notes.append(f"The result has {size:,} tokens, the nearest to {self.size:,} there is.")
        return spec, sample

    def _room(self, spec: Spec) -> int | None:
        """The size, less what the tokens to add will take."""
        if self.size is None:
            return None
        grown = self.additions.applied(spec, self.engine, [])
        return self.size - (len(token_ids(grown)) - len(token_ids(spec)))

    def _pruned(self, spec: Spec, named: Iterable[int], notes: list[str]) -> tuple[Spec, list[str]]:
        usage, trial = Usage(Counter(), []), Trial(spec, self.engine)
        size = self._room(spec) if self.extend_on is None else None
        if self.prune_to is not None:
            batches = read_batches(
                self.prune_to,
                documents=self.documents,
                field=self.field,
                cuts=Cuts.keeping_ids(trial.tokenizer.spec),
                progress=partial(self.progress, "reading"),
            )
            usage = measure(trial.tokenizer, batches)
        elif size is not None and size > (now := len(token_ids(spec))):
            raise ValueError(
                f"there are {now:,} tokens, fewer than the size of {self.size:,}. "
                "To grow a vocabulary, give a corpus with --extend-on."
            )
        wanted = [*named, *self.additions.building_blocks(trial)]
        joining: set[int] = set()
        while True:
            kept = kept_ids(spec, [*wanted, *joining], usage.counts, size)
            id_map = {old: new for new, old in enumerate(sorted(kept))}
            pruned = renumbered(spec, id_map)
            if not (more := missed(trial, trial.of(pruned), id_map, usage.sample)):
                break
            joining |= more
        if joining:
            notes.append(f"{len(joining):,} tokens stay, as the decoder cannot join their parts.")
        if lost := len(usage.counts.keys() - kept):
            notes.append(f"{lost:,} tokens that the corpus uses did not fit, so its ids change.")
        return pruned, usage.sample

    def _extended(self, spec: Spec, corpus: Corpus, notes: list[str]) -> Spec:
        def select(words: Words) -> tuple[Words, set[str]]:
            notes.extend(cut_at_marks(spec, words, self.widen))
            return self.widen.select(spec, words) if self.widen else (words, set())

        if self.widen:
            narrow, spec = spec, self.widen.widened(spec)
            if spec is narrow:
                notes.append("The pattern keeps the script's words whole, and is left as it is.")
        now, size = len(token_ids(spec)), self._room(spec)
        if size is not None and size <= now:
            raise ValueError(
                f"the size counts all tokens, and there are {now:,} already. "
                f"For {self.size:,} new ones, give {now + (self.size or 0)}."
            )
        return extend(
            spec,
            corpus,
            new_tokens=_NEW_TOKENS if size is None else size - now,
            select=select,
            documents=self.documents,
            field=self.field,
            progress=self.progress,
            engine=self.engine,
        )
