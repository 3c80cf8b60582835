"""Families of tiny tokenizers that differ in a flag or two, and a trial of every proof about them.

The oracle encodes every short text over a family's alphabet, once for each member. Whatever the
prover says of any two members has to hold on all of those texts.
"""

import copy
import itertools
import json
from collections import Counter
from contextlib import suppress
from functools import cached_property
from random import Random

import lodestar
from lodestar.equivalence.proofs import Proofs
from tests.support.live import FAILED, attempt, oracle_for
from tests.support.pipelines import ALLOW
from tests.support.second_comparison import marked_2, random_marking
from tests.support.second_oracle import SecondOracle

FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
BEHAVIORS = ("Isolated", "Removed", "Contiguous", "MergedWithNext", "MergedWithPrevious")
PATTERNS = ("a", " ", "a+", "ab|a", "a|ab", "[ab]+", r"\S+", r"\S+|\s", r"\s+", "a*", r"[^b]|b+")
BPE_OPTIONS = {
    "unk_token": (None, "<u>", "b"),
    "fuse_unk": (False, True),
    "byte_fallback": (False, True),
    "ignore_merges": (False, True),
}


def replacing(old, new, kind="String"):
    return {"type": "Replace", "pattern": {kind: old}, "content": new}


NORMALIZERS = [
    *({"type": name} for name in ("Lowercase", "NFC", "NFD", "NFKC", "StripAccents", "Nmt")),
    *({"type": "Prepend", "prepend": text} for text in "▁ a"),
    *(replacing(*change) for change in [(" ", "▁"), (" ", ""), ("b", ""), ("b", "a"), ("ab", " ")]),
    replacing(r"\s+", " ", "Regex"),
    *(
        {"type": "Strip", "strip_left": left, "strip_right": right}
        for left, right in itertools.product((False, True), repeat=2)
    ),
    *(
        {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True}
        | {"lowercase": True, "strip_accents": accents}
        for accents in (None, True, False)
    ),
]
PLAIN_CUTS = ("Whitespace", "WhitespaceSplit", "BertPreTokenizer", "UnicodeScripts")
PROCESSORS = [
    None,
    {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True},
    {"type": "BertProcessing", "sep": ["<u>", 0], "cls": ["<u>", 0]},
    {"type": "RobertaProcessing", "sep": ["<u>", 0], "cls": ["<u>", 0]}
    | {"trim_offsets": False, "add_prefix_space": False},
    *(
        {
            "type": "TemplateProcessing",
            **{
                name: [
                    {"SpecialToken" if item == "u" else "Sequence": {"id": item, "type_id": 0}}
                    for item in items
                ]
                for name, items in (("single", single), ("pair", pair))
            },
            "special_tokens": {"u": {"id": "u", "ids": [0], "tokens": ["<u>"]}},
        }
        for single, pair in [("A", "AB"), ("A", "BA"), ("uAu", "uAuBu"), ("uAu", "uAuuBu")]
    ),
]
DECODERS = [
    None,
    {"type": "Fuse"},
    {"type": "Sequence", "decoders": []},
    {"type": "Strip", "content": " ", "start": 0, "stop": 0},
    {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    *(
        {"type": "Metaspace", "replacement": "▁", "prepend_scheme": s}
        for s in ("first", "always", "never")
    ),
]


def coin(rng, chance=0.5):
    return rng.random() < chance


def random_cut(rng):
    kinds = [
        {"type": rng.choice(PLAIN_CUTS)},
        {"type": "WhitespaceSplit"},
        {"type": "Digits", "individual_digits": coin(rng)},
        {"type": "Punctuation", "behavior": rng.choice(BEHAVIORS)},
        {"type": "ByteLevel", "trim_offsets": True}
        | {"add_prefix_space": coin(rng), "use_regex": coin(rng)},
        {"type": "Metaspace", "replacement": "▁", "split": coin(rng)}
        | {"prepend_scheme": rng.choice(("first", "always", "never"))},
        {"type": "Split", "pattern": {"Regex": rng.choice(PATTERNS)}}
        | {"behavior": rng.choice(BEHAVIORS), "invert": coin(rng)},
    ]
    return rng.choice(kinds)


class Draft:
    """A tokenizer over "a", "b", the space and one character more. Each `alter_` edits it."""

    def __init__(self, rng, alphabet):
        self.alphabet = alphabet
        self.normalizers = [rng.choice(NORMALIZERS) for _ in range(rng.choice((0, 0, 0, 1, 1, 2)))]
        self.cuts = [random_cut(rng) for _ in range(rng.choice((0, 0, 1, 1, 1, 2)))]
        self.processor, self.decoder = rng.choice(PROCESSORS[:3]), None
        self.kind = rng.choice(("BPE",) * 6 + ("Unigram", "WordPiece", "WordPiece", "WordLevel"))
        self.prefix = rng.choice(("", "", "", "#")) if self.kind == "BPE" else ""
        self.prefix = rng.choice(("#", "a", "")) if self.kind == "WordPiece" else self.prefix
        self.suffix = rng.choice(("", "", "", "", "$", "b")) if self.kind == "BPE" else ""
        self.options = {name: values[coin(rng, 0.3)] for name, values in BPE_OPTIONS.items()}
        self.longest_word, self.has_unknown = 100, coin(rng, 0.8)
        marks = {"Metaspace": "▁", "ByteLevel": "Ġ"}
        space = next((marks[cut["type"]] for cut in self.cuts if cut["type"] in marks), " ")
        self.letters = "ab" + space + alphabet[3] * coin(rng)
        self.scores = {"<u>": -3.0}
        for head, char, tail in itertools.product(
            ("", self.prefix), self.letters, ("", self.suffix)
        ):
            if coin(rng, 0.6 if self.kind == "WordPiece" else 0.92):
                self.scores[head + char + tail] = -2.0
        self.merges, self.added = [], {}
        for _ in range(rng.randint(1, 6)):
            self.alter_add_token(rng)
        for _ in range(rng.choice((0, 1, 1, 2, 3))):
            self.alter_add_added(rng)

    def alter_add_token(self, rng):
        plain = [token for token in self.scores if coin(rng, 0.3) or not token.startswith("<")]
        if self.kind != "BPE":  # Its parts need not be tokens.
            plain += [head + char for head in ("", self.prefix) for char in self.letters]
        left = rng.choice(plain or ["<u>"])
        right = rng.choice([token for token in plain if token.startswith(self.prefix)] or [None])
        if right and len(joined := left + right[len(self.prefix) :]) <= 5:
            self.scores.setdefault(joined, rng.choice((-1.0, -2.0, -3.0, -4.0)))
            if coin(rng, 0.9):
                self.merges.insert(rng.choice((0, *[len(self.merges)] * 3)), [left, right])

    def alter_add_symbol(self, rng):
        char = rng.choice(self.letters + self.alphabet)
        byte = f"<0x{char.encode()[0]:02X}>"
        self.scores.setdefault(rng.choice((char, self.prefix + char, byte)), -2.0)

    def alter_add_added(self, rng):
        spaces = coin(rng, 0.4)
        content = "".join(rng.choices(" " if spaces else self.alphabet, k=rng.randint(1, 2)))
        if self.merges and coin(rng, 0.4):
            left, right = rng.choice(self.merges)
            content = left + right[len(self.prefix) :]
        self.added.setdefault(
            content, {flag: coin(rng, 0.15 if flag == "single_word" else 0.4) for flag in FLAGS}
        )

    def alter_flag(self, rng):
        if self.added:
            rng.choice(list(self.added.values()))[rng.choice(FLAGS)] ^= True

    def alter_merges(self, rng):
        if self.merges:
            moved = self.merges.pop(rng.randrange(len(self.merges)))
            if coin(rng):
                self.merges.insert(rng.randint(0, len(self.merges)), moved)

    def alter_model(self, rng):
        name = rng.choice(list(BPE_OPTIONS))
        self.options[name] = rng.choice([v for v in BPE_OPTIONS[name] if v != self.options[name]])
        self.scores[rng.choice(list(self.scores))] = rng.choice((-1.0, -3.0, -20.0))
        self.longest_word = rng.choice((100, 100, 3))

    def alter_front(self, rng):
        steps, fresh = rng.choice(
            [(self.normalizers, rng.choice(NORMALIZERS)), (self.cuts, random_cut(rng))]
        )
        at = rng.randint(0, len(steps))
        steps[at : at + coin(rng)] = [fresh] * coin(rng, 0.8)
        if coin(rng, 0.2):
            steps.reverse()

    def alter_cut(self, rng):
        for at, cut in enumerate(self.cuts):
            fresh = next(c for c in iter(lambda: random_cut(rng), None) if c["type"] == cut["type"])
            name = rng.choice(list(fresh))
            self.cuts[at] = cut | {name: fresh[name]}

    def alter_ends(self, rng):
        self.processor, self.decoder = rng.choice(PROCESSORS), rng.choice(DECODERS)

    def altered(self, rng):
        draft = copy.deepcopy(self)
        changes = [name for name in dir(self) if name.startswith("alter_")]
        changes += ["alter_flag", "alter_add_token", *["alter_merges", "alter_add_added"] * 2]
        for name in rng.choices(changes, k=rng.choice((1, 1, 2))):
            getattr(draft, name)(rng)
        return draft

    def model(self):
        if self.kind == "Unigram":
            unknown = {"unk_id": 0 if self.has_unknown else None}
            pieces = list(map(list, self.scores.items()))
            return {"vocab": pieces, "byte_fallback": self.options["byte_fallback"], **unknown}
        model = {"vocab": dict(zip(self.scores, itertools.count())), "unk_token": "<u>"}
        if self.kind != "WordLevel":
            model["continuing_subword_prefix"] = self.prefix
        if self.kind == "WordPiece":
            model["max_input_chars_per_word"] = self.longest_word
        if self.kind == "BPE":
            model |= {"merges": self.merges, "end_of_word_suffix": self.suffix, **self.options}
        return model

    def document(self):
        ids = dict(zip(self.scores, itertools.count()))
        return {
            "added_tokens": [
                {"id": ids.setdefault(content, len(ids)), "content": content, **flags}
                for content, flags in self.added.items()
            ],
            "normalizer": {"type": "Sequence", "normalizers": self.normalizers},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": self.cuts},
            "post_processor": self.processor,
            "decoder": self.decoder,
            "model": {"type": self.kind, **self.model()},
        }


def texts_over(alphabet, longest):
    sizes = range(longest + 1)
    return ["".join(chars) for size in sizes for chars in itertools.product(alphabet, repeat=size)]


class Member:
    """A tokenizer, and what the oracle makes of each input once a proof asks for that."""

    def __init__(self, document, inputs):
        self.document, self.inputs = document, inputs
        self.spec = lodestar.loads(json.dumps(document), allow=ALLOW, engine="reference").spec

    @cached_property
    def oracle(self):
        return oracle_for(self.document)

    @cached_property
    def ids(self):
        batch = attempt(self.oracle.encode_batch_fast, self.inputs)
        if batch is not FAILED:
            return [encoding.ids for encoding in batch]
        each = (attempt(self.oracle.encode_batch_fast, [text]) for text in self.inputs)
        return [one if one is FAILED else one[0].ids for one in each]

    def decoded(self, rows):
        return [self.oracle.decode_batch(rows, skip) for skip in (True, False)]


class SecondMember(Member):
    """The same in version 2.0."""

    @cached_property
    def oracle(self):
        return SecondOracle(self.document)

    @cached_property
    def ids(self):
        return [FAILED if ids is None else ids for ids in self.oracle.ids(self.inputs)]

    def decoded(self, rows):
        return [[self.oracle.decode(ids, skip) for ids in rows] for skip in (True, False)]


def two_version_family(seed, longest, size=4):
    """A family with each member in both versions, over a character that the oracles may part on."""
    rng = Random(seed)
    alphabet = "ab " + rng.choice("?1\n▁²\u061d\ua7dc\u32ff\U00010d40\U00010940")
    inputs = [*texts_over(alphabet, longest), *itertools.product(("", "a", " b"), repeat=2)]
    first, members = Draft(rng, alphabet), {}
    for draft in [first, *(first.altered(rng) for _ in range(size))]:
        document = draft.document()
        marking = {"piece_normalizer": random_marking(rng)}
        forms = [document, marked_2(document), *[marked_2(document) | marking] * coin(rng, 0.3)]
        for form in forms:
            with suppress(lodestar.Refusal):
                kind = SecondMember if "version" in form else Member
                members.setdefault(repr(form), kind(form, inputs))
    return list(members.values())


def family(seed, longest, size=8):
    """A draft and its variants, less those that are refused, each with the same inputs."""
    rng = Random(seed)
    alphabet = "ab " + rng.choice("??1A\n\x0b\u0301é▁#")
    inputs = [*texts_over(alphabet, longest), *itertools.product(("", "a", " b"), repeat=2)]
    first = Draft(rng, alphabet)
    members = {}
    for draft in [first, *(first.altered(rng) for _ in range(size))]:
        try:
            member = Member(draft.document(), inputs)
        except lodestar.Refusal:
            continue
        members.setdefault(repr(member.document), member)
    return list(members.values())


def claims(a, b):
    """Each thing that is proved of two members, with the inputs that contradict it."""
    proofs = Proofs(a.spec, b.spec)
    if proofs.same_ids or proofs.extends:
        new = set() if proofs.same_ids else set(proofs.new_tokens.values())
        rows = zip(a.inputs, a.ids, b.ids, strict=True)
        against = [text for text, ours, theirs in rows if ours != theirs and new.isdisjoint(theirs)]
        yield "same ids" if proofs.same_ids else "extends", against
        if proofs.same_decoding:
            shared = [x for x, y in zip(a.ids[:100], b.ids, strict=False) if x == y != FAILED]
            yield "same decoding", [] if a.decoded(shared) == b.decoded(shared) else shared[:3]


def trial(seeds, longest, family=family):
    """How many proofs of each kind were tried, and a line for each false one."""
    counts, false = Counter(), []
    for seed in seeds:
        for a, b in itertools.permutations(family(seed, longest), 2):
            counts["pairs"] += 1
            for claim, against in claims(a, b) if a.spec != b.spec else ():
                counts[claim] += 1
                counts[f"{claim}, across versions"] += a.spec.version != b.spec.version
                if against:
                    files = "\n".join(json.dumps(member.document) for member in (a, b))
                    false.append(f"seed {seed}: {claim} is false on {against[0]!r}\n{files}")
    return counts, false
