"""SentencePiece's word model: each word is a piece, and a run of unknown words is one id.

Only a Unigram joins unknown text across words, and it would find a piece inside a word. So each
word and each piece ends in a space, which the escaped text has nowhere else, and opens with the
space mark or, if it has none, with a space too. Where the text or a word has spaces of its own, or
bytes would spell them, there is no such way.
"""

from lodestar.formats.sentencepiece.pieces import Kind, TypedPieces
from lodestar.formats.sentencepiece.text import Spacing
from lodestar.formats.splitting import replacing
from lodestar.spec import Spec, normalizers
from lodestar.spec.models import Unigram
from lodestar.spec.steps import MARK
from lodestar.spec.tool_models import WholeWords
from lodestar.spec.vocab import Vocab

UNFRAMING = replacing(r"\A | \z", "")
_FRAMING: tuple[normalizers.Step, ...] = (
    replacing(rf"(?<=[\s\S])(?={MARK}|\z)", " "),
    normalizers.Prepend(" "),
    replacing(rf"\A (?={MARK})", ""),
)
# An unknown character scores 10 under the lowest piece. So a word beats its characters, which
# beat a control piece of two or more.
_SCORE = 100.0


def word_spec(pieces: TypedPieces, vocab: Vocab, spacing: Spacing, byte_fallback: bool) -> Spec:
    """The model, and the steps that must follow the file's own normalizer."""
    words, unk_id = (
        frozenset(pieces.of(Kind.NORMAL, Kind.USER_DEFINED)),
        pieces.kinds.index(Kind.UNKNOWN),
    )
    if byte_fallback or spacing.space != MARK or " " in "".join(words):
        unknown = pieces.texts[unk_id]
        return Spec(
            WholeWords(vocab, (), unk_token=unknown, byte_fallback=byte_fallback, words=words)
        )
    texts = tuple(_framed(text) if text in words else text for text in pieces.texts)
    lengths = (len(new) if new != old else 1 for old, new in zip(pieces.texts, texts, strict=True))
    model = Unigram(texts, tuple(_SCORE * n for n in lengths), unk_id)
    return Spec(model, normalizer=normalizers.Sequence(_FRAMING))


def _framed(word: str) -> str:
    return f"{word} " if word.startswith(MARK) else f" {word} "
