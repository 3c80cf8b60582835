"""A spec's decoders as one table from id to bytes, where their chain allows it.

It does if it is made of literal replacements, then at most one of ByteLevel, ByteFallback,
Metaspace and WordPiece, then Fuse and a Strip of the start. That covers published checkpoints.
"""

from lodestar.native import _kernel
from lodestar.native.models import vocabulary
from lodestar.reference.added import decoded_strings, special_ids
from lodestar.reference.decoders import CLEANUP
from lodestar.spec import Spec
from lodestar.spec.decoders import ByteFallback, Fuse, Step, Strip, WordPiece, steps
from lodestar.spec.steps import ByteLevel, Metaspace, Pattern, Replace

# The table holds every token's result, so a replacement must not multiply tokens.
_MOST_REPLACEMENTS = 4


def compile_decoder(spec: Spec) -> _kernel.Decoder | None:
    """The kernel's decoder for a checked spec that `fits`; None if the chain has another shape."""
    chain = list(steps(spec.decoder).values())
    stripped, strip_count = "", 0
    match chain:
        case [*rest, Fuse(), Strip(content, start, 0)]:
            chain, stripped, strip_count = rest, content, min(start, 2**32)
        case [*rest, Fuse()]:
            chain = rest
    byte_level = bool(chain) and isinstance(chain[-1], ByteLevel)
    byte_fallback = bool(chain) and isinstance(chain[-1], ByteFallback)
    if byte_level and strip_count:
        return None  # Strip would have to see U+FFFD in place of invalid bytes.
    if spec.decoder is None:
        rules = _rule([]), _kernel.TokenRule(None, True, [])
    elif found := _token_rules(chain[:-1] if byte_level or byte_fallback else chain):
        rules = found
    else:
        return None
    return _kernel.Decoder(
        vocabulary(spec.model),
        decoded_strings(spec),
        list(special_ids(spec)),
        *rules,
        byte_level,
        byte_fallback,
        stripped,
        strip_count,
    )


def _token_rules(chain: list[Step]) -> tuple[_kernel.TokenRule, _kernel.TokenRule] | None:
    """What the steps do to the first token, and to each later one."""
    if len(chain) == 1 and isinstance(chain[0], WordPiece):
        cleanup = list(CLEANUP) if chain[0].cleanup else []
        return _rule(cleanup), _kernel.TokenRule(chain[0].prefix, False, cleanup)
    first, later = [], []
    for step in chain:
        match step:
            case Replace(Pattern(old, False), new) if old and len(new) <= len(old):
                first.append((old, new))
                later.append((old, new))
            case Metaspace(replacement, scheme):
                first.append((replacement, " " if scheme == "never" else ""))
                later.append((replacement, " "))
            case _:
                return None
    return (_rule(first), _rule(later)) if len(later) <= _MOST_REPLACEMENTS else None


def _rule(replacements: list[tuple[str, str]]) -> _kernel.TokenRule:
    return _kernel.TokenRule(None, False, replacements)
