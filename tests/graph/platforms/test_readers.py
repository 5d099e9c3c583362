from textwrap import dedent

import pytest

from polyharness_graph import Graph
from polyharness_graph.board import link_all
from polyharness_graph.files import Files
from polyharness_graph.model import Consumes, Produces, Repo
from polyharness_graph.platforms import conventions
from polyharness_graph.platforms.readers import READERS
from polyharness_graph.tree import MemoryTree
from polyharness_graph.versions.platforms import RULES

SHA = "0123456789abcdef0123456789abcdef01234567"


def files_of(contents, name="acme/app", submodules=None):
    tree = MemoryTree({path: dedent(text).lstrip("\n") for path, text in contents.items()}, submodules)
    return Files(Repo(name, f"git@git.example:{name}.git" if "/" in name else f"/repos/{name}"), tree)


def read(files, kind, *fields):
    facts = [fact for reader in READERS for fact in reader.read(files) if isinstance(fact, kind)]
    return [tuple(getattr(fact, field) for field in fields) for fact in facts]


def test_workflows_use_actions_other_workflows_and_images():
    workflow = f"""
        on: [push]
        jobs:
          release:
            uses: Acme/CI/.github/workflows/release.yml@main
          test:
            container: ${{{{ matrix.image }}}}
            services: {{db: {{image: "postgres:16"}}}}
            steps:
              - uses: actions/checkout@{SHA} # v4.2.2
              - uses: ./local
              - uses: docker://alpine:3.20
    """
    files = files_of({".github/workflows/ci.yml": workflow, "notes/ci.yml": workflow})
    assert read(files, Consumes, "ecosystem", "package", "range", "locked", "line") == [
        ("actions", "acme/ci/.github/workflows/release.yml", "main", (), 4),
        ("actions", "actions/checkout", SHA, ("v4.2.2",), 9),
        ("docker", "postgres", "16", (), 7),
        ("docker", "alpine", "3.20", (), 11),
    ]
    assert not files.problems


def test_a_repo_produces_its_actions_reusable_workflows_and_pushed_images():
    publish = """
        on: {workflow_call: {}}
        env: {REGISTRY: registry.example, IMAGE: "${{ github.repository }}"}
        jobs:
          push:
            steps:
              - uses: docker/metadata-action@v5
                with: {images: "${{ env.REGISTRY }}/${{ env.IMAGE }}"}
              - run: docker build --pull -t acme/worker:${{ github.sha }} .
    """
    action = "runs: {using: node20}"
    files = files_of({"action.yml": action, "lint/action.yaml": action, ".github/workflows/publish.yml": publish})
    assert sorted(read(files, Produces, "ecosystem", "package")) == [
        ("actions", "acme/app"),
        ("actions", "acme/app/.github/workflows/publish.yml"),
        ("actions", "acme/app/lint"),
        ("docker", "acme/worker"),
        ("docker", "registry.example/acme/app"),
    ]


def test_a_dockerfile_names_its_images_through_arguments_and_stages():
    dockerfile = """
        ARG REGISTRY=registry.example:5000 TAG="1.2"
        ARG BASE=${REGISTRY}/acme/base:${TAG}
        ARG UNSET
        FROM --platform=$BUILDPLATFORM library/golang:${GO:-1.23} AS build
        RUN <<EOF
        from os import path
        EOF
        from \\
          # the one that ships
          $BASE as Runtime
        FROM node:$UNSET
        FROM $UNSET
        FROM scratch
        FROM runtime
        COPY --from=build /app /app
        COPY --from=acme/tools@sha256:abc /tool /tool
    """
    files = files_of({"Dockerfile": dockerfile, "Dockerfile.dockerignore": "from x"})
    assert read(files, Consumes, "package", "range", "scope", "line") == [
        ("golang", "1.23", "build", 4),
        ("registry.example:5000/acme/base", "1.2", "runtime", 8),
        ("node", None, "build", 11),
        ("acme/tools", "sha256:abc", "build", 16),
    ]
    assert [(problem.line, problem.reason) for problem in files.problems] == [
        (12, "the image $UNSET cannot be worked out from this file")
    ]


def test_compose_runs_some_images_and_builds_others():
    compose = """
        services:
          cache: {image: "redis:${REDIS_VERSION}"}
          app: {build: {dockerfile: Dockerfile}, image: "${REGISTRY:-acme}/app:${TAG}"}
          orders: {build: ../orders, image: acme/orders}
          mail: {build: "https://token@git.example/acme/mail.git#v2:server"}
    """
    files = files_of({"docker-compose.yml": compose, ".env": "REDIS_VERSION=7\nPASSWORD=hunter2"})
    assert read(files, Produces, "package") == [("acme/app",)]
    assert read(files, Consumes, "package", "range", "location") == [
        ("redis", "7", None),
        ("orders", "", "../orders"),
        ("git.example/acme/mail", "v2", "https://git.example/acme/mail.git"),
    ]
    assert "hunter2" not in repr(files.memo)


def test_a_chart_has_locked_dependencies_and_images():
    chart = """
        name: shop
        version: 1.10.0
        appVersion: 2.0
        dependencies:
          - {name: common, alias: base, version: ^2.1, repository: "oci://registry.example/charts"}
          - {name: worker, repository: "file://../worker"}
    """
    values = "image: {registry: registry.example, repository: acme/shop, tag: ''}\nproxy: {initImage: 'envoy:1.30'}"
    lock = "dependencies: [{name: common, version: 2.3.0}]"
    files = files_of(
        {"deploy/shop/Chart.yaml": chart, "deploy/shop/Chart.lock": lock, "deploy/shop/values.yaml": values}
    )
    assert read(files, Produces, "ecosystem", "package", "version") == [("helm", "shop", "1.10.0")]
    assert read(files, Consumes, "package", "range", "locked", "location") == [
        ("common", "^2.1", ("2.3.0",), None),
        ("worker", "", (), "deploy/worker"),
        ("registry.example/acme/shop", "2.0", (), None),
        ("envoy", "1.30", (), None),
    ]


