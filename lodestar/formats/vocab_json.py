"""A BPE in two files, vocab.json and merges.txt. They do not say how text is cut."""

import re
import unicodedata
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from itertools import filterfalse, islice
from typing import Any

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats import piece_list
from lodestar.formats.bulk import Bulk
from lodestar.formats.entry_limits import PARSED_FIRST, check_count, count_faults
from lodestar.formats.interface import File, Input, naming
from lodestar.formats.json_text import check_impostor, decode_text
from lodestar.formats.recipe import Recipe
from lodestar.formats.refusals import Report, Tolerated, raise_always
from lodestar.formats.tokenizer_json.models import id_faults
from lodestar.formats.tokenizer_json.repeats import duplicate_keys
from lodestar.formats.tokenizer_json.structure import wrong_type
from lodestar.limits import Limits
from lodestar.spec import Spec
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE
from lodestar.spec.steps import ByteLevel
from lodestar.spec.vocab import Vocab
from lodestar.unicode.byte_alphabet import ALPHABET, from_alphabet

_SUFFIX, _SPACE = "</w>", ALPHABET[ord(" ")]
_STRAY = re.compile(f"[^ \n{re.escape(ALPHABET)}]")
_NO_MERGE = re.compile(r"\n(?:#version.*| *)(?=\n)")
# A vocabulary with fewer joined tokens was written by hand, and need not have their merges.
_TRAINED = 100
_LONGEST_TRIED = 256

# Any stretch of a piece that GPT-2's pattern cuts, for ASCII.
_WITHIN_A_PIECE = r" ?[A-Za-z]+| ?\d+| ?[^\sA-Za-z\d]+|\s*|'(?:[stmd]|re?|ve?|ll?)"
# Whisper's vocabulary, which goes with that pattern, has 5 tokens in 50,000 that span pieces.
_STRAY_SHARE = 0.001
# That pattern keeps a space with what follows. Training under it has joined a space to each of
# these by so many merges; and to a digit, once it has made so many words and numbers.
_KINDS = {"letter": "[A-Za-z]", "digit": r"\d", "symbol": r"[^\sA-Za-z\d]"}
_TELLING, _WORDS, _NUMBERS = 1000, 50, 3


class MergeLines:
    """The lines of a merges.txt, less blank ones and `#version` ones, with no object for each."""

    def __init__(self, whole: str) -> None:
        self._whole = whole
        self.text = _NO_MERGE.sub("", f"\n{whole}\n")[1:]
        """Each of them, followed by a line feed."""
        self.count = self.text.count("\n")
        self.products = f"\n{self.text}"[:-1].replace(" ", "")
        """What each merge makes, after a line feed."""

    def numbered(self) -> dict[int, str]:
        """By line number."""
        lines = enumerate(self._whole.split("\n"), start=1)
        return {at: line for at, line in lines if not _NO_MERGE.match(f"\n{line}\n")}


def read(given: Input) -> Spec:
    """The two files name no special tokens, so there are none but the recipe's."""
    assert given.partner is not None, "the other half has been fetched"
    recipe, limits = given.recipe or Recipe(), given.limits
    halves = sorted([given.file, given.partner], key=lambda f: f.file_name[-5:].lower() != ".json")
    ignore_merges = bool((recipe.model or {}).get("ignore_merges"))
    vocab, lines = read_halves(
        halves[0], halves[1], limits, given.bulk, ignore_merges=ignore_merges, report=given.report
    )
    merges = merge_pairs(lines, vocab, given)
    is_bytes = not _STRAY.search(lines.text) and " " not in vocab and _SPACE in vocab
    has_suffix = f"{_SUFFIX}\n" in lines.text
    spells_spaces = is_bytes and not has_suffix
    if spells_spaces and recipe.pattern is None and recipe.pre_tokenizer is None:
        check_gpt2(lines, vocab)
        recipe = replace(recipe, pattern="gpt2")
    recipe = piece_list.required(recipe, len(vocab), "whitespace")
    options = {"type": "BPE", "end_of_word_suffix": _SUFFIX if has_suffix else None}
    spec = piece_list.frame(recipe, options, limits, "pieces" if spells_spaces else "characters")
    assert isinstance(spec.model, BPE)
    added = piece_list.added_tokens(spec, recipe, vocab)
    whole = piece_list.with_added(vocab, added, given.bulk)
    model = replace(spec.model, vocab=whole, merges=merges)
    spec = replace(spec, model=model, added_tokens=added)
    if is_bytes:
        return replace(piece_list.byte_level(spec), decoder=spec.decoder or ByteLevel())
    return spec


