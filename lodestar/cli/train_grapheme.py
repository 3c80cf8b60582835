"""`lodestar train grapheme`."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from lodestar._util.files import staged
from lodestar.cli.options import option, utf8_argument
from lodestar.cli.train_options import Job, MinFrequency, Specials, VocabSize

if TYPE_CHECKING:
    from lodestar.train.grapheme.sinhala import Dropped


def grapheme(
    job: Job,
    script: Annotated[
        str, option("--script", metavar="NAME", help="sinhala, tamil, devanagari or malayalam.")
    ] = "sinhala",
    vocab_size: VocabSize = 32_000,
    min_frequency: MinFrequency = 2,
    pre_tokenizer: Annotated[
        str, option("--pre-tokenizer", metavar="NAME", help="grapheme, gpt2 or whitespace.")
    ] = "grapheme",
    special: Specials = None,
    guarantee: Annotated[
        list[str] | None,
        option("--guarantee", metavar="SYMBOL", help="Keep this, seen or not. Repeatable."),
    ] = None,
    normalize: Annotated[bool, option("--normalize/--no-normalize", help="Apply NFC.")] = True,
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
    ] = 10,
    dropped: Annotated[
        Path | None, option("--dropped", metavar="FILE", help="List what --clean drops, as JSONL.")
    ] = None,
    byte_fallback: Annotated[
        bool, option("--byte-fallback", help="Spell unseen code points in bytes.")
    ] = False,
    akuru: Annotated[bool, option("--akuru", help="Write akuru-token's JSON.")] = False,
    unk_fallback: Annotated[
        bool,
        option("--unk-fallback/--no-unk-fallback", help="Spell unseen syllables in code points."),
    ] = True,
    add_bos: Annotated[bool, option("--add-bos", help="Put <bos> before each text.")] = False,
    add_eos: Annotated[bool, option("--add-eos", help="Put <eos> after each text.")] = False,
) -> None:
    """Train BPE that keeps the syllables of Sinhala, Tamil, Devanagari or Malayalam whole."""
    from lodestar import train

    job.check_json_output()
    if dropped and not clean:
        raise ValueError("--dropped lists what the line filter drops. Add --clean")
    with _listing(dropped, job) as on_drop:
        job.train(
            train.grapheme,
            script=script,
            vocab_size=vocab_size,
            min_frequency=min_frequency,
            pre_tokenizer=pre_tokenizer,
            special_tokens=[utf8_argument(token) for token in special or ()],
            guaranteed_tokens=[utf8_argument(token) for token in guarantee or ()],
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
def _listing(path: Path | None, job: Job) -> Iterator["Callable[[Dropped], object] | None"]:
    """What writes each dropped line to `path`, which appears only if training succeeds."""
    if path is None:
        yield None
        return
    if path.expanduser().resolve() in [f.expanduser().resolve() for f in (job.output, *job.corpus)]:
        raise ValueError(f"{path} is the output or part of the corpus. Choose another --dropped")
    with staged(path, overwrite=job.overwrite) as scratch, scratch.open("w", encoding="utf-8") as f:
        yield lambda line: print(json.dumps(line._asdict(), ensure_ascii=False), file=f)
