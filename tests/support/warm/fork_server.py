"""Imports the product, and forks a process for each launcher that asks, until its own input ends."""

import atexit
import contextlib
import fcntl
import gc
import importlib
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import time
import traceback
from pathlib import Path

import apprise

import routines
from routines.core import own_process
from routines.service import memory

RUN_AS_MAIN = ("__main__", "sender", "export", "isolated_child", "relay")
NOT_FOR_EVERY_PROCESS = ("migrations", "testing", "cluster", "browser", "chromium", "tab")


def load():
    for module in pkgutil.walk_packages(routines.__path__, "routines."):
        if not {*RUN_AS_MAIN, *NOT_FOR_EVERY_PROCESS} & set(module.name.split(".")):
            importlib.import_module(module.name)
    for scheme in ("json://localhost", "ntfy://localhost/topic"):
        apprise.Apprise.instantiate(scheme)
    memory.settle = memory.drop_manuals = lambda: None  # in a fork, they would copy every page to free a few
    gc.freeze()


def serve(address):
    """Return a launcher's order in each fork. The server itself never returns."""
    listener, lines = socket.socket(socket.AF_UNIX), {}
    listener.bind(address)
    listener.listen(128)
    print("ready", flush=True)
    while True:
        ready = select.select([sys.stdin, listener, *lines], [], [])[0]
        if sys.stdin in ready:
            os._exit(0)
        for ended in set(ready) - {listener}:
            fork, line = lines.pop(ended)
            os.close(ended)
            answer(line, os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]))
            line.close()
        if listener in ready:
            line = listener.accept()[0]
            if not (fork := os.fork()):
                for ended, (_, other) in lines.items():
                    os.close(ended)
                    other.close()
                listener.close()
                return line
            lines[os.pidfd_open(fork)] = fork, line


def answer(line, number):
    with contextlib.suppress(OSError):  # the launcher was killed
        line.send(number.to_bytes(4, signed=True))


def become(line, address):
    """Take on the launcher's files, folder and environment, and return its arguments."""
    os.setsid()
    with line, line.makefile("rb") as order:
        try:
            *standard, lifeline = socket.recv_fds(line, 1, 4)[1]
            die_with(lifeline)
            arguments, environment, folder = marshal.load(order)
        except (EOFError, OSError, ValueError):  # the launcher was killed
            os._exit(1)
        answer(line, os.getpid())
    for number, lent in enumerate(standard):
        os.dup2(lent, number)
        os.close(lent)
    sys.stdin = sys.__stdin__ = os.fdopen(0, closefd=False)
    sys.stdout = sys.__stdout__ = os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.__stderr__ = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.orig_argv = [sys.executable, *arguments]
    launcher = str(Path(__file__).with_name("launcher.py"))
    own_process.command = lambda *words: [sys.executable, "-IS", launcher, address, "-m", *words]
    return arguments


def die_with(lifeline):
    """Have the kernel kill us when the pipe's other end closes."""
    os.set_inheritable(lifeline, False)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def run(option, what, *arguments):
    """Do as Python does with that option, and return the exit status."""
    sys.argv = [option, *arguments]
    try:
        if option == "-m":
            runpy.run_module(what, run_name="__main__", alter_sys=True)
        else:
            exec(what, {"__name__": "__main__"})
    except SystemExit as exit:
        if isinstance(exit.code, int | None):
            return exit.code or 0
        print(exit.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def leave():
    """End at once: taking all the modules apart would cost more than the command did."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


atexit.register(leave)  # the first, so that it is called last
status, address = 1, sys.argv[1]
load()
status = run(*become(serve(address), address))
