"""How often a corpus uses each token."""

from collections import Counter
from typing import NamedTuple

from lodestar.corpus import Corpus, batches_of
from lodestar.corpus.progress import Progress
from lodestar.tokenizer import Tokenizer

_SAMPLE_CHARACTERS = 2**20


class Usage(NamedTuple):
    """Counts by id, and the first documents, for trying the result on."""

    counts: Counter[int]
    sample: list[str]


def measure(tokenizer: Tokenizer, corpus: Corpus, field: str, progress: Progress) -> Usage:
    """Read the corpus once. A line counts with its line end and without, as it may be met."""
    import numpy as np

    usage, room = Usage(Counter(), []), _SAMPLE_CHARACTERS
    batches = batches_of(corpus, field=field, progress=lambda *done: progress("reading", *done))
    for batch in batches:
        texts = list(batch.documents(keep_ends=True))
        texts += [text[:-1] for text in texts if text.endswith("\n")]
        ids, counts = np.unique(
            tokenizer.encode_flat(texts, add_special_tokens=False)[0], return_counts=True
        )
        usage.counts.update(dict(zip(ids.tolist(), counts.tolist(), strict=True)))
        for text in texts if room else ():
            if len(text) <= room:
                usage.sample.append(text)
                room -= len(text)
    if not usage.counts:
        raise ValueError("the corpus is empty: it holds no text to prune to")
    return usage
