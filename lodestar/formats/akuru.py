"""akuru-token's own JSON.

Options that akuru lacks and that change the cutting are attributes of the pre-tokenizer. Those
that akuru takes with each call are under the key `lodestar`, with the version of these additions.
"""

import json
from dataclasses import fields
from typing import Any

from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.interface import Input, Writing
from lodestar.formats.json_text import counted_table, merge_pairs, typed
from lodestar.formats.refusals import Unwaivable
from lodestar.spec import AddedToken, Spec
from lodestar.spec.graphemes import (
    BOS,
    DECODER,
    EOS,
    PRE_TOKENIZERS,
    SPECIALS,
    UNK,
    GraphemeBPE,
    Splitting,
)
from lodestar.spec.models import has_dropout
from lodestar.spec.normalizers import NormalForm
from lodestar.spec.processors import SequenceItem, SpecialItem, SpecialToken, TemplateProcessing
from lodestar.spec.vocab import Vocab
from lodestar.unicode.clusters import UNICODE_VERSION

VERSION = 1
NAMES: dict[str, Splitting] = {
    "GraphemePreTokenizer": "grapheme",
    "GPT2PreTokenizer": "gpt2",
    "WhitespacePreTokenizer": "whitespace",
}
ATTRIBUTES = {"normalize": True, "touching_letters": False, "tamil_conjuncts": False}
OPTIONS = {"unk_fallback": True, "add_bos": False, "add_eos": False}


def read(given: Input) -> Spec:
    """The Spec that gives akuru's ids."""
    limits = given.limits
    root, _ = given.file.json(limits)
    splitting, attributes = _pre_tokenizer(root)
    options = _options(root)
    vocab = counted_table(root, "vocab", dict, limits)
    for token, token_id in vocab.items():
        typed(token_id, int, "vocab", token)
    model = GraphemeBPE(
        Vocab(vocab),
        merge_pairs(root, limits),
        unk_token=UNK,
        splitting=splitting,
        touching_letters=attributes["touching_letters"],
        tamil_conjuncts=attributes["tamil_conjuncts"],
        unk_fallback=options["unk_fallback"],
    )
    return akuru_spec(model, attributes["normalize"], options["add_bos"], options["add_eos"])


def akuru_spec(
    model: GraphemeBPE, normalize: bool, add_bos: bool = False, add_eos: bool = False
) -> Spec:
    """The pipeline around a model of akuru's."""
    vocab = model.vocab
    return Spec(
        model,
        tuple(AddedToken(vocab[name], name, special=True) for name in SPECIALS if name in vocab),
        NormalForm("NFC") if normalize else None,
        PRE_TOKENIZERS[model.splitting],
        _ends(vocab, (BOS,) * add_bos, (EOS,) * add_eos) if add_bos or add_eos else None,
        DECODER,
    )


def _ends(vocab: Vocab, before: tuple[str, ...], after: tuple[str, ...]) -> TemplateProcessing:
    for name in before + after:
        if name not in vocab:
            reason = f"{name} is to be added, but is not in the vocabulary. Turn that option off."
            raise Unwaivable("special-id-not-in-vocab", "/lodestar", reason)

    def around(text: SequenceItem) -> tuple[SequenceItem | SpecialItem, ...]:
        left = [SpecialItem(name, text.type_id) for name in before]
        right = [SpecialItem(name, text.type_id) for name in after]
        return (*left, text, *right)

    first, second = around(SequenceItem("A")), around(SequenceItem("B", 1))
    tokens = tuple(SpecialToken(name, name, (vocab[name],), (name,)) for name in before + after)
    return TemplateProcessing(first, first + second, tokens)


