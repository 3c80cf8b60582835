"""One spelling for pipelines that give the same ids. Each rewrite holds for every text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lodestar import patterns
from lodestar.equivalence.automata import matcher, same_matches
from lodestar.oniguruma import FANCY_MARK, nodes
from lodestar.parity.pipeline_probes import classes, tree
from lodestar.reference import added_strings, normalize
from lodestar.spec import Spec, decoders, normalizers, pre_tokenizers, processors
from lodestar.spec.normalizers import NormalForm, Prepend
from lodestar.spec.pre_tokenizers import Split
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Replace
from lodestar.unicode import charset, step_map

GPT2_SPLIT = Split(Pattern(patterns.GPT2, True))

_PREPEND = 7  # the grapheme class that joins the character after it
_LOOKED_UP_WHOLE = 6  # Precompiled looks up a grapheme of fewer bytes as one


@dataclass(frozen=True)
class Front:
    """The steps between the added tokens and the model."""

    normalizers: tuple[normalizers.Step, ...]
    cuts: tuple[pre_tokenizers.Step, ...]

    def same_as(self, other: "Front") -> bool:
        """Whether both are the same steps, but for the spelling of their patterns."""
        return same_steps(self.normalizers, other.normalizers) and same_steps(self.cuts, other.cuts)


def same_steps(a: Sequence[object], b: Sequence[object]) -> bool:
    """Whether two lists of steps differ at most in how their patterns are spelled."""
    return len(a) == len(b) and all(map(_same_step, a, b))


def _same_step(a: object, b: object) -> bool:
    if isinstance(a, Split | Replace) and isinstance(b, Split | Replace):
        return replace(a, pattern=b.pattern) == b and same_matches(a.pattern, b.pattern)
    return a == b


def front(spec: Spec) -> Front:
    """The spec's front, tidied in ways that hold whatever its added tokens are."""
    steps: list[normalizers.Step] = []
    cuts = [each for cut in pre_tokenizers.steps(spec.pre_tokenizer).values() for each in _cut(cut)]
    # The scheme `first` reads offsets, which two normal forms in a row may place unlike one.
    reads_offsets = any(isinstance(c, Metaspace) and c.prepend_scheme == "first" for c in cuts)
    for step in normalizers.steps(spec.normalizer).values():
        _append_normalizer(steps, step, reads_offsets)
    if steps and cuts and _finds_nothing(steps[-1], cuts[0]):
        del cuts[0]
    return Front(tuple(steps), tuple(cuts))


def front_given_added(spec: Spec) -> Front:
    """The front, tidied further in ways that hold only for this spec's added tokens.

    Metaspace's `first` is `always` if it is shown the whole text: as the first step of all, with
    no added token. One that neither prepends nor splits is a Replace, unless a normalized token
    would be sought between the two places.
    """
    found = _without_respacing(spec, front(spec))
    match found.cuts:
        case (Metaspace(prepend_scheme="first") as first, *rest) if not (
            spec.added or found.normalizers
        ):
            return Front((), (replace(first, prepend_scheme="always"), *rest))
        case (Metaspace(escape, "never", False), *rest) if not any(
            t.normalized for t in spec.added
        ):
            return Front((*found.normalizers, Replace(Pattern(" ", False), escape)), tuple(rest))
    return found


def _without_respacing(spec: Spec, found: Front) -> Front:
    """Drop normalizers that only rewrite white space which the first cut is going to drop.

    No normalized token may hold white space, before or after normalizing, and the later steps
    must keep white space what it is.
    """
    if not (found.cuts and drops_spaces(found.cuts[0])):
        return found
    strings = added_strings(spec)
    normalized = [token for token in spec.added if token.normalized]
    if any(has_space(token.content + strings.get(token.id, " ")) for token in normalized):
        return found
    kept = list(found.normalizers)
    for at, step in reversed(list(enumerate(kept))):
        if only_respaces(step):
            del kept[at]
        elif not isinstance(step, normalizers.Lowercase | normalizers.StripAccents | NormalForm):
            break
    return Front(tuple(kept), found.cuts)


