"""The events of an iCalendar file that fall in a span of time, read as calendar programs mean them."""

import re
from collections.abc import Collection
from datetime import UTC, date, datetime, time, tzinfo
from functools import cache, lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from routines.sources.errors import SourceError
from routines.sources.formats.budget import cpu_budget
from routines.sources.formats.html import html_to_text
from routines.sources.formats.ics_lines import Reader, addresses, essentials, is_all_day
from routines.sources.formats.ics_text import SLACK, blocks, day_of, series, unfold, value
from routines.sources.formats.meeting import Meeting
from routines.sources.formats.zones import displayed_zone, fixed_rules, known_zone
from routines.sources.text import mark_of

EVENT_SECONDS = 4.0  # of processor time, which leaves a slow machine room for a daily event of decades
MAX_MEETINGS = 20_000
_FLAGS = re.IGNORECASE | re.MULTILINE
_TZID = re.compile(r'^([\w-]+(?:;[^;:\n]*)*?);TZID=(?:"([^"\n]*)"|([^;\n]*?))(?=;|:\d{8})', _FLAGS)
_TEXTS = ("SUMMARY", "LOCATION", "DESCRIPTION")
_ENDLESS = re.compile(
    r"^RRULE(?:(?!.*(?:COUNT|UNTIL)).*FREQ=(?:SECOND|MINUTE)LY|.*INTERVAL=(?:-|0+\b)|(?=.*HOURLY).*BYSETPOS)",
    _FLAGS,
)
# Outlook keeps a meeting that was called off or declined, and says so only in its title. So do people.
_CANCELLED = re.compile(
    r"[\[(*]*(?:cancell?ed(?: event)?|abgesagt|annulée?|cancelad[oa]|annullat[oa]|geannuleerd|inställt"
    r"|avlyst|annulleret|peruutettu|anulowano|zrušeno|отменено|キャンセル済み|已取消|취소됨)"
    r"(?:\s?[:：\])*]| [-–—] )",
    re.IGNORECASE,
)
_DECLINED = re.compile(r"(?:declined|abgelehnt|refusée?|rechazad[oa]|rifiutat[oa])\s?:", re.IGNORECASE)


def meetings(
    body: bytes,
    charset: str | None,
    start: datetime,
    end: datetime,
    owners: Collection[str] = (),
    seconds: float = EVENT_SECONDS,
) -> tuple[list[Meeting], list[str]]:
    """Return those that overlap the span, in order and in its zone; and what could not be read.

    `owners` are mail addresses of the person whose calendar it is, beside those that it names itself.
    `seconds` is the most that one event may take.
    """
    return _meetings(unfold(body, charset), start, end, owners, min(seconds, EVENT_SECONDS))


def invitation(body: bytes, charset: str | None, zone: tzinfo) -> str:
    """Say in a line what a calendar that came by mail is about."""
    text = unfold(body, charset)
    event = next(blocks(text, "VEVENT"))
    line = re.search(r"^DTSTART.*", event, _FLAGS)
    day = datetime.strptime(day_of(line[0] if line else ""), "%Y%m%d").replace(tzinfo=zone)
    first = min(_meetings(text, day - SLACK, day + SLACK, (), EVENT_SECONDS)[0], key=lambda each: each.start)
    kinds = {"CANCEL": "Cancelled", "REPLY": "Reply about", "COUNTER": "New time proposed"}
    kind = kinds.get("CANCEL" if first.cancelled else value(text, "METHOD").upper(), "Invitation")
    rule = value(event, "RRULE")[:120]
    return f"{kind}: {first.line(year=True)}" + (f", repeating {rule}" if rule else "")


def _meetings(
    text: str, start: datetime, end: datetime, owners: Collection[str], seconds: float
) -> tuple[list[Meeting], list[str]]:
    import recurring_ical_events  # noqa: F401  (loaded now, so that no event's time goes on it)

    defined = {value(block, "TZID").replace("\\", ""): block for block in blocks(text, "VTIMEZONE")}
    problems: dict[str, None] = {}

    @cache
    def zone_named(name: str) -> str | None:
        zone = known_zone(name) or _own_zone(defined.get(name) or fixed_rules(name)) or displayed_zone(name)
        if zone is None:
            problems[f'the time zone "{name}" is unknown, so its times may be wrong'] = None
        return zone

    def rename(found: re.Match[str]) -> str:
        zone = zone_named((found[2] or found[3] or "").replace("\\", ""))
        return f"{found[1]};TZID={zone}" if zone else found[1]

    assert start.tzinfo is not None
    named = " ".join([*owners, value(text, "X-WR-CALNAME"), value(text, "X-OWNER")])
    reader = Reader(start.tzinfo, known_zone(value(text, "X-WR-TIMEZONE")), addresses(named))
    found: dict[Meeting, None] = {}
    for uid, parts in series(text, start, end):
        try:
            with cpu_budget(seconds):
                whole_days = any(is_all_day(part) for part in parts if not value(part, "RECURRENCE-ID"))
                events = [_TZID.sub(rename, essentials(part, whole_days, reader)) for part in parts]
                found |= dict.fromkeys(
                    _meeting(uid, each, reader) for each in _expand(events, reader, start, end)
                )
        except Exception:  # the libraries raise errors of many kinds for a bad line
            problems[_unreadable(parts[0])] = None
        if len(found) > MAX_MEETINGS:
            raise SourceError(
                f"it has more than {MAX_MEETINGS:,} events in those days, the limit.", "Read fewer `days`."
            )
    ordered = sorted(found, key=lambda each: (not each.all_day, each.start.timestamp(), each.title))
    return ordered, list(problems)


