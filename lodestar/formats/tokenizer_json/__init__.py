"""The tokenizer.json of `tokenizers`."""
