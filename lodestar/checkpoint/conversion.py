"""The tokenizer that AutoTokenizer makes of a checkpoint with no tokenizer.json."""

from collections.abc import Iterable
from typing import Any

from lodestar import patterns
from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.checkpoint.auto_class import GENERIC
from lodestar.checkpoint.class_options import (
    EXTRA,
    Options,
    StatedToken,
    tokens_to_add,
    with_tokens,
)
from lodestar.checkpoint.families import FAMILIES, byte_level, byte_splitter
from lodestar.checkpoint.side_files import Setting, SideFiles
from lodestar.errors import Refusal
from lodestar.formats import ranks, vocab_json, vocab_txt
from lodestar.formats.bulk import Bulk
from lodestar.formats.entry_limits import check_count
from lodestar.formats.interface import Input
from lodestar.formats.sentencepiece.pieces import Kind, TypedPieces
from lodestar.formats.sentencepiece.reader import parse_model
from lodestar.formats.splitting import listing
from lodestar.formats.table import FileFormat
from lodestar.spec import Spec, normalizers, pre_tokenizers
from lodestar.spec.models import BPE, Unigram, WordPiece
from lodestar.spec.pre_tokenizers import Split
from lodestar.spec.spelling import SpaceMark, decoder_for, missing_symbols
from lodestar.spec.steps import MARK, ByteLevel, Metaspace, Pattern, Replace
from lodestar.spec.vocab import Vocab

PATTERN = "pretokenize_regex"

# Each makes transformers take its pipeline from elsewhere, or match no special token.
_UNFOLLOWED = (
    "fast_tokenizer_files",
    "fix_mistral_regex",
    "gguf_file",
    "init_inputs",
    "merges",
    "post_processor",
    "split_special_tokens",
    "vocab",
)
_UNIGRAM = 1
_FAIRSEQ = ("bos", "pad", "eos", "unk")
_MBART = """
    ar_AR cs_CZ de_DE en_XX es_XX et_EE fi_FI fr_XX gu_IN hi_IN it_IT ja_XX kk_KZ ko_KR lt_LT lv_LV
    my_MM ne_NP nl_XX ro_RO ru_RU si_LK tr_TR vi_VN zh_CN
"""
_MBART50 = """
    af_ZA az_AZ bn_IN fa_IR he_IL hr_HR id_ID ka_GE km_KH mk_MK ml_IN mn_MN mr_IN pl_PL ps_AF pt_XX
    sv_SE sw_KE ta_IN te_IN th_TH tl_XX uk_UA ur_PK xh_ZA gl_ES sl_SI
"""
_LANGUAGES = {"MBart": _MBART, "MBart50": _MBART + _MBART50}
_ESCAPE = Replace(Pattern(" ", False), MARK)
_DOUBLING = Replace(Pattern(rf"\A{MARK}", True), MARK * 2)


def converted(row: FileFormat, given: Input, name: Setting, side_files: SideFiles) -> Spec:
    """The Spec of a vocabulary under the class `name`, or a Refusal if it cannot be followed."""
    _check_followed(row, name, Options(side_files))
    conversion = _Conversion(given, name.value, side_files)
    family, options = conversion.family, conversion.options
    match row.name:
        case "sentencepiece" if family.file.endswith(".model"):
            spec = conversion.of_sentencepiece()
        case "tiktoken" if name.value in (GENERIC, "Llama"):
            spec = conversion.of_ranks()
        case "tekken" if name.value in (GENERIC, "Llama"):
            found = row.read(given)
            assert isinstance(found, Spec)
            spec = found
        case "vocab.json" if family.file == row.name or options.get(PATTERN).value:
            spec = conversion.of_two_files()
        case "vocab.txt" if family.file == row.name:
            vocab = vocab_txt.read_tokens(given.file.data, given.limits, given.report)
            spec = family.build(Spec(WordPiece(Vocab.holding(vocab))), options)
        case _:
            cause = f"its class reads no such file as {given.file.file_name}"
            raise _unfollowed(row, name, cause, options)
    _check_pattern(row, spec, options)
    spec = with_tokens(spec, conversion.tokens(spec), given.report)
    return replace(spec, post_processor=family.frame(spec, options))


