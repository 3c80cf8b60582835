"""`pack`: read, encode and write at once, and keep a record that a later run can go on from."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from lodestar._util.files import PathLike
from lodestar._util.printable import quoted
from lodestar.checkpoint.roles import token_for
from lodestar.corpus.batch import Batch, Position
from lodestar.corpus.cluster import Cluster, Threads
from lodestar.corpus.progress import Progress, quiet
from lodestar.corpus.reading import Corpus
from lodestar.loading import Source, load
from lodestar.packing import layout
from lodestar.packing.encoding import BatchEncoder, Encoded, batch_encoder
from lodestar.packing.folder import Folder, Record, claimed
from lodestar.packing.intake import LISTED_SKIPS, Intake, Receipt
from lodestar.packing.reader import Pack
from lodestar.packing.writer import ShardWriter
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import whole_number
from lodestar.tokenizer.pipeline import cores

SHARD_TOKENS = 2**28
# More than this many only wait for the one thread that reads and writes, and cost memory.
_MOST_THREADS = 16


def pack(
    model: Source | Tokenizer,
    corpus: Corpus,
    folder: PathLike,
    /,
    *,
    eot: bool | str = False,
    add_special_tokens: bool = True,
    special_as_text: bool = False,
    shard_tokens: int = SHARD_TOKENS,
    field: str = "text",
    format: str | None = None,
    skip_bad: bool = False,
    threads: int | None = None,
    cluster: Cluster | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Pack:
    """Write a corpus as token shards, or finish doing so if the same call was cut short.

    `eot` ends each document with the end-of-text token; a string names that token. `progress` is
    given the stage, the stored bytes read so far, and their total if it is known.
    """
    tokenizer = model if isinstance(model, Tokenizer) else load(model)
    threads = min(cores(), _MOST_THREADS) if threads is None else threads
    workers = cluster or Threads(whole_number(threads, "threads", least=1, most=4096))
    intake = Intake(corpus, field, format, skip_bad)
    eot_id = _eot_id(tokenizer, eot)
    encoder = batch_encoder(tokenizer, bool(add_special_tokens), bool(special_as_text), eot_id)
    options = {
        "eot_id": eot_id,
        "add_special_tokens": encoder.add_special_tokens,
        "special_as_text": encoder.special_as_text,
        "shard_tokens": whole_number(shard_tokens, "shard_tokens", least=1),
        "field": field,
        "format": format,
        "skip_bad": bool(skip_bad),
    }
    with claimed(Path(folder).expanduser()) as output:
        _check_apart(intake, output)
        record = output.begin(_fresh_record(encoder, intake, options), overwrite)
        if not record["finished"]:
            report = partial(progress or quiet, "packing")
            batches = intake.read(Position(*record["position"]), report)
            with closing(workers.map(partial(_encode, encoder), batches)) as results:
                _write(results, record, output)
        output.publish(record)
    if record["skipped_records"]:
        count, first = record["skipped_records"], record["first_skipped"][0]
        warnings.warn(f"skipped {count:,} bad records. The first: {first}", stacklevel=2)
    return Pack(folder)


def _eot_id(tokenizer: Tokenizer, eot: bool | str) -> int | None:
    if isinstance(eot, str):
        if (found := tokenizer.token_to_id(eot)) is None:
            raise ValueError(f"the end-of-text token {quoted(eot)} is not in the vocabulary")
        return found
    if not isinstance(eot, bool):
        raise TypeError(f"eot must be True, False or a token, not {eot!r}")
    if not eot:
        return None
    token = token_for(tokenizer.spec, "eos") or token_for(tokenizer.spec, "sep")
    if token is None:
        raise ValueError(
            "no special token has a customary end-of-text name. Name one with --eot-token "
            "(eot='...')"
        )
    return token.id


def _check_apart(intake: Intake, output: Folder) -> None:
    replaced = {file.resolve() for file in output.own_files()}
    for path in intake.paths:
        if path.resolve() in replaced:
            raise ValueError(f"{path} is both corpus and output. Choose another output folder")


def _fresh_record(encoder: BatchEncoder, intake: Intake, options: Record) -> Record:
    return {
        **layout.FORMAT.stamp,
        "tokenizer_sha256": hashlib.sha256(encoder.tokenizer.to_str().encode()).hexdigest(),
        "vocab_size": encoder.tokenizer.vocab_size,
        "dtype": encoder.dtype,
        "documents": 0,
        "tokens": 0,
        "empty_records": 0,
        "skipped_records": 0,
        "first_skipped": [],
        "options": options,
        "corpus": intake.listing(),
        "shards": [],
        "inputs": intake.fingerprint(),
        "position": Position(),
        "finished": False,
    }


def _encode(encoder: BatchEncoder, item: tuple[Batch, Receipt]) -> tuple[Encoded, Receipt]:
    batch, receipt = item
    try:
        return encoder(batch), receipt
    except ValueError as error:
        lines = f"{receipt.start + 1} to {receipt.end.record}"
        raise ValueError(f"{receipt.name}, one of lines {lines}: {error}") from None


def _write(results: Iterator[tuple[Encoded, Receipt]], record: Record, output: Folder) -> None:
    shard_tokens = record["options"]["shard_tokens"]
    writer = ShardWriter(output.work, record["dtype"], shard_tokens, record["shards"])
    for encoded, receipt in results:
        writer.append(*encoded)
        _account(record, encoded, receipt)
        if record["documents"] and output.wants_checkpoint:
            output.save(record, writer.take_touched())
    if not record["documents"]:
        faults = "".join(f". {fault}" for fault in record["first_skipped"][:1])
        raise ValueError(f"the corpus holds no documents{faults}")
    writer.seal()
    record["finished"] = True
    output.save(record, writer.take_touched())


def _account(record: Record, encoded: Encoded, receipt: Receipt) -> None:
    """Count each record of a batch as a document, as skipped or as empty."""
    documents = len(encoded.bounds) - 1
    record["documents"] += documents
    record["tokens"] += len(encoded.ids)
    record["skipped_records"] += receipt.skipped
    record["first_skipped"] = (record["first_skipped"] + receipt.faults)[:LISTED_SKIPS]
    record["empty_records"] += receipt.end.record - receipt.start - documents - receipt.skipped
    record["position"] = receipt.end
