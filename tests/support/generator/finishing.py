"""Random post-processors, truncation and padding. `known` lists (token, id) pairs to draw from."""

from tests.support.generator.steps import byte_level, coin, flags, kind


def _template(rng, known):
    special_tokens = {}
    for name in "S", "T":
        entries = rng.choices(known, k=rng.choice([1, 1, 1, 1, 2, 0]))
        tokens, ids = [token for token, _ in entries], [token_id for _, token_id in entries]
        special_tokens[name] = {"id": name, "ids": ids, "tokens": tokens}

    def layout(sequences):
        names = [*sequences, *rng.choices("ST", k=rng.randint(0, 3))]
        names += rng.choices(sequences, k=coin(rng, 0.05))
        rng.shuffle(names)
        return [
            {
                "Sequence" if name in "AB" else "SpecialToken": {
                    "id": name,
                    "type_id": rng.choice([0, int(name == "B"), rng.randint(0, 4)]),
                }
            }
            for name in names
        ]

    layouts = {"single": layout("A"), "pair": layout("AB")}
    return kind("TemplateProcessing", special_tokens=special_tokens, **layouts)


def _processor_step(rng, known):
    ends = {"sep": list(rng.choice(known)), "cls": list(rng.choice(known))}
    makers = [
        *[lambda: _template(rng, known)] * 3,
        *[lambda: byte_level(rng)] * 2,
        lambda: kind("BertProcessing", **ends),
        lambda: kind("RobertaProcessing", **ends, **flags(rng, "trim_offsets", "add_prefix_space")),
    ]
    return rng.choice(makers)()


def random_processor(rng, known, depth=0):
    if coin(rng, 0.8 if depth < 2 else 1):
        return _processor_step(rng, known)
    members = [random_processor(rng, known, depth + 1) for _ in range(rng.choice([0, 1, 1, 2, 2]))]
    return kind("Sequence", processors=[byte_level(rng)] * coin(rng) + members)


def random_truncation(rng):
    max_length = rng.choice([rng.randint(2, 8), rng.randint(6, 16), rng.randint(6, 16), 64])
    return {
        "max_length": max_length,
        "stride": rng.choice([0, 0, rng.randint(0, max_length // 3)]),
        "strategy": rng.choice(["LongestFirst"] * 4 + ["OnlyFirst", "OnlySecond"]),
        "direction": rng.choice(["Right", "Left"]),
    }


def random_padding(rng, known):
    token, token_id = rng.choice(known)
    return {
        "strategy": rng.choice(["BatchLongest", {"Fixed": rng.randint(0, 24)}]),
        "direction": rng.choice(["Right", "Left"]),
        "pad_to_multiple_of": rng.choice([None, None, 0, 1, 3, 8]),
        "pad_id": token_id,
        "pad_type_id": rng.randint(0, 2),
        "pad_token": rng.choice([token, "[PAD]"]),
    }