def _check_followed(row: FileFormat, name: Setting, options: Options) -> None:
    code = options.get("auto_map")
    if isinstance(code.value, list) or "AutoTokenizer" in (code.of_kind(dict).value or ()):
        raise _unfollowed(row, code, "the checkpoint's own code says how it cuts text", options)
    if name.value not in FAMILIES:
        raise _unfollowed(row, name, f"how {show(name.value)} cuts text is not known", options)
    for option in map(options.get, _UNFOLLOWED):
        if option.value:
            cause = "this option changes the ids, and is not reproduced"
            raise _unfollowed(row, option, cause, options)


def _check_pattern(row: FileFormat, spec: Spec, options: Options) -> None:
    stated = options.get(PATTERN).of_kind(str)
    steps = pre_tokenizers.steps(spec.pre_tokenizer).values()
    used = next((step.pattern.text for step in steps if isinstance(step, Split)), patterns.GPT2)
    if stated.value and stated.value != used:
        cause = f"this pattern is not the one that AutoTokenizer would use, {show(used)}"
        raise _unfollowed(row, stated, cause, options)


def route(options: Options) -> str:
    """How to get AutoTokenizer's ids where lodestar does not build its tokenizer."""
    patching = "For AutoTokenizer's ids, call it after lodestar.patch()"
    if options.get("split_special_tokens").value:  # No tokenizer.json holds this.
        return f"{patching}."
    return f"{patching}, or load the tokenizer.json that it saves, if its class saves one."


def _unfollowed(row: FileFormat, setting: Setting, cause: str, options: Options) -> Refusal:
    reason = f"{cause}. {route(options)} For the vocabulary's own ids, which may differ,"
    if row.takes_recipe:
        advice = "state the splitting with --pattern or --recipe."
        return setting.refusal(f"{reason} {advice}", "no-recipe")
    return setting.refusal(f"{reason} name its file.", "config-unsupported")


