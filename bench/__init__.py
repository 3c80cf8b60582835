"""Benchmarks. Each runs from the repository's root, as `python -m bench.NAME`."""
