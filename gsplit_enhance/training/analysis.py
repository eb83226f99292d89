"""The run time's transforms again, differentiable and on batches. Tests hold the two to the same values."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.frontend.filter_bank import analysis_window, mel_filters
from gsplit_enhance.spectral.grid import BANDS, HOP, sine_window

_DITHER = 1e-3
"""Relative to the speech: about what Kaldi's default dither is to a recording at a usual level."""


class Analysis(nn.Module):
    window: Tensor
    mel_window: Tensor
    filters: Tensor
    floor: Tensor

    def __init__(self) -> None:
        super().__init__()
        window, filters = analysis_window(BANDS), mel_filters(BANDS).T
        emphasis = np.abs(np.fft.rfft([1, -BANDS.preemphasis_coefficient], BANDS.fft_size)) ** 2
        constants = {
            "window": sine_window(HOP),
            "mel_window": np.pad(window, (0, BANDS.fft_size - len(window))),
            "filters": filters.repeat(2, axis=0),  # for real and imaginary parts in turn
            "floor": _DITHER**2 * (window**2).sum() * emphasis @ filters,
        }
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32))

    def spectrum(self, audio: Tensor) -> Tensor:
        """(batch, samples) to (batch, frames, BINS), complex."""
        return torch.fft.rfft(functional.pad(audio, (HOP, HOP)).unfold(1, 2 * HOP, HOP) * self.window)

    def audio(self, spectrum: Tensor) -> Tensor:
        first, second = (torch.fft.irfft(spectrum) * self.window).chunk(2, dim=-1)
        return (second[:, :-1] + first[:, 1:]).flatten(1)

    def log_mel(self, audio: Tensor) -> Tensor:
        """(batch, samples) to (batch, 10 ms frames, bands), close to Kaldi's filter banks."""
        emphasised = audio[:, 1:] - BANDS.preemphasis_coefficient * audio[:, :-1]
        frames = emphasised.unfold(1, BANDS.fft_size, BANDS.shift_samples) * self.mel_window
        parts = torch.view_as_real(torch.fft.rfft(frames)).flatten(2)
        return torch.log(parts.square() @ self.filters + self.floor)


def nearest_grid_frames(count: int, device: torch.device, stride: int = 1) -> Tensor:
    """The network's frame for every `stride`th frame of `log_mel`."""
    centres = torch.arange(count, device=device) * stride * BANDS.shift_samples + BANDS.frame_samples / 2
    return torch.round(centres / HOP).long()
