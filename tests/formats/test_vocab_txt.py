"""vocab.txt, against the oracle's reader of it."""

import tokenizers

import lodestar
from tests.support.formats import refusal

WHOLE = lodestar.Recipe("none")


def both(folder, lines, **options):
    path = folder / "vocab.txt"
    path.write_bytes(f"[UNK]\n{lines}".encode())
    theirs = tokenizers.models.WordPiece.from_file(str(path), unk_token="[UNK]")
    return lodestar.load(path, recipe=WHOLE, **options), tokenizers.Tokenizer(theirs)


def test_a_carriage_return_within_a_line_can_be_waived(tmp_path):
    ours, theirs = both(tmp_path, "x\ry\na", allow=["list-malformed"])
    assert ours.get_vocab() == theirs.get_vocab()
    assert "line 2 holds a carriage return" in refusal(tmp_path / "vocab.txt", recipe=WHOLE).reason


def test_rare_white_space_stays_at_the_end_of_a_token(tmp_path):
    ours, theirs = both(tmp_path, "a\u2028")
    assert (ours.encode("a").tokens, theirs.encode("a").tokens) == (["[UNK]"], ["a"])
