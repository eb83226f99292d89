"""Noisy, reverberant speech and the clean speech in it, drawn afresh on the device for every step."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gsplit_enhance.spectral.grid import HOP, RATE
from gsplit_enhance.training import noises
from gsplit_enhance.training.channels import Channels
from gsplit_enhance.training.colouring import colour_curves, hertz
from gsplit_enhance.training.rooms import ROOM_SAMPLES, early_part, made_up_room
from gsplit_enhance.training.sources import Recordings, compact
from gsplit_enhance.training.tape import Tape, length_at_speed, on_device, squeezed_spectra

EXAMPLE_SAMPLES = 400 * HOP
_LENGTH = EXAMPLE_SAMPLES + ROOM_SAMPLES  # the surplus takes the echoes that wrap around
_GROUPS = 12
"""A batch's sounds come in this many groups. Each has one speed, and so needs one transform."""
_CLEAN_SHARE, _SPEECHLESS_SHARE, _PAUSED_SHARE, _PADDED_SHARE = 0.09, 0.015, 0.08, 0.03
_NOISE_SHARES = {"recorded": 0.48, "babble": 0.2, "hiss": 0.19, "knocks": 0.07, "drone": 0.06}
_RAMP_SAMPLES = 800
_SHORTEST_EXAMPLE = EXAMPLE_SAMPLES // 5


class Mixture(NamedTuple):
    """Each is (batch, samples), with the speech at about unit power. `noisy` also has the echoes."""

    noisy: Tensor
    clean: Tensor
    noise: Tensor


class Variation(NamedTuple):
    """How far mixtures stray from the recordings. The defaults are for a general model.

    Attributes:
        speech, recorded_noise: scale the changes of speed and colour, and the noise's share of echoes.
        layer_shares: of the mixtures with a second noise, and with a third.
        whole_share: of the batches that take short recordings whole, so that the network learns how they
            begin and end.
        top_hertz: where every mixture's band ends, in place of a random band.
    """

    speech: float = 1.0
    recorded_noise: float = 1.0
    room_share: float = 0.25
    noise_shares: Mapping[str, float] = _NOISE_SHARES
    layer_shares: tuple[float, float] = (0.65, 0.2)
    whole_share: float = 0.4
    top_hertz: float | None = None


GENERAL = Variation()


def speech_speed(rng: np.random.Generator) -> float:
    """Playing speech faster or slower makes a new speaker of it."""
    return float(np.exp(rng.uniform(-0.15, 0.15)))


def group_sizes(count: int) -> list[int]:
    return [len(group) for group in np.array_split(range(count), min(count, _GROUPS))]


