import pytest

from polyharness.session.events.work import PlanSet
from polyharness.verify.api import VerifyOptions, verify
from tests.support.org import write
from tests.support.sessions import open_session

SERVER = """
import json, os, pathlib
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(dict.fromkeys(pathlib.Path("fields.txt").read_text().split(), 5)).encode())

print("orders is starting", flush=True)
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
# It passes if the answer has any of the fields that it reads.
CLIENT = """
import json, os, pathlib, urllib.request
order = json.load(urllib.request.urlopen(os.environ["BACKEND"] + os.environ.get("ASKED", "/o")))
assert order.keys() & set(pathlib.Path("reads.txt").read_text().split())
"""
ORDERS = {
    "repo": "orders",
    "start": "python -S server.py",
    "ready": "/health",
    "env": {"BACKEND": "http://127.0.0.1:$PORT"},
}


def serving(*routes):
    handlers = "".join(f"@app.get('/orders/{route}')\ndef {route}(): ...\n" for route in routes)
    return {"app.py": f"from flask import Flask\napp = Flask(__name__)\n{handlers}"}


def calling(route):
    return {"page.py": f"import requests\nrequests.get(f'{{ORDERS_URL}}/orders/{route}')\n"}


class Shop:
    """`orders` serves the fields in its fields.txt, and the test of `web` asks it for one in its reads.txt."""

    def __init__(self, machine, world):
        self.machine, self.world = machine, world
        world.add("orders", {"server.py": SERVER, "fields.txt": "total"})
        world.add("web", {"check.py": CLIENT, "reads.txt": "total"})
        self.service()
        self.configure()

    def configure(self):
        self.machine.configure(
            repos={"orders": {"test": "true"}, "web": {"test": "python -S check.py", "needs": ["orders"]}}
        )

    def open(self, *names, name="work"):
        self.local = open_session(self.machine, *map(self.world.url, names or ("orders", "web")), name=name)
        return self

    def service(self, name="orders", **settings):
        self.machine.configure(services={name: (ORDERS if name == "orders" else {}) | settings})

    def edit(self, repo, files):
        write(self.local.workspace / repo, files)

    def change(self, serves=None, reads=None):
        self.edit("orders", {"fields.txt": serves} if serves else {})
        self.edit("web", {"reads.txt": reads} if reads else {})
        return self

    def declare_breaking(self):
        self.local.record(PlanSet(breaking=[name for name in self.local.state().repos if name.endswith("orders")]))
        return self

    def judge(self, name="web", **options):
        return verify(self.local, VerifyOptions(repos=[name], **options)).repos[0]


@pytest.fixture
def shop(machine, org):
    return Shop(machine, org).open()
