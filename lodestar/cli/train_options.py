"""The options that the `train` commands share, and the way each of them runs."""

import dataclasses
import json
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

from lodestar._util.files import check_free
from lodestar.checkpoint.roles import END_OF_TEXT, token_for
from lodestar.checkpoint.saving import check_target, save_pretrained
from lodestar.cli.options import (
    CorpusFiles,
    Documents,
    Engine,
    Field,
    Format,
    Json,
    Loader,
    Overwrite,
    Ray,
    SkipBad,
    Temperature,
    Threads,
    Weight,
    cluster_at,
    option,
    utf8_argument,
    weights_of,
)
from lodestar.cli.output import bars, say_json, say_table
from lodestar.formats.saving import contents, outputs
from lodestar.formats.table import EXTENSIONS, WRITTEN, WRITTEN_EXTENSIONS
from lodestar.formats.tokenizer_json.migration import in_version
from lodestar.tokenizer import Tokenizer
from lodestar.train.counts import SUFFIX
from lodestar.train.options import Component, TrainerOptions
from lodestar.train.training import warn

Result = TypeVar("Result")

VocabSize = Annotated[
    int, option("-n", "--vocab-size", metavar="N", help="How many tokens, special ones included.")
]
MinFrequency = Annotated[
    int, option("--min-frequency", metavar="N", help="Learn no token that is rarer than this.")
]
Specials = Annotated[
    list[str] | None,
    option("-s", "--special", metavar="TOKEN", help="A special token. Repeatable."),
]


@dataclasses.dataclass(frozen=True)
class Job:
    """What every trainer's command reads and writes."""

    corpus: CorpusFiles
    output: Annotated[
        Path,
        option(
            "-o", "--output", metavar="PATH", help="A folder, or a file in its extension's format."
        ),
    ]
    documents: Documents = TrainerOptions.documents
    field: Field = None
    format: Format = None
    skip_bad: SkipBad = False
    weight: Weight = None
    temperature: Temperature = None
    threads: Threads = None
    ray: Ray = None
    engine: Annotated[Engine, option("--engine", help="What trains.")] = Engine.auto
    overwrite: Overwrite = False
    as_json: Json = False

    @property
    def writes_folder(self) -> bool:
        """Whether the output is a checkpoint folder: it is one, or has no format's extension."""
        is_format = self.output.suffix.lower() in (*EXTENSIONS, *WRITTEN_EXTENSIONS, SUFFIX)
        return self.output.expanduser().is_dir() or not is_format

    def reads(self, path: Path) -> bool:
        """Whether this is a file or folder that was named as the corpus."""
        return path.expanduser().resolve() in (Path(s).expanduser().resolve() for s in self.corpus)

    def check_output(self) -> None:
        """Refuse an output that could not be written, or that is part of the corpus."""
        if self.writes_folder:
            check_target(self.output, overwrite=self.overwrite)
        else:
            check_free(self.output, overwrite=self.overwrite)
        target = self.output.expanduser().resolve()
        if self.reads(target):
            raise ValueError(f"{self.output} is part of the corpus. Choose another output")
        folder = target if target.is_dir() else next(filter(Path.exists, target.parents))
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.output)) from None

    def check_json_output(self) -> None:
        """`check_output`, for a trainer whose result no list of pieces can hold."""
        self.check_output()
        if self._writes_piece_list():
            raise ValueError(
                f"{self.output}: only a folder or a .json file can hold this tokenizer"
            )

    def _writes_piece_list(self) -> bool:
        return not self.writes_folder and len(outputs(self.output, overwrite=self.overwrite)) > 1

    def run(self, function: Callable[..., Result], /, **arguments: Any) -> Result:
        """Call a function of the corpus with the options that say how to read it."""
        names = ("documents", "field", "format", "skip_bad", "temperature", "threads")
        reading = {name: getattr(self, name) for name in names}
        reading |= {"weights": weights_of(self.weight), "engine": self.engine.value}
        with cluster_at(self.ray) as cluster, bars() as progress:
            return function(self.corpus, cluster=cluster, progress=progress, **reading, **arguments)

    def train(self, trainer: Callable[..., Tokenizer], /, **arguments: Any) -> dict[str, Any]:
        """Check the output, then train, save and report. Returns the statistics."""
        self.check_output()
        if self._writes_piece_list():
            self._rehearse(trainer, arguments)
        if self.writes_folder and (like := arguments.get("like")):
            in_version(like.spec, "1.0")  # What a folder cannot hold fails now.
        tokenizer = self.run(trainer, **arguments)
        if self.writes_folder:
            # It is for transformers, and a new vocabulary has no ids that version 1.0 must keep.
            spec = in_version(tokenizer.spec, "1.0")
            save_pretrained(spec, self.output, self.overwrite, tokenizer.side_files)
        else:
            tokenizer.save(self.output, overwrite=self.overwrite)
        if self.writes_folder and arguments.get("special_tokens") and not _has_an_end(tokenizer):
            warn(
                "no special token is named as the end of a text, so the folder has no eos_token. "
                f"Add -s '{END_OF_TEXT}', or name one as eos_token in its tokenizer_config.json."
            )
        stats: dict[str, Any] = tokenizer.training_stats
        self.report(stats)
        return stats

    def _rehearse(self, trainer: Callable[..., Tokenizer], arguments: dict[str, Any]) -> None:
        """Write a tokenizer trained on one word, so that a format that cannot hold it fails now."""
        unfloored = {key: value for key, value in arguments.items() if key != "min_word_frequency"}
        with warnings.catch_warnings(action="ignore"):
            contents(trainer(iter(["a"]), engine=self.engine.value, **unfloored).spec, self.output)

    def report(self, stats: dict[str, Any]) -> None:
        if self.as_json:
            say_json(stats)
            return
        figures = {key: value for key, value in stats.items() if not isinstance(value, list)}
        rows = [(key, f"{n:,}" if isinstance(n, int) else n) for key, n in figures.items()]
        say_table([*rows, ("output", self.output)])
        if sources := stats.get("sources"):
            print()
            say_table([("source", "bytes", "times", "share"), *map(_source_row, sources)])


