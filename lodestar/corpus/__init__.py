"""Documents from files, folders, archives, streams and Python's objects; see docs/corpus.md."""

from lodestar.corpus.batch import BadRecord, Batch
from lodestar.corpus.cuts import Cuts
from lodestar.corpus.reading import read_batches, read_pages
from lodestar.corpus.sources import Corpus

__all__ = ["BadRecord", "Batch", "Corpus", "Cuts", "read_batches", "read_pages"]
