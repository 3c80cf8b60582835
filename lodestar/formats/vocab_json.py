"""A BPE in two files, vocab.json and merges.txt. They do not say how text is cut."""

from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from typing import Any

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats import piece_list
from lodestar.formats.entry_limits import PARSED_FIRST, check_count, count_faults
from lodestar.formats.interface import File, Input, naming
from lodestar.formats.json_text import check_impostor, decode_text
from lodestar.formats.recipe import Recipe
from lodestar.formats.refusals import Report, Tolerated, raise_always
from lodestar.formats.tokenizer_json.models import id_faults
from lodestar.formats.tokenizer_json.structure import duplicate_keys, wrong_type
from lodestar.limits import Limits
from lodestar.spec import Spec
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE
from lodestar.spec.steps import ByteLevel
from lodestar.spec.vocab import Vocab
from lodestar.unicode.byte_alphabet import ALPHABET, from_alphabet

_SUFFIX = "</w>"
# A vocabulary with fewer joined tokens was written by hand, and need not have their merges.
_TRAINED = 100
_LONGEST_TRIED = 256

# Any stretch of a piece that GPT-2's pattern cuts.
_WITHIN_A_PIECE = r" ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s*|'(?:[stmd]|re?|ve?|ll?)"
# Whisper's vocabulary, which goes with that pattern, has 5 tokens in 50,000 that span pieces.
_STRAY_SHARE = 0.001
# That pattern keeps a space with what follows. Training under it has joined a space to each of
# these by so many merges; and to a digit, once it has made so many words and numbers.
_KINDS = {"letter": r"\p{L}", "digit": r"\p{N}", "symbol": r"[^\s\p{L}\p{N}]"}
_TELLING, _WORDS, _NUMBERS = 1000, 50, 3


def read(given: Input) -> Spec:
    """The two files name no special tokens, so there are none but the recipe's."""
    assert given.partner is not None, "the other half has been fetched"
    recipe, limits = given.recipe or Recipe(), given.limits
    halves = sorted([given.file, given.partner], key=lambda f: f.file_name[-5:].lower() != ".json")
    ignore_merges = bool((recipe.model or {}).get("ignore_merges"))
    vocab, lines = read_halves(
        halves[0], halves[1], limits, ignore_merges=ignore_merges, report=given.report
    )
    table = given.bulk.vocab(list(vocab), list(vocab.values()))
    merges = merge_pairs(lines, table, given)
    is_bytes = _is_byte_level(vocab, merges)
    has_suffix = any(right.endswith(_SUFFIX) for _, right in merges)
    if is_bytes and not has_suffix and recipe.pattern is None and recipe.pre_tokenizer is None:
        check_gpt2(lines.values(), vocab)
        recipe = replace(recipe, pattern="gpt2")
    recipe = piece_list.required(recipe, len(vocab), "whitespace")
    options = {"type": "BPE", "end_of_word_suffix": _SUFFIX if has_suffix else None}
    spec = piece_list.frame(recipe, options, limits)
    assert isinstance(spec.model, BPE)
    added = piece_list.added_tokens(spec, recipe, vocab)
    whole = piece_list.with_added(table, added, given.bulk)
    model = replace(spec.model, vocab=whole, merges=merges)
    spec = replace(spec, model=model, added_tokens=added)
    if is_bytes:
        return replace(piece_list.byte_level(spec), decoder=spec.decoder or ByteLevel())
    return spec


def read_halves(
    vocab_json: File,
    merges_txt: File,
    limits: Limits,
    *,
    ignore_merges: bool = False,
    report: Report = raise_always,
) -> tuple[dict[str, int], dict[int, str]]:
    """The vocabulary, and the merges by line number. A refusal names the file that is at fault."""
    with naming(vocab_json.name):
        vocab = _read_vocab(vocab_json, limits, report)
    with naming(merges_txt.name):
        lines = _merge_lines(merges_txt.data, limits)
        if not ignore_merges and (lost := _lost_tokens(vocab, lines.values())):
            report(_cut_short(lost, len(lines)))
    return vocab, lines


def merge_pairs(lines: Mapping[int, str], vocab: Vocab, given: Input) -> Sequence[Pair]:
    """The two tokens on each line."""
    if "" not in vocab and (lifted := given.bulk.lift_merges(list(lines.values()), vocab)):
        return lifted
    return tuple(_merge(number, line, vocab, given.report) for number, line in lines.items())


