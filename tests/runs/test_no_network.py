"""A laptop wakes before its network. The briefing waits, and comes once and whole."""

import asyncio
import contextlib
import socket
import threading
from datetime import timedelta
from http.server import ThreadingHTTPServer

import pytest

from routines.core import clock, http
from routines.notify import sender
from routines.notify.courier import Courier
from routines.scheduling.due import Scheduler
from routines.testing import fail, say
from tests.support.fixtures import routine
from tests.support.servers import free_port
from tests.support.site import Page

FEED = "<rss><channel><item><title>Tram closes</title></item></channel></rss>"
LOGIN = Page("<!doctype html><html><body><form>Room number <input></form></body></html>")


@contextlib.contextmanager
def unplugged(site):
    """Refuse connections to the site, keeping its port."""
    site.__exit__()
    with socket.socket() as keeper:
        keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        keeper.bind(("127.0.0.1", site.port))
        yield
    site.server = ThreadingHTTPServer(("127.0.0.1", site.port), site.server.RequestHandlerClass)
    threading.Thread(target=site.server.serve_forever, args=(0.01,), daemon=True).start()


@pytest.fixture(autouse=True)
def apprise_in_this_process(monkeypatch):
    """Spare each try at the phone the start of a child."""

    async def send(_, url, title, body, *, skip=0, extras=None, is_a_copy=False):
        return (await asyncio.to_thread(list, sender.send(url, title, body, skip, is_a_copy=is_a_copy)))[-1]

    monkeypatch.setattr(Courier, "send_parts", send)


@pytest.fixture
def briefing(app, provider, site, phone, later):
    site.pages["/feed"] = FEED
    provider.script = lambda asked: say("The tram closes." if "Tram closes" in asked.text else "No news.")

    def briefing(*, optional=False, schedule="daily at 7", **keys):
        sources = [{"feed": f"{site.url}/feed", "optional": optional}]
        app.save("brief", routine(schedule=schedule, sources=sources, **keys))

    return briefing


@pytest.fixture(params=["tick", "serve"])
def live(request, app, later):
    """Move the clock by each of these minutes, with a pass of the scheduler after each."""
    scheduler = Scheduler(app.spend)

    async def one_pass():
        await scheduler.do_what_is_due()
        await scheduler.runner.idle()
        await asyncio.gather(scheduler.delivery.done(), scheduler.upkeep.done())

    with asyncio.Runner() as serve:

        def live(*minutes):
            for each in minutes:
                later(minutes=each, tick=request.param == "tick")
                if request.param == "serve":
                    serve.run(one_pass())

        yield live
        serve.run(http.close())


def heard(phone):
    return [(push["title"], push["message"]) for push in phone()]


@pytest.mark.parametrize("optional", [False, True])
def test_with_no_network_from_half_past_seven_to_nine_one_whole_briefing_comes_soon_after(
    app, provider, site, phone, briefing, live, optional
):
    briefing(optional=optional)
    with unplugged(site):
        live(90, *[4.5] * 20)
    assert clock.now().hour == 9 and not provider.requests
    live(4.5)
    assert heard(phone) == [("Brief", "The tram closes.")]
    live(60)
    assert len(phone()) == len(provider.requests) == len(app.history()) == 1


@pytest.mark.parametrize(
    "fetch",
    [
        "curl -s {}/feed",
        "curl --location --request GET --url ${{NO_SUCH:-{}}}/feed 2>/dev/null  # don't change",
        "curl -sSLG --data-urlencode 'q=a; b' {}/feed 2>&1",
        "curl -sS '{}/feed?a&b'",
        "/usr/bin/timeout -k 2 --preserve-status 10s curl -sS {}/feed",
        "curl -fsSL -m 9 \\\n -A 'a -d' --url {}/feed",
        "curl -s {0}/feed {0}/feed  # both",
    ],
)
def test_a_lone_curl_that_could_not_connect_goes_again(app, provider, site, later, fetch):
    app.save("brief", routine(schedule="daily at 7", sources=[{"command": fetch.format(site.url)}]))
    site.pages["/feed"] = "Tram closes"
    with unplugged(site):
        later(minutes=90)
    later(minutes=5)
    assert [run.status for run in app.history()] == ["succeeded"] and len(provider.requests) == 1


@pytest.mark.parametrize(
    "fetch",
    [
        "curl -V; curl -s {}",
        "curl -sLd job=1 {}",
        "curl -4sLd job=1 {}",
        "curl -X POST {}",
        "curl -s {} >/dev/null;exit 7",
        "curl --form-string a=1 {}",
        'curl -H "X: $(date)" {}',
    ],
)
def test_a_command_that_may_have_acted_is_not_run_again(app, provider, site, later, tmp_path, fetch):
    source = {"command": fetch.format(site.url)}
    app.save("brief", routine(schedule="daily at 7", sources=[source]), folder=tmp_path)
    with unplugged(site):
        later(minutes=90)
    assert app.history()[0].status == "failed"


