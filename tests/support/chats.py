"""Conversations, small templates, and tokenizers that have their markers."""

import json
import re
from functools import cache

import lodestar
from lodestar.chat import load_chat
from lodestar.checkpoint.side_files import SideFiles
from tests.support.shapes import FIXTURES

CHATML = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SPECIAL = ["<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|user|>", "<|assistant|>", "<|end|>"]
SPECIAL += ["<|system|>", "<|tool|>", "<|call|>", "<|image|>", "[INST]", "[/INST]"]
PLAIN = ["<think>", "</think>", "<tool_call>", "</tool_call>"]
ROLES = {"bos_token": "<s>", "eos_token": "</s>"}


def says(role, content, **fields):
    return {"role": role, "content": content, **fields}


def turns(*contents):
    """The user and the assistant in turn."""
    return [says(("user", "assistant")[at % 2], text) for at, text in enumerate(contents)]


def call(number, name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"id": f"call0000{number}", "type": "function", "function": function}


def tool(name, description, parameter="city"):
    properties = {
        parameter: {"type": "string", "description": description},
        "days": {"type": "integer", "description": "How far ahead", "enum": [1, 7]},
    }
    parameters = {"type": "object", "properties": properties, "required": [parameter]}
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def tokenizer_json(shape="gpt2", special=SPECIAL, plain=PLAIN, **flags):
    """A fixture's pipeline with these markers added by the oracle."""
    import tokenizers

    oracle = tokenizers.Tokenizer.from_file(str(FIXTURES / f"{shape}.json"))
    flags = {"normalized": False} | flags
    oracle.add_special_tokens([tokenizers.AddedToken(each, **flags) for each in special])
    oracle.add_tokens([tokenizers.AddedToken(each, **flags) for each in plain])
    return oracle.to_str()


def tokenizer_of(text, engine="auto", **config):
    files = SideFiles.of({"tokenizer_config.json": json.dumps(ROLES | config).encode()})
    return lodestar.Tokenizer(lodestar.loads(text).spec, engine=engine, side_files=files)


def transformers_of(text):
    import tokenizers
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer.from_str(text), **ROLES)


@cache
def small_tokenizer():
    return tokenizer_of(tokenizer_json())


@cache
def chat_of(template=CHATML):
    return load_chat(small_tokenizer(), template=template)


def spelt(chat, ids):
    """The text of the ids, with ⟦ ⟧ around each added token."""
    added = {token.id: token.content for token in chat.tokenizer.spec.added}
    parts = (
        f"⟦{added[each]}⟧".encode() if each in added else chat.tokenizer.token_bytes(each)
        for each in ids
    )
    return b"".join(parts).decode()


def masked(out):
    """The text of each stretch of the mask."""
    stretches = re.finditer("1+", "".join(map(str, out.assistant_mask)))
    return [out.text[out.offsets[m.start()][0] : out.offsets[m.end() - 1][1]] for m in stretches]
