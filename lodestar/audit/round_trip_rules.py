"""Rules on what comes back when a text is encoded and decoded."""

from collections.abc import Iterator

from lodestar._util.printable import quoted
from lodestar.audit.audited import PROBES, AuditedTokenizer, rule
from lodestar.audit.coverage_rules import is_uncovered
from lodestar.audit.findings import Fault, summed
from lodestar.checkpoint.side_files import TOKENIZER_CONFIG
from lodestar.formats.tokenizer_json.v2_layout import placed_steps, step_name
from lodestar.reference import words
from lodestar.spec import normalizers, pre_tokenizers
from lodestar.spec.models import BPE, Unigram, affixes_of, unk_token_of
from lodestar.spec.pipeline import has_byte_level_model, is_byte_level
from lodestar.spec.spelling import space_mark
from lodestar.spec.steps import MARK
from lodestar.unicode.byte_alphabet import looks_like_bytes

_SETTINGS = ("one {} two", "one{}two", "one{}\ntwo")


def _changed_probes(audited: AuditedTokenizer) -> Iterator[tuple[str, str]]:
    for text in PROBES:
        if (back := audited.round_trip(text)) is not None and back != text:
            yield text, back


def _comes_back(text: str, back: str) -> str:
    return f"{quoted(text)} comes back as {quoted(back)}"


@rule("error")
def decoder_mismatch(audited: AuditedTokenizer) -> Fault | None:
    model = audited.spec.model
    escape = space_mark(audited.spec)
    marks = [escape.text if escape else MARK, "<0x", *("ĠĊ" if is_byte_level(audited.spec) else "")]
    if prefix := affixes_of(model)[0]:
        marks.append(prefix)
    unknown = unk_token_of(model) or ""
    advice = "Set the decoder that undoes the normalizer, the pre-tokenizer and the model."
    if is_byte_level(audited.spec):
        marks = [mark for mark in marks if mark != " "]
    if has_byte_level_model(audited.spec):
        advice = "With byte_level no decoder runs, so remove the step that makes them."
    return summed(
        Fault(
            "/decoder",
            f"Decoded text shows the model's own marks: {_comes_back(text, back)}. {advice}",
            {"text": text, "round_trip": back},
        )
        for text, back in _changed_probes(audited)
        if any(back.replace(unknown, "").count(mark) > text.count(mark) for mark in marks)
    )


@rule("note")
def lossy_round_trip(audited: AuditedTokenizer) -> Fault | None:
    faults = []
    for text, back in _changed_probes(audited):
        where, step = _losing_step(audited, text, back)
        message = (
            f"{_comes_back(text, back)}, because of {step}. "
            "To recover the source text, use the encoding's offsets."
        )
        faults.append(Fault(where, message, {"text": text, "round_trip": back, "step": step}))
    return summed(faults)


def _losing_step(audited: AuditedTokenizer, text: str, back: str) -> tuple[str, str]:
    """The first step after which the text and its round trip can no longer be told apart."""
    spec = audited.spec
    rewriting, cutting = normalizers.steps(spec.normalizer), placed_steps(spec)
    for count, (where, step) in enumerate((rewriting | cutting).items(), 1):
        normalizer = normalizers.Sequence(tuple(rewriting.values())[:count])
        cuts = pre_tokenizers.Sequence(tuple(cutting.values())[: max(0, count - len(rewriting))])
        try:
            if words(normalizer, cuts, text) == words(normalizer, cuts, back):
                return where, step_name(where, step)
        except ValueError:
            break
    if audited.encode(text) == audited.encode(back) or is_uncovered(spec, text):
        return "/model", "the model"
    return "/decoder", "the decoder"


@rule("warning")
def added_token_garbled(audited: AuditedTokenizer) -> Fault | None:
    if not is_byte_level(audited.spec):
        return None
    return summed(
        Fault(
            _place(audited, token.content),
            f"The added token {quoted(token.content)} decodes to {quoted(back)}, since the decoder "
            "reads its characters as bytes. Move it into the model's vocabulary under the same "
            "id, and reach it by merges.",
            {"token": token.content, "id": token.id, "decoded": back},
        )
        for token in audited.spec.added
        if looks_like_bytes(token.content)
        and (back := audited.decode([token.id])) is not None
        and back != token.content
    )


@rule("warning")
def added_token_breaks_spaces(audited: AuditedTokenizer) -> Fault | None:
    fix = "Clear its lstrip and rstrip, and prepend the space to the first segment only."
    return summed(_respaced(audited, fix, special=False))


@rule("note")
def special_token_alters_spaces(audited: AuditedTokenizer) -> Fault | None:
    fix = "To join texts, join their ids; do not decode them and encode again."
    return summed(_respaced(audited, fix, special=True))


def _respaced(audited: AuditedTokenizer, fix: str, *, special: bool) -> Iterator[Fault]:
    spec = audited.spec
    if not isinstance(spec.model, BPE | Unigram) or not spec.added:
        return
    if audited.round_trip("one, two") != "one, two":
        return
    settings = [
        each for each in _SETTINGS if audited.round_trip(each.format("a")) == each.format("a")
    ]
    for token in (each.content for each in spec.added):
        if (token in spec.special_contents) != special or token.isspace():
            continue
        for text in (setting.format(token) for setting in settings):
            back = audited.round_trip(text) or text
            if back != text and "".join(back.split()) == "".join(text.split()):
                message = f"Spaces change around {quoted(token)}: {_comes_back(text, back)}. {fix}"
                witness = {"token": token, "text": text, "round_trip": back}
                yield Fault(_place(audited, token), message, witness)
                break


def _place(audited: AuditedTokenizer, content: str) -> str:
    return f"/added_tokens/{audited.added_places[content]}"


@rule("warning")
def cleanup_eats_spaces(audited: AuditedTokenizer) -> Fault | None:
    if not isinstance(audited.spec.model, BPE):
        return None
    flag, where = audited.side_files.setting("clean_up_tokenization_spaces", bool, TOKENIZER_CONFIG)
    text = "x , y ."
    if not flag or audited.round_trip(text) != text:
        return None
    cleaned = text.replace(" ,", ",").replace(" .", ".")
    return Fault(
        where,
        f"transformers' clean-up turns {quoted(text)} into {quoted(cleaned)}, though decoding "
        "is exact. (Version 5.27.1 ignores the flag for BPE; earlier versions obey it.) "
        "Set it to false.",
        {"text": text, "cleaned": cleaned},
    )
