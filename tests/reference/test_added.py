import json
from itertools import product

import pytest

import lodestar
from tests.support.live import around, fields, oracle_for
from tests.support.pipelines import ALLOW

OFF = dict.fromkeys(["single_word", "lstrip", "rstrip", "special"], False)


def behaviour(tok):
    return fields(tok.encode("X.x.b.B")), tok.id_to_token(2), tok.decode([2])


@pytest.mark.parametrize("engine", ["reference", "auto"])
@pytest.mark.parametrize(("known", "count"), [("b", 3), ("B", 2)])
def test_entries_that_repeat_a_content_or_share_an_id(engine, known, count):
    # The gap in the ids gives X the id of the known token.
    model = {"type": "WordLevel", "vocab": {"?": 0, known: 2}, "unk_token": "?"}
    entries = [
        {"id": 2, "content": content, "normalized": normalized, **OFF}
        for content in ("X", known)
        for normalized in (True, False)
    ]
    for added in product(entries, repeat=count):
        document = around(model, added_tokens=added, normalizer={"type": "Lowercase"})
        tok = lodestar.loads(json.dumps(document), allow=ALLOW, engine=engine)
        assert behaviour(tok) == behaviour(oracle_for(document)), added