def read_halves(
    vocab_json: File,
    merges_txt: File,
    limits: Limits,
    bulk: Bulk,
    *,
    ignore_merges: bool = False,
    report: Report = raise_always,
) -> tuple[Vocab, MergeLines]:
    """The vocabulary, and the merges. A refusal names the file that is at fault."""
    with naming(vocab_json.name):
        if not (vocab := bulk.lift_vocab(vocab_json.data, limits)):
            ids = _read_vocab(vocab_json, limits, report)
            vocab = bulk.vocab(list(ids), list(ids.values()))
        check_count("/model/vocab", len(vocab), limits)
    with naming(merges_txt.name):
        lines = _merge_lines(merges_txt.data, limits)
        if not ignore_merges and (lost := _lost_tokens(vocab, lines)):
            report(_cut_short(lost, lines.count))
    return vocab, lines


def merge_pairs(lines: MergeLines, vocab: Vocab, given: Input) -> Sequence[Pair]:
    """The two tokens on each line."""
    lacks_a_half = "" in vocab and (" \n" in lines.text or "\n " in f"\n{lines.text}")
    if not lacks_a_half and (lifted := given.bulk.lift_merges(given.bulk.lines(lines.text), vocab)):
        return lifted
    return tuple(
        _merge(number, line, vocab, given.report) for number, line in lines.numbered().items()
    )


def check_gpt2(lines: MergeLines, tokens: Collection[str] = ()) -> None:
    """Refuse merges that were not learned under GPT-2's pattern.

    `tokens` are searched for added ones, where the caller has no other word of them.
    """
    if fault := next(_signs_of_another_pattern(tokens, lines.products), None):
        raise Refusal(
            "no-recipe",
            "",
            f"the two files do not say how text is cut, and GPT-2's pattern does not fit: {fault}. "
            "Load the checkpoint's folder, or state the pattern, as in --pattern llama3 "
            "(recipe=Recipe('llama3'), or pattern= of load_bpe_files).",
        )


def _signs_of_another_pattern(vocab: Collection[str], tokens: str) -> Iterator[str]:
    """A coarser pattern leaves tokens that span GPT-2's pieces. A finer one leaves kinds out.

    Each of `tokens` follows a line break. Most are plain words, which need no closer look.
    """
    if "\n  " in "\n".join(["", *vocab]):
        for run in (token for token in vocab if token.startswith("  ")):
            yield f"{show(run)} is not byte-level, so it is an added token, which is cut out first"
    others = re.findall(f"\n(?!{_SPACE}?[A-Za-z]++(?!.))(.*)", tokens)
    if None in (spelt := list(map(from_alphabet, others))):
        yield f"the token {show(others[spelt.index(None)])} is not byte-level"
    texts, total = [data.decode(errors="ignore") for data in spelt if data], tokens.count("\n")
    in_ascii = {ord(char): _stand_in(char) for char in set("".join(texts)) if not char.isascii()}
    shapes = [text.translate(in_ascii) for text in texts]
    fits = re.compile(_WITHIN_A_PIECE, re.ASCII).fullmatch
    strays = [text for text, shape in zip(texts, shapes, strict=True) if not fits(shape)]
    if len(strays) > _STRAY_SHARE * total:
        yield f"it would cut {len(strays):,} of the tokens, such as {show(strays[0])}"
    words = islice(re.finditer(f"\n{_SPACE}([A-Za-z])[A-Za-z]*+(?!.)", tokens), _WORDS)
    spaced = "".join([*(word[1] for word in words), *(s[1:2] for s in shapes if s[:1] == " ")])
    counts = {kind: len(re.findall(chars, spaced, re.ASCII)) for kind, chars in _KINDS.items()}
    has_numbers = sum(map(str.isdecimal, texts)) >= _NUMBERS and counts["letter"] >= _WORDS
    for kind in _KINDS if total >= _TELLING else ["digit"] * has_numbers:
        if not counts[kind]:
            yield f"it keeps a space with a {kind}, and none of {total:,} merges joins them"


