import pytest

from tests.support.ecosystems import ecosystem
from tests.verify.scenes import Scene


@pytest.fixture
def scene(request, machine, org, tmp_path):
    """Python with uv, unless the test is given other tools. The repos' code can report through files in `tmp_path`."""
    machine.let_repos_write(tmp_path)
    with ecosystem(machine, getattr(request, "param", "uv")) as kit:
        yield Scene(kit, org)


@pytest.fixture
def pair(scene):
    """`app` uses `lib`, which gives 1, and expects 101."""
    scene.add("lib")
    scene.add("app", number=100, needs={"lib": "1.0.0"}, tests={"total": 101})
    return scene
