"""A tokenizer in the other version of the format, and what that can do to its ids."""

import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import dropwhile, product
from typing import Any, NamedTuple

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.tokenizer_json import v2_layout
from lodestar.oniguruma import FANCY_MARK, TIKTOKEN_MARK, parse, to_dfa
from lodestar.reference import ReferenceEncoder, added_strings
from lodestar.reference.added import hides_tokens
from lodestar.reference.openings import EMPTY_PREPEND, is_skewed
from lodestar.reference.piece import white_space
from lodestar.reference.prefixes import Prefixes
from lodestar.releases import RELEASES, Version
from lodestar.spec import AddedToken, Spec, Truncation, decoders, normalizers, pre_tokenizers
from lodestar.spec.models import BPE, affixes_of
from lodestar.spec.normalizers import BertNormalizer, NormalForm
from lodestar.spec.pipeline import has_byte_level_model, without_settings, written_cuts
from lodestar.spec.pre_tokenizers import Digits, MarkWords, Punctuation, Split
from lodestar.spec.processors import TemplateProcessing, added_count
from lodestar.spec.processors import steps as processor_steps
from lodestar.spec.spelling import found_strays, missing_symbols
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Replace, Versioned, Written, mapped
from lodestar.unicode import string_map
from lodestar.unicode.byte_alphabet import looks_like_bytes
from lodestar.unicode.tables import revised

_MOST_TOKENS_TRIED = 50
_KEEP_TEXT = NormalForm | normalizers.Lowercase | normalizers.Prepend
_SEQUENCES = {
    "normalizer": normalizers.Sequence,
    "pre_tokenizer": pre_tokenizers.Sequence,
    "decoder": decoders.Sequence,
}


def in_version(spec: Spec, version: Version) -> Spec:
    """What the same pipeline means in a file of this version; a Refusal if none can hold it."""
    if version == "2.0":
        spec = _upgraded(spec)
    elif spec.version != version:
        spec = _downgraded(spec)
    stamp = partial(_stamped, version, bool(normalizers.steps(spec.normalizer)))
    return replace(
        spec,
        version=version,
        normalizer=_with_fillers(mapped(spec.normalizer, normalizers.Sequence, stamp)),
        pre_tokenizer=mapped(spec.pre_tokenizer, pre_tokenizers.Sequence, stamp),
        truncation=spec.truncation and stamped_truncation(spec.truncation, spec, version),
    )


def _upgraded(spec: Spec) -> Spec:
    if spec.padding and spec.padding.pad_type_id > 255:
        raise v2_layout.unsupported("/padding/pad_type_id", "a type id above 255")
    spec = _with_patterns(spec, v2_layout.upgraded)
    layout, model = v2_layout.unfolded(spec), spec.model
    if layout.byte_level and isinstance(model, BPE) and model.byte_fallback:
        model = replace(model, byte_fallback=False)
    decodes_bytes = layout.byte_level and not isinstance(spec.decoder, ByteLevel)
    return replace(
        spec,
        model=model,
        normalizer=mapped(spec.normalizer, normalizers.Sequence, _unless_idle),
        pre_tokenizer=layout.folded(),
        post_processor=v2_layout.named_template(spec),
        decoder=ByteLevel() if decodes_bytes else spec.decoder,
    )


def _unless_idle(step: normalizers.Step) -> normalizers.Normalizer:
    return normalizers.Sequence(()) if step == EMPTY_PREPEND else step


def _downgraded(spec: Spec) -> Spec:
    if any(isinstance(s, MarkWords) for s in pre_tokenizers.steps(spec.pre_tokenizer).values()):
        reason = (
            "version 1.0 can drop white space before its marks only if each word gets one, and "
            "the text is cut at them. Keep this tokenizer in version 2.0."
        )
        raise Refusal("format-unfit", "/piece_normalizer", reason)
    cut = spec.truncation
    if cut and cut.stride >= cut.max_length - _inserted(spec, is_pair=False):
        cut = replace(cut, stride=0)
    tokens = tuple(replace(token, control=False) for token in spec.added_tokens)
    spec = _with_patterns(spec, _in_oniguruma)
    return replace(spec, added_tokens=tokens, roles=(), truncation=cut)


