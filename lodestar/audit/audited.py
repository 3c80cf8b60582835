"""The tokenizer under audit, as far as its file allows it to be run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

from lodestar.audit.findings import Fault, Severity, Unusable
from lodestar.checkpoint.locating import Located
from lodestar.checkpoint.renumbering import Held, configs_with_ids, held_ids
from lodestar.checkpoint.roles import named_tokens
from lodestar.checkpoint.side_files import GENERATION_CONFIG, MODEL_CONFIG, TOKENIZER, SideFiles
from lodestar.errors import Refusal
from lodestar.formats.refusals import is_waivable
from lodestar.spec import Spec
from lodestar.spec.pipeline import token_ids, without_settings
from lodestar.tokenizer import Tokenizer

PROBES = (
    "Hello world",
    " lead",
    "two  spaces",
    "a\tb",
    "a\nb",
    "a\r\nb",
    "end ",
    "x , y . it 's",
    "Café naïve",
    "e\u0301",
    "ﬁ ² Ａ",
    "日本語",
    "😀",
    "tokenizing 12345",
    "(the",
    " northStar",
)

# The oracle loads a file with one of these and encodes with it, and so does the reference.
_SURVIVABLE = {"duplicate-id", "duplicate-piece", "special-id-not-in-vocab"}
_ENCODING_BLOCKS = ("model", "added_tokens", "normalizer", "pre_tokenizer")
_TOKENS_TRIED = 50_000
_TURNS = ("user", "one"), ("assistant", "two"), ("user", "three")
_REPLY = 1


class SampleChat(NamedTuple):
    """The rendered text, what follows the assistant's reply in it, and the template's place."""

    text: str
    after_reply: str
    where: str


def sample_chat(side_files: SideFiles) -> SampleChat | None:
    """The chat, or None if the folder has no template."""
    if not (templates := side_files.chat_templates()):
        return None
    from lodestar.chat.budget import ChatError  # Jinja is slow to import.
    from lodestar.chat.configured import DEFAULT
    from lodestar.chat.conversation import Conversation
    from lodestar.chat.template import Template

    if DEFAULT not in templates:
        raise Unusable(next(iter(templates.values())).where, "no template is named default")
    source, where = templates[DEFAULT]
    messages = [{"role": role, "content": content} for role, content in _TURNS]
    conversation = Conversation(messages, {}, named_tokens(side_files))
    try:
        text, origins, _ = conversation.render(Template(source), True, conversation.budget())
    except ChatError as error:
        raise Unusable(where, str(error)) from None
    runs = conversation.message_runs(origins)
    ends = (run.end for run in runs if conversation.owners[run.origin] == _REPLY)
    return SampleChat(text, text[max(ends, default=len(text)) :], where)


class AuditedTokenizer:
    """What the rules look at. Whatever rests on a refused part of the file raises `Unusable`."""

    def __init__(
        self, spec: Spec, located: Located, refusals: Sequence[Refusal] = (), engine: str = "auto"
    ) -> None:
        self.spec = spec
        self.located = located
        self.side_files = located.side_files
        self.file_name = located.file_name or TOKENIZER
        self.refused = {refusal.rule for refusal in refusals}
        self.engine = "reference" if {"duplicate-id", "duplicate-piece"} & self.refused else engine
        self.damaged = {
            f"{refusal.where}/".split("/")[1]: refusal
            for refusal in refusals
            if not is_waivable(refusal) and refusal.rule not in _SURVIVABLE
        }

    def need(self, *blocks: str) -> None:
        """Give up on the rule if one of these top-level fields is refused."""
        for block in blocks:
            if refusal := self.damaged.get(block):
                raise Unusable(refusal.where, f"its {block} is refused as {refusal.rule}")

    @property
    def is_for_transformers(self) -> bool:
        """Whether transformers would read this file: a tokenizer.json of version 1.0."""
        return self.file_name.lower() == TOKENIZER and self.spec.version == "1.0"

    def beside(self, name: str) -> bytes | None:
        """Another vocabulary file of the checkpoint, if the tokenizer is its tokenizer.json."""
        if self.located.directory is None or self.file_name.lower() != TOKENIZER:
            return None
        try:
            return self.located.directory.read(name)
        except (OSError, Refusal) as error:
            raise Unusable(f"{name}#", f"it cannot be read: {error}") from None

    def chat(self) -> SampleChat | None:
        """The sample chat, which is rendered once, whether that succeeds or not."""
        if isinstance(self._chat, Unusable):
            raise self._chat
        return self._chat

    @cached_property
    def _chat(self) -> SampleChat | Unusable | None:
        try:
            return sample_chat(self.side_files)
        except Unusable as unusable:
            return unusable
        except Refusal as refusal:
            return Unusable.of(refusal)

    @cached_property
    def ids(self) -> dict[str, int]:
        """Each token's id after loading."""
        if not self.spec.added_tokens:
            self.need("added_tokens")
        return token_ids(self.spec)

    @cached_property
    def tokens(self) -> dict[int, str]:
        """Each id's token; an added token wins over the model's."""
        added = {token.id: token.content for token in self.spec.added}
        return dict(zip(self.ids.values(), self.ids, strict=True)) | added

    @cached_property
    def config_ids(self) -> list[Held]:
        """Each number in the model's configs that is surely an id of this vocabulary."""
        bound = max(self.tokens, default=-1) + 1
        files = {name: self.side_files.config(name) for name in (GENERATION_CONFIG, MODEL_CONFIG)}
        found = (held_ids(config, bound) for config in configs_with_ids(files, bound))
        return [held for held in chain.from_iterable(found) if held.holder is not None]

    @cached_property
    def added_places(self) -> dict[str, int]:
        """Where each added token stands in the file's list."""
        return {token.content: at for at, token in enumerate(self.spec.added_tokens)}

    @cached_property
    def plain(self) -> Spec:
        """The spec less truncation, padding, dropout and the refused steps after the model."""
        self.need(*_ENCODING_BLOCKS)
        spec = without_settings(self.spec)
        if "decoder" in self.damaged:
            spec = replace(spec, decoder=None)
        return replace(spec, post_processor=None) if "post_processor" in self.damaged else spec

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self.variant()

    def variant(self, **changes: Any) -> Tokenizer:
        """The tokenizer with some of its parts replaced."""
        return Tokenizer(replace(self.plain, **changes), engine=self.engine)

    def encode(self, text: str, *, special: bool = False) -> list[int] | None:
        """The ids of a text, or None if encoding fails on it."""
        if special:
            self.need("post_processor")
        return ids_or_none(self.tokenizer, text, special=special)

    def decode(self, ids: list[int]) -> str | None:
        """The text of some ids, special tokens and all, or None if decoding fails on them."""
        self.need("decoder")
        try:
            return self.tokenizer.decode(ids, skip_special_tokens=False)
        except ValueError:
            return None

    def round_trip(self, text: str) -> str | None:
        """What comes back for a text, or None if nothing does."""
        return None if (ids := self.encode(text)) is None else self.decode(ids)

    def texts(self) -> Iterator[str]:
        """Where to look for a witness: the probes, then the vocabulary's own tokens as text."""
        yield from PROBES
        for token_id in islice(self.spec.model.vocab.values(), _TOKENS_TRIED):
            text = self.tokenizer.token_bytes(token_id).decode(errors="ignore")
            yield from (text, f"{text} {text}{text.title()}")

    def difference(self, other: Tokenizer, name: str, *first: str) -> dict[str, Any]:
        """A text, its `ids` here and, under `name`, other ones there; empty if none is found."""
        return self.difference_among(chain(first, self.texts()), other, name)

    def difference_among(
        self, texts: Iterable[str], other: Tokenizer, name: str, *, special: bool = False
    ) -> dict[str, Any]:
        """The same, for the first of these texts that shows one."""
        for text in texts:
            ours = self.encode(text, special=special)
            theirs = ids_or_none(other, text, special=special)
            if ours != theirs and ours is not None and theirs is not None:
                return {"text": text, "ids": ours, name: theirs}
        return {}


def ids_or_none(tokenizer: Tokenizer, text: str, *, special: bool = False) -> list[int] | None:
    """The ids of a text, or None if encoding fails on it."""
    try:
        return tokenizer.encode(text, add_special_tokens=special).ids
    except ValueError:
        return None


class Rule(NamedTuple):
    """One question about a tokenizer, and how grave a fault that it finds is."""

    name: str
    severity: Severity
    find: Callable[[AuditedTokenizer], Fault | None]


def rule(severity: Severity) -> Callable[[Callable[[AuditedTokenizer], Fault | None]], Rule]:
    """Make a function of a `*_rules` module a rule of `check`, which is named after it."""
    return lambda find: Rule(find.__name__.replace("_", "-"), severity, find)
