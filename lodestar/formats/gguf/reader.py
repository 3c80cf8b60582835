"""Reads the vocabulary in a GGUF file into a Spec with llama.cpp's ids, special tokens parsed."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import IO, Any, TypeVar

from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.gguf.metadata import invalid, metadata_bytes, read_metadata
from lodestar.formats.gguf.splits import FAMILIES, Preset
from lodestar.formats.interface import File, Input
from lodestar.formats.json_text import check_impostor, decode_text
from lodestar.formats.recipe import OfferedRecipe, Recipe
from lodestar.formats.refusals import (
    WAIVABLE,
    Tolerated,
    Unwaivable,
    not_reproducible,
    raise_unless,
    recipe_unused,
)
from lodestar.formats.sentencepiece.merges import scored_merges
from lodestar.formats.sentencepiece.pieces import Kind, TypedPieces
from lodestar.formats.sentencepiece.reader import unigram_spec
from lodestar.formats.sentencepiece.text import Spacing, decoder_of, normalizer_of
from lodestar.formats.splitting import in_bytes, isolating, named_steps, replacing
from lodestar.limits import Limits
from lodestar.spec import AddedToken, Spec, normalizers, pre_tokenizers
from lodestar.spec.merges import Pair, columns
from lodestar.spec.models import BPE, WordPiece
from lodestar.spec.pre_tokenizers import chained
from lodestar.spec.processors import SequenceItem, SpecialItem, SpecialToken, TemplateProcessing
from lodestar.spec.spelling import decoder_for, missing_symbols
from lodestar.spec.steps import MARK, ByteLevel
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
        scores = self._column("scores", len(texts), 0.0)
        kinds = self._column("token_type", len(texts), Kind.NORMAL)
        if others := set(kinds).difference(Kind):  # llama.cpp joins to them, as it would to bytes
            kinds = [Kind.BYTE if kind in others else kind for kind in kinds]
        self.pieces = TypedPieces(texts, scores, kinds)
        self.vocab = self.pieces.checked_vocab(given.limits)

    def get(self, key: str, default: T) -> T:
        """The value of a key, which must be of the default's type."""
        value = self._metadata.get(_PREFIX + key, default)
        if type(value) is not type(default):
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

    def _column(self, key: str, size: int, default: float) -> list[Any]:
        values = self.get(key, [default] * size)
        if len(values) < size or bytes in map(type, values[:1]):
            raise invalid(f"{_PREFIX}{key} does not have a number for each token")
        return values[:size]

    def respell(self, spelling: Callable[[str], str]) -> None:
        """Spell anew all but the tokens that are found whole."""
        whole = self.pieces.of(*_SPECIAL, Kind.USER_DEFINED)
        texts = [text if text in whole else spelling(text) for text in self.pieces.texts]
        self.pieces = replace(self.pieces, texts=texts)
        self.vocab = self.pieces.checked_vocab(self.given.limits)

    def merges(self) -> tuple[Pair, ...]:
        """A merge's left part may begin with a space. Of a repeated merge, the first counts."""
        if _PREFIX + "merges" not in self._metadata:
            kind = Tolerated if self.text("pre") == "kimi-k2" else Refusal
            reason = f"the file has no {_PREFIX}merges. Convert it again."
            self.given.report(kind("missing-field", "", reason))
        lines = dict.fromkeys(self.texts("merges"))
        parts = ((line[:1], *line[1:].partition(" ")) for line in lines)
        merges = tuple((first + left, right) for first, left, _, right in parts)
        # No text holds a part that is no token, unless it is one character.
        absent = {
            part
            for part in set(chain(*columns(merges))).difference(self.vocab.keys())
            if len(part) != 1
        }
        if not absent:
            return merges
        reason = f"a merge uses {show(min(absent))}, which is no token, so it is never made."
        self.given.report(Tolerated("merge-part-not-in-vocab", "", reason))
        return tuple(filter(absent.isdisjoint, merges))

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
    joinable = file.pieces.columns(*set(Kind).difference(_SPECIAL))
    spacing = Spacing(dummy=file.get("add_space_prefix", True))
    spec = _with_byte_fallback(
        file, scored_merges(*joinable, file.vocab, file.given.merger), spacing
    )
    return replace(spec, post_processor=file.ends((True, 1), (False, 2)))


def _gemma4(file: _Vocabulary) -> Spec:
    """llama.cpp opens each text with the bos token, whatever the file says."""
    bos = [file.token("bos", -1)]
    eos = [file.token("eos", -1)] if file.get("add_eos_token", False) else []
    spec = _with_byte_fallback(file, file.merges(), Spacing(dummy=False))
    return replace(
        spec, pre_tokenizer=isolating(r"\n+"), post_processor=file.template(bos, eos, bos)
    )


def _with_byte_fallback(file: _Vocabulary, merges: Sequence[Pair], spacing: Spacing) -> Spec:
    unknown = next(iter(file.pieces.of(Kind.UNKNOWN)), None)
    model = BPE(file.vocab, merges, unk_token=unknown, fuse_unk=True, byte_fallback=True)
    return Spec(model, normalizer=normalizer_of(spacing), decoder=decoder_of(spacing, True))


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
    return Spec(
        BPE(file.vocab, file.merges(), ignore_merges=family.ignore_merges),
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
    file.pieces.check_scores(lambda _: False, file.given.report)
    table: list[Any] = file.get("precompiled_charsmap", [])
    if table and type(table[0]) is not int:
        raise invalid(f"{_PREFIX}precompiled_charsmap is not an array of bytes")
    squeeze = file.get("remove_extra_whitespaces", False)
    dummy = file.get("add_space_prefix", False) or squeeze
    spacing = Spacing(charsmap=bytes(byte & 0xFF for byte in table), dummy=dummy, squeeze=squeeze)
    return replace(
        unigram_spec(file.pieces, file.vocab[file.token("unknown", 2)], False, 0.0),
        normalizer=normalizer_of(spacing),
        post_processor=file.ends((False, -1), (True, 1)),
        decoder=decoder_of(spacing, False),
    )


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
}
