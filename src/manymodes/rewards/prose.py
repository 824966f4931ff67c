"""The words, characters and markup that surround answers of every kind."""

import re
import unicodedata

from manymodes.rewards.patterns import either, phrases

DOUBT = re.compile(r"\b(?:or|either|maybe|perhaps|possibly|alternatively|otherwise|could|might)\b", re.I)
DENIAL = re.compile(
    either(
        phrases(
            r"not, cannot, never, neither, incorrect, wrong, unlikely, impossible, except, fails?",
            r"rul\w+ out, eliminat\w+, exclude, reject\w*, discard, distractor",
            "(?:least|less) (?:likely|plausible|suitable|appropriate|accurate|fitting)",
            "(?:worst|weakest|poorest|false|tempting|misleading) (?:option|choice|answer|fit|one)",
            "no es, nicht, pas, não, не",
        ),
        r"n['’]t\b",
        "不是|不对|不正确|错误|排除|ではな|아니",
    )
)
INFERENCE = re.compile(
    phrases("so, therefore, thus, hence, then it, (?:that|this|which) leaves"), re.IGNORECASE
)
_PRAISE_WORDS = phrases("answer, correct, right, best, better choice, closest, choose, pick, select, go with")
PRAISE = re.compile(either(_PRAISE_WORDS, phrases("corresponds, matches"), "正确"), re.IGNORECASE)

_REASON = re.compile(r"(?i)\b(?:because|since|which|given|as(?! well)|so|not|rather|instead|while)\b|因为")
_SENTENCE_END = re.compile(r"[.!?\n](?:(?<=\n)|(?=\s))")
_MARKUP = re.compile(
    r"\\(?:(?:text(?:bf|it|rm)?|math(?:bf|rm|it)|mbox|boxed)\b|[()\[\],;! ]|(?=[$%]))|</?[a-z_]{2,12}>"
    r"|\*\*|__|\$|`|\{|\}"
)
_MARKUP_SIGNS = frozenset("\\<*_$`{}")
_UNSPACED = "\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af"  # Kana, Chinese characters and Hangul
_SCRIPT_CHANGE = re.compile(f"(?<=[{_UNSPACED}])(?=[!-~])|(?<=[!-~])(?=[{_UNSPACED}])")
_STYLED = re.compile("[\xa0\u2002-\u200a\u202f\u3000\uff01-\uff5e\u24b6-\u24e9\U0001d400-\U0001d7ff]+")
_EMOJI = re.compile("[\u200b-\u200f\ufe0f\u20e3\u2611\u2b50\u2700-\u27bf\U0001f300-\U0001faff]")
_SIGNS = str.maketrans("【】「」−–‒‐‑﹣➖", '[]""-------') | str.maketrans({"。": ". ", "❌": " is wrong "})


def fold_characters(text: str) -> str:
    """The text with ordinary signs, without emoji, and with word breaks where a script writes none."""
    if text.isascii() or not re.search("[\xa0\u2002-\u2013\u202f\u20e3\u2212\u24b6-\U0001faff]", text):
        return text
    text = re.sub("(?<![０-９])[，、]", ", ", text).translate(_SIGNS)
    # NFKC on the whole text would turn 2³ into 23.
    text = _STYLED.sub(lambda styled: unicodedata.normalize("NFKC", styled[0]), text)
    return _SCRIPT_CHANGE.sub(" ", _EMOJI.sub("", text))


def lower_in_place(text: str) -> str:
    """In lower case, with every character where it was. İ alone would grow."""
    return text.replace("İ", "I").lower()


def last_sentence(text: str) -> str:
    line = text.rpartition("\n")[2].rpartition(". ")[2]  # Most of the work, done without a pattern
    return _SENTENCE_END.split(line)[-1].lstrip()


def first_sentence(text: str) -> str:
    return text[: end.end()].rstrip("\n") if (end := _SENTENCE_END.search(text)) else text


def before_reason(text: str) -> str:
    """What is claimed, without the justification that follows it."""
    return _REASON.split(text, maxsplit=1)[0]


def plain(text: str) -> str:
    """The text without Markdown, tags and LaTeX wrappers."""
    return (text if _MARKUP_SIGNS.isdisjoint(text) else _MARKUP.sub("", text)).strip(" \t\r\n*_\"'“”‘’")
