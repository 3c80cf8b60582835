"""What surrounds a trained model: how text is cut, the special tokens and the template."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lodestar import patterns
from lodestar.checkpoint import roles
from lodestar.checkpoint.saving import tokenizer_config
from lodestar.checkpoint.side_files import TOKENIZER_CONFIG, SideFiles
from lodestar.formats.splitting import in_bytes, isolating
from lodestar.loading import load
from lodestar.oniguruma import parse
from lodestar.reference import words
from lodestar.spec import AddedToken, Spec, decoders, normalizers, pre_tokenizers, processors
from lodestar.spec.common import MARK, ByteLevel, Metaspace, Pattern, Replace
from lodestar.spec.models import (
    BYTE_TOKENS,
    Model,
    WordPiece,
    affixes_of,
    has_byte_fallback,
    unk_token_of,
)
from lodestar.spec.processors import SequenceItem, SpecialItem, SpecialToken
from lodestar.spec.spelling import fitting_decoder, space_mark
from lodestar.spec.views import front_steps, is_byte_level
from lodestar.tokenizer import Tokenizer
from lodestar.tokenizer.arguments import check_text
from lodestar.train.counts import Cutting, component
from lodestar.train.options import END_OF_TEXT, Options, choice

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

_SPACED_WORDS = r"\s*\S+"
# Unigram's words keep their spaces as they are: a mark could not be told from the text's own.
_DEFAULT_PATTERNS = {"bpe": patterns.O200K, "unigram": r" ?\S+|\s+(?!\S)|\s+"}
_MARK_SPACES = (normalizers.Prepend(MARK), Replace(Pattern(" ", False), MARK))
_CUTTING_OPTIONS = ("pre_tokenizer", "pattern", "metaspace", "seeding")
_CLS, _SEP = "[CLS]", "[SEP]"


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A tokenizer without its model. The ids of `added` are their places in it.

    `counting` is how the corpus is cut, where that is finer than `cutting` at places that no
    token can then span, so that both give the same ids. `config` is what tokenizer_config.json
    must say beyond custom.
    """

    cutting: Cutting
    counting: Cutting
    added: tuple[AddedToken, ...]
    unk_token: str | None
    byte_fallback: bool
    fuse_unk: bool
    prefix: str
    suffix: str
    post_processor: processors.Processor | None
    ignore_merges: bool = False
    decoder: decoders.Decoder | None = None
    config: Mapping[str, Any] = field(default_factory=dict)

    @property
    def all_bytes(self) -> bool:
        """Whether the alphabet is the 256 bytes."""
        return is_byte_level(self.cutting.spec)

    @property
    def reserved(self) -> list[str]:
        """The tokens that come before the alphabet."""
        tokens = [token.content for token in self.added]
        return list(dict.fromkeys([*tokens, *(BYTE_TOKENS if self.byte_fallback else ())]))

    def around(self, model: Model) -> Spec:
        """The whole tokenizer. With no decoder of its own, it gets the one that fits."""
        spec = replace(
            self.cutting.spec,
            model=model,
            added_tokens=self.added,
            post_processor=self.post_processor,
        )
        return replace(spec, decoder=self.decoder or fitting_decoder(spec))

    def side_files(self, spec: Spec) -> SideFiles:
        """What transformers must be told beside that tokenizer, if custom does not tell it."""
        config = dict(self.config)
        if isinstance(spec.model, WordPiece) and spec.post_processor:
            config["model_input_names"] = ["input_ids", "token_type_ids", "attention_mask"]
        text = json.dumps(tokenizer_config(spec) | config)
        return SideFiles.of({TOKENIZER_CONFIG: text.encode()} if config else {})


