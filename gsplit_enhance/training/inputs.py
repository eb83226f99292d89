"""What the network reads from a spectrum. None of it depends on the recording's level."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gsplit_enhance.spectral.grid import BINS, HOP, RATE
from gsplit_enhance.training.layers import State

ROWS = 128
CUES = 4
_FINE_ROWS, _COARSE_BINS = 96, 5
"""Below 3 kHz a row is one bin, which resolves harmonics. Above, it is five."""
_BLOCK, _FLOOR_REACH = 8, 12
_SILENCE = 1e-9
_FORGETTING = 0.01
"""A frame, so the running means reach back about 1.6 s."""


def rows_to_bins(rows: Tensor) -> Tensor:
    if rows.shape[1] == 1:
        bins = torch.arange(BINS, device=rows.device)
        coarse_row = (_FINE_ROWS + (bins - _FINE_ROWS) // _COARSE_BINS).clamp(max=ROWS - 1)
        return rows.index_select(2, torch.where(bins < _FINE_ROWS, bins, coarse_row))
    coarse = rows[..., _FINE_ROWS:, None].expand(-1, -1, -1, _COARSE_BINS).flatten(2)
    return torch.cat([rows[..., :_FINE_ROWS], coarse, rows[..., -1:]], dim=2)


def cues(spectrum: Tensor) -> Tensor:
    """(batch, frames, BINS, 2) real and imaginary parts to (batch, frames, ROWS, CUES).

    The cues are the log power; its height above the least of the surrounding 3 seconds; how well the bin's
    phase agrees with its neighbours', as around a steady harmonic; and how far its frequency is from the
    bin's centre.
    """
    rows = _row_powers(spectrum)
    level = _level(rows)
    phases = _phases(spectrum, level)
    before = functional.pad(phases, (0, 0, 0, 0, 1, 0))[:, :-1]
    return torch.stack([*_power_cues(rows / level), *_phase_cues(phases, before)], dim=3)


def paired_cues(log_rows: Tensor, detail: Tensor) -> Tensor:
    """(batch, 2 × pairs, ROWS) log powers of 10 ms frames to (batch, pairs, ROWS, CUES).

    In place of the phases come the step from a pair's first frame to its second, and `BandMap.detail`.
    """
    first, second = log_rows[:, ::2], log_rows[:, 1::2]
    peak = log_rows.amax(dim=(1, 2), keepdim=True)
    rows = (first - peak).exp() + (second - peak).exp()
    step = (second - first).clamp(-8, 8) / 2
    return torch.stack([*_power_cues(rows / _level(rows)), step, detail.expand_as(step) - 0.7], dim=3)


def row_centres() -> np.ndarray:
    """In hertz."""
    coarse = _FINE_ROWS + _COARSE_BINS * np.arange(ROWS - _FINE_ROWS) + _COARSE_BINS // 2
    return np.append(np.arange(_FINE_ROWS), coarse) * RATE / (2 * HOP)


def _level(rows: Tensor) -> Tensor:
    return rows[..., 4:].mean(dim=(1, 2), keepdim=True) + 1e-20


def _power_cues(rows: Tensor) -> list[Tensor]:
    log_power = torch.log(rows + _SILENCE)
    return [log_power / 4 + 1, (log_power - _floor(rows)).clamp(min=-6) / 3 - 0.7]


def causal_cues(spectrum: Tensor, state: State) -> Tensor:
    """The same from the past alone: level and height count from running means. Digital silence is skipped."""
    rows = _row_powers(spectrum)
    power = rows[..., 4:].mean(dim=2, keepdim=True)
    heard, power = (power > 1e-15).float(), power + 1e-20
    logs = torch.log(rows + _SILENCE * power)
    sums = _decaying_sums(torch.cat([logs * heard, power, heard], dim=2), state)
    totals, count = sums.split([ROWS + 1, 1], dim=2)
    usual, level = (totals / (count + 1e-3)).split([ROWS, 1], dim=2)
    log_power, height = (logs - torch.log(level)).clamp(min=-20), ((logs - usual) * heard).clamp(-12, 18)
    phases = _phases(spectrum, power)
    return torch.stack([log_power / 4 + 1, height / 3, *_phase_cues(phases, state.delayed(phases))], dim=3)


def _decaying_sums(series: Tensor, state: State) -> Tensor:
    """sₜ = a sₜ₋₁ + xₜ, as aᵗ (s₀ + Σ a⁻ᵏ xₖ). That stays within float32 for some thousand frames."""
    before = state.recall(series, len(series), 1, series.shape[2])
    if series.shape[1] == 1:
        state.keep(sums := math.exp(-_FORGETTING) * before + series)
        return sums
    growth = torch.exp(torch.full_like(series[:1, :, :1], _FORGETTING).cumsum(dim=1))
    sums = (before + (series * growth).cumsum(dim=1)) / growth
    state.keep(sums[:, -1:])
    return sums


def _row_powers(spectrum: Tensor) -> Tensor:
    power = spectrum[..., 0].square() + spectrum[..., 1].square()
    coarse = power[..., _FINE_ROWS:-1].reshape(len(power), -1, ROWS - _FINE_ROWS, _COARSE_BINS).mean(dim=3)
    return torch.cat([power[..., :_FINE_ROWS], coarse], dim=2)


def _floor(rows: Tensor) -> Tensor:
    """The least mean log power of a block of frames nearby. Digital silence does not count."""
    frames = rows.shape[1]
    silent = (rows.mean(dim=2, keepdim=True) < _SILENCE).float()
    series = (rows + silent + _SILENCE).transpose(1, 2)
    blocks = functional.avg_pool1d(functional.pad(series, (0, _BLOCK - 1), value=1.0), _BLOCK)
    least = -functional.max_pool1d(-blocks, 2 * _FLOOR_REACH + 1, 1, _FLOOR_REACH)
    return torch.log(least).transpose(1, 2)[:, torch.arange(frames, device=rows.device) // _BLOCK]


def _phases(spectrum: Tensor, level: Tensor) -> Tensor:
    """(batch, frames, 2, bins) cosines and sines of the fine rows and one more."""
    parts = spectrum[:, :, : _FINE_ROWS + 1].transpose(2, 3)
    return parts / torch.sqrt(parts.square().sum(dim=2) + _SILENCE * level).unsqueeze(2)


def _phase_cues(phases: Tensor, before: Tensor) -> list[Tensor]:
    upwards = (phases[..., 1:] * phases[..., :-1]).sum(dim=2)
    turn = (phases[:, :, 1] * before[:, :, 0] - phases[:, :, 0] * before[:, :, 1])[..., :-1]
    signs = 1 - 2 * (torch.arange(_FINE_ROWS, device=phases.device) % 2)  # a hop turns odd bins by π
    return [functional.pad(cue, (0, ROWS - _FINE_ROWS)) for cue in (upwards, turn * signs)]
