"""Where a long document may be cut, so that its parts give the ids or the words of the whole.

A place is judged from a window of text around it. The window goes through the pipeline's stages,
and each stage either shows that what it makes of one side cannot depend on the other side, whatever
lies beyond the window, or turns the place down. A stage narrows the window to what it is sure of.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import dropwhile, islice, product, takewhile
from typing import NamedTuple, Self

from lodestar import patterns
from lodestar.oniguruma import Dfa, Dfas
from lodestar.reference import added_strings, normalize, words
from lodestar.spec import Spec, models, normalizers, pre_tokenizers, processors
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Replace
from lodestar.spec.vocab import Vocab
from lodestar.unicode import charset, compositions, graphemes, step_map

# Characters on each side of a place, beyond those that the added tokens need.
_WINDOW = 32
# How far back from a text's end places are looked for, and how many of each kind are judged.
_SEARCHED, _TRIED = 1 << 16, 64
_KEEP_SPACES = normalizers.NormalForm | normalizers.Lowercase
_WORD_END = re.compile(r"(?<=\S)\s")


class Cut(NamedTuple):
    """The second part starts at `at`. It is encoded after `lead`, whose ids are then dropped.

    So whatever a tokenizer does to the start of a text, such as adding a mark, befalls the lead.
    With no lead, a space is `skipped` where the normalizer puts one before the second part anyway.
    """

    at: int
    lead: str
    skipped: int


class _Unsure(Exception):
    """A stage cannot tell that the place is safe."""


class _Sides(NamedTuple):
    """What is known to lie just before a place, and just after it."""

    left: str
    right: str

    def mapped(self, change: Callable[[str], str]) -> "_Sides":
        return _known(change(self.left), change(self.right))


class Cuts:
    """Finds the places that none of some pipelines would notice."""

    def __init__(self, judges: list["_Judge"], has_lead: bool) -> None:
        self._judges = judges
        self.has_lead = has_lead

    @classmethod
    def keeping_ids(cls, *specs: Spec) -> Self:
        """Cuts at which `Batch.ids` gives the ids of the whole, for each of these tokenizers."""
        return cls([_Judge(spec, has_lead=True) for spec in specs], has_lead=True)

    @classmethod
    def keeping_words(
        cls,
        normalizer: normalizers.Normalizer | None,
        pre_tokenizer: pre_tokenizers.PreTokenizer | None,
    ) -> Self:
        """Cuts at which the parts, each taken alone, give the words of the whole."""
        spec = Spec(models.WordLevel(Vocab(), ""), (), normalizer, pre_tokenizer)
        return cls([_Judge(spec, has_lead=False)], has_lead=False)

    def last(self, text: str) -> Cut | None:
        """A safe cut near the end of a stretch of a document, if one is found."""
        return next(filter(None, map(partial(self.at, text), self._candidates(text))), None)

    def at(self, text: str, at: int) -> Cut | None:
        """The cut at this place, if it is safe whatever comes before and after the text."""
        sides = _Sides(text[max(at - self._reach, 0) : at], text[at : at + self._reach])
        if all(sides) and all(judge.allows(sides) for judge in self._judges):
            skipped = any(judge.skips_a_space for judge in self._judges)
            return Cut(at, sides.left if self.has_lead else "", skipped)
        return None

    @cached_property
    def _reach(self) -> int:
        return _WINDOW + max((judge.margin for judge in self._judges), default=0)

    def _candidates(self, text: str) -> Iterator[int]:
        """Ends of words, and then a place for each pair of characters, the last first."""
        end = len(text) - self._reach
        start = max(end - _SEARCHED, 1)
        near = max(end - _SEARCHED // 64, start)
        for stretch in (near, end), (start, near):
            ends = [match.start() for match in _WORD_END.finditer(text, *stretch)]
            yield from islice(reversed(ends), _TRIED)
        pairs = {(text[at - 1], text[at]): at for at in range(start, end)}
        kinds = {
            (ord(a).bit_length(), a.isalpha(), b.isalpha()): at for (a, b), at in pairs.items()
        }
        yield from kinds.values()
        yield from islice(reversed(pairs.values()), _TRIED)


class _Judge:
    """One pipeline. Without a lead, it also turns down places where the second part gets a mark."""

    def __init__(self, spec: Spec, *, has_lead: bool) -> None:
        self._spec = spec
        self._has_lead = has_lead
        self._dfas = Dfas()

    @cached_property
    def margin(self) -> int:
        """How much of a window's edges could belong to added tokens."""
        return sum(max(map(len, tokens), default=0) for tokens in self._added)

    @cached_property
    def skips_a_space(self) -> bool:
        """Whether the normalizer treats the start of a text as it does a space."""
        steps = normalizers.steps(self._spec.normalizer).values()
        match list(dropwhile(lambda step: isinstance(step, _KEEP_SPACES), steps)):
            case [normalizers.Prepend(mark), *rest] if not self._has_lead:
                is_space = mark == " " or rest[:1] == [Replace(Pattern(" ", False), mark)]
                return is_space and not any(isinstance(s, normalizers.Prepend) for s in rest)
        return False

    def allows(self, sides: _Sides) -> bool:
        if not _frames_one_text(self._spec.post_processor):
            return False
        if self.skips_a_space and not _is_lone_space(sides.right):
            return False
        raw, normalized = self._added
        try:
            sides = self._between_tokens(sides, raw)
            for step in normalizers.steps(self._spec.normalizer).values():
                sides = self._normalized(sides, step)
            joined: _Sides | None = self._between_tokens(sides, normalized)
            for at, split in enumerate(pre_tokenizers.steps(self._spec.pre_tokenizer).values()):
                if at and isinstance(split, Metaspace):  # Any piece may then lie at the start.
                    self._marks_a_start(split.prepend_scheme == "first")
                joined = joined and self._pre_tokenized(joined, split)
        except _Unsure:
            return False
        return joined is None or self._no_merge_joins(joined.left[-1], joined.right[0])

    @cached_property
    def _added(self) -> tuple[set[str], set[str]]:
        """What is looked for in the raw text, and in the normalized text."""
        spec, strings = self._spec, added_strings(self._spec)
        normalized = {strings[t.id] for t in spec.added if t.normalized and t.id in strings}
        return {t.content for t in spec.added if not t.normalized}, normalized - {""}

    def _between_tokens(self, sides: _Sides, tokens: set[str]) -> _Sides:
        """The text around the place that no added token can take, nor strip as white space."""
        if not tokens:
            return sides
        text, at = "".join(sides), len(sides.left)
        start = max(map(len, tokens)) - 1
        end = len(text) - start
        for token in filter(text.__contains__, tokens):
            if (before := text.rfind(token, 0, at + len(token) - 1)) >= 0:
                start = max(start, before + len(token))
            if (after := text.find(token, at)) >= 0:
                end = min(end, after)
        sides = _known(text[start:at], text[at : max(end, at)])
        strips = any(token.lstrip or token.rstrip for token in self._spec.added)
        return _stripped(sides) if strips else sides

    def _marks_a_start(self, does: bool) -> None:
        if does and not self._has_lead:
            raise _Unsure

    def _normalized(self, sides: _Sides, step: normalizers.Step) -> _Sides:
        match step:
            case normalizers.Prepend():
                self._marks_a_start(not self.skips_a_space)
                return sides
            case normalizers.Strip(left, right):
                spaces = charset("white_space")
                self._marks_a_start(left and sides.right[0] in spaces)
                if right and sides.left[-1] in spaces:
                    raise _Unsure
                return _stripped(sides)
            case normalizers.BertNormalizer():
                cleaning = replace(step, strip_accents=False, lowercase=False)
                sides = sides.mapped(partial(normalize, cleaning))
                sides = _narrowed(sides, partial(_starts_afresh, "NFD"))
                step = replace(step, clean_text=False, handle_chinese_chars=False)
            case normalizers.NormalForm(form):
                sides = _narrowed(sides, partial(_starts_afresh, form))
            case normalizers.Precompiled():
                sides = _narrowed(sides, _starts_a_cluster)
            case Replace(pattern, version="1.0"):
                sides = _narrowed(sides, self._matcher(pattern).stops_at)
            case (
                normalizers.Lowercase()
                | normalizers.StripAccents()
                | normalizers.Nmt()
                | normalizers.ByteLevel()
            ):
                pass
            case _:
                raise _Unsure
        return sides.mapped(partial(normalize, step))

    def _pre_tokenized(self, sides: _Sides, step: pre_tokenizers.Step) -> _Sides | None:
        """None if a piece ends at the place; else what is known of the piece that spans it."""
        match step:
            case ByteLevel(add_prefix_space, _, use_regex):
                self._marks_a_start(add_prefix_space and sides.right[0] != " ")
                gpt2 = pre_tokenizers.Split(Pattern(patterns.GPT2, True))
                joined = self._split(sides, gpt2) if use_regex else sides
                return joined and joined.mapped(partial(normalize, normalizers.ByteLevel()))
            case Metaspace(mark, scheme, splits):
                sides = sides.mapped(lambda text: text.replace(" ", mark))
                self._marks_a_start(scheme != "never" and sides.right[0] != mark)
                return _by_pairs(sides, Metaspace(mark, "never", splits))
            case pre_tokenizers.Split():
                return self._split(sides, step)
            case (
                pre_tokenizers.FixedLength()
                | pre_tokenizers.UnicodeScripts()
                | pre_tokenizers.MarkWords()
            ):
                raise _Unsure
        return _by_pairs(sides, step)

    def _split(self, sides: _Sides, step: pre_tokenizers.Split) -> _Sides | None:
        matcher = self._matcher(step.pattern)
        if not matcher.stops_at("".join(sides), len(sides.left)):
            raise _Unsure
        # With "m" for a match and "g" for a gap, the reference says which neighbours it parts.
        model = replace(step, pattern=Pattern("m", False))
        cases = product(matcher.roles(sides.left[-1]), matcher.roles(sides.right[0]))
        if not any(_by_pairs(_Sides(*case), model) for case in cases):
            return None
        left, right = (
            "".join(takewhile(lambda char: matcher.roles(char) == "g", side))
            for side in (sides.left[::-1], sides.right)
        )
        return _known(left[::-1], right)

    def _matcher(self, pattern: Pattern) -> "_Matcher":
        dfa = self._dfas.of(pattern.text, pattern.is_regex)
        if dfa is None or len(set(dfa.starts)) > 1:  # It has no automaton, or it looks behind.
            raise _Unsure
        return _Matcher(dfa)

    def _no_merge_joins(self, left: str, right: str) -> bool:
        """Whether the model treats the two halves of one piece as it would two pieces.

        Only plain BPE can be known to. Unigram's sums round otherwise when they start anew.
        """
        model = self._spec.model
        if type(model) is not models.BPE or model.ignore_merges or model.dropout:
            return False
        if any(models.affixes_of(model)) or {left, right} & self._spec.special_contents:
            return False
        pairs, bytes_stand_alone = self._junctions
        if left in model.vocab and right in model.vocab:
            return left + right not in pairs
        return bytes_stand_alone

    @cached_property
    def _junctions(self) -> tuple[set[str], bool]:
        """The characters that merges join, and whether all others become bytes that none does."""
        model = self._spec.model
        assert isinstance(model, models.BPE)
        usable = set(model.vocab) - self._spec.special_contents
        bytes_stand_alone = (
            model.byte_fallback
            and usable.issuperset(models.BYTE_TOKENS)
            and not any("<0x" in left + right for left, right in model.merges)
        )
        return {left[-1:] + right[:1] for left, right in model.merges}, bytes_stand_alone


