"""`pack`: from its arguments to a job, and from the finished job to a `Pack`."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lodestar._util.files import PathLike
from lodestar.chat.chat import Chat, allowed
from lodestar.checkpoint.locating import Source
from lodestar.corpus import Batch, Corpus, Cuts
from lodestar.corpus.batch import BATCH_BYTES
from lodestar.corpus.cluster import Cluster, Threads
from lodestar.corpus.conversations import ConversationReader
from lodestar.corpus.formats import RECORD_FORMATS
from lodestar.corpus.mixing import Weights, mixed
from lodestar.corpus.parts import PART_BYTES
from lodestar.corpus.reading import CorpusReader, Progress, quiet
from lodestar.corpus.records import RecordReader
from lodestar.corpus.sources import CorpusSource, sources_of
from lodestar.formats.saving import digest
from lodestar.loading import load
from lodestar.packing import first_pass, layout, runs
from lodestar.packing.encoding import (
    BatchEncoder,
    ChatEncoder,
    Encoded,
    batch_encoder,
    eot_id_of,
    type_for,
)
from lodestar.packing.folder import CHANGED, OutputFolder, Record, claimed
from lodestar.packing.passes import Passes, short_names
from lodestar.packing.reader import Pack
from lodestar.packing.selection import TooFewDocuments, check_enough
from lodestar.packing.store import DiskStore, Store, store_at
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import whole_number
from lodestar.tokenizer.pipeline import cores

SHARD_TOKENS = 2**28
# More than this many only wait for the disk, and cost memory.
_MOST_THREADS = 16


class _Job(NamedTuple):
    """What differs between packing documents and packing conversations."""

    tokenizer: Tokenizer
    records: type[RecordReader]
    cuts: Cuts
    encode: first_pass.Encode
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
    shuffle: int | None = None,
    validation: float | None = None,
    weights: Weights | None = None,
    temperature: float | None = None,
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
    `shuffle` is a seed, and `validation` the share of the documents that go to that subfolder.
    `progress` is given the stage, how much of it is done, and its total if that is known. The stage
    "packing" counts stored bytes.
    """
    tokenizer = model if isinstance(model, Tokenizer) else load(model)
    threads = min(cores(), _MOST_THREADS) if threads is None else threads
    here = Threads(whole_number(threads, "threads", least=1, most=4096))
    files, mixture = mixed(sources_of(corpus, field, format, cluster), weights, temperature)
    if chat:
        job = _chat_job(tokenizer, template, allow_special, eot, special_as_text)
    elif template is not None or allow_special:
        raise ValueError("--template and --allow-special go with --chat (chat=True)")
    else:
        job = _text_job(tokenizer, documents, eot, bool(add_special_tokens), bool(special_as_text))
    batch = _batch_bytes(files, documents)
    reader = CorpusReader(documents, field, format, job.cuts, batch, job.records)
    names = short_names(list(mixture.weights))
    options: Record = job.options | {
        "shuffle": None if shuffle is None else whole_number(shuffle, "shuffle", most=2**128),
        "validation": _share(validation),
        "weights": {names[name]: weight for name, weight in mixture.weights.items() if weight != 1},
        "temperature": mixture.temperature,
        "shard_tokens": whole_number(shard_tokens, "shard_tokens", least=1),
        "field": field,
        "format": format,
        "skip_bad": bool(skip_bad),
    }
    head = _head(job, files, options)
    used = [file for file in files if mixture.weights[file.origin]]
    if used and all(file.format == "text" for file in used):
        reader.check_field_was_used(used, has_records=False)
        if documents == "files":
            check_enough(len(used), options["shuffle"], options["validation"])
    # A template is so much slower than the kernel that a large part would be long to wait for.
    size = first_pass.part_bytes(used, BATCH_BYTES if chat else PART_BYTES)
    is_quick = not chat and tokenizer.engine == "kernel"
    passes = Passes(
        head, used, mixture, reader, job.encode, size, here, cluster, progress or quiet, is_quick
    )
    with claimed(store := store_at(folder)) as output:
        _check_apart(files, store, output.own_files(bool(validation)))
        _run(passes, output, overwrite)
    made = Pack(folder)
    _warn(made.manifest)
    return made


def _batch_bytes(files: list[CorpusSource], documents: str) -> int:
    """Of a half batch, malloc keeps the memory for the next. But a text file that is one document
    can be skipped only if it fits one batch."""
    has_whole_files = documents == "files" and any(f.format not in RECORD_FORMATS for f in files)
    return BATCH_BYTES if has_whole_files else BATCH_BYTES // 2


def _run(passes: Passes, output: OutputFolder, overwrite: bool, anew: bool = False) -> None:
    head = passes.head
    plan = [passes.part_bytes, passes.reader.batch_bytes, first_pass.RUN_TOKENS, runs.GROUP_BYTES]
    dtype = layout.stored_type(head["dtype"])
    if layout.has_masks(head):
        dtype = np.dtype("<u8" if dtype.itemsize == 8 else "<u4")
    work = output.begin(head | {"plan": plan}, dtype, overwrite, anew)
    try:
        output.publish(work, passes.run(work), passes.workers)
    except TooFewDocuments:
        output.give_up(always=True)
        raise
    except first_pass.CorpusChanged:
        if anew or not overwrite:
            raise output.foreign(CHANGED) from None
        _run(passes, output, overwrite, anew=True)


def _warn(manifest: Record) -> None:
    if manifest["skipped_records"]:
        count, first = manifest["skipped_records"], manifest["first_skipped"][0]
        warnings.warn(f"skipped {count:,} bad records. The first: {first}", stacklevel=3)
    if manifest.get("trained_tokens") == 0:
        warnings.warn("no message has the role assistant, so every label is -100", stacklevel=3)


def _share(validation: object) -> float | None:
    if validation is None:
        return None
    if isinstance(validation, bool) or not isinstance(validation, Real):
        raise TypeError(f"validation must be a share, such as 0.01, not {validation!r}")
    if not 0 <= (share := float(validation)) < 1:
        raise ValueError(f"validation is {share:g}; it must be a share below 1, such as 0.01")
    return share or None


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
    return _Job(tokenizer, RecordReader, cuts, partial(_encode, encoder), encoder.dtype, options)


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
    cuts = Cuts.keeping_ids()
    return _Job(chat.tokenizer, ConversationReader, cuts, encoder, encoder.dtype, encoder.options)


def _encode(encoder: BatchEncoder, batch: Batch) -> tuple[Encoded, Batch]:
    """The ids, and the batch without its text."""
    try:
        return encoder(batch), replace(batch, content=[])
    except ValueError as error:
        raise ValueError(f"{batch.place}: {error}") from None


def _check_apart(files: list[CorpusSource], store: Store, replaced: list[str]) -> None:
    places = {f"{store.place}/{name}" for name in replaced}
    if isinstance(store, DiskStore):
        places = {str(Path(place).resolve()) for place in places}
    for file in files if replaced else ():
        if (str(file.content.resolve()) if isinstance(file.content, Path) else file.name) in places:
            raise ValueError(f"{file.name} is both corpus and output. Choose another output folder")


def _head(job: _Job, files: list[CorpusSource], options: Record) -> Record:
    """What a manifest says of the job, which a run that resumes it must agree with."""
    return {
        **layout.FORMAT.stamp,
        "tokenizer_sha256": digest(job.tokenizer.spec),
        "vocab_size": job.tokenizer.vocab_size,
        "dtype": job.dtype,
        "options": options,
        "corpus": [{"name": Path(file.name).name, "bytes": file.size} for file in files],
    }
