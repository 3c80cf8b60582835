"""Which special token begins a text, ends it or pads it. Only version 2.0's file can say."""

import re
from collections.abc import Sequence
from typing import Literal

from lodestar._util.printable import show
from lodestar.checkpoint.side_files import (
    SPECIAL_TOKENS,
    TOKENIZER,
    TOKENIZER_CONFIG,
    Setting,
    SideFiles,
)
from lodestar.spec import AddedToken, Spec

Role = Literal["bos", "eos", "pad", "unk", "cls", "sep", "mask"]

END_OF_TEXT = "<|endoftext|>"
"""GPT-2's one token for both ends of a text, and the one that trainers add."""

# The customary names, in order of preference.
NAMES: dict[Role, tuple[str, ...]] = {
    "bos": (
        "<s>",
        "<bos>",
        "[BOS]",
        "<|begin_of_text|>",
        "<|startoftext|>",
        "<｜begin▁of▁sentence｜>",
    ),
    "eos": ("</s>", "<eos>", "[EOS]", "<|end_of_text|>", END_OF_TEXT, "<｜end▁of▁sentence｜>"),
    "pad": ("<pad>", "[PAD]", "<|pad|>", "<|padding|>"),
    "unk": ("<unk>", "[UNK]"),
    "cls": ("[CLS]", "<cls>"),
    "sep": ("[SEP]", "<sep>"),
    "mask": ("[MASK]", "<mask>"),
}
# Names that plainly end a text, though no checkpoint made them customary. The first is preferred.
_ENDS = ("endoftext", "eos", "eod", "endofdocument", "eot", "end", "eotid", "endofturn", "imend")


def token_for(spec: Spec, role: Role, side_files: SideFiles | None = None) -> AddedToken | None:
    """The token of a role: the configs' own, the file's, their class's, or else by custom.

    A config that sets the role to null says that there is none. One that is damaged, or names a
    token that the vocabulary lacks, raises a `Refusal`.
    """
    key, side_files = f"{role}_token", side_files or SideFiles()
    if (named := side_files.named(role)).value is None:
        if side_files.stated(key):
            return None
        named = Setting(dict(spec.roles).get(key), f"{TOKENIZER}#/role_to_token/{key}")
    if named.value is None:
        from lodestar.checkpoint.families import family_of

        family = family_of(side_files)
        return (
            (_spelt(spec, family.roles.get(role)) if family else None)
            or _numbered(spec, side_files.declared(role).value or ())
            or _customary(spec, role)
        )
    if (token := _spelt(spec, named.value)) is None:
        reason = f"{show(named.value)} is not in the vocabulary. Add it, or name another token."
        raise named.refusal(reason)
    return token


def named_tokens(side_files: SideFiles) -> dict[str, str]:
    """The tokens that the configs or their class name, such as `eos_token` and `image_token`."""
    from lodestar.checkpoint.class_options import EXTRA, MODEL_SPECIFIC
    from lodestar.checkpoint.families import implied_roles

    tokens = implied_roles(side_files)
    for key in (MODEL_SPECIFIC, EXTRA):
        if isinstance((extra := side_files.raw(key, TOKENIZER_CONFIG)).value, dict):
            tokens |= {name: entry.content().value for name, entry in extra.entries()}
    stated = side_files.config(SPECIAL_TOKENS) | side_files.config(TOKENIZER_CONFIG)
    for key, value in stated.items():
        if key.endswith("_token") and isinstance(value, str | dict):
            tokens[key] = side_files.named(key.removesuffix("_token")).value
    return {name: token for name, token in tokens.items() if token}


def evident_end(spec: Spec) -> str | None:
    """The special token whose name, however it is bracketed, says that it ends a text."""
    named = {_bare(token.content): token.content for token in spec.added if token.special}
    return next(filter(None, map(named.get, _ENDS)), None)


def is_marker(text: str) -> bool:
    """Whether a text is a name in brackets, as <think> and [unused0] are, and so no word."""
    return bool(re.fullmatch(r"(?s)[<\[{]\W*\w.*[>\]}]", text))


def says_unknown(token: str) -> bool:
    """Whether this name, however it is bracketed, is that of an unknown token."""
    return _bare(token) in ("unk", "unknown")


def _bare(token: str) -> str:
    return "".join(filter(str.isalnum, token)).lower()


def _spelt(spec: Spec, text: str | None) -> AddedToken | None:
    if token := next((each for each in spec.added if each.content == text), None):
        return token
    if text is None or text not in spec.model.vocab:
        return None
    return AddedToken(spec.model.vocab[text], text, special=True)


def _numbered(spec: Spec, ids: Sequence[int]) -> AddedToken | None:
    """Only a special token counts, as a model's config often keeps the ids of another model."""
    special = {token.id: token for token in spec.added if token.special}
    return next((special[each] for each in ids if each in special), None)


def _customary(spec: Spec, role: Role) -> AddedToken | None:
    special = {token.content.lower(): token for token in reversed(spec.added) if token.special}
    return next((special[name] for name in map(str.lower, NAMES[role]) if name in special), None)
