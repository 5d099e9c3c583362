"""The page in a real browser. Any error in it, and any request that it makes, fails the test."""

import json

import pytest
from playwright.sync_api import expect

from polyharness_graph import Graph
from polyharness_graph.export.page import to_html
from polyharness_graph.model import Edge
from tests.graph.trees import graph_of
from tests.support.browser import chromium

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

AWKWARD = "a\"'</script><img src=x onerror=alert(1)>&$x?q=%+#"
ARROWS_BEHIND_BOXES = """() => [...document.querySelectorAll(".arrow .line")].filter((line) => {
  const origin = line.ownerSVGElement.getBoundingClientRect();
  const boxes = [...document.querySelectorAll(".box")].map((box) => box.getBoundingClientRect());
  for (let along = 2; along < line.getTotalLength(); along += 8) {
    const point = line.getPointAtLength(along);
    const [x, y] = [point.x + origin.left, point.y + origin.top];
    if (boxes.some((box) => box.left < x && x < box.right && box.top < y && y < box.bottom)) return true;
  }
}).length"""


def npm(name, uses=None, dev=None, locked=None):
    manifest = {"name": name, "version": "1.0.0", "dependencies": uses or {}, "devDependencies": dev or {}}
    packages = {f"node_modules/{package}": {"version": version} for package, version in (locked or {}).items()}
    lockfile = {"lockfileVersion": 3, "packages": {"": manifest, **packages}}
    return {"package.json": manifest} | ({"package-lock.json": lockfile} if locked else {})


def libraries():
    """`core` and `httpx` are a cycle, through a dev dependency. Three repos use `lint`, all for development."""
    lint = {"lint": "*"}
    return graph_of(
        core=npm("core", dev={"httpx": "^1.0.0", **lint}),
        httpx=npm("httpx", {"core": "^1.0.0"}, {"typescript": "^4.9.0", **lint}, {"typescript": "4.9.5"}),
        sdk=npm("sdk", {"httpx": "~1.0.0", "typescript": "^5.2.0"}, locked={"typescript": "5.10.1", "httpx": "1.0.3"}),
        app=npm("app", {"sdk": "^1.0.0", "core": "^1.0.0"}, lint, {"typescript": "5.9.0"}),
        lint=npm("lint"),
        x=npm("x", {"lint": "*"}),
    )


def shop():
    def between(consumer, producer, kind, name):
        return Edge("shop", "shop", kind, name, f"{consumer}/main.py", 7, 1.0, None, "runtime", consumer, producer)

    parent = "<parent><groupId>g</groupId><artifactId>p</artifactId><version>1</version></parent>"
    needs = "<dependencies><dependency><groupId>g</groupId><artifactId>d</artifactId></dependency></dependencies>"
    files = {"cart/package.json": "{", "mail/pom.xml": f"<project>{parent}<artifactId>m</artifactId>{needs}</project>"}
    edges = [between("web", "cart", "api", "GET /cart"), between("mail", "cart", "queue", "order.paid")]
    return Graph(graph_of(shop=files).index, edges)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def show(page, tmp_path):
    def show(graph, address="", **options):
        (tmp_path / "graph.html").write_text(to_html(graph, **options))
        page.goto("about:blank")
        page.goto((tmp_path / "graph.html").as_uri() + address)

    return show


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def arrows(page, selector=".arrow"):
    page.wait_for_selector(".arrow", state="attached")
    return sorted(text.partition("\n")[0] for text in page.locator(f"{selector} title").all_text_contents())


def focused(page):
    return page.evaluate("document.activeElement.id || document.activeElement.innerText.split('\\n')[0]")


def search(page, text):
    page.keyboard.press("/")
    page.keyboard.type(text)


def test_it_says_who_uses_an_outside_package_and_at_which_version(page, show):
    show(libraries())
    search(page, "types")
    page.keyboard.press("Enter")
    assert texts(page, ".direct tbody tr") == [
        "httpx ^4.9.0 4.9.5 dev package.json:8",
        "sdk ^5.2.0 5.10.1 runtime package.json:6",
    ]
    assert texts(page, ".indirect tbody tr") == ["app 5.9.0 package-lock.json"]
    assert texts(page, ".versions a") == ["All versions 3 repos", "5.10.1 1 repo", "5.9.0 1 repo", "4.9.5 1 repo"]
    page.click(".versions >> text=4.9.5")
    page.reload()
    assert texts(page, "td:first-child") == ["httpx"]


