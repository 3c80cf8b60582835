"""What a checkpoint's configs tell its transformers class: flags, token roles and added tokens.

transformers has stored added tokens in several ways over the years, and its loader merges them in
an order that decides their ids and flags. This follows that order.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from lodestar._util.frozen import Frozen, field, replace
from lodestar._util.printable import show
from lodestar.checkpoint.side_files import (
    ADDED_TOKENS,
    ROLES,
    SPECIAL_TOKENS,
    TOKENIZER_CONFIG,
    Setting,
    SideFiles,
)
from lodestar.formats.refusals import Report
from lodestar.spec import AddedToken, Spec
from lodestar.spec.pipeline import ADDED_FLAGS

LISTED = "added_tokens_decoder"
EXTRA, ADDITIONAL = "extra_special_tokens", "additional_special_tokens"
MODEL_SPECIFIC = "model_specific_special_tokens"
_ROLE_KEYS = tuple(f"{role}_token" for role in ROLES)


class StatedToken(Frozen):
    """A token as a config has it. Unless `normalized` is stated, a special token is not."""

    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool | None = None
    special: bool = False
    is_string: bool = False
    id: int | None = field(default=None, compare=False)
    where: str = field(default="", compare=False)

    @classmethod
    def named(cls, content: str) -> "StatedToken":
        """A token that is given as a plain string."""
        return cls(content, special=True, is_string=True)

    @classmethod
    def read(cls, entry: Setting) -> "StatedToken":
        """From a string, or an object with `content` and flags."""
        if entry.value is None:
            raise entry.wrong("a token")
        content = entry.content().value or ""
        if re.search("[\ud800-\udfff]", content):
            raise entry.wrong("well-formed text")
        if isinstance(entry.value, str):
            return cls.named(content)
        flags = {
            key: entry.at(key).of_kind(bool).value for key in ADDED_FLAGS if key in entry.value
        }
        return cls(content, **{key: flag for key, flag in flags.items() if flag is not None})

    def numbered(self, token_id: int) -> AddedToken:
        """The token, with its flags settled."""
        normalized = not self.special if self.normalized is None else self.normalized
        flags = self.single_word, self.lstrip, self.rstrip, normalized, self.special
        return AddedToken(token_id, self.content, *flags)


class Options:
    """The arguments that AutoTokenizer passes to a class. `defaults` are the class's own roles.

    `preset` are its other arguments' defaults, and `mask_flags` those of a mask that is a string.
    """

    def __init__(
        self,
        side_files: SideFiles,
        defaults: Mapping[str, str] | None = None,
        *,
        preset: Mapping[str, object] | None = None,
        mask_flags: Mapping[str, Any] | None = None,
    ) -> None:
        self._side_files = side_files
        self._defaults = defaults or {}
        self._mask_flags = mask_flags
        stated = {key: Setting(value) for key, value in (preset or {}).items()}
        self.stated = stated = stated | dict(_entries(side_files, TOKENIZER_CONFIG))
        if ADDITIONAL in stated and not self.get(EXTRA).value:
            stated[EXTRA] = stated.pop(ADDITIONAL)
        self.model_specific = {
            key: stated.pop(key)
            for key, entry in list(stated.items())
            if _is_other_role(key) and isinstance(entry.value, str)
        } | self._named_extras()
        if LISTED not in stated:
            self._take_special_tokens_map()

    def get(self, key: str) -> Setting:
        """An option, which may be absent."""
        return self.stated.get(key) or Setting(None, f"{TOKENIZER_CONFIG}#/{key}")

    def flag(self, key: str, default: bool = False) -> bool:
        """An option that is true or false; null is false."""
        return bool(self.get(key).of_kind(bool).value) if key in self.stated else default

    def role(self, role: str) -> StatedToken | None:
        """The token of a role, such as "eos"."""
        entry = self.stated.get(f"{role}_token") or Setting(self._defaults.get(role))
        if entry.value is None:
            return None
        token = _special_if_mapped(entry)
        if role == "mask" and self._mask_flags and token.is_string:
            return StatedToken(token.content, special=True, **self._mask_flags)
        return token

    def suggest(self, role: str, text: str) -> None:
        """Give a role a token, unless the configs speak of it."""
        self.stated.setdefault(f"{role}_token", Setting(text))

    def text(self, role: str) -> str:
        """The text of a role's token, for a class that cannot do without it."""
        if not ((token := self.role(role)) and token.content):
            raise self.get(f"{role}_token").wrong(f"a token, and this class needs its {role} token")
        return token.content

    def roles(self) -> list[StatedToken]:
        """The token of each role, the model's own ones included, in the order they are added."""
        others = {
            key: entry
            for key, entry in self.stated.items()
            if _is_other_role(key) and (isinstance(entry.value, str) or _is_token_object(entry))
        }
        others |= self.model_specific or dict(self.get(MODEL_SPECIFIC).of_kind(dict).entries())
        return [*filter(None, map(self.role, ROLES)), *map(_special_if_mapped, others.values())]

    def extras(self, additional: Iterable[StatedToken] | None = None) -> list[StatedToken]:
        """The special tokens with no role. `additional` is a class's own list of them."""
        if EXTRA not in self.stated and additional is not None:
            return list(additional)
        listed = self.get(EXTRA if EXTRA in self.stated else ADDITIONAL)
        return [_special_if_mapped(entry) for _, entry in listed.of_kind(list).entries()]

    def listed(self) -> list[StatedToken]:
        """The tokens that are stated with an id, in the order of their ids."""
        tokens = self._decoder_entries() if LISTED in self.stated else self._added_tokens_file()
        by_id: dict[int, StatedToken] = {}
        for token_id, token, entry in tokens:
            if (other := by_id.get(token_id)) and other.content != token.content:
                reason = f"{show(other.content)} has id {token_id} too. Give one of them a free id."
                raise entry.refusal(reason)
            by_id[token_id] = replace(token, id=token_id, where=entry.where)
        return [by_id[token_id] for token_id in sorted(by_id)]

    def _decoder_entries(self) -> Iterator[tuple[int, StatedToken, Setting]]:
        for key, entry in self.get(LISTED).of_kind(dict).entries():
            if not re.fullmatch("[0-9]{1,18}", key):
                raise entry.refusal(f"the key {show(key)} is not an id. Correct it.")
            yield int(key), StatedToken.read(entry.of_kind(dict)), entry

    def _added_tokens_file(self) -> Iterator[tuple[int, StatedToken, Setting]]:
        # transformers has not yet opened the token objects of tokenizer_config.json here.
        extras = (entry for _, entry in self.get(EXTRA).of_kind(list).entries())
        special = {
            entry.content().value
            for entry in (*map(self.get, _ROLE_KEYS), *extras)
            if isinstance(entry.value, str) or entry.where.startswith(SPECIAL_TOKENS)
        }
        for content, entry in _entries(self._side_files, ADDED_TOKENS):
            if type(entry.value) is not int or entry.value < 0:
                raise entry.wrong("an id")
            token = StatedToken.read(Setting({"content": content}, entry.where))
            is_special = content in special
            yield entry.value, replace(token, normalized=not is_special, special=is_special), entry

    def _take_special_tokens_map(self) -> None:
        for key, entry in _entries(self._side_files, SPECIAL_TOKENS):
            if key == EXTRA and isinstance(entry.value, list):
                earlier = self.get(EXTRA).of_kind(list).value or []
                entry = Setting([*earlier, *entry.value], entry.where)
            self.stated[key] = entry
        self.model_specific |= self._named_extras()

    def _named_extras(self) -> dict[str, Setting]:
        is_named = isinstance(self.get(EXTRA).value, dict)
        return dict(self.stated.pop(EXTRA).entries()) if is_named else {}


