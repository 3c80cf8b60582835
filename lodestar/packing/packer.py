"""`pack`: read, encode and write at once, and keep a record that a later run can go on from."""

import hashlib
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lodestar._util.files import PathLike
from lodestar.chat.chat import Chat, allowed
from lodestar.checkpoint.locating import Source
from lodestar.corpus import BadRecord, Batch, Corpus, Cuts
from lodestar.corpus.batch import BATCH_BYTES, Position, stop
from lodestar.corpus.cluster import Cluster, Threads
from lodestar.corpus.conversations import ConversationReader
from lodestar.corpus.reading import CorpusReader, Progress, quiet
from lodestar.corpus.records import RecordReader
from lodestar.corpus.sources import CorpusSource, sources_of
from lodestar.loading import load
from lodestar.packing import layout
from lodestar.packing.encoding import (
    BatchEncoder,
    ChatEncoder,
    Encoded,
    batch_encoder,
    eot_id_of,
    type_for,
)
from lodestar.packing.folder import OutputFolder, Record, claimed
from lodestar.packing.reader import Pack
from lodestar.packing.writer import ShardWriter
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import whole_number
from lodestar.tokenizer.pipeline import cores

SHARD_TOKENS = 2**28
# More than this many only wait for the one thread that reads and writes, and cost memory.
_MOST_THREADS = 16
_LISTED_SKIPS = 100


class _Job(NamedTuple):
    """What differs between packing documents and packing conversations."""

    records: type[RecordReader]
    cuts: Cuts
    encode: Callable[[Batch], tuple[Encoded, Batch]]
    dtype: str
    options: Record


