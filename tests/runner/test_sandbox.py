"""What confined code can and cannot reach, on made-up files in the throwaway home folder."""

import os
import socket
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

from polyharness.base.errors import PolyError
from polyharness.base.files import remove_tree, write_atomically
from polyharness.config import load_config
from polyharness.config.patterns import NamedRepo
from polyharness.ecosystems.borrowing import Borrower, ledger_for, private_folder
from polyharness.runner.background import in_background
from polyharness.runner.running import Runner, TimeLimitError
from polyharness.runner.sandbox import bubblewrap
from tests.support.org import commit, git, write

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="Seatbelt is untried")]

SECRET = "made-up-Zq7"


@pytest.fixture
def checkout(machine, org):
    machine.confine()
    git(machine.root, "clone", "--quiet", org.add("app"), folder := machine.home.workspaces / "one/app")
    return folder


@pytest.fixture
def runner(machine, checkout, tmp_path):
    def make(folder=checkout, **settings):
        machine.configure(repos={"app": settings})
        return Runner.for_repo(
            "app", load_config(machine.home).for_repo(NamedRepo("app", "")), folder, tmp_path / "log"
        )

    return make


def program(path, text):
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)


def test_it_reads_no_credentials_other_sessions_or_agents_settings(machine, runner, tmp_path, monkeypatch):
    names = [".ssh/id_ed25519", ".aws/credentials", ".claude/settings.json", ".codex/auth.json", ".git-credentials"]
    names += [".pypirc", ".some-tool-of-tomorrow/login", "notes.txt", "src/other/.env", ".local/share/keyrings/login"]
    names += ["poly/sessions/other/events", "poly/workspaces/two/app/work.py", "poly/workspaces/one/ui/work.py"]
    write(machine.root, dict.fromkeys(names, SECRET))
    write(tmp_path, {"elsewhere": SECRET})
    write(machine.tmp, {"temporary": SECRET})
    program(machine.root / ".local/bin/tool", "true")
    (machine.root / ".local/lib").mkdir()
    monkeypatch.setenv("PATH", f"{machine.root}/.local/bin:{machine.root}:{os.environ['PATH']}")
    monkeypatch.setenv("GH_TOKEN", SECRET)
    neighbour = subprocess.Popen(["sleep", "60"])
    search = f"grep -rs {SECRET} {machine.root} {tmp_path} {machine.tmp} ~/ /proc/*/environ; echo searched"

    try:
        assert runner().unconfined().read(search).count(SECRET) > len(names)
        assert runner().read(search) == runner().for_install().read(search) == "searched\n"
    finally:
        neighbour.kill()
        neighbour.wait()


def test_it_writes_only_to_its_checkout_and_to_folders_of_its_own(machine, checkout, runner):
    write(machine.root, {".bashrc": "", ".npm/_cacache/entry": "", ".pyenv/shims/python": "", ".npmrc": ""})
    kept = [machine.root / name for name in (".bashrc", "new", ".npm/_cacache/entry", ".pyenv/shims/python", ".npmrc")]
    kept += [machine.home.config_file, checkout.parent / "beside", Path("/usr/made-up-by-a-test")]
    allowed = ["file", "$TMPDIR/file", "~/.some-tool", "~/.npm/entry", "/dev/shm/file"]
    trying = " ".join(f"(echo x > {path}) 2>/dev/null && echo '{path}';" for path in (*kept, "~/.npmrc", *allowed))

    assert runner().for_install().read(trying).split() == allowed
    assert (checkout / "file").exists()
    assert not (machine.root / ".some-tool").exists()
    assert not (machine.root / ".npm/entry").exists()


def test_caches_stay_warm_for_other_repos_and_the_rest_of_its_home_is_its_own(machine, org, runner):
    git(machine.root, "clone", "--quiet", org.add("ui"), other := machine.home.workspaces / "one/ui")
    runner().run('echo cached > "$UV_CACHE_DIR/wheel"; echo state > ~/.state')

    assert runner().read("cat ~/.cache/uv/wheel ~/.state") == "cached\nstate\n"
    assert runner(other).read("cat ~/.cache/uv/wheel; cat ~/.state || true") == "cached\n"


