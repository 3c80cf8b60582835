"""The MDL trainer: merge for as long as that shortens the corpus's description."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from lodestar.checkpoint.roles import END_OF_TEXT
from lodestar.corpus import Corpus
from lodestar.formats.occam import occam_normalizer, occam_spec
from lodestar.reference import normalize
from lodestar.reference.decoders import READ_AS_BYTES
from lodestar.reference.piece import white_space
from lodestar.spec import AddedToken, Spec
from lodestar.spec.models import BPE, BYTE_TOKENS
from lodestar.spec.normalizers import Lowercase, Normalizer, Strip, chained
from lodestar.spec.spelling import decoder_for
from lodestar.spec.steps import MARK, Pattern, Replace
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.engines import uses_kernel
from lodestar.train.mdl.description import NAT, Description, falling
from lodestar.train.merges import Rules
from lodestar.train.options import TrainerOptions, choice, count, reading_options
from lodestar.train.training import TrainingRun, warn

CRITERIA = ("document", "corpus")

_FILLER = "[PAD]"
_PAGE, _SHORT = 4096, 1024  # characters
_FEWEST_PAGES = 32  # Fewer could not tell a general token from a local phrase.
_MOST_REPEATED = 0.25  # of all characters


class MergeMade(NamedTuple):
    """A merge, and the code length after it."""

    left: str
    right: str
    code_length: int


def mdl(
    corpus: Corpus,
    /,
    *,
    max_token_length: int | None = 25,
    candidates: int = 12,
    lowercase: bool = False,
    max_merges: int = 100_000,
    criterion: str = "document",
    strip: bool = False,
    pad_token: str | None = None,
    unk_token: str | None = None,
    special_tokens: Sequence[str] | None = None,
    **reading: Any,
) -> Tokenizer:
    """Train BPE with no size to choose. docs/mdl.md has the criterion and the options.

    `corpus` is paths or an iterable of strings. With no `unk_token`, unseen characters are
    spelled in bytes.
    """
    options = reading_options("mdl", reading, special_tokens=special_tokens)
    if options.cluster:
        raise ValueError("mdl learns from whole texts, not word counts, so it runs on one machine")
    run = TrainingRun("mdl", corpus, options)
    # occam-tokenizer's kind marks its spaces, and its format has no place for a third token.
    is_occams = bool(strip and pad_token and unk_token)
    specials = _specials(pad_token, unk_token, options.special_tokens, is_occams)
    filler = None if pad_token or _FILLER in specials else _FILLER
    longest = Rules.max_length
    if max_token_length is not None:
        longest = min(longest, count(max_token_length, "max_token_length", least=1))
    count(candidates, "candidates", least=1)
    count(max_merges, "max_merges")
    pooled = choice(criterion, "criterion", CRITERIA) == "corpus"
    texts = _pages(run, warns=not pooled)
    normalizer = chained([Lowercase()] * lowercase + [Strip(True, True)] * strip)
    if is_occams:
        normalizer = occam_normalizer(lowercase)
    description = describe(texts, normalizer, longest, pooled, options.engine)
    characters, alphabet = description.tokens, list(map(chr, description.alphabet))
    reserved = {*specials, *READ_AS_BYTES}
    lengths, merges = [initial_length(description)], []
    steps = descend(
        description, candidates, lambda token: token in reserved or bool(filler and filler in token)
    )
    for done, (left, right, length) in zip(range(1, max_merges + 1), steps, strict=False):
        merges.append((left, right))
        lengths.append(length)
        options.progress("merging", done, None)
    learned = sorted({MARK if is_occams else " ", *alphabet, *map("".join, merges)})
    first = [filler] * bool(filler) + specials + list(BYTE_TOKENS) * (unk_token is None)
    tokens = dict.fromkeys(token for token in (*first, *learned) if token)
    if is_occams:
        spec = occam_spec(list(tokens), merges, specials, unk_token, lowercase)
    else:
        model = BPE(
            Vocab.numbered(tokens), tuple(merges), unk_token=unk_token, byte_fallback=not unk_token
        )
        spec = _spec(model, specials, normalizer, filler)
    return run.tokenizer(
        spec,
        documents=len(texts),
        characters=characters,
        merges=len(merges),
        vocab_size=len(tokens),
        tokens_in_use=description.in_use,
        tokens_after=description.tokens,
        compression_ratio=round(characters / description.tokens, 2),
        initial_criterion=round(lengths[0] / NAT, 2),
        final_criterion=round(lengths[-1] / NAT, 2),
        bits_per_char=round(lengths[-1] / NAT / (characters * math.log(2)), 4),
        max_token_length=max_token_length,
        candidates=candidates,
        code_lengths=[round(length / NAT, 2) for length in lengths],
    )


def _specials(
    pad_token: str | None, unk_token: str | None, others: Sequence[str] | None, is_occams: bool
) -> list[str]:
    if others is None:
        others = () if is_occams else (END_OF_TEXT,)
    named = TrainerOptions(
        special_tokens=[token for token in (pad_token, unk_token) if token is not None]
    )
    return list(dict.fromkeys([*(named.special_tokens or ()), *others]))


def _spec(
    model: BPE, specials: list[str], normalizer: Normalizer | None, filler: str | None
) -> Spec:
    """No text yields the filler, and it decodes to nothing, so its spelling in a text survives."""
    added = tuple(AddedToken(model.vocab[token], token, special=True) for token in specials)
    unfilling = [Replace(Pattern(filler, False), "")] if filler else []
    decoder = decoder_for(byte_fallback=model.byte_fallback, after=unfilling)
    return Spec(model, added, normalizer, decoder=decoder)


def describe(
    texts: list[str], normalizer: Normalizer | None, longest: int, pooled: bool, engine: str
) -> Any:
    """The `Description` of the normalized texts: the kernel's, or the plain one."""
    if not uses_kernel(engine):
        return Description([normalize(normalizer, text) for text in texts], longest, pooled)
    from lodestar.native.training import compile_description

    return compile_description(normalizer, texts, longest, pooled)