class _Matcher:
    """What a pattern's automaton shows about a place, whatever state it reaches the place in."""

    def __init__(self, dfa: Dfa) -> None:
        self._accepts = dfa.accepting
        self._bounds, self._classes = dfa.classes[::2], dfa.classes[1::2]
        width = dfa.class_count + 1
        self._rows = [
            dfa.transitions[at : at + width] for at in range(0, len(dfa.transitions), width)
        ]
        self._start = self._rows[dfa.starts[0]]
        if any(self._accepts[state] for state in self._start):  # It can match the empty text.
            raise _Unsure

    def stops_at(self, text: str, at: int) -> bool:
        """Whether every search that reaches the place finds what it would if the text ended."""
        for state in self._after(text[at - 1]):
            at_end = self._accepts[self._rows[state][-1]]
            for step, char in enumerate(text[at:]):
                state = self._rows[state][self._class(char)]
                if self._accepts[state] != (at_end and not step):
                    return False
                if not any(self._rows[state]):
                    break
            else:
                return False
        return True

    def roles(self, char: str) -> str:
        """What the character can be part of: "m" for a match, "g" for a gap."""
        if all(self._accepts[state] for state in self._rows[self._start[self._class(char)]]):
            return "m"
        return "mg" if self._after(char) else "g"

    def _after(self, char: str) -> set[int]:
        """The states of the searches that may still be going on after a character."""
        symbol = self._class(char)
        return {row[symbol] for row in self._rows if any(self._rows[row[symbol]])}

    def _class(self, char: str) -> int:
        return self._classes[bisect_right(self._bounds, ord(char)) - 1]