def _in_oniguruma(pattern: Pattern, where: str) -> Pattern:
    if pattern.written and pattern.text.startswith(FANCY_MARK):
        reason = (
            f"no pattern for version 1.0 is known to match as {show(pattern.written.pattern)} does "
            "in fancy-regex. Keep this tokenizer in version 2.0."
        )
        raise Refusal("format-unfit", where, reason)
    return replace(pattern, written=None)


def _with_patterns(spec: Spec, change: Callable[[Pattern, str], Pattern]) -> Spec:
    def changed(slot: str, step: Any) -> Any:
        if not isinstance(step, Replace | Split):
            return step
        return replace(step, pattern=change(step.pattern, f"/{slot}"))

    slots = {
        slot: mapped(getattr(spec, slot), kind, partial(changed, slot))
        for slot, kind in _SEQUENCES.items()
    }
    return replace(spec, **slots)


def _inserted(spec: Spec, *, is_pair: bool) -> int:
    return added_count(processor_steps(spec.post_processor).values(), is_pair)


def stamped_truncation(cut: Truncation, spec: Spec, version: Version) -> Truncation:
    """The releases differ only on a stride, or on special tokens, that there is no room for."""
    inserted = max(_inserted(spec, is_pair=False), _inserted(spec, is_pair=True))
    return replace(cut, version=version if cut.stride or cut.max_length < inserted else "1.0")


def _stamped(version: Version, normalizes: bool, step: Any) -> Any:
    """A step bears the version only if that matters, so that steps which run alike are equal."""
    if not isinstance(step, Versioned):
        return step
    is_first = isinstance(step, Metaspace) and step.prepend_scheme == "first"
    return replace(step, version=version if _tables(step) or (is_first and normalizes) else "1.0")


def _with_fillers(normalizer: normalizers.Normalizer | None) -> Any:
    """Stamp each Replace of version 2.0 that matches where earlier steps may leave no text."""
    may_be_empty = False

    def stamped(step: normalizers.Step) -> normalizers.Step:
        nonlocal may_be_empty
        if not (isinstance(step, Replace) and step.content):
            may_be_empty |= not isinstance(step, _KEEP_TEXT)
        elif may_be_empty and step.pattern.written and _matches_empty_text(step.pattern.written):
            return replace(step, version="2.0")
        return step

    return mapped(normalizer, normalizers.Sequence, stamped)


def _matches_empty_text(written: Written) -> bool:
    from lodestar.oniguruma.fancy import matches_empty_text

    with suppress(ValueError):  # The reference raises it again, for a text that needs the answer.
        return matches_empty_text(written.pattern, as_oniguruma=written.syntax == "oniguruma")
    return True


def _tables(step: object) -> list[str]:
    """Those of the step's Unicode tables that the releases have in different versions."""
    match step:
        case NormalForm(form):
            return ["compatible" if "K" in form else "canonical", "combining_class"]
        case normalizers.Lowercase():
            return ["lowercase"]
        case BertNormalizer(_, _, strip_accents, lowercase):
            strips = lowercase if strip_accents is None else strip_accents
            return ["lowercase"] * lowercase + _tables(NormalForm("NFD")) * strips
        case pre_tokenizers.BertPreTokenizer() | Punctuation("Isolated" | "Removed"):
            return ["punctuation"]
        case Digits():
            return ["numeric"]
    return []


class Drift(NamedTuple):
    """A reason for which the two releases may give one pipeline other ids, and texts to try."""

    where: str
    cause: str
    texts: list[str]
    is_slight: bool = False
    """Whether it touches only rare characters: those new to Unicode, or to the vocabulary."""


