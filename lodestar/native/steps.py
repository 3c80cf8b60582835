"""Normalizers and pre-tokenizers as chains of the kernel's few kinds of step."""

from array import array
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import NamedTuple, assert_never, get_args

from lodestar import patterns
from lodestar.native import _kernel
from lodestar.oniguruma import Dfa, Dfas, Node, to_dfa
from lodestar.oniguruma.nodes import Chars, Choice, Repeat
from lodestar.reference.openings import harmless_openings
from lodestar.reference.prefixes import finder_of
from lodestar.releases import Version
from lodestar.spec import normalizers, pre_tokenizers
from lodestar.spec.pre_tokenizers import Behavior
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Replace
from lodestar.unicode import CharSet, charset, table

_NOTHING = array("I")
_LONGEST_TEXT = 2**32
_LONGEST_LISTING = 2**14  # Past this, the tokens need more states than a DFA has.


class CompiledStep(NamedTuple):
    """One step of the kernel, and what the encoder must know to arrange the chain."""

    kernel: _kernel.Step
    split: tuple[Dfa, Behavior, bool] | None = None
    """For a split by a DFA: the DFA, the behaviour and whether it is inverted."""
    calls_python: bool = False
    needs_origin: bool = False
    """Whether it asks if a piece begins where the original text does."""

    @property
    def splits(self) -> bool:
        return isinstance(self.kernel, _kernel.Split | _kernel.FixedLength | _kernel.ScriptSplit)


def normalizer_steps(
    normalizer: normalizers.Normalizer | None, cutting: pre_tokenizers.PreTokenizer | None = None
) -> list[CompiledStep]:
    """The kernel's steps for a normalizer that this pre-tokenizer follows."""
    opening, dfas = harmless_openings(normalizer, cutting), Dfas()
    steps = normalizers.steps(normalizer).items()
    return [part for where, step in steps for part in _normalize(step, dfas, where in opening)]


def pre_tokenizer_steps(pre_tokenizer: pre_tokenizers.PreTokenizer | None) -> list[CompiledStep]:
    """The kernel's steps for a pre-tokenizer."""
    steps, dfas = pre_tokenizers.steps(pre_tokenizer).values(), Dfas()
    return [part for step in steps for part in _cut(step, dfas)]


def _normalize(
    step: normalizers.Step, dfas: Dfas, may_open: bool = False
) -> Iterator[CompiledStep]:
    match step:
        case normalizers.NormalForm(form):
            yield _normal_form(form, step.version)
        case normalizers.Lowercase():
            lowered = table("lowercase", step.version)
            yield CompiledStep(_kernel.Translate(lowered, _NOTHING, _NOTHING))
        case normalizers.Strip(left, right):
            yield CompiledStep(_kernel.Strip(table("white_space"), left, right))
        case normalizers.StripAccents():
            yield CompiledStep(_kernel.Translate(_NOTHING, _NOTHING, table("mark")))
        case normalizers.Prepend(prefix):
            yield CompiledStep(_kernel.Prefix(prefix, False, False, False))
        case Replace(pattern, content):
            yield _replace(pattern, content, dfas, may_open)
        case normalizers.Nmt():
            yield CompiledStep(
                _kernel.Translate(_to_spaces("nmt_space"), _NOTHING, table("nmt_removed"))
            )
        case normalizers.ByteLevel():
            yield CompiledStep(_kernel.SpellBytes())
        case normalizers.BertNormalizer():
            yield from _bert(step)
        case normalizers.Precompiled(data):
            yield CompiledStep(_kernel.Precompiled(data, table("grapheme")))
        case _:
            assert_never(step)


def _bert(step: normalizers.BertNormalizer) -> Iterator[CompiledStep]:
    if step.clean_text or step.handle_chinese_chars:
        spaces = _to_spaces("white_space") if step.clean_text else _NOTHING
        padded = table("bert_chinese") if step.handle_chinese_chars else _NOTHING
        removed = table("bert_removed") if step.clean_text else _NOTHING
        yield CompiledStep(_kernel.Translate(spaces, padded, removed))
    strips = step.lowercase if step.strip_accents is None else step.strip_accents
    if strips:
        yield _normal_form("NFD", step.version)
    if strips or step.lowercase:
        lowered = table("lowercase", step.version) if step.lowercase else _NOTHING
        yield CompiledStep(
            _kernel.Translate(lowered, _NOTHING, table("bert_accent") if strips else _NOTHING)
        )


@cache
def _normal_form(form: str, version: Version) -> CompiledStep:
    decompositions = table("compatible" if "K" in form else "canonical", version)
    compositions = table("composition", version) if form.endswith("C") else _NOTHING
    classes = table("combining_class", version)
    return CompiledStep(_kernel.NormalForm(classes, decompositions, compositions))


def _replace(pattern: Pattern, content: str, dfas: Dfas, may_open: bool = False) -> CompiledStep:
    if not pattern.is_regex and len(pattern.text) == 1 and len(content) <= 64:
        return CompiledStep(
            _kernel.Translate(_string_map({pattern.text: content}), _NOTHING, _NOTHING)
        )
    dfa = dfas.of(pattern.text, pattern.is_regex)
    return CompiledStep(
        _kernel.Replace(_matcher(dfa or pattern), content, may_open), calls_python=dfa is None
    )


