"""The run time's transforms again, differentiable and on batches. Tests hold the two to the same values."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.frontend.filter_bank import analysis_window, emphasis_response, mel_filters
from gsplit_enhance.spectral.grid import BANDS, HOP, sine_window

DITHER_POWER = 1e-6 * (analysis_window(BANDS) ** 2).sum()
"""In each bin, 60 dB below the speech, as Kaldi's default dither is in a recording at a usual level."""


class Analysis(nn.Module):
    window: Tensor
    mel_window: Tensor
    filters: Tensor
    floor: Tensor

    def __init__(self) -> None:
        super().__init__()
        window, filters = analysis_window(BANDS), mel_filters(BANDS).T
        constants = {
            "window": sine_window(HOP),
            "mel_window": np.pad(window, (0, BANDS.fft_size - len(window))),
            "filters": filters.repeat(2, axis=0),  # for real and imaginary parts in turn
            "floor": DITHER_POWER * emphasis_response(BANDS) @ filters,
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
        return torch.log(self.squared_parts(audio) @ self.filters + self.floor)

    def squared_parts(self, audio: Tensor) -> Tensor:
        """(batch, 10 ms frames, 2 × bins) squares of the real and imaginary parts, after pre-emphasis."""
        emphasised = audio[:, 1:] - BANDS.preemphasis_coefficient * audio[:, :-1]
        frames = emphasised.unfold(1, BANDS.fft_size, BANDS.shift_samples) * self.mel_window
        return torch.view_as_real(torch.fft.rfft(frames)).flatten(2).square()


def nearest_grid_frames(count: int, device: torch.device, stride: int = 1) -> Tensor:
    """The network's frame for every `stride`th frame of `log_mel`."""
    centres = torch.arange(count, device=device) * stride * BANDS.shift_samples + BANDS.frame_samples / 2
    return torch.round(centres / HOP).long()
