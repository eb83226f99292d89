"""Cepstra from audio, and the tracker's view of them, on batches. Tests hold both to the run time's."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.frontend.filter_bank import analysis_window, mel_filters
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.prior.level import LOUD_FRACTION
from gsplit_enhance.spectral.grid import RATE
from gsplit_enhance.tracker.tracker import QUIET_SHARE, SMOOTHED_FRAMES


class Cepstra(nn.Module):
    """(..., samples) at 16 kHz to (..., frames, D) orthonormal cepstra, by Kaldi's steps without dither."""

    window: Tensor
    filters: Tensor
    dct: Tensor

    def __init__(self, options: MfccOptions) -> None:
        super().__init__()
        self._options = options
        constants = {
            "window": analysis_window(options),
            "filters": mel_filters(options).T.repeat(2, axis=0),  # for real and imaginary parts in turn
            "dct": CepstralSpace(options).dct,
        }
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32))

    def forward(self, audio: Tensor) -> Tensor:
        options = self._options
        if (ratio := options.sample_frequency / RATE) != 1:
            audio = ratio * torch.fft.irfft(torch.fft.rfft(audio), round(ratio * audio.shape[-1]))
        frames = audio.unfold(-1, options.frame_samples, options.shift_samples)
        frames = frames - frames.mean(dim=-1, keepdim=True)
        earlier = torch.cat([frames[..., :1], frames[..., :-1]], dim=-1)
        frames = frames.sub(earlier, alpha=options.preemphasis_coefficient) * self.window
        parts = torch.view_as_real(torch.fft.rfft(frames, options.fft_size)).flatten(-2)
        return torch.log(parts.square() @ self.filters + 1e-12) @ self.dct.T


class Views(NamedTuple):
    """`tracker.View` for a batch: (batch, frames, inputs), and twice (batch, 1, D)."""

    inputs: Tensor
    floor: Tensor
    level: Tensor


def levels(cepstra: Tensor) -> Tensor:
    """(batch, 1, D) with the `prior.level.loudness` in place of C0, and zeros."""
    loudest = cepstra[..., :1].topk(max(1, cepstra.shape[1] // LOUD_FRACTION), dim=1).values
    return functional.pad(loudest.mean(dim=1, keepdim=True), (0, cepstra.shape[2] - 1))


def views(noisy: Tensor, dct: Tensor) -> Views:
    c0 = functional.pad(noisy[:, None, :, 0], (SMOOTHED_FRAMES // 2,) * 2, mode="replicate")
    order = functional.avg_pool1d(c0, SMOOTHED_FRAMES, 1).mT.argsort(dim=1, stable=True)
    ranked, count = noisy.take_along_dim(order, dim=1), max(1, int(QUIET_SHARE * noisy.shape[1]))
    floor, top = (frames.mean(dim=1, keepdim=True) for frames in (ranked[:, :count], ranked[:, -count:]))
    level = levels(noisy)
    parts = [(part - level).expand_as(noisy) for part in (noisy, floor, top)]
    return Views(torch.cat([*parts, ((noisy - floor) @ dct).relu().sqrt()], dim=2), floor, level)