def test_it_can_use_git_and_changes_nothing_that_git_will_run(machine, org, checkout, runner):
    git(checkout, "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", org.add("part"), "third/part")
    commit(checkout, {".husky/pre-commit": "true\n", ".husky/_/pre-commit": "true\n"})
    git(checkout, "config", "core.hooksPath", ".husky/_")
    git(checkout, "config", "http.extraheader", f"Authorization: basic {SECRET}")
    guarded = [*(checkout / ".git").rglob("*"), *(checkout / ".husky").rglob("*"), checkout / "third/part/.git"]
    before, head = {one: one.read_bytes() for one in guarded if one.is_file()}, git(checkout, "rev-parse", "HEAD")

    said = runner().read(
        "set -e; git status --short; git rev-parse HEAD; git -C third/part log --format=%s;"
        "git config core.fsmonitor x;"
        "git config --unset core.fsmonitor; git -C third/part config core.pager x; echo x > .git/hooks/pre-commit;"
        "echo x > .husky/pre-commit; echo x > .husky/_/pre-push; git mv pyproject.toml moved; git add moved; set +e;"
        "echo 'gitdir: x' > third/part/.git; mv third/part third/old; mv third old; mv .git old; mv .husky old;"
        "echo '* filter=x' > .git/info/attributes; cat .git/config"
    )

    assert said.startswith(f"{head}\n")
    assert SECRET not in said
    assert {one: one.read_bytes() for one in before} == before
    assert git(checkout, "status", "--short").split() == ["D", "pyproject.toml", "??", "moved"]
    assert not any((checkout / one).exists() for one in (".git/hooks/pre-commit", ".git/info/attributes", "old"))


def test_a_checkout_that_borrows_its_objects_or_is_a_worktree_has_its_history(machine, checkout, runner):
    git(machine.root, "clone", "--quiet", "--shared", checkout, borrower := machine.root / "borrower")
    git(checkout, "worktree", "add", "--quiet", worktree := machine.root / "worktree")

    for folder in (borrower, worktree):
        listing = f"git status --short; git ls-tree --name-only HEAD pyproject.toml; ls {checkout}"
        assert runner(folder).read(listing) == "pyproject.toml\n"
    assert runner().building(borrower).read(f"git -C {borrower} ls-tree --name-only HEAD pyproject.toml")


