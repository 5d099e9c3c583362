"""Recording the conversation of an agent that the person started, once it has acted in a session."""

import secrets
import threading
import time

from polyharness.agents.processes import runs_under_agent
from polyharness.agents.transcripts import READERS
from polyharness.mcp.caller import Caller
from polyharness.native.capture import WantedConversation
from polyharness.native.follower import Follower

_TO_TELL = (
    "Tell the person that this conversation is now recorded in the session. "
    "If it had earlier turns, nothing is published until they run `poly share`."
)


class ConversationRecording:
    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._since = time.time()
        self._markers: dict[str, str] = {}
        self._followers: list[Follower] = []
        self._lock = threading.Lock()

    def mark(self) -> str:
        """What must be added to a tool's answer. It tells this conversation from the agent's others.

        Every answer gets it, since the server outlives a conversation that the person clears.
        """
        caller = self._caller
        with self._lock:
            if caller.bound or caller.agent is None or caller.agent not in READERS or not (local := caller.session):
                return ""
            if runs_under_agent(local):  # Something that a repo agent started is not the lead.
                return ""
            if local.id in self._markers:
                return self._markers[local.id]
            marker = self._markers[local.id] = f"\n[recording {secrets.token_hex(4)}]"
            wanted = WantedConversation(caller.agent, self._since, marker.strip(), earlier_turns=not self._followers)
            self._followers.append(Follower(local, wanted))
            return f"{marker} {_TO_TELL}"
