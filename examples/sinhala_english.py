"""The recipe of `builtin:sinhala-english`.

    python examples/sinhala_english.py [FOLDER_OF_CORPORA]

lodestar/builtin/sinhala-english.md credits the text and says what the two corpus files hold.
"""

import gzip
import string
import sys
from pathlib import Path

import lodestar

ROOT = Path(__file__).resolve().parents[1]
CORPORA = ROOT.parent / "shared" / "corpora"
OUTPUT = ROOT / "lodestar" / "builtin" / "sinhala-english.json.gz"
# Lines of multilingual.txt.gz: NTREX's English source text, and XQuAD's English paragraphs.
ENGLISH = (slice(139_700, 140_800), slice(141_532, 141_776))


def lines_of(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="\n") as file:
        return file.readlines()


def split(lines):
    """The distinct lines to train on, and every tenth, which is held out."""
    distinct = list(dict.fromkeys(lines))
    return [line for at, line in enumerate(distinct) if at % 10], distinct[::10]


def english(corpora):
    lines = lines_of(corpora / "multilingual.txt.gz")
    return [line for part in ENGLISH for line in lines[part]]


def trained(corpora):
    sinhala = lines_of(corpora / "sinhala.txt.gz")
    return lodestar.train.grapheme(
        split(sinhala)[0] + split(english(corpora))[0],
        script="sinhala",
        vocab_size=12_000,
        clean=True,
        byte_fallback=True,
        guaranteed_tokens=string.ascii_letters + string.digits + string.punctuation + "\t\n",
    )


if __name__ == "__main__":
    tokenizer = trained(Path(sys.argv[1]) if sys.argv[1:] else CORPORA)
    OUTPUT.write_bytes(gzip.compress(tokenizer.to_str().encode(), mtime=0))
    print(tokenizer.training_stats)
