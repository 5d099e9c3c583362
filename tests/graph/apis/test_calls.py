import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyharness_graph.apis import linker, parsers
from tests.graph.apis.services import files_of, found

GO = 'package main\nimport "net/http"\nfunc run() {\n%s\n}'


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.py", 'import requests\nrequests.get(f"{BASE}/users/{user.id}?full=1")', "GET /users/{id}"),
        ("a.py", 'import requests\nurl = "%s/users/%d" % (base, n)\nrequests.delete(url=url)', "DELETE /users/{n}"),
        ("a.py", 'import httpx\nhttpx.request("PUT", "{}/users/{}".format(base, n))', "PUT /users/{n}"),
        ("a.py", 'import httpx\nwith httpx.Client(base_url="http://u/v1") as c:\n c.post("users")', "POST /v1/users"),
        ("a.py", 'B = os.getenv("U", "http://localhost:80/api")\nself.session.get(f"{B}/users")', "GET /api/users"),
        ("a.py", 'urlopen(Request(urljoin(base, "users"), data=body))', "POST /users"),
        ("a.js", "fetch(`${process.env.API}/users/${id}`, { method: 'PATCH' })", "PATCH /users/{id}"),
        ("a.js", 'fetch(location.protocol + "//" + location.host + "/users")', "GET /users"),
        ("a.js", "const all = () => { return getJson(`${backend}/users`) }", "GET /users"),
        ("a.js", 'fetch(apiUrl("/users"))', "GET /users"),
        ("a.jsx", 'const page = <a onClick={() => fetch("/users/" + id)} />', "GET /users/{id}"),
        ("a.ts", 'const a = axios.create({ baseURL: "/api" }); await a.get<User[]>("/users", {})', "GET /api/users"),
        ("a.js", "const baseUrl = '/api/users'\naxios.get(baseUrl)", "GET /api/users"),
        ("a.js", "const baseUrl = '/api/users'\naxios.get(`${baseUrl}?page=${n}`)", "GET /api/users"),
        ("a.js", "const baseUrl = '/api/users'\naxios.put(`${baseUrl}/${id}`, user)", "PUT /api/users/{id}"),
        ("a.js", "axios.defaults.baseURL = '/api'\naxios.get('/apiaries')", "GET /api/apiaries"),
        ("a.ts", 'axios({ url: "/users", method: "post" })', "POST /users"),
        ("a.tsx", "this.http.get<User>(`${this.base}/users${query}`)", "GET /users"),
        ("a.go", GO % 'http.Get(fmt.Sprintf("%s/users/%d", base, id))', "GET /users/{id}"),
        ("a.go", GO % 'u := base + "/users"\nhttp.NewRequestWithContext(c, http.MethodPut, u, nil)', "PUT /users"),
        ("a.go", GO % 'c.httpClient.Post("http://users:80/users", kind, body)', "POST /users"),
    ],
)
def test_a_call_is_read(path, source, expected):
    assert found("calls", {path: source}) == [expected]
    assert found("serves", {path: source}) == []


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.js", "api.get(all ? '/posts' : '/feed')", ["GET /feed", "GET /posts"]),
        ("a.js", "api.get(a ? '/feed' : (b ? '/posts' : '/users'))", ["GET /feed", "GET /posts", "GET /users"]),
        ("a.js", "fetch(a ? 'http://one/feed' : 'http://two/posts')", ["GET /feed", "GET /posts"]),
        (
            "a.js",
            "function f() { let u = a ? '/feed' : '/posts'; if (b) u = '/users'; api.get(u) }",
            ["GET /feed", "GET /posts", "GET /users"],
        ),
        ("a.js", "fetch(live ? 'http://one/feed' : 'http://localhost/feed')", ["GET /feed"]),
        (
            "a.js",
            "function f() { let u; switch (k) { case 1: u = '/feed'; break; default: u = '/posts' }; api.get(u) }",
            ["GET /feed", "GET /posts"],
        ),
        (
            "a.py",
            "def f():\n u = '/old'\n u = '/feed'\n if k:\n  u = '/posts'\n requests.get(u)",
            ["GET /feed", "GET /posts"],
        ),
    ],
)
def test_each_path_that_a_call_may_take_is_read(path, source, expected):
    assert sorted(found("calls", {path: source})) == expected


