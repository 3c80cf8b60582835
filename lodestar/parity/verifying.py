"""`verify` and `freeze`, and their reports. `str` of a report is what the command prints."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Literal

from lodestar._util.files import PathLike, check_free
from lodestar._util.printable import visible
from lodestar.checkpoint.locating import Source, is_hub_id
from lodestar.corpus import Corpus
from lodestar.formats.tokenizer_json.writer import to_json
from lodestar.loading import read_leniently
from lodestar.parity.cases import Case, Runner, both_ways, corpus_pages, hard_cases
from lodestar.parity.descriptions import changes
from lodestar.parity.frozen import Frozen, read_frozen, saved_settings, write_frozen
from lodestar.parity.hard_texts import added_token_texts
from lodestar.parity.loaded_file import LoadedFile
from lodestar.parity.mismatch import Difference
from lodestar.parity.peers import TIMEOUT, Port, Worker, start_oracle
from lodestar.parity.probes import Coverage, Probes, pipeline_texts
from lodestar.parity.tally import Ask, Tally, batched
from lodestar.releases import RELEASES
from lodestar.spec import Spec
from lodestar.spec.models import is_random
from lodestar.tokenizer import Tokenizer


@dataclass(frozen=True, slots=True)
class VerifyReport:
    """`differing` of `texts` disagreed; `differences` are the shortest that could be made."""

    verdict: Literal["equal", "different"]
    texts: int
    differences: tuple[Difference, ...]
    differing: int
    against: str
    oracle_version: str | None = None
    coverage: Coverage | None = None
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        count = f"{self.differing:,} of {self.texts:,}" if self.differing else f"all {self.texts:,}"
        verb = "differ from" if self.differing else "agree with"
        lines = [f"{self.verdict}: {count} texts {verb} {visible(self.against)}"]
        if self.verdict == "different" and not self.differing:
            lines[0] += ", but the saved truncation or padding has changed"
        lines += [f"exercised: {self.coverage}"] if self.coverage else []
        lines += [f"note: {visible(note)}" for note in self.notes]
        for difference in self.differences:
            lines += ["", *difference.lines()]
        return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class FreezeReport:
    """What was written to `path`."""

    path: str
    texts: int
    oracle_version: str
    tokenizer_sha256: str
    coverage: Coverage | None = None
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        source = f"tokenizers {self.oracle_version}"
        lines = [f"froze {self.texts:,} texts from {source} in {visible(self.path)}"]
        lines += [f"exercised: {self.coverage}"] if self.coverage else []
        return "\n".join([*lines, *(f"note: {visible(note)}" for note in self.notes)])


def verify(
    source: Source | Tokenizer,
    /,
    *,
    frozen: PathLike | None = None,
    live: bool = False,
    auto: bool = False,
    against: str | Sequence[PathLike] | None = None,
    corpus: Corpus | None = None,
    documents: str = "files",
    field: str | None = None,
    texts: Iterable[str] = (),
    probes: int | None = None,
    oracle_python: PathLike | None = None,
    timeout: float = TIMEOUT,
    **loading: Any,
) -> VerifyReport:
    """Compare a tokenizer with frozen outputs, the live oracle, AutoTokenizer or a program.

    With none of `frozen`, `auto` and `against`, it is the live oracle. The texts are the hard
    ones, probes made from the tokenizer (at most `probes` texts of them), `texts`, and the
    documents of `corpus`. Other keyword arguments are those of `lodestar.load`.
    """
    if sum((frozen is not None, live, auto, against is not None)) > 1:
        raise ValueError("choose one of --frozen, --live, --auto and --against")
    if oracle_python and (frozen is not None or against is not None):
        raise ValueError("--oracle-python would not be run: it goes with --live or --auto")
    if frozen is not None:
        if corpus is not None or texts or probes is not None:
            raise ValueError("--frozen runs the texts that were frozen; give others to `freeze`")
        outputs = read_frozen(frozen, loading.get("limits"))
        return _verify_frozen(outputs, LoadedFile.open(source, loading))
    port = None if against is None else Port(against, timeout)
    loaded = LoadedFile.open(source, loading)
    plan = _Plan(loaded.tokenizer, probes, texts, corpus_pages(corpus, documents, field))
    if port:
        tally = Tally(loaded.tokenizer, either_fit=True)
        return plan.report(tally, port.ask, f"`{port.name}`", ids_only=True)
    if auto:
        # A hub id's cached folder holds only the files that lodestar has read.
        hub = isinstance(source, str) and loaded.folder and is_hub_id(source)
        within = {name: loading[name] for name in ("revision", "subfolder") if loading.get(name)}
        place = {"auto": source, "within": within} if hub else None
        return _verify_auto(loaded, plan, place, oracle_python)
    oracle, is_copy, notes = _oracle(loaded, oracle_python)
    with closing(oracle):
        version = oracle.about["version"]
        name = f"tokenizers {version}" + " on the tokenizer.json that lodestar writes" * is_copy
        report = plan.report(Tally(loaded.tokenizer), oracle.ask, name)
    return replace(report, oracle_version=version, notes=(*notes, *_other_release(version, loaded)))


def freeze(
    source: Source | Tokenizer,
    output: PathLike,
    /,
    *,
    corpus: Corpus | None = None,
    documents: str = "files",
    field: str | None = None,
    texts: Iterable[str] = (),
    probes: int | None = None,
    oracle_python: PathLike | None = None,
    any_version: bool = False,
    overwrite: bool = False,
    **loading: Any,
) -> FreezeReport:
    """Record the oracle's outputs on the texts that `verify` would run, for `verify(frozen=...)`.

    Another `tokenizers` than the oracle of the file's version is used only with `any_version`.
    """
    check_free(output, overwrite=overwrite)
    loaded = LoadedFile.open(source, loading)
    plan = _Plan(loaded.tokenizer, probes, texts, corpus_pages(corpus, documents, field))
    oracle, _, notes = _oracle(loaded, oracle_python)
    with closing(oracle):
        version = oracle.about["version"]
        if version != _oracle_version(loaded) and not any_version:
            raise ValueError(
                f"the oracle is tokenizers {_oracle_version(loaded)}, and this is {version}. "
                "Name an interpreter that has it with --oracle-python, or pass --any-version."
            )
        outcomes = [
            outcome
            for batch in batched(itertools.chain(plan.hard(), plan.rest()))
            for outcome in zip(batch, oracle.ask(batch), strict=True)
        ]
    frozen = Frozen(version, loaded.sha256, outcomes, saved_settings(loaded.tokenizer.spec))
    write_frozen(frozen, output, overwrite=overwrite)
    path = os.fspath(output)
    return FreezeReport(path, len(outcomes), version, loaded.sha256, plan.coverage, notes)


class _Plan:
    """The cases to run on one tokenizer."""

    def __init__(
        self, tokenizer: Tokenizer, probes: int | None, texts: Iterable[str], pages: Iterable[str]
    ) -> None:
        if is_random(tokenizer.spec.model):
            raise ValueError("dropout makes ids random, so they cannot be compared; set it to null")
        self._tokenizer = tokenizer
        self._probes = probes
        self.own = itertools.chain([texts] if isinstance(texts, str) else texts, pages)
        self.coverage: Coverage | None = None

    def hard(self, *, ids_only: bool = False) -> list[Case]:
        cases = hard_cases(self._tokenizer.spec)
        return [c for c in cases if c.pair is None and not c.fitted] if ids_only else cases

    def rest(self) -> Iterator[Case]:
        maker = Probes(Runner(self._tokenizer).plain)
        if probes := maker.texts(self._probes):
            self.coverage = maker.coverage(probes)
        yield from (Case(text, False, brief=True) for text in probes)
        yield from both_ways(self.own, brief=True)

    def report(
        self, tally: Tally, ask: Ask, against: str, *, ids_only: bool = False
    ) -> VerifyReport:
        # The hard texts go first and alone, so that a peer that does not work fails at once.
        tally.run(self.hard(ids_only=ids_only), ask)
        if self._tokenizer.spec.padding and not ids_only:
            tally.run([Case("a", fitted=True, batched_with="a 1, " * 9)], ask)
        tally.run(self.rest(), ask)
        return replace(_report(tally, ask, against), coverage=self.coverage)


def _report(tally: Tally, ask: Ask | None, against: str) -> VerifyReport:
    return VerifyReport(
        "different" if tally.differing else "equal",
        tally.texts,
        tally.differences(ask),
        tally.differing,
        against,
    )


def _verify_frozen(frozen: Frozen, loaded: LoadedFile) -> VerifyReport:
    tally = Tally(loaded.tokenizer)
    tally.add(frozen.outcomes)
    notes = _other_release(frozen.oracle_version, loaded)
    if loaded.sha256 != frozen.tokenizer_sha256:
        notes += (
            f"this is not the file that was frozen: its sha256 is {loaded.sha256}, "
            f"not {frozen.tokenizer_sha256}",
        )
    report = _report(tally, None, f"frozen outputs of tokenizers {frozen.oracle_version}")
    for name, ours, theirs in frozen.changed_settings(loaded.tokenizer.spec):
        notes += (f"the saved {name} is {json.dumps(ours)}, and was {json.dumps(theirs)}",)
        report = replace(report, verdict="different")
    return replace(report, oracle_version=frozen.oracle_version, notes=notes)


def _verify_auto(
    loaded: LoadedFile, plan: _Plan, hub: dict[str, Any] | None, python: PathLike | None
) -> VerifyReport:
    if loaded.folder is None:
        raise ValueError("--auto needs a checkpoint folder or a hub id, as AutoTokenizer does")
    if loaded.tokenizer.spec.version != "1.0":
        raise ValueError("transformers reads only version 1.0 of tokenizer.json; use --live")
    with closing(Worker(hub or {"auto": os.fspath(loaded.folder)}, python)) as worker:
        built = _built_spec(worker.about["json"])
        notes = []
        if built:
            plan.own = itertools.chain(added_token_texts(built), pipeline_texts(built), plan.own)
            listed = changes(loaded.tokenizer.spec, built)
            notes = [f"AutoTokenizer builds another tokenizer: {change}" for change in listed]
        against = f"{worker.about['class']} of transformers {worker.about['version']}"
        tally = Tally(loaded.tokenizer, their_spec=built)
        report = plan.report(tally, worker.ask, against, ids_only=True)
    return replace(report, notes=tuple(notes) if tally.differing else ())


def _built_spec(text: str | None) -> Spec | None:
    """The pipeline that AutoTokenizer has built, if it is one that lodestar takes."""
    spec, refusals = read_leniently(text.encode()) if text else (None, [])
    return None if refusals else spec


def _oracle(loaded: LoadedFile, python: PathLike | None) -> tuple[Worker, bool, tuple[str, ...]]:
    """The oracle on the file itself or else on lodestar's copy; whether on that; and why.

    Another version of it gets no copy of a tokenizer.json: that it cannot load the file is what
    the trial of an upgrade has to show.
    """
    refusal, spec = None, loaded.tokenizer.spec
    if (text := loaded.own_json) is not None:
        try:
            return start_oracle(text, spec.version, python), False, ()
        except ValueError as error:
            refusal = error
    worker = start_oracle(to_json(spec), spec.version, python)
    if refusal and worker.about["version"] != _oracle_version(loaded):
        worker.close()
        raise refusal
    notes = (f"{refusal}. It was given the tokenizer as lodestar writes it.",) if refusal else ()
    return worker, loaded.data is not None, notes


def _oracle_version(loaded: LoadedFile) -> str:
    return RELEASES[loaded.tokenizer.spec.version].number


def _other_release(version: str, loaded: LoadedFile) -> tuple[str, ...]:
    pinned = _oracle_version(loaded)
    note = f"for this file lodestar reproduces tokenizers {pinned}, and this is {version}"
    return () if version == pinned else (note,)
