"""`lodestar train`: a subcommand for each trainer, and one that only counts words."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Annotated

from lodestar.cli.options import option
from lodestar.cli.progress import bars
from lodestar.cli.ray_option import cluster_at
from lodestar.cli.train_grapheme import grapheme
from lodestar.cli.train_mdl import mdl
from lodestar.cli.train_options import Job, MinFrequency, Pipeline, VocabSize

HELP = "Train a vocabulary on a corpus."

MaxTokenLength = Annotated[
    int | None,
    option("--max-token-length", metavar="N", help="Tokens are shorter than this many symbols."),
]
Criterion = Annotated[
    str, option("--criterion", metavar="NAME", help="Merge by frequency or by likelihood.")
]
LimitAlphabet = Annotated[
    int | None, option("--limit-alphabet", metavar="N", help="Keep the N commonest characters.")
]
InitialAlphabet = Annotated[
    str, option("--initial-alphabet", metavar="CHARS", help="Keep these characters, seen or not.")
]
_PREFIX = option("--continuing-subword-prefix", metavar="TEXT", help="Marks a word's later pieces.")


@dataclass(frozen=True)
class Merging:
    """How BPE and WordPiece learn their merges."""

    vocab_size: VocabSize = 32_000
    min_frequency: MinFrequency = 2
    max_token_length: MaxTokenLength = None
    criterion: Criterion = "frequency"
    limit_alphabet: LimitAlphabet = None
    initial_alphabet: InitialAlphabet = ""


def bpe(
    merging: Merging,
    job: Job,
    pipeline: Pipeline,
    prefix: Annotated[str | None, _PREFIX] = None,
    suffix: Annotated[
        str | None,
        option("--end-of-word-suffix", metavar="TEXT", help="Marks a word's last piece."),
    ] = None,
) -> None:
    """Train BPE, byte-level by default, into a .json or .tiktoken file."""
    from lodestar import train

    job.train(
        train.bpe,
        **asdict(merging),
        continuing_subword_prefix=prefix,
        end_of_word_suffix=suffix,
        **pipeline.keywords(job.output),
    )


def wordpiece(
    merging: Merging,
    job: Job,
    pipeline: Pipeline,
    prefix: Annotated[str, _PREFIX] = "##",
    prune: Annotated[
        bool, option("--prune", help="Learn twice as many pieces, and keep those that fire most.")
    ] = False,
) -> None:
    """Train WordPiece into a .json or vocab.txt file."""
    from lodestar import train

    job.train(
        train.wordpiece,
        **asdict(merging),
        continuing_subword_prefix=prefix,
        prune=prune,
        **pipeline.keywords(job.output),
    )


def unigram(
    job: Job,
    pipeline: Pipeline,
    vocab_size: VocabSize = 32_000,
    min_frequency: MinFrequency = 2,
    max_piece_length: Annotated[
        int, option("--max-piece-length", metavar="N", help="The longest piece, in characters.")
    ] = 16,
    seed_size: Annotated[
        int | None, option("--seed-size", metavar="N", help="Candidates; 8 per token by default.")
    ] = None,
    shrinking_factor: Annotated[
        float, option("--shrinking-factor", metavar="X", help="The share that a round keeps.")
    ] = 0.75,
    n_sub_iterations: Annotated[
        int, option("--n-sub-iterations", metavar="N", help="EM passes in a round.")
    ] = 2,
) -> None:
    """Train Unigram into a .json or .spm file."""
    from lodestar import train

    job.train(
        train.unigram,
        vocab_size=vocab_size,
        min_frequency=min_frequency,
        max_piece_length=max_piece_length,
        seed_size=seed_size,
        shrinking_factor=shrinking_factor,
        n_sub_iterations=n_sub_iterations,
        **pipeline.keywords(job.output),
    )


def count(
    job: Job,
    pipeline: Pipeline,
    trainer: Annotated[
        str, option("--for", metavar="TRAINER", help="Whose default splitting to use.")
    ] = "bpe",
) -> None:
    """Count words into a .counts file, which serves as a corpus, alone or with others."""
    from lodestar import train

    if job.output.suffix.lower() != ".counts":
        raise ValueError(f"{job.output}: the name of saved word counts must end in .counts")
    job.check_output()
    options = job.keywords | pipeline.keywords(job.output)
    with cluster_at(job.ray) as cluster, bars() as progress:
        options |= {"cluster": cluster, "progress": progress}
        counts = train.count_words(job.corpus, trainer=trainer, **options)
    counts.save(job.output, overwrite=job.overwrite)
    sizes = {"distinct_words": len(counts), "memory_bytes": counts.memory_bytes}
    job.report({"words": counts.occurrences} | sizes)


SUBCOMMANDS: dict[str, Callable[..., None]] = {
    "bpe": bpe,
    "wordpiece": wordpiece,
    "unigram": unigram,
    "mdl": mdl,
    "grapheme": grapheme,
    "count": count,
}
