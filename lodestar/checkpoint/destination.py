"""What a folder holds before a tokenizer is written into it, brought in step with the new one."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from lodestar._util.lazy import lazy
from lodestar.checkpoint import reading
from lodestar.checkpoint.configs import Configs
from lodestar.checkpoint.directory import LocalDirectory
from lodestar.checkpoint.locating import locate
from lodestar.checkpoint.renumbering import Held, Renumbering, held_ids
from lodestar.checkpoint.roles import NAMES, token_for
from lodestar.checkpoint.side_files import (
    MODEL_CONFIG,
    TOKENIZER,
    SideFiles,
)
from lodestar.errors import Refusal
from lodestar.formats.table import FILE_NAMES, PARTNER_NAMES
from lodestar.formats.tokenizer_json.reader import Document
from lodestar.limits import Limits
from lodestar.spec import Spec, processors
from lodestar.spec.models import BPE, WordPiece, affixes_of, has_byte_fallback, unk_token_of
from lodestar.spec.pipeline import front_steps, is_byte_level, token_ids
from lodestar.spec.steps import ByteLevel

TWINS = (*(name for name in FILE_NAMES if name != TOKENIZER), *PARTNER_NAMES)
"""The files that hold a checkpoint's vocabulary in other formats."""


class Destination:
    """A folder that is to hold `spec`, which may be an edit of `earlier`."""

    def __init__(self, folder: Path, spec: Spec, earlier: Spec | None, notes: list[str]) -> None:
        self._folder, self._spec, self._earlier, self._notes = folder, spec, earlier, notes
        found = LocalDirectory(folder, Limits()).side_files().files
        self.side_files = SideFiles.of({name: data for name, data in found if _counts(name, data)})

    def configs(self, brought: Configs) -> Configs:
        """The folder's side files in step with the new tokenizer, less the keys of `brought`."""
        try:
            kept = Configs(self.side_files)
            self._refuse_other_model(kept, brought)
            for name, config in brought.objects.items():
                for key in config.keys() & kept.objects.get(name, {}).keys():
                    kept.objects[name][key] = None
            if kept.objects or kept.templates:
                self._follow(kept, brought.side_files())
        except Refusal as refusal:
            source = str(self._folder / refusal.source)
            raise Refusal(refusal.rule, refusal.where, refusal.reason, source) from None
        return kept

    def twins(self, brought: Collection[str]) -> dict[str, bytes]:
        """The folder's other vocabulary files that must change, as they must be."""
        files = {}
        versioned = sorted(path.name for path in self._folder.glob("tokenizer.model.v*"))
        for name in (*TWINS, *versioned):
            if name in brought or not (self._folder / name).exists():
                continue
            if self._old and self._old.model == self._spec.model:
                continue
            if self._old and (text := _as_list(name, self._spec)) is not None:
                files[name] = text.encode()
            elif not (self._old and Renumbering.between(self._old, self._spec).keeps_all):
                reason = (
                    "it holds another vocabulary, and cannot be rewritten. Move it out of the "
                    "folder, or write to another one."
                )
                raise Refusal("config-invalid", "", reason, str(self._folder / name))
            elif len(token_ids(self._spec)) > len(token_ids(self._old)):
                self._notes.append(f"{name} stays: its ids hold, but it lacks the new tokens.")
        return files

    def has_pipeline(self) -> bool:
        """Whether the folder's tokenizer differs from the new one in its tokens at most."""
        return self._old is not None and cuts_alike(self._old, self._spec)

    @lazy
    def _old(self) -> Spec | None:
        """The tokenizer that the folder holds, whatever its faults, if one can be made out."""
        try:
            located = locate(self._folder)
            found = reading.read(*reading.gather(located, Limits(), lambda _: None), located)
            return found.read(lambda _: None) if isinstance(found, Document) else found
        except (ValueError, FileNotFoundError, ImportError):
            return None

    def _refuse_other_model(self, kept: Configs, brought: Configs) -> None:
        ours, theirs = (
            each.side_files().raw("model_type", MODEL_CONFIG) for each in (brought, kept)
        )
        if ours.value and theirs.value and ours.value != theirs.value:
            raise theirs.refusal(
                "it is the config of another kind of model than the source's, and would be lost. "
                "Move it out of the folder, or write to another one."
            )

    def _follow(self, kept: Configs, brought: SideFiles) -> None:
        old, spec = self._old, self._spec
        if old is not None and token_ids(old) == token_ids(spec) and old.added == spec.added:
            return
        added = {token.content for token in spec.added}
        named = kept.token_names() | (old.special_contents if old else set())
        self._replace_roles(kept, added)
        kept.rename(lambda name: name if name in added else None)
        kept.refuse_templates_with(named - added, but=brought.chat_templates())
        if old is not None:
            change = Renumbering.between(old, spec)
            self._notes += kept.renumber(change, lambda held: self._role_id(held, change, brought))
        elif self._earlier is not None:
            self._refuse_unanchored(kept, Renumbering.between(self._earlier, spec))

    def _replace_roles(self, kept: Configs, added: Collection[str]) -> None:
        """A role whose token is gone passes to the new tokenizer's customary one."""
        for role in NAMES:
            named = kept.side_files().named(role)
            if named.value and named.value not in added and (new := token_for(self._spec, role)):
                kept.put(named.where.partition("#")[0], f"{role}_token", new.content)

    def _role_id(self, held: Held, change: Renumbering, brought: SideFiles) -> int | None:
        """The new token of an id's role, if the id is that already or its own token is gone."""
        role = next((each for each in NAMES if held.key == f"{each}_token_id"), None)
        if role is None or (token := token_for(self._spec, role, brought)) is None:
            return None
        at = held.number.value
        is_gone = at in change.tokens and at not in change.moves
        return token.id if is_gone or at == token.id else None

    def _refuse_unanchored(self, kept: Configs, change: Renumbering) -> None:
        for config in kept.settings(change.old_bound):
            for held in held_ids(config, change.old_bound):
                at = held.number.value
                if at in change.tokens and change.moves.get(at) != at:
                    raise held.number.refusal(
                        f"{at} may be an id from before the edit or from after it, as the folder "
                        "has no tokenizer to tell by. Remove the key, or write to another folder."
                    )