def _known(left: str, right: str) -> _Sides:
    if not (left and right):
        raise _Unsure
    return _Sides(left, right)


def _stripped(sides: _Sides) -> _Sides:
    spaces = "".join(charset("white_space").chars())
    return _known(sides.left.lstrip(spaces), sides.right.rstrip(spaces))


def _narrowed(sides: _Sides, is_boundary: Callable[[str, int], bool]) -> _Sides:
    """For a step that works on units of text: the whole units on each side of the place."""
    text, at = "".join(sides), len(sides.left)
    if not is_boundary(text, at):
        raise _Unsure
    start = next(filter(partial(is_boundary, text), range(1, at)), at)
    end = next(filter(partial(is_boundary, text), range(len(text) - 1, at, -1)), at)
    return _known(text[start:at], text[at:end])


def _by_pairs(sides: _Sides, step: pre_tokenizers.Step) -> _Sides | None:
    """`_pre_tokenized` for a step whose every decision rests on two neighbouring characters."""
    left, right, whole = (words(None, step, text) for text in (*sides, "".join(sides)))
    return None if left + right == whole else _Sides(left[-1], right[0])


def _is_lone_space(text: str) -> bool:
    return text[0] == " " and len(text) > 1 and _starts_afresh("NFKD", text, 1)


