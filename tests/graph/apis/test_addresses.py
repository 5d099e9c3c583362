"""Evidence that needs no language: addresses, deployments and gateways."""

import json
from textwrap import dedent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyharness_graph import Graph
from polyharness_graph.apis import linker
from polyharness_graph.tree import MemoryTree
from tests.graph.apis.services import calling, files_of, graph_of, links, serving, tree_of

PETS = {"pet-service": serving("/pets/{id}")}
RUNS = {"Dockerfile": "FROM scratch"}
SPRING_CLIENT = """class Größe { // 🐾
    @Value("${zoo}") String base;
    void f() { restTemplate.getForObject(base + "/pets/1", Pet.class); } }"""
WORKLOAD = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  template:
    metadata: {labels: {app: %s}}
    spec:
      containers:
        - image: images.example/acme/%s:1.2
          env: [%s]
---
"""


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        ("lib/a.ex", 'Req.get("http://pet-service.shop.svc.cluster.local/a")', "pet-service.shop.svc.cluster.local"),
        ("a.go", 'package a\nvar c = dial("pets:50051")', "pets:50051"),
        ("a.py", "ZOO_HOST = 'pets'\nconnect(ZOO_HOST)", "pets"),
        ("a.rb", "connect(ENV['PET_SERVICE_ADDR'])", "PET_SERVICE_ADDR"),
        ("application.yml", "clients:\n  pets:\n    base-url: http://localhost:8082", "clients.pets.base-url"),
        ("application.yml", "endpoints:\n  pets:", "endpoints.pets"),
        ("appsettings.json", '{"Urls": {"Animals": "http://pets"}}', "pets"),
        (".env", "export ANIMALS_HOST=pet-service # ours", "pet-service"),
        ("Dockerfile", "FROM scratch\nENV ANIMALS=http://pets:80", "pets:80"),
    ],
)
def test_an_address_makes_an_edge(path, text, name):
    assert links(PETS | {"web": calling("/other") | {path: text}}) == [f"web > pet-service: {name}"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.js", "// see http://pets/pets\nconst PETS_URL = '/pets'"),
        ("a.py", "ALLOWED_ORIGINS = [\n    'http://other',\n    'http://pets',\n]"),
        ("a.py", "os.getenv('PET_DB_HOST'), os.getenv('STRIPE_PETS_URL'), 'mongodb://pets/a', 'https://pets.acme.com'"),
        ("application.yml", "pets:\n  url: https://api.zoo.com\n  datasource:\n    host: pets-db"),
        ("application.yml", "pets.url: http://localhost:8082"),
        ("a.js", "dispatch({ type: SAVE, field: PET_ADDRESS })"),
        ("src/component-test/A.java", 'class A { String a = "http://pets"; }'),
        ("application-test.yml", "pets.url: http://pets"),
        ("compose.dev.yaml", "services:\n  web:\n    build: .\n    environment: {PETS_URL: 'http://pets'}"),
        ("prometheus.yml", "scrape_configs: [{static_configs: [{targets: ['pets:80']}]}]"),
    ],
)
def test_an_address_that_is_not_for_the_products_requests_makes_none(path, text):
    assert links(PETS | {"web": RUNS | {path: text}}) == []


def test_of_a_list_of_addresses_only_those_that_are_used_count():
    web = {
        "urls.py": "PETS_HOST = 'http://pets'\nPETS_URL = PETS_HOST + '/a'\n"
        "ZOO_HOST = 'http://zoo'\nZOO_URL = ZOO_HOST",
        "a.py": "connect(urls.PETS_URL)",
    }
    assert links(PETS | {"zoo": RUNS, "web": web}) == ["web > pet-service: pets"]


def test_of_a_list_of_settings_only_those_that_requests_go_by_count():
    web = {
        "application.yml": "shop.services:\n  pets: http://pets\n  zoo: http://zoo",
        "A.java": 'class A { void f() { restTemplate.getForObject(serviceConfig.pets() + "/pets/1", Pet.class); } }',
    }
    assert links(PETS | {"zoo": RUNS, "web": web}) == ["web > pet-service: GET /pets/{id}"]


def test_a_variable_does_not_name_a_service_if_its_port_is_anothers():
    repos = {name: serving("/a") | {"Dockerfile": f"EXPOSE {port}"} for name, port in (("pets", 4001), ("bff", 4002))}
    web = calling("{PETS_URL}/a") | {".env": "PETS_URL=http://localhost:4002"}
    assert links(repos | {"web": web}) == ["web > bff: GET /a"]


def test_a_library_is_not_called_and_a_frontend_is_only_linked_to():
    api = {"a.py": "os.getenv('PETS_URL'), os.getenv('FRONTEND_URL')"}
    assert links({"pets": {"package.json": "{}"}, "frontend": RUNS, "api": api}) == []


@pytest.mark.parametrize(
    "names",
    [
        {"application.yml": "spring.application.name: animals"},
        {"compose.yaml": "services:\n  animals:\n    build: ."},
        {"Program.cs": 'DistributedApplication.CreateBuilder().AddProject<Projects.Pet_Service>("animals");'},
        {
            "k8s/all.yaml": WORKLOAD % ("a", "b", "pet-service", "")
            + "apiVersion: v1\nkind: Service\nmetadata: {name: animals}\nspec: {selector: {app: b}}"
        },
    ],
)
def test_a_service_goes_by_the_names_under_which_it_runs(names):
    repos = {"pet-service": serving("/pets/{id}") | names, "zoo": serving("/pets/{id}")}
    assert links(repos | {"web": calling("http://animals/pets/1")}) == ["web > pet-service: GET /pets/{id}"]


def test_what_most_repos_start_with_is_left_out_of_their_names():
    repos = {f"acme-shop-{name}": serving("/items") for name in ("pets", "vets", "toys")}
    assert links(repos | {"web": calling("http://vets/items")}) == ["web > acme-shop-vets: GET /items"]


def test_a_service_may_be_deployed_under_its_name():
    assert links({"pets": serving("/{id}"), "web": calling("http://pets/pets/1")}) == ["web > pets: GET /{id}"]


def test_a_name_fits_in_another_form_of_its_word():
    assert links({"bidding": RUNS, "web": calling("http://bid-svc/a")}) == ["web > bidding: bid-svc"]


def test_a_service_calls_what_a_client_from_a_library_calls():
    library = {"PetClient.java": '@FeignClient("pets") interface PetClient { @GetMapping("/pets/{id}") Pet one(); }'}
    web = {"A.java": "class A { @Autowired PetClient pets; }"}
    assert links(PETS | {"clients": library, "web": web}) == [
        "clients > pet-service: GET /pets/{id}",
        "web > pet-service: PetClient",
    ]


def test_a_port_tells_local_services_apart():
    repos = {name: serving("/items") | {"Dockerfile": f"EXPOSE {port}"} for name, port in (("a", 4001), ("b", 4002))}
    assert links(repos | {"web": calling("http://localhost:4002/items")}) == ["web > b: GET /items"]


DEPLOYMENTS = {
    "compose": {
        "compose.yaml": "services:\n  ui:\n    build: ../web\n    environment:\n      - UPSTREAM=http://pets:80"
    },
    "kubernetes": {"all.yaml": WORKLOAD % ("ui", "ui", "web", "{name: UPSTREAM, value: 'http://pets:80'}")},
    "a config map": {
        "all.yaml": WORKLOAD
        % ("web", "ui", "ui", "{name: UPSTREAM, valueFrom: {configMapKeyRef: {name: a, key: zoo}}}")
        + "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {zoo: 'http://pets:80'}"
    },
    "helm values": {"values.yaml": "web:\n  env:\n    UPSTREAM: http://pets:80"},
    "a helm template": {
        "charts/web/Chart.yaml": "name: web",
        "charts/web/values.yaml": "zoo: {url: 'http://pets:80'}",
        "charts/web/templates/a.yaml": """
            {{- if .Values.on }}
            apiVersion: apps/v1
            kind: Deployment
            metadata:
              name: {{ include "web.fullname" . }}
            spec:
              containers:
                - env:
                    - name: UPSTREAM
                      value: {{ .Values.zoo.url | quote }}
            {{- end }}
        """,
    },
    "a config server": {"config/web.yml": "server.port: 81\nupstream: http://pets:80"},
}


@pytest.mark.parametrize("kind", DEPLOYMENTS)
def test_a_deployment_repo_says_where_a_variable_leads(kind):
    repos = PETS | {"zoo": serving("/pets/{id}"), "deploy": DEPLOYMENTS[kind]}
    web = RUNS | {"a.js": "fetch(`${process.env.UPSTREAM}/pets/${id}`)"}
    assert links(repos | {"web": web}) == ["web > pet-service: GET /pets/{id}"]
    [edge] = [edge for edge in graph_of(repos | {"web": RUNS}).edges if edge.kind == "api"]
    assert (edge.consumer, edge.producer, edge.file.partition(":")[0]) == ("web", "pet-service", "deploy")


def test_variables_that_all_services_share_count_only_where_they_are_read():
    compose = """
        x-env: &env
          ANIMALS_URL: http://pets
        services:
          web: {image: web, environment: *env}
          job: {image: job, environment: *env}
    """
    repos = PETS | {"deploy": {"compose.yaml": compose}, "job": RUNS, "web": {"a.py": "os.getenv('ANIMALS_URL')"}}
    assert links(repos) == ["web > pet-service: pets"]


GATEWAYS = {
    "nginx": {
        "nginx.conf": """
            upstream animals { server pets:80; }
            server {
              # location /zoo/ { proxy_pass http://zoo/; }
              location /zoo/ { proxy_pass http://animals/; }
            }
        """
    },
    "apache": {"httpd.conf": "ProxyPass /zoo http://pets:80/"},
    "envoy": {
        "envoy.yaml": """
            static_resources:
              listeners:
                - routes: [{match: {prefix: /zoo/}, route: {cluster: c1, prefix_rewrite: /}}]
              clusters:
                - {name: c1, load_assignment: {socket_address: {address: pets, port_value: 80}}}
        """
    },
    "envoy and dapr": {
        "envoy.yaml": "routes: [{match: {prefix: /zoo/},\n"
        " route: {cluster: dapr, prefix_rewrite: /v1.0/invoke/pets/method/}}]"
    },
    "spring cloud gateway": {
        "application.yml": """
            spring.cloud.gateway.routes:
              - {uri: "lb://PET-SERVICE", predicates: ["Path=/zoo/**"], filters: [StripPrefix=1]}
        """
    },
    "the same in properties": {
        "application.properties": r"""
            spring.cloud.gateway.routes[0].uri=lb:http://pets
            spring.cloud.gateway.routes[0].predicates[0]=Path=/zoo/**
            spring.cloud.gateway.routes[0].filters[0]=RewritePath=/zoo/(?<rest>.*), /$\{rest}
        """
    },
    "zuul": {"application.yml": "zuul:\n  routes:\n    a: {path: /zoo/**, serviceId: pet-service}"},
    "ocelot": {
        "ocelot.json": """{"Routes": [{"UpstreamPathTemplate": "/zoo/{everything}",
            "DownstreamPathTemplate": "/{everything}",
            "DownstreamHostAndPorts": [{"Host": "pets", "Port": 80}]}]}"""
    },
    "yarp": {
        "appsettings.json": """{"ReverseProxy": {
            "Routes": {"a": {"ClusterId": "c-1", "Match": {"Path": "/zoo/{**rest}"},
                "Transforms": [{"PathRemovePrefix": "/zoo"}]}},
            "Clusters": {"c-1": {"Destinations": {"d": {"Address": "http://pets"}}}}}}"""
    },
    "kong": {"kong.yml": "services:\n  - {url: 'http://pets', routes: [{paths: [/zoo]}]}"},
    "angular": {"proxy.conf.json": json.dumps({"/zoo": {"target": "http://pets", "pathRewrite": {"^/zoo": ""}}})},
    "vite": {
        "vite.config.ts": "export default { server: { proxy: {\n"
        "'/zoo': { target: 'http://pets', rewrite: (p) => p.replace(/^.zoo/, '') } } } }"
    },
    "next.js": {
        "next.config.js": "const rewrites = () => [{ source: '/zoo/:rest*', destination: 'http://pets/:rest*' }]"
    },
    "express": {"app.js": "const app = express(); app.use('/zoo', proxy('http://pets'))"},
}


@pytest.mark.parametrize("gateway", GATEWAYS)
def test_a_call_through_a_gateway_reaches_the_route_behind_it(gateway):
    repos = PETS | {"zoo": serving("/pets/{id}"), "edge": GATEWAYS[gateway], "web": calling("http://edge/zoo/pets/1")}
    found = links(repos)
    assert [link.partition(":")[0] for link in found] == ["edge > pet-service", "web > edge", "web > pet-service"]
    assert found[-1].endswith("GET /pets/{id}")


def test_a_deployment_may_send_a_call_through_a_gateway():
    compose = "services:\n  web:\n    image: web\n    environment: [API=http://edge/zoo]"
    web = {"a.js": "fetch(`${process.env.API}/pets/1`)", "compose.yaml": compose}
    repos = PETS | {"zoo": serving("/pets/{id}"), "edge": GATEWAYS["nginx"], "web": web}
    assert "web > pet-service: GET /pets/{id}" in links(repos)


def test_an_ingress_leads_calls_and_makes_none():
    ingress = """
        apiVersion: networking.k8s.io/v1
        kind: Ingress
        metadata: {annotations: {nginx.ingress.kubernetes.io/rewrite-target: /$2}}
        spec: {rules: [{http: {paths: [{path: "/animals(/|$)(.*)", backend: {service: {name: pets}}}]}}]}
    """
    repos = PETS | {"zoo": serving("/pets/{id}"), "deploy": {"in.yaml": ingress}, "web": calling("/animals/pets/1")}
    assert links(repos) == ["web > pet-service: GET /pets/{id}"]


SETTINGS = [(path, dedent(text)) for repo in (*GATEWAYS.values(), *DEPLOYMENTS.values()) for path, text in repo.items()]


@given(st.sampled_from(SETTINGS), st.data())
def test_a_damaged_file_of_settings_costs_no_other_file(setting, data):
    path, text = setting
    start, length = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 20))
    noise = data.draw(st.sampled_from(["", "\n", "{", "[]", "${", ": ", "- ", "é", '"', "/"]))
    files = files_of({path: text[:start] + noise + text[start + length :], **serving("/a")})
    assert "GET /a" in [api.name for api in linker.collect(files)]
    assert not files.problems


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_and_source_are_read_as_editors_save_them(encoding):
    web = {"application.properties": "zoo=http://pets\n", "A.java": SPRING_CLIENT}
    saved = {path: f"\n{text}".replace("\n", "\r\n").encode(encoding) for path, text in web.items()}
    [edge] = Graph.of({"pets": tree_of(serving("/pets/{id}")), "web": MemoryTree(saved)}).edges
    assert (edge.name, edge.line) == ("GET /pets/{id}", 4)


def test_no_secret_is_kept():
    env = "PETS_URL=http://me:hunter2@pets/a?key=hunter2\nQUEUE_PASSWORD=hunter2\nTOPIC_TOKEN=hunter2"
    env += "\nHOOK_URL=https://chat.example/hooks/hunter2hunter2hunter2"
    compose = "services:\n  a:\n    image: a\n    environment:\n" + "".join(f"      - {line}\n" for line in env.split())
    files = files_of({".env": env, "compose.yaml": compose, "a.py": 'API_KEY = "hunter2"\nURL = "http://a:hunter2@b/"'})
    assert "pets" in (kept := repr([linker.collect(files), files.memo]))
    assert "hunter2" not in kept


def test_a_service_in_a_language_that_is_not_read_is_a_problem_for_questions_about_apis():
    graph = graph_of(PETS | {"chat": RUNS | {"lib/chat.ex": ""}, "tool": {"lib/tool.ex": ""}})
    [problem] = graph.affected("GET /pets/{id}").problems
    assert (problem.repo, problem.reason[:19]) == ("chat", "a service in Elixir")
