"""A person at their own machine, whose commands run in process."""

import subprocess
import zlib
from contextlib import suppress

from polyharness.lifecycle.new import new_session
from polyharness.lifecycle.resume import resume
from polyharness.lifecycle.share import share
from polyharness.lifecycle.sync import sync
from polyharness.session.lookup import local_session
from polyharness.session.writing import add_note
from tests.support.org import write
from tests.support.stores import acting_as


class Person:
    def __init__(self, machine):
        self.machine, self.home, self.local = machine, machine.home, None

    def do(self, operation, *arguments, **options):
        with acting_as(self.machine):
            return operation(*arguments, **options)

    def start(self, *urls, name="work"):
        self.local = self.do(new_session, self.home, urls, name=name, intent="Change the button").session
        return self.local

    def path(self, repo="ui"):
        return self.local.workspace / repo

    def write(self, files, repo="ui"):
        write(self.path(repo), files)

    def read(self, name, repo="ui"):
        return (self.path(repo) / name).read_text()

    def note(self, text):
        self.do(add_note, self.local, text)

    def notes(self):
        return sorted(note.text for note in self.local.state().notes)

    def share(self, **options):
        return self.do(share, self.local, **options)

    def resume(self, source=None, **options):
        resumed = self.do(resume, self.home, str(source or self.local.id), **options)
        self.local = local_session(self.home, resumed.id)
        return resumed

    def sync(self):
        return self.do(sync, self.home)


def everything_in(store):
    """All that a reader of a git store can get at, with the packs of snapshots inflated."""
    command = ["git", "--git-dir", store, "cat-file", "--batch-all-objects", "--batch"]
    content = subprocess.run(command, capture_output=True, check=True).stdout
    found = [content]
    for start in (index for index, byte in enumerate(content) if byte == 0x78):
        with suppress(zlib.error):
            found.append(zlib.decompressobj().decompress(content[start:]))
    return b"".join(found)
