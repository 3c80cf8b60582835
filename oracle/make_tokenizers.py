"""Makes the small tokenizers in oracle/tokenizers/, one per shape, and `builtin:demo`.

Each is learned from oracle/text.txt, the same on every run, and written by the oracle.
Run oracle/freeze_all.py afterwards.
"""

import json
import math
from collections import Counter
from itertools import pairwise
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from lodestar import patterns

HERE = Path(__file__).resolve().parent
LINES = (HERE / "text.txt").read_text(encoding="utf-8").splitlines()
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
BYTE_ALPHABET = sorted(pre.ByteLevel.alphabet())
MERGES = 200


def count_words(pre_tokenizer, normalizer=None):
    lines = map(normalizer.normalize_str, LINES) if normalizer else LINES
    return Counter(word for line in lines for word, _ in pre_tokenizer.pre_tokenize_str(line))


def learn_merges(words, suffix=""):
    """Plain BPE training. Ties go to the pair that was met first."""
    spelled = [([*word[:-1], word[-1] + suffix], count) for word, count in words.items()]
    merges = []
    for _ in range(MERGES):
        pairs = Counter()
        for symbols, count in spelled:
            for pair in pairwise(symbols):
                pairs[pair] += count
        merges.append(best := max(pairs, key=pairs.get))
        for symbols, _ in spelled:
            for at in range(len(symbols) - 1):
                if tuple(symbols[at : at + 2]) == best:
                    symbols[at : at + 2] = ["".join(best)]
    return merges


def numbered(tokens):
    return {token: at for at, token in enumerate(dict.fromkeys(tokens))}


def bpe(words, first, **options):
    merges = learn_merges(words, options.get("end_of_word_suffix", ""))
    vocab = numbered([*first, *sorted(set("".join(words))), *map("".join, merges)])
    if options.get("ignore_merges"):
        # As in a file converted from ranks: every way to cut a token in two is a merge.
        cuts = [(token[:at], token[at:]) for token in vocab for at in range(1, len(token))]
        merges = [(left, right) for left, right in cuts if left in vocab and right in vocab]
        vocab["Ġlodestar"] = len(vocab)
    return models.BPE(vocab, merges, **options)


def assemble(model, special, **stages):
    tokenizer = Tokenizer(model)
    for stage, component in stages.items():
        setattr(tokenizer, stage, component)
    tokenizer.add_special_tokens(special)
    return tokenizer


def with_template(tokenizer, single, pair, *tokens):
    special = [(token, tokenizer.token_to_id(token)) for token in tokens]
    tokenizer.post_processor = processors.TemplateProcessing(single, pair, special)
    return tokenizer


