"""Reads the vocabulary in a GGUF file into a Spec with llama.cpp's ids, special tokens parsed."""

import math
import re
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO, Any

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.gguf.metadata import Strings, invalid, metadata_bytes, read_metadata
from lodestar.formats.gguf.splits import FAMILIES, Preset
from lodestar.formats.gguf.vocabulary import PREFIX, SPECIAL, GgufVocabulary
from lodestar.formats.interface import File, Input
from lodestar.formats.json_text import check_impostor, decode_text
from lodestar.formats.recipe import OfferedRecipe, Recipe
from lodestar.formats.refusals import (
    WAIVABLE,
    Report,
    Tolerated,
    not_reproducible,
    raise_unless,
    recipe_unused,
)
from lodestar.formats.sentencepiece.merges import scored_bpe
from lodestar.formats.sentencepiece.pieces import Kind, TypedPieces
from lodestar.formats.sentencepiece.reader import unigram_spec
from lodestar.formats.sentencepiece.text import Spacing, decoder_of, normalizing
from lodestar.formats.splitting import in_bytes, isolating, named_steps, replacing
from lodestar.limits import Limits
from lodestar.spec import Spec, decoders, normalizers, pre_tokenizers
from lodestar.spec.models import BPE, BYTE_TOKENS, WordPiece
from lodestar.spec.pre_tokenizers import chained
from lodestar.spec.spelling import decoder_for, missing_symbols
from lodestar.spec.steps import MARK, ByteLevel
from lodestar.spec.tool_models import NEVER_SCORE, BackwardUnigram, JoiningBPE
from lodestar.spec.vocab import Vocab
from lodestar.unicode.byte_alphabet import to_alphabet

_TEMPLATE = "tokenizer.chat_template"
_ROLES = {
    "bos": "bos_token",
    "eos": "eos_token",
    "unknown": "unk_token",
    "seperator": "sep_token",  # the format's own spelling
    "padding": "pad_token",
    "cls": "cls_token",
    "mask": "mask_token",
}
# llama.cpp has no such limit; the oracle's time on a word is cubic in its length.
_LONGEST_WORD = 1000
# llama.cpp ends a word at these, which BertNormalizer deletes.
_CONTROLS_AS_SPACES = replacing(r"[\x{B}\x{C}\x{85}]", " ")
_LONGEST_TEXT = 2**31
_CONTROLS = {b"t": b"\t", b"n": b"\n", b"r": b"\r"}


def head(file: IO[bytes], limits: Limits) -> bytes:
    """The metadata of an open file, without its tensors."""
    return metadata_bytes(file, limits)


def stated_config(file: File, limits: Limits) -> dict[str, Any]:
    """The tokens to which the file gives a role, and its chat templates."""
    metadata = read_metadata(file.data, limits)
    config: dict[str, Any] = _role_tokens(metadata, Input(file, limits, raise_unless(WAIVABLE)))
    templates = {
        key.removeprefix(_TEMPLATE)[1:] or "default": decode_text(text)
        for key, text in metadata.items()
        if f"{key}.".startswith(f"{_TEMPLATE}.") and isinstance(text, bytes)
    }
    if list(templates) == ["default"]:
        config["chat_template"] = templates["default"]
    elif templates:
        config["chat_template"] = [{"name": n, "template": t} for n, t in templates.items()]
    return config


def _role_tokens(metadata: dict[str, Any], given: Input) -> dict[str, str]:
    """The whole vocabulary is read only if it may spell one of them otherwise than the file."""
    tokens = metadata.get(f"{PREFIX}tokens")
    size = len(tokens) if isinstance(tokens, Strings) else 0
    stated = {role: metadata.get(f"{PREFIX}{key}_token_id") for key, role in _ROLES.items()}
    ids = {role: at for role, at in stated.items() if type(at) is int and 0 <= at < size}
    spelt = {role: metadata[f"{PREFIX}tokens"][at] for role, at in ids.items()}
    is_bert = metadata.get(f"{PREFIX}model") == b"bert"
    if all(re.fullmatch(rb"\[\w+\]" if is_bert else rb"[!-~]+", text) for text in spelt.values()):
        return {role: text.decode() for role, text in spelt.items()}
    vocabulary = GgufVocabulary(metadata, given)
    if is_bert:
        vocabulary.respell(partial(_respelt, vocabulary.vocab))
    return {role: vocabulary.pieces.texts[at] for role, at in ids.items()}


