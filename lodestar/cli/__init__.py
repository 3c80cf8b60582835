"""The `lodestar` command. Only this package prints.

Each command is a module with a function `command`, whose docstring is its help and which may
return an exit code. A parameter of type `Loader` stands for all the loading options. A command
imports what is heavy inside its function, so that `--help` stays quick.
"""

COMMANDS = (
    "encode",
    "decode",
    "inspect",
)


def main() -> None:
    """Run the command line, and exit."""
    from lodestar.cli.frame import run

    run(COMMANDS)
