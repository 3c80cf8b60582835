"""What surrounds a trained model: how text is cut, the special tokens and the decoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lodestar import patterns
from lodestar.loading import load
from lodestar.oniguruma import parse
from lodestar.spec import AddedToken, Spec, decoders, normalizers, pre_tokenizers, processors
from lodestar.spec.common import ByteLevel, Metaspace, Pattern, Replace
from lodestar.spec.models import BYTE_TOKENS, affixes_of, unk_token_of
from lodestar.spec.processors import Processor
from lodestar.spec.views import front_steps, is_byte_level
from lodestar.tokenizer import Tokenizer
from lodestar.train.counts import Cutting
from lodestar.train.options import Options, choice

MARK = "▁"
DEFAULT_PATTERN = r"\s*\S+"
DEFAULT_PRE_TOKENIZER = {"bpe": "byte-level", "wordpiece": "whitespace", "unigram": "spaces"}
PRE_TOKENIZERS = ("byte-level", "whitespace", "spaces", "metaspace", "pattern", "none")
NORMALIZERS: dict[str, normalizers.Normalizer] = {
    "nfc": normalizers.NormalForm("NFC"),
    "nfd": normalizers.NormalForm("NFD"),
    "nfkc": normalizers.NormalForm("NFKC"),
    "nfkd": normalizers.NormalForm("NFKD"),
    "lowercase": normalizers.Lowercase(),
    "strip-accents": normalizers.StripAccents(),
    "bert": normalizers.BertNormalizer(),
}

_MARK_SPACES = (normalizers.Prepend(MARK), Replace(Pattern(" ", False), MARK))
_UNMARK_BYTES = decoders.Sequence(
    (
        Replace(Pattern(MARK, False), " "),
        decoders.ByteFallback(),
        decoders.Fuse(),
        decoders.Strip(" ", 1, 0),
    )
)


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A tokenizer without its model. The ids of `added` are their places in it.

    `counting` is how the corpus is cut, where that is finer than `cutting` at places that no
    token can then span, so that both give the same ids.
    """

    cutting: Cutting
    counting: Cutting
    added: tuple[AddedToken, ...]
    unk_token: str | None
    decoder: decoders.Decoder | None
    all_bytes: bool = False
    byte_fallback: bool = False
    fuse_unk: bool = False
    ignore_merges: bool = False
    prefix: str = ""
    suffix: str = ""
    post_processor: Processor | None = None

    @property
    def reserved(self) -> list[str]:
        """The tokens that come before the alphabet."""
        tokens = [token.content for token in self.added]
        return list(dict.fromkeys([*tokens, *(BYTE_TOKENS if self.byte_fallback else ())]))


def layout_of(options: Options, trainer: str, prefix: str = "", suffix: str = "") -> Layout:
    """The layout that the options describe, for a model with these affixes."""
    if options.byte_fallback and (prefix or suffix):
        raise ValueError("byte fallback needs a model without a prefix or suffix: BPE or Unigram")
    name = _pre_tokenizer_name(options, trainer)
    as_bytes = choice(options.seeding or "chars", "seeding", ("bytes", "chars")) == "bytes"
    as_bytes |= name == "byte-level"
    marked = options.metaspace
    if marked is None:
        marked = (
            name == "metaspace" or options.byte_fallback or (trainer == "unigram" and not as_bytes)
        )
    if name == "metaspace" and not marked:
        raise ValueError("the metaspace pre-tokenizer always marks words; choose spaces instead")
    if as_bytes and (marked or options.byte_fallback):
        raise ValueError(
            "an alphabet of bytes needs neither word marks nor byte fallback. "
            "Leave them out, or choose --pre-tokenizer metaspace"
        )
    if marked and (prefix or suffix):
        raise ValueError("word marks and a prefix or suffix both mark where words part; choose one")
    names = [options.normalizer] if isinstance(options.normalizer, str) else options.normalizer
    normalizing = [NORMALIZERS[choice(each.lower(), "normalizer", NORMALIZERS)] for each in names]
    if options.byte_fallback and marked and trainer == "bpe" and name in ("metaspace", "none"):
        cutting = Cutting(normalizers.chained([*normalizing, *_MARK_SPACES]))
        counting = cut_before_marks(cutting, MARK) if name == "metaspace" else cutting
    else:
        splits = pre_tokenizers.chained(_splits(name, options.pattern, marked, as_bytes))
        cutting = counting = Cutting(normalizers.chained(normalizing), splits)
    needs_unk = not (as_bytes and trainer == "bpe" and not prefix + suffix)
    added, unk_token = special_tokens(options, (), None, trainer if needs_unk else None)
    return Layout(
        cutting=cutting,
        counting=counting,
        added=added,
        unk_token=unk_token,
        decoder=decoder_for(as_bytes, marked, options.byte_fallback, prefix, suffix),
        all_bytes=as_bytes,
        byte_fallback=options.byte_fallback,
        fuse_unk=options.byte_fallback,
        prefix=prefix,
        suffix=suffix,
    )


