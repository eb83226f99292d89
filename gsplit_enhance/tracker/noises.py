"""Made-up noises, as expected mel powers over time. No recording of noise goes into them."""

from collections.abc import Callable

import numpy as np

NOISE_FRAMES = 1024
_BABBLE_SHARE, _BURST_SHARE, _SWELL_SHARE, _TONE_SHARE = 0.35, 0.35, 0.35, 0.25
_COLOUR_ORDERS = np.arange(1, 13)


class NoiseMaker:
    """Draws noises for one front end.

    Args:
        white: (M,) mel powers of white noise.
        band: (M,) weights that turn mel powers into a level.
        talker: returns some other speaker's (frames, M) log mel powers.
    """

    def __init__(
        self, white: np.ndarray, band: np.ndarray, talker: Callable[[], np.ndarray], rng: np.random.Generator
    ) -> None:
        self._white, self._band, self._talker, self._rng = white, band, talker, rng
        self._positions = (np.arange(len(white)) + 0.5) / len(white)
        self._ripples = np.cos(np.pi * np.outer(_COLOUR_ORDERS, self._positions)) / _COLOUR_ORDERS[:, None]

    def noise(self) -> np.ndarray:
        """(NOISE_FRAMES, M): a drifting floor, perhaps with babble, bursts and swells on top."""
        rng = self._rng
        power = self._at_level(self._drift() * self._spectrum(), 1.0)
        if rng.random() < _BABBLE_SHARE:
            power += self._at_level(self._babble(), self.log_uniform(0.5, 30))
        if rng.random() < _BURST_SHARE:
            power += self._at_level(self._bursts() * self._spectrum(), self.log_uniform(0.03, 1.5))
        if rng.random() < _SWELL_SHARE:
            power += self._at_level(self._swells() * self._spectrum(), self.log_uniform(0.2, 5))
        return power.astype(np.float32)

    def colour(self, depth: float, count: int = 1) -> np.ndarray:
        """(count, M) random smooth log spectra."""
        return self._rng.normal(0, depth, (count, len(self._ripples))) @ self._ripples

    def log_uniform(self, low: float, high: float) -> float:
        return float(low * (high / low) ** self._rng.random())

    def _at_level(self, power: np.ndarray, level: float) -> np.ndarray:
        return power * (level / (power @ self._band).mean())

    def _spectrum(self) -> np.ndarray:
        """From rumble to white noise. Most real noises are about flat after pre-emphasis, as speech is."""
        rng = self._rng
        rumble = rng.normal(0, 1.5) * np.exp(-self._positions * rng.uniform(5, 20))
        return self._white ** rng.triangular(-0.6, 0.1, 1.1) * np.exp(rumble + self.colour(0.7))

    def _wander(self, period: float, count: int = 1) -> np.ndarray:
        """(frames, count) curves of unit variance that change over about `period` frames."""
        response = 1 / (1 + (np.fft.rfftfreq(NOISE_FRAMES)[:, None] * period) ** 2)
        curves = _filtered(self._rng.normal(size=(NOISE_FRAMES, count)), response)
        return (curves - curves.mean(axis=0)) / curves.std(axis=0)

    def _flicker(self, period: float, depth: float, count: int) -> np.ndarray:
        """A log gain that wanders in level and in `count` colours."""
        shapes = np.vstack([np.ones(len(self._white)), self.colour(depth, count)])
        return self._wander(period, count + 1) @ shapes

    def _reverberated(self, power: np.ndarray, decay_frames: float) -> np.ndarray:
        tail, wet = np.exp(-np.arange(NOISE_FRAMES) / decay_frames), self._rng.uniform(0.3, 1)
        response = wet * np.fft.rfft(tail / tail.sum())[:, None] + (1 - wet)
        return _filtered(power, response).clip(min=1e-6 * power.mean())

    def _drift(self) -> np.ndarray:
        rng = self._rng
        log_power = rng.random() ** 1.5 * self._flicker(self.log_uniform(100, 800), 0.5, 3)
        log_power += 0.5 * rng.random() ** 1.5 * self._flicker(self.log_uniform(8, 100), 0.5, 3)
        if rng.random() < _TONE_SHARE:  # hums, whistles and horns
            for _ in range(rng.integers(1, 5)):
                centre = rng.random() + 0.03 * rng.random() * self._wander(200)
                peak = np.exp(-0.5 * ((self._positions - centre) / rng.uniform(0.02, 0.06)) ** 2)
                strength = rng.uniform(-1, 3) + 1.5 * rng.random() * self._wander(self.log_uniform(30, 400))
                log_power += strength.clip(min=0) * peak
        return np.exp(log_power)

    def _bursts(self) -> np.ndarray:
        """Drops, knocks and clatter."""
        rng, power = self._rng, np.zeros((NOISE_FRAMES, len(self._white)))
        count = int(self.log_uniform(4, 300))
        log_spectra = self.colour(rng.uniform(0.3, 1.5), count) + rng.normal(0, 1, (count, 1))
        np.add.at(power, rng.integers(NOISE_FRAMES, size=count), np.exp(log_spectra))
        power += rng.uniform(0.1, 1) * np.roll(power, 1, axis=0)  # Frames overlap.
        return self._reverberated(power, self.log_uniform(0.7, 12))

    def _swells(self) -> np.ndarray:
        """Something that comes and goes within a second or so, with a rough texture, like a splash."""
        rng = self._rng
        drive = rng.uniform(2, 6) * self._wander(self.log_uniform(60, 400)) - rng.uniform(-1, 4)
        texture = rng.uniform(0, 0.6) * self._flicker(self.log_uniform(2, 15), 0.7, 5)
        return np.exp(texture) / (1 + np.exp(-drive))

    def _babble(self) -> np.ndarray:
        rng, power = self._rng, np.zeros((NOISE_FRAMES, len(self._white)))
        for _ in range(int(self.log_uniform(4, 20))):
            voice = np.exp(np.concatenate([self._talker() for _ in range(4)]) + self.colour(0.4))
            voice = self._at_level(voice, np.exp(rng.normal(0, 0.6)))
            power += np.roll(np.resize(voice, power.shape), rng.integers(NOISE_FRAMES), axis=0)
        return self._reverberated(power, self.log_uniform(2, 15))


def _filtered(rows: np.ndarray, response: np.ndarray) -> np.ndarray:
    return np.fft.irfft(np.fft.rfft(rows, axis=0) * response, axis=0)