class _Conversion:
    """One vocabulary on its way through a class. Its file may bring special tokens of its own."""

    def __init__(self, given: Input, name: str, side_files: SideFiles) -> None:
        self.given, self.name, self.family = given, name, FAMILIES[name]
        self.options = self.family.options(side_files)
        self._additional: list[StatedToken] | None = None
        self._matches_raw_text = False

    def tokens(self, spec: Spec) -> list[StatedToken]:
        """What the class adds to the pipeline that it has built, in order."""
        extras = self.options.extras(self._additional)
        tokens = tokens_to_add(spec, self.options, extras)
        if self._matches_raw_text:
            tokens = [t if t.id is None else replace(t, normalized=False) for t in tokens]
        if self.family.resets_special_flags:
            tokens += [StatedToken.named(t.content) for t in (*self.options.roles(), *extras)]
        check_count("/added_tokens", len({token.content for token in tokens}), self.given.limits)
        return tokens

    def of_two_files(self) -> Spec:
        file, partner = self.given.file, self.given.partner
        assert partner is not None, "the other half has been fetched"
        halves = (file, partner) if file.file_name.lower().endswith(".json") else (partner, file)
        given = self.given
        vocab, lines = vocab_json.read_halves(
            *halves, given.limits, given.bulk, report=given.report
        )
        bare = Spec(BPE(vocab, vocab_json.merge_pairs(lines, vocab, given)))
        if self.family.file == "vocab.json":
            return self.family.build(bare, self.options)
        return byte_level(bare, self.options, self.options.get(PATTERN).of_kind(str).value)

    def of_ranks(self) -> Spec:
        """Listed tokens keep their ids, with placeholders between them."""
        ids = ranks.read_ranks(self.given)
        if absent := missing_symbols(ids):
            reason = f"no token is the byte 0x{absent[0]:02X}. The file may be cut short."
            self.given.report(Refusal("list-malformed", "", reason))
        listed = {token.id or 0: token.content for token in self.options.listed()}
        bound = max(listed, default=0) + 1
        check_count("/added_tokens", bound - len(ids), self.given.limits)
        texts = [listed.get(at, f"<|reserved_token_{at}|>") for at in range(len(ids), bound)]
        if EXTRA in self.options.stated:
            texts += [token.content for token in self.options.extras()]
        spec = Spec(
            BPE(ids, self.given.bulk.all_merges(ids), ignore_merges=True),
            pre_tokenizer=byte_splitter(patterns.LLAMA3),
            post_processor=ByteLevel(True, trim_offsets=False),
            decoder=ByteLevel(True),
        )
        return with_tokens(spec, map(StatedToken.named, texts), self.given.report)

    def of_sentencepiece(self) -> Spec:
        proto, pieces = parse_model(self.given, for_a_class=True)
        vocab = pieces.numbered(self.given.bulk)
        pieces.check(vocab, self.given.limits, self.given.report)
        reads_no_score = self.name != GENERIC and self.family.model is BPE
        pieces.check_scores(lambda _: reads_no_score, self.given.report)
        if self.name == GENERIC:
            return self._generic(proto, pieces, vocab)
        if self.family.model is BPE:
            self._additional = _reserved(pieces, Kind.CONTROL, Kind.USER_DEFINED)
            merges = self.given.bulk.all_merges(vocab)
            if self.name == "Nllb":
                vocab = Vocab.numbered(dict.fromkeys([*map(self.options.text, _FAIRSEQ), *vocab]))
            model: BPE | Unigram = BPE(vocab, merges)
        else:
            self._additional = _reserved(pieces, Kind.CONTROL)
            model = self._unigram(pieces, proto.trainer_spec.unk_id)
        return self.family.build(Spec(model, normalizer=_table(proto)), self.options)

    def _unigram(self, pieces: TypedPieces, unk_id: int) -> Unigram:
        """Some classes put pieces of their own before and after the file's."""
        rows, text = list(zip(pieces.texts, pieces.scores, strict=True)), self.options.text
        if self.name == "T5":
            sentinels = self._sentinels()
            rows += _unscored(reversed(sentinels))
            self._additional = [*(self._additional or ()), *map(StatedToken.named, sentinels)]
        elif self.name == "XLMRoberta":
            rows = [*_unscored(map(text, _FAIRSEQ)), *rows[3:], (text("mask"), 0.0)]
        elif self.name in _LANGUAGES:
            codes = _LANGUAGES[self.name].split()
            first = _unscored(
                map(text, _FAIRSEQ if self.name == "MBart" else ("cls", *_FAIRSEQ[1:]))
            )
            rows = [*first, *rows[3:], *_unscored([*codes, text("mask")])]
            self._additional = [*(self._additional or ()), *map(StatedToken.named, codes)]
        elif self.name == "Pegasus":
            rows = [*self._pegasus_opening(), *rows[2:]]
        elif self.name == "Camembert":
            first = _unscored(["<s>NOTUSED", text("pad"), "</s>NOTUSED", text("unk")])
            rows = [*first, ("<unk>NOTUSED", -100.0), *rows[1:], (text("mask"), 0.0)]
        texts, scores = zip(*rows, strict=True)
        return Unigram(texts, scores, unk_id)

    def _pegasus_opening(self) -> list[tuple[str, float]]:
        """Where the configs name no masks, the vocabulary has them the other way round."""
        stated, text = self.options.stated, self.options.text
        offset = self.options.get("offset").of_kind(int).value
        check_count("/added_tokens", offset or 0, self.given.limits)
        unused = [f"<unk_{at}>" for at in range(2, 103 if offset is None else offset)]

        def named(key: str, default: str) -> list[str]:
            name = stated[key].content().value if key in stated else default
            return [name] if name else []

        masks = named("mask_token", "<mask_1>") + named("mask_token_sent", "<mask_2>")
        added = named("mask_token_sent", "<mask_1>") + unused
        self._additional = list(map(StatedToken.named, added))
        first = _unscored([text("pad"), text("eos"), *dict.fromkeys(masks)])
        return [*first, *((piece, -100.0) for piece in unused)]

    def _sentinels(self) -> list[str]:
        count = self.options.get("extra_ids").of_kind(int).value
        check_count("/added_tokens", count or 0, self.given.limits)
        return [f"<extra_id_{at}>" for at in range(100 if count is None else count)]

    def _generic(self, proto: Any, pieces: TypedPieces, vocab: Vocab) -> Spec:
        """With no class of its own, a model is rebuilt from the options in its file."""
        trainer = proto.trainer_spec
        self._additional = _reserved(pieces, Kind.CONTROL)
        self._matches_raw_text = proto.normalizer_spec.add_dummy_prefix
        for role, usual in (("bos", "<s>"), ("eos", "</s>"), ("unk", "<unk>")):
            if getattr(trainer, f"{role}_id") >= 0:
                self.options.suggest(role, getattr(trainer, f"{role}_piece") or usual)
        model: BPE | Unigram
        if trainer.model_type == _UNIGRAM:
            scores = tuple(pieces.scores)
            model = Unigram(tuple(pieces.texts), scores, trainer.unk_id, trainer.byte_fallback)
        else:
            pieces = replace(pieces, texts=_renamed(pieces, vocab, self.options.listed()))
            model = _scored_bpe(pieces, trainer, self.given.bulk)
        legacy = self.options.flag("legacy", True)
        spec = _as_its_file_says(model, proto, list(pieces.of(Kind.USER_DEFINED)), legacy)
        has_normalized = any(token.numbered(0).normalized for token in self.tokens(spec))
        return spec if has_normalized else _in_the_usual_spelling(spec)


