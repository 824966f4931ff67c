"""How an answer is announced in languages other than English. The patterns are for lower-case text."""

import re

from manymodes.rewards.patterns import either, phrases

_ANSWER = (
    *("respuesta", "resposta", "réponse", "antwort", "risposta", "antwoord", "lösung", "odpowiedź"),
    *("ответ", "відповідь", "cevap", "đáp án", "đáp số", "câu trả lời", "jawaban"),
    *("答", "正解", "正确选项", "正确的选项", "답", "उत्तर", "जवाब", "উত্তর"),
    *("الجواب", "الإجابة", "الاجابة", "پاسخ", "คำตอบ"),
)
# These announce an answer only when they are called correct.
_OPTION = (
    *("alternativa corr", "opción corr", "opção corr", "phương án đúng", "lựa chọn đúng"),
    *("सही विकल्प", "الخيار الصحيح"),
)
_ENDING = "(?:案|え|nya|ec?t[ao])?"
_CORRECT = either(
    *("finale?", "corr?ec?t+[ae]", "certa", "đúng(?: nhất)?", "chính xác", "cuối cùng"),
    *("(?:yang )?(?:paling )?(?:benar|tepat)", "akhir", "الصحيحة?", "النهائية?"),
)
_COLON = r"[* ]{0,3}(?P<label>[:\]]|— )"
_IS = either(
    r" é a(?= \(?[a-j]\b)",  # Portuguese puts an article before the letter.
    " " + phrases("es, é, est, ist, lautet, è, is, adalah, là, هي, هو") + ":?",
    " है:?(?= ?[^\\s।.])",
    r"(?= [^\n।]{1,40} (?<!नहीं )(?<!गलत )(?:है|होगा))",  # Hindi puts the verb last.
    "应?该?[是為为选は은]:?",
)
_CHOOSE = ("选", "chọn")
_THEREFORE = either("故", "综上", "综上所述", "因此", "所以", "应", "应该", "本题", "我", "vậy", "ta", "nên")

_ANNOUNCEMENT = re.compile(
    either(
        either(*_ANSWER, *_OPTION, r"ans(?<!\wans)") + f"{_ENDING}(?: {_CORRECT})?" + either(_COLON, _IS),
        rf"(?<!不)(?:^|{_THEREFORE})[, ]{{0,3}}{either(*_CHOOSE)}择?(?: đáp án)?(?= ?\(?[a-z]\b)",
    ),
    re.MULTILINE,
)
_ASCII_WORDS = [word for word in (*_ANSWER, *_OPTION, "ans:", "ans*", "ans ", "ans]") if word.isascii()]


def translated_announcements(lowered: str, start: int) -> list[re.Match[str]]:
    # Most replies are English, and looking for words is many times faster than trying the pattern.
    rest = lowered[start:]
    if rest.isascii() and not any(map(rest.__contains__, _ASCII_WORDS)):
        return []
    return list(_ANNOUNCEMENT.finditer(lowered, start))
