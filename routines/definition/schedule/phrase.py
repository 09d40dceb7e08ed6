"""Cuts a schedule in words into its clauses. A word that belongs to none refuses the whole phrase."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache

from routines.core.durations import DURATION, parse_duration
from routines.definition.schedule import cron
from routines.definition.schedule.text import NTH


class Unclear(Exception):
    """Why the phrase is not a schedule, as the end of a sentence."""


@dataclass
class Phrase:
    """What was said, before it is judged as a whole."""

    marks: set[str] = field(default_factory=set)
    """`every`, `once`, `next`, `daily`, `weekly`, `monthly`, `yearly` and the like."""
    times: list[str] = field(default_factory=list)
    window: tuple[str, str] | None = None
    past_the_hour: int | None = None
    part_of_day: str | None = None
    night_after: bool | None = None
    """As in "friday night", whose small hours are Saturday's."""
    step: timedelta | None = None
    month_step: int | None = None
    delay: timedelta | None = None
    times_a_day: int | None = None
    weekdays: list[str] = field(default_factory=list)
    days: list[str] = field(default_factory=list)
    months: list[str] = field(default_factory=list)
    year: int | None = None
    not_weekdays: list[str] = field(default_factory=list)
    not_months: list[str] = field(default_factory=list)

    def set(self, name: str, value: object) -> None:
        if getattr(self, name) is not None:
            raise Unclear("it says two things that don't go together")
        setattr(self, name, value)


def _names(names: tuple[str, ...], extra: str) -> str:
    return rf"(?:{'|'.join((*names, extra, *(name[:3] for name in names)))})"


_WEEKDAY = _names(cron.WEEKDAYS, "tues|weds|thurs|thur") + r"s?\b\.?"
_MONTH = _names(cron.MONTHS, "sept") + r"\b\.?"
_TIME = r"(?:noon|midday|midnight|\d\d?(?:[:.h]\d\d(?::00)?)?(?: ?[ap]\.?m\b\.?| ?oclock|h)?)"
_AND = r"(?:,? and |, ?| ?& ?)"
_TO = r"(?: ?- ?| to | through | thru | until | till )"
_NTH = rf"(?:{'|'.join(NTH)}|last|1st|2nd|3rd|4th|5th)"
_NTHS = rf"{_NTH}(?:{_AND}(?:the )?{_NTH})*"
_DATE = r"\d\d?(?:st|nd|rd|th)"
_WORKDAYS = r"(?:week ?|work(?:ing)? ?|business )days?"
_LEFT_OUT = (
    rf"(?:(?:on|in|for|at|during) )?(?:the )?(?:{_WEEKDAY}(?:{_TO}{_WEEKDAY})?|{_WORKDAYS}|weekends?"
    rf"|{_MONTH}(?:{_TO}{_MONTH})?(?! (?:the )?\d))(?! (?:morning|afternoon|evening|night))"
)
_EXCEPT = r"except|excluding|but not|but|not|apart from|other than"
_CARDINALS = "one two three four five six seven eight nine ten eleven twelve"
_COUNTS = {word: count for names in (_CARDINALS.split(), NTH) for count, word in enumerate(names, 1)}
_PERIODS = {"day": "daily", "week": "weekly", "month": "monthly", "year": "yearly", "quarter": "quarterly"}

