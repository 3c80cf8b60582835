"""akuru-token's own JSON.

Options that akuru lacks and that change the cutting are attributes of the pre-tokenizer. Those
that akuru takes with each call are under the key `lodestar`, with the version of these additions.
"""

from typing import Any

from lodestar.errors import Refusal, pointer
from lodestar.limits import Limits
from lodestar.readers.faults import show
from lodestar.readers.flat_bpe import merge_pairs, table, typed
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
from lodestar.spec.normalizers import NormalForm
from lodestar.spec.processors import SequenceItem, SpecialItem, SpecialToken, TemplateProcessing
from lodestar.spec.vocab import Vocab

VERSION = 1
NAMES: dict[str, Splitting] = {
    "GraphemePreTokenizer": "grapheme",
    "GPT2PreTokenizer": "gpt2",
    "WhitespacePreTokenizer": "whitespace",
}
ATTRIBUTES = {"normalize": True, "touching_letters": False, "tamil_conjuncts": False}
OPTIONS = {"unk_fallback": True, "add_bos": False, "add_eos": False}


def is_akuru(root: dict[str, Any]) -> bool:
    """Whether a JSON object with no model is laid out as akuru-token's."""
    return isinstance(root.get("vocab"), dict) and ("merges" in root or "pretokenizer" in root)


def read_akuru(root: dict[str, Any], limits: Limits) -> Spec:
    """The Spec that gives akuru's ids."""
    splitting, attributes = _pre_tokenizer(root)
    options = _options(root)
    vocab = table(root, "vocab", dict, limits)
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
            raise Refusal("special-id-not-in-vocab", "/lodestar", reason)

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
