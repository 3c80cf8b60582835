"""Random small models whose vocabularies are drawn from the pieces that they will meet."""

from tests.support.generator.steps import coin

BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


def random_model(rng, pieces, extra, options):
    """A model for these pieces. `extra` tokens join the vocabulary; `options` are kept as given."""
    name = options.get("type") or rng.choice(
        ["BPE"] * 4 + ["WordPiece", "Unigram"] * 2 + ["WordLevel"]
    )
    make = {"BPE": _bpe, "WordPiece": _wordpiece, "Unigram": _unigram, "WordLevel": _wordlevel}
    return {"type": name, **make[name](rng, pieces or ["a"], extra, options)}


def _some(rng, tokens):
    """All of the tokens, or most, or few."""
    share = rng.choice([1, 1, 1, 0.9, 0.6])
    return [token for token in dict.fromkeys(tokens) if coin(rng, share)]


def _substrings(rng, pieces, count):
    for piece in rng.choices(pieces, [len(piece) ** 0.5 for piece in pieces], k=count):
        start = rng.choice([0, rng.randrange(len(piece))])
        yield start, piece[start : start + rng.choice([2, 2, 3, 4, 8, 30])]


def _byte_tokens(rng):
    return BYTE_TOKENS if coin(rng, 0.7) else [token for token in BYTE_TOKENS if coin(rng, 0.85)]


def _unknown(rng, token):
    """The unknown token is seldom left out of the vocabulary."""
    return [token] if token is not None and coin(rng, 0.97) else []


def _numbered(rng, tokens):
    tokens = list(dict.fromkeys(tokens))
    rng.shuffle(tokens)
    gaps = 3 if coin(rng, 0.1) else 0
    return dict(
        zip(tokens, sorted(rng.sample(range(len(tokens) + gaps), len(tokens))), strict=True)
    )


def _bpe(rng, pieces, extra, fixed):
    options = {
        "dropout": rng.choice([None] * 9 + [0.0]),
        "unk_token": rng.choice([None, "<unk>", "<unk>", "a"]),
        "continuing_subword_prefix": rng.choice([None] * 5 + ["", "##", "é"]),
        "end_of_word_suffix": rng.choice([None] * 5 + ["", "</w>", "a"]),
        "fuse_unk": coin(rng),
        "byte_fallback": coin(rng, 0.25),
        "ignore_merges": coin(rng, 0.3),
    } | fixed
    prefix = options["continuing_subword_prefix"] or ""
    suffix = options["end_of_word_suffix"] or ""
    words = [[piece[0], *(prefix + char for char in piece[1:])] for piece in pieces]
    for word in words:
        word[-1] += suffix
    tokens = _some(rng, [symbol for word in words for symbol in word])
    tokens += _unknown(rng, options["unk_token"]) + extra
    tokens += _byte_tokens(rng) if options["byte_fallback"] else []
    merges = _merges(rng, words, tokens, prefix)
    tokens += [left + right[len(prefix) :] for left, right in merges]
    tokens += rng.choices(pieces, k=rng.choice([0, 3]))
    if coin(rng, 0.3) and not any(" " in left + right for left, right in merges):
        merges = [" ".join(merge) for merge in merges]
    return {**options, "vocab": _numbered(rng, tokens), "merges": merges}


def _merges(rng, words, tokens, prefix):
    """Merges of neighbours, as a trainer makes them; then perhaps what no trainer would write."""
    known, merges = dict.fromkeys(tokens), []
    words = [[part for symbol in word for part in _spelled(symbol, known)] for word in words]
    for word in rng.choices(words, [len(word) + 1 for word in words], k=rng.choice([0, 8, 30, 90])):
        at = rng.randrange(max(len(word) - 1, 1))
        pair = word[at : at + 2]
        if len(pair) == 2 and pair[1].startswith(prefix):
            word[at : at + 2] = [pair[0] + pair[1][len(prefix) :]]
            if pair not in merges or coin(rng, 0.05):
                merges.append(pair)
    if coin(rng, 0.3):
        rng.shuffle(merges)
    return merges


def _spelled(symbol, known):
    if symbol in known:
        return [symbol]
    spelled = [BYTE_TOKENS[byte] for byte in symbol.encode()]
    return spelled if all(token in known for token in spelled) else ["<unk>"] * ("<unk>" in known)


def _wordpiece(rng, pieces, extra, fixed):
    options = {
        "unk_token": "<unk>",
        "continuing_subword_prefix": rng.choice(["##", "##", "##", "", "a", "▁"]),
        "max_input_chars_per_word": rng.choice([100, 100, 100, 1000, 5, 2, 0]),
    } | fixed
    prefix, chars = options["continuing_subword_prefix"], "".join(pieces)
    tokens = _some(rng, [*chars, *(prefix + char for char in chars)])
    tokens += [
        prefix * bool(at) + text for at, text in _substrings(rng, pieces, rng.randint(0, 30))
    ]
    tokens += [prefix] * coin(rng, 0.1) + _unknown(rng, "<unk>") + extra
    return {**options, "vocab": _numbered(rng, tokens)}


def _wordlevel(rng, pieces, extra, fixed):
    tokens = _some(rng, pieces) + _unknown(rng, "<unk>") + extra
    return {"unk_token": "<unk>", "vocab": _numbered(rng, tokens)}


def _unigram(rng, pieces, extra, fixed):
    byte_fallback, unknown = coin(rng, 0.3), rng.choice(["<unk>"] * 5 + ["a", "ab"])
    tokens = _some(rng, "".join(pieces)) + [unknown, *extra] + [""] * coin(rng, 0.03)
    tokens += [text for _, text in _substrings(rng, pieces, rng.randint(0, 40))]
    tokens = list(_numbered(rng, tokens + (_byte_tokens(rng) if byte_fallback else [])))
    # Whole numbers make ties; tenths make sums that depend on the order of addition.
    score = rng.choice(
        [
            lambda token: -float(len(token)),
            lambda token: float(rng.randint(-4, 1)),
            lambda token: -rng.randint(1, 6) / 10,
            lambda token: -rng.random() * 15,
        ]
    )
    return {
        "unk_id": tokens.index(unknown) if coin(rng, 0.96) else None,
        "byte_fallback": byte_fallback,
        "vocab": [[token, score(token)] for token in tokens],
    }
