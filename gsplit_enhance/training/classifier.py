"""A small classifier of phonetic states, trained on clean speech. It tells the loss which errors matter."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import fft
from torch import Tensor, nn
from torch.nn import functional

from gsplit_enhance.spectral.grid import BANDS
from gsplit_enhance.training.analysis import Analysis
from gsplit_enhance.training.channels import length_at_speed, pass_band, squeezed_spectrum
from gsplit_enhance.training.layers import TimeConvolution
from gsplit_enhance.training.mixing import EXAMPLE_SAMPLES, speech_colouring, speech_speed
from gsplit_enhance.training.network import WIDTH
from gsplit_enhance.training.sources import Pool

STRIDE = 2
_SIZE = 192
_UNLABELLED = -100


class Classifier(nn.Module):
    """(batch, frames, bands) of log mel energies to (batch, frames / STRIDE, states) of logits."""

    def __init__(self, states: int) -> None:
        super().__init__()
        self.first = TimeConvolution(BANDS.num_mel_bins, _SIZE, taps=5, stride=STRIDE)
        self.inner = nn.ModuleList(TimeConvolution(_SIZE, _SIZE, dilation=gap) for gap in (1, 2, 2))
        self.last = nn.Linear(_SIZE, states)

    def forward(self, log_mel: Tensor) -> Tensor:
        hidden = self.first((log_mel - log_mel.mean(dim=1, keepdim=True)) / 3)
        for layer in self.inner:
            hidden = hidden + layer(self._activate(hidden))
        return self.last(self._activate(hidden))

    def _activate(self, hidden: Tensor) -> Tensor:
        return functional.silu(functional.layer_norm(hidden, (_SIZE,)))


class Guide(nn.Module):
    """The classifier, and the layer through which the network's core learns to predict its outputs."""

    def __init__(self, states: int) -> None:
        super().__init__()
        self.classifier = Classifier(states).requires_grad_(False)
        self.head = nn.Linear(WIDTH, states)


class AlignedSpeech:
    """Clean recordings, and the state of each of their 10 ms frames."""

    def __init__(self, recordings: Sequence[np.ndarray], states: Sequence[np.ndarray]) -> None:
        self.pool, self.states = Pool(recordings), states
        self.count = 1 + max(int(labels.max()) for labels in states)

    def loss(self, classifier: Classifier, analysis: Analysis, size: int, rng: np.random.Generator) -> Tensor:
        """The cross-entropy of a fresh batch."""
        audio, labels = (
            np.stack(part) for part in zip(*(self._example(rng) for _ in range(size)), strict=True)
        )
        log_mel = analysis.log_mel(torch.from_numpy(audio).to(analysis.window.device))
        # A classifier that leans on fine detail would steer the network towards its own quirks.
        jitter = torch.from_numpy(rng.standard_normal(log_mel.shape, dtype=np.float32)).to(log_mel.device)
        logits = classifier(log_mel + 0.4 * jitter)
        targets = torch.from_numpy(labels[:, : logits.shape[1]]).to(logits.device)
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=_UNLABELLED)

    def _example(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        index, size = self.pool.pick(rng), EXAMPLE_SAMPLES
        recording, states = self.pool.recordings[index], self.states[index]
        length = length_at_speed(size, speech_speed(rng))
        start = rng.integers(max(len(recording) - length, 0) + 1)
        source = np.resize(recording[start : start + length], length).astype(np.float32)
        audio = fft.irfft(
            squeezed_spectrum(source, size) * speech_colouring(size, rng) * pass_band(size, rng)
        )
        shift, half = BANDS.shift_samples, BANDS.frame_samples / 2
        centres = start + (np.arange(0, size, STRIDE * shift) + half) * length / size
        frames = np.round((centres - half) / shift).astype(int).clip(0, len(states))
        return audio / (audio.std() + np.float32(1e-9)), np.append(states, _UNLABELLED)[frames].astype(
            np.int64
        )