@pytest.mark.parametrize(
    "fetch",
    [
        "curl -sSL {up}/on",
        "curl -sL 2>/dev/null {up}/on",
        "curl -s {up}/act >/dev/null {down}",
        'curl -sL "$ADDRESS"',
    ],
)
def test_a_curl_whose_first_request_got_through_is_not_run_again(app, site, later, fetch):
    down = f"http://127.0.0.1:{free_port()}/"
    site.pages |= {"/on": Page("", 302, {"location": down}), "/act": ""}
    app.settings.set_env("ADDRESS", f"127.0.0.1:{site.port}/on")
    source = {"command": fetch.format(up=site.url, down=down), "env": ["ADDRESS"]}
    app.save("brief", routine(schedule="daily at 7", model="none", sources=[source]))
    later(minutes=90)
    later(minutes=5)
    assert (app.history()[0].status, len(site.visits)) == ("failed", 1)


def test_a_host_that_only_a_proxy_knows_holds_nothing(app, site, later):
    site.pages["http://app.invalid/"] = "Up"
    source = {"command": f"curl -sx {site.url} http://app.invalid/"}
    app.save("brief", routine(schedule="daily at 7", model="none", sources=[source]))
    later(minutes=90)
    assert app.history()[0].output == "Up"


@pytest.mark.parametrize(("hours", "found"), [(1, True), (4, False)])
def test_a_command_is_not_started_while_no_name_can_be_looked_up(
    app, later, tmp_path, monkeypatch, hours, found
):
    def look_up(*_):
        if is_online:
            return []
        raise socket.gaierror

    is_online = False
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    app.settings.set_config(
        ("providers", "far"), {"base_url": "https://models.invalid/v1", "billing": "free"}
    )
    source = {"command": "echo >> ran; exit 1"}
    app.save("brief", routine(schedule="daily at 7", model="far/any", sources=[source]), folder=tmp_path)
    later(minutes=90)
    assert "models.invalid can't be found" in app.history()[0].message and not (tmp_path / "ran").exists()
    is_online = found
    later(hours=hours)
    assert (tmp_path / "ran").read_text() == "\n"


def test_several_routines_send_no_stale_news_of_their_wait(app, site, phone, briefing, live):
    briefing()
    app.save("second", app.show("brief").text)
    with unplugged(site):
        live(90, *[4.5] * 9)
    live(4.5, 4.5)
    assert sorted(heard(phone)) == [("Brief", "The tram closes."), ("Second", "The tram closes.")]


@pytest.mark.parametrize("optional", [False, True])
def test_behind_a_login_page_it_waits_and_says_so_once_after_half_an_hour(
    provider, site, phone, briefing, later, optional
):
    briefing(optional=optional)
    site.pages["/feed"] = LOGIN
    for minutes in (90, 25):
        later(minutes=minutes)
    assert not phone()
    for minutes in (10, 30):
        later(minutes=minutes)
    assert not provider.requests
    site.pages["/feed"] = FEED
    later(minutes=5)
    assert [title for title, _ in heard(phone)] == ["Brief is waiting", "Brief works again", "Brief"]
    assert "login page" in heard(phone)[0][1] and heard(phone)[2][1] == "The tram closes."


def test_a_one_off_is_not_completed_until_it_has_run(app, site, phone, briefing, later):
    briefing(schedule="2027-03-10T07:00Z")
    with unplugged(site):
        for hours in (1.5, 1, 24):
            later(hours=hours)
    assert app.show("brief").state == "active"
    later(minutes=5)
    assert (app.show("brief").state, heard(phone)) == ("completed", [("Brief", "The tram closes.")])


def test_past_its_catch_up_it_fails_and_the_person_hears_when_the_network_is_back(
    provider, site, phone, briefing, later
):
    briefing(catch_up="2h")
    with unplugged(site):
        for minutes in (90, 40, 60):
            later(minutes=minutes)
    later(hours=1)
    assert [title for title, _ in heard(phone)] == ["Brief failed"] and not provider.requests


def test_a_source_that_was_missing_while_the_provider_was_away_is_read_again(
    provider, site, phone, briefing, later
):
    briefing(optional=True)
    site.pages["/feed"], model, provider.script = Page("", 503), provider.script, fail(401)
    later(hours=1)
    site.pages["/feed"], provider.script = FEED, model
    later(minutes=1)
    assert heard(phone)[-1] == ("Brief", "The tram closes.")


def test_a_missing_source_is_told_once_a_streak_though_the_runs_are_silent(app, site, phone, briefing, later):
    briefing(optional=True, model="none")
    later(hours=1)
    for page in (Page("", 404), Page("", 404), FEED, Page("", 404)):
        site.pages["/feed"] = page
        later(days=1)
    assert [title for title, _ in heard(phone)] == ["Brief", *["Brief ran without a source"] * 2]


def test_an_optional_source_that_stays_out_of_reach_holds_up_one_briefing_only(app, site, briefing, later):
    briefing(optional=True)
    site.pages["/feed"] = LOGIN
    for hours in (1, 3.1, 20.9):
        later(hours=hours)
    late = [run.finished_at - run.due_at > timedelta(hours=3) for run in app.history(status="succeeded")]
    assert late == [False, True]
