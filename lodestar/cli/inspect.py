"""`lodestar inspect`: what a tokenizer is made of."""

from typing import TYPE_CHECKING, Any

from lodestar._util.printable import quoted
from lodestar.cli.options import Json, Loader, Model
from lodestar.cli.output import say_json, say_table

if TYPE_CHECKING:
    from lodestar.tokenizer import Tokenizer

_SPECIAL_TOKENS_SHOWN = 12


def command(load: Loader, model: Model, as_json: Json = False) -> None:
    """Show the family, pipeline, sizes, special tokens and engine."""
    facts = _facts(load(model))
    if as_json:
        say_json(facts)
        return
    rows = [("family", facts["family"]), ("engine", facts["engine"])]
    rows += [(size, f"{facts[size]:,}") for size in ("vocab_size", "merges", "added_tokens")]
    special = [f"{token_id} {quoted(token)}" for token, token_id in facts["special_tokens"].items()]
    if (hidden := len(special) - _SPECIAL_TOKENS_SHOWN) > 0:
        special[_SPECIAL_TOKENS_SHOWN:] = [f"and {hidden:,} more, which --json lists"]
    for label, lines in (facts["pipeline"] | {"special_tokens": special}).items():
        rows += [("" if at else label, line) for at, line in enumerate(lines or ["none"])]
    say_table(rows)


def _facts(tokenizer: "Tokenizer") -> dict[str, Any]:
    from lodestar.parity.describe import family, pipeline

    spec = tokenizer.spec
    return {
        "family": family(spec),
        "engine": tokenizer.engine,
        "vocab_size": tokenizer.get_vocab_size(),
        "merges": len(getattr(spec.model, "merges", ())),
        "added_tokens": len(spec.added),
        "pipeline": pipeline(spec),
        "special_tokens": {
            token.content: token.id
            for token in spec.added
            if token.content in spec.special_contents
        },
    }
