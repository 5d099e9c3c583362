import pytest

from polyharness.git import Git
from polyharness.services.addresses import variable_in
from tests.support.org import write


@pytest.mark.parametrize(
    ("name", "example", "path"),
    [
        ("VITE_API_HOST", "https://shop.example", ""),
        ("BACKEND_URL", "'https://shop.example/v2'", "/v2"),
        ("API_HOST", "shop.example", None),
    ],
)
def test_an_env_file_shows_whether_a_variable_holds_a_url_and_its_path(tmp_path, name, example, path):
    write(tmp_path, {".env": f"{name}={example}\n", "settings.ts": f"export const root = import.meta.env.{name}\n"})
    Git(tmp_path).attempt("init")
    Git(tmp_path).attempt("add", "--force", ".")
    expected = {} if path is None else {name: f"http://127.0.0.1:$PORT{path}"}
    assert variable_in(tmp_path, "shop", is_only_provider=True) == expected
