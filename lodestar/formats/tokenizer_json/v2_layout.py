"""What version 2.0 lays out in its own way, to and from the components that both versions share.

Its piece normalizer is the first pre-tokenizer of a Spec, and its `byte_level` is the last. Its
templates hold ids, which a Spec also names. Its patterns are held in Oniguruma's dialect.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from lodestar import patterns
from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.pattern_faults import refusing
from lodestar.formats.refusals import Report, Tolerated, Unwaivable, raise_always, shifting
from lodestar.limits import Limits
from lodestar.spec import AddedToken, Spec, pre_tokenizers, processors
from lodestar.spec.models import BPE, Model, affixes_of
from lodestar.spec.normalizers import NormalForm
from lodestar.spec.pipeline import has_byte_level_model
from lodestar.spec.pre_tokenizers import Digits, MarkWords, Split, Step, WhitespaceSplit
from lodestar.spec.processors import SequenceItem, SpecialItem, SpecialToken, TemplateProcessing
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Written
from lodestar.spec.vocab import Vocab

PREFIX_SPACE = Metaspace(" ", "always", split=False)
PIECE_PLACE, BYTES_PLACE = "/piece_normalizer", "/model/byte_level"
NO_WORD_LIMIT = 2**64 - 1
NUMERIC_BYTES = frozenset("²³¹¼½¾")
"""The letters of the byte alphabet that Digits takes for numbers."""

_GPT2 = Split(Pattern(patterns.GPT2, True, written=Written(patterns.GPT2, "fancy_regex")))
_DIGIT = Pattern("[0-9]", True, written=Written("[0-9]", "fancy_regex"))
# In a Split that keeps just their matches, tokenizers 1.0.0 runs Llama 3's pattern for these.
_TAKEN_FOR_LLAMA3 = [patterns.LLAMA3.replace("{1,3}", count) for count in ("{1,2}", "+")]
# It has one routine for these three, and runs no split after it.
_DEEPSEEK = (
    r"\p{N}{1,3}",
    "[一-龥\u3040-ゟ゠-ヿ]+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|"""
    "[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|"
    "\\s*[\r\n]+|\\s+(?!\\S)|\\s+",
)

# A text's letter or the ids to insert, and their type id.
Item = tuple[str | tuple[int, ...], int]
_PLAIN: tuple[list[Item], list[Item]] = [("A", 0)], [("A", 0), ("B", 1)]


def unsupported(where: str, fault: str, mend: str = "change this part") -> Refusal:
    """The refusal for what version 1.0 can state, and tokenizers 1.0.0 rejects or garbles."""
    reason = (
        f"tokenizers 1.0.0, which reads version 2.0, cannot run {fault}. If you have this "
        f"tokenizer in a file of version 1.0, keep to that. {shifting(mend)}"
    )
    return Refusal("version-2-unsupported", where, reason)


def skipped(where: str, place: str) -> Refusal:
    """The refusal for a step that tokenizers 1.0.0 leaves out."""
    reason = f"tokenizers 1.0.0, which reads version 2.0, skips this step {place}."
    return Tolerated("version-2-unsupported", where, f"{reason} Removing it keeps those ids.")


def translated(
    written: Written, where: str, limits: Limits | None, mend: str = "Correct it."
) -> Pattern:
    """A regular expression of version 2.0."""
    from lodestar.oniguruma.fancy import translate_fancy

    with refusing(written.pattern, where, "fancy-regex", mend):
        text = translate_fancy(written.pattern, limits, as_oniguruma=written.syntax == "oniguruma")
    return Pattern(text, True, written=written)


def upgraded(pattern: Pattern, where: str) -> Pattern:
    """A pattern of version 1.0, as version 2.0 reads the same source."""
    if pattern.written or (pattern.text and not pattern.is_regex):
        return pattern
    source = f"(?:{pattern.text})" if pattern.text in _TAKEN_FOR_LLAMA3 else pattern.text
    mend = "Keep this tokenizer in version 1.0."
    return translated(Written(source, "oniguruma"), f"{where}/pattern", None, mend)


def without_counters(spec: Spec) -> tuple[AddedToken, ...]:
    """The added tokens, with real ids for those that tokenizers 1.0.0's `add_tokens` appended.

    It writes one more than the largest id before, or 0, whatever id the token gets. Once an id is
    wrong in another way, those that count on from it are taken to be meant.
    """
    real, counter = {token.content: token.id for token in spec.added}, 0
    tokens = []
    for token in spec.added_tokens:
        real_id = real.get(token.content, token.id)
        if token.id not in (real_id, counter):
            break
        tokens.append(replace(token, id=real_id))
        counter = max(counter, token.id + 1)
    return (*tokens, *spec.added_tokens[len(tokens) :])


