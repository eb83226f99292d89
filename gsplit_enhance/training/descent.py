"""Gradient descent on batches that are drawn afresh from a seed, so that a run can be repeated or resumed."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gsplit_enhance.errors import InputError
from gsplit_enhance.training.optimiser import Optimiser

_CPU_PARTS = 2
"""On a CPU, a step sums the gradients of this many parts of its batch, each on a thread of its own."""
_WARM_UP_STEPS, _WARM_UP_SHARE = 30, 0.01
_DECAY_SHARE = 0.8
_STEPS_PER_LOOK = 25
"""Reading a loss makes the program wait for a GPU."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    peak_rate: float
    seed: int

    def rate(self, step: int) -> float:
        """It rises quickly, holds, and falls in a straight line to nothing, which ends the run."""
        warm_up = min(max(_WARM_UP_STEPS, _WARM_UP_SHARE * self.steps), self.steps / 4)
        remaining = (self.steps + 1 - step) / self.steps
        return self.peak_rate * min(step / warm_up, 1, remaining / _DECAY_SHARE)


def descend(
    optimiser: Optimiser,
    loss_of: Callable[[int, np.random.Generator], Tensor],
    schedule: Schedule,
    done: int,
    threads: int,
) -> Iterator[tuple[int, Tensor]]:
    """Take the steps after the first `done`, and yield the number and the loss of each.

    `loss_of` draws a batch of a given size. Parts on separate threads scale better than threads within each
    small operation, which get the other cores.
    """
    on_gpu = optimiser.weights[0].is_cuda
    parts = 1 if on_gpu else _CPU_PARTS

    def slope(step: int, part: int) -> tuple[Tensor, tuple[Tensor, ...]]:
        size = (schedule.batch_size + part) // parts
        loss = loss_of(size, np.random.default_rng([schedule.seed, step, part]))
        return loss.detach(), torch.autograd.grad(loss, optimiser.weights)

    def set_up_thread() -> None:
        torch.set_num_threads(max(threads // parts, 1))
        torch.set_flush_denormal(True)

    with ThreadPoolExecutor(min(threads, parts), initializer=set_up_thread) as pool:
        map_ = map if on_gpu else pool.map
        for step in itertools.count(done + 1):
            if (rate := schedule.rate(step)) <= 0:
                return
            losses, gradients = zip(*map_(partial(slope, step), range(parts)), strict=True)
            loss = torch.stack(losses).mean()
            if (not on_gpu or step % _STEPS_PER_LOOK == 0) and not loss.isfinite():
                raise InputError(f"training diverged by step {step}; try a lower --learning-rate")
            optimiser.step(gradients, rate, step, map_)
            yield step, loss
