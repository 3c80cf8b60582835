"""What every tokenizer that loads must then be able to do."""

from contextlib import suppress

import lodestar
from lodestar._util.joined import JoinedTexts
from lodestar.tokenizer.tokenizer import pipeline_of
from tests.support.live import fields

TEXTS = ["", "ab the  Cat's\r\n12 <s>[MASK]", " e\u0301ﬁ中😀\0\u200d▁"]
MOST_PADDING = 2000


def outcome(call, *arguments):
    """A call's result, or that it raised the ValueError that is allowed at encode."""
    try:
        return call(*arguments)
    except UnicodeError:
        raise
    except ValueError:
        return ValueError


def refused(refusal):
    """A refusal's rule, once its message is known to be safe to print."""
    assert str(refusal).isprintable(), ascii(str(refusal))
    return refusal.rule


def printable(report):
    """A report's text, once it is known to be safe to print."""
    text = str(report)
    assert text.replace("\n", "").isprintable(), ascii(text)
    return text


def use(tok):
    """Encode and decode on both engines, which must agree, and read back what is saved."""
    padding = tok.spec.padding
    if padding and max(padding.length or 0, padding.pad_to_multiple_of or 0) > MOST_PADDING:
        tok = tok.with_padding(None)
    if getattr(tok.spec.model, "dropout", None):
        tok = tok.with_dropout(None)
    reference = lodestar.Tokenizer(tok.spec, engine="reference")
    for text in TEXTS:
        found, expected = outcome(_round, tok, text), outcome(_round, reference, text)
        assert found == expected, f"{text!a}: the kernel gives {found!a}, not {expected!a}"
    outcome(lambda: fields(tok.encode("ab", "a")))
    with suppress(lodestar.Refusal):
        tok.to_str().encode()
    return tok.engine


def _round(tok, text):
    ids = tok.encode_flat([text])[0].tolist()
    tok.stream().step(ids)
    halves = JoinedTexts.of([text[: len(text) // 2].encode(), text[len(text) // 2 :].encode()])
    block = pipeline_of(tok, True, False).flat_block(halves, [], False)[0].tolist()
    return fields(tok.encode(text)), ids, block, tok.decode(ids, False, skip_unknown=True)
