"""Fitting the tracker to simulated mixtures."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import correlate1d, gaussian_filter1d

from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.prior.start import cluster
from gsplit_enhance.simd.memory import aligned_zeros
from gsplit_enhance.tracker.network import Network
from gsplit_enhance.tracker.optimiser import Optimiser
from gsplit_enhance.tracker.simulation import Simulator
from gsplit_enhance.tracker.tracker import Track, output_groups, view

logger = logging.getLogger(__name__)

_BATCH_FRAMES = 1000
_PEAK_RATE = 7e-4
_WARM_UP_STEPS = 30
_DECAY_SHARE = 0.8
"""The rate falls to zero over this last share of the steps."""
_NOISE_WEIGHT, _CHANNEL_WEIGHT, _VARIANCE_WEIGHT, _SPEECH_MEAN_WEIGHT = 0.3, 0.1, 0.1, 0.05
"""Of the other losses, beside the speech error."""
_NOISE_TREND_FRAMES = 3.0

_DELTA = np.array([0, 0, -2, -1, 0, 1, 2, 0, 0]) / 10
_ACCELERATION = np.convolve(_DELTA, _DELTA, "same")
_STREAMS = (np.ones(1), _DELTA, _ACCELERATION)


class _Batch(NamedTuple):
    """Mixtures laid end to end. The targets count from the plain guesses in `View`."""

    inputs: np.ndarray
    speech: np.ndarray
    noise: np.ndarray
    noise_trend: np.ndarray
    channel: np.ndarray
    bounds: np.ndarray


def _draw_batch(simulator: Simulator, dct: np.ndarray, frames: int) -> _Batch:
    rows, bounds = [], [0]
    while bounds[-1] < frames:
        mixture = simulator.draw()
        seen = view(mixture.noisy, dct)
        noise = mixture.noise - seen.floor
        channel = np.broadcast_to(mixture.channel - seen.level, noise.shape)
        trend = gaussian_filter1d(noise, _NOISE_TREND_FRAMES, axis=0, mode="nearest")
        rows.append((seen.inputs, mixture.speech - mixture.noisy, noise, trend, channel))
        bounds.append(bounds[-1] + len(noise))
    inputs, speech, noise, trend, channel = (np.concatenate(part) for part in zip(*rows, strict=True))
    return _Batch(inputs, speech, noise, trend, channel, np.array(bounds))


def _stream_precisions(utterances: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """(3, D) one over the variance of statics, deltas and accelerations within clusters of similar frames.

    A recogniser's Gaussians weigh errors in about this way.
    """
    chosen = [utterances[i][:400] for i in rng.permutation(len(utterances))[:200]]
    frames = np.concatenate(
        [
            np.hstack([correlate1d(x - x.mean(axis=0), taps, 0, mode="nearest") for taps in _STREAMS])
            for x in chosen
        ]
    )
    clusters = cluster(frames / (frames.std(axis=0) + 1e-3), min(128, len(frames) // 30 + 1), rng)
    within = sum(len(members) * frames[members].var(axis=0) for members in clusters if len(members)) / len(
        frames
    )
    return (1 / (within + 1e-4)).reshape(len(_STREAMS), -1).astype(np.float32)


class _Loss:
    """Squared errors for the three means, and Gaussian log-likelihoods for the two variances.

    The speech error is what a recogniser sees: mean-normalised, with deltas. The network works in
    standardised inputs and outputs, which `absorb` folds into its weights.
    """

    def __init__(self, sample: _Batch, precisions: np.ndarray) -> None:
        self._precisions = precisions
        self._centre, self._gain = sample.inputs.mean(axis=0), 1 / (sample.inputs.std(axis=0) + 1e-2)
        self._speech_scale = sample.speech.std(axis=0) + 1e-2
        self._noise_scale = np.sqrt(sample.noise_trend.std(axis=0) + 1e-2)
        self._channel_scale = np.sqrt(sample.channel.std(axis=0) + 1e-1)

    def standardised(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs - self._centre) * self._gain

    def slope(self, output: np.ndarray, batch: _Batch) -> tuple[np.ndarray, float]:
        """The derivative with respect to the output, and the speech error."""
        dim, lengths = len(self._speech_scale), np.diff(batch.bounds)
        slope = aligned_zeros(*output.shape)
        given, slopes = (Track(*output_groups(array, dim)) for array in (output, slope))

        def centred(rows: np.ndarray) -> np.ndarray:
            means = np.add.reduceat(rows, batch.bounds[:-1]) / lengths[:, None].astype(np.float32)
            return rows - np.repeat(means, lengths, axis=0)

        def variance_slope(log_variance: np.ndarray, error: np.ndarray) -> np.ndarray:
            return 1 - np.minimum(error**2 * np.exp(-log_variance.clip(-12, 8)), 30)

        raw_error = given.speech * self._speech_scale - batch.speech
        error = centred(raw_error)
        streams = [correlate1d(error, taps, 0, mode="constant") for taps in _STREAMS]
        distance = (
            sum(stream**2 @ precision for stream, precision in zip(streams, self._precisions, strict=True))
            / self._precisions.size
        )
        pull = sum(
            correlate1d(stream * precision, taps[::-1], 0, mode="constant")
            for stream, precision, taps in zip(streams, self._precisions, _STREAMS, strict=True)
        )
        slopes.speech[:] = (
            centred(pull) + _SPEECH_MEAN_WEIGHT * self._precisions[0] * (raw_error - error)
        ) * self._speech_scale
        slopes.speech_variances[:] = _VARIANCE_WEIGHT * variance_slope(
            given.speech_variances, error / self._speech_scale
        )
        slopes.noise[:] = _NOISE_WEIGHT * (given.noise - batch.noise_trend / self._noise_scale)
        slopes.noise_variances[:] = _VARIANCE_WEIGHT * variance_slope(
            given.noise_variances, given.noise - batch.noise / self._noise_scale
        )
        slopes.channel[:] = _CHANNEL_WEIGHT * (given.channel - batch.channel / self._channel_scale)
        return slope, float(distance.mean())

    def absorb(self, network: Network) -> None:
        network.first[:-1] *= self._gain[:, None]
        network.first[-1] -= self._centre @ network.first[:-1]
        last = Track(*output_groups(network.last, len(self._speech_scale)))
        last.speech[:] *= self._speech_scale
        last.speech_variances[-1] += 2 * np.log(self._speech_scale)
        last.noise[:] *= self._noise_scale
        last.noise_variances[-1] += 2 * np.log(self._noise_scale)
        last.channel[:] *= self._channel_scale


def train_tracker(
    space: CepstralSpace,
    utterances: Sequence[np.ndarray],
    width: int,
    dilations: Sequence[int],
    steps: int,
    rng: np.random.Generator,
) -> Network:
    """Every step sees fresh mixtures of the clean `utterances`, which must all be equally loud."""
    simulator, dct = Simulator(space, utterances, rng), space.dct.astype(np.float32)
    sample = _draw_batch(simulator, dct, 40 * _BATCH_FRAMES)
    loss = _Loss(sample, _stream_precisions(utterances, rng))
    network = Network.untrained(sample.inputs.shape[1], width, len(Track._fields) * len(dct), dilations, rng)
    optimiser, errors = Optimiser(network), []
    for step in range(1, steps + 1):
        batch = _draw_batch(simulator, dct, _BATCH_FRAMES)
        trace = network.trace(loss.standardised(batch.inputs), batch.bounds)
        slope, error = loss.slope(trace.output, batch)
        rate = _PEAK_RATE * min(step / _WARM_UP_STEPS, 1, (1 - (step - 1) / steps) / _DECAY_SHARE)
        optimiser.step(network.gradient(trace, batch.bounds, slope), rate)
        errors.append(error)
        if step % max(1, steps // 10) == 0:
            logger.info("Tracker step %d of %d: speech error %.4f", step, steps, np.mean(errors))
            errors.clear()
    loss.absorb(network)
    return network
