import pytest

from polyharness_graph.contracts.outline import lines_of, outline_of
from tests.graph.apis.services import graph_of
from tests.graph.contracts.changes import change, concerns, contracts, unknown, uses

APP = """\
from fastapi import FastAPI
from pricing import price_of

app = FastAPI()

class Order(BaseModel):
    total: int

@app.get("/orders/{id}", response_model=Order)
def read_order(id):
    return {"total": price_of(id)}

@app.get("/invoices")
def invoices():
    return []
"""
PRICING = "def price_of(id):\n    return rate() * 2\n\ndef rate():\n    return 1\n"
CALL = "export const order = (id) => fetch(`${ORDERS_URL}/orders/${id}`)\n"
REPOS = {
    "orders": {"app.py": APP, "pricing.py": PRICING, "web/pricing.js": "function price_of() {}"},
    "web": {"api.js": CALL},
}
RENAMED = {"app.py": APP.replace("/orders/", "/purchases/")}
ADAPTED = {"api.js": CALL.replace("/orders/", "/purchases/")}


def edited(old, new):
    assert old in APP
    return change(REPOS, orders={"app.py": APP.replace(old, new)})


@pytest.mark.parametrize(
    ("old", "new"), [("/orders/", "/purchases/"), ("/orders/", "/v2/orders/"), ('get("/orders', 'post("/orders')]
)
def test_a_lost_route_names_the_line_that_calls_it(old, new):
    assert uses(edited(old, new)) == {"GET /orders/{id} is gone": ["api.js:1"]}


def test_a_route_is_the_same_whatever_its_parameter_is_called_and_wherever_it_stands():
    assert uses(edited("{id}", "{number}")) == {}
    moved = change(REPOS, orders={"app.py": None, "main.py": APP})
    assert (uses(moved), concerns(moved)) == ({}, {})


@pytest.mark.parametrize("path", ["/purchases/", "/v2/orders/"])
def test_a_caller_that_has_adapted_no_longer_counts(path):
    edits = {"orders": {"app.py": APP.replace("/orders/", path)}, "web": {"api.js": CALL.replace("/orders/", path)}}
    impact = contracts(REPOS, edits).impact()
    assert (uses(impact.repos[0]), concerns(impact.repos[0])) == ({"GET /orders/{id} is gone": []}, {})
    assert impact.unserved == []


def test_a_handler_that_is_edited_as_its_route_is_renamed_is_still_an_edited_handler():
    found = change(REPOS, orders={"app.py": RENAMED["app.py"].replace('"total"', '"sum"')}, web=ADAPTED)
    assert list(concerns(found)) == ["GET /purchases/{id}"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("app.py", APP.replace('("/orders/{id}", response_model=Order)', '(\n    "/orders/{id}",\n    name="one",\n)')),
        (
            "app.js",
            "const express = require('express')\nconst app = express()\n"
            "app.get(\n  '/orders/:id',\n  (req, res) => res.json('total'),\n)\n",
        ),
    ],
    ids=["fastapi", "express"],
)
def test_renaming_a_path_that_has_a_line_of_its_own_does_not_edit_the_handler(file, text):
    repos, renamed = REPOS | {"orders": {file: text}}, text.replace("/orders/", "/purchases/")
    assert concerns(change(repos, orders={file: renamed}, web=ADAPTED)) == {}
    found = change(repos, orders={file: renamed.replace("total", "sum")}, web=ADAPTED)
    assert list(concerns(found)) == ["GET /purchases/{id}"]


def test_an_indexed_caller_is_found_and_one_that_fits_two_services_is_in_doubt():
    impact = contracts({"orders": REPOS["orders"]}, {"orders": RENAMED}, {"web": REPOS["web"]}).impact()
    assert uses(impact.repos[0]) == {"GET /orders/{id} is gone": ["api.js:1"]}

    others = {"web": {"api.js": "fetch('/invoices')"}, "billing": REPOS["orders"]}
    edit = {"app.py": APP.replace("/invoices", "/bills")}
    (loss,) = contracts({"orders": REPOS["orders"]}, {"orders": edit}, others).impact().repos[0].losses
    assert [use.is_unlikely for use in loss.uses] == [True]


def test_a_document_that_lags_behind_does_not_keep_a_route():
    document = {"openapi": "3.0.0", "info": {"title": "orders"}, "paths": {"/orders/{id}": {"get": {}}}}
    repos = REPOS | {"orders": REPOS["orders"] | {"openapi.json": document}}
    assert uses(change(repos, orders=RENAMED)) == {"GET /orders/{id} is gone": ["api.js:1"]}


