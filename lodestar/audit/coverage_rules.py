"""Rules on text that the model cannot spell, and on tokens that it cannot reach."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from lodestar._util.printable import quoted
from lodestar.audit.audited import PROBES, AuditedTokenizer, rule
from lodestar.audit.findings import SHOWN, Fault
from lodestar.checkpoint.roles import is_marker
from lodestar.formats.coverage import EVERYDAY, drops_gaps, lost
from lodestar.formats.refusals import appending, shifting
from lodestar.formats.tokenizer_json.v2_layout import placed_steps
from lodestar.reference import words
from lodestar.reference.decoders import run_decoder
from lodestar.spec import Spec, decoders, pre_tokenizers
from lodestar.spec.models import BPE, BYTE_TOKENS, Model, Unigram, has_byte_fallback, unk_token_of
from lodestar.spec.pipeline import is_byte_level, without_settings
from lodestar.spec.spelling import missing_fallback, missing_symbols
from lodestar.spec.steps import Replace
from lodestar.tokenizer import Tokenizer
from lodestar.unicode.byte_alphabet import UTF8_BYTES

_ORDINARY = {0x09, 0x0A, 0x0D, *range(0x20, 0x7F), *range(0x80, 0xC0), *range(0xC2, 0xF1)}
_FILLER = re.compile(r"(madeupword|unused|reserved|dummy|placeholder)_?\d*|\|\w+\||", re.IGNORECASE)
# The share of its tokens that SentencePiece's own training may leave out of reach.
_LEFTOVERS = 1 / 5000


@rule("error")
def text_dropped(audited: AuditedTokenizer) -> Fault | None:
    return _dropped_by_model(audited) or _dropped_by_pattern(audited)


def _dropped_by_pattern(audited: AuditedTokenizer) -> Fault | None:
    """A split that keeps only its matches may be meant to drop white space, and nothing else."""
    spec, steps = audited.spec, placed_steps(audited.spec)
    for at, (where, step) in enumerate(steps.items()):
        if isinstance(step, pre_tokenizers.Split) and drops_gaps(step):
            audited.need("normalizer", "pre_tokenizer")
            earlier = pre_tokenizers.Sequence(tuple(steps.values())[:at])
            for text in EVERYDAY:
                with suppress(ValueError):
                    if gap := lost(step, words(spec.normalizer, earlier, text)):
                        message = (
                            f"The pattern drops the text that it does not match: {quoted(text)} "
                            f"loses {quoted(gap)}. Correct it, so that it matches all text."
                        )
                        return Fault(where, message, {"text": text, "lost": gap})
    return None


def _dropped_by_model(audited: AuditedTokenizer) -> Fault | None:
    model = audited.spec.model
    if not isinstance(model, BPE) or model.unk_token is not None:
        return None
    audited.need("normalizer", "pre_tokenizer")
    if is_byte_level(audited.spec):
        missing = missing_symbols(model.vocab)
        if _ORDINARY.isdisjoint(missing):
            return None
        fix = "Train with the whole byte alphabet, or set unk_token."
        return _dropped(audited, missing, f"Bytes with no symbol: {len(missing)}", fix)
    missing = missing_fallback(model)
    if model.byte_fallback and not missing:
        return None
    fix = "Set unk_token, or turn on byte_fallback with all its byte tokens."
    return _dropped(audited, missing, "There is no complete byte fallback", fix)


@rule("warning")
def rare_bytes_dropped(audited: AuditedTokenizer) -> Fault | None:
    model = audited.spec.model
    if not isinstance(model, BPE) or model.unk_token is not None or not is_byte_level(audited.spec):
        return None
    missing = missing_symbols(model.vocab)
    if not missing or not _ORDINARY.isdisjoint(missing):
        return None
    fix = "Filter such input, or add the symbols and resize the embeddings."
    return _dropped(audited, missing, f"Rare bytes with no symbol: {len(missing)}", fix)


def _dropped(audited: AuditedTokenizer, missing: list[int], cause: str, fix: str) -> Fault:
    witness = _loss(audited, missing)
    shown = ""
    if witness.get("round_trip") is not None:
        shown = f": {quoted(witness['text'])} comes back as {quoted(witness['round_trip'])}"
    message = f"{cause}. With no unknown token either, text vanishes unannounced{shown}. {fix}"
    return Fault("/model/vocab", message, witness)


@rule("error")
def byte_fallback_incomplete(audited: AuditedTokenizer) -> Fault | None:
    model = audited.spec.model
    if not isinstance(model, BPE | Unigram) or not model.byte_fallback:
        return None
    if not (missing := missing_fallback(model)):
        return None
    return Fault(
        "/model/vocab",
        f"byte_fallback is on, but {len(missing)} of its byte tokens are absent, from "
        f"{BYTE_TOKENS[missing[0]]}, so text that needs one becomes unknown or is lost. "
        + shifting(f"{appending('the byte tokens')}; only such text is affected"),
        _loss(audited, missing),
    )


@rule("error")
def unk_not_in_vocab(audited: AuditedTokenizer) -> Fault | None:
    if "unk-not-in-vocab" not in audited.refused:
        return None
    is_unigram = isinstance(audited.spec.model, Unigram)
    fix = shifting("set unk_id" if is_unigram else appending("the unknown token"))
    if not is_unigram:
        fix = f"Naming one of its own tokens keeps the ids. {fix}"
    for text in chain(PROBES, _texts_with(UTF8_BYTES)):
        try:
            audited.tokenizer.encode(text)
        except ValueError as error:
            message = f"The model has no unknown token, so encoding {quoted(text)} raises. {fix}"
            return Fault("/model", message, {"text": text, "error": str(error)})
    message = f"The model has no unknown token, so text that it does not cover would raise. {fix}"
    return Fault("/model", message, {"unk_token": unk_token_of(audited.spec.model)})


def _loss(audited: AuditedTokenizer, missing: list[int]) -> dict[str, Any]:
    """The missing bytes and, if one is found, a text that suffers from it."""
    witness: dict[str, Any] = {"missing_bytes": [f"{byte:02X}" for byte in missing]}
    if audited.damaged.keys() - {"post_processor", "truncation", "padding"}:
        return witness
    for text in chain(PROBES, _texts_with(missing)):
        if is_uncovered(audited.spec, text):
            ids = audited.encode(text)
            return witness | {"text": text, "ids": ids, "round_trip": audited.round_trip(text)}
    return witness


def is_uncovered(spec: Spec, text: str) -> bool:
    """Whether the model is handed a character that is no token and has no byte tokens."""
    try:
        pieces = words(spec.normalizer, spec.pre_tokenizer, text)
    except ValueError:
        return False
    return not all(_spells(spec.model, char) for piece in pieces for char in piece)


def _spells(model: Model, char: str) -> bool:
    return char in model.vocab or (
        has_byte_fallback(model) and all(BYTE_TOKENS[byte] in model.vocab for byte in char.encode())
    )


def _texts_with(wanted: Iterable[int]) -> Iterator[str]:
    """For each byte, a few texts whose UTF-8 holds it."""
    for byte in wanted:
        if byte < 0x80:
            spellings = [[byte]]
        elif byte < 0xC0:
            spellings = [[0xC3, byte], [0xE4, 0xB8, byte], [0xF0, 0xA0, 0x80, byte]]
        else:
            spellings = [[byte, second, 0x80, 0x80] for second in (0xA4, 0x8F, 0xBF)]
        for spelling in spellings:
            if char := bytes(spelling).decode(errors="ignore"):
                yield f"a{char}b"


@rule("warning")
def unreachable_tokens(audited: AuditedTokenizer) -> Fault | None:
    model = without_settings(audited.spec).model
    if not isinstance(model, BPE) or model.ignore_merges:
        return None
    if model.continuing_subword_prefix or model.end_of_word_suffix:
        return None
    audited.need("model", "added_tokens")
    exempt = {model.unk_token, *BYTE_TOKENS, *(token.content for token in audited.spec.added)}
    if model.unk_token is not None and model.unk_token not in model.vocab:
        model = replace(model, unk_token=None)
    alone = Tokenizer(Spec(model), engine=audited.engine)
    tokens = [token for token in _not_returned(alone, model) if token not in exempt]
    tokens = [token for token in _not_deleted(audited, tokens) if not _is_placeholder(token)]
    if not tokens or _are_leftovers(tokens, model):
        return None
    pieces = [alone.encode(token).tokens for token in islice(tokens, SHOWN)]
    return Fault(
        "/model/merges",
        f"Tokens that no merges lead to: {len(tokens):,}, such as {quoted(tokens[0])}. Their text "
        "is encoded in pieces, and their embeddings go unused. Add or reorder merges, or set "
        "ignore_merges.",
        {"count": len(tokens), "tokens": tokens[:SHOWN], "pieces": pieces},
    )


def _is_placeholder(token: str) -> bool:
    """Such a token holds a row for later, or is put in by its id. No text is meant to give it."""
    return is_marker(token) or bool(_FILLER.fullmatch(token))


def _are_leftovers(tokens: list[str], model: BPE) -> bool:
    """Merges that were derived from scores outnumber the tokens, and a few lose to their rivals."""
    if len(model.merges) <= len(model.vocab) or len(tokens) > len(model.vocab) * _LEFTOVERS:
        return False
    return all(
        any(token[:cut] in model.vocab and token[cut:] in model.vocab for cut in range(len(token)))
        for token in tokens
    )


def _not_deleted(audited: AuditedTokenizer, tokens: list[str]) -> list[str]:
    """A token that the decoder deletes stands for no text: it is padding, or a control piece."""
    steps = decoders.steps(audited.spec.decoder).values()
    deleting = [step for step in steps if isinstance(step, Replace) and not step.content]
    if not deleting or "decoder" in audited.damaged:
        return tokens
    return [token for token in tokens if run_decoder(deleting, [token])]


def _not_returned(alone: Tokenizer, model: BPE) -> list[str]:
    """The tokens whose own string does not encode to them, found in one bulk call."""
    import numpy as np

    tokens = list(model.vocab)
    ids, bounds = alone.encode_flat(tokens, threads=1)
    firsts = np.append(ids, 0)[bounds[:-1]]
    wrong = (np.diff(bounds) != 1) | (firsts != np.fromiter(model.vocab.values(), np.int64))
    return [tokens[at] for at in np.flatnonzero(wrong)]
