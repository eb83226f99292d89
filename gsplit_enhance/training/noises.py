"""Made-up noises, which add to the variety of the recorded ones. Each is later coloured at random."""

import numpy as np
from scipy import fft

from gsplit_enhance.spectral.grid import RATE


def wander(length: int, per_second: float, rng: np.random.Generator) -> np.ndarray:
    """A line through standard normal values, so many a second."""
    knots = rng.standard_normal(2 + int(per_second * length / RATE))
    return np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots).astype(np.float32)


def hiss(length: int, rng: np.random.Generator) -> np.ndarray:
    """Fans, traffic, wind and water: steady or swelling."""
    noise = rng.standard_normal(length, dtype=np.float32)
    if rng.random() < 0.5:
        noise *= np.exp(rng.uniform(0.1, 0.8) * wander(length, np.exp(rng.uniform(-1, 2.5)), rng))
    return noise


def drone(length: int, rng: np.random.Generator) -> np.ndarray:
    """Hum, engines, horns and notes: a few periodic waves, which may drift in pitch, or come and go."""
    total, size = np.zeros(length, np.float32), 2048
    for _ in range(rng.integers(1, 4)):
        pitch = np.exp(rng.uniform(np.log(30), np.log(2500)))
        count = int(min(RATE / 2.2 / pitch, rng.integers(1, 80)))
        harmonics = np.exp(rng.normal(0, 1, count) + 2j * np.pi * rng.random(count))
        wave = fft.irfft(np.append(0, harmonics / np.arange(1, count + 1) ** rng.random()), size)
        drift = rng.choice([0, 0.003, 0.03]) * wander(length, rng.uniform(0.3, 3), rng)
        places = np.cumsum((1 + drift) * (pitch * size / RATE), dtype=np.float64).astype(np.int64) % size
        swell = np.exp(rng.choice([0, 0.5, 2]) * wander(length, rng.uniform(0.5, 5), rng).clip(max=0.5))
        total += (wave / wave.std()).astype(np.float32)[places] * swell
    return total


def knocks(length: int, rng: np.random.Generator) -> np.ndarray:
    """Drops, steps, crockery and rattles: a decaying sound struck at random or in rhythm."""
    seconds = np.arange(RATE // 4, dtype=np.float32) / RATE
    sound = rng.standard_normal(len(seconds), dtype=np.float32) * np.exp(
        -seconds / np.exp(rng.uniform(-7, -3))
    )
    for pitch in rng.uniform(200, 7500, rng.integers(0, 5)):
        sound += np.sin(2 * np.pi * pitch * seconds) * np.exp(-seconds / np.exp(rng.uniform(-5.5, -2.5))) / 2
    count = 1 + int(np.exp(rng.uniform(-0.5, 5)) * length / RATE)
    if rng.random() < 0.3:
        places = (np.arange(count) + rng.random() + rng.normal(0, 0.05, count)) / count
    else:
        places = rng.random(count)
    strikes = np.zeros(length, np.float32)
    strikes[(places * length).astype(int) % length] = np.exp(rng.normal(0, 0.8, count))
    return fft.irfft(fft.rfft(strikes) * fft.rfft(sound.astype(np.float32), length), length)
