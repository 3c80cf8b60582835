"""`BpeVocabulary`, from a tokenizer.json, from two files or written directly."""

import json
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, Literal

from lodestar import patterns
from lodestar.checkpoint.locating import Located, Source, locate
from lodestar.errors import Refusal
from lodestar.formats.bulk import Bulk
from lodestar.formats.interface import File, naming
from lodestar.formats.refusals import raise_always
from lodestar.formats.tokenizer_json.structure import wrong_type
from lodestar.formats.tokenizer_json.writer import to_block
from lodestar.limits import Limits
from lodestar.loading.any_model import DEFAULT_LIMITS, read_strictly
from lodestar.loading.vocabularies import Vocabulary, VocabularyTokenizer
from lodestar.rules import narrow
from lodestar.spec import AddedToken, Spec, normalizers, pre_tokenizers
from lodestar.spec.models import BPE
from lodestar.spec.pipeline import is_byte_level
from lodestar.spec.spelling import SpaceMark, decoder_for, space_mark
from lodestar.spec.steps import MARK, ByteLevel, Metaspace, Pattern, PrependScheme, Replace

_SPACE = Pattern(" ", is_regex=False)
_GPT2_SPLIT = pre_tokenizers.Split(Pattern(patterns.GPT2, is_regex=True))


@dataclass(frozen=True, slots=True)
class WhitespaceEscape:
    """Spaces are written as `replacement`, which `prepend_scheme` may also put in front.

    `skip_if_present` tells the two spellings apart. Metaspace prepends nothing to a piece that
    already begins with the replacement; a normalizer of Prepend then Replace always does.
    """

    replacement: str = MARK
    prepend_scheme: PrependScheme = "always"
    skip_if_present: bool = True

    def __post_init__(self) -> None:
        if not self.skip_if_present and self.prepend_scheme != "always":
            raise ValueError("without skip_if_present, the only prepend_scheme is 'always'")


