"""Whether the number on a page is under a threshold, however the page writes it."""

import contextlib
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise

from routines.sources.errors import SourceError
from routines.sources.text import one_line

MAX_CHARACTERS = 200_000
SOLD_OUT = "[sold out]"
"""Stands for the price of what the shop marks so."""
_NUMBER = re.compile(
    r"(?P<digits>\d{1,3}(?:[ '’]\d{3}){1,8}(?:[.,]\d{1,12})?(?!\d)|\d{1,20}(?:[.,]\d{1,12}){0,8}"
    r"|(?<![\w.])\.\d{1,12})"
    # Cents that are set apart: raised, in a tag of their own, or after the euro sign.
    r"(?:(?P<mark>[.,]?\s?\^ ?[.,€]? ?| ?[.,] | [.,]| ?€ ?\^ ?| ?€ ?|:| )(?P<cents>\d\d)(?![\d%]|[.,]\d))?"
    r"(?P<scale>[kKM]\b|bn\b| ?(?:[万萬만億亿억]|(?i:million|billion|lakh|crore)\b|Mio\b\.?))?"
)
_BEFORE = re.compile(
    r"(?P<minus>(?<![\w-])[-−])?(?P<word>[^\s\d()\[\]:\"^~−-]{0,8})[ ^]{0,2}(?P<sign>[-−])?$"
)
_AFTER = re.compile(r"(?:[.,:][-–—]{1,2})?[ ^]{0,2}(?P<word>[^\s\d()\[\]/,;*\"~^]{0,8})(?P<more> ?\d)?")
# 720p and 1080p are screens, so pence have two digits, or a decimal as at a filling station.
_SMALL_CHANGE = re.compile(
    r"(?<![\w.,$£€^])(?:(?P<cents>\d{1,3}(?:\.\d)?) ?(?:¢|cents?\b)"
    r"|(?P<pence>\d\d?|\d{1,3}\.\d\d?)(?:p| pence)\b(?!\.m))"
)
_MYRIADS = re.compile(r"(?<![\d.,])(\d{1,4})[万萬만] ?(\d,\d{3}|\d{1,4})(?= ?[円元원])")  # 3万9800円
_OTHER_CURRENCIES = {"元", "r", "s/", "euro", "euros", "dollars", "د.إ"}  # which price-parser doesn't know
_ALSO_WORDS = {"ALL", "TOP", "TRY", "CUP", "PEN"}  # codes of currencies that headings have too
_POWERS = {
    3: ("k",),
    4: ("万", "萬", "만"),
    5: ("lakh",),
    6: ("m", "million", "mio"),
    7: ("crore",),
    8: ("億", "亿", "억"),
    9: ("bn", "billion"),
}
_THOUSANDTHS = {"BHD", "BD", "JOD", "JD", "KWD", "KD", "LYD", "OMR", "TND", "DT"}
_NARROW = "Name the one number with `select`."
_LOOK = "Look at the page. If it has the number, name it with `select`; if it is sold out, just wait."
_FREE_DELIVERY = re.compile(
    r"\bfree (?:shipping|delivery)[^\n\d]{0,30}?\b(?:over|above)\b\D{0,5}[\d.,]+", re.IGNORECASE
)
_LIST_PRICE = r"msrp|rrp|uvp|(?:list|retail|regular|typical|original) price|reg"
_FORMER = rf"{_LIST_PRICE}|was|statt|originally|compare at|(?:you )?save"
_SIGN = r"[\W_]{0,9}(?:[a-z]{1,3}\b\W{0,4})?"  # of a currency, with the punctuation around it
_IS_FORMER = re.compile(rf"\b(?:{_FORMER})\b{_SIGN}$", re.IGNORECASE)
_OF_EITHER = re.compile(rf"\b(?:{_LIST_PRICE})\b(?!\s?:)", re.IGNORECASE)
_BETWEEN_PRICES = re.compile(
    rf"{_SIGN}(?:(?:{_FORMER}|now|only|our|your|sale|special|price|jetzt|nur)\W{{0,4}}){{0,3}}{_SIGN}",
    re.IGNORECASE,
)
_AMOUNT = r"\d[\d.,]{0,15}"
_RANGE = re.compile(
    rf"([$£€¥] ?{_AMOUNT}) [-–—] ([$£€¥] ?{_AMOUNT})|(?<![\d.,])({_AMOUNT}\s?€) [-–—] ({_AMOUNT}\s?€)"
)
NOT_ON_SALE = re.compile(
    r"\b(?:sold out|out of stock|unavailable|not available|no longer available|discontinued|coming soon"
    r"|not in stock|back soon|waitlist|has sold|slutsåld|udsolgt|utsolgt|niedostępny"
    r"|when (?:it.{1,3} )?(?:back in stock|available)|ausverkauft|nicht (?:mehr )?(?:lieferbar|verfügbar)"
    r"|agotado|no disponible|esgotado|rupture de stock|épuisé|indisponible|esaurito|uitverkocht)\b|売り切れ",
    re.IGNORECASE,
)


