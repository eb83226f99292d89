"""Write statistics in Kaldi's binary accumulator format, for gmm-sum-accs and gmm-est."""

import struct
from typing import IO

import numpy as np

from gsplit_enhance.acoustic.mixtures import Mixtures, Statistics
from gsplit_enhance.errors import InputError

# A 16-bit unsigned integer, whose size byte is negative: weights, means, variances and transitions.
_ALL_PARAMETERS = struct.pack("<bH", -2, 0xF)


def encode_accumulators(
    stream: IO[bytes], mixtures: Mixtures, statistics: Statistics, transition_counts: np.ndarray
) -> None:
    arrays = statistics.counts, statistics.sums, statistics.squares
    if not all((np.abs(array) <= np.finfo(np.float32).max).all() for array in arrays):
        raise InputError("the statistics overflow: the features or posteriors are far from the model's scale")
    stream.write(b"\0BDV " + _integer(len(transition_counts)) + transition_counts.astype("<f8").tobytes())
    stream.write(b"<NUMPDFS> " + _integer(mixtures.num_pdfs))
    for pdf in range(mixtures.num_pdfs):
        counts, sums, squares = (array[mixtures.rows(pdf)] for array in arrays)
        stream.write(
            b"<GMMACCS> <VECSIZE> %b<NUMCOMPONENTS> %b<FLAGS> %b"
            % (_integer(mixtures.dim), _integer(len(counts)), _ALL_PARAMETERS)
        )
        stream.write(
            b"<OCCUPANCY> FV %b<MEANACCS> FM %b<DIAGVARACCS> FM %b</GMMACCS> "
            % (_floats(counts), _floats(sums), _floats(squares))
        )
    stream.write(b"<total_like> " + struct.pack("<bd", 8, statistics.log_likelihood))
    stream.write(b"<total_frames> " + struct.pack("<bd", 8, statistics.weight))


def _integer(value: int) -> bytes:
    return struct.pack("<bi", 4, value)


def _floats(array: np.ndarray) -> bytes:
    return b"".join(map(_integer, array.shape)) + array.astype("<f4").tobytes()
