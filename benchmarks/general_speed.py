"""The general model's CPU time and memory beside GTCRN's and Kaldi's, as the table in docs/speed.md.

WAV_SCP lists 16 kHz files. Kaldi's programs must be on PATH, and GTCRN as benchmarks/denoise.py needs it.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import soundfile

HIRES = "--use-energy=false --num-mel-bins=40 --num-ceps=40 --high-freq=-400"
ENHANCE = f"compute-mfcc {HIRES} --enhance=builtin:general --write-variances=ark:/dev/null"
JOBS = {
    "GTCRN, audio to audio": '"$python" "$benchmarks/denoise.py" gtcrn "$all" gtcrn',
    "`compute-mfcc-feats`": f'compute-mfcc-feats {HIRES} "scp:$all" ark:/dev/null',
    "`compute-mfcc`": f'compute-mfcc {HIRES} "scp:$all" ark:/dev/null',
    "`compute-fbank-feats`, 80 bins": 'compute-fbank-feats --num-mel-bins=80 "scp:$all" ark:/dev/null',
    "`compute-fbank`, 80 bins": 'compute-fbank --num-mel-bins=80 "scp:$all" ark:/dev/null',
    "`enhance-audio`": 'enhance-audio builtin:general "scp:$all" ark:/dev/null',
    "`compute-mfcc --enhance`, with variances": f'{ENHANCE} "scp:$all" ark:/dev/null',
    "the same, as one recording": f"{ENHANCE} 'scp:echo key joined.wav |' ark:/dev/null",
    "the same, on two threads": f"{ENHANCE} --num-threads=2 'scp:echo key joined.wav |' ark:/dev/null",
    "`enhance-audio` on one utterance": 'enhance-audio builtin:general "$first" /dev/null',
}


@click.command(help=__doc__)
@click.argument("wav_scp", type=click.Path(exists=True, path_type=Path, resolve_path=True))
def main(wav_scp: Path) -> None:
    paths = [line.split(maxsplit=1)[1] for line in wav_scp.read_text().splitlines()]
    names = {
        "python": sys.executable,
        "benchmarks": Path(__file__).resolve().parent,
        "all": wav_scp,
        "first": paths[0],
    }
    click.echo("| job | CPU s | of GTCRN's | wall s | MB |\n|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        with soundfile.SoundFile(f"{folder}/joined.wav", "w", 16000, 1) as joined:
            for path in paths:
                joined.write(soundfile.read(path, dtype="int16")[0])
        peer = None
        for name, command in JOBS.items():
            start = time.perf_counter()
            job = subprocess.Popen(
                command, shell=True, cwd=folder, env=os.environ | names, stderr=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(job.pid, 0)
            if status:
                raise click.ClickException(f"failed: {command}")
            wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
            peer = peer or cpu
            click.echo(
                f"| {name} | {cpu:.1f} | {cpu / peer:.2f} | {wall:.1f} | {usage.ru_maxrss / 1024:.0f} |"
            )


if __name__ == "__main__":
    main()
