"""The pipeline that each tokenizer class of transformers 5.27.1 builds around a vocabulary."""

from collections.abc import Callable, Mapping
from functools import partial

from lodestar import patterns
from lodestar._util.frozen import Frozen, replace
from lodestar.checkpoint.auto_class import GENERIC, auto_class
from lodestar.checkpoint.class_options import Options
from lodestar.checkpoint.frames import (
    Frame,
    by_flags,
    language_frame,
    roberta_frame,
    template,
    whisper_frame,
)
from lodestar.checkpoint.side_files import SideFiles
from lodestar.spec import Spec, decoders, normalizers, pre_tokenizers
from lodestar.spec.models import BPE, Model, Unigram, WordPiece
from lodestar.spec.normalizers import BertNormalizer, Lowercase, NormalForm, Precompiled
from lodestar.spec.pre_tokenizers import BertPreTokenizer, Split, WhitespaceSplit
from lodestar.spec.processors import Processor
from lodestar.spec.spelling import SpaceMark, decoder_for
from lodestar.spec.steps import MARK, ByteLevel, Metaspace, Pattern, PrependScheme, Replace

_QWEN3_5 = patterns.QWEN2.replace(r"?\p{L}+", r"?[\p{L}\p{M}]+").replace(
    r"[^\s\p{L}", r"[^\s\p{L}\p{M}"
)
_CLIP = (
    r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
)
_NFC = NormalForm("NFC")
_TRIM = normalizers.Strip(strip_left=False, strip_right=True)
_SQUEEZE = Replace(Pattern(" {2,}", True), " ")
_END = "<|endoftext|>"

# From a model and, as its normalizer, SentencePiece's table if there is one, to the whole pipeline.
Build = Callable[[Spec, Options], Spec]


class Family(Frozen):
    """A class: the file it reads, its model, its pipeline, and its tokens where none are stated."""

    file: str
    model: type[Model] | None
    build: Build
    roles: Mapping[str, str]
    frame: Frame = by_flags
    mask_flags: Mapping[str, bool] | None = None
    preset: Mapping[str, object] | None = None
    resets_special_flags: bool = False

    def options(self, side_files: SideFiles) -> Options:
        """The arguments that the class is called with."""
        return Options(side_files, self.roles, preset=self.preset, mask_flags=self.mask_flags)


def family_of(side_files: SideFiles) -> Family | None:
    """The family of the class that AutoTokenizer picks, if there is one and it is known."""
    return FAMILIES.get(auto_class(side_files).value)


def implied_roles(side_files: SideFiles) -> dict[str, str]:
    """The tokens that the class has where the configs are silent, by keys such as `eos_token`."""
    family = family_of(side_files)
    roles = {f"{role}_token": text for role, text in (family.roles if family else {}).items()}
    return {key: text for key, text in roles.items() if not side_files.stated(key)}


def rebuilt_by_class(spec: Spec, side_files: SideFiles, *, framed: bool = True) -> Spec | None:
    """What AutoTokenizer makes of a tokenizer.json, as a class keeps little but its vocabulary.

    None if the class is not known, or is made for another type of model. Unless `framed`, the
    post-processor stays the file's.
    """
    if (family := family_of(side_files)) is None:
        return None
    if family.model is None:
        return spec
    if type(spec.model) is not family.model:
        return None
    options = family.options(side_files)
    steps = normalizers.steps(spec.normalizer).values()
    table = next((step for step in steps if isinstance(step, Precompiled)), None)
    built = family.build(replace(spec, normalizer=table), options)
    built = replace(built, added_tokens=spec.added_tokens, post_processor=spec.post_processor)
    if not framed or family.frame is by_flags:  # the flags do not count beside a tokenizer.json
        return built
    return replace(built, post_processor=family.frame(built, options))


def changes_prefix_space(spec: Spec, side_files: SideFiles) -> bool:
    """Whether the class replaces the file's Prepend with Metaspace, which marks fewer places."""
    steps = normalizers.steps(spec.normalizer).values()
    prepends = any(isinstance(step, normalizers.Prepend) for step in steps)
    return prepends and auto_class(side_files).value in ("Llama", "CodeLlama")


def byte_splitter(pattern: str, add_prefix_space: bool = False) -> pre_tokenizers.PreTokenizer:
    """The steps that cut by a pattern and spell in bytes."""
    if pattern == patterns.GPT2:
        return ByteLevel(add_prefix_space)
    spelling = ByteLevel(add_prefix_space, use_regex=False)
    return pre_tokenizers.Sequence((Split(Pattern(pattern, True)), spelling))


