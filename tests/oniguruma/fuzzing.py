"""Random patterns and texts, and the comparison of oracle, finder and DFA on them.

`python -m tests.oniguruma.fuzzing SEED COUNT` runs a longer campaign than the tests do.
"""

import random
import re
import sys
from collections import Counter
from functools import partial

from lodestar.oniguruma import (
    PatternInvalid,
    finder,
    parse,
    to_dfa,
)
from lodestar.oniguruma.matching import Backtracker
from lodestar.oniguruma.nodes import Search
from lodestar.oniguruma.parser import read
from lodestar.oniguruma.plain import without_references
from lodestar.oniguruma.tuning import tuned
from tests.oniguruma.guarded_oracle import FAILED, oracle_gaps

_words = str.split

LETTERS = "aaaabbbcs"
TEXT_ALPHABETS = ["ab", "ab", "abc \n", "abAB1 \n-_", "asStßẞſﬆfiﬁﬀkK", "aé²中😀\r\n\u200d٣$]"]
TEXT_ALPHABETS += ["ab", "aab", "abc", "ab \r\n", "aAbéÉsſßkKKȺⱥõ"]
TEXT_ALPHABETS += ["a\r\n\u0301\u200d😀🇫\u0600\u1100\u1161\u11a8가ÿ\x80"]
CLASSES = _words(
    r". \s \S \w \W \d \D \h \R \N \O \n \p{L} \P{Lu} \p{^Ll} \p{Han} \x61 \u00e9 ß K f i t"
)
MEMBERS = _words(
    r"a b c a-c A-Z \s \S \w \W \d \n \p{Lu} \P{L} [:alpha:] [:^punct:] [^a] [bs] && - ß é"
)
ANCHORS = _words(r"^ $ \A \z \Z \b \B")
QUANTIFIERS = _words("? * + ? * + ?? *? +? ?+ *+ ++ {2} {1} {0} {1,2} {,2} {2,} {1,3}? {2}? {2,1}")
OPENERS = _words("( ( (?: (?: (?: (?> (?= (?! (?<= (?<! (?i: (?m: (?-i:")
SYNTAX = [
    *_words(r"( ) ( ) [ ] [ ] [^ { } , - - ^ $ | ? * + . & && : # ' < > = ! a b a b c i x 0 1 2 8"),
    *_words(r"\ \ \1 \2 \k<n> \k<1> \k<-1> \x \x{ \u \p{L} \p{ \w \b \c \o{ \0"),
    *_words(r"\xc3 \xa9 (? (?# (?<n>"),
    *["(?i)", "(?x)", "(?:", "(?<=", "(?<!", "[:alpha:]", "[:", ":]", "{1,2}", " ", "\n"],
]
RARE = [
    *("(?x)a{1 1}", "(a)(?x)\\1 0", r"(?i)[\P{L}-a]", "(?:a+)+"),
    *(
        "(?x) a",
        "(?x)a #b\n",
        "(?x:a {1, 2} )",
        " ",
        "a(?#b)",
        "(?U)a",
        "(?R).",
        "(?mR:^)",
        "(?R)$",
    ),
    *_words(r"a+* a{2}+ a?{2} a{3,1} (?:) (?:a|$) (?:^) ((?i)a) \b{end} \< \p{IsL} \p{Word} {2}"),
    *_words(r"[a-c--b] [\w~~[a-]] [^\w--a&&\S] (?i:[[^a]]) (?i:[\P{Ll}s]) (?i:[a-z&&[^A]]) []\w]"),
    *_words(r"\G \K \X \y \Y (?~ab) (?~a|\s) (*FAIL) (a)?(?(1)b|\s) (a)?(?(1)b) (?(a)b|\S)"),
    *_words(r"(a|b+)\g<1> (?<n>[ab])\g<n>\k<n> (?W)\w (?P:\b) (?D)[\D] (?S:\s) (?P)[[:^alpha:]]"),
    *_words(
        r"(?<=^a?) (?<!^|a\b) (?<=\ya) (?iW)[\w] (?P)\p{Punct} (?P)[[:punct:]] (?i)[^\x80-\xff]"
    ),
    *_words(r"[\x00-\xff] [^\x00-\xff] [^a\x80-\xbf] [^é\x7f-\xff] [\xff-中] \M-i (?W-W)\w"),
]
# In these, … stands for a pattern, and № for one of the groups.
EXOTIC = {
    "groups": _words("(…) (…) (…) (?:…) (?:…|) (?>…)"),
    "references": _words(r"\k<№> \k<№> \k<№> (?i:\k<№>) \k<№+0> \k<№-1> \k<№+1> \k<-1>"),
    "calls": _words(r"\g<№> \g<№>? (?:a\g<№>|b) (?:a\g<№>)* a\g<0>? (…){0} \g<+1>"),
    "conditions": _words("(?(<№>)…) (?(<№>)…|…) (?(<№>)) (?(<№+0>)…|…) (?(a…)…|…) (?(b)…)"),
    "looks": _words(r"(?=…) (?!…) (?<=…) (?<=…) (?<=…) (?<!…) (?<!…) \R"),
    "anchors": [*ANCHORS, *_words(r"\G \K \y \X \n (?y{w}:\X) (?y{w}:\Y)")],
    "dots": _words(r".* .+ \O* \b (?=…) (?!…) (?<!…) ^ \n"),
    "absent": _words("(?~…) (?~|…|…) (?~|…|…) (?~|…) (?~|a) (?~|) (?~|…|[ab]*) (?~|…|a++)"),
    "callouts": _words("(*FAIL) (*SKIP) (*SKIP) (*SKIP)(*FAIL) (*MISMATCH) (?{x}) (?(*FAIL)…|…)"),
    "counters": _words(
        "(*MAX{2}) (*MAX{1,>}) (*MAX{1,<}) (*COUNT[t]{X})…(*CMP{t,<,2}) (*COUNT[u])…(*MAX{u}) "
        "(*TOTAL_COUNT[v])…(*CMP{v,==,1}) (*COUNT[w]{<})…(*CMP{1,<=,w}) (?(*MAX{1})…|…)"
    ),
    "cases": _words(r"(?i:…) (?i:…) (?i) s ss ß k A (?i:\k<№>) [ß] (?:ab){1} (?:)"),
}
_IS_TEST = re.compile(r"[$^]|\\[AbBGKyYzZ]|\(\*|\(\?(<?[=!]|\{)")
WHOLE_FLAGS = [*[""] * 20, "(?L)", "(?L)", "(?C)", "(?Ii)", "(?i)", "(?m)"]
ESCAPES = _words(
    r"a b z k é ÿ 中 \w \W \D \x61 \x80 \xc3 \xe4 \xf5 \xff \xc3\xa9 \303\251 \xc3\251 \xc1\xa1 "
    r"\xe0\x83\xa9 \xed\xb2\x80 \xf4\x90\x80\x80 \x{80} \x{dc80} \x{10ffff} \x{110000} \x{140000} "
    r"\x{200000} \x{ffffffff} \x{61-63} \x{61-} \c\M-a \M-\C-a \M-\c? \c\n \C-\\ \M-\b \c\? ] ^"
)
ESCAPES += _words(r"\x00-\x{ff} \x00 \x80-\xff \s \S \H \P{ascii} \p{Cs}")
ESCAPES += [r"\x{61 62}", r"\o{141 142 }", r"\x{61 }", r"\x{61 - 63 e9}", r"\x{61 62-63-64}"]
SYNTAX += _words(
    r"(?( (?(1) (?(<n>) (?~ (?~| (?{ (* (*FAIL (*MAX{ (*COUNT (*CMP{1, [t] X (?C (?L) (?I: (?y{w} "
    r"\g< \g<1> \g<0> \g<n> \g<-1> \k< \k<n+ \k'n' (?< n (a) (?<n>a) ) ) } > ٣"
)