def test_a_route_that_only_moves_out_of_the_readers_sight_is_unknown_and_not_lost():
    hidden = (
        APP.replace('@app.get("/orders/{id}", response_model=Order)\n', "") + 'TABLE = [("/orders/{id}", read_order)]\n'
    )
    found = change(REPOS, orders={"app.py": hidden})
    assert uses(found) == {"GET /orders/{id} is gone": ["api.js:1?"]}
    assert "app.py:15 still names it" in unknown(found)


@pytest.mark.parametrize("base", ["", "/api/v1"])
def test_a_path_that_goes_through_a_wrapper_is_a_doubtful_use(base):
    web = {"api.js": CALL, "bills.js": "export const all = () => ask(verb, '/invoices')\n"}
    orders = {"app.py": APP.replace("/invoices", f"{base}/invoices")}
    found = change({"orders": orders, "web": web}, orders={"app.py": APP.replace("/invoices", "/bills")})
    assert uses(found) == {f"GET {base}/invoices is gone": ["bills.js:1?"]}


@pytest.mark.parametrize(
    ("edit", "where"),
    [
        ({"app.py": APP.replace('{"total"', '{"sum"')}, "at app.py:9"),
        ({"app.py": APP.replace("total: int", "sum: int")}, "in Order at app.py:6"),
        ({"pricing.py": PRICING.replace("* 2", "* 3")}, "in price_of at pricing.py:1"),
        ({"app.py": APP.replace("return []", "return [1]")}, None),
        (
            {
                "app.py": APP.replace("(id):\n", '(id):\n    """One order."""\n    # Cached.\n').replace(
                    '"total"', "'total'"
                )
            },
            None,
        ),
        ({"web/pricing.js": "function price_of() { return 2 }"}, None),
        ({"pricing.py": PRICING.replace("return 1", "return 2")}, None),
    ],
)
def test_a_handler_is_its_function_and_what_that_names(edit, where):
    (call,) = change(REPOS, orders=edit).calls
    assert call.concern == (where and f"its handler was edited, {where}")


@pytest.mark.parametrize(
    "files",
    [
        {
            "index.js": "const express = require('express')\nconst views = require('./views')\nconst app = express()\n"
            "app.get('/orders/:id', views.one)\napp.get('/invoices', views.bills)\n",
            "views.js": "exports.one = (_, res) => res.json('MINE')\nexports.bills = (_, res) => res.json('OTHER')\n",
        },
        {
            "index.ts": "import express from 'express'\nconst app = express()\n"
            "app.get('/orders/:id', (req, res) => {\n  res.json('MINE')\n})\n"
            "app.get('/invoices', (req, res) => res.json('OTHER'))\n"
        },
        {
            "main.go": 'package main\nimport "net/http"\nfunc main() {\n\thttp.HandleFunc("GET /orders/{id}", one)\n'
            '\thttp.HandleFunc("GET /invoices", bills)\n}\n',
            "views.go": 'package main\nfunc one() { send("MINE") }\nfunc bills() { send("OTHER") }\n',
        },
        {
            "Orders.java": "@RestController\nclass Orders {\n"
            '  @GetMapping("/orders/{id}")\n  String one() { return "MINE"; }\n'
            '  @GetMapping("/invoices")\n  String bills() { return "OTHER"; }\n}\n'
        },
        {
            "Orders.cs": '[ApiController]\nclass OrdersController : ControllerBase {\n  [HttpGet("/orders/{id}")]\n'
            '  string One() => "MINE";\n  [HttpGet("/invoices")]\n  string Bills() => "OTHER";\n}\n'
        },
        {
            "orders.controller.ts": "import { Controller, Get } from '@nestjs/common'\n@Controller()\nclass Orders {\n"
            "  @Get('orders/:id')\n  one() { return 'MINE' }\n  @Get('invoices')\n  bills() { return 'OTHER' }\n}\n"
        },
        {
            "shop/urls.py": "from django.urls import path\nfrom . import views\n"
            'urlpatterns = [\n  path("orders/<id>", views.One.as_view()),\n  path("invoices", views.bills),\n]\n',
            "shop/views.py": 'class One(View):\n  def get(self): return "MINE"\ndef bills(): return "OTHER"\n',
        },
        {
            "config/routes.rb": "Rails.application.routes.draw do\n  resources :orders\nend\n",
            "app/controllers/orders_controller.rb": "class OrdersController\n  def show\n    'MINE'\n  end\n"
            "  def index\n    'OTHER'\n  end\nend\n",
        },
        {
            "routes/web.php": "<?php\nuse App\\Orders;\nRoute::get('/orders/{id}', [Orders::class, 'one']);\n",
            "app/Orders.php": "<?php\nclass Orders {\n  function one() { return 'MINE'; }\n"
            "  function bills() { return 'OTHER'; }\n}\n",
        },
        {
            "package.json": '{"dependencies": {"next": "14"}}',
            "app/orders/[id]/route.ts": "export function GET() {\n  return 'MINE'\n}\n"
            "export function PUT() { return 'OTHER' }\n",
        },
    ],
)
def test_only_the_called_handler_counts_in_each_style_of_server(files):
    def after(word):
        edit = {path: text.replace(word, "NEW") for path, text in files.items()}
        (call,) = change(REPOS | {"orders": files}, orders=edit).calls
        return call.concern is not None

    assert (after("MINE"), after("OTHER")) == (True, False)