def _pre_tokenizer_name(options: Options, trainer: str) -> str:
    if options.pattern is not None:
        if options.pre_tokenizer not in (None, "pattern"):
            raise ValueError("a pattern is used only by --pre-tokenizer pattern")
        return "pattern"
    if options.pre_tokenizer is not None:
        return choice(options.pre_tokenizer.replace("_", "-"), "pre_tokenizer", PRE_TOKENIZERS)
    if options.byte_fallback:
        return "pattern" if options.metaspace is False else "metaspace"
    if options.metaspace and trainer == "bpe":
        return "metaspace"
    if trainer == "bpe" and options.seeding == "chars":
        return "whitespace"
    return DEFAULT_PRE_TOKENIZER[trainer]


def _splits(
    name: str, pattern: str | None, marked: bool, as_bytes: bool
) -> list[pre_tokenizers.PreTokenizer]:
    if name == "byte-level":
        return [ByteLevel()]
    if name == "metaspace":
        return [Metaspace()]
    steps: list[pre_tokenizers.PreTokenizer] = []
    if name in ("whitespace", "spaces"):
        steps.append(pre_tokenizers.WhitespaceSplit())
    if name == "whitespace":
        steps.append(pre_tokenizers.Punctuation())
    if name == "pattern":
        steps.append(pre_tokenizers.Split(_pattern(pattern), "Isolated", invert=True))
    if marked:
        steps.append(Metaspace(split=name in ("whitespace", "spaces")))
    return [*steps, ByteLevel(use_regex=False)] if as_bytes else steps


def _pattern(source: str | None) -> Pattern:
    source = DEFAULT_PATTERN if source is None else source
    if source.upper() in patterns.__all__:
        source = getattr(patterns, source.upper())
    try:
        parse(source)
    except ValueError as error:
        raise ValueError(f"the pattern cannot be used: {error}") from None
    return Pattern(source, True)


def cut_before_marks(cutting: Cutting, mark: str) -> Cutting:
    """The cutting with one more step, which starts a word at each run of marks.

    No token learned from such words has a mark after another character, so none can span a cut.
    """
    code = rf"\x{{{ord(mark):X}}}"
    split = pre_tokenizers.Split(Pattern(f"{code}*[^{code}]+|{code}+", True))
    steps = (*pre_tokenizers.steps(cutting.pre_tokenizer).values(), split)
    return replace(cutting, pre_tokenizer=pre_tokenizers.Sequence(steps))


def special_tokens(
    options: Options, inherited: Sequence[AddedToken], unk_token: str | None, unk_for: str | None
) -> tuple[tuple[AddedToken, ...], str | None]:
    """The added tokens and the unknown one, which the trainer `unk_for` must have."""
    tokens = {token.content: token for token in inherited}
    for content in options.special_tokens:
        tokens.setdefault(content, AddedToken(0, content, special=True))
    unk_token = options.unk_token or unk_token
    if unk_token is None and unk_for:
        named = (text for text in tokens if text.strip("<|[]>").lower() in ("unk", "unknown"))
        unk_token = next(named, "[UNK]" if unk_for == "wordpiece" else "<unk>")
    if unk_token is not None and unk_token not in tokens:
        tokens = {unk_token: AddedToken(0, unk_token, special=True)} | tokens
    return tuple(replace(token, id=at) for at, token in enumerate(tokens.values())), unk_token


