"""What the readers of piece lists share: their lines, and the Spec that a recipe describes."""

import binascii
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import chain, count
from operator import itemgetter

from lodestar import patterns
from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats import splitting
from lodestar.formats.bulk import Bulk
from lodestar.formats.entry_limits import check_count
from lodestar.formats.json_text import check_impostor, decode_text
from lodestar.formats.recipe import Recipe, StoredPattern
from lodestar.formats.refusals import Unwaivable, past_limit, raise_always
from lodestar.formats.tokenizer_json.components import Block
from lodestar.formats.tokenizer_json.reader import Document
from lodestar.limits import Limits
from lodestar.spec import AddedToken, Spec, decoders, normalizers, pre_tokenizers
from lodestar.spec.models import WordLevel, WordPiece
from lodestar.spec.pipeline import Alias
from lodestar.spec.steps import Metaspace, Replace
from lodestar.spec.vocab import Vocab

# An empty token would leave no column, so Whisper's file spells it with padding alone.
_EMPTY = {"=": ""}
_BLOCKS = ("normalizer", "post_processor", "decoder", "added_tokens", "truncation", "padding")


def check_length(size: int, limits: Limits) -> None:
    """Refuse a token of this many bytes, if it is too long, before any work is done on it."""
    if size > (limit := limits.max_token_length):
        raise past_limit(
            "token-too-long", "", f"a token has {size:,} bytes", "max_token_length", limit
        )


def check_tokens(ranks: Vocab, limits: Limits) -> None:
    """The same for tokens that are spelt in the byte alphabet."""
    if ranks.most_bytes() > limits.max_token_length:
        check_length(max(map(len, ranks)), limits)


def lines_of(data: bytes, limits: Limits) -> list[str]:
    """A list's lines, less their trailing blanks and the blank lines at its end."""
    data = data.rstrip()
    check_count("/model/vocab", data.count(b"\n") + 1, limits)
    text = decode_text(data)
    if not text:
        raise Unwaivable("list-malformed", "", "the file is empty. Download or save it again.")
    return [line.rstrip(" \t\r") for line in text.split("\n")]


def records(data: bytes, limits: Limits, shape: str) -> Iterator[tuple[int, bytes, list[str]]]:
    """Each line's number, the bytes of its first column, and its others. Blank lines are passed."""
    check_impostor(data)
    for number, line in enumerate(lines_of(data, limits), 1):
        if columns := line.split(maxsplit=3):
            try:
                piece = binascii.a2b_base64(_EMPTY.get(columns[0], columns[0]), strict_mode=True)
            except ValueError:
                raise bad_line(number, f"is {show(line)}, and not `{shape}`") from None
            check_length(len(piece), limits)
            yield number, piece, columns[1:]


def bad_line(number: int, fault: str) -> Refusal:
    """The refusal for one line of a list."""
    return Unwaivable(
        "list-malformed", "", f"line {number} {fault}. Fetch the file again, or mend the line."
    )


def doubtful_line(number: int, fault: str) -> Refusal:
    """The waivable refusal for a line that holds an id, and that the format's own tool reads."""
    advice = f"Removing a line would move or free an id: write a placeholder on line {number}."
    return Refusal("list-malformed", "", f"line {number} {fault}. {advice}")


def required(recipe: Recipe | None, size: int, example: str) -> Recipe:
    """The recipe of a list of `size` pieces, which must state how text is cut."""
    if recipe is None or (recipe.pattern is None and recipe.pre_tokenizer is None):
        raise Refusal(
            "no-recipe",
            "",
            "a piece list does not say how text is cut, and a guess could change the ids. State "
            f"the pre-tokenizer, as in --pattern {example} (recipe=Recipe(pattern={example!r})), "
            "or give its .recipe.json with --recipe (recipe=PATH).",
        )
    if recipe.size not in (None, size):
        raise mismatch(f"the list has {size:,} pieces, and the recipe's size is {recipe.size:,}")
    return recipe


def mismatch(fault: str, kind: type[Refusal] = Refusal) -> Refusal:
    """The refusal for a recipe that does not fit its list."""
    advice = "The list may be cut short, or the recipe made for another."
    return kind("recipe-mismatch", "", f"{fault}. {advice}")


def frame(
    recipe: Recipe, model: Block, limits: Limits, gaps: splitting.Gaps, kinds: Sequence[str] = ()
) -> Spec:
    """The recipe's pipeline around an empty model, whose default options are `model`.

    The recipe may choose another type of model from `kinds`.
    """
    stated = recipe.model or {}
    kind = stated.get("type", model["type"])
    if kind != model["type"] and kind not in kinds:
        raise mismatch(
            f"the recipe is for a model of type {show(kind)}, which this list cannot hold"
        )
    if recipe.scores is not None and kind != "Unigram":
        raise mismatch("the recipe has scores, and this list has no use for any")
    options = {**model, **stated} if kind == model["type"] else dict(stated)
    options["vocab"] = [] if kind == "Unigram" else {}
    if kind == "BPE":
        options["merges"] = []
    blocks = {name: block for name in _BLOCKS if (block := getattr(recipe, name)) is not None}
    if isinstance(recipe.pre_tokenizer, dict):
        blocks["pre_tokenizer"] = recipe.pre_tokenizer
    spec = Document({**deepcopy(blocks), "model": options}, limits).read(raise_always)
    assert spec is not None, "a fault that leaves no model has been raised"
    return _marked(_split(spec, recipe, limits, gaps), recipe.word_marker)


