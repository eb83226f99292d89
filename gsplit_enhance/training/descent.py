"""Gradient descent on batches that are drawn afresh from a seed, so that a run can be repeated or resumed."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gsplit_enhance.errors import InputError
from gsplit_enhance.training.optimiser import Optimiser

PARTS, PART_SIZE = 2, 8
"""A step sums the gradients of this many parts, each of this many examples and on a thread of its own."""
_WARM_UP_STEPS = 30
_DECAY_SHARE = 0.8


class Schedule(NamedTuple):
    steps: int
    peak_rate: float
    seed: int

    def rate(self, step: int) -> float:
        """It rises quickly, holds, and falls in a straight line to nothing."""
        remaining = (self.steps + 1 - step) / self.steps
        return self.peak_rate * min(step / min(_WARM_UP_STEPS, self.steps / 4), 1, remaining / _DECAY_SHARE)


def descend(
    optimiser: Optimiser,
    loss_of: Callable[[np.random.Generator], Tensor],
    schedule: Schedule,
    done: int,
    threads: int,
) -> Iterator[tuple[int, float]]:
    """Take the steps after the first `done`, and yield the number and the loss of each.

    Parts on separate threads scale better than threads within each small operation, which get the other
    cores.
    """

    def slope(step: int, part: int) -> tuple[float, tuple[Tensor, ...]]:
        loss = loss_of(np.random.default_rng([schedule.seed, step, part]))
        return loss.item(), torch.autograd.grad(loss, optimiser.weights)

    def set_up_thread() -> None:
        torch.set_num_threads(max(threads // PARTS, 1))
        torch.set_flush_denormal(True)

    with ThreadPoolExecutor(min(threads, PARTS), initializer=set_up_thread) as pool:
        for step in range(done + 1, schedule.steps + 1):
            losses, gradients = zip(*pool.map(partial(slope, step), range(PARTS)), strict=True)
            if not np.isfinite(losses).all():
                raise InputError(f"training diverged at step {step}; try a lower --learning-rate")
            optimiser.step(gradients, schedule.rate(step), step, pool.map)
            yield step, float(np.mean(losses))
