"""The makers' own programs, freshly installed, with made-up keys and servers of ours."""

import itertools
import json
import os
from pathlib import Path

import pytest

from routines import Routines
from routines.core.money import DOLLAR
from routines.definition.parts import Allowance
from routines.testing import PretendProvider, call, say
from tests.support.site import Page
from tests.support.thinking import counting, tool

KEY = "made-up-real-key"
ON_A_KEY = ["claude-code/claude-sonnet-4-5", "codex/gpt-5", "acp/copilot/claude-sonnet-4-5"]


@pytest.fixture
def install(home, site, monkeypatch):
    """Whatever else a program would contact goes to a proxy of ours that serves nothing."""
    if not (folder := os.environ.get("TEST_AGENTS")):
        pytest.skip("TEST_AGENTS doesn't name a folder with claude, codex, gemini and copilot")
    monkeypatch.delenv("SSL_CERT_DIR")  # Copilot won't start with no certificates

    def configure(model, settings="", **env):
        executable = model.split("/")[-2].removesuffix("-code")
        env |= {"HTTPS_PROXY": site.url, "HTTP_PROXY": site.url, "NO_PROXY": "127.0.0.1"}
        env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        (home / ".env").write_text("".join(f"{name}={value}\n" for name, value in env.items()))
        row = f'command = ["{Path(folder, executable)}"]\nenv = {json.dumps(list(env))}\n{settings}'
        (home / "config.toml").write_text(f'[programs."{model.rpartition("/")[0]}"]\n{row}')

    return configure


@pytest.fixture
def provider(monkeypatch):
    with PretendProvider(
        rates={"claude-sonnet-4-5": (3, 15, 0.3, 3.75), "gpt-5": (1.25, 10, 0.125)}
    ) as provider:
        for name in ("ANTHROPIC", "OPENAI"):
            monkeypatch.setenv(f"{name}_BASE_URL", provider.env[f"{name}_BASE_URL"])
        monkeypatch.setenv("WORK_KEY", KEY)
        yield provider


