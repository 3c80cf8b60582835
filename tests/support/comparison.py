"""One random pipeline through the oracle, the reference and the kernel."""

from dataclasses import dataclass, field
from itertools import pairwise
from random import Random

import lodestar
from tests.support.live import FAILED, attempt, fields, oracle_for, ours
from tests.support.pipelines import ALLOW


@dataclass
class Outcome:
    refused: str | None = None
    engine: str | None = None
    calls: int = 0
    oracle_failures: int = 0
    differences: list[str] = field(default_factory=list)

    def check(self, what, expected, tokenizers, call):
        """Every tokenizer must give `expected`, or raise ValueError if that is FAILED."""
        self.calls += 1
        self.oracle_failures += expected is FAILED
        for name, tok in tokenizers.items():
            if (found := ours(call, tok)) != expected:
                self.differences.append(f"{name}: {what}: {_first_difference(expected, found)}")


def _first_difference(expected, found):
    if type(expected) is type(found) is dict:
        key = next(key for key in expected if expected[key] != found[key])
        return f"{key}: {_first_difference(expected[key], found[key])}"
    if type(expected) is type(found) is list and len(expected) == len(found):
        at = next(at for at in range(len(found)) if expected[at] != found[at])
        return f"[{at}] {_first_difference(expected[at], found[at])}"
    return f"expected {expected!a:.300}, found {found!a:.300}"


def compare(pipeline):
    """Load the pipeline three ways and put the same calls to each."""
    oracle = attempt(oracle_for, pipeline.document)
    try:
        tokenizers = {
            engine: lodestar.loads(pipeline.json, allow=ALLOW, engine=engine)
            for engine in ("reference", "auto")
        }
    except lodestar.Refusal as refusal:
        return Outcome(refused=refusal.rule)
    outcome = Outcome(engine=tokenizers["auto"].engine)
    if oracle is FAILED:
        outcome.differences.append("we load a file that the oracle rejects")
        return outcome
    rng = Random(pipeline.seed)
    _encodings(outcome, oracle, tokenizers, pipeline.texts, rng)
    oracle.no_truncation()
    oracle.no_padding()
    _flat(outcome, oracle, tokenizers, pipeline.texts, rng)
    _decoding(outcome, oracle, tokenizers, pipeline.texts, rng)
    plain = {name: tok.with_truncation(None) for name, tok in tokenizers.items()}
    _beyond_the_oracle(outcome, plain, pipeline, rng)
    return outcome


def _encodings(outcome, oracle, tokenizers, texts, rng):
    # A pair has an overflow for every two windows, so its texts are kept short.
    short = [text[:24] for text in texts]
    inputs = [(text, None, False) for text in texts]
    inputs += [(*rng.sample(short, 2), False) for _ in range(2)]
    inputs += [(rng.sample(short, 3), rng.choice([None, short[:2]]), True)]
    for text, pair, is_pretokenized in inputs:
        arguments = text, pair, is_pretokenized, rng.random() < 0.7

        def encode(tok, arguments=arguments):
            return fields(tok.encode(*arguments))

        outcome.check(f"encode{arguments!a}", attempt(encode, oracle), tokenizers, encode)
    batch = [short[1], (short[2], short[0]), short[3]]

    def encode_batch(tok):
        return [fields(encoding) for encoding in tok.encode_batch(batch)]

    outcome.check(
        f"encode_batch({batch!a})", attempt(encode_batch, oracle), tokenizers, encode_batch
    )


def _flat(outcome, oracle, tokenizers, texts, rng):
    special = rng.random() < 0.5

    def oracle_ids(text):
        return oracle.encode(text, add_special_tokens=special).ids

    def flat(tok, texts):
        ids, bounds = tok.encode_flat(texts, add_special_tokens=special, threads=1)
        return [ids[start:end].tolist() for start, end in pairwise(bounds)]

    expected = {text: attempt(oracle_ids, text) for text in texts}
    # Twice over, so that the second half comes from the piece cache.
    sound = [text for text in texts if expected[text] is not FAILED] * 2
    if sound:
        what = f"encode_flat({sound!a}, add_special_tokens={special})"
        outcome.check(what, [expected[t] for t in sound], tokenizers, lambda tok: flat(tok, sound))
    for text in [text for text in expected if expected[text] is FAILED][:1]:
        what = f"encode_flat([{text!a}], add_special_tokens={special})"
        outcome.check(what, FAILED, tokenizers, lambda tok, text=text: flat(tok, [text]))


def _decoding(outcome, oracle, tokenizers, texts, rng):
    known = sorted(set(oracle.get_vocab().values()))
    encoded = [attempt(lambda text: oracle.encode(text).ids, text) for text in texts[2:]]
    for ids in [*encoded, rng.choices(known, k=6), rng.choices(known[-4:], k=rng.randint(0, 3))]:
        if ids is FAILED:
            continue
        skip = rng.random() < 0.5

        def decode(tok, ids=ids, skip=skip):
            return tok.decode(ids, skip)

        outcome.check(f"decode({ids}, {skip})", attempt(decode, oracle), tokenizers, decode)

    def strings(tok):
        return [tok.id_to_token(token_id) for token_id in range(known[-1] + 2)]

    outcome.check("id_to_token", strings(oracle), tokenizers, strings)


def _beyond_the_oracle(outcome, tokenizers, pipeline, rng):
    """`special_as_text` and seeded dropout have no oracle: there the reference is the judge."""
    texts, probability = pipeline.texts[-2:], rng.choice([0.1, 0.5, 0.9, 1.0])

    def as_text(tok):
        return [fields(tok.encode(text, special_as_text=True)) for text in texts]

    def dropped(tok):
        tok = tok.with_dropout(probability, seed=pipeline.seed)
        return [fields(tok.encode(text)) for text in texts]

    calls = {"special_as_text": as_text}
    if pipeline.document["model"]["type"] == "BPE":
        calls[f"with_dropout({probability})"] = dropped
    name = rng.choice(sorted(calls))
    expected = ours(calls[name], tokenizers["reference"])
    outcome.check(f"{name} on {texts!a}", expected, {"auto": tokenizers["auto"]}, calls[name])
