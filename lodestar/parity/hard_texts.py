"""Texts that tokenizers are known to stumble on, whatever their vocabulary.

The committed frozen outputs hold these texts, so a change here means freezing them again.
"""

from collections.abc import Iterator

from lodestar.spec import AddedToken, Spec

_PROSE = (
    "",
    "a",
    "Hello world",
    "Hello, world!",
    "The keeper trimmed the lamp at dusk, and the ships steered by it until morning.",
    "“Is it far?” she asked — twice… «Non», he said; „nein“.",
    "NORTH by NorthWest, camelCaseName, snake_case_name, kebab-case-name",
    "antidisestablishmentarianism, pneumonoultramicroscopicsilicovolcanoconiosis",
    "def bearing(a, b):\n    if a >= b:\n\t\treturn {'x': [a ** 2, -b]}  # done\n\n\n",
    '<a href="https://example.org/a/b?c=1&d=%20#e">mail@example.org</a>',
    "C:\\charts\\north.txt /usr/bin/\n//\r\n$5 €6 £7 50% a+b=c ^_^ `x` |y| ~z",
    "x , y . it 's n't do not ! ? ' q ' ``r''",
    "!!! ??? ... ---- ==== **** ((())) ¿¡ 。、「」！？",
)
_SPACES = (
    *(" ", "  ", "\t", "\n", "\r", "\r\n", "\n\n", " \n", "\n ", "\t\t \n\n  \r\n"),
    *(" a", "  a", "a ", "a  ", " a ", "a  b", "a   b", "a\tb", "a\nb", "a\r\nb", "a \n b"),
    *("a\n\n\nb\n", ".\n\n", " .\r\n\r\n", "a \t b", "a\n    b\n        c", "1  2   !"),
    *(" " * length + "a" for length in (4, 7, 16, 17, 25, 33, 130)),
    *(f"a{space}b {space}{space} c{space}" for space in "\x0b\x0c\x1c\x85\xa0\u1680\u180e"),
    *(f"a{space}b {space}{space} c{space}" for space in "\u2003\u2028\u202f\u3000\u200b\ufeff"),
    *("▁", "▁a", " ▁a", "a▁b", "a ▁▁ b▁", "Ġa Ċ", "##a b##c", "a</w> b</w>c", "<0x41><0x0A>"),
)
_CONTRACTIONS = (
    "it's don't we're I've I'm he'll she'd",
    "IT'S DON'T WE'RE I'VE I'M HE'LL SHE'D",
    "'sea 'tis 'red 'very 'more 'llama 'deep 'Sea 'Tis 'Red 'Very 'More 'Llama 'Deep",
    "x'sea x'Sea x'Tis x'rEd x'VEry x'More x'lLama x'Deep",
    "it’s ''s ' s '",
    "it'ſ x'ſt x'ﬆ 'K",
)
_DIGITS = (
    "1 12 123 1234 12345 123456 1234567 12345678901234567890",
    "0000000 2024-02-29T23:59:59 3.14159 1,000,000 -1e-10 0xFF a1b22c333d4444",
    "² ½ Ⅷ ① 三 x²1 １２３４ ٠١٢٣٤ ०१२३४ 𝟘𝟙𝟚𝟛 \U00011de0",
)
_MARKS = (
    "Café naïve Ångström façade",
    "Cafe\u0301 nai\u0308ve A\u030angstro\u0308m",
    "\u0301",
    " \u0301a \xa0\u0301",
    "a\u0301\u0323 a\u0323\u0301 é\u0323 a\u0315\u0301 >\u0338 e\u20dd",
    "Z" + "\u0351\u036b\u0343\u0316" * 10,
    "ﬁ ﬃ Ａｂ ｶﾞ ㍿ ™ ﷺ Ω K Å \u32ff \U0001f23b",
    "ａ\u0301 ａ\u0301\u0301 ﬁ\u0301",
    "İstanbul ıI ΟΔΥΣΣΕΥΣ Σ ς Straße ẞ ǅ \ua7ce",
    "\u1112\u1161\u11ab 한\u11ab \u1112",
)
_EMOJI = (
    "😀",
    "a😀b 😀😀 🧭",
    "👩\u200d👩\u200d👧\u200d👦 👍🏽 🇳🇴🇯🇵🇳 1\ufe0f\u20e3 ❤\ufe0f ☺ 🫩",
    "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
)
_SCRIPTS = (
    "北极星在北方。我们看星星，也看海。",
    "日本語のテキスト、カタカナーとひらがな。",
    "북극성은 북쪽 하늘에 있다.",
    "Полярная звезда светит над морем. Її видно здалеку.",
    "Το άστρο δείχνει τον βορρά.",
    "النَّجْمُ فوق البحر ـ لا",
    "הַכּוֹכָב מעל הים",
    "ध्रुव तारा उत्तर में है। क्षत्रिय क़",
    "ශ්\u200dරී ලංකාවේ තරුව",
    "வடக்கு நட்சத்திரம் കപ്പല്\u200d নক্ষত্র",
    "ดาวเหนืออยู่ทางทิศเหนือ น้ำ",
    "Ngôi sao ở phương bắc, gwiazda świeci, yıldız",
    "ኮከብ ვარსკვლავი աստղ སྐར་མ ကြယ် ផ្កាយ ᏃᏈᏏ",
    "abc中文def한글123абвー〆々",
    "𐌰𐌱 𞤀𞤁 𠀀𪛖 \U0002b820 \U0002b920 \U00010d4a \U00010940 \U00011d00 \u2e43 \ua8fc",
)
_CONTROLS = (
    "\x00",
    "a\x00b",
    "\x01a b\x07\x08\x1b[31m\x7f\x80\x9f",
    "\ufeffa",
    "\ufffd a\ufffdb",
    "co\xadoperate a\u200cb\u200d \u202eabc\u202c \u2060 \u0600 1",
    "\ue000 \u0378 \ud7ff \ufffe\uffff \U00040000 \U000f0000 \U0010ffff",
)
_LONG = ("a" * 100, "a" * 101, "ab" * 150, "é" * 101, "=" * 300, "\n" * 70, "the " * 600)

