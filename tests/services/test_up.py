"""`poly up`."""

import json
import signal
import tomllib
from urllib.request import urlopen

import pytest

from polyharness.brief.compose import build_brief
from polyharness.services.addresses import on_loopback
from polyharness.services.proposal import propose_services
from tests.services.conftest import SERVER
from tests.support.ecosystems import ecosystem
from tests.support.org import pyproject
from tests.support.scripted_agent import eventually
from tests.support.sessions import open_session
from tests.verify.scenes import Scene


def fields(address):
    with urlopen(f"http://{address}/o") as answer:
        return list(json.load(answer))


@pytest.mark.slow
def test_two_sessions_run_their_own_code_side_by_side_and_agents_get_the_addresses(shop, machine):
    first = shop.local
    (mine,) = machine.json("up", "-s", "work", "--detach")["services"]
    shop.open(name="other").change(serves="amount")
    (others,) = machine.json("up", "-s", "other", "--detach")["services"]
    assert (fields(mine["address"]), fields(others["address"])) == (["total"], ["amount"])

    assert f"BACKEND=http://{mine['address']}" in build_brief(first, "web")
    assert mine["address"] in machine.poly("exec", "-s", "work", "--repo", "web", "--", "echo $BACKEND").stdout
    assert machine.json("up", "-s", "work", "--detach")["services"] == [mine]
    assert "already running" in machine.poly("up", "-s", "work", code=1).stderr

    assert [machine.json("up", "-s", "work", "--stop")["stopped"] for _ in range(2)] == [True, False]
    assert mine["address"] not in build_brief(first, "web")
    machine.poly("close", "other", "--force")
    eventually(lambda: machine.processes() == [])


@pytest.mark.slow
def test_in_a_terminal_it_shows_the_logs_until_it_is_interrupted(shop, machine):
    with machine.start("up", "-s", "work") as poly:
        said = ""
        while not ("orders | orders is starting" in said and "Ctrl-C" in said):
            said += (line := poly.stdout.readline())
            assert line, said + poly.stderr.read()
        poly.send_signal(signal.SIGINT)
    assert (poly.returncode, machine.processes()) == (0, [])

    shop.edit("orders", {"server.py": "raise SystemExit('no such table')"})
    assert "no such table" in machine.json("up", "-s", "work", "--detach", code=1)["error"]["message"]


@pytest.mark.slow
def test_with_no_config_it_proposes_some_and_runs_it_only_once_that_is_accepted(machine, org):
    org.add("orders", {"server.py": SERVER, "fields.txt": "total", "Procfile": "\ufeffweb: python server.py\r\n"})
    open_session(machine, org.url("orders"))
    assert 'start = "python server.py"' in machine.poly("up", "-s", "work", "--detach", code=2).stderr
    assert not machine.home.config_file.exists()
    (orders,) = machine.json("up", "-s", "work", "--detach", "--yes")["services"]
    assert fields(orders["address"]) == ["total"]
    assert "no service to add" in machine.poly("up", "-s", "work", "--propose", code=1).stderr


COMPOSE = """
services:
  api:
    build: .
    ports: ["8000:8000"]
    depends_on: {db: {condition: service_healthy}}
    healthcheck: {test: [CMD, curl, "http://localhost:8000/alive"]}
    environment:
      DATABASE_URL: mysql://shop:${DB_PASSWORD:?}@db:3306/shop
      CACHE_HOST: cache
      SIGNING_KEY: ${SIGNING_KEY}
      GREETING: it's $$free
      MODE: two words
  db:
    image: mysql:8
    environment: ["MYSQL_DATABASE=${NAME:-shop}", "MYSQL_PASSWORD=$DB_PASSWORD"]
    healthcheck: {test: mysqladmin ping}
  mailer: {build: ./mailer, command: ./send}
  cache: {image: "memcached:1"}
  dashboard: {image: grafana/grafana, ports: [3000]}
"""
RUN = 'docker run --rm --init --name "poly-$PORT"'
ROUTES = "from fastapi import APIRouter\nrouter = APIRouter()\n@router.get('/v1/orders/all')\ndef all(): ...\n"
PAGE = 'const base = import.meta.env.VITE_API_URL ?? "http://localhost:8000/v1";\nfetch(`${base}/orders/all`);\n'


def test_a_proposal_follows_the_compose_file_the_scripts_and_the_calls(machine, org):
    dockerfile = 'FROM python\nCMD ["gunicorn", "-b", "0.0.0.0:8000", "shop:app"]\n'
    org.add("orders", {"compose.yaml": COMPOSE, "Dockerfile": dockerfile, "routes.py": ROUTES})
    org.add("web", {"package.json": '{"scripts": {"dev": "vite"}}', "src/page.js": f"{PAGE}process.env.API_QUEUE_URL"})
    proposal = propose_services(open_session(machine, org.url("orders"), org.url("web")))

    assert tomllib.loads(proposal.text) == {
        "services": {
            "api": {
                "repo": "orders",
                "start": "export MODE='two words'; gunicorn -b 127.0.0.1:$PORT shop:app",
                "ready": "/alive",
                "env": {"VITE_API_URL": "http://127.0.0.1:$PORT/v1"},
                "needs": ["db", "cache"],
            },
            "db": {
                "start": f'{RUN} -p "127.0.0.1:$PORT:3306" -e MYSQL_DATABASE=shop -e MYSQL_PASSWORD=local mysql:8',
                "ready": "docker exec \"poly-$PORT\" sh -c 'mysqladmin ping'",
                "env": {"DATABASE_URL": "mysql://shop:local@127.0.0.1:$PORT/shop"},
            },
            "cache": {
                "start": f'{RUN} -p "127.0.0.1:$PORT:11211" memcached:1',
                "env": {"CACHE_HOST": "127.0.0.1", "CACHE_PORT": "$PORT"},
            },
            "mailer": {"repo": "orders", "folder": "mailer", "start": "./send", "ready": False},
            "web": {"repo": "web", "start": 'npm run dev -- --port "$PORT"', "needs": ["api"]},
        },
        "repos": {"orders": {"needs": ["db", "cache"]}, "web": {"needs": ["api"]}},
    }


