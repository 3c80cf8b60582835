"""How a pipeline spells text in tokens: its space mark, the bytes it needs, and its decoder."""

from collections import Counter
from collections.abc import Collection, Container, Iterable

from lodestar._util.frozen import Frozen
from lodestar.spec import decoders, normalizers
from lodestar.spec.models import BPE, BYTE_TOKENS, Model, WordPiece, affixes_of, has_byte_fallback
from lodestar.spec.pipeline import Spec, front_steps, has_byte_level_model, is_byte_level
from lodestar.spec.pre_tokenizers import MarkWords
from lodestar.spec.steps import MARK, ByteLevel, Metaspace, Pattern, PrependScheme, Replace
from lodestar.spec.vocab import Vocab
from lodestar.unicode.byte_alphabet import ALPHABET, UTF8_BYTES, stray_tokens


class SpaceMark(Frozen):
    """What is written for a space, and when it is also put in front of the text.

    `metaspace` is the step that writes it, or None where a normalizer does.
    """

    text: str = MARK
    prepend_scheme: PrependScheme = "always"
    metaspace: Metaspace | None = None


def space_mark(spec: Spec) -> SpaceMark | None:
    """The mark of the first step that writes spaces as something else, if one does."""
    steps = front_steps(spec)
    for step in steps:
        if isinstance(step, Metaspace):
            return SpaceMark(step.replacement, step.prepend_scheme, step)
        if isinstance(step, MarkWords):
            return SpaceMark(step.replacement, step.prepend_scheme, step.parts[-1])
        if isinstance(step, Replace) and step.pattern.text == " " and step.content.strip():
            return _replaced(step.content, steps)
    return None


def _replaced(mark: str, steps: Collection[object]) -> SpaceMark:
    """A mark that a normalizer writes. A later Metaspace may still be what puts it in front."""
    for step in steps:
        if isinstance(step, Metaspace) and step.replacement == mark:
            return SpaceMark(mark, step.prepend_scheme, step)
    prepends = normalizers.Prepend(mark) in steps or normalizers.Prepend(" ") in steps
    return SpaceMark(mark, "always" if prepends else "never")


def missing_symbols(vocab: Container[str], prefix: str = "", suffix: str = "") -> list[int]:
    """The bytes that text can hold and that a byte-level vocabulary lacks, in any place."""
    places = {(head, tail) for head in ("", prefix) for tail in ("", suffix)}
    return [
        byte
        for byte in UTF8_BYTES
        if any(head + ALPHABET[byte] + tail not in vocab for head, tail in places)
    ]


def found_strays(spec: Spec) -> dict[str, str]:
    """The tokens and affixes that version 2.0's `byte_level` takes for another spelling, with it.

    It keeps them as bytes, in which " a" is "Ġa" too. A token that is cut out first does not count.
    """
    model = spec.model
    if not (isinstance(model, BPE) and has_byte_level_model(spec)):
        return {}
    forms = {getattr(step, "form", None) for step in normalizers.steps(spec.normalizer).values()}
    cut_out = {
        token.content
        for token in spec.added
        if not token.single_word
        and (
            forms <= {"NFC"} or (None not in forms and token.normalized and token.content.isascii())
        )
    }
    looks_up = model.ignore_merges or any(affixes_of(model))
    return stray_tokens(affixes_of(model)) | {
        token: twin
        for token, twin in model.vocab.strays.items()
        if token not in cut_out and (looks_up or twin in model.vocab or len(twin) == 1)
    }


def rivalled_spellings(vocab: Vocab) -> set[str]:
    """The spellings in the byte alphabet whose bytes two tokens have."""
    owners = Counter(vocab.strays.values())
    return {twin for twin, count in owners.items() if count > 1 or twin in vocab}


def missing_fallback(model: Model) -> list[int]:
    """The bytes that some text needs a `<0xHH>` token for, and that the model cannot spell so.

    An ASCII character that is a token needs none, unless an affix can make it another string.
    """
    vocab, falls_back, has_affix = model.vocab, has_byte_fallback(model), any(affixes_of(model))
    return [
        byte
        for byte in UTF8_BYTES
        if not (falls_back and BYTE_TOKENS[byte] in vocab)
        and (byte >= 0x80 or has_affix or chr(byte) not in vocab)
    ]


def fitting_decoder(spec: Spec) -> decoders.Decoder:
    """The decoder that undoes the spec's normalizer, pre-tokenizer and model."""
    prefix, suffix = affixes_of(spec.model)
    mark, byte_level = space_mark(spec), is_byte_level(spec)
    byte_fallback = has_byte_fallback(spec.model)
    if mark and mark.metaspace and not (byte_level or byte_fallback or prefix or suffix):
        return mark.metaspace
    return decoder_for(
        mark,
        byte_level=byte_level,
        byte_fallback=byte_fallback,
        prefix=prefix,
        suffix=suffix,
        cleanup=isinstance(spec.model, WordPiece),
    )


def decoder_for(
    mark: SpaceMark | None = None,
    *,
    byte_level: bool = False,
    byte_fallback: bool = False,
    prefix: str = "",
    suffix: str = "",
    suffix_is_space: bool = False,
    cleanup: bool = False,
    before: Iterable[Replace] = (),
    after: Iterable[Replace] = (),
) -> decoders.Decoder:
    """The decoder that undoes these ways of spelling, for code that has no spec yet.

    Spaces are among a byte-level vocabulary's bytes, so there an affix stands for nothing, unless
    `suffix_is_space`. `cleanup` is WordPiece's. `before` and `after` run around the mark's step.
    """
    unmarking = [*before, *([_replacing(mark.text, " ")] if mark else []), *after]
    fallback = [decoders.ByteFallback()] * byte_fallback
    steps: list[decoders.Step]
    if byte_level:
        affixes = {prefix: "", suffix: ALPHABET[ord(" ")] * suffix_is_space}
        dropped = [_replacing(affix, text) for affix, text in affixes.items() if affix]
        steps = [*dropped, *fallback, ByteLevel(), *unmarking]
    else:
        steps = [*unmarking, *(fallback or _word_joins(prefix, suffix, cleanup))]
    if mark:
        steps.append(decoders.Fuse())
        steps += [decoders.Strip(" ", 1, 0)] * (mark.prepend_scheme != "never")
    return decoders.chained(steps) or decoders.Fuse()


def _word_joins(prefix: str, suffix: str, cleanup: bool) -> list[decoders.Step]:
    if not prefix:
        return [decoders.BPEDecoder(suffix)] if suffix else []
    return [decoders.WordPiece(prefix, cleanup), *([_replacing(suffix, "")] if suffix else [])]


def _replacing(old: str, new: str) -> Replace:
    return Replace(Pattern(old, is_regex=False), new)
