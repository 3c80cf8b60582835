import pytest

from lodestar.spec import Spec
from lodestar.spec.models import Unigram
from tests.support.bpe_specs import assert_like_the_reference


@pytest.mark.parametrize("byte_fallback", [True, False])
def test_an_unknown_token_that_is_a_byte_piece_is_spelled_by_its_role(byte_fallback):
    model = Unigram(("<0x5D>", "<0x5B>", "a"), (0.0, 0.0, -1.0), 0, byte_fallback)
    assert_like_the_reference(Spec(model), "]", "a]]a[]a]xa<0x5D>a<0x5D>]", "]" * 3000)
