"""The tokens that a transformers class puts around a text or a pair."""

from collections.abc import Callable

from lodestar.checkpoint.class_options import Options
from lodestar.spec import Spec
from lodestar.spec.processors import (
    Processor,
    RobertaProcessing,
    SequenceItem,
    SpecialItem,
    SpecialToken,
    TemplateProcessing,
)

Frame = Callable[[Spec, Options], Processor | None]

# In the order of their tokens, which follow <|startoftranscript|>.
_WHISPER_LANGUAGES = """
    english chinese german spanish russian korean french japanese portuguese turkish polish catalan
    dutch arabic swedish italian indonesian hindi finnish vietnamese hebrew ukrainian greek malay
    czech romanian danish hungarian tamil norwegian thai urdu croatian bulgarian lithuanian latin
    maori malayalam welsh slovak telugu persian latvian bengali serbian azerbaijani slovenian
    kannada estonian macedonian breton basque icelandic armenian nepali mongolian bosnian kazakh
    albanian swahili galician marathi punjabi sinhala khmer shona yoruba somali afrikaans occitan
    georgian belarusian tajik sindhi gujarati amharic yiddish lao uzbek faroese haitian_creole
    pashto turkmen nynorsk maltese sanskrit luxembourgish myanmar tibetan tagalog malagasy assamese
    tatar hawaiian lingala hausa bashkir javanese sundanese cantonese
"""


def template(single: str, pair: str) -> Frame:
    """A frame written as roles and the texts A and B, each with `:type id` unless that is 0."""

    def frame(spec: Spec, options: Options) -> Processor:
        roles = {word.partition(":")[0] for word in pair.split()} - {"A", "B"}
        return _template(single, pair, {role: _token(spec, options, role) for role in roles})

    return frame


def roberta_frame(first: str, last: str, trims: bool | None = None) -> Frame:
    """RoBERTa's frame, of these roles. Unless `trims` is given, the options say how it trims."""

    def frame(spec: Spec, options: Options) -> Processor:
        ends = _token(spec, options, last), _token(spec, options, first)
        if trims is not None:
            return RobertaProcessing(*ends, trims, add_prefix_space=False)
        flags = options.flag("trim_offsets", True), options.flag("add_prefix_space")
        return RobertaProcessing(*ends, *flags)

    return frame


def by_flags(spec: Spec, options: Options) -> Processor | None:
    """The frame of a class that has none of its own: `add_bos_token` and `add_eos_token`."""
    bos, eos = (
        role if options.flag(f"add_{role}_token") and options.role(role) else ""
        for role in ("bos", "eos")
    )
    if not (bos or eos):
        return spec.post_processor
    second = " ".join(f"{word}:1" for word in (bos, "B", eos) if word)
    return template(f"{bos} A {eos}", f"{bos} A {eos} {second}")(spec, options)


def language_frame(default: str, *, leads: bool) -> Frame:
    """The source language's token comes before the text or, if it never `leads`, after its end."""

    def frame(spec: Spec, options: Options) -> Processor:
        stated = options.get("src_lang").of_kind(str)
        if (token_id := _id_of(spec, language := stated.value or default)) is None:
            raise stated.refusal(f"the source language {language[:80]!r} is no token. Name one.")
        tokens = {"lang": (language, token_id), "eos": _token(spec, options, "eos")}
        order = "lang {} eos" if leads and not options.flag("legacy_behaviour") else "{} eos lang"
        return _template(order.format("A"), order.format("A B"), tokens)

    return frame


def whisper_frame(spec: Spec, options: Options) -> Processor:
    """The start of a transcript, its language and its task."""
    ids = dict(spec.model.vocab.items()) | {token.content: token.id for token in spec.added}
    prefix = ["<|startoftranscript|>"]
    if (language := options.get("language").of_kind(str)).value is not None:
        prefix.append(_language_token(language.value.lower(), ids))
    if (task := options.get("task").of_kind(str)).value is not None:
        prefix.append(f"<|{task.value}|>")
    if not options.flag("predict_timestamps"):
        prefix.append("<|notimestamps|>")
    if absent := [token for token in prefix if token not in ids]:
        reason = f"Whisper would begin a text with {absent[0][:80]!r}, which is no token."
        raise options.get("tokenizer_class").refusal(f"{reason} Check its language and task.")
    tokens = {str(at): (token, ids[token]) for at, token in enumerate(prefix)}
    start = " ".join(tokens)
    tokens["eos"] = _token(spec, options, "eos")
    return _template(f"{start} A eos", f"{start} A B:1 eos:1", tokens)


def _language_token(language: str, ids: dict[str, int]) -> str:
    names = [name.replace("_", " ") for name in _WHISPER_LANGUAGES.split()]
    if language not in names:
        return f"<|{language}|>"
    wanted = ids.get("<|startoftranscript|>", 0) + 1 + names.index(language)
    return next((token for token, at in ids.items() if at == wanted), language)


def _id_of(spec: Spec, text: str) -> int | None:
    return next((t.id for t in spec.added if t.content == text), spec.model.vocab.get(text))


def _token(spec: Spec, options: Options, role: str) -> tuple[str, int]:
    text = options.text(role)
    if (token_id := _id_of(spec, text)) is None:
        raise options.get(f"{role}_token").refusal(f"the {role} token {text[:80]!r} has no id.")
    return text, token_id


def _template(single: str, pair: str, tokens: dict[str, tuple[str, int]]) -> TemplateProcessing:
    def item(word: str) -> SequenceItem | SpecialItem:
        name, _, number = word.partition(":")
        if name in tokens:
            return SpecialItem(tokens[name][0], int(number or 0))
        return SequenceItem("A" if name == "A" else "B", int(number or 0))

    entries = (SpecialToken(t, t, (at,), (t,)) for t, at in sorted(set(tokens.values())))
    return TemplateProcessing(
        tuple(map(item, single.split())), tuple(map(item, pair.split())), tuple(entries)
    )
