"""Repairs for findings that have one safe fix. Each gives None where it cannot be sure."""

from collections.abc import Callable
from dataclasses import replace

from lodestar.audit.audited import AuditedTokenizer
from lodestar.audit.checking import run_rule
from lodestar.audit.findings import Fault, Unusable
from lodestar.audit.pipeline_rules import is_overruled, overrides
from lodestar.checkpoint.configs import Configs
from lodestar.checkpoint.locating import Located
from lodestar.checkpoint.saving import name_generic_class
from lodestar.checkpoint.side_files import GENERATION_CONFIG, TOKENIZER_CONFIG
from lodestar.editing.numbering import pinned, restamped, with_added
from lodestar.errors import Refusal
from lodestar.spec import Spec
from lodestar.spec.models import Unigram, unk_token_of
from lodestar.spec.pipeline import without_settings
from lodestar.spec.spelling import fitting_decoder

# The refusals that a fix may lift. The result is held to every rule again.
CURABLE = frozenset(
    {
        "added-token-id-conflict",
        "byte-fallback-decoder",
        "padding-too-long",
        "saved-dropout",
        "special-id-not-in-vocab",
        "truncation-impossible",
        "unk-not-in-vocab",
    }
)


def _keep_written_ids(audited: AuditedTokenizer, _: Configs, __: Fault) -> Spec | None:
    """The written id is the one that was meant, if it is free and the model has a row for it."""
    spec, vocab = audited.spec, audited.spec.model.vocab
    written = {token.content: token.id for token in spec.added_tokens}
    tokens = [replace(t, id=vocab.get(t.content, written[t.content])) for t in spec.added]
    claimed = [token.id for token in tokens if token.content not in vocab]
    size = audited.side_files.vocab_size().value
    if len({*claimed, *vocab.values()}) < len(claimed) + len(vocab):
        return None
    if size is not None and max(claimed, default=0) >= size:
        return None
    try:
        return with_added(spec, tokens)
    except ValueError:
        return None


def _find_unknown(audited: AuditedTokenizer, _: Configs, __: Fault) -> Spec | None:
    """Use the added token of that name, or the config's. Only text that raised is affected."""
    spec, model = audited.spec, audited.spec.model
    if unk_token_of(model) in audited.added_places:
        return pinned(spec, spec.added)
    if (named := audited.side_files.named("unk").value) not in model.vocab:
        return None
    if isinstance(model, Unigram):
        return replace(spec, model=replace(model, unk_id=model.vocab[named]))
    return replace(spec, model=replace(model, unk_token=named))


def _write_current_ids(audited: AuditedTokenizer, _: Configs, __: Fault) -> Spec | None:
    spec = restamped(audited.spec, audited.ids.get)
    return None if spec == audited.spec else spec


def _set_decoder(audited: AuditedTokenizer, _: Configs, __: Fault) -> Spec | None:
    """The usual decoder for the pipeline, if the finding goes away with it."""
    spec = replace(audited.spec, decoder=fitting_decoder(audited.spec))
    cured = AuditedTokenizer(spec, audited.located, engine=audited.engine)
    return None if run_rule("decoder-mismatch", cured) else spec


def _stop_at_turn_end(audited: AuditedTokenizer, configs: Configs, fault: Fault) -> Spec:
    """A new generation_config.json hides the ids of config.json, so it is given them too."""
    if GENERATION_CONFIG not in configs.objects:
        for role in ("bos", "pad", "decoder_start"):
            if ids := audited.side_files.declared(role).value:
                configs.put(GENERATION_CONFIG, f"{role}_token_id", ids[0])
    configs.put(
        GENERATION_CONFIG, "eos_token_id", [*fault.witness["stop_ids"], fault.witness["id"]]
    )
    return audited.spec


def _follow_the_file(audited: AuditedTokenizer, configs: Configs, fault: Fault) -> Spec | None:
    settings = {override.key: override.value for override in overrides(audited)}
    if "tokenizer_class" in settings:
        return _run_the_file(audited, configs, fault)
    for key, value in settings.items():
        configs.put(TOKENIZER_CONFIG, key, value)
    return audited.spec if settings else None


def _run_the_file(audited: AuditedTokenizer, configs: Configs, _: Fault) -> Spec | None:
    if is_overruled(audited):
        return None
    name_generic_class(configs, audited.spec)
    return audited.spec


def _keep_spaces(audited: AuditedTokenizer, configs: Configs, _: Fault) -> Spec:
    configs.put(TOKENIZER_CONFIG, "clean_up_tokenization_spaces", False)
    return audited.spec


# In the order they run: the one that moves ids comes before those that write them.
_FIXES: dict[str, Callable[[AuditedTokenizer, Configs, Fault], Spec | None]] = {
    "truncation-on": lambda audited, *_: replace(audited.spec, truncation=None),
    "padding-on": lambda audited, *_: replace(audited.spec, padding=None),
    "saved-dropout": lambda audited, *_: replace(
        audited.spec, model=without_settings(audited.spec).model
    ),
    "added-token-id-conflict": _keep_written_ids,
    "unk-not-in-vocab": _find_unknown,
    "stale-template-id": _write_current_ids,
    "decoder-mismatch": _set_decoder,
    "eos-not-turn-end": _stop_at_turn_end,
    "class-overrides-pipeline": _follow_the_file,
    "class-changes-prefix-space": _run_the_file,
    "cleanup-eats-spaces": _keep_spaces,
}


def fix(
    spec: Spec, refusals: list[Refusal], located: Located, configs: Configs, engine: str
) -> tuple[Spec, list[str]]:
    """The repaired spec and the rules that were repaired. The configs are changed in place."""
    audited, fixed = AuditedTokenizer(spec, located, refusals, engine), []
    for rule, repair in _FIXES.items():
        try:
            fault = run_rule(rule, audited)
            repaired = repair(audited, configs, fault) if fault else None
        except Unusable:
            continue
        if repaired is not None:
            fixed.append(rule)
            if repaired is not audited.spec:
                audited = AuditedTokenizer(repaired, located, refusals, engine)
    return audited.spec, fixed
