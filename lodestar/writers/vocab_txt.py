"""Writes vocab.txt, with its recipe."""

from lodestar.readers.faults import show
from lodestar.spec import Spec
from lodestar.spec.models import WordLevel, WordPiece
from lodestar.writers.recipe import recipe_json
from lodestar.writers.unfit import unfit


def write_vocab_txt(spec: Spec) -> tuple[bytes, bytes]:
    """The list and its recipe."""
    if not isinstance(spec.model, WordPiece | WordLevel):
        raise unfit(".txt", "/model", f"a {type(spec.model).__name__} model, only WordPiece")
    tokens = []
    for token_id in range(len(spec.model.vocab)):
        token = spec.model.vocab.token(token_id)
        if token is None:
            raise unfit(".txt", "/model/vocab", f"a gap in the ids, as at {token_id}")
        if not _fits_a_line(token, token_id):
            fault = "a line would lose its line break, trailing space or byte order mark"
            raise unfit(".txt", "/model/vocab", f"the token {show(token)} ({token_id}): {fault}")
        tokens.append(token)
    return "".join(f"{token}\n" for token in tokens).encode(), recipe_json(spec, len(tokens))


def _fits_a_line(token: str, token_id: int) -> bool:
    """The oracle's own reader trims white space from the end of each line."""
    is_whole = token != "" and (not token[-1].isspace() or "\x1c" <= token[-1] <= "\x1f")
    is_bom = token_id == 0 and token.startswith("\ufeff")
    return is_whole and not is_bom and "\n" not in token and "\r" not in token
