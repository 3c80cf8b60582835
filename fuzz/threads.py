"""Every way in which threads meet in the kernel, for ThreadSanitizer to watch."""

import signal
from concurrent.futures import ThreadPoolExecutor

import lodestar
from lodestar import train
from tests.support.documents import unigram
from tests.support.shapes import ROOT, as_bytes, shape_path

TEXT = (ROOT / "oracle" / "text.txt").read_text(encoding="utf-8")[:20_000]


def python_threads(tok):
    def work(start):
        encoding = tok.encode(TEXT[start:], special_as_text=start == 3)
        return encoding.ids, encoding.offsets, tok.decode(encoding.ids * 3)

    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(work, range(16)))
    assert found == list(map(work, range(16)))


def kernel_threads(tok):
    def flat(texts, threads=4):
        return tok.encode_flat(texts, threads=threads)[0].tobytes()

    for texts in (TEXT.splitlines() * 30, [TEXT * 40]):
        with ThreadPoolExecutor(2) as pool:
            assert set(pool.map(flat, [texts] * 2)) == {flat(texts, 1)}


def training_threads():
    """Enough distinct words that each thread hands its own to the shared table in several lots."""
    lines = [f"{line} {at:x} {at * 7} {at * 9:o}" for at, line in enumerate(TEXT.split() * 100)]
    counts = [train.count_words(iter(lines), threads=threads) for threads in (4, 1)]
    assert counts[0] == counts[1]
    for trainer in (train.wordpiece, train.unigram):
        saved = {trainer(iter(lines[:9000]), vocab_size=900, threads=n).to_str() for n in (4, 1)}
        assert len(saved) == 1


def interrupted_threads():
    tok = lodestar.load(as_bytes(unigram(vocab=[["?", 0], ["a", -1], ["a" * 16_383 + "b", -1]])))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 1)
    try:
        tok.encode_flat(["a" * 100_000] * 40, threads=4)
    except KeyboardInterrupt:
        return
    raise AssertionError("the call was not interrupted")


if __name__ == "__main__":
    for name in ("llama3", "llama2", "bert", "t5"):
        python_threads(lodestar.load(shape_path(name)))
        kernel_threads(lodestar.load(shape_path(name)))
    training_threads()
    interrupted_threads()
    print("the threads agree")