@dataclass(frozen=True, init=False, repr=False)
class BpeVocabulary(Vocabulary[BPE]):
    """A BPE model and its pipeline, held to the rules of `load_bpe` however it is made.

    A string in `added_tokens` is a special token, with its id in `vocab` or else the next free.
    """

    def __init__(
        self,
        vocab: Mapping[str, int],
        merges: Iterable[tuple[str, str] | str],
        /,
        *,
        byte_level: bool = False,
        pattern: str | None = None,
        behavior: pre_tokenizers.Behavior = "Isolated",
        invert: bool = False,
        normalization: Literal["NFC", "NFD", "NFKC", "NFKD"] | None = None,
        escape: WhitespaceEscape | None = None,
        added_tokens: Iterable[AddedToken | str] = (),
        unk_token: str | None = None,
        continuing_subword_prefix: str | None = None,
        end_of_word_suffix: str | None = None,
        fuse_unk: bool = False,
        byte_fallback: bool = False,
        ignore_merges: bool = False,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        form = normalizers.NormalForm(normalization) if normalization else None
        split = pre_tokenizers.Split(Pattern(pattern, True), behavior, invert) if pattern else None
        model = {
            "type": "BPE",
            "vocab": _by_string(vocab),
            "merges": list(merges) if isinstance(merges, Iterable) else merges,
            "unk_token": unk_token,
            "continuing_subword_prefix": continuing_subword_prefix,
            "end_of_word_suffix": end_of_word_suffix,
            "fuse_unk": fuse_unk,
            "byte_fallback": byte_fallback,
            "ignore_merges": ignore_merges,
        }
        blocks = {
            "added_tokens": _numbered(added_tokens, vocab),
            "normalizer": _normalizer_for(form, escape),
            "pre_tokenizer": _pre_tokenizer_for(split, escape, byte_level=byte_level),
            "decoder": decoder_for(
                SpaceMark(escape.replacement, escape.prepend_scheme) if escape else None,
                byte_level=byte_level,
                byte_fallback=byte_fallback,
                prefix=continuing_subword_prefix or "",
                suffix=end_of_word_suffix or "",
                suffix_is_space=True,
            ),
        }
        # Written out and read back, it meets exactly the checks that a file does.
        document = {"model": model, **{name: to_block(part) for name, part in blocks.items()}}
        data = json.dumps(document, default=operator.index).encode()
        object.__setattr__(self, "spec", _read_narrowly(Located(data), limits))

    @property
    def merges(self) -> Sequence[tuple[str, str]]:
        """The merges, lowest rank first."""
        return tuple(self._model.merges)

    @property
    def unk_token(self) -> str | None:
        return self._model.unk_token

    @property
    def continuing_subword_prefix(self) -> str | None:
        return self._model.continuing_subword_prefix

    @property
    def end_of_word_suffix(self) -> str | None:
        return self._model.end_of_word_suffix

    @property
    def fuse_unk(self) -> bool:
        return self._model.fuse_unk

    @property
    def byte_fallback(self) -> bool:
        return self._model.byte_fallback

    @property
    def ignore_merges(self) -> bool:
        return self._model.ignore_merges

    @property
    def byte_level(self) -> bool:
        return is_byte_level(self.spec)

    @property
    def pattern(self) -> str | None:
        """The split pattern; the first, if the pipeline has several."""
        return split.pattern.text if (split := _split_of(self.spec)) else None

    @property
    def behavior(self) -> pre_tokenizers.Behavior:
        """What becomes of the pattern's matches."""
        return split.behavior if (split := _split_of(self.spec)) else "Isolated"

    @property
    def invert(self) -> bool:
        """Whether the gaps between the pattern's matches count as the matches."""
        return split.invert if (split := _split_of(self.spec)) else False

    @property
    def normalization(self) -> str | None:
        """The Unicode normalization form; the first, if the pipeline has several."""
        steps = normalizers.steps(self.spec.normalizer).values()
        return next((step.form for step in steps if isinstance(step, normalizers.NormalForm)), None)

    @property
    def escape(self) -> WhitespaceEscape | None:
        """The whitespace escape, in whichever spelling the file has it."""
        mark = space_mark(self.spec)
        if mark is None or not (mark.metaspace or mark.prepend_scheme == "always"):
            return None
        return WhitespaceEscape(mark.text, mark.prepend_scheme, mark.metaspace is not None)


class BpeTokenizer(VocabularyTokenizer[BpeVocabulary]):
    """The tokenizer of a `BpeVocabulary`."""

    _takes = BpeVocabulary


def load_bpe(
    source: Source,
    /,
    *,
    limits: Limits = DEFAULT_LIMITS,
    revision: str | None = None,
    subfolder: str | None = None,
) -> BpeVocabulary:
    """Load a BPE vocabulary by the rules of `load` and some narrower ones, with no waivers."""
    located = locate(source, limits=limits, revision=revision, subfolder=subfolder)
    return BpeVocabulary._of(_read_narrowly(located, limits), located.side_files)


async def load_bpe_async(
    source: Source,
    /,
    *,
    limits: Limits = DEFAULT_LIMITS,
    revision: str | None = None,
    subfolder: str | None = None,
) -> BpeVocabulary:
    """`load_bpe`, in a worker thread."""
    import asyncio

    return await asyncio.to_thread(
        load_bpe, source, limits=limits, revision=revision, subfolder=subfolder
    )


def load_bpe_files(
    vocab_json: Source,
    merges_txt: Source,
    /,
    *,
    byte_level: bool = True,
    pattern: str | EllipsisType | None = ...,
    limits: Limits = DEFAULT_LIMITS,
    **options: Any,
) -> BpeVocabulary:
    """Load a vocab.json and a merges.txt. `options` are those of `BpeVocabulary`.

    Unless it is given, the pattern is none without `byte_level`. With it, it is GPT-2's, and
    merges that were learned under another are refused.
    """
    from lodestar.formats.vocab_json import check_gpt2, read_halves

    halves = (locate(source, limits=limits) for source in (vocab_json, merges_txt))
    vocab_file, merges_file = (File(half.data, half.name) for half in halves)
    ignore_merges = bool(options.get("ignore_merges"))
    vocab, lines = read_halves(vocab_file, merges_file, limits, Bulk(), ignore_merges=ignore_merges)
    if pattern is ...:
        pattern = patterns.GPT2 if byte_level else None
        if byte_level:
            with naming(vocab_file.name):
                check_gpt2(lines)
    numbered = lines.numbered()
    try:
        return BpeVocabulary(
            vocab,
            numbered.values(),
            byte_level=byte_level,
            pattern=pattern,
            limits=limits,
            **options,
        )
    except Refusal as refusal:
        name = vocab_file.name if refusal.where.startswith("/model/vocab") else ""
        if refusal.where.startswith("/model/merges/"):
            line = list(numbered)[int(refusal.where.split("/")[3])]
            name = f"{merges_file.name or 'the merges'}, line {line}"
        raise Refusal(refusal.rule, refusal.where, refusal.reason, name) from None


def _read_narrowly(located: Located, limits: Limits) -> Spec:
    spec = read_strictly(located, limits, raise_always, "BPE")
    assert isinstance(spec.model, BPE), "any other model has been refused"
    with naming(located.name):
        if refusal := next(narrow.violations(spec, spec.model), None):
            raise refusal
    return spec


def _by_string(vocab: Mapping[str, int]) -> dict[str, int]:
    """JSON would turn a key of another type into a string without a word."""
    if not isinstance(vocab, Mapping):
        raise wrong_type(vocab, "a mapping from token to id", "model", "vocab")
    for token in vocab:
        if not isinstance(token, str):
            raise wrong_type(token, "strings as tokens", "model", "vocab")
    return dict(vocab.items())


def _numbered(tokens: Iterable[AddedToken | str], vocab: Mapping[str, int]) -> list[AddedToken]:
    if isinstance(tokens, str):
        raise TypeError("added_tokens takes a list of tokens, not one string")
    fresh: dict[str, int] = {}
    numbered = []
    for at, token in enumerate(tokens):
        if not isinstance(token, AddedToken | str):
            raise wrong_type(token, "a string or an AddedToken", "added_tokens", at)
        content = token if isinstance(token, str) else token.content
        if content in vocab:
            token_id = vocab[content]
        else:
            token_id = fresh.setdefault(content, len(vocab) + len(fresh))
        numbered.append(
            AddedToken(token_id, token, special=True) if isinstance(token, str) else token
        )
    return numbered


def _split_of(spec: Spec) -> pre_tokenizers.Split | None:
    """The first step that cuts by a pattern; ByteLevel has GPT-2's built in."""
    for step in pre_tokenizers.steps(spec.pre_tokenizer).values():
        if isinstance(step, pre_tokenizers.Split):
            return step
        if isinstance(step, ByteLevel) and step.use_regex:
            return _GPT2_SPLIT
    return None


def _normalizer_for(
    form: normalizers.NormalForm | None, escape: WhitespaceEscape | None
) -> normalizers.Normalizer | None:
    """The normal form, then the escape if it is spelt as a normalizer."""
    if escape is None or escape.skip_if_present:
        return form
    mark = escape.replacement
    spelt = normalizers.Sequence((normalizers.Prepend(mark), Replace(_SPACE, mark)))
    return normalizers.Sequence((form, spelt)) if form else spelt


def _pre_tokenizer_for(
    split: pre_tokenizers.Split | None, escape: WhitespaceEscape | None, *, byte_level: bool
) -> pre_tokenizers.PreTokenizer | None:
    """The escape if it is spelt as Metaspace, then the split, then the byte alphabet."""
    steps: list[pre_tokenizers.Step] = []
    if escape and escape.skip_if_present:
        steps.append(Metaspace(escape.replacement, escape.prepend_scheme, split=False))
    built_in = byte_level and split == _GPT2_SPLIT
    if split and not built_in:
        steps.append(split)
    if byte_level:
        steps.append(ByteLevel(use_regex=built_in))
    return pre_tokenizers.chained(steps)
