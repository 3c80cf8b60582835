"""`check`: collect a file's refusals, run every rule, and say what could not be decided."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

from lodestar._util.printable import quoted
from lodestar.audit import (
    chat_rules,
    coverage_rules,
    id_rules,
    model_rules,
    piece_rules,
    pipeline_rules,
    round_trip_rules,
    setting_rules,
)
from lodestar.audit.audited import AuditedTokenizer, Rule
from lodestar.audit.findings import (
    SEVERITIES,
    SHOWN,
    CheckReport,
    Fault,
    Finding,
    Severity,
    Unusable,
    summed,
)
from lodestar.checkpoint.config_faults import config_faults
from lodestar.checkpoint.locating import Located, Source, locate
from lodestar.checkpoint.side_files import TOKENIZER
from lodestar.errors import Refusal
from lodestar.formats.interface import naming
from lodestar.formats.refusals import REFUSALS, is_waivable, waivers
from lodestar.limits import Limits
from lodestar.loading.any_model import read_located
from lodestar.spec import Spec

_TOPICS = (
    chat_rules,
    coverage_rules,
    id_rules,
    model_rules,
    piece_rules,
    pipeline_rules,
    round_trip_rules,
    setting_rules,
)
RULES = {
    each.name: each for topic in _TOPICS for each in vars(topic).values() if isinstance(each, Rule)
}
_SERIOUS = tuple(name for name, each in RULES.items() if each.severity != "note")
_GAPS = "not-checked"
_OF_DECODING = (
    "added-token-garbled",
    "byte-fallback-decoder",
    "cleanup-eats-spaces",
    "decoder-mismatch",
)
_UNREADABLE = ("not-json", "not-utf8")


def check(
    source: Source,
    /,
    *,
    ignore: str | Iterable[str] = (),
    notes: bool = False,
    limits: Limits | None = None,
    allow: Collection[str] = (),
    engine: str = "auto",
    **options: Any,
) -> CheckReport:
    """Audit a checkpoint folder, a hub id or a lone file. Other keywords are those of `load`.

    Findings of the rules in `ignore` are left out. `notes` adds what is usually by design.
    Each refusal is a finding, unless `allow` waives it. Only a source that cannot be read
    (OSError) or that is not JSON (`Refusal`) raises.
    """
    limits, ignored = limits or Limits(), _known_rules(ignore)
    try:
        located = locate(source, limits=limits, **options)
    except Refusal as refusal:
        if refusal.rule != "file-too-large":
            raise
        report = CheckReport((_finding(TOKENIZER, refusal.rule, "error", _as_fault(refusal)),))
    else:
        wanted = [name for name in (RULES if notes else _SERIOUS) if name not in ignored]
        report = audit(located, limits, allow, engine, wanted)
    shown = (f for f in report.findings if notes or f.severity != "note" or f.rule == _GAPS)
    return CheckReport(tuple(each for each in shown if each.rule not in ignored))


def _known_rules(names: str | Iterable[str]) -> set[str]:
    given, known = {names} if isinstance(names, str) else set(names), {*RULES, *REFUSALS, _GAPS}
    for name in sorted(given - known):
        hints = (f" Did you mean {near}?" for near in get_close_matches(name, known, 1))
        raise ValueError(f"cannot ignore {quoted(name)}: no rule has that name.{''.join(hints)}")
    return given


def audit(
    located: Located,
    limits: Limits,
    allow: Collection[str],
    engine: str,
    rules: Collection[str] = _SERIOUS,
) -> CheckReport:
    """The refusals of a tokenizer's bytes and the files beside them, and these rules' findings."""
    waived, file_name = waivers(allow), located.file_name or TOKENIZER
    spec, refusals, counts = _read(located, limits)
    faults = {
        rule: summed((_as_fault(each, located) for each in refusals if each.rule == rule), count)
        for rule, count in counts.items()
    }
    in_configs = config_faults(located.side_files, spec, file_name)
    if damaged := summed(_as_fault(each, located) for each in in_configs):
        faults["config-invalid"] = damaged
    skipped: dict[tuple[str, str], list[str]] = defaultdict(list)
    severities = {name: each.severity for name, each in RULES.items()}
    if spec is None:
        skipped["/model", "its model cannot be read"] = list(rules)
    else:
        audited = AuditedTokenizer(spec, located, refusals, engine)
        for rule, fault in _run_rules(rules, audited, skipped):
            refused = faults.get(rule)
            faults[rule] = fault._replace(where=refused.where) if refused else fault
        with suppress(Refusal):  # A damaged config has its own finding.
            if model_rules.never_decodes(audited):
                severities |= dict.fromkeys(_OF_DECODING, "note")
    waived -= {refusal.rule for refusal in refusals if not is_waivable(refusal)}
    findings = [
        _finding(file_name, rule, severities.get(rule, "error"), fault)
        for rule, fault in faults.items()
        if fault and rule not in waived
    ]
    if gaps := _not_checked(file_name, skipped):
        findings.append(_finding(file_name, _GAPS, "note", gaps))
    findings.sort(key=lambda finding: (SEVERITIES.index(finding.severity), finding.rule))
    return CheckReport(tuple(findings))


def _read(located: Located, limits: Limits) -> tuple[Spec | None, list[Refusal], Counter[str]]:
    """The spec, the first few refusals of each rule in each block, and each rule's count."""
    refusals: list[Refusal] = []
    counts: Counter[str] = Counter()
    seen: Counter[tuple[object, ...]] = Counter()

    def note(refusal: Refusal) -> None:
        kind = refusal.rule, is_waivable(refusal), *refusal.where.split("/", 2)[1:2]
        counts[refusal.rule] += 1
        seen[kind] += 1
        if seen[kind] <= SHOWN:
            refusals.append(refusal)

    try:
        with naming(located.name):
            return read_located(located, limits, note), refusals, counts
    except Refusal as refusal:
        if refusal.rule in _UNREADABLE:
            raise
        note(refusal)
    return None, refusals, counts


