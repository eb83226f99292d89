"""Material for adapting a trained network to a site, from its clean speech, its noise or its noisy speech."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gsplit_enhance.errors import InputError
from gsplit_enhance.spectral.grid import HOP, RATE
from gsplit_enhance.spectral.model import SpectralModel
from gsplit_enhance.training.analysis import Analysis
from gsplit_enhance.training.export import from_model
from gsplit_enhance.training.losses import Losses, Objective
from gsplit_enhance.training.mixing import GENERAL, Mixer, Variation
from gsplit_enhance.training.network import Network
from gsplit_enhance.training.run import Lesson, Material, best_device
from gsplit_enhance.training.separation import Separated, separate
from gsplit_enhance.training.sources import Collector, Recordings, Split, compact
from gsplit_enhance.training.voices import made_up_talker

logger = logging.getLogger(__name__)

NOISY_HOURS = 2
"""Separating them takes a minute or two."""
_HELD_OUT_SPEECH, _HELD_OUT_NOISE = 0.08, 0.15
_MOST_NOISES, _NOISE_SAMPLES, _FADE_SAMPLES = 1000, 10 * RATE, HOP
_CLEAREST_SHARE, _SPEECHLESS_DB = 0.75, -15
_TALKERS, _HELD_OUT_TALKERS, _TALKER_SECONDS = 100, 10, 8

_SITE_SPEECH = GENERAL._replace(speech=0.5, room_share=0.08, whole_share=1.0)
_SITE_NOISE_SHARES = {"recorded": 0.85, "babble": 0.05, "hiss": 0.06, "knocks": 0.02, "drone": 0.02}


@dataclass(frozen=True)
class Site(Material):
    """Clean speech, mixed with the site's noise if there is any, and with little variation."""

    steps, rate = 450, 2e-3
    variation: Variation = GENERAL
    heard: Sequence[Split] = ()

    def mixer(self, held_out: bool, variety: int, device: torch.device) -> Mixer:
        speech, heard = ([pair[held_out] for pair in tables] for tables in (self.speech, self.heard))
        return Mixer(
            speech, self.noise[held_out], self.rooms, variety, held_out, device, self.variation, heard
        )


class NoisySite(Site):
    """The target is the start's estimate from a recording y, and the input is y with more noise n.

    Since E[E[x | y] | y + n] = E[x | y + n], that teaches what the clean speech x would, as far as the start
    is right. But errors from an estimate are smaller than those from x, so the variances do not learn.
    """

    rate = 3e-4

    def lesson(self, objective: Objective, start: Network, variety: int, device: torch.device) -> Lesson:
        mixer = self.mixer(False, variety, device)
        return lambda network, size, rng: _less_variance(objective(network, mixer.batch(size, rng))).total()

    def score(self, losses: Losses) -> float:
        return super().score(_less_variance(losses))


class SpeechlessSite(Site):
    """Made-up talkers stand in for speech, and what they alone would teach is taken off each step.

    The slope is ∇L(weights, talkers in the site's noise) − ∇L(start, the same talkers in made-up noise).
    """

    steps, rate = 240, 2e-4

    def lesson(self, objective: Objective, start: Network, variety: int, device: torch.device) -> Lesson:
        here = self.mixer(False, variety, device)
        anywhere = self.variation._replace(noise_shares=GENERAL.noise_shares)
        elsewhere = Site(self.speech, rooms=self.rooms, variation=anywhere).mixer(False, variety, device)

        def loss(network: Network, size: int, rng: np.random.Generator) -> Tensor:
            control = objective(start, elsewhere.batch(size, copy.deepcopy(rng))).total()
            pairs = zip(
                torch.autograd.grad(control, list(start.parameters())), network.parameters(), strict=True
            )
            return objective(network, here.batch(size, rng)).total() - sum((g * w).sum() for g, w in pairs)

        return loss


def _less_variance(losses: Losses) -> Losses:
    return losses._replace(variance=0 * losses.variance)


