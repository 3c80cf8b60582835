"""Rules on the tokens that frame a text or a chat's turns."""

import re

from lodestar._util.printable import quoted
from lodestar.audit.audited import AuditedTokenizer, rule
from lodestar.audit.findings import SHOWN, Fault, Unusable, summed
from lodestar.checkpoint.side_files import GENERATION_CONFIG, TOKENIZER_CONFIG

_NAME = r"[^\s<>]+?"
_MARKER = re.compile(rf"<\|{_NAME}\|>|<｜{_NAME}｜>|<(?:start|end)_of_{_NAME}>")


@rule("error")
def chat_template_invalid(audited: AuditedTokenizer) -> Fault | None:
    templates = audited.side_files.chat_templates().values()
    return summed(filter(None, (_syntax_fault(*template) for template in templates)))


def _syntax_fault(template: str, where: str) -> Fault | None:
    from lodestar.chat.template import syntax_error  # Jinja is slow to import.

    try:
        error = syntax_error(template)
    except (RecursionError, ValueError):
        raise Unusable(where, "the chat template is too deep or too large to parse") from None
    if error is None:
        return None
    message = (
        f"Line {error.lineno} of the chat template is not Jinja, so no chat can be rendered. "
        "It may be cut short: download it again."
    )
    return Fault(where, message, {"line": error.lineno, "error": error.message})


@rule("error")
def eos_not_turn_end(audited: AuditedTokenizer) -> Fault | None:
    if not (chat := audited.chat()):
        return None
    rest = chat.after_reply.lstrip()
    openers = (token.content for token in audited.spec.added if rest.startswith(token.content))
    if not (token := max(openers, key=len, default="")):
        return None
    at, (stops, where) = audited.ids[token], audited.side_files.declared("eos")
    if not stops or at in stops:
        return None
    return Fault(
        where,
        f"The template ends a reply with {quoted(token)} ({at}), and generation stops only at "
        f"{', '.join(map(str, stops[:SHOWN]))}, so the model talks on. "
        f"Add {at} to eos_token_id in {GENERATION_CONFIG}.",
        {"token": token, "id": at, "stop_ids": stops},
    )


@rule("warning")
def double_bos(audited: AuditedTokenizer) -> Fault | None:
    if not (chat := audited.chat()):
        return None
    framed, bare = audited.encode(chat.text, special=True) or [], audited.encode(chat.text) or []
    twice = framed[:1] * 2
    if not bare or framed[:2] != twice or bare[0] != framed[0] or bare[:2] == twice:
        return None
    return Fault(
        chat.where,
        f"The template and the post-processor each put {quoted(audited.tokens[bare[0]])} first, so "
        "a rendered chat that is then encoded begins with it twice. Encode chats with "
        "add_special_tokens=False; apply_chat_template needs the template's own.",
        {"with_special_tokens": framed[:SHOWN], "without_special_tokens": bare[:SHOWN]},
    )


@rule("warning")
def chat_marker_split(audited: AuditedTokenizer) -> Fault | None:
    if not (chat := audited.chat()) or (ids := audited.encode(chat.text)) is None:
        return None
    present = set(ids)
    split = [
        marker
        for marker in dict.fromkeys(_MARKER.findall(chat.text))
        if audited.ids.get(marker) not in present
    ]
    faults = (
        Fault(
            chat.where,
            f"The template's marker {quoted(marker)} is encoded as plain text, not as one token. "
            "Add it with normalized false, or use the template that belongs to this model.",
            {
                "marker": marker,
                "pieces": [audited.tokens[at] for at in audited.encode(marker) or ()],
            },
        )
        for marker in split
    )
    return summed(faults, len(split))


@rule("warning")
def bos_flag_mismatch(audited: AuditedTokenizer) -> Fault | None:
    flag, where = audited.side_files.setting("add_bos_token", bool, TOKENIZER_CONFIG)
    if flag is None or (token := audited.side_files.named("bos").value) is None:
        return None
    if (ids := audited.encode("a", special=True)) is None:
        return None
    adds = ids[:1] == [audited.ids.get(token)] and ids != audited.encode("a")
    if adds == flag:
        return None
    return Fault(
        where,
        f"add_bos_token is {str(flag).lower()}, but the post-processor "
        f"{'puts' if adds else 'does not put'} {quoted(token)} first. Some loaders obey one and "
        "some the other. Make the two agree.",
        {"add_bos_token": flag, "text": "a", "ids": ids},
    )


@rule("note")
def special_token_injectable(audited: AuditedTokenizer) -> Fault | None:
    spec = audited.spec
    fault = summed(
        Fault(
            "/added_tokens",
            f"A text that holds {quoted(token.content)} gets the special id {token.id}, so users "
            "can forge control tokens. Encode untrusted text with special_as_text=True.",
            {"text": token.content, "ids": ids},
        )
        for token in spec.added
        if token.content in spec.special_contents
        and token.id in (ids := audited.encode(token.content) or [])
    )
    if not fault or not (live := _plain_chat_tokens(audited)):
        return fault
    message = f"{fault.message} That leaves live the chat's {quoted(live[0])}: it is not special."
    return Fault(fault.where, message, fault.witness | {"not_special": live})


def _plain_chat_tokens(audited: AuditedTokenizer) -> list[str]:
    try:
        chat = audited.chat()
    except Unusable:
        return []
    ids = set(audited.encode(chat.text) or ()) if chat else ()
    return [
        token.content
        for token in audited.spec.added
        if token.id in ids and token.content not in audited.spec.special_contents
    ]
