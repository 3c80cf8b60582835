"""The further rules of version 2.0: what tokenizers 1.0.0 does not compile, or gets wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal, pointer
from lodestar.formats.refusals import Tolerated, Unwaivable, appending, noted
from lodestar.formats.tokenizer_json.v2_layout import unsupported
from lodestar.reference.models import BpeModel, ByteKeyedBpeModel
from lodestar.reference.piece import aligned, growth_limit
from lodestar.reference.pre_tokenizers import pre_tokenize
from lodestar.spec import Spec, pre_tokenizers
from lodestar.spec.models import BPE, BYTE_TOKENS, Model, WordPiece, affixes_of
from lodestar.spec.pipeline import has_byte_level_model, looks_up_blanks
from lodestar.spec.spelling import found_strays, missing_symbols, rivalled_spellings
from lodestar.unicode.byte_alphabet import from_alphabet, stray_tokens

_MOST_AFFIX_BYTES = 60


def violations(spec: Spec, common: Iterable[Refusal]) -> Iterator[Refusal]:
    """The refusals that both versions have, as they apply in this one, and then its own."""
    ids_vary = cache(partial(_loses_a_word, spec.model))
    for refusal in common:
        if _is_fatal(refusal, spec):
            reason = noted(refusal.reason, "tokenizers 1.0.0 does not load it as it is.")
            yield Unwaivable(refusal.rule, refusal.where, reason)
        elif refusal.rule == "duplicate-id" and ids_vary():
            reason = f"{refusal.reason} With ignore_merges, tokenizers 1.0.0 varies its ids too."
            yield Unwaivable(refusal.rule, refusal.where, reason)
        else:
            yield refusal
    model = spec.model
    if isinstance(model, BPE):
        yield from _bpe(spec, model)
    elif isinstance(model, WordPiece) and not any(model.vocab):
        yield unsupported("/model/vocab", "a WordPiece model with no tokens")
    elif looks_up_blanks(spec):
        reason = (
            "with any_unicode, WordLevel and no pre-tokenizer, tokenizers 1.0.0 gives a blank text "
            "the token of the empty word, or the unknown one."
        )
        yield Tolerated("version-2-unsupported", "/piece_normalizer", reason)
    if len({token.id for token in spec.added}) < len(spec.added) - len(spec.aliases):
        reason = "two added tokens have one id, and tokenizers 1.0.0 drops one of them."
        yield Tolerated("version-2-unsupported", "/added_tokens", reason)


def _is_fatal(refusal: Refusal, spec: Spec) -> bool:
    model = spec.model
    if refusal.rule == "unk-not-in-vocab" and isinstance(model, BPE):
        is_idle = has_byte_level_model(spec) and not any(affixes_of(model))
        return not is_idle or bool(missing_symbols(model.vocab))
    return refusal.rule in ("saved-dropout", "merge-lacks-prefix")


def _loses_a_word(model: Model) -> bool:
    """1.0.0 looks up, by chance, just one of the words with an id. The others must merge to it."""
    if not (isinstance(model, BPE) and model.ignore_merges):
        return False
    owners = Counter(model.vocab.values())
    merging = BpeModel(
        replace(model, ignore_merges=False, dropout=None, unk_token=None), frozenset()
    )
    return any(
        [each.id for each in merging.tokens(token)] != [token_id]
        for token, token_id in model.vocab.items()
        if owners[token_id] > 1
    )


def _bpe(spec: Spec, model: BPE) -> Iterator[Refusal]:
    vocab, affixes = model.vocab, "".join(affixes_of(model))
    if len(affixes.encode()) > _MOST_AFFIX_BYTES:
        yield unsupported("/model", f"a prefix and suffix of more than {_MOST_AFFIX_BYTES} bytes")
    if model.byte_fallback and any(token in vocab for token in BYTE_TOKENS):
        for byte, token in enumerate(BYTE_TOKENS):
            if token not in vocab and (byte >= 0x80 or affixes or chr(byte) not in vocab):
                yield unsupported(
                    "/model/vocab",
                    f"byte_fallback without {token}",
                    appending("all the byte tokens"),
                )
                break
    yield from _strays(spec, model)


def _strays(spec: Spec, model: BPE) -> Iterator[Refusal]:
    """Of two tokens with the same bytes, 1.0.0 finds one by chance."""
    strays = found_strays(spec)
    rivalled = rivalled_spellings(model.vocab) if strays else set()
    keyed = cache(partial(ByteKeyedBpeModel, model, frozenset()))
    for token, twin in strays.items():
        is_token = token in model.vocab
        where = pointer("model", "vocab", token) if is_token else "/model"
        fault = f"{show(token)} in a byte-level vocabulary: it takes it for {show(twin)}"
        if is_token and twin in rivalled and _is_looked_up(twin, spec, model, keyed()):
            yield unsupported(where, f"{fault}, as it does another token, so ids may vary")
        else:
            yield Tolerated("version-2-unsupported", where, f"tokenizers 1.0.0 misreads {fault}.")


def _is_looked_up(twin: str, spec: Spec, model: BPE, keyed: ByteKeyedBpeModel) -> bool:
    """Whether it is one character, or a piece by itself. A piece of a longer text may raise."""
    prefix, suffix = (stray_tokens([affix]).get(affix, affix) for affix in affixes_of(model))
    if len(twin.removeprefix(prefix).removesuffix(suffix)) <= 1:
        return True
    with suppress(ValueError):
        keyed.tokens(twin)
        return False
    text = (from_alphabet(twin) or b"").decode(errors="ignore")
    pieces = [aligned(text)]
    for step in pre_tokenizers.steps(spec.pre_tokenizer).values() if text[1:] else ():
        pieces = pre_tokenize(step, pieces, growth_limit(len(twin)), True)
    return len(pieces) == 1