def drifts(old: Spec, new: Spec) -> Iterator[Drift]:
    """Every such reason, given `new = in_version(old, ...)`. With none, the ids are the same."""
    if old.version == new.version:
        return
    two = old if old.version == "2.0" else new
    cuts = v2_layout.placed_steps(old) if two is old else pre_tokenizers.steps(new.pre_tokenizer)
    for where, step in (cuts | normalizers.steps(two.normalizer)).items():
        if names := _tables(step):
            name = v2_layout.step_name(where, step)
            cause = f"{name} has newer Unicode tables in tokenizers 1.0.0"
            yield Drift(where, cause, [t for table in names for t in _showing(table)], True)
        elif isinstance(step, Metaspace) and step.version == "2.0":
            cause = "the releases disagree on what comes first once the text is normalized"
            yield Drift(where, cause, [f"{char}a" for char in " \n\0\u0301\u200b\ufeff"])
        elif isinstance(step, Replace) and step.version == "2.0":
            cause = "tokenizers 1.0.0 also matches in a text of which nothing is left"
            yield Drift(where, cause, list(" \n\0\u0301\u200b\ufeffa"))
    yield from _flaw_drifts(new if two is old else old, two)
    for normalized in (False, True):
        yield from _token_drifts(two, normalized)
    if two is new:
        yield from _upgrade_drifts(old, new)


def _flaw_drifts(one: Spec, two: Spec) -> Iterator[Drift]:
    """Flaws that need a waiver, and that each release treats in its own way."""
    if is_skewed(one):
        cause = "tokenizers 0.23.3 may repeat text after an empty edit at the start"
        yield Drift("/normalizer", cause, ["a", " a", " a ", "a a"])
    if strays := found_strays(two):
        cause = "tokenizers 1.0.0 finds tokens from outside the byte alphabet"
        yield Drift("/model/vocab", cause, list(strays)[:_MOST_TOKENS_TRIED])
    if hides_tokens(two):
        cause = "the releases may disagree on which added token hides another"
        yield Drift("/added_tokens", cause, [t.content for t in two.added[:_MOST_TOKENS_TRIED]])


def _showing(table: str) -> list[str]:
    chars = revised(table)
    if table == "combining_class":
        return [f"a{marks}" for c in chars for marks in (f"{c}\u0334", f"{c}\u0301", f"\u0345{c}")]
    parts = [string_map(table, "2.0")[char] for char in chars] if table == "canonical" else []
    return [text for char in chars for text in (f"a{char}a", f"1{char}1", f" {char}")] + parts


def _token_drifts(spec: Spec, normalized: bool) -> Iterator[Drift]:
    """1.0.0 searches on after the space that rstrip took, and within a match that it rejected."""
    strings, spaces = added_strings(spec), white_space()
    tokens = [token for token in spec.added if token.normalized == normalized]
    sought: dict[str, AddedToken] = {strings.get(t.id, t.content): t for t in tokens}
    taking = [token.content for token in tokens if token.rstrip]
    spaced = [token.content for text, token in sought.items() if text[:1] in spaces]
    if taking and spaced:
        cause = f"tokenizers 1.0.0 does not find {show(spaced[0])} after {show(taking[0])}"
        yield Drift("/added_tokens", cause, [taking[0] + t for t in spaced[:_MOST_TOKENS_TRIED]])
    if not (words := [text for text, token in sought.items() if token.single_word]):
        return
    whole, ordered = Prefixes(sought), sorted(sought)
    for word in words:
        if any(
            _opens_one(ordered, word[at:]) or any(whole.at(word, at)) for at in range(1, len(word))
        ):
            cause = f"tokenizers 1.0.0 looks for tokens within {show(word)} where that is no word"
            others = ["", *list(sought)[:_MOST_TOKENS_TRIED]]
            yield Drift("/added_tokens", cause, [f"a{word}{t[n:]}" for t in others for n in (1, 2)])
            break
    cause = "single_word has newer Unicode tables in tokenizers 1.0.0"
    yield Drift("/added_tokens", cause, [c + words[0] for c in revised("added_word")], True)


def _opens_one(ordered: list[str], head: str) -> bool:
    at = bisect_left(ordered, head)
    return at < len(ordered) and ordered[at].startswith(head)