def _source_row(source: dict[str, Any]) -> list[str]:
    figures = "{bytes:,} {times:.4g} {share:.2%}".format_map(source)
    return [source["source"], *figures.split()]


def _has_an_end(tokenizer: Tokenizer) -> bool:
    spec, side_files = tokenizer.spec, tokenizer.side_files
    return bool(token_for(spec, "eos", side_files) or token_for(spec, "sep", side_files))


@dataclasses.dataclass(frozen=True)
class SpecialTokens:
    """The tokens that take the place of a trainer's customary ones."""

    special: Specials = None
    no_special: Annotated[
        bool, option("--no-special", help="Leave out the customary special tokens.")
    ] = False

    @property
    def listed(self) -> list[str] | None:
        if self.special or self.no_special:
            return [utf8_argument(token) for token in self.special or ()]
        return None


@dataclasses.dataclass(frozen=True)
class PipelineOptions:
    """How BPE, WordPiece and Unigram cut their text."""

    unk_token: Annotated[
        str | None, option("--unk-token", metavar="TOKEN", help="The unknown token.")
    ] = None
    normalizer: Annotated[
        list[str] | None,
        option(
            "--normalizer",
            metavar="NAME_OR_JSON",
            help="nfc, nfd, nfkc, nfkd, lowercase, strip-accents or bert. Repeatable.",
        ),
    ] = None
    pre_tokenizer: Annotated[
        str | None,
        option(
            "--pre-tokenizer",
            metavar="NAME_OR_JSON",
            help="byte-level (GPT-2's), whitespace (WordPiece's default; splits off punctuation), "
            "spaces, metaspace, pattern or none.",
        ),
    ] = None
    pattern: Annotated[
        str | None,
        option("--pattern", metavar="NAME_OR_REGEX", help="What a word matches. For BPE, o200k."),
    ] = None
    metaspace: Annotated[
        bool | None,
        option("--metaspace/--no-metaspace", help="Put ▁ before each word."),
    ] = None
    seeding: Annotated[
        str | None, option("--seeding", metavar="NAME", help="The alphabet: bytes or chars.")
    ] = None
    byte_fallback: Annotated[
        bool | None,
        option(
            "--byte-fallback/--no-byte-fallback",
            help="Spell unseen characters in bytes. On for Unigram.",
        ),
    ] = None
    min_word_frequency: Annotated[
        int, option("--min-word-frequency", metavar="N", help="Leave out rarer words.")
    ] = TrainerOptions.min_word_frequency
    like: Annotated[
        str | None,
        option("--like", metavar="MODEL", help="Take this one's pipeline and special tokens."),
    ] = None
    allow: Annotated[
        list[str] | None, option("--allow", metavar="RULE", help="Waive a rule for --like.")
    ] = None
    limit: Annotated[
        list[str] | None, option("--limit", metavar="NAME=N", help="Change a limit for --like.")
    ] = None
    revision: Annotated[
        str | None, option("--revision", metavar="REV", help="The revision of a --like hub id.")
    ] = None
    recipe: Annotated[
        Path | None, option("--recipe", metavar="FILE", help="The recipe of a --like piece list.")
    ] = None

    def keywords(self, output: Path) -> dict[str, Any]:
        """The options as a trainer takes them. A rank file can hold only an alphabet of bytes."""
        load = Loader(
            allow=self.allow, limit=self.limit, revision=self.revision, recipe=self.recipe
        )
        is_ranks = (
            output.suffix.lower() == WRITTEN["tiktoken"].extension
            and self.pre_tokenizer is not None
        )
        return {
            "unk_token": self.unk_token and utf8_argument(self.unk_token),
            "normalizer": tuple(_component("--normalizer", each) for each in self.normalizer or ()),
            "pre_tokenizer": self.pre_tokenizer
            and _component("--pre-tokenizer", self.pre_tokenizer),
            "pattern": self.pattern and utf8_argument(self.pattern),
            "metaspace": self.metaspace,
            "seeding": self.seeding or ("bytes" if is_ranks else None),
            "byte_fallback": self.byte_fallback,
            "min_word_frequency": self.min_word_frequency,
            "like": None if self.like is None else load(self.like),
        }


def _component(flag: str, argument: str) -> Component:
    """A name, or an object as in tokenizer.json."""
    if not argument.lstrip().startswith("{"):
        return argument
    try:
        block: dict[str, Any] = json.loads(utf8_argument(argument))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{flag} is neither a name nor valid JSON: {error}") from None
    return block
