"""The add-noise command."""

import hashlib
import io
import logging
from functools import cache

import click
import numpy as np
import soundfile

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.errors import InputError
from gsplit_enhance.kaldi.audio import Recording, read_audio
from gsplit_enhance.kaldi.audio_table import AudioReader
from gsplit_enhance.kaldi.text import to_bytes

logger = logging.getLogger(__name__)

MAX_SNR_DB = 100


def read_mono(name: str) -> tuple[np.ndarray, int]:
    """The mean of a recording's channels, and its sample rate. Silence is refused."""
    recording = read_audio(name)
    samples = np.mean([channel[:] for channel in recording.channels], axis=0)
    if not len(samples) or not np.ptp(samples):
        raise InputError(f"{name}: the recording is silent")
    return samples, recording.rate


@kaldi_command("add-noise")
@click.option("--snr", type=float, required=True, help="Active speech power over noise power, in dB.")
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="With the key, picks the stretch of noise."
)
@click.option("--segments", metavar="FILE", help="Kaldi segments file: use these parts of the recordings.")
@click.argument("noise_file")
@click.argument("wav_rspecifier")
@click.argument("wav_wspecifier")
def main(
    snr: float, seed: int, segments: str | None, noise_file: str, wav_rspecifier: str, wav_wspecifier: str
) -> None:
    """Add a noise recording to speech, and write 16-bit WAV.

    The speech level is measured while speech is active (ITU-T P.56), over the whole band. The noise is
    resampled and looped as needed. A mixture that would clip is turned down whole, with a warning.

    \b
    Examples:
      add-noise --snr=5 cafe.flac scp:clean.scp ark,scp:noisy.ark,noisy.scp
      add-noise --snr=5 cafe.flac scp:clean.scp scp:list-of-keys-and-new-wav-files
      add-noise --snr=5 cafe.flac scp:clean.scp ark:- | compute-mfcc --config=mfcc.conf ark:- ark:noisy.ark
    """
    from gsplit_enhance.corpus.mixing import add_noise, resample, to_16_bits  # imports SciPy

    if not abs(snr) <= MAX_SNR_DB:
        raise InputError(f"--snr must be between -{MAX_SNR_DB} and {MAX_SNR_DB} dB, not {snr:g}")
    noise, noise_rate = read_mono(noise_file)
    noise_at = cache(lambda rate: resample(noise, noise_rate, rate))

    def mix(key: str, speech: Recording) -> bytes:
        rng = np.random.default_rng([seed, *hashlib.sha256(to_bytes(key)).digest()])
        mixed = [add_noise(one[:], noise_at(speech.rate), snr, speech.rate, rng) for one in speech.channels]
        samples, gain_db = to_16_bits(np.stack(mixed, axis=1))
        if gain_db:
            logger.warning("key %s: turned down by %.1f dB so that it does not clip", key, -gain_db)
        soundfile.write(wav := io.BytesIO(), samples, speech.rate, format="WAV")
        return wav.getvalue()

    process_utterances(AudioReader(wav_rspecifier, segments), mix, [wav_wspecifier])
