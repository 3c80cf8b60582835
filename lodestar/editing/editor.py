"""`edit`: read, repair, change, bring the configs along, try the result, and only then write."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from lodestar._util.files import Content, PathLike, check_free, clear_litter, write_together
from lodestar.audit import Finding
from lodestar.audit.checking import audit
from lodestar.checkpoint.auto_class import GENERIC, auto_class
from lodestar.checkpoint.class_options import Options, with_config_tokens
from lodestar.checkpoint.configs import Configs
from lodestar.checkpoint.destination import TWINS
from lodestar.checkpoint.families import FAMILIES
from lodestar.checkpoint.locating import Located, Source, locate
from lodestar.checkpoint.renumbering import Renumbering
from lodestar.checkpoint.saving import class_fits, name_generic_class, write_folder
from lodestar.checkpoint.side_files import MODEL_CONFIG, TOKENIZER, SideFiles
from lodestar.corpus import Corpus
from lodestar.corpus.reading import Progress, quiet
from lodestar.editing import fixes
from lodestar.editing.adding import Additions, read_words
from lodestar.editing.id_order import IdOrder
from lodestar.editing.numbering import ID_MAP, id_map_bytes, renamed
from lodestar.editing.request import EditRequest
from lodestar.editing.trial import Trial, broken, prove, spellings
from lodestar.editing.weights import Weights, refuse_stale
from lodestar.editing.widening import Scripts
from lodestar.errors import Refusal
from lodestar.formats.interface import naming
from lodestar.formats.refusals import check_writable, raise_always, raise_unless
from lodestar.formats.tokenizer_json.writer import to_json
from lodestar.limits import Limits
from lodestar.loading import load
from lodestar.loading.any_model import checked, read_strictly
from lodestar.spec import Spec
from lodestar.spec.pipeline import id_bound, token_ids

# Classes with inputs or methods that their models need, such as boxes or timestamps.
_IRREPLACEABLE = ("clvp", "layoutlmv3", "luke", "markuplm", "nougat", "whisper")


@dataclasses.dataclass(frozen=True, slots=True)
class EditReport:
    """What was written to `output`.

    `id_map` takes each old id that is left to its new one, and `added` each new token to its id.
    `spellings` takes that id to the old ids that spelt the token, and `added_texts` to what it
    decodes to. `findings` are the errors and warnings that `check` gives for the result.
    """

    output: str
    files: tuple[str, ...]
    old_size: int
    new_size: int
    id_map: dict[int, int] = dataclasses.field(repr=False, hash=False)
    added: dict[str, int] = dataclasses.field(repr=False, hash=False)
    added_texts: dict[int, str] = dataclasses.field(repr=False, hash=False)
    spellings: dict[int, list[int]] = dataclasses.field(repr=False, hash=False)
    renamed: dict[str, str] = dataclasses.field(repr=False, hash=False)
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
    add_from: PathLike | Iterable[PathLike] = (),
    add_anywhere: str | Iterable[str] = (),
    add_special: str | Iterable[str] = (),
    rename: Mapping[str, str] | None = None,
    extend_on: Corpus | None = None,
    widen: str | Iterable[str] = (),
    ignore_auto_class: bool = False,
    prune_to: Corpus | None = None,
    size: int | None = None,
    fix: bool = False,
    weights: bool = False,
    documents: str = "files",
    field: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    limits: Limits | None = None,
    allow: Collection[str] = (),
    engine: str = "auto",
    **options: Any,
) -> EditReport:
    """Write a changed copy of a checkpoint's tokenizer files to a folder, or to one .json file.

    The steps run in this order: `fix`, `rename`, `prune_to`, `extend_on`, `add`. `size` is the
    number of tokens in the result; alone, it prunes. With `weights`, the model's safetensors are
    written too, resized to match. The other keywords are those of `load`.
    """
    lists = add_from if isinstance(add_from, Iterable) else [add_from]
    words = [*_listed(add), *(word for path in _listed(lists) for word in read_words(path))]
    request = EditRequest(
        fix=fix,
        rename=dict(rename or {}),
        additions=Additions(words, _listed(add_anywhere), _listed(add_special)),
        extend_on=extend_on,
        widen=Scripts.named(scripts) if (scripts := _listed(widen)) else None,
        ignore_auto_class=ignore_auto_class,
        prune_to=prune_to,
        size=size,
        documents=documents,
        field=field,
        engine=engine,
        progress=progress or quiet,
    )
    limits = limits or Limits()
    located = locate(source, limits=limits, **options)
    target = _Output(output, located, overwrite)
    if weights and target.is_file:
        raise ValueError(f"--weights writes a model, which needs a folder, and {output} is a file.")
    model = Weights(located) if weights else None
    if (model or request.changes_ids) and target.tokenizer == TOKENIZER:
        refuse_stale(target.folder, model.names if model else ())
    return _Editor(located, request, model, limits, allow).run(target)


def _listed(given: str | Iterable[Any]) -> tuple[Any, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


class _Output:
    """A folder or, for a path that ends in .json, that one file with the id map beside it."""

    def __init__(self, path: PathLike, source: Located, overwrite: bool) -> None:
        self.path, self.overwrite = Path(path).expanduser(), overwrite
        self.is_file = self.path.suffix.lower() == ".json" and not self.path.is_dir()
        self.folder = self.path.parent if self.is_file else self.path
        self.tokenizer = self.path.name if self.is_file else TOKENIZER
        self.id_map = f"{self.path.stem}.{ID_MAP}" if self.is_file else ID_MAP
        if source.folder and self.path.resolve() in (
            source.folder.resolve(),
            (source.folder / source.file_name).resolve(),
        ):
            raise ValueError(f"{self.path} is the source, and edit writes a copy. Name a new path.")
        clear_litter(self.folder)
        if self.is_file:
            for name in (self.tokenizer, self.id_map):
                check_free(self.folder / name, overwrite=overwrite)
        elif self.path.exists() and not self.path.is_dir():
            raise NotADirectoryError(f"{self.path} is a file. Name a folder, or a .json file.")
        elif self.path.exists() and any(self.path.iterdir()):
            check_free(self.path, overwrite=overwrite)


class _Editor:
    """One source on its way to the result."""

    def __init__(
        self,
        located: Located,
        request: EditRequest,
        weights: Weights | None,
        limits: Limits,
        allow: Collection[str],
    ) -> None:
        self.located, self.request, self.limits, self.allow = located, request, limits, allow
        self.weights, self.configs = weights, Configs(located.side_files)
        self.keeps_class = located.file_name in ("", TOKENIZER)
        self.notes: list[str] = []

    def run(self, output: _Output) -> EditReport:
        request, engine = self.request, self.request.engine
        old, sound, fixed = self._read()
        check_writable(sound)
        whole = self._with_config_tokens(sound)
        named = self._renamed(whole)
        self._prepare(named, output)
        new, sample = self._changed(named, output)
        data = to_json(checked(new, self.limits, self.allow), pretty=True).encode()
        new = load(data, limits=self.limits, allow=self.allow, engine=engine).spec
        # The configs hold the ids that were meant, which a fix may only just have restored.
        change, before = Renumbering.between(named, new), Trial(named, engine)
        after, is_recut = Trial(new, engine), request.widen.occur_in if request.widen else None
        texts = prove(before, after, change.moves, request.texts, sample, is_recut)
        self._follow(named, new, change)
        if not (self.keeps_class or output.is_file):
            self._settle_class(new)

        listed = {token.content: token.id for token in set(whole.added) - set(sound.added)}
        id_map = {**Renumbering.between(old, new, request.rename).moves}
        id_map |= {at: change.moves[at] for at in sorted(listed.values())}
        spelt = spellings(before, new)
        files = {output.tokenizer: data, output.id_map: id_map_bytes(id_map, id_bound(new), spelt)}
        files |= self._twins(output, is_same=token_ids(old) == token_ids(new))
        findings = self._audit(data, {} if output.is_file else self.configs.files() | files)
        model = self.weights.files(change, spelt, self.notes) if self.weights else {}
        old_ids, new_ids, kept = token_ids(old) | listed, token_ids(new), set(id_map.values())
        added = {token: at for token, at in new_ids.items() if at not in kept}
        return EditReport(
            output=str(output.path),
            files=tuple(self._write(output, named, new, {**files, **model})),
            old_size=len(old_ids),
            new_size=len(new_ids),
            id_map=id_map,
            added=added,
            added_texts={
                at: after.tokenizer.token_bytes(at).decode(errors="replace")
                for at in added.values()
            },
            spellings=spelt,
            renamed=dict(request.rename),
            removed=len(old_ids) - len(id_map),
            fixed=tuple(fixed),
            texts=texts,
            notes=tuple(self.notes),
            findings=findings,
        )

    def _read(self) -> tuple[Spec, Spec, list[str]]:
        """The spec as it loads, the spec once repaired, and the rules that were repaired."""
        refuse, fix = raise_unless(self.allow), self.request.fix
        refusals: list[Refusal] = []

        def report(refusal: Refusal) -> None:
            (refusals.append if fix and refusal.rule in fixes.CURABLE else refuse)(refusal)

        old = read_strictly(self.located, self.limits, report)
        if not fix:
            return old, old, []
        sound, fixed = fixes.fix(old, refusals, self.located, self.configs, self.request.engine)
        with naming(self.located.name):
            return old, checked(sound, self.limits, self.allow), fixed

    def _with_config_tokens(self, spec: Spec) -> Spec:
        """AutoTokenizer gives ids to tokens that only the configs have, and an edit must too."""
        if not self.request.changes_tokens:
            return spec
        options = Options(self.configs.side_files())
        return with_config_tokens(spec, options, raise_always, but=token_ids(spec))

    def _renamed(self, spec: Spec) -> Spec:
        if not (names := self.request.rename):
            return spec
        spec = renamed(spec, names)
        self.configs.refuse_templates_with(names.keys() - names.values())
        self.configs.rename(lambda name: names.get(name, name))
        self.configs.list_added(spec, [t for t in spec.added if t.content in names.values()])
        return spec

    def _prepare(self, spec: Spec, output: _Output) -> None:
        """What can be refused before a corpus is read."""
        if self.weights and self.request.changes_ids:
            self.weights.identify(spec)
        wide = self.request.widen.widened(spec) if self.request.widen else spec
        if wide is spec or output.is_file or not self.configs.objects:
            return
        # A model's own class would put its own pattern back.
        if str(auto_class(self.configs.side_files()).value).lower() not in _IRREPLACEABLE:
            name_generic_class(self.configs, spec)
        name = auto_class(self.configs.side_files())
        if name.value != GENERIC and not self.request.ignore_auto_class:
            raise name.refusal(
                f"this type of model is loaded with {name.value}Tokenizer, which has its own "
                "pattern and would ignore a widened one. Pass --ignore-auto-class if you will "
                "load the tokenizer with PreTrainedTokenizerFast."
            )

    def _changed(self, spec: Spec, output: _Output) -> tuple[Spec, list[str]]:
        """The request carried out, in an order of ids that the model can run on."""
        request, held = self.request, self.configs.named_ids(spec)
        order = IdOrder(None if output.is_file else self.configs.objects.get(MODEL_CONFIG))
        if request.changes_ids:
            order.check(spec, request.size, may_move=bool(self.weights) or request.prunes)
        if request.prunes:
            held.update(order.kept(spec, self.notes))
        new, sample = request.apply(spec, held, self.notes)
        return order.arranged(spec, new, self.notes), sample

    def _follow(self, old: Spec, new: Spec, change: Renumbering) -> None:
        taken = set(token_ids(new).values())
        for config in self.configs.settings(change.old_bound):
            change.refuse_tokenless(config, taken)
        to_do = self.configs.renumber(change)
        self.notes += [] if self.weights else [f"{each} --weights does that." for each in to_do]
        if new.added != old.added:
            before = {(token.content, token.special) for token in old.added}
            changed = [token for token in new.added if (token.content, token.special) not in before]
            self.configs.list_added(new, changed)

    def _settle_class(self, spec: Spec) -> None:
        """The configs' class may never have read a source of another format, such as GGUF."""
        side_files = self.configs.side_files()
        if auto_class(side_files).value not in FAMILIES or class_fits(spec, side_files):
            return
        name_generic_class(self.configs, spec)
        name = auto_class(self.configs.side_files())
        if name.value == GENERIC or self.request.ignore_auto_class:
            return
        reason = (
            f"this type of model is loaded with {name.value}Tokenizer, which would give other ids "
            f"than the result. To write {MODEL_CONFIG} all the same, pass --ignore-auto-class."
        )
        if self.weights:
            raise name.refusal(reason)
        del self.configs.objects[MODEL_CONFIG]
        self.notes.append(f"{MODEL_CONFIG} is left out: {reason}")

    def _twins(self, output: _Output, *, is_same: bool) -> dict[str, bytes]:
        """The source's vocabulary in other formats, as long as it is the result's too."""
        directory = self.located.directory
        is_checkpoint = self.located.side_files.names or self.located.file_name == TOKENIZER
        if output.is_file or directory is None or not is_checkpoint:
            return {}
        names = [name for name in TWINS if directory.find(name)]
        if is_same:
            return {name: directory.read(name) or b"" for name in names}
        if names:
            self.notes.append(f"Not copied, for holding the old vocabulary: {', '.join(names)}.")
        return {}

    def _audit(self, data: bytes, others: dict[str, bytes]) -> tuple[Finding, ...]:
        """The result's errors and warnings. An error that is new stops the edit."""
        settings = self.limits, self.allow, self.request.engine
        report = audit(Located(data, side_files=SideFiles.of(others)), *settings)
        if report.errors:
            known = {each.rule for each in audit(self.located, *settings).errors}
            known |= {"class-overrides-pipeline"} if self.request.ignore_auto_class else set()
            for finding in report.errors:
                if finding.rule not in known:
                    raise broken(f"{finding.message} [{finding.rule}]")
        return tuple(finding for finding in report.findings if finding.severity != "note")

    def _write(self, output: _Output, old: Spec, new: Spec, files: dict[str, Content]) -> list[str]:
        if not output.is_file:
            return write_folder(
                output.folder,
                new,
                self.configs,
                files,
                overwrite=output.overwrite,
                earlier=old,
                keep_class=self.keeps_class or self.request.ignore_auto_class,
                notes=self.notes,
            )
        if names := sorted(self.configs.files()):
            self.notes.append(f"Not written, as the output is no folder: {', '.join(names)}.")
        write_together(output.folder, files, output.tokenizer)
        return sorted(files)
