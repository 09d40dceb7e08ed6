from datetime import UTC, datetime, timedelta

import pytest

from routines.sources.base import SourceError
from routines.sources.formats.ics import meetings
from tests.support.damage import damaged

MONDAY = datetime(2027, 1, 4, 8, 0, tzinfo=UTC)
SOURCE = {"kind": "calendar", "target": "c.ics", "timeout": timedelta(seconds=4)}
NINE = "DTSTART:20270104T090000Z"


def calendar(*events, head=""):
    """Each event is its lines, with | between them."""
    body = "".join(f"BEGIN:VEVENT|{event}|END:VEVENT|" for event in events)
    return f"BEGIN:VCALENDAR|{head}{body}END:VCALENDAR|".replace("|", "\r\n")


@pytest.fixture
def day(read, tmp_path):
    async def day(*events, zone="UTC", later=0, head="", codec="utf-8"):
        (tmp_path / "c.ics").write_bytes(calendar(*events, head=head).encode(codec))
        got = await read(SOURCE, zone=zone, now=MONDAY + timedelta(days=later, hours=2))
        return [line[2:] for line in got.digest.split("\n") if line.startswith("- ")] + list(got.missing)

    return day


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize(
    "until",
    [
        "20270104",
        "20270103T230000Z",
        "20270103T150000Z",
        "20270104T080000Z",
        "20270104T225959Z",
        "20270105T075959Z",
        "20270104T235959Z",
        "20270104T000000",
    ],
)
async def test_an_all_day_series_ends_on_its_writers_last_day(day, zone, until):
    event = f"SUMMARY:Fair|DTSTART;VALUE=DATE:20270101|RRULE:FREQ=DAILY;UNTIL={until}"
    assert [await day(event, zone=zone, later=later) for later in (0, 1)] == [["All day Fair"], []]


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize("start", ["DTSTART;TZID={}", "DTSTART"])
@pytest.mark.parametrize("until", ["20270104", "20270104T200000"])
async def test_a_timed_series_has_its_last_day(day, zone, start, until):
    event = f"SUMMARY:Choir|{start.format(zone)}:20270101T200000|RRULE:FREQ=DAILY;UNTIL={until}"
    for head in ("", f"X-WR-TIMEZONE:{zone}|"):
        assert [await day(event, zone=zone, later=n, head=head) for n in (0, 1)] == [["20:00 Choir"], []]


@pytest.mark.parametrize(
    "times",
    [
        "DTSTART;TZID=Tokyo Standard Time:20270104T000000|DTEND;TZID=Tokyo Standard Time:20270105T000000",
        "DTSTART:20270103T230000Z|DTEND:20270104T230000Z",
        "DTSTART:20270104T000000|DTEND:20270104T235900",
    ],
)
async def test_outlooks_all_day_event_is_on_its_day_in_any_zone(day, times):
    event = f"SUMMARY:Leave|{times}|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE"
    days = [await day(event, zone="America/New_York", later=later) for later in (-1, 0, 1)]
    assert days == [[], ["All day Leave"], []]


async def test_outlooks_all_day_series_keeps_its_exceptions(day):
    at, flag = ";TZID=Tokyo Standard Time:202701{:02}T000000".format, "UID:a|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE"
    events = (
        f"{flag}|SUMMARY:Desk|DTSTART{at(1)}|DTEND{at(2)}|RRULE:FREQ=DAILY|EXDATE{at(5)}",
        f"{flag}|SUMMARY:Home|RECURRENCE-ID{at(4)}|DTSTART{at(4)}|DTEND{at(5)}",
    )
    assert [await day(*events, later=n) for n in range(3)] == [["All day Home"], [], ["All day Desk"]]


@pytest.mark.parametrize("codec", ["utf-8-sig", "cp1252", "utf-16"])
async def test_a_calendar_reads_the_same_however_it_was_saved(day, codec):
    assert await day(f"{NINE}|SUMMARY:Bücher zurück| geben", codec=codec) == ["09:00 Bücher zurückgeben"]


async def test_text_in_quoted_printable_is_decoded(day):
    title = "SUMMARY;ENCODING=QUOTED-PRINTABLE;CHARSET=UTF-8:Caf=C3=A9 mit J=|=C3=BCrgen=0D=0Aund 1=3D1"
    place = "LOCATION;CHARSET=ISO-8859-2;QUOTED-PRINTABLE:=A3=F3d=BC"
    assert await day(f"{title}|{place}|{NINE}") == ["09:00 Café mit Jürgen und 1=1 (Łódź)"]


async def test_an_event_may_end_at_24_o_clock(day):
    assert await day(f"SUMMARY:Shift|{NINE}|DTEND:20270104T240000Z") == ["09:00–00:00 Shift"]


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([f"{NINE}|SUMMARY:Tins"], ["09:00 Bins", "09:00 Tins"]),
        ([f"{NINE}|SUMMARY:Bins"], ["09:00 Bins"]),
        ([f"{NINE}|SUMMARY:Bins|LOCATION:Yard"], ["09:00 Bins (Yard)", "09:00 Bins"]),
        (
            ["DTSTART:20270111T090000Z|SUMMARY:Bins", "DTSTART:20270118T090000Z|SUMMARY:Bins|SEQUENCE:1"],
            ["09:00 Bins"],
        ),
        (["DTSTART:20261228T100000Z|RRULE:FREQ=WEEKLY|SUMMARY:Yoga"], ["09:00 Bins", "10:00 Yoga"]),
        (["DTSTART:20270111T090000Z|SUMMARY:Bins|SEQUENCE:1"], []),
        ([f"{NINE}|SUMMARY:Paper bins|SEQUENCE:2"], ["09:00 Paper bins"]),
    ],
)
async def test_events_that_share_a_uid_all_count_unless_one_is_a_newer_version(day, others, expected):
    assert await day(*(f"UID:same|{event}" for event in [*others, f"{NINE}|SUMMARY:Bins"])) == expected


