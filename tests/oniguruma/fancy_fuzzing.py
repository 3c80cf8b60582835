"""Random patterns with every construct of fancy-regex, compared with tokenizers 1.0.0.

`python -m tests.oniguruma.fancy_fuzzing SEED COUNT` runs a longer campaign than the tests do.
"""

import random
import re
import sys
from collections import Counter

import tiktoken

from lodestar.oniguruma import PatternInvalid, finder, parse, to_dfa
from lodestar.oniguruma.fancy import translate_fancy, translate_tiktoken
from lodestar.oniguruma.nodes import Search
from tests.oniguruma import fuzzing
from tests.support.second_oracle import Rejected
from tests.support.steps_alone import SecondSteps

_words = str.split

SYNTAXES = ["oniguruma", "fancy_regex"]
ATOMS = _words(r"a a a a a b b b b c . [ab] \w \n \R (?i:A) (?:) ()")
ANCHORS = _words(r"^ $ \A \z \Z \b \B \< \b{end-half} (?m:^) (?mR:^) (?mR:$) (?R:\Z) (*F)")
QUANTIFIERS = _words("? * + ? * + ? * + ?? *? +? *+ ?+ {2} {0} {0,2} {1,2}? {2,} {2,}? {3,1} {2,0}")
LOOKS = _words("(?= (?! (?<= (?<!")
STATE = _words(r"\1 \1 \2 (?i:\1) \k<-1> \k<+1> (?(1)) \G \K \g<1> \g<2> \g<0> \g<+1>")
STATEFUL_OPENERS = _words(
    "( ( ( ( (?> (?> (?~ (?(1) (?(2) (?(0) (?(a) (?(a|ab) (?((?=b)) (?(DEFINE)"
)
MEMBERS = [
    *fuzzing.MEMBERS,
    *_words(
        r"- - +-[a] -- ~~ && ^ ] [ [^ ] + \] \- \b \H \x41 \1 \A [:word:] [:^lower:] [:x:] k \pL"
    ),
    *_words(r"\P{alnum} \P{blank} \p{cntrl} \p{graph} \P{print} \p{Cs} \p{sc!=Latn} \p{age=1.1}"),
]
SYNTAX = [
    *fuzzing.SYNTAX,
    *STATE[:-2],
    *_words(r"(?P<n> (?P=n) (?P>n) (?'n' \k'n' \k<n+0> (?( (?(<n>) (?(-1) (?(1+0) (?~ (?~| (* F)"),
    *_words(r"(*SKIP) (?#c) (?- u U s R \b{ start} \U 00 {0} {,} (a) (a) \g \< \é \Z \N \h \pL"),
]
SPILT = [
    *_words(
        r"a a b b c * + ? ?? {2} {1,2} {2,} {2,1} {,2} { } | | ( ) ( ) (a) (?: . ^ $ [ab] [^a] \w"
    ),
    *_words(
        r"(?i) (?x) (?-u) (?U) (?s) (?m) (?i:A) (?<n>a) (?P<n> (?= (?) (?i-i) \W \pL é # [a -b]"
    ),
    *(" ", "\n", "{ 1, 2 }", "[a - c]", "[ ^a]"),
]


def _nested(rng, depth, openers, tests):
    def term():
        roll = rng.random()
        if roll < 0.15:
            return rng.choice(tests)
        if roll < 0.55 and depth:
            opener = rng.choice(openers)
            atom = f"{opener}{_nested(rng, depth - 1, openers, tests)})"
            if opener in LOOKS:
                return atom
        else:
            atom = rng.choice(ATOMS)
        return atom + rng.choice(QUANTIFIERS) * (rng.random() < 0.5)

    lengths = rng.choices([0, 1, 1, 1, 2, 2, 3], k=rng.choice([1, 1, 1, 2, 2, 3]))
    return "|".join("".join(term() for _ in range(length)) for length in lengths)


def looping(rng):
    """Repeats of what may match nothing, run by either of the engine's matchers."""
    loop = f"(?:{_nested(rng, 1, ['(?:', '('], ANCHORS[:4])}){rng.choice(QUANTIFIERS)}"
    frames = ["%s", "%s", "%sb", "%s(?!c)", "%s(?=b)", "(?!c)%s", r"%s\Kb?", "(?:%sb?)+(?!c)"]
    return rng.choice([*frames, r"(?<=\b%s).", "(?<!(?<!b)%sa)."]) % loop


