"""A network with nothing in it but loopback, where the system lets us make one."""

import ctypes
import fcntl
import shutil
import socket
import struct
import sys
from pathlib import Path

_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def enter_empty_network():
    """Move the calling thread there. Returns the words that start a program in it: none if that is not allowed."""
    nsenter = shutil.which("nsenter")
    if sys.platform != "linux" or not nsenter or ctypes.CDLL(None).unshare(_CLONE_NEWNET):
        return []
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    return [nsenter, f"--net=/proc/{Path('/proc/thread-self').readlink()}/ns/net"]
