"""The sample chat: the folder's template, rendered on three turns in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from lodestar.audit.findings import Unusable
from lodestar.checkpoint.side_files import ROLES, Setting, SideFiles
from lodestar.parity.mismatch import first_mismatch

_REPLY = "two"
# A second rendering with this reply shows where the first one's is, whatever else says "two".
_OTHER_REPLY = "zwei"
_WALL_SECONDS = 20


class Chat(NamedTuple):
    """The rendered text, what follows the assistant's reply in it, and the template's place."""

    text: str
    after_reply: str
    where: str


def sample_chat(side_files: SideFiles) -> Chat | None:
    """The chat, or None if the folder has no template."""
    template, where = _template(side_files)
    if template is None:
        return None
    named = {f"{role}_token": token for role in ROLES if (token := side_files.named(role).value)}
    request = {
        "template": template,
        "variables": {**named, "add_generation_prompt": True, "tools": None, "documents": None},
        "chats": [_turns(_REPLY), _turns(_OTHER_REPLY)],
    }
    text, other = _render(json.dumps(request), where)
    return Chat(text, text[first_mismatch(text, other) :].partition(_REPLY)[2], where)


def _turns(reply: str) -> list[dict[str, str]]:
    turns = ("user", "one"), ("assistant", reply), ("user", "three")
    return [{"role": role, "content": content} for role, content in turns]


def _template(side_files: SideFiles) -> Setting:
    templates = side_files.chat_templates()
    if templates and "default" not in templates:
        raise Unusable(next(iter(templates.values())).where, "no template is named default")
    return templates.get("default", Setting())


def _render(request: str, where: str) -> list[str]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("chat_worker.py"))]
    try:
        done = subprocess.run(
            command, input=request.encode(), capture_output=True, timeout=_WALL_SECONDS, check=True
        )
        answer = json.loads(done.stdout)
    except subprocess.SubprocessError:
        answer = {"error": "it was stopped at its limit of time or memory"}
    except (OSError, ValueError) as error:
        answer = {"error": f"the sandbox did not run ({error})"}
    if "error" in answer:
        raise Unusable(where, f"the chat template does not render: {answer['error']}")
    texts: list[str] = answer["texts"]
    return texts
