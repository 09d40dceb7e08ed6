"""Every test gets a scratch home and an environment that holds no one's keys."""

import gc
import os
import shutil

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from routines.core import own_process
from routines.core.settings import Settings
from routines.store.database import Store
from tests.support import warm
from tests.support.site import Site

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")

pytest_plugins = [
    "tests.support.compiled",
    "tests.support.fixtures",
    "tests.support.postgres",
    "tests.support.prices",
    "tests.support.server",
]

KEPT = ("LANG", "TMPDIR", "SYSTEMROOT", "PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER")
SYSTEM_PATH = os.environ["PATH"]
# The makers' programs that `.ci/run` installed. Tests never run one that was already on the machine.
AGENT_PROGRAMS = ("claude", "codex", "gemini", "copilot")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


def pytest_collection_finish():
    """Keep the garbage collector from the libraries and the tests, where it spent a quarter of the time."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"May not be skipped: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def safe_path(tmp_path_factory):
    """One folder of links to everything on PATH but the agent programs."""
    folder = tmp_path_factory.mktemp("bin")
    seen = set(AGENT_PROGRAMS)
    for directory in ("/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/opt/homebrew/bin"):
        for entry in os.scandir(directory) if os.access(directory, os.R_OK) else ():
            if entry.name not in seen:
                seen.add(entry.name)
                (folder / entry.name).symlink_to(entry.path)
    if "node" not in seen and (node := shutil.which("node", path=SYSTEM_PATH)):
        (folder / "node").symlink_to(node)
    return str(folder)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, safe_path):
    """The routines home folder. Names that start with TEST_ say where CI put its programs."""
    for name in list(os.environ):
        if name not in KEPT and not name.startswith("TEST_"):
            monkeypatch.delenv(name)
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("PATH", safe_path)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "user"))  # trust no one, and load no certificates
    monkeypatch.setenv("ROUTINES_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(own_process, "command", lambda *words: [*warm.python(), "-m", *words])
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def store(home, request):
    if "database" in request.fixturenames:
        request.getfixturevalue("database")
    store = Store(Settings(home))
    yield store
    store.close()


@pytest.fixture
def site():
    with Site() as site:
        yield site
