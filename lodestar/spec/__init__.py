"""A tokenizer as frozen data. Components and fields are named as in tokenizer.json."""

from lodestar.spec.pipeline import AddedToken, Padding, Spec, Truncation

__all__ = ["AddedToken", "Padding", "Spec", "Truncation"]
