"""Runs `tokenizers` or transformers' AutoTokenizer, for a parent that must outlive their crashes.

A script that stands alone, since its interpreter need not have lodestar. It answers each line of
JSON on stdin with one on stdout. The first line says what to load.
"""

import sys

if __name__ == "__main__" and sys.path[0] and __file__.startswith(sys.path[0]):
    del sys.path[0]  # The modules beside this script must not hide the libraries' own.

import importlib
import json
import os
from collections.abc import Callable
from typing import Any

Message = dict[str, Any]
Answerer = Callable[[Message], Message]

DETAILS = ("word_ids", "type_ids", "attention_mask", "special_tokens_mask", "sequence_ids")


def load_oracle(request: Message) -> tuple[Message, Answerer | None]:
    """`tokenizers`, on the text of a tokenizer.json, unless it is not of that major `release`."""
    library = importlib.import_module("tokenizers")
    wanted = request.get("release", library.__version__)
    if library.__version__.split(".")[0] != wanted.split(".")[0]:
        return {"other": library.__version__}, None
    answer = answerer_of_1 if hasattr(library, "CompiledTokenizer") else answerer_of_0
    return {"version": library.__version__}, answer(library, request["oracle"])


def answerer_of_0(library: Any, text: str) -> Answerer:
    """Before 1.0, which gives every field."""
    plain = fitted = library.Tokenizer.from_str(text)
    if fitted.truncation or fitted.padding:
        plain = library.Tokenizer.from_str(text)
        plain.no_truncation()
        plain.no_padding()

    def answer(case: Message) -> Message:
        tokenizer, special = fitted if case["fitted"] else plain, case["add_special_tokens"]
        if case["batched_with"] is None:
            encoding = tokenizer.encode(case["text"], case["pair"], add_special_tokens=special)
        else:
            batch = [case["text"], case["batched_with"]]
            encoding = tokenizer.encode_batch(batch, add_special_tokens=special)[0]
        ids = encoding.ids
        outcome = {"ids": ids, "tokens": encoding.tokens, "offsets": encoding.offsets}
        outcome["decoded"] = guarded(plain.decode, ids)
        if not case["brief"]:
            outcome["decoded_with_special"] = guarded(plain.decode, ids, False)
            outcome.update((name, getattr(encoding, name)) for name in DETAILS)
            outcome["overflowing"] = [window.ids for window in encoding.overflowing]
        return outcome

    return answer


def answerer_of_1(library: Any, text: str) -> Answerer:
    """From 1.0 on, whose encodings have no tokens, offsets, word ids or overflow."""
    tokenizer = library.Tokenizer.from_str(text).compile()

    def answer(case: Message) -> Message:
        batch = [case["text"] if case["pair"] is None else (case["text"], case["pair"])]
        batch += [] if case["batched_with"] is None else [case["batched_with"]]
        options = {} if case["fitted"] else {"truncation": None, "padding": None}
        special = case["add_special_tokens"]
        encoding = tokenizer.encode_batch(batch, add_special_tokens=special, **options)[0]
        outcome = {"ids": encoding.ids, "decoded": guarded(tokenizer.decode, encoding)}
        if not case["brief"]:
            outcome["decoded_with_special"] = guarded(tokenizer.decode, encoding, False)
            outcome |= {"type_ids": encoding.type_ids, "attention_mask": encoding.attention_mask}
        return outcome

    return answer


def load_auto(request: Message) -> tuple[Message, Answerer]:
    """AutoTokenizer, on a folder or a hub id. Code that the checkpoint carries is never run."""
    library = importlib.import_module("transformers")
    tokenizer = library.AutoTokenizer.from_pretrained(
        request["auto"], trust_remote_code=False, **request.get("within", {})
    )
    backend = getattr(tokenizer, "backend_tokenizer", None)

    def answer(case: Message) -> Message:
        special = case["add_special_tokens"]
        return {"ids": tokenizer(case["text"], add_special_tokens=special)["input_ids"]}

    built = backend and guarded(backend.to_str)
    return {
        "version": library.__version__,
        "class": type(tokenizer).__name__,
        "json": built,
    }, answer


def guarded(function: Callable[..., Any], *arguments: object) -> Any:
    """The function's result, or None if it fails."""
    try:
        return function(*arguments)
    except BaseException:  # A panic is no Exception.
        return None


def main() -> None:
    """Answer until stdin ends."""
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What the libraries print must not pass for an answer.
    answer: Answerer | None = None
    for line in sys.stdin:
        request = json.loads(line)
        try:
            if answer:
                reply = answer(request)
            else:
                reply, answer = (load_auto if "auto" in request else load_oracle)(request)
        except ModuleNotFoundError as error:
            reply = {"error": str(error), "missing": error.name}
        except BaseException as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=output, flush=True)


if __name__ == "__main__":
    main()
