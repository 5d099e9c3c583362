import asyncio
import json

from polyharness.agents.pipes import Pipes, unhurried


async def test_messages_of_any_length_are_read_and_other_output_is_skipped():
    reader, long = asyncio.StreamReader(), {"text": "x" * 300_000}
    reader.feed_data(b"Welcome!\n\n\xff\n[1]\n" + json.dumps(long).encode() + b'\r\n{"last": true}')
    reader.feed_eof()
    pipes = Pipes(None, reader, unhurried)

    assert [await pipes.receive() for _ in range(3)] == [long, {"last": True}, None]
