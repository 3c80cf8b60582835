"""tokenizer.json's reader and writer, as the table of formats calls them."""

from lodestar.errors import Refusal
from lodestar.formats.inputs import Input, Writing
from lodestar.formats.tokenizer_json.reader import Document
from lodestar.formats.tokenizer_json.writer import to_json
from lodestar.spec import Spec


def read(given: Input) -> Document:
    root, repeats = given.file.json(given.limits)
    if isinstance(root, dict) and root.keys() >= {"pre_tokenizer", "word_marker"}:
        raise Refusal("missing-field", "/model", "this is a recipe. Load its piece list.")
    return Document(root, given.limits, repeats=repeats)


def write(spec: Spec, writing: Writing) -> list[bytes]:
    return [to_json(spec, writing.pretty).encode()]
