"""`diff`: a proof that two tokenizers give the same ids, or a text on which they do not."""
