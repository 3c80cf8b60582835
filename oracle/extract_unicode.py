"""Extract lodestar's Unicode tables from the oracle, by probing it with every scalar value.

Run `python -m oracle.extract_unicode [pipeline] [properties]` from the repository's root, with
tokenizers==0.23.3 and regex==2026.5.9 installed.
"""

import sys
from pathlib import Path

import tokenizers

from lodestar import unicode
from lodestar.unicode.archive import pack
from oracle.unicode_probes import classes, clusters, normalizing, splitting

ORACLE_VERSION = "0.23.3"
ARCHIVES = {
    "pipeline": (clusters.tables, normalizing.tables, splitting.tables, classes.tables),
    "properties": (classes.properties,),
}


def main(names: list[str]) -> None:
    """Rewrite the named archives."""
    if tokenizers.__version__ != ORACLE_VERSION:
        sys.exit(f"the tables come from tokenizers=={ORACLE_VERSION}")
    for name in names:
        tables = {key: words for probe in ARCHIVES[name] for key, words in probe().items()}
        path = Path(unicode.__file__).with_name(f"{name}.bin")
        print(f"{path.name}: {len(tables)} tables, {path.write_bytes(pack(tables)):,} bytes")


if __name__ == "__main__":
    main(sys.argv[1:] or list(ARCHIVES))
