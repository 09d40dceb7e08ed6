"""A notice of an outage that comes with a 200 has taken no message."""

import asyncio

import pytest

from routines.notify.courier import Courier
from routines.notify.receipts import is_a_login_page
from tests.support.fixtures import routine

ADDRESS = "https://example.org/in"
FORMS = ["{}", "<h1>{}</h1>", "<!doctype html><title>Site</title><nav>Saved items</nav><h1>{}</h1>"]


def turns_away(page, message="The tram closes today."):
    return is_a_login_page(page.encode(), ADDRESS, ADDRESS, message)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "words",
    [
        "Sorry, we&rsquo;re performing some maintenance at the moment.",
        "Scheduled maintenance in progress. Thank you for your patience.",
        "Maintenance mode is on",
        "Down for maintenance, thank you!",
        "Maintenance in progress, your request was not saved",
        "Please note that your data is saved. We are down for maintenance.",
        "503 Service Unavailable",
        "We will be offline for maintenance until two.",
        "No messages accepted. We are down for maintenance.",
        "Under\n  maintenance.",
        "Briefly unavailable for scheduled maintenance.",
        "Service temporarily unavailable.",
    ],
)
def test_a_notice_of_an_outage_is_no_receipt(form, words):
    assert turns_away(form.format(words))
    assert turns_away(form.format(words), message="a")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "words",
    [
        "",
        "1",
        "Saved. We are down for maintenance on Sunday.",
        "Your note has been added. Be back soon!",
        "Maintenance log: 12 entries",
        "Maintenance",
        "Posted: the pump is under maintenance",
        "Next scheduled maintenance: Sunday.",
        "The site will be down for maintenance on Sunday. All 3 items saved.",
        "Please note that your request has been received and the office is closed for maintenance.",
        "Message delivered. Forwarding is down for maintenance.",
        "Message saved<br>Drafts will be lost<br>We are down for maintenance on Sundays",
        "Hello. Down for maintenance on Sunday, sorry for any inconvenience\nMessage received",
    ],
)
def test_a_receipt_may_speak_of_maintenance(form, words):
    assert not turns_away(form.format(words))


@pytest.mark.parametrize("form", ["Down for maintenance. {}", "<h1>Down for maintenance</h1><p>{}"])
@pytest.mark.parametrize(
    "words", ["Nothing is saved.", "Ask our customer success team.", "<button>OK</button>"]
)
def test_a_headline_outweighs_a_word_of_receipt(form, words):
    assert turns_away(form.format(words))


@pytest.mark.parametrize(
    ("page", "is_for_all", "is_sent"),
    [
        ("<html><h1>Acme</h1>We are upgrading. Please check back at ten.", True, False),
        ("<html><title>Maintenance | Acme</title>We return at ten.", True, False),
        ("Wegen Wartungsarbeiten nicht erreichbar, danke für Ihre Geduld.", True, False),
        ("n8n is starting up. Please wait", True, False),
        ("<html><h1>Message not sent</h1>Try again later.", True, False),
        ("<html><h1>Account Suspended</h1>", True, False),
        ("<html><h1>Be right back</h1>Please note that all your data is saved.", True, False),
        ("<html><h1>Acme</h1>Please note submitted forms are gone. Try again later.", True, False),
        ("<html><h1>Acme</h1>We are upgrading, and as a result saved items are hidden.", True, False),
        ("<html><h1>Acme</h1>Back soon. Any message sent now goes nowhere.", True, False),
        ("Forms submitted now will be lost. Try again later.", True, False),
        ("<html><h1>Acme</h1>Any questions? Message saved. Please note we are upgrading.", True, True),
        ("<html><p>Please note your number</p><p>Request received. Check back later.", True, True),
        ("Your message and any attachments were saved. Back soon!", True, True),
        ("<html><h1>Acme</h1>The site will be down for maintenance until ten.", True, False),
        ("<html><h1>Acme</h1>Message stored. No update required.", True, True),
        ("<html><h1>Notes</h1>Note saved.<footer>Something went wrong? Tell us.</footer>", True, True),
        ("Updating dashboard...", True, True),
        ("You've fired the maintenance event", True, True),
        ("<html><h1>Maintenance</h1>Your request has been received.", True, True),
        ("<html><h1>Alerts</h1><p>The NAS is currently offline", False, True),
        ("<html><h1>Alerts</h1><ul><li>The NAS is currently offline</ul>", True, True),
        ("<html><h1>Thanks, got it</h1><footer>Trouble? Try again later.</footer>", True, True),
    ],
)
def test_a_hint_counts_only_if_every_request_gets_it(app, site, page, is_for_all, is_sent):
    async def push():
        async with Courier(app.settings) as courier:
            return await courier.send_parts(f"json://127.0.0.1:{site.port}/in", "Hi", "Hello")

    site.pages |= dict.fromkeys(["/in", "/routines-probe"][: 1 + is_for_all], page)
    app.save("job", routine(model="none", deliver=[{"post": f"{site.url}/in"}], notify="none"))
    assert (app.run("job").delivery == "sent", asyncio.run(push()).parts) == (is_sent, is_sent)


def test_an_echo_a_script_and_json_are_no_such_notice():
    assert not turns_away("<html>Down for maintenance", message="NAS: down for maintenance")
    assert not turns_away("<html><script>oops = 'Try again later'</script>Thanks")
    assert not turns_away('{"text": "Down for maintenance"}')
