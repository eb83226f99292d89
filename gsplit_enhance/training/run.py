"""One training run: the classifiers if there are alignments, then the network, with held-out checks."""

import copy
import logging
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from gsplit_enhance.errors import InputError
from gsplit_enhance.spectral.grid import RATE
from gsplit_enhance.spectral.model import SpectralModel
from gsplit_enhance.training.checkpoint import Checkpoint
from gsplit_enhance.training.classifier import AlignedSpeech, Classifier, Guide
from gsplit_enhance.training.descent import Schedule, descend
from gsplit_enhance.training.export import from_model, to_model
from gsplit_enhance.training.losses import Losses, Objective
from gsplit_enhance.training.mixing import EXAMPLE_SAMPLES, Mixer, Mixture
from gsplit_enhance.training.network import Design, Network
from gsplit_enhance.training.optimiser import Optimiser
from gsplit_enhance.training.sources import Recordings, Split

logger = logging.getLogger(__name__)

HOURS_PER_EXAMPLE = EXAMPLE_SAMPLES / RATE / 3600
_CLASSIFIER_STEPS, _CLASSIFIER_RATE = 700, 5e-3
_CHECKS = 20
_SECONDS_PER_CHECKPOINT = 60
_HELD_OUT_PARTS, _HELD_OUT_SIZE = 8, 8
_HELD_OUT_VARIETY, _MOST_VARIETY = 12, 400

Lesson = Callable[[Network, int, np.random.Generator], Tensor]
"""A network's loss on a fresh batch of a given size."""


@dataclass(frozen=True)
class Material:
    """What a general model learns from. `aligned` is some clean recordings, and the states of each.

    `steps` and `rate` are the defaults of its `Schedule`.
    """

    steps: ClassVar[int] = 10000
    rate: ClassVar[float] = 3e-3
    speech: Sequence[Split]
    noise: Split = ((), ())
    rooms: Sequence[np.ndarray] = ()
    aligned: tuple[Recordings, Sequence[np.ndarray]] | None = None

    def mixer(self, held_out: bool, variety: int, device: torch.device) -> Mixer:
        speech = [pair[held_out] for pair in self.speech]
        return Mixer(speech, self.noise[held_out], self.rooms, variety, held_out, device)

    def lesson(self, objective: Objective, start: Network, variety: int, device: torch.device) -> Lesson:
        mixer = self.mixer(False, variety, device)
        return lambda network, size, rng: objective(network, mixer.batch(size, rng)).total()

    def score(self, losses: Losses) -> float:
        """Of the held-out mixtures. Lower is better."""
        return float(losses.of_outputs())

    def checksum(self) -> int:
        pairs = (*self.speech, self.noise, self.aligned or (), [self.rooms])
        return zlib.crc32(
            np.array([zlib.crc32(x.data) for pair in pairs for part in pair for x in part]).data
        )


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def held_out_batches(material: Material, device: torch.device) -> list[Mixture]:
    mixer = material.mixer(True, _HELD_OUT_VARIETY, device)
    return [mixer.batch(_HELD_OUT_SIZE, np.random.default_rng(part)) for part in range(_HELD_OUT_PARTS)]


@torch.no_grad()
def mean_losses(losses_of: Callable[[Mixture], Losses], batches: Sequence[Mixture]) -> Losses:
    return Losses(*torch.stack([torch.stack(losses_of(batch)) for batch in batches]).mean(dim=0))


def train(
    material: Material,
    start: SpectralModel | Design,
    schedule: Schedule,
    threads: int,
    checkpoint_path: Path,
    keep_start: float = 0.0,
) -> SpectralModel:
    """Raises `InputError` unless the result beats its start on the held-out mixtures.

    At the end, each weight goes the share `keep_start` of the way back to its start.
    """
    device = best_device()
    torch.manual_seed(schedule.seed)
    if isinstance(start, SpectralModel):
        (network, guide), hours, origin = from_model(start), start.hours, zlib.crc32(start.graph)
    else:
        network, guide, hours, origin = Network(start), None, 0.0, zlib.crc32(repr(start).encode())
    if aligned := material.aligned and AlignedSpeech(*material.aligned, device):
        guide = Guide(aligned.count, network.design.width)
    first, objective = copy.deepcopy(network).to(device), Objective(guide).to(device)
    optimiser = Optimiser(network.to(device), objective)

    settings = material.checksum(), schedule.batch_size, schedule.peak_rate, schedule.seed, origin
    checkpoint = Checkpoint(checkpoint_path, zlib.crc32(repr(settings).encode()))
    state = [*optimiser.weights, *optimiser.momenta, *optimiser.squares, *objective.parameters()]
    if done := checkpoint.restore(state):
        logger.info("Resuming after step %d from %s", done, checkpoint_path)
    elif aligned and guide:
        for seat, classifier in enumerate(guide.classifiers):
            own = replace(schedule, seed=schedule.seed + seat)
            _train_classifier(cast(Classifier, classifier), aligned, objective, own, threads)

    examples = schedule.steps * schedule.batch_size
    variety = min(_HELD_OUT_VARIETY + examples // 100, _MOST_VARIETY)
    loss_of = partial(material.lesson(objective, first, variety, device), network)
    held_out = held_out_batches(material, device)

    def check(tested: Network, label: str) -> float:
        mean = mean_losses(partial(objective, tested), held_out)
        terms = ", ".join(f"{name} {value:.4f}" for name, value in mean._asdict().items())
        logger.info("%s: held-out loss %.4f (%s)", label, score := material.score(mean), terms)
        return score

    logger.info(
        "Training on %s for %d steps, %.1f hours of mixtures",
        device,
        schedule.steps,
        examples * HOURS_PER_EXAMPLE,
    )
    before, saved_at = check(first, "At the start"), time.monotonic()
    steps = descend(optimiser, loss_of, schedule, done, threads)
    for done, _ in tqdm(steps, total=schedule.steps, initial=done, unit=" steps", disable=None, leave=False):  # noqa: B020
        is_check = done % max(schedule.steps // _CHECKS, 250) == 0
        if done in (1, schedule.steps) or time.monotonic() > saved_at + _SECONDS_PER_CHECKPOINT:
            checkpoint.save(done, state)
            saved_at = time.monotonic()
        if is_check and done < schedule.steps:
            check(network, f"Step {done} of {schedule.steps}")
    for weight, starting in zip(network.parameters(), first.parameters(), strict=True):
        weight.detach().lerp_(starting.detach(), keep_start)
    if not check(network, "At the end") < before:
        checkpoint_path.unlink()
        raise InputError(
            "training made the held-out mixtures no better, so no model is written; "
            "give more data or --steps, or a lower --learning-rate"
        )
    return to_model(network, guide, hours + done * schedule.batch_size * HOURS_PER_EXAMPLE)


def _train_classifier(
    classifier: Classifier, speech: AlignedSpeech, objective: Objective, main: Schedule, threads: int
) -> None:
    loss_of = partial(speech.loss, classifier, objective.analysis)
    schedule = Schedule(min(_CLASSIFIER_STEPS, main.steps), main.batch_size, _CLASSIFIER_RATE, main.seed)
    steps = descend(Optimiser(classifier.requires_grad_(True)), loss_of, schedule, 0, threads)
    losses = [loss for _, loss in tqdm(steps, total=schedule.steps, unit=" steps", disable=None, leave=False)]
    logger.info(
        "Trained a classifier of %d states: cross-entropy %.3f",
        speech.count,
        torch.stack(losses[-50:]).mean(),
    )
    classifier.requires_grad_(False)
