"""SentencePiece's word model: each word is a piece, and a run of unknown words is one id.

Only a Unigram joins unknown text across words, and it would find a piece inside a word. So each
word and each piece ends in a space, which the escaped text has nowhere else, and opens with the
space mark or, if it has none, with a space too.
"""

from collections.abc import Collection

from lodestar.formats.refusals import not_reproducible
from lodestar.formats.sentencepiece.pieces import Kind, TypedPieces
from lodestar.formats.sentencepiece.text import Spacing
from lodestar.formats.splitting import any_of, bracket, escaped, isolating, replacing
from lodestar.spec import Spec, normalizers
from lodestar.spec.models import BPE, Unigram
from lodestar.spec.pre_tokenizers import Split, chained
from lodestar.spec.steps import MARK, Pattern, Replace
from lodestar.spec.vocab import Vocab

# Where spaces are not escaped, these codes free the space for framing.
_CODES = {"\ufdd0": "\ufdd0+", " ": "\ufdd0_"}
_FRAMING: tuple[normalizers.Step, ...] = (
    replacing(rf"(?<=[\s\S])(?={MARK}|\z)", " "),
    normalizers.Prepend(" "),
    replacing(rf"\A (?={MARK})", ""),
)
# An unknown character scores 10 under the lowest piece. So a word beats its characters, which
# beat a control piece of two or more.
_SCORE = 100.0


def word_spec(pieces: TypedPieces, spacing: Spacing, byte_fallback: bool) -> Spec:
    """The model, and the steps that must follow the file's own normalizer."""
    words = pieces.of(Kind.NORMAL, Kind.USER_DEFINED)
    if byte_fallback:
        return _with_bytes(pieces, words, spacing)
    codes = _CODES if spacing.space != MARK else {}
    coding = str.maketrans(codes)
    texts = tuple(_framed(t.translate(coding)) if t in words else t for t in pieces.texts)
    lengths = (len(new) if new != old else 1 for old, new in zip(pieces.texts, texts, strict=True))
    model = Unigram(texts, tuple(_SCORE * n for n in lengths), pieces.kinds.index(Kind.UNKNOWN))
    coded = (replacing(escaped(char), code) for char, code in codes.items())
    return Spec(model, normalizer=normalizers.Sequence((*coded, *_FRAMING)))


def unframing(spacing: Spacing) -> list[Replace]:
    """The decoder steps that undo the framing."""
    codes = _CODES.items() if spacing.space != MARK else ()
    return [replacing(r"\A | \z", ""), *(replacing(escaped(c), t) for t, c in reversed([*codes]))]


def _with_bytes(pieces: TypedPieces, words: Collection[str], spacing: Spacing) -> Spec:
    """A BPE that looks a word up whole, and else finds no character of it.

    For that, just the words of one character end in a space.
    """
    if spacing.space != MARK:
        raise not_reproducible("it is a word model with byte fallback and with spaces unescaped")
    lone = {word for word in words if not word[1:]}
    vocab = Vocab.numbered([f"{text} " if text in lone else text for text in pieces.texts])
    starts = [rf"\A{bracket(lone)}", *[MARK] * (MARK in lone)]
    ending = replacing(rf"(?<={'|'.join(starts)})(?={MARK}|\z)", " ") if lone else None
    cuts = [Split(Pattern(MARK, False), "MergedWithNext")]
    others = [text for text in pieces.texts if text not in words]
    if spacing.dummy and not spacing.as_suffix:
        others = [text for text in others if text.startswith(MARK)]
    if others:  # A word that spells a control or a byte piece is cut into its characters.
        cuts.append(isolating(rf"(?m:\A(?=(?:{any_of(others)})\z).|\G(?!\A).)"))
    model = BPE(vocab, (), byte_fallback=True, ignore_merges=True)
    return Spec(model, normalizer=ending, pre_tokenizer=chained(cuts))


def _framed(word: str) -> str:
    return f"{word} " if word.startswith(MARK) else f" {word} "