@pytest.mark.parametrize("variable", ["", "process.env.ORDERS_URL ?? "])
def test_a_proposal_names_the_line_that_has_the_port_written_out(machine, org, variable):
    server = "const app = require('express')()\napp.get('/api/orders', all)\napp.listen(process.env.PORT || 3001)\n"
    proxy = f"export default {{ server: {{ proxy: {{ '/api': {{ target: {variable}'http://localhost:3001' }} }} }} }}"
    org.add("orders", {"package.json": '{"scripts": {"start": "node index.js"}}', "index.js": server})
    org.add("web", {"package.json": "{}", "vite.config.js": proxy, "page.js": "fetch('/api/orders')"})
    open_session(machine, org.url("orders"), org.url("web"))
    said = " ".join(machine.poly("up", "-s", "work", "--propose").stderr.split())
    assert ("at localhost:3001 (vite.config.js:1), but poly starts it on another port" in said) == (not variable)


ONE_FOLDER = """
services:
  worker: {build: ., command: celery worker, depends_on: [orders, cache]}
  migrate: {build: ., command: ./migrate, depends_on: [cache]}
  orders:
    build: .
    command: gunicorn shop:app
    healthcheck: {test: "curl http://127.0.0.1:8000/alive"}
    depends_on: {migrate: {condition: service_completed_successfully}, cache: {}, worker: {}}
  cache: {image: memcached}
"""


def test_the_server_stands_for_all_that_is_built_from_its_folder_and_a_variable_with_its_name_leads_to_it(machine, org):
    org.add("orders", {"compose.yaml": ONE_FOLDER})
    org.add("web", {"tests.py": "import os\nBASE = os.environ.get('ORDERS_URL', 'http://orders.example/')\n"})
    proposal = propose_services(open_session(machine, org.url("orders"), org.url("web")))

    assert list(proposal.services) == ["orders", "cache"]
    assert proposal.services["orders"].table == {
        "repo": "orders",
        "start": './migrate && gunicorn -b "127.0.0.1:$PORT" shop:app',
        "ready": "/alive",
        "env": {"ORDERS_URL": "http://127.0.0.1:$PORT/"},
        "needs": ["cache"],
    }
    assert proposal.needs == {"orders": ["cache", "orders"], "web": ["orders"]}


@pytest.mark.parametrize(
    ("given", "local"),
    [
        ("uvicorn a:b --host 0.0.0.0 --port $PORT", "uvicorn a:b --host 127.0.0.1 --port $PORT"),
        ("gunicorn --bind=:$PORT a:b", "gunicorn --bind=127.0.0.1:$PORT a:b"),
        ("gunicorn a:b -b [::]:$PORT", "gunicorn a:b -b 127.0.0.1:$PORT"),
        ("serve --allow 10.0.0.0/8", "serve --allow 10.0.0.0/8"),
    ],
)
def test_a_proposed_command_listens_on_loopback(given, local):
    assert on_loopback(given) == local


@pytest.mark.parametrize("text", ['services: {api: {build: "a\\0b"}}', "services: !reset null"])
def test_a_compose_file_that_makes_no_sense_is_left_out(machine, org, text):
    org.add("orders", {"compose.yaml": text, "Procfile": "web: ./serve"})
    assert propose_services(open_session(machine, org.url("orders"))).services["orders"].start == "./serve"


def test_what_a_container_keeps_in_a_volume_goes_into_the_services_folder(machine, org):
    variables = {"DB": "sqlite:////data/db.sqlite", "FILES": "/data", "OTHER": "/database"}
    compose = json.dumps({"services": {"api": {"build": ".", "volumes": ["data:/data"], "environment": variables}}})
    org.add("orders", {"compose.yaml": compose, "Procfile": "web: ./serve"})
    assert propose_services(open_session(machine, org.url("orders"))).services["api"].start == (
        'export DB=sqlite:///"$POLY_STATE"/db.sqlite FILES="$POLY_STATE" OTHER=/database; ./serve'
    )


@pytest.mark.slow
def test_the_extra_that_holds_a_procfiles_server_is_installed(machine, org):
    with ecosystem(machine, "uv") as kit:
        Scene(kit, org).add("server")
        manifest = pyproject("orders") + '[project.optional-dependencies]\nlive = ["server"]\ndocs = ["absent"]\n'
        org.add("orders", {"pyproject.toml": manifest, "orders.py": "", "Procfile": "web: server orders"})
        open_session(machine, org.url("orders"))
        machine.poly("setup", "-s", "work")
        machine.poly("exec", "-s", "work", "--", "python -c 'import server'")
