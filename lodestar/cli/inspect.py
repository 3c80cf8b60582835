"""`lodestar inspect`: what a tokenizer is made of."""

from lodestar._util.printable import quoted
from lodestar.cli.options import Json, Loader, Model
from lodestar.cli.output import say_json, say_table

_SPECIAL_TOKENS_SHOWN = 12


def command(load: Loader, model: Model, as_json: Json = False) -> None:
    """Show the family, pipeline, sizes, special tokens and engine."""
    from lodestar.explaining import inspection

    facts = inspection.facts(load(model))
    if as_json:
        say_json(facts)
        return
    rows = [(name, facts[name]) for name in ("family", "version", "engine")]
    rows += [(size, f"{facts[size]:,}") for size in ("vocab_size", "merges", "added_tokens")]
    special = [f"{token_id} {quoted(token)}" for token, token_id in facts["special_tokens"].items()]
    if (hidden := len(special) - _SPECIAL_TOKENS_SHOWN) > 0:
        special[_SPECIAL_TOKENS_SHOWN:] = [f"and {hidden:,} more, which --json lists"]
    for label, lines in (facts["pipeline"] | {"special_tokens": special}).items():
        rows += [("" if at else label, line) for at, line in enumerate(lines or ["none"])]
    say_table(rows)
