"""Rules about normalizers, pre-tokenizers and decoders."""

from collections.abc import Iterator
from contextlib import suppress

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.refusals import past_limit
from lodestar.limits import Limits
from lodestar.oniguruma import (
    FANCY_MARK,
    Dfas,
    PatternInvalid,
    PatternTooDeep,
    PatternTooLarge,
    PatternUnsupported,
    parse,
    shared_deadline,
)
from lodestar.oniguruma.plain import MAX_UNROLLED, unrolled_size
from lodestar.reference.openings import harmless_openings, matches_nothing_at_start
from lodestar.spec import Spec, decoders, normalizers, pre_tokenizers
from lodestar.spec.models import has_byte_fallback
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Replace

# A file's regular expressions together may be this many times as large as the largest single one.
_PATTERNS_OF_FULL_SIZE = 4


def violations(spec: Spec, limits: Limits) -> Iterator[Refusal]:
    """Every rule that these steps break, alone or together."""
    if too_much := _too_many_patterns(spec, limits):
        yield too_much
        return
    dfas, harmless = Dfas(), harmless_openings(spec.normalizer, spec.pre_tokenizer)
    with shared_deadline(0):
        faults = [
            fault
            for where, step in normalizers.steps(spec.normalizer).items()
            for fault in _normalizer(step, where, limits, dfas)
            if fault.rule != "empty-match-edit" or where not in harmless
        ]
    yield from faults
    for where, step in pre_tokenizers.steps(spec.pre_tokenizer).items():
        if isinstance(step, pre_tokenizers.Split):
            yield from _pattern(step.pattern, where, limits)
        elif isinstance(step, Metaspace):
            yield from _second_escape(spec.normalizer, where)
        elif step == pre_tokenizers.FixedLength(0):
            reason = "found 0, on which tokenizers panics. Use a length of 1 or more."
            yield Refusal("fixed-length-zero", f"{where}/length", reason)
    for where, decoder in decoders.steps(spec.decoder).items():
        if isinstance(decoder, Replace):
            yield from _pattern(decoder.pattern, where, limits)
    if has_byte_fallback(spec.model):
        yield from _fallback_decoder(spec.decoder)


def _normalizer(
    step: normalizers.Step, where: str, limits: Limits, dfas: Dfas
) -> Iterator[Refusal]:
    match step:
        case Replace(pattern, content):
            yield from (faults := list(_pattern(pattern, where, limits)))
            if content and not faults:
                yield from _opening_insertion(pattern, _pattern_place(pattern, where), dfas)
        case normalizers.Prepend(""):
            yield _empty_edit(f"{where}/prepend", "it prepends nothing")
        case normalizers.Precompiled(table) if fault := _charsmap_fault(table):
            yield Refusal(
                "charsmap-invalid",
                f"{where}/precompiled_charsmap",
                f"the table {fault}, and tokenizers panics on it. "
                "Convert the SentencePiece model again, or remove this step.",
            )


def _too_many_patterns(spec: Spec, limits: Limits) -> Refusal | None:
    """Each distinct one costs time and memory to compile, by its length and by its repeats."""
    steps: dict[str, object] = {
        **normalizers.steps(spec.normalizer),
        **pre_tokenizers.steps(spec.pre_tokenizer),
        **decoders.steps(spec.decoder),
    }
    sources = {
        step.pattern.text: _pattern_place(step.pattern, where)
        for where, step in steps.items()
        if isinstance(step, Replace | pre_tokenizers.Split) and step.pattern.is_regex
        if not step.pattern.listed
    }
    size = parts = 0
    for source, where in sources.items():
        if (own_size := len(source.encode())) > limits.max_pattern_length:
            continue
        size += own_size
        with suppress(PatternInvalid, PatternUnsupported):
            parts += unrolled_size(parse(source))
        if max(size / max(limits.max_pattern_length, 1), parts / MAX_UNROLLED) > (
            _PATTERNS_OF_FULL_SIZE
        ):
            reason = (
                f"the regular expressions up to this one have {size:,} bytes and repeat to "
                f"{parts:,} parts, past the limit of {_PATTERNS_OF_FULL_SIZE} times "
                f"max_pattern_length or {_PATTERNS_OF_FULL_SIZE * MAX_UNROLLED:,} parts. Use fewer."
            )
            return Refusal("too-many-patterns", where, reason)
    return None


