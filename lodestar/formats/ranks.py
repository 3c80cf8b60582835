"""tiktoken's rank files: a line `base64(bytes) rank` for each token. A rank is an id."""

from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats import piece_list
from lodestar.formats.interface import Input, Writing
from lodestar.formats.recipe import Recipe, recipe_json
from lodestar.formats.refusals import (
    ABSENT_BYTE,
    Report,
    Tolerated,
    Unwaivable,
    ids_not_kept,
    unfit,
)
from lodestar.formats.sentencepiece.merges import joining
from lodestar.formats.splitting import tiktoken_pattern
from lodestar.limits import Limits
from lodestar.reference.merging import by_list, last_merges, ranked_merges
from lodestar.spec import AddedToken, Spec, pre_tokenizers
from lodestar.spec.merges import Pair
from lodestar.spec.models import BPE
from lodestar.spec.pipeline import Alias
from lodestar.spec.pre_tokenizers import Split
from lodestar.spec.spelling import missing_symbols
from lodestar.spec.steps import ByteLevel
from lodestar.spec.vocab import Vocab
from lodestar.unicode.byte_alphabet import ALPHABET, from_alphabet, to_alphabet

_EXTENSION = ".tiktoken"
_MOST_TRIALS = 50_000
_SHAPE = "base64 rank"


def read(given: Input) -> Spec:
    """The tokenizer that gives tiktoken's ids, with all special tokens allowed."""
    ranks = read_ranks(given)
    if ranks.bound is None:
        reason = "two tokens have one rank, which tiktoken rejects. Fetch the file again."
        raise Unwaivable("duplicate-id", "", reason)
    return ranked_spec(ranks, piece_list.required(given.recipe, len(ranks), "cl100k"), given)


def read_ranks(given: Input) -> Vocab:
    """Each token, spelt in the byte alphabet, and its rank."""
    data, limits = given.file.data, given.limits
    if not (ranks := given.bulk.lift_ranks(data, limits.max_vocab_size)):
        by_line = _ranks_by_line(data, limits, given.report)
        ranks = given.bulk.vocab(list(by_line), list(by_line.values()))
    piece_list.check_tokens(ranks, limits)
    return ranks


def _ranks_by_line(data: bytes, limits: Limits, report: Report) -> dict[str, int]:
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        rows = list(_rows(data, limits))
    except Refusal as refusal:
        if refusal.rule not in ("list-malformed", "not-utf8") or not (rows := _lax_rows(data)):
            raise
        report(Refusal("list-malformed", "", refusal.reason))
    ranks: dict[str, int] = {}
    lines: dict[str, int] = {}
    for number, piece, rank in rows:
        if ranks.get(token := to_alphabet(piece)) == rank:
            reason = f"line {number} repeats line {lines[token]}. Remove it: no id will move."
            report(Refusal("list-malformed", "", reason))
        elif token in ranks:
            fault = f"has a token that line {number} repeats, and text gets the later rank, {rank}"
            report(piece_list.doubtful_line(lines[token], fault))
        ranks[token], lines[token] = rank, number
    return ranks


def _rows(data: bytes, limits: Limits) -> Iterator[tuple[int, bytes, int]]:
    for number, piece, columns in piece_list.records(data, limits, _SHAPE):
        if len(columns) != 1 or not (columns[0].isdecimal() and len(columns[0]) < 20):
            raise piece_list.bad_line(number, f"is not `{_SHAPE}`")
        yield number, piece, int(columns[0])


def _lax_rows(data: bytes) -> list[tuple[int, bytes, int]]:
    """As tiktoken reads them, which passes over stray characters. No rows if it cannot."""
    lines = enumerate(map(bytes.split, data.rstrip().split(b"\n")), 1)
    try:
        rows = [(at, b64decode(a), int(b)) for at, (a, b) in filter(itemgetter(1), lines)]
    except ValueError:
        return []
    return rows if all(0 <= rank < 2**32 for _, _, rank in rows) else []


