"""The run-jobs command. Its options take a space, as those of Kaldi's launchers do."""

import signal
import sys

import click

from gsplit_enhance.errors import InputError
from gsplit_enhance.steps.jobs import parse_jobs, run_locally, run_on_slurm, start_logs


@click.command("run-jobs", context_settings={"allow_interspersed_args": False})
@click.option("--slurm", is_flag=True, help="Submit with sbatch --array --wait, instead of running here.")
@click.option("--num-threads", type=click.IntRange(min=1), default=1, help="Cores for each job (1).")
@click.option("--max-jobs-run", type=click.IntRange(min=1), help="Most jobs at once (here: one a core).")
@click.option("--mem", metavar="SIZE", help="Memory for each Slurm job, such as 2G.")
@click.option("--sbatch", metavar="OPTION", multiple=True, help="Pass OPTION to sbatch. May repeat.")
@click.argument("arguments", nargs=-1, metavar="[JOB=1:N] LOG COMMAND...")
def main(
    slurm: bool,
    num_threads: int,
    max_jobs_run: int | None,
    mem: str | None,
    sbatch: tuple[str, ...],
    arguments: tuple[str, ...],
) -> None:
    """Run numbered jobs like Kaldi's run.pl or slurm.pl, but fail if any part of a pipe fails.

    \b
    Example:
      run-jobs --slurm --mem 1G --sbatch --partition=short JOB=1:8 log/enhance.JOB.log \\
        enhance-features prior.mdl scp:feats.JOB.scp ark:enhanced.JOB.ark
    """
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # respect nohup
            signal.signal(number, signal.default_int_handler)
    try:
        jobs = parse_jobs(arguments)
        start_logs(jobs)
        if slurm:
            options = [*([f"--mem={mem}"] if mem else []), *sbatch]
            succeeded = run_on_slurm(jobs, num_threads, max_jobs_run, options)
        else:
            succeeded = run_locally(jobs, num_threads, max_jobs_run)
        if not succeeded:
            failed = [job for job in jobs if not job.succeeded()] or jobs
            shown = max(failed, key=lambda job: job.log.stat().st_size > 0)  # one that started, if any
            sys.exit(f"run-jobs: {len(failed)} of {len(jobs)} jobs did not succeed; see {shown.log}")
    except (InputError, OSError) as error:
        sys.exit(f"run-jobs: ERROR: {error}")
