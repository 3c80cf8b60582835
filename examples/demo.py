"""The main job, end to end: load, encode, decode, verify against frozen outputs, and refuse.

    python examples/demo.py [MODEL]

With no MODEL it uses a small Llama-2-shaped tokenizer and needs no network. For a path or a hub
id, the oracle's outputs are frozen first.
"""

import json
import sys
import tempfile
from pathlib import Path

import lodestar
from lodestar._util.printable import quoted, visible

FROZEN = Path(__file__).resolve().parents[1] / "oracle" / "frozen" / "llama2.json.gz"
TEXT = "Hello world, steer by the star 🧭"


def show_round_trip(tokenizer):
    encoding = tokenizer.encode(TEXT)
    print(f"\n2. Encode {quoted(TEXT)}")
    print("ids:   ", *encoding.ids)
    print("tokens:", *map(visible, encoding.tokens))
    print(f"\n3. Decode\n{quoted(tokenizer.decode(encoding.ids))}")


def show_verification(model, scratch):
    print("\n4. Verify against the frozen outputs of HuggingFace tokenizers", flush=True)
    frozen = FROZEN
    if model != "builtin:demo":
        frozen = scratch / "frozen.json"
        print(lodestar.freeze(model, frozen), flush=True)
    report = lodestar.verify(model, frozen=frozen)
    print(report)
    return report.verdict == "equal"


def show_refusal():
    print("\n5. Refuse a file that would silently lose text: one byte piece is taken out")
    damaged = json.loads(lodestar.load("builtin:demo").to_str())
    del damaged["model"]["vocab"]["<0xF0>"]
    try:
        lodestar.loads(json.dumps(damaged))
    except lodestar.Refusal as refusal:
        print(refusal)
        return True
    return False


def main(model="builtin:demo"):
    print(f"1. Load {visible(model)}", flush=True)
    tokenizer = lodestar.load(model)
    print(tokenizer)
    show_round_trip(tokenizer)
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if show_verification(model, Path(scratch)) and show_refusal() else 1


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    try:
        sys.exit(main(*filter(None, sys.argv[1:2])))
    except (ValueError, OSError, ImportError) as error:
        print(f"demo: {visible(str(error))}", file=sys.stderr)
        sys.exit(2)