def without_strays(spec: Spec, report: Report) -> Model:
    """The model, with a token such as " a" spelt "Ġa" if only a look-up of that piece finds it.

    The kernel can then run it. The reference looks up the other tokens that a piece is taken for.
    """
    model = spec.model
    if not (isinstance(model, BPE) and model.ignore_merges and has_byte_level_model(spec)):
        return model
    twins = model.vocab.strays
    if any(affixes_of(model)) or not (strays := twins.keys() - (t.content for t in spec.added)):
        return model
    owners, merged = Counter(twins.values()), {*chain(*model.merges), *map("".join, model.merges)}
    respelt = {
        token: twin
        for token, twin in twins.items()
        if token in strays and token not in merged and token != model.unk_token
        if twin[1:] and owners[twin] == 1 and twin not in model.vocab
    }
    for token, twin in islice(respelt.items(), 1):
        reason = (
            f"{show(token)} is not in the byte alphabet, and tokenizers 1.0.0 takes it for "
            f"{show(twin)}. Spelling each such token in that way keeps the ids."
        )
        report(Tolerated("version-2-unsupported", pointer("model", "vocab", token), reason))
    ids = {respelt.get(token, token): token_id for token, token_id in model.vocab.items()}
    return replace(model, vocab=Vocab.holding(ids))


class CutSlots(NamedTuple):
    """The `piece_normalizer`, the steps of `pre_tokenizer`, and the model's `byte_level`."""

    piece: Metaspace | MarkWords | None
    cuts: list[Step]
    byte_level: bool

    def folded(self) -> pre_tokenizers.PreTokenizer | None:
        """As one chain, which is that of version 1.0 wherever that version has one."""
        piece, cuts = self.piece, list(map(_as_run, self.cuts))
        first: list[Step] = [piece] if piece else []
        if piece and cuts[:1] == [_split_at(piece.replacement)]:
            if isinstance(piece, Metaspace):
                first, cuts = [replace(piece, split=True)], cuts[1:]
            elif piece.prepend_scheme == "always":
                first, cuts = [WhitespaceSplit(), Metaspace(piece.replacement)], cuts[1:]
        steps = [*first, *cuts]
        if self.byte_level:
            use_regex = steps[-1:] == [_GPT2]
            steps = steps[:-1] if use_regex else steps
            prefix = steps == [PREFIX_SPACE]
            steps = [*([] if prefix else steps), ByteLevel(prefix, use_regex=use_regex)]
        return pre_tokenizers.chained(steps)


def unfolded(spec: Spec, report: Report = raise_always) -> CutSlots:
    """The spec's pre-tokenizer as tokenizers 1.0.0 upgrades it, or a Refusal where that fails."""
    steps = pre_tokenizers.steps(spec.pre_tokenizer)
    piece, cuts, taken = _opening(list(steps.values()))
    byte_level = False
    for where, step in list(steps.items())[taken:]:
        if byte_level:
            cuts.append(_before_bytes(step, where, spec.model))
        elif isinstance(step, Metaspace | MarkWords):
            fault = "a Metaspace after another step, but for one that always prepends and splits"
            raise unsupported(where, f"{fault} after a lone WhitespaceSplit")
        elif not isinstance(step, ByteLevel):
            cuts.append(step)
        elif not isinstance(spec.model, BPE):
            raise unsupported(where, "ByteLevel on another model than BPE")
        elif step.add_prefix_space and len(steps) > 1:
            raise unsupported(where, "ByteLevel with add_prefix_space beside another step")
        else:
            piece, byte_level = PREFIX_SPACE if step.add_prefix_space else piece, True
            cuts += [_GPT2] * step.use_regex
    if _goes_past_deepseek(cuts):
        report(skipped("/pre_tokenizer", "after DeepSeek's three splits"))
        del cuts[len(_DEEPSEEK) :]
    return CutSlots(piece, cuts, byte_level)


def placed_steps(spec: Spec) -> dict[str, Step]:
    """The steps between the normalizer and the model, as the spec's version lays them out."""
    if spec.version == "1.0":
        return pre_tokenizers.steps(spec.pre_tokenizer)
    piece, cuts, byte_level = unfolded(spec)
    steps: dict[str, Step] = {PIECE_PLACE: piece} if piece else {}
    steps |= pre_tokenizers.steps(pre_tokenizers.chained(cuts))
    return steps | {BYTES_PLACE: ByteLevel(False, use_regex=False)} if byte_level else steps


def step_name(where: str, step: object) -> str:
    """What the file calls the normalizer or the pre-tokenizer at this place."""
    if where == PIECE_PLACE:
        return "PrefixSpace" if step == PREFIX_SPACE else "Metaspace"
    if where == BYTES_PLACE:
        return "byte_level"
    return step.form if isinstance(step, NormalForm) else type(step).__name__


def _opening(steps: list[Step]) -> tuple[Metaspace | MarkWords | None, list[Step], int]:
    """The piece normalizer, the cut that goes with it, and how many steps they stand for."""
    match steps:
        case [Metaspace(mark, _, split) as first, *_]:
            return replace(first, split=False), [_split_at(mark)] if split else [], 1
        case [MarkWords() as marking, *_]:
            return marking, [], 1
        case [WhitespaceSplit(), Metaspace(mark, "always", True), *_]:
            return MarkWords(mark, "always"), [_split_at(mark)], 2
    return None, [], 0


