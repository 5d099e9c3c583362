"""`poly` without its start-up: one process imports everything once, and forks for each command.

Each command still has a process, an environment and a folder of its own. `make test-full` does not use this.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache
from importlib import import_module
from pathlib import Path


def run(command, *, env, cwd, stdin):
    """Like `subprocess.run` with captured text."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile("a+") as out, tempfile.TemporaryFile("a+") as err:
        given.write(stdin.encode())
        given.seek(0)
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(_address()[0])
            socket.send_fds(server, [b"!"], [stream.fileno() for stream in (given, out, err)])
            server.sendall(json.dumps([[*map(str, command)], env, str(cwd)], default=str).encode() + b"\n")
            code = int(server.makefile().readline())
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(command, code, out.read(), err.read())


@cache
def _address():
    """The server ends when this process does, and so closes its stdin."""
    address = f"{tempfile.mkdtemp(prefix='poly-warm-', dir='/tmp')}/socket"
    env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        return address, subprocess.Popen(command, env=env, cwd="/", pass_fds=[listener.fileno()], **streams)


def _load_everything():
    from pydantic import BaseModel

    from polyharness.cli.registry import MODULES

    for name in ("git", "polyharness.cli.root", "polyharness.redaction.finders", "polyharness.delivery.landing.api"):
        import_module(name)
    for name in set(MODULES.values()):
        import_module(f"polyharness.cli.{name}")
    models = [BaseModel]
    for model in models:
        models += model.__subclasses__()
        if model.__module__.startswith("polyharness"):
            model.model_rebuild()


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
    (address := Path(listener.getsockname())).unlink()
    address.parent.rmdir()
    sys.exit()


def _become_the_command(client):
    _, streams, _, _ = socket.recv_fds(client, 1, 3)
    with client, client.makefile() as request:
        sys.argv, env, cwd = json.loads(request.readline())
        if command := os.fork():
            client.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
            os._exit(0)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    time.tzset()


if __name__ == "__main__":
    from polyharness.cli.main import main

    _load_everything()
    _become_the_command(_accept(socket.socket(fileno=int(sys.argv[1]))))
    main()
