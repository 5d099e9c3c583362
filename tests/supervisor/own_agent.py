"""The least agent that a user could write with the SDK: no modes, no usage, and files only through its client.

Its prompt is `SOURCE TARGET`, and it copies the second line of one file to the other.
"""

import asyncio

import acp
from acp import schema


class Copier:
    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, client_capabilities, **_):
        assert client_capabilities.fs.read_text_file
        assert client_capabilities.fs.write_text_file
        return schema.InitializeResponse(protocol_version=protocol_version)

    async def new_session(self, cwd, **_):
        return schema.NewSessionResponse(session_id=cwd)

    async def prompt(self, session_id, prompt, **_):
        source, target = (f"{session_id}/{name}" for name in prompt[-1].text.split())
        read = await self.client.read_text_file(session_id=session_id, path=source, line=2, limit=1)
        await self.client.write_text_file(session_id=session_id, path=target, content=read.content)
        return schema.PromptResponse(stop_reason="end_turn")


if __name__ == "__main__":
    asyncio.run(acp.run_agent(Copier()))