def well_formed(rng, depth=2):
    """A pattern drawn from the grammar; most are valid."""
    branches = rng.choice([1, 1, 1, 2, 2, 3])
    lengths = (rng.choice([0, 1, 1, 1, 1, 2, 2, 2, 3, 4]) for _ in range(branches))
    return "|".join("".join(_term(rng, depth) for _ in range(length)) for length in lengths)


def _term(rng, depth):
    roll = rng.random()
    if roll < 0.08:
        return rng.choice([*ANCHORS, "(?i)"])
    if roll < 0.35 and depth:
        opener = rng.choice(OPENERS)
        atom = f"{opener}{well_formed(rng, depth - 1)})"
        if opener[-1] in "=!":
            return atom
        if opener == "(" and rng.random() < 0.4:
            atom += rng.choice(["", "", "?", "+", "b"]) + r"\1"
    elif roll < 0.45:
        atom = f"[{rng.choice(['', '^'])}{''.join(rng.choices(MEMBERS, k=rng.randint(1, 3)))}]"
    else:
        atom = rng.choice(CLASSES if roll < 0.6 else LETTERS)
    return atom + "".join(rng.choices(QUANTIFIERS, k=rng.choice([0] * 8 + [1] * 5 + [2])))


def scrambled(rng):
    """Bits of syntax in any order; most are invalid."""
    return "".join(rng.choices(SYNTAX, k=rng.randint(1, 7)))


