"""Headerless audio through a live stream, written as it is read."""

import logging
from collections.abc import Iterator
from io import BufferedReader

import numpy as np

from gsplit_enhance.errors import InputError, concerning
from gsplit_enhance.kaldi.output import open_output
from gsplit_enhance.kaldi.streams import BUFFER_BYTES, open_input, refusing_to_read
from gsplit_enhance.streaming import Streaming

logger = logging.getLogger(__name__)

_SAMPLE = np.dtype("<i2")


def enhance_raw(stream: Streaming[np.ndarray], source: str, destination: str) -> None:
    if not destination.startswith("|") and destination.lower().endswith((".wav", ".flac")):
        raise InputError(f"with --raw-rate the output has no header, so {destination} would mislead")
    with (
        open_output(destination) as output,
        refusing_to_read([destination]),
        concerning(source),
        open_input(source) as raw,
    ):
        for samples in _arrivals(raw):
            output.write(stream.push(samples).astype(_SAMPLE).tobytes())
            output.flush()
        output.write(stream.finish().astype(_SAMPLE).tobytes())


def _arrivals(raw: BufferedReader) -> Iterator[np.ndarray]:
    """Whatever has come, without waiting for more. A read may end within a sample."""
    if not (pending := raw.read(4)):
        raise InputError("expected audio, found no data")
    if pending in (b"RIFF", b"fLaC", b"OggS", b"NIST"):
        raise InputError("this audio has a header, and --raw-rate takes none; give arecord or sox -t raw")
    while True:
        count = len(pending) // _SAMPLE.itemsize
        yield np.frombuffer(pending, _SAMPLE, count)
        rest, more = pending[count * _SAMPLE.itemsize :], raw.read1(BUFFER_BYTES)
        if not more:
            break
        pending = rest + more
    if rest:
        logger.warning("the input ends in half a sample, which is left out")
