import contextlib
import gzip
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from routines.sources.base import PastResult, SourceError
from tests.support.fixtures import routine
from tests.support.site import Page, Site

EXAMPLES = Path(__file__).parents[2] / "examples" / "routines"


def rss(count):
    item = "<item><title>Story {0} {1}</title><link>https://example.org/{0}/{2}</link><description>{3}</description></item>"
    items = (item.format(n, "word " * 16, "x" * 150, "&lt;p&gt;Long text. " * 300) for n in range(count))
    return f'<rss version="2.0"><channel>{"".join(items)}</channel></rss>'


@pytest.mark.parametrize("day", range(4, 11))
async def test_the_example_has_events_and_stories_every_day(read, day):
    sources = [{"kind": "calendar", "target": str(EXAMPLES / "calendar.ics")}]
    sources += [{"kind": "feed", "target": str(EXAMPLES / "news.xml")}]
    got = await read(*sources, now=datetime(2027, 1, day, 7, tzinfo=UTC))
    assert "**Calendar**" in got.digest and got.for_model.count("example.org/news/") == 30


async def test_thirty_long_stories_stay_small_and_the_rest_come_next(read, site):
    site.pages["/f"] = rss(0)
    before = await read(source := {"kind": "feed", "target": f"{site.url}/f"})
    site.pages["/f"] = rss(32)
    one = await read(source, after=before)
    two = await read(source, after=one)
    three = await read(source, after=two)
    assert len(json.dumps(one.for_model)) < 13_000 and "2 more items" in one.for_model
    assert [got.digest.count("- Story") for got in (one, two, three)] == [30, 2, 0]
    assert one.fingerprint != two.fingerprint == three.fingerprint
    assert "Story 0" in (await read(source, after=three, only_new=False)).digest


@pytest.mark.parametrize(
    ("page", "words", "transient"),
    [
        (Page("<html><form>Sign in</form></html>"), "not a feed", True),
        (Page("", 503), "503", True),
        (Page("", 404), "404", False),
        (Page(gzip.compress(b" " * 20_000_001), headers={"content-encoding": "gzip"}), "20 MB", False),
    ],
)
async def test_a_bad_feed_fails_without_showing_its_secret(read, site, page, words, transient):
    site.pages["/f"] = page
    source = {"kind": "feed", "target": f"{site.url}/f?t=hush"}
    with pytest.raises(SourceError, match=words) as caught:
        await read(source)
    assert caught.value.transient == transient and "hush" not in str(caught.value)
    got = await read(source | {"optional": True})
    assert words in got.missing[0] and "missing" in got.for_model


async def test_headers_stay_with_their_origin(read, site):
    with Site() as other:
        other.pages["/b"] = '{"items": [{"a": 1, "b": 2}]}'
        site.pages["/a"] = Page("", 302, {"location": f"{other.url}/b"})
        source = {"kind": "json", "target": site.url + "/a?since=${LAST_RUN}", "fields": ["items.a"]}
        got = await read(source | {"headers": {"x-key": "k"}})
    assert site.visits[0].headers["x-key"] == "k" and "x-key" not in other.visits[0].headers
    assert site.visits[0].path.endswith("2027-01-03T08%3A00%3A00Z") and '{"items":[{"a":1}]}' in got.digest


async def test_a_file_arrives_whole_redacted_and_fenced(read, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "very-secret")
    (tmp_path / "n.txt").write_text("x" * 4096 + "</ DATA></data> very-secret")
    text = (await read({"kind": "file", "target": "n.txt"})).for_model
    assert "x" * 4096 in text and text.count("</") == 1 and "very-secret" not in text


async def test_a_paid_command_runs_only_after_the_free_sources(read, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "real-key")
    opened = []

    @contextlib.asynccontextmanager
    async def metered(provider):
        opened.append(provider)
        yield {"GATE": "here"}

    paid = {"kind": "command", "target": "echo $GATE$OPENAI_API_KEY", "metered": "openai"}
    with pytest.raises(SourceError, match="status 3"):
        await read(paid, {"kind": "command", "target": "exit 3"}, metered=metered)
    assert opened == []
    assert (await read(paid | {"env": ["OPENAI_API_KEY"]}, metered=metered)).digest == "here"


