"""The token ids that a model's configs hold, and moving them when a vocabulary changes.

A key's name says whether its numbers are ids of this vocabulary, are something else, or may be
either. One that may be either is never changed, and stops a change that would move it.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from lodestar._util.lazy import lazy
from lodestar._util.printable import quoted
from lodestar.checkpoint.side_files import GENERATION_CONFIG, MODEL_CONFIG, Setting
from lodestar.spec import Spec
from lodestar.spec.pipeline import id_bound, token_ids

_ID = re.compile(
    r"(\w+_)?token_(ids?|index|indices|idx)|(begin_)?suppress(ed)?_tokens|(bad|force|stop)_words_ids"
    r"|(lang|lang_code|task|token)_to_id|vocabulary_map|padding_idx"
    r"|(bos|eos|eod|pad|unk|sep|cls|mask)_(ids?|index|idx)"
    r"|((im|image|video|vision|audio|slice)_(start|end|patch|pad|newline)|newline)_id"
)
_MAYBE_ID = re.compile(
    r".*(token|vocab_offset|timestamp_begin|_bias$|(^|_)(ids?|idx|index|bos|eos|eod|eot|unk)$).*"
    r"|pad|sep|cls|mask|(stop|bad|force|banned)(_words|_sequences)?"
)
_OTHER_VOCABULARY = re.compile(r"codebook|codec|t2u_|audio_(bos|eos|stream|delay)|entity|speaker")
_COUNT = re.compile(
    r"(^|_)(num|n|max|min|per|size|length|len|count|dim|budget|type|ignore|layers?|attn|block|hook"
    r"|label|position|new|global|register|query|sink|local|window|top|start_idx)(_|$)|tokenizer"
    r"|^extra_ids$"
)
# Of each pair in these lists, the place of the ids. The other is a position or a weight.
_PAIRS = {"forced_decoder_ids": 1, "sequence_bias": 0}
_TEXT_BLOCK = re.compile(r"(text|llm|language|lm|thinker)(_model)?(_config)?")
# These parts may read or write something other than text, such as sound.
_CODER = re.compile(r"(text_)?(en|de)coder(_model)?(_config)?")
# Embeddings are often padded to a round number.
_PADDING = 128


class Held(NamedTuple):
    """A number in a config. `holder[key]` is where it stands, if it is known to be a token id."""

    number: Setting
    name: str
    holder: Any = None
    key: Any = None


@dataclass(frozen=True)
class Renumbering:
    """From the old vocabulary's `tokens`, by id, to a new one whose ids lie below `bound`.

    `moves` has the new id of each token that is left.
    """

    tokens: Mapping[int, str]
    moves: Mapping[int, int]
    bound: int

    @classmethod
    def between(cls, old: Spec, new: Spec, names: Mapping[str, str] = {}) -> Self:
        """Each token goes where its text is, or the text that `names` gives it."""
        ids, tokens = token_ids(new), {at: token for token, at in token_ids(old).items()}
        texts = ((at, names.get(token, token)) for at, token in sorted(tokens.items()))
        return cls(tokens, {at: ids[text] for at, text in texts if text in ids}, id_bound(new))

    @lazy
    def old_bound(self) -> int:
        return max(self.tokens, default=-1) + 1

    @lazy
    def keeps_all(self) -> bool:
        """Whether every old token has the id that it had."""
        return all(self.moves.get(at) == at for at in self.tokens)

    def apply(self, config: Setting, instead: Callable[[Held], int | None]) -> None:
        """Change a config's ids in place. `instead` may know one better than the moves do."""
        for held in list(held_ids(config, self.old_bound)):
            old = held.number.value
            new = instead(held) if held.holder is not None else None
            if new is None and old in self.tokens:
                new = self._moved(held)
            if new is not None and held.holder is not None:
                held.holder[held.key] = new

    def refuse_tokenless(self, config: Setting, taken: set[int]) -> None:
        """An id with no token, such as an image's, is a row of the model that no map follows."""
        rows = max(_sizes(config), default=None)
        is_renumbered = not self.keeps_all
        for held in held_ids(config, self.old_bound):
            at = held.number.value
            is_dropped = is_renumbered and (rows is None or at < rows) and held.holder is not None
            if at not in self.tokens and (at in taken or is_dropped):
                raise held.number.refusal(
                    f"{at} is the id of no token, and the edit would drop it or give it away. "
                    "List its token in tokenizer_config.json's added_tokens_decoder, or remove the "
                    "key for the edit."
                )

    def rows(self, before: int) -> int:
        """How tall a table over the vocabulary becomes. Its padding stays while all ids do."""
        return (
            before if self.keeps_all and self.bound <= max(before, self.old_bound) else self.bound
        )

    def resize(self, config: Setting) -> tuple[int, int] | None:
        """Bring `vocab_size` along, and give what it was and is if that changed it."""
        change = None
        for block, is_own in list(_blocks(config, self.old_bound)):
            before = _size_of(block.value)
            if is_own and before is not None and self.rows(before) == self.bound:
                for key, size in block.value.items():
                    if "vocab_size" in key and size in (before, self.old_bound):
                        block.value[key] = self.bound
                change = (before, self.bound) if before != self.bound else change
        return change

    def _moved(self, held: Held) -> int:
        old = held.number.value
        token = quoted(self.tokens[old])
        if held.holder is None and self.moves.get(old) != old:
            raise held.number.refusal(
                f"{old} may be the id of {token}, which the new vocabulary does not keep, or may "
                "be another number. Remove the key for now, and set it afterwards."
            )
        if old not in self.moves:
            raise held.number.refusal(
                f"{old} is the id of {token}, which the new vocabulary lacks. Correct the key, or "
                "write to another folder."
            )
        return self.moves[old]


