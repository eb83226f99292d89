"""Time the commands and functions beside their peers, and print a table. Linux only."""

import importlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import click

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(1, str(ROOT))
import gsplit_enhance.cli  # noqa: E402, F401  (limits BLAS to one thread, before NumPy loads)

# isort: split
from commands import KALDI_UNIT, PRESETS, Row, command_rows, training_command  # noqa: E402
from functions import FunctionRow, function_rows  # noqa: E402
from timing import CORES, Cost, fastest, run_command, run_function  # noqa: E402
from workloads import HIRES, ONE, STANDARD, TENTH, WHOLE, Unavailable, Workload  # noqa: E402

COLUMNS = ("job", "input", "size", "CPU s", "units", "MB", "cold s", "peer", "peer s", "speed-up")
UNIT_SECONDS = 7.0  # every figure depends on the unit, so it is measured more often
DOCUMENTED_ROWS = {
    ("compute-mfcc", ONE),
    ("compute-mfcc", WHOLE),
    ("append-deltas", WHOLE),
    ("gmm-compute-likes-uncertain", TENTH),
    *((f"enhance-features, {preset}", WHOLE) for preset in PRESETS),
}


class Benchmark:
    def __init__(
        self, workload: Callable[[str, str], Workload], models: dict[tuple[str, str], Path], full: bool
    ) -> None:
        self._workload, self._models, self._full = workload, models, full
        unit = KALDI_UNIT.format_map(workload(WHOLE, STANDARD))
        self._measured = {(unit, 1): fastest(partial(run_command, unit), UNIT_SECONDS)}
        self.unit = self._measured[unit, 1].cpu

    def command(self, row: Row) -> list[str]:
        first_run = run_command(self._filled(row.command, row, ONE)) if "train" not in row.name else None
        ours = self._measure(self._filled(row.command, row, row.size), row.cores)
        peer = None
        if row.peer:
            run_command(self._filled(row.peer, row, ONE))
            peer = self._measure(self._filled(row.peer, row, row.size), 1)
        cold = first_run if first_run and first_run.compiled else None
        return self._cells(row, ours, peer, cold, by_wall_clock=row.cores > 1)

    def function(self, row: FunctionRow) -> list[str]:
        model = [self._model(row.preset, row.shape)] if row.preset else []
        ours, peer = row.build(self._workload(row.size, row.shape), *model)
        ours()
        cost = fastest(partial(run_function, ours))
        if peer is None:
            return self._cells(row, cost, None)
        try:
            for module in row.peer_modules:
                importlib.import_module(module)
        except ModuleNotFoundError:
            return self._cells(row._replace(peer_name=f"{row.peer_name}: not installed"), cost, None)
        return self._cells(row, cost, fastest(partial(run_function, peer)))

    def slowest_help(self, row: Row) -> list[str]:
        names = sorted(path.name for path in (ROOT / "bin").iterdir() if path.is_file())
        cost, name = max((fastest(partial(run_command, f"{name} --help"), 0.5), name) for name in names)
        return self._cells(row._replace(name=f"{name} --help, the slowest of {len(names)}"), cost, None)

    def _measure(self, command: str, cores: int) -> Cost:
        if (command, cores) not in self._measured:
            cost = fastest(partial(run_command, command, cores))
            self._measured[command, cores] = run_command(command, cores) if cost.compiled else cost
        return self._measured[command, cores]

    def _filled(self, template: str, row: Row, size: str) -> str:
        if row.preset:
            model = shlex.quote(str(self._model(row.preset, row.shape)))
            template = template.replace("MODEL", model.replace("{", "{{").replace("}", "}}"))
        return template.format_map(self._workload(size, row.shape))

    def _model(self, preset: str, shape: str) -> Path:
        if (preset, shape) not in self._models:
            if preset != "paper" and not self._full:
                raise Unavailable(f"needs --{'hires-' * (shape == HIRES)}model={preset}=FILE, or --full")
            path = Path(f"{preset}-{shape}.mdl")
            data = self._workload(TENTH if shape == HIRES else WHOLE, shape)
            run_command(f"{training_command(preset).format_map(data)} {path}")
            self._models[preset, shape] = path
        return self._models[preset, shape]

    def _cells(
        self,
        row: Row | FunctionRow,
        ours: Cost,
        peer: Cost | None,
        cold: Cost | None = None,
        by_wall_clock: bool = False,
    ) -> list[str]:
        size = "training set" if row.name.startswith("train-slds,") and row.size == WHOLE else row.size
        cells = [row.name, size, row.shape, _figure(ours.cpu), _figure(ours.cpu / self.unit)]
        cells += [_figure(ours.megabytes), _figure(cold.cpu if cold else None), row.peer_name]
        if peer is None:
            return [*cells, "", ""]
        speed_up = f"{peer.wall / ours.wall:.2f} (wall)" if by_wall_clock else _figure(peer.cpu / ours.cpu)
        return [*cells, _figure(peer.cpu), speed_up]


