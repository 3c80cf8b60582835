"""Atomic files, the versions of our formats, and printable text."""