def test_terraform_modules_come_from_a_registry_or_from_git():
    main = """
        terraform {
          required_providers { aws = { source = "hashicorp/aws" } }
        }
        # module "old" { source = "acme/old/aws" }
        module "kms" {
          tags    = { version = "9", name = "${lookup(var.names, "}")}" }
          policy  = <<-EOT
            { source = "not/a/module"
          EOT
          source  = "acme/kms/aws//modules/key"
          version = "~> 2.1"
        }
        module "net" { source = "git::ssh://git@git.example/acme/net.git//vpc?depth=1&ref=v1.2.0" }
        module "own" { source = "./modules/own" }
    """
    files = files_of({"main.tf": main, "broken.tf": '\nmodule "a" {\n source = "x"'}, "acme/terraform-aws-eks")
    assert read(files, Produces, "package") == [("acme/eks/aws",)]
    assert read(files, Consumes, "package", "range", "line", "location") == [
        ("acme/kms/aws", "~> 2.1", 10, None),
        ("git.example/acme/net", "v1.2.0", 13, "ssh://git@git.example/acme/net.git"),
    ]
    assert [problem.path for problem in files.problems] == ["broken.tf"]


def test_a_submodule_is_pinned_and_may_be_relative_to_its_holder():
    files = files_of({".gitmodules": '[submodule "x"]\n\tpath = lib/x\n\turl = ../x.git'}, submodules={"lib/x": SHA})
    assert read(files, Consumes, "package", "locked", "location", "line") == [
        ("git.example/acme/x", (SHA,), "git@git.example:acme/x.git", 3)
    ]


def guessed(repos):
    collected = {name: conventions.collect(files_of(files, name)) for name, files in repos.items()}
    return link_all(conventions.STEPS, conventions.link, collected)


@pytest.mark.parametrize(
    ("producer", "image", "confidence"),
    [
        ("acme/base", "images.example/acme/base:1", 0.85),
        ("acme/base", "images.example/other/base:1", None),
        ("acme/base", "eu.images.example/team/base:1", 0.6),
        ("acme/base", "localhost:5000/base:1", 0.6),
        ("acme/base", "registry.example/platform/base", 0.6),
        ("base", "acme/base", 0.6),
        ("acme/base", "stranger/base", None),
        ("acme/base", "base", None),
        ("base", "images.example/distroless/base", None),
    ],
)
def test_an_image_is_traced_to_the_repo_of_its_name(producer, image, confidence):
    repos = {producer: {"Dockerfile": "FROM debian"}, "acme/app": {"Dockerfile": f"FROM {image}"}}
    edges = guessed(repos)
    assert [(edge.producer, edge.confidence) for edge in edges] == ([(producer, confidence)] if confidence else [])


def test_repos_known_only_as_folders_are_found_by_name():
    app = {
        ".github/workflows/ci.yml": "jobs: {a: {steps: [{uses: acme/ci/lint@v1}, {uses: acme/ci/absent@v1}]}}",
        "main.tf": 'module "a" { source = "acme/vpc/aws" }',
        "compose.yaml": "services: {runner: {build: ../ci/runner}}",
    }
    repos = {"app": app, "ci": {"lint/action.yml": "runs: {}"}, "terraform-aws-vpc": {"main.tf": ""}}
    edges = guessed(repos)
    assert [(edge.producer, edge.name) for edge in edges] == [
        ("ci", "acme/ci/lint"),
        ("ci", "runner"),
        ("terraform-aws-vpc", "acme/vpc/aws"),
    ]


@pytest.mark.parametrize(
    ("ecosystem", "range", "version", "admits"),
    [
        ("actions", "v4", "4.2.0", True),
        ("actions", "v4", "v41.0", False),
        ("actions", "main", "v4", None),
        ("actions", SHA, "v4", None),
        ("docker", "3.12-slim", "3.12.4", True),
        ("docker", "3.12-slim", "3.12-alpine", False),
        ("docker", "latest", "3.12", None),
        ("helm", ">=1.2, <2", "1.9.0", True),
        ("terraform", "~> 2.1", "2.9.0", True),
        ("terraform", "~> 2.1.0", "2.2.0", False),
        ("terraform", ">= 1, != 1.5.0", "1.5.0", False),
        ("terraform", "2.1.0", "2.1.0", True),
        ("terraform", ">= 1.0", "2.0.0-rc1", False),
        ("terraform", "", "3.0.0", True),
        ("terraform", "main", "3.0.0", None),
    ],
)
def test_each_platform_judges_its_own_ranges(ecosystem, range, version, admits):
    assert RULES[ecosystem].admits(range, version) is admits


@pytest.mark.parametrize(
    ("path", "own", "is_runtime"),
    [
        ("compose.yaml", "image: web", True),
        ("compose.yaml", "build: .", False),
        ("docker-compose.test.yml", "image: web", False),
        (".devcontainer/compose.yaml", "image: web", False),
    ],
)
def test_a_set_up_for_development_makes_no_edge_but_is_a_use_of_the_image(path, own, is_runtime):
    compose = f"services:\n  web:\n    {own}\n  db:\n    image: acme/base"
    graph = Graph.of({"web": MemoryTree({path: compose}), "base": MemoryTree({"Dockerfile": "FROM scratch"})})
    assert [(edge.producer, edge.kind) for edge in graph.edges] == [("base", "runtime")] * is_runtime
    assert [user.scope for user in graph.affected("acme/base").direct] == ["runtime" if is_runtime else "dev"]
