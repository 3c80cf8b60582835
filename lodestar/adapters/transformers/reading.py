"""The parts of a Spec, read from a live `tokenizers.Tokenizer`: the host.

A host can hold more than its file would say. What lodestar cannot be sure of is refused.
"""

import json
from dataclasses import replace
from operator import itemgetter
from typing import Any

import tokenizers

from lodestar import native
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats.refusals import WAIVABLE, raise_unless
from lodestar.formats.tokenizer_json.components import build_block
from lodestar.formats.tokenizer_json.reader import read_spec
from lodestar.formats.tokenizer_json.structure import block_faults
from lodestar.limits import Limits
from lodestar.reference.added import added_strings
from lodestar.spec import AddedToken, Spec
from lodestar.spec.models import Model, Unigram
from lodestar.spec.pipeline import ADDED_FLAGS
from lodestar.spec.processors import added_count, steps

Host = Any
STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
# The state of a stage that is written in Python, and so has none.
CUSTOM = b"custom"
_RELEASES = "0.23."


def unreadable(where: str, fault: str) -> Refusal:
    """The refusal of a host that does something that its JSON does not tell."""
    return Refusal("host-state", where, f"{fault}, so lodestar cannot reproduce the results.")


def check_release() -> None:
    """Refuse a release of `tokenizers` whose results may differ from the oracle's."""
    if not tokenizers.__version__.startswith(_RELEASES):
        raise unreadable("", f"tokenizers is at {tokenizers.__version__}, not at {_RELEASES}x")


def state_of(stage: Any) -> bytes | None:
    """A stage as JSON."""
    try:
        return None if stage is None else stage.__getstate__()
    except Exception:  # tokenizers raises no narrower kind
        return CUSTOM


def read_stage(name: str, state: bytes | None) -> Any:
    """The Spec's field for one of `STAGES`."""
    if state == CUSTOM:
        raise unreadable(f"/{name}", "it is a custom Python component")
    block = state and json.loads(state)
    report = raise_unless(WAIVABLE)
    for fault in block_faults(name, block):
        report(fault)
    return build_block(name, block)


def read_model(host: Host, state: bytes, limits: Limits) -> Model:
    """The model whose JSON is `state`."""
    if isinstance(host.model, tokenizers.models.Unigram):
        # The host wrote its scores exactly, so they are not rounded as it would round a file's.
        block = json.loads(state)
        pieces, scores = (tuple(map(itemgetter(at), block["vocab"])) for at in (0, 1))
        if None in scores:
            raise unreadable("/model", "a score is not finite")
        return Unigram(pieces, scores, block["unk_id"], block["byte_fallback"])
    data = b'{"model":%b}' % state
    flawless = native.read_flawless(data, limits) if native.available else None
    model = (flawless or read_spec(data, limits, WAIVABLE)).model
    if len(model.vocab) != host.get_vocab_size(False):
        raise Refusal("duplicate-id", "/model/vocab", "two tokens have one id. Give each its own.")
    return model


def read_added(host: Host) -> tuple[AddedToken, ...]:
    """The added tokens, listed so that a file would load to the host's state.

    A token that was added twice keeps its normalized text, and stays special, whatever its last
    flags are. It is listed twice.
    """
    listed = []
    for token_id, held in sorted(host.get_added_tokens_decoder().items()):
        token = AddedToken(token_id, held.content, *(getattr(held, flag) for flag in ADDED_FLAGS))
        normalized = token.normalized or host.id_to_token(token_id) != token.content
        special = token.special or _is_skipped(host, token_id)
        if (normalized, special) != (token.normalized, token.special):
            listed.append(replace(token, normalized=normalized, special=special))
        listed.append(token)
    return tuple(listed)


def _is_skipped(host: Host, token_id: int) -> bool:
    """Only decoding tells. The id is given twice, as a decoder may strip a first token bare."""
    kept, skipped = (type(host).decode(host, [token_id] * 2, skip) for skip in (False, True))
    return bool(kept != skipped)


def check_added(host: Host, spec: Spec) -> None:
    """Refuse added tokens that a change of the model or the normalizer has left behind."""
    for token in spec.added:
        if host.token_to_id(token.content) != token.id:
            fault = f"{show(token.content)} has an id that does not follow from the model"
            raise unreadable("/added_tokens", fault)
    for token_id, string in added_strings(spec).items():
        if (held := host.id_to_token(token_id)) != string:
            fault = f"the id {token_id} is held as {show(held)}, and would now be {show(string)}"
            raise unreadable("/added_tokens", fault)


def check_post_processor(host: Host, spec: Spec) -> None:
    """Refuse a template that was changed in place, and still truncates by its old length."""
    inserting = steps(spec.post_processor).values()
    for is_pair in (False, True):
        if host.num_special_tokens_to_add(is_pair) != added_count(inserting, is_pair):
            raise unreadable("/post_processor", "it miscounts the tokens that it inserts")
