"""A library of lessons on plain git, and whoever keeps it."""

from polyharness.libraries.accepting import decide, waiting_lessons
from polyharness.libraries.following import subscribe
from tests.support.org import git


def lesson_file(text, origin="someone", **sections):
    parts = (f"## {name.capitalize()}\n\n{body}" for name, body in (sections | {"origin": origin}).items())
    return "\n\n".join([text, *parts]) + "\n"


class Library:
    def __init__(self, org, name="commons", **lessons):
        self.org, self.name, self.clone = org, name, org.clones / name
        self.url = org.add(name, {"library.toml": "format = 1\n", **self._files(lessons)})

    def push(self, **lessons):
        """None deletes one."""
        return self.org.push(self.name, self._files(lessons))

    def merge(self, branch):
        git(self.clone, "pull", "--quiet", "--no-rebase", "origin", branch)
        git(self.clone, "push", "--quiet", "origin", "HEAD")

    def branches(self):
        return git(self.url, "branch", "--format=%(refname:short)").split()

    def follow(self, home):
        """Subscribe, and accept all. Returns the lessons' ids by their files' names."""
        subscribe(home, self.url)
        decide(home, accept=(waiting := waiting_lessons(home)))
        return {one.path.removeprefix("lessons/").removesuffix(".md"): one.id for one in waiting}

    def _files(self, lessons):
        return {f"lessons/{name}.md": text for name, text in lessons.items()}
