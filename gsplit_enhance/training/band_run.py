"""One training run of the band network."""

import logging

import numpy as np
from torch import Tensor

from gsplit_enhance.spectral.model import SpectralModel
from gsplit_enhance.training.band_losses import FRONT_ENDS, BandObjective
from gsplit_enhance.training.band_network import BandNetwork
from gsplit_enhance.training.descent import Schedule, descend
from gsplit_enhance.training.export import from_model, to_band_graph
from gsplit_enhance.training.losses import Objective
from gsplit_enhance.training.optimiser import Optimiser
from gsplit_enhance.training.run import Material, best_device, held_out_batches, mean_losses

logger = logging.getLogger(__name__)

_VARIETY, _STEPS_PER_CHECK = 100, 100


def train_band_graph(material: Material, start: SpectralModel, schedule: Schedule, threads: int) -> bytes:
    """Teach a spectral model's network to do without audio, and return its graph."""
    device, (body, guide) = best_device(), from_model(start)
    network = BandNetwork.from_spectral(body).to(device)
    objective = BandObjective(Objective(guide)).to(device)
    mixer, held_out = material.mixer(False, _VARIETY, device), held_out_batches(material, device)

    def loss_of(size: int, rng: np.random.Generator) -> Tensor:
        mixture = mixer.batch(size, rng)
        return objective(network, mixture, rng.choice(len(FRONT_ENDS), p=list(FRONT_ENDS.values()))).total()

    for step, _ in descend(Optimiser(network, objective), loss_of, schedule, 0, threads):
        if step % _STEPS_PER_CHECK == 0 or step == schedule.steps:
            mean = mean_losses(lambda batch: objective(network, batch, 0), held_out)
            logger.info("Step %d of %d: held-out loss %.4f", step, schedule.steps, mean.of_outputs())
    return to_band_graph(network)
