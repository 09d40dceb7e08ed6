"""What only a browser can show: scripts, typing, the keyboard, widths and colours. All share one Chromium."""

import os
import re
import shutil
from itertools import cycle
from pathlib import Path

import httpx
import pytest
import segno

from routines.core.money import to_dollars
from routines.core.words import money
from routines.testing.answers import call, fail, say
from routines.web.listener import listening
from tests.support.fixtures import eventually, routine
from tests.support.servers import free_port, running
from tests.support.telegram import OWNER, TOKEN, Telegram

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = playwright.expect
expect.set_options(timeout=60_000)

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 800}
CALENDAR = """BEGIN:VCALENDAR
BEGIN:VEVENT
UID:walk
DTSTART;VALUE=DATE:20200101
RRULE:FREQ=DAILY
SUMMARY:Walk the dog
END:VEVENT
END:VCALENDAR
"""
# Each new window would draw these as pages of their own, which takes most of its time.
NO_TOOLBAR = (
    "--disable-features=InitialWebUI,PreloadTopChromeWebUI,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,"
    "WebUIOmniboxPopup,WebUIReloadButton"
)


@pytest.fixture(scope="module")
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=program, args=[NO_TOOLBAR]) as browser,
    ):
        yield browser


@pytest.fixture
def page(chromium, server):
    """Signed in. Nothing may be loaded from elsewhere, break the page's policy or throw."""
    with chromium.new_context(base_url=server.address) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(server.address) or faults.append(sent.url))
        page.goto(server.link)
        yield page
        assert not faults


@pytest.fixture
def bot(app, monkeypatch):
    with Telegram() as bot:
        monkeypatch.setenv("ROUTINES_TELEGRAM_URL", bot.url)
        app.add_channel("telegram", f"tgram://{TOKEN}/{OWNER}")
        yield bot


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_raising_the_limit_on_the_paused_card_lets_the_held_run_go(app, provider, page):
    provider.script = [say("Dear work.", input_tokens=125_000), "The held run's result."]
    app.set_spending("0.50")
    app.save("dear", routine())
    app.run("dear", anyway=True)
    app.save("briefing", routine(schedule="in 1 second"))

    eventually(lambda: app.tick() or app.spending().held)

    card = page.locator("#routine-briefing")
    expect(page.get_by_role("heading", name="Paid routines are paused")).to_be_visible()
    expect(card).to_contain_text("Held by the monthly limit")
    button(page, "Keep paused").click()
    expect(button(page, "Keep paused")).to_have_count(0)
    assert app.spending().kept_paused and len(provider.requests) == 1

    page.get_by_label("New monthly limit").fill("35")
    button(page, "Raise the limit").click()
    expect(page.locator("#paused")).to_have_count(0)
    app.tick()
    expect(card).to_contain_text("The held run's result.")
    assert app.spending().limit_usd == 35


