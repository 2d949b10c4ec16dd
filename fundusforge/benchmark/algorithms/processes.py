"""Ending an algorithm's process, and saying how it ended."""

import os
import signal
import subprocess
from contextlib import suppress


def end_tree(process: subprocess.Popen[bytes]) -> None:
    """Kill a process that leads its own group, with whatever it started."""
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    else:
        process.kill()
    process.wait()


def exit_text(status: int) -> str:
    """How a process ended, from its return code."""
    return f"crashed: {signal.strsignal(-status)}" if status < 0 else f"ended with exit status {status}"
