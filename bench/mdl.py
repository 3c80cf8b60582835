"""Times the MDL trainer, and compares its tokens with BPE's, for docs/benchmarks.md.

python -m bench.mdl [speed | tokens]
"""

import gzip
import sys
import sysconfig
import time
from pathlib import Path

from bench.measuring import SHARED, header, row
from lodestar import train

ENGLISH = SHARED / "corpora" / "english.txt.gz"
MB = 10**6
OCCAM_RATE = 500_000  # characters a second, as occam-tokenizer publishes it


def novels(characters):
    with gzip.open(ENGLISH, "rt", encoding="utf-8") as file:
        return file.read(characters)


def passages(text, count):
    length = -(-len(text) // count)
    return [text[at : at + length] for at in range(0, len(text), length)]


def speed():
    """Processor time of the whole call, which has one thread; the best of three."""
    text = novels(10 * MB)
    header("Corpus", "Documents", "Merges", "Seconds", "Million characters/s", "× occam's rate")
    cases = [(f"{n} MB, one text", [text[: n * MB]], "files") for n in (1, 3, 10)]
    cases += [(f"{n} MB, lines apart", text[: n * MB].splitlines(True), "lines") for n in (1, 10)]
    cases += [("10 MB, passages apart", passages(text, 30_000), "paragraphs")]
    for name, documents, unit in cases:
        times = []
        for _ in range(3):
            start = time.process_time()
            stats = train.mdl(documents, documents=unit).training_stats
            times.append(time.process_time() - start)
        rate = stats["characters"] / min(times)
        counts = f"{stats['documents']:,}", f"{stats['merges']:,}"
        row(name, *counts, f"{min(times):.2f}", f"{rate / MB:.1f}", f"{rate / OCCAM_RATE:.0f}")


def tokens():
    """Held-out tokens. Each BPE has as many tokens as the MDL vocabulary on its row."""
    text = novels(5 * MB)
    seen, unseen = text[: 3 * MB], text[4 * MB :]
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    code = [module.read_text(encoding="utf-8") for module in modules]
    cases = [
        ("Prose", passages(seen, 1000), passages(unseen, 333)),
        ("Code", [one for at, one in enumerate(code) if at % 10], code[::10]),
    ]
    header("Corpus, criterion", "Vocabulary", "MDL", "Byte-level BPE", "BPE with no splitting")
    for name, training, held_out in cases:
        for criterion in ("document", "corpus"):
            ours = train.mdl(training, criterion=criterion)
            size = ours.vocab_size
            split = train.bpe(training, vocab_size=size)
            whole = train.bpe(
                training,
                vocab_size=size,
                pre_tokenizer="none",
                seeding="chars",
                max_token_length=26,
            )
            counts = [len(tok.encode_flat(held_out)[0]) for tok in (ours, split, whole)]
            cells = [f"**{n:,}**" if n == min(counts) else f"{n:,}" for n in counts]
            row(f"{name}, {criterion}", f"{size:,}", *cells)


if __name__ == "__main__":
    for table in sys.argv[1:] or ("speed", "tokens"):
        {"speed": speed, "tokens": tokens}[table]()