def layout_of(
    options: Options, trainer: str, prefix: str, suffix: str, counted: Cutting | None
) -> Layout:
    """The layout for a model with these affixes. `counted` is how saved word counts were cut."""
    if options.byte_fallback and (prefix or suffix):
        raise ValueError("byte fallback needs a model without a prefix or suffix: BPE or Unigram")
    if options.like is not None:
        return _layout_like(options, trainer, prefix, suffix)
    cutting, counting = _cuttings(options, trainer, counted)
    as_bytes, marked = is_byte_level(cutting.spec), space_mark(cutting.spec) is not None
    if as_bytes and (options.metaspace or options.byte_fallback):
        raise ValueError(
            "an alphabet of bytes needs neither word marks nor byte fallback. "
            "Leave them out, or choose --pre-tokenizer metaspace"
        )
    if marked and (prefix or suffix):
        raise ValueError("word marks and a prefix or suffix both mark where words part; choose one")
    fallback = options.byte_fallback
    if fallback is None:
        fallback = not (as_bytes or marked or prefix or suffix) and _keeps_spaces(cutting)
    specials = options.special_tokens
    if specials is None and trainer == "wordpiece":
        specials = ("[PAD]", options.unk_token or "[UNK]", _CLS, _SEP, "[MASK]")
    elif specials is None:
        specials = (END_OF_TEXT,)
    needs_unk = not as_bytes or trainer != "bpe" or bool(prefix or suffix)
    added, unk_token = _numbered(_special(specials), options.unk_token, trainer, needs_unk)
    return Layout(
        cutting=cutting,
        counting=counting,
        added=added,
        unk_token=unk_token,
        byte_fallback=fallback,
        fuse_unk=fallback,
        prefix=prefix,
        suffix=suffix,
        post_processor=_bert_template(added) if trainer == "wordpiece" else None,
    )


def _cuttings(options: Options, trainer: str, counted: Cutting | None) -> tuple[Cutting, Cutting]:
    """How to encode and how to count. Saved counts decide whatever the options leave open."""
    stated = _stated_cuttings(options, trainer)
    if counted is None or stated[1].cuts_like(counted):
        return stated
    normalizer = stated[0].normalizer if options.normalizer else counted.normalizer
    implied: dict[str, Any] = {
        "seeding": "bytes" if counted.byte_level else "chars",
        "metaspace": space_mark(counted.spec) is not None,
    }
    given = {name: getattr(options, name) for name in implied if getattr(options, name) is not None}
    splits = counted.pre_tokenizer
    if options.pre_tokenizer or options.pattern or implied | given != implied:
        splits = _stated_cuttings(replace(options, **implied | given), trainer)[1].pre_tokenizer
    return Cutting(normalizer, splits), Cutting(normalizer, splits)


def _stated_cuttings(options: Options, trainer: str) -> tuple[Cutting, Cutting]:
    given = () if options.normalizer is None else options.normalizer
    normalizing = list(map(_normalizer, given if isinstance(given, list | tuple) else [given]))
    name = _pre_tokenizer_name(options, trainer)
    marked = options.metaspace
    if marked is None:
        marked = name == "metaspace" or (
            name in ("whitespace", "spaces")
            and options.seeding != "bytes"
            and (trainer == "unigram" or bool(options.byte_fallback))
        )
        marked |= (name, trainer, options.byte_fallback) == ("none", "bpe", True)
    if name == "metaspace" and not marked:
        raise ValueError("the metaspace pre-tokenizer always marks words; choose spaces instead")
    if options.byte_fallback and marked and trainer == "bpe" and name in ("metaspace", "none"):
        cutting = Cutting(normalizers.chained([*normalizing, *_MARK_SPACES]))
        return cutting, _cut_before_marks(cutting, MARK) if name == "metaspace" else cutting
    steps = _splits(name, options, trainer)
    if marked:
        steps += (Metaspace(split=name in ("whitespace", "spaces", "metaspace")),)
    takes_bytes = trainer == "bpe" and name in ("pattern", "none")
    takes_bytes &= not marked and not options.byte_fallback and options.seeding is None
    if takes_bytes or name == "byte-level" or options.seeding == "bytes":
        if marked:
            raise ValueError("an alphabet of bytes needs no word marks. Leave out one of them")
        steps = in_bytes(steps)
    cutting = Cutting(normalizers.chained(normalizing), pre_tokenizers.chained(steps))
    return cutting, counting_of(cutting.spec) if name == "custom" else cutting


