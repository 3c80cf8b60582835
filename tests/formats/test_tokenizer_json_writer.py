import json
import random

import pytest
import tokenizers

import lodestar
from lodestar.loading import from_spec
from lodestar.spec import Spec
from lodestar.spec.models import Unigram
from tests.support.shapes import SHAPE_PATHS


def oracle_scores(text):
    written = json.loads(tokenizers.Tokenizer.from_str(text).to_str())
    return tuple(score for _, score in written["model"]["vocab"])


@pytest.mark.parametrize("pretty", [False, True])
@pytest.mark.parametrize("path", SHAPE_PATHS, ids=lambda path: path.stem)
def test_what_is_written_is_the_same_tokenizer_to_both_readers(path, pretty):
    tokenizer = lodestar.load(path)
    text = tokenizer.to_str(pretty)
    assert lodestar.loads(text).spec == tokenizer.spec
    original = tokenizers.Tokenizer.from_file(str(path))
    assert tokenizers.Tokenizer.from_str(text).to_str() == original.to_str()


def test_scores_are_read_as_the_oracle_reads_them_and_written_back_to_the_bit():
    rng = random.Random(0)
    literals = [repr(-rng.uniform(1, 20)) for _ in range(2000)]
    for _ in range(2000):
        whole, fraction = (rng.randrange(10 ** rng.randint(1, 24)) for _ in range(2))
        literals.append(
            f"{whole}{rng.choice(['', f'.{fraction}'])}{rng.choice(['', 'e-9', 'E+30'])}"
        )
    entries = ",".join(f'["{at}",{literal}]' for at, literal in enumerate(literals))
    text = f'{{"model":{{"type":"Unigram","unk_id":0,"vocab":[{entries}]}}}}'
    tokenizer = lodestar.loads(text)
    scores = tokenizer.spec.model.scores
    assert scores == oracle_scores(text) == oracle_scores(tokenizer.to_str())
    assert scores != tuple(map(float, literals))


def test_scores_made_in_code_become_ones_that_a_file_can_hold():
    rng = random.Random(0)
    scores = tuple(-rng.uniform(0, 20) for _ in range(3000))
    tokenizer = from_spec(Spec(Unigram(tuple(map(str, range(3000))), scores, 0)))
    assert tokenizer.spec.model.scores == oracle_scores(tokenizer.to_str())
    assert tokenizer.spec.model.scores == pytest.approx(scores, rel=1e-15)
