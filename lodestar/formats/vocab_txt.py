"""vocab.txt: a token on each line, its id being the line's index."""

from collections.abc import Mapping

from lodestar._util.frozen import replace
from lodestar._util.printable import show
from lodestar.errors import Refusal
from lodestar.formats import piece_list
from lodestar.formats.interface import Input, Writing
from lodestar.formats.json_text import check_impostor
from lodestar.formats.recipe import Recipe, recipe_json
from lodestar.formats.refusals import Report, unfit
from lodestar.limits import Limits
from lodestar.patterns import plain_name
from lodestar.spec import Spec
from lodestar.spec.models import WordLevel, WordPiece
from lodestar.spec.spelling import decoder_for
from lodestar.spec.vocab import Vocab

_MODEL = {
    "type": "WordPiece",
    "unk_token": "[UNK]",
    "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 100,
}
_BERT_SPECIALS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_LOWERCASE = {"bertuncased": True, "bertcased": False}


def read(given: Input) -> Spec:
    """A WordPiece tokenizer, unless the recipe says WordLevel."""
    vocab = read_tokens(given.file.data, given.limits, given.report)
    size = max(vocab.values()) + 1
    recipe = _as_bert(piece_list.required(given.recipe, size, "bert-uncased"), vocab)
    spec = piece_list.frame(recipe, _MODEL, given.limits, "characters", ["WordLevel"])
    assert isinstance(spec.model, WordPiece | WordLevel)
    added = piece_list.added_tokens(spec, recipe, vocab)
    model = replace(
        spec.model, vocab=piece_list.with_added(Vocab.holding(vocab), added, given.bulk)
    )
    decoder = spec.decoder
    if decoder is None and isinstance(model, WordPiece) and recipe.model is None:
        decoder = decoder_for(prefix=model.continuing_subword_prefix, cleanup=True)
    return replace(spec, model=model, added_tokens=added, decoder=decoder)


def read_tokens(data: bytes, limits: Limits, report: Report) -> dict[str, int]:
    """Each line's token and its id."""
    # The first token may be such as <html>, but no token holds a space.
    if b" " in data[:256]:
        check_impostor(data)
    vocab: dict[str, int] = {}
    for at, token in enumerate(piece_list.lines_of(data, limits)):
        if "\r" in token:
            found = (
                f"line {at + 1} holds a carriage return, which only some tools take for its end."
            )
            report(Refusal("list-malformed", "", f"{found} If it is one, save the file with LF."))
        if not token:
            report(piece_list.doubtful_line(at + 1, "is blank, yet takes an id"))
        elif token in vocab:
            found = f"line {at + 1} repeats {show(token)}, whose id {vocab[token]} would be lost."
            report(Refusal("duplicate-key", "", f"{found} Rename the earlier one."))
        vocab[token] = at
    return vocab


def _as_bert(recipe: Recipe, vocab: Mapping[str, int]) -> Recipe:
    """`bert-uncased` and `bert-cased` stand for all of BERT's pipeline that is not stated."""
    name = recipe.pattern if recipe.pre_tokenizer is None else recipe.pre_tokenizer
    if not isinstance(name, str) or (lowercase := _LOWERCASE.get(plain_name(name))) is None:
        return recipe
    if absent := [token for token in ("[CLS]", "[SEP]") if token not in vocab]:
        raise piece_list.mismatch(f"{name} needs {absent[0]}, which is not in the list")
    normalizer = {"clean_text": True, "handle_chinese_chars": True, "lowercase": lowercase}
    ends = {"sep": ["[SEP]", vocab["[SEP]"]], "cls": ["[CLS]", vocab["[CLS]"]]}
    return replace(
        recipe,
        pattern=None if recipe.pattern == name else recipe.pattern,
        pre_tokenizer="bert",
        special_tokens=recipe.special_tokens or [text for text in _BERT_SPECIALS if text in vocab],
        normalizer=recipe.normalizer or {"type": "BertNormalizer", **normalizer},
        post_processor=recipe.post_processor or {"type": "BertProcessing", **ends},
    )


def write(spec: Spec, writing: Writing) -> tuple[bytes, bytes]:
    """The list and its recipe."""
    if not isinstance(spec.model, WordPiece | WordLevel):
        raise unfit(".txt", "/model", f"a {type(spec.model).__name__} model, only WordPiece")
    tokens = []
    for token_id in range(len(spec.model.vocab)):
        token = spec.model.vocab.token(token_id)
        if token is None:
            raise unfit(".txt", "/model/vocab", f"a gap in the ids, as at {token_id}")
        if not _fits_a_line(token, token_id):
            fault = "a line would lose its line break, trailing space or byte order mark"
            raise unfit(".txt", "/model/vocab", f"the token {show(token)} ({token_id}): {fault}")
        tokens.append(token)
    return "".join(f"{token}\n" for token in tokens).encode(), recipe_json(spec, len(tokens))


def _fits_a_line(token: str, token_id: int) -> bool:
    """The oracle's own reader trims white space from the end of each line."""
    is_whole = token != "" and (not token[-1].isspace() or "\x1c" <= token[-1] <= "\x1f")
    is_bom = token_id == 0 and token.startswith("\ufeff")
    return is_whole and not is_bom and "\n" not in token and "\r" not in token
