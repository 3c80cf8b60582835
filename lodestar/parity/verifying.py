"""`verify` and `freeze`."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from lodestar._util.files import PathLike, check_free
from lodestar.checkpoint.sources import is_hub_id
from lodestar.formats.tokenizer_json.writer import to_json
from lodestar.loading import Source, read_leniently
from lodestar.parity.cases import Case, Runner, both_ways, hard_cases
from lodestar.parity.changes import changes
from lodestar.parity.comparison import Ask, Comparison, batched
from lodestar.parity.frozen import Frozen, read_frozen, write_frozen
from lodestar.parity.hard_texts import added_token_texts
from lodestar.parity.peers import ORACLE_VERSION, TIMEOUT, Port, Worker
from lodestar.parity.probes import Coverage, Probes, pipeline_texts
from lodestar.parity.reports import FreezeReport, VerifyReport
from lodestar.parity.subject import Corpus, Subject, own_texts
from lodestar.spec import Spec
from lodestar.tokenizer import Tokenizer


def verify(
    source: Source | Tokenizer,
    /,
    *,
    frozen: PathLike | None = None,
    live: bool = False,
    auto: bool = False,
    against: str | Sequence[PathLike] | None = None,
    corpus: Corpus | None = None,
    field: str = "text",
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
    if frozen is not None:
        if corpus or texts or probes is not None:
            raise ValueError("--frozen runs the texts that were frozen; give others to `freeze`")
        outputs = read_frozen(frozen, loading.get("limits"))
        return _verify_frozen(outputs, Subject.open(source, loading))
    port = None if against is None else Port(against, timeout)
    subject = Subject.open(source, loading)
    plan = _Plan(subject.tokenizer, probes, own_texts(texts, corpus, field))
    if port:
        comparison = Comparison(subject.tokenizer, either_fit=True)
        return plan.report(comparison, port.ask, f"`{port.name}`", ids_only=True)
    if auto:
        # A hub id's cached folder holds only tokenizer.json, without the configs that matter here.
        hub = isinstance(source, str) and subject.folder and is_hub_id(source)
        within = {name: loading[name] for name in ("revision", "subfolder") if loading.get(name)}
        place = {"auto": source, "within": within} if hub else None
        return _verify_auto(subject, plan, place, oracle_python)
    oracle, notes = _oracle(subject, oracle_python)
    with closing(oracle):
        version = oracle.about["version"]
        report = plan.report(Comparison(subject.tokenizer), oracle.ask, f"tokenizers {version}")
    return replace(report, oracle_version=version, notes=(*notes, *_version_notes(version)))


def freeze(
    source: Source | Tokenizer,
    output: PathLike,
    /,
    *,
    corpus: Corpus | None = None,
    field: str = "text",
    texts: Iterable[str] = (),
    probes: int | None = None,
    oracle_python: PathLike | None = None,
    any_version: bool = False,
    overwrite: bool = False,
    **loading: Any,
) -> FreezeReport:
    """Record the oracle's outputs on the texts that `verify` would run, for `verify(frozen=...)`.

    Another version of `tokenizers` than 0.23.3 is used only with `any_version`.
    """
    check_free(output, overwrite=overwrite)
    subject = Subject.open(source, loading)
    plan = _Plan(subject.tokenizer, probes, own_texts(texts, corpus, field))
    oracle, notes = _oracle(subject, oracle_python)
    with closing(oracle):
        version = oracle.about["version"]
        if version != ORACLE_VERSION and not any_version:
            raise ValueError(
                f"the oracle is tokenizers {ORACLE_VERSION}, and this is {version}. Name an "
                "interpreter that has it with --oracle-python, or pass --any-version."
            )
        outcomes = [
            outcome
            for batch in batched(itertools.chain(plan.hard(), plan.rest()))
            for outcome in zip(batch, oracle.ask(batch), strict=True)
        ]
    write_frozen(Frozen(version, subject.sha256, outcomes), output, overwrite=overwrite)
    path = os.fspath(output)
    return FreezeReport(path, len(outcomes), version, subject.sha256, plan.coverage, notes)


class _Plan:
    """The cases to run on one tokenizer."""

    def __init__(self, tokenizer: Tokenizer, probes: int | None, own: Iterable[str]) -> None:
        if getattr(tokenizer.spec.model, "dropout", None) not in (None, 0, 1):
            raise ValueError("dropout makes ids random, so they cannot be compared; set it to null")
        self._tokenizer = tokenizer
        self._probes = probes
        self.own = own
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
        self, comparison: Comparison, ask: Ask, against: str, *, ids_only: bool = False
    ) -> VerifyReport:
        # The hard texts go first and alone, so that a peer that does not work fails at once.
        comparison.run(self.hard(ids_only=ids_only), ask)
        comparison.run(self.rest(), ask)
        return replace(_report(comparison, ask, against), coverage=self.coverage)


def _report(comparison: Comparison, ask: Ask | None, against: str) -> VerifyReport:
    return VerifyReport(
        "different" if comparison.differing else "equal",
        comparison.texts,
        comparison.differences(ask),
        comparison.differing,
        against,
    )


def _verify_frozen(frozen: Frozen, subject: Subject) -> VerifyReport:
    comparison = Comparison(subject.tokenizer)
    comparison.add(frozen.outcomes)
    notes = _version_notes(frozen.oracle_version)
    if subject.sha256 != frozen.tokenizer_sha256:
        notes += (
            f"this is not the file that was frozen: its sha256 is {subject.sha256}, "
            f"not {frozen.tokenizer_sha256}",
        )
    report = _report(comparison, None, f"frozen outputs of tokenizers {frozen.oracle_version}")
    return replace(report, oracle_version=frozen.oracle_version, notes=notes)


def _verify_auto(
    subject: Subject, plan: _Plan, hub: dict[str, Any] | None, python: PathLike | None
) -> VerifyReport:
    if subject.folder is None:
        raise ValueError("--auto needs a checkpoint folder or a hub id, as AutoTokenizer does")
    with closing(Worker(hub or {"auto": os.fspath(subject.folder)}, python)) as worker:
        built = _built_spec(worker.about["json"])
        notes = []
        if built:
            plan.own = itertools.chain(added_token_texts(built), pipeline_texts(built), plan.own)
            listed = changes(subject.tokenizer.spec, built)
            notes = [f"AutoTokenizer builds another tokenizer: {change}" for change in listed]
        against = f"{worker.about['class']} of transformers {worker.about['version']}"
        comparison = Comparison(subject.tokenizer, their_spec=built)
        report = plan.report(comparison, worker.ask, against, ids_only=True)
    return replace(report, notes=tuple(notes) if comparison.differing else ())


def _built_spec(text: str | None) -> Spec | None:
    """The pipeline that AutoTokenizer has built, if it is one that lodestar takes."""
    spec, refusals = read_leniently(text.encode()) if text else (None, [])
    return None if refusals else spec


def _oracle(subject: Subject, python: PathLike | None) -> tuple[Worker, tuple[str, ...]]:
    """The oracle on the file itself, or where it cannot read that, on lodestar's copy."""
    notes: tuple[str, ...] = ()
    if (text := subject.own_json) is not None:
        try:
            return Worker({"oracle": text}, python), notes
        except ValueError as error:
            notes = (f"{error}. It was given the tokenizer as lodestar writes it.",)
    return Worker({"oracle": to_json(subject.tokenizer.spec)}, python), notes


def _version_notes(version: str) -> tuple[str, ...]:
    pinned = f"lodestar reproduces tokenizers {ORACLE_VERSION}, and this is {version}"
    return () if version == ORACLE_VERSION else (pinned,)
