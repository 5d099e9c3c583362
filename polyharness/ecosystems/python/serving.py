"""How a Python project's web application is started."""

import re
from pathlib import Path

from polyharness.ecosystems.base import Choice
from polyharness.ecosystems.manifests import read_text

_SERVERS = {
    "FastAPI": 'python -m uvicorn {app} --port "$PORT"',
    "Starlette": 'python -m uvicorn {app} --port "$PORT"',
    "Litestar": 'python -m uvicorn {app} --port "$PORT"',
    "Flask": 'python -m flask --app {app} run --port "$PORT"',
}
_APPLICATION = re.compile(rf"(?m)^(\w+)(?:: \w+)? = (?:\w+\.)?({'|'.join(_SERVERS)})\(")
_USUAL_FILES = ("main.py", "app.py", "server.py", "api.py", "wsgi.py", "asgi.py", "__init__.py")


def start_in(folder: Path) -> Choice | None:
    if "DJANGO_SETTINGS_MODULE" in read_text(folder / "manage.py"):
        serving = 'python manage.py runserver --noreload "127.0.0.1:$PORT"'
        return Choice(f"python manage.py migrate --noinput && {serving}", "manage.py")
    for file in (
        file for place in ("", "*/", "src/*/") for name in _USUAL_FILES for file in sorted(folder.glob(place + name))
    ):
        path = file.relative_to(folder)
        module = ".".join(path.with_suffix("").parts).removeprefix("src.").removesuffix(".__init__")
        if re.fullmatch(r"(?!tests?\.|examples?\.)[\w.]+", module) and (found := _APPLICATION.search(read_text(file))):
            migrating = "python -m alembic upgrade head && " * (folder / "alembic.ini").is_file()
            return Choice(migrating + _SERVERS[found[2]].format(app=f"{module}:{found[1]}"), str(path))
    return None