def test_a_routine_is_made_reviewed_turned_on_and_found_by_keyboard_alone(app, page):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("node => node === document.activeElement"):
                assert target.evaluate("node => getComputedStyle(node).outlineStyle") == "solid"
                return
        pytest.fail("Tab never got there")

    tab_to(page.get_by_role("link", name="New routine"))
    page.keyboard.press("Enter")
    for label, text in (("Title", "What's new?"), ("Prompt", "Say hello"), ("Schedule", "mondays at 7")):
        tab_to(page.get_by_label(label, exact=True))
        page.keyboard.type(text)
    expect(page.locator("#times li")).to_have_text([re.compile(r"Mon .* 07:00")] * 3)
    page.keyboard.press("Enter")

    expect(page.locator("#review")).to_contain_text(re.compile(r"Say hello[\s\S]*Roughly \$[\d.]+ a month"))
    assert app.show("whats-new").state == "draft"
    tab_to(button(page, "Turn on"))
    page.keyboard.press("Enter")
    tab_to(switch := page.get_by_role("switch", name="What's new?"))
    page.keyboard.press("Space")
    expect(switch).not_to_be_checked()
    expect(switch).to_be_focused()
    assert app.show("whats-new").state == "paused"

    for keys, typed, heading in (
        ("Control+k", "spend", "What routines may spend"),
        ("Meta+k", "what's", "What's new?"),
    ):
        page.wait_for_load_state()
        page.keyboard.press(keys)
        page.keyboard.type(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text(heading)


def test_a_run_is_watched_and_answered_and_a_double_click_approves_one_call(app, provider, page):
    provider.script = [call("shell", command="echo first"), call("shell", command="echo second"), "All done."]
    app.save("work", routine(tools=["shell"]))
    page.goto("/routines/work")
    button(page, "Run now").dblclick()
    expect(page.locator("#working")).to_be_visible()
    app.tick()

    button(page, "Approve").click()
    expect(page.locator("#working")).to_be_visible()
    app.tick()
    expect(page.locator(".callout pre")).to_contain_text("echo second")
    button(page, "Approve").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    opened = page.locator("details", has_text="shell answers").first
    opened.locator("summary").click()
    button(page, "Deny").click()
    expect(page.locator("#working")).to_be_visible()
    app.tick()
    expect(page.locator(".prose")).to_have_text("All done.")
    expect(opened.locator("pre")).to_be_visible()
    assert "denied" in provider.requests[-1].last and len(app.history()) == 1


def test_the_page_works_with_scripts_off(app, chromium, provider, server):
    app.save("hello", routine(schedule="0 7 29 6 *"))
    with chromium.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(server.link)
        page.get_by_role("button", name="Run now").click()
        expect(page.locator("#routine-hello")).to_contain_text("Running")
        app.tick()
        page.get_by_role("switch").click()
        expect(page.locator("#notices")).to_contain_text("Hello is off.")
        expect(page.locator("#routine-hello")).to_contain_text("Hello.")
        page.get_by_role("link", name="Runs", exact=True).click()
        page.reload()
        expect(page.locator("main")).to_contain_text("Hello")
        page.go_back()
        expect(page.locator("#routine-hello")).to_be_visible()
        page.goto(server.address)
        expect(page.get_by_role("heading")).to_have_text("Signed out")


@pytest.mark.parametrize("scripts", [True, False])
def test_what_the_browser_sends_another_local_server_cannot_read_or_act(
    app, chromium, provider, server, site, scripts
):
    provider.script = f"See [the other server]({site.url}/)."
    site.pages["/"] = "<!doctype html><title>Another server</title><h1>Hello</h1>"
    app.save("job", routine(title="A private title"))
    run = app.run("job", anyway=True)
    with chromium.new_context(java_script_enabled=scripts) as context:
        page = context.new_page()
        page.goto(server.link)
        page.get_by_role("link", name="Runs", exact=True).click()
        page.locator(f"a[href='/runs/{run.id}']").first.click()
        page.get_by_role("link", name="the other server").first.click()
        eventually(lambda: page.wait_for_timeout(10) or site.visits)
        page.goto(site.url)
        assert not scripts or page.evaluate("localStorage.length") == 0

    sent = {name.lower(): value for name, value in site.visits[0].headers.items() if name.lower() != "host"}
    assert "routines-" in sent["cookie"] and "page_key" not in str(sent)
    with httpx.Client(base_url=server.address, headers=sent, follow_redirects=True) as replay:
        replay.headers.update({"origin": server.address, "sec-fetch-site": "same-origin"})
        assert replay.put("/api/routines/spending", json={"limitUsd": 99}).status_code == 401
        assert replay.post("/routines/job/run").status_code == 401
        for path in ("/", "/?token=guess", "/routines/job", "/api/routines"):
            assert "private" not in replay.get(path).text
    assert (app.spending().limit_usd, len(app.history())) == (20, 1)


def test_it_stays_signed_in_across_reloads_new_tabs_and_back(app, page, server):
    for number in range(12):
        app.save(f"job-{number}", routine(model="none"))
    page.set_viewport_size({"width": 900, "height": 400})
    page.reload()
    expect(page).to_have_url(f"{server.address}/")
    (link := page.locator("#routine-job-9 a").first).scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    link.click()
    expect(page).to_have_title("Job 9 · routines")
    page.go_back()
    eventually(lambda: page.evaluate("scrollY") == scrolled > 0)
    assert page.evaluate("document.compatMode") == "CSS1Compat"

    tab = page.context.new_page()
    for path, shown in (
        ("/?page_key=planted", "Signed out"),
        ("/routines/job-3", "Job 3"),
        ("/?token=an-old-link", "Job 3"),
        ("/api/routines/job-3", '"title":"Job 3"'),
    ):
        tab.goto(path, wait_until="commit")
        expect(tab.locator("body")).to_contain_text(shown)


def test_a_refused_form_keeps_its_text_across_a_link_back_and_a_reload(app, page, server):
    app.save("job", routine(model="none"))
    page.goto("/routines/job/edit")
    for schedule in ("whenever", "some day"):
        page.get_by_label("Schedule", exact=True).fill(schedule)
        page.keyboard.press("Enter")
        expect(page.locator("#refused")).to_contain_text(schedule)
        expect(page.get_by_label("Schedule", exact=True)).to_have_value(schedule)
        expect(page).to_have_url(f"{server.address}/routines/job/edit")
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.type) or dialog.accept())
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page).to_have_title("Runs · routines")
    for leave in (page.go_back, page.reload):
        leave()
        expect(page.locator("#restored")).to_be_visible()
        expect(page.get_by_label("Schedule", exact=True)).to_have_value("some day")
    assert asked == ["beforeunload"] * 2
    page.get_by_label("Schedule", exact=True).fill("daily at 9")
    page.keyboard.press("Enter")
    expect(page.locator("#notices")).to_contain_text("Saved")
    assert app.show("job").schedule == "daily at 9"


