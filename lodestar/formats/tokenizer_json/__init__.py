"""tokenizer.json, the oracle's own format."""