@pytest.mark.parametrize(
    ("path", "text", "lines"),
    [
        ("A.java", 'class A {\n @GetMapping("/a")\n int a() {\n  return 1; }\n int b() {}\n}', [2, 3, 4]),
        ("A.cs", 'class A {\n [HttpGet("a")]\n int One() {\n  return 1; }\n int B() {}\n}', [2, 3, 4]),
        ("A.kt", 'class A {\n @GetMapping("/a")\n fun a(): Int {\n  return 1 }\n fun b() {}\n}', [2, 3, 4]),
        ("a.ts", "class A {\n @Get('a')\n a() {\n  return 1 }\n b() {}\n}", [3, 4]),
        ("a.rs", 'fn b() {}\n#[get("/a")]\nfn a() {\n 1 }\n', [3, 4]),
        ("a.py", 'urlpatterns = [\n path("a", a),\n path("b", b),\n]', [2]),
        ("a.rb", "routes.draw do\n get 'a', to: 'x#a'\n get 'b', to: 'x#b'\nend", [2]),
        ("a.php", "<?php\nRoute::get('a', [A::class, 'a']);\nRoute::get('b', 'b');", [2]),
    ],
)
def test_the_statement_of_a_route_is_found_in_each_language(path, text, lines):
    outline = outline_of(path, text)
    assert list(lines_of(outline.statement_at(2))) == lines
    assert bool(outline.definitions) == (len(lines) > 1)


@pytest.mark.parametrize(
    ("before", "added", "expected"),
    [
        (CALL, "fetch(`${ORDERS_URL}/refunds`)", [("GET /refunds", "orders", False)]),
        ("", "fetch(`${ORDERS_URL}/refunds`)", [("GET /refunds", "orders", False)]),
        ("fetch('/invoices')\n", "fetch('/refunds')", [("GET /refunds", "orders", True)]),
        ("fetch('/invoices')\n", "fetch('/locales/en.json')", []),
        (CALL, "fetch(`${ORDERS_URL}/v2/invoices`)", [("GET /v2/invoices", "orders", True)]),
        (CALL, "fetch(`${ORDERS_URL}/invoices`, {method: 'POST'})", [("POST /invoices", "orders", True)]),
        (CALL, "fetch(`${ORDERS_URL}/invoices`)", []),
        (CALL, "fetch('https://maps.elsewhere.org/tiles')", []),
    ],
)
def test_a_new_call_that_its_provider_does_not_serve_is_named(before, added, expected):
    impact = contracts(REPOS | {"web": {"api.js": before}}, {"web": {"api.js": before + added}}).impact()
    assert [(one.name, one.provider, bool(one.doubt)) for one in impact.unserved] == expected


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"orders": RENAMED, "web": ADAPTED}, (["GET /orders/{id}"], ["GET /purchases/{id}"])),
        ({"orders": {"app.py": APP + RENAMED["app.py"]}, "web": ADAPTED}, ([], ["GET /purchases/{id}"])),
        ({"orders": RENAMED, "web": {"api.js": ""}}, (["GET /orders/{id}"], [])),
        ({"orders": {"README.md": "Orders"}}, ([], [])),
    ],
)
def test_skews_say_which_side_cannot_go_first(edits, expected):
    (skew,) = contracts(REPOS, edits).skews()
    assert (skew.provider, skew.caller, skew.is_certain) == ("orders", "web", (True, True))
    assert tuple([loss.name for loss in side] for side in (skew.base_uses_lost, skew.head_uses_new)) == expected


def test_a_doubt_about_the_new_route_leaves_the_provider_safe_to_go_first():
    web = ADAPTED | {"link.js": "export const link = (id) => ask(verb, `/purchases/${id}`)\n"}
    (skew,) = contracts(REPOS, {"orders": {"app.py": APP + RENAMED["app.py"]}, "web": web}).skews()
    assert (skew.base_uses_lost, skew.is_certain) == ([], (True, False))


