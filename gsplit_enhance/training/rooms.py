"""Room responses: made-up ones, and the early part of any, which counts as speech."""

import numpy as np
from scipy import fft

from gsplit_enhance.spectral.grid import RATE
from gsplit_enhance.training.colouring import colour_curves, curve_basis, hertz

ROOM_SAMPLES = 12800
_LEAD = 16
_OCTAVES = np.log2([125, 500, 2000, 8000])


def made_up_room(rng: np.random.Generator) -> np.ndarray:
    """A direct path, then reflections that thicken into noise and die away faster at high frequencies."""
    seconds = np.arange(ROOM_SAMPLES) / RATE
    density = np.clip((seconds / rng.uniform(0.01, 0.08)) ** 2, 0.02, 1)
    echoes = rng.standard_normal(ROOM_SAMPLES) * (rng.random(ROOM_SAMPLES) < density) / np.sqrt(density)
    echoes[: rng.integers(10, 120)] = 0
    curve = colour_curves(np.array([2.0]), rng.uniform(-10, 3, 1), rng)[0]
    spectrum = fft.rfft(echoes) * np.exp(curve @ curve_basis(ROOM_SAMPLES))
    reverberation_time = rng.uniform(0.15, 1.1)
    factors = rng.uniform([0.7, 0.9, 0.75, 0.4], [1.4, 1.1, 1.1, 0.9])
    octaves, tail = np.log2(hertz(ROOM_SAMPLES) + 1), np.zeros(ROOM_SAMPLES)
    for band, factor in zip(np.eye(len(_OCTAVES)), factors, strict=True):
        decay = 10 ** (-3 * seconds / (reverberation_time * factor))
        tail += fft.irfft(spectrum * np.interp(octaves, _OCTAVES, band)) * decay
    tail *= 10 ** (-rng.uniform(-8, 10) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return prepared_room(np.concatenate([np.zeros(_LEAD), tail]))


def prepared_room(response: np.ndarray) -> np.ndarray:
    """With the delay before the direct path removed, a fixed length, and unit energy."""
    arrival = np.argmax(np.abs(response) >= 0.5 * np.abs(response).max())
    kept = np.pad(response.astype(np.float32), (_LEAD, ROOM_SAMPLES))[arrival:][:ROOM_SAMPLES]
    return kept / np.linalg.norm(kept)


def early_part(room: np.ndarray) -> np.ndarray:
    """The first 10 ms whole, fading to nothing at 30 ms."""
    fade = np.clip((0.03 - np.arange(3 * RATE // 100) / RATE) / 0.02, 0, 1).astype(np.float32)
    return room[..., : len(fade)] * fade