def _pre_tokenizer(root: dict[str, Any]) -> tuple[Splitting, dict[str, bool]]:
    block = root.get("pretokenizer")
    block = {} if block is None else typed(block, dict, "pretokenizer")
    name = typed(block.get("name", "GraphemePreTokenizer"), str, "pretokenizer", "name")
    if name not in NAMES:
        reason = f"found {show(name)}, which akuru-token does not know. Use {' or '.join(NAMES)}."
        raise Refusal("unknown-component", "/pretokenizer/name", reason)
    place = "pretokenizer", "attributes"
    return NAMES[name], _flags(typed(block.get("attributes", {}), dict, *place), ATTRIBUTES, *place)


def _options(root: dict[str, Any]) -> dict[str, bool]:
    block = dict(typed(root.get("lodestar", {"version": VERSION}), dict, "lodestar"))
    if (version := block.pop("version", None)) != VERSION:
        reason = f"found {show(version)}, and this lodestar reads version {VERSION}. Upgrade it."
        raise Refusal("unknown-version", "/lodestar/version", reason)
    block.pop("unicode", None)
    return _flags(block, OPTIONS, "lodestar")


def _flags(block: dict[str, Any], defaults: dict[str, bool], *place: str) -> dict[str, bool]:
    for name, value in block.items():
        if name not in defaults:
            reason = (
                f"the field {show(name)} is unknown, and may change the ids. Remove it, or "
                f"correct its spelling (known here: {', '.join(defaults)})."
            )
            raise Refusal("unknown-option", pointer(*place, name), reason)
        typed(value, bool, *place, name)
    return defaults | block


def write(spec: Spec, writing: Writing) -> list[bytes]:
    return [to_akuru(spec, writing.pretty).encode()]


def to_akuru(spec: Spec, pretty: bool = False) -> str:
    """The file's text. It has our additions only where akuru's defaults do not hold."""
    model = spec.model
    if not isinstance(model, GraphemeBPE):
        remedy = "Train with `lodestar train grapheme --akuru`."
        reason = f"akuru-token starts from syllables and would give other ids. {remedy}"
        raise Refusal("format-unfit", "/model", reason)
    normalize, inserted = spec.normalizer is not None, _layout(spec)[0]
    add_bos, add_eos = SpecialItem(BOS) in inserted, SpecialItem(EOS) in inserted
    _check_holds(spec, akuru_spec(model, normalize, add_bos, add_eos))
    joins = {"touching_letters": model.touching_letters, "tamil_conjuncts": model.tamil_conjuncts}
    options = {"unk_fallback": model.unk_fallback, "add_bos": add_bos, "add_eos": add_eos}
    attributes = {name: on for name, on in joins.items() if on != ATTRIBUTES[name]}
    document: dict[str, Any] = {
        "pretokenizer": {
            "name": next(name for name, kind in NAMES.items() if kind == model.splitting),
            "attributes": {"normalize": normalize, **attributes},
        }
    }
    if attributes or options != OPTIONS:
        document["lodestar"] = {"version": VERSION, "unicode": UNICODE_VERSION, **options}
    document |= {"vocab": dict(model.vocab.items()), "merges": list(model.merges)}
    return json.dumps(document, ensure_ascii=False, indent=2 if pretty else None)


def _layout(spec: Spec) -> tuple[tuple[object, ...], ...]:
    """The post-processor's templates; empty ones if it inserts nothing."""
    step = spec.post_processor
    if not isinstance(step, TemplateProcessing):
        return ((), ()) if step is None else ((step,), ())
    return (step.single, step.pair) if len(step.single) > 1 else ((), ())


def _check_holds(spec: Spec, read_back: Spec) -> None:
    lost = [
        field.name
        for field in fields(Spec)
        if field.name not in ("post_processor", "max_growth")
        and getattr(spec, field.name) != getattr(read_back, field.name)
    ]
    lost += ["post_processor"] * (_layout(spec) != _layout(read_back))
    lost += ["dropout"] * has_dropout(spec.model)
    if lost:
        reason = (
            f"akuru-token's format, the only one that keeps these ids, has no place for this "
            f"{lost[0]}. Save the tokenizer without it, and set it after loading."
        )
        raise Refusal("format-unfit", "", reason)
