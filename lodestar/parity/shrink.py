"""Cutting texts down to the least that still shows a difference."""

from collections.abc import Callable, Iterator, Sequence

from lodestar.parity.cases import Case

_MOST_ROUNDS = 60
_ALL_SUBSTRINGS_UP_TO = 16
_ALL_DELETIONS_UP_TO = 512
_MOST_LINES = 200


def shrink(cases: Sequence[Case], differ: Callable[[list[Case]], list[bool]]) -> list[Case]:
    """Shorter cases that `differ` still holds for; from a short one no character can be removed.

    All candidates of a round go to `differ` at once, since it may have to start a program.
    """
    done: list[Case] = []
    active = list(dict.fromkeys(cases))
    for _ in range(_MOST_ROUNDS):
        if not active:
            break
        options = {
            case: [case._replace(text=text) for text in sorted(set(_cuts(case.text)), key=_order)]
            for case in active
        }
        asked = list(dict.fromkeys(option for listed in options.values() for option in listed))
        verdicts = dict(zip(asked, differ(asked) if asked else [], strict=True))
        best = {case: next(filter(verdicts.get, options[case]), None) for case in active}
        done += [case for case in active if best[case] is None]
        active = [case for case in dict.fromkeys(best.values()) if case and case not in done]
    return sorted(
        {*done, *active}, key=lambda case: (_order(case.text), not case.add_special_tokens)
    )


def _order(text: str) -> tuple[int, str]:
    return len(text), text


def _cuts(text: str) -> Iterator[str]:
    size = len(text)
    if not size:
        return
    yield ""
    if size <= _ALL_SUBSTRINGS_UP_TO:
        spans = ((start, end) for end in range(size + 1) for start in range(end))
        yield from (text[start:end] for start, end in spans if end - start < size)
    if "\n" in text:
        yield from text.split("\n")[:_MOST_LINES]
    for halvings in range(1, size.bit_length()):
        step = size >> halvings
        yield from (text[step:], text[:-step])
        if halvings <= 4:
            for start in range(0, size, step):
                yield from (text[start : start + step], text[:start] + text[start + step :])
    if size <= _ALL_DELETIONS_UP_TO:
        yield from (text[:at] + text[at + 1 :] for at in range(size))
