"""Reads Mistral's tekken.json: special tokens, then ranked bytes, and a pattern for tiktoken."""

import re
from base64 import b64decode
from binascii import a2b_base64
from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, TypeVar

from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.entry_limits import check_count
from lodestar.formats.interface import Input
from lodestar.formats.json_text import parse_json
from lodestar.formats.piece_list import check_length, check_tokens
from lodestar.formats.ranks import ranked_spec
from lodestar.formats.recipe import Recipe
from lodestar.formats.refusals import Report, Tolerated, Unwaivable
from lodestar.formats.tokenizer_json.structure import wrong_type
from lodestar.limits import Limits
from lodestar.spec import Spec
from lodestar.unicode.byte_alphabet import to_alphabet

T = TypeVar("T")

# Files up to this version may leave their special tokens unnamed. These are then meant.
_UNNAMED_VERSIONS = ("v1", "v2", "v3", "v7")
_CUSTOMARY = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
)
_SURROGATE = "[\ud800-\udfff]"
_KINDS = {int: "integer", str: "string", list: "array"}


def read(given: Input) -> Spec:
    """Only the first `default_vocab_size` ids are in use, whatever else the file lists."""
    limits = given.limits
    root, lifted = _lifted(given) or (_parsed(given), [])
    size = _field(root, int, "config", "default_vocab_size")
    reserved = _field(root, int, "config", "default_num_special_tokens")
    check_count("/model/vocab", size, limits)
    check_count("/added_tokens", reserved, limits)
    if not 0 <= reserved <= size <= reserved + len(lifted or _field(root, list, "vocab")):
        raise _malformed(f"{show(size)} tokens, {show(reserved)} special, are not there", "config")
    tokens = lifted or _tokens(root, size - reserved, given)
    ranks = given.bulk.vocab(tokens, range(reserved, size))
    check_tokens(ranks, limits)
    if len(ranks) < size - reserved:
        at = next(at for at, token in enumerate(tokens) if ranks[token] != reserved + at)
        raise _malformed("this token is listed twice", "vocab", at)
    special = {}
    for at, name in enumerate(_special_tokens(root, reserved, given.report)):
        if not name or name in ranks:
            fault = f"the special token {show(name)} is empty, or an ordinary token too"
            given.report(_malformed(fault, "special_tokens", kind=Refusal))
            name = f"{name} (id {at})"
        elif re.search(_SURROGATE, name):
            name = f"{re.sub(_SURROGATE, '', name)} (id {at})"
        special[name] = at
    recipe = Recipe(_field(root, str, "config", "pattern"), special)
    return ranked_spec(ranks, recipe, given)


def _parsed(given: Input) -> Any:
    """Mistral's library reads the file with Python's parser, which takes more than JSON."""
    try:
        return given.file.json(given.limits)[0]
    except Refusal as refusal:
        if refusal.rule != "not-json":
            raise
        root, _ = parse_json(given.file.data, given.limits, as_python=True)
        if re.search(_SURROGATE, _field(root, str, "config", "pattern")):
            raise
        given.report(Tolerated(refusal.rule, refusal.where, refusal.reason))
        return root


def _lifted(given: Input) -> tuple[dict[str, Any], Sequence[str]] | None:
    """The file less its entries, and their tokens, if they are as Mistral writes them."""
    data, limits = given.file.data, given.limits
    if found := given.bulk.lift_tekken(data, limits.max_vocab_size):
        tokens, start, end = found
        with suppress(Refusal):
            root, _ = parse_json(b"%b[%d]%b" % (data[:start], len(tokens), data[end:]), limits)
            if tokens and isinstance(root, dict) and root.get("vocab") == [len(tokens)]:
                return root, tokens
    return None


def _spelt(encoded: Iterable[str], limits: Limits) -> list[str] | None:
    """Tokens in base64, spelt in the byte alphabet. None if one is not base64."""
    try:
        pieces = [a2b_base64(token, strict_mode=True) for token in encoded]
    except (TypeError, ValueError):
        return None
    check_length(max(map(len, pieces), default=0), limits)
    return list(map(to_alphabet, pieces))


def _tokens(root: dict[str, Any], count: int, given: Input) -> list[str]:
    """They are read in bulk, and one by one only to find a fault."""
    entries = root["vocab"][:count]
    with suppress(KeyError, TypeError):
        is_in_order = list(map(itemgetter("rank"), entries)) == list(range(count))
        tokens = _spelt(map(itemgetter("token_bytes"), entries), given.limits)
        if is_in_order and tokens is not None:
            return tokens
    return [_token(root, at, given) for at in range(count)]


def _token(root: dict[str, Any], at: int, given: Input) -> str:
    if _field(root, int, "vocab", at, "rank") != at:
        raise _malformed(f"the rank is not {at}", "vocab", at, "rank")
    text = _field(root, str, "vocab", at, "token_bytes")
    if tokens := _spelt([text], given.limits):
        return tokens[0]
    fault = f"{show(text)} is not base64", "vocab", at, "token_bytes"
    try:
        data = b64decode(text)  # as Mistral's library does, it passes over other characters
    except ValueError:
        raise _malformed(*fault) from None
    given.report(_malformed(*fault, kind=Refusal))
    return to_alphabet(data)


def _special_tokens(root: dict[str, Any], count: int, report: Report) -> list[str]:
    """By id. Where their ranks are not the first ids, they count as listed."""
    if root.get("special_tokens") is None and root["config"].get("version") in _UNNAMED_VERSIONS:
        names, ranks = list(_CUSTOMARY), list(range(len(_CUSTOMARY)))
    else:
        places = [("special_tokens", at) for at in range(len(_field(root, list, "special_tokens")))]
        names = [_field(root, str, *at, "token_str") for at in places]
        ranks = [_special_rank(root, at, report) for at in range(len(names))]
    named = dict(zip(ranks, names, strict=True))
    if len(named) < len(names) or not all(0 <= at < count for at in named):
        fault = f"their ranks repeat, or are not among the first {count} ids"
        report(
            _malformed(fault, "special_tokens", kind=Refusal if len(names) <= count else Unwaivable)
        )
        named = dict(enumerate(names))
    names = [named.get(at, f"<SPECIAL_{at}>") for at in range(count)]
    if len(set(names)) < count:
        raise _malformed("a name repeats", "special_tokens")
    return names


def _special_rank(root: dict[str, Any], at: int, report: Report) -> int:
    """Mistral's library only hashes it. One that is no whole number counts as its place."""
    place = "special_tokens", at, "rank"
    if not isinstance(rank := root[place[0]][at].get("rank", []), bytes | str | bool | None):
        return _field(root, int, *place)
    report(Tolerated("wrong-type", pointer(*place), wrong_type(rank, "integer").reason))
    return int(float(rank)) if isinstance(rank, bytes) and float(rank).is_integer() else at


def _field(root: Any, kind: type[T], *place: str | int) -> T:
    value = root
    try:
        for step in place:
            value = value[step]
    except (KeyError, TypeError):
        raise Refusal("missing-field", pointer(*place), "a tekken.json needs this field.") from None
    if type(value) is not kind:
        raise wrong_type(value, _KINDS[kind], *place)
    return value


def _malformed(fault: str, *place: str | int, kind: type[Refusal] = Unwaivable) -> Refusal:
    return kind("list-malformed", pointer(*place), f"{fault}. Fetch the file again.")
