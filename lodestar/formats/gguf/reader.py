"""Reads the vocabulary in a GGUF file into a Spec with llama.cpp's ids, special tokens parsed."""

import math
import re
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import compress, count
from typing import IO, Any

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.gguf.choosing import cutting, under_stated_name, unknown_name
from lodestar.formats.gguf.metadata import PREFIX, Strings, invalid, metadata_bytes, read_metadata
from lodestar.formats.gguf.specials import SPECIAL_KINDS
from lodestar.formats.gguf.vocabulary import GgufVocabulary
from lodestar.formats.interface import File, Input
from lodestar.formats.json_text import check_impostor, decode_text
from lodestar.formats.piece_list import twin_decoder
from lodestar.formats.refusals import WAIVABLE, Tolerated, raise_unless, recipe_unused
from lodestar.formats.sentencepiece.charsmap import check_replacements
from lodestar.formats.sentencepiece.merges import joining, scored_bpe
from lodestar.formats.sentencepiece.pieces import Kind, NoFreeCharacter, TypedPieces
from lodestar.formats.sentencepiece.reader import unigram_spec
from lodestar.formats.sentencepiece.text import Spacing, decoder_of, normalizing
from lodestar.formats.splitting import in_bytes, isolating, replacing
from lodestar.limits import Limits
from lodestar.spec import Spec, decoders, normalizers, pre_tokenizers
from lodestar.spec.models import BPE, BYTE_TOKENS, Model, WordPiece
from lodestar.spec.pre_tokenizers import chained
from lodestar.spec.spelling import SpaceMark, decoder_for, missing_fallback, missing_symbols
from lodestar.spec.steps import MARK, ByteLevel, Metaspace
from lodestar.spec.tool_models import (
    NEVER_SCORE,
    BackwardUnigram,
    ForwardUnigram,
    JoiningBPE,
    LongestMatch,
    MappingUnigram,
)
from lodestar.unicode.byte_alphabet import from_alphabet, to_alphabet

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
_LARGEST_FLOAT32 = float.fromhex("0x1.fffffep127")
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
        _respell_as_wordpiece(vocabulary)
    return {role: vocabulary.pieces.texts[at] for role, at in ids.items()}


def read(given: Input) -> Spec:
    """The tokenizer that the metadata describe."""
    check_impostor(given.file.data)
    metadata, given = under_stated_name(read_metadata(given.file.data, given.limits), given)
    file = GgufVocabulary(metadata, given)
    model = file.text("model")
    if model not in _MODELS:
        advice = f"The models that load are {', '.join(_MODELS)}. Use the model's tokenizer.json."
        raise Refusal("unknown-component", "", unknown_name("model", model, advice))
    if model == "gpt2" and file.text("pre") in _ESCAPING:
        model = file.text("pre")
    if given.recipe is not None and model != "gpt2":
        raise recipe_unused(f"this gguf file, of the model {model},")
    return replace((_MODELS | _ESCAPING)[model](file), added_tokens=file.added_tokens)


def _by_scores(file: GgufVocabulary) -> Spec:
    pieces, joinable = file.pieces, file.pieces.flags(*set(Kind).difference(SPECIAL_KINDS))
    pieces.check_scores(lambda at: not file.varies(at, pieces.scores[at]), file.given.report)
    spacing = Spacing(dummy=file.get("add_space_prefix", True))
    model = scored_bpe(file.vocab, pieces.scores, joinable, file.given.bulk)
    spec = _with_byte_fallback(file, model, spacing)
    return replace(spec, post_processor=file.ends((True, 1), (False, 2)))


def _by_lines(file: GgufVocabulary) -> Spec:
    model = replace(file.bpe(lambda text: [text]), byte_fallback=True)
    if missing_fallback(model):
        model = replace(joining(model), loses_bytes=True)
    spec = _with_byte_fallback(file, model, Spacing(dummy=False))
    ends = file.ends((False, 11), (False, 11)) if file.text("model") == "gpt2" else None
    return replace(spec, pre_tokenizer=isolating(r"\n+"), post_processor=ends)


def _gemma4(file: GgufVocabulary) -> Spec:
    """llama.cpp opens each text with the bos token, whatever the file says."""
    default = 11 if file.text("model") == "gpt2" else -1
    bos = [file.token("bos", default)]
    eos = [file.token("eos", default)] if file.get("add_eos_token", False) else []
    return replace(_by_lines(file), post_processor=file.template(bos, eos, bos))


def _with_byte_fallback(file: GgufVocabulary, model: BPE, spacing: Spacing) -> Spec:
    unknown = next(iter(file.pieces.of(Kind.UNKNOWN)), None)
    model = replace(model, unk_token=unknown, fuse_unk=True, byte_fallback=True)
    return normalizing(Spec(model, decoder=decoder_of(spacing, True)), spacing, file.given.limits)


def _byte_level(file: GgufVocabulary) -> Spec:
    family, steps = cutting(file.text("pre"), file.given)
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