def ranked_spec(ranks: Vocab, recipe: Recipe, given: Input) -> Spec:
    """The Spec of ranked tokens, which are spelt in the byte alphabet."""
    if absent := missing_symbols(ranks):
        reason = f"no token is the byte 0x{absent[0]:02X}, so tiktoken fails on text that needs it."
        given.report(Refusal("list-malformed", "", f"{reason} The file may be cut short."))
    # An unknown token that is absent makes such a text fail here too, and not lose the byte.
    unknown = {"unk_token": ABSENT_BYTE} if absent else {}
    options = {"type": "BPE", "ignore_merges": True, **unknown}
    spec = piece_list.frame(recipe, options, given.limits, "dropped")
    assert isinstance(spec.model, BPE)
    added = tuple(_with_aliases(piece_list.stated_tokens(spec, recipe, ranks), ranks))
    merges = given.bulk.ranked_merges(ranks)
    if absent:
        merges = tuple(pair for pair in merges if all(half in ranks for half in pair))
    model = replace(spec.model, merges=merges)
    if twins := _twins(added, ranks, given.report):
        model = replace(joining(model), whole=frozenset(ranks), twins=tuple(twins.items()))
        ranks = given.bulk.vocab([twins.get(token, token) for token in ranks], [*ranks.values()])
    return replace(
        piece_list.byte_level(spec),
        model=replace(model, vocab=piece_list.with_added(ranks, added, given.bulk, bool(twins))),
        added_tokens=added,
        decoder=piece_list.twin_decoder(twins.items(), spec.decoder or ByteLevel()),
    )


def _with_aliases(added: Iterable[AddedToken], ranks: Vocab) -> Iterator[AddedToken]:
    """tiktoken finds each of several special tokens with one id. Here the first one owns it."""
    owners: dict[int, str] = {}
    for token in added:
        is_later = owners.setdefault(token.id, token.content) != token.content
        is_alias = is_later and not token.normalized and ranks.get(token.content) != token.id
        yield Alias(**vars(token)) if is_alias else token


def _twins(added: Iterable[AddedToken], ranks: Vocab, report: Report) -> dict[str, str]:
    """A new name for each token that is spelt like an added one with another id.

    The file is sound if only the byte alphabet makes them alike, as it does "é" and the byte 0xE9.
    """
    names = {}
    for token in added:
        if (rank := ranks.get(text := token.content, token.id)) != token.id:
            if from_alphabet(text) == text.encode():
                report(piece_list.mismatch(piece_list.two_ids(token, ranks), Tolerated))
            names[text] = f"{text} (id {rank})"
    return names


def write(spec: Spec, writing: Writing) -> tuple[bytes, bytes]:
    """The list and its recipe, whose `pattern` and `special_ids` are what tiktoken asks for."""
    model = spec.model
    if not isinstance(model, BPE):
        raise unfit(_EXTENSION, "/model", f"a {type(model).__name__} model, only byte-level BPE")
    pattern = _pattern(spec)
    for option in ("continuing_subword_prefix", "end_of_word_suffix", "dropout"):
        if getattr(model, option):
            raise unfit(_EXTENSION, f"/model/{option}", "a model with this option")
    ranks = _ranks(spec, model)
    lines = [b"%s %d\n" % (b64encode(_bytes(token)) or b"=", rank) for token, rank in ranks.items()]
    if absent := missing_symbols(ranks):
        fault = (
            f"a vocabulary without the byte 0x{absent[0]:02X}: tiktoken fails on text that needs it"
        )
        raise unfit(_EXTENSION, "/model/vocab", fault)
    _check_joins(spec, model, ranks)
    return b"".join(lines), recipe_json(spec, len(lines), pattern=pattern)


