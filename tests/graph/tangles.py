"""What linkers collect, made up from so few words that every repo is tangled with the others."""

from polyharness_graph.apis.findings import AWAITS_REPLY, EVERYONE, Api
from polyharness_graph.ecosystems.jvm.pom import Coordinates, Pom

NAMES = ["orders", "users", "cart", "billing", "gateway", "mail"]
REPOS = [*(f"shop-{name}" for name in NAMES[:4]), "gateway", "acme/acme-mail", "orders", "deploy", "web", "lib"]
_WORDS = ["api", "orders", "items", "health", "{id}"]
_VARIABLES = ["ORDERS_URL", "PEER_URL", "SHIPMENTS_TOPIC"]
_TOPICS = ["orders.paid", "orders.*", "shipments", "OrderPaid"]
_PORTS = [":7001", ":7002"]


def changed(chance, collected=None):
    """Mostly by one row or one POM, so that a change which is not followed shows."""
    if not collected:
        return {"api": [_api(chance) for _ in range(25)], "maven": {"pom.xml": _pom(chance)}}
    if chance.random() < 0.3:
        return collected | {"maven": collected["maven"] | {chance.choice(["pom.xml", "a/pom.xml"]): _pom(chance)}}
    apis = list(collected["api"])
    for _ in range(chance.choice([1, 1, 8])):
        apis[chance.randrange(len(apis))] = _api(chance)
    return collected | {"api": apis}


def _api(chance):
    pick = chance.choice
    path = "/" + "/".join(chance.choices(_WORDS, k=chance.randint(1, 3)))
    via, owner = pick(["", "", *_VARIABLES]), pick(["", "", *NAMES, "./api", "edge"])
    host = pick(["", *NAMES, "edge", f"{{{via or 'BASE'}}}", f"localhost{pick(_PORTS)}"])
    route, title = f"{pick(['GET', 'GET', 'POST'])} {path}", pick(["", "OrderClient"])
    role, protocol, name, more = pick(
        [
            *[("serves", "http", route, {})] * 4,
            *[("calls", "http", route, {"host": host, "via": via, "title": title})] * 3,
            ("declares", "http", route, {"host": pick(NAMES), "title": pick(NAMES)}),
            (pick(["serves", "declares", "calls"]), "grpc", pick(["CartService", "shop.CartService"]), {}),
            ("calls", "service", host, {"host": host, "via": via, "owner": owner, "title": title}),
            ("forwards", "http", f"ANY {path}", {"host": host, "value": pick(["", "/api"]), "owner": owner}),
            ("names", "service", pick([*NAMES, "edge", *_PORTS]), {"owner": owner}),
            (
                "sets",
                "service",
                pick(_VARIABLES),
                {"value": pick([*NAMES, *_TOPICS]), "owner": pick([owner, EVERYONE])},
            ),
            ("serves", "queue", pick(_TOPICS), {"host": pick(["", "events"]), "via": via}),
            ("calls", "queue", pick(_TOPICS), {"via": via, "value": pick(["", AWAITS_REPLY]), "owner": owner}),
            ("binds", "queue", pick(_TOPICS), {"host": "events", "value": pick(["", "shipments"])}),
        ]
    )
    place = pick([".", ".", "api"]), pick(["app.py", "app.yaml"]), chance.randrange(99)
    return Api(role, protocol, name, *place, "", "")._replace(**more)


def _pom(chance):
    def entry(**more):
        return Coordinates(f"g:{chance.choice(NAMES)}", chance.choice(["1", "2", "${v}", None]), 1, **more)

    parent, properties = chance.choice([None, entry()]), chance.choice([{}, {"v": "1"}, {"v": "3"}])
    managed = [entry(), entry(), *chance.choice([[], [entry(scope="import")]])]
    return Pom(entry(), parent, "..", properties, [entry(), entry()], managed, [], [])
