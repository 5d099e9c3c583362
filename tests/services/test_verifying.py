"""Verdicts across an API, from real servers."""

import os
import signal
import subprocess
import threading
import time

import pytest

from polyharness.services.ports import reserved
from polyharness.verify.api import VerifyOptions, verify
from polyharness.verify.tasks import tasks_from
from tests.services.conftest import CLIENT, SERVER, Shop
from tests.support.ecosystems import ecosystem
from tests.support.scripted_agent import eventually

pytestmark = pytest.mark.slow


def test_a_renamed_field_is_the_providers_fault_until_it_is_declared(shop, machine):
    found = shop.change(serves="amount").judge()
    assert (found.verdict, found.owners, found.ran_with) == ("upstream_break", ["orders"], ["orders"])
    assert [proof.package for proof in found.experiments[0].link_proof] == ["orders"]

    verification = verify(shop.declare_breaking().local)
    assert (verification.repos[1].verdict, verification.deploy_order) == ("needs_adapting", None)
    assert all(one.cached for one in verification.repos[1].experiments)
    (task,) = tasks_from(shop.local, shop.local.state(), verification)
    assert (task.repo, "old API of orders" in task.text, "orders is starting" in task.text) == ("web", True, True)
    assert machine.processes() == []


@pytest.mark.parametrize(
    ("serves", "reads", "order", "said"),
    [
        ("amount", "amount total", [["web"], ["orders"]], "web must be deployed before orders"),
        ("amount total", "amount", [["orders"], ["web"]], "orders must be deployed before web"),
        ("amount total", "amount total", [["orders"], ["web"]], "can be deployed in either order"),
        ("amount", "amount", None, "No order of deployment is safe"),
    ],
)
def test_the_mixed_pairs_give_the_order_of_deployment(shop, machine, serves, reads, order, said):
    shop.change(serves, reads).declare_breaking()
    assert machine.json("verify", "-s", "work")["deploy_order"] == order
    assert said in machine.poly("verify", "-s", "work").stdout


@pytest.mark.parametrize("check", ["pass", CLIENT.replace('"/o"', '"/health"')], ids=["mocked", "only-probed"])
def test_tests_that_never_call_the_service_show_nothing(shop, check):
    shop.change(serves="total more").edit("web", {"check.py": check})
    found = shop.judge()
    assert (found.verdict, found.ran_with) == ("untested", [])
    assert "never called it" in found.reason


def test_tests_that_fail_for_want_of_the_address_are_told_so(shop):
    shop.service(env={"WRONG_GUESS": "http://127.0.0.1:$PORT"})
    found = shop.change(serves="total more").judge()
    assert (found.verdict, "never called it" in found.hint) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("server", "settings", "reason"),
    [
        ("print('no such table'); raise SystemExit(3)", {}, "exited before it was ready, with exit status 3"),
        (
            "print('no such table', flush=True); import time; time.sleep(99)",
            {"timeout": 0.5},
            "nothing listens on $PORT",
        ),
        (SERVER.replace("orders is starting", "no such table").replace("200", "503"), {"timeout": 4}, "with 503"),
        (
            SERVER.replace("orders is starting", "no such table").replace("serve_forever()", "handle_request()"),
            {"ready": "true"},
            "exited",
        ),
    ],
    ids=["dies", "hangs", "unhealthy", "dies-later"],
)
def test_a_service_that_fails_gives_untested_with_the_end_of_its_log(shop, machine, server, settings, reason):
    shop.service(**settings)
    shop.edit("orders", {"server.py": server})
    found = shop.judge()
    assert (found.verdict, found.owners, reason in found.reason) == ("untested", [], True), found.reason
    assert "no such table" in found.error
    assert "no such table" in found.experiments[0].log.read_text()
    assert machine.processes() == []


def test_a_server_that_is_not_the_services_own_proves_nothing(shop, machine, tmp_path):
    asked, stale = tmp_path / "port", []
    shop.service(start=f'PROFILE=docker; echo "$PORT" > {asked}.new && mv {asked}.new {asked}; sleep 99')

    def take_the_port():
        eventually(asked.exists)
        place = {"cwd": shop.local.workspace / "orders", "env": os.environ | {"PORT": asked.read_text().strip()}}
        stale.append(subprocess.Popen(["python", "server.py"], **place))

    (thread := threading.Thread(target=take_the_port)).start()
    found = shop.judge()
    thread.join()
    stale[0].kill()
    stale[0].wait()
    assert (found.verdict, "taken by another program" in found.reason) == ("untested", True)


def test_each_experiment_has_fresh_data_and_no_daemon_outlives_it(shop, machine):
    daemon = 'test -z "$(ls "$POLY_STATE")" && touch "$POLY_STATE/used" '
    daemon += '&& { setsid python -m http.server -b 127.0.0.1 "$PORT" & }'
    shop.service("db", start=daemon, env={"DATA": "$POLY_STATE"})
    shop.service(needs=["db"], start='test -f "$DATA/used" && python -S server.py')
    shop.edit(
        "web", {"check.py": f"import os; os.system('setsid sleep 99 &'); assert 'DATA' not in os.environ\n{CLIENT}"}
    )
    assert shop.change("amount total", "amount").judge().verdict == "pass"
    assert machine.processes() == []
    assert list(machine.tmp.glob("poly-state-*")) == []


