"""Safe cuts: where a split step surely parts the text, whatever comes before and after.

A cut lies between the characters a and b, with c after b. It is safe if every search that has
just read a finds the same match as it would if the text ended there, and a piece ends there too.
The chunks between safe cuts can be encoded alone, and so cached as they stand. Any subset of the
safe cuts is safe, so the eight rules that the kernel can test at once are chosen by a guess at
how common each character is.
"""

from array import array
from bisect import bisect_right
from collections import Counter
from itertools import product
from typing import NamedTuple

from lodestar.native import _kernel
from lodestar.native.steps import CompiledStep
from lodestar.oniguruma import Dfa
from lodestar.spec.pre_tokenizers import Behavior

_RULES = 8
_CLASSES = 16
_MOST_CLASSES, _MOST_STATES = 96, 512  # past these, the analysis would slow the load

# Typical text, of which only the proportions matter.
_SAMPLE = (
    "It was the best of all the harbour lights, and the pilot said so twice.\n"
    'Her log reads: "12 ships came in (2 late), none was lost; wind north-east, sea calm."\n'
    "    total = count(ships) + late['west'] / 40\n"
    "маяк 灯台 ▁▁"
)

# A chunk is held to the growth limit on its own, so the steps that run on chunks must be too few
# to reach the limit of the whole text: none of a pre-tokenizer's more than quadruples a text.
_MOST_REWRITES_OF_CHUNKS = 3
# Finding safe cuts takes time, so only the last few steps are looked at.
_MOST_STEPS_ANALYZED = 12


class CutRules(NamedTuple):
    """Bit masks by class for a, b and c. There is a cut where the three have a bit in common."""

    classes: "array[int]"
    before: bytes
    after: bytes
    second: bytes
    any_second: int
    """The rules that ask nothing of c."""
    density: float
    """The share of positions in typical text that are cuts."""


class _Rule(NamedTuple):
    before: frozenset[int]
    after: frozenset[int]
    second: int
    """A bit for each class of c, and one more for the end of the text."""


# By the classes of a and b: the classes of c, as bits, for which the cut is safe.
_Safe = list[list[int]]


def cut_rules(dfa: Dfa, behavior: Behavior, invert: bool) -> CutRules | None:
    """The rules for a split by this DFA; None if it has no safe cuts that are worth finding."""
    if dfa.class_count > _MOST_CLASSES or len(dfa.accepting) > _MOST_STATES:
        return None
    safe = _safe_cuts(dfa, behavior, invert)
    starts = dfa.classes[::2]
    text = [dfa.classes[2 * bisect_right(starts, ord(char)) - 1] for char in _SAMPLE]
    sample = Counter(zip(text, text[1:], text[2:], strict=False))
    rules = _choose(safe, sample)
    cuts = sum(n for triple, n in sample.items() if any(_holds(rule, *triple) for rule in rules))
    return _pack(dfa, rules, cuts / len(text)) if rules else None


def _safe_cuts(dfa: Dfa, behavior: Behavior, invert: bool) -> _Safe:
    end = dfa.class_count
    classes, width, accepts = range(end), end + 1, dfa.accepting
    rows = [dfa.transitions[at : at + width] for at in range(0, len(dfa.transitions), width)]
    start = rows[dfa.starts[0]]
    safe = [[0] * end for _ in classes]
    if len(set(dfa.starts)) > 1 or any(accepts[state] for state in start):
        return safe  # It looks behind, or can match the empty text.

    stops = [sum(1 << c for c, state in enumerate(row) if not state) for row in rows]
    matched = [all(accepts[state] for state in rows[start[x]]) for x in classes]
    for a in classes:
        searching = [rows[state] for state in {row[a] for row in rows} if any(rows[state])]
        if not searching and (behavior, invert) == ("Removed", True):
            continue  # What is always dropped stays with the next piece, which halves the chunks.
        for b in classes:
            if not _parts(behavior, invert, matched[a], matched[b]):
                continue
            seconds = (1 << width) - 1
            for row in searching:
                seconds &= stops[row[b]] if accepts[row[b]] == accepts[row[end]] else 0
            safe[a][b] = seconds
    return safe