def _bpe(given: Spec, unknown: str | None = None, suffix: str = "") -> BPE:
    assert isinstance(given.model, BPE)
    return BPE(given.model.vocab, given.model.merges, None, unknown, "", suffix)


def byte_level(
    given: Spec, options: Options, pattern: str = patterns.GPT2, form: NormalForm | None = None
) -> Spec:
    """GPT-2's pipeline, with any pattern."""
    cutting = byte_splitter(pattern, options.flag("add_prefix_space"))
    return Spec(_bpe(given), (), form, cutting, decoder=ByteLevel(True))


def _codegen(given: Spec, options: Options) -> Spec:
    return replace(byte_level(given, options), post_processor=ByteLevel(True, trim_offsets=False))


def _neox(given: Spec, options: Options) -> Spec:
    cutting = ByteLevel(options.flag("add_prefix_space"), options.flag("trim_offsets", True))
    return Spec(_bpe(given), (), _NFC, cutting, decoder=ByteLevel(True))


def _clip(given: Spec, options: Options) -> Spec:
    tidying = normalizers.Sequence((_NFC, Replace(Pattern(r"\s+", True), " "), Lowercase()))
    cutting = pre_tokenizers.Sequence((Split(Pattern(_CLIP, True), "Removed", True), ByteLevel()))
    model = _bpe(given, options.text("unk"), "</w>")
    decoder = decoder_for(byte_level=True, suffix="</w>", suffix_is_space=True)
    return Spec(model, (), tidying, cutting, decoder=decoder)


def _openai_gpt(given: Spec, options: Options) -> Spec:
    model = _bpe(given, options.text("unk"), "</w>")
    return Spec(model, (), BertNormalizer(), BertPreTokenizer(), decoder=decoders.BPEDecoder())


def _bert(given: Spec, options: Options) -> Spec:
    tidying = BertNormalizer(
        handle_chinese_chars=options.flag("tokenize_chinese_chars", True),
        strip_accents=options.get("strip_accents").of_kind(bool).value,
        lowercase=options.flag("do_lower_case", True),
    )
    model = WordPiece(given.model.vocab, options.text("unk"))
    return Spec(model, (), tidying, BertPreTokenizer(), decoder=decoders.WordPiece())


def _with_bytes(given: Spec, unknown: str | None) -> BPE:
    assert isinstance(given.model, BPE)
    vocab, merges = given.model.vocab, given.model.merges
    return BPE(vocab, merges, unk_token=unknown, fuse_unk=True, byte_fallback=True)


def _llama(given: Spec, options: Options) -> Spec:
    scheme: PrependScheme = "always" if options.flag("legacy") else "first"
    if options.get("add_prefix_space").of_kind(bool).value is False:
        scheme = "never"
    decoder = decoder_for(SpaceMark(MARK, scheme), byte_fallback=True)
    return Spec(_with_bytes(given, None), (), None, Metaspace(MARK, scheme, False), None, decoder)


def _code_llama(given: Spec, options: Options) -> Spec:
    has_prefix = options.get("add_prefix_space").of_kind(bool).value is not False
    marking = Metaspace(MARK, "first" if has_prefix else "never", False)
    decoder = decoder_for(SpaceMark(MARK, "first"), byte_fallback=True)
    return Spec(_with_bytes(given, options.text("unk")), (), None, marking, None, decoder)


def _gemma(given: Spec, options: Options) -> Spec:
    space = Pattern(" ", False)
    return Spec(
        _with_bytes(given, options.text("unk")),
        normalizer=Replace(space, MARK),
        pre_tokenizer=Split(space, "MergedWithPrevious"),
        decoder=decoder_for(SpaceMark(MARK, "never"), byte_fallback=True),
    )


def _unigram(given: Spec, unk_id: int, *tidying: normalizers.Step, prefix: bool = True) -> Spec:
    """Words between white space, each after the mark."""
    assert isinstance(given.model, Unigram)
    marking = Metaspace(MARK, "always" if prefix else "never")
    steps = (*tidying, *normalizers.steps(given.normalizer).values())
    return Spec(
        replace(given.model, unk_id=unk_id, byte_fallback=False),
        normalizer=normalizers.chained(steps),
        pre_tokenizer=pre_tokenizers.Sequence((WhitespaceSplit(), marking)),
        decoder=marking,
    )


def _t5(given: Spec, options: Options) -> Spec:
    return _unigram(given, 2)