def pack(
    model: Source | Tokenizer,
    corpus: Corpus,
    folder: PathLike,
    /,
    *,
    documents: str = "files",
    eot: bool | str = True,
    add_special_tokens: bool = True,
    special_as_text: bool = True,
    chat: bool = False,
    template: str | None = None,
    allow_special: Collection[str] = (),
    shard_tokens: int = SHARD_TOKENS,
    field: str | None = None,
    format: str | None = None,
    skip_bad: bool = False,
    threads: int | None = None,
    cluster: Cluster | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Pack:
    """Write a corpus as token shards, or finish doing so if the same call was cut short.

    `eot` ends each document with the end-of-text token; a string names that token. With `chat`,
    each record is a conversation, and `template` and `allow_special` are as for `load_chat`.
    `progress` is given the stage, the stored bytes read so far, and their total if it is known.
    """
    tokenizer = model if isinstance(model, Tokenizer) else load(model)
    threads = min(cores(), _MOST_THREADS) if threads is None else threads
    workers = cluster or Threads(whole_number(threads, "threads", least=1, most=4096))
    sources = sources_of(corpus, field, format)
    if chat:
        job = _chat_job(tokenizer, template, allow_special, eot, special_as_text)
    elif template is not None or allow_special:
        raise ValueError("--template and --allow-special go with --chat (chat=True)")
    else:
        job = _text_job(tokenizer, documents, eot, bool(add_special_tokens), bool(special_as_text))
    reader = CorpusReader(documents, field, format, job.cuts, BATCH_BYTES, job.records)
    options = job.options | {
        "shard_tokens": whole_number(shard_tokens, "shard_tokens", least=1),
        "field": field,
        "format": format,
        "skip_bad": bool(skip_bad),
    }
    files = [source.content for source in sources if source.size is not None]
    with claimed(
        Path(folder).expanduser(), files if len(files) == len(sources) else None
    ) as output:
        _check_apart(files, output)
        record = output.begin(_fresh_record(tokenizer, job.dtype, sources, options), overwrite)
        if not record["resume"]["finished"]:
            start = Position(*record["resume"]["position"])
            batches = reader.batches(sources, start, partial(progress or quiet, "packing"))
            with closing(workers.map(job.encode, batches)) as results:
                _write(results, record, output)
        output.publish(record)
    if record["skipped_records"]:
        count, first = record["skipped_records"], record["first_skipped"][0]
        warnings.warn(f"skipped {count:,} bad records. The first: {first}", stacklevel=2)
    if chat and not record["trained_tokens"]:
        warnings.warn("no message has the role assistant, so every label is -100", stacklevel=2)
    return Pack(folder)


def _text_job(
    tokenizer: Tokenizer, documents: str, eot: bool | str, add_special_tokens: bool, as_text: bool
) -> _Job:
    eot_id = eot_id_of(tokenizer, eot)
    encoder = batch_encoder(tokenizer, add_special_tokens, as_text, eot_id)
    options = {
        "documents": documents,
        "eot_id": eot_id,
        "add_special_tokens": add_special_tokens,
        "special_as_text": as_text,
    }
    cuts = Cuts.keeping_ids(tokenizer.spec)
    return _Job(RecordReader, cuts, partial(_encode, encoder), encoder.dtype, options)


def _chat_job(
    tokenizer: Tokenizer,
    template: str | None,
    allow_special: Collection[str],
    eot: bool | str,
    special_as_text: bool,
) -> _Job:
    if isinstance(eot, str) or not special_as_text:
        raise ValueError(
            "in a chat the template alone writes special tokens. Leave out --eot-token and "
            "--no-special-as-text; --allow-special lets the messages hold one"
        )
    chat = Chat(tokenizer, template)
    added = {token.content for token in chat.tokenizer.spec.added}
    encoder = ChatEncoder(chat, allowed(allow_special, added), type_for(chat.tokenizer, False))
    return _Job(ConversationReader, Cuts.keeping_ids(), encoder, encoder.dtype, encoder.options)


def _check_apart(files: list[Path], output: OutputFolder) -> None:
    replaced = {file.resolve() for file in output.own_files()}
    for path in files if replaced else ():
        if path.resolve() in replaced:
            raise ValueError(f"{path} is both corpus and output. Choose another output folder")


def _fresh_record(
    tokenizer: Tokenizer, dtype: str, sources: list[CorpusSource], options: Record
) -> Record:
    return {
        **layout.FORMAT.stamp,
        "tokenizer_sha256": hashlib.sha256(tokenizer.to_str().encode()).hexdigest(),
        "vocab_size": tokenizer.vocab_size,
        "dtype": dtype,
        "documents": 0,
        "tokens": 0,
        "empty_records": 0,
        "skipped_records": 0,
        "first_skipped": [],
        "options": options,
        "corpus": [{"name": Path(source.name).name, "bytes": source.size} for source in sources],
        "shards": [],
        "resume": {
            "position": Position(),
            "batch_bytes": BATCH_BYTES,
            "open_tokens": 0,
            "finished": False,
        },
    }


def _encode(encoder: BatchEncoder, batch: Batch) -> tuple[Encoded, Batch]:
    """The ids, and the batch without its text."""
    try:
        return encoder(batch), replace(batch, content=[])
    except ValueError as error:
        raise ValueError(f"{batch.place}: {error}") from None


def _write(results: Iterator[tuple[Encoded, Batch]], record: Record, output: OutputFolder) -> None:
    resume, shard_tokens = record["resume"], record["options"]["shard_tokens"]
    writer = ShardWriter(
        output.work,
        record["dtype"],
        shard_tokens,
        record["shards"],
        resume["open_tokens"],
        "chat" in record["options"],
    )
    for encoded, batch in results:
        if batch.faults and not record["options"]["skip_bad"]:
            stop(batch.faults[0])
        writer.append(encoded.ids, encoded.bounds, batch.continues, batch.unfinished, encoded.mask)
        _account(record, encoded, batch)
        resume |= {"position": batch.end, "open_tokens": writer.open_tokens}
        if record["tokens"] and writer.is_settled and output.wants_checkpoint:
            output.save(record, writer.take_touched())
    if not record["documents"]:
        faults = "".join(f". {fault}" for fault in record["first_skipped"][:1])
        raise ValueError(f"the corpus holds no documents{faults}")
    writer.seal()
    resume["finished"] = True
    output.save(record, writer.take_touched())


def _account(record: Record, encoded: Encoded, batch: Batch) -> None:
    """Count each record of a batch as a document, as skipped or as empty."""
    documents = len(encoded.bounds) - 1 - batch.unfinished
    record["documents"] += documents
    record["tokens"] += len(encoded.ids)
    if encoded.mask is not None:
        record["trained_tokens"] = record.get("trained_tokens", 0) + int(encoded.mask.sum())
    record["empty_records"] += batch.records - documents
    record["skipped_records"] += len(batch.faults)
    listed = [_portable(fault) for fault in batch.faults[:_LISTED_SKIPS]]
    record["first_skipped"] = (record["first_skipped"] + listed)[:_LISTED_SKIPS]


def _portable(fault: BadRecord) -> str:
    return str(BadRecord(Path(fault.source).name, fault.line, fault.reason, fault.unit))
