"""Secrets are planted, every feature is run against servers that repeat them, and all output is searched."""

import hashlib
import hmac
import json
import os
import random
import string
import sys
from urllib.parse import quote

import pytest
from mcp import Client, StdioServerParameters

from routines.service.base import wait_for
from routines.testing import call, calls, fail, say
from tests.support.dovecot import PASSWORD, Dovecot
from tests.support.fixtures import eventually, routine
from tests.support.shell import type_in
from tests.support.site import Page
from tests.support.upkeep import make_due

KINDS = ("key", "channel", "path", "query", "header", "hook", "proxy")
JSON = {"content-type": "application/json"}


@pytest.fixture
def planted(home, site, provider, monkeypatch):
    draw = random.Random(7)
    secrets = {kind: "".join(draw.choices(string.ascii_letters + string.digits, k=24)) for kind in KINDS}
    secrets["query"] += "+/="
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    lines = {
        "ANTHROPIC_API_KEY": secrets["key"],
        "FEED_URL": f"{site.url}/{secrets['path']}/feed.xml?token={quote(secrets['query'], safe='')}",
        "GONE_URL": f"{site.url}/{secrets['path']}/gone?token={quote(secrets['query'], safe='')}",
        "SHOP_TOKEN": secrets["header"],
        "MAIL_PASSWORD": PASSWORD,
        "HOOK_SECRET": secrets["hook"],
        "HTTPS_PROXY": f"http://ann:{secrets['proxy']}@127.0.0.1:{site.port}",
    }
    (home / ".env").write_text("".join(f"{name}='{value}'\n" for name, value in lines.items()))
    (home / "config.toml").write_text(f'[tools]\nprivate_hosts = ["127.0.0.1:{site.port}"]\n')
    return secrets | {"mail": PASSWORD}


