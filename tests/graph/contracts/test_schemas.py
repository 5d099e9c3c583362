"""protobuf and GraphQL."""

import pytest
from graphql import build_schema, find_breaking_changes

from polyharness_graph.contracts import protobuf
from tests.graph.contracts.changes import change, concerns, contracts, unknown, uses

PROTO = """\
syntax = "proto3";
package shop;
import "google/api/annotations.proto";
import "shop/item.proto";
service CartService {
  rpc GetCart(Query) returns (Cart) { option (google.api.http) = { get: "/v1/{id}" }; }
  rpc EmptyCart(Query) returns (Cart);
}
message Query { string user_id = 1 [(validate.rules).string = {min_len: 1}]; }
message Cart { repeated Item items = 1; google.api.HttpBody picture = 2; }
"""
ITEM = 'syntax = "proto3";\npackage shop;\nmessage Item { int32 unit_price = 1; string note = 2; }\n'
SERVER = """\
import grpc
class Carts:
    def GetCart(self, request): return 1
    def EmptyCart(self, request): return 2
shop_pb2_grpc.add_CartServiceServicer_to_server(Carts(), server)
"""
CLIENT = """\
package main
import "google.golang.org/grpc"
func show() {
    cart, _ := pb.NewCartServiceClient(conn).GetCart(ctx, &pb.Query{UserId: id})
    print(cart.Items[0].GetUnitPrice())
}
"""
GRPC = {
    "cart": {"proto/shop/cart.proto": PROTO, "proto/shop/item.proto": ITEM, "main.py": SERVER},
    "web": {"main.go": CLIENT},
}


def edited(repos, old, new):
    name, files = next(iter(repos.items()))
    return change(repos, **{name: {path: text.replace(old, new) for path, text in files.items() if old in text}})


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("rpc GetCart", "rpc ReadCart", {"shop.CartService/GetCart is gone": ["main.go:4"]}),
        ("rpc EmptyCart", "rpc Clear", {"shop.CartService/EmptyCart is gone": []}),
        ("int32 unit_price = 1;", "", {"shop.Item.unit_price is gone": ["main.go:5"]}),
        ("int32 unit", "string unit", {"shop.Item.unit_price is now string, not int32": ["main.go:5"]}),
        ("int32 unit", "int64 unit", {"shop.Item.unit_price is now int64, not int32": ["main.go:5?"]}),
        ("user_id = 1", "user_id = 2", {"shop.Query.user_id has another number": ["main.go:4"]}),
        ("user_id", "owner", {"shop.Query.user_id is now called owner": ["main.go:4?"]}),
        ("Item", "Line", {}),
    ],
)
def test_protobuf_members_are_compared_as_they_are_on_the_wire(old, new, expected):
    found = edited(GRPC, old, new)
    assert (uses(found), unknown(found)) == (expected, "")


def test_a_field_counts_where_it_is_sent_and_where_it_is_read_but_not_behind_one_that_is_never_named():
    both_ways = PROTO.replace("GetCart(Query) returns (Cart)", "GetCart(Query) returns (Query)")
    repos = {
        "cart": GRPC["cart"] | {"proto/shop/cart.proto": both_ways},
        "web": {"main.go": CLIENT.replace("cart.Items[0].GetUnitPrice()", "cart.UserId")},
    }
    assert list(uses(edited(repos, "user_id = 1", "user_id = 2")).values()) == [["main.go:4", "main.go:5"]]
    other = GRPC | {"web": {"main.go": CLIENT.replace("cart.Items[0]", "offer")}}
    assert uses(edited(other, "int32 unit_price = 1;", "")) == {"shop.Item.unit_price is gone": []}


def test_a_proto_that_does_not_compile_is_unknown_and_no_break():
    found = edited(GRPC, "string note", "Missing note")
    assert (uses(found), list(concerns(found))) == ({}, ["shop.CartService"])
    assert "buf cannot compile it (proto/shop/item.proto:3: " in unknown(found)


def test_without_buf_a_changed_proto_is_unknown_and_a_lost_service_is_still_seen(monkeypatch):
    monkeypatch.setattr(protobuf, "buf_program", lambda: None)
    found = edited(GRPC, "int32 unit_price = 1;", "")
    assert "the extra `protobuf`" in unknown(found)
    assert list(concerns(found)) == ["shop.CartService"]
    (skew,) = contracts(GRPC, {"cart": {"proto/shop/item.proto": ITEM.replace("int32", "string")}}).skews()
    assert (skew.base_uses_lost, skew.is_certain[0]) == ([], False)
    assert uses(edited(GRPC, "CartService", "Baskets")) == {"shop.CartService is gone": ["main.go:4"]}


