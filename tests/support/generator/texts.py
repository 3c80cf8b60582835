"""Hard texts, built from a few fragments each time so that a small vocabulary can cover them."""

SPACES = [" ", " ", " ", "  ", "\n", "\t", "\r\n", "\n\n", " \n ", "\xa0", "\x85", "\u3000", "\x0b"]
FAMILIES = [
    ["a", "b", "c", "ab", "aa", "abc", "e", "s", "t", "the", "x"],
    ["A", "B", "Ab", "AB", "HTTPs", "İ", "Σ", "ẞ", "ß", "ǅ", "ſ", "K", "É"],
    ["'s", "'t", "'re", "'ll", "'S", "'LL", "'d", "'m", "'ve", "'", "n't", "’s", "do not", "'ſ"],
    ["1", "23", "4567", "0", "²", "½", "Ⅷ", "٣", "𝟘", "三", "\U00011de0"],
    [".", ",", "!?", "-", "--", "_", "$", "/", "¿", "…", "€", "。", "<", ">", "|", "\u2e43", "#"],
    ["\u0301", "\u0323", "\u0315", "\u0308", "\u0344", "\u0345", "\u093e", "\u20dd", "\u1df6"],
    ["é", "e\u0301", "a\u0323\u0302", "ậ", "Å", "ﬁ", "ａ", "ａ\u0301", "¨", "ﷺ", "ｶﾞ", "\u0f73"],
    ["가", "각", "\u1100", "\u1161", "\u11a8", "\u1100\u1161", "ㄱ", "\u0b47", "\u0b3e", "\u0958"],
    ["中", "文", "あ", "ー", "カ", "я", "Ж", "α", "ب", "ก", "क्ष", "豈", "\U00020000", "\U0002b820"],
    ["😀", "👩\u200d💻", "🇫🇷", "🇫", "❤\ufe0f", "𝐀", "𐐀", "\U00040000", "\U0010ffff", "👍🏽"],
    ["\0", "\x01", "\x1c", "\xad", "\u200b", "\u200d", "\ufeff", "\ufffd", "\ue000", "\u0378"],
    ["▁", "▁▁", "Ġ", "Ċ", "Ã©", "##", "</w>", "<0x61>", "<0xC3>", "<unk>", "\u0600", "\u2028"],
]  # fmt: skip


def random_fragments(rng):
    """What one pipeline's texts are made of."""
    fragments = [*rng.sample(FAMILIES[0], rng.randint(1, 5)), " ", *rng.sample(SPACES, 2)]
    for family in rng.sample(FAMILIES, rng.choice([0, 1, 2, 3, 5, 8])):
        fragments += rng.sample(family, rng.randint(1, 4))
    return fragments


def random_text(rng, fragments, length):
    """About `length` fragments, with runs, and now and then one from outside."""
    parts = []
    while len(parts) < length:
        roll = rng.random()
        if roll < 0.03:
            parts.append(rng.choice(rng.choice([*FAMILIES, SPACES])))
        elif roll < 0.04:
            parts.append(random_scalar(rng))
        elif roll < 0.1:
            parts += [rng.choice(fragments)] * rng.randint(2, 2 + length // 2)
        else:
            parts.append(rng.choice(fragments))
    return "".join(parts)


def random_scalar(rng):
    ranges = [(0, 0x80), (0x80, 0x3400), (0xE000, 0x20000), (0x10000, 0x110000)]
    return chr(rng.randrange(*rng.choice(ranges)))


def random_texts(rng, fragments, contents):
    """Texts of many lengths, with the added tokens' contents at the ends, inside and adjacent."""
    mixed = fragments + contents
    texts = [random_text(rng, mixed, length) for length in (rng.randint(0, 2), 3, 6, 12, 25)]
    if contents:
        sides = ["", "", " ", "  ", *fragments]
        parts = [rng.choice(pool) for pool in (sides, contents, sides, contents, sides)]
        texts.append("".join(parts))
    if rng.random() < 0.3:
        # With few fragments and no white space, a long text is also one long piece.
        pool = mixed if rng.random() < 0.6 else fragments[:2]
        texts.append(random_text(rng, pool, rng.randint(60, 220)))
    return texts
