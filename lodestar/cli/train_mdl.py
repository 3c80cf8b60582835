"""`lodestar train mdl`, and its plot of code length against merges."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from lodestar.cli import plots
from lodestar.cli.options import option, utf8_argument
from lodestar.cli.progress import bars
from lodestar.cli.train_options import Job, Specials


def mdl(
    job: Job,
    max_token_length: Annotated[
        int, option("--max-token-length", metavar="N", help="In characters; 0 for no limit.")
    ] = 25,
    candidates: Annotated[
        int, option("--candidates", metavar="N", help="How many merges each step weighs exactly.")
    ] = 12,
    max_merges: Annotated[
        int, option("--max-merges", metavar="N", help="Stop here at the latest.")
    ] = 100_000,
    criterion: Annotated[
        str,
        option("--criterion", metavar="NAME", help="Describe each document, or the whole corpus."),
    ] = "document",
    documents: Annotated[
        str, option("--documents", metavar="NAME", help="What plain text holds: lines or files.")
    ] = "lines",
    lowercase: Annotated[bool, option("--lowercase", help="Lowercase all text.")] = False,
    strip: Annotated[bool, option("--strip", help="Drop white space around each text.")] = False,
    pad_token: Annotated[
        str | None, option("--pad-token", metavar="TOKEN", help="A special token with id 0.")
    ] = None,
    unk_token: Annotated[
        str | None, option("--unk-token", metavar="TOKEN", help="Use this in place of bytes.")
    ] = None,
    special: Specials = None,
    plot: Annotated[
        Path | None, option("--plot", metavar="FILE", help="Draw code length against merges.")
    ] = None,
) -> None:
    """Train BPE with no size to choose: merge while that shortens the corpus's description."""
    from lodestar import train

    job.check_json_output()
    if plot:
        plots.check(plot, job.overwrite)
    with bars() as progress:
        tokenizer = train.mdl(
            job.corpus,
            max_token_length=max_token_length or None,
            candidates=candidates,
            max_merges=max_merges,
            criterion=criterion,
            documents=documents,
            lowercase=lowercase,
            strip=strip,
            pad_token=pad_token and utf8_argument(pad_token),
            unk_token=unk_token and utf8_argument(unk_token),
            special_tokens=[utf8_argument(token) for token in special or ()],
            progress=progress,
            **job.keywords,
        )
    tokenizer.save(job.output, overwrite=job.overwrite)
    stats = dict(tokenizer.training_stats)
    if plot:
        _draw(stats["code_lengths"], stats["characters"], plot, job.overwrite)
    if not job.as_json:
        del stats["code_lengths"]
    job.report(stats)


def _draw(lengths: Sequence[float], characters: int, path: Path, overwrite: bool) -> None:
    figure = plots.new_figure(7, 4.2)
    axes = figure.subplots()
    merges = len(lengths) - 1
    axes.plot(lengths, marker="o", markevery=[merges])
    axes.set(xlabel="Merges", ylabel="Code length, nats")
    axes.set_title(f"{merges:,} merges on {characters:,} characters")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    plots.save(figure, path, overwrite)
