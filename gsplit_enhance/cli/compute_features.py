"""The work of compute-mfcc and compute-fbank, which differ only in their options."""

import logging
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from io import BufferedReader
from itertools import chain
from typing import Any

import numpy as np

from gsplit_enhance.cli.loop import process_utterances
from gsplit_enhance.cli.spool import Spool
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.features import feature_blocks
from gsplit_enhance.frontend.filter_bank import mel_filters
from gsplit_enhance.frontend.options import FrontEnd, MfccOptions
from gsplit_enhance.frontend.resample import at_rate
from gsplit_enhance.frontend.signal import Signal
from gsplit_enhance.frontend.tables import front_end_tables
from gsplit_enhance.kaldi.audio import Recording
from gsplit_enhance.kaldi.audio_table import AudioReader
from gsplit_enhance.kaldi.matrices import RowBlocks
from gsplit_enhance.kaldi.streams import read_exactly
from gsplit_enhance.kaldi.tables import TableLookup, Value
from gsplit_enhance.kaldi.text import read_utt2spk

logger = logging.getLogger(__name__)

_ENHANCING_OPTIONS = "strength", "prior", "write_variances"
# Parameter kinds in an HTK header.
_HTK_MFCC, _HTK_FBANK, _HTK_HAS_ENERGY, _HTK_HAS_C0 = 0o6, 0o7, 0o100, 0o20000


def compute_features(
    options: FrontEnd, settings: dict[str, Any], wav_rspecifier: str, feats_wspecifier: str
) -> None:
    if not settings["enhance"] and any(settings[name] not in (None, "") for name in _ENHANCING_OPTIONS):
        raise InputError(
            "--strength, --prior and --write-variances need a model; add --enhance=builtin:general"
        )

    def extract(key: str, recording: Recording, signal: Any = None) -> tuple[Value, Value, str]:
        def blocks(audio: Signal) -> Iterator[np.ndarray]:
            return feature_blocks(
                at_rate(audio, recording.rate, options.sample_frequency), options, key, warp
            )

        features, variances, warp = Spool(), Spool(), warp_of(key)
        if signal is None:
            signal = _channel(key, recording, options, settings)
        if settings["write_variances"] or settings["prior"]:
            estimates = estimate_blocks(signal, options, key, warp)
            if settings["prior"]:
                estimates = map(
                    partial(prior.combine, check_fit=False), blocks(signal.noisy), estimates, strict=True
                )
            for estimate in estimates:
                features.append(estimate.means)
                variances.append(estimate.variances)
        else:
            for block in blocks(signal):
                features.append(block)
        matrix = RowBlocks(variances.shape, variances.blocks())
        return _formatted(features, options, settings), matrix, f"{recording.duration:.7g} "

    def begin(key: str, recording: Recording) -> Signal:
        noisy = _channel(key, recording, options, settings)
        return enhancer.signal_for_features(noisy, recording.rate, strength, threads)

    with ExitStack() as cleanup:
        warp_of, prepare = cleanup.enter_context(_warps(options, settings)), None
        if settings["enhance"]:  # plain features start quicker without these imports
            from gsplit_enhance.cli.enhancing import begun_ahead, enhancing_threads, read_enhancer, read_prior
            from gsplit_enhance.spectral.enhancer import estimate_blocks

            strength = 1.0 if settings["strength"] is None else settings["strength"]
            enhancer = read_enhancer(settings["enhance"], strength)
            if settings["prior"]:
                prior = read_prior(settings["prior"], options, strength)
            threads = cleanup.enter_context(enhancing_threads(settings["num_threads"]))
            prepare = partial(begun_ahead, begin=begin, threads=threads)
        audio = AudioReader(wav_rspecifier, settings["segments"], settings["min_duration"])
        outputs = [feats_wspecifier, settings["write_variances"], settings["write_utt2dur"]]
        process_utterances(audio, extract, outputs, prepare=prepare)


def _channel(key: str, recording: Recording, options: FrontEnd, settings: dict[str, Any]) -> Signal:
    """The chosen channel, if its rate is the front end's or may be changed to that."""
    if settings["channel"] < 0 and len(recording.channels) > 1:
        logger.warning("key %s: using channel 0 of %d; choose with --channel", key, len(recording.channels))
    signal = recording.channel(max(settings["channel"], 0))
    direction = "down" if recording.rate > options.sample_frequency else "up"
    if recording.rate != options.sample_frequency and not settings[f"allow_{direction}sample"]:
        hint = "; for the built-in models, 8 kHz audio needs builtin:8k" if recording.rate == 8000 else ""
        raise InputError(
            f"the audio is at {recording.rate} Hz but --sample-frequency is {options.sample_frequency:g}; "
            f"change that, or give --allow-{direction}sample=true{hint}"
        )
    return signal


@contextmanager
def _warps(options: FrontEnd, settings: dict[str, Any]) -> Iterator[Callable[[str], float]]:
    """Yield the VTLN warp factor of each key."""
    if settings["utt2spk"] and not settings["vtln_map"]:
        raise InputError("--utt2spk is only for use with --vtln-map")
    fixed_warp = 1.0 if settings["vtln_map"] else settings["vtln_warp"]
    front_end_tables(options, fixed_warp)  # refuses an impossible front end once, not for each utterance
    if settings["debug_mel"]:
        for number, weights in enumerate(mel_filters(options, fixed_warp)):
            listed = " ".join(f"{weight:g}" for weight in np.trim_zeros(weights))
            logger.info("bin %d, offset = %d, vec = [ %s ]", number, np.flatnonzero(weights)[0], listed)
    if not settings["vtln_map"]:
        yield lambda key: fixed_warp
        return
    speakers = read_utt2spk(settings["utt2spk"]) if settings["utt2spk"] else None

    def warp_of(key: str) -> float:
        if speakers is not None and key not in speakers:
            raise InputError(f"{settings['utt2spk']} gives it no speaker")
        return warps[speakers[key] if speakers else key]

    with TableLookup(settings["vtln_map"], _decode_number) as warps:
        yield warp_of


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


def _formatted(features: Spool, options: FrontEnd, settings: dict[str, Any]) -> Value:
    (frames, dim), blocks = features.shape, features.blocks()
    if settings["subtract_mean"]:
        mean = sum(block.sum(axis=0, dtype=np.float64) for block in features.blocks()) / frames
        blocks = (block - mean for block in blocks)
    if settings["output_format"] == "kaldi":
        return RowBlocks(features.shape, blocks)
    period = min(round(options.frame_shift * 1e4), 2**31 - 1)  # in units of 100 ns
    kind = _HTK_MFCC if isinstance(options, MfccOptions) else _HTK_FBANK
    header = struct.pack(
        ">iihH", frames, period, 4 * dim, kind | (_HTK_HAS_ENERGY if options.use_energy else _HTK_HAS_C0)
    )
    return chain([header], (block.astype(">f4").tobytes() for block in blocks))
