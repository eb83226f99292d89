"""End a shell command together with everything that it started.

A process group would be simpler, but it would cut the command off from the terminal, where ssh asks for a
password, and from signals that a scheduler sends to our own group.
"""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

_GRACE_SECONDS = 1


def end_command(process: subprocess.Popen[bytes]) -> None:
    """Ask the command to end if it is still running, and insist if it does not."""
    if process.poll() is None:
        signal_tree(process.pid, signal.SIGTERM)
        try:
            process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            signal_tree(process.pid, signal.SIGKILL)
            process.wait()


def signal_tree(pid: int, number: int) -> None:
    """Signal a process and its descendants. Each is paused first, so that it starts no more."""
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGSTOP)
        try:
            for child in children_of(pid):
                signal_tree(child, number)
            os.kill(pid, number)
        finally:
            os.kill(pid, signal.SIGCONT)


def children_of(pid: int) -> list[int]:
    """As Linux lists them; other systems give none."""
    children: list[int] = []
    with suppress(OSError):  # the process may have just ended
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return children
