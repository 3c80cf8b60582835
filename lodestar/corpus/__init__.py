"""Streams a corpus: text with a document per line, JSONL or Parquet; plain or compressed.

A line of text keeps its "\\n", as the oracle's trainers keep it. A byte order mark is dropped,
"\\r\\n" is read as "\\n", and an empty line or an empty string is no document (though
the trainers, like the oracle's, count the "\\n" of an empty line).
"""

from lodestar.corpus.batch import BadRecord, Batch, Position
from lodestar.corpus.cuts import Cuts
from lodestar.corpus.reading import Corpus, batches, batches_of, documents, read_batches, read_pages

__all__ = [
    "BadRecord",
    "Batch",
    "Corpus",
    "Cuts",
    "Position",
    "batches",
    "batches_of",
    "documents",
    "read_batches",
    "read_pages",
]
