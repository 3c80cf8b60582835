"""transformers' own generic tokenizer class, with lodestar as its backend."""

import json
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from transformers.tokenization_utils_tokenizers import TokenizersBackend

from lodestar._util.files import write_atomically
from lodestar.adapters.transformers.backend import Backend
from lodestar.checkpoint.saving import GENERIC_CLASS
from lodestar.formats.tokenizer_json.writer import to_block
from lodestar.loading import load


class LodestarTokenizer(TokenizersBackend):
    """Calls, padding, tensors and chat templates are transformers' code; the ids are lodestar's."""

    _tokenizer: Any

    def __init__(self, *arguments: Any, **options: Any) -> None:
        if options.get("fix_mistral_regex"):
            raise ValueError(
                "fix_mistral_regex replaces the file's pattern, and lodestar runs the file as it "
                "is. Save the fixed tokenizer with transformers, and load that"
            )
        super().__init__(*arguments, **options)  # type: ignore[no-untyped-call]

    @classmethod
    def _from_pretrained(cls, *arguments: Any, **options: Any) -> Any:
        """transformers parses tokenizer.json for its added tokens: give it those, as loaded."""
        files, *others = arguments
        path = files.get("tokenizer_file")
        if "tokenizer_object" not in options:
            options["tokenizer_object"] = Backend(load(path))
        added = to_block(options["tokenizer_object"].tokenizer.spec.added)
        with tempfile.TemporaryDirectory() as folder:
            if path:
                files = files | {"tokenizer_file": Path(folder, "tokenizer.json")}
                files["tokenizer_file"].write_text(json.dumps({"added_tokens": added}))
            return super()._from_pretrained(files, *others, **options)  # type: ignore[no-untyped-call]

    @classmethod
    def convert_to_native_format(cls, trust_remote_code: bool = False, **options: Any) -> Any:
        """The options unchanged: lodestar reads the vocabulary, in whatever format it has."""
        return options

    def train_new_from_iterator(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError(
            "to train a tokenizer like this one, use lodestar.train with like="
        )

    def _encode_without_added_tokens(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.plain_ids(text)
        return ids

    def _save_pretrained(
        self, save_directory: Any, file_names: tuple[str, ...], *arguments: Any, **options: Any
    ) -> tuple[str, ...]:
        """Name transformers' class in the config, so that the folder loads without lodestar."""
        path = Path(file_names[0])
        config = json.loads(path.read_bytes()) | {"tokenizer_class": GENERIC_CLASS}
        text = json.dumps(config, indent=2, ensure_ascii=False) + "\n"
        write_atomically(path, text.encode(), overwrite=True)
        return super()._save_pretrained(save_directory, file_names, *arguments, **options)
