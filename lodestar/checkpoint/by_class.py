"""A vocabulary beside configs, read as the class of transformers that they name would read it."""

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.checkpoint.auto_class import GENERIC, auto_class
from lodestar.checkpoint.class_options import Options, with_config_tokens
from lodestar.checkpoint.conversion import PATTERN, converted, route
from lodestar.checkpoint.families import FAMILIES, family_of
from lodestar.checkpoint.locating import Located
from lodestar.checkpoint.side_files import TOKENIZER_CONFIG, Setting, SideFiles
from lodestar.errors import Refusal
from lodestar.formats import table
from lodestar.formats.interface import Input
from lodestar.formats.refusals import Report
from lodestar.spec import Spec

_KNOWN = (None, *FAMILIES)
# Only a class gives these a meaning.
_OF_A_CLASS = ("add_prefix_space", "cls_token", "do_lower_case", "extra_ids")
_IF_IT_IS_READ = " If AutoTokenizer reads the folder as it is, call it after lodestar.patch()."


def check_class_known(side_files: SideFiles) -> None:
    """Refuse configs that name a class whose way of cutting text is not known."""
    if (kind := auto_class(side_files)).value not in _KNOWN:
        reason = f"how {show(kind.value)} cuts text is not known, and it has no tokenizer.json."
        raise kind.refusal(f"{reason} {route(Options(side_files))}", "config-unsupported")


def read_by_class(row: table.FileFormat, given: Input, located: Located) -> Spec:
    """What the configs make of the file. A refusal of one of them names its folder."""
    side_files = located.side_files
    try:
        if given.recipe is None and (name := _class_for(row, located)).value:
            return converted(row, given, name, side_files)
        spec = row.read(given)
        assert isinstance(spec, Spec)
        return _with_what_is_missing(spec, side_files, given.report)
    except Refusal as refusal:
        reason, source = refusal.reason, refusal.source
        if refusal.rule in ("config-invalid", "wrong-type"):
            reason += _IF_IT_IS_READ
        if located.directory is not None and source in side_files.names:
            source = f"{located.directory.name}/{source}"
        raise type(refusal)(refusal.rule, refusal.where, reason, source) from None


def _class_for(row: table.FileFormat, located: Located) -> Setting:
    """AutoTokenizer's class or, where the configs name none, the one that they plainly mean."""
    if (name := auto_class(located.side_files)).value:
        return name
    options, where = Options(located.side_files), f"{TOKENIZER_CONFIG}#/tokenizer_class"
    if row.name == "vocab.txt" and "do_lower_case" in options.stated:
        return Setting("Bert", where)
    is_generic = row.name == "sentencepiece" and located.file_name == FAMILIES[GENERIC].file
    if is_generic or row.name == "tekken" or options.get(PATTERN).value:
        return Setting(GENERIC, where)
    if option := next((each for each in map(options.get, _OF_A_CLASS) if each.value), None):
        reason = "what this does to the ids depends on the class. Name one as tokenizer_class."
        raise option.refusal(reason, "config-unsupported")
    return Setting(None, where)


def _with_what_is_missing(spec: Spec, side_files: SideFiles, report: Report) -> Spec:
    """A pipeline that no class built still gets the configs' tokens and their frame."""
    family = family_of(side_files) or FAMILIES[GENERIC]
    options, own = family.options(side_files), {token.content for token in spec.added_tokens}
    spec = with_config_tokens(spec, options, report, but=own)
    return replace(spec, post_processor=spec.post_processor or family.frame(spec, options))
