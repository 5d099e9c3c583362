import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Whatever makes a path under the cache's root: `/`, a method of Path, a call of Path or join, or an f-string.
BUILT_ON_THE_CACHE = re.compile(r"home\.cache(\s*/|\.\w|\}/)|(Path|join)\([\w.]*home\.cache\b")


def test_only_home_names_the_parts_of_the_cache():
    sources = (path for package in ("polyharness", "tui") for path in (ROOT / package).rglob("*.py"))
    found = [str(path.relative_to(ROOT)) for path in sources if BUILT_ON_THE_CACHE.search(path.read_text())]
    assert found == [], "add the part to `Cached` in base/home.py, so that `poly clean` has a rule for it"
