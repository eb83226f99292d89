"""Write the demo's synthetic audio."""

from pathlib import Path

import click
import numpy as np
import soundfile

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.corpus.mixing import to_16_bits
from gsplit_enhance.corpus.synthetic import synthetic_noise, synthetic_speech

RATE = 8000
SEEDS = {"clean": range(20), "train": range(100, 220)}


@kaldi_command("corpus")
@click.argument("work", type=click.Path(path_type=Path))
def main(work: Path) -> None:
    """Write noise.wav, and train.scp and clean.scp with paths relative to WORK."""

    def save(name: str, samples: np.ndarray) -> None:
        with (work / name).open("wb") as stream:
            soundfile.write(stream, to_16_bits(samples)[0], RATE, format="WAV")

    (work / "wav").mkdir(exist_ok=True)
    save("noise.wav", synthetic_noise("pink", 0, RATE))
    for part, seeds in SEEDS.items():
        keys = {f"synthetic-{seed:03}": seed for seed in seeds}
        for key, seed in keys.items():
            save(f"wav/{key}.wav", synthetic_speech(seed, RATE))
        (work / f"{part}.scp").write_text("".join(f"{key} wav/{key}.wav\n" for key in keys))


if __name__ == "__main__":
    main()