async def test_what_was_called_off_or_declined_sends_no_reminder(day, watch):
    off = "Canceled: Review", "Abgesagt: Probe", "[Cancelled] Gym", "CANCELLED - Yoga"
    no = "ATTENDEE;PARTSTAT=DECLINED:mailto:{}@example.org".format
    events = [f"SUMMARY:{title}" for title in (*off, "Cancellation terms")]
    events += [f"SUMMARY:Pitch|{no('ME')}", f"SUMMARY:Lunch|{no('someme')}"]
    listed = await day(*(f"UID:same|{NINE}|{each}" for each in events), head="X-WR-CALNAME:me@example.org|")
    assert listed == ["09:00 Cancellation terms", "09:00 Lunch", "09:00 Pitch [declined]"]
    poll = watch(**SOURCE, before=timedelta(minutes=15))
    assert await poll(MONDAY) == []
    fired = await poll(MONDAY + timedelta(minutes=50))
    assert len({event.key for event in fired}) == 2
    assert [event.text.split()[-1] for event in fired] == ["terms", "Lunch"]


@pytest.mark.parametrize(
    "rule",
    [
        "FREQ=DAILY;INTERVAL=0",
        "FREQ=HOURLY;BYSETPOS=2",
        "FREQ=SECONDLY",
        "FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30",
        "FREQ=OFTEN",
    ],
)
async def test_an_event_with_an_odd_rule_is_named_and_the_others_are_kept(day, rule):
    kept, named = await day(f"DTSTART:20270101T090000Z|RRULE:{rule}|SUMMARY:Odd", f"{NINE}|SUMMARY:Talk")
    assert kept == "09:00 Talk" and '"Odd" is unreadable' in named and f"RRULE:{rule}" in named


@pytest.mark.parametrize(
    "lines",
    [
        "DTSTART:20261228T090000Z|RRULE:FREQ=WEEKLY;BYDAY=MO, TU;UNTIL=;X-OWN=1",
        "DTSTART:20261228T090000Z|RRULE:FREQ=WEEKLY;COUNT=0",
        "DTSTART:20261228T090000Z|RRULE:RSCALE=GREGORIAN;FREQ=WEEKLY;COUNT=-1;UNTIL=20270104Z",
        "DTSTART:20261228T090000Z|RRULE:FREQ=DAILY|EXDATE:20270103T090000Z,|SEQUENCE:none",
        "DTSTART;TZID=America/New_York:20261228T040000|RRULE:FREQ=WEEKLY;UNTIL=99991231",
        "DTSTART:2027-01-04T09:00:00Z",
        "DTSTART:20270104T0900",
        "DTSTART:20270103T233000Z|RRULE:FREQ=MINUTELY;INTERVAL=570;COUNT=2",
        'DTSTART;TZID="GMT+05:30":20270104T143000',
        "DTSTART;TZID=UTC-3:20270104T060000",
    ],
)
async def test_lines_that_bend_the_standard_mean_what_they_plainly_say(day, lines):
    assert await day(f"SUMMARY:Talk|{lines}") == ["09:00 Talk"]


@pytest.mark.parametrize(
    "start", ["VALUE=DATE:20270104T000000", "TZID=Asia/Tokyo;VALUE=DATE:20270104", "VALUE=DATE:2027-01-04"]
)
async def test_a_date_is_all_day_however_it_is_written(day, start):
    assert await day(f"SUMMARY:Fair|DTSTART;{start}") == ["All day Fair"]


def test_a_damaged_calendar_is_read_or_refused():
    zone = (
        "BEGIN:VTIMEZONE|TZID:Ours|BEGIN:STANDARD|DTSTART:19700101T000000|TZOFFSETFROM:+0100|TZOFFSETTO:+0100"
    )
    whole = calendar(
        "UID:a|SEQUENCE:1|SUMMARY:A|DTSTART;TZID=Ours:20270101T090000|RRULE:FREQ=DAILY;UNTIL=20270110",
        f"UID:a|SUMMARY;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:B=|=C3=A9|RECURRENCE-ID:20270104T080000Z|{NINE}|DURATION:PT1H",
        "UID:b|DTSTART:20270103T230000Z|DTEND:20270104T230000Z|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE",
        head=f"X-WR-TIMEZONE:Europe/Paris|{zone}|END:STANDARD|END:VTIMEZONE|",
    )
    for data in damaged(whole.encode(), 400):
        try:
            found, _ = meetings(data, None, MONDAY, MONDAY + timedelta(days=1))
        except SourceError as error:
            assert error.actions
        else:
            assert all(meeting.line() for meeting in found)
