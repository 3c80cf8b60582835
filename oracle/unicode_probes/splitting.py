"""Tables seen through the oracle's pre-tokenizers and added tokens."""

from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers

from oracle.unicode_probes.layout import SCALARS, as_set, as_steps

_BLOCKS = [SCALARS[at : at + 4096] for at in range(0, len(SCALARS), 4096)]


def tables() -> dict[str, list[int]]:
    """Every table that decides where text is cut."""
    return {
        "white_space": as_set(_removed(pre_tokenizers.WhitespaceSplit())),
        "punctuation": as_set(_removed(pre_tokenizers.Punctuation("removed"))),
        "word": as_set(_runs_like("a", pre_tokenizers.Whitespace())),
        "numeric": as_set(_runs_like("1", pre_tokenizers.Digits(individual_digits=False))),
        "added_word": as_set(_blocking_single_words()),
        "script": as_steps(_scripts()),
    }


def _pieces(cutter: pre_tokenizers.PreTokenizer, text: str) -> list[str]:
    return [piece for piece, _ in cutter.pre_tokenize_str(text)]


def _removed(cutter: pre_tokenizers.PreTokenizer) -> list[str]:
    return [char for block in _BLOCKS for char in set(block).difference(*_pieces(cutter, block))]


def _runs_like(member: str, cutter: pre_tokenizers.PreTokenizer) -> list[str]:
    runs = (run for block in _BLOCKS for run in _pieces(cutter, block))
    return [run for run in runs if len(_pieces(cutter, member + run[0])) == 1]


def _blocking_single_words() -> list[str]:
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.add_tokens([AddedToken("<w>", single_word=True), AddedToken("<end>")])
    word, end = tokenizer.token_to_id("<w>"), tokenizer.token_to_id("<end>")
    blocking = []
    for block in _BLOCKS:
        ids = tokenizer.encode_batch_fast(["".join(char + "<w><end>" for char in block)])[0].ids
        before_ends = [ids[at - 1] for at, token in enumerate(ids) if token == end]
        blocking += [char for char, seen in zip(block, before_ends, strict=True) if seen != word]
    return blocking


def _scripts() -> dict[str, int]:
    """Number the scripts from 1, in the order of their first characters."""
    cutter = pre_tokenizers.UnicodeScripts()
    known = "".join(sorted(_cut_from("a", cutter) | _cut_from("я", cutter)))
    samples: list[str] = []
    numbers: dict[str, int] = {}
    for run in _pieces(cutter, known):
        same = (sample for sample in samples if len(_pieces(cutter, sample + run[0])) == 1)
        if (sample := next(same, run[0])) not in samples:
            samples.append(sample)
        numbers |= dict.fromkeys(run, samples.index(sample) + 1)
    return numbers


def _cut_from(letter: str, cutter: pre_tokenizers.PreTokenizer) -> set[str]:
    """The characters that start a new piece after this letter."""
    texts = (letter + letter.join(block) for block in _BLOCKS)
    return {piece[0] for text in texts for piece in _pieces(cutter, text)[1:]} - {letter}