def _upgrade_drifts(old: Spec, new: Spec) -> Iterator[Drift]:
    """What the upgrade itself rewrites, not always to the same effect."""
    steps = pre_tokenizers.steps(old.pre_tokenizer) | normalizers.steps(old.normalizer)
    for where, step in steps.items():
        if isinstance(step, Replace | Split) and step.pattern.is_regex:
            ours, theirs = step.pattern.text, v2_layout.upgraded(step.pattern, where).text
            if not _match_alike(ours, theirs):
                yield Drift(where, f"tokenizers 1.0.0 reads {show(ours)} in another way", [])
    framing = processor_steps(old.post_processor).values()
    if sum(not isinstance(step, ByteLevel) for step in framing) > 1:
        yield Drift("/post_processor", "version 2.0 keeps only one of the post-processors", [])
    templates = (step for step in framing if isinstance(step, TemplateProcessing))
    if any(item.type_id > 255 for step in templates for item in (*step.single, *step.pair)):
        yield Drift("/post_processor", "version 2.0 has no type ids above 255", [])
    if not (isinstance(model := old.model, BPE) and has_byte_level_model(new)):
        return
    missing = missing_symbols(model.vocab, *affixes_of(model))
    if model.byte_fallback and missing:
        yield Drift("/model/byte_fallback", "version 2.0 has no byte fallback for bytes", [])
    cuts = pre_tokenizers.steps(old.pre_tokenizer).values()
    _, *later = dropwhile(lambda cut: not isinstance(cut, ByteLevel), cuts)
    if any(isinstance(cut, Digits) for cut in later):
        yield from _digit_drifts(model, later, [byte for byte in missing if byte >= 0x80])


def _match_alike(ours: str, theirs: str) -> bool:
    if parse(ours) == parse(theirs):
        return True
    dfa = to_dfa(parse(ours))
    return dfa is not None and dfa == to_dfa(parse(theirs))


def _digit_drifts(
    model: BPE, later: list[pre_tokenizers.Step], missing: list[int]
) -> Iterator[Drift]:
    """After ByteLevel, Digits also cuts at six bytes that lie within other characters.

    No token spans such a cut. So it is idle, unless a piece is looked up whole, a later step joins
    or drops pieces, or the byte before one of the six is dropped, which may bring two together.
    """
    cause = "version 2.0 cuts at digits before ByteLevel, and not after it"
    if model.ignore_merges or any(isinstance(s, Split) and s != Split(s.pattern) for s in later):
        yield Drift("/pre_tokenizer", cause, [])
    elif missing:
        six = sorted(map(ord, v2_layout.NUMERIC_BYTES))
        spelt = (bytes([0xE2, 0x82, *middle, 0x80, 0x80]) for middle in product(six, missing, six))
        texts = [data.decode(errors="ignore") for data in spelt]
        yield Drift(
            "/pre_tokenizer", f"{cause}, which shows where a byte has no token", texts, True
        )


def witness(old: Spec, new: Spec, texts: Iterable[str]) -> str | None:
    """The first of the texts that gets other ids, in words."""
    encoders = [ReferenceEncoder(without_settings(spec)) for spec in (old, new)]
    for text in texts:
        with suppress(ValueError):
            ours, theirs = (encoder.ids(text) for encoder in encoders)
            if ours != theirs:
                return f"{text!a} gives {ours}, and would give {theirs}"
    return None


def in_fitting_version(spec: Spec) -> Spec:
    """A spec from another format, in version 2.0 if only that can hold one of its patterns.

    Where that version would give other ids, the spec stays as it is, and no file can hold it.
    """
    written = written_cuts(spec)
    if written and not any(pattern.text.startswith(TIKTOKEN_MARK) for pattern in written):
        with suppress(Refusal):
            if not any(drifts(spec, new := in_version(spec, "2.0"))):
                return new
    return spec


def as_version_1(spec: Spec) -> Spec:
    """The spec for a reader of only version 1.0, or a Refusal if ids may change."""
    if spec.version == "1.0":
        return spec
    new = in_version(spec, "1.0")
    if found := list(drifts(spec, new)):
        shown = ((drift, witness(spec, new, drift.texts)) for drift in found)
        drift, example = next((each for each in shown if each[1]), (found[0], None))
        reason = (
            f"this needs version 1.0, in which ids {'would' if example else 'may'} change, as "
            f"{drift.cause}{f': {example}' if example else ''}. To accept that, first run "
            f"`lodestar convert --to {RELEASES['1.0'].name}`."
        )
        raise Refusal("ids-not-kept", drift.where, reason)
    added = (token.content for token in spec.added if token.content not in spec.model.vocab)
    if has_byte_level_model(spec) and (garbled := next(filter(looks_like_bytes, added), None)):
        message = f"in version 1.0 the added token {show(garbled)} decodes to other text."
        warnings.warn(message, stacklevel=2)
    return new