def check_gpt2(lines: Collection[str], tokens: Collection[str] = ()) -> None:
    """Refuse merges, written as in merges.txt, that were not learned under GPT-2's pattern.

    `tokens` are searched for added ones, where the caller has no other word of them.
    """
    if fault := next(_signs_of_another_pattern(tokens, _products(lines)), None):
        raise Refusal(
            "no-recipe",
            "",
            f"the two files do not say how text is cut, and GPT-2's pattern does not fit: {fault}. "
            "Load the checkpoint's folder, or state the pattern, as in --pattern llama3 "
            "(recipe=Recipe('llama3'), or pattern= of load_bpe_files).",
        )


def _signs_of_another_pattern(vocab: Collection[str], tokens: list[str]) -> Iterator[str]:
    """A coarser pattern leaves tokens that span GPT-2's pieces. A finer one leaves kinds out."""
    import regex  # slow to import, and a checkpoint's class has no need of it

    if run := next((token for token in vocab if token.startswith("  ")), None):
        yield f"{show(run)} is not byte-level, so it is an added token, which is cut out first"
    spelt = list(map(from_alphabet, tokens))
    if None in spelt:
        yield f"the token {show(tokens[spelt.index(None)])} is not byte-level"
    texts = [data.decode(errors="ignore") for data in spelt if data]
    fits = regex.compile(_WITHIN_A_PIECE).fullmatch
    if len(strays := [text for text in texts if not fits(text)]) > _STRAY_SHARE * len(texts):
        yield f"it would cut {len(strays):,} of the tokens, such as {show(strays[0])}"
    spaced = "".join(text[1:2] for text in texts if text.startswith(" "))
    counts = {kind: len(regex.findall(chars, spaced)) for kind, chars in _KINDS.items()}
    has_numbers = sum(map(str.isdecimal, texts)) >= _NUMBERS and counts["letter"] >= _WORDS
    for kind in _KINDS if len(texts) >= _TELLING else ["digit"] * has_numbers:
        if not counts[kind]:
            yield f"it keeps a space with a {kind}, and none of {len(texts):,} merges joins them"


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
    check_count("/model/vocab", len(vocab), limits)
    return vocab


def _merge_lines(data: bytes, limits: Limits) -> dict[int, str]:
    """The merges by line number, less blank lines and `#version` lines."""
    ending = "\n" if b"\n" in data else "\r"
    count = data.rstrip().count(ending.encode()) + (b"#version" not in data[:16])
    if count > PARSED_FIRST:
        for fault in count_faults("/model/merges", count, limits):
            raise fault
    text = decode_text(data)
    check_impostor(data)
    lines = enumerate(text.replace("\r\n", "\n").split(ending), start=1)
    kept = {at: line for at, line in lines if line.strip(" ") and not line.startswith("#version")}
    for fault in count_faults("/model/merges", len(kept), limits):
        raise fault
    return kept


def _merge(number: int, line: str, vocab: Vocab, report: Report) -> Pair:
    """The oracle takes a half that is left out for the empty token, if there is one."""
    left, space, right = line.partition(" ")
    if not left or not right or " " in right:
        found = f"line {number} of the merges is {show(line)}"
        kind = Tolerated if space and " " not in right and "" in vocab else Refusal
        fault = kind("merge-malformed", "", f"{found}. Write two tokens with one space between.")
        (report if kind is Tolerated else raise_always)(fault)
    return left, right


def _is_byte_level(vocab: dict[str, int], merges: Sequence[Pair]) -> bool:
    spelling = from_alphabet("".join(map("".join, merges)))
    return spelling is not None and " " not in vocab and ALPHABET[ord(" ")] in vocab


def _lost_tokens(vocab: Mapping[str, int], lines: Collection[str]) -> list[str]:
    """The tokens that are two others joined and have no merge, unless they were plainly added.

    Training numbers its tokens with no break, so those past a token such as <|endoftext|> that
    follows the last merge's were added later.
    """
    made = set(_products(lines))
    unmade = sorted((t for t in vocab if t not in made and len(t) > 1), key=vocab.__getitem__)
    joined = {token: None for token in unmade if " " not in token and _is_joined(token, vocab)}
    if not joined or len(joined) + len(made) < _TRAINED:
        return []
    if len(joined) > len(made):
        return list(joined)
    last = max(vocab.get(token, -1) for token in made)
    breaks = (vocab[token] for token in unmade if vocab[token] > last and token not in joined)
    end = next(breaks, None)
    return [token for token in joined if end is None or vocab[token] < end]


def _products(lines: Collection[str]) -> list[str]:
    return "\n".join(lines).replace(" ", "").split("\n") if lines else []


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
