"""Made-up talkers, for a site that has noise but no speech: random syllables from a source and a filter."""

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d

from gsplit_enhance.spectral.grid import RATE

_HOP, _SIZE = 80, 512
_HERTZ = fft.rfftfreq(_SIZE, 1 / RATE)
_SILENT_DB = -70
_CONSONANTS = {  # seconds; decibels of voice and of hiss; the first formant's range
    "glide": (0.06, -6, -45, (250, 450)),
    "nasal": (0.07, -8, -55, (220, 300)),
    "sibilant": (0.11, _SILENT_DB, -18, (300, 500)),
    "fricative": (0.08, _SILENT_DB, -27, (300, 500)),
    "buzz": (0.07, -17, -23, (200, 300)),
    "closure": (0.06, -45, _SILENT_DB, (200, 300)),
}


def made_up_talker(seconds: float, rng: np.random.Generator) -> np.ndarray:
    sounds = _sounds(seconds, rng)
    tracks = np.repeat(sounds[:, 1:], np.maximum(sounds[:, 0] * RATE // _HOP, 1).astype(int), axis=0)
    frames, height = len(tracks), rng.random()
    voice_db, hiss_db = gaussian_filter1d(tracks[:, :2], 1.5, axis=0).T + _wander(frames, 6, rng) * 2
    shapes = gaussian_filter1d(tracks[:, 2:], 4, axis=0) * (0.93 + 0.25 * height)
    pitch = 90 * 2.6**height * np.exp(0.14 * _wander(frames, 30, rng) + 0.012 * _wander(frames, 1, rng))
    cycles = np.cumsum(np.interp(np.arange((frames + 1) * _HOP) / _HOP, np.arange(frames), pitch)) / RATE
    fine = np.interp(np.arange(4 * len(cycles)) / 4, np.arange(len(cycles)), cycles)
    pulses = fft.irfft(fft.rfft(np.diff(np.floor(fine), prepend=0))[: len(cycles) // 2 + 1])
    breath = 1 / (1 + (rng.uniform(2500, 6000) / (_HERTZ + 1)) ** 3) + 0.03
    voice = _spectra((pulses - pulses.mean()) / pulses.std()) * (1 - breath)
    voice += _spectra(rng.normal(size=len(cycles))) * breath
    hiss = _spectra(rng.normal(size=len(cycles)))
    spectra = voice * _at_level(_vocal_tract(shapes[:, :3], rng), voice_db)
    spectra += hiss * _at_level(
        _resonance(shapes[:, 3:], 0.45 * shapes[:, 3:]) * _HERTZ / (_HERTZ + 2000), hiss_db
    )
    places = np.arange(frames)[:, None] * _HOP + np.arange(_SIZE)
    samples = np.bincount(places.ravel(), fft.irfft(spectra).ravel())
    floor = fft.irfft(
        fft.rfft(rng.normal(size=len(samples))) / np.sqrt(np.arange(len(samples) // 2 + 1) + 2000)
    )
    return samples + floor * samples.std() / floor.std() * 10 ** (rng.uniform(-50, -32) / 20)


def _sounds(seconds: float, rng: np.random.Generator) -> np.ndarray:
    """A row for each sound: seconds, decibels of voice and of hiss, three formants, and the hiss's centre."""
    rows: list[tuple[float, ...]] = []

    def add(length: float, voice_db: float, hiss_db: float, first: tuple[float, float]) -> None:
        second = rng.uniform(850, 2450 - first[1])
        formants = rng.uniform(*first), second, max(rng.normal(2500, 220), second + 350)
        levels = rng.normal([voice_db, hiss_db], 3.5)
        rows.append((length * rng.lognormal(0, 0.35), *levels, *formants, rng.uniform(2500, 6500)))

    while sum(row[0] for row in rows) < seconds:
        add(0.35, _SILENT_DB, _SILENT_DB, (400, 600))
        for _ in range(rng.integers(3, 14)):
            for kind in rng.choice(
                list(_CONSONANTS), rng.integers(1, 3), p=[0.2, 0.2, 0.13, 0.09, 0.1, 0.28]
            ):
                add(*_CONSONANTS[kind])
                if kind == "closure":  # the burst
                    add(0.03, _SILENT_DB, -22, (300, 500))
            first = rng.uniform(300, 700)
            add(0.09, -2, -55, (first, first + 50))
    return np.array(rows)


def _wander(frames: int, slowness: float, rng: np.random.Generator) -> np.ndarray:
    values = gaussian_filter1d(rng.normal(size=frames), slowness)
    return values / values.std()


def _spectra(source: np.ndarray) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(source, 2 * _HOP)[::_HOP]
    return fft.rfft(frames * np.hanning(2 * _HOP + 1)[:-1], _SIZE)


def _resonance(centre: np.ndarray, width: np.ndarray) -> np.ndarray:
    """A pair of poles, with a gain of 1 at 0 Hz."""
    radius, delay = np.exp(-np.pi * width / RATE), np.exp(-2j * np.pi * _HERTZ / RATE)
    middle = 2 * radius * np.cos(2 * np.pi * centre / RATE)
    return (1 - middle + radius**2) / (1 - middle * delay + radius**2 * delay**2)


def _vocal_tract(formants: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The moving formants, four steady ones above them, and the slope of the glottis."""
    steady = np.array([3500, 4500, 5600, 6900]) * rng.uniform(0.95, 1.1, 4)
    response = 1 / (1 + 1j * _HERTZ / rng.uniform(150, 700)) / (1 + 1j * _HERTZ / rng.uniform(2000, 8000))
    for centre in (*steady, *formants.T[:, :, None]):
        response = response * _resonance(centre, (60 + 0.05 * centre) * rng.uniform(0.8, 1.6))
    return response


def _at_level(responses: np.ndarray, decibels: np.ndarray) -> np.ndarray:
    return responses * (10 ** (decibels / 20) / np.linalg.norm(responses, axis=1))[:, None]