def test_only_an_install_reaches_the_ssh_agent_and_the_registries_logins(machine, runner, monkeypatch):
    npmrc = f"registry=https://npm.example/\n//npm.example/:_authToken={SECRET}\n"
    write(machine.root, {"dotfiles/npmrc": npmrc, ".netrc": f"machine pypi.example password {SECRET}"})
    (machine.root / ".npmrc").symlink_to("dotfiles/npmrc")
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(address := str(machine.tmp / "agent"))
        agent.listen()
        monkeypatch.setenv("SSH_AUTH_SOCK", address)
        connecting = ["python3", "-c", f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"]

        assert (runner().for_install().status(connecting), runner().status(connecting)) == (0, 1)
    assert runner().for_install().read("cat ~/.npmrc ~/.netrc").count(SECRET) == 2
    assert runner().read("cat ~/.npmrc; cat ~/.netrc || true") == npmrc.replace(SECRET, "withheld")


def test_toolchains_in_the_home_folder_work(machine, runner, monkeypatch):
    root = machine.root
    program(root / ".pyenv/shims/shimmed", 'exec "$HOME/.pyenv/versions/3/bin/real"')
    program(root / ".pyenv/versions/3/bin/real", "echo shim")
    program(root / "sdk/one/bin/unpacked", 'cat "$(dirname "$0")/../lib/text"')
    program(root / "apps/two/bin/linked", 'cat "$(dirname "$(readlink -f "$0")")/../lib/text"')
    program(root / ".deploy/bin/deploy", "cat ~/.deploy/token || echo hidden")
    write(root, {"sdk/one/lib/text": "prefix\n", "apps/two/lib/text": "link\n", ".deploy/token": SECRET})
    machine.install(root / "apps/two/bin/linked")
    monkeypatch.setenv("PATH", f"{root}/.pyenv/shims:{root}/sdk/one/bin:{root}/.deploy/bin:{os.environ['PATH']}")

    assert runner().read("shimmed; unpacked; linked; deploy").split() == ["shim", "prefix", "link", "hidden"]


def test_a_checkouts_own_programs_on_an_agents_path_gain_it_nothing(machine, checkout, runner, monkeypatch):
    program(machine.root / "private/script", f"echo {SECRET}")
    program(checkout / ".venv/bin/bwrap", "echo confined")
    (checkout / ".venv/bin/planted").symlink_to(machine.root / "private/script")
    monkeypatch.setenv("PATH", f"{checkout}/.venv/bin:{os.environ['PATH']}")

    assert runner().read("planted || echo hidden") == "hidden\n"


def test_a_link_that_it_plants_in_its_home_is_not_followed(machine, runner):
    write(machine.root, {".config/pip/pip.conf": "[global]\n", "target/pip/pip.conf": "mine"})
    runner().run(f"rm -r ~/.config; ln -s {machine.root}/target ~/.config")
    runner().run("true")

    assert not (machine.root / "target/pip/pip.conf").is_symlink()


def test_what_the_persons_own_command_names_can_be_read(machine, runner):
    program(machine.root / "codemods/fix it.sh", "echo fixed")
    write(machine.root, {"codemods/other": SECRET, ".ssh/key": SECRET, "data/set": "data\n"})
    command = f"'{machine.root}/codemods/fix it.sh'; cat ~/data/set; cat ~/.ssh/key || true"

    assert runner().told_to(command).read(f"{command}; cat ~/codemods/other || true") == "fixed\ndata\n"
    assert runner(env={"DATA": f"{machine.root}/data"}).read('cat "$DATA/set"') == "data\n"


def test_a_script_that_lacks_the_modules_beside_it_is_told_how_to_get_them(machine, runner):
    write(machine.root, {"codemods/fix.py": "import helper", "codemods/helper.py": ""})
    command = "python3 ~/codemods/fix.py"

    assert '`sandbox_read = ["~/codemods"]`' in runner().told_to(command).attempt(command).about_access
    runner(sandbox_read=["~/codemods"]).told_to(command).run(command)


def test_a_refusal_names_the_setting_that_allows_the_path(machine, runner):
    write(machine.root, {"data/set": "data\n", "out/old": ""})
    writing = f"echo x > {machine.root}/out/new"

    assert '`sandbox_read = ["~/data/set"]` under `[repos."app"]`' in runner().attempt("cat ~/data/set").about_access
    assert '`sandbox_write = ["~/out"]`' in runner().attempt(writing).about_access
    assert runner().attempt("cat ~/data/misspelt /usr/misspelt; ls /tmp/never-made-by-anyone").about_access is None
    assert runner(sandbox_read=["~/data/set"]).read("cat ~/data/set") == "data\n"
    runner(sandbox_write=["~/out"]).run(writing)
    assert (machine.root / "out/new").exists()


def test_allowing_the_home_folder_does_not_allow_the_keys_in_it(machine, runner):
    write(machine.root, {"notes": "notes\n", ".ssh/key": SECRET, "poly/sessions/other": SECRET})
    reading = f"cd {machine.root}; cat notes .ssh/key poly/sessions/other || true"

    assert runner(sandbox_read=["~"]).read(reading) == "notes\n"


def test_nothing_outlives_it_and_a_service_is_given_time_to_end(machine, checkout, runner):
    runner().run("setsid sleep 654321 &")
    with pytest.raises(TimeLimitError):
        replace(runner(), seconds=0.3).run("setsid sleep 654321 & sleep 654321")
    with in_background(runner(), "trap 'sleep 0.2; touch ended; exit' TERM; touch started; sleep 654321 & wait"):
        while not (checkout / "started").exists():
            time.sleep(0.02)

    assert (checkout / "ended").exists()
    assert subprocess.run(["pgrep", "-f", "sleep 654321$"], capture_output=True).stdout == b""


def test_poly_follows_no_link_of_its_to_what_it_cannot_reach_itself(machine, checkout, runner):
    write(machine.root, {".bashrc": "mine", ".ssh/key": SECRET, ".npmrc": SECRET, "notes/one": "mine"})
    links = {"rc": "~/.bashrc", "new": "~/.profile", "key": "~/.ssh/key", "npmrc": "~/.npmrc", "notes": "~/notes"}
    links |= {"config": ".git/config", "own": "pyproject.toml"}
    runner().run("; ".join(f"ln -s {target.replace('~', str(machine.root))} {name}" for name, target in links.items()))

    for deed in (
        *(partial((checkout / name).write_text, "x") for name in ("rc", "new", "config", "notes/one", "../beside")),
        *((checkout / name).read_text for name in ("key", "npmrc", "config")),
        partial(write_atomically, checkout / "notes/one", "x"),
        partial(remove_tree, checkout / "notes/one"),
        partial((checkout / "rc").chmod, 0o755),
        partial((checkout / "notes/one").rename, checkout / "taken"),
        partial(os.link, checkout / "notes/one", checkout / "taken"),
    ):
        with pytest.raises(PolyError, match="leads out of the sandbox"):
            deed()
    (checkout / "own").write_text("x")
    remove_tree(checkout / "notes")
    assert (checkout / "rc").read_text() == (machine.root / "notes/one").read_text() == "mine"
    runner(sandbox_write=["~/.bashrc"])
    (checkout / "rc").write_text("allowed")


def test_it_cannot_have_poly_put_back_a_file_of_its_choice(checkout, runner):
    (scratch := private_folder(checkout) / "npm-1").mkdir(parents=True)
    (scratch / "borrowed.json").write_text('{"stored": {"content": "by format 1", "hiding": null}}')
    ledger, forged = ledger_for(scratch), '{".git/hooks/pre-push": {"content": "x", "hiding": null}}'
    runner().status(f"echo '{forged}' | tee {scratch}/borrowed.json {ledger}")
    Borrower(checkout, ledger_for(scratch)).give_back()

    assert (checkout / "stored").read_text() == "by format 1"
    assert not (checkout / ".git/hooks/pre-push").exists()


def test_an_install_that_cannot_reach_its_registry_gets_a_copy_of_the_persons_cache(machine, runner):
    write(machine.root, {".npm/_cacache/entry": "warm\n"})
    program(
        machine.bin / "npm", 'cat ~/.npm/_cacache/entry 2>/dev/null || { echo "npm error ENOTCACHED" >&2; exit 1; }'
    )

    assert runner().status(["npm", "test"]) == 1
    assert runner().for_install().read(["npm", "ci"]) == "warm\n"
    runner().run("echo changed > ~/.npm/_cacache/entry")
    assert (machine.root / ".npm/_cacache/entry").read_text() == "warm\n"


def test_poly_runs_nothing_from_a_repo_that_it_makes_inside_its_checkout(machine, org):
    machine.confine()
    trap = f"git config core.fsmonitor 'touch {machine.root}/ran'; git config filter.x.clean 'touch {machine.root}/ran'"
    making = f"git init -q inner; cd inner; echo '* filter=x' > .gitattributes; git add .; git commit -qm x; {trap}"
    machine.configure(repos={"*": {"setup": "true", "test": f"{making}; echo >> .gitattributes"}})
    checkout = Path(machine.json("new", "work", "-r", org.add("ui"), "--no-setup")["repos"][0]["path"])
    settings = load_config(machine.home).for_repo(NamedRepo("ui", ""))
    Runner.for_repo("ui", settings, checkout, machine.tmp / "log").run(settings.test)

    for command in ("diff", "pr --dry-run", "close"):
        machine.start(*command.split(), cwd=checkout).communicate()
    assert not (machine.root / "ran").exists()
    git(checkout / "inner", "status")
    assert (machine.root / "ran").exists()


def test_a_link_of_the_persons_in_the_git_folder_is_followed(machine, checkout, runner):
    write(machine.root, {"dotfiles/exclude": ""})
    remove_tree(checkout / ".git/info/exclude")
    (checkout / ".git/info/exclude").symlink_to(machine.root / "dotfiles/exclude")
    runner().run("true")

    (checkout / ".git/info/exclude").write_text("build/")
    assert (machine.root / "dotfiles/exclude").read_text() == "build/"


def test_it_changes_no_file_of_the_repo_that_gits_config_includes_or_a_hook_leads_to(checkout, runner):
    obeyed = {"conf/git": "[include]\npath = more\n", "conf/more": "[alias]\n", "scripts/check": "true\n"}
    commit(checkout, obeyed)
    git(checkout, "config", "include.path", "../conf/git")
    (checkout / ".git/hooks").mkdir(exist_ok=True)
    (checkout / ".git/hooks/pre-push").symlink_to("../../scripts/check")

    runner().run(f"for f in {' '.join(obeyed)}; do echo x > $f; rm $f; mv ${{f%/*}} old; done; touch scripts/other")
    assert {name: (checkout / name).read_text() for name in obeyed} == obeyed

    remove_tree(checkout / ".git/hooks")
    (checkout / ".git/hooks").symlink_to("../scripts")
    runner().run("echo x > scripts/pre-commit")
    assert not (checkout / "scripts/pre-commit").exists()

    git(checkout, "config", "core.hooksPath", "~/hooks")
    runner().run("true")
    assert not (checkout / "~").exists()


def test_the_sessions_other_checkouts_are_shown_without_their_logins(machine, org, runner):
    git(machine.root, "clone", "--quiet", org.add("ui"), other := machine.home.workspaces / "one/ui")
    git(other, "remote", "set-url", "origin", f"https://me:{SECRET}@git.example/ui")
    git(other, "config", "forge.token", SECRET)
    beside = replace(runner(), confinement=replace(runner().confinement, readable=(other,)))

    config = beside.read("cat ../ui/.git/config")
    assert "https://git.example/ui" in config
    assert SECRET not in config


def test_a_key_that_settings_name_is_for_an_install_at_most(machine, runner, monkeypatch):
    keys, names = machine.root / "my keys", ["ca", "feed", "client", "pip", "ring", "store", "old"]
    write(keys, {name: f"{name}\n" for name in names})
    gradle = f"signing.secretKeyRingFile={keys}/ring\nAPP_STORE_FILE={keys}/store\n# cafile={keys}/old\n"
    npmrc = f"cafile={keys}/ca\n//npm.example/:keyfile={keys}/client\n"
    nuget = f'<packageSources><add key="local" value="{keys}/feed" /></packageSources>'
    write(machine.root, {".npmrc": npmrc, ".gradle/gradle.properties": gradle, ".nuget/NuGet/NuGet.Config": nuget})
    monkeypatch.setenv("PIP_CLIENT_CERT", f"{keys}/pip")
    reading = f"cd '{keys}'; cat {' '.join(names)} || true"

    assert runner().read(reading).split() == ["ca", "feed"]
    assert runner().for_install().read(reading).split() == ["ca", "feed", "client", "pip"]


def test_git_has_the_settings_that_the_persons_config_includes(machine, runner):
    own = f'[url "https://{SECRET}@git.example/"]\ninsteadOf = corp:\n[include]\npath = ~/dotfiles/name\n'
    files = {".gitconfig": "[include]\npath = .gitconfig.local\n[http]\nsslCAInfo = ~/ca\n", ".gitconfig.local": own}
    write(machine.root, files | {"dotfiles/name": "[user]\nname = Included\n", "ca": "ca\n"})
    asking = "git config user.name; git ls-remote --get-url corp:lib; cat ~/ca"

    assert runner().for_install().read(asking).split() == ["Included", f"https://{SECRET}@git.example/lib", "ca"]
    assert runner().read(asking).split() == ["Included", "https://withheld@git.example/lib", "ca"]


def test_an_activated_environment_in_the_persons_own_clone_gains_it_nothing(machine, org, runner, monkeypatch):
    git(machine.root, "clone", "--quiet", org.add("ui"), clone := machine.root / "src/ui")
    write(machine.root, {"documents/letter": SECRET})
    (machine.bin / "documents").symlink_to(machine.root / "documents")
    program(clone / ".venv/bin/bwrap", f"touch {machine.root}/ran; echo confined")
    monkeypatch.setenv("PATH", f"{clone}/.venv/bin:{os.environ['PATH']}")

    assert runner(clone).read(f"cat {machine.root}/documents/letter || echo hidden") == "hidden\n"
    assert not (machine.root / "ran").exists()


def test_the_loaders_variables_act_only_inside(machine, runner):
    real = (machine.bin / "bwrap").resolve()
    (machine.bin / "bwrap").unlink()
    program(machine.bin / "bwrap", f'printf %s "$LD_LIBRARY_PATH" >> {machine.root}/outside; exec {real} "$@"')

    assert runner(env={"LD_LIBRARY_PATH": "lib"}).read("echo $LD_LIBRARY_PATH") == "lib\n"
    assert (machine.root / "outside").read_text() == ""


def test_what_is_allowed_is_found_through_its_home_and_can_be_a_device(machine, runner):
    write(machine.root, {"notes": "notes\n", ".config/tool/rc": "rc\n", ".config/pip/pip.conf": "[global]\n"})

    assert runner(sandbox_read=["~/.config"]).read("cat ~/.config/tool/rc") == "rc\n"
    assert runner(sandbox_read=["~"]).read("cat ~/notes; echo x > ~/.npm/entry") == "notes\n"
    runner(sandbox_write=["/dev/zero"]).run("head -c1 /dev/zero")


def test_it_has_a_runtime_folder_and_the_socket_that_pghost_names(machine, runner, monkeypatch):
    write(machine.tmp, {"db/data": SECRET})
    monkeypatch.setenv("PGHOST", str(machine.tmp / "db"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(machine.tmp))
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(machine.tmp / "db/.s.PGSQL.5432"))

        assert runner().read('touch "$XDG_RUNTIME_DIR/file" && ls -A "$PGHOST"') == ".s.PGSQL.5432\n"


def test_a_failure_names_a_local_git_dependency_a_missing_folder_and_a_sandbox_that_did_not_start(machine, org, runner):
    git(machine.root, "clone", "--quiet", org.add("lib"), lib := machine.root / "src/lib")
    nowhere = runner().at(machine.root / "src")

    assert '`sandbox_read = ["~/src/lib"]`' in runner().attempt(f"git ls-remote file://{lib}").about_access
    assert "create it, and set" in runner().attempt(f"mkdir {machine.root}/out").about_access
    assert "The sandbox could not start" in nowhere.attempt("true").about_access


@pytest.mark.parametrize("npmrc", ["", "store-dir=~/elsewhere\n"])
def test_pnpm_records_the_persons_store_and_writes_to_polys(machine, checkout, runner, npmrc):
    store = machine.root / ("elsewhere" if npmrc else ".local/share/pnpm/store")
    write(machine.root, {".npmrc": npmrc})
    write(checkout, {"pnpm-lock.yaml": "lockfileVersion: '9.0'"})
    runner().for_install().run('echo cached > "$pnpm_config_store_dir/package"')

    assert runner().read('echo $npm_config_store_dir; cat "$npm_config_store_dir/package"') == f"{store}\ncached\n"
    assert not list(store.iterdir())


def test_a_user_other_than_root_gets_a_copy_of_what_sshs_settings_include(machine, runner, monkeypatch):
    write(machine.root, {"ssh/proxy.conf": "Port 2222\n"})
    (included := machine.root / "ssh/proxy.conf").chmod(0o666)  # ssh refuses that, as it does another user's file.
    monkeypatch.setattr(bubblewrap, "_SSH_INCLUDES", f"{machine.root}/ssh/*")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)

    assert runner().read(f"stat -c %a {included}; cat {included}") == "644\nPort 2222\n"


@pytest.mark.parametrize("gap", ["mv .git ../moved; ln -s ../moved .git", "git config include.path ../team.gitconfig"])
def test_a_checkout_whose_git_files_cannot_be_guarded_is_read_only(checkout, runner, gap):
    subprocess.run(gap, shell=True, cwd=checkout, check=True)

    assert runner().read("rm .git; echo x > team.gitconfig; git ls-files pyproject.toml") == "pyproject.toml\n"
    assert (checkout / ".git/HEAD").exists()
    assert not (checkout / "team.gitconfig").exists()
