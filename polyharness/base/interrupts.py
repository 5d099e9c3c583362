"""How a process of poly's takes Ctrl-C and SIGTERM."""

import signal
import sys
import threading

_FINALIZER_SECONDS = 0.05


class Interrupted(KeyboardInterrupt):
    """For work that is not finished by running the same command again."""

    def __init__(self, hint: str) -> None:
        self.hint = hint


def stop_when_asked() -> None:
    """Both raise KeyboardInterrupt in the main thread, so that the work cleans up after itself."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _repeat_lost_interrupt


def _repeat_lost_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
    """Python drops one that arrives inside a finalizer, and a command that runs until Ctrl-C would go on."""
    if unraisable.exc_type is KeyboardInterrupt and threading.current_thread() is threading.main_thread():
        again = threading.Timer(_FINALIZER_SECONDS, signal.pthread_kill, [threading.get_ident(), signal.SIGTERM])
        again.daemon = True
        again.start()
    else:
        sys.__unraisablehook__(unraisable)
