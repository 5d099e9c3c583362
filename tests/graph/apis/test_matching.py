import pytest

from polyharness_graph.api_query import api_names, find_api
from polyharness_graph.graph import Graph
from polyharness_graph.tree import MemoryTree
from tests.graph.apis.services import CART_PROTO, calling, edges, graph_of, links, serving

GO_SERVER = 'package main\nimport "google.golang.org/grpc"\nfunc main() { pb.RegisterCartServiceServer(s, cart{}) }'
PYTHON_CLIENT = "import grpc\ncart = shop_pb2_grpc.CartServiceStub(channel)"
SPEC = "openapi: 3.0.0\ninfo: {title: %s}\npaths:\n  /invoices/{id}:\n    get: {}"


@pytest.mark.parametrize(
    ("url", "confidence"),
    [
        ("http://accounts.internal:8080/users/{n}", 0.95),
        ("{settings.ACCOUNT_SERVICE_URL}/users/42", 0.95),
        ("https://accounts.acme.com/health", 0.95),
        ("{BASE}/accounts/users/{n}", 0.85),
        ("{BASE}/users/{n}/roles", 0.75),
        ("https://api.acme.com/users/{n}", 0.6),
        ("{BASE}/api/v1/users/{n}", 0.55),
        ("{BASE}/health", None),
        ("http://accounts-proxy/health", None),
        ("{BASE}/accounts/health", None),
        ("https://api.github.com/users/{n}/roles", None),
        ("{GITHUB_API}/users/{n}", None),
        ("{BASE}/users/{n}/friends", None),
    ],
)
def test_the_host_and_the_path_decide_the_confidence(url, confidence):
    repos = {
        "acme/accounts": serving("/users/{id}", "/users/{id}/roles", "/health"),
        "acme/billing": serving("/health"),
        "acme/web": calling(url),
    }
    assert edges(repos) == ([("acme/web", "acme/accounts", confidence)] if confidence else [])


def test_a_call_that_names_a_service_goes_there_even_if_only_another_has_the_route():
    repos = {"accounts": serving("/users/{id}/roles"), "billing": serving("/health")}
    assert edges(repos | {"web": calling("{BILLING_URL}/users/{n}/roles")}) == [("web", "billing", 0.7)]


def test_a_public_host_is_an_indexed_service_if_that_serves_most_of_many_calls_to_it():
    paths = ["/articles", "/tags", "/profiles/1", "/articles/1/comments"]
    api = {"api": serving("/articles", "/tags", "/profiles/{id}", "/articles/{id}/comments")}
    assert len(links(api | {"web": calling(*(f"https://blog.acme.com{path}" for path in paths))})) == 4
    assert links(api | {"web": calling(*(f"https://blog.acme.com{path}" for path in paths[:3]))}) == []


def test_methods_must_agree():
    assert edges({"a": serving("/orders"), "b": {"a.js": 'fetch("/orders", { method: "POST" })'}}) == []


def test_a_call_stays_in_its_own_project_unless_it_names_another():
    repos = {"orders": serving("/orders"), "web": serving("/orders") | calling("{BASE}/orders")}
    assert edges(repos) == []
    repos["web"] |= calling("{ORDERS_URL}/orders")
    assert edges(repos) == [("web", "orders", 0.95)]


def test_a_client_of_its_own_server_is_not_sent_elsewhere_by_one_word():
    web = serving("/{tenant}/cases", "/{tenant}/tasks") | calling("{BASE}/cases", "{BASE}/tasks", "{BASE}/users")
    assert edges({"web": web, "other": serving("/cases", "/users")}) == []


def test_services_of_one_repo_are_joined_before_other_repos():
    monorepo = {f"backend/{path}": text for path, text in (serving("/orders") | {"go.mod": ""}).items()}
    monorepo |= {"web/package.json": "{}", "web/src/a.js": 'fetch("/orders")'}
    [edge] = graph_of({"shop": monorepo, "other": serving("/orders")}).edges
    assert (edge.producer, edge.consumer_project, edge.producer_project) == ("shop", "web", "backend")


def test_a_shared_route_makes_no_edge_until_another_call_settles_it():
    repos = {"a": serving("/users/{id}", "/teams"), "b": serving("/users/{id}"), "web": calling("{BASE}/users/1")}
    assert edges(repos) == []
    doubtful = find_api(graph_of(repos).index, "GET /users/{id}").calls
    assert [(call.producer, call.confidence) for call in doubtful] == [("a", 0.3), ("b", 0.3)]
    repos["web"] = calling("{BASE}/users/1", "{BASE}/teams")
    assert edges(repos) == [("web", "a", 0.6)]


