"""Records what the oracle's BPE trainer learns: `python -m oracle.freeze_training`.

The small case is kept whole. For the large corpora, which are not in the repository, a hash is.
"""

import gzip
import json
import tempfile
from pathlib import Path

import tokenizers

from tests.support.shared import SHARED
from tests.support.training import model_digest, oracle_bpe, texts

FROZEN = Path(__file__).resolve().parents[1] / "tests" / "train" / "frozen" / "bpe.json"


def main() -> None:
    small = json.loads(oracle_bpe(texts(), 2000).to_str())["model"]
    digests = {}
    for name in ("english", "multilingual"):
        with tempfile.TemporaryDirectory() as folder:
            corpus = Path(folder, name)
            corpus.write_bytes(gzip.decompress((SHARED / f"corpora/{name}.txt.gz").read_bytes()))
            digests[name] = model_digest(oracle_bpe(corpus, 32_000).to_str())
    frozen = {
        "version": 1,
        "oracle": tokenizers.__version__,
        "sha256_at_32000": digests,
        "tokens": sorted(small["vocab"], key=small["vocab"].get),
        "merges": small["merges"],
    }
    FROZEN.write_text(json.dumps(frozen, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