def caseless(rng):
    """A pattern full of long case folds."""
    parts = [*"sssßẞſtﬆffiﬁﬃl", "(?:s)", "(?:st)", "s{1}", "(?:)", "[ß]", "[ﬃﬀ]", "(?:s[t])", "s?"]
    return "(?i)" + "".join(rng.choices([*parts, "(?:[t]s)", "(?<=ß)", "|"], k=rng.randint(1, 4)))


def rare(rng):
    """A pattern from the grammar, with some of its letters replaced by rare constructs."""
    return re.sub(r"(?<![\w\\{:^[-])[bcs]", lambda _: rng.choice(RARE), well_formed(rng, 1))


def exotic(rng):
    """A pattern of few letters and many constructs, which refer to its own groups."""
    named, groups = rng.random() < 0.3, []
    kinds = [*rng.sample(list(EXOTIC.values()), rng.randint(1, 3)), EXOTIC["groups"]]
    parts = [part for kind in kinds for part in kind]

    def term(depth):
        part = rng.choice(parts if rng.random() < 0.55 else _words(r"a a a b b c ab . [ab] \w é"))
        if "…" in part and not depth:
            part = rng.choice("ab")
        if part == "(…)" and (not named or rng.random() < 0.8):
            groups.append(rng.choice("nnmmo") if named else str(len(groups) + 1))
            part = f"(?<{groups[-1]}>…)" if named else part
        part = re.sub("…", lambda _: body(depth - 1), part)
        is_test = _IS_TEST.match(part)
        return part + "".join(
            rng.choices(QUANTIFIERS, k=0 if is_test else rng.choice([0] * 7 + [1] * 5 + [2]))
        )

    def body(depth):
        lengths = rng.choices([0, 1, 1, 1, 2, 2, 3], k=rng.choice([1, 1, 1, 2]))
        return "|".join("".join(term(depth) for _ in range(length)) for length in lengths)

    source = rng.choice(WHOLE_FLAGS) + "".join(term(2) for _ in range(rng.randint(1, 4)))
    return re.sub(
        "№",
        lambda _: rng.choice(groups or ["1"]),
        source if groups or "№" not in source else "(a|b?)" + source,
    )


def referring(rng):
    """Repeats and groups of two letters, and a back-reference: `regex` takes short cuts here."""

    def part(depth):
        if depth and rng.random() < 0.5:
            inside = (part(depth - 1) for _ in range(rng.randint(1, 3)))
            atom = f"{rng.choice(['(', '(', '(?:'])}{rng.choice(['', '', '|']).join(inside)})"
        else:
            atom = rng.choice(["a", "a", "b", ".", r"\1"])
        return atom + rng.choice(["", "", "", "*", "+", "?", "*?", "{1,2}"])

    return f"({part(1)}){rng.choice(['', '', '?', '+'])}{part(2)}\\{rng.choice('112')}{part(0)}"


def _terms(rng, parts, quantifiers, count, depth=2):
    def term():
        part = rng.choice(parts if depth else [part for part in parts if "…" not in part])
        quantifier = "" if _IS_TEST.match(part) else rng.choice([*[""] * 9, *quantifiers])
        inner = partial(_terms, rng, parts, quantifiers, depth=depth - 1)
        return re.sub("…", lambda _: inner(rng.randint(1, 2)), part) + quantifier

    return "".join(term() for _ in range(count))


