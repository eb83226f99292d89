"""The enhance-audio command."""

import struct
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command, threads_option
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.cli.raw_audio import enhance_raw
from gsplit_enhance.cli.spool import Spool
from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.frontend.signal import FULL_SCALE
from gsplit_enhance.kaldi.audio import Recording, read_audio
from gsplit_enhance.kaldi.audio_table import AudioReader
from gsplit_enhance.kaldi.output import open_output
from gsplit_enhance.kaldi.specifiers import is_table_specifier
from gsplit_enhance.kaldi.streams import refusing_to_read
from gsplit_enhance.kaldi.wav_header import WavHeader
from gsplit_enhance.spectral.grid import AUDIO_STRENGTH

if TYPE_CHECKING:
    from gsplit_enhance.spectral.signal import EnhancedSignal

_OTHER_FORMATS = (".flac", ".mp3", ".ogg", ".opus", ".sph", ".m4a")


@kaldi_command("enhance-audio")
@click.option(
    "--strength",
    default=AUDIO_STRENGTH,
    help="How much to remove, from 0 to 1. Give 1 to a recogniser that was trained on clean speech.",
)
@click.option("--segments", metavar="FILE", help="Kaldi segments file: write these parts of the recordings.")
@click.option(
    "--raw-rate",
    type=int,
    metavar="HERTZ",
    help="Read and write raw 16-bit little-endian mono at this rate, as it comes. Needs builtin:live.",
)
@threads_option(default=1)
@click.argument("model_in")
@click.argument("wav_in")
@click.argument("wav_out")
def main(
    strength: float,
    segments: str | None,
    raw_rate: int | None,
    num_threads: int,
    model_in: str,
    wav_in: str,
    wav_out: str,
) -> None:
    """Remove noise and reverberation from speech, and write 16-bit WAV of the same length, rate and channels.

    MODEL_IN is builtin:general or builtin:live, or comes from train-enhancer. WAV_IN and WAV_OUT are both
    tables, or both single recordings.

    \b
    Examples:
      enhance-audio builtin:general noisy.wav enhanced.wav
      enhance-audio builtin:general scp:wav.scp ark,scp:enhanced.ark,enhanced.scp
      utt1 sox a.mp3 -t wav - | enhance-audio builtin:general - - |       (a line of a wav.scp)
      arecord -t raw -f S16_LE -r 16000 | enhance-audio --raw-rate=16000 builtin:live - - | recogniser
    """
    from gsplit_enhance.cli.enhancing import begun_ahead, enhancing_threads, read_enhancer  # slow to import

    is_table = is_table_specifier(wav_in)
    if is_table != is_table_specifier(wav_out):
        raise InputError(
            f"{wav_in} and {wav_out} must both be tables, as in scp:wav.scp ark:out.ark, or both files"
        )
    if segments and not is_table:
        raise InputError("--segments needs a table of recordings, such as scp:wav.scp")
    if raw_rate is not None:
        if is_table:
            raise InputError("--raw-rate takes one recording, not a table; give - - for a pipeline")
        enhance_raw(read_enhancer(model_in, strength).audio_stream(raw_rate, strength), wav_in, wav_out)
        return
    if not is_table and not wav_out.startswith("|") and wav_out.lower().endswith(_OTHER_FORMATS):
        raise InputError(f"the output is WAV; for another format write to '| sox -t wav - {wav_out}'")
    enhancer = read_enhancer(model_in, strength)

    def begin(key: str, noisy: Recording) -> Sequence[EnhancedSignal]:
        return [
            enhancer.signal_for_audio(channel, noisy.rate, strength, threads) for channel in noisy.channels
        ]

    with enhancing_threads(num_threads) as threads:
        if is_table:
            prepare = partial(begun_ahead, begin=begin, threads=threads)
            process_utterances(AudioReader(wav_in, segments), _wav, [wav_out], prepare=prepare)
            return
        with open_output(wav_out) as stream, refusing_to_read([wav_out]):
            noisy = read_audio(wav_in)
            with concerning(wav_in):
                stream.writelines(_wav(wav_in, noisy, begin(wav_in, noisy)))


def _wav(key: str, noisy: Recording, channels: Sequence[EnhancedSignal]) -> Iterator[bytes]:
    """A whole WAV file. All the work is done before the first byte is returned."""
    length, frame_bytes, samples = len(channels[0]), 2 * len(channels), Spool()
    pcm = struct.pack("<HHIIHH", 1, len(channels), noisy.rate, noisy.rate * frame_bytes, frame_bytes, 16)
    header = WavHeader(b"RIFF", pcm, 0, None, 0).rebuilt(length * frame_bytes)
    limited = (channel.limited_blocks(-FULL_SCALE, FULL_SCALE - 1) for channel in channels)
    for block in zip(*limited, strict=True):
        samples.append(np.stack(block, axis=1).round().astype("<i2"))
    return chain([header], (block.tobytes() for block in samples.blocks()))