def test_a_worker_runs_beside_the_tests_and_proves_nothing(shop):
    shop.service(start='cp fields.txt "$POLY_STATE"; sleep 99', ready=False, env={"INBOX": "$POLY_STATE"})
    waiting = 'until test -s "$INBOX/fields.txt"; do sleep 0.1; done; grep total "$INBOX/fields.txt"'
    shop.machine.configure(repos={"web": {"test": waiting, "needs": ["orders"]}})
    found = shop.change(serves="amount").judge()
    assert (found.verdict, found.ran_with) == ("upstream_break", [])


def test_a_failure_beside_a_worker_decides_the_order(shop):
    shop.service(start='cp fields.txt "$POLY_STATE"; sleep 99', ready=False, env={"INBOX": "$POLY_STATE"})
    waiting = 'until test -s "$INBOX/fields.txt"; do sleep 0.1; done; grep -f reads.txt "$INBOX/fields.txt"'
    shop.machine.configure(repos={"web": {"test": waiting, "needs": ["orders"]}})
    assert list(map(str, shop.change("amount", "amount\ntotal").judge().pairs)) == [
        "web must be deployed before orders"
    ]


@pytest.mark.parametrize(("maker", "order"), [("orders", None), ("client", [["web"], ["orders"]])])
def test_a_deployed_consumer_still_has_the_old_client_library(machine, org, maker, order):
    def library(fields):
        return {"package.json": '{"name": "client", "version": "1.0.0"}', "reads.txt": fields}

    shop = Shop(machine, org)
    (org.push if maker == "orders" else org.add)(maker, library("total"))
    reading = CLIENT.replace("reads.txt", "node_modules/client/reads.txt")
    org.push("web", {"package.json": '{"name": "web", "dependencies": {"client": "^1.0.0"}}', "check.py": reading})
    shop.open(*{"orders", "web", maker}).change(serves="amount").edit(maker, library("amount total"))
    with ecosystem(machine, "npm"):
        found = verify(shop.local, VerifyOptions(repos=["web"]))
    assert (found.state, found.deploy_order) == ("passed", order), found.repos[0].reason
    assert list(map(str, found.repos[0].pairs)) == ["web must be deployed before orders"]


def test_nothing_outlives_a_poly_that_is_killed(shop, machine, tmp_path):
    shop.service(start="setsid sleep 99 & python -S server.py")
    shop.edit("web", {"check.py": f"import os; os.system('setsid sleep 99 & touch {tmp_path}/testing; sleep 99')"})
    with machine.start("verify", "-s", "work", "--repo", "web") as poly:
        eventually((tmp_path / "testing").exists)
        poly.send_signal(signal.SIGKILL)
    eventually(lambda: machine.processes() == [])
    assert list(machine.tmp.glob("poly-state-*")) == []


def test_a_repos_own_service_starts_after_its_build(shop, machine):
    shop.service(start="python -S built.py")
    steps = {"build": "cp server.py built.py", "test": "python -S check.py"}
    machine.configure(repos={"orders": steps | {"needs": ["orders"]}})
    shop.edit("orders", {"check.py": CLIENT, "reads.txt": "total"})
    assert shop.judge("orders").verdict == "pass"


def test_a_service_outside_the_session_runs_at_its_default_branch_if_it_is_indexed(machine, org):
    shop = Shop(machine, org).open("web").change(reads="total amount")
    assert "poly add orders --read-only" in shop.judge().hint
    machine.poly("index", org.remotes)
    assert (shop.judge().verdict, shop.judge().ran_with) == ("pass", ["orders"])

    shop.open("orders", name="other").edit("orders", {"fields.txt": "amount"})
    assert shop.judge(downstream=True).verdict == "upstream_break"


def test_a_test_that_reaches_into_the_next_checkout_gets_it_at_the_experiments_state(machine, org):
    shop = Shop(machine, org)
    org.push("web", {"check.py": "assert 'total' in open('../orders/fields.txt').read()"})
    machine.configure(repos={"web": {"test": "python -S check.py"}})
    found = shop.open().change(serves="amount").judge()
    assert (found.verdict, found.owners) == ("upstream_break", ["orders"])


def test_a_link_command_runs_across_an_api_edge(machine, org):
    shop = Shop(machine, org)
    org.push(
        "orders",
        {"app.py": "from flask import Flask\napp = Flask(__name__)\n@app.get('/orders/all')\ndef all(): ...\n"},
    )
    org.push("web", {"page.py": "import requests\nrequests.get(f'{ORDERS_URL}/orders/all')\n"})
    commands = {"link": 'cp "$POLY_UPSTREAM/fields.txt" .', "link_proof": 'cmp "$POLY_UPSTREAM/fields.txt" fields.txt'}
    machine.configure(repos={"web": {"test": "grep total fields.txt", **commands}})
    found = shop.open().change(serves="amount").judge()
    assert (found.verdict, found.ran_with) == ("upstream_break", ["orders"])


def test_a_need_that_is_no_service_is_named(shop, machine):
    machine.configure(repos={"web": {"needs": ["order"]}})
    error = machine.json("verify", "-s", "work", code=1)["error"]
    assert (error["message"], "orders" in error["hint"]) == ("There is no service called order.", True)


def test_a_reserved_port_is_given_to_nobody_else_and_comes_back():
    seed = str(time.time())
    with reserved(seed) as first, reserved(seed) as second:
        assert first.number != second.number
    with reserved(seed) as again:
        assert again.number == first.number