def skipping(rng):
    """Literals and anchors among callouts, which show at which places the oracle tries to match."""
    parts = _words(
        r"a a b c ab abc ba é \n [ab] [bc] . \w .* \O* ^ $ \b \z \Z (?i:a) (?i:ss) (?(a)b) (?<=a) "
        r"(?<!a) (?(b)c|a) (?=…) (?!…) (?:…) (?:…|…) (?>…) (…) (*SKIP) (*SKIP) (*SKIP) (*MISMATCH)"
    )
    once = rng.choice(["", "", "", "(*TOTAL_COUNT[t])(*CMP{t,<,2})"])
    return once + _terms(rng, parts, _words("? * + {2} {1,2} +?"), rng.randint(2, 5))


def idling(rng):
    """Repeats whose rounds may match nothing, and yet capture or call."""
    parts = _words(
        r"a a b () (a|) (|b) (…) (…|) (?:…|…) (?:|…) \1 \1 \2 \g<2> (?:a\g<1>|) (?:b\g<0>)? \K "
        r"(?(1)…|…) (?(2)) \k<1+0> \k<2-1> \k<2+1> (?=…) (?>…) (?<=…) (?!…)"
    )
    terms = partial(_terms, rng, parts, _words("? ? * * * + + {2} {1,2} {2,} +? *? {3} {0,3}?"))
    return f"({terms(2)}){rng.choice(['', '', '*', '{2}', '+'])}{terms(rng.randint(1, 2))}"


def odd_escapes(rng):
    """Bytes, lists of code points and control escapes, in and out of brackets."""

    def brackets(depth):
        parts = rng.choices(
            [*ESCAPES, *["-"] * 9, "&&", "&&", *[None] * 5 * depth], k=rng.randint(1, 4)
        )
        return f"[{rng.choice(['', '^'])}{''.join(part or brackets(depth - 1) for part in parts)}]"

    bare = "".join(rng.choices([*ESCAPES, "+"], k=rng.randint(1, 2)))
    return rng.choice(["", "", "(?i)", "(?Ii)"]) + (brackets(2) if rng.random() < 0.8 else bare)


def texts_for(rng, source, count=12):
    alphabets = [*TEXT_ALPHABETS, source or "a", source or "b"]
    return ["".join(rng.choices(rng.choice(alphabets), k=rng.randint(0, 9))) for _ in range(count)]


def gaps_between(spans, text):
    bounds = [0, *(bound for span in spans for bound in span), len(text)]
    return [text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]


def compare(source, texts):
    """How the pattern is run. Raises AssertionError at any difference from the oracle.

    The machine runs every pattern here, also one that does not need it.
    """
    answers = oracle_gaps(source, texts)
    try:
        tree = parse(source)
    except PatternInvalid as error:
        assert answers is None, f"{source!r} is valid, yet: {error}"
        return "invalid"
    assert answers is not None, f"{source!r} is invalid"
    is_sealed = isinstance(tree, Search) and tree.machine
    engines = {"machine": Backtracker(source, tree if is_sealed else tuned(read(source))).spans}
    if not isinstance(tree, Search):
        is_spelled = not isinstance(without_references(tree), Search)
        engines["regex" if is_spelled else "plain machine"] = finder(source, True)
    if dfa := to_dfa(tree):
        engines["dfa"] = dfa.spans
    for text, expected in zip(texts, answers, strict=True):
        for name, find in engines.items() if expected != FAILED else ():
            try:
                found = gaps_between(find(text), text)
            except ValueError as error:
                if "time limit" in str(found := error):
                    return "backtracks too much"
            assert found == expected, f"{source!r} on {text!r}: {name} {found}, not {expected}"
    return "oracle fails" if FAILED in answers else list(engines)[-1].split()[-1]


def campaign(draw, seed, count):
    """Compare `count` drawn patterns, and tally how they are run."""
    rng = random.Random(seed)
    sources = (draw(rng) for _ in range(count))
    return Counter(compare(source, texts_for(rng, source)) for source in sources)


if __name__ == "__main__":
    for generator in (
        well_formed,
        scrambled,
        caseless,
        rare,
        exotic,
        referring,
        skipping,
        idling,
        odd_escapes,
    ):
        print(generator.__name__, dict(campaign(generator, *map(int, sys.argv[1:]))))