def test_a_crowd_that_shares_a_route_hides_neither_its_server_nor_a_familiar_service():
    document = {"openapi.yaml": "openapi: 3.0.0\npaths:\n  /items:\n    get: {}\n"}
    copies = {f"team-{letter * 3}": document for letter in "abcdefghijklmnop"}
    assert edges(copies | {"zoo": serving("/items"), "web": calling("{BASE}/items")}) == [("web", "zoo", 0.6)]
    rivals = dict.fromkeys(copies, serving("/items")) | {"zoo": serving("/items", "/animals")}
    graph = graph_of(rivals | {"web": calling("{BASE}/items", "{BASE}/animals")})
    assert [(edge.producer, edge.name) for edge in graph.edges] == [("zoo", "GET /items"), ("zoo", "GET /animals")]


@pytest.mark.parametrize(
    ("host", "producer"),
    [("http://shard-2:8080", "shard-2"), ("{SHARD_1_URL}", "shard-1"), ("http://orders-1", "01-orders")],
)
def test_a_number_tells_services_apart_but_not_replicas(host, producer):
    repos = dict.fromkeys(("shard-1", "shard-2", "01-orders"), serving("/items"))
    assert edges(repos | {"web": calling(f"{host}/items")}) == [("web", producer, 0.95)]


def test_among_many_services_with_one_route_only_a_name_decides():
    repos = {f"team-{letter * 3}": serving("/items") for letter in "abcdefghijklmnop"}
    repos |= {"vague": calling("{BASE}/items"), "web": calling("http://team-ppp/items")}
    assert [(edge.consumer, edge.producer) for edge in graph_of(repos).edges] == [("web", "team-ppp")]


def test_a_copied_openapi_document_offers_nothing():
    web = {"openapi.yaml": SPEC % "Billing"} | calling("{BASE}/invoices/1")
    repos = {"billing": {"openapi.yaml": SPEC % "Billing"}, "sdk": {"openapi.yaml": SPEC % "Billing"}, "web": web}
    assert edges(repos) == [("web", "billing", 0.6)]
    assert find_api(graph_of(repos).index, "/invoices/{id}").producers == ["billing"]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("main.go", GO_SERVER),
        ("main.py", "shop_pb2_grpc.add_CartServiceServicer_to_server(Cart(), server)"),
        ("main.js", 'require("@grpc/grpc-js"); server.addService(shop.CartService.service, { get })'),
        ("main.ts", 'import "@grpc/grpc-js"; server.addService(CartServiceService, { get })'),
        ("cart.ts", "class Cart { @GrpcMethod('CartService', 'Get') get() {} }"),
        ("cart.cc", "// grpc\nclass Cart final : public shop::CartService::Service {};"),
        ("cart.rs", "use tonic; fn main() { Server::builder().add_service(CartServiceServer::new(cart)); }"),
        ("cart.rb", "require 'grpc'\nclass Cart < Shop::CartService::Service\nend"),
        ("Cart.java", "class Cart extends shop.CartServiceGrpc.CartServiceImplBase {}"),
        ("Cart.kt", "class Cart : CartServiceGrpcKt.CartServiceCoroutineImplBase() {}"),
        ("Cart.cs", "using Grpc.Core;\nclass Cart : Shop.CartService.CartServiceBase {}"),
    ],
)
def test_the_implementer_produces_a_service_and_the_holders_of_copies_do_not(path, source):
    repos = {name: {"shop.proto": CART_PROTO} for name in ("cart", "web", "bystander")}
    repos["cart"][path] = source
    repos["web"]["client.py"] = PYTHON_CLIENT
    assert edges(repos) == [("web", "cart", 0.95)]
    assert find_api(graph_of(repos).index, "shop.CartService").producers == ["cart"]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.go", 'package a\nimport pb "git.example/protos"\nfunc f() { pb.NewCartServiceClient(c).Get(x) }'),
        ("a.js", "new shop.CartService(address, grpc.credentials.createInsecure())"),
        ("a.ts", 'import { CartServiceClient } from "./shop_grpc_pb"; new CartServiceClient(address)'),
        ("a.ts", 'import { createClient } from "@connectrpc/connect"; createClient(CartService, transport)'),
        ("a.cc", "// grpc\nauto cart = shop::CartService::NewStub(channel);"),
        ("a.rs", "use tonic; fn f() { CartServiceClient::connect(address); }"),
        ("a.rb", "require 'grpc'\nShop::CartService::Stub.new(address)"),
        ("A.java", "class A { Object cart = CartServiceGrpc.newBlockingStub(channel); }"),
        ("A.kt", "val cart = CartServiceGrpcKt.CartServiceCoroutineStub(channel)"),
        ("A.cs", "using Grpc.Net.Client;\nvar cart = new CartService.CartServiceClient(channel);"),
    ],
)
def test_a_stub_from_a_package_is_matched_by_its_short_name(path, source):
    assert edges({"cart": {"main.go": GO_SERVER}, "web": {path: source}}) == [("web", "cart", 0.8)]


