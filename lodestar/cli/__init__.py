"""The `lodestar` command. Only this package prints.

Each command is a module with a function `command`, whose docstring is its help and which may
return an exit code. A parameter whose type is a dataclass, such as `Loader`, stands for an option
per field. A module with `SUBCOMMANDS` and `HELP` is a group of commands. A command imports what
is heavy inside its function, so that `--help` stays quick.
"""

COMMANDS = (
    "encode",
    "decode",
    "chat",
    "inspect",
    "explain",
    "convert",
    "freeze",
    "verify",
    "diff",
    "check",
    "edit",
    "train",
    "compare",
    "pack",
    "play",
)


def main() -> None:
    """Run the command line, and exit."""
    from lodestar.cli.application import run

    run(COMMANDS)
