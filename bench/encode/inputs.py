"""The benchmark's texts and tokenizers, and what the oracle makes of them, kept in a folder."""

import gzip
import hashlib
import json
import pickle
import random
import sysconfig
from functools import cache, partial
from pathlib import Path

MEGABYTE = 10**6
SUPERWORDS = "superwords"  # the one model that is trained here
DOCUMENT, SHORT_TEXT = 4000, 60  # characters
# A stream comes in batches of about this size, and this share of its words is coined.
BATCH_MEGABYTES, COINED_SHARE = 8, 0.04


def _python_sources():
    library = Path(sysconfig.get_path("stdlib"))
    for path in sorted(library.rglob("*.py")):
        if "site-packages" not in path.parts:
            yield path.read_text(encoding="utf-8", errors="replace")


def cut(text, length):
    """Parts of about `length` characters, each ending at a space or a line's end if one is near."""
    start = 0
    while start < len(text):
        end = start + length
        space = max(text.rfind(" ", end - 20, end + 10), text.rfind("\n", end - 20, end + 10))
        end = space if space > start else end
        yield text[start:end]
        start = end + (end == space)


def _with_coined_words(stretch, real, rng):
    """Some words give way to coined ones, drawn by Zipf's law from twenty million."""
    words = stretch.split(" ")
    for place in rng.sample(range(len(words)), int(COINED_SHARE * len(words))):
        rank = int(2e7 ** rng.random())
        words[place] = real[rank % len(real)][:5] + real[rank * 7919 % (len(real) - 1)][-4:]
    return " ".join(words)


class Inputs:
    """Makes each input file once. `data` has checkpoints/ and corpora/."""

    def __init__(self, data, folder):
        self._data, self._folder = Path(data), Path(folder)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._corpus = cache(self._read_corpus)
        self.bare = cache(self._bare)

    def _read_corpus(self, name):
        if name == "code":
            return "".join(_python_sources()).encode()
        return gzip.decompress((self._data / "corpora" / f"{name}.txt.gz").read_bytes())

    def _kept(self, name, make):
        path = self._folder / name
        if not path.exists():
            scratch = path.with_name("unfinished")
            scratch.write_bytes(make())
            scratch.replace(path)
        return path

    def _superwords(self):
        """64,000 tokens, a fifth of them superwords, from English that no job encodes."""
        from lodestar import train

        text = self._corpus("english")[24 * MEGABYTE :].decode(errors="ignore")
        return train.bpe([text], vocab_size=64_000, superwords=0.2).to_str().encode()

    def original(self, model):
        if model == SUPERWORDS:
            return self._kept("superwords.json", self._superwords)
        return self._data / "checkpoints" / model / "tokenizer.json"

    def _bare(self, model):
        """The tokenizer with no post-processor, since not every peer can leave it out."""
        data = self.original(model).read_bytes()
        name = f"{model}-{hashlib.sha256(data).hexdigest()[:12]}.json"
        return self._kept(
            name,
            lambda: json.dumps(
                json.loads(data) | {"post_processor": None}, ensure_ascii=False
            ).encode(),
        )

    def texts(self, corpus, start, megabytes, length=DOCUMENT):
        """A file with a list of texts from a stretch of a corpus."""

        def make():
            first = int(start * MEGABYTE)
            stretch = self._corpus(corpus)[first : first + int(megabytes * MEGABYTE)]
            return pickle.dumps(list(cut(stretch.decode(errors="ignore"), length)))

        return self._kept(f"{corpus}-{start}-{megabytes}-{length}.texts", make)

    def stream(self, megabytes):
        """Files of texts: English over and over, with a tail of rare words as long as the web's."""
        english = self._corpus("english")
        size = BATCH_MEGABYTES * MEGABYTE

        @cache
        def real_words():
            return sorted(filter(str.isalpha, set(english.decode().split())))

        def make(number):
            first = number % (len(english) // size) * size
            stretch = english[first : first + size].decode(errors="ignore")
            text = _with_coined_words(stretch, real_words(), random.Random(number))
            return pickle.dumps(list(cut(text, DOCUMENT)))

        numbers = range(megabytes // BATCH_MEGABYTES)
        return [self._kept(f"stream-{at}.texts", partial(make, at)) for at in numbers]

    def ids(self, model, texts):
        """A file with the oracle's ids for each text of a file."""

        def make():
            import tokenizers

            tok = tokenizers.Tokenizer.from_file(str(self.bare(model)))
            return pickle.dumps(
                [one.ids for one in tok.encode_batch_fast(pickle.loads(texts.read_bytes()))]
            )

        return self._kept(f"{self.bare(model).stem}-{texts.stem}.ids", make)

    def note(self, *parts, make):
        """A JSON value that is worked out once, under a name made of `parts`."""
        name = "-".join(parts) + ".note"
        return json.loads(self._kept(name, lambda: json.dumps(make()).encode()).read_bytes())

    def megabytes(self, texts):
        """The size in UTF-8 of a file's texts."""

        def count():
            return sum(len(text.encode()) for text in pickle.loads(texts.read_bytes())) / MEGABYTE

        return self.note(texts.stem, "megabytes", make=count)
