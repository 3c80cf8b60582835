"""Writes tokenizer.json, which the oracle loads with the same ids and we load as an equal Spec."""

import binascii
import json
from collections.abc import Iterable
from json.encoder import encode_basestring
from typing import Any

from lodestar.errors import Refusal
from lodestar.formats.interface import Writing
from lodestar.formats.refusals import check_writable
from lodestar.formats.tokenizer_json import v2_json, v2_layout
from lodestar.formats.tokenizer_json.components import Block, field_names
from lodestar.formats.tokenizer_json.migration import in_version
from lodestar.formats.tokenizer_json.numbers import before_rereading, score_literals
from lodestar.spec import (
    AddedToken,
    Padding,
    Spec,
    Truncation,
    normalizers,
    pre_tokenizers,
    processors,
)
from lodestar.spec.merges import SEPARATOR, pack
from lodestar.spec.models import BPE, TABLES, Model, Unigram, own_format_of
from lodestar.spec.steps import Pattern, Written

_BLOCKS = (
    "truncation",
    "padding",
    "added_tokens",
    "normalizer",
    "pre_tokenizer",
    "post_processor",
    "decoder",
)
# What ends each text of a table, so that all are escaped at once. No token holds it.
_END = SEPARATOR.decode(errors="surrogateescape")
NO_STANDARD_FORM = (
    "this is an akuru-token vocabulary. It starts from syllables, which no tokenizer.json can do, "
    "so tokenizers cannot run it. `lodestar convert --approximate` writes the nearest one."
)


def write(spec: Spec, writing: Writing) -> list[bytes]:
    return [to_json(spec, writing.pretty).encode()]


def to_json(spec: Spec, pretty: bool = False) -> str:
    """The file's text. With `pretty`, each vocabulary entry and merge has a line of its own."""
    check_writable(spec)
    if own_format_of(spec.model):
        raise Refusal("format-unfit", "/model", NO_STANDARD_FORM)
    document = blocks_without_tables(spec)
    text = json.dumps(
        document,
        ensure_ascii=False,
        allow_nan=False,
        indent=2 if pretty else None,
        separators=(",", ": " if pretty else ":"),
    )
    # The tables go last in the model, which goes last in the file.
    ending = "\n  }\n}" if pretty else "}}"
    return "".join([text.removesuffix(ending), *_tables(spec, pretty), ending])


def to_dict(spec: Spec) -> Block:
    """The file as plain data. Only `to_json` keeps the last bit of every Unigram score."""
    document: Block = json.loads(to_json(spec))
    return document


def blocks_without_tables(spec: Spec) -> Block:
    """The file in the spec's version, less the model's vocabulary and merges."""
    if spec.version == "2.0":
        return _blocks_of_version_2(in_version(spec, "2.0"))
    return {**pipeline_blocks(spec), "model": model_options(spec.model)}


def _blocks_of_version_2(spec: Spec) -> Block:
    layout = v2_layout.unfolded(spec)
    blocks, model = pipeline_blocks(spec), model_options(spec.model)
    if isinstance(spec.model, BPE):
        model["byte_level"] = layout.byte_level
    if model.get("max_input_chars_per_word") == v2_layout.NO_WORD_LIMIT:
        model["max_input_chars_per_word"] = None
    entries = zip(blocks["added_tokens"], spec.added_tokens, strict=True)
    return {
        **{name: blocks[name] for name in ("version", "truncation", "padding")},
        "role_to_token": dict(spec.roles) or None,
        "added_tokens": [entry | {"control": token.control} for entry, token in entries],
        "normalizer": blocks["normalizer"],
        "piece_normalizer": v2_json.piece_block(layout.piece),
        "pre_tokenizer": to_block(pre_tokenizers.chained(layout.cuts)),
        "post_processor": v2_json.template_block(spec.post_processor),
        "decoder": blocks["decoder"],
        "model": model,
    }


def pipeline_blocks(spec: Spec) -> Block:
    """Every top-level field but the model, laid out as in version 1.0."""
    return {"version": spec.version, **{name: to_block(getattr(spec, name)) for name in _BLOCKS}}


def model_options(model: Model) -> Block:
    """The model's fields, less its vocabulary and merges."""
    names = [name for name in field_names(model) if name not in TABLES]
    return {"type": type(model).__name__, **{name: getattr(model, name) for name in names}}


def to_block(value: Any) -> Any:
    """A component, or any value in one, as JSON data."""
    match value:
        case None | str() | int() | float():
            return value
        case tuple() | list():
            return list(map(to_block, value))
        case bytes():
            return binascii.b2a_base64(value, newline=False).decode()
        case Pattern(written=Written() as written):
            return {"Regex": written._asdict()}
        case Pattern(text, is_regex):
            return {"Regex" if is_regex else "String": text}
        case normalizers.NormalForm(form):
            return {"type": form}
    block = {name: to_block(getattr(value, name)) for name in field_names(value)}
    match value:
        case AddedToken() | Truncation() | processors.SpecialToken():
            return block
        case Padding():
            length = block.pop("length")
            return {"strategy": "BatchLongest" if length is None else {"Fixed": length}, **block}
        case processors.SequenceItem():
            return {"Sequence": block}
        case processors.SpecialItem():
            return {"SpecialToken": block}
        case processors.TemplateProcessing():
            block["special_tokens"] = {entry.pop("key"): entry for entry in block["special_tokens"]}
    return {"type": type(value).__name__, **block}


def _tables(spec: Spec, pretty: bool) -> list[str]:
    """No Python code runs for each entry: that would take a tenth of the time of training."""
    model = spec.model
    outer, inner, gap = ("\n    ", "\n      ", " ") if pretty else ("", "", "")

    def table(name: str, brackets: str, body: str) -> str:
        return f',{outer}"{name}":{gap}{brackets[0]}{body and inner + body + outer}{brackets[1]}'

    def listed(ended: str, opening: str, ending: str, values: Iterable[object]) -> str:
        """Each text as a JSON string, and between it and the next the `ending` with its value."""
        slots = encode_basestring(ended)[1:-1].replace("%", "%%").replace(_END, ending)
        return ended and f'{opening}"{slots % tuple(values)}'.removesuffix(f',{inner}{opening}"')

    if isinstance(model, Unigram):
        scores = before_rereading(model.scores) if spec.version == "2.0" else model.scores
        pieces, ending = _END.join([*model.pieces, ""]), f'",{gap}%s],{inner}["'
        return [table("vocab", "[]", listed(pieces, "[", ending, score_literals(scores)))]
    tokens, ending = _END.join([*model.vocab, ""]), f'":{gap}%s,{inner}"'
    tables = [table("vocab", "{}", listed(tokens, "", ending, model.vocab.values()))]
    if isinstance(model, BPE):
        halves = pack(model.merges).decode(errors="surrogateescape")
        endings = (f'",{gap}"', f'"],{inner}["') * len(model.merges)
        tables.append(table("merges", "[]", listed(halves, "[", "%s", endings)))
    return tables
