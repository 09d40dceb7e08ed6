"""How far a message got, and whether the service may have it though it didn't say so."""

import contextlib
import json
import socketserver
import threading

import pytest

from routines.core.settings import Settings
from routines.notify.courier import BROKE_OFF, Courier, Sent
from routines.notify.receipts import NO_RECEIPT
from tests.support.servers import free_port
from tests.support.site import Page


@pytest.fixture
async def courier():
    async with Courier(Settings()) as courier:
        yield courier


@contextlib.contextmanager
def server(talk):
    """A server on loopback that hangs up once `talk(reader, writer)` returns."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            talk(self.rfile, self.wfile)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        yield listener.server_address[1]
        listener.shutdown()


def mail_server(last_word):
    def talk(reader, writer):
        writer.write(b"220 Hello\r\n")
        while reader.readline().strip().lower() != b"data":
            writer.write(b"250 Yes\r\n")
        writer.write(b"354 Go on\r\n")
        while reader.readline() != b".\r\n":
            pass
        writer.write(last_word)

    return talk


async def test_a_lost_answer_is_told_apart_from_a_refusal_and_from_a_service_that_was_never_reached(
    courier, site
):
    def hang_up(_):
        raise ConnectionError

    freed = threading.Event()
    site.pages |= {"/lost": hang_up, "/slow": lambda _: freed.wait(60) and "", "/no": Page("", 503)}
    site.pages["/cut"] = Page("{", headers={"content-length": 100})
    here = f"json://127.0.0.1:{site.port}"
    assert await courier.send_parts(site.channel(), "Hi", "Hello") == Sent(1)
    for path in ("/lost", "/slow?rto=0.2", "/cut"):
        sent = await courier.send_parts(here + path, "Hi", "Hello")
        assert (sent.parts, bool(sent.error), sent.unanswered) == (0, True, True)
    freed.set()
    assert await courier.send_parts(here + "/no", "Hi", "Hello") == Sent(
        0, "The service answered with status 503."
    )
    with server(lambda reader, _: reader.read(1)) as port:
        for url in (f"json://127.0.0.1:{free_port()}", f"jsons://127.0.0.1:{port}"):
            assert await courier.send_parts(url, "Hi", "Hello") == Sent(0, "The service couldn't be reached.")


async def test_a_port_whose_server_is_down_behind_it_has_not_taken_the_message(courier):
    with server(lambda *_: None) as port:
        sent = await courier.send_parts(f"ntfy://127.0.0.1:{port}/topic?mode=private", "Hi", "Hello")
    assert sent == Sent(0, "The service couldn't be reached.")


async def test_a_mail_is_unanswered_only_once_its_text_went_out(courier):
    async def send(talk):
        with server(talk) as port:
            url = f"mailto://127.0.0.1:{port}?from=a@example.org&to=b@example.org&mode=insecure"
            return await courier.send_parts(url, "Hi", "Hello")

    assert await send(mail_server(b"250 Taken\r\n")) == Sent(1)
    assert (await send(mail_server(b""))).unanswered
    assert await send(mail_server(b"552 Full\r\n")) == Sent(0, "The mail server answered with status 552.")
    assert await send(lambda *_: None) == Sent(0, "The service couldn't be reached.")


LOGIN_PAGES = [
    "<html><title>Hotel</title>Welcome to our Wi-Fi. Accept the terms to go on.",
    "<html><form>Tunnus <input type=password></form>",
    "<html><meta http-equiv=refresh content='0; url=http://gate.example.org/start'>",
    "<html><meta http-equiv=refresh content='1; URL=/login.html?next=x'>",
    '<html><script>window.location="http://127.0.0.1:1000/gate?0a0b"</script>',
    "<script>window.location.href = 'https://gate.example.org/start'</script>",
]


async def test_a_login_page_has_taken_no_message(courier, site):
    here = f"127.0.0.1:{site.port}"
    urls = (
        f"ntfy://{here}/topic?mode=private",
        f"gotify://{here}/token",
        f"json://{here}/",
        f"mmost://{here}/t",
    )
    for page in (*LOGIN_PAGES, Page("", 302, {"location": "/authentication-flow"})):
        site.pages |= dict.fromkeys(("/", "/message", "/hooks/t"), page) | {
            "/authentication-flow": "<html>Hello"
        }
        for url in urls:
            assert await courier.send_parts(url, "Hi", "Hello") == Sent(0, NO_RECEIPT)


async def test_only_a_webhook_may_answer_with_a_page_of_its_own(courier, site):
    site.pages |= {"/": "<html>Thank you", "/script": Page("", 302, {"location": "/"})}
    ntfy = f"ntfy://127.0.0.1:{site.port}/topic?mode=private"
    assert await courier.send_parts(ntfy, "Hi", "Hello") == Sent(0, NO_RECEIPT)
    for path in ("/", "/script"):
        assert await courier.send_parts(f"json://127.0.0.1:{site.port}{path}", "Hi", "Hello") == Sent(1)
    said = "Sign in to the guest Wi-Fi"
    echoes = (f"<html><pre>{said}</pre>", f"<html>{said.replace(' ', '+')}")
    for own in ("<html><header><input type=password></header>Thank you", *echoes):
        site.pages["/"] = own
        assert await courier.send_parts(f"json://127.0.0.1:{site.port}/", "Hi", said) == Sent(1)
    site.pages["/"] = json.dumps({"message": LOGIN_PAGES[0]})
    assert await courier.send_parts(ntfy, "Hi", LOGIN_PAGES[0]) == Sent(1)


@pytest.mark.parametrize(("status", "to", "sent"), [(301, "/new", 0), (302, "/in/", 0), (308, "/new", 1)])
async def test_a_redirect_that_drops_the_message_has_not_delivered_it(courier, site, status, to, sent):
    site.pages |= {"/in": Page("", status, {"location": to}), to: "{}"}
    assert (await courier.send_parts(f"json://127.0.0.1:{site.port}/in", "Hi", "Hello")).parts == sent
    assert bool(site.visits[-1].body) == sent


@pytest.mark.parametrize(("status", "to"), [(303, "/notes"), (302, "/notes?saved"), (303, "/sessions/12")])
async def test_a_webhook_that_saves_and_then_redirects_has_the_message(courier, site, status, to):
    def answer(visit):
        return Page("", status, {"location": to}) if visit.method == "POST" else "<html>Saved."

    site.pages |= {"/notes": answer, "/sessions/12": answer}
    assert await courier.send_parts(f"json://127.0.0.1:{site.port}/notes", "Hi", "Hello") == Sent(1)


@pytest.mark.parametrize("shown", [Page("", 404), Page("", 401), Page("", 302, {"location": "/login"})])
async def test_a_webhook_that_redirects_to_a_page_that_is_shut_may_have_the_message(courier, site, shown):
    site.pages |= {"/in": Page("", 303, {"location": "/saved"}), "/saved": shown, "/login": LOGIN_PAGES[1]}
    sent = await courier.send_parts(f"json://127.0.0.1:{site.port}/in", "Hi", "Hello")
    assert (sent.parts, sent.unanswered) == (0, True)


@pytest.mark.parametrize("start", ["/in", "/old"])
@pytest.mark.parametrize("shown", [400, 500, 503, 504, "closed", "endless"])
async def test_a_redirect_to_a_page_that_fails_is_a_copy_unless_every_request_leads_there(
    courier, site, start, shown
):
    to = f"http://127.0.0.1:{free_port()}/notes" if shown == "closed" else "/notes"
    site.pages |= {"/old": Page("", 308, {"location": "/in"}), "/in": Page("", 303, {"location": to})}
    site.pages["/notes"] = site.pages["/in"] if shown == "endless" else Page("Oops", shown)
    url = f"json://127.0.0.1:{site.port}{start}"
    assert await courier.send_parts(url, "Hi", "Hello") == Sent(0, BROKE_OFF, unanswered=True)
    site.pages["/routines-probe"] = site.pages["/in"]
    sent = await courier.send_parts(url, "Hi", "Hello")
    assert sent.error and not sent.unanswered


async def test_a_page_named_for_maintenance_is_an_outage_only_if_every_request_leads_there(courier, site):
    site.pages |= {"/in": Page("", 302, {"location": "/maintenance"}), "/maintenance": "<html><img>"}
    assert await courier.send_parts(url := f"json://127.0.0.1:{site.port}/in", "Hi", "Hello") == Sent(1)
    site.pages["/routines-probe"] = site.pages["/in"]
    assert await courier.send_parts(url, "Hi", "Hello") == Sent(0, NO_RECEIPT)


@pytest.mark.parametrize("page", ["<html>Down for maintenance.", "<html>Sorry, back at ten.", LOGIN_PAGES[1]])
async def test_a_server_that_redirects_everything_has_taken_nothing(courier, site, page):
    site.pages |= dict.fromkeys(("/in", "/routines-probe"), Page("", 302, {"location": "/"})) | {"/": page}
    assert await courier.send_parts(f"json://127.0.0.1:{site.port}/in", "Hi", "Hello") == Sent(0, NO_RECEIPT)


@pytest.mark.parametrize(("to", "page"), [("/thank-you", "<html>Got it."), ("/last", "{}")])
async def test_a_receipt_counts_though_every_address_leads_to_it(courier, site, to, page):
    site.pages |= dict.fromkeys(("/in", "/routines-probe"), Page("", 302, {"location": to})) | {to: page}
    assert await courier.send_parts(f"json://127.0.0.1:{site.port}/in", "Hi", "Hello") == Sent(1)


@pytest.mark.parametrize(("status", "sent"), [(303, (1, False)), (302, (0, True))])
async def test_a_site_that_leads_everything_to_its_home_page_is_not_flooded(courier, site, status, sent):
    site.pages |= dict.fromkeys(("/in", "/routines-probe"), Page("", status, {"location": "/"}))
    site.pages["/"] = "<html>My notes"
    done = await courier.send_parts(f"json://127.0.0.1:{site.port}/in", "Hi", "Hello")
    assert (done.parts, done.unanswered) == sent


@pytest.mark.parametrize(("to", "page"), [("/login", LOGIN_PAGES[1]), ("/start", LOGIN_PAGES[0])])
async def test_a_redirect_straight_to_a_login_is_no_copy(courier, site, to, page):
    site.pages |= {"/in": Page("", 302, {"location": to}), to: page}
    assert await courier.send_parts(f"json://127.0.0.1:{site.port}/in", "Hi", "Hello") == Sent(0, NO_RECEIPT)