def test_only_the_methods_that_a_caller_calls_are_its_handlers():
    assert [bool(concerns(edited(GRPC, old, "return 3"))) for old in ("return 1", "return 2")] == [True, False]


SCHEMA = """\
type Query { user(id: ID!, locale: String): User, users(filter: Filter): [User!]!, version: String }
type User { name: String!, email: String, age: Int }
input Filter { min_age: Int, role: Role }
enum Role { ADMIN GUEST }
"""
QUERIES = """\
const ONE = gql`
  query One($id: ID!) {
    user(id: $id, locale: "en") { ...Card }
  }
  ${CARD}
`
const ALL = gql`query All($filter: Filter) { users(filter: $filter) { age } }`
const adults = { filter: { min_age: 18, role: "GUEST" } }
"""
GRAPHQL = {
    "people": {"schema.graphql": SCHEMA},
    "web": {"queries.js": QUERIES, "card.graphql": "fragment Card on User {\n  name\n}"},
}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("name: String!, ", "", {"User.name is gone": ["card.graphql:2"]}),
        ("email: String, ", "", {"User.email is gone": []}),
        ("name: String!", "name: String", {"User.name is now String, not String!": ["card.graphql:2"]}),
        ("[User!]!", "[User]!", {"Query.users is now [User]!, not [User!]!": ["queries.js:7"]}),
        ("users(", "people(", {"Query.users is gone": ["queries.js:7"]}),
        (", locale: String", "", {"Query.user(locale:) is gone": ["queries.js:3"]}),
        ("id: ID!", "id: ID!, shop: ID!", {"Query.user(shop:) is now required": ["queries.js:3"]}),
        ("min_age: Int, ", "", {"Filter.min_age is gone": ["queries.js:8"]}),
        (" GUEST", "", {"Role.GUEST is gone": ["queries.js:8"]}),
        ("id: ID!", "id: ID, shop: ID! = 1", {}),
        ("email: String", "email: String!", {}),
    ],
)
def test_graphql_members_are_compared_and_matched_by_type(old, new, expected):
    assert uses(edited(GRAPHQL, old, new)) == expected
    assert bool(find_breaking_changes(build_schema(SCHEMA), build_schema(SCHEMA.replace(old, new)))) == bool(expected)


@pytest.mark.parametrize(("fields", "lines"), [("age: Int", []), ("years: Int", ["queries.js:7"])])
def test_a_field_with_another_type_breaks_only_the_selections_that_this_lacks(fields, lines):
    found = edited(GRAPHQL, "[User!]!, version: String }", f"[Row!]!, version: String }} type Row {{ {fields} }}")
    assert uses(found) == {"Query.users is now [Row!]!, not [User!]!": lines}


def test_a_federated_schema_in_code_is_compared_and_its_resolvers_are_handlers():
    server = """\
const typeDefs = gql`
  extend type Query { user(id: ID!, locale: String): User }
  type User @key(fields: "id") { name: String!, shop: Shop }
`
const resolvers = { Query: { user: () => 1, other: () => 2 } }
"""
    repos = GRAPHQL | {"people": {"server.js": server}}
    assert uses(edited(repos, "name: String!, ", "")) == {"User.name is gone": ["card.graphql:2"]}
    assert [bool(concerns(edited(repos, old, "=> 3"))) for old in ("=> 1", "=> 2")] == [True, False]


def test_a_schema_that_no_longer_parses_is_unknown():
    found = edited(GRAPHQL, "enum Role {", "enum Role {{")
    assert "not valid GraphQL" in unknown(found)
    assert all(use.doubt for loss in found.losses for use in loss.uses)


def test_a_new_field_that_a_caller_selects_puts_the_provider_first():
    edits = {
        "people": {"schema.graphql": SCHEMA.replace("age: Int }", "age: Int, city: String }")},
        "web": {"card.graphql": "fragment Card on User { city }"},
    }
    (skew,) = contracts(GRAPHQL, edits).skews()
    assert (skew.base_uses_lost, [loss.name for loss in skew.head_uses_new]) == ([], ["User.city"])