def test_back_a_double_click_and_a_lost_answer_undo_and_double_nothing(app, page):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.goto("/new?starter=digest")
    page.get_by_label("Prompt").fill("First")
    page.route("**/new*", lose_the_answer, times=1)
    button(page, "Save as a draft").click()
    expect(page.locator("#offline")).to_contain_text("What you typed is kept")
    button(page, "Save as a draft").dblclick()
    page.get_by_role("link", name="Edit", exact=True).click()
    assert app.count() == 1

    page.get_by_label("Prompt").fill("Second")
    button(page, "Save").click()
    expect(page.locator("#review")).to_contain_text("Second")
    app.change("weekly-digest", prompt="Newer")
    page.go_back()
    expect(page.get_by_label("Prompt")).to_have_value("Newer")
    page.get_by_label("Title").fill("Renamed")
    button(page, "Save").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Renamed")
    assert app.show("weekly-digest").prompt == "Newer"


def test_from_an_empty_home_a_briefing_reaches_a_paired_ntfy_on_a_phone(
    chromium, provider, serve, site, tmp_path, monkeypatch
):
    key, port = provider.env["ANTHROPIC_API_KEY"], free_port()
    for name in ("ROUTINES_MODEL", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(name)
    site.pages["/day.ics"] = CALENDAR
    site.pages["/feed"] = (
        "<rss><channel><title>News</title><item><title>Ferry runs</title></item></channel></rss>"
    )
    provider.script = lambda _: "Your briefing."
    (config := tmp_path / "empty.yml").touch()
    server, topic = serve(), f"127.0.0.1:{port}/mine"
    with (
        running("ntfy", [port], "serve", "-c", str(config), "--listen-http", f"127.0.0.1:{port}"),
        chromium.new_context(viewport=PHONE) as context,
    ):
        (page := context.new_page()).goto(server.link)
        page.get_by_role("link", name="Set up a model").click()
        page.get_by_label("Provider").select_option("anthropic")
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.locator("#model")).to_contain_text("Its key is set")
        expect(page.get_by_label("API key")).to_have_value("")
        page.get_by_label("Channel name").fill("phone")
        page.get_by_label("Its address").fill(f"ntfy://{topic}?mode=private")
        page.keyboard.press("Enter")
        button(page, "Test: phone").click()
        expect(page.locator("#notices")).to_contain_text("A test was sent")
        button(page, "Pair: phone").dblclick()
        code = segno.make_qr(f"http://{topic}").svg_data_uri(scale=5, light="#fff")
        expect(page.get_by_alt_text("QR code")).to_have_attribute("src", code)
        expect(page.locator("#channel-phone")).to_contain_text("(paired)")

        page.get_by_role("link", name="Routines", exact=True).click()
        page.get_by_role("link", name="Morning briefing").click()
        page.get_by_label("Calendar address").fill(f"{site.url}/day.ics")
        page.get_by_label("Feed address").fill(f"{site.url}/feed")
        button(page, "Preview source 3, feed").click()
        expect(page.locator("#preview-2")).to_contain_text("Ferry runs")
        expect(page.locator("#preview-2")).to_be_focused()
        button(page, "Save as a draft").click()
        button(page, "Turn on").click()
        button(page, "Run now").click()
        eventually(lambda: "Your briefing." in httpx.get(f"http://{topic}/json?poll=1").text)
    assert "Ferry runs" in (sent := str(provider.requests[-1])) and "Walk the dog" in sent


