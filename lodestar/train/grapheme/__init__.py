"""The grapheme trainer: BPE whose atoms are whole syllables."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from lodestar.corpus import Batch, Corpus
from lodestar.formats.akuru import akuru_spec
from lodestar.oniguruma import parse
from lodestar.oniguruma.nodes import Chars
from lodestar.reference import normalize
from lodestar.reference.cluster_bpe import atoms
from lodestar.reference.decoders import READ_AS_BYTES
from lodestar.reference.piece import white_space
from lodestar.spec import AddedToken, Spec, normalizers, pre_tokenizers
from lodestar.spec.graphemes import (
    PRE_TOKENIZERS,
    SPACE_MARK,
    SPECIALS,
    UNK,
    GraphemeBPE,
    Splitting,
    marking,
)
from lodestar.spec.models import BPE, BYTE_TOKENS
from lodestar.spec.spelling import SpaceMark, decoder_for
from lodestar.spec.steps import Pattern, Replace
from lodestar.spec.vocab import Vocab
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import check_text, check_well_formed
from lodestar.tokenizer.engines import uses_kernel
from lodestar.train.counts import WordCounts
from lodestar.train.cutting import Cutting
from lodestar.train.grapheme.building import LONGEST_SYLLABLE, building_merges
from lodestar.train.grapheme.sinhala import REASONS, Dropped, clean_line
from lodestar.train.merges import Rules, learn
from lodestar.train.options import (
    MIN_FREQUENCY,
    VOCAB_SIZE,
    TrainerOptions,
    choice,
    count,
    reading_options,
    size,
)
from lodestar.train.training import TrainingRun, check_room, warn_if_short
from lodestar.unicode.clusters import UNICODE_VERSION, syllables

Words = list[tuple[list[str], int]]

BLOCKS = {"sinhala": 0x0D80, "tamil": 0x0B80, "devanagari": 0x0900, "malayalam": 0x0D00}

_BLOCK_SIZE = 128
_NFC = normalizers.NormalForm("NFC")
# Under NFC a space is written Ġ. The text's own Ġ is then decomposed, as NFC never leaves it.
_LITERAL_MARK = "G\u0307"
# akuru's words, except that marks stay with a digit or a space, and each flag is a word.
_MARKS = r"[\p{M}\x{200C}\x{200D}]*"
_FLAG = r"\x{1F1E6}-\x{1F1FF}"
_WORDS = marking(
    rf" ?\p{{N}}{{1,3}}{_MARKS}| ?[{_FLAG}]{{1,2}}{_MARKS}| ?[^\s\p{{N}}{_FLAG}]+| |[^\S ]+{_MARKS}"
)
_CHILLUS = dict(zip("ണനരലളക", "ൺൻർൽൾൿ", strict=True))
_LINE = re.compile("[^\n\u2028\u2029]*[\n\u2028\u2029]|.+")


def grapheme(
    corpus: Corpus,
    /,
    *,
    script: str | None = None,
    vocab_size: int = VOCAB_SIZE,
    min_frequency: int = MIN_FREQUENCY,
    pre_tokenizer: Splitting = "grapheme",
    special_tokens: Sequence[str] = (),
    guaranteed_tokens: Iterable[str] = (),
    normalize: bool | None = None,
    touching_letters: bool | None = None,
    chillus: bool = False,
    clean: bool = False,
    min_length: int = 10,
    on_drop: Callable[[Dropped], object] | None = None,
    byte_fallback: bool | None = None,
    akuru: bool = False,
    unk_fallback: bool = True,
    add_bos: bool = False,
    add_eos: bool = False,
    **reading: Any,
) -> Tokenizer:
    """Train BPE that never cuts a syllable it has seen. docs/grapheme.md has the options.

    `corpus` is paths or an iterable of strings. The result saves as a standard tokenizer.json,
    or with `akuru` as akuru-token's JSON.
    """
    options = reading_options("grapheme", reading, special_tokens=special_tokens)
    if script is not None:
        choice(script, "script", BLOCKS)
    choice(pre_tokenizer, "pre_tokenizer", PRE_TOKENIZERS)
    nfc = bool(akuru or clean if normalize is None else normalize)
    byte_fallback = bool(not akuru if byte_fallback is None else byte_fallback)
    _check_combination(script, clean, akuru, unk_fallback, byte_fallback, chillus)
    blank = GraphemeBPE(
        Vocab(),
        (),
        unk_token=UNK,
        splitting=pre_tokenizer,
        touching_letters=not akuru if touching_letters is None else bool(touching_letters),
        tamil_conjuncts=script in ("tamil", None),
        unk_fallback=bool(unk_fallback),
    )
    specials = list(dict.fromkeys((*SPECIALS, *(options.special_tokens or ()))))
    reserved = specials + list(BYTE_TOKENS if byte_fallback else ())
    rules = Rules(
        vocab_size=size(vocab_size),
        min_frequency=count(min_frequency, "min_frequency"),
        banned=frozenset((*specials, *(READ_AS_BYTES if byte_fallback else ()))),
    )
    guaranteed = _guaranteed(guaranteed_tokens, blank)
    if clean:
        length = count(min_length, "min_length")
        run: TrainingRun = _FilteredRun(corpus, options, length, blank, on_drop)
    else:
        run = TrainingRun("grapheme", corpus, options)
    if run.corpus.counted:
        raise ValueError("grapheme BPE cuts words its own way, so it takes text, not word counts")
    cutting = _standard_cutting(pre_tokenizer, nfc, chillus)
    if akuru:
        bare = akuru_spec(blank, nfc)
        cutting = Cutting(bare.normalizer, bare.pre_tokenizer)
    counts = run.words(cutting)
    script = script or _commonest_script(counts)
    run.stats |= {"script": script, "unicode": UNICODE_VERSION}
    blank = replace(blank, tamil_conjuncts=script == "tamil")
    words = [(_atoms(blank, word, akuru), n) for word, n in counts.items()]
    units = _units(words, script, akuru, nfc).union(guaranteed)
    building = [] if akuru else building_merges(units, blank.joins)
    tokens = list(dict.fromkeys(reserved + sorted(units.union(*units, map("".join, building)))))
    vocab, merges = _learn(run, words, tokens, rules)
    if akuru:
        spec = akuru_spec(replace(blank, vocab=vocab, merges=tuple(merges)), nfc)
    else:
        model = BPE(vocab, (*building, *merges), unk_token=UNK, byte_fallback=byte_fallback)
        spec = _standard_spec(model, specials, cutting, nfc)
    tokenizer = run.tokenizer(
        spec,
        vocab_size=len(vocab),
        alphabet=len(tokens) - len(reserved),
        building_merges=len(building),
        merges=len(merges),
    )
    return tokenizer.with_options(add_bos=add_bos, add_eos=add_eos)


def _check_combination(
    script: str | None,
    clean: bool,
    akuru: bool,
    unk_fallback: bool,
    byte_fallback: bool,
    chillus: bool,
) -> None:
    if clean and script not in ("sinhala", None):
        raise ValueError(f"the line filter knows only Sinhala, and would drop all {script} text")
    if not unk_fallback and not akuru:
        raise ValueError(
            "a standard tokenizer.json always falls back to code points. To turn that off, "
            "train in akuru-token's format: --akuru (akuru=True)"
        )
    if akuru and (byte_fallback or chillus):
        option = "byte fallback" if byte_fallback else "rewriting chillus"
        raise ValueError(f"akuru-token's format has no place for {option}. Leave out one of them")


def _standard_cutting(splitting: Splitting, nfc: bool, chillus: bool) -> Cutting:
    """With `chillus`, Malayalam's old spelling of a chillu becomes its own code point."""
    steps: list[normalizers.Normalizer] = []
    splits = _WORDS if splitting == "grapheme" else PRE_TOKENIZERS[splitting]
    if nfc:
        steps += [_NFC, Replace(Pattern(SPACE_MARK, False), _LITERAL_MARK)]
    else:
        splits = next(iter(pre_tokenizers.steps(splits).values()))  # Spaces stay unmarked.
    if chillus:
        steps += [Replace(Pattern(old + "\u0d4d\u200d", False), _CHILLUS[old]) for old in _CHILLUS]
    return Cutting(normalizers.chained(steps), splits)


