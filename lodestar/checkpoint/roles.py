"""Which special token begins a text, ends it or pads it. tokenizer.json does not say."""

from typing import Literal

from lodestar.spec import AddedToken, Spec

Role = Literal["bos", "eos", "pad", "unk", "cls", "sep", "mask"]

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
    "eos": ("</s>", "<eos>", "[EOS]", "<|end_of_text|>", "<|endoftext|>", "<｜end▁of▁sentence｜>"),
    "pad": ("<pad>", "[PAD]", "<|pad|>", "<|padding|>"),
    "unk": ("<unk>", "[UNK]"),
    "cls": ("[CLS]", "<cls>"),
    "sep": ("[SEP]", "<sep>"),
    "mask": ("[MASK]", "<mask>"),
}


def token_for(spec: Spec, role: Role) -> AddedToken | None:
    """The special token with a customary name for the role, in either case, if there is one."""
    special = {token.content.lower(): token for token in reversed(spec.added) if token.special}
    return next((special[name] for name in map(str.lower, NAMES[role]) if name in special), None)