def _wordpiece(file: GgufVocabulary) -> Spec:
    steps: list[pre_tokenizers.Step] = [pre_tokenizers.BertPreTokenizer()]
    if prefix := "##" * _respell_as_wordpiece(file):
        decoder = decoder_for(prefix=prefix, cleanup=True)
    else:  # Each word gains the mark, even if it opens with one.
        steps += [Metaspace(" ", split=False), Metaspace(MARK, "never", split=False)]
        decoder = decoder_for(SpaceMark(MARK, "always"))
    lowercase = file.get("normalizer.lowercase", True)
    strip_accents = file.get("normalizer.strip_accents", lowercase)
    bert = normalizers.BertNormalizer(
        strip_accents=None if strip_accents == lowercase else strip_accents, lowercase=lowercase
    )
    return Spec(
        WordPiece(file.vocab, file.token("unknown", 100), prefix, _LONGEST_WORD),
        normalizer=normalizers.Sequence((_CONTROLS_AS_SPACES, bert)),
        pre_tokenizer=chained(steps),
        post_processor=file.template([file.token("bos", 101)], [file.token("seperator", 102)], []),
        decoder=decoder,
    )


def _respell_as_wordpiece(file: GgufVocabulary) -> bool:
    """The file marks a word's first piece, and WordPiece the later ones. False if two clash."""

    def spelling(text: str) -> str:
        if text[0] == MARK and text != MARK:
            return text[1:]
        return text if text[0] == "[" and text[-1] == "]" else f"##{text}"

    pieces = file.respelt(spelling)
    if len(vocab := pieces.numbered(file.given.bulk)) < len(file.vocab):
        return False
    file.pieces, file.vocab = pieces, vocab
    return True


def _unigram(file: GgufVocabulary) -> Spec:
    table: list[Any] = file.get("precompiled_charsmap", [])
    if table and type(table[0]) is not int:
        raise invalid(f"{PREFIX}precompiled_charsmap is not an array of bytes")
    squeeze = file.get("remove_extra_whitespaces", False)
    dummy = file.get("add_space_prefix", False) or squeeze
    spacing = Spacing(
        charsmap=bytes(byte & 0xFF for byte in table),
        dummy=dummy,
        squeeze=squeeze,
        dummy_needs_word=True,
    )
    unk_id = file.vocab[file.token("unknown", 2)]
    file.pieces.check_scores(lambda _: True, file.given.report)
    spec, limits = _bare_unigram(file, unk_id), file.given.limits
    try:
        spec = normalizing(spec, spacing, limits)
    except NoFreeCharacter:
        check_replacements(spacing.charsmap, limits)
        model = _with_any_scores(file.pieces, unk_id)
        rest = normalizing(Spec(model), replace(spacing, charsmap=b""), limits).normalizer
        spec = Spec(MappingUnigram(**vars(model), charsmap=spacing.charsmap, spacing=rest))
    ends = file.ends((False, -1), (True, 1))
    return replace(spec, post_processor=ends, decoder=decoder_of(spacing, False))


def _bare_unigram(file: GgufVocabulary, unk_id: int) -> Spec:
    if pieces := _as_in_sentencepiece(file.pieces):
        added = {token.content for token in file.added_tokens}
        with suppress(NoFreeCharacter):
            return unigram_spec(pieces, file.vocab, unk_id, False, 0.0, added)
    return Spec(_with_any_scores(file.pieces, unk_id))


def _as_in_sentencepiece(pieces: TypedPieces) -> TypedPieces | None:
    """llama.cpp finds unused pieces too. None if a score would tell against a standard Unigram."""
    if not math.isfinite(sum(pieces.scores)):
        return None
    least = min(compress(pieces.scores, pieces.flags(Kind.NORMAL)), default=0.0)
    kinds = bytearray(pieces.kinds)
    for at in compress(count(), pieces.flags(Kind.UNUSED)):
        length, score = len(pieces.texts[at]), pieces.scores[at]
        if score >= least:
            kinds[at] = Kind.NORMAL
        elif length == 1 or score >= (least - 10) * length:  # Else even unknown text beats it.
            return None
    return replace(pieces, kinds=kinds)


def _with_any_scores(pieces: TypedPieces, unk_id: int) -> ForwardUnigram:
    found = pieces.of(Kind.NORMAL, Kind.UNUSED) | dict.fromkeys(pieces.of(Kind.USER_DEFINED), 0.0)
    # One object for every NaN, so that two loads of a file are equal.
    found = {piece: math.nan if math.isnan(score) else score for piece, score in found.items()}
    least = min([_LARGEST_FLOAT32, *pieces.of(Kind.NORMAL).values()])  # It passes over each NaN.
    (unknown,) = array("f", [least - 10])
    texts, scores = tuple(pieces.texts), (0.0,) * len(pieces.texts)
    return ForwardUnigram(texts, scores, unk_id, found=tuple(found.items()), unknown=unknown)


