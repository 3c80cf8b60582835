"""Reading a whole corpus, file by file, in batches."""

import codecs
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, cast

from lodestar._util.failed_downloads import impostor
from lodestar.corpus.batch import BadRecord, Batch, OnBad, Position, stop
from lodestar.corpus.cuts import Cuts
from lodestar.corpus.formats import Reader
from lodestar.corpus.sources import (
    FORMATS,
    Source,
    format_of,
    is_source,
    list_files,
    name_of,
    names_a_file,
    opened,
    stored_size,
)
from lodestar.errors import MissingExtra

Corpus = Source | Iterable[Source] | Iterable[str]
Progress = Callable[[int, int | None], object]

BATCH_BYTES = 1 << 22
_BEGINNING = Position()


def read_batches(
    corpus: Corpus,
    /,
    *,
    documents: str = "files",
    field: str | None = None,
    format: str | None = None,
    cuts: Cuts | None = None,
    on_bad: OnBad = stop,
    progress: Progress | None = None,
) -> Iterator[Batch]:
    """The documents of a corpus. With `cuts`, a long one may come in parts."""
    if documents not in ("files", "paragraphs", "lines"):
        raise ValueError(f"documents is {documents!r}; choose from files, paragraphs, lines")
    read = batches_of(
        corpus, field=field or "text", format=format, on_bad=on_bad, progress=progress
    )
    for _, group in itertools.groupby(read, lambda batch: batch.end.file):
        blocks = []
        for batch in group:
            if documents == "lines" or isinstance(batch.content, list):
                yield batch
            else:
                blocks.append(batch.content)
        text = b"".join(blocks).decode()
        texts = [text] if documents == "files" else re.split(r"\n\s*\n", text.strip("\n"))
        if text:
            yield Batch(list(filter(None, texts)), batch.end)


def read_pages(corpus: Corpus, /, *, size: int = 4096, **options: Any) -> Iterator[str]:
    """The documents, with any of over `size` characters cut into pages, at line ends if it can."""
    for batch in read_batches(corpus, **options):
        for text in batch.documents():
            start = 0
            while len(text) - start > size:
                end = text.rfind("\n", start, start + size) + 1 or start + size
                yield text[start:end]
                start = end
            yield text[start:]


def documents(
    sources: Source | Iterable[Source],
    /,
    *,
    field: str = "text",
    format: str | None = None,
    keep_ends: bool = True,
    on_bad: OnBad = stop,
    progress: Progress | None = None,
) -> Iterator[str]:
    """Each document of some files, folders or binary streams; "-" is stdin. See `batches`."""
    for batch in batches(sources, field=field, format=format, on_bad=on_bad, progress=progress):
        yield from batch.documents(keep_ends=keep_ends)


def batches(
    sources: Source | Iterable[Source],
    /,
    *,
    field: str = "text",
    format: str | None = None,
    on_bad: OnBad = stop,
    progress: Progress | None = None,
    start: Position = _BEGINNING,
    batch_bytes: int = BATCH_BYTES,
) -> Iterator[Batch]:
    """The documents from `start` on, about `batch_bytes` at a time.

    `format` overrides the extensions. `on_bad` is given each `BadRecord`, which is skipped unless
    it raises. `progress` is given the stored bytes read so far and their total, if it is known.
    Starting at a batch's `end` gives the same batches as reading on from it.
    """
    if format not in (None, *FORMATS):
        raise ValueError(f"the corpus format is {format!r}; choose from {', '.join(FORMATS)}")
    files = list_files(sources)
    sizes = [stored_size(file) for file in files]
    total = None if None in sizes else sum(filter(None, sizes))
    done = sum(filter(None, sizes[: start.file]))
    for index, file in enumerate(files[start.file :], start.file):
        at = start if index == start.file else Position(index)
        reader = Reader(name_of(file), field, on_bad, batch_bytes, at)
        read = 0
        with opened(file) as (stored, content):
            for batch in _read(reader, format or format_of(file), content):
                yield batch
                read = stored.tell() if sizes[index] else batch.end.offset
                if progress:
                    progress(done + read, total)
        done += sizes[index] or read


def _read(reader: Reader, format: str, content: IO[bytes]) -> Iterator[Batch]:
    try:
        _check_start(cast("io.BufferedReader", content).peek(64), format)
        yield from getattr(reader, format)(content)
    except (BadRecord, MissingExtra, MemoryError):
        raise
    except Exception as error:  # each decompressor, and pyarrow, has error types of its own
        raise ValueError(f"{reader.name} cannot be read as {format}: {error}") from error


def _check_start(start: bytes, format: str) -> None:
    """A fault of the whole file, which skipping bad records would turn into nonsense."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("the file is UTF-16. Save it as UTF-8")
    if cause := impostor(start, may_be_markup=format == "text"):
        raise ValueError(cause)


def batches_of(corpus: Corpus, /, **options: Any) -> Iterator[Batch]:
    """`batches` of whatever a trainer takes: sources, or an iterable of the documents themselves.

    One string is a path. The strings of a list or tuple are paths if all of them name files;
    any other strings are documents.
    """
    items, are_sources = sorted_out(corpus)
    if are_sources:
        return batches(items, **options)
    return _gathered(items, options.get("on_bad", stop), options.get("progress"))


def sorted_out(corpus: Corpus) -> tuple[Iterable[Any], bool]:
    """The items of a corpus, and whether they are sources rather than documents."""
    if is_source(corpus):
        return [corpus], True
    items = iter(cast("Iterable[Any]", corpus))
    head = list(itertools.islice(items, 1))
    items = itertools.chain(head, items)
    if head and is_source(head[0]) and not isinstance(head[0], str):
        return items, True
    return items, isinstance(corpus, list | tuple) and bool(head) and all(map(_is_path, corpus))


def _is_path(item: object) -> bool:
    return names_a_file(item) if isinstance(item, str) else is_source(item)


def _gathered(items: Iterable[object], on_bad: OnBad, progress: Progress | None) -> Iterator[Batch]:
    texts: list[str] = []
    size = number = reported = 0
    for number, text in enumerate(items, 1):
        if not isinstance(text, str):
            on_bad(BadRecord("<iterable>", number, f"{type(text).__name__} is not text"))
            continue
        try:
            size += len(text) if text.isascii() else len(text.encode())
        except UnicodeEncodeError as error:
            reason = f"character {error.start + 1} is an unpaired surrogate"
            on_bad(BadRecord("<iterable>", number, reason))
            continue
        if text:
            texts.append(text)
        if size - reported >= BATCH_BYTES:
            yield Batch(texts, Position(0, number, size))
            texts, reported = [], size
            if progress:
                progress(size, None)
    yield Batch(texts, Position(0, number, size))
