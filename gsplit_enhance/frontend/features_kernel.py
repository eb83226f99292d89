"""The feature kernel: 16 consecutive frames side by side, so every scalar step is one vector instruction.

No lane's result depends on the others, so features are the same however a recording is cut into calls.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gsplit_enhance.frontend.fft_kernel import power_spectrum
from gsplit_enhance.frontend.tables import Tables
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.compile import inline, kernel, subroutine
from gsplit_enhance.simd.lanes import Vector, load, log, maximum, splat, sqrt, vector
from gsplit_enhance.simd.tiles import Tile, column, column_at

_HALF = LANES // 2
_BYTE_SUM_MEAN = np.float32(4 * 127.5)
_BYTE_SUM_DEVIATION = np.float32(np.sqrt(4 * (256**2 - 1) / 12))


@intrinsic
def _interleave(_: Any, a: Any, b: Any) -> Any:
    """a₀ b₀ a₁ b₁ … a₁₅ b₁₅ as two vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        order = [lane + source for lane in range(LANES) for source in (0, LANES)]
        masks = (ir.VectorType(ir.IntType(32), LANES)(part) for part in (order[:LANES], order[LANES:]))
        halves = [builder.shuffle_vector(*values, mask) for mask in masks]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(vector, 2)(vector, vector), generate


@inline
def _shuffle(source: Tile, target: Tile, start: int) -> None:
    """A perfect shuffle of 16 vectors. Four of them transpose the 16×16 block."""
    for i in range(_HALF):
        target[start + 2 * i], target[start + 2 * i + 1] = _interleave(source[i], source[i + _HALF])


@subroutine
def _gather_frames(frame: Tile, samples: np.ndarray, first: int, last: int, shift: int, length: int) -> None:
    """Lane j gets frame min(first + j, last). Reads and writes up to 15 samples past a frame's end."""
    rows, shuffled = column(LANES), column(LANES)
    for start in range(0, length, LANES):
        for lane in range(LANES):
            rows[lane] = load(samples, min(first + lane, last) * shift + start)
        _shuffle(rows, shuffled, 0)
        _shuffle(shuffled, rows, 0)
        _shuffle(rows, shuffled, 0)
        _shuffle(shuffled, frame, start)


@subroutine
def _add_dither(values: np.ndarray, count: int, counter: int, deviation: float) -> None:
    """Add white, nearly Gaussian noise: the sum of the four bytes of a hashed counter."""
    u32 = np.uint32
    scale = np.float32(deviation) / _BYTE_SUM_DEVIATION
    for i in range(count):
        bits = u32(counter + i)
        bits = u32(u32(bits ^ (bits >> u32(16))) * u32(0x85EBCA6B))  # MurmurHash3's finaliser
        bits = u32(u32(bits ^ (bits >> u32(13))) * u32(0xC2B2AE35))
        bits = u32(bits ^ (bits >> u32(16)))
        pairs = u32((bits & u32(0xFF00FF)) + ((bits >> u32(8)) & u32(0xFF00FF)))
        byte_sum = np.int32((pairs & u32(0xFFFF)) + (pairs >> u32(16)))
        values[i] += (np.float32(byte_sum) - _BYTE_SUM_MEAN) * scale


@inline
def _mean(frame: Tile, length: int) -> Vector:
    total = splat(0.0)
    for i in range(0, length - 3, 4):  # summed in fours, so that additions need not wait for each other
        total += (frame[i] + frame[i + 1]) + (frame[i + 2] + frame[i + 3])
    for i in range(length - length % 4, length):
        total += frame[i]
    return total / length


@inline
def _apply_window(frame: Tile, mean: Vector, preemphasis: float, window: np.ndarray) -> Vector:
    """Remove the mean, pre-emphasise and window in place. Returns the energy before pre-emphasis."""
    energy = splat(0.0)
    previous = frame[0] - mean
    for i in range(len(window)):
        centred = frame[i] - mean
        energy += centred * centred
        frame[i] = (centred - preemphasis * previous) * window[i]
        previous = centred
    return energy


@subroutine
def _apply_runs(
    values: Tile, sums: Tile, starts: np.ndarray, lengths: np.ndarray, weights: np.ndarray
) -> None:
    """Multiply by a matrix of which each row is one run of weights."""
    first_weight = 0
    for row in range(len(starts)):
        total, start = splat(0.0), starts[row]
        for i in range(lengths[row]):
            total += values[start + i] * weights[np.uint64(first_weight + i)]
        sums[row] = total
        first_weight += lengths[row]


@kernel()
def features(feats: np.ndarray, samples: np.ndarray, counter: int, work: np.ndarray, tables: Tables) -> None:
    """Fill the rows of `feats` from frames that start at samples[0]. `samples` ends in 15 spare values.

    `counter` is the dither's position in its sequence. `work` has room for `tables.work_vectors` vectors.
    """
    length, fft_size = len(tables.window), 2 * len(tables.places)
    num_frames, dim = feats.shape
    channels = len(tables.floors)
    frame = column_at(work, 0, 1)
    power = column_at(work, max(fft_size + LANES, channels), 1)

    for first in range(0, num_frames, LANES):
        _gather_frames(frame, samples, first, num_frames - 1, tables.shift, length)
        if tables.dither:
            _add_dither(work, length * LANES, counter + first * length, tables.dither)
        mean = _mean(frame, length) if tables.remove_dc_offset else splat(0.0)
        raw_energy = _apply_window(frame, mean, tables.preemphasis, tables.window)
        for i in range(length, fft_size):
            frame[i] = 0.0
        power_spectrum(frame, power, tables.radices, tables.places, tables.roots)
        power[fft_size // 2 + 1] = raw_energy

        _apply_runs(power, frame, tables.filter_starts, tables.filter_lengths, tables.filter_weights)
        if not tables.filters_take_power:
            energy = frame[channels - 1]
            for i in range(fft_size // 2 + 1):
                power[i] = sqrt(power[i])
            _apply_runs(power, frame, tables.filter_starts, tables.filter_lengths, tables.filter_weights)
            frame[channels - 1] = energy
        for channel in range(tables.first_logged_channel, channels):
            frame[channel] = log(maximum(frame[channel], tables.floors[channel]))
        _apply_runs(frame, power, tables.feature_starts, tables.feature_lengths, tables.feature_weights)
        results = np.uint64(max(fft_size + LANES, channels) * LANES)
        for lane in range(min(LANES, num_frames - first)):
            for i in range(dim):
                feats[np.uint64(first + lane), i] = work[results + np.uint64(i * LANES + lane)]
