"""A backend and its frontend as one change: real agents on a scripted model, and a real PostgreSQL."""

import os
import tomllib
from pathlib import Path

import pytest

from polyharness.demo.story import RENAMING
from tests.support.demo import files_of, teach_demo_script
from tests.support.org import git
from tests.support.real_agents import install_agent
from tests.support.tools import conda_tool

COMPOSE = """
services:
  orders:
    build: .
    command: python -m orders
    environment: {DATABASE_URL: "postgres://shop@db:5432/orders"}
  db:
    image: postgres:18
    environment: {POSTGRES_USER: shop, POSTGRES_DB: orders}
"""


def install_postgres(machine):
    """PostgreSQL refuses to run as root."""
    folder = conda_tool("postgresql=18.6")
    for name in ("psql", "pg_isready", "initdb", "postgres"):
        as_nobody = 'chown nobody "$POLY_STATE"; cd /; exec setpriv --reuid nobody --regid 65534 --clear-groups'
        start = as_nobody if os.getuid() == 0 and name in ("initdb", "postgres") else "exec"
        (machine.bin / name).write_text(f'#!/bin/sh\n{start} {folder / name} "$@"\n')
        (machine.bin / name).chmod(0o755)
    machine.tmp.chmod(0o711)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_field_is_renamed_the_frontend_is_fixed_and_they_land_in_the_safe_order(machine, org, model):
    org.add("orders", files_of("orders") | {"compose.yaml": COMPOSE})
    org.add("web", files_of("web"))
    install_postgres(machine)
    install_agent(machine, "claude", model)
    teach_demo_script(model)
    machine.env["PIP_NO_INDEX"] = "1"

    repos = ("--repo", org.url("orders"), "--repo", org.url("web"))
    here = machine.json("new", "cents", *repos, "--intent", RENAMING, "--no-launch")["path"]
    machine.poly("up", "--propose", "--yes", cwd=here)
    assert tomllib.loads(machine.home.config_file.read_text())["repos"]["web"] == {"needs": ["orders"]}
    machine.json("run", "--approve", "edits", "Rename it.", cwd=here)

    orders, web = machine.json("verify", cwd=here, code=1)["repos"]
    assert (orders["verdict"], web["verdict"], web["causes"]) == ("pass", "needs_adapting", ["orders"])
    database = Path(web["experiments"][0]["log"]).with_suffix(".db.log").read_text()
    assert "database system is ready to accept connections" in database

    (fixing,) = machine.json("fix", "--approve", "edits", cwd=here)["rounds"]
    assert [turn["repo"] for turn in fixing["turns"]] == ["web"]
    assert model.saw("Keep it working with the old API of orders", "KeyError", agent="claude")
    assert machine.json("verify", cwd=here)["deploy_order"] == [["web"], ["orders"]]

    machine.poly("pr", "--yes", cwd=here)
    landed = machine.json("land", "--yes", cwd=here)
    assert (landed["state"], landed["waves"]) == ("landed", [["web"], ["orders"]])
    assert all("total_cents" in git(org.url(name), "show", f"main:{name}/__init__.py") for name in ("orders", "web"))
    machine.poly("stop", cwd=here)
    assert machine.processes() == []
