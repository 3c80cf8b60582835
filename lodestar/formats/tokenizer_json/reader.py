"""Reads tokenizer.json. The rules of meaning are left to `lodestar.rules`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from lodestar._util.frozen import replace
from lodestar.errors import Refusal, pointer
from lodestar.formats.entry_limits import count_faults
from lodestar.formats.interface import Input
from lodestar.formats.json_text import parse_json
from lodestar.formats.refusals import Report, is_waivable, raise_always, raise_unless
from lodestar.formats.tokenizer_json import models
from lodestar.formats.tokenizer_json.components import (
    Block,
    build_block,
    field_names,
    retype_processor,
)
from lodestar.formats.tokenizer_json.numbers import reread
from lodestar.formats.tokenizer_json.structure import (
    block_faults,
    out_of_range,
    step_count_faults,
    top_faults,
    version_fault,
)
from lodestar.limits import Limits
from lodestar.spec import Spec, pre_tokenizers
from lodestar.spec.models import Model, Unigram

_MERGE = "/model/merges/"
_PIPELINE = [name for name in field_names(Spec) if name != "model"]


def read(given: Input) -> "Document":
    root, repeats = given.file.json(given.limits)
    if isinstance(root, dict) and root.keys() >= {"pre_tokenizer", "word_marker"}:
        raise Refusal("missing-field", "/model", "this is a recipe. Load its piece list.")
    return Document(root, given.limits, repeats=repeats)


def read_spec(data: bytes, limits: Limits | None = None, allow: Collection[str] = ()) -> Spec:
    """The Spec in a tokenizer.json, or the first refusal of its structure that is not waived."""
    spec = Document.parse(data, limits or Limits()).read(raise_unless(allow))
    assert spec is not None, "a fault that leaves no model has been raised"
    return spec


def placed_in_file(refusals: Iterable[Refusal], data: bytes, limits: Limits) -> Iterator[Refusal]:
    """`Document.in_file` for a well-formed file, which is read only if a refusal needs it."""
    document = None
    for refusal in refusals:
        if not document and refusal.where.startswith(("/pre_tokenizer", "/post_processor")):
            (document := Document.parse(data, limits)).read(raise_always)
        yield document.in_file(refusal) if document else refusal


class Document:
    """A parsed tokenizer.json, to be read once."""

    def __init__(self, root: Any, limits: Limits, *, repeats: bool = False) -> None:
        self._root = root
        self._blocks: dict[str, Any] = root if isinstance(root, dict) else {}
        self._limits = limits
        self._repeats = repeats
        self._comments: list[int] = []
        self.dropped: set[str] = set()
        """The top-level fields that were too damaged to read."""
        self._version = self._blocks.get("version", "1.0")
        self._places: dict[str, str] = {}
        self._made_steps: set[str] = set()
        self._id_places: dict[str, str] = {}
        model: Any = self._blocks.get("model")
        self.is_untyped = isinstance(model, dict) and "type" not in model
        if self.is_untyped:
            model["type"] = models.inferred_type(model, self._version)
        if self._version == "1.0":
            retype_processor(self._blocks.get("post_processor"))

    @classmethod
    def parse(cls, data: bytes, limits: Limits) -> "Document":
        root, repeats = parse_json(data, limits)
        return cls(root, limits, repeats=repeats)

    @property
    def model_type(self) -> str | None:
        """The model's type, declared or inferred, if the file gives one in a known version."""
        model = None if version_fault(self._root) else self._blocks.get("model")
        return model["type"] if isinstance(model, dict) and isinstance(model["type"], str) else None

    def read(
        self,
        report: Report,
        filled: Callable[[Model], Model] | None = None,
        loads: Callable[[Block], bool] = lambda _: False,
    ) -> Spec | None:
        """Report each fault. If `report` returns, go on without the damaged block, if need be.

        `filled` gives the model the tables that were taken out of the file beforehand. `loads` says
        whether the oracle loads a file that is made of a block which a later one replaces.
        """
        if unknown := version_fault(self._root):
            report(unknown)
            return None
        _passes(top_faults(self._root, self._version), report)
        if self._repeats:
            from lodestar.formats.tokenizer_json import repeats

            if self._version == "1.0":
                _passes(repeats.in_version_1(self._root, self._limits, loads), report)
            else:
                _passes(repeats.duplicate_keys(self._root, ()), report)
        parts = {}
        for name in (*_PIPELINE, "model"):
            if name in self._blocks and (part := self._read_block(name, report)) is not None:
                parts[name] = part
        if "model" not in parts:
            return None
        if filled:
            parts["model"] = filled(parts["model"])
        if self._version == "1.0":
            return Spec(**parts)
        try:
            return self._in_version_2(Spec(**parts), report)
        except Refusal as refusal:
            report(self.in_file(refusal))
            return None

    def _in_version_2(self, spec: Spec, report: Report) -> Spec:
        """The spec of the blocks that both versions have, with what only this one has."""
        from lodestar.formats.tokenizer_json import v2_json, v2_layout
        from lodestar.formats.tokenizer_json.migration import in_version

        model = spec.model
        if isinstance(model, Unigram):
            model = replace(model, scores=tuple(reread(model.scores)))
        entries = self._blocks["added_tokens"] if spec.added_tokens else ()
        tokens = zip(v2_layout.without_counters(spec), entries, strict=True)
        spec = replace(
            spec,
            model=model,
            added_tokens=tuple(
                replace(t, control=True) if e.get("control") else t for t, e in tokens
            ),
            pre_tokenizer=self._folded(spec, report),
            roles=tuple(sorted((self._sound("role_to_token", report) or {}).items())),
        )
        written, spec = spec.post_processor, in_version(spec, "2.0")
        self._id_places = v2_json.id_places(written, spec)
        return replace(spec, model=v2_layout.without_strays(spec, report))

    def _sound(self, name: str, report: Report) -> Any:
        return self._blocks[name] if name in self._blocks and self._mend(name, report) else None

    def _folded(self, spec: Spec, report: Report) -> pre_tokenizers.PreTokenizer | None:
        """The pre-tokenizer, between the piece normalizer and the model's `byte_level`."""
        from lodestar.formats.tokenizer_json import v2_json, v2_layout

        piece, slots = self._sound("piece_normalizer", report), v2_layout.unfolded(spec, report)
        if piece and slots.piece:
            report(
                v2_layout.skipped("/piece_normalizer", "beside a Metaspace or an add_prefix_space")
            )
            piece = None
        if self.model_type == "BPE" and self._blocks["model"].get("byte_level"):
            slots = slots._replace(byte_level=True)
        folded = slots._replace(piece=v2_json.read_piece(piece) or slots.piece).folded()
        written = {step: where for where, step in pre_tokenizers.steps(spec.pre_tokenizer).items()}
        otherwise = "/piece_normalizer" if piece else "/pre_tokenizer"
        for where, step in pre_tokenizers.steps(folded).items():
            self._places[where] = written.get(step, otherwise)
            if step not in written:
                self._made_steps.add(where)
        return folded

    def in_file(self, refusal: Refusal) -> Refusal:
        """A refusal of the Spec, placed in the file, whose steps and merges may lie elsewhere."""
        if where := self._id_places.get(refusal.where):
            return type(refusal)(refusal.rule, where, refusal.reason)
        for place, written in self._places.items():
            if f"{refusal.where}/".startswith(f"{place}/"):
                within = "" if place in self._made_steps else refusal.where.removeprefix(place)
                where = written + within
                return type(refusal)(refusal.rule, where, refusal.reason)
        if not (self._comments and refusal.where.startswith(_MERGE)):
            return refusal
        at = int(refusal.where.removeprefix(_MERGE))
        for comment in self._comments:
            at += comment <= at
        return type(refusal)(refusal.rule, pointer("model", "merges", at), refusal.reason)

    def _read_block(self, name: str, report: Report) -> Any:
        if self._mend(name, report):
            block = self._blocks[name]
            try:
                if self._version == "2.0":
                    from lodestar.formats.tokenizer_json import v2_json

                    v2_json.respell(name, block, self._limits, report)
                if name == "model":
                    return models.build_model(block, self._comments)
                return build_block(name, block)
            except Refusal as refusal:
                report(refusal)
        self.dropped.add(name)
        return None

    def _mend(self, name: str, report: Report) -> bool:
        """Report a block's faults, put in its place what the oracle reads, and say if it can."""
        block = self._blocks[name]
        if (first := next(self._faults(name, block), None)) is None:
            return True
        if first.rule.startswith("too-many-"):
            return _passes([first], report)
        from lodestar.formats.tokenizer_json.mending import mended
        from lodestar.formats.tokenizer_json.tolerating import tolerated

        is_untyped = name == "model" and self.is_untyped
        given = {k: v for k, v in block.items() if k != "type"} if is_untyped else block
        read = mended(name, given, self._version)
        if not all(map(is_waivable, self._faults(name, read))) or out_of_range(block):
            return _passes(self._faults(name, block), report)
        left = {(fault.rule, fault.where) for fault in self._faults(name, read)}
        for fault in self._faults(name, block):
            if (fault.rule, fault.where) not in left:
                report(tolerated(fault, block, read))
        self._blocks[name] = read
        return _passes(self._faults(name, read), report)

    def _faults(self, name: str, block: Any) -> Iterator[Refusal]:
        yield from step_count_faults(name, block, self._limits)
        if name == "added_tokens" and isinstance(block, list):
            yield from count_faults("/added_tokens", len(block), self._limits)
        is_shaped = True
        for fault in block_faults(name, block, self._version):
            is_shaped &= is_waivable(fault)
            yield fault
        if name == "model" and is_shaped:
            self._comments = models.comment_lines(block)
            yield from models.size_faults(block, self._comments, self._limits)
            for fault in models.entry_faults(block, self._comments):
                is_shaped = False
                yield fault
            if is_shaped and self.is_untyped and self._version == "1.0":
                yield from models.untyped_faults(block)


def _passes(faults: Iterable[Refusal], report: Report) -> bool:
    """Report all the faults, and say whether the block can be built in spite of them."""
    sound = True
    for fault in faults:
        report(fault)
        sound &= is_waivable(fault)
    return sound
