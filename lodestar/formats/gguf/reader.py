"""Reads the vocabulary in a GGUF file into a Spec with llama.cpp's ids, special tokens parsed."""

import math
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count
from operator import add
from typing import IO, Any, TypeVar

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.gguf.metadata import Numbers, invalid, metadata_bytes, read_metadata
from lodestar.formats.gguf.splits import FAMILIES, Preset
from lodestar.formats.interface import File, Input
from lodestar.formats.json_text import check_impostor, decode_text
from lodestar.formats.recipe import OfferedRecipe, Recipe
from lodestar.formats.refusals import (
    WAIVABLE,
    Report,
    Tolerated,
    Unwaivable,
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
from lodestar.spec import AddedToken, Spec, decoders, normalizers, pre_tokenizers
from lodestar.spec.merges import Pair, columns
from lodestar.spec.models import BPE, BYTE_TOKENS, WordPiece
from lodestar.spec.pre_tokenizers import chained
from lodestar.spec.processors import SequenceItem, SpecialItem, SpecialToken, TemplateProcessing
from lodestar.spec.spelling import decoder_for, missing_symbols
from lodestar.spec.steps import MARK, ByteLevel
from lodestar.spec.tool_models import NEVER_SCORE, BackwardUnigram, JoiningBPE
from lodestar.spec.vocab import Vocab
from lodestar.unicode.byte_alphabet import to_alphabet

T = TypeVar("T")

_PREFIX = "tokenizer.ggml."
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
_SCORED = ("llama", "t5", "plamo2")
_SPECIAL = (Kind.CONTROL, Kind.UNKNOWN)
# llama.cpp has no such limit; the oracle's time on a word is cubic in its length.
_LONGEST_WORD = 1000
# llama.cpp ends a word at these, which BertNormalizer deletes.
_CONTROLS_AS_SPACES = replacing(r"[\x{B}\x{C}\x{85}]", " ")
_LONGEST_TEXT = 2**31
_CONTROLS = {b"t": b"\t", b"n": b"\n", b"r": b"\r"}
_KEEP_SPACE_IN_PHI3 = ("<unk>", "<s>", "<|endoftext|>")


def head(file: IO[bytes], limits: Limits) -> bytes:
    """The metadata of an open file, without its tensors."""
    return metadata_bytes(file, limits)


def stated_config(file: File, limits: Limits) -> dict[str, Any]:
    """The tokens to which the file gives a role, and its chat templates."""
    metadata = read_metadata(file.data, limits)
    vocabulary = _Vocabulary(metadata, Input(file, limits, raise_unless(WAIVABLE)))
    if vocabulary.text("model") == "bert":
        vocabulary.respell(partial(_respelt, vocabulary.vocab))
    texts = vocabulary.pieces.texts
    ids = {role: vocabulary.get(f"{key}_token_id", -1) for key, role in _ROLES.items()}
    config: dict[str, Any] = {role: texts[at] for role, at in ids.items() if 0 <= at < len(texts)}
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


def read(given: Input) -> Spec:
    """The tokenizer that the metadata describe."""
    check_impostor(given.file.data)
    metadata = read_metadata(given.file.data, given.limits)
    file = _Vocabulary(metadata, given)
    model = file.text("model")
    if model not in _MODELS:
        advice = f"The models that load are {', '.join(_MODELS)}. Use the model's tokenizer.json."
        raise Refusal("unknown-component", "", _unknown("model", model, advice))
    if given.recipe is not None and model != "gpt2":
        raise recipe_unused(f"this gguf file, of the model {model},")
    spec = _MODELS[model](file)
    return replace(spec, added_tokens=file.added_tokens())


class _Vocabulary:
    """Typed access to the tokenizer's keys, and the pieces that they list."""

    def __init__(self, metadata: dict[str, Any], given: Input) -> None:
        self._metadata = metadata
        self.given = given
        if _PREFIX + "tokens" not in metadata:
            reason = (
                f"the file has no {_PREFIX}tokens. Of a model in several files, give the first."
            )
            raise Refusal("missing-field", "", reason)
        tokens = self.texts("tokens")
        texts = [token or f"[EMPTY_{at}]" for at, token in enumerate(tokens)]
        scores, is_scored = [0.0] * len(texts), self.text("model") in _SCORED
        if is_scored:
            scores = self._column("scores", scores, "f", "float32")
        kinds = self._column("token_type", [Kind.NORMAL] * len(texts), "iI", "int32")
        if others := set(kinds).difference(Kind):  # llama.cpp joins to them, as it would to bytes
            kinds = [Kind.BYTE if kind in others else kind for kind in kinds]
        self.pieces = TypedPieces(texts, scores, kinds)
        self.vocab = self.pieces.checked_vocab(given)

    def get(self, key: str, default: T) -> T:
        """The value of a key, which must be of the default's type."""
        value: T = self._metadata.get(_PREFIX + key, default)
        if type(value) is not type(default) and (type(value), type(default)) != (Numbers, list):
            raise invalid(f"{_PREFIX}{key} is {show(value)}")
        return value

    def text(self, key: str) -> str:
        return self.get(key, b"").decode(errors="replace")

    def texts(self, key: str) -> list[str]:
        items: list[bytes] = self.get(key, [])
        try:
            return list(map(bytes.decode, items))
        except TypeError:
            raise invalid(f"an item of {_PREFIX}{key} is not text") from None
        except UnicodeDecodeError:
            reason = f"an item of {_PREFIX}{key} is not UTF-8, so no text gives it."
            self.given.report(Tolerated("gguf-invalid", "", reason))
            return [_unreachable_unless_text(item) for item in items]

    def _column(self, key: str, default: list[Any], codes: str, name: str) -> list[Any]:
        """llama.cpp b9222 does not look at an array's type."""
        values, size = self.get(key, default), len(default)
        if isinstance(values, Numbers) and values.code not in codes:
            reason = (
                f"{_PREFIX}{key} is not an array of {name}. llama.cpp b9222 takes its bytes for "
                f"one, which can give other ids than its numbers. For those, write it as {name}."
            )
            values = values.taken_for(codes[0])
            kind = Refusal if any(map(math.isnan, values)) else Tolerated
            self.given.report(kind("wrong-type", "", reason))
        if len(values) < size or bytes in map(type, values[:1]):
            raise invalid(f"{_PREFIX}{key} does not have a number for each token")
        return values[:size]

    def respell(self, spelling: Callable[[str], str]) -> None:
        """Spell anew all but the tokens that are found whole."""
        whole = self.pieces.of(*_SPECIAL, Kind.USER_DEFINED)
        texts = [text if text in whole else spelling(text) for text in self.pieces.texts]
        self.pieces = replace(self.pieces, texts=texts)
        self.vocab = self.pieces.checked_vocab(self.given)

    def bpe(self, undo: Callable[[str], Iterable[str]]) -> BPE:
        """A merge's left part may begin with a space. Of a repeated merge, the first counts.

        `undo` gives what llama.cpp makes of a result that is no token.
        """
        if _PREFIX + "merges" not in self._metadata:
            kind = Tolerated if self.text("pre") == "kimi-k2" else Refusal
            reason = f"the file has no {_PREFIX}merges. Convert it again."
            self.given.report(kind("missing-field", "", reason))
        lines = dict.fromkeys(self.texts("merges"))
        parts = ((line[:1], *line[1:].partition(" ")) for line in lines)
        merges = tuple((first + left, right) for first, left, _, right in parts)
        tokens = self.vocab.keys()
        if tokens >= {*chain(*columns(merges)), *map(add, *columns(merges))}:
            return BPE(self.vocab, merges)
        return self._with_absent_tokens(merges, undo)

    def _with_absent_tokens(
        self, merges: Sequence[Pair], undo: Callable[[str], Iterable[str]]
    ) -> BPE:
        """No text holds a part that no merge makes, unless it is one character."""
        tokens, made = self.vocab.keys(), set(map(add, *columns(merges)))
        if absent := {part for part in chain(*merges) if part not in tokens}:
            reason = f"a merge uses {show(min(absent))}, which is no token."
            self.given.report(Tolerated("merge-part-not-in-vocab", "", reason))
        idle = {part for part in absent - made if len(part) != 1}
        merges = tuple(filter(idle.isdisjoint, merges))
        if lost := sorted({left + right for left, right in merges}.difference(tokens)):
            reason = f"a merge makes {show(lost[0])}, which is no token, so it is taken apart."
            self.given.report(Tolerated("merge-result-not-in-vocab", "", reason))
        sound = tuple(pair for pair in merges if tokens >= {*pair, "".join(pair)})
        if sound == merges:
            return BPE(self.vocab, merges)
        undone = tuple((text, tuple(undo(text))) for text in lost)
        return JoiningBPE(self.vocab, sound, joins=tuple(zip(merges, count())), undone=undone)

    def token(self, role: str, default: int) -> str:
        """The token with the id that the file gives a role, or else llama.cpp does."""
        token_id = self.get(f"{role}_token_id", default)
        if not 0 <= token_id < len(self.vocab):
            reason = f"{_PREFIX}{role}_token_id is needed, and names no token. Convert it again."
            if not 0 <= default < len(self.vocab):
                raise Unwaivable("special-id-not-in-vocab", "", reason)
            self.given.report(Refusal("special-id-not-in-vocab", "", reason))
            token_id = default
        return self.pieces.texts[token_id]

    def ends(self, bos: tuple[bool, int], eos: tuple[bool, int]) -> TemplateProcessing | None:
        """What goes around a text. For each end, llama.cpp's defaults: whether, and which id."""
        before, after = (
            [self.token(role, token_id)] if self.get(f"add_{role}_token", added) else []
            for role, (added, token_id) in (("bos", bos), ("eos", eos))
        )
        return self.template(before, after, before) if before or after else None

    def template(
        self, before: list[str], after: list[str], between: list[str]
    ) -> TemplateProcessing:
        """`between` goes before the second text of a pair, in place of `before`."""

        def items(opening: list[str], text: SequenceItem) -> tuple[SequenceItem | SpecialItem, ...]:
            start, end = ([SpecialItem(t, text.type_id) for t in ts] for ts in (opening, after))
            return (*start, text, *end)

        single = items(before, SequenceItem("A"))
        tokens = (SpecialToken(t, t, (self.vocab[t],), (t,)) for t in sorted({*before, *after}))
        return TemplateProcessing(single, single + items(between, SequenceItem("B", 1)), (*tokens,))

    def added_tokens(self) -> tuple[AddedToken, ...]:
        """Control, unknown and user-defined tokens. llama.cpp knows Phi-3's by the model's name."""
        name = str(self._metadata.get("general.name")).lower()
        is_phi3 = "phi-3" in name or "phi3" in name
        special = self.pieces.of(*_SPECIAL)
        return tuple(
            AddedToken(
                self.vocab[text],
                text,
                rstrip=is_phi3 and text not in _KEEP_SPACE_IN_PHI3,
                special=text in special,
            )
            for text in self.pieces.of(*_SPECIAL, Kind.USER_DEFINED)
        )


def _by_scores(file: _Vocabulary) -> Spec:
    file.pieces.check_scores(file.pieces.has_rank, file.given.report)
    joinable = file.pieces.flags(*set(Kind).difference(_SPECIAL))
    spacing = Spacing(dummy=file.get("add_space_prefix", True))
    model = scored_bpe(file.vocab, file.pieces.scores, joinable, file.given.bulk)
    spec = _with_byte_fallback(file, model, spacing)
    return replace(spec, post_processor=file.ends((True, 1), (False, 2)))


def _gemma4(file: _Vocabulary) -> Spec:
    """llama.cpp opens each text with the bos token, whatever the file says."""
    bos = [file.token("bos", -1)]
    eos = [file.token("eos", -1)] if file.get("add_eos_token", False) else []
    spec = _with_byte_fallback(file, file.bpe(lambda text: [text]), Spacing(dummy=False))
    return replace(
        spec, pre_tokenizer=isolating(r"\n+"), post_processor=file.template(bos, eos, bos)
    )


def _with_byte_fallback(file: _Vocabulary, model: BPE, spacing: Spacing) -> Spec:
    unknown = next(iter(file.pieces.of(Kind.UNKNOWN)), None)
    model = replace(model, unk_token=unknown, fuse_unk=True, byte_fallback=True)
    return normalizing(Spec(model, decoder=decoder_of(spacing, True)), spacing, file.given.limits)


def _byte_level(file: _Vocabulary) -> Spec:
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


def _wordpiece(file: _Vocabulary) -> Spec:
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


def _unreachable_unless_text(item: bytes) -> str:
    """A byte that is not UTF-8 is spelt with a space, which no escaped text holds."""
    text = item.decode(errors="surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda stray: f"<byte {ord(stray[0]) & 0xFF}>", text)


def _respelt(vocab: Vocab, text: str) -> str:
    """The file marks a word's first piece, where WordPiece marks the later ones.

    One that is punctuation and more is never found, and keeps its mark if it would have a twin.
    """
    if text.startswith(MARK) and text != MARK:
        has_twin = text[3:] in vocab if text[1:3] == "##" else text[1] in "[<" and text[1:] in vocab
        return text if has_twin and text[2:] else text[1:]
    return text if text.startswith("[") and text.endswith("]") else f"##{text}"


def _unigram(file: _Vocabulary) -> Spec:
    pieces = _with_finite_scores(file.pieces, file.given.report)
    table: list[Any] = file.get("precompiled_charsmap", [])
    if table and type(table[0]) is not int:
        raise invalid(f"{_PREFIX}precompiled_charsmap is not an array of bytes")
    squeeze = file.get("remove_extra_whitespaces", False)
    dummy = file.get("add_space_prefix", False) or squeeze
    spacing = Spacing(charsmap=bytes(byte & 0xFF for byte in table), dummy=dummy, squeeze=squeeze)
    unk_id = file.vocab[file.token("unknown", 2)]
    spec = unigram_spec(pieces, unk_id, False, 0.0, file.pieces.of(*_SPECIAL))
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


def _plamo(file: _Vocabulary) -> Spec:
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


def _longest_bytes(file: _Vocabulary) -> Spec:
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
    found = f"{_PREFIX}{key} is {show(name) if name else 'absent'}"
    return f"{found}, so how text is cut is not known. {advice}"


_MODELS: dict[str, Callable[[_Vocabulary], Spec]] = {
    "llama": _by_scores,
    "gpt2": _byte_level,
    "gemma4": _gemma4,
    "bert": _wordpiece,
    "t5": _unigram,
    "rwkv": _longest_bytes,
    "plamo2": _plamo,
}
