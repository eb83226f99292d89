"""The run-jobs command. Its options take a space, as those of Kaldi's launchers do."""

import signal
import sys
from typing import NoReturn

import click

from gsplit_enhance.errors import InputError
from gsplit_enhance.steps.jobs import JOB_RANGE, parse_jobs, run_locally, run_on_slurm
from gsplit_enhance.steps.stopping import STOP_SIGNALS, ignore_stop_signals

_VALUE_COUNTS = {"--slurm": 0, "--help": 0, "-V": 0, "-pe": 2}  # any other option takes one


class _Launcher(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """As for run.pl, options may follow the range of jobs, and may be meant for another launcher."""
        known = {name for option in self.get_params(ctx) for name in option.opts}
        options: list[str] = []
        job_range: list[str] = []
        foreign = ctx.meta["foreign_options"] = []
        while args and args[0] != "--":
            if args[0].startswith("-"):
                name, equals, _ = args[0].partition("=")
                length = 1 if equals else 1 + _VALUE_COUNTS.get(name, 1)
                (options if name in known else foreign).extend(args[:length])
                args = args[length:]
            elif not job_range and JOB_RANGE.fullmatch(args[0]):
                job_range, args = args[:1], args[1:]
            else:
                break
        rest = [*job_range, *(args[1:] if args[:1] == ["--"] else args)]
        return super().parse_args(ctx, [*options, "--", *rest] if rest else options)


@click.command("run-jobs", cls=_Launcher)
@click.option("--slurm", is_flag=True, help="Submit with sbatch --array --wait, instead of running here.")
@click.option("--num-threads", type=click.IntRange(min=1), default=1, help="Cores for each job (1).")
@click.option(
    "--max-jobs-run",
    "-tc",
    type=click.IntRange(min=1),
    multiple=True,
    help="Most jobs at once (here: one a core). Of several, the least counts.",
)
@click.option("--mem", metavar="SIZE", help="Memory for each Slurm job, such as 2G.")
@click.option("--time", metavar="LIMIT", help="Time limit for each Slurm job, such as 1:30:00.")
@click.option("--gpu", type=click.IntRange(min=0), default=0, help="GPUs for each Slurm job (0).")
@click.option("--sbatch", metavar="OPTION", multiple=True, help="Pass OPTION to sbatch. May repeat.")
@click.argument("arguments", nargs=-1, metavar="[JOB=1:N] LOG COMMAND...")
def main(
    slurm: bool,
    num_threads: int,
    max_jobs_run: tuple[int, ...],
    mem: str | None,
    time: str | None,
    gpu: int,
    sbatch: tuple[str, ...],
    arguments: tuple[str, ...],
) -> None:
    """Run numbered jobs like Kaldi's run.pl or slurm.pl, but fail if any part of a pipe fails.

    \b
    Example:
      run-jobs --slurm --mem 1G --sbatch --partition=short JOB=1:8 log/enhance.JOB.log \\
        enhance-features prior.mdl scp:feats.JOB.scp ark:enhanced.JOB.ark
    """
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # respect nohup
            signal.signal(number, _stop)
    try:
        if foreign := " ".join(click.get_current_context().meta["foreign_options"]):
            if slurm:
                raise InputError(f"unknown options: {foreign}; give sbatch's own as --sbatch OPTION")
            click.echo(f"run-jobs: ignoring the options {foreign}", err=True)
        jobs, max_running = parse_jobs(arguments), min(max_jobs_run, default=None)
        jobs.start_logs()
        if slurm:
            resources = {"--mem=": mem, "--time=": time, "--gres=gpu:": gpu}
            options = [f"{option}{value}" for option, value in resources.items() if value]
            succeeded = run_on_slurm(jobs, num_threads, max_running, [*options, *sbatch])
        else:
            succeeded = run_locally(jobs, num_threads, max_running)
        if not succeeded:
            logs = jobs.failed_logs() or list(map(jobs.log, jobs.numbers))
            shown = max(logs, key=lambda log: log.stat().st_size > 0)  # one that started, if any
            sys.exit(f"run-jobs: {len(logs)} of {len(jobs.numbers)} jobs did not succeed; see {shown}")
    except (InputError, OSError) as error:
        sys.exit(f"run-jobs: ERROR: {error}")


def _stop(number: int, _frame: object) -> NoReturn:
    ignore_stop_signals()
    sys.exit(f"run-jobs: stopped by {signal.Signals(number).name}")