def _standard_spec(model: BPE, specials: list[str], cutting: Cutting, nfc: bool) -> Spec:
    added = tuple(AddedToken(model.vocab[token], token, special=True) for token in specials)
    mark = SpaceMark(SPACE_MARK, "never") if nfc else None
    literal = [Replace(Pattern(_LITERAL_MARK, False), SPACE_MARK)] if nfc else []
    decoder = decoder_for(mark, byte_fallback=model.byte_fallback, after=literal)
    return replace(cutting.spec, model=model, added_tokens=added, decoder=decoder)


def _units(words: Words, script: str, akuru: bool, nfc: bool) -> set[str]:
    """The corpus's symbols, the script's code points, and what spells a space."""
    spaces = [SPACE_MARK] if akuru else [SPACE_MARK, _LITERAL_MARK] if nfc else [" "]
    return {atom for word, _ in words for atom in word}.union(_code_points(script), spaces)


def _commonest_script(counts: WordCounts) -> str:
    """The script whose block has the most characters of the corpus; the first if none has any."""
    uses: Counter[int] = Counter()
    for form, occurrences in counts.table.form_counts(False).items():
        uses[(form >> 2) // _BLOCK_SIZE] += occurrences
    return max(BLOCKS, key=lambda script: uses[BLOCKS[script] // _BLOCK_SIZE])


def _code_points(script: str) -> list[str]:
    """What the script's block assigns and NFC leaves, with both joiners."""
    assigned = parse(r"\P{Cn}")
    assert isinstance(assigned, Chars)
    block = map(chr, range(BLOCKS[script], BLOCKS[script] + _BLOCK_SIZE))
    kept = [char for char in block if char in assigned.members and normalize(_NFC, char) == char]
    return [*kept, "\u200c", "\u200d"]


def _guaranteed(tokens: Iterable[str], model: GraphemeBPE) -> list[str]:
    listed = list(tokens)
    for token in listed:
        check_well_formed(check_text(token, "a guaranteed token"))
        if _atoms(model, token, akuru=False) != [token]:
            raise ValueError(f"the guaranteed token {token[:40]!r} is not one symbol")
    return listed


def _atoms(model: GraphemeBPE, word: str, akuru: bool) -> list[str]:
    """The symbols that a word starts as. Only for akuru does the opening mark stand alone."""
    if akuru:
        found = atoms(model, word)
    elif model.splitting == "grapheme":
        found = syllables(word, model.joins)
    else:
        found = re.findall(f"(?s){_LITERAL_MARK}|.", word)
    if len(word) <= LONGEST_SYLLABLE:
        return found
    return [part for atom in found for part in (atom if len(atom) > LONGEST_SYLLABLE else [atom])]


def _learn(
    run: TrainingRun, words: Words, tokens: list[str], rules: Rules
) -> tuple[Vocab, list[tuple[str, str]]]:
    check_room(rules.vocab_size, len(tokens), ": each syllable of the corpus is a token")
    ids = {token: at for at, token in enumerate(tokens)}
    learned = learn(
        (([ids[atom] for atom in word], n) for word, n in words),
        tokens,
        list(map(len, tokens)),
        rules,
        in_kernel=uses_kernel(run.options.engine),
        report=lambda done: run.options.progress("merging", done, rules.vocab_size),
    )
    warn_if_short(len(learned.tokens), rules.vocab_size)
    return Vocab.numbered(learned.tokens), learned.spelled_merges()


class _FilteredRun(TrainingRun):
    """A run that reads only the lines that pass the Sinhala filter, and counts the others."""

    def __init__(
        self,
        corpus: Corpus,
        options: TrainerOptions,
        min_length: int,
        model: GraphemeBPE,
        on_drop: Callable[[Dropped], object] | None,
    ) -> None:
        super().__init__("grapheme", corpus, options)
        self._rules = min_length, model.touching_letters
        self._on_drop = on_drop
        self.stats |= {"lines": 0, "kept_lines": 0} | {f"dropped_{why}": 0 for why in REASONS}

    def filtered(self) -> Iterator[Batch]:
        for batch in self.corpus.batches(None, "lines"):
            lines = (line for text in batch.training_texts() for line in _LINE.findall(text))
            yield Batch([kept for line in lines if (kept := self._kept(line))], batch.end)
        if self.stats["lines"] and not self.stats["kept_lines"]:
            counts = ", ".join(f"{self.stats[f'dropped_{why}']:,} {why}" for why in REASONS)
            raise ValueError(f"the line filter dropped every line ({counts})")

    def _kept(self, line: str) -> str:
        self.stats["lines"] += 1
        if not line.strip(white_space()):
            return ""
        result = clean_line(line, self.stats["lines"], *self._rules)
        if isinstance(result, str):
            self.stats["kept_lines"] += 1
            return result + "\n" * line.endswith("\n")
        self.stats[f"dropped_{result.reason}"] += 1
        if self._on_drop:
            self._on_drop(result)
        return ""
