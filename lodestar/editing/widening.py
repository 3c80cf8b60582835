"""Patterns that cut a script's words at their marks: noticing that, and widening them for it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations

from lodestar import patterns
from lodestar._util.printable import quoted
from lodestar.formats.splitting import isolating
from lodestar.oniguruma import FANCY_MARK
from lodestar.reference import words
from lodestar.spec import Spec
from lodestar.spec.models import affixes_of
from lodestar.spec.pipeline import is_byte_level
from lodestar.spec.pre_tokenizers import Split, Step, chained, steps
from lodestar.spec.steps import MARK, ByteLevel, Metaspace, Pattern
from lodestar.train.bpe import Words
from lodestar.unicode import CharSet
from lodestar.unicode.byte_alphabet import from_alphabet, to_alphabet
from lodestar.unicode.tables import property_set

# Marks of any script, as Arabic's vowels and Latin's accents have none, and the two joiners.
_MARKS = "\\p{M}\u200c\u200d"
# What may open a word, after a sample that shows whether a pattern lets it.
_LEADS = {"(": r"[^\r\n\p{L}\p{N}]?", " ": " ?", MARK: f"{MARK}?"}
_KEEP_MATCHES = (("Isolated", False), ("Isolated", True), ("Removed", True))
# The share of a corpus's pieces that must start at a mark for that to be worth a note.
_NOTABLE = 0.02


@cache
def _script_of(char: str) -> str | None:
    """A letter's name opens with that of its script, as "TAI THAM LETTER HIGH KA" does."""
    name = unicodedata.name(char, "").title().split()
    for script in ("_".join(name[:length]) for length in (3, 2, 1)):
        with suppress(KeyError):
            if char in property_set(_plain(script)):
                return script
    return None


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


@dataclass(frozen=True)
class Scripts:
    """The letters and marks of some scripts. `samples` has a word with a mark for each."""

    members: CharSet
    samples: tuple[str, ...]

    @classmethod
    def named(cls, names: Iterable[str]) -> "Scripts":
        members, samples = CharSet(), []
        for name in names:
            try:
                own = property_set(_plain(name))
            except KeyError:
                own = CharSet()
            letters = (own & property_set("l")).chars()
            letter = next((c for c in letters if _plain(_script_of(c) or "") == _plain(name)), None)
            if letter is None:
                raise ValueError(
                    f"{quoted(name)} is no script that a pattern can be widened for. Name one as "
                    "Unicode does, such as Tamil, Devanagari or Thai."
                )
            marks = own & property_set("m")
            members |= marks | CharSet.of(letters)
            samples.append(letter + (marks.chars() or ["\u0301"])[0] + letter)
        return cls(members, tuple(samples))

    def occur_in(self, text: str) -> bool:
        return bool(self._runs.search(text))

    def widened(self, spec: Spec) -> Spec:
        """The spec with words of these scripts left whole. Other text is cut as it was."""
        before, after = list(steps(spec.pre_tokenizer).values()), list[Step]()
        for at, step in enumerate(before):
            after += self._widened(step) if self._is_cut_by(step) else [step]
            if isinstance(step, ByteLevel):  # Later steps see no characters.
                after += before[at + 1 :]
                break
        return spec if after == before else replace(spec, pre_tokenizer=chained(after))

    def _is_cut_by(self, step: Step) -> bool:
        return not all(_is_whole(step, sample) for sample in self.samples)

    def _widened(self, step: Step) -> list[Step]:
        if isinstance(step, ByteLevel):
            # After a Split, ByteLevel would put its space before every piece.
            space = [Metaspace(" ", "always", False)] if step.add_prefix_space else []
            spelling = replace(step, add_prefix_space=False, use_regex=False)
            return [*space, *self._widened(isolating(patterns.GPT2)), spelling]
        if not (isinstance(step, Split) and (step.behavior, step.invert) in _KEEP_MATCHES):
            raise ValueError(
                f"the pre-tokenizer's {type(step).__name__} step cuts these words, and only a "
                "pattern that matches whole words can be widened."
            )
        if step.pattern.text.startswith(FANCY_MARK):
            raise ValueError("this pattern cannot be widened, as only fancy-regex can run it.")
        letter, own = self.samples[0][0], _listed(self.members)
        lead = next((_LEADS[each] for each in _LEADS if _is_whole(step, each + letter)), "")
        # The word must hold a mark. It opens with one where the old pattern took its start.
        marks = _listed(self.members & property_set("m"))
        start = f"[{own}]+[{_MARKS}]" + (f"|[{marks}]" if marks else "")
        text = f"{lead}(?:{start})[{own}{_MARKS}]*|{step.pattern.text}"
        return [replace(step, pattern=Pattern(text, True))]

    def select(self, spec: Spec, counted: Words) -> tuple[Words, set[str]]:
        """These scripts' part of a corpus's words, and the tokens that other text could take."""
        in_bytes, runs = is_byte_level(spec), Counter[str]()
        for word, count in counted:
            for run in self._runs.findall(_text(word, in_bytes)):
                runs[run] += count
        if not runs:
            raise ValueError("the corpus holds no word of the script that --widen names")
        spell = (lambda text: to_alphabet(text.encode())) if in_bytes else str
        own = {char for char in set("".join(runs)) if char in self.members}
        telling = {spell(char) for char in own}
        telling |= {to_alphabet(c.encode()[:-1]) for c in own if in_bytes and self._fills_page(c)}
        openings = {spell(char)[:length] for char in own for length in (2, 3)}
        # A token with no whole character of these scripts lies within two and the gap between them.
        between = re.compile(f"(?=(.[^{_listed(self.members)}]{{0,8}}.?))", re.DOTALL)
        stretches = {spell(each) for run in runs for each in between.findall(run)}
        parts = {s[a:b] for s in stretches for a, b in combinations(range(len(s) + 1), 2)}
        shared = {part for part in parts - openings if telling.isdisjoint(_short_parts(part))}
        prefix, suffix = affixes_of(spec.model)
        barred = {a + part + b for part in shared for a in {"", prefix} for b in {"", suffix}}
        return [(spell(run), count) for run, count in runs.items()], barred

    def _fills_page(self, char: str) -> bool:
        """Whether all characters that differ from this one in the last byte are of its script."""
        first, script = ord(char) & ~63, _script_of(char)
        page = CharSet((first, first + 64)) & property_set("assigned")
        return first > 0 and script is not None and not page - property_set(_plain(script))

    @cached_property
    def _runs(self) -> re.Pattern[str]:
        own, marks = _listed(self.members), _listed(property_set("m"))
        return re.compile(f"[ {MARK}]?(?:[{own}][{marks}\u200c\u200d]{{0,8}})+")


