"""Throwaway repos that borrow a checkout's objects. A verify makes dozens, so most of each is written without git."""

from pathlib import Path

from polyharness.base.job import current_job
from polyharness.git import Git


def borrow_objects(source: Git, path: Path, origin: str) -> None:
    """Make `path` a repo with no refs and no files. It has the person's template, and so their hooks."""
    _init(source, path)
    _connect(source, path, origin)


def copy_without_hooks(source: Git, path: Path, origin: str, refs: str) -> None:
    """As `git clone --shared --no-checkout` would. `refs` is what `refs_for_a_copy` gave."""
    folder = path / ".git"
    for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags"):
        (folder / name).mkdir(parents=True)

    def probed() -> bytes:
        _init(source.with_env(GIT_DEFAULT_REF_FORMAT="files"), path, "--template=")
        return (folder / "config").read_bytes()

    # It says what the file system can do, so it is the same for every repo there.
    config = current_job().answers.to(("new config", folder.stat().st_dev, _object_format(source)), probed)
    (folder / "config").write_bytes(config + b"[core]\n\thooksPath = /dev/null\n")
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    (folder / "packed-refs").write_text(refs, errors="surrogateescape")
    _connect(source, path, origin)


def refs_for_a_copy(source: Git) -> str:
    """Tags, from which many builds take their version, and the branches as a clone names them."""
    refs = source.refs("refs/heads", "refs/tags")
    return "".join(f"{id} {ref}\n".replace(" refs/heads/", " refs/remotes/origin/") for ref, id in refs.items())


def objects_folder(source: Git) -> Path:
    assert source.path
    if (usual := source.path.absolute() / ".git/objects").is_dir():
        return usual
    return Path(source.run("rev-parse", "--path-format=absolute", "--git-path", "objects"))


def _init(source: Git, path: Path, *options: str) -> None:
    Git(env=source.env).run("init", "--quiet", f"--object-format={_object_format(source)}", *options, path)


def _object_format(source: Git) -> str:
    return {40: "sha1", 64: "sha256"}.get(len(source.pinned("HEAD"))) or source.run("rev-parse", "--show-object-format")


def _connect(source: Git, path: Path, origin: str) -> None:
    objects, folder = objects_folder(source), path / ".git"
    (folder / "objects/info/alternates").write_bytes(bytes(objects) + b"\n")
    if (shallow := objects.with_name("shallow")).exists():
        (folder / "shallow").write_bytes(shallow.read_bytes())
    url = origin.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    with (folder / "config").open("a", errors="surrogateescape") as config:
        config.write(f'[remote "origin"]\n\turl = "{url}"\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n')
