"""Rules about normalizers, pre-tokenizers and decoders."""

from collections.abc import Iterator
from contextlib import suppress

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.pattern_faults import check_length, refusing
from lodestar.formats.refusals import Tolerated, shifting
from lodestar.limits import Limits
from lodestar.oniguruma import (
    FANCY_MARK,
    Dfas,
    PatternInvalid,
    PatternTooBig,
    parse,
    shared_deadline,
)
from lodestar.oniguruma.bounds import MAX_PARTS, Room
from lodestar.oniguruma.nodes import Search
from lodestar.oniguruma.plain import unrolled_size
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
                f"Convert the SentencePiece model again. {shifting('remove this step')}",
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
    most_parts = int(_PATTERNS_OF_FULL_SIZE * MAX_PARTS * Room.of(limits).size)
    for source, where in sources.items():
        if (own_size := len(source.encode())) > limits.max_pattern_length:
            continue
        size += own_size
        with suppress(PatternInvalid, PatternTooBig):
            parts += unrolled_size(parse(source, limits))
        if size > _PATTERNS_OF_FULL_SIZE * limits.max_pattern_length or parts > most_parts:
            reason = (
                f"the regular expressions up to this one have {size:,} bytes and repeat to "
                f"{parts:,} parts, past the limit of {_PATTERNS_OF_FULL_SIZE} times "
                f"max_pattern_length or {most_parts:,} parts. If you trust the file, raise "
                "max_pattern_length, with which both grow."
            )
            return Refusal("too-many-patterns", where, reason)
    return None


def _pattern_place(pattern: Pattern, where: str) -> str:
    return f"{where}/pattern/{'Regex' if pattern.is_regex else 'String'}"


def _pattern(pattern: Pattern, component: str, limits: Limits) -> Iterator[Refusal]:
    if pattern.listed:
        return
    where, tree = _pattern_place(pattern, component), None
    try:
        check_length(pattern.source, where, limits)
        with refusing(pattern.source, where, "Oniguruma"):
            if pattern.is_regex and pattern.source.startswith(FANCY_MARK):
                raise PatternInvalid("a group has an empty name")
            tree = parse(pattern.text, limits) if pattern.is_regex else None
    except Refusal as refusal:
        yield refusal
    if isinstance(tree, Search) and tree.flaw:
        reason = f"in {show(pattern.source)}, {tree.flaw}, on which its engine may panic."
        yield Tolerated("pattern-unsupported", where, reason)


def _opening_insertion(pattern: Pattern, where: str, dfas: Dfas) -> Iterator[Refusal]:
    try:
        if matches_nothing_at_start(pattern, dfas):
            found = f"{show(pattern.text)} inserts text at an empty match at the start"
            yield _empty_edit(where, found)
    except ValueError as error:
        yield Tolerated("pattern-unsupported", where, f"{error}.")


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
            "disagree on when to prepend. "
            + shifting("keep just the one that the model was trained with"),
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
