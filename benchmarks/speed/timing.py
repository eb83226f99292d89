"""Measure a shell command or a Python function on one core."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from workloads import Unavailable

MAX_REPEATS = 5
REPEAT_SECONDS = 2.0
CORES = sorted(os.sched_getaffinity(0))

# A child starts with its parent's peak memory, so the command is started from this small process.
_LAUNCHER = """
import os, sys, time
os.sched_setaffinity(0, map(int, sys.argv[2:]))
start = time.perf_counter()
_, status, usage = os.wait4(os.spawnlp(os.P_NOWAIT, "bash", "bash", "-o", "pipefail", "-c", sys.argv[1]), 0)
print("\\n", usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    cpu: float  # user plus system seconds, over all of a command's processes
    wall: float
    megabytes: float | None = None  # peak of the largest process
    compiled: bool = False


def run_command(command: str, cores: int = 1) -> Cost:
    if cores > len(CORES):
        raise Unavailable(f"needs {cores} cores")
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, command, *map(str, CORES[:cores])]
    done = subprocess.run(launcher, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise subprocess.CalledProcessError(done.returncode, command, stderr=done.stderr)
    cpu, wall, megabytes = map(float, done.stdout.split()[-3:])
    return Cost(cpu, wall, megabytes, compiled="Compiling" in done.stderr)


def run_function(function: Callable[[], object]) -> Cost:
    cpu, wall = time.process_time(), time.perf_counter()
    function()
    return Cost(time.process_time() - cpu, time.perf_counter() - wall)


def fastest(measure: Callable[[], Cost], seconds: float = REPEAT_SECONDS) -> Cost:
    """The quickest of up to five runs. A new run starts only if it should end within `seconds` in all."""
    runs = [measure()]
    while len(runs) < MAX_REPEATS and sum(run.cpu for run in runs) + runs[-1].cpu < seconds:
        runs.append(measure())
    return min(runs)
