"""Whether a live model's memory and accuracy hold in one long stream, for the table in docs/live.md.

WAV_SCP is a part of `read`: keys are CONDITION-UTTERANCE, and one condition is `clean`. A round is its
utterances in a fixed random order, so the noise changes with each, and then a long pause. The rounds repeat.
"""

import os
from pathlib import Path

import click
import numpy as np
import soundfile

from gsplit_enhance import AudioEnhancer, compute_mfcc, load_model
from gsplit_enhance.evaluation.by_distance import Distances
from gsplit_enhance.spectral.grid import BANDS, RATE

UTTERANCES, PAUSE_SECONDS = 48, 200
PAUSES = {"digital silence": 0.0, "faint hiss": 1.0, "loud hiss": 1000.0}
"""Their root mean square."""


def read(path: str) -> np.ndarray:
    """Cut to whole frame shifts, so that its frames are the same in a stream."""
    samples = soundfile.read(path, dtype="int16")[0]
    return samples[: len(samples) // BANDS.shift_samples * BANDS.shift_samples]


@click.command(help=__doc__)
@click.option("--model", default="builtin:live")
@click.option("--rounds", default=7)
@click.argument("wav_scp", type=click.Path(exists=True, path_type=Path))
def main(model: str, rounds: int, wav_scp: Path) -> None:
    paths = dict(line.split(maxsplit=1) for line in wav_scp.read_text().splitlines())
    rng, enhancer = np.random.default_rng(0), AudioEnhancer(load_model(model))
    keys = rng.choice(sorted(paths), UTTERANCES, replace=False)
    noisy = [read(paths[key]) for key in keys]
    clean = [compute_mfcc(read(paths["clean-" + key.split("-", 1)[1]]), BANDS) for key in keys]

    def report(name: str, estimates: list[np.ndarray]) -> None:
        every, first = Distances(), Distances()
        for number, (found, wanted) in enumerate(zip(estimates, clean, strict=True)):
            for distances in (every,) if number else (every, first):
                distances.add(found[: len(wanted)] - wanted)
        megabytes = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
        click.echo(
            f"| {name} | {every.root_mean_square:.3f} | {first.root_mean_square:.3f} | {megabytes:.0f} |"
        )

    click.echo("| | distance | of the first utterance | MB in use |\n|---|---|---|---|")
    report("not enhanced", [compute_mfcc(samples, BANDS) for samples in noisy])
    report("each utterance alone", [enhancer.features(samples, BANDS).means for samples in noisy])
    stream, sent, received, after = enhancer.feature_stream(BANDS), 0, 0, ""
    for number in range(rounds):
        pause, level = list(PAUSES.items())[number % len(PAUSES)]
        starts = (sent + np.cumsum([0, *map(len, noisy)])) // BANDS.shift_samples
        seconds = (rng.normal(0, level, RATE).round().astype(np.int16) for _ in range(PAUSE_SECONDS))
        means = np.concatenate([stream.push(chunk).means for part in (noisy, seconds) for chunk in part])
        minutes = starts[[0, -1]] * BANDS.frame_shift / 60_000
        report(
            f"minutes {minutes[0]:.0f} to {minutes[1]:.0f}{after}", np.split(means, starts - received)[1:-1]
        )
        sent += sum(map(len, noisy)) + PAUSE_SECONDS * RATE
        received, after = received + len(means), f", after {pause}"


if __name__ == "__main__":
    main()