def _normalizer(given: object) -> normalizers.Normalizer:
    if isinstance(given, str):
        return NORMALIZERS[choice(given.lower(), "normalizer", NORMALIZERS)]
    found: normalizers.Normalizer = _custom("normalizer", given)
    return found


def _custom(slot: str, given: object) -> Any:
    if not isinstance(given, Mapping):
        raise TypeError(
            f"{slot} is a name, or a dict as in tokenizer.json, not {type(given).__name__}"
        )
    return component(slot, dict(given))


def _pre_tokenizer_name(options: Options, trainer: str) -> str:
    given = options.pre_tokenizer
    if isinstance(given, str):
        name = choice(given.replace("_", "-"), "pre_tokenizer", PRE_TOKENIZERS)
    elif given is not None:
        name = "custom"
    elif options.pattern is not None:
        name = "pattern"
    elif trainer == "bpe" and options.metaspace is not False and options.byte_fallback:
        name = "metaspace"
    elif options.metaspace and trainer != "wordpiece":
        name = "metaspace" if trainer == "bpe" else "spaces"
    else:
        name = "pattern" if trainer in _DEFAULT_PATTERNS else "whitespace"
    if options.pattern is not None and name not in ("pattern", "byte-level"):
        raise ValueError("a pattern is used only by --pre-tokenizer pattern or byte-level")
    return name


def _splits(name: str, options: Options, trainer: str) -> tuple[pre_tokenizers.Step, ...]:
    match name:
        case "custom":
            custom = _custom("pre_tokenizer", options.pre_tokenizer)
            return tuple(pre_tokenizers.steps(custom).values())
        case "spaces":
            return (pre_tokenizers.WhitespaceSplit(),)
        case "whitespace":
            return (pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Punctuation())
        case "pattern" | "byte-level" if options.pattern is not None:
            return (isolating(_pattern(options.pattern)),)
        case "byte-level":
            return (isolating(patterns.GPT2),)
        case "pattern":
            is_default = options.pre_tokenizer is None
            return (isolating(_DEFAULT_PATTERNS[trainer] if is_default else _SPACED_WORDS),)
    return ()


def _pattern(name_or_regex: str) -> str:
    source = patterns.resolve(check_text(name_or_regex, "pattern"))
    try:
        parse(source)
    except ValueError as error:
        raise ValueError(f"the pattern cannot be used: {error}") from None
    return source


def _keeps_spaces(cutting: Cutting) -> bool:
    return " " in "".join(words(None, cutting.pre_tokenizer, "a b"))


def counting_of(spec: Spec) -> Cutting:
    """How to cut a corpus for this tokenizer: into words, even if it only marks their starts."""
    cutting = Cutting(spec.normalizer, spec.pre_tokenizer)
    mark = space_mark(spec)
    splits = any(isinstance(step, Metaspace) and step.split for step in front_steps(spec))
    if mark is None or mark.text[1:] or splits or is_byte_level(spec):
        return cutting
    return cutting if any(affixes_of(spec.model)) else _cut_before_marks(cutting, mark.text)


def _cut_before_marks(cutting: Cutting, mark: str) -> Cutting:
    """The cutting with one more step, which starts a word at each run of marks.

    No token learned from such words has a mark after another character, so none can span a cut.
    """
    code = rf"\x{{{ord(mark):X}}}"
    steps = pre_tokenizers.steps(cutting.pre_tokenizer).values()
    split = isolating(f"{code}*[^{code}]+|{code}+")
    return replace(cutting, pre_tokenizer=pre_tokenizers.Sequence((*steps, split)))


def _special(contents: Sequence[str]) -> list[AddedToken]:
    return [AddedToken(0, content, special=True) for content in contents]


def _numbered(
    added: Sequence[AddedToken], unk_token: str | None, trainer: str, needs_unk: bool
) -> tuple[tuple[AddedToken, ...], str | None]:
    """The distinct tokens with their ids, and the unknown one, which goes first if it is new."""
    tokens: dict[str, AddedToken] = {}
    for token in added:
        tokens.setdefault(token.content, token)
    if unk_token is None and needs_unk:
        named = (text for text in tokens if text.strip("<|[]>").lower() in ("unk", "unknown"))
        unk_token = next(named, "[UNK]" if trainer == "wordpiece" else "<unk>")
    if unk_token is not None and unk_token not in tokens:
        tokens = {unk_token: AddedToken(0, unk_token, special=True)} | tokens
    return tuple(replace(token, id=at) for at, token in enumerate(tokens.values())), unk_token


