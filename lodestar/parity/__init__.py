"""`verify` and `freeze`: a tokenizer against the oracle, a port or frozen outputs."""