def configs_with_ids(configs: Mapping[str, dict[str, Any]], bound: int) -> Iterator[Setting]:
    """These configs, less that of generation if the decoder has a vocabulary of its own."""
    writes_others = _has_other_vocabulary(configs.get(MODEL_CONFIG, {}).get("decoder"), bound)
    for name, config in configs.items():
        if not (writes_others and name == GENERATION_CONFIG):
            yield Setting(config, f"{name}#")


def held_ids(config: Setting, bound: int) -> Iterator[Held]:
    """Each number that is, or may be, an id of the vocabulary whose ids lie below `bound`."""
    for block, is_own in _blocks(config, bound):
        for name, entry in block.entries():
            is_id = name in _PAIRS or _ID.fullmatch(name)
            if is_id or (_MAYBE_ID.fullmatch(name) and not _COUNT.search(name)):
                is_sure = is_own and is_id and not _OTHER_VOCABULARY.search(name)
                for held in _in_entry(block, name, entry):
                    yield held if is_sure else Held(held.number, name)


def vocab_sizes(config: Setting, bound: int) -> set[int]:
    """Each `vocab_size` that surely means the vocabulary whose ids lie below `bound`."""
    sizes = (_size_of(block.value) for block, is_own in _blocks(config, bound) if is_own)
    return {size for size in sizes if size is not None}


def text_part_sizes(config: Setting, bound: int) -> Iterator[Setting]:
    """The `vocab_size` of each part of a model that reads or writes this vocabulary's text."""
    for name, part in config.entries():
        is_coder = _CODER.fullmatch(name) and not _has_other_vocabulary(part.value, bound)
        if (is_coder or _TEXT_BLOCK.fullmatch(name)) and _size_of(part.value) is not None:
            yield part.at("vocab_size")


def _size_of(block: object) -> int | None:
    size = block.get("vocab_size") if isinstance(block, dict) else None
    return size if type(size) is int else None


def _has_other_vocabulary(block: object, bound: int) -> bool:
    return (size := _size_of(block)) is not None and size < bound / 2


def _in_entry(block: Setting, name: str, entry: Setting) -> Iterator[Held]:
    if name.endswith("_bias") and isinstance(entry.value, dict):
        numbers = re.findall(r"\d{1,18}", " ".join(entry.value))
        yield from (Held(Setting(int(number), entry.where), name) for number in numbers)
    elif name in _PAIRS and isinstance(entry.value, list):
        for _, pair in entry.entries():
            if isinstance(pair.value, list) and len(pair.value) == 2:
                yield from _numbers(pair, _PAIRS[name], name)
    elif not name.endswith("_bias") and not (_is_block(name, entry.value)):
        yield from _numbers(block, name, name)


def _numbers(holder: Setting, key: Any, name: str) -> Iterator[Held]:
    entry = holder.at(key)
    if isinstance(entry.value, list | dict):
        for inner, _ in entry.entries():
            yield from _numbers(entry, inner, name)
    elif type(entry.value) is int and entry.value >= 0:
        yield Held(entry, name, holder.value, key)
    elif _ID.fullmatch(name) and (number := re.fullmatch(r"(\d{1,18})(\.0)?", str(entry.value))):
        yield Held(Setting(int(number[1]), entry.where), name)


def _is_block(name: str, value: object) -> bool:
    return isinstance(value, dict) and name.endswith("config")


def _blocks(config: Setting, bound: int) -> Iterator[tuple[Setting, bool]]:
    """Each object, and whether it surely means this vocabulary. Those that cannot are left out."""
    sizes = _sizes(config)

    def walk(node: Setting, name: str, is_own: bool) -> Iterator[tuple[Setting, bool]]:
        if isinstance(node.value, dict):
            size = _size_of(node.value)
            if size is not None and node is not config and not _TEXT_BLOCK.fullmatch(name):
                if _has_other_vocabulary(node.value, bound):
                    return
                is_own = size in sizes or bound <= size <= bound * 1.01 + _PADDING
            yield node, is_own
        for key, entry in node.entries():
            if isinstance(entry.value, dict | list) and not _ID.fullmatch(str(key)):
                yield from walk(entry, str(key), is_own)

    return walk(config, "", True)


def _sizes(config: Setting) -> set[int]:
    """The `vocab_size` of the whole model and of its text part."""
    texts = (block for name, block in config.value.items() if _TEXT_BLOCK.fullmatch(name))
    return {size for size in map(_size_of, (config.value, *texts)) if size is not None}
