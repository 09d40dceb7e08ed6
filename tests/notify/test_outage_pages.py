"""A notice of an outage that comes with a 200 has taken no message."""

import pytest

from routines.notify.receipts import is_a_login_page, is_after_saving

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
        "Maintenance",
        "We'll be right back.",
        "Down for maintenance. Nothing you send is saved.",
        "Under\n  maintenance: entries can't be added.",
        "Briefly unavailable for scheduled maintenance.",
        "Service temporarily unavailable. Your data is safely stored.",
        "Wartungsarbeiten",
        "Site en maintenance",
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
        "Next scheduled maintenance: Sunday.",
    ],
)
def test_a_receipt_may_speak_of_maintenance(form, words):
    assert not turns_away(form.format(words))


def test_an_echo_a_script_and_json_are_no_such_notice():
    assert not turns_away("<html>Site is down", message="Site is down")
    assert not turns_away("<html><script>oops = 'Try again later'</script>Thanks")
    assert not turns_away('{"text": "Down for maintenance"}')


def test_a_redirect_to_such_a_page_has_saved_nothing():
    assert not is_after_saving(302, ADDRESS, "/maintenance.html")
    assert is_after_saving(303, "https://example.org/maintenance/logs", "/maintenance/logs/12")
    assert is_after_saving(303, ADDRESS, "/notes/503")
