"""For a client that grew tired of waiting while the server loaded."""

import os
import re
import select
import shutil
import threading
from contextlib import suppress

_HANDSHAKE = re.compile(rb'^.*"method"\s*:\s*"initialize"', re.MULTILINE)


def skip_abandoned_probe() -> None:
    """Drop what waits on stdin before an `initialize`.

    Copilot tries the newer protocol first, and after ten seconds the older. The library would keep to the first that it
    reads, and refuse the second, so that on a busy machine the agent had no tools for its whole life.
    """
    if not select.select([0], [], [], 0)[0]:
        return
    waiting = os.read(0, 1 << 16)
    handshake = _HANDSHAKE.search(waiting)
    original, (reading, writing) = os.dup(0), os.pipe()
    os.dup2(reading, 0)
    os.close(reading)

    def relay() -> None:
        with suppress(OSError), os.fdopen(original, "rb", 0) as source, os.fdopen(writing, "wb", 0) as sink:
            sink.write(waiting[handshake.start() if handshake else 0 :])
            shutil.copyfileobj(source, sink)

    threading.Thread(target=relay, daemon=True).start()