def _split_at(mark: str) -> Split:
    return Split(Pattern(mark, False), "MergedWithNext")


def _before_bytes(step: Step, where: str, model: Model) -> Step:
    """A step that follows ByteLevel, as one that can come before it. Only digits look alike."""
    match step:
        case Split(Pattern(text, True)) if re.fullmatch(r"(?:\[0-9\])+", text):
            return step
        case Digits(individual) if isinstance(model, BPE) and not _spans_numbers(model, individual):
            return Split(_DIGIT, "Isolated" if individual else "Contiguous")
    raise unsupported(where, f"this {type(step).__name__} after ByteLevel")


def _spans_numbers(model: BPE, individual: bool) -> bool:
    """Whether it could matter that Digits also cuts at some bytes of other characters."""
    if (model.continuing_subword_prefix, model.end_of_word_suffix) != (None, None):
        return True
    tokens = (token for token in model.vocab if not NUMERIC_BYTES.isdisjoint(token))
    pairs = (two for token in tokens for two in pairwise(map(NUMERIC_BYTES.__contains__, token)))
    return any(any(two) if individual else two[0] != two[1] for two in pairs)


def _as_run(cut: Step) -> Step:
    match cut:
        case Split(pattern, "Isolated", False) | Split(pattern, "Removed", True):
            if pattern.written and pattern.written.pattern in _TAKEN_FOR_LLAMA3:
                return replace(cut, pattern=replace(pattern, text=patterns.LLAMA3))
    return cut


def _goes_past_deepseek(cuts: Sequence[Step]) -> bool:
    return len(cuts) > len(_DEEPSEEK) and all(
        isinstance(cut, Split) and cut == Split(cut.pattern) and cut.pattern.source == source
        for cut, source in zip(cuts, _DEEPSEEK, strict=False)
    )


def template_items(processor: processors.Processor | None) -> tuple[list[Item], list[Item]] | None:
    """The one template that a post-processor comes to: its items for a text and for a pair."""
    found = {
        where: items
        for where, step in processors.steps(processor).items()
        if (items := _items(step, where)) not in (None, _PLAIN)
    }
    if len(found) > 1:
        raise unsupported(list(found)[1], "a second post-processor that adds tokens")
    return next(iter(found.values()), None)


def _items(step: processors.Step, where: str) -> tuple[list[Item], list[Item]] | None:
    match step:
        case processors.BertProcessing((_, sep), (_, cls)):
            single: list[Item] = [((cls,), 0), ("A", 0), ((sep,), 0)]
            return single, [*single, ("B", 1), ((sep,), 1)]
        case processors.RobertaProcessing((_, sep), (_, cls)):
            single = [((cls,), 0), ("A", 0), ((sep,), 0)]
            return single, [*single, ((sep,), 0), ("B", 0), ((sep,), 0)]
        case TemplateProcessing():
            return _listed(step, "single", "A", where), _listed(step, "pair", "AB", where)
    return None


def _listed(step: TemplateProcessing, name: str, texts: str, where: str) -> list[Item]:
    ids, items = {token.key: token.ids for token in step.special_tokens}, getattr(step, name)
    if "".join(item.id for item in items if isinstance(item, SequenceItem)) != texts:
        reason = f"tokenizers 1.0.0 takes only a template that names {', then '.join(texts)}, once."
        raise Refusal("version-2-unsupported", f"{where}/{name}", reason)
    items = [i for i in items if not isinstance(i, SpecialItem) or ids.get(i.id) != ()]
    for item in items:
        if isinstance(item, SpecialItem) and item.id not in ids:
            reason = f"{show(item.id)} is not in special_tokens. Define it there."
            raise Unwaivable("template-token-undefined", f"{where}/{name}", reason)
    # It keeps a type id in a byte.
    return [(ids[i.id] if isinstance(i, SpecialItem) else i.id, i.type_id % 256) for i in items]


def named_template(spec: Spec) -> TemplateProcessing | None:
    """The spec's post-processor as version 2.0 has it, each id under its token's name."""
    if (found := template_items(spec.post_processor)) is None:
        return None
    added = {token.id: token.content for token in spec.added}
    entries: dict[str, SpecialToken] = {}

    def name(token_id: int) -> str:
        token = added.get(token_id) or spec.model.vocab.token(token_id) or f"<id {token_id}>"
        return entries.setdefault(token, SpecialToken(token, token, (token_id,), (token,))).key

    def placed(what: Any, type_id: int) -> list[SequenceItem | SpecialItem]:
        if what in ("A", "B"):
            return [SequenceItem(what, type_id)]
        return [SpecialItem(name(each), type_id) for each in what]

    single, pair = (tuple(each for item in items for each in placed(*item)) for items in found)
    return TemplateProcessing(single, pair, tuple(entries[key] for key in sorted(entries)))
