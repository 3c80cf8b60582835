"""What a checkpoint says of chats: its templates, their variables, and its tokens."""

from dataclasses import replace

from lodestar._util.printable import show
from lodestar.chat.budget import ChatError
from lodestar.checkpoint.class_options import Options, with_config_tokens
from lodestar.checkpoint.families import changes_prefix_space, family_of, rebuilt_by_class
from lodestar.checkpoint.roles import NAMES, named_tokens, token_for
from lodestar.checkpoint.side_files import GENERATION_CONFIG, TOKENIZER_CONFIG, SideFiles
from lodestar.spec import Spec
from lodestar.tokenizer import Tokenizer

DEFAULT, TOOL_USE = "default", "tool_use"


def templates_of(side_files: SideFiles, template: str | None) -> dict[str, str]:
    """The default template and the one for tools, as far as there are any."""
    if template is not None and not isinstance(template, str):
        raise TypeError(f"template must be Jinja text or a name, not {show(template)}")
    if template is not None and ("{{" in template or "{%" in template):
        return {DEFAULT: template}
    found = {name: setting.value for name, setting in side_files.chat_templates().items()}
    if template in found:
        return {DEFAULT: found[template]}
    if template is None and found.keys() & {DEFAULT, TOOL_USE}:
        return {name: found[name] for name in (DEFAULT, TOOL_USE) if name in found}
    wanted = "default chat template" if template is None else f"chat template {show(template)}"
    choices = f", or one of the names {', '.join(map(show, found))}" if found else ""
    raise ChatError(f"this checkpoint has no {wanted}. Give as template its Jinja text{choices}.")


def as_configured(tokenizer: Tokenizer) -> Tokenizer:
    """The tokenizer with its configs' tokens and their prefix space, as transformers has them."""
    spec, side_files = tokenizer.spec, tokenizer.side_files
    options = (
        family.options(side_files) if (family := family_of(side_files)) else Options(side_files)
    )
    whole = with_config_tokens(spec, options, lambda fault: None)
    if changes_prefix_space(spec, side_files) and (
        built := rebuilt_by_class(spec, side_files, framed=False)
    ):
        whole = replace(whole, normalizer=built.normalizer, pre_tokenizer=built.pre_tokenizer)
    elif set(whole.added) == set(spec.added):
        return tokenizer
    return Tokenizer(whole, engine=engine_like(tokenizer), side_files=side_files)


def engine_like(tokenizer: Tokenizer) -> str:
    """The `engine` for a tokenizer that is made from this one."""
    return "reference" if tokenizer.engine == "reference" else "auto"


def declared_stops(tokenizer: Tokenizer, eos_token: str) -> list[int]:
    """The ids that the configs stop at. A model's own config often keeps another model's."""
    ids, where = tokenizer.side_files.declared("eos")
    added = {token.id for token in tokenizer.spec.added}
    kept = [each for each in ids or () if where.startswith(GENERATION_CONFIG) or each in added]
    return [each for each in (*kept, tokenizer.token_to_id(eos_token)) if each is not None]


def token_variables(spec: Spec, side_files: SideFiles) -> dict[str, str]:
    """`bos_token` and its kin.

    Where there is no tokenizer config, or its class is not known, the customary ones fill in.
    """
    is_known = family_of(side_files) or not side_files.tokenizer_class().value
    if side_files.config(TOKENIZER_CONFIG) and is_known:
        return named_tokens(side_files)
    found = {f"{role}_token": token_for(spec, role, side_files) for role in NAMES}
    return {name: each.content for name, each in found.items() if each} | named_tokens(side_files)