# The first that matches wins. Each has its meaning in `_take`.
_CLAUSES = {
    "count": r"(once|twice|three times|four times|[1-9] times) (?:a day|per day|daily|every day)",
    "period": r"(?:every|each|once (?:an?|per)|of (?:the|each|every)) ?"
    r"(day|week|month|year|quarter(?! hour| of an))",
    "except": rf"\(?(?:{_EXCEPT}) ({_LEFT_OUT}(?:(?:{_AND}| n?or |/| ){_LEFT_OUT})*)\)?",
    "month_step": rf"(?:once )?(?:every|each) (\d{{1,3}}|other|{'|'.join(_COUNTS)})"
    r"(?:nd|rd|th)? ?(month|year)s?",
    "other": r"every (?:other|2nd|second) (hour|day|week)|fortnightly|every fortnight|every other",
    "step": rf"(?:once )?(?:every|each) ({DURATION}|hour|minute|second(?! [a-z])|quarter(?: of an)? hour)",
    "hourly": r"hourly|once (?:an|per) hour",
    "delay": rf"in ({DURATION})|({DURATION}) from now",
    "past": r"on the hour|:(\d\d)|minute (\d\d?)|(\d\d?)(?: minutes)? past(?: the hour)?",
    "iso": r"(\d{4})-(\d\d)-(\d\d)",
    "window": rf"between ({_TIME}) and ({_TIME})|(?:from )?({_TIME}){_TO}({_TIME})",
    "nth": rf"({_NTHS}) ({_WEEKDAY})",
    "edge": r"(first|last) (?:(weekday|work(?:ing)? ?day|business day)|day)|(first|last)(?= of| at| and|$)",
    "date": rf"(\d\d?)(?:st|nd|rd|th|\.)? (?:of )?({_MONTH})(?:,? (\d{{4}}))?",
    "months": rf"(?:from )?({_MONTH}){_TO}({_MONTH})(?! (?:the )?\d)",
    "month": rf"({_MONTH})(?: (?:the )?(\d\d?)(?:st|nd|rd|th)?(?![:.h]\d| ?[ap]\.?m)(?:,? (\d{{4}}))?)?",
    "day": rf"({_DATE})(?: day)?|day (\d\d?)",
    "weekdays": rf"({_WEEKDAY})(?:{_TO}({_WEEKDAY}))?",
    "workdays": rf"{_WORKDAYS}|(weekends?)",
    "part": r"(?:in the )?(morning|afternoon|evening|night)(s|ly)?",
    "time": _TIME,
    "mark": r"every|each|once|next|this|today|tonight|tomorrow"
    r"|daily|weekly|monthly|quarterly|yearly|annually",
    "filler": r"at|on|and|the|in|of",
}
_DAY_CLAUSES = ("iso", "nth", "edge", "date", "day", "weekdays", "workdays")
_SAME_MARK = {"each": "every", "annually": "yearly"}


@lru_cache(maxsize=256)
def read_phrase(words: str) -> Phrase:
    """Read a schedule's words. Callers share the result, and leave it as it is."""
    phrase, rest = Phrase(), words.removesuffix(".").replace("weeknight", "weekday night")
    order = ""  # a letter for each clause so far: d for days, t for a time, x for an exception
    last = ""
    while rest := rest.lstrip(" ,&@/"):
        for kind, pattern in _CLAUSES.items():
            if found := re.match(rf"(?:{pattern})(?=$|[ ,&@]|(?<=[a-z])/)", rest, re.ASCII):
                _take(phrase, kind, found[0], [group for group in found.groups() if group])
                rest = rest[found.end() :]
                order += "d" if kind in _DAY_CLAUSES else {"time": "t", "except": "x"}.get(kind, "")
                if found[0] in ("night", "nights") and last in ("weekdays", "workdays", "nth"):
                    phrase.night_after = True
                last = kind
                break
        else:
            if re.match(rf"\(?(?:{_EXCEPT})\b", rest):
                raise Unclear("only whole weekdays and months can be left out")
            raise Unclear(f'"{rest.split()[0]}" is not understood')
    if re.search("dt+d|t[dx]+t|xt+d", order):  # "mon at 9 and thu at 18" is not four runs a week
        raise Unclear('one schedule has the same times on all its days, so put ";" between two')
    return phrase