def routines_of(site, imap, told):
    shop = {"json": f"{site.url}/shop", "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}}
    mail = {"mail": "INBOX", "host": f"127.0.0.1:{imap.port}", "user": "ann", "password": "${MAIL_PASSWORD}"}
    sources = [{"feed": "${FEED_URL}"}, shop, mail, {"file": str(told)}, {"command": f"cat {told}"}]
    daily = {"schedule": "daily at 7"}
    return {
        "reads": routine(sources=[*sources, {"page": "${GONE_URL}", "optional": True}], **daily),
        "digest": routine(sources=[{"feed": "${FEED_URL}"}], model="none", ping="${GONE_URL}", **daily),
        "acts": routine(
            "Act", tools=["read_page", "shell", "message_user"], allow=[{"shell": "cat *"}], **daily
        ),
        "refused": routine("Refused", **daily),
        "gone": routine(sources=[{"feed": "${GONE_URL}"}], **daily),
        "crashes": routine(sources=[{"command": f"cat {told} >&2; exit 1"}], **daily),
        "watches": routine(when={"page": "${GONE_URL}"}),
        "hooked": routine(when={"webhook": {"secret": "${HOOK_SECRET}"}}),
    }


def test_no_planted_secret_comes_out_anywhere(app, home, site, provider, planted, serve, tmp_path):
    every = " ".join(planted.values())
    (told := tmp_path / "told.txt").write_text(every)
    item = f"<item><title>News {every}</title><link>story?token={quote(planted['query'])}</link></item>"
    site.pages |= {
        f"/{planted['path']}/feed.xml": Page(f"<rss><channel>{item}</channel></rss>", headers={}),
        f"/{planted['path']}/gone": lambda visit: Page(f"No {visit.path}", 404),
        "/shop": lambda visit: Page(json.dumps({"you": visit.headers["authorization"]}), headers=JSON),
        "/page": f"<p>{every}</p>",
    }
    app.add_channel("phone", site.channel(planted["channel"]))

    def model(request):
        if "Refused" in request.text:
            return fail(400, f"Bad request from {every}")
        if not request.tools:
            return say(f"I saw {every}", thinking=every)
        if request.step:
            return call("shell", command=f"echo {planted['key']}")
        reads = call("read_page", url=f"{site.url}/page"), call("shell", command=f"cat {told}")
        return calls(*reads, call("message_user", text=every), text=every, thinking=every)

    provider.script = model
    out = {}
    with Dovecot() as imap:
        imap.deliver("ann", "Yours", body=every)
        for name, text in (texts := routines_of(site, imap, told)).items():
            app.save(name, text)
        out["dry run"] = type_in("run reads --dry-run").output
        make_due(app)
        server = serve()
        signature = hmac.new(planted["hook"].encode(), every.encode(), hashlib.sha256).hexdigest()
        signed = {"x-hub-signature-256": f"sha256={signature}"}
        assert server.api.post(app.show("hooked").hook, content=every, headers=signed).status_code == 202
        eventually(
            lambda: sum(run.delivery == "sent" or run.routine == "watches" for run in app.history()) == 8
        )
    assert {run.routine: run.status for run in app.history()} == (
        dict.fromkeys(("reads", "digest", "hooked"), "succeeded")
        | dict.fromkeys(("refused", "gone", "crashes", "watches"), "failed")
        | {"acts": "needs-you"}
    )

    paths = ["/", "/runs", "/doctor", "/spending", "/setup", "/metrics", "/api/routines", "/api/runs"]
    lines = ["list", "history", "history --csv", "history --json", "doctor", "spending", "notify list"]
    for run in app.history():
        paths += [f"/runs/{run.id}", f"/api/runs/{run.id}/log", f"/routines/{run.routine}"]
        lines += [f"log {run.id} --full", f"show {run.routine}"]
    out |= {path: server.api.get(path).raise_for_status().text for path in paths}
    server.stop()
    out["serve"] = server.log.read_text()
    out |= {line: type_in(line).output for line in [*lines, "run gone", f"backup {tmp_path / 'backup'}"]}
    out["backup"] = (tmp_path / "backup").read_text()
    out["agent"] = wait_for(seen_by_an_agent(texts))
    out["pushes"] = json.dumps(site.pushes(planted["channel"]))
    out["requests"] = json.dumps([request.body for request in provider.requests])
    out["database"] = "".join(file.read_text("latin-1") for file in home.glob("routines.db*"))

    assert all("[hidden]" in out[place] for place in ("dry run", "pushes", "requests", "backup", "/api/runs"))
    assert not provider.rejected
    leaks = [(kind, place) for kind, secret in planted.items() for place in out if secret[:24] in out[place]]
    assert leaks == []


async def seen_by_an_agent(names):
    program = StdioServerParameters(
        command=sys.executable, args=["-m", "routines", "mcp"], env=dict(os.environ)
    )
    async with Client(program) as client:
        return str([await client.call_tool("list_routines", {"name": name}) for name in names])


def test_a_key_that_was_set_after_a_run_is_hidden_in_what_that_run_left(app, provider, serve):
    provider.script = ["It is k3yX9q7Lm2Zp.", "As I said."]
    app.save("hello", routine())
    app.save("fails", routine(sources=[{"file": "k3yX9q7Lm2Zp"}]))
    run, _ = app.run("hello"), app.run("fails")
    app.settings.env_file.write_text("SHOP_KEY=k3yX9q7Lm2Zp\n")
    server = serve()
    shown = [type_in(command).output for command in ("log hello --full", "history --json", "list --json")]
    shown += [server.api.get(path).text for path in ("/", "/runs", "/routines/hello", f"/api/runs/{run.id}")]
    app.ask(run.id, "Why?")
    for text in (*shown, provider.requests[-1].text):
        assert "[hidden]" in text and "k3yX9" not in text


def test_a_password_that_is_a_word_does_not_spoil_a_file_that_the_model_writes(app, home, provider):
    (home / ".env").write_text("DB_PASSWORD=postgres\n")
    provider.script = [call("write_file", path="a.yml", content="image: postgres"), "Done."]
    app.save("writes", routine(tools=["files"]))
    run = app.run("writes")
    assert (home / "runs" / run.id / "files" / "a.yml").read_text() == "image: postgres"


@pytest.mark.parametrize(
    "source",
    [
        *({"feed": f"http://bob:pa{mark}Cm7Lm29ZpT4v@HOST/feed"} for mark in "#/?"),
        *(
            {"command": f"echo {words}"}
            for words in (
                '"http://HOST/c?token=Cm7Lm29ZpT4v" | tr -d \'"\' | cut -d= -f2',
                "-H 'Authorization: Bearer Cm7Lm29ZpT4v'",
                "--api-key Cm7Lm29ZpT4v",
                "TOKEN=Cm7Lm29ZpT4v",
            )
        ),
    ],
)
def test_a_secret_typed_into_a_source_comes_out_nowhere(app, provider, phone, site, tmp_path, source):
    source = {kind: text.replace("HOST", site.url.removeprefix("http://")) for kind, text in source.items()}
    app.save("job", routine(schedule="daily at 7", sources=[source]))
    make_due(app)
    app.tick()
    app.backup(tmp_path / "backup")
    (run,) = app.history()
    assert run.status == ("failed" if "feed" in source else "succeeded")
    out = f"{run}{provider.requests}{phone()}{(tmp_path / 'backup').read_text()}"
    assert "Cm7Lm29ZpT4v" not in out and "bob:pa" not in out