def _run_rules(
    rules: Iterable[str], audited: AuditedTokenizer, skipped: dict[tuple[str, str], list[str]]
) -> Iterator[tuple[str, Fault]]:
    """Each rule's fault. A rule that met an unusable input is entered in `skipped`."""
    for name in rules:
        try:
            if fault := run_rule(name, audited):
                yield name, fault
        except Unusable as unusable:
            skipped[unusable.where, unusable.cause].append(name)


def run_rule(name: str, audited: AuditedTokenizer) -> Fault | None:
    """One rule's fault. It raises `Unusable` if it cannot be decided."""
    try:
        return RULES[name].find(audited)
    except Refusal as refusal:
        raise Unusable.of(refusal) from None


def _not_checked(file_name: str, skipped: dict[tuple[str, str], list[str]]) -> Fault | None:
    faults = []
    for (where, cause), rules in skipped.items():
        place = _placed(file_name, where)
        listed = ", ".join(rules) if len(rules) <= SHOWN else f"{len(rules)} rules"
        message = f"{place.rstrip('#')} could not be used: {cause}. Not checked: {listed}."
        witness = {"file": place.partition("#")[0], "cause": cause, "rules_skipped": sorted(rules)}
        faults.append(Fault(place, message, witness))
    return summed(faults)


def _as_fault(refusal: Refusal, located: Located | None = None) -> Fault:
    message = refusal.reason[:1].upper() + refusal.reason[1:]
    if "_" in refusal.reason.partition(" ")[0]:
        message = refusal.reason
    names = located.side_files.names if located else ()
    file = next((f"{name}#" for name in names if f"/{refusal.source}".endswith(f"/{name}")), "")
    return Fault(file + refusal.where, message, {"pointer": refusal.where})


def _placed(file_name: str, where: str) -> str:
    return f"{file_name}#{where}" if where[:1] in ("", "/") else where


def _finding(file_name: str, rule: str, severity: Severity, fault: Fault) -> Finding:
    return Finding(rule, severity, _placed(file_name, fault.where), fault.message, fault.witness)