class Mixer:
    """Each table of `speech` is drawn in proportion to the square root of its length.

    `variety` rooms, and as many noises of each kind, are made up. `noise` and `rooms` may be empty.
    If `speech` was estimated from noisy recordings, those are `heard`, and the noise is added to them.
    """

    def __init__(
        self,
        speech: Sequence[Recordings],
        noise: Recordings,
        rooms: Sequence[np.ndarray],
        variety: int,
        seed: int,
        device: torch.device,
        variation: Variation = GENERAL,
        heard: Sequence[Recordings] = (),
    ) -> None:
        rng = np.random.default_rng(seed)
        self._device, self._channels = device, Channels(_LENGTH, device)
        self._variation, shares = variation, [sum(map(len, table)) ** 0.5 for table in speech]
        self._speech = Tape(speech, shares, device)
        self._heard = Tape(heard, shares, device) if heard else None
        self._noises = {
            make.__name__: Tape([[compact(make(_LENGTH, rng)) for _ in range(variety)]], [1], device)
            for make in (noises.hiss, noises.knocks, noises.drone)
        }
        if noise:
            self._noises["recorded"] = Tape([noise], [1], device)
        responses = np.stack([*(made_up_room(rng) for _ in range(3 * variety)), *rooms])
        self._rooms, self._early_rooms = (
            on_device(responses, device),
            on_device(early_part(responses), device),
        )
        chances = np.append(np.full(3 * variety, 1 / (3 * variety)), np.full(len(rooms), 0.6) / len(rooms))
        self._room_chances = chances / chances.sum()

    def batch(self, size: int, rng: np.random.Generator) -> Mixture:
        """`size` examples of `EXAMPLE_SAMPLES`, or as much sound in whole recordings of a shorter length."""
        is_whole = rng.random() < self._variation.whole_share
        samples = self._speech.any_size(rng) // HOP * HOP if is_whole else EXAMPLE_SAMPLES
        samples = min(max(samples, _SHORTEST_EXAMPLE), EXAMPLE_SAMPLES)
        return self._examples(round(size * EXAMPLE_SAMPLES / samples), samples, rng)

    def _examples(self, size: int, samples: int, rng: np.random.Generator) -> Mixture:
        variation, channels = self._variation, self._channels
        band = (
            channels.low_pass(variation.top_hertz) if variation.top_hertz else channels.pass_bands(size, rng)
        )
        # What wraps around from the end comes before the example, as earlier speech would.
        talkers = self._talkers(size, samples, rng) * (
            channels.microphones(size, rng, variation.speech) * band
        )
        clean, heard = talkers[0], talkers[-1].clone()
        snr = np.where(rng.random(size) < 0.88, rng.uniform(-5, 18, size), rng.uniform(18, 32, size))
        snr[rng.random(size) < _CLEAN_SHARE] = 100
        if reverberant := int(variation.room_share * size + rng.random()):
            rooms, snr[:reverberant] = self._any_rooms(reverberant, rng), rng.uniform(2, 30, reverberant)
            heard[:reverberant] *= torch.fft.rfft(self._rooms[rooms], _LENGTH)
            clean[:reverberant] *= torch.fft.rfft(self._early_rooms[rooms], _LENGTH)
        noise = self._layered_noises(size, rng) * band
        noise_gain = self._column(10 ** (-snr / 20)) * _speech_band_norm(heard) / _speech_band_norm(noise)
        scale = _LENGTH / np.sqrt(2) / (_norm(clean) + 1e-6)
        speaking = scale * self._column(np.where(rng.random(size) < _SPEECHLESS_SHARE, 1e-3, 1))
        speaking = speaking * self._pauses(size, rng)
        heard, clean, noise = (torch.fft.irfft(x)[:, :EXAMPLE_SAMPLES] for x in (heard, clean, noise))
        present = self._padding(size, rng)
        speaking, noise = speaking * present, noise * (scale * noise_gain * present)
        return Mixture(*(x[:, :samples] for x in (heard * speaking + noise, clean * speaking, noise)))

    def _column(self, values: np.ndarray) -> Tensor:
        return on_device(values[:, None], self._device)

    def _talkers(self, count: int, samples: int, rng: np.random.Generator) -> Tensor:
        """(1 or 2, count, bins): the spectra of the speech, and of the same stretches as they were heard."""
        tapes, groups = [self._speech, *filter(None, [self._heard])], []
        for size in group_sizes(count):
            length = length_at_speed(_LENGTH, speech_speed(rng) ** self._variation.speech)
            if samples < EXAMPLE_SAMPLES:
                starts = self._speech.beginnings(size, samples * length / _LENGTH, rng)
            else:
                starts = self._speech.starts(size, length, rng)
            groups.append([squeezed_spectra(tape.cut(starts, length), _LENGTH) for tape in tapes])
        return torch.stack([torch.cat(spectra) for spectra in zip(*groups, strict=True)])

    def _any_rooms(self, count: int, rng: np.random.Generator) -> Tensor:
        return on_device(rng.choice(len(self._rooms), count, p=self._room_chances), self._device)

    def _distances(self, places: np.ndarray) -> Tensor:
        return (torch.arange(EXAMPLE_SAMPLES, device=self._device) - self._column(places)).abs()

    def _pauses(self, count: int, rng: np.random.Generator) -> Tensor:
        """Gains that silence the talker for up to 5 seconds, in some examples."""
        reach = np.where(rng.random(count) < _PAUSED_SHARE, rng.uniform(0, 2.5 * RATE, count), -_RAMP_SAMPLES)
        distances = self._distances(rng.uniform(0, EXAMPLE_SAMPLES, count))
        return ((distances - self._column(reach)) / _RAMP_SAMPLES).clamp(1e-3, 1)

    def _padding(self, count: int, rng: np.random.Generator) -> Tensor:
        """False for the digital silence at one end of some examples."""
        reach = (rng.random(count) < _PADDED_SHARE) * rng.uniform(0, EXAMPLE_SAMPLES / 3, count)
        return self._distances(rng.choice([0.0, EXAMPLE_SAMPLES], count)) >= self._column(reach)

    def _layered_noises(self, count: int, rng: np.random.Generator) -> Tensor:
        """The spectra of one to three noises each, the later ones weaker. A third is another's second."""
        spectra = torch.cat([self._noise_group(size, rng) for size in group_sizes(2 * count)])
        spectra = spectra[on_device(rng.permutation(2 * count), self._device)]
        first, second = (spectra / _speech_band_norm(spectra)).chunk(2)
        levels = 10 ** (rng.uniform(-15, 0, (2, count)) / 20)
        levels *= np.greater.outer(self._variation.layer_shares, rng.random(count))
        return first + second * self._column(levels[0]) + second.roll(1, 0) * self._column(levels[1])

    def _noise_group(self, count: int, rng: np.random.Generator) -> Tensor:
        shares = self._variation.noise_shares
        kind = str(rng.choice(list(shares), p=list(shares.values())))
        change = self._variation.recorded_noise if kind == "recorded" and kind in self._noises else 1
        tilt, echo_share = rng.normal(-3, 8, count), 0.3 * change
        if kind == "babble":
            samples, echo_share = self._babble(count, rng), 0.8
        else:
            if kind == "hiss" or kind not in self._noises:
                kind, tilt, echo_share = "hiss", rng.uniform(-45, 5, count), 0
            speed = np.exp(change * np.clip(rng.normal(0, 0.25), -0.6, 0.6))
            samples = self._noises[kind].stretches(count, length_at_speed(_LENGTH, speed), rng)
        curves = colour_curves(rng.uniform(1, 5, count), tilt, rng, knots=int(rng.choice([6, 11, 41])))
        spectra = squeezed_spectra(samples, _LENGTH) * self._channels.colourings(change * curves)
        if rng.random() < echo_share:
            spectra *= torch.fft.rfft(self._rooms[self._any_rooms(count, rng)], _LENGTH)
        return spectra

    def _babble(self, count: int, rng: np.random.Generator) -> Tensor:
        """Crowds. There are never so few talkers that one of them could be the one to keep."""
        each = int(rng.integers(5, 16))
        talkers = self._speech.stretches(count * each, length_at_speed(_LENGTH, speech_speed(rng)), rng)
        talkers *= self._column(rng.uniform(0.4, 1, count * each)) / (
            talkers.norm(dim=1, keepdim=True) + 0.03
        )
        return talkers.view(count, each, -1).sum(dim=1)


def _norm(spectra: Tensor) -> Tensor:
    return torch.linalg.vector_norm(torch.view_as_real(spectra), dim=(1, 2)).unsqueeze(1)


def _speech_band_norm(spectra: Tensor) -> Tensor:
    """Mostly of 300 to 3400 Hz, so that rumble does not decide a signal-to-noise ratio."""
    low, high = np.searchsorted(hertz(_LENGTH), [300, 3400])
    return _norm(spectra[:, low:high]) + 0.05 * _norm(spectra) + 1e-12
