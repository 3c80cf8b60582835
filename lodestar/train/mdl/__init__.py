"""The MDL trainer: merge for as long as that shortens the corpus's description."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from lodestar.corpus import Corpus
from lodestar.formats.occam import MARK, mdl_normalizer, mdl_spec
from lodestar.reference import normalize
from lodestar.reference.decoders import BYTE_TOKENS as READ_AS_BYTES
from lodestar.spec.models import BYTE_TOKENS
from lodestar.spec.normalizers import Normalizer
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.engines import uses_kernel
from lodestar.train.mdl.description import NAT, Description, falling
from lodestar.train.merges import Rules
from lodestar.train.options import Options, choice, count, reading_options
from lodestar.train.run import Run, warn

CRITERIA = ("document", "corpus")
DOCUMENTS = ("lines", "files")

_FILLER = "[PAD]"
_GIANT = 10_000  # characters
_MOST_REPEATED = 0.25  # of all characters


class Step(NamedTuple):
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
    documents: str = "lines",
    strip: bool = False,
    pad_token: str | None = None,
    unk_token: str | None = None,
    special_tokens: Sequence[str] = (),
    **reading: Any,
) -> Tokenizer:
    """Train BPE with no size to choose. docs/mdl.md has the criterion and the options.

    `corpus` is paths or an iterable of strings. With no `unk_token`, unseen characters are
    spelled in bytes.
    """
    options = reading_options("mdl", reading, special_tokens=special_tokens)
    if options.cluster:
        raise ValueError("mdl learns from whole texts, not word counts, so it runs on one machine")
    run = Run("mdl", options)
    named = [token for token in (pad_token, unk_token) if token is not None]
    specials = list(
        dict.fromkeys([*Options(special_tokens=named).special_tokens, *options.special_tokens])
    )
    filler = None if pad_token or _FILLER in specials else _FILLER
    longest = Rules.max_length
    if max_token_length is not None:
        longest = min(longest, count(max_token_length, "max_token_length", least=1))
    count(candidates, "candidates", least=1)
    count(max_merges, "max_merges")
    pooled = choice(criterion, "criterion", CRITERIA) == "corpus"
    texts = _documents(run, corpus, choice(documents, "documents", DOCUMENTS) == "files")
    if not pooled:
        _warn_of_lost_signal(texts)
    normalizer = mdl_normalizer(lowercase=lowercase, strip=strip)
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
    learned = sorted({MARK, *alphabet, *map("".join, merges)})
    first = [filler] * bool(filler) + specials + list(BYTE_TOKENS) * (unk_token is None)
    tokens = dict.fromkeys(token for token in (*first, *learned) if token)
    spec = mdl_spec(list(tokens), merges, specials, unk_token, normalizer, filler)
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


def describe(
    texts: list[str], normalizer: Normalizer, longest: int, pooled: bool, engine: str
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
) -> Iterator[Step]:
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
        yield Step(tokens[left], tokens[right], length)


def _documents(run: Run, corpus: Corpus, whole_files: bool) -> list[str]:
    """The documents that are not blank. Only plain text is joined into files; records never are."""
    texts: list[str] = []
    for _, batches in groupby(run.batches(corpus), lambda batch: batch.end.file):
        parts: list[bytes] = []
        for batch in batches:
            if whole_files and isinstance(batch.content, bytes):
                parts.append(batch.content)
            else:
                texts += batch.documents()
        texts.append(b"".join(parts).decode())
    texts = [text for text in texts if text and not text.isspace()]
    if not texts:
        raise ValueError("the corpus is empty: it holds no document that is not blank")
    return texts


def _warn_of_lost_signal(texts: list[str]) -> None:
    why = "A token is paid for in every document and repaid only where it occurs, so"
    total, largest = sum(map(len, texts)), max(map(len, texts))
    if len(texts) == 1 or (largest >= _GIANT and 2 * largest > total):
        warn(
            f"one document is {largest / total:.0%} of the corpus. {why} with one giant document "
            "nothing tells a general token from a phrase that only repeats there, and the "
            "vocabulary memorises such phrases. Divide it into lines, records or files."
        )
    elif (repeated := 1 - sum(map(len, set(texts))) / total) > _MOST_REPEATED:
        warn(
            f"{repeated:.0%} of the corpus is documents that repeat an earlier one. {why} "
            "identical documents make their own phrases look general, and the vocabulary "
            "memorises them. Remove the duplicates."
        )
