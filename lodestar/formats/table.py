"""Chooses a source's format, by its content and then by its name, and reads it."""

import re
from pathlib import PurePath

from lodestar import native
from lodestar.checkpoint.sources import GGUF_MAGIC, Located
from lodestar.errors import Refusal
from lodestar.formats import akuru, companions, occam
from lodestar.formats.counts import check_unparsed
from lodestar.formats.faults import Report
from lodestar.formats.json_text import check_impostor, parse_json
from lodestar.formats.recipe import Recipe
from lodestar.formats.tokenizer_json.reader import Document
from lodestar.limits import Limits
from lodestar.spec import Spec

_START = rb"(?:\xef\xbb\xbf)?\s*"
_BASE64 = rb"[A-Za-z0-9+/]{2,}={0,2}[ \t]+"
_CONTENTS = {
    "gguf": re.escape(GGUF_MAGIC),
    "json": _START + rb'\{\s*"[^"\n]+"\s*:',
    # The first piece of a ModelProto: its length, its text, and the tag of its score or type.
    "sentencepiece": rb"(?s)\n.{1,2}\n.{2,130}?[\x15\x18]",
    "ranks": _START + _BASE64 + rb"\d+[ \t]*(?:\r?\n|\Z)",
    "spm": _START + _BASE64 + rb"-?\d[\d.eE+-]*(?:[ \t]+\d)?[ \t]*(?:\r?\n|\Z)",
}
_EXTENSIONS = {
    ".gguf": "gguf",
    ".model": "sentencepiece",
    ".tiktoken": "ranks",
    ".spm": "spm",
    ".txt": "vocab.txt",
}


def read_any(located: Located, limits: Limits, report: Report) -> Document | Spec:
    """A Spec that the rules are still to check, or a tokenizer.json that is still to be read."""
    kind = format_of(located)
    if kind == "json":
        return _read_json(located, limits)
    # A vocab.txt may begin with a token such as <html>, but its tokens hold no spaces.
    if kind != "vocab.txt" or b" " in located.data[:256]:
        check_impostor(located.data)
    if kind == "gguf":
        from lodestar.formats.gguf.reader import read_gguf

        return read_gguf(located.data, limits)
    if kind == "sentencepiece":
        from lodestar.formats.sentencepiece.reader import read_sentencepiece

        return read_sentencepiece(located.data, limits)
    if kind == "merges.txt":
        return _read_two_files(companions.partner(located), located, limits)
    return _read_list(kind, located, limits, report)


def format_of(located: Located) -> str:
    """What the bytes look like; failing that, what the extension says; failing that, JSON."""
    named = _EXTENSIONS.get(PurePath(located.file_name.lower().removesuffix(".gz")).suffix)
    kind = next((kind for kind, start in _CONTENTS.items() if re.match(start, located.data)), None)
    if kind in ("gguf", "json", "sentencepiece"):
        return kind
    if companions.is_merges(located):
        return "merges.txt"
    if kind == "ranks" and named == "spm":
        return "spm"
    unnamed = "vocab.txt" if located.recipe is not None and not located.file_name else "json"
    return kind or named or unnamed


def _read_json(located: Located, limits: Limits) -> Document | Spec:
    check_unparsed(located.data, limits)
    if native.available and (spec := native.read_flawless(located.data, limits)):
        return spec
    root, repeats = parse_json(located.data, limits)
    if isinstance(root, dict) and not isinstance(root.get("model"), dict | list):
        if occam.is_occam(root):
            return occam.read_occam(root, limits)
        if akuru.is_akuru(root):
            return akuru.read_akuru(root, limits)
        if isinstance(root.get("config"), dict) and "vocab" in root:
            from lodestar.formats.tekken import read_tekken

            return read_tekken(root, limits)
        if companions.is_vocab(located):
            return _read_two_files(located, companions.partner(located), limits)
        if root.keys() >= {"pre_tokenizer", "word_marker"}:
            raise Refusal("missing-field", "/model", "this is a recipe. Load its piece list.")
    return Document(root, limits, repeats=repeats)


def _read_two_files(vocab: Located, merges: Located, limits: Limits) -> Spec:
    from lodestar.formats.vocab_json import read_vocab_json

    recipe = companions.recipe_for(vocab, limits) or Recipe()
    ignore_merges = bool((recipe.model or {}).get("ignore_merges"))
    ids, lines = companions.read_halves(vocab, merges, limits, ignore_merges=ignore_merges)
    return read_vocab_json(ids, lines, recipe, limits)


def _read_list(kind: str, located: Located, limits: Limits, report: Report) -> Spec:
    from lodestar.formats import ranks, spm_text, vocab_txt

    recipe = companions.recipe_for(located, limits, by_config=kind == "vocab.txt")
    if kind == "vocab.txt":
        return vocab_txt.read_vocab_txt(located.data, recipe, limits, report)
    reader = ranks.read_ranks if kind == "ranks" else spm_text.read_spm_text
    return reader(located.data, recipe, limits)
