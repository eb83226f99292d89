"""The compute-mfcc command."""

import logging
import struct
from contextlib import ExitStack
from io import BufferedReader
from typing import Any

import click
import numpy as np

from gsplit_enhance.cli.command import kaldi_command
from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.cli.mfcc_options import front_end_of, mfcc_options
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.filter_bank import mel_filters
from gsplit_enhance.frontend.mfcc_tables import mfcc_tables
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.resample import Resampled
from gsplit_enhance.frontend.signal import Signal
from gsplit_enhance.kaldi.audio import Recording
from gsplit_enhance.kaldi.audio_table import AudioReader
from gsplit_enhance.kaldi.streams import read_exactly
from gsplit_enhance.kaldi.tables import TableLookup
from gsplit_enhance.kaldi.text import read_utt2spk

logger = logging.getLogger(__name__)

# Parameter kinds in an HTK header.
_HTK_MFCC, _HTK_HAS_ENERGY, _HTK_HAS_C0 = 0o6, 0o100, 0o20000


@kaldi_command("compute-mfcc")
@mfcc_options
@click.argument("wav_rspecifier")
@click.argument("feats_wspecifier")
def main(wav_rspecifier: str, feats_wspecifier: str, **settings: Any) -> None:
    """Compute MFCC features from WAV, FLAC or SPHERE audio, in place of Kaldi's compute-mfcc-feats.

    \b
    Examples:
      compute-mfcc --config=conf/mfcc.conf scp:wav.scp ark,scp:feats.ark,feats.scp
      compute-mfcc --config=conf/mfcc.conf --segments=segments scp:wav.scp ark:- |
        enhance-features prior.mdl ark:- ark:enhanced.ark
    """
    from gsplit_enhance.frontend.mfcc import compute_mfcc  # loads LLVM, which --help does not need

    options = front_end_of(settings)
    if settings["utt2spk"] and not settings["vtln_map"]:
        raise InputError("--utt2spk is only for use with --vtln-map")
    fixed_warp = 1.0 if settings["vtln_map"] else settings["vtln_warp"]
    mfcc_tables(options, fixed_warp)  # refuses an impossible front end once, not for each utterance
    if settings["debug_mel"]:
        for number, weights in enumerate(mel_filters(options, fixed_warp)):
            listed = " ".join(f"{weight:g}" for weight in np.trim_zeros(weights))
            logger.info("bin %d, offset = %d, vec = [ %s ]", number, np.flatnonzero(weights)[0], listed)
    speakers = read_utt2spk(settings["utt2spk"]) if settings["utt2spk"] else None

    def extract(key: str, recording: Recording) -> tuple[np.ndarray | bytes, str]:
        if speakers is not None and key not in speakers:
            raise InputError(f"{settings['utt2spk']} gives it no speaker")
        warp = warps[speakers[key] if speakers else key] if warps else fixed_warp
        feats = compute_mfcc(_waveform(key, recording, options, settings), options, key, warp)
        if settings["subtract_mean"]:
            feats -= feats.mean(axis=0, dtype=np.float64)
        matrix = _htk_matrix(feats, options) if settings["output_format"] == "htk" else feats
        return matrix, f"{recording.duration:.7g} "

    with ExitStack() as cleanup:
        warps = settings["vtln_map"] and cleanup.enter_context(
            TableLookup(settings["vtln_map"], _decode_number)
        )
        audio = AudioReader(wav_rspecifier, settings["segments"], settings["min_duration"])
        process_utterances(audio, extract, [feats_wspecifier, settings["write_utt2dur"]])


def _waveform(key: str, recording: Recording, options: MfccOptions, settings: dict[str, Any]) -> Signal:
    """The chosen channel, at the front end's sample rate."""
    if settings["channel"] < 0 and len(recording.channels) > 1:
        logger.warning("key %s: using channel 0 of %d; choose with --channel", key, len(recording.channels))
    signal = recording.channel(max(settings["channel"], 0))
    if recording.rate == options.sample_frequency:
        return signal
    direction = "down" if recording.rate > options.sample_frequency else "up"
    if not settings[f"allow_{direction}sample"]:
        raise InputError(
            f"the audio is at {recording.rate} Hz but --sample-frequency is {options.sample_frequency:g}; "
            f"change that, or give --allow-{direction}sample=true"
        )
    return Resampled(signal, recording.rate, int(options.sample_frequency))


def _decode_number(stream: BufferedReader) -> float:
    """An entry of a Kaldi table of floats, text or binary."""
    if stream.peek(1)[:1] == b"\0":
        size = 8 if read_exactly(stream, 3) == b"\0B\x08" else 4
        return float(np.frombuffer(read_exactly(stream, size), f"<f{size}")[0])
    line = stream.readline(1024)
    try:
        return float(line)
    except ValueError:
        raise InputError(f"expected a warp factor, found {line[:40]!r}") from None


def _htk_matrix(feats: np.ndarray, options: MfccOptions) -> bytes:
    period = min(round(options.frame_shift * 1e4), 2**31 - 1)  # in units of 100 ns
    kind = _HTK_MFCC | (_HTK_HAS_ENERGY if options.use_energy else _HTK_HAS_C0)
    return struct.pack(">iihH", len(feats), period, feats[0].nbytes, kind) + feats.astype(">f4").tobytes()
