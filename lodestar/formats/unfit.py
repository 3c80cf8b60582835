"""How a writer says that its format cannot hold a tokenizer."""

from lodestar.errors import Refusal

_REMEDY = "Write a .json file, which holds any tokenizer."


def unfit(extension: str, where: str, fault: str) -> Refusal:
    """The refusal for a tokenizer that the format has no way to state."""
    return Refusal("format-unfit", where, f"a {extension} file cannot hold {fault}. {_REMEDY}")


def ids_not_kept(extension: str, cause: str, witness: str, ours: object, theirs: object) -> Refusal:
    """The refusal for a file that would encode `witness` to other ids."""
    found = f"{witness!r} gives {ours}, and would give {theirs}"
    reason = f"a {extension} file cannot keep the ids, as {cause}: {found}. {_REMEDY}"
    return Refusal("ids-not-kept", "", reason)
