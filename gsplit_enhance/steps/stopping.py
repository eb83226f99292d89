"""Stop everything that a step or a launcher has started."""

import os
import signal
import time
from pathlib import Path

from gsplit_enhance.kaldi.processes import children_of, signal_tree

STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_GRACE_SECONDS = 10


def ignore_stop_signals() -> None:
    """Call it before cleaning up, which a second signal would cut short. Children inherit it."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def stop_descendants(root: int) -> None:
    """Terminate all processes below `root` but the caller, and wait for them. Any that linger are killed."""
    children = [child for child in children_of(root) if child != os.getpid()]
    running = list(children)
    for process in running:
        running += children_of(process)
    for child in children:
        signal_tree(child, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while (running := list(filter(_is_running, running))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for process in running:
        signal_tree(process, signal.SIGKILL)


def _is_running(process: int) -> bool:
    try:
        return b") Z " not in Path(f"/proc/{process}/stat").read_bytes()
    except OSError:
        return False
