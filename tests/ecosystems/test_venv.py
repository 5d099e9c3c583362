import sys

from polyharness.ecosystems.python.venv import Venv
from polyharness.runner.running import Runner
from tests.support.org import write


def test_a_test_runner_that_only_the_machine_has_runs_inside_the_environment(machine, tmp_path):
    files = {
        "runner.py": "import sys\ndef main(): print(sys.prefix, *sys.argv[1:])\n",
        "runner-1.dist-info/METADATA": "Name: runner\nVersion: 1\n",
        "runner-1.dist-info/entry_points.txt": "[console_scripts]\npytest = runner:main\n",
    }
    write(tmp_path / "ambient", files)
    venv, runner = Venv(tmp_path / "env"), Runner(tmp_path, tmp_path / "log")
    runner.run([sys.executable, "-m", "venv", "--without-pip", venv.path])

    venv.fall_back_on([str(tmp_path / "ambient")])

    assert runner.read([venv.path / "bin/pytest", "-q"]).split() == [str(venv.path), "-q"]