def one_character(step: object) -> str | None:
    """The character that a Replace turns into some text, if that is all that it does."""
    if isinstance(step, Replace) and step.content and not step.pattern.is_regex:
        return step.pattern.text if len(step.pattern.text) == 1 else None
    return None


def _append_normalizer(
    steps: list[normalizers.Step], step: normalizers.Step, reads_offsets: bool
) -> None:
    """Append the step in its usual spelling.

    Two normal forms in a row are the second, compatible if either is, unless offsets are read. A
    Prepend goes before a Replace of one character that it lacks: that Replace deletes nothing, so
    no text is empty for one order only.
    """
    last = steps[-1] if steps else None
    match step:
        case normalizers.Strip(False, False):
            pass
        case normalizers.BertNormalizer(strip_accents=None):
            steps.append(replace(step, strip_accents=step.lowercase))
        case NormalForm(form) if isinstance(last, NormalForm) and not reads_offsets:
            compatible = {"NFC": replace(step, form="NFKC"), "NFD": replace(step, form="NFKD")}
            steps[-1] = compatible.get(form, step) if "K" in last.form else step
        case Prepend(text) if (char := one_character(last)) and char not in text:
            steps.insert(-1, step)
        case _:
            steps.append(step)


def _cut(step: pre_tokenizers.Step) -> list[pre_tokenizers.Step]:
    """The step in its usual spelling.

    ByteLevel's pattern is a Split unless a space is put first. Isolated and Contiguous treat
    matches and gaps alike, so `invert` is idle. With no gaps, a Split that neither removes the
    matches nor joins them to each other isolates them.
    """
    match step:
        case ByteLevel(False, _, use_regex):
            return [*[GPT2_SPLIT] * use_regex, ByteLevel(False, False, False)]
        case ByteLevel():
            return [replace(step, trim_offsets=False)]
        case pre_tokenizers.BertPreTokenizer():
            punctuation = pre_tokenizers.Punctuation("Isolated", version=step.version)
            return [pre_tokenizers.WhitespaceSplit(), punctuation]
        case Split(pattern, "Isolated"):
            return [Split(_gaps_matched(pattern))]
        case Split(pattern, "Contiguous"):
            return [Split(pattern, "Contiguous")]
        case Split(pattern, behavior, invert) if invert or behavior != "Removed":
            found = matcher(pattern)
            return [Split(pattern) if found and found.leaves_no_gaps else step]
    return [step]


def _gaps_matched(pattern: Pattern) -> Pattern:
    """Isolated gaps of one character are the pieces that a last branch for any would give."""
    # After a "#" the rest of a pattern may be a comment.
    takes_branch = "#" not in pattern.text and not pattern.text.startswith(FANCY_MARK)
    found = matcher(pattern) if pattern.is_regex and takes_branch else None
    if found and not found.leaves_no_gaps and found.gaps_are_single:
        return Pattern(rf"(?:{pattern.text})|[\s\S]", True)
    return pattern


def _finds_nothing(normalizer: normalizers.Step, cut: pre_tokenizers.Step) -> bool:
    """Whether the cut is at a character that the normalizer has just replaced."""
    char = one_character(normalizer)
    if not (char and isinstance(normalizer, Replace) and isinstance(cut, Split)):
        return False
    keeps_gaps = not (cut.behavior == "Removed" and cut.invert)
    return keeps_gaps and cut.pattern == normalizer.pattern and char not in normalizer.content


def layout(spec: Spec) -> object:
    """All that the post-processor does to the ids of a text and of a pair.

    It also fixes the order of the texts when no tokens are added, and the room that truncation
    leaves. A chain of steps that insert tokens is equal only to itself.
    """
    steps = processors.steps(spec.post_processor).values()
    match [step for step in steps if not isinstance(step, ByteLevel)]:
        case []:
            return ["A"], ["A", "B"]
        case [processors.BertProcessing((_, sep), (_, cls))]:
            return [cls, "A", sep], [cls, "A", sep, "B", sep]
        case [processors.RobertaProcessing((_, sep), (_, cls))]:
            return [cls, "A", sep], [cls, "A", sep, sep, "B", sep]
        case [processors.TemplateProcessing(single, pair, special)]:
            ids = {token.key: token.ids for token in special}
            return tuple(
                [
                    each
                    for item in items
                    for each in (ids[item.id] if type(item) is processors.SpecialItem else item.id)
                ]
                for items in (single, pair)
            )
    return list(steps)


