"""Holds requests and replies to GitHub's own OpenAPI description."""

import json
from functools import cache

from jsonschema import Draft7Validator

from tests.support.tools import npm_tool

PLACEHOLDERS = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": []}


@cache
def github_spec():
    folder = npm_tool("@octokit/openapi@24.0.0") / "@octokit/openapi/generated"
    return GitHubSpec(json.loads((folder / "api.github.com.json").read_bytes()))


class GitHubSpec:
    def __init__(self, document):
        self.document = document

    def check_request(self, template, request):
        operation = self.document["paths"][template][request.method.lower()]
        parameters = {one["name"]: one for one in map(self._plain, operation.get("parameters", ()))}
        for name, value in request.query.items():
            assert parameters.get(name, {}).get("in") == "query", f"GitHub takes no {name} here"
            schema = parameters[name]["schema"]
            Draft7Validator(schema).validate(json.loads(value) if schema["type"] in ("integer", "boolean") else value)
        if request.body is not None:
            schema = self._plain(operation["requestBody"])["content"]["application/json"]["schema"]
            assert set(request.body) <= set(schema["properties"]), "the body has a key that GitHub does not read"
            Draft7Validator(schema).validate(request.body)

    def complete_reply(self, template, method, status, body):
        """`body` with the required fields that the fake left out. What it gave must be as GitHub gives it."""
        replies = self.document["paths"][template][method.lower()]["responses"]
        assert str(status) in replies, f"GitHub does not answer {status} here"
        content = self._plain(replies[str(status)]).get("content")
        if not content:
            return body
        schema = content["application/json"]["schema"]
        body = _completed(schema, body)
        Draft7Validator(schema).validate(body)
        return body

    def _plain(self, node):
        """As plain JSON Schema: no references, and no `nullable`."""
        if isinstance(node, list):
            return [self._plain(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            _, _, section, name = node["$ref"].split("/")
            return self._plain(self.document["components"][section][name])
        plain = {key: self._plain(value) for key, value in node.items() if key not in ("example", "examples")}
        if plain.get("nullable") is True:
            plain |= {key: [*plain[key], None] for key in ("enum",) if key in plain}
            plain |= {key: [plain[key], "null"] for key in ("type",) if key in plain}
        return plain


def _completed(schema, value):
    schema = _choice_for(schema, value)
    if isinstance(value, list):
        return [_completed(schema["items"], item) for item in value]
    if not isinstance(value, dict):
        return value
    properties = schema.get("properties", {})
    assert set(value) <= set(properties), f"GitHub gives no {set(value) - set(properties)} here"
    missing = {key: _placeholder(properties[key]) for key in schema.get("required", ()) if key not in value}
    return missing | {key: _completed(properties[key], item) for key, item in value.items()}


def _placeholder(schema):
    schema = _first_choice(schema)
    if schema.get("nullable"):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    return _completed(schema, {}) if schema["type"] == "object" else PLACEHOLDERS[schema["type"]]


def _choice_for(schema, value):
    """The alternative that `value` names by its `type`, or else the first that has all its keys."""
    if (
        not isinstance(value, dict)
        or "properties" in schema
        or not (choices := schema.get("oneOf", schema.get("anyOf")))
    ):
        return _merged(_first_choice(schema))
    for choice in map(_merged, choices):
        known = choice.get("properties", {})
        if known.keys() >= value.keys() and value.get("type") in known.get("type", {}).get("enum", [value.get("type")]):
            return choice
    raise AssertionError(f"GitHub gives no {value} here")


def _merged(schema):
    parts = schema.get("allOf", ())
    properties = {name: one for part in parts for name, one in part["properties"].items()}
    return {"properties": properties, "required": parts[0].get("required", ())} if parts else schema


def _first_choice(schema):
    choices = schema.get("anyOf") or schema.get("oneOf")
    return choices[0] if choices and "properties" not in schema else schema