def _to_spaces(name: str) -> "array[int]":
    return _string_map(dict.fromkeys(charset(name).chars(), " "))


def _string_map(images: Mapping[str, str]) -> "array[int]":
    rows = ((ord(char), len(image), *map(ord, image)) for char, image in images.items())
    return array("I", [number for row in rows for number in row])


def _cut(step: pre_tokenizers.Step, dfas: Dfas) -> Iterator[CompiledStep]:
    match step:
        case pre_tokenizers.Split(pattern, behavior, invert):
            is_vast = pattern.listed and len(pattern.text) > _LONGEST_LISTING
            dfa = None if is_vast else dfas.of(pattern.text, pattern.is_regex)
            yield _split(dfa or pattern, behavior, invert)
        case ByteLevel():
            if step.add_prefix_space:
                yield CompiledStep(_kernel.Prefix(" ", True, False, False))
            if step.use_regex:
                yield from _cut(pre_tokenizers.Split(Pattern(patterns.GPT2, True)), dfas)
            yield CompiledStep(_kernel.SpellBytes())
        case Metaspace():
            yield from _metaspace(step, dfas)
        case pre_tokenizers.MarkWords():
            strip, join, opening = step.parts
            yield from (*_normalize(strip, dfas), *_normalize(join, dfas), *_cut(opening, dfas))
        case pre_tokenizers.Whitespace():
            word = charset("word")
            yield _keep(_run(word), _run(~(word | charset("white_space"))))
        case pre_tokenizers.WhitespaceSplit():
            yield _keep(_run(~charset("white_space")))
        case pre_tokenizers.BertPreTokenizer():
            punctuation = charset("punctuation", step.version)
            yield _keep(Chars(punctuation), _run(~(punctuation | charset("white_space"))))
        case pre_tokenizers.Punctuation(behavior):
            yield _split_at(charset("punctuation", step.version), behavior)
        case pre_tokenizers.Digits(individual):
            digits = charset("numeric", step.version)
            yield _split_at(digits, "Isolated" if individual else "Contiguous")
        case pre_tokenizers.CharDelimiterSplit(delimiter):
            yield _keep(_run(~CharSet.of(delimiter)))
        case pre_tokenizers.FixedLength(length):
            yield CompiledStep(_kernel.FixedLength(min(length, _LONGEST_TEXT)))
        case pre_tokenizers.UnicodeScripts():
            yield CompiledStep(_kernel.ScriptSplit(table("script")))
        case _:
            assert_never(step)


def _metaspace(step: Metaspace, dfas: Dfas) -> Iterator[CompiledStep]:
    yield _replace(Pattern(" ", False), step.replacement, dfas)
    if step.prepend_scheme != "never":
        first_only = step.prepend_scheme == "first"
        prefix = _kernel.Prefix(step.replacement, True, first_only, step.version == "2.0")
        yield CompiledStep(prefix, needs_origin=first_only)
    if step.split:
        yield _split_at(CharSet.of(step.replacement), "MergedWithNext")


def _run(members: CharSet) -> Node:
    return Repeat(Chars(members), 1, None)


def _keep(*branches: Node) -> CompiledStep:
    """Keep what the branches match, and drop the rest."""
    return _split(_class_dfa(Choice(branches)), "Removed", True)


def _split_at(members: CharSet, behavior: Behavior) -> CompiledStep:
    # Contiguous has no safe cuts; isolating whole runs is the same, and has them.
    if behavior == "Contiguous":
        return _split(_class_dfa(_run(members)), "Isolated", False)
    return _split(_class_dfa(Chars(members)), behavior, False)


def _split(pattern: Dfa | Pattern, behavior: Behavior, invert: bool) -> CompiledStep:
    step = _kernel.Split(_matcher(pattern), get_args(Behavior).index(behavior), invert)
    if isinstance(pattern, Dfa):
        return CompiledStep(step, (pattern, behavior, invert))
    return CompiledStep(step, calls_python=True)


def _matcher(pattern: Dfa | Pattern) -> _kernel.Matcher:
    if isinstance(pattern, Pattern):
        return _kernel.PythonMatcher(finder_of(pattern))
    return _kernel.DfaMatcher(
        pattern.classes, pattern.class_count, pattern.transitions, pattern.accepting, pattern.starts
    )


@lru_cache(maxsize=64)
def _class_dfa(node: Node) -> Dfa:
    dfa = to_dfa(node)
    assert dfa is not None, "runs of characters always have a DFA"
    return dfa


def needs_spans(normalizing: Iterable[CompiledStep], cutting: Iterable[CompiledStep]) -> bool:
    """Whether only spans can tell which piece begins the original text.

    The kernel can tell without them as long as no step has split the text or deleted from it.
    """
    disturbed = bool(list(normalizing))
    for step in cutting:
        if step.needs_origin and disturbed:
            return True
        disturbed = disturbed or step.splits
    return False


def ends_in_bytes(cutting: list[CompiledStep]) -> bool:
    """Whether the last step only spells bytes, which may then be left to what follows."""
    return bool(cutting) and isinstance(cutting[-1].kernel, _kernel.SpellBytes)