def _xlm_roberta(given: Spec, options: Options) -> Spec:
    return _unigram(given, 3, prefix=options.flag("add_prefix_space", True))


def _camembert(given: Spec, options: Options) -> Spec:
    unk_id = given.model.vocab.get(options.text("unk"), 0)
    return _unigram(given, unk_id, prefix=options.flag("add_prefix_space", True))


def _marked(given: Spec, model: Model, *tidying: normalizers.Step) -> Spec:
    """The table, these steps, and a mark at each space."""
    steps = (*normalizers.steps(given.normalizer).values(), *tidying)
    return Spec(model, (), normalizers.chained(steps), Metaspace(), decoder=Metaspace())


def _mbart(given: Spec, options: Options) -> Spec:
    spec = _unigram(given, 3)
    marked = _marked(given, spec.model, _TRIM, replace(_SQUEEZE, content=MARK))
    return replace(spec, normalizer=marked.normalizer)


def _mbart50(given: Spec, options: Options) -> Spec:
    return _marked(given, _unigram(given, 3).model, _TRIM, _SQUEEZE)


def _nllb(given: Spec, options: Options) -> Spec:
    model = replace(_with_bytes(given, options.text("unk")), byte_fallback=False)
    return _marked(given, model, *[_SQUEEZE] * bool(given.normalizer))


def _pegasus(given: Spec, options: Options) -> Spec:
    model = _unigram(given, given.model.vocab.get(options.text("unk"), 0)).model
    lines = [] if given.normalizer else [Replace(Pattern(r"\n", True), " ")]
    return _marked(given, model, *lines, _SQUEEZE)


def _folding(*, accents: bool, case: bool) -> list[normalizers.Step]:
    steps: list[normalizers.Step] = [Replace(Pattern(mark, False), '"') for mark in ("``", "''")]
    steps += [NormalForm("NFKD"), normalizers.StripAccents()] if accents else []
    return [*steps, Lowercase()] if case else steps


def _albert(given: Spec, options: Options) -> Spec:
    accents, case = not options.flag("keep_accents"), options.flag("do_lower_case", True)
    prefix = options.flag("add_prefix_space", True)
    return _unigram(given, 1, *_folding(accents=accents, case=case), prefix=prefix)


def _albert_frame(spec: Spec, options: Options) -> Processor | None:
    is_flagged = options.stated.keys() & {"add_bos_token", "add_eos_token"}
    return (by_flags if is_flagged else _BERT_FRAME)(spec, options)


def _xlnet(given: Spec, options: Options) -> Spec:
    """The class takes no notice of `keep_accents`."""
    assert isinstance(given.model, Unigram)
    folding = _folding(accents=True, case=options.flag("do_lower_case"))
    return _unigram(given, given.model.unk_id or 0, *folding)


def _deberta_v2(given: Spec, options: Options) -> Spec:
    assert isinstance(given.model, Unigram)
    tidying: list[normalizers.Normalizer] = [Lowercase()] if options.flag("do_lower_case") else []
    if given.normalizer:
        tidying += [given.normalizer, _TRIM, _SQUEEZE]
    else:
        tidying += [Replace(Pattern(r"\s{2,}|[\n\r\t]", True), " "), _NFC, _TRIM]
    marking = Metaspace(MARK, "always" if options.flag("add_prefix_space", True) else "first")
    cutting = [pre_tokenizers.Punctuation()] if options.flag("split_by_punct") else []
    unk_id = given.model.vocab.get(options.text("unk"))
    if unk_id is None or given.model.scores[unk_id]:
        unk_id = given.model.unk_id
    return Spec(
        replace(given.model, unk_id=unk_id, byte_fallback=False),
        normalizer=normalizers.chained(tidying),
        pre_tokenizer=pre_tokenizers.chained([*cutting, marking]),
        decoder=marking,
    )


_GPT2 = {"bos": _END, "eos": _END, "unk": _END}
_QWEN = {"eos": _END, "unk": _END, "pad": _END}
_ENDS = {"bos": "<s>", "eos": "</s>", "unk": "<unk>"}
_ROBERTA = {**_ENDS, "sep": "</s>", "pad": "<pad>", "cls": "<s>", "mask": "<mask>"}
_BERT = {"unk": "[UNK]", "sep": "[SEP]", "pad": "[PAD]", "cls": "[CLS]", "mask": "[MASK]"}
_DEBERTA = {**_BERT, "bos": "[CLS]", "eos": "[SEP]"}
_BERT_FRAME = template("cls A sep", "cls A sep B:1 sep:1")
_XLM_FRAME = template("bos A eos", "bos A eos eos B eos")
_TAKES_SPACE = {"lstrip": True}
_INFILLING = {
    "prefix": "▁<PRE>",
    "middle": "▁<MID>",
    "suffix": "▁<SUF>",
    "eot": "▁<EOT>",
    "fill": "<FILL_ME>",
}
_translator = partial(Family, "sentencepiece.bpe.model", roles=_ROBERTA, mask_flags=_TAKES_SPACE)
_two_files = partial(Family, "vocab.json", BPE)