def _pattern(spec: Spec) -> str:
    steps = list(pre_tokenizers.steps(spec.pre_tokenizer).values())
    if (pattern := tiktoken_pattern(steps)) is None:
        fault = "this pre-tokenizer: it must be one pattern and then bytes, with no prefix space"
        raise unfit(_EXTENSION, "/pre_tokenizer", fault)
    if isinstance(steps[0], Split):
        _check_dialect(steps[0].pattern.text)
    return pattern


def _check_dialect(source: str) -> None:
    from lodestar.oniguruma.fancy import translate_tiktoken

    try:
        is_alike = translate_tiktoken(source) == source
    except ValueError:
        is_alike = False
    if not is_alike:
        fault = (
            rf"the pattern {show(source)}, which tiktoken reads otherwise (\w, \b, ^, $, {{n}}+)"
        )
        raise unfit(_EXTENSION, "/pre_tokenizer", fault)


def _ranks(spec: Spec, model: BPE) -> dict[str, int]:
    """The model's tokens in order of id, less the added ones that it has no use for itself."""
    added = {token.content for token in spec.added if token.content in model.vocab}
    if added:
        added.difference_update(ALPHABET, chain.from_iterable(model.merges))
        added.difference_update(map("".join, model.merges))
    kept = (entry for entry in model.vocab.items() if entry[0] not in added)
    return dict(sorted(kept, key=lambda entry: entry[1]))


def _bytes(token: str) -> bytes:
    if (data := from_alphabet(token)) is None:
        raise unfit(_EXTENSION, "/model/vocab", f"the token {show(token)}, which spells no bytes")
    return data


def _check_joins(spec: Spec, model: BPE, ranks: dict[str, int]) -> None:
    """Ranks keep the ids if they make each token from the same parts, in the same order."""
    theirs = list(ranked_merges(ranks))
    ours = list(model.merges)
    if ours != theirs:
        places = {pair: at for at, pair in enumerate(ours)}
        ours = sorted(last_merges(ranks, by_list(ours)), key=places.__getitem__)
    made = set(map("".join, ours))
    # tiktoken takes a whole piece that is a token, even one that no merge makes.
    unmade = [] if model.ignore_merges else [t for t in ranks if t[1:] and t not in made]
    if ours == theirs and not unmade:
        return
    ranked = replace(spec, model=replace(model, merges=theirs, ignore_merges=True))
    from lodestar.reference.encoder import ReferenceEncoder

    before, after = ReferenceEncoder(spec), ReferenceEncoder(ranked)
    differing = map("".join, sorted(set(ours) ^ set(theirs)))
    for text in islice(_texts(chain(unmade, differing, _rivals(ours, ranks))), _MOST_TRIALS):
        if (old := before.ids(text)) != (new := after.ids(text)):
            cause = "tiktoken joins by id, and the merges say otherwise"
            raise ids_not_kept(_EXTENSION, cause, text, old, new)
    if ours != theirs:
        raise _out_of_order(ours, theirs)


def _rivals(merges: list[Pair], ranks: dict[str, int]) -> Iterator[str]:
    """Three parts whose middle one two merges want, where the ids favour the later merge."""
    by_left: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for at, (left, right) in enumerate(merges):
        by_left[left].append((at, right))
    trials = (
        (at < other_at, left + middle, middle + right, right)
        for at, (left, middle) in enumerate(merges)
        for other_at, right in by_left[middle]
    )
    for is_first, first, second, right in islice(trials, 100 * _MOST_TRIALS):
        if first != second and is_first != (ranks[first] < ranks[second]):
            yield first + right


def _texts(tokens: Iterator[str]) -> Iterator[str]:
    return (_bytes(token).decode(errors="ignore") for token in tokens)


def _out_of_order(ours: list[Pair], theirs: list[Pair]) -> Refusal:
    rivals = zip([*ours, None], [*theirs, None], strict=False)
    left, right = next(one or other or ("", "") for one, other in rivals if one != other)
    fault = f"merges that do not follow the ids, as that of {show(left)} and {show(right)} does not"
    return unfit(_EXTENSION, "/model/merges", fault)
