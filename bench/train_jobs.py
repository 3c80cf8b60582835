"""The processes that bench/train.py starts: `train_jobs.py JOB ARGUMENT...`.

Each job imports only what it uses, since the peers live in another environment than lodestar.
"""

import json
import random
import sys
from pathlib import Path

SIZE = 32_000
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def oracle(corpus, output, case, size=SIZE):
    from tokenizers import Tokenizer, models, trainers
    from tokenizers import pre_tokenizers as cut

    assert sys.modules["tokenizers"].__version__ == "0.23.3"
    shared = {"vocab_size": int(size), "show_progress": False}
    words = [cut.WhitespaceSplit(), *([] if case == "unigram" else [cut.Punctuation()])]
    if case.endswith("defaults"):
        # It takes the cutting of lodestar's result, and reads lines, which let it use all cores.
        ours = json.loads(Path(output).with_name("lodestar.json").read_bytes())
        blank = {"version": "1.0", "model": {"type": "BPE", "vocab": {}, "merges": []}}
        tokenizer = Tokenizer.from_str(json.dumps(blank | {"pre_tokenizer": ours["pre_tokenizer"]}))
        shared["special_tokens"] = [token["content"] for token in ours["added_tokens"]]
        if case.startswith("bpe"):
            alphabet = cut.ByteLevel.alphabet()
            trainer = trainers.BpeTrainer(initial_alphabet=alphabet, min_frequency=2, **shared)
        else:
            tokenizer.model = models.Unigram()
            trainer = trainers.UnigramTrainer(unk_token="<unk>", **shared)
    elif case == "bpe":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = cut.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(initial_alphabet=cut.ByteLevel.alphabet(), **shared)
    elif case == "wordpiece":
        tokenizer = Tokenizer(models.WordPiece())
        tokenizer.pre_tokenizer = cut.Sequence(words)
        trainer = trainers.WordPieceTrainer(special_tokens=["[UNK]"], min_frequency=2, **shared)
    else:
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer = cut.Sequence([*words, cut.Metaspace()])
        trainer = trainers.UnigramTrainer(special_tokens=["<unk>"], unk_token="<unk>", **shared)
    tokenizer.train([corpus], trainer)
    tokenizer.save(f"{output}.json")


def gigabpe(corpus, output, case):
    import gigabpe

    gigabpe.train_tokenizer([corpus], SIZE, f"{output}.json", pretokenizer="bytelevel")


def gigatoken(corpus, output, case):
    import gigatoken

    vocab, _ = gigatoken.train_bpe(corpus, SIZE, [])
    assert len(vocab) == SIZE


def rustbpe(corpus, output, case):
    import rustbpe

    with Path(corpus).open(encoding="utf-8", newline="\n") as lines:
        rustbpe.Tokenizer().train_from_iterator(lines, SIZE, pattern=GPT2)


def sentencepiece(corpus, output, case, size=SIZE):
    """Set to do the others' job: split at spaces only, no normalizing, every character kept."""
    import os

    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        input=corpus,
        model_prefix=output,
        vocab_size=int(size),
        character_coverage=1.0,
        normalization_rule_name="identity",
        split_by_unicode_script=False,
        split_by_number=False,
        max_sentence_length=1 << 20,
        num_threads=os.cpu_count(),
        minloglevel=2,
    )


def held_out(corpus, model):
    """Prints the tokens of the corpus's lines, as the model's own library counts them."""
    lines = Path(corpus).read_text(encoding="utf-8").split("\n")
    if model.endswith(".model"):
        from sentencepiece import SentencePieceProcessor

        print(sum(map(len, SentencePieceProcessor(model).encode(lines))))
    else:
        from tokenizers import Tokenizer

        print(
            sum(
                map(
                    len,
                    Tokenizer.from_file(model).encode_batch_fast(lines, add_special_tokens=False),
                )
            )
        )


def gigabyte(corpus, output):
    """Copies of the corpus, each with other letters swapped, so that most of its words are new."""
    import numpy as np

    text = np.frombuffer(Path(corpus).read_text(encoding="utf-8").encode("utf-32-le"), np.uint32)
    letters = [int(code) for code in np.unique(text) if chr(code).isalpha()]
    neighbours = [(code, code + 1) for code in letters[::2] if chr(code + 1).isalpha()]
    generator = random.Random(0)
    with Path(output).open("wb") as file:
        while file.tell() < 10**9:
            table = np.arange(sys.maxunicode + 1, dtype=np.uint32)
            for a, b in generator.sample(neighbours, len(neighbours) // 2):
                table[[a, b]] = table[[b, a]]
            file.write(table[text].tobytes().decode("utf-32-le").encode())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
