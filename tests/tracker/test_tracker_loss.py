"""The tracker's hand-derived gradient against PyTorch's automatic differentiation."""

import importlib.util

import numpy as np
from resources import require

from gsplit_enhance.tracker.loss import Batch, Loss

DIM, LENGTHS = 3, [2, 11, 27]


def plain_losses(output, batch, precisions):
    """Half the sum of the terms in `Loss`, and the speech error among them."""
    import torch

    speech, noise, trend, channel = (torch.tensor(part).double() for part in batch[1:5])
    speech_scale = speech.std(dim=0, correction=0) + 0.01
    noise_scale = (trend.std(dim=0, correction=0) + 0.01).sqrt()
    channel_scale = (channel.std(dim=0, correction=0) + 0.1).sqrt()
    means, spreads, noise_means, noise_spreads, channels = output[:, : 5 * DIM].split(DIM, dim=1)

    raw = means * speech_scale - speech
    error = torch.cat([rows - rows.mean(dim=0) for rows in raw.split(LENGTHS)])
    streams = [torch.nn.functional.pad(error, (0, 0, 4, 4))]
    for _ in range(2):
        streams.append(sum(lag * streams[-1].roll(-lag, 0) for lag in (-2, -1, 1, 2)) / 10)
    weights = torch.tensor(precisions)
    speech_error = sum((weight * rows**2).sum() for weight, rows in zip(weights, streams, strict=True))
    squares = (
        speech_error
        + 0.05 * (weights[0] * (raw - error) ** 2).sum()
        + 0.3 * ((noise_means - trend / noise_scale) ** 2).sum()
        + 0.1 * ((channels - channel / channel_scale) ** 2).sum()
    )
    pairs = (spreads, error / speech_scale), (noise_spreads, noise_means - noise / noise_scale)
    surprise = sum((spread + miss.detach() ** 2 / spread.exp()).sum() for spread, miss in pairs)
    return squares / 2 + 0.1 * surprise, speech_error


def test_the_slope_is_the_derivative_of_the_loss():
    require(importlib.util.find_spec("torch"), "PyTorch is not installed")
    import torch

    rng, frames = np.random.default_rng(0), sum(LENGTHS)
    parts = (rng.normal(0, size, (frames, DIM)).astype(np.float32) for size in (1, 3, 1.5, 2, 0.5))
    batch, precisions = Batch(*parts, np.cumsum([0, *LENGTHS])), rng.uniform(0.5, 20, (3, DIM))
    output = rng.normal(0, 0.3, (frames, 16)).astype(np.float32)
    slope, error = Loss(batch, precisions).slope(output, batch)

    variable = torch.tensor(output, dtype=torch.float64, requires_grad=True)
    total, speech_error = plain_losses(variable, batch, precisions)
    np.testing.assert_allclose(slope, torch.autograd.grad(total, variable)[0], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(error, speech_error.item() / (frames * precisions.size), rtol=1e-4)