def test_an_edge_shows_its_range_and_what_is_locked(page, show):
    show(libraries(), "#sdk")
    assert texts(page, ".uses .evidence") == ["httpx ~1.0.0 at 1.0.3 package.json:5"]


def test_a_repo_in_a_cycle_is_drawn_once_with_all_its_arrows(page, show):
    show(libraries(), "#core")
    assert sorted(texts(page, ".box .name")) == ["app", "core", "httpx", "lint", "sdk"]
    assert {"httpx → core", "core → httpx", "sdk → httpx"} <= set(arrows(page))
    assert "↻ In a cycle with httpx" in texts(page, "main p")


def test_dev_edges_look_different_count_apart_and_can_be_hidden(page, show):
    show(libraries())
    assert arrows(page, ".arrow.dev") == ["app → lint", "core → httpx", "core → lint", "httpx → lint"]
    looks = "(lines) => new Set(lines.map((line) => getComputedStyle(line).strokeDasharray)).size"
    assert page.locator(".line").evaluate_all(looks) == 2
    assert texts(page, ".most-used li")[0] == "core by 2"
    assert texts(page, ".cycles li") == ["core, httpx Only through dev dependencies"]
    assert sorted(texts(page, ".box:has-text('↻') .name")) == ["core", "httpx"]
    page.get_by_label("dev", exact=True).uncheck()
    assert arrows(page) == ["app → core", "app → sdk", "httpx → core", "sdk → httpx", "x → lint"]
    assert not texts(page, ".cycles")