HARD_TEXTS = (
    *_PROSE,
    *_SPACES,
    *_CONTRACTIONS,
    *_DIGITS,
    *_MARKS,
    *_EMOJI,
    *_SCRIPTS,
    *_CONTROLS,
    *_LONG,
)
HARD_PAIRS = (("Where is north?", "Under the star."), ("a", ""), ("", " b"), ("a " * 40, "b c"))

_POSITIONS = ("{0}", "{0}a", "a{0}", "a{0}b", "{0} a", "a {0}", "a  {0}  b", "\n{0}\n", "{0}{0}")
_NEIGHBOURS = (
    *("{0} {0}", " {0}", "{0} ", "_{0}1", "é{0}中", ".{0}.", "\xa0{0}\x85", "\u3000{0}\t"),
    *("{0}\u0338", "{0}\u0301", "{0}\xa0\u0301", "\u200b{0}\u200d", "\x0b{0}\x0b", "▁{0}▁"),
)


def added_token_texts(spec: Spec) -> Iterator[str]:
    """The first and last added token of each kind, among all sorts of neighbours."""
    kinds: dict[tuple[bool, ...], list[AddedToken]] = {}
    for token in spec.added:
        flags = (token.single_word, token.lstrip, token.rstrip, token.normalized, token.special)
        kinds.setdefault(flags, []).append(token)
    chosen = [token.content for kind in kinds.values() for token in (kind[0], kind[-1])]
    for content in dict.fromkeys(chosen):
        yield from around(content)
        yield from (content + gap + other for other in chosen for gap in ("", " "))


def around(content: str) -> Iterator[str]:
    """An added token at every position, and the near misses that a normalizer may turn into it."""
    yield from (shape.format(content) for shape in (*_POSITIONS, *_NEIGHBOURS))
    wide = "".join(chr(ord(char) + 0xFEE0) if "!" <= char <= "~" else char for char in content)
    yield from (content.swapcase(), wide, content[:-1], content[:-1] + content)
    yield from (content[0] + filler + content[1:] for filler in "\x01\u0301")
    yield from (
        content.replace(" ", "▁"),
        content.replace("▁", " "),
        content.replace(" ", "\u2000"),
    )
