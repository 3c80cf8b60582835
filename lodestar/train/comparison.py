"""How well several tokenizers serve several corpora."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from lodestar.corpus import Batch
from lodestar.spec.models import unk_id_of
from lodestar.tokenizer import Tokenizer


@dataclass(frozen=True, slots=True)
class Fit:
    """One tokenizer on one corpus. Words are runs of characters that are not white space."""

    model: str
    corpus: str
    documents: int
    bytes: int
    words: int
    tokens: int
    tokens_per_byte: float
    tokens_per_word: float | None
    unknown_rate: float
    vocab_size: int
    vocab_used: int
    vocab_use: float


def measure(
    tokenizers: Mapping[str, Tokenizer],
    corpus: str,
    batches: Iterable[Batch],
    *,
    special_as_text: bool = False,
) -> Iterator[Fit]:
    """Each tokenizer's fit, from one pass. Lines are encoded without their ends or added tokens."""
    uses = {
        name: np.zeros(max(tokenizer.get_vocab().values(), default=0) + 1, np.int64)
        for name, tokenizer in tokenizers.items()
    }
    documents = size = words = 0
    for batch in batches:
        texts = batch.documents(keep_ends=False)
        documents += len(texts)
        size += sum(len(text.encode()) for text in texts)
        words += sum(len(text.split()) for text in texts)
        for name, tokenizer in tokenizers.items():
            ids, _ = tokenizer.encode_flat(
                texts, add_special_tokens=False, special_as_text=special_as_text
            )
            uses[name] += np.bincount(ids, minlength=len(uses[name]))
    if not size:
        raise ValueError(f"{corpus} holds no text to compare on")
    for name, tokenizer in tokenizers.items():
        tokens, used = int(uses[name].sum()), int(np.count_nonzero(uses[name]))
        unknown = unk_id_of(tokenizer.spec.model)
        yield Fit(
            model=name,
            corpus=corpus,
            documents=documents,
            bytes=size,
            words=words,
            tokens=tokens,
            tokens_per_byte=tokens / size,
            tokens_per_word=tokens / words if words else None,
            unknown_rate=0.0 if unknown is None else int(uses[name][unknown]) / max(tokens, 1),
            vocab_size=tokenizer.vocab_size,
            vocab_used=used,
            vocab_use=used / max(tokenizer.vocab_size, 1),
        )