def _bert_template(added: Sequence[AddedToken]) -> processors.Processor | None:
    """`[CLS] A [SEP] B [SEP]`, if both tokens are there."""
    ids = {token.content: token.id for token in added}
    if _CLS not in ids or _SEP not in ids:
        return None
    single = (SpecialItem(_CLS), SequenceItem("A"), SpecialItem(_SEP))
    pair = (*single, SequenceItem("B", 1), SpecialItem(_SEP, 1))
    tokens = tuple(SpecialToken(name, name, (ids[name],), (name,)) for name in (_CLS, _SEP))
    return processors.TemplateProcessing(single, pair, tokens)


def _layout_like(options: Options, trainer: str, prefix: str, suffix: str) -> Layout:
    """The pipeline, special tokens, roles and chat templates of `options.like`."""
    for name in ("normalizer", *_CUTTING_OPTIONS):
        if getattr(options, name) not in (None, (), []):
            raise ValueError(f"like takes the whole pipeline from its model; leave out {name}")
    like = options.like if isinstance(options.like, Tokenizer) else load(options.like)
    spec, model = like.spec, like.spec.model
    if trainer == type(model).__name__.lower():
        prefix, suffix = affixes_of(model)
    if prefix + suffix and (prefix, suffix) != affixes_of(model) and space_mark(spec):
        raise ValueError("that model marks its words, so train BPE or Unigram like it")
    fallback = has_byte_fallback(model) if options.byte_fallback is None else options.byte_fallback
    fallback = fallback and not (prefix or suffix)
    cast = _roles(like)
    added, unk_token = _numbered(
        _inherited(spec, list(filter(None, cast.values())))
        + _special(options.special_tokens or ()),
        options.unk_token or unk_token_of(model) or None,
        trainer,
        not is_byte_level(spec) or trainer != "bpe" or bool(prefix or suffix),
    )
    processor, ids = spec.post_processor, {token.content: token.id for token in added}
    spells_alike = (prefix, suffix, fallback) == (*affixes_of(model), has_byte_fallback(model))
    templates = {name: each.value for name, each in like.side_files.chat_templates().items()}
    return Layout(
        cutting=Cutting(spec.normalizer, spec.pre_tokenizer),
        counting=counting_of(spec),
        added=added,
        unk_token=unk_token,
        byte_fallback=fallback,
        fuse_unk=getattr(model, "fuse_unk", False),
        prefix=prefix,
        suffix=suffix,
        post_processor=processor and processors.restamped(processor, lambda token, _: ids[token]),
        ignore_merges=getattr(model, "ignore_merges", False),
        decoder=spec.decoder if spells_alike else None,
        config={f"{role}_token": token for role, token in cast.items()}
        | SideFiles.stating({}, templates).config(TOKENIZER_CONFIG),
    )


def _roles(like: Tokenizer) -> dict[str, str | None]:
    """Each role's token, or None where the configs deny the role to the customary one."""
    cast: dict[str, str | None] = {}
    for role in roles.NAMES:
        token = roles.token_for(like.spec, role, like.side_files)
        if token or roles.token_for(like.spec, role):
            cast[role] = token.content if token else None
    return cast


def _inherited(spec: Spec, with_roles: list[str]) -> list[AddedToken]:
    """The special tokens by id, then others that have a role or that the template inserts."""
    needed = list(with_roles)
    for step in processors.steps(spec.post_processor).values():
        if isinstance(step, processors.TemplateProcessing):
            needed += [token for entry in step.special_tokens for token in entry.tokens]
        elif not isinstance(step, ByteLevel):
            needed += [step.cls[0], step.sep[0]]
    wanted = spec.special_contents.union(needed)
    kept = sorted((token for token in spec.added if token.content in wanted), key=lambda t: t.id)
    return kept + _special(needed)
