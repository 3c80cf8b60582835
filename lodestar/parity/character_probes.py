"""Texts for each character that a normalizer rewrites or a pre-tokenizer tells apart."""

from collections.abc import Iterator

from lodestar.parity import pattern_probes
from lodestar.parity.pattern_probes import edges
from lodestar.spec import Spec, normalizers, pre_tokenizers
from lodestar.spec.views import front_steps
from lodestar.unicode import CharSet, charset, compositions, string_map, table

_HANGUL = ("가", "각", "힣", "\u1100\u1161", "\u1100\u1161\u11a8", "가\u11a8")
_SETS_OF_STEP: dict[type, tuple[str, ...]] = {
    normalizers.Strip: ("white_space",),
    normalizers.StripAccents: ("mark",),
    normalizers.Nmt: ("nmt_removed", "nmt_space"),
    normalizers.BertNormalizer: ("bert_removed", "bert_chinese", "bert_accent", "white_space"),
    normalizers.Precompiled: ("nmt_removed", "nmt_space", "white_space"),
    pre_tokenizers.Whitespace: ("word", "white_space"),
    pre_tokenizers.WhitespaceSplit: ("white_space",),
    pre_tokenizers.Punctuation: ("punctuation",),
    pre_tokenizers.BertPreTokenizer: ("punctuation", "white_space"),
    pre_tokenizers.Digits: ("numeric",),
}


def mapping_texts(spec: Spec) -> Iterator[str]:
    """What the normalizers have a mapping for, each inside a word."""
    found: list[str] = []
    for step in normalizers.steps(spec.normalizer).values():
        if isinstance(step, normalizers.Lowercase | normalizers.BertNormalizer):
            found += string_map("lowercase")
        if isinstance(step, normalizers.BertNormalizer):
            found += [*string_map("canonical"), *_HANGUL]
        # A charsmap is, in practice, NFKC with a few changes.
        if isinstance(step, normalizers.NormalForm | normalizers.Precompiled):
            canonical = isinstance(step, normalizers.NormalForm) and "K" not in step.form
            found += string_map("canonical" if canonical else "compatible")
            found += [*compositions(), *_HANGUL]
            found += [f"{mark}\u0323\u0301{mark}" for mark in _step_edges("combining_class")]
    return (f"a{text}" for text in dict.fromkeys(found))


def edge_texts(spec: Spec) -> Iterator[str]:
    """Both sides of each edge of each class, beside what would merge across a missing cut."""
    steps = front_steps(spec)
    sets = [charset(name) for step in steps for name in _SETS_OF_STEP.get(type(step), ())]
    for pattern in pattern_probes.patterns_of(spec):
        sets += pattern_probes.classes(pattern)
    chars = {char for members in set(sets) for char in edges(members)}
    if pre_tokenizers.UnicodeScripts() in steps:
        chars.update(_step_edges("script"))
    return map(among_neighbours, sorted(chars.union(map(chr, range(256)))))


def among_neighbours(char: str) -> str:
    """A text whose tokens show whether the character counts as a letter, digit, space or none."""
    return f"a{char}a  {char}'s{char}.{char}100{char}{char}"


def _step_edges(name: str) -> Iterator[str]:
    return edges(CharSet(tuple(table(name)[::2])))