def _pattern_place(pattern: Pattern, where: str) -> str:
    return f"{where}/pattern/{'Regex' if pattern.is_regex else 'String'}"


def _pattern(pattern: Pattern, component: str, limits: Limits) -> Iterator[Refusal]:
    if pattern.listed:
        return
    where, limit = _pattern_place(pattern, component), limits.max_pattern_length
    source = pattern.written.pattern if pattern.written else pattern.text
    if (size := len(source.encode())) > limit:
        found = f"the pattern has {size:,} bytes"
        yield past_limit("pattern-too-long", where, found, "max_pattern_length", limit)
    elif pattern.is_regex:
        try:
            if source.startswith(FANCY_MARK):
                raise PatternInvalid("a group has an empty name")
            parse(pattern.text)
        except PatternInvalid as error:
            reason = f"{show(pattern.text)} does not compile in Oniguruma: {error}. Correct it."
            yield Refusal("pattern-invalid", where, reason)
        except PatternTooDeep as error:
            yield Refusal(
                "nesting-too-deep", where, f"in {show(pattern.text)}, {error}. Flatten it."
            )
        except PatternTooLarge as error:
            yield Refusal("pattern-too-long", where, f"{error}. Shorten it.")
        except PatternUnsupported as error:
            reason = f"{show(pattern.text)} cannot be matched exactly: {error}. Rewrite that part."
            yield Refusal("pattern-unsupported", where, reason)


def _opening_insertion(pattern: Pattern, where: str, dfas: Dfas) -> Iterator[Refusal]:
    try:
        if matches_nothing_at_start(pattern, dfas):
            found = f"{show(pattern.text)} inserts text at an empty match at the start"
            yield _empty_edit(where, found)
    except ValueError as error:
        yield Refusal("pattern-unsupported", where, f"{error}. Rewrite it.")


def _empty_edit(where: str, found: str) -> Refusal:
    effect = "which can make tokenizers misplace offsets, repeat text or panic"
    return Refusal("empty-match-edit", where, f"{found}, {effect}.")


def _charsmap_fault(table: bytes) -> str | None:
    """What can be seen without a text. Each look-up checks its own bounds as well."""
    units = int.from_bytes(table[:4], "little") // 4
    if len(table) < 4 + 4 * units:
        return "is cut short"
    if not units:
        return "has an empty trie"
    root = int.from_bytes(table[4:8], "little")
    if (root >> 10) << (8 if root & 0x200 else 0) & ~0xFF >= units:
        return "starts outside its trie"
    try:
        table[4 + 4 * units :].decode()
    except UnicodeDecodeError:
        return "has replacements that are not UTF-8"
    return None


def _second_escape(normalizer: normalizers.Normalizer | None, where: str) -> Iterator[Refusal]:
    steps = normalizers.steps(normalizer).values()
    if any(isinstance(step, normalizers.Prepend) for step in steps) and any(
        isinstance(step, Replace) and step.pattern.text == " " for step in steps
    ):
        yield Refusal(
            "escape-declared-twice",
            where,
            "Metaspace escapes spaces, and so do the normalizer's Prepend and Replace; the two "
            "disagree on when to prepend. Keep the one that the model was trained with.",
        )


def _fallback_decoder(decoder: decoders.Decoder | None) -> Iterator[Refusal]:
    fault = "the decoder has no ByteFallback step"
    for step in decoders.steps(decoder).values():
        if isinstance(step, decoders.ByteFallback):
            return
        if isinstance(step, decoders.Fuse | ByteLevel | decoders.WordPiece):
            fault = f"the decoder's {type(step).__name__} step runs before any ByteFallback"
            break
    yield Refusal(
        "byte-fallback-decoder",
        "/decoder",
        f"byte_fallback is on, but {fault}, so é could decode as <0xC3><0xA9>. "
        "Put a ByteFallback step first.",
    )
