"""Extract lodestar's Unicode tables from the oracles, by probing them with every scalar value.

Run `python -m oracle.extract_unicode [pipeline] [properties] [newer] [keyed]` from the
repository's root, after `make install` and with regex==2026.5.9. The first two come from tokenizers
0.23.3. `newer` has those tables of 1.0.0 that differ from them, and `keyed` its properties.
"""

import sys
from pathlib import Path

import tokenizers

from lodestar import unicode
from lodestar.releases import RELEASES
from lodestar.unicode.archive import pack
from oracle.unicode_probes import classes, clusters, normalizing, splitting
from tests.support.steps_alone import FirstSteps, SecondSteps


def of_components(oracle):
    return normalizing.tables(oracle) | splitting.tables(oracle)


def pipeline():
    return clusters.tables() | of_components(FirstSteps()) | classes.tables()


def newer():
    old = of_components(FirstSteps())
    return {name: new for name, new in of_components(SecondSteps()).items() if new != old[name]}


ARCHIVES = {
    "pipeline": pipeline,
    "properties": classes.properties,
    "newer": newer,
    "keyed": classes.keyed_properties,
}


def main(names: list[str]) -> None:
    """Rewrite the named archives."""
    if tokenizers.__version__ != RELEASES["1.0"].number:
        sys.exit(f"the tables come from tokenizers=={RELEASES['1.0'].number}")
    for name in names:
        tables = ARCHIVES[name]()
        path = Path(unicode.__file__).with_name(f"{name}.bin")
        print(f"{path.name}: {len(tables)} tables, {path.write_bytes(pack(tables)):,} bytes")


if __name__ == "__main__":
    main(sys.argv[1:] or list(ARCHIVES))