def neighbouring(rng):
    """Repeats within and beside others, which the engine merges."""
    runs = _words("a* a+ a* a+ b? b* b?? b{0,2} (a+) (a+?) (?:a*) (?:ba+)? (?:b?a*) [a]+")
    inner = "".join(rng.choices(runs, k=rng.randint(1, 4)))
    return (
        rng.choice(
            [
                "%s",
                "(?:%s)*",
                "(?:%s)+",
                "(%s)*",
                r"(%s)+\1",
                "%sa|a*b",
                "a?%s|a?b(?!c)",
                "(?:%s)?b",
            ]
        )
        % inner
    )


def rewritten(rng):
    """What tiktoken rewrites in its own way, beside what only the machine runs."""
    frames = _words(
        r"\G(?:%s) (?:%s)\Kb? (?:%s)(?:|a)+ (?~c)(?:%s) (?=(?:%s)(?(1))) (?(b)b|(?:%s))"
    )
    return rng.choice(frames) % neighbouring(rng)


def stacked(rng):
    """Quantifiers upon each other, among comments and white space."""
    gaps = ["", "", "", " ", "(?#)", "#\n"]
    signs = (rng.choice([*QUANTIFIERS, "{ 1 , 2 }", "{,}"]) + rng.choice(gaps) for _ in range(6))
    atom = rng.choice([*ATOMS, *ANCHORS, "", "(?i)", "(?:a|)", "(a+?)"]) + rng.choice(gaps)
    return rng.choice(["", "(?x)", "(?U)"]) + atom + "".join([*signs][: rng.randint(1, 6)]) + "b?"


def looking(rng):
    """Look-arounds within each other."""
    return (
        _nested(rng, 1, ["(?:"], ANCHORS)
        + rng.choice(LOOKS)
        + _nested(rng, 2, ["(?:", "(?:", "(", "(?>", *LOOKS], ANCHORS)
        + rng.choice([")", ")."])
    )


def stateful(rng):
    """Captures, calls, conditions and cursors. Two recursive calls make the oracle fill memory."""
    source = _nested(rng, 2, ["(?:", *LOOKS, *STATEFUL_OPENERS], STATE + ANCHORS[:3])
    first, call, rest = source.partition(r"\g")
    source = first + call + re.sub(r"\\g<\+?.>", "b", rest)
    groups = len(re.findall(r"(?<!\(\?)\((?![?*])", source))
    missing = "(a)?" * max(2 - groups, 0) if re.search(r"[12]", source) else ""
    return missing + source if rng.random() < 0.7 else source + missing


def bracketed(rng):
    """A class, of members and operators in any order."""
    members = "".join(rng.choices(MEMBERS, k=rng.randint(1, 5)))
    frames = ["%s", "%s", "%s+", "%s]", r"%s\b", r"%s{0}a+\b", "(?<=%s).", "(?<=a?%s)."]
    return rng.choice(["", "(?i)"]) + rng.choice(frames) % f"[{rng.choice(['', '^'])}{members}]"


def spilling(rng):
    """Classes that regex-syntax closes early, so that it reads their rest as a pattern."""

    def odd():
        rest = "".join(rng.choices(SPILT, k=rng.randint(0, 5)))
        return f"[{rng.choice(['', 'a', '^'])}+-[a]{rest}]"

    frames = _words(
        r"%s %s %s+ %s(?!c) (?:%s)+\b (?<=%s). (?<=a?%s+). (?i)%s (%s)(b)?(?(2)a|c) %s(?=c)"
    )
    return rng.choice(frames) % (odd() + rng.choice(["", "", "b", "(b)" + odd(), "|" + odd()]))


def defining(rng):
    """`(?(DEFINE)...)` where it is left out, which moves repeats and the numbers of groups."""
    pieces = _words("a b b? (a) (b) (b)? (?(DEFINE)(a)) (?(DEFINE)a) (?(DEFINE)a)+ (?(DEFINE)a)?")
    frame = rng.choice(["%s", "(?<=%s).", "(?<!%s).", r"(?<=\b%s).", "(?=%s)"])
    test = rng.choice(["", "(?(1)a|b)", "(?(2)a|b)"])
    return frame % "".join(rng.choices(pieces, k=rng.randint(1, 4))) + test


def reversing(rng):
    """Reversed intervals beside the ends of the text."""
    pieces = _words(
        r"a{3,1} .{3,2} [ab]{2,1} a{2,0} (?:a|é){2,1} b? b* ^ $ $ (?:$|a$) (?:$)+ ($) (?:a$)?"
    )
    frame = rng.choice(
        ["%s", "^%s", "^%s$", "(?!c)%s$", "(?>%s$)", "^%s(?=$)", "(?=%s).", "^a|^%s$"]
    )
    return frame % "".join(rng.choices(pieces, k=rng.randint(1, 3)))


