"""Running commands, and keeping what they make."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import click

CHECKOUT = Path(__file__).resolve().parents[2]
Maker = Callable[[Path], object]


def run(folder: Path, template: str, *values: object, stdin: str = "") -> str:
    """Run a script in `folder` with this checkout's commands. Each {} takes a value or a list, quoted."""
    words = (value if isinstance(value, list) else [value] for value in values)
    script = template.format(*(shlex.join(map(str, value)) for value in words))
    path = os.pathsep.join([str(CHECKOUT / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path},
        input=stdin,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise click.ClickException(f"in {folder}, this failed:\n{script}\n{done.stderr[-2000:]}")
    return done.stdout


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines))


def _record(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.seconds")


def once(folder: Path, make: Maker) -> Path:
    """Have `make` fill the folder, unless it has finished doing so before. Another run waits its turn."""
    if folder.exists() and not _record(folder).exists():
        raise click.ClickException(f"{folder} was not made by the benchmark; give another WORK")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _record(folder).open("a") as record:
        fcntl.flock(record, fcntl.LOCK_EX)
        if not (os.fstat(record.fileno()).st_size and folder.exists()):
            click.echo(f"making {folder}", err=True)
            record.truncate(0)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            start = sum(os.times()[:4])
            make(folder)
            record.write(f"{sum(os.times()[:4]) - start:.2f}\n")
    return folder


def cpu_seconds(folder: Path) -> float:
    """What it took to fill the folder."""
    return float(_record(folder).read_text())


def cached(work: Path, label: str, make: Maker, *inputs: object) -> Path:
    """A folder that is made anew when the inputs change. A path among them stands for its contents."""
    return once(work / "cache" / f"{label}-{_digest(inputs)}", make)


@cache
def product_code() -> str:
    """An input of whatever the product's commands make."""
    return _digest(sorted((CHECKOUT / "gsplit_enhance").rglob("*.py")))


def _digest(inputs: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(
            hashlib.sha256(item.read_bytes() if isinstance(item, Path) else repr(item).encode()).digest()
        )
    return digest.hexdigest()[:16]
