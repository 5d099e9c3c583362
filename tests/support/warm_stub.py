"""Stands in for `poly` where another program starts it: the warm process does the work, on this one's streams."""

import json
import os
import socket
import sys

address, *command = sys.argv[1:]
with socket.socket(socket.AF_UNIX) as server:
    server.connect(address)
    socket.send_fds(server, [b"!"], [0, 1, 2])
    server.sendall(json.dumps([command, dict(os.environ), os.getcwd()]).encode() + b"\n")  # noqa: PTH109 - it starts faster
    sys.exit(int(server.makefile().readline()))
