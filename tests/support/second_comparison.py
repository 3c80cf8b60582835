"""One random pipeline in version 2.0, through tokenizers 1.0.0, the reference and the kernel."""

import json
from random import Random

import lodestar
from lodestar import rules
from lodestar.formats.refusals import is_waivable
from lodestar.formats.tokenizer_json.migration import drifts, in_version
from lodestar.formats.tokenizer_json.writer import to_json
from tests.support.comparison import Outcome
from tests.support.live import FAILED, attempt, fields, oracle_for, ours
from tests.support.pipelines import ALLOW
from tests.support.second_oracle import Rejected, SecondOracle


def marked_2(value, syntax="oniguruma"):
    """A document of version 1.0 with the least that makes it one of 2.0: its old spellings stay."""
    if isinstance(value, list):
        return [marked_2(each, syntax) for each in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("Regex"), str):
        return {"Regex": {"pattern": value["Regex"], "syntax": syntax}}
    marked = {key: marked_2(each, syntax) for key, each in value.items()}
    return marked | {"version": "2.0"} if isinstance(value.get("model"), dict) else marked


def second(call, *arguments):
    """What a call into the second oracle gives, or FAILED."""
    try:
        return call(*arguments)
    except Rejected:
        return FAILED


def random_document(pipeline, rng):
    """In old spellings, or as the oracle saves it, and then perhaps with what only 2.0 has."""
    document = marked_2(pipeline.document, rng.choice(["oniguruma", "fancy_regex"]))
    if rng.random() < 0.3 or (saved := second(SecondOracle(document).saved)) is FAILED:
        return document
    document = json.loads(saved)
    if rng.random() < 0.3:
        document["piece_normalizer"] = rng.choice(
            [{"type": "PrefixSpace"}, *[random_marking(rng)] * 3]
        )
    if document["model"]["type"] == "WordPiece" and rng.random() < 0.3:
        document["model"]["max_input_chars_per_word"] = None
    return document


def random_marking(rng):
    return {
        "type": "Metaspace",
        "replacement": rng.choice("▁▁▁ a"),
        "prepend": rng.choice(["always", "first", "first", "never"]),
        "whitespace_match": rng.choice(["only_space", "any_unicode"]),
    }


def compare_second(pipeline):
    """Load the pipeline's form in version 2.0 three ways, and put the same calls to each."""
    rng = Random(pipeline.seed)
    text = json.dumps(random_document(pipeline, rng), ensure_ascii=False)
    try:
        tokenizers = {e: lodestar.loads(text, allow=ALLOW, engine=e) for e in ("reference", "auto")}
    except lodestar.Refusal as refusal:
        return Outcome(refused=refusal.rule)
    outcome, oracle = Outcome(engine=tokenizers["auto"].engine), SecondOracle(text)
    if (size := second(oracle.get_vocab_size)) is FAILED:
        outcome.differences.append("we load a file that the oracle rejects")
        return outcome
    outcome.check("get_vocab_size", size, tokenizers, lambda tok: tok.get_vocab_size())
    _encodings(outcome, oracle, tokenizers, pipeline.texts, rng)
    _decoding(outcome, oracle, tokenizers, rng)
    _saving(outcome, oracle, tokenizers["auto"], pipeline.texts)
    _moving(outcome, tokenizers["auto"].spec, oracle.ids(pipeline.texts), pipeline.texts)
    _upgrading(outcome, pipeline)
    return outcome


def _encodings(outcome, oracle, tokenizers, texts, rng):
    short = [text[:24] for text in texts]
    for batch in [*([text] for text in texts), [tuple(short[:2])], [short[3], tuple(short[1:3])]]:
        special = rng.random() < 0.7

        def encode(tok, batch=batch, special=special):
            found = tok.encode_batch(batch, add_special_tokens=special)
            return [(each.ids, each.type_ids, each.attention_mask) for each in found]

        def every_field(tok, batch=batch):
            return list(map(fields, tok.encode_batch(batch)))

        expected = second(oracle.encode, batch, special)
        outcome.check(f"encode_batch({batch!a}, {special})", expected, tokenizers, encode)
        # Offsets, word ids and overflow have no oracle here, so the reference is the judge.
        expected = ours(every_field, tokenizers["reference"])
        outcome.check(f"the fields of {batch!a}", expected, tokenizers, every_field)


def _decoding(outcome, oracle, tokenizers, rng):
    known = sorted(set(tokenizers["auto"].get_vocab().values()))
    for ids in (rng.choices(known, k=8), rng.choices(known[-4:], k=3), known):
        skip = rng.random() < 0.5

        def decode(tok, ids=ids, skip=skip):
            return tok.decode(ids, skip)

        outcome.check(
            f"decode({ids}, {skip})", second(oracle.decode, ids, skip), tokenizers, decode
        )


def _saving(outcome, oracle, tokenizer, texts):
    copy = SecondOracle(tokenizer.to_str())
    if second(copy.ids, texts) != oracle.ids(texts):
        outcome.differences.append("the oracle gives our saved copy other ids")
    if lodestar.loads(tokenizer.to_str(), allow=ALLOW).spec != tokenizer.spec:
        outcome.differences.append("our saved copy loads as another spec")


def _first_ids(text, texts):
    oracle = oracle_for(json.loads(text))
    oracle.no_truncation()
    oracle.no_padding()
    found = (attempt(lambda each: oracle.encode(each).ids, each) for each in texts)
    return [None if ids is FAILED else ids for ids in found]


def _moving(outcome, spec, expected, texts):
    """With no drift, the other version's oracle must give our copy the same ids."""
    try:
        moved = in_version(spec, "1.0" if spec.version == "2.0" else "2.0")
    except lodestar.Refusal:
        return
    if any(drifts(spec, moved)) or not all(map(is_waivable, rules.violations(moved))):
        return
    text = to_json(moved)
    found = (
        second(SecondOracle(text).ids, texts) if spec.version == "1.0" else _first_ids(text, texts)
    )
    if found != expected:
        outcome.differences.append(f"with no drift, version {moved.version} gives other ids")


def _upgrading(outcome, pipeline):
    try:
        spec = lodestar.loads(pipeline.json, allow=ALLOW, engine="reference").spec
    except lodestar.Refusal:
        return
    _moving(outcome, spec, _first_ids(pipeline.json, pipeline.texts), pipeline.texts)
