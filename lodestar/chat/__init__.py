"""Conversations to ids, through a checkpoint's chat template."""

from lodestar.chat.budget import ChatError
from lodestar.chat.chat import Chat, load_chat
from lodestar.chat.encoding import ChatEncoding

__all__ = ["Chat", "ChatEncoding", "ChatError", "load_chat"]
