"""`python -m lodestar` is the `lodestar` command."""

from lodestar.cli import main

main()
