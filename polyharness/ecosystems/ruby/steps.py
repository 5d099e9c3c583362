"""The commands that build and test a Ruby project. Its folders' names do not tell which framework it uses."""

import re
from pathlib import Path

from polyharness.ecosystems.base import Step
from polyharness.ecosystems.manifests import read_text

_TEST_FILES = ("test/**/*_test.rb", "test/**/test_*.rb", "test/**/spec_*.rb", "test/**/*_spec.rb", "spec/**/*_test.rb")
_SPEC_FILES = "spec/**/*_spec.rb"
_NAMING_RSPEC = ("Gemfile", "Gemfile.lock", "gems.rb", "gems.locked", "*.gemspec", "Rakefile", "spec/*_helper.rb")
_TASK = re.compile(r"""(?m)^[ \t]*task[ (]+["':]?(test|spec)\b(?!:\w)""")
_TEST_TASK = re.compile(r"""(?m)^[^#\n]*TestTask\.(?:new|create)\b[ (]*(?::?["']([\w:-]+)|:(\w+)|(\w+):)?""")


def steps_in(folder: Path) -> list[Step]:
    rakefile = read_text(folder / "Rakefile")
    builds = [Step("build", ["bundle exec rake compile"], "its Rakefile")] if "ExtensionTask" in rakefile else []
    by_rspec = any(folder.glob(_SPEC_FILES)) and _uses_rspec(folder)
    commands = ["bundle exec rspec"] if by_rspec else []
    if patterns := [one for one in (*_TEST_FILES, *([] if by_rspec else [_SPEC_FILES])) if any(folder.glob(one))]:
        if (folder / "config/application.rb").exists():
            commands.append("bin/rails test")
        elif task := _test_task(rakefile, ["test"] if by_rspec else ["test", "spec"]):
            commands.append(f"bundle exec rake {task}")
        else:
            loading = f'Dir["{{{",".join(patterns)}}}"].each {{ |file| require "./#{{file}}" }}'
            commands.append(f"bundle exec ruby -Ilib -Itest -Ispec -e '{loading}' --")
    return [*builds, *([Step("test", commands, "its folder of tests")] if commands else ())]


def _uses_rspec(folder: Path) -> bool:
    files = (file for pattern in _NAMING_RSPEC for file in folder.glob(pattern))
    return (folder / ".rspec").exists() or any(re.search(r"(?im)^[^#\n]*rspec", read_text(file)) for file in files)


def _test_task(rakefile: str, usual: list[str]) -> str | None:
    made = ["".join(names) or "test" for names in _TEST_TASK.findall(rakefile)]
    defined = [*made, *_TASK.findall(rakefile)]
    return next((name for name in (*usual, *made) if name in defined), None)
