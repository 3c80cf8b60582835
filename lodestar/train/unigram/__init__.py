"""The Unigram trainer: EM over a pool of substrings, which shrinks by the tokens each one saves."""

import math
from typing import Any

from lodestar.reference.decoders import READ_AS_BYTES
from lodestar.spec.models import BYTE_TOKENS, Unigram
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import whole_number
from lodestar.train.bpe import unit_spelling
from lodestar.train.options import MIN_FREQUENCY, VOCAB_SIZE, count, options_of, size
from lodestar.train.training import WITHOUT_BYTES, Input, TrainingRun, check_room
from lodestar.unicode.byte_alphabet import ALPHABET

SEEDS_PER_TOKEN = 8
MAX_PIECE_LENGTH = 64


def unigram(
    corpus: Input,
    /,
    *,
    vocab_size: int = VOCAB_SIZE,
    min_frequency: int = MIN_FREQUENCY,
    max_piece_length: int = 16,
    shrinking_factor: float = 0.75,
    n_sub_iterations: int = 2,
    seed_size: int | None = None,
    **options: Any,
) -> Tokenizer:
    """Train Unigram, by default on words with their spaces, and with bytes for unseen characters.

    `corpus` is paths, an iterable of strings, or `WordCounts`. docs/training.md has the options.
    """

    from lodestar.train.unigram.lattice import Shrinker, lattice_of  # It imports numpy.

    size(vocab_size)
    count(min_frequency, "min_frequency")
    count(n_sub_iterations, "n_sub_iterations", least=1)
    whole_number(max_piece_length, "max_piece_length", least=1, most=MAX_PIECE_LENGTH)
    seeds = SEEDS_PER_TOKEN * vocab_size if seed_size is None else count(seed_size, "seed_size")
    if not 0 < shrinking_factor < 1:
        raise ValueError(f"shrinking_factor is {shrinking_factor}; it must be between 0 and 1")
    run = TrainingRun("unigram", corpus, options_of("unigram", options))
    layout = run.layout()
    counts = run.words(layout.counting)
    spell, reserved = unit_spelling(counts), layout.reserved
    seen = {spell(form >> 2) for form in counts.table.form_counts(counts.byte_level)}
    byte_tokens = BYTE_TOKENS if layout.byte_fallback else ()
    alphabet = seen.union(ALPHABET if layout.all_bytes else "", *byte_tokens).difference(reserved)
    check_room(vocab_size, len(reserved) + len(alphabet), WITHOUT_BYTES * layout.byte_fallback)

    run.options.progress("seeding", 0, None)
    lattice = lattice_of(counts, max_piece_length, min_frequency, seeds)
    del counts
    shrinker = Shrinker(lattice, len(seen), n_sub_iterations, run.options)

    def text_of(piece: int) -> str:
        return "".join(map(spell, lattice.units(piece)))

    # A piece that spells a special token or a byte would be read as that. Few do, so they are
    # found late.
    target = vocab_size - len(reserved) - len(alphabet) + len(seen)
    taken = {*reserved, *(READ_AS_BYTES if layout.byte_fallback else ())}
    shrinker.shrink(target + len(reserved), shrinking_factor)
    shrinker.drop([at for at in range(len(seen), len(lattice)) if text_of(at) in taken])
    shrinker.shrink(target, shrinking_factor)

    uses = dict.fromkeys(alphabet, 0.0) | {text_of(at): n for at, n in enumerate(shrinker.uses)}
    learned = _scores({piece: n for piece, n in uses.items() if piece not in taken})
    # A byte's token scores below its own six characters, so that a text's "<0x41>" stays text.
    lowest = 6 * min(learned.values(), default=0.0) - 1
    scores = dict.fromkeys(reserved, 0.0) | dict.fromkeys(byte_tokens, lowest) | learned
    unk_id = reserved.index(layout.unk_token or "")
    model = Unigram(tuple(scores), tuple(scores.values()), unk_id, layout.byte_fallback)
    return run.finish(layout, model, vocab_size, alphabet=len(alphabet), rounds=shrinker.rounds)


def _scores(uses: dict[str, float]) -> dict[str, float]:
    """Log-probabilities, best first, flattened as in training.

    They are multiples of 2**-12, which JSON and 32-bit floats both hold exactly.
    """
    weights = {piece: math.sqrt(math.sqrt(max(n, 0.5))) for piece, n in uses.items()}
    total = math.fsum(weights.values())
    ranked = sorted(weights, key=lambda piece: (-weights[piece], piece))
    return {piece: round(math.log(weights[piece] / total) * 4096) / 4096 for piece in ranked}