def initial_length(description: Description) -> int:
    """The code length before any merge: that of the number of types, and of the documents."""
    return falling(description.tokens, 1) + description.cost()


def descend(
    description: Description, candidates: int, is_banned: Callable[[str], bool]
) -> Iterator[MergeMade]:
    """Make the best merge of each shortlist, for as long as it lowers the code length."""
    tokens = list(map(chr, description.alphabet))
    length = initial_length(description)
    while pairs := description.shortlist(candidates):
        if banned := [pair for pair in pairs if is_banned(tokens[pair[0]] + tokens[pair[1]])]:
            for pair in banned:
                description.bar(pair)
            continue
        change, (left, right) = min((description.change(pair), pair) for pair in pairs)
        change += 2 * falling(len(tokens), 1)  # naming the two halves among the tokens so far
        if change >= 0:
            return
        description.merge((left, right))
        tokens.append(tokens[left] + tokens[right])
        length += change
        yield MergeMade(tokens[left], tokens[right], length)


def _pages(run: TrainingRun, warns: bool) -> list[str]:
    """What the criterion takes for documents: long ones cut into pages, and short ones gathered."""
    if run.corpus.counted:
        raise ValueError("mdl learns from whole texts, not word counts")
    texts = run.corpus.pages(_PAGE, lambda text: text.strip(white_space()))
    run.report_reading()
    if not texts:
        raise ValueError("the corpus is empty: it holds no document that is not blank")
    if warns:
        _warn_of_lost_signal(texts)
    total = sum(map(len, texts))
    would_starve = total < len(texts) * _SHORT and total >= _FEWEST_PAGES * _PAGE
    return list(_gathered(texts)) if would_starve and run.options.documents == "files" else texts


def _gathered(texts: list[str]) -> Iterator[str]:
    """Neighbours that fit on one page, each on a line of its own."""
    page = texts[0]
    for text in texts[1:]:
        if len(page) + len(text) < _PAGE:
            page += text if page.endswith("\n") else "\n" + text
        else:
            yield page
            page = text
    yield page


def _warn_of_lost_signal(texts: list[str]) -> None:
    why = "A token is paid for in every document and repaid only where it occurs, so"
    if len(texts) == 1:
        warn(
            f"the corpus is one page. {why} nothing tells a general token from a phrase that only "
            "repeats there, and the vocabulary memorises such phrases. Use more text.",
            stacklevel=5,
        )
    elif (repeated := 1 - sum(map(len, set(texts))) / sum(map(len, texts))) > _MOST_REPEATED:
        warn(
            f"{repeated:.0%} of the corpus is documents that repeat an earlier one. {why} "
            "identical documents make their own phrases look general, and the vocabulary "
            "memorises them. Remove the duplicates, and give no source a weight above 1.",
            stacklevel=5,
        )