@pytest.mark.parametrize("address", ["", "#r1"])
def test_in_a_tangle_no_box_is_drawn_twice_and_no_arrow_passes_behind_one(page, show, address):
    tangle = {f"r{n}": npm(f"r{n}", {f"r{m}": "*" for m in (n // 2, n // 3, (n * 7) % 24)}) for n in range(24)}
    show(graph_of(**tangle), address)
    names = texts(page, ".box .name")
    assert len(names) == len(set(names))
    assert bool(texts(page, ".heading h2")) == bool(address)  # So many around one repo stand by distance.
    assert len(arrows(page)) > 25
    assert page.evaluate(ARROWS_BEHIND_BOXES) == 0


def test_the_address_holds_the_filters_and_the_search(page, show):
    show(libraries(), "#lint")
    page.get_by_label("dev", exact=True).uncheck()
    search(page, "co")
    found = texts(page, "main, aside")
    page.reload()
    assert (page.input_value("#search"), texts(page, "main, aside")) == ("co", found)
    page.go_back()
    expect(page.locator("h1")).to_have_text("lint")
    assert (page.input_value("#search"), texts(page, ".used-by strong")) == ("", ["x"])
    assert not page.get_by_label("dev", exact=True).is_checked()


@pytest.mark.parametrize("address", ["#old/sdk", "#?package=old/sdk", "#?list=old/sdk"])
def test_an_unknown_name_in_the_address_is_said_to_be_unknown(page, show, address):
    show(libraries(), address)
    assert texts(page, "h1") == ["“old/sdk” is not on this page"]
    assert texts(page, ".results a")[0] == "sdk"


def test_a_page_that_is_cut_down_opens_on_its_repo_and_says_what_it_lacks(page, show):
    show(libraries(), around=["x"])
    assert texts(page, "h1") == ["x"]
    assert "2 of 6 indexed repos" in page.inner_text("#cut")
    page.click(".box:has-text('lint')")
    assert "Beyond this page, the repo is used by 3 more repos." in texts(page, "main p")
    page.keyboard.press("Escape")
    page.reload()
    assert texts(page, "h1") == ["All repos"]


def test_a_problem_is_shown_on_its_own_service_and_a_doubt_is_no_failure(page, show):
    show(shop(), "#shop%3Amail", projects=True)
    assert (texts(page, ".gap h2"), texts(page, ".note h2")) == ([], ["Versions in doubt · 1"])
    assert texts(page, ".box:has(.mark) .name") == ["cart shop"]
    page.click(".box:has-text('cart')")
    assert (texts(page, ".gap h2"), texts(page, ".note h2")) == (["Could not be read · 1"], [])


def test_services_and_queues_are_shown(page, show):
    show(shop(), "#shop")
    page.click("text=Show services")
    assert (arrows(page, ".api"), arrows(page, ".queue")) == (["shop:web → shop:cart"], ["shop:mail → shop:cart"])
    page.get_by_label("services").uncheck()
    assert texts(page, ".box .name") == ["shop"]
    page.click("#tabs >> text=Queues")
    page.click("text=order.paid")
    page.reload()
    assert texts(page, "tr") == ["Sent by Received by Where", "shop:cart shop:mail mail/main.py:7"]


def test_the_keyboard_is_enough(page, show):
    show(libraries())
    search(page, "x")
    page.keyboard.press("Enter")
    assert (texts(page, "h1"), focused(page)) == (["x"], "x")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    assert (texts(page, "h1"), focused(page)) == (["lint"], "lint")
    search(page, "s")
    page.keyboard.press("Escape")
    assert texts(page, "h1") == ["lint"]
    search(page, "x")
    assert page.input_value("#search") == "x"
    for key, reached in [("ArrowDown", "x"), ("ArrowUp", "search"), *[("ArrowDown", "x")] * 2, ("ArrowDown", "httpx")]:
        page.keyboard.press(key)
        assert focused(page) == reached


def test_a_repo_with_many_consumers_and_packages_shows_every_arrow_and_its_edges_first(page, show):
    parts = {f"p{n}/package.json": {"name": f"p{n}"} for n in range(60)}
    show(graph_of(hub=npm("hub") | parts, **{f"r{n}": npm(f"r{n}", {"hub": "*"}) for n in range(160)}), "#hub")
    expect(page.locator(".used-by .evidence").first).to_be_in_viewport()
    page.locator("main button", has_text="140 more").press("Enter")
    assert focused(page) in texts(page, ".box .name")
    assert len(arrows(page)) == 160
    page.reload()
    assert len(arrows(page)) == 160
    expect(page.locator(".chosen")).to_be_in_viewport()


def test_a_thousand_repos_open_and_the_page_says_that_it_leaves_arrows_out(page, show):
    repos = graph_of(**{f"r{n}": {} for n in range(1000)})
    edges = [Edge(f"r{n}", f"r{n // part}", "manual", "", None, None) for n in range(1, 1000) for part in (2, 3, 5)]
    show(Graph(repos.index, edges))
    assert "too many arrows" in page.inner_text("figcaption")
    search(page, "r99")
    page.keyboard.press("Enter")
    assert texts(page, ".uses strong") == ["r49", "r33", "r19"]
    assert {"r99 → r49", "r198 → r99"} <= set(arrows(page))


def test_names_stay_text_in_every_view_and_survive_the_address(page, show):
    graph = graph_of(**{AWKWARD: npm("a", {"ui": AWKWARD, AWKWARD: "*"}), "ui": npm("ui")})
    show(Graph(graph.index, [Edge(AWKWARD, "ui", "queue", AWKWARD, AWKWARD, 1)]))
    for result in range(3):
        page.fill("#search", AWKWARD)
        page.locator(".results a").nth(result).click()
        page.reload()
        assert page.title() == f"{AWKWARD} · poly graph"
        assert AWKWARD in page.inner_text("h1")
        assert not page.locator("img").count()


def test_it_follows_the_systems_light_or_dark(page, show):
    show(libraries())
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours = page.evaluate("['color', 'backgroundColor'].map((part) => getComputedStyle(document.body)[part])")
        text, background = (sum(json.loads(f"[{colour[4:-1]}]")) for colour in colours)
        assert (text - background) * (1 if scheme == "dark" else -1) > 500


def test_the_command_writes_the_page_that_was_asked_for(page, machine, org, tmp_path):
    org.add("ui")
    org.add("web", needs=["ui"])
    org.add("other")
    machine.poly("index", org.remotes)
    machine.poly("graph", "ui", "--kind", "package", "-o", tmp_path / "ui.html")
    page.goto((tmp_path / "ui.html").as_uri())
    assert (texts(page, ".chosen .name"), arrows(page)) == (["ui"], ["web → ui"])
    assert "2 of 3 indexed repos. This page holds only package edges." in page.inner_text("#cut")


def test_a_token_in_an_address_stays_out_of_the_file():
    addresses = {"a": "git+https://me:hunter2@git.example/a.git#v1", "b": "https://cdn.example/b.tgz?token=hunter2"}
    html = to_html(graph_of(app=npm("app", addresses)))
    assert "git.example/a" in html
    assert "cdn.example/b.tgz" in html
    assert "hunter2" not in html