def is_below(text: str, threshold: Decimal, before: str = "") -> bool:
    """Say whether the page's number is under the threshold, or raise where its numbers disagree."""
    if text == SOLD_OUT:
        return False
    verdicts = {value < threshold for value in _values(text, threshold, before)}
    if len(verdicts) > 1:
        several = _numbers(text)[1:]
        fix = _NARROW if several else "Set `below` nearer to the number, which shows how it is meant."
        raise SourceError(f'"{one_line(text, 80)}" can be read as under {threshold} or over it.', fix)
    return True in verdicts


def has_doubled(text: str, before: str, threshold: Decimal) -> bool:
    """Say whether a price is now over twice what it was, so that the earlier one may have been another's."""
    if not (_has_money(text) and _has_money(before)):
        return False
    with contextlib.suppress(SourceError, ValueError):  # an earlier release read it in another way
        return min(_values(text, threshold, "")) > 2 * max(_values(before, threshold, "")) > 0
    return False


def is_lowest(text: str, price: Decimal) -> bool:
    """Say whether this is the lowest price in a text."""
    with contextlib.suppress(SourceError):
        return min(_values(text, price, ""), default=None) == price
    return False


def _values(text: str, threshold: Decimal, before: str) -> list[Decimal]:
    """Return every way in which the page's number can be read.

    Prices come before other numbers, in the first currency named. Struck-out and former prices don't count,
    nor does a price of zero, which is how shops show that there is none. No other number stands in for a
    price that has gone: one that the page had `before`, or that it says is not on sale.
    """
    if len(text) > MAX_CHARACTERS:
        raise SourceError(f"it has more than {MAX_CHARACTERS:,} characters to find a number in.", _NARROW)
    found = _numbers(text)
    if not found:
        raise SourceError(f'there is no number in "{one_line(text, 80)}".', _LOOK)
    first = _first_currency(found)
    numbers = [number for number, currency in found if currency == first]
    if first or all(re.fullmatch("0[.,]00", number["digits"]) for number in numbers):
        amounts = {each: max(_readings(each, first, threshold)) for each in numbers}
        numbers = _without_former({each: amount for each, amount in amounts.items() if amount})
    has_price = (first and numbers) or _NUMBER.fullmatch(text.strip())
    if not has_price and (NOT_ON_SALE.search(text) or (not first and _had_price(before))):
        raise SourceError(f'there is no price in "{one_line(text, 80)}".', _LOOK)
    return [value for number in numbers for value in _readings(number, first, threshold)]


def _first_currency(found: list[tuple[re.Match[str], str | None]]) -> str | None:
    named = [(not number["digits"].strip("0.,"), name in _ALSO_WORDS, name) for number, name in found if name]
    return min(named, key=lambda each: each[:2])[2] if named else None  # an empty cart's comes last


def currency_of(text: str) -> str:
    """Return the sign, word or code of the currency in which a text's price is read, if it has one."""
    found = _numbers(text[:MAX_CHARACTERS])
    first = _first_currency(found)
    after = (_AFTER.match(number.string, number.end()) for number, currency in found if currency == first)
    codes = (each["word"] for each in after if each and re.fullmatch("[A-Z]{3}", each["word"]))
    return next((code for code in codes if code not in _ALSO_WORDS and _named(code)), first or "")  # $5 CAD


def from_the_lowest(text: str) -> str:
    """Write a range of prices, "$35 – $60", as "from $35"."""
    from price_parser import parse_price

    def lowest(found: re.Match[str]) -> str:
        low, high = (parse_price(each).amount or 0 for each in found.groups() if each)
        return f"from {found[1] or found[3]}" if low < high and not _is_called_former(found) else found[0]

    return _RANGE.sub(lowest, text)


def _is_called_former(amount: re.Match[str]) -> bool:
    """Say whether a word such as "was" or "save" comes right before an amount."""
    return bool(_IS_FORMER.search(amount.string, max(amount.start() - 30, 0), amount.start()))


def _without_former(prices: dict[re.Match[str], Decimal]) -> list[re.Match[str]]:
    """Leave out a price such as "Was $80" that stands right beside another. Alone, it may be the price."""
    former = set()
    for pair in pairwise(prices):
        text, between = pair[0].string, (pair[0].end(), pair[1].start())
        if not _BETWEEN_PRICES.fullmatch(text, *between):
            continue
        if _OF_EITHER.search(text, *between):  # "$80 MSRP $35" and "$35 MSRP $80" are both written
            former.add(max(pair, key=prices.__getitem__))
        else:
            former.update(filter(_is_called_former, pair))
    return [each for each in prices if each not in former] or list(prices)


def is_sold_out(text: str) -> bool:
    """Say whether a page says that something is not on sale before it names any price."""
    said = NOT_ON_SALE.search(text, 0, MAX_CHARACTERS)
    return said is not None and not _has_money(text[: said.start()])


