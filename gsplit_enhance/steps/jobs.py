"""Run numbered shell jobs on this machine or as a Slurm array, with a log for each."""

import os
import re
import shlex
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from gsplit_enhance.errors import InputError

MAX_JOBS = 100_000
_RANGE = re.compile(r"([A-Za-z_]\w*)=([0-9]{1,9})(?::([0-9]{1,9}))?")
_SUCCESS = b"# Ended (code 0)"


class Job(NamedTuple):
    number: int
    log: Path
    command: str

    def script(self, num_threads: int) -> str:
        """Bash that runs the command under pipefail, logs as Kaldi's run.pl does, and keeps its status."""
        threads = " ".join(f"{library}_NUM_THREADS={num_threads}" for library in ("OMP", "OPENBLAS", "MKL"))
        return f"""exec >>{shlex.quote(str(self.log))} 2>&1 </dev/null || exit
printf '# %s\\n' {shlex.quote(self.command)} "Started on $HOSTNAME at $(date)"
{threads} bash -o pipefail -c {shlex.quote(self.command)}
status=$?
echo "# Accounting: time=$SECONDS threads={num_threads}"
echo "# Ended (code $status) at $(date)"
exit $status
"""

    def succeeded(self) -> bool:
        with self.log.open("rb") as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - 200))
            return stream.read().rstrip().rpartition(b"\n")[2].startswith(_SUCCESS)


def parse_jobs(arguments: Sequence[str]) -> list[Job]:
    """Expand `[JOB=1:N] LOG COMMAND...`.

    As in Kaldi, an argument with white space in it stays one word and any other is shell text, so that
    `\\|` makes a pipe. The job's number replaces its name everywhere.
    """
    match = _RANGE.fullmatch(arguments[0]) if arguments else None
    if len(arguments) < (3 if match else 2):
        raise InputError("expected [JOB=1:N] LOG COMMAND...; see --help")
    log, *words = arguments[1:] if match else arguments
    command = " ".join(word if re.fullmatch(r"\S+", word) else shlex.quote(word) for word in words)
    if not match:
        if re.fullmatch(r"\w+=[^/]*", log):
            raise InputError(f"{log} is not a range of jobs such as JOB=1:4")
        return [Job(1, Path(log), command)]
    name, first, last = match[1], int(match[2]), int(match[3] or match[2])
    if not 1 <= first <= last < first + MAX_JOBS:
        raise InputError(f"{match[0]}: expected a rising range from 1 up, of at most {MAX_JOBS} jobs")
    if first < last and name not in log:
        raise InputError(f"the jobs would share the log {log}; put {name} in its name")
    numbers = range(first, last + 1)
    return [Job(n, Path(log.replace(name, str(n))), command.replace(name, str(n))) for n in numbers]


def start_logs(jobs: Sequence[Job]) -> None:
    for job in jobs:
        job.log.parent.mkdir(parents=True, exist_ok=True)
        job.log.write_bytes(b"")


def run_locally(jobs: Sequence[Job], num_threads: int, max_running: int | None) -> bool:
    """Run as many at once as there are cores. After a failure no more start. True if all succeed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    stop = threading.Event()

    def run(job: Job) -> None:
        if stop.is_set():
            return
        if subprocess.run(["bash", "-c", job.script(num_threads)]).returncode:
            stop.set()

    with ThreadPoolExecutor(max_running or max(1, cores // num_threads)) as pool:
        try:
            list(pool.map(run, jobs))
            return not stop.is_set()
        finally:
            stop.set()


def run_on_slurm(
    jobs: Sequence[Job], num_threads: int, max_running: int | None, sbatch_options: Sequence[str]
) -> bool:
    """Submit one array and wait for it, cancelling it if we are interrupted. True if all succeed."""
    cases = "".join(f"{job.number})\n{job.script(num_threads)};;\n" for job in jobs)
    script = f"#!/usr/bin/env bash\ncase $SLURM_ARRAY_TASK_ID in\n{cases}esac\n"
    messages = jobs[0].log.absolute().with_name(jobs[0].log.name + ".slurm")  # a time limit, say
    messages.write_bytes(b"")
    # sbatch takes % in a file name as a pattern, and has no way to spell a backslash.
    output = os.devnull if "\\" in str(messages) else str(messages).replace("%", "%%")
    command = [
        *("sbatch", "--wait", "--parsable", f"--output={output}", "--open-mode=append"),
        f"--cpus-per-task={num_threads}",
        f"--array={jobs[0].number}-{jobs[-1].number}" + (f"%{max_running}" if max_running else ""),
        f"--job-name={jobs[0].log.name.partition('.')[0]}",
        *sbatch_options,
    ]
    try:
        # sbatch can report success for tasks that were cancelled before they started.
        return _submit_and_wait(command, script) == 0 and all(job.succeeded() for job in jobs)
    finally:
        sys.stderr.write(messages.read_text(errors="replace"))
        messages.unlink()


def _submit_and_wait(command: Sequence[str], script: str) -> int:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sbatch:
        assert sbatch.stdin is not None
        assert sbatch.stdout is not None
        sbatch.stdin.write(os.fsencode(script))
        sbatch.stdin.close()
        array = sbatch.stdout.readline().decode().strip().partition(";")[0]
        if not array:
            raise InputError("sbatch did not accept the jobs")
        try:
            return sbatch.wait()
        except BaseException:
            subprocess.run(["scancel", array])
            sbatch.terminate()
            raise
