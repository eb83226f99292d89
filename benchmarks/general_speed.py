"""The spectral models' CPU time and memory beside GTCRN's and Kaldi's, as the table in docs/speed.md.

WAV_SCP lists 16 kHz files. Kaldi's programs must be on PATH, and GTCRN as accuracy/peers.py needs it.
With --live it prints the table in docs/live.md instead, and needs neither.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import onnxruntime
import soundfile

from gsplit_enhance import AudioEnhancer, load_model
from gsplit_enhance.spectral import stft
from gsplit_enhance.spectral.grid import BANDS, HOP, RATE

HIRES = "--use-energy=false --num-mel-bins=40 --num-ceps=40 --high-freq=-400"
ENHANCE = f"compute-mfcc {HIRES} --enhance=builtin:general --write-variances=ark:/dev/null"
JOBS = {
    "GTCRN, audio to audio": '"$python" "$benchmarks/accuracy/peers.py" gtcrn "$all" gtcrn',
    "`compute-mfcc-feats`": f'compute-mfcc-feats {HIRES} "scp:$all" ark:/dev/null',
    "`compute-mfcc`": f'compute-mfcc {HIRES} "scp:$all" ark:/dev/null',
    "`compute-fbank-feats`, 80 bins": 'compute-fbank-feats --num-mel-bins=80 "scp:$all" ark:/dev/null',
    "`compute-fbank`, 80 bins": 'compute-fbank --num-mel-bins=80 "scp:$all" ark:/dev/null',
    "`enhance-audio`": 'enhance-audio builtin:general "scp:$all" ark:/dev/null',
    "`compute-mfcc --enhance`, with variances": f'{ENHANCE} "scp:$all" ark:/dev/null',
    "the same, as one recording": f"{ENHANCE} 'scp:echo key joined.wav |' ark:/dev/null",
    "the same, on two threads": f"{ENHANCE} --num-threads=2 'scp:echo key joined.wav |' ark:/dev/null",
    "`compute-mfcc` and `enhance-features builtin:hires`": (
        f'compute-mfcc {HIRES} "scp:$all" ark:- | enhance-features builtin:hires ark:- ark:/dev/null'
    ),
    "`enhance-audio` on one utterance": 'enhance-audio builtin:general "$first" /dev/null',
}
CHUNKS, CHUNKS_A_TURN, WARM_UP_CHUNKS = 7500, 100, 100


def gtcrn_steps(graph: Path, samples: np.ndarray) -> Callable[[int], None]:
    """Its graph alone, on spectra that are ready."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    spectra = stft.analyse(np.pad(samples / np.float32(32768), HOP), HOP).view(np.float32)
    caches = {cache.name: np.zeros(cache.shape, np.float32) for cache in session.get_inputs()[1:]}

    def step(number: int) -> None:
        _, *kept = session.run(None, {"mix": spectra[number].reshape(1, -1, 1, 2), **caches})
        caches.update(zip(list(caches), kept, strict=True))

    return step


def print_live_table(model: str, graph: Path, paths: list[str]) -> None:
    """The CPU time of each 16 ms chunk. The jobs take turns, so that all meet the same load."""
    recordings = [soundfile.read(path, dtype="int16")[0] for path in paths[:: max(len(paths) // 30, 1)]]
    chunks = np.resize(np.concatenate(recordings), (WARM_UP_CHUNKS + CHUNKS, HOP))
    enhancer = AudioEnhancer(load_model(model))
    audio, features = enhancer.audio_stream(RATE), enhancer.feature_stream(BANDS)
    steps = {
        "GTCRN's streaming graph alone": gtcrn_steps(graph, chunks.ravel()),
        "`audio_stream`": lambda number: audio.push(chunks[number]),
        "`feature_stream`, 40 MFCCs with variances": lambda number: features.push(chunks[number]),
    }
    seconds = np.empty((len(steps), len(chunks)))
    for first in range(0, len(chunks), CHUNKS_A_TURN):
        for row, step in zip(seconds, steps.values(), strict=True):
            for number in range(first, first + CHUNKS_A_TURN):
                start = time.thread_time()
                step(number)
                row[number] = time.thread_time() - start
    times = 1000 * seconds[:, WARM_UP_CHUNKS:]
    click.echo("| job | mean ms | of GTCRN's | 99th percentile, ms |\n|---|---|---|---|")
    for name, row in zip(steps, times, strict=True):
        share = row.mean() / times[0].mean()
        click.echo(f"| {name} | {row.mean():.2f} | {share:.2f} | {np.quantile(row, 0.99):.2f} |")


@click.command(help=__doc__)
@click.option("--live", type=click.Path(exists=True, path_type=Path), help="GTCRN's gtcrn_simple.onnx.")
@click.option("--live-model", default="builtin:live")
@click.argument("wav_scp", type=click.Path(exists=True, path_type=Path, resolve_path=True))
def main(live: Path | None, live_model: str, wav_scp: Path) -> None:
    paths = [line.split(maxsplit=1)[1] for line in wav_scp.read_text().splitlines()]
    if live:
        print_live_table(live_model, live, paths)
        return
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
