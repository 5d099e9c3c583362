"""`poly`, its supervisor and its MCP server without their start-up: one process loads all, and forks for each.

Each still has a process, an environment and a folder of its own. `make test-full` does not use this.
"""

import atexit
import gc
import json
import os
import pkgutil
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

_SHARED = os.environ.get("POLY_TEST_WARM")
_LIBRARIES = ("git", "httpx", "networkx", "nodesemver", "rich.console", "rich.table", "tomlkit", "yaml", "zstandard")
_ROOM = " " * 4096  # For the command line and the variables that a fork shows to other processes.
_HAS_PROC = sys.platform == "linux"


def run(command, *, env, cwd, stdin):
    """Like `subprocess.run` with captured text."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile("a+") as out, tempfile.TemporaryFile("a+") as err:
        given.write(stdin.encode())
        given.seek(0)
        code = _Fork(command, env=env, cwd=cwd, stdin=given, stdout=out, stderr=err).wait()
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(command, code, out.read(), err.read())


@contextmanager
def supervisors():
    """Those that this process launches are forks. poly finds them by their command line, which takes /proc to set."""
    library = SimpleNamespace(Popen=_launch, DEVNULL=subprocess.DEVNULL)
    with mock.patch("polyharness.supervisor.client.subprocess", library if _HAS_PROC else subprocess):
        yield


def share():
    """Start the server now, for all the workers that this process is about to start."""
    os.environ["POLY_TEST_WARM"] = _server()[0]


def stub():
    """A program that stands in for `poly`, or for the Python in `python -P -m polyharness`. It passes on no signal."""
    return Path(_address()).with_name("poly")


def _address():
    return _SHARED or _server()[0]


def _launch(command, *, stdin, start_new_session, **options):
    with Path(os.devnull).open() as nothing:
        return _Fork(command, stdin=nothing, **options)


class _Fork:
    """As much of `subprocess.Popen` as is needed."""

    def __init__(self, command, *, env, cwd, stdin, stdout, stderr):
        self._code = None
        self._server = socket.socket(socket.AF_UNIX)
        self._server.connect(_address())
        socket.send_fds(self._server, [b"!"], [stream.fileno() for stream in (stdin, stdout, stderr)])
        self._server.sendall(json.dumps([command, env, cwd], default=str).encode() + b"\n")

    def poll(self):
        return self.wait() if self._code is not None or select.select([self._server], [], [], 0)[0] else None

    def wait(self):
        if self._code is None:
            with self._server, self._server.makefile() as reply:
                self._code = int(reply.readline())
        return self._code


@cache
def _server():
    """It ends when this process does, and so closes its stdin."""
    from tests.support.tools import SCANNER_RULES

    address = f"{tempfile.mkdtemp(prefix='poly-warm-', dir='/tmp')}/socket"
    words = shlex.join([sys.executable, "-I", "-S", str(Path(__file__).with_name("warm_stub.py")), address, "poly"])
    (program := Path(address).with_name("poly")).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    program.chmod(0o755)
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", **SCANNER_RULES, "ROOM": _ROOM}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        command = [sys.executable, "-P", __file__, str(listener.fileno()), _ROOM]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        return address, subprocess.Popen(command, env=env, cwd="/", pass_fds=[listener.fileno()], **streams)


def _load_everything():
    from pydantic import BaseModel

    from polyharness.base.sdk_import import lazy_models
    from polyharness.redaction import Redactor

    gc.disable()
    with lazy_models():
        import_module("polyharness.supervisor.server")
        import_module("polyharness.mcp.server")
    for package in map(import_module, ("polyharness", "polyharness_graph")):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith(("__main__", ".s3")):
                import_module(module.name)
    for name in (*_LIBRARIES, "polyharness.supervisor.__main__"):
        import_module(name)
    models = [BaseModel]
    for model in models:
        models += model.__subclasses__()
        if model.__module__.startswith("polyharness") or model.__name__.endswith(
            ("Request", "Response", "Notification")
        ):
            model.model_rebuild(raise_errors=False)
    Redactor().check_scanner()
    gc.freeze()  # A collection in a fork would copy every page.
    gc.enable()


def _accept(listener):
    """Returns in a new process for each connection."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        client, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return client
        client.close()
    shutil.rmtree(Path(listener.getsockname()).parent)
    sys.exit(0)


def _become_the_command(client):
    _, streams, _, _ = socket.recv_fds(client, 1, 3)
    with client, client.makefile() as request:
        sys.argv, env, cwd = json.loads(request.readline())
        if command := os.fork():
            try:
                client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
            finally:  # Whoever launched a supervisor may have left long ago.
                os._exit(0)
    os.setsid()  # poly ends an agent's processes by their Unix session, which must not be the test run's.
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    time.tzset()
    tempfile.tempdir = None
    if _HAS_PROC:
        _show_to_other_processes()


def _show_to_other_processes():
    """They read a process's arguments and variables from where the kernel first put them, so write these there."""
    fields = Path("/proc/self/stat").read_text().rpartition(")")[2].split()
    start, middle, _, end = map(int, fields[45:49])
    arguments = os.fsencode("\0".join(sys.argv) + "\0").rjust(middle - start)  # NULs would be read as more arguments.
    variables = b"".join(b"%s=%s\0" % pair for pair in os.environb.items()).ljust(end - middle, b"\0")
    with Path("/proc/self/mem").open("r+b", buffering=0) as memory:
        memory.seek(start)
        memory.write(arguments[: middle - start] + variables[: end - middle])


def _serve(listener):
    global _SHARED
    _SHARED, code = listener.getsockname(), 1
    # The last thing at exit. Taking the modules apart would copy every page too.
    atexit.register(lambda: (sys.stdout.flush(), sys.stderr.flush(), os._exit(code)))
    _load_everything()
    try:
        _become_the_command(_accept(listener))
        match sys.argv:
            case [_, "-P", "-m", "polyharness.supervisor", *arguments]:
                with mock.patch("polyharness.supervisor.slot.sys", SimpleNamespace(executable=str(stub()))):
                    import_module("polyharness.supervisor.__main__").main(*arguments)
                code = 0
            case [_, "-P", "-m", "polyharness", *arguments] | [_, *arguments]:
                sys.argv[1:] = arguments
                with supervisors():
                    import_module("polyharness.cli.main").main()
    except SystemExit as ending:
        code = ending.code


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
