"""One training run: the classifier if there are alignments, then the network, with held-out checks."""

import copy
import logging
import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from gsplit_enhance.errors import InputError
from gsplit_enhance.spectral.grid import RATE
from gsplit_enhance.spectral.model import SpectralModel
from gsplit_enhance.training.checkpoint import Checkpoint
from gsplit_enhance.training.classifier import AlignedSpeech, Classifier, Guide
from gsplit_enhance.training.descent import PART_SIZE, PARTS, Schedule, descend
from gsplit_enhance.training.export import from_model, to_model
from gsplit_enhance.training.losses import Losses, Objective
from gsplit_enhance.training.mixing import EXAMPLE_SAMPLES, Mixer
from gsplit_enhance.training.network import Network
from gsplit_enhance.training.optimiser import Optimiser
from gsplit_enhance.training.sources import Pool

logger = logging.getLogger(__name__)

HOURS_PER_STEP = PARTS * PART_SIZE * EXAMPLE_SAMPLES / RATE / 3600
_CLASSIFIER_STEPS, _CLASSIFIER_RATE = 1000, 5e-3
_STEPS_PER_CHECK = 250
_SECONDS_PER_CHECKPOINT = 60
_HELD_OUT_PARTS = 12


@dataclass(frozen=True)
class Material:
    """Each source is a pair of pools: one to train on, and one held out."""

    speech: Sequence[tuple[Pool, Pool]]
    noise: tuple[Pool, Pool] | None
    rooms: Sequence[np.ndarray]
    aligned: AlignedSpeech | None

    def mixer(self, held_out: bool) -> Mixer:
        noise = self.noise[held_out] if self.noise else None
        return Mixer([pools[held_out] for pools in self.speech], noise, self.rooms, seed=held_out)

    def checksum(self) -> int:
        pools = [pool for pair in (*self.speech, self.noise or ()) for pool in pair]
        arrays = [*(recording for pool in pools for recording in pool.recordings), *self.rooms]
        return zlib.crc32(
            np.array(
                [zlib.crc32(a.data) for a in (*arrays, *(self.aligned.states if self.aligned else ()))]
            ).data
        )


def train(
    material: Material, start: SpectralModel | None, schedule: Schedule, threads: int, checkpoint_path: Path
) -> SpectralModel:
    """Raises `InputError` unless the result beats its start on the held-out mixtures."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(schedule.seed)
    network, guide = from_model(start) if start else (Network(), None)
    if material.aligned:
        guide = Guide(material.aligned.count)
    objective = Objective(guide).to(device)
    optimiser = Optimiser(network.to(device), objective)
    first = copy.deepcopy(network)

    settings = material.checksum(), schedule.peak_rate, schedule.seed, start and zlib.crc32(start.graph)
    checkpoint = Checkpoint(checkpoint_path, zlib.crc32(repr(settings).encode()))
    state = [*optimiser.weights, *optimiser.momenta, *optimiser.squares, *objective.parameters()]
    if done := checkpoint.restore(state):
        logger.info("Resuming after step %d from %s", done, checkpoint_path)
    elif material.aligned and guide:
        _train_classifier(guide.classifier, material.aligned, objective, schedule, threads)

    mixer, held_out_mixer = material.mixer(held_out=False), material.mixer(held_out=True)
    held_out = [
        held_out_mixer.batch(PART_SIZE, np.random.default_rng(part)) for part in range(_HELD_OUT_PARTS)
    ]

    def losses(tested: Network, batch: tuple[np.ndarray, np.ndarray]) -> Losses:
        return objective(tested, *(torch.from_numpy(audio).to(device) for audio in batch))

    def loss_of(rng: np.random.Generator) -> Tensor:
        return losses(network, mixer.batch(PART_SIZE, rng)).total()

    @torch.no_grad()
    def check(tested: Network, label: str) -> float:
        mean = Losses(*torch.stack([torch.stack(losses(tested, batch)) for batch in held_out]).mean(dim=0))
        terms = ", ".join(f"{name} {value:.4f}" for name, value in mean._asdict().items())
        logger.info("%s: held-out loss %.4f (%s)", label, mean.of_outputs(), terms)
        return float(mean.of_outputs())

    logger.info(
        "Training on %s for %d steps, %.1f hours of mixtures",
        device,
        schedule.steps,
        schedule.steps * HOURS_PER_STEP,
    )
    before, saved_at = check(first, "At the start"), time.monotonic()
    steps = descend(optimiser, loss_of, schedule, done, threads)
    for done, _ in tqdm(steps, total=schedule.steps, initial=done, unit=" steps", disable=None, leave=False):  # noqa: B020
        is_check = done % _STEPS_PER_CHECK == 0
        if is_check or done in (1, schedule.steps) or time.monotonic() > saved_at + _SECONDS_PER_CHECKPOINT:
            checkpoint.save(done, state)
            saved_at = time.monotonic()
        if is_check and done < schedule.steps:
            check(network, f"Step {done} of {schedule.steps}")
    if check(network, "At the end") >= before:
        checkpoint_path.unlink()
        raise InputError(
            "training made the held-out mixtures no better, so no model is written; "
            "give more data or --steps, or a lower --learning-rate"
        )
    return to_model(network, guide, (start.hours if start else 0) + done * HOURS_PER_STEP)


def _train_classifier(
    classifier: Classifier, speech: AlignedSpeech, objective: Objective, main: Schedule, threads: int
) -> None:
    def loss_of(rng: np.random.Generator) -> Tensor:
        return speech.loss(classifier, objective.analysis, PART_SIZE, rng)

    schedule = Schedule(min(_CLASSIFIER_STEPS, main.steps), _CLASSIFIER_RATE, main.seed)
    steps = descend(Optimiser(classifier.requires_grad_(True)), loss_of, schedule, 0, threads)
    losses = [loss for _, loss in tqdm(steps, total=schedule.steps, unit=" steps", disable=None, leave=False)]
    logger.info("Trained a classifier of %d states: cross-entropy %.3f", speech.count, np.mean(losses[-50:]))
    classifier.requires_grad_(False)
