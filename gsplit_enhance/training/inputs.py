"""What the network reads from a spectrum. None of it depends on the recording's level."""

import torch
from torch import Tensor, nn
from torch.nn import functional

ROWS = 128
CUES = 4
_FINE_ROWS, _COARSE_BINS = 96, 5
"""Below 3 kHz a row is one bin, which resolves harmonics. Above, it is five."""
_BLOCK, _FLOOR_REACH = 8, 12
_SILENCE = 1e-9


def rows_to_bins(rows: Tensor) -> Tensor:
    coarse = rows[..., _FINE_ROWS:, None].expand(-1, -1, -1, _COARSE_BINS).flatten(2)
    return torch.cat([rows[..., :_FINE_ROWS], coarse, rows[..., -1:]], dim=2)


class Cues(nn.Module):
    """(batch, frames, BINS, 2) real and imaginary parts to (batch, frames, ROWS, CUES).

    The cues are the log power; its height above the least of the surrounding 3 seconds; how well the bin's
    phase agrees with its neighbours', as around a steady harmonic; and how far its frequency is from the
    bin's centre.
    """

    def forward(self, spectrum: Tensor) -> Tensor:
        real, imaginary = spectrum[..., 0], spectrum[..., 1]
        power = real * real + imaginary * imaginary
        coarse = (
            power[..., _FINE_ROWS:-1].reshape(power.shape[0], -1, ROWS - _FINE_ROWS, _COARSE_BINS).mean(dim=3)
        )
        rows = torch.cat([power[..., :_FINE_ROWS], coarse], dim=2)
        level = rows[..., 4:].mean(dim=(1, 2), keepdim=True) + 1e-20
        rows = rows / level
        log_power = torch.log(rows + _SILENCE)
        phase = self._phase_cues(real[..., : _FINE_ROWS + 1], imaginary[..., : _FINE_ROWS + 1], level)
        height = (log_power - self._floor(rows)).clamp(min=-6)
        return torch.stack([log_power / 4 + 1, height / 3 - 0.7, *phase], dim=3)

    def _floor(self, rows: Tensor) -> Tensor:
        """The least mean log power of a block of frames nearby. Digital silence does not count."""
        frames = rows.shape[1]
        silent = (rows.mean(dim=2, keepdim=True) < _SILENCE).float()
        series = (rows + silent + _SILENCE).transpose(1, 2)
        blocks = functional.avg_pool1d(functional.pad(series, (0, _BLOCK - 1), value=1.0), _BLOCK)
        least = -functional.max_pool1d(-blocks, 2 * _FLOOR_REACH + 1, 1, _FLOOR_REACH)
        return torch.log(least).transpose(1, 2)[:, torch.arange(frames, device=rows.device) // _BLOCK]

    def _phase_cues(self, real: Tensor, imaginary: Tensor, level: Tensor) -> list[Tensor]:
        size = torch.sqrt(real * real + imaginary * imaginary + _SILENCE * level)
        cos, sin = real / size, imaginary / size
        upwards = cos[..., 1:] * cos[..., :-1] + sin[..., 1:] * sin[..., :-1]
        cos, sin = cos[..., :-1], sin[..., :-1]
        turn = sin[:, 1:] * cos[:, :-1] - cos[:, 1:] * sin[:, :-1]
        turn = turn * (
            1 - 2 * (torch.arange(_FINE_ROWS, device=real.device) % 2)
        )  # a hop turns odd bins by π
        above = ROWS - _FINE_ROWS
        return [functional.pad(upwards, (0, above)), functional.pad(turn, (0, above, 1, 0))]
