"""`explain` and `inspect`: what a tokenizer is made of, and what it does to a text."""
