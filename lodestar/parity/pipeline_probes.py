"""Texts for the steps before the model: each branch of a pattern, each edge of a class, and each
character that a normalizer rewrites.
"""

import itertools
from collections.abc import Iterator
from functools import lru_cache

from lodestar import patterns
from lodestar.oniguruma import Dfa, finder, literal, nodes, parse, to_dfa
from lodestar.spec import Spec, normalizers, pre_tokenizers
from lodestar.spec.pipeline import front_steps
from lodestar.spec.steps import ByteLevel, Pattern, Replace
from lodestar.unicode import CharSet, charset, compositions, string_map, table
from lodestar.unicode.charset import SCALARS

_FAMILIAR = "ea1 .\n\tA\r'é中"
_SAMPLES = 24
_LONGEST = 600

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


def patterns_of(spec: Spec) -> list[Pattern]:
    """Every pattern that encoding runs."""
    steps = front_steps(spec)
    found = [step.pattern for step in steps if isinstance(step, Replace | pre_tokenizers.Split)]
    if any(isinstance(step, ByteLevel) and step.use_regex for step in steps):
        found.append(Pattern(patterns.GPT2, True))
    return list(dict.fromkeys(found))


def tree(pattern: Pattern) -> nodes.Node:
    """The parsed pattern."""
    return parse(pattern.text) if pattern.is_regex else literal(pattern.text)


@lru_cache(maxsize=32)
def automaton(pattern: Pattern) -> Dfa | None:
    """The pattern's DFA, if it has one."""
    return to_dfa(tree(pattern))


def branches(pattern: Pattern) -> tuple[nodes.Node, ...]:
    """The alternatives at the top of the pattern, with nested ones opened."""
    opened, pending = [], [tree(pattern)]
    while pending:
        if isinstance(node := pending.pop(), nodes.Choice | nodes.Search):
            pending += reversed(nodes.children(node))
        else:
            opened.append(node)
    return tuple(opened)


def branch_texts(pattern: Pattern) -> Iterator[str]:
    """Matches of each branch, alone and among neighbours of each familiar kind."""
    for branch in branches(pattern):
        for sample in _samples(branch):
            yield from (sample, sample * 2)
            yield from (text for char in "ea1 .\n" for text in (char + sample, sample + char))


def branches_taken(pattern: Pattern, texts: set[str]) -> int:
    """How many branches have a sample that starts one of the texts and is matched there, whole."""
    find = finder(pattern.text, pattern.is_regex)
    return sum(
        any(
            sample + after in texts and (0, len(sample)) in find(sample + after)
            for sample in _samples(branch)
            for after in ("", *"ea1 .\n")
        )
        for branch in branches(pattern)
    )


def classes(pattern: Pattern) -> list[CharSet]:
    """The sets of characters that the pattern tells apart."""
    return nodes.sets_of(tree(pattern))


def edges(members: CharSet) -> Iterator[str]:
    """The first and last character of each run, and their neighbours outside it."""
    codes = (code for bound in members.bounds for code in (bound - 1, bound))
    return (chr(code) for code in codes if 0 <= code < 0xD800 or 0xE000 <= code < 0x110000)


def examples(members: CharSet, count: int) -> list[str]:
    """Some members, the familiar ones first."""
    firsts = (chr(start) for start, _ in (members & SCALARS).ranges())
    found = [char for char in _FAMILIAR if char in members][:count]
    return list(dict.fromkeys([*found, *itertools.islice(firsts, count)]))[:count]


def _samples(node: nodes.Node) -> list[str]:
    match node:
        case nodes.Chars(members):
            return examples(members, 3)
        case nodes.Choice(options):
            rows = itertools.zip_longest(*map(_samples, options))
            found = [sample for row in rows for sample in row if sample is not None]
        case nodes.Concatenation(items):
            found = [""]
            for item in items:
                found = _varied(found, _samples(item))
        case nodes.Repeat(body, low, high):
            top = low + 3 if high is None else high
            counts = [n for n in sorted({low, low + 1, top, top + 1, 2 * top + 1}) if n <= _LONGEST]
            found = [sample * count for sample in _samples(body)[:4] for count in counts]
        case nodes.Conditional(test, then, otherwise):
            holds = nodes.Concatenation((test, then))
            found = _samples(nodes.Choice((holds, otherwise or nodes.EMPTY)))
        case nodes.Atomic(body) | nodes.Group(body) | nodes.Search(body):
            found = _samples(body)
        case _:
            return [""]
    return [sample for sample in dict.fromkeys(found) if len(sample) <= _LONGEST][:_SAMPLES]


def _varied(heads: list[str], tails: list[str]) -> list[str]:
    """Each head and each tail at least once, without making all their combinations."""
    if not heads or not tails:
        return []
    mixed = [heads[0] + tail for tail in tails[: _SAMPLES // 2]]
    mixed += [head + tails[at % len(tails)] for at, head in enumerate(heads)]
    return [sample for sample in dict.fromkeys(mixed) if len(sample) <= _LONGEST][:_SAMPLES]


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
    for pattern in patterns_of(spec):
        sets += classes(pattern)
    chars = {char for members in set(sets) for char in edges(members)}
    if pre_tokenizers.UnicodeScripts() in steps:
        chars.update(_step_edges("script"))
    return map(among_neighbours, sorted(chars.union(map(chr, range(256)))))


def among_neighbours(char: str) -> str:
    """A text whose tokens show whether the character counts as a letter, digit, space or none."""
    return f"a{char}a  {char}'s{char}.{char}100{char}{char}"


def _step_edges(name: str) -> Iterator[str]:
    return edges(CharSet(tuple(table(name)[::2])))
