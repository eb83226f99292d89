"""Small classifiers of phonetic states, trained on clean speech. They tell the loss which errors matter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.frontend.space import CepstralSpace
from gsplit_enhance.spectral.grid import BANDS
from gsplit_enhance.training.analysis import Analysis
from gsplit_enhance.training.channels import Channels
from gsplit_enhance.training.layers import TimeConvolution, reduced_precision
from gsplit_enhance.training.mixing import EXAMPLE_SAMPLES, group_sizes, speech_speed
from gsplit_enhance.training.sources import Recordings
from gsplit_enhance.training.tape import Tape, length_at_speed, on_device, squeezed_spectra

STRIDE = 2
_SIZE = 192


class Hearing(NamedTuple):
    """How many cepstra a classifier reads, and the deviation of the noise in its bands as it learns."""

    cepstra: int = BANDS.num_ceps
    blur: float = 0.4


PANEL = Hearing(), Hearing(), Hearing(blur=0.1), Hearing(cepstra=13)
"""A network learns to please the quirks of a lone classifier, and no recogniser shares those."""


class Classifier(nn.Module):
    """(batch, frames, bands) of log mel energies to (batch, frames / STRIDE, states) of logits."""

    smoothing: Tensor

    def __init__(self, states: int, hearing: Hearing) -> None:
        super().__init__()
        self.blur, dct = hearing.blur, torch.tensor(CepstralSpace(BANDS).dct[: hearing.cepstra])
        self.register_buffer("smoothing", (dct.T @ dct).float() / 3, persistent=False)
        self.first = TimeConvolution(BANDS.num_mel_bins, _SIZE, taps=5, stride=STRIDE)
        self.inner = nn.ModuleList(TimeConvolution(_SIZE, _SIZE, dilation=gap) for gap in (1, 2, 2))
        self.last = nn.Linear(_SIZE, states)

    def forward(self, log_mel: Tensor) -> Tensor:
        heard = (log_mel - log_mel.mean(dim=1, keepdim=True)) @ self.smoothing
        with reduced_precision(log_mel):
            hidden = self.first(heard)
            for layer in self.inner:
                hidden = hidden + layer(self._activate(hidden))
            return self.last(self._activate(hidden)).float()

    def _activate(self, hidden: Tensor) -> Tensor:
        return functional.silu(functional.layer_norm(hidden, (_SIZE,)))


class Guide(nn.Module):
    """The first `count` of `PANEL`, and the layer through which the core learns to predict their outputs."""

    def __init__(self, states: int, core_width: int, count: int = len(PANEL)) -> None:
        super().__init__()
        self.classifiers = nn.ModuleList(Classifier(states, hearing) for hearing in PANEL[:count])
        self.classifiers.requires_grad_(False)
        self.head = nn.Linear(core_width, states)

    def forward(self, log_mel: Tensor) -> Tensor:
        """Logits. The examples are dealt out to the classifiers in turn, so a panel costs what one does."""
        count = len(self.classifiers)
        logits = log_mel.new_empty(len(log_mel), -(-log_mel.shape[1] // STRIDE), self.head.out_features)
        for seat, classifier in enumerate(self.classifiers[: len(log_mel)]):
            logits[seat::count] = classifier(log_mel[seat::count])
        return logits


class AlignedSpeech:
    """Clean recordings, and the state of each of their 10 ms frames."""

    def __init__(self, recordings: Recordings, states: Sequence[np.ndarray], device: torch.device) -> None:
        # Whole frames only, so that a place on the tape gives its frame.
        frames = [len(recording) // BANDS.shift_samples for recording in recordings]
        pairs = list(zip(recordings, states, frames, strict=True))
        self._tape = Tape(
            [[samples[: count * BANDS.shift_samples] for samples, _, count in pairs]], [1], device
        )
        self._states = np.concatenate(
            [np.pad(labels, (0, count), "edge")[:count] for _, labels, count in pairs]
        )
        self._device, self._channels = device, Channels(EXAMPLE_SAMPLES, device)
        self.count = 1 + int(self._states.max())

    def loss(self, classifier: Classifier, analysis: Analysis, size: int, rng: np.random.Generator) -> Tensor:
        """The cross-entropy of a fresh batch."""
        spectra, labels = zip(*(self._group(count, rng) for count in group_sizes(size)), strict=True)
        channels = self._channels.microphones(size, rng) * self._channels.pass_bands(size, rng)
        audio = torch.fft.irfft(torch.cat(spectra) * channels)
        log_mel = analysis.log_mel(audio / (audio.std(dim=1, keepdim=True) + 1e-9))
        generator = torch.Generator(self._device).manual_seed(int(rng.integers(1 << 62)))
        logits = classifier(
            log_mel + classifier.blur * torch.randn(log_mel.shape, generator=generator, device=self._device)
        )
        targets = on_device(np.concatenate(labels)[:, : logits.shape[1]].astype(np.int64), self._device)
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())

    def _group(self, count: int, rng: np.random.Generator) -> tuple[Tensor, np.ndarray]:
        length = length_at_speed(EXAMPLE_SAMPLES, speech_speed(rng))
        starts = self._tape.starts(count, length, rng)
        shift, half = BANDS.shift_samples, BANDS.frame_samples / 2
        centres = (np.arange(0, EXAMPLE_SAMPLES, STRIDE * shift) + half) * length / EXAMPLE_SAMPLES
        frames = np.round((starts[:, None] + centres - half) / shift).astype(int)
        spectra = squeezed_spectra(self._tape.cut(starts, length), EXAMPLE_SAMPLES)
        return spectra, self._states.take(frames, mode="wrap")