def _parts(behavior: Behavior, invert: bool, a_is_matched: bool, b_is_matched: bool) -> bool:
    """Whether a piece ends between two characters, given that no match holds both."""
    match behavior, invert:
        case "Removed", True:
            return True
        case (("Removed" | "Isolated"), _):
            return a_is_matched or b_is_matched
        case "MergedWithNext", False:
            return b_is_matched
        case "MergedWithPrevious", False:
            return a_is_matched
    return False


def _holds(rule: _Rule, a: int, b: int, c: int) -> bool:
    return a in rule.before and b in rule.after and bool(rule.second >> c & 1)


def _choose(safe: _Safe, sample: Counter[tuple[int, int, int]]) -> list[_Rule]:
    """Take rules by how much of the sample, and then how many pairs of classes, each adds."""
    triples = {rule: {t for t in sample if _holds(rule, *t)} for rule in _candidates(safe)}
    pairs = {rule: set(product(rule.before, rule.after)) for rule in triples}
    rules: list[_Rule] = []
    while triples and len(rules) < _RULES:
        best = max(triples, key=lambda r: (sum(sample[t] for t in triples[r]), len(pairs[r])))
        new_triples, new_pairs = triples.pop(best), pairs.pop(best)
        if not (new_triples or new_pairs):
            break
        if len(set(_signatures([*rules, best], len(safe)))) <= _CLASSES:
            rules.append(best)
            for rule in triples:
                triples[rule] -= new_triples
                pairs[rule] -= new_pairs
    return rules


def _candidates(safe: _Safe) -> list[_Rule]:
    """For each class of b and each demand on c, the widest rule that holds."""
    classes = range(len(safe))
    rules: dict[_Rule, None] = {}
    for column in dict.fromkeys(zip(*safe, strict=True)):
        for second in sorted(set(column) - {0}):
            before = frozenset(a for a in classes if column[a] & second == second)
            after = (b for b in classes if all(safe[a][b] & second == second for a in before))
            rules[_Rule(before, frozenset(after), second)] = None
    return list(rules)


def _signatures(rules: list[_Rule], class_count: int) -> list[tuple[int, int, int]]:
    """For each class, the rules that it meets as a, as b and as c."""
    bits = [(1 << at, rule) for at, rule in enumerate(rules)]
    return [
        (
            sum(bit for bit, rule in bits if x in rule.before),
            sum(bit for bit, rule in bits if x in rule.after),
            sum(bit for bit, rule in bits if rule.second >> x & 1),
        )
        for x in range(class_count)
    ]


def _pack(dfa: Dfa, rules: list[_Rule], density: float) -> CutRules:
    signatures = _signatures(rules, dfa.class_count)
    numbers = {signature: at for at, signature in enumerate(dict.fromkeys(signatures))}
    renumbered = [numbers[signature] for signature in signatures]
    classes = array("I", dfa.classes)
    classes[1::2] = array("I", map(renumbered.__getitem__, dfa.classes[1::2]))
    before, after, second = map(bytes, zip(*numbers, strict=True))
    anything = (2 << dfa.class_count) - 1
    any_second = sum(1 << at for at, rule in enumerate(rules) if rule.second == anything)
    return CutRules(classes, before, after, second, any_second, density)


def best_cutter(cutting: list[CompiledStep]) -> tuple[_kernel.PatternCutter | None, int]:
    """The safe cuts of the step that has most of them, and that step's place."""
    best, best_place, rewrites = None, 0, 0
    for place, step in reversed(list(enumerate(cutting))[-_MOST_STEPS_ANALYZED:]):
        rewrites += not step.splits
        if step.needs_origin or rewrites > _MOST_REWRITES_OF_CHUNKS:
            break
        rules = cut_rules(*step.split) if step.split else None
        # An earlier step leaves less to do outside the cache, so it wins with somewhat fewer cuts.
        if rules and (best is None or rules.density >= 0.7 * best.density):
            best, best_place = rules, place
    if best is None:
        return None, 0
    tables = best.classes, best.before, best.after, best.second, best.any_second
    return _kernel.PatternCutter(*tables), best_place