def read(given: Input) -> Spec:
    """The tokenizer that the metadata describe."""
    check_impostor(given.file.data)
    metadata = read_metadata(given.file.data, given.limits)
    file = GgufVocabulary(metadata, given)
    model = file.text("model")
    if model not in _MODELS:
        advice = f"The models that load are {', '.join(_MODELS)}. Use the model's tokenizer.json."
        raise Refusal("unknown-component", "", _unknown("model", model, advice))
    if given.recipe is not None and model != "gpt2":
        raise recipe_unused(f"this gguf file, of the model {model},")
    spec = _MODELS[model](file)
    return replace(spec, added_tokens=file.added_tokens())


def _by_scores(file: GgufVocabulary) -> Spec:
    file.pieces.check_scores(file.pieces.has_rank, file.given.report)
    joinable = file.pieces.flags(*set(Kind).difference(SPECIAL))
    spacing = Spacing(dummy=file.get("add_space_prefix", True))
    model = scored_bpe(file.vocab, file.pieces.scores, joinable, file.given.bulk)
    spec = _with_byte_fallback(file, model, spacing)
    return replace(spec, post_processor=file.ends((True, 1), (False, 2)))


def _gemma4(file: GgufVocabulary) -> Spec:
    """llama.cpp opens each text with the bos token, whatever the file says."""
    bos = [file.token("bos", -1)]
    eos = [file.token("eos", -1)] if file.get("add_eos_token", False) else []
    spec = _with_byte_fallback(file, file.bpe(lambda text: [text]), Spacing(dummy=False))
    return replace(
        spec, pre_tokenizer=isolating(r"\n+"), post_processor=file.template(bos, eos, bos)
    )


def _with_byte_fallback(file: GgufVocabulary, model: BPE, spacing: Spacing) -> Spec:
    unknown = next(iter(file.pieces.of(Kind.UNKNOWN)), None)
    model = replace(model, unk_token=unknown, fuse_unk=True, byte_fallback=True)
    return normalizing(Spec(model, decoder=decoder_of(spacing, True)), spacing, file.given.limits)


def _byte_level(file: GgufVocabulary) -> Spec:
    """A pattern that the caller gives for this very file goes before the one that it names."""
    name, recipe = file.text("pre"), file.given.recipe
    if recipe is None and name not in FAMILIES:
        advice = "State the model's pattern with --pattern (recipe=Recipe(pattern))."
        reason = _unknown("pre", name, advice)
        file.given.report((Refusal if name else Tolerated)("unknown-pre-tokenizer", "", reason))
        name = "default"
    if isinstance(recipe, OfferedRecipe) and name in FAMILIES:
        raise recipe_unused(f"this gguf file, with the pre-tokenizer {name},")
    family = FAMILIES.get(name, Preset(()))
    own = list(map(isolating, family.patterns))
    steps = list(_stated_steps(recipe, file.given.limits)) if recipe else own
    if name in FAMILIES and steps != own:
        warnings.warn(
            f"the pattern replaces this GGUF file's own pre-tokenizer, {name}, so the ids may not "
            "be llama.cpp's. For those, leave the pattern out.",
            stacklevel=2,
        )
    # llama.cpp looks up each byte of the spelling, so only its ASCII characters are found.
    model = file.bpe(lambda text: filter(str.isascii, text))
    if isinstance(model, JoiningBPE) and family.ignore_merges:
        model = replace(model, whole=frozenset(file.vocab))
    return Spec(
        replace(model, ignore_merges=family.ignore_merges),
        pre_tokenizer=chained(in_bytes(steps)),
        post_processor=file.ends((family.add_bos, 11), (False, 11)),
        decoder=ByteLevel(),
    )


def _stated_steps(recipe: Recipe, limits: Limits) -> Iterable[pre_tokenizers.Step]:
    if recipe.pattern is None or vars(recipe) != vars(Recipe(recipe.pattern)):
        raise Refusal("recipe-mismatch", "", "a GGUF file takes a pattern alone. Give only that.")
    return named_steps(recipe.pattern, limits)


def _wordpiece(file: GgufVocabulary) -> Spec:
    file.respell(partial(_respelt, file.vocab))
    lowercase = file.get("normalizer.lowercase", True)
    strip_accents = file.get("normalizer.strip_accents", lowercase)
    bert = normalizers.BertNormalizer(
        strip_accents=None if strip_accents == lowercase else strip_accents, lowercase=lowercase
    )
    return Spec(
        WordPiece(file.vocab, file.token("unknown", 100), max_input_chars_per_word=_LONGEST_WORD),
        normalizer=normalizers.Sequence((_CONTROLS_AS_SPACES, bert)),
        pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
        post_processor=file.template([file.token("bos", 101)], [file.token("seperator", 102)], []),
        decoder=decoder_for(prefix="##", cleanup=True),
    )


