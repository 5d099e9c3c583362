"""How many git processes `poly demo` starts: python -m benchmarks.processes [ANOTHER_POLY]

A `git` that logs comes first on PATH, so the count has every git that poly, its supervisors, the agents' tools and the
release command start. git starts its own children, such as upload-pack, past PATH. Those are counted from its trace.
With the `poly` of another installation, this one must start at most half as many. Both demos must tell the same story.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.measure import report, throwaway_machine

_SHIM = """#!/bin/sh
echo >> {started}
GIT_TRACE2={trace} GIT_TRACE2_BRIEF=1 exec {git} "$@"
"""


def measure(name: str, poly: Sequence[str]) -> int:
    with throwaway_machine() as machine:
        shim, started, trace = (machine.root / file for file in ("shim/git", "started", "trace"))
        paths = {"git": shutil.which("git"), "started": started, "trace": trace}
        shim.parent.mkdir()
        shim.write_text(_SHIM.format_map({key: shlex.quote(str(path)) for key, path in paths.items()}))
        shim.chmod(0o755)
        env = os.environ | {"PATH": f"{shim.parent}{os.pathsep}{os.environ['PATH']}"}
        start = time.perf_counter()
        demo = [*poly, "demo", "--json", "--folder", machine.root / "demo"]
        if (done := subprocess.run(demo, env=env, cwd=machine.root, capture_output=True, text=True)).returncode:
            sys.exit(done.stderr + done.stdout)
        seconds, count = time.perf_counter() - start, len(started.read_text())
        lines = trace.read_text(errors="replace").splitlines()
    commands = Counter(line.split()[1] for line in lines if line.startswith("cmd_name "))
    commonest = ", ".join(f"{command} {times}" for command, times in commands.most_common(5))
    print(f"{name}: {count} git processes in {seconds:.0f} s; {commands.total()} with git's own children ({commonest})")
    return count


if __name__ == "__main__":
    ours = measure("this poly", [sys.executable, "-P", "-m", "polyharness"])
    if sys.argv[1:]:
        theirs = measure(sys.argv[1], [str(Path(sys.argv[1]).absolute())])
        sys.exit(not report("this poly / the other", ours / theirs, "x", at_most=0.5))
