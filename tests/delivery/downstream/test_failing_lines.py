import pytest

from polyharness.delivery.downstream.failing_lines import declaring_lines, failing_lines
from polyharness.git import Git

ROOT = "/cache/stand-1/repos"
PATHS = [
    "lib/pay.js",
    "app/cart.py",
    "tests/test_cart.py",
    "web/src/cart.ts",
    "web/test/cart.test.js",
    "pay/cart_test.go",
]
PATHS += ["src/lib.rs", "src/main/java/shop/Cart.java", "a/util.go", "b/util.go", "lib/cart.rb", "Shop/Cart.cs"]
UNITTEST = f"""ERROR: test_total (tests.test_cart.Cart.test_total)
Traceback (most recent call last):
  File "{ROOT}/app/tests/test_cart.py", line 5, in test_total
    total()
  File "{ROOT}/app/app/cart.py", line 3, in total
    return money.add(1)
  File "{ROOT}/money/app/cart.py", line 9, in add
    raise TypeError("two are needed")
TypeError: two are needed
"""
PYTEST = """=================== FAILURES ===================
__________________ test_total __________________
    def test_total():
>       total()

tests/test_cart.py:5:
_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _
>       return money.add(1)
E       TypeError: two are needed

app/cart.py:3: TypeError
=============== warnings summary ===============
app/cart.py:1
  /cache/stand-1/repos/app/app/cart.py:1: DeprecationWarning: old
"""
NODE = f"""TypeError: add is not a function
    at wrap ({ROOT}/app/node_modules/money/web/src/cart.ts:1:1)
    at total (file://{ROOT}/app/web/src/cart.ts:7:12)
    at Test.run ({ROOT}/app/web/test/cart.test.js:4:3)
"""
CASES = {
    "unittest": (UNITTEST, "app/cart.py:3: TypeError: two are needed"),
    "pytest": (PYTEST, "app/cart.py:3: TypeError: two are needed"),
    "node": (NODE, "web/src/cart.ts:7: TypeError: add is not a function"),
    "tsc": ("src/cart.ts(7,12): error TS2554: Expected 2.", "web/src/cart.ts:7: error TS2554: Expected 2."),
    "go": ("--- FAIL: TestTotal\n    cart_test.go:12: got 3\n    util.go:1: which", "pay/cart_test.go:12: got 3"),
    "rustc": (
        "warning: unused\n --> src/lib.rs:1:5\nerror[E0425]: no `add`\n --> src/lib.rs:8:12",
        "src/lib.rs:8: error[E0425]: no `add`",
    ),
    "coded": (
        f"TypeError [ERR_INVALID_URL]: Invalid URL\n    at URL (node:url:8:3)\n    at f ({ROOT}/app/lib/pay.js:3:9)",
        "lib/pay.js:3: TypeError [ERR_INVALID_URL]: Invalid URL",
    ),
    "panic": ("thread 't' panicked at src/lib.rs:4:5:\nit is 3", "src/lib.rs:4: it is 3"),
    "java": (
        "java.lang.NoSuchMethodError: add\n\tat money.Sum.of(Sum.java:2)\n\tat shop.Cart.total(Cart.java:14)",
        "src/main/java/shop/Cart.java:14: java.lang.NoSuchMethodError: add",
    ),
    "dotnet": (
        f"System.MissingMethodException: Add\n   at Shop.Cart.Total() in {ROOT}/app/Shop/Cart.cs:line 9",
        "Shop/Cart.cs:9: System.MissingMethodException: Add",
    ),
}


def read(log, control=""):
    return [f"{one.file}:{one.line}: {one.what}" for one in failing_lines(log, control, "app", PATHS)]


@pytest.mark.parametrize("tool", CASES)
def test_a_failure_is_placed_at_the_consumers_innermost_line(tool):
    log, line = CASES[tool]
    assert read(log) == [line]


def test_what_fails_without_the_change_is_left_out():
    new = UNITTEST.replace("line 3", "line 30")
    assert read(UNITTEST + new, control=UNITTEST) == ["app/cart.py:30: TypeError: two are needed"]


def test_a_failure_with_no_stack_is_placed_at_its_test_unless_two_have_that_title(org):
    tests = "it('sends', f)\n  it(\"won't send twice\", f)\ntest.skip(`adds`, f)\nit('twice', f)\n"
    org.add("app", {"test/a.js": tests, "test/b.js": "test('adds', f)\n"})
    git = Git(org.clones / "app")
    failures = ["mail won't send twice", "mail resends", "sums adds", "test/b.js > adds"]
    found = declaring_lines(git, git.commit_of("HEAD"), failures)
    assert [(one.file, one.line) for one in found] == [("test/a.js", 2), ("test/b.js", 1)]
