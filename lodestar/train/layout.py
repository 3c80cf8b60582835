"""What surrounds a trained model: how text is cut, the special tokens and the template."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lodestar.checkpoint import roles
from lodestar.checkpoint.roles import END_OF_TEXT
from lodestar.checkpoint.saving import tokenizer_config
from lodestar.checkpoint.side_files import TOKENIZER_CONFIG, SideFiles
from lodestar.formats.tokenizer_json.migration import in_version
from lodestar.loading import load
from lodestar.releases import Version
from lodestar.spec import AddedToken, Spec, decoders, processors
from lodestar.spec.models import (
    BPE,
    BYTE_TOKENS,
    Model,
    affixes_of,
    has_byte_fallback,
    unk_token_of,
)
from lodestar.spec.pipeline import has_byte_level_model, is_byte_level
from lodestar.spec.processors import SequenceItem, SpecialItem, SpecialToken
from lodestar.spec.spelling import fitting_decoder, space_mark
from lodestar.spec.steps import ByteLevel
from lodestar.tokenizer import Tokenizer
from lodestar.train.cutting import Cutting, counting_of, cuttings_of
from lodestar.train.options import TrainerOptions

_CUTTING_OPTIONS = ("pre_tokenizer", "pattern", "metaspace", "seeding")
_CLS, _SEP = "[CLS]", "[SEP]"
_BERT_INPUTS = ["input_ids", "token_type_ids", "attention_mask"]


@dataclass(frozen=True, kw_only=True)
class TokenizerLayout:
    """A tokenizer without its model. The ids of `added` are their places in it.

    `counting` is how the corpus is cut, where that is finer than `cutting` at places that no
    token can then span, so that both give the same ids. `config` is what tokenizer_config.json
    must say beyond custom, and `role_to_token` what a file of version 2.0 says.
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
    version: Version = "1.0"
    role_to_token: tuple[tuple[str, str], ...] = ()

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
            roles=self.role_to_token,
        )
        spec = replace(spec, decoder=self.decoder or fitting_decoder(spec))
        return in_version(spec, self.version)


def side_files_of(spec: Spec, stated: Mapping[str, Any]) -> SideFiles:
    """What transformers must be told beside a trained tokenizer, if custom does not tell it."""
    config = dict(stated)
    if roles.token_for(spec, "eos") is None and (end := roles.evident_end(spec)):
        config.setdefault("eos_token", end)
    text = json.dumps(tokenizer_config(spec) | config)
    return SideFiles.of({TOKENIZER_CONFIG: text.encode()} if config else {})


def layout_of(
    options: TrainerOptions, trainer: str, prefix: str, suffix: str, counted: Cutting | None
) -> TokenizerLayout:
    """The layout for a model with these affixes. `counted` is how saved word counts were cut."""
    if options.byte_fallback and (prefix or suffix):
        raise ValueError("byte fallback needs a model without a prefix or suffix: BPE or Unigram")
    if options.like is not None:
        return _layout_like(options, trainer, prefix, suffix)
    cutting, counting = cuttings_of(options, trainer, counted)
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
        fallback = not (as_bytes or marked or prefix or suffix) and cutting.keeps_spaces
    specials = options.special_tokens
    if specials is None and trainer == "wordpiece":
        specials = ("[PAD]", options.unk_token or "[UNK]", _CLS, _SEP, "[MASK]")
    elif specials is None:
        specials = (END_OF_TEXT,)
    needs_unk = not as_bytes or trainer != "bpe" or bool(prefix or suffix)
    added, unk_token = _numbered(_special(specials), options.unk_token, trainer, needs_unk)
    template = _bert_template(added) if trainer == "wordpiece" else None
    return TokenizerLayout(
        cutting=cutting,
        counting=counting,
        added=added,
        unk_token=unk_token,
        byte_fallback=fallback,
        fuse_unk=fallback,
        prefix=prefix,
        suffix=suffix,
        post_processor=template,
        config={"model_input_names": _BERT_INPUTS} if template else {},
    )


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
        named = (text for text in tokens if roles.says_unknown(text))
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