def _has_money(text: str) -> bool:
    return any(currency and number["digits"].strip("0.,") for number, currency in _numbers(text))


def _numbers(text: str) -> list[tuple[re.Match[str], str | None]]:
    """Return each number that counts, with its currency."""
    text = _FREE_DELIVERY.sub(" ; ", text)
    plain = re.sub(r"~~.*?~~", " ; ", text, flags=re.DOTALL).replace("\u066b", ".").replace("\u066c", ",")
    plain = re.sub(r"[\u200e\u200f\u061c]", "", unicodedata.normalize("NFKC", _raised(plain)))
    plain = re.sub(r"(?<=\d) ([.,]) (?=\d{3}\b)", r"\1", plain)  # each group in a tag of its own
    plain = _SMALL_CHANGE.sub(_in_whole_units, plain)
    plain = _MYRIADS.sub(lambda each: str(int(each[1]) * 10_000 + int(each[2].replace(",", ""))), plain)
    return [(number, _currency(number)) for number in _NUMBER.finditer(plain)]


def _had_price(text: str) -> bool:
    """Say whether a text has an amount of money, or is one as a shop states it for programs."""
    return text == SOLD_OUT or bool(re.fullmatch(r"\d+\.\d\d", text)) or _has_money(text)


def _in_whole_units(found: re.Match[str]) -> str:
    """Write 99¢ as $0.9900 and 79p as £0.7900: with four places, they can't be taken for thousands."""
    return f"{'$' if found['cents'] else '£'}{Decimal(found['cents'] or found['pence']) / 100:.4f}"


def _raised(text: str) -> str:
    """Mark superscript digits as `<sup>` is marked, before they become ordinary ones."""
    return re.sub(r"[⁰¹²³⁴-⁹]+", lambda found: f"^{found[0]}" if len(found[0]) == 2 else "", text)


def _before(number: re.Match[str]) -> re.Match[str]:
    found = _BEFORE.search(number.string, max(number.start() - 12, 0), number.start())
    assert found
    return found


def _currency(number: re.Match[str]) -> str | None:
    if "€" in (number["mark"] or ""):
        return "€"
    after = _AFTER.match(number.string, number.end())
    assert after
    if after["word"].startswith("%"):
        return None
    # In "2 $5" the sign belongs to the next number.
    return _named(_before(number)["word"]) or (None if after["more"] else _named(after["word"]))


@lru_cache(maxsize=1024)
def _named(word: str) -> str | None:
    from price_parser import Price

    for char in word:
        if unicodedata.category(char) == "Sc":
            return char
    word = word.strip(".")
    currency = (Price.fromstring(word).currency or "").strip(".")
    is_whole_word = currency == word or (currency in ("円", "원") and word.startswith(currency))
    if currency and is_whole_word:
        return currency
    return word if word.lower() in _OTHER_CURRENCIES or word in _THOUSANDTHS else None


def _readings(number: re.Match[str], currency: str | None, threshold: Decimal) -> list[Decimal]:
    from price_parser import parse_price

    digits = re.sub(r"[ '’]", "", number["digits"])
    whole = parse_price(digits).amount or Decimal(0)
    if (number["cents"] and number["mark"] != ":") or (number["cents"] and currency):
        values = [whole + Decimal(number["cents"]) / 100 if whole == int(whole) else whole]
    elif not re.search(r"[.,]\d{3}$", digits):
        values = [whole]
    elif number["scale"]:
        values = [Decimal(digits.replace(",", "")) if digits.count(".") < 2 else whole]
    else:
        values = _three_places(digits, currency, abs(threshold))
    if currency and number["scale"]:
        [power] = [power for power, words in _POWERS.items() if number["scale"].strip(" .").lower() in words]
        values = [value.scaleb(power) for value in values]
    before = _before(number)
    dashed = before["minus"] if currency or not before["word"] else None
    negative = dashed or (before["sign"] and _named(before["word"]))
    return [-value if negative else value for value in values]


def _three_places(digits: str, currency: str | None, threshold: Decimal) -> list[Decimal]:
    """Read 1.299 or 1,299: mostly thousands, but fuel, rates and a few currencies have three decimals.

    The two readings are a thousand times apart, so the threshold shows which the person has in mind.
    """
    whole = Decimal(re.sub("[.,]", "", digits))
    fraction, marks, lead = whole / 1000, re.findall("[.,]", digits), re.split("[.,]", digits)[0]
    if marks[1:]:
        return [whole if marks[-1] == marks[0] else fraction]
    if fraction < 1 or len(lead) > 3 or (currency in _THOUSANDTHS and marks == ["."]):
        return [fraction]
    if threshold <= 3 * fraction:
        if not currency or fraction < 10:
            return [fraction]
        return [whole] if marks == [","] else [whole, fraction]
    return [whole] if currency or threshold >= whole / 10 else [whole, fraction]