def _split(spec: Spec, recipe: Recipe, limits: Limits, gaps: splitting.Gaps) -> Spec:
    stated = recipe.pattern if recipe.pre_tokenizer is None else recipe.pre_tokenizer
    if isinstance(stated, str):
        named = splitting.named_steps(
            stated,
            limits,
            "dropped" if isinstance(stated, StoredPattern) else gaps,
            own_names=splitting.BERT_PIPELINES * isinstance(spec.model, WordPiece | WordLevel),
            normalizer=spec.normalizer,
        )
        spec = replace(spec, pre_tokenizer=pre_tokenizers.chained(named))
    if recipe.pattern is not None and recipe.pattern != stated:
        _check_same_split(spec, recipe.pattern)
    return spec


def _check_same_split(spec: Spec, pattern: str) -> None:
    """Beside a pre-tokenizer, a pattern can only say the same again, for other tools."""
    steps = list(pre_tokenizers.steps(spec.pre_tokenizer).values())
    own = [step.pattern.text for step in steps if isinstance(step, pre_tokenizers.Split)]
    if patterns.resolve(pattern) not in [*own, splitting.tiktoken_pattern(steps)]:
        reason = "the recipe's pattern and its pre_tokenizer cut text differently. Keep one."
        raise Refusal("recipe-mismatch", "/pattern", reason)


def _marked(spec: Spec, marker: str | None) -> Spec:
    steps = pre_tokenizers.steps(spec.pre_tokenizer).values()
    marks = [step.replacement for step in steps if isinstance(step, Metaspace)]
    if marker is None or marker in marks:
        return spec
    if marks:
        reason = f"found {show(marker)}, and the pre-tokenizer's is {show(marks[0])}. Keep one."
        raise Refusal("recipe-mismatch", "/word_marker", reason)
    if len(marker) != 1:
        raise Refusal("not-one-character", "/word_marker", f"found {show(marker)}. Write one.")
    return replace(spec, pre_tokenizer=pre_tokenizers.chained([*steps, Metaspace(marker)]))


def byte_level(spec: Spec) -> Spec:
    """The spec, made to spell text in the byte alphabet if it does not yet."""
    if normalizers.ByteLevel() in normalizers.steps(spec.normalizer).values():
        return spec
    steps = tuple(pre_tokenizers.steps(spec.pre_tokenizer).values())
    ended = splitting.in_bytes(steps)
    return spec if ended == steps else replace(spec, pre_tokenizer=pre_tokenizers.chained(ended))


def added_tokens(spec: Spec, recipe: Recipe, vocab: Mapping[str, int]) -> tuple[AddedToken, ...]:
    """The tokens that the recipe adds, which must agree with the list's own ids."""
    added = stated_tokens(spec, recipe, vocab)
    for token in added:
        if vocab.get(token.content, token.id) != token.id:
            raise mismatch(two_ids(token, vocab))
    return added


def two_ids(token: AddedToken, vocab: Mapping[str, int]) -> str:
    """The fault of an added token that the list holds under another id."""
    found = f"the list gives {show(token.content)} the id {vocab[token.content]}"
    return f"{found}, and the recipe {show(token.id)}"


def stated_tokens(spec: Spec, recipe: Recipe, vocab: Mapping[str, int]) -> tuple[AddedToken, ...]:
    """The same tokens, unchecked."""
    ids = recipe.special_tokens
    if not isinstance(ids, Mapping):
        taken = set(vocab.values() if ids else ())
        free = (token_id for token_id in count() if token_id not in taken)
        ids = {text: vocab[text] if text in vocab else next(free) for text in dict.fromkeys(ids)}
    listed = {token.content for token in spec.added_tokens}
    specials = [AddedToken(ids[text], text, special=True) for text in ids if text not in listed]
    return (*spec.added_tokens, *sorted(specials, key=lambda token: token.id))


def twin_decoder(twins: Iterable[tuple[str, str]], decoder: decoders.Decoder) -> decoders.Decoder:
    """The decoder, after steps that give each renamed token its spelling back."""
    steps = [Replace(splitting.listing([name], only_whole=True), text) for text, name in twins]
    return decoders.Sequence((*steps, decoder)) if steps else decoder


def with_added(
    vocab: Vocab, added: Sequence[AddedToken], bulk: Bulk, always: bool = False
) -> Vocab:
    """The vocabulary in order of id. Added tokens keep their ids only in it, or right after it."""
    outside = {t.content: t.id for t in added if not (t.content in vocab or isinstance(t, Alias))}
    parts = [vocab]
    if always or list(outside.values()) != list(range(len(vocab), len(vocab) + len(outside))):
        comes_first = max(outside.values(), default=0) < next(iter(vocab.values()), 0)
        parts.insert(0 if comes_first else 1, Vocab.holding(outside))
    ids: list[int] = []
    for part in parts:
        ids += part.values()
    if ids != sorted(ids):
        entries = sorted(zip(chain(*parts), ids, strict=True), key=itemgetter(1))
        return bulk.vocab([token for token, _ in entries], sorted(ids))
    return bulk.joined(parts, ids) if parts[1:] else vocab
