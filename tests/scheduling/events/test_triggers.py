"""Each kind of trigger, from the routine's file to its message."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from routines.core.errors import InputError
from tests.support.fixtures import routine
from tests.support.site import Page
from tests.support.watching import mailbox, statuses


def test_a_month_of_unchanged_feed_page_and_mailbox_asks_no_model(
    app, tick, provider, phone, site, feed, imap
):
    site.pages["/p"] = lambda _: f"<p>$49.99<p>{datetime.now(UTC):%A, %d %B %Y %H:%M}, updated 3 minutes ago"
    imap.deliver("quiet", "Old")
    for name, when in {
        "f": {"feed": feed.url},
        "p": {"page": f"{site.url}/p"},
        "m": mailbox(imap, "quiet"),
    }.items():
        app.save(name, routine(when=when))
    for _ in range(58):
        tick(hours=13, minutes=1)
    assert (provider.requests, app.history(), phone()) == ([], [], [])
    asked = [visit.headers["if-none-match"] for visit in site.visits if visit.path == "/feed"]
    assert asked == [None] + ['"1"'] * 57


def test_a_price_that_falls_and_returns_is_two_runs_each_with_its_diff(app, tick, provider, site):
    app.save("watch", routine(when={"page": f"{site.url}/p"}))
    for price in (49, 49, 39, 39, 49, 49):
        site.pages["/p"] = (
            f"<h1>Kettle</h1><p>${price}.99<p>It is {datetime.now(UTC) + timedelta(hours=1):%H:%M}"
        )
        tick(hours=1)
    down, up = (request.last for request in provider.requests)
    assert {"-$49.99", "+$39.99"} < set(down.split()) and {"-$39.99", "+$49.99"} < set(up.split())
    assert [run.trigger for run in app.history()] == ["event", "event"]


def test_a_price_that_is_already_low_fires_at_the_first_look(app, tick, phone, site):
    site.pages["/p"] = "<p>Was $60 <b>$39.99</b>"
    app.save(
        "watch", routine("Buy it.", model="none", when={"page": f"{site.url}/p", "select": "b", "below": 40})
    )
    tick()
    tick(hours=1)
    [push] = phone()
    assert push["message"].startswith("Buy it.\n\nThe number on") and "$39.99" in push["message"]


@pytest.mark.parametrize(("every", "looks"), [(None, 3), ("30m", 5)])
def test_a_tick_that_starts_a_moment_early_still_looks(app, tick, site, feed, every, looks):
    app.save("watch", routine(model="none", when={"feed": feed.url} | ({"every": every} if every else {})))
    tick()
    for _ in range(8):
        tick(minutes=15, seconds=-2)
    assert len(site.visits) == looks


def test_mail_fires_once_stays_unread_and_survives_renumbering(app, tick, provider, imap):
    imap.deliver("work", "Old", folder="Work")
    app.save("watch", routine(when=mailbox(imap, "work", "Work")))
    tick()
    imap.deliver("work", "Invoice", folder="Work")
    tick(minutes=1)
    assert provider.requests == []
    tick(minutes=1)
    with imap.client("work") as client:
        assert b"UNSEEN 2" in client.status("Work", "(UNSEEN)")[1][0]
        client.delete("Work")
    imap.deliver("work", "Parcel", "Old", "Invoice", folder="Work")
    tick(minutes=2)
    tick(minutes=2)
    first, second = (request.last for request in provider.requests)
    assert (
        "Invoice" in first and "Old" not in first + second and "Parcel" in second and "Invoice" not in second
    )


def test_a_meeting_fires_before_it_starts(app, tick, phone, tmp_path):
    event = "BEGIN:VEVENT\nSUMMARY:Review\nDTSTART:20300304T100000Z\nDURATION:PT1H\nEND:VEVENT"
    (tmp_path / "c.ics").write_text(f"BEGIN:VCALENDAR\n{event}\nEND:VCALENDAR")
    app.save("watch", routine("", model="none", when={"calendar": "c.ics", "before": "15m"}), folder=tmp_path)
    for minutes, pushes in ((0, 0), (44, 0), (1, 1), (5, 1), (60, 1)):
        tick(minutes=minutes)
        assert len(phone()) == pushes
    assert phone()[0]["message"] == "- Coming up: Mon 4 Mar 10:00–11:00 Review"


def test_a_calendar_event_that_cannot_be_read_is_named_once(app, tick, phone, tmp_path, monkeypatch):
    def write(*titles):
        events = (f"BEGIN:VEVENT\nUID:{each}\nSUMMARY:{each}\nDTSTART:soon\nEND:VEVENT\n" for each in titles)
        (tmp_path / "c.ics").write_text(f"BEGIN:VCALENDAR\n{''.join(events)}END:VCALENDAR\n")

    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-a-key-that-must-stay-here")
    app.save("watch", routine("", model="none", when={"calendar": "c.ics"}), folder=tmp_path)
    for titles in (["Dentist"], [], ["Dentist", f"Vet {key}"], ["Dentist"]):
        write(*titles)
        tick(minutes=10)
        said = "".join(each.problem for each in app.doctor() if each.kind == "trigger")
        assert ("Dentist" in said, "Vet" in said, key in said) == (bool(titles), bool(titles[1:]), False)
    first, second = (push["message"] for push in phone())
    assert '"Dentist" is unreadable' in first and "Vet" in second
    assert "Dentist" not in second and key not in second and app.history() == []
    for titles, told in ((["Dentist"], 2), ([], 2), (["Dentist"], 3)):
        write(*titles)
        tick(days=2)
        assert len(phone()) == told


def test_a_folder_fires_at_the_first_tick_after_it_has_settled(app, tick, provider, tmp_path):
    (inbox := tmp_path / "in").mkdir()
    app.save("watch", routine(when={"folder": str(inbox)}))
    tick()
    (inbox / "a.txt").write_text("An invoice")
    os.utime(inbox / "a.txt", (now := datetime.now(UTC).timestamp(), now))
    tick(seconds=5)
    assert provider.requests == []
    tick(seconds=6)
    tick(seconds=20)
    [request] = provider.requests
    assert "a.txt\nAn invoice" in request.last


def test_a_routine_fires_on_another_s_success_only(app, tick, provider):
    provider.script = ["Three findings.", "Passed on.", "NOTHING_TO_REPORT", ""]
    app.save("first", routine(schedule="every 1 hour"))
    app.save("watch", routine(when={"routine": "first"}))
    for _ in range(3):
        tick(hours=1)
    assert statuses(app, "first") == ["succeeded", "nothing-to-do", "failed"]
    assert statuses(app) == ["succeeded"] and "Three findings." in provider.requests[1].last


def test_routines_that_would_set_each_other_off_are_refused(app, provider):
    app.save("a", routine(when={"routine": "c"}))
    app.save("b", routine(when={"routine": "a"}))
    for name, leader in (("c", "B"), ("d", "d")):
        with pytest.raises(InputError, match="cycle"):
            app.save(name, routine(when={"routine": leader}))
    assert [each.name for each in app.list()] == ["a", "b"]


def test_a_routine_remembers_its_own_last_results(app, provider):
    provider.script = ["One.", "Two.", "Three.", "Four."]
    app.save("memo", routine(sources=[{"routine": "self", "last": 2}]))
    for _ in range(4):
        app.run("memo")
    assert "No results yet" in provider.requests[0].last
    assert [word in provider.requests[3].last for word in ("One.", "Two.", "Three.")] == [False, True, True]


def test_a_feed_that_is_both_trigger_and_source_shows_each_item_once(app, tick, provider, feed):
    sources = [{"feed": feed.url}, {"command": "echo My interests"}]
    app.save("watch", routine(when={"feed": feed.url}, sources=sources, only_if="changed"))
    tick()
    for title in ("Flood", "Fire"):
        feed.add(title)
        tick(hours=1)
    told = "".join(request.last for request in provider.requests)
    assert [told.count(title) for title in ("Old news", "Flood", "Fire")] == [0, 1, 1]


def test_a_run_by_hand_reads_the_trigger_and_loses_no_event(app, tick, provider, feed):
    app.save("watch", routine(when={"feed": feed.url}))
    tick()
    assert "Old news" in app.dry_run("watch").prompt
    assert app.run("watch").status == "succeeded" and "Old news" in provider.requests[0].last
    feed.add("Flood")
    tick(hours=1)
    assert "Flood" in provider.requests[1].last


def test_a_run_by_hand_pays_nothing_when_its_trigger_cannot_be_read(app, provider, site):
    app.save("watch", routine(when={"feed": f"{site.url}/gone"}))
    assert app.run("watch").status == "failed" and provider.requests == []
    app.change("watch", sources=[{"command": "echo notes"}])
    assert app.run("watch").status == "succeeded"


def test_with_no_model_the_events_are_a_tidy_list(app, tick, phone, feed):
    app.save("watch", routine("New on the blog:", model="none", when={"feed": feed.url}))
    tick()
    feed.add("Flood", "Fire")
    tick(hours=1)
    [push] = phone()
    assert (
        push["message"] == "New on the blog:\n\n- Flood https://example.org/1\n- Fire https://example.org/2"
    )


def test_a_login_page_in_place_of_a_feed_is_a_failure_told_once(app, tick, provider, phone, site, feed):
    app.save("watch", routine(title="News", when={"feed": feed.url}))
    tick()
    site.pages["/feed"] = "<html><form>Sign in</form></html>"
    for _ in range(5):
        tick(hours=1)
    assert statuses(app) == ["failed"] and app.show("watch").last_run.status == "failed"
    site.pages["/feed"] = feed
    tick(hours=1)
    assert app.show("watch").last_run is None
    assert [push["title"] for push in phone()] == ["News failed to check", "News works again"]
    assert provider.requests == []


def test_a_server_that_is_down_is_told_only_after_half_an_hour(app, tick, phone, site, feed):
    app.save("watch", routine(model="none", when={"feed": feed.url}))
    tick()
    site.pages["/feed"] = Page("", 503)
    for minutes, pushes in ((60, 0), (5, 0), (26, 1), (60, 1)):
        tick(minutes=minutes)
        assert len(phone()) == pushes


def test_a_run_by_hand_shows_what_a_price_watch_makes_of_the_page(app, site):
    app.save("watch", routine("Buy it.", model="none", when={"page": f"{site.url}/p", "below": 40}))
    site.pages["/p"] = "<p>Kettle 45,00 €"
    assert app.run("watch").output.endswith("Kettle 45,00 €\nThat is not below 40.")

    site.pages["/p"] = "<p>Kettle 45,00 €<p>Shipping 4,95 €"
    run = app.run("watch")
    assert run.status == "failed" and "under 40 or over it" in run.message


def test_unreadable_events_of_one_title_are_each_named(app, tick, phone, tmp_path):
    app.save("watch", routine("", model="none", when={"calendar": "c.ics"}), folder=tmp_path)
    events = ""
    for start in ("soon", "later"):
        events += f"BEGIN:VEVENT\nUID:{start}\nSUMMARY:Dentist\nDTSTART:{start}\nEND:VEVENT\n"
        (tmp_path / "c.ics").write_text(f"BEGIN:VCALENDAR\n{events}END:VCALENDAR\n")
        tick(minutes=10)
        assert start in phone()[-1]["message"]
    assert len(phone()) == 2


def test_each_cause_of_a_failing_look_is_told_once_and_fails_a_run_by_hand(app, tick, site, phone):
    def watch(below):
        app.save("watch", routine("", model="none", when={"page": f"{site.url}/p", "below": below}))

    watch(40)
    for page, told in (
        ("$49", 0),
        ("Sold out", 1),
        ("Back soon", 1),
        ("35 €", 2),
        ("Sold out", 2),
        ("30 €", 2),
    ):
        site.pages["/p"] = f"<p>{page}"
        tick(minutes=61)
        assert len(phone()) == told
    assert "is now in €" in phone()[-1]["message"] and "is now in €" in app.run("watch").message
    watch(25)
    assert app.run("watch").output.endswith("That is not below 25.")