def _short_parts(text: str) -> Iterator[str]:
    return (text[at : at + length] for at in range(len(text)) for length in (1, 2, 3, 4))


def _listed(chars: CharSet) -> str:
    """The inside of a class. As they are, letters and marks mean the same to every engine."""
    return "".join(chr(a) if b - a == 1 else f"{chr(a)}-{chr(b - 1)}" for a, b in chars.ranges())


def _is_whole(step: Step, text: str) -> bool:
    return len(words(None, step, text)) == 1


def _text(word: str, in_bytes: bool) -> str:
    return (from_alphabet(word) or b"").decode(errors="replace") if in_bytes else word


def cut_at_marks(spec: Spec, counted: Words, widened: Scripts | None) -> Iterator[str]:
    """A note for each script whose words were often cut before a mark, as `counted` shows."""
    in_bytes, cuts, scripts = is_byte_level(spec), Counter[str | None](), Counter[str | None]()
    for word, count in counted:
        first = _text(word, in_bytes).lstrip(f" {MARK}")[:1]
        if first.isalpha():
            scripts[_script_of(first)] += count
        elif (
            first and first in property_set("m") and first not in property_set("variationselector")
        ):
            cuts[_script_of(first)] += count
    del scripts[None]
    for commonest, _ in scripts.most_common(1):
        cuts[commonest] += cuts.pop(None, 0)
    pieces = sum(count for _, count in counted)
    for script, count in cuts.most_common():
        if not script or count < _NOTABLE * pieces:
            continue
        share = f"{count / pieces:.0%} of the corpus's pieces start at one"
        if widened and widened.members & property_set(_plain(script)):
            yield f"A step that cannot be widened cuts {script} words at some marks: {share}."
        else:
            yield (
                f"The tokenizer's pattern cuts {script} words at their vowel signs or other marks: "
                f"{share}. No token can cross such a cut, so fewer are learned and words stay "
                f"long. Pass --widen {script}."
            )