def _figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}" if value >= 0.1 else f"{value:.2g}"


def _print_row(cells: list[str] | tuple[str, ...]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def _models(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, Path]:
    pairs = [value.partition("=")[::2] for value in values]
    if not all(preset in PRESETS and Path(path).is_file() for preset, path in pairs):
        raise click.BadParameter(
            f"expected PRESET=FILE, with an existing file and one of {', '.join(PRESETS)}"
        )
    return {preset: Path(path).resolve() for preset, path in pairs}


EXISTING = click.Path(exists=True, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("corpus", type=EXISTING)
@click.option("--model", multiple=True, callback=_models, metavar="PRESET=FILE", help="From train-slds.")
@click.option("--hires-model", multiple=True, callback=_models, metavar="PRESET=FILE", help="For 40×40.")
@click.option("--acoustic-model", type=EXISTING, help="A Kaldi final.mdl for CMN and deltas of the corpus.")
@click.option("--peers", type=EXISTING, help="A directory that holds pyest and kaldi-native-fbank.")
@click.option("--rows", default="", metavar="REGEX", help='Only rows whose "job | input | size" matches.')
@click.option("--short", is_flag=True, help="Only the rows of docs/speed.md.")
@click.option("--full", is_flag=True, help="Add the slow rows, and train every model that is not given.")
def main(
    corpus: Path,
    model: dict[str, Path],
    hires_model: dict[str, Path],
    acoustic_model: Path | None,
    peers: Path | None,
    rows: str,
    short: bool,
    full: bool,
) -> None:
    models = {(preset, STANDARD): path for preset, path in model.items()}
    models |= {(preset, HIRES): path for preset, path in hires_model.items()}
    sys.path += [str(peers)] if peers else []
    os.sched_setaffinity(0, CORES[:1])
    failures = 0
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        # An empty kernel cache makes each first run a cold one. Bytecode is kept, as in an installed package.
        os.environ.pop("NUMBA_CACHE_DIR", None)
        os.environ.update(XDG_CACHE_HOME=scratch, PYTHONPYCACHEPREFIX=scratch, PYTHONDONTWRITEBYTECODE="")
        os.environ["PATH"] = os.pathsep.join(
            [str(ROOT / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
        )
        benchmark = Benchmark(partial(Workload, corpus, acoustic_model), models, full)
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        print(f"{''.join(processor[:1])}; one unit is {benchmark.unit:.3f} s.\n")
        _print_row(COLUMNS)
        _print_row(["---"] * len(COLUMNS))
        jobs: list[tuple[Callable, Row | FunctionRow]] = [
            *((benchmark.command, row) for row in command_rows() if full or not row.slow),
            (benchmark.slowest_help, Row("--help", "", "", "")),
            *((benchmark.function, row) for row in function_rows()),
        ]
        for measure, row in jobs:
            label = f"{row.name} | {row.size} | {row.shape}"
            is_documented = (row.name, row.size) in DOCUMENTED_ROWS and row.shape == STANDARD
            try:
                if re.search(rows, label) and (is_documented or not short):
                    _print_row(measure(row))
            except Unavailable as reason:
                click.echo(f"Skipped {label}: {reason}", err=True)
            except subprocess.CalledProcessError as error:
                click.echo(f"FAILED {label}: {error.cmd}\n{error.stderr[-1000:]}", err=True)
                failures += 1
    sys.exit(failures > 0)


main()
