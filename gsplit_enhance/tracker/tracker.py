"""What the network is shown, and what its outputs mean. Everything is in orthonormal cepstra."""

from typing import NamedTuple

import numpy as np

from gsplit_enhance.prior.level import loudness
from gsplit_enhance.simd.products import column_means
from gsplit_enhance.tracker.network import Network

_LOG_VARIANCE_RANGE = (-9.0, 7.0)
_QUIET_SHARE = 0.3
_SMOOTHED_FRAMES = 5
_SMOOTHING = np.full(_SMOOTHED_FRAMES, 1 / _SMOOTHED_FRAMES, np.float32)


class Track(NamedTuple):
    """The network's five outputs, each (T, D). Noisy = channel + mix(prior's speech, noise − channel)."""

    speech: np.ndarray
    speech_variances: np.ndarray
    noise: np.ndarray
    noise_variances: np.ndarray
    channel: np.ndarray


class View(NamedTuple):
    """The network's `inputs`, and the plain guesses that its outputs correct: (D,) `floor` and `level`."""

    inputs: np.ndarray
    floor: np.ndarray
    level: np.ndarray


def count_inputs(dim: int, channels: int) -> int:
    return 3 * dim + channels


def view(noisy: np.ndarray, dct: np.ndarray) -> View:
    """Each frame, the quiet and loud frames' means, and the frame's height above the quiet ones per channel.

    All count from the utterance's own level, so a change of gain changes none of them.
    """
    frames, dim = noisy.shape
    c0 = noisy[:, 0]
    smoothed = np.convolve(np.concatenate([c0[:1], c0[:1], c0, c0[-1:], c0[-1:]]), _SMOOTHING, "valid")
    order, count = smoothed.argsort(kind="stable"), max(1, int(_QUIET_SHARE * frames))
    floor, top = column_means(noisy[order[:count]]), column_means(noisy[order[-count:]])
    level = np.zeros(dim, np.float32)
    level[0] = loudness(c0)
    inputs = np.empty((frames, count_inputs(*dct.shape)), np.float32)
    inputs[:, :dim] = noisy - level
    inputs[:, dim : 2 * dim] = floor - level
    inputs[:, 2 * dim : 3 * dim] = top - level
    inputs[:, 3 * dim :] = np.sqrt(np.maximum((noisy - floor) @ dct, 0))
    return View(inputs, floor, level)


def output_groups(output: np.ndarray, dim: int) -> list[np.ndarray]:
    """Views of the network's output, in the order of `Track`."""
    return [output[..., group * dim : (group + 1) * dim] for group in range(len(Track._fields))]


def track(network: Network, noisy: np.ndarray, dct: np.ndarray) -> Track:
    seen = view(noisy, dct)
    speech, speech_spread, noise, noise_spread, channel = output_groups(network(seen.inputs), noisy.shape[1])
    return Track(
        noisy + speech,
        np.exp(speech_spread.clip(*_LOG_VARIANCE_RANGE)),
        seen.floor + noise,
        np.exp(noise_spread.clip(*_LOG_VARIANCE_RANGE)),
        seen.level + column_means(channel),
    )
