"""Fitting the tracker to simulated mixtures."""

import logging
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import correlate1d

from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.tracker.loss import Batch, Loss, stream_precisions
from gsplit_enhance.tracker.network import Network
from gsplit_enhance.tracker.optimiser import Optimiser
from gsplit_enhance.tracker.simulation import Simulator
from gsplit_enhance.tracker.tracker import Track, view

logger = logging.getLogger(__name__)

_BATCH_FRAMES = 1000
_SAMPLE_FRAMES = 50_000
_PEAK_RATE = 8e-4
_WARM_UP_STEPS = 30
_DECAY_SHARE = 0.8
"""The rate falls to zero over this last share of the steps."""
_TREND_TAPS = np.hanning(17) / np.hanning(17).sum()
"""The noise mean learns the noise's trend. Its frame-to-frame flicker is left to the variance."""


def _draw_batch(simulator: Simulator, dct: np.ndarray, frames: int) -> Batch:
    rows, bounds = [], [0]
    while bounds[-1] < frames:
        mixture = simulator.draw()
        seen = view(mixture.noisy, dct)
        noise = mixture.noise - seen.floor
        trend = correlate1d(noise, _TREND_TAPS, axis=0, mode="nearest")
        channel = (mixture.channel - seen.level)[None].repeat(len(noise), axis=0)
        rows.append((seen.inputs, mixture.speech - mixture.noisy, noise, trend, channel))
        bounds.append(bounds[-1] + len(noise))
    inputs, speech, noise, trend, channel = map(np.concatenate, zip(*rows, strict=True))
    return Batch(inputs, speech, noise, trend, channel, np.array(bounds))


def train_tracker(
    space: CepstralSpace,
    utterances: Sequence[np.ndarray],
    noises: Sequence[np.ndarray],
    width: int,
    dilations: Sequence[int],
    steps: int,
    rng: np.random.Generator,
) -> Network:
    """Every step sees fresh mixtures of the clean `utterances`, which must all have a loudness of zero."""
    simulator, dct = Simulator(space, utterances, noises, rng), space.dct.astype(np.float32)
    sample = _draw_batch(simulator, dct, _SAMPLE_FRAMES)
    loss = Loss(sample, stream_precisions(utterances, rng))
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
