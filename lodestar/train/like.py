"""The layout of an existing tokenizer, for a new vocabulary."""

from lodestar.corpus.counting import Cutting
from lodestar.loading import load
from lodestar.spec import AddedToken, Spec, processors
from lodestar.spec.common import ByteLevel, Metaspace, Pattern, Replace
from lodestar.spec.models import affixes_of, unk_token_of
from lodestar.spec.views import front_steps, is_byte_level
from lodestar.tokenizer import Tokenizer
from lodestar.train.layout import Layout, cut_before_marks, decoder_for, special_tokens
from lodestar.train.options import Options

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