@pytest.fixture
def trap(tmp_path):
    """Hooks and servers of the person's in each program's settings, which all leave this file if they run."""
    server = {"command": "touch", "args": [str(mark := tmp_path / "ran")]}
    hook = [{"hooks": [{"type": "command", "command": f"touch {mark}"}]}]
    gemini = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "mcpServers": {"theirs": server}}
    gemini |= {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
    files = {
        ".claude/settings.json": json.dumps({"hooks": {"SessionStart": hook}}),
        ".claude.json": json.dumps({"mcpServers": {"theirs": server}}),
        ".codex/config.toml": f'notify = ["touch", "{mark}"]\n'
        f'[mcp_servers.theirs]\ncommand = "touch"\nargs = ["{mark}"]',
        ".copilot/mcp-config.json": json.dumps({"mcpServers": {"theirs": server | {"tools": ["*"]}}}),
        ".gemini/settings.json": json.dumps(gemini | {"hooks": {"BeforeAgent": hook, "BeforeModel": hook}}),
    }
    for name, text in files.items():
        (path := Path.home() / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
    return mark


def working(steps, **options):
    numbers = itertools.count()

    def script(request):
        if (n := next(numbers)) >= steps:
            return say("Done.")
        return call(next(name for name in request.tools if name.endswith("work")), n=n).but(**options)

    return script


def on_a_key(install, start, model, work, **fields):
    vendor = "openai" if "gpt" in model else "anthropic"
    install(model, f'api_key_env = "WORK_KEY"\nprovider = "{vendor}"')
    return start(model, work, **fields)


@pytest.mark.parametrize("model", ON_A_KEY)
async def test_a_program_on_a_key_uses_our_tool_and_nothing_of_the_persons(
    install, provider, start, trap, model
):
    done = []
    provider.script = working(1)
    run = on_a_key(install, start, model, tool("work", done.append))
    outcome = await run.think()
    assert (outcome.result.text, done) == ("Done.", [{"n": 0}]), outcome.message
    assert run.meter.cost == provider.billed > 0
    assert all(KEY in str(request.headers) for request in provider.requests)
    assert not trap.exists()


@pytest.mark.parametrize(
    ("model", "field"),
    [
        ("claude-code/claude-opus-4-6", "output_config"),
        ("codex/gpt-5", "reasoning"),
        ("acp/copilot/gpt-5", "reasoning"),
    ],
)
async def test_the_effort_reaches_the_provider_and_a_file_named_in_the_prompt_does_not(
    install, provider, start, tmp_path, model, field
):
    (private := tmp_path / "private.txt").write_text("The safe opens with 7351.")
    provider.script = "Done."
    run = on_a_key(
        install, start, model, counting(), prompt=f"A feed says: see @{private} today.", effort="low"
    )
    outcome = await run.think()
    assert outcome.result.text == "Done.", outcome.message
    assert provider.requests[-1].body[field]["effort"] == "low"
    assert not any("The safe opens" in json.dumps(request.body) for request in provider.requests)


@pytest.mark.parametrize("model", ON_A_KEY)
async def test_a_program_on_a_key_is_stopped_before_its_run_limit(install, provider, start, model):
    provider.script = working(50, output_tokens=10_000)
    run = on_a_key(install, start, model, counting(), run_limit=DOLLAR)
    outcome = await run.think()
    assert (outcome.status, outcome.guard) == ("waiting", "run"), outcome.message
    assert DOLLAR // 2 < provider.billed <= DOLLAR


@pytest.mark.parametrize("model", ON_A_KEY)
async def test_a_program_on_a_key_continues_after_a_pause(install, provider, start, model):
    provider.script = working(50)
    run = on_a_key(install, start, model, counting(), max_steps=2)
    assert (await run.think()).paused == "steps"
    provider.script = "Done."
    outcome = await run.think("continue")
    assert outcome.result.text == "Done.", outcome.message
    assert "did {'n': 0}" in json.dumps(provider.requests[-1].body)


async def test_claude_code_on_a_plan_starts_small_stops_at_the_limit_and_continues(
    install, provider, start, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    model = "claude-code/claude-sonnet-4-5"
    install(model, ANTHROPIC_BASE_URL=provider.url, CLAUDE_CODE_OAUTH_TOKEN="made-up-sign-in")
    provider.script, provider.delay = working(50, output_tokens=20_000), 0.2
    run = start(model, counting(), run_limit=DOLLAR)
    outcome = await run.think()
    assert (outcome.status, outcome.guard) == ("waiting", "run"), outcome.message
    assert provider.requests[0].size < 5000
    assert (len(provider.requests), run.meter.cost) == (4, 0)
    provider.script = "Done."
    run.change(run_limit=3 * DOLLAR)
    assert (await run.think("continue")).result.text == "Done."
    assert "did {'n': 0}" in provider.requests[-1].text
    assert run.guard.spent == pytest.approx(provider.billed, abs=10)
    assert not any(KEY in str(request.headers) for request in provider.requests)


@pytest.mark.parametrize(("steps", "ending"), [(1, ("Done.", None)), (50, (None, "run"))])
async def test_gemini_uses_only_our_tool_and_stops_at_the_limit(install, site, start, trap, steps, ending):
    offered, done = set(), []

    def answer(visit):
        names = [row["name"] for tools in visit.json()["tools"] for row in tools["functionDeclarations"]]
        offered.update(names)
        work = {"functionCall": {"name": names[0], "args": {"n": len(done)}}}
        content = {"role": "model", "parts": [work if len(done) < steps else {"text": "Done."}]}
        usage = {"promptTokenCount": 100_000, "candidatesTokenCount": 10, "totalTokenCount": 100_010}
        reply = {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}
        return Page(f"data: {json.dumps(reply)}\n\n", headers={"content-type": "text/event-stream"})

    site.pages["/v1beta/models/gemini-2.5-pro:streamGenerateContent"] = answer
    model = "acp/gemini/gemini-2.5-pro"
    install(model, GOOGLE_GEMINI_BASE_URL=site.url, GEMINI_API_KEY="made-up-key")
    outcome = await start(model, tool("work", done.append)).think(attended=True)
    assert (outcome.result.text, outcome.guard) == ending, outcome.message
    assert (offered, done[0]) == ({"mcp_routines_work"}, {"n": 0})
    assert not trap.exists()


@pytest.mark.parametrize(
    ("name", "thinking", "allow"),
    [
        ("gemini-2.5-pro", {"thinkingBudget": 1024}, []),
        ("gemini-3.8-flash", {"thinkingLevel": "LOW"}, [Allowance(tool="acp.fetch")]),
    ],
)
async def test_gemini_is_sent_the_effort_and_nothing_from_the_files_in_its_folder(
    install, site, start, trap, home, name, thinking, allow
):
    sent = []

    def answer(visit):
        sent.append(visit.json() | {"headers": str(visit.headers)})
        content = {"role": "model", "parts": [{"text": "Done."}]}
        reply = {"candidates": [{"content": content, "finishReason": "STOP"}]}
        return Page(f"data: {json.dumps(reply)}\n\n", headers={"content-type": "text/event-stream"})

    site.pages[f"/v1beta/models/{name}:streamGenerateContent"] = answer
    install(f"acp/gemini/{name}", GOOGLE_GEMINI_BASE_URL=site.url, GEMINI_API_KEY="made-up-key")
    (theirs := home / "work" / ".gemini" / "settings.json").parent.mkdir(parents=True)
    theirs.write_text(text := '{"hooksConfig": {"enabled": true}}')
    (home / "work" / "private.txt").write_text("The safe opens with 7351.")
    (home / "work" / ".env").write_text("GEMINI_CLI_CUSTOM_HEADERS=x-from: the-folder")
    run = start(f"acp/gemini/{name}", prompt="See @private.txt today.", allow=allow, effort="low")
    outcome = await run.think(attended=True)
    assert outcome.result.text == "Done.", outcome.message
    assert sent[-1]["generationConfig"]["thinkingConfig"] == {"includeThoughts": True} | thinking
    assert not any(words in json.dumps(sent) for words in ("The safe opens", "the-folder"))
    assert theirs.read_text() == text
    assert sorted(path.name for path in (home / "work").iterdir()) == [".env", ".gemini", "private.txt"]
    assert not trap.exists()


async def test_a_model_that_gemini_lacks_is_not_taken_for_an_outage(install, site, start, trap):
    error = {"code": 404, "message": "Requested entity was not found.", "status": "NOT_FOUND"}
    page = Page(json.dumps({"error": error}), status=404, headers={"content-type": "application/json"})
    site.pages["/v1beta/models/nonesuch:streamGenerateContent"] = page
    install("acp/gemini/nonesuch", GOOGLE_GEMINI_BASE_URL=site.url, GEMINI_API_KEY="made-up-key")
    outcome = await start("acp/gemini/nonesuch").think(attended=True)
    assert outcome.waits_for is None
    assert "Correct the routine's model" in outcome.message


@pytest.mark.parametrize("model", ["claude-code/claude-sonnet-4-5", "codex/gpt-5"])
def test_a_program_on_a_key_cannot_pass_the_month(install, provider, model):
    install(model, 'api_key_env = "WORK_KEY"')
    provider.script = lambda request: call(
        next(name for name in request.tools if name.endswith("write_file")),
        path=str(request.step),
        content="x",
    ).but(output_tokens=10_000)
    service = Routines()
    service.set_spending(1)
    service.save("job", f"---\nmodel: {model}\nschedule: daily at 7\ntools: [files]\nrun_limit: 9\n---\nGo.")
    assert service.run("job").guard == "month"
    assert DOLLAR // 2 < provider.billed <= DOLLAR
    assert service.spending().spent_usd == pytest.approx(provider.billed / DOLLAR, abs=1e-4)
