"""Conversations to ids, through a checkpoint's chat template."""

from lodestar.chat.budget import ChatError
from lodestar.chat.encoding import ChatEncoding
from lodestar.chat.facade import Chat, load_chat

__all__ = ["Chat", "ChatEncoding", "ChatError", "load_chat"]