def _stand_in(char: str) -> str:
    """An ASCII character of the same kind."""
    return "\t" if char.isspace() else {"L": "x", "N": "0"}.get(unicodedata.category(char)[0], ".")


def _read_vocab(file: File, limits: Limits, report: Report) -> dict[str, Any]:
    """Refusals are placed as they would be in a tokenizer.json."""
    vocab, repeats = file.json(limits)
    if not isinstance(vocab, dict):
        raise wrong_type(vocab, "object", "model", "vocab")
    for fault in duplicate_keys(vocab, ("model", "vocab")) if repeats else ():
        report(fault)
    if any(id_faults(vocab)):  # The oracle passes over an entry whose value is no number.
        numbers = {token: value for token, value in vocab.items() if type(value) in (int, bytes)}
        for fault in id_faults(numbers):
            raise fault
        for fault in id_faults(vocab):
            report(Tolerated(fault.rule, fault.where, fault.reason))
        vocab = numbers
    for token in [token for token, token_id in vocab.items() if 2**32 <= token_id < 2**64]:
        reason = f"found {vocab[token]}, of which tokenizers keeps the last 32 bits."
        report(Tolerated("wrong-type", pointer("model", "vocab", token), reason))
        vocab[token] %= 2**32
    return vocab


def _merge_lines(data: bytes, limits: Limits) -> MergeLines:
    ending = "\n" if b"\n" in data else "\r"
    size = data.rstrip().count(ending.encode()) + (b"#version" not in data[:16])
    if size > PARSED_FIRST:
        for fault in count_faults("/model/merges", size, limits):
            raise fault
    text = decode_text(data)
    check_impostor(data)
    lines = MergeLines(text.replace("\r\n", "\n").replace(ending, "\n"))
    for fault in count_faults("/model/merges", lines.count, limits):
        raise fault
    return lines


def _merge(number: int, line: str, vocab: Vocab, report: Report) -> Pair:
    """The oracle takes a half that is left out for the empty token, if there is one."""
    left, space, right = line.partition(" ")
    if not left or not right or " " in right:
        found = f"line {number} of the merges is {show(line)}"
        kind = Tolerated if space and " " not in right and "" in vocab else Refusal
        fault = kind("merge-malformed", "", f"{found}. Write two tokens with one space between.")
        (report if kind is Tolerated else raise_always)(fault)
    return left, right


def _lost_tokens(vocab: Mapping[str, int], lines: MergeLines) -> list[str]:
    """The tokens that are two others joined and have no merge, unless they were plainly added.

    Training numbers its tokens with no break, so those past a token such as <|endoftext|> that
    follows the last merge's were added later.
    """
    made = set(lines.products.split("\n")[1:])
    unmade = [token for token in filterfalse(made.__contains__, vocab) if len(token) > 1]
    unmade.sort(key=vocab.__getitem__)
    joined = {token: None for token in unmade if " " not in token and _is_joined(token, vocab)}
    if not joined or len(joined) + len(made) < _TRAINED:
        return []
    if len(joined) > len(made):
        return list(joined)
    last = max(vocab.get(token, -1) for token in made)
    breaks = (vocab[token] for token in unmade if vocab[token] > last and token not in joined)
    end = next(breaks, None)
    return [token for token in joined if end is None or vocab[token] < end]


def _is_joined(token: str, vocab: Container[str]) -> bool:
    places = range(1, len(token)) if len(token) <= _LONGEST_TRIED else ()
    return any(token[:at] in vocab and token[at:] in vocab for at in places)


def _cut_short(lost: list[str], count: int) -> Refusal:
    found = f"ends after {count:,} merges" if count else "has no merges"
    return Refusal(
        "list-malformed",
        "/model/merges",
        f"the file {found}, and {len(lost):,} tokens of the vocabulary, from {show(lost[0])}, are "
        "two others joined that no merge makes. Either it is cut short, and must be downloaded "
        "again, or they were added by hand, and no text gives them.",
    )