def straying(rng):
    """Conditions on groups that are absent, which test the engine's other registers."""
    tests = _words(r"(?(1)) (?(2)) (?(3)) (?(4)) (?(2)a|b) (?(3)a|b) (?(5)a|b) \g<1>")
    source = _nested(rng, 2, _words("(?: ( (?> (?~ (?= (?! (?<= (?(1) (?(2) (?(3)"), tests)
    first, call, rest = source.partition(r"\g<1>")
    return first + call + rest.replace(call or "\0", "b")


def scrambled(rng):
    """Bits of syntax in any order; most are invalid."""
    return rng.choice(["", "", "(?x)"]) + "".join(rng.choices(SYNTAX, k=rng.randint(1, 6)))


DRAWS = [looping, neighbouring, stacked, looking, stateful, bracketed, scrambled]
DRAWS += [spilling, defining, reversing, straying, rewritten]
DRAWS += [fuzzing.well_formed, fuzzing.caseless, fuzzing.rare, fuzzing.referring]


def _outcome(function, *arguments):
    try:
        return function(*arguments)
    except (Rejected, ValueError) as error:
        return error


def compare(syntax, source, texts):
    """How the pattern is run. Raises AssertionError at any difference from the oracle."""
    oracle, as_oniguruma = SecondSteps(syntax), syntax == "oniguruma"
    fault = _outcome(oracle.replace, source, "\ue000", "")
    try:
        held = translate_fancy(source, as_oniguruma=as_oniguruma)
    except PatternInvalid as error:
        assert fault != "", f"{source!r} is valid, yet: {error}"
        return "invalid"
    assert fault == "", f"{source!r} is invalid: {fault}"
    dfa = to_dfa(tree := parse(held))
    for text in filter(None, texts):
        expected = _outcome(oracle.replace, source, "\ue000", text)
        spans = _outcome(finder(held, True), text)
        if "time limit" in str(spans) and not isinstance(expected, Rejected):
            return "too slow"
        if isinstance(expected, Rejected) or isinstance(spans, ValueError):
            assert isinstance(expected, Rejected), f"{source!r} on {text!r}: {spans}"
            assert isinstance(spans, ValueError), f"{source!r} on {text!r}: {expected}"
            return "fails in both"
        found = "\ue000".join(fuzzing.gaps_between(spans, text))
        assert found == expected, f"{source!r} on {text!r}: {found!r}, not {expected!r}"
        assert dfa is None or dfa.spans(text) == spans, f"{source!r} on {text!r}: the DFA differs"
    return "dfa" if dfa else "machine" if isinstance(tree, Search) else "regex"


def compare_tiktoken(source, texts):
    """The same for tiktoken, which shows the matches that are not empty."""
    parts = {text[i:j].encode() for text in texts for j in range(len(text) + 1) for i in range(j)}
    tokens = [*parts, b""]
    ranks = {token: rank for rank, token in enumerate(tokens)}
    try:
        peer = tiktoken.Encoding("t", pat_str=source, mergeable_ranks=ranks, special_tokens={})
    except ValueError:
        peer = None
    held = _outcome(translate_tiktoken, source)
    assert isinstance(held, str) == bool(peer), f"{source!r}: {held}"
    for text in filter(None, texts if peer else ()):
        try:
            expected = [*filter(None, (tokens[i].decode() for i in peer.encode(text)))]
        except BaseException:  # a panic is no Exception
            continue
        found = [text[start:end] for start, end in finder(held, True)(text) if start < end]
        assert found == expected, f"{source!r} on {text!r}: {found!r}, not {expected!r}"
    return held


def texts_for(rng, source):
    few = rng.choices(["ab", "ab", "aab", "abc", "aAb \r\n"], k=10)
    plain = ["".join(rng.choices(letters, k=rng.randint(1, 7))) for letters in few]
    return plain + fuzzing.texts_for(rng, source, 5)


def campaign(draw, syntax, seed, count):
    """Compare `count` drawn patterns, and tally how they are run."""
    rng = random.Random(seed)
    sources = (draw(rng) for _ in range(count))
    return Counter(compare(syntax, source, texts_for(rng, source)) for source in sources)


if __name__ == "__main__":
    for draw in DRAWS:
        for syntax in SYNTAXES:
            print(draw.__name__, syntax, dict(campaign(draw, syntax, *map(int, sys.argv[1:]))))
