"""`Chat` and `load_chat`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from operator import index
from typing import Any

from lodestar._util.printable import show
from lodestar.chat.budget import ChatError
from lodestar.chat.configured import (
    DEFAULT,
    TOOL_USE,
    as_configured,
    declared_stops,
    templates_of,
    token_variables,
)
from lodestar.chat.conversation import Conversation, as_messages, as_tools
from lodestar.chat.encoding import ChatEncoding
from lodestar.chat.endings import SAMPLE_TOOL, Markers, Sampler
from lodestar.chat.extending import Sequel, render_after
from lodestar.chat.spelling import ChatSpeller
from lodestar.chat.template import Template
from lodestar.chat.turns import Dialect, TurnLayout
from lodestar.checkpoint.locating import Source
from lodestar.loading import load
from lodestar.tokenizer import Tokenizer

Messages = Sequence[Any]
Tools = Sequence[Mapping[str, Any] | Callable[..., Any]] | None
# Callers who come from `apply_chat_template` expect these to act.
_NOT_VARIABLES = {
    "chat_template",
    "template",
    "max_length",
    "truncation",
    "padding",
    "return_tensors",
}


def load_chat(
    source: Source | Tokenizer, /, *, template: str | None = None, **options: Any
) -> "Chat":
    """A tokenizer with its checkpoint's chat template. `options` are those of `load`.

    `template` is Jinja text, or the name of one of the checkpoint's templates.
    """
    if not isinstance(source, Tokenizer):
        return Chat(load(source, **options), template)
    if options:
        raise TypeError(f"{', '.join(options)} cannot apply to a tokenizer that is loaded already")
    return Chat(source, template)


def allowed(tokens: Collection[str], added: Collection[str]) -> frozenset[str]:
    """`allow_special` as a set, once each is known to be one of the added tokens."""
    named = frozenset([tokens] if isinstance(tokens, str) else tokens)
    for token in named:
        if token not in added:
            raise ValueError(f"allow_special names {show(token)}, which is not an added token")
    return named


class Chat:
    """Turns conversations into ids, in which only the template can make a control token.

    Picklable, and safe across threads.
    """

    def __init__(self, tokenizer: Tokenizer, template: str | None = None) -> None:
        tokenizer = as_configured(tokenizer)
        self._made_from = tokenizer, template
        self._tokens = token_variables(tokenizer.spec, tokenizer.side_files)
        self._sources = sources = templates_of(tokenizer.side_files, template)
        self._speller = ChatSpeller(tokenizer, sources.values(), self._tokens.values())
        self._added = frozenset(token.content for token in tokenizer.spec.added)
        self._declared = declared_stops(tokenizer, self._tokens.get("eos_token", ""))
        self._dialects = {name: self._dialect(source) for name, source in sources.items()}
        self._stop_ids: list[int] | None = None

    @property
    def tokenizer(self) -> Tokenizer:
        return self._made_from[0]

    @property
    def templates(self) -> dict[str, str]:
        """The Jinja text in use: "default" and, if tools have a template apart, "tool_use"."""
        return dict(self._sources)

    @property
    def token_variables(self) -> dict[str, str]:
        """What the template is given as `bos_token` and its kin."""
        return dict(self._tokens)

    @property
    def stop_ids(self) -> list[int]:
        """The ids that end a turn: the template's, then those that the configs declare."""
        if self._stop_ids is None:
            stops: list[str] = []
            for dialect in self._dialects.values():
                for variables in ({}, {"tools": [SAMPLE_TOOL]}):  # Some templates need a tool.
                    like = Conversation([], variables, self._tokens)
                    stops += Sampler(dialect.template, dialect.markers, like).stops()
            ids = {token.content: token.id for token in self._speller.control.values()}
            self._stop_ids = list(dict.fromkeys([*map(ids.__getitem__, stops), *self._declared]))
        return list(self._stop_ids)

    def encode(
        self,
        messages: Messages,
        *,
        tools: Tools = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        allow_special: Collection[str] = (),
        **variables: Any,
    ) -> ChatEncoding:
        """Render and encode one conversation. `variables` go to the template.

        `continue_final_message` leaves the last message open; a string names the field to go on
        with. `allow_special` names the control tokens that the caller's text may hold.
        """
        if continue_final_message and add_generation_prompt:
            raise ValueError(
                "add_generation_prompt opens a new reply, and continue_final_message goes on with "
                "the last one. Choose one."
            )
        dialect, conversation = self._prepare(as_messages(messages), tools, variables)
        template = dialect.template
        if continue_final_message:
            field = continue_final_message if isinstance(continue_final_message, str) else "content"
            rendering = conversation.render_unfinished(template, field)
        else:
            budget = conversation.budget()
            rendering = conversation.render(template, add_generation_prompt, budget)
        spelling = self._speller.spell(rendering, conversation, allowed(allow_special, self._added))
        layout = partial(TurnLayout, dialect, conversation, rendering, bool(continue_final_message))
        return ChatEncoding(rendering, spelling, layout)

    def encode_batch(self, conversations: Iterable[Messages], **options: Any) -> list[ChatEncoding]:
        """`encode` for each conversation, with the same options."""
        encodings = []
        for at, messages in enumerate(conversations):
            try:
                encodings.append(self.encode(messages, **options))
            except (ChatError, TypeError) as error:
                raise type(error)(f"conversation {at}: {error}") from None
        return encodings

    def extend(
        self,
        ids: Iterable[int],
        messages: Messages,
        new_messages: Messages,
        *,
        tools: Tools = None,
        add_generation_prompt: bool = True,
        allow_special: Collection[str] = (),
        **variables: Any,
    ) -> list[int]:
        """The ids as they are, the end of the turn if they lack it, and then the new messages.

        `ids` spell `messages`, in whatever tokens the model chose.
        """
        sampled, old = [index(each) for each in ids], as_messages(messages)
        if not (sampled and old):
            raise ValueError("extend needs the ids so far and their messages. Begin with encode.")
        dialect, conversation = self._prepare(old + as_messages(new_messages), tools, variables)
        rendering, layout = render_after(dialect, conversation, len(old), add_generation_prompt)
        spelling = self._speller.spell(rendering, conversation, allowed(allow_special, self._added))
        sequel = Sequel(self._speller, rendering.text, spelling, layout, len(old))
        stops = () if layout.habits.is_open else self.stop_ids
        return sampled + sequel.after(sampled, stops)

    def _prepare(
        self, messages: list[Any], tools: Tools, variables: dict[str, Any]
    ) -> tuple[Dialect, Conversation]:
        if not messages:
            raise ChatError("the conversation has no messages")
        for name in variables.keys() & _NOT_VARIABLES:
            raise TypeError(
                f"{name} is no option of encode, and would only be given to the template"
            )
        dialect = self._dialects.get(DEFAULT)
        if tools is not None:
            dialect = self._dialects.get(TOOL_USE, dialect)
            variables = variables | {"tools": as_tools(tools)}
        if dialect is None:
            raise ChatError(f"this checkpoint has no default template. Pass template={TOOL_USE!r}.")
        named = {
            name: value
            for name, value in variables.items()
            if name.endswith("_token") and isinstance(value, str) and value in self._added
        }
        if named:
            variables = {name: value for name, value in variables.items() if name not in named}
        return dialect, Conversation(messages, variables, self._tokens | named)

    def _dialect(self, source: str) -> Dialect:
        control = {at: token.content for at, token in self._speller.control.items()}
        markers = Markers(
            control.values(), [control[at] for at in self._declared if at in control], source
        )
        return Dialect(Template(source), markers, self._tokens.get("bos_token", ""))

    def __reduce__(self) -> tuple[type["Chat"], tuple[Tokenizer, str | None]]:
        return Chat, self._made_from

    def __repr__(self) -> str:
        return f"<Chat: {self.tokenizer!r}>"