def byte_fallback(**escape):
    special = ["<unk>", "<s>", "</s>"]
    options = {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    model = bpe(count_words(pre.Metaspace()), special + BYTE_TOKENS, **options)
    chain = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    decoder = decoders.Sequence([*chain, decoders.Strip(" ", 1, 0)])
    tokenizer = assemble(model, special, decoder=decoder, **escape)
    return with_template(tokenizer, "<s> $A", "<s> $A <s>:1 $B:1", "<s>")


def byte_level(pre_tokenizer, special, normalizer=None, first=BYTE_ALPHABET, **options):
    model = bpe(count_words(pre_tokenizer, normalizer), first, **options)
    stages = {"normalizer": normalizer} if normalizer else {}
    return assemble(
        model, special, pre_tokenizer=pre_tokenizer, decoder=decoders.ByteLevel(), **stages
    )


def split_then_bytes(pattern, behavior="isolated", invert=False):
    split = pre.Split(Regex(pattern), behavior, invert)
    return pre.Sequence([split, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


def llama2():
    return byte_fallback(normalizer=norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]))


def mistral():
    return byte_fallback(pre_tokenizer=pre.Metaspace(prepend_scheme="first", split=False))


def gpt2():
    tokenizer = byte_level(pre.ByteLevel(add_prefix_space=False), ["<|endoftext|>"])
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    return tokenizer


def llama3():
    special = ["<|begin_of_text|>", "<|end_of_text|>"]
    tokenizer = byte_level(split_then_bytes(patterns.LLAMA3), special, ignore_merges=True)
    begin = special[0]
    return with_template(tokenizer, f"{begin} $A", f"{begin} $A {begin}:1 $B:1", begin)


def qwen2():
    special = ["<|im_start|>", "<|im_end|>"]
    tokenizer = byte_level(split_then_bytes(patterns.QWEN2), special, norm.NFC())
    tokenizer.add_tokens([AddedToken(" " * length, normalized=True) for length in (8, 4)])
    return tokenizer


def roberta():
    special = ["<s>", "</s>", AddedToken("<mask>", lstrip=True)]
    tokenizer = byte_level(pre.ByteLevel(add_prefix_space=True), special)
    sep, cls = ((token, tokenizer.token_to_id(token)) for token in ("</s>", "<s>"))
    tokenizer.post_processor = processors.RobertaProcessing(sep, cls)
    return tokenizer


def falcon():
    steps = [pre.Punctuation("contiguous"), pre.ByteLevel(add_prefix_space=False), pre.Digits()]
    split = pre.Split(Regex("[0-9][0-9][0-9]"), "isolated")
    return byte_level(pre.Sequence([*steps, split]), ["<|endoftext|>"])


def clip():
    cut = split_then_bytes(r"'s|'t|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+", "removed", invert=True)
    normalizer = norm.Sequence([norm.NFC(), norm.Replace(Regex(r"\s+"), " "), norm.Lowercase()])
    first = BYTE_ALPHABET + [symbol + "</w>" for symbol in BYTE_ALPHABET]
    return byte_level(cut, ["<|endoftext|>"], normalizer, first, end_of_word_suffix="</w>")


def bert():
    stages = {"normalizer": norm.BertNormalizer(), "pre_tokenizer": pre.BertPreTokenizer()}
    words = count_words(**stages)
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*sorted(set("".join(words))), *map("".join, learn_merges(words))]
    vocab = numbered([*special, *pieces, *(f"##{piece}" for piece in pieces if len(piece) < 4)])
    model = models.WordPiece(vocab, unk_token="[UNK]")
    tokenizer = assemble(model, special, decoder=decoders.WordPiece(), **stages)
    pair = "[CLS] $A [SEP] $B:1 [SEP]:1"
    return with_template(tokenizer, "[CLS] $A [SEP]", pair, "[CLS]", "[SEP]")


def t5():
    cut = pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()])
    words = count_words(cut, norm.NFKC())
    text = "".join(words.elements())
    special = ["<pad>", "</s>", "<unk>"]
    pieces = numbered([*sorted(set(text)), *map("".join, learn_merges(words))])
    scored = [(piece, round(math.log(text.count(piece) / len(text)), 4)) for piece in pieces]
    model = models.Unigram([(token, 0.0) for token in special] + scored, 2)
    stages = {"normalizer": norm.NFKC(), "pre_tokenizer": cut, "decoder": decoders.Metaspace()}
    return with_template(assemble(model, special, **stages), "$A </s>", "$A </s> $B </s>", "</s>")


def word_level():
    vocab = numbered(["[UNK]", "[PAD]", *count_words(pre.Whitespace())])
    model = models.WordLevel(vocab, "[UNK]")
    tokenizer = assemble(model, ["[UNK]", "[PAD]"], pre_tokenizer=pre.Whitespace())
    tokenizer.add_tokens([AddedToken("star", single_word=True, rstrip=True)])
    tokenizer.enable_truncation(16, stride=2)
    tokenizer.enable_padding(pad_id=1, pad_to_multiple_of=4)
    return tokenizer


def write(tokenizer, path):
    text = json.dumps(json.loads(tokenizer.to_str()), ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    for shape in (
        llama2,
        mistral,
        gpt2,
        llama3,
        qwen2,
        roberta,
        falcon,
        clip,
        bert,
        t5,
        word_level,
    ):
        write(shape(), HERE / "tokenizers" / f"{shape.__name__.replace('_', '-')}.json")
    write(llama2(), HERE.parent / "lodestar" / "builtin" / "demo.json")