def _take(phrase: Phrase, kind: str, text: str, said: list[str]) -> None:
    match kind:
        case "count":
            counts = {"once": 1, "twice": 2, "three times": 3, "four times": 4}
            phrase.set("times_a_day", counts.get(said[0]) or int(said[0][0]))
            phrase.marks.add("daily")
        case "period":
            phrase.marks.add(_PERIODS[said[0]])
        case "except":
            left_out = read_phrase(re.sub(r"\b(?:n?or|for|during)\b", "and", said[0]))
            phrase.not_weekdays += left_out.weekdays
            phrase.not_months += left_out.months
        case "month_step":
            count = int(said[0]) if said[0].isdigit() else _COUNTS.get(said[0], 2)
            phrase.set("month_step", count * 12 if said[1] == "year" else count)
            phrase.marks.add("every")
        case "other":
            phrase.set("step", parse_duration(f"2 {said[0] if said else 'weeks'}"))
        case "step":
            alone = {"hour": "1h", "minute": "1m", "second": "1s"}
            length = "15m" if said[0].startswith("quarter") else alone.get(said[0], said[0])
            phrase.set("step", parse_duration(length))
        case "hourly":
            phrase.set("step", parse_duration("1h"))
            phrase.marks.add("hourly")
        case "delay":
            phrase.set("delay", parse_duration(said[0]))
        case "past":
            phrase.set("past_the_hour", int(said[0]) if said else 0)
        case "window":
            phrase.set("window", tuple(said))
        case "part":
            phrase.set("part_of_day", said[0])
            phrase.marks.update(["daily"] if said[1:] else [])
        case "time":
            phrase.times.append(text)
        case "mark":
            phrase.marks.add(_SAME_MARK.get(text, text))
        case _:
            _take_days(phrase, kind, said)


def _take_days(phrase: Phrase, kind: str, said: list[str]) -> None:
    match kind:
        case "iso":
            _take_date(phrase, said[2], int(said[1]), said[:1])
        case "date":
            _take_date(phrase, said[0], _number(cron.MONTHS, said[1]) + 1, said[2:])
        case "month" if said[1:]:
            _take_date(phrase, said[1], _number(cron.MONTHS, said[0]) + 1, said[2:])
        case "month":
            phrase.months.append(str(_number(cron.MONTHS, said[0]) + 1))
        case "months":
            start, end = (_number(cron.MONTHS, name) for name in said)
            phrase.months += [str((start + step) % 12 + 1) for step in range((end - start) % 12 + 1)]
        case "nth":
            weekday = _number(cron.WEEKDAYS, said[1])
            for nth in re.findall(_NTH, said[0]):
                number = NTH.index(nth) + 1 if nth in NTH else nth[0]
                phrase.weekdays.append(f"l{weekday}" if nth == "last" else f"{weekday}#{number}")
        case "edge":
            first, last = ("1w", cron.LAST_WORKDAY) if said[1:] else ("1", cron.LAST_DAY)
            phrase.days.append(first if said[0] == "first" else last)
        case "day":
            phrase.days.append(_day(said[0].rstrip("stndrh")))
        case "weekdays":
            start, end = _number(cron.WEEKDAYS, said[0]), _number(cron.WEEKDAYS, said[-1])
            phrase.weekdays += [str((start + step) % 7) for step in range((end - start) % 7 + 1)]
        case "workdays":
            phrase.weekdays += "06" if said else "12345"


def _take_date(phrase: Phrase, day: str, month: int, year: list[str]) -> None:
    if not 1 <= month <= len(cron.MONTHS):
        raise Unclear("there is no such date")
    if phrase.months and _day(day) not in phrase.days:
        raise Unclear('it names two dates, so put ";" between them')
    phrase.days.append(_day(day))
    phrase.months.append(str(month))
    if year:
        phrase.set("year", int(year[0]))


def _day(digits: str) -> str:
    if not 1 <= int(digits) <= 31:
        raise Unclear(f"no month has a day {digits}")
    return str(int(digits))


def _number(names: tuple[str, ...], word: str) -> int:
    return [name[:3] for name in names].index(word[:3])