def test_a_question_outlasts_a_reload_back_and_a_lost_answer_and_is_billed_once(app, provider, page, cli):
    provider.script = [say("The ferry runs.", input_tokens=30_000), say("At nine.", input_tokens=40_000)]
    app.save("news", routine())
    app.run("news", anyway=True)
    page.set_viewport_size(PHONE)
    page.goto("/routines/news")
    (box := page.get_by_label("Ask about this")).press_sequentially("When?")
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page).to_have_title("Runs · routines")
    for move in (page.go_back, page.reload):
        move()
        expect(box).to_have_value("When?")

    page.route("**/ask", lambda route: (route.fetch(), route.abort()), times=1)
    box.press("Tab")
    with page.expect_event("requestfailed", lambda sent: sent.url.endswith("/ask")):
        page.keyboard.press("Enter")
    app.tick()
    expect(page.locator("#runs")).to_contain_text("At nine.")
    expect(box).to_have_value("When?")
    expect(page.locator("#notices")).to_contain_text("may not have been done")
    button(page, "Ask").dblclick()
    expect(page.locator("#asked")).to_contain_text("When?")
    expect(page.locator(".prose")).to_have_text("At nine.")

    _, second = (money(to_dollars(charge.cost)) for charge in provider.charges)
    expect(page.locator("#facts")).to_contain_text(second)
    assert second in cli("history").stdout
    page.go_back()
    expect(box).to_have_value("")
    page.goto("/spending")
    expect(page.locator("#gauge .headline strong")).to_have_text(total := money(to_dollars(provider.billed)))
    assert total in cli("spending").stdout


def test_small_forms_outlast_a_reload_and_back_and_no_secret_is_stored(app, page, monkeypatch):
    monkeypatch.delenv("ROUTINES_MODEL")
    asked, typed = [], {"Model name": "gpt-6-luna", "Channel name": "phone"}
    page.on("dialog", lambda dialog: asked.append(dialog.type) or dialog.accept())
    page.goto("/setup")
    page.get_by_label("Provider").select_option("openai")
    for label, text in {"API key": "sk-secret", "Its address": "json://secret", **typed}.items():
        page.get_by_label(label).press_sequentially(text)
    assert "secret" not in page.evaluate("JSON.stringify([{...sessionStorage}, {...localStorage}])")
    page.reload()
    for label, text in {**typed, "Provider": "openai", "API key": "", "Its address": ""}.items():
        expect(page.get_by_label(label)).to_have_value(text)
    assert asked == ["beforeunload"]

    page.goto("/spending")
    (limit := page.get_by_label("Monthly limit")).fill("35")
    page.goto("/runs")
    app.set_spending("5")
    page.go_back()
    expect(limit).to_have_value("35")
    for answer in ("has changed since you saw it", "The limit is $35"):
        limit.press("Enter")
        expect(page.locator("#notices")).to_contain_text(answer)