def _entries(side_files: SideFiles, name: str) -> Iterator[tuple[str, Setting]]:
    return Setting(side_files.config(name), f"{name}#").entries()


def _is_other_role(key: str) -> bool:
    return key.endswith("_token") and key not in _ROLE_KEYS


def _is_token_object(entry: Setting) -> bool:
    is_mapped = entry.where.startswith(SPECIAL_TOKENS)
    return isinstance(entry.value, dict) and (is_mapped or "__type" in entry.value)


def _special_if_mapped(entry: Setting) -> StatedToken:
    token = StatedToken.read(entry)
    return replace(token, special=True) if entry.where.startswith(SPECIAL_TOKENS) else token


def tokens_to_add(spec: Spec, options: Options, extras: Iterable[StatedToken]) -> list[StatedToken]:
    """The listed tokens, then the special ones that are neither listed nor added already."""
    listed, roles = options.listed(), options.roles()
    known = {token.content for token in spec.added_tokens} | {token.content for token in listed}
    others = dict.fromkeys(token for token in (*roles, *extras) if token.content not in known)
    named = {token.content for token in roles}
    return [
        replace(token, special=True) if token.content in named else token
        for token in (*listed, *others)
    ]


def with_config_tokens(
    spec: Spec, options: Options, report: Report, but: Container[str] = ()
) -> Spec:
    """The spec with the tokens of its configs. Those in `but` stay as the spec has them."""
    stated = tokens_to_add(spec, options, options.extras())
    tokens = [token for token in stated if token.content not in but]
    return with_tokens(spec, tokens, report) if tokens else spec


def with_tokens(spec: Spec, tokens: Iterable[StatedToken], report: Report) -> Spec:
    """Add tokens as the oracle does. One that gets another id than it states is reported."""
    vocab = spec.model.vocab
    added = {token.content: token for token in spec.added}
    next_id = len(vocab) + sum(content not in vocab for content in added)
    for token in (each for each in tokens if each.content):
        earlier = added.get(token.content)
        token_id = earlier.id if earlier else vocab.get(token.content, next_id)
        next_id += not (earlier or token.content in vocab)
        if token.id not in (None, token_id):
            reason = (
                f"{show(token.content)} is listed with id {token.id}, but AutoTokenizer would give "
                f"it {token_id}. Write that id, or fill the gap before it with placeholders."
            )
            report(Setting(None, token.where).refusal(reason, "added-token-id-conflict"))
        made = token.numbered(token_id)
        added[token.content] = replace(made, special=True) if earlier and earlier.special else made
    return replace(spec, added_tokens=tuple(sorted(added.values(), key=lambda each: each.id)))
