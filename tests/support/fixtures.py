"""The product as a user meets it: the service, a pretend provider, a phone and the command line."""

import json
import subprocess
import sys
import time

import pytest

from routines import Routines
from routines.testing import PretendProvider
from tests.support import warm

MODEL = "anthropic/claude-opus-5-5"
COLD = (sys.executable, "-m", "routines")


def routine(prompt="Say hello", **keys):
    """A routine file's text. JSON is YAML, so any value can be given."""
    lines = "".join(f"{key}: {json.dumps(value, default=str)}\n" for key, value in keys.items())
    return f"---\n{lines}---\n{prompt}\n"


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it didn't happen in time"
        time.sleep(0.05)
    return result


@pytest.fixture
def app(home, request):
    if "database" in request.fixturenames:
        request.getfixturevalue("database")
    with Routines(home) as app:
        yield app


@pytest.fixture
def provider(home, monkeypatch, price_table):
    with PretendProvider(["Hello."]) as provider:
        for name, value in (provider.env | {"ROUTINES_MODEL": MODEL}).items():
            monkeypatch.setenv(name, value)
        yield provider


@pytest.fixture
def phone(app, site):
    """Call it for the messages that have arrived."""
    app.add_channel("phone", site.channel())
    return site.pushes


class Cli:
    def __init__(self, folder):
        self.folder, self.started = folder, []
        self.command = (*warm.python(), "-m", "routines")

    def cold(self):
        """Start each command in a new Python, for a test that looks at its process or limits it."""
        self.command = COLD
        return self

    def __call__(self, *arguments, input="", **options):
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            input=input,
            capture_output=True,
            text=True,
            **{"cwd": self.folder, "timeout": 120} | options,
        )

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def start(self, *arguments, **options):
        options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "text": True} | options
        self.started.append(warm.Popen([*self.command, *map(str, arguments)], **options))
        return self.started[-1]


@pytest.fixture
def cli(home, tmp_path):
    cli = Cli(tmp_path)
    yield cli
    for process in cli.started:
        with process:
            process.kill()
