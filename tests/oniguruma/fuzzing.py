"""Random patterns and texts, and the comparison of oracle, finder and DFA on them.

`python -m tests.oniguruma.fuzzing SEED COUNT` runs a longer campaign than the tests do, against
both oracles.
"""

import random
import re
import sys
from collections import Counter
from contextlib import suppress
from functools import partial

from tokenizers import Regex, decoders

from lodestar.oniguruma import (
    PatternInvalid,
    PatternUnsupported,
    finder,
    parse,
    to_dfa,
    translate_fancy,
)
from tests.support.second_oracle import Rejected
from tests.support.steps_alone import SecondSteps

_words = str.split

LETTERS = "aaaabbbcs"
TEXT_ALPHABETS = ["ab", "ab", "abc \n", "abAB1 \n-_", "asStßẞſﬆfiﬁﬀkK", "aé²中😀\r\n\u200d٣$]"]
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


def texts_for(rng, source, count=12):
    alphabets = [*TEXT_ALPHABETS, source or "a", source or "b"]
    return ["".join(rng.choices(rng.choice(alphabets), k=rng.randint(0, 9))) for _ in range(count)]


def oracle_gaps(pattern, text):
    """What the oracle leaves between its matches."""
    return decoders.Replace(pattern, "\ue000").decode([text]).split("\ue000")


def gaps_between(spans, text):
    bounds = [0, *(bound for span in spans for bound in span), len(text)]
    return [text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]


def compare(source, texts):
    """How the pattern is run. Raises AssertionError at any difference from the oracle."""
    try:
        pattern = Regex(source)
    except Exception:  # the oracle raises nothing narrower
        pattern = None
    try:
        dfa = to_dfa(parse(source))
    except PatternInvalid as error:
        assert pattern is None, f"{source!r} is valid, yet: {error}"
        return "invalid"
    except PatternUnsupported:
        return "unsupported" if pattern else "invalid, called unsupported"
    assert pattern is not None, f"{source!r} is invalid"
    for text in texts:
        spans = finder(source, True)(text)
        same = dfa is None or dfa.spans(text) == spans
        assert same, f"{source!r} on {text!r}: finder {spans}, DFA {dfa.spans(text)}"
        expected = oracle_gaps(pattern, text)
        assert gaps_between(spans, text) == expected, f"{source!r} on {text!r}: {spans}, {expected}"
    return "dfa" if dfa else "regex"


def compare_fancy(syntax, source, texts):
    """The same for a pattern of format 2.0."""
    try:
        find = finder(
            translate_fancy(source, as_oniguruma=syntax == "oniguruma", portable=False), True
        )
    except PatternUnsupported:
        return "unsupported"
    except PatternInvalid as error:
        with suppress(Rejected):
            SecondSteps(syntax).replace(source, "", "a")
            raise AssertionError(f"{source!r} is valid, yet: {error}") from None
        return "invalid"
    for text in filter(None, texts):
        try:
            expected = SecondSteps(syntax).replace(source, "\ue000", text).split("\ue000")
        except Rejected as error:
            raise AssertionError(f"{source!r} is invalid: {error}") from None
        found = gaps_between(find(text), text)
        assert found == expected, f"{source!r} on {text!r}: {found}, {expected}"
    return "equal"


def campaign(draw, seed, count, compare=compare):
    """Compare `count` drawn patterns, and tally how they are run."""
    rng = random.Random(seed)
    sources = (draw(rng) for _ in range(count))
    return Counter(compare(source, texts_for(rng, source)) for source in sources)


if __name__ == "__main__":
    for generator in (well_formed, scrambled, caseless, rare):
        for way in (compare, *(partial(compare_fancy, s) for s in ("oniguruma", "fancy_regex"))):
            print(generator.__name__, dict(campaign(generator, *map(int, sys.argv[1:]), way)))
