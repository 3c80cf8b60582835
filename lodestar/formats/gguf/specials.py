"""The tokens that llama.cpp finds whole in a text: by their types, and some by their spelling."""

from collections.abc import Iterator, Mapping
from typing import Any

from lodestar.formats.gguf.metadata import PREFIX
from lodestar.formats.sentencepiece.pieces import Kind, TypedPieces
from lodestar.spec import AddedToken
from lodestar.spec.vocab import Vocab

SPECIAL_KINDS = (Kind.CONTROL, Kind.UNKNOWN)
_ALWAYS = """
    </s> <eos> <EOT> _<EOT> [EOS] [EOT] <end_of_turn> <end_of_utterance> <turn|> <|tool_response>
    <|call|> <|calls|> <|channel|> <|constrain|> <|end|> <|end_of_text|> <|endoftext|> <|eom_id|>
    <|eot_id|> <|flush|> <|im_end|> <|message|> <|return|> <|start|> <｜end▁of▁sentence｜>
"""
# One of each row is taken for a role, unless the file gives its id under one of these keys.
_BY_ROLE = {
    "fim_pre prefix": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> "
    "<|code_prefix|> <|prefix|>",
    "fim_suf suffix": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> "
    "<|code_suffix|> <|suffix|>",
    "fim_mid middle": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> "
    "<|code_middle|> <|middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|>",
}
_STRIP_BEFORE_MASK = {
    f"{PREFIX}pre": (b"jina-v2-de", b"jina-v2-es", b"jina-v2-code"),
    "general.architecture": (b"nomic-bert-moe", b"jina-bert-v3"),
}
_KEEP_SPACE_IN_PHI3 = ("<unk>", "<s>", "<|endoftext|>")


def added_tokens(
    metadata: Mapping[str, Any], pieces: TypedPieces, vocab: Vocab
) -> tuple[AddedToken, ...]:
    """In order of id. llama.cpp knows by a model's names which of them take in white space."""
    is_special = dict.fromkeys(_spelt_as_special(metadata, vocab), True)
    is_special |= dict.fromkeys(pieces.of(Kind.USER_DEFINED), False)
    is_special |= dict.fromkeys(pieces.of(*SPECIAL_KINDS), True)
    if "<|tool_response>" in vocab:  # Gemma 4, in which it is a tag of HTML
        is_special.pop("</s>", None)
    name = str(metadata.get("general.name")).lower()
    mask = "[MASK]" if "modern-bert" in name else None
    if any(metadata.get(key) in names for key, names in _STRIP_BEFORE_MASK.items()):
        mask = "<mask>"
    is_phi3 = "phi-3" in name or "phi3" in name
    return tuple(
        AddedToken(
            vocab[text],
            text,
            lstrip=text == mask,
            rstrip=is_phi3 and text not in _KEEP_SPACE_IN_PHI3,
            special=is_special[text],
        )
        for text in sorted(is_special, key=vocab.__getitem__)
    )


def _spelt_as_special(metadata: Mapping[str, Any], vocab: Vocab) -> Iterator[str]:
    """One that is two tokens joined was learned, and is plain in the model's tokenizer.json."""
    texts = [text for text in _ALWAYS.split() if text in vocab]
    for keys, spellings in _BY_ROLE.items():
        found = [text for text in spellings.split() if text in vocab]
        if not found[1:] and not any(f"{PREFIX}{key}_token_id" in metadata for key in keys.split()):
            texts += found
    for text in texts:
        if not any(text[:at] in vocab and text[at:] in vocab for at in range(1, len(text))):
            yield text
