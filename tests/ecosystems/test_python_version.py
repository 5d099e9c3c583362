import pytest

from polyharness.ecosystems.python.version import version_in_sources

MODULE = '__version__: str = "2.1"\n'


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({"pyproject.toml": '[tool.hatch.version]\npath = "a/b.py"', "a/b.py": MODULE}, "2.1"),
        ({"pyproject.toml": '[tool.setuptools.dynamic]\nversion = {attr = "a.b.V"}', "src/a/b.py": MODULE}, "2.1"),
        ({"pyproject.toml": '[tool.setuptools.dynamic]\nversion = {file = ["V"]}', "V": "2.1\n"}, "2.1"),
        ({"setup.cfg": "[metadata]\nversion = attr: a.__version__", "a/__init__.py": MODULE}, "2.1"),
        ({"my_lib/__init__.py": "from ._version import __version__", "my_lib/_version.py": MODULE}, "2.1"),
        ({"pyproject.toml": "[broken", "my_lib/__init__.py": 'API_VERSION = "3"'}, None),
    ],
)
def test_a_version_is_found_where_the_build_would_look(files, version):
    assert version_in_sources("my-lib", lambda name: files.get(name, "")) == version