def decoder_for(
    as_bytes: bool, marked: bool, byte_fallback: bool, prefix: str, suffix: str
) -> decoders.Decoder:
    """The decoder that undoes these ways of spelling."""
    steps: list[decoders.Decoder] = []
    if prefix:
        steps.append(decoders.WordPiece(prefix))
    if suffix:
        steps.append(Replace(Pattern(suffix, False), "") if prefix else decoders.BPEDecoder(suffix))
    if as_bytes:
        # Spaces are among the bytes, so an affix stands for none.
        affixes = [Replace(Pattern(affix, False), "") for affix in (prefix, suffix) if affix]
        steps = [*affixes, ByteLevel()]
    if byte_fallback:
        steps = [_UNMARK_BYTES] if marked else [decoders.ByteFallback(), decoders.Fuse()]
    elif marked:
        steps.append(Metaspace())
    return decoders.chained(steps) or decoders.Fuse()


_DECIDED = ("normalizer", "pre_tokenizer", "pattern", "metaspace", "seeding")
_SPACE = Pattern(" ", False)


def layout_like(options: Options, trainer: str, prefix: str = "", suffix: str = "") -> Layout:
    """The pipeline and special tokens of `options.like`. Truncation and padding stay behind."""
    for name in _DECIDED:
        if getattr(options, name) not in (None, (), []):
            raise ValueError(f"like takes the whole pipeline from its model; leave out {name}")
    spec = (options.like if isinstance(options.like, Tokenizer) else load(options.like)).spec
    model = spec.model
    affixes = affixes_of(model)
    if trainer == type(model).__name__.lower():
        prefix, suffix = affixes
    as_bytes = is_byte_level(spec)
    fallback = options.byte_fallback or getattr(model, "byte_fallback", False)
    fallback = fallback and not (prefix or suffix)
    needs_unk = not (as_bytes and trainer == "bpe" and not prefix + suffix)
    added, unk_token = special_tokens(
        options, _inherited(spec), unk_token_of(model) or None, trainer if needs_unk else None
    )
    decoder = spec.decoder
    if (prefix, suffix) != affixes or fallback != getattr(model, "byte_fallback", False):
        marked = _mark(spec) is not None
        if marked and prefix + suffix:
            raise ValueError("that model marks its words, so train BPE or Unigram like it")
        decoder = decoder_for(as_bytes, marked, fallback, prefix, suffix)
    processor, ids = spec.post_processor, {token.content: token.id for token in added}
    return Layout(
        cutting=Cutting(spec.normalizer, spec.pre_tokenizer),
        counting=counting_of(spec),
        added=added,
        unk_token=unk_token,
        decoder=decoder,
        all_bytes=as_bytes,
        byte_fallback=fallback,
        fuse_unk=getattr(model, "fuse_unk", False),
        ignore_merges=getattr(model, "ignore_merges", False),
        prefix=prefix,
        suffix=suffix,
        post_processor=processor and processors.restamped(processor, lambda token, _: ids[token]),
    )


def counting_of(spec: Spec) -> Cutting:
    """How to cut a corpus for this tokenizer: into words, even if it only marks their starts."""
    cutting = Cutting(spec.normalizer, spec.pre_tokenizer)
    mark = _mark(spec)
    splits = any(isinstance(step, Metaspace) and step.split for step in front_steps(spec))
    if mark is None or splits or is_byte_level(spec) or any(affixes_of(spec.model)):
        return cutting
    return cut_before_marks(cutting, mark)


def _mark(spec: Spec) -> str | None:
    """The character that stands for a space, if one does."""
    for step in front_steps(spec):
        if isinstance(step, Metaspace):
            return step.replacement
        if isinstance(step, Replace) and step.pattern == _SPACE and len(step.content) == 1:
            return step.content
    return None


def _inherited(spec: Spec) -> list[AddedToken]:
    """The special tokens in the order of their ids, then others that the post-processor inserts."""
    inserted: list[str] = []
    for step in processors.steps(spec.post_processor).values():
        if isinstance(step, processors.TemplateProcessing):
            inserted += [token for entry in step.special_tokens for token in entry.tokens]
        elif not isinstance(step, ByteLevel):
            inserted += [step.cls[0], step.sep[0]]
    wanted = spec.special_contents.union(inserted)
    kept = sorted((token for token in spec.added if token.content in wanted), key=lambda t: t.id)
    known = {token.content for token in kept}
    return kept + [AddedToken(0, text, special=True) for text in inserted if text not in known]
