"""A small corpus of our own making, and the oracle's trainers to compare with."""

import random
from functools import cache

_SCRIPTS = (
    ("th st r l m n p k d s", "a e i o u ou", " "),
    ("п р ст к м н в д", "а е и о у я", " "),
    ("क र म न त स", "ा ि ी ु े", " "),
    ("山 川 日 月 火 水 木 金 人 大", "子 中 上 下 国 的", ""),
)


def _below(generator, bound):
    """Only `random()` is promised to repeat across versions of Python."""
    return int(generator.random() * bound)


@cache
def lines(count=600, seed=0):
    """Lines in four scripts, one without spaces, whose words follow a long-tailed law."""
    generator, lexicons = random.Random(7), []
    for onsets, vowels, space in _SCRIPTS:
        syllables = [onset + vowel for onset in onsets.split() for vowel in vowels.split()]
        words = [
            "".join(syllables[_below(generator, len(syllables))] for _ in range(1 + at % 3))
            for at in range(500)
        ]
        lexicons.append((words, space))
    generator.seed(seed)
    made = []
    for at in range(count):
        words, space = lexicons[max(0, at % 6 - 2)]
        chosen = [words[_below(generator, _below(generator, 500) + 1)] for _ in range(5 + at % 9)]
        made.append(space.join(chosen) + (".", "!", f", {at % 97}.", "  (aaa)")[at % 4] + "\n")
    return tuple(made)


def texts(count=600):
    """The lines as a trainer takes them."""
    return list(lines(count))


def oracle_bpe(corpus, vocab_size, pre_tokenizer=None, **options):
    """The oracle's BPE, trained on a file or on texts; byte-level unless told otherwise."""
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer or pre_tokenizers.ByteLevel(add_prefix_space=False)
    if pre_tokenizer is None:
        options["initial_alphabet"] = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=vocab_size, show_progress=False, **options)
    if isinstance(corpus, list):
        tokenizer.train_from_iterator(corpus, trainer)
    else:
        tokenizer.train([str(corpus)], trainer)
    return tokenizer


def model_digest(document):
    """A hash of the tokens in the order of their ids, and of the merges in order."""
    import hashlib
    import json

    model = json.loads(document)["model"]
    content = [sorted(model["vocab"], key=model["vocab"].get), model["merges"]]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
