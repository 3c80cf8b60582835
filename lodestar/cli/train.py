"""`lodestar train`: a subcommand for each trainer, and one that only counts words."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from lodestar import train
from lodestar._util.files import staged
from lodestar.cli import plots
from lodestar.cli.options import option, utf8_argument
from lodestar.cli.train_options import (
    Job,
    MinFrequency,
    PipelineOptions,
    Specials,
    SpecialTokens,
    VocabSize,
)
from lodestar.train.grapheme.sinhala import Dropped

HELP = "Train a vocabulary on a corpus."

# A command's defaults are its function's.
_BPE, _WORDPIECE, _UNIGRAM, _MDL, _GRAPHEME, _COUNT = (
    function.__kwdefaults__ or {}
    for function in (
        train.bpe,
        train.wordpiece,
        train.unigram,
        train.mdl,
        train.grapheme,
        train.count_words,
    )
)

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

    vocab_size: VocabSize = _BPE["vocab_size"]
    min_frequency: MinFrequency = _BPE["min_frequency"]
    max_token_length: MaxTokenLength = None
    criterion: Criterion = _BPE["criterion"]
    limit_alphabet: LimitAlphabet = None
    initial_alphabet: InitialAlphabet = ""

    @property
    def keywords(self) -> dict[str, Any]:
        return asdict(self) | {"initial_alphabet": tuple(utf8_argument(self.initial_alphabet))}


def bpe(
    merging: Merging,
    job: Job,
    specials: SpecialTokens,
    pipeline: PipelineOptions,
    prefix: Annotated[str | None, _PREFIX] = None,
    suffix: Annotated[
        str | None,
        option("--end-of-word-suffix", metavar="TEXT", help="Marks a word's last piece."),
    ] = None,
    superwords: Annotated[
        float,
        option(
            "--superwords",
            metavar="SHARE",
            help="Spend this share of the vocabulary, such as 0.2, on tokens of 2 to 4 words.",
        ),
    ] = _BPE["superwords"],
) -> None:
    """Train BPE, byte-level by default, into a folder, or a .json or .tiktoken file."""
    job.train(
        train.bpe,
        **merging.keywords,
        continuing_subword_prefix=prefix,
        end_of_word_suffix=suffix,
        superwords=superwords,
        special_tokens=specials.listed,
        **pipeline.keywords(job.output),
    )


def wordpiece(
    merging: Merging,
    job: Job,
    specials: SpecialTokens,
    pipeline: PipelineOptions,
    prefix: Annotated[str, _PREFIX] = _WORDPIECE["continuing_subword_prefix"],
    prune: Annotated[
        bool, option("--prune", help="Learn twice as many pieces, and keep those that fire most.")
    ] = False,
) -> None:
    """Train WordPiece into a folder, or a .json or vocab.txt file."""
    job.train(
        train.wordpiece,
        **merging.keywords,
        continuing_subword_prefix=prefix,
        prune=prune,
        special_tokens=specials.listed,
        **pipeline.keywords(job.output),
    )


def unigram(
    job: Job,
    specials: SpecialTokens,
    pipeline: PipelineOptions,
    vocab_size: VocabSize = _UNIGRAM["vocab_size"],
    min_frequency: MinFrequency = _UNIGRAM["min_frequency"],
    max_piece_length: Annotated[
        int, option("--max-piece-length", metavar="N", help="The longest piece, in characters.")
    ] = _UNIGRAM["max_piece_length"],
    seed_size: Annotated[
        int | None, option("--seed-size", metavar="N", help="Candidates; 8 per token by default.")
    ] = None,
    shrinking_factor: Annotated[
        float, option("--shrinking-factor", metavar="X", help="The share that a round keeps.")
    ] = _UNIGRAM["shrinking_factor"],
    n_sub_iterations: Annotated[
        int, option("--n-sub-iterations", metavar="N", help="EM passes in a round.")
    ] = _UNIGRAM["n_sub_iterations"],
) -> None:
    """Train Unigram into a folder, or a .json or .spm file."""
    job.train(
        train.unigram,
        vocab_size=vocab_size,
        min_frequency=min_frequency,
        max_piece_length=max_piece_length,
        seed_size=seed_size,
        shrinking_factor=shrinking_factor,
        n_sub_iterations=n_sub_iterations,
        special_tokens=specials.listed,
        **pipeline.keywords(job.output),
    )


def mdl(
    job: Job,
    specials: SpecialTokens,
    max_token_length: Annotated[
        int, option("--max-token-length", metavar="N", help="In characters; 0 for no limit.")
    ] = _MDL["max_token_length"],
    candidates: Annotated[
        int, option("--candidates", metavar="N", help="How many merges each step weighs exactly.")
    ] = _MDL["candidates"],
    max_merges: Annotated[
        int, option("--max-merges", metavar="N", help="Stop here at the latest.")
    ] = _MDL["max_merges"],
    criterion: Annotated[
        str,
        option("--criterion", metavar="NAME", help="Describe each document, or the whole corpus."),
    ] = _MDL["criterion"],
    lowercase: Annotated[bool, option("--lowercase", help="Lowercase all text.")] = False,
    strip: Annotated[bool, option("--strip", help="Drop white space around each text.")] = False,
    pad_token: Annotated[
        str | None, option("--pad-token", metavar="TOKEN", help="A special token with id 0.")
    ] = None,
    unk_token: Annotated[
        str | None, option("--unk-token", metavar="TOKEN", help="Use this in place of bytes.")
    ] = None,
    plot: Annotated[
        Path | None, option("--plot", metavar="FILE", help="Draw code length against merges.")
    ] = None,
) -> None:
    """Train BPE with no size to choose: merge while that shortens the corpus's description."""
    job.check_json_output()
    if plot:
        plots.check(plot, job.overwrite)
    stats = job.train(
        train.mdl,
        max_token_length=max_token_length or None,
        candidates=candidates,
        max_merges=max_merges,
        criterion=criterion,
        lowercase=lowercase,
        strip=strip,
        pad_token=pad_token and utf8_argument(pad_token),
        unk_token=unk_token and utf8_argument(unk_token),
        special_tokens=specials.listed,
    )
    if plot:
        plots.draw_code_lengths(stats["code_lengths"], stats["characters"], plot, job.overwrite)


