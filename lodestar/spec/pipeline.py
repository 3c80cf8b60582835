"""The whole tokenizer: its model, the steps around it, its added tokens, and what they imply."""

from collections.abc import Iterator
from typing import Literal

from lodestar._util.frozen import Frozen, field, replace
from lodestar._util.lazy import lazy
from lodestar.errors import pointer
from lodestar.limits import GROWTH, Limits
from lodestar.spec import normalizers, pre_tokenizers, processors
from lodestar.spec.decoders import Decoder
from lodestar.spec.models import BPE, Model, WordLevel, size_of
from lodestar.spec.normalizers import Normalizer
from lodestar.spec.pre_tokenizers import MarkWords, PreTokenizer
from lodestar.spec.processors import Processor
from lodestar.spec.steps import ByteLevel, Pattern, Replace, Versioned

Direction = Literal["Right", "Left"]
ADDED_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


class AddedToken(Frozen):
    """Text that is cut out as one token before the model sees it.

    `control` is a note that version 2.0 keeps. It bears on neither ids nor decoding.
    """

    id: int
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = False
    control: bool = field(default=False, kw_only=True, repr=False)


class Alias(AddedToken):
    """A further spelling of another added token's id, as tiktoken has and no tokenizer.json does.

    Text gives the id, which decodes as that other token.
    """


class Truncation(Versioned):
    """How an encoding that is too long is cut.

    Version 2.0 ignores a stride that has no room, and keeps no text if special tokens take it all.
    """

    max_length: int
    stride: int = 0
    strategy: Literal["LongestFirst", "OnlyFirst", "OnlySecond"] = "LongestFirst"
    direction: Direction = "Right"


class Padding(Frozen):
    """How short encodings are filled: to `length`, or to the batch's longest when it is None."""

    length: int | None = None
    direction: Direction = "Right"
    pad_to_multiple_of: int | None = None
    pad_id: int = 0
    pad_type_id: int = 0
    pad_token: str = "[PAD]"


class Spec(Versioned):
    """Everything that decides a tokenizer's output. `added_tokens` are as the file lists them.

    `version` is that of the format, whose oracle says what it means. `roles` is `role_to_token`.
    `max_growth` is that of the limits under which it was checked, and changes no output.
    """

    model: Model
    added_tokens: tuple[AddedToken, ...] = ()
    normalizer: Normalizer | None = None
    pre_tokenizer: PreTokenizer | None = None
    post_processor: Processor | None = None
    decoder: Decoder | None = None
    truncation: Truncation | None = None
    padding: Padding | None = None
    roles: tuple[tuple[str, str], ...] = field(default=(), kw_only=True)
    max_growth: int = field(default=GROWTH, kw_only=True, compare=False, repr=False)

    @lazy
    def added(self) -> tuple[AddedToken, ...]:
        """The added tokens in force: one per content, with the id that the oracle gives it.

        The oracle ignores the written id. Content that the model knows keeps the model's id, and
        other content takes the next one from the model's size. A repeat takes the last flags.
        """
        vocab = self.model.vocab
        next_id = size_of(self.model)
        by_content: dict[str, AddedToken] = {}
        for token in self.added_tokens:
            if not token.content:
                continue
            if token.content in by_content:
                token_id = by_content[token.content].id
            elif isinstance(token, Alias):
                token_id = token.id
            elif token.content in vocab:
                token_id = vocab[token.content]
            else:
                token_id, next_id = next_id, next_id + 1
            by_content[token.content] = (
                token if token.id == token_id else replace(token, id=token_id)
            )
        return tuple(by_content.values())

    @lazy
    def aliases(self) -> tuple[Alias, ...]:
        return tuple(token for token in self.added_tokens if isinstance(token, Alias))

    @lazy
    def special_contents(self) -> frozenset[str]:
        """What decoding skips: content that any entry calls special; in version 2.0, its last."""
        entries = self.added if self.version == "2.0" else self.added_tokens
        return frozenset(token.content for token in entries if token.special)

    @property
    def never_matched(self) -> frozenset[str]:
        """Added tokens that stay plain text, as the model does not look for special ones."""
        ignores = isinstance(self.model, BPE) and not self.model.finds_special_tokens
        return self.special_contents if ignores else frozenset()


def under(limits: Limits, spec: Spec) -> Spec:
    """The spec with the room to grow that these limits give, unless it has more."""
    is_raised = limits.max_growth > spec.max_growth
    return replace(spec, max_growth=limits.max_growth) if is_raised else spec


def token_ids(spec: Spec) -> dict[str, int]:
    """Each token's id after loading."""
    return dict(spec.model.vocab.items()) | {token.content: token.id for token in spec.added}


def id_bound(spec: Spec) -> int:
    """One more than the largest id: how many embeddings a model needs."""
    return max(token_ids(spec).values(), default=-1) + 1


def stored_ids(spec: Spec) -> Iterator[tuple[str, str, int]]:
    """Each token that post-processing or padding inserts: its id's place, its text and that id."""
    for where, step in processors.steps(spec.post_processor).items():
        if isinstance(step, processors.BertProcessing | processors.RobertaProcessing):
            yield f"{where}/sep/1", *step.sep
            yield f"{where}/cls/1", *step.cls
        elif isinstance(step, processors.TemplateProcessing):
            for entry in step.special_tokens:
                for at, pair in enumerate(zip(entry.tokens, entry.ids, strict=False)):
                    yield where + pointer("special_tokens", entry.key, "ids", at), *pair
    if spec.padding:
        yield "/padding/pad_id", spec.padding.pad_token, spec.padding.pad_id


def front_steps(spec: Spec) -> list[normalizers.Step | pre_tokenizers.Step]:
    """The steps before the model, in the order they run."""
    normalizing = normalizers.steps(spec.normalizer).values()
    return [*normalizing, *pre_tokenizers.steps(spec.pre_tokenizer).values()]


def written_cuts(spec: Spec) -> list[Pattern]:
    """The patterns of its splits that a file must keep in fancy-regex's dialect."""
    cuts = pre_tokenizers.steps(spec.pre_tokenizer).values()
    return [c.pattern for c in cuts if isinstance(c, pre_tokenizers.Split) and c.pattern.written]


def is_byte_level(spec: Spec) -> bool:
    """Whether the model sees bytes, written as characters of the byte alphabet."""
    return any(isinstance(step, ByteLevel | normalizers.ByteLevel) for step in front_steps(spec))


def has_byte_level_model(spec: Spec) -> bool:
    """Whether the model has version 2.0's `byte_level`, and so holds and decodes bytes itself."""
    last = [*pre_tokenizers.steps(spec.pre_tokenizer).values()][-1:]
    return spec.version == "2.0" and any(isinstance(step, ByteLevel) for step in last)


def without_settings(spec: Spec) -> Spec:
    """The spec less its saved truncation, padding and dropout."""
    model = spec.model
    if isinstance(model, BPE) and model.dropout:
        model = replace(model, dropout=None)
    return replace(spec, model=model, truncation=None, padding=None)


def looks_up_blanks(spec: Spec) -> bool:
    """Whether a text of white space alone gets a token: that of the empty word."""
    return isinstance(spec.model, WordLevel) and isinstance(spec.pre_tokenizer, MarkWords)


def fills_emptied_text(spec: Spec) -> bool:
    """Whether a normalizer may put text where those before it have left none."""
    steps = normalizers.steps(spec.normalizer).values()
    return any(isinstance(step, Replace) and step.version == "2.0" for step in steps)