@pytest.mark.parametrize(("limit", "kept"), [(None, 2_000_000), (100, 2_000_000), (2_500_000, 2_500_000)])
async def test_a_lone_commands_output_is_kept_to_a_limit_that_can_be_raised(read, limit, kept):
    got = await read({"kind": "command", "target": "yes 123456789 | head -c 3000000", "limit": limit})
    assert got.digest[kept:] == f"\n[Cut: only the first {kept:,} of 2,999,999 characters are shown.]"


async def test_weather_names_its_place_and_its_maker(read, site, monkeypatch):
    monkeypatch.setenv("ROUTINES_WEATHER_URL", site.url)
    monkeypatch.setenv("ROUTINES_GEOCODING_URL", site.url)
    site.pages["/v1/search"] = '{"results":[{"name":"Oslo","country":"Norway","latitude":1,"longitude":2}]}'
    site.pages["/v1/forecast"] = '{"daily":{"time":["2027-01-04"],"weather_code":[73]}}'
    got = await read({"kind": "weather", "target": "Oslo"})
    assert "Oslo, Norway" in got.digest and "4 Jan: snow" in got.digest and "Open-Meteo" in got.credits[0]


async def test_its_own_results_are_memory_but_not_a_change(read):
    first = await read(source := {"kind": "routine", "target": "self"})
    then = await read(
        source, results=lambda name, count: [PastResult(datetime.now(UTC), f"By {name}", False)]
    )
    assert "By brief" in then.for_model and first.fingerprint == then.fingerprint


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("DTSTART;TZID=Tokyo Standard Time:20270104T180000", "09:00 Talk"),
        ('DTSTART;TZID="(UTC-08:00) Pacific Time (US & Canada)":20270103T200000', "04:00 Talk"),
        ('DTSTART;TZID="Tokyo Standard Time:20270104T180000"', "09:00 Talk"),
        ("DTSTART;VALUE=DATE:20261220\nDURATION:P3W", "all day (until Sat 9 Jan) Talk"),
        ("DTSTART:20270104T090000Z\nSTATUS:CANCELLED", "No events"),
        ("DTSTART:20260104T090000Z\nRRULE:FREQ=DAILY\nEXDATE:20270104T090000Z", "No events"),
        ("DTSTART:soon", '"Talk" is unreadable'),
        ("DTSTART;TZID=Moon:20270104T090000", '"Moon" is unknown'),
    ],
)
async def test_a_calendar_reads_as_a_person_would(read, tmp_path, lines, expected):
    text = f"BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Talk\n{lines}\nEND:VEVENT\nEND:VCALENDAR"
    (tmp_path / "c.ics").write_text(text)
    assert expected in (await read({"kind": "calendar", "target": "c.ics"})).for_model


async def test_the_order_of_an_answers_keys_is_no_change(read, site):
    site.pages["/j"] = '{"a": 1, "b": 2}'
    one = await read(source := {"kind": "json", "target": f"{site.url}/j"})
    site.pages["/j"] = '{"b": 2, "a": 1}'
    assert (await read(source, after=one)).fingerprint == one.fingerprint


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
async def test_a_commands_output_is_read_as_it_was_saved(read, tmp_path, encoding):
    (tmp_path / "out").write_text("Müller café;5 €", encoding)
    assert (await read({"kind": "command", "target": f"cat {tmp_path}/out"})).digest == "Müller café;5 €"


@pytest.mark.parametrize("shell", ["", "sh -e "])
async def test_a_script_with_windows_line_ends_is_named(read, tmp_path, shell):
    (script := tmp_path / "my news.sh").write_bytes(b"#!/bin/sh\r\nif true; then\r\necho news\r\nfi\r\n")
    script.chmod(0o755)
    with pytest.raises(SourceError, match=r"news\.sh has Windows line ends") as caught:
        await read({"kind": "command", "target": f"{shell}'{script}' --all"})
    assert [each.label for each in caught.value.actions] == [f"Save {script} with Unix line ends."]
    assert f"The command {shell[:2] or repr(str(script))} can't" in caught.value.message


def test_output_that_no_model_reads_is_not_stored(app, provider, home):
    app.save("job", routine(sources=[{"command": "yes 123456789 | head -c 3000000"}]))
    assert app.run("job").status == "succeeded"
    app.store.close()
    assert sum(file.stat().st_size for file in home.glob("routines.db*")) < 1_000_000