def test_the_types_of_a_types_fields_belong_to_the_handler_too():
    nested = APP.replace("total: int", "lines: list[Line]") + "class Line:\n    price: int\n    order: Order\n"
    found = change(REPOS | {"orders": {"app.py": nested}}, orders={"app.py": nested.replace("price: int", "cost: int")})
    assert concerns(found) == {"GET /orders/{id}": "its handler was edited, in Line at app.py:16"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_is_only_saved_in_another_way_has_no_edit(encoding):
    found = change(REPOS, orders={"app.py": APP.replace("\n", "\r\n").encode(encoding)})
    assert (uses(found), concerns(found), len(found.calls)) == ({}, {}, 1)


def test_calls_within_one_repo_are_left_to_its_own_tests():
    files = {"api/app.py": APP, "api/requirements.txt": "", "ui/package.json": "{}", "ui/api.js": CALL}
    impact = contracts({"orders": files}, {"orders": {"ui/api.js": ADAPTED["api.js"]}}).impact()
    assert (impact.unserved, impact.repos[0].calls, impact.providers) == ([], [], {})


PUBLISHER = """\
from kafka import KafkaProducer
producer = KafkaProducer()
def placed(order):
    payload = {"total": order.total}
    producer.send("order-placed", payload)
def other():
    return 1
"""
TOPICS = {
    "orders": {"events.py": PUBLISHER},
    "mail": {"listen.py": 'from kafka import KafkaConsumer\nconsumer = KafkaConsumer("order-placed")\n'},
}


def test_a_topic_is_lost_to_its_subscribers_unless_another_repo_publishes_it():
    renamed = {"events.py": PUBLISHER.replace("order-placed", "order-created")}
    assert uses(change(TOPICS, orders=renamed)) == {"order-placed is gone": ["listen.py:2"]}
    assert uses(change(TOPICS | {"shop": TOPICS["orders"]}, orders=renamed)) == {
        "order-placed is gone": ["listen.py:2?"]
    }


@pytest.mark.parametrize(("old", "is_edit"), [('"total"', True), ("1", False)])
def test_the_function_that_publishes_a_topic_is_its_handler(old, is_edit):
    assert bool(concerns(change(TOPICS, orders={"events.py": PUBLISHER.replace(old, "2")}))) == is_edit


def test_a_gateway_that_drops_a_path_concerns_the_calls_that_went_through_it():
    conf = "server {\n  location /shop/ {\n    proxy_pass http://orders/;\n  }\n}\n"
    repos = {
        "edge": {"nginx.conf": conf},
        "orders": REPOS["orders"],
        "web": {"a.js": "fetch('http://edge/shop/invoices')"},
    }
    found = change(repos, edge={"nginx.conf": conf.replace("http://orders/", "http://archive/")})
    assert concerns(found) == {"GET /invoices": "it no longer forwards that to orders"}


def test_a_route_whose_prefix_only_a_lagging_document_has_is_still_one_route():
    document = "openapi: 3.0.0\ninfo: {title: Orders}\npaths:\n  /api/invoices:\n    get: {responses: {}}\n"
    call = "fetch(\n" + "\n" * 6 + "`${ORDERS_URL}/api/invoices`)"
    repos = {"orders": {"app.py": APP, "openapi.yaml": document}, "web": {"api.js": call}}
    renamed = {"app.py": APP.replace("/invoices", "/bills")}
    assert uses(change(repos, orders=renamed)) == {"GET /invoices is gone": ["api.js:1"]}
    both = contracts(repos, {"orders": renamed, "web": {"api.js": call.replace("/invoices", "/bills")}})
    assert both.impact().unserved == []
    assert [user.repo for user in graph_of(repos).affected("GET /invoices").direct] == ["web"]


def test_a_new_call_is_served_by_a_route_too_common_to_make_an_edge():
    repos = {"orders": {"app.py": APP}, "web": {"api.js": 'fetch("/api/invoices")'}}
    edits = {"orders": {"app.py": APP.replace("/invoices", "/search")}, "web": {"api.js": 'fetch("/api/search")'}}
    assert contracts(repos, edits).impact().unserved == []
    assert [call.name for call in contracts(repos, {"web": edits["web"]}).impact().unserved] == ["GET /api/search"]


def test_a_repo_with_routes_and_no_known_caller_may_still_have_one():
    graph = graph_of({"orders": {"app.py": APP}, "notes": {"a.py": "x = 1"}})
    assert [graph.affected(name).may_have_callers for name in ("orders", "notes")] == [True, False]