def _starts_afresh(form: str, text: str, at: int) -> bool:
    """Whether a normal form neither reorders nor composes across the place."""
    # The newer tables only add to the older ones, so what they let pass is safe with either.
    parting = normalizers.NormalForm("NFKD" if "K" in form else "NFD", version="2.0")
    first = normalize(parting, text[at])[0]
    is_jamo = "\u1161" <= first <= "\u11c2"
    return not (step_map("combining_class", "2.0")(first) or is_jamo or first in _second_halves())


@cache
def _second_halves() -> set[str]:
    return {pair[1] for pair in compositions("2.0")}


def _starts_a_cluster(text: str, at: int) -> bool:
    """After a mark or a joiner it depends on what came before, unless ASCII follows."""
    before, char = text[at - 1], text[at]
    is_certain = char.isascii() or len(graphemes("a" + before)) == 2
    return is_certain and len(graphemes(before + char)) == 2


def _frames_one_text(processor: processors.Processor | None) -> bool:
    """Whether post-processing only puts tokens before and after the text."""
    steps = [s for s in processors.steps(processor).values() if not isinstance(s, ByteLevel)]
    if len(steps) == 1 and isinstance(steps[0], processors.TemplateProcessing):
        return sum(isinstance(item, processors.SequenceItem) for item in steps[0].single) == 1
    return len(steps) <= 1
