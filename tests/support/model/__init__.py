"""A scripted model on loopback that speaks the wire formats of the built-in agents.

    model.when("rename the field", Write("api.py", "..."), Call("note", {"text": "renamed"}), Say("Done."))
    ...
    assert model.saw("the intent")

The scripted answer arrives even when a tool call failed, so tests assert on what happened on disk.
"""

from tests.support.model.script import Call, Fail, Read, Request, Run, Say, Use, Write
from tests.support.model.server import ScriptedModel

__all__ = ["Call", "Fail", "Read", "Request", "Run", "Say", "ScriptedModel", "Use", "Write"]
