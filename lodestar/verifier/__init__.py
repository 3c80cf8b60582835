"""Comparing a tokenizer with the oracle, a port, frozen outputs or another tokenizer."""