FAMILIES = {
    GENERIC: Family("tokenizer.model", None, lambda given, _: given, {}),
    "GPT2": _two_files(byte_level, _GPT2),
    "CodeGen": _two_files(_codegen, _GPT2),
    "GPTNeoX": _two_files(_neox, {**_GPT2, "pad": "<|padding|>"}),
    "Whisper": _two_files(byte_level, _GPT2, whisper_frame),
    "Roberta": _two_files(byte_level, _ROBERTA, roberta_frame("cls", "sep")),
    "Deberta": _two_files(byte_level, _DEBERTA, template("cls A sep", "cls A sep sep B sep")),
    "Qwen2": _two_files(
        partial(byte_level, pattern=patterns.QWEN2, form=_NFC), _QWEN, resets_special_flags=True
    ),
    "Qwen3_5": _two_files(partial(byte_level, pattern=_QWEN3_5, form=_NFC), _QWEN),
    "CLIP": _two_files(
        _clip, {**_QWEN, "bos": "<|startoftext|>"}, roberta_frame("bos", "eos", trims=False)
    ),
    "OpenAIGPT": _two_files(_openai_gpt, {"unk": "<unk>"}),
    "Bert": Family("vocab.txt", WordPiece, _bert, _BERT, _BERT_FRAME),
    "MPNet": Family(
        "vocab.txt",
        WordPiece,
        _bert,
        {**_ROBERTA, "unk": "[UNK]"},
        roberta_frame("cls", "sep", trims=True),
        mask_flags=_TAKES_SPACE,
    ),
    "Llama": Family("tokenizer.model", BPE, _llama, _ENDS),
    "CodeLlama": Family(
        "tokenizer.model",
        BPE,
        _code_llama,
        _ENDS,
        preset={"add_bos_token": True} | {f"{key}_token": text for key, text in _INFILLING.items()},
    ),
    "Gemma": Family(
        "tokenizer.model",
        BPE,
        _gemma,
        {"bos": "<bos>", "eos": "<eos>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask>"},
    ),
    "T5": Family(
        "spiece.model",
        Unigram,
        _t5,
        {"eos": "</s>", "unk": "<unk>", "pad": "<pad>"},
        template("A eos", "A eos B eos"),
    ),
    "XLMRoberta": Family("sentencepiece.bpe.model", Unigram, _xlm_roberta, _ROBERTA, _XLM_FRAME),
    "Camembert": Family(
        "sentencepiece.bpe.model",
        Unigram,
        _camembert,
        _ROBERTA,
        _XLM_FRAME,
        mask_flags=_TAKES_SPACE,
    ),
    "MBart": _translator(Unigram, _mbart, frame=language_frame("en_XX", leads=False)),
    "MBart50": _translator(
        Unigram,
        _mbart50,
        frame=language_frame("en_XX", leads=True),
        roles={role: text for role, text in _ROBERTA.items() if role != "bos"},
    ),
    "Nllb": _translator(
        BPE,
        _nllb,
        frame=language_frame("eng_Latn", leads=True),
        mask_flags={**_TAKES_SPACE, "normalized": True},
    ),
    "Pegasus": Family(
        "spiece.model",
        Unigram,
        _pegasus,
        {"eos": "</s>", "unk": "<unk>", "pad": "<pad>", "mask": "<mask_2>"},
        template("A eos", "A B eos"),
    ),
    "Albert": Family(
        "spiece.model",
        Unigram,
        _albert,
        {**_DEBERTA, "unk": "<unk>", "pad": "<pad>"},
        _albert_frame,
    ),
    "XLNet": Family(
        "spiece.model",
        Unigram,
        _xlnet,
        {**_ROBERTA, "sep": "<sep>", "cls": "<cls>"},
        template("A sep cls:2", "A sep B:1 sep:1 cls:2"),
        mask_flags=_TAKES_SPACE,
    ),
    "DebertaV2": Family("spm.model", Unigram, _deberta_v2, _DEBERTA, _BERT_FRAME),
}
