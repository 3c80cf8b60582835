"""The sample chat: the folder's template, rendered on three turns."""

from typing import NamedTuple

from lodestar.audit.findings import Unusable
from lodestar.checkpoint.side_files import SideFiles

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
    from lodestar.chat.conversation import Conversation
    from lodestar.chat.sources import DEFAULT, named_tokens
    from lodestar.chat.template import Template

    if DEFAULT not in templates:
        raise Unusable(next(iter(templates.values())).where, "no template is named default")
    source, where = templates[DEFAULT]
    messages = [{"role": role, "content": content} for role, content in _TURNS]
    conversation = Conversation(messages, {}, named_tokens(side_files))
    try:
        template = Template(source)
        text, origins, _ = conversation.render(template, True, conversation.budget(template))
    except ChatError as error:
        raise Unusable(where, str(error)) from None
    runs = conversation.message_runs(origins)
    ends = (run.end for run in runs if conversation.owners[run.origin] == _REPLY)
    return SampleChat(text, text[max(ends, default=len(text)) :], where)