@pytest.mark.timeout(600)
def test_no_page_has_a_serious_accessibility_fault_or_is_too_wide(app, provider, bot, page):
    if not (axe := os.environ.get("TEST_AXE")):
        pytest.skip("TEST_AXE doesn't name axe-core's axe.min.js")
    provider.script = [
        say("# News\n\nSee https://example.org.", input_tokens=125_000),
        call("shell", command="ls"),
        *(
            "An answer to the question.",
            fail(504, headers={"retry-after": "0"}),
            fail(404),
            "A lighter answer.",
        ),
    ]
    app.set_spending("0.50")
    app.save("dear", routine(schedule="daily at 7", notify="none", notes=True))
    app.save("work", routine(tools=["shell"], notify="none"))
    app.save("draft", routine(sources=[{"file": "/no/such/file"}]), draft=True)
    good, waiting = (app.run(name, anyway=True).id for name in ("dear", "work"))

    asked = app.ask(good, "Why?", send=False).id
    app.set_notes("dear", "Seen: the ferry.")
    app.save("broken", routine(title="Unbroken" * 12, notify="none"))
    failed = app.run("broken", anyway=True).id

    def refuse():
        page.get_by_label("Run limit").fill("lots")
        button(page, "Save").click()
        expect(page.locator("#refused")).to_be_visible()

    def pair():
        button(page, "Pair: telegram").click()
        expect(page.get_by_alt_text("QR code")).to_be_visible()

    def compare():
        button(page, "Compare").click()
        expect(page.locator(".answers")).to_contain_text("A lighter answer.")

    def pause_all():
        page.get_by_text("Going away?").click()
        page.get_by_label("Until").fill("2 weeks")
        page.keyboard.press("Enter")
        expect(page.locator("#all-paused")).to_be_visible()

    faults, sizes = set(), cycle([(PHONE, DESKTOP), (DESKTOP, PHONE)])
    page.on("dialog", lambda dialog: dialog.accept())
    plan = "/routines/dear/compare?model=light"
    paths = (
        *(f"/runs/{run}" for run in (good, waiting, asked, failed, "no")),
        *("/runs", "/no", "/spending", "/doctor"),
        *("/routines/dear", "/routines/draft", "/routines/work/run", "/routines/dear/file"),
        *("/routines/dear/notes", "/describe", "/spending/advice", plan),
    )
    for path, then in (
        *((path, None) for path in paths),
        *(("/setup", pair), (plan, compare), ("/", pause_all), ("/routines/draft/edit", refuse)),
    ):
        page.goto(path)
        expect(page.locator("h1")).to_be_visible()
        if then:
            then()
        page.evaluate(Path(axe).read_text())
        for scheme, size in zip(("light", "dark"), next(sizes), strict=True):
            page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
            page.set_viewport_size(size)
            if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                faults.add((path, scheme, "too wide"))
            for found in page.evaluate("axe.run({resultTypes: ['violations']}).then(all => all.violations)"):
                if found["impact"] in ("serious", "critical"):
                    faults |= {(path, scheme, found["id"], node["html"]) for node in found["nodes"]}
    assert not faults


def test_an_open_page_says_signed_out_once_the_token_has_changed_and_takes_the_new_one(app, chromium):
    with chromium.new_context() as context:
        with listening(app, "127.0.0.1", 0) as server:
            (page := context.new_page()).goto(server.link)
        app.settings.set_env("ROUTINES_TOKEN", token := "another-token-of-some-length")
        with listening(app, "127.0.0.1", server.port):
            expect(page.get_by_role("heading", level=1)).to_have_text("Signed out")
            page.goto(server.link)
            expect(page.locator("main")).to_contain_text("wrong or out of date")
            expect(page.locator(".panel")).to_have_css("border-top-style", "solid")
            page.get_by_label("Token").fill(token)
            button(page, "Sign in").click()
            expect(page.get_by_role("link", name="New routine").first).to_be_visible()
