import json
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest

from routines.core.engine import Account, Window
from routines.core.errors import InputError
from routines.core.outcome import Halt
from routines.core.settings import Settings
from routines.engines.programs import lines
from routines.engines.programs.programs import installed, open_program

BOTH = pytest.mark.parametrize("model", ["claude-code", "codex"])


def engine(model):
    return open_program(model, Settings())


async def hold(model):
    with pytest.raises(Halt) as halt:
        await engine(model).account()
    assert halt.value.outcome.waits_for == "provider"
    return halt.value.outcome.message


@pytest.mark.parametrize(("model", "plan"), [("claude-code", "Claude Max"), ("codex", "ChatGPT Plus")])
async def test_the_program_is_asked_who_pays(program, model, plan):
    assert await engine(model).account() == Account("plan", plan)
    program.set(sign_in="key")
    assert await engine(model).account() == Account("metered")


@pytest.mark.parametrize("name", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
async def test_a_key_that_the_person_passes_on_overrides_the_plan(program, home, monkeypatch, name):
    monkeypatch.setenv(name, "made-up-key")
    (home / "config.toml").write_text(f'[programs.claude-code]\nenv = ["{name}"]')
    assert await engine("claude-code").account() == Account("metered")


@pytest.mark.parametrize(("chosen", "billing"), [("oauth-personal", "plan"), ("gemini-api-key", "metered")])
async def test_gemini_is_billed_by_the_sign_in_that_it_has_chosen(program, home, chosen, billing):
    (home / "config.toml").write_text('[programs."acp/gemini"]\ncommand = ["my-agent"]\nbilling = "plan"')
    (folder := Path.home() / ".gemini").mkdir()
    (folder / "settings.json").write_text(json.dumps({"security": {"auth": {"selectedType": chosen}}}))
    assert (await engine("acp/gemini").account()).billing == billing


@BOTH
async def test_windows_are_read_without_a_turn(program, model):
    program.set(five_hour=12, weekly=81, resets_at=2_000_000_000)
    reset = datetime.fromtimestamp(2_000_000_000, UTC)
    assert await engine(model).windows() == [Window("5-hour", 12, reset), Window("weekly", 81, reset)]
    assert program.seen("prompt") == []


@BOTH
async def test_a_reading_that_fails_is_not_an_empty_plan(program, model):
    program.set(no_reading=True)
    assert await engine(model).windows() is None


@BOTH
async def test_a_missing_program_holds_the_run_and_says_how_to_install_it(model):
    assert "npm install -g" in await hold(model)


@pytest.mark.parametrize(("model", "fix"), [("claude-code", "claude auth login"), ("codex", "codex login")])
async def test_a_signed_out_program_holds_the_run_and_says_how_to_sign_in(program, model, fix):
    program.set(sign_in="none")
    assert (await hold(model)).endswith(f"is signed out.\n  Sign in:  {fix}")


@BOTH
async def test_a_hung_program_holds_the_run_and_is_ended(program, model, monkeypatch):
    monkeypatch.setattr(lines, "ANSWER_SECONDS", 0.5)
    program.set(sign_in="hung")
    assert "0.5 seconds" in await hold(model)
    assert not any(psutil.pid_exists(start["pid"]) for start in program.seen("start"))


def test_looking_for_programs_runs_none(program):
    assert installed(Settings()) == ["claude-code", "codex", "acp/mine"]
    assert program.seen("start") == []


def test_light_stays_on_the_same_plan(program):
    assert open_program("claude-code/opus", Settings()).light_model() == "claude-code/haiku"
    assert open_program("acp/mine/big", Settings()).light_model() == "acp/mine/big"


def test_an_unknown_program_is_refused_with_the_setting_that_adds_it():
    with pytest.raises(InputError, match=r'programs\."acp/NAME"'):
        engine("acp/other")


def test_a_program_under_the_home_folder_is_found(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "agent").touch(mode=0o700)
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text('[programs."acp/own"]\ncommand = ["~/agent"]\n')
    assert "acp/own" in installed(Settings())
