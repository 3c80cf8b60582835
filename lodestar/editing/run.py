"""`edit`: read, repair, change, bring the configs along, try the result, and only then write."""

import dataclasses
from collections.abc import Collection, Iterable
from typing import Any

from lodestar._util.files import PathLike
from lodestar.audit import Finding
from lodestar.audit.run import audit
from lodestar.checkpoint.folder import Folder
from lodestar.checkpoint.renumbering import Configs
from lodestar.checkpoint.sources import naming
from lodestar.corpus import Corpus
from lodestar.corpus.progress import Progress, quiet
from lodestar.editing import fixes
from lodestar.editing.changes import Changes
from lodestar.editing.id_map import id_map_bytes
from lodestar.editing.output import Output
from lodestar.editing.proof import broken, prove
from lodestar.errors import Refusal
from lodestar.formats.faults import raise_unless
from lodestar.formats.tokenizer_json.writer import to_json
from lodestar.limits import Limits
from lodestar.loading import Located, Source, load, locate
from lodestar.loading.checking import checked, read_strictly
from lodestar.spec import Spec
from lodestar.spec.views import id_bound, token_ids, without_settings
from lodestar.tokenizer import Tokenizer


@dataclasses.dataclass(frozen=True, slots=True)
class EditReport:
    """What was written to `output`.

    `id_map` takes each old id that is left to its new one, and `added` each new token to its id.
    `findings` are the errors and warnings that `check` gives for the result.
    """

    output: str
    files: tuple[str, ...]
    old_size: int
    new_size: int
    id_map: dict[int, int] = dataclasses.field(repr=False, hash=False)
    added: dict[str, int] = dataclasses.field(repr=False, hash=False)
    removed: int
    fixed: tuple[str, ...]
    texts: int
    notes: tuple[str, ...]
    findings: tuple[Finding, ...]


def edit(
    source: Source,
    output: PathLike,
    /,
    *,
    add: str | Iterable[str] = (),
    add_special: str | Iterable[str] = (),
    extend_on: Corpus | None = None,
    prune_to: Corpus | None = None,
    size: int | None = None,
    fix: bool = False,
    field: str = "text",
    overwrite: bool = False,
    progress: Progress | None = None,
    limits: Limits | None = None,
    allow: Collection[str] = (),
    engine: str = "auto",
    **options: Any,
) -> EditReport:
    """Write a changed copy of a checkpoint's tokenizer files to a folder, or to one .json file.

    The steps run in this order: `fix`, `prune_to`, `extend_on`, `add`. `size` is the number of
    tokens in the result; alone, it prunes. The other keywords are those of `load`.
    """
    changes = Changes(
        add=_listed(add),
        add_special=_listed(add_special),
        extend_on=extend_on,
        prune_to=prune_to,
        size=size,
        field=field,
        engine=engine,
        progress=progress or quiet,
    )
    if not (changes or fix):
        raise ValueError("nothing to do: give tokens to add, a corpus, a size, or --fix")
    job = _Job(source, limits or Limits(), allow, engine, options)
    return job.run(changes, fix, Output(output, job.located, overwrite=overwrite))


def _listed(tokens: str | Iterable[str]) -> tuple[str, ...]:
    return (tokens,) if isinstance(tokens, str) else tuple(tokens)


class _Job:
    """One source, and how to load it and whatever is made from it."""

    def __init__(
        self,
        source: Source,
        limits: Limits,
        allow: Collection[str],
        engine: str,
        options: dict[str, Any],
    ) -> None:
        self.limits, self.allow, self.engine = limits, allow, engine
        self.located = locate(source, limits=limits, **options)
        self.folder = Folder.of(source, self.located)
        self.configs = Configs(self.folder)
        self.notes: list[str] = []

    def run(self, changes: Changes, fix: bool, output: Output) -> EditReport:
        old, sound, fixed = self._read(fix)
        named = self.configs.named_ids(sound)
        new, sample = changes.apply(sound, named, self.notes)
        data = to_json(checked(new, self.limits, self.allow), pretty=True).encode()
        new = load(data, limits=self.limits, allow=self.allow, engine=self.engine).spec
        pair = [Tokenizer(without_settings(spec), engine=self.engine) for spec in (sound, new)]
        moves = _id_map(sound, new)
        texts = prove(pair[0], pair[1], moves, changes.requested, sample)
        # The configs hold the ids that were meant, which a fix may only just have restored.
        self.notes += self.configs.follow(sound, new, moves, pruned=changes.prunes)

        id_map, old_ids, new_ids = _id_map(old, new), token_ids(old), token_ids(new)
        others = self._other_files(output, same_vocabulary=old_ids == new_ids)
        findings = self._audit(data, others)
        files = output.write(data, id_map_bytes(id_map, id_bound(new)), others)
        return EditReport(
            output=str(output.path),
            files=tuple(files),
            old_size=len(old_ids),
            new_size=len(new_ids),
            id_map=id_map,
            added={token: at for token, at in new_ids.items() if token not in old_ids},
            removed=len(old_ids.keys() - new_ids.keys()),
            fixed=tuple(fixed),
            texts=texts,
            notes=tuple(self.notes),
            findings=findings,
        )

    def _read(self, fix: bool) -> tuple[Spec, Spec, list[str]]:
        """The spec as it loads, the spec once repaired, and the rules that were repaired."""
        refuse = raise_unless(self.allow)
        refusals: list[Refusal] = []

        def report(refusal: Refusal) -> None:
            (refusals.append if fix and refusal.rule in fixes.CURABLE else refuse)(refusal)

        old = read_strictly(self.located, self.limits, report)
        if not fix:
            return old, old, []
        sound, fixed = fixes.fix(old, refusals, self.folder, self.configs, self.engine)
        with naming(self.located.name):
            return old, checked(sound, self.limits, self.allow), fixed

    def _other_files(self, output: Output, *, same_vocabulary: bool) -> dict[str, bytes]:
        files = self.configs.files(same_vocabulary=same_vocabulary)
        if output.is_file:
            if files:
                self.notes.append(f"Not written, as the output is no folder: {', '.join(files)}.")
            return {}
        if not same_vocabulary and (twins := self.configs.twins()):
            self.notes.append(f"Left out, for holding the old vocabulary: {', '.join(twins)}.")
        return files

    def _audit(self, data: bytes, others: dict[str, bytes]) -> tuple[Finding, ...]:
        """The result's errors and warnings. An error that is new stops the edit."""
        settings = self.limits, self.allow, self.engine
        report = audit(Located(data), Folder(others.get), *settings)
        if report.errors:
            known = {each.rule for each in audit(self.located, self.folder, *settings).errors}
            for finding in report.errors:
                if finding.rule not in known:
                    raise broken(f"{finding.message} [{finding.rule}]")
        return tuple(finding for finding in report.findings if finding.severity != "note")


def _id_map(old: Spec, new: Spec) -> dict[int, int]:
    ids = token_ids(new)
    return dict(sorted((at, ids[token]) for token, at in token_ids(old).items() if token in ids))
