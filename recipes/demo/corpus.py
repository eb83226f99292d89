"""Write the demo's synthetic audio."""

from pathlib import Path

import click
import soundfile

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.corpus.mixing import to_16_bits
from gsplit_enhance.corpus.synthetic import synthetic_noise, synthetic_speech

RATE = 16000


@kaldi_command("corpus")
@click.argument("work", type=click.Path(path_type=Path))
def main(work: Path) -> None:
    """Write speech.wav and noise.wav, and a list for each with paths relative to WORK."""
    sounds = {"speech": synthetic_speech(0, RATE, num_words=8), "noise": synthetic_noise("pink", 0, RATE)}
    for name, samples in sounds.items():
        with (work / f"{name}.wav").open("wb") as stream:
            soundfile.write(stream, to_16_bits(samples)[0], RATE, format="WAV")
        (work / f"{name}.scp").write_text(f"synthetic-{name} {name}.wav\n")


if __name__ == "__main__":
    main()