def _reserved(pieces: TypedPieces, *kinds: Kind) -> list[StatedToken]:
    special = pieces.of(Kind.CONTROL)
    return [StatedToken(t, normalized=False, special=t in special) for t in pieces.of(*kinds)]


def _unscored(texts: Iterable[str]) -> list[tuple[str, float]]:
    return [(text, 0.0) for text in texts]


def _table(proto: Any) -> normalizers.Precompiled | None:
    charsmap = proto.normalizer_spec.precompiled_charsmap
    return normalizers.Precompiled(charsmap) if charsmap else None


def _renamed(pieces: TypedPieces, vocab: Vocab, listed: list[StatedToken]) -> list[str]:
    """A listed token takes the place of the piece with its id, unless it is another piece."""
    names = {token.id: token.content for token in listed}
    free = {at: name for at, name in names.items() if name not in vocab or vocab[name] in names}
    return [free.get(at, text) for at, text in enumerate(pieces.texts)]


def _scored_bpe(pieces: TypedPieces, trainer: Any, bulk: Bulk) -> BPE:
    normal = pieces.of(Kind.NORMAL)
    by_score = sorted(normal, key=normal.__getitem__, reverse=True)
    return BPE(
        pieces.numbered(bulk),
        bulk.all_merges(bulk.vocab(by_score, range(len(by_score)))),
        unk_token=trainer.unk_piece,
        fuse_unk=True,
        byte_fallback=trainer.byte_fallback,
        ignore_merges=Kind.USER_DEFINED in pieces.kinds,
    )


def _as_its_file_says(model: BPE | Unigram, proto: Any, whole: list[str], legacy: bool) -> Spec:
    options = proto.normalizer_spec
    tidying: list[normalizers.Step] = [table] if (table := _table(proto)) else []
    cutting: list[pre_tokenizers.Step] = []
    mark = SpaceMark(MARK, "always" if options.add_dummy_prefix else "never")
    if options.remove_extra_whitespaces:
        tidying += [Replace(Pattern(r"\A +| +\z", True), ""), Replace(Pattern(" {2,}", True), " ")]
    if options.escape_whitespaces:
        tidying.append(_ESCAPE)
    if options.add_dummy_prefix:
        tidying += [_DOUBLING] * legacy
        cutting.append(Metaspace(MARK, "always" if legacy else "first", split=False))
    if whole:
        cutting.append(Split(listing(whole)))
    return Spec(
        model,
        normalizer=normalizers.chained(tidying),
        pre_tokenizer=pre_tokenizers.chained(cutting),
        decoder=decoder_for(mark, byte_fallback=model.byte_fallback),
    )


def _in_the_usual_spelling(spec: Spec) -> Spec:
    """The same marking in one of its two usual spellings. Only a normalized token could tell."""
    tidying = list(normalizers.steps(spec.normalizer).values())
    cutting = list(pre_tokenizers.steps(spec.pre_tokenizer).values())
    if tidying[-2:] == [_ESCAPE, _DOUBLING]:
        tidying[-2:], cutting = [normalizers.Prepend(MARK), _ESCAPE], cutting[1:]
    elif tidying[-1:] == [_ESCAPE] and cutting and isinstance(cutting[0], Metaspace):
        tidying.pop()
    normalizer, pre_tokenizer = normalizers.chained(tidying), pre_tokenizers.chained(cutting)
    return replace(spec, normalizer=normalizer, pre_tokenizer=pre_tokenizer)