def site_material(
    start: SpectralModel,
    speech: Sequence[Collector],
    noise: Collector | None,
    noisy: Collector | None,
    rooms: Sequence[np.ndarray] = (),
    aligned: tuple[Recordings, Sequence[np.ndarray]] | None = None,
) -> Site:
    """At least one of `speech`, `noise` and `noisy` is needed. The lowest rate among them sets the band."""
    rng = np.random.default_rng(0)
    tables = heard = [table.split(_HELD_OUT_SPEECH) for table in speech]
    noises = _split_ends(noise.pieces()[:_MOST_NOISES]) if noise else ([], [])
    if noisy:
        parts = _separated(start, noisy.split(_HELD_OUT_SPEECH))
        training, held_out = map(_clearest, parts)
        tables = [*tables, ([one.speech for one in training], [one.speech for one in held_out])]
        heard = [*heard, ([one.heard for one in training], [one.heard for one in held_out])]
        for pieces, part in zip(noises, parts, strict=True):
            pieces += [one.pauses for one in part if one.pauses][:_MOST_NOISES]
    variation = (_SITE_SPEECH if tables else GENERAL)._replace(
        room_share=GENERAL.room_share if rooms else _SITE_SPEECH.room_share,
        top_hertz=min(RATE, *(table.highest_rate for table in (*speech, noise, noisy) if table)) / 2,
    )
    if noises[0]:
        variation = variation._replace(
            recorded_noise=0.3, noise_shares=_SITE_NOISE_SHARES, layer_shares=(0.25, 0.05)
        )
    recorded = [_spliced(x, rng) for x in noises[0]], [_spliced(x, rng) for x in noises[1] or noises[0][:1]]
    if noisy:
        return NoisySite(tables, recorded, rooms, aligned, variation, heard)
    if speech:
        return Site(tables, recorded, rooms, aligned, variation)
    talkers = [compact(made_up_talker(_TALKER_SECONDS, rng)) for _ in range(_TALKERS)]
    return SpeechlessSite(
        [(talkers[_HELD_OUT_TALKERS:], talkers[:_HELD_OUT_TALKERS])], recorded, rooms, None, variation
    )


def _split_ends(noises: Recordings) -> tuple[list[list[np.ndarray]], list[list[np.ndarray]]]:
    """The end of each is held out, since a site may have just one recording of each of its sounds."""
    halves = [np.split(noise, [round((1 - _HELD_OUT_NOISE) * len(noise))]) for noise in noises]
    return [[most] for most, _ in halves], [[end] for _, end in halves]


def _spliced(pieces: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """One noise that outlasts a mixture: its pieces in random order, each fading into the next."""
    fade = min(_FADE_SAMPLES, min(map(len, pieces)) // 2)
    rise, joined = np.sin(np.linspace(0, np.pi / 2, fade)), pieces[0].astype(np.float32)
    while len(joined) < _NOISE_SAMPLES:
        piece = pieces[int(rng.integers(len(pieces)))]
        overlap = joined[-fade:] * rise[::-1] + piece[:fade] * rise
        joined = np.concatenate([joined[:-fade], overlap, piece[fade:]])
    return compact(joined)


def _separated(start: SpectralModel, split: Split) -> list[list[Separated]]:
    network, analysis = from_model(start)[0].to(best_device()), Analysis().to(best_device())
    parts = [[separate(network, analysis, recording) for recording in part] for part in split]
    snrs = [one.snr_db for one in parts[0]]
    if max(snrs) < _SPEECHLESS_DB:
        raise InputError("the model finds no speech in --noisy; give recordings of noise alone as --noise")
    paused = sum(len(pause) for one in parts[0] for pause in one.pauses) / RATE
    logger.info(
        "The noisy recordings have a median SNR of %.0f dB, and %.0f s of noise in pauses",
        np.median(snrs),
        paused,
    )
    return parts


def _clearest(recordings: Sequence[Separated]) -> list[Separated]:
    """Those whose speech is best known. Some of a site's recordings may have none."""
    least = np.quantile([one.snr_db for one in recordings], 1 - _CLEAREST_SHARE)
    least = min(max(least, _SPEECHLESS_DB), max(one.snr_db for one in recordings))
    return [one for one in recordings if one.snr_db >= least]