def _layout_like(
    options: TrainerOptions, trainer: str, prefix: str, suffix: str
) -> TokenizerLayout:
    """The version, pipeline, special tokens, roles and chat templates of `options.like`."""
    for name in ("normalizer", *_CUTTING_OPTIONS):
        if getattr(options, name) not in (None, (), []):
            raise ValueError(f"like takes the whole pipeline from its model; leave out {name}")
    like = options.like if isinstance(options.like, Tokenizer) else load(options.like)
    spec, model = like.spec, like.spec.model
    if trainer != "bpe" and has_byte_level_model(spec):
        spec = in_version(spec, "1.0")  # In version 2.0, only BPE can be byte-level.
    if trainer == type(model).__name__.lower():
        prefix, suffix = affixes_of(model)
    if prefix + suffix and (prefix, suffix) != affixes_of(model) and space_mark(spec):
        raise ValueError("that model marks its words, so train BPE or Unigram like it")
    fallback = has_byte_fallback(model) if options.byte_fallback is None else options.byte_fallback
    fallback = fallback and not (prefix or suffix)
    config, named = _config_like(like)
    added, unk_token = _numbered(
        _inherited(spec, named) + _special(options.special_tokens or ()),
        options.unk_token or unk_token_of(model) or None,
        trainer,
        not is_byte_level(spec) or trainer != "bpe" or bool(prefix or suffix),
    )
    processor, ids = spec.post_processor, {token.content: token.id for token in added}
    spells_alike = (prefix, suffix, fallback) == (*affixes_of(model), has_byte_fallback(model))
    if trainer == "wordpiece" and processor:
        config["model_input_names"] = _BERT_INPUTS
    return TokenizerLayout(
        cutting=Cutting(spec.normalizer, spec.pre_tokenizer),
        counting=counting_of(spec),
        added=added,
        unk_token=unk_token,
        byte_fallback=fallback,
        fuse_unk=isinstance(model, BPE) and model.fuse_unk,
        prefix=prefix,
        suffix=suffix,
        post_processor=processor and processors.restamped(processor, lambda token, _: ids[token]),
        ignore_merges=isinstance(model, BPE) and model.ignore_merges,
        decoder=spec.decoder if spells_alike else None,
        config=config,
        version=spec.version,
        role_to_token=tuple((role, token) for role, token in spec.roles if token in ids),
    )


def _config_like(like: Tokenizer) -> tuple[dict[str, Any], list[str]]:
    """Its roles and chat templates as a config, and the tokens that those name or write.

    A role is None where the configs deny it to the customary token.
    """
    spec, side_files = like.spec, like.side_files
    added = [token.content for token in spec.added]
    cast: dict[str, str | None] = {}
    for role in roles.NAMES:
        token = roles.token_for(spec, role, side_files)
        if token or roles.token_for(spec, role):
            cast[f"{role}_token"] = token.content if token else None
    for key, text in roles.named_tokens(side_files).items():
        if text in added:
            cast.setdefault(key, text)
    templates = {name: each.value for name, each in side_files.chat_templates().items()}
    sources = "\n".join(templates.values())
    written = [text for text in added if roles.is_marker(text) and text in sources]
    config = cast | SideFiles.stating({}, templates).config(TOKENIZER_CONFIG)
    return config, [*filter(None, cast.values()), *written]


def _inherited(spec: Spec, named: list[str]) -> list[AddedToken]:
    """The special tokens by id, with those that are `named` or that the post-processor inserts."""
    needed = list(named)
    for step in processors.steps(spec.post_processor).values():
        if isinstance(step, processors.TemplateProcessing):
            needed += [token for entry in step.special_tokens for token in entry.tokens]
        elif not isinstance(step, ByteLevel):
            needed += [step.cls[0], step.sep[0]]
    wanted = spec.special_contents.union(needed)
    kept = sorted((token for token in spec.added if token.content in wanted), key=lambda t: t.id)
    return kept + _special(needed)