def _respelt(vocab: Vocab, text: str) -> str:
    """The file marks a word's first piece, where WordPiece marks the later ones.

    One that is punctuation and more is never found, and keeps its mark if it would have a twin.
    """
    if text.startswith(MARK) and text != MARK:
        has_twin = text[3:] in vocab if text[1:3] == "##" else text[1] in "[<" and text[1:] in vocab
        return text if has_twin and text[2:] else text[1:]
    return text if text.startswith("[") and text.endswith("]") else f"##{text}"


def _unigram(file: GgufVocabulary) -> Spec:
    pieces = _with_finite_scores(file.pieces, file.given.report)
    table: list[Any] = file.get("precompiled_charsmap", [])
    if table and type(table[0]) is not int:
        raise invalid(f"{PREFIX}precompiled_charsmap is not an array of bytes")
    squeeze = file.get("remove_extra_whitespaces", False)
    dummy = file.get("add_space_prefix", False) or squeeze
    spacing = Spacing(charsmap=bytes(byte & 0xFF for byte in table), dummy=dummy, squeeze=squeeze)
    unk_id = file.vocab[file.token("unknown", 2)]
    spec = unigram_spec(pieces, file.vocab, unk_id, False, 0.0, file.pieces.of(*SPECIAL))
    return replace(
        normalizing(spec, spacing, file.given.limits),
        post_processor=file.ends((False, -1), (True, 1)),
        decoder=decoder_of(spacing, False),
    )


def _with_finite_scores(pieces: TypedPieces, report: Report) -> TypedPieces:
    """llama.cpp finds unused pieces too. Those that unknown text would beat are hidden."""
    texts, scores, kinds = pieces.texts, list(pieces.scores), list(pieces.kinds)

    def is_idle(at: int) -> bool:
        if kinds[at] not in (Kind.NORMAL, Kind.UNUSED):
            return True
        is_lowest = scores[at] == -math.inf and kinds[at] == Kind.UNUSED
        return len(texts[at]) > 1 and (is_lowest or math.isnan(scores[at]))

    pieces.check_scores(is_idle, report)
    least = min(filter(math.isfinite, pieces.columns(Kind.NORMAL)[1]), default=0.0)
    for at, (text, score, kind) in enumerate(zip(texts, pieces.scores, pieces.kinds, strict=True)):
        if not math.isfinite(score) or (kind == Kind.UNUSED and score < (least - 10) * len(text)):
            scores[at], kinds[at] = least, kind if kind == Kind.USER_DEFINED else Kind.CONTROL
        elif kind == Kind.UNUSED:
            kinds[at] = Kind.NORMAL
    return TypedPieces(texts, scores, kinds)


def _plamo(file: GgufVocabulary) -> Spec:
    """Spaces are not escaped, and a byte order mark that opens a stretch of text is dropped."""
    if file.pieces.of(Kind.BYTE).keys() != set(BYTE_TOKENS):
        raise invalid("its byte tokens are not <0x00> to <0xFF>")
    scores = tuple(map(_whole_score, file.pieces.scores))
    return Spec(
        BackwardUnigram(tuple(file.pieces.texts), scores, 0, byte_fallback=True),
        normalizer=replacing(r"\A\x{FEFF}", ""),
        post_processor=file.ends((False, 1), (False, 2)),
        decoder=decoders.Sequence((decoders.ByteFallback(), decoders.Fuse())),
    )


def _whole_score(score: float) -> float:
    """In ten-thousandths, rounded as in C, if an int32 holds that."""
    size = abs(score * 1e4) + 0.5
    return math.copysign(math.floor(size), score) if size < 2**31 else NEVER_SCORE


def _longest_bytes(file: GgufVocabulary) -> Spec:
    """RWKV takes the longest token from the whole text, and escapes its tokens as Python does."""
    file.respell(_unescaped)
    if absent := missing_symbols(file.vocab):
        raise not_reproducible(f"no token is the byte 0x{absent[0]:02X}")
    model = WordPiece(file.vocab, file.pieces.texts[0], "", _LONGEST_TEXT)
    return Spec(model, pre_tokenizer=ByteLevel(use_regex=False), decoder=ByteLevel())


def _unescaped(text: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return (
            bytes.fromhex(escape[1].decode()) if escape[1] else _CONTROLS.get(escape[2], escape[2])
        )

    return to_alphabet(re.sub(rb"(?s)\\(?:x([0-9a-f]{2})|(.))", byte, text.encode()))


def _unknown(key: str, name: str, advice: str) -> str:
    found = f"{PREFIX}{key} is {show(name) if name else 'absent'}"
    return f"{found}, so how text is cut is not known. {advice}"


_MODELS: dict[str, Callable[[GgufVocabulary], Spec]] = {
    "llama": _by_scores,
    "gpt2": _byte_level,
    "gemma4": _gemma4,
    "bert": _wordpiece,
    "t5": _unigram,
    "rwkv": _longest_bytes,
    "plamo2": _plamo,
}