def settings(spec: Spec) -> tuple[object, object]:
    """All of the saved truncation and padding that bears on ids, overflowing ones included."""
    padding = spec.padding
    if padding is None or padding.length == 0:
        return spec.truncation, None
    multiple = padding.pad_to_multiple_of or 1
    if padding.length is None:
        return spec.truncation, ("longest", multiple, padding.direction, padding.pad_id)
    length = padding.length + -padding.length % multiple
    return spec.truncation, ("fixed", length, padding.direction, padding.pad_id)


def decoding(spec: Spec) -> list[object]:
    """The decoder's steps, without options that decoding does not read."""
    if spec.decoder is None:
        return ["joined by spaces"]
    found: list[object] = []
    for step in decoders.steps(spec.decoder).values():
        match step:
            case ByteLevel():
                found.append(ByteLevel())
            case Metaspace(escape, scheme):
                found.append(Metaspace(escape, "never" if scheme == "never" else "always"))
            case decoders.Strip(_, 0, 0):
                pass
            case _:
                found.append(step)
    while found[-1:] == [decoders.Fuse()]:
        found.pop()
    return found


def has_space(text: str) -> bool:
    """Whether the text has any white space."""
    return any(char in charset("white_space") for char in set(text))


def only_spaces(text: str) -> bool:
    """Whether the text has nothing but white space."""
    return all(char in charset("white_space") for char in text)


def drops_spaces(cut: pre_tokenizers.Step) -> bool:
    """Whether the step drops white space, and treats what lies between on its own."""
    if isinstance(cut, pre_tokenizers.Split) and cut.behavior == "Removed" and cut.invert:
        white = charset("white_space")
        return _is_plain(cut.pattern) and not any(each & white for each in classes(cut.pattern))
    return isinstance(cut, pre_tokenizers.WhitespaceSplit | pre_tokenizers.Whitespace)


def only_respaces(step: normalizers.Step) -> bool:
    """Whether the step does nothing but put some white space in place of other."""
    if not isinstance(step, Replace) or not step.content or not _is_plain(step.pattern):
        return False
    white = charset("white_space")
    inside = not any(each - white for each in classes(step.pattern))
    return inside and only_spaces(step.content)


def passes_spaces(step: normalizers.Step, *, leading: bool) -> bool:
    """Whether white space at that end of a text stays white space, and alters nothing else."""
    leads = [""]
    match step:
        case normalizers.Prepend() | normalizers.ByteLevel():
            return False
        case Replace(Pattern(text, is_regex), _):
            return only_respaces(step) or (bool(text) and not is_regex and not has_space(text))
        case normalizers.Precompiled():
            # It reads graphemes: a mark joins the space before it, a space a few signs before it.
            if leading:
                return False
            grapheme = step_map("grapheme")
            signs = [char for char in map(chr, range(0x20000)) if grapheme(char) == _PREPEND]
            twos = (first + second for first in signs for second in signs)
            leads += [*signs, *(two for two in twos if len(two.encode()) < _LOOKED_UP_WHOLE)]
    white = "".join(charset("white_space").chars())
    bare = {lead: normalize(step, lead).rstrip(white) for lead in leads}
    return all(
        normalize(step, lead + run).rstrip(white) == bare[lead]
        for lead in leads
        for run in (*white, "\r\n")
    )


def _is_plain(pattern: Pattern) -> bool:
    """Whether its matches are never empty, and depend on nothing outside themselves."""
    looks = (
        isinstance(node, nodes.Look | nodes.Anchor | nodes.Backreference | nodes.Search)
        for node in nodes.walk(tree(pattern))
    )
    return not nodes.can_be_empty(tree(pattern)) and not any(looks)
