"""Word error rates on the `read` corpus, and CPU time, as rows of the tables in docs/results.md.

DATA is the corpus's dev or test folder. `read-judge` must be on PATH, with its `judges` folder beside it.
A FRONT_END is `none`, a model such as builtin:general, or a folder that benchmarks/denoise.py wrote.
"""

import re
import resource
import shutil
from pathlib import Path

import click
from accuracy.judge import run

COLUMNS = ("15dB", "10dB", "5dB", "0dB", "mean", "room", "clean")
JUDGES = ("tdnn", "gmm", "gmm-variances", "whisper")


def timed(template: str, *values: object) -> float:
    """CPU seconds."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(template, *values)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def whisper(data: Path, audio: Path, model: str | None, options: list[str], work: Path) -> tuple[str, float]:
    listed, seconds = audio / "wav.scp", 0.0
    if model:
        keys = [line.split()[0] for line in listed.read_text().splitlines()]
        (listed := work / "wav.scp").write_text("".join(f"{key} {work / key}.wav\n" for key in keys))
        seconds = timed(
            "enhance-audio " + "{} " * len(options) + "{} scp:{}/wav.scp scp:{}",
            *options,
            model,
            audio,
            listed,
        )
    return run("read-judge whisper {} {}", data, listed), seconds


def kaldi(
    judge: str, data: Path, audio: Path, model: str | None, options: list[str], work: Path
) -> tuple[str, float]:
    judges = Path(shutil.which("read-judge") or "").resolve().parent / "judges"
    options = [f"--config={judges}/{'mfcc_hires' if judge == 'tdnn' else 'mfcc'}.conf", *options]
    if model:
        options += [f"--enhance={model}", f"--write-variances=ark:{work}/v0.ark"]
    seconds = timed(
        "compute-mfcc " + "{} " * len(options) + "scp:{}/wav.scp ark:{}/f0.ark", *options, audio, work
    )
    if judge != "gmm-variances":
        return run("read-judge {} {} ark:{}/f0.ark", judge, data, work), seconds
    report = run(
        "cd {0} && apply-cmn --variances=ark:v0.ark --write-variances=ark:v1.ark ark:f0.ark ark:f1.ark && "
        "append-deltas --variances=ark:v1.ark --write-variances=ark:v2.ark ark:f1.ark ark:f2.ark && "
        "gmm-compute-likes-uncertain {1}/gmm.mdl ark:f2.ark ark:v2.ark ark:- | "
        "read-judge gmm {2} ark:- --loglikes",
        *(work, judges, data),
    )
    return report, seconds


@click.command(help=__doc__)
@click.option(
    "--judge", "judges", type=click.Choice(JUDGES), multiple=True, default=JUDGES, show_default=True
)
@click.option("--strength", type=float, help="In place of each command's default.")
@click.argument("data", type=click.Path(exists=True, path_type=Path, resolve_path=True))
@click.argument("work", type=click.Path(path_type=Path, resolve_path=True))
@click.argument("front_ends", nargs=-1, required=True)
def main(judges: list[str], strength: float | None, data: Path, work: Path, front_ends: list[str]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    click.echo(f"| judge | front end | {' | '.join(COLUMNS)} | CPU s |\n{'|---' * (len(COLUMNS) + 3)}|")
    for judge in judges:
        for name in front_ends:
            audio = Path(name) if Path(name).is_dir() else data
            model = name if audio is data and name != "none" else None
            if judge == "gmm-variances" and not model:
                continue
            job = (
                data,
                audio,
                model,
                [f"--strength={strength}"] if model and strength is not None else [],
                work,
            )
            report, seconds = whisper(*job) if judge == "whisper" else kaldi(judge, *job)
            rates = dict(re.findall(r"(\w+) (\d+\.\d+)", report))
            click.echo(
                f"| {judge} | {name} | {' | '.join(rates.get(c, '') for c in COLUMNS)} | {seconds:.1f} |"
            )


if __name__ == "__main__":
    main()
