"""A real S3 server, SeaweedFS, on loopback. Use the `bucket` fixture, and mark the test slow."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.gitea import wait_for
from tests.support.scratch import SCRATCH
from tests.support.tools import conda_tool

BUCKET = "sessions"
_PORTS = ("master.port", "volume.port", "filer.port", "s3.port")


@contextmanager
def running_seaweed():
    """Yields the variables that a client needs, and SEAWEED_FILER: a quicker way to fill the bucket than S3."""
    weed = conda_tool("seaweedfs=4.18") / "weed"
    with ExitStack() as probes:
        names = [name + suffix for name in _PORTS for suffix in ("", ".grpc")]
        ports = {name: probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}
    variables = {
        "AWS_ACCESS_KEY_ID": "loopback",
        "AWS_SECRET_ACCESS_KEY": "only-for-loopback",
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
    }
    key = {"accessKey": variables["AWS_ACCESS_KEY_ID"], "secretKey": variables["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "team", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
    with (
        tempfile.TemporaryDirectory(prefix="poly-seaweed-", dir=SCRATCH) as folder,
        Path(folder, "log").open("w") as log,
    ):
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        settings = {"dir": folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.telemetry": "false", **ports}
        settings |= {"s3": "true", "s3.config": "s3.json", "s3.port.iceberg": 0, "master.volumeSizeLimitMB": 128}
        settings |= {"volume.max": 40, "volume.minFreeSpace": "100MiB", "filer.saveToFilerLimit": 2048}
        command = [weed, "server", *(f"-{name}={value}" for name, value in settings.items())]
        server = subprocess.Popen(command, env={"HOME": folder}, cwd=folder, stdout=log, stderr=log)
        try:
            wait_for(lambda: server.poll() is not None or _takes_writes(variables, ports), "SeaweedFS to start")
            assert server.poll() is None, Path(folder, "log").read_text()
            yield variables | {"SEAWEED_FILER": f"127.0.0.1:{ports['filer.port']}"}
        finally:
            server.kill()
            server.wait()


def _takes_writes(variables, ports):
    import httpx
    from obstore.exceptions import BaseError
    from obstore.store import S3Store

    with suppress(httpx.TransportError, BaseError, FileNotFoundError):
        httpx.post(f"http://127.0.0.1:{ports['filer.port']}/buckets/{BUCKET}/", trust_env=False)
        options = {"client_options": {"allow_http": True}, "retry_config": {"max_retries": 0}}
        S3Store(BUCKET, config={name.lower(): value for name, value in variables.items()}, **options).put(
            "up", b"x" * 9999
        )
        return True
    return False


@pytest.fixture(scope="session")
def seaweed():
    with running_seaweed() as variables:
        yield variables


@pytest.fixture
def bucket(seaweed, machine):
    """The URL of an empty S3 store that the test's own machine can use. Give other machines `seaweed`'s variables."""
    machine.env |= seaweed
    os.environ.update(seaweed)
    return f"s3://{BUCKET}/{secrets.token_hex(4)}"
