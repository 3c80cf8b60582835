"""The options that the `train` commands share, and the way each of them runs."""

import dataclasses
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from lodestar._util.files import check_free
from lodestar.cli.options import (
    CorpusFiles,
    Engine,
    Field,
    Format,
    Json,
    Loader,
    Overwrite,
    SkipBad,
    Threads,
    option,
    utf8_argument,
)
from lodestar.cli.output import say_json, say_table
from lodestar.cli.progress import bars
from lodestar.cli.ray_option import Ray, cluster_at

if TYPE_CHECKING:
    from lodestar.tokenizer import Tokenizer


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
        Path, option("-o", "--output", metavar="FILE", help="Its extension chooses the format.")
    ]
    field: Field = "text"
    format: Format = None
    skip_bad: SkipBad = False
    threads: Threads = None
    ray: Ray = None
    engine: Annotated[Engine, option("--engine", help="What trains.")] = Engine.auto
    overwrite: Overwrite = False
    as_json: Json = False

    @property
    def keywords(self) -> dict[str, Any]:
        """The reading options, as a trainer takes them."""
        names = ("field", "format", "skip_bad", "threads")
        return {name: getattr(self, name) for name in names} | {"engine": self.engine.value}

    def check_output(self) -> None:
        """Refuse an output that could not be written, or that is part of the corpus."""
        target = check_free(self.output, overwrite=self.overwrite).resolve()
        if target.is_dir():
            raise IsADirectoryError(f"{self.output} is a folder. Name a file, as in tokenizer.json")
        if any(target == source.expanduser().resolve() for source in self.corpus):
            raise ValueError(f"{self.output} is part of the corpus. Choose another output")
        folder = next(parent for parent in target.parents if parent.exists())
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.output)) from None

    def check_json_output(self) -> None:
        """`check_output`, for a trainer whose result no list of pieces can hold."""
        from lodestar.formats.saving import outputs

        self.check_output()
        if outputs(self.output, overwrite=self.overwrite)[1:]:
            raise ValueError(f"{self.output}: only a .json file can hold this trainer's tokenizer")

    def train(self, trainer: Callable[..., "Tokenizer"], **arguments: Any) -> None:
        """Check the output, then train, save and report."""
        from lodestar.formats.saving import outputs

        self.check_output()
        if outputs(self.output, overwrite=self.overwrite)[1:]:
            self._rehearse(trainer, arguments)
        with cluster_at(self.ray) as cluster, bars() as progress:
            options = self.keywords | {"cluster": cluster, "progress": progress}
            tokenizer = trainer(self.corpus, **options, **arguments)
        tokenizer.save(self.output, overwrite=self.overwrite)
        self.report(tokenizer.training_stats)

    def _rehearse(self, trainer: Callable[..., "Tokenizer"], arguments: dict[str, Any]) -> None:
        """Write a tokenizer trained on one word, so that a format that cannot hold it fails now."""
        from lodestar.formats.saving import contents

        unfloored = {key: value for key, value in arguments.items() if key != "min_word_frequency"}
        with warnings.catch_warnings(action="ignore"):
            contents(trainer(iter(["a"]), engine=self.engine.value, **unfloored).spec, self.output)

    def report(self, stats: dict[str, Any]) -> None:
        if self.as_json:
            say_json(stats)
            return
        rows = [(key, f"{n:,}" if isinstance(n, int) else n) for key, n in stats.items()]
        say_table([*rows, ("output", self.output)])


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """How BPE, WordPiece and Unigram cut their text, and their special tokens."""

    special: Specials = None
    unk_token: Annotated[
        str | None, option("--unk-token", metavar="TOKEN", help="The unknown token.")
    ] = None
    normalizer: Annotated[
        list[str] | None,
        option(
            "--normalizer",
            metavar="NAME",
            help="nfc, nfd, nfkc, nfkd, lowercase, strip-accents or bert. Repeatable.",
        ),
    ] = None
    pre_tokenizer: Annotated[
        str | None,
        option(
            "--pre-tokenizer",
            metavar="NAME",
            help="byte-level (BPE's default), whitespace (WordPiece's; splits off punctuation), "
            "spaces (Unigram's), metaspace (keeps all white space), pattern or none.",
        ),
    ] = None
    pattern: Annotated[
        str | None,
        option("--pattern", metavar="NAME_OR_REGEX", help="What a word matches, such as llama3."),
    ] = None
    metaspace: Annotated[
        bool | None,
        option("--metaspace/--no-metaspace", help="Put ▁ before each word. On for Unigram."),
    ] = None
    seeding: Annotated[
        str | None, option("--seeding", metavar="NAME", help="The alphabet: bytes or chars.")
    ] = None
    byte_fallback: Annotated[
        bool, option("--byte-fallback", help="Spell unknown characters in bytes, as Llama 2 does.")
    ] = False
    min_word_frequency: Annotated[
        int, option("--min-word-frequency", metavar="N", help="Leave out rarer words.")
    ] = 1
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
        is_ranks = output.suffix.lower() == ".tiktoken" and self.like is None
        return {
            "special_tokens": [utf8_argument(token) for token in self.special or ()],
            "unk_token": self.unk_token and utf8_argument(self.unk_token),
            "normalizer": self.normalizer or (),
            "pre_tokenizer": self.pre_tokenizer,
            "pattern": self.pattern and utf8_argument(self.pattern),
            "metaspace": self.metaspace,
            "seeding": self.seeding or ("bytes" if is_ranks else None),
            "byte_fallback": self.byte_fallback,
            "min_word_frequency": self.min_word_frequency,
            "like": None if self.like is None else load(self.like),
        }