def grapheme(
    job: Job,
    script: Annotated[
        str | None,
        option(
            "--script",
            metavar="NAME",
            help="sinhala, tamil, devanagari or malayalam; by default the commonest in the corpus.",
        ),
    ] = None,
    vocab_size: VocabSize = _GRAPHEME["vocab_size"],
    min_frequency: MinFrequency = _GRAPHEME["min_frequency"],
    pre_tokenizer: Annotated[
        str, option("--pre-tokenizer", metavar="NAME", help="grapheme, gpt2 or whitespace.")
    ] = _GRAPHEME["pre_tokenizer"],
    special: Specials = None,
    guarantee: Annotated[
        list[str] | None,
        option("--guarantee", metavar="SYMBOL", help="Keep this, seen or not. Repeatable."),
    ] = None,
    normalize: Annotated[
        bool | None,
        option("--normalize/--no-normalize", help="Apply NFC. On with --akuru or --clean."),
    ] = None,
    touching_letters: Annotated[
        bool | None,
        option(
            "--touching-letters/--no-touching-letters",
            help="Keep Sinhala touching letters whole. On, except with --akuru.",
        ),
    ] = None,
    chillus: Annotated[
        bool, option("--chillus", help="Rewrite Malayalam's old spelling of chillus.")
    ] = False,
    clean: Annotated[
        bool, option("--clean", help="Repair or drop lines that break SLS 1134:2011.")
    ] = False,
    min_length: Annotated[
        int, option("--min-length", metavar="N", help="--clean drops shorter lines.")
    ] = _GRAPHEME["min_length"],
    dropped: Annotated[
        Path | None, option("--dropped", metavar="FILE", help="List what --clean drops, as JSONL.")
    ] = None,
    byte_fallback: Annotated[
        bool | None,
        option(
            "--byte-fallback/--no-byte-fallback",
            help="Spell unseen code points in bytes. On, except with --akuru.",
        ),
    ] = None,
    akuru: Annotated[bool, option("--akuru", help="Write akuru-token's JSON.")] = False,
    unk_fallback: Annotated[
        bool,
        option("--unk-fallback/--no-unk-fallback", help="Spell unseen syllables in code points."),
    ] = _GRAPHEME["unk_fallback"],
    add_bos: Annotated[bool, option("--add-bos", help="Put <bos> before each text.")] = False,
    add_eos: Annotated[bool, option("--add-eos", help="Put <eos> after each text.")] = False,
) -> None:
    """Train BPE that keeps the syllables of Sinhala, Tamil, Devanagari or Malayalam whole."""
    job.check_json_output()
    if akuru and job.writes_folder:
        raise ValueError(
            f"{job.output}: transformers cannot load akuru-token's kind. Name a .json file"
        )
    if dropped and not clean:
        raise ValueError("--dropped lists what the line filter drops. Add --clean")
    with _listing(dropped, job) as on_drop:
        job.train(
            train.grapheme,
            script=script,
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            pre_tokenizer=pre_tokenizer,
            special_tokens=tuple(map(utf8_argument, special or ())),
            guaranteed_tokens=tuple(map(utf8_argument, guarantee or ())),
            normalize=normalize,
            touching_letters=touching_letters,
            chillus=chillus,
            clean=clean,
            min_length=min_length,
            on_drop=on_drop,
            byte_fallback=byte_fallback,
            akuru=akuru,
            unk_fallback=unk_fallback,
            add_bos=add_bos,
            add_eos=add_eos,
        )


@contextmanager
def _listing(path: Path | None, job: Job) -> Iterator[Callable[[Dropped], object] | None]:
    """What writes each dropped line to `path`, which appears only if training succeeds."""
    if path is None:
        yield None
        return
    if job.reads(path) or path.expanduser().resolve() == job.output.expanduser().resolve():
        raise ValueError(f"{path} is the output or part of the corpus. Choose another --dropped")
    with staged(path, overwrite=job.overwrite) as scratch, scratch.open("w", encoding="utf-8") as f:
        yield lambda line: print(json.dumps(line._asdict(), ensure_ascii=False), file=f)


def count(
    job: Job,
    specials: SpecialTokens,
    pipeline: PipelineOptions,
    trainer: Annotated[
        str, option("--for", metavar="TRAINER", help="bpe, superwords, wordpiece or unigram.")
    ] = _COUNT["trainer"],
) -> None:
    """Count words into a .counts file, which serves as a corpus, alone or with others."""
    if job.output.suffix.lower() != ".counts":
        raise ValueError(f"{job.output}: the name of saved word counts must end in .counts")
    job.check_output()
    options = pipeline.keywords(job.output) | {"special_tokens": specials.listed}
    counts = job.run(train.count_words, trainer=trainer, **options)
    counts.save(job.output, overwrite=job.overwrite)
    sizes = {"distinct_words": len(counts), "memory_bytes": counts.memory_bytes}
    sources = {"sources": counts.sources} if counts.sources else {}
    job.report({"words": counts.occurrences, **sizes, **sources})


SUBCOMMANDS: dict[str, Callable[..., None]] = {
    "bpe": bpe,
    "wordpiece": wordpiece,
    "unigram": unigram,
    "mdl": mdl,
    "grapheme": grapheme,
    "count": count,
}