@pytest.mark.parametrize("ending", ["", " + query", " + '?' + new URLSearchParams(query)"])
def test_a_wrapper_that_adds_a_query_gives_its_callers_their_base(ending):
    wrapper = f"function send(options, query) {{ return fetch('/api' + options.url{ending}) }}"
    assert found("calls", {"client.js": wrapper, "page.js": "api.get('/feed')"}) == ["GET /api/feed"]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", 'import requests\n# requests.get("http://u/users")\nsession.get("user")\ncache.get("/users")'),
        ("a.py", 'import requests\nrequests.get(url)\n"""requests.get("http://u/users")"""'),
        ("a.js", '// fetch("/users")\nrouteTable.get("/users"); github.request("/user")'),
        ("a.go", GO % 'r.Header.Get("/users")'),
    ],
)
def test_what_only_looks_like_a_call_is_not_one(path, source):
    assert found("calls", {path: source}) == []


def test_each_function_has_its_own_variables():
    source = """
        import requests
        def one():
            url = "http://a/one"
            requests.get(url)
        def two(url):
            requests.post(url)
    """
    assert found("calls", {"a.py": source}) == ["GET /one"]


def test_a_call_keeps_its_line_and_host_but_no_password():
    [*_, call] = linker.collect(files_of({"a.py": 'import requests\n\nrequests.get("https://me:hunter2@u.example/a")'}))
    assert (call.line, call.host) == (3, "u.example")


def test_names_that_double_at_each_step_end_quickly():
    steps = "".join(f"v{n + 1} = v{n} + v{n}\n" for n in range(60))
    assert len(found("calls", {"a.py": f'import requests\nv0 = "/a"\n{steps}requests.get("http://u/b" + v60)'})) == 1


PIECES = ["app", ".get(", ".use(", "fetch(", "@", '"/a"', "`", '"', ")", "{", "}", "=", "+", ",", "\n", "require("]
PIECES += ["Router()", "import requests\n", ".HandleFunc(", "import ", "from ", "return ", "gql`", "é", "x"]
PIECES += [
    "class A ",
    "@GetMapping(",
    "[HttpGet]",
    "kafka.send(",
    "Route::get(",
    "resources :a do",
    "http://a",
    "A_URL",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_broken_source_is_read_as_far_as_it_goes(text):
    for language in parsers.SOURCES:
        findings = parsers.read_source(text, language)
        assert findings is None or all(0 < mention.line <= text.count("\n") + 1 for mention in findings.mentions)


def test_a_path_is_followed_through_wrappers_of_wrappers_and_into_other_files():
    repo = {
        "lib/api.ts": """
            let root
            if (process.env.DEPOT_URL) { root = process.env.DEPOT_URL } else { root = "https://d.example/v3" }
            function transmit(method, path) { return fetch(`${root}/${path}`, { method }) }
            export function get(path) { return transmit("GET", path) }
            const store = (path) => transmit("PUT", path)
            const flags = "?dry=1"
            store("crates/heavy" + flags)
            store("pallets")
        """,
        "page.ts": """
            import { get } from "./lib/api"
            function rows(route) { return get(route) }
            rows("crates/all")
            rows("docks")
        """,
        "other.ts": 'import { get } from "lodash"\nget("a/b")',
    }
    calls = [api for api in linker.collect(files_of(repo)) if api.protocol == "http"]
    assert sorted((api.name, api.line) for api in calls) == [
        ("GET /v3/crates/all", 4),
        ("GET /v3/docks", 5),
        ("PUT /v3/crates/heavy", 8),
        ("PUT /v3/pallets", 9),
    ]
    assert all("DEPOT_URL" in api.via for api in calls)


def test_a_wrapper_that_calls_itself_ends_and_takes_keywords():
    source = """
        def load(path, tries=3):
            return requests.get(f"http://u/api/{path}") or load(path, tries - 1)
        load(path="crates/all")
        load("docks")
    """
    assert found("calls", {"a.py": source}) == ["GET /api/crates/all", "GET /api/docks"]
