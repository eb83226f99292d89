"""What the tracker is trained to minimise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d

from gsplit_enhance.frontend.deltas import delta_weights
from gsplit_enhance.prior.start import cluster
from gsplit_enhance.simd.memory import aligned_zeros
from gsplit_enhance.tracker.network import Network
from gsplit_enhance.tracker.tracker import Track, output_groups

# Weights of the other losses, beside the speech error.
_NOISE_WEIGHT = 0.3
_CHANNEL_WEIGHT = 0.1
_VARIANCE_WEIGHT = 0.1
_SPEECH_MEAN_WEIGHT = 0.05

_STREAM_TAPS = [np.trim_zeros(taps) for taps in delta_weights()]
_SQUARED_TAPS = [np.correlate(taps, taps, "full") for taps in _STREAM_TAPS]


class Batch(NamedTuple):
    """Mixtures laid end to end between `bounds`. The targets count from the plain guesses in `View`."""

    inputs: np.ndarray
    speech: np.ndarray
    noise: np.ndarray
    noise_trend: np.ndarray
    channel: np.ndarray
    bounds: np.ndarray


def stream_precisions(utterances: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """(3, D) one over the variance of statics, deltas and accelerations within clusters of similar frames.

    A recogniser's Gaussians weigh errors in about this way.
    """

    def streams(cepstra: np.ndarray) -> np.ndarray:
        centred = cepstra - cepstra.mean(axis=0)
        return np.hstack([correlate1d(centred, taps, axis=0, mode="nearest") for taps in _STREAM_TAPS])

    frames = np.concatenate([streams(utterances[i][:400]) for i in rng.permutation(len(utterances))[:200]])
    clusters = cluster(frames / (frames.std(axis=0) + 1e-3), min(128, len(frames) // 30 + 1), rng)
    scatter = np.sum([len(rows) * frames[rows].var(axis=0) for rows in clusters if len(rows)], axis=0)
    return (1 / (scatter / len(frames) + 1e-4)).reshape(len(_STREAM_TAPS), -1).astype(np.float32)


def _centred(rows: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    lengths = np.diff(bounds)
    means = np.add.reduceat(rows, bounds[:-1]) / lengths[:, None].astype(np.float32)
    return rows - means.repeat(lengths, axis=0)


def _variance_slope(log_variance: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Of log v + e²/v, with a cap that keeps an outlier from throwing the network."""
    return _VARIANCE_WEIGHT * (1 - np.minimum(error**2 * np.exp(-log_variance.clip(-12, 8)), 30))


class Loss:
    """Squared errors for the three means, and Gaussian log-likelihoods for the two variances.

    The speech error is what a recogniser sees: mean-normalised, with deltas. During training the network
    works in inputs and outputs standardised on a `sample`, and `absorb` then folds that into its weights.
    """

    def __init__(self, sample: Batch, precisions: np.ndarray) -> None:
        self._precisions = precisions
        self._centre, self._gain = sample.inputs.mean(axis=0), 1 / (sample.inputs.std(axis=0) + 1e-2)
        self._speech_scale = sample.speech.std(axis=0) + 1e-2
        self._noise_scale = np.sqrt(sample.noise_trend.std(axis=0) + 1e-2)
        self._channel_scale = np.sqrt(sample.channel.std(axis=0) + 1e-1)

    def standardised(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs - self._centre) * self._gain

    def slope(self, output: np.ndarray, batch: Batch) -> tuple[np.ndarray, float]:
        """The derivative with respect to the output, and the mean speech error."""
        slope, dim = aligned_zeros(*output.shape), len(self._speech_scale)
        given, slopes = Track(*output_groups(output, dim)), Track(*output_groups(slope, dim))

        raw_error = given.speech * self._speech_scale - batch.speech
        error = _centred(raw_error, batch.bounds)
        pull = self._precisions[0] * error
        for precision, taps in zip(self._precisions[1:], _SQUARED_TAPS[1:], strict=True):
            pull += precision * correlate1d(error, taps, axis=0, mode="constant")
        mean_pull = _SPEECH_MEAN_WEIGHT * self._precisions[0] * (raw_error - error)
        slopes.speech[:] = (_centred(pull, batch.bounds) + mean_pull) * self._speech_scale
        slopes.speech_variances[:] = _variance_slope(given.speech_variances, error / self._speech_scale)

        noise_error = given.noise - batch.noise / self._noise_scale
        slopes.noise[:] = _NOISE_WEIGHT * (given.noise - batch.noise_trend / self._noise_scale)
        slopes.noise_variances[:] = _variance_slope(given.noise_variances, noise_error)
        slopes.channel[:] = _CHANNEL_WEIGHT * (given.channel - batch.channel / self._channel_scale)
        return slope, float(np.vdot(error, pull)) / (len(error) * self._precisions.size)

    def absorb(self, network: Network) -> None:
        network.first[:-1] *= self._gain[:, None]
        network.first[-1] -= self._centre @ network.first[:-1]
        last = Track(*output_groups(network.last, len(self._speech_scale)))
        last.speech[:] *= self._speech_scale
        last.speech_variances[-1] += 2 * np.log(self._speech_scale)
        last.noise[:] *= self._noise_scale
        last.noise_variances[-1] += 2 * np.log(self._noise_scale)
        last.channel[:] *= self._channel_scale
