"""Run numbered shell jobs on this machine or as a Slurm array, with a log for each."""

import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gsplit_enhance.errors import InputError
from gsplit_enhance.steps.stopping import stop_descendants

MAX_JOBS = 100_000
JOB_RANGE = re.compile(r"([A-Za-z_]\w*)=([0-9]{1,9})(?::([0-9]{1,9}))?")
_SUCCESS = b"# Ended (code 0)"
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class Jobs(NamedTuple):
    """Each job's number replaces `name`, unless that is empty, in `log_pattern` and `command`."""

    name: str
    numbers: range
    log_pattern: str
    command: str

    def log(self, number: int) -> Path:
        return Path(self.log_pattern.replace(self.name, str(number)) if self.name else self.log_pattern)

    def script(self, number: str, num_threads: int) -> str:
        """Bash that runs one job under pipefail, logs as Kaldi's run.pl does, and keeps its status.

        `number` may be a shell variable, so that one short script serves an array of any size.
        """

        def numbered(text: str) -> str:
            return f'"{number}"'.join(map(shlex.quote, text.split(self.name) if self.name else [text]))

        threads = " ".join(f"{library}_NUM_THREADS={num_threads}" for library in ("OMP", "OPENBLAS", "MKL"))
        return f"""exec >>{numbered(self.log_pattern)} 2>&1 </dev/null || exit
set -- {numbered(self.command)}
printf '# %s\\n' "$1" "Started on $HOSTNAME at $(date)"
{threads} bash -o pipefail -c "$1"
status=$?
echo "# Accounting: time=$SECONDS threads={num_threads}"
echo "# Ended (code $status) at $(date)"
exit $status
"""

    def start_logs(self) -> None:
        for log in map(self.log, self.numbers):
            log.parent.mkdir(parents=True, exist_ok=True)
            log.write_bytes(b"")

    def failed_logs(self) -> list[Path]:
        """Those of the jobs that failed, were stopped or never started."""
        return [log for log in map(self.log, self.numbers) if not _last_line(log).startswith(_SUCCESS)]


def _last_line(log: Path) -> bytes:
    with log.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - 200))
        return stream.read().rstrip().rpartition(b"\n")[2]


def parse_jobs(arguments: Sequence[str]) -> Jobs:
    """Read `[JOB=1:N] LOG COMMAND...`."""
    match = JOB_RANGE.fullmatch(arguments[0]) if arguments else None
    if len(arguments) < (3 if match else 2):
        raise InputError("expected [JOB=1:N] LOG COMMAND...; see --help")
    log, *words = arguments[1:] if match else arguments
    command = " ".join(map(_quote_as_kaldi, words))
    if not match:
        if re.fullmatch(r"\w+=[^/]*", log):
            raise InputError(f"{log} is not a range of jobs such as JOB=1:4")
        return Jobs("", range(1, 2), log, command)
    name, first, last = match[1], int(match[2]), int(match[3] or match[2])
    if not 1 <= first <= last < first + MAX_JOBS:
        raise InputError(f"{match[0]}: expected a rising range from 1 up, of at most {MAX_JOBS} jobs")
    if first < last and name not in log:
        raise InputError(f"the jobs would share the log {log}; put {name} in its name")
    return Jobs(name, range(first, last + 1), log, command)


def _quote_as_kaldi(word: str) -> str:
    """Recipes depend on run.pl's rules: `\\|` makes a pipe, and `'{print \\$2}'` loses its backslash."""
    if re.fullmatch(r"\S+\n?", word, re.ASCII):
        return word
    if '"' not in word:
        return f'"{word}"'
    return shlex.quote(word) if word.count("'") % 2 else f"'{word}'"  # a lone ' is a syntax error there


def run_locally(jobs: Jobs, num_threads: int, max_running: int | None) -> bool:
    """Run as many at once as there are cores. After a failure no more start. True if all succeed."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = max_running or max(1, cores // num_threads)
    waiting, running, failed = list(reversed(jobs.numbers)), set[int](), False
    try:
        while running or (waiting and not failed):
            if waiting and not failed and len(running) < limit:
                command = ["bash", "-c", jobs.script(str(waiting.pop()), num_threads)]
                running.add(os.posix_spawnp("bash", command, os.environ, setsigdef=_IGNORED_BY_PYTHON))
            else:
                process, status = os.wait()
                failed |= process in running and status != 0
                running.discard(process)
    except BaseException:
        stop_descendants(os.getpid())
        raise
    return not failed


def run_on_slurm(
    jobs: Jobs, num_threads: int, max_running: int | None, sbatch_options: Sequence[str]
) -> bool:
    """Submit one array and wait for it, cancelling it if we are interrupted. True if all succeed."""
    script = "#!/usr/bin/env bash\n" + jobs.script("$SLURM_ARRAY_TASK_ID", num_threads)
    log = jobs.log(jobs.numbers[0])
    messages = log.absolute().with_name(log.name + ".slurm")  # a time limit, say
    messages.write_bytes(b"")
    # sbatch takes % in a file name as a pattern, and has no way to spell a backslash.
    output = os.devnull if "\\" in str(messages) else str(messages).replace("%", "%%")
    command = [
        *("sbatch", "--wait", "--parsable", f"--output={output}", "--open-mode=append"),
        f"--cpus-per-task={num_threads}",
        f"--array={jobs.numbers[0]}-{jobs.numbers[-1]}" + (f"%{max_running}" if max_running else ""),
        f"--job-name={log.name.partition('.')[0]}",
        *sbatch_options,
    ]
    try:
        # sbatch can report success for tasks that were cancelled before they started.
        return _submit_and_wait(command, script) == 0 and not jobs.failed_logs()
    finally:
        sys.stderr.write(messages.read_text(errors="replace"))
        messages.unlink()


def _submit_and_wait(command: Sequence[str], script: str) -> int:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sbatch:
        assert sbatch.stdin is not None
        assert sbatch.stdout is not None
        sbatch.stdin.write(os.fsencode(script))
        sbatch.stdin.close()
        receipt, status = b"", None
        try:
            if not (receipt := sbatch.stdout.readline()):
                raise InputError("sbatch did not accept the jobs")
            status = sbatch.wait()
            return status
        finally:
            if status is None or status < 0:  # we or sbatch were stopped, and the array lives on
                _cancel(receipt or sbatch.stdout.readline())
                sbatch.terminate()


def _cancel(receipt: bytes) -> None:
    """sbatch prints `ID` or `ID;cluster`. On the default cluster, that ID may be another job's."""
    array, _, cluster = receipt.decode().strip().partition(";")
    if array:
        subprocess.run(["scancel", *([f"--clusters={cluster}"] if cluster else []), array])