def _unreadable(event: str) -> str:
    """Name an event by its title and its times. Some calendars make up a new UID at each request."""
    title, names = value(event, "SUMMARY")[:100], ("DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE")
    times = ", ".join(f"{name}:{written[:80]}" for name in names if (written := value(event, name)))
    named = f'the event "{title}"' if title else "an event with no title"
    return f"{named} is unreadable" + (f" (its times are written {times})" if times else "")


def _own_zone(block: str | None) -> str | None:
    """Register a calendar's own zone under a name made from its rules.

    icalendar keeps zones by name for the whole process, and two calendars may use one name differently.
    """
    import icalendar

    if block is None:
        return None
    name = f"own-{mark_of(block)}"
    rules = re.sub(r"^TZID[;:].*", f"TZID:{name}", block, flags=_FLAGS)
    try:
        icalendar.Calendar.from_ical(
            f"BEGIN:VCALENDAR\nBEGIN:VTIMEZONE{rules}\nEND:VTIMEZONE\nEND:VCALENDAR\n"
        )
    except ValueError:
        return None
    return name


def _expand(events: list[str], reader: Reader, start: datetime, end: datetime) -> list[Any]:
    import icalendar
    import recurring_ical_events

    body = "".join(f"BEGIN:VEVENT\nUID:one\n{event}\nEND:VEVENT\n" for event in events)
    if _ENDLESS.search(body):
        raise ValueError("Counting its times would take minutes, or never end.")
    header = f"X-WR-TIMEZONE:{reader.home}\n" if reader.home else ""
    calendar = icalendar.Calendar.from_ical(f"BEGIN:VCALENDAR\n{header}{body}END:VCALENDAR\n")
    for event in calendar.walk("VEVENT"):
        if any(name not in _TEXTS for name, _ in event.errors):
            raise ValueError("A time or a rule is malformed.")
        _include_last_day(event, reader)
    return list(recurring_ical_events.of(calendar).between(start, end))


def _include_last_day(event: Any, reader: Reader) -> None:
    """Make a timed series that ends on a date, or at a time with no zone, end then on its own clock."""
    begins, rules = event["DTSTART"].dt, event.get("RRULE", [])
    for rule in rules if isinstance(rules, list) else [rules]:
        if isinstance(begins, datetime) and "UNTIL" in rule:
            last = rule["UNTIL"][0]
            last = last if isinstance(last, datetime) else datetime.combine(last, time(23, 59, 59))
            zone = begins.tzinfo or (ZoneInfo(reader.home) if reader.home else None)
            rule["UNTIL"] = [last.replace(tzinfo=zone).astimezone(UTC) if zone and not last.tzinfo else last]


def _text(event: Any, name: str) -> str:
    found = event.get(name, "")
    return str(found[0] if isinstance(found, list) else found).strip()


def _meeting(uid: str, event: Any, reader: Reader) -> Meeting:
    begins, ends = event["DTSTART"].dt, event["DTEND"].dt
    title, place, notes = (_text(event, name) for name in _TEXTS)
    status = _text(event, "STATUS").upper()
    return Meeting(
        uid,
        _local(begins, reader.zone),
        _local(ends, reader.zone),
        all_day=not isinstance(begins, datetime),
        title=title,
        place=place,
        notes=notes,
        agenda=_agenda(notes),
        tentative=status == "TENTATIVE",
        cancelled=status in ("CANCELLED", "CANCELED") or bool(_CANCELLED.match(title)),
        declined="X-DECLINED" in event or bool(_DECLINED.match(title)),
    )


@lru_cache(maxsize=16)  # each occurrence of a series has the same notes
def _agenda(notes: str) -> str:
    return html_to_text(notes) if "</" in notes or "<br" in notes else notes


def _local(moment: date, zone: tzinfo) -> datetime:
    if not isinstance(moment, datetime):
        return datetime.combine(moment, time(), zone)
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
