"""From a fresh clone, with only Python: `python3 dev.py example` or `python3 dev.py test [pytest options]`.

`python3 dev.py docs` regenerates the manual's reference. Each first installs what it needs into `.venv`.
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts" if os.name == "nt" else "bin") / "python"
MEMORY = Path("/dev/shm")


def install(extras: str = "") -> None:
    """Once for each state of pyproject.toml."""
    done, wanted = VENV / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if done.exists() and done.read_bytes() == wanted:
        return
    print(f"Installing into {VENV} …", file=sys.stderr)
    if not (VENV / "pyvenv.cfg").exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"], cwd=ROOT):
        sys.exit("The install failed.")
    done.write_bytes(wanted)


def example() -> int:
    """In a home of its own, with no model: it can't spend, or touch the routines that you have."""
    install()
    env = {name: value for name, value in os.environ.items() if not name.startswith("ROUTINES_")}
    with tempfile.TemporaryDirectory() as home:
        command = [PYTHON, "-m", "routines", "run", "examples/routines/morning-briefing.md"]
        return subprocess.call(command, cwd=ROOT, env=env | {"ROUTINES_HOME": home})


def docs() -> int:
    """Write the parts of the reference that come from the code."""
    install()
    return subprocess.call([PYTHON, "docs/generate.py"], cwd=ROOT)


def is_roomy(folder: Path) -> bool:
    """Say whether a folder can take the tests' files, some of which are programs."""
    if sys.platform != "linux" or not os.access(folder, os.W_OK):
        return False
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize > 4e9 and not disk.f_flag & os.ST_NOEXEC


def test(options: list[str]) -> int:
    install("[test,browser,postgres]")
    workers = (os.cpu_count() or 1) + 3  # tests also wait for servers
    if is_roomy(MEMORY):  # there, no commit waits for a disk
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(MEMORY))
    return subprocess.call([PYTHON, "-m", "pytest", f"-n{workers}", "--dist=worksteal", *options], cwd=ROOT)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("routines needs Python 3.11 or later.")
    if sys.argv[1:] == ["example"]:
        sys.exit(example())
    if sys.argv[1:] == ["docs"]:
        sys.exit(docs())
    sys.exit(test(sys.argv[2:]) if sys.argv[1:2] == ["test"] else __doc__)