def cuts_alike(one: Spec, other: Spec) -> bool:
    """Whether two specs would give the same ids with the same tokens, as their steps show."""
    return _steps(one) == _steps(other)


def _steps(spec: Spec) -> list[object]:
    model = spec.model
    options: list[object] = [type(model), affixes_of(model), has_byte_fallback(model)]
    if isinstance(model, BPE):
        options += [model.ignore_merges, model.dropout or 0]
    if not (has_byte_fallback(model) or is_byte_level(spec)):
        options += [unk_token_of(model), isinstance(model, BPE) and model.fuse_unk]
    for step in front_steps(spec):
        options.append(replace(step, trim_offsets=True) if isinstance(step, ByteLevel) else step)
    for frame in processors.steps(spec.post_processor).values():
        if isinstance(frame, processors.RobertaProcessing):
            options += [frame.cls, frame.sep]
        elif not isinstance(frame, ByteLevel):
            options.append(frame)
    return options


def _counts(name: str, data: bytes | str) -> bool:
    """A config that does not even open as an object, such as a failed download, has no settings."""
    return isinstance(data, str) or not name.endswith(".json") or b"{" in data.lstrip()[:8]


def _as_list(name: str, spec: Spec) -> str | None:
    """The model's entries as that file lists them, if it can."""
    model, vocab = spec.model, spec.model.vocab
    if isinstance(model, BPE) and name == "vocab.json":
        return json.dumps(dict(vocab.items()), ensure_ascii=False)
    if isinstance(model, BPE) and name == "merges.txt":
        lines = [" ".join(pair) for pair in model.merges]
        fits = all(line.count(" ") == 1 and "\n" not in line for line in lines)
        return "\n".join(["#version: 0.2", *lines, ""]) if fits else None
    if isinstance(model, WordPiece) and name == "vocab.txt":
        tokens = [vocab.token(at) or "\n" for at in range(len(vocab))]
        return None if any("\n" in token for token in tokens) else "\n".join([*tokens, ""])
    return None