def test_generated_code_gives_the_package_and_is_neither_client_nor_server():
    stubs = f'# Generated by the gRPC plugin. DO NOT EDIT!\n{PYTHON_CLIENT}\nchannel.unary_unary("/%s.CartService/Get")'
    repos = {
        "cart": {"main.go": GO_SERVER, "shop.proto": CART_PROTO},
        "web": {"shop_pb2_grpc.py": stubs % "shop", "client.py": PYTHON_CLIENT},
        "elsewhere": {"golf_pb2_grpc.py": stubs % "golf", "client.py": PYTHON_CLIENT},
        "bystander": {"shop_pb2_grpc.py": stubs % "shop"},
    }
    assert edges(repos) == [("web", "cart", 0.95)]


def test_with_no_known_server_only_a_repo_that_just_holds_the_proto_stands_in():
    repos = {name: {"shop.proto": CART_PROTO, "client.py": PYTHON_CLIENT} for name in ("web", "mobile")}
    assert edges(repos) == []
    repos["protos"] = {"shop.proto": CART_PROTO}
    assert edges(repos) == [("mobile", "protos", 0.6), ("web", "protos", 0.6)]


def test_graphql_operations_reach_the_schema_that_has_their_root_fields():
    schema = "schema { query: Root }\ntype Root { cart(id: ID): Cart, node: Node }\nextend type Mutation { pay: ID }"
    repos = {
        "api": {"schema.graphql": schema},
        "web": {"schema.graphql": schema, "cart.ts": "const q = gql`\n{ mine: cart { ...F } } ${F}`"},
        "job": {"pay.py": 'post(url, json={"query": """mutation Pay { pay }"""})'},
        "bot": {"other.graphql": "query { node { id } viewer { login } }"},
    }
    calls = {(edge.consumer, edge.producer, edge.name, edge.line) for edge in graph_of(repos).edges}
    assert calls == {("web", "api", "Query.cart", 2), ("job", "api", "Mutation.pay", 1)}


def test_a_graphql_server_may_query_itself():
    app = {"schema.gql": "type Query { cart: ID }", "a.js": "new ApolloServer({}); gql`query { cart }`"}
    assert edges({"app": app, "other": {"schema.gql": "type Query { cart: ID }"}}) == []


@pytest.mark.parametrize(
    "query", ["GET /v1/users/{id}", "get /v1/users/:user/", "/v1/users/<int:n>", "GET /users/{id}", "GET /v1/users/42"]
)
def test_an_endpoint_can_be_asked_for_in_any_spelling(query):
    repos = {"users": serving("/v1/users/{id}", "/v1/users"), "web": calling("{BASE}/v1/users", "{BASE}/v1/users/7")}
    usage = find_api(graph_of(repos).index, query)
    assert (usage.name, usage.producers) == ("GET /v1/users/{id}", ["users"])
    assert [(call.consumer, call.file, call.line) for call in usage.calls] == [("web", "client.py", 3)]


def test_the_callers_of_an_api_are_found_though_its_server_is_not_indexed():
    graph = Graph.of({"web": MemoryTree({"a.py": PYTHON_CLIENT, "shop.proto": CART_PROTO})})
    answer = graph.affected("shop.CartService")
    assert (answer.producers, [user.repo for user in answer.direct], answer.waves) == ([], ["web"], [["web"]])


def test_a_service_can_be_asked_for_by_its_short_name_or_a_method():
    apis = graph_of({"cart": {"main.go": GO_SERVER, "shop.proto": CART_PROTO}, "web": {"a.py": PYTHON_CLIENT}}).index
    assert api_names(apis, "shop.Cart") == {"shop.CartService"}
    for query in ("CartService", "shop.CartService/Get", "shop.cartservice"):
        assert [call.consumer for call in find_api(apis, query).calls] == ["web"]
    for query in ("golf.CartService", "POST /cart", "", "/"):
        assert find_api(apis, query) is None