def _plamo(file: GgufVocabulary) -> Spec:
    """Spaces are not escaped, and a byte order mark that opens a stretch of text is dropped."""
    pieces, spelling = file.pieces, _plamo_bytes(file)
    rows = zip(pieces.scores, pieces.kinds, strict=True)
    scores = tuple(NEVER_SCORE if kind == Kind.BYTE else _whole_score(at) for at, kind in rows)
    is_usual = spelling == tuple(BYTE_TOKENS)
    return Spec(
        BackwardUnigram(tuple(pieces.texts), scores, 0, is_usual, byte_pieces=spelling),
        normalizer=replacing(r"\A\x{FEFF}", ""),
        post_processor=file.ends((False, 1), (False, 2)),
        decoder=decoders.Sequence((decoders.ByteFallback(), decoders.Fuse())),
    )


def _plamo_bytes(file: GgufVocabulary) -> tuple[str, ...]:
    """The token of each byte. llama.cpp reads the digits as `stoi` does, and keeps the last."""
    typed, found = file.pieces.of(Kind.BYTE), {}
    for text in typed:
        if shaped := re.fullmatch(rb"(?s)<0x(..)>", text.encode()):
            if not (digits := re.match(rb"(?i)(?:[\s+]|-(?=0))?([0-9a-f]+)", shaped[1])):
                raise invalid(f"its byte token {show(text)} names no byte")
            found[int(digits[1], 16)] = text
    if len(found) < len(BYTE_TOKENS) or file.pieces.texts[0] in found.values():
        raise invalid("it has no token past the first for some byte")
    if typed.keys() != set(BYTE_TOKENS):
        reason = "its byte tokens are not just <0x00> to <0xFF>."
        file.given.report(Tolerated("gguf-invalid", "", reason))
    return tuple(found[byte] for byte in sorted(found))


def _whole_score(score: float) -> float:
    """In ten-thousandths, rounded as in C, if an int32 holds that."""
    size = abs(score * 1e4) + 0.5
    return math.copysign(math.floor(size), score) if size < 2**31 else NEVER_SCORE


def _longest_bytes(file: GgufVocabulary) -> Spec:
    """RWKV takes the longest token from the whole text, and escapes its tokens as Python does."""
    pieces, report = file.respelt(_unescaped), file.given.report
    whole = {token.id: token.content for token in file.added_tokens}
    last = {text: at for at, text in enumerate(pieces.texts) if at not in whole}
    lost = [at for at, text in enumerate(pieces.texts) if at not in whole and last[text] != at]
    taken = [last[text] for text in whole.values() if text in last]
    if alike := lost + [at for at in taken if pieces.texts[at].isascii()]:
        reason = f"token {alike[0]} is spelt again by another, which text gives in its place."
        report(Refusal("duplicate-piece", "", reason))
    file.pieces = pieces.renamed(lost + taken)
    vocab = file.pieces.checked_vocab(file.given)
    twins = (*_misspelt(whole, last), *((pieces.texts[at], file.pieces.texts[at]) for at in taken))
    model: Model = WordPiece(vocab, file.pieces.texts[0], "", _LONGEST_TEXT)
    if absent := missing_symbols(vocab):
        report(Refusal("list-malformed", "", f"no token is the byte 0x{absent[0]:02X}."))
    if absent or twins:
        has_unknown = 0 <= file.get("unknown_token_id", -1) < len(vocab)
        unknown = file.token("unknown", -1) if has_unknown else None
        model = LongestMatch(vocab, (), unk_token=unknown, twins=twins)
    decoder = twin_decoder(twins, ByteLevel())
    return Spec(model, pre_tokenizer=ByteLevel(use_regex=False), decoder=decoder)


def _misspelt(added: dict[int, str], plain: dict[str, int]) -> Iterator[tuple[str, str]]:
    """The search finds an added token too, by its bytes, which may not be those of its name."""
    for at, name in added.items():
        if (text := _unescaped(name)) != name and ("\\" in name or from_alphabet(name)):
            yield (text if plain.get(text, -1) < at else f"{text} (id {at})"), name


def _unescaped(text: str) -> str:
    """llama.cpp takes any two bytes for digits, and drops an escape that is cut short."""

    def byte(escape: re.Match[bytes]) -> bytes:
        if escape[1]:
            high, low = (digit - (87 if 97 <= digit < 128 else 48) for digit in escape[1])
            return bytes([(16 * high + low) % 256])
        return _CONTROLS.get(escape[2], escape[2] or b"")

    return to_alphabet(re.sub(rb"(?s)\\(?:x(..)|([^x])|.*)", byte, text.encode()))


_MODELS: dict[str, Callable[[GgufVocabulary], Spec]] = {
    "llama": _by_scores,
    "gpt2": _byte_level,
    "gemma4": _gemma4,
    "bert": _wordpiece,
    "t5": _unigram,
    "rwkv": _longest_bytes,
    "plamo2": _plamo,
}
# Under these pre-tokenizers, a model that is called gpt2 is not byte-level.
_ESCAPING = {"gemma4": _gemma4, "sarvam-moe": _by_lines}
