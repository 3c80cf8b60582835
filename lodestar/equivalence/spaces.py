"""When white space leaves no trace in the ids, so that changes to it cannot matter."""

from lodestar.oniguruma import nodes
from lodestar.parity.pattern_probes import classes, tree
from lodestar.reference import normalize
from lodestar.spec import normalizers, pre_tokenizers
from lodestar.spec.common import Pattern, Replace
from lodestar.unicode import charset, step_map

_PREPEND = 7  # the grapheme class that joins the character after it


def has_space(text: str) -> bool:
    """Whether the text has any white space."""
    return any(char in charset("white_space") for char in set(text))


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
    return inside and all(char in white for char in step.content)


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
            short = [sign for sign in signs if len(sign.encode()) == 2]
            leads += [*signs, *(first + second for first in short for second in short)]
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
        isinstance(node, nodes.Look | nodes.Backreference) for node in nodes.walk(tree(pattern))
    )
    return not nodes.can_be_empty(tree(pattern)) and not any(looks)
