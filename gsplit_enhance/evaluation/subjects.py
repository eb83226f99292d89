"""A model of either way, behind the few calls that an evaluation makes. Samples are on the 16-bit scale."""

from typing import NamedTuple, Protocol

import numpy as np

from gsplit_enhance.enhance.enhancer import Enhancer
from gsplit_enhance.enhance.model import Model
from gsplit_enhance.estimate import Estimate
from gsplit_enhance.evaluation.spectrograms import mel_decibels
from gsplit_enhance.frontend.features import feature_blocks
from gsplit_enhance.frontend.options import FrontEnd
from gsplit_enhance.frontend.resample import at_rate
from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.spectral.enhancer import AudioEnhancer
from gsplit_enhance.spectral.model import SpectralModel

_SNR_RANGE_DB = 60


class Utterance(NamedTuple):
    key: str
    samples: np.ndarray
    rate: int


def plain_features(utterance: Utterance, front_end: FrontEnd) -> np.ndarray:
    signal = at_rate(utterance.samples, utterance.rate, front_end.sample_frequency)
    return np.concatenate(list(feature_blocks(signal, front_end, utterance.key, 1.0)))


class Subject(Protocol):
    front_end: FrontEnd

    def features(self, utterance: Utterance, strength: float) -> Estimate: ...

    def audio(self, utterance: Utterance, strength: float) -> np.ndarray | None:
        """None if the model makes no audio."""

    def snr(self, utterance: Utterance) -> float:
        """The energy of the speech over that of the rest, in dB."""


class SpectralSubject:
    def __init__(self, model: SpectralModel, front_end: FrontEnd) -> None:
        self._enhancer, self.front_end = AudioEnhancer(model), front_end

    def features(self, utterance: Utterance, strength: float) -> Estimate:
        return self._enhancer.features(
            utterance.samples, self.front_end, utterance.rate, strength, utterance.key
        )

    def audio(self, utterance: Utterance, strength: float) -> np.ndarray:
        return self._enhancer.audio(utterance.samples, utterance.rate, strength)

    def snr(self, utterance: Utterance) -> float:
        heard = utterance.samples.astype(float)
        removed = (heard - self.audio(utterance, 1)).var()
        return _decibels(max(heard.var() - removed, 0), removed)


class CepstralSubject:
    """Its only strength is 1."""

    def __init__(self, model: Model) -> None:
        self._enhancer, self._space = Enhancer(model), CepstralSpace(model.front_end)
        self.front_end: FrontEnd = model.front_end

    def features(self, utterance: Utterance, strength: float) -> Estimate:
        return self._enhancer.enhance(plain_features(utterance, self.front_end), check_fit=False)

    def audio(self, utterance: Utterance, strength: float) -> None:
        return None

    def snr(self, utterance: Utterance) -> float:
        """From the mel energies, with the pre-emphasis undone."""
        turns = np.exp(2j * np.pi * self._space.mel_centres / self.front_end.sample_frequency)
        emphasis = np.abs(1 - self.front_end.preemphasis_coefficient * turns) ** 2
        both = plain_features(utterance, self.front_end), self.features(utterance, 1).means
        heard, kept = (10 ** (mel_decibels(self._space, features) / 10) / emphasis for features in both)
        return _decibels(kept.sum(), (heard - kept).clip(min=0).sum())


def _decibels(kept: float, removed: float) -> float:
    return float(np.clip(10 * np.log10((kept + 1e-12) / (removed + 1e-12)), -_SNR_RANGE_DB, _SNR_RANGE_DB))
