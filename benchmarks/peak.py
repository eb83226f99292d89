"""Print the kernels' share of one core's float32 multiply-add peak.

Only the products of the matrix algebra count as work. Exponentials, divisions, additions and moves do not.
"""

import time
from collections.abc import Callable

import click

import gsplit_enhance.cli  # noqa: F401  (limits BLAS to one thread, before NumPy loads)

# isort: split
import numba
import numpy as np

from gsplit_enhance import load_model
from gsplit_enhance.enhance.coordinates import Coordinates
from gsplit_enhance.enhance.filter import Filter
from gsplit_enhance.enhance.kernel.arguments import Noise
from gsplit_enhance.enhance.model import Model
from gsplit_enhance.kaldi.tables import TableReader
from gsplit_enhance.simd.lanes import lane_sum
from gsplit_enhance.simd.target import target
from gsplit_enhance.simd.tiles import column
from gsplit_enhance.tracker.tracker import view

CHAINS, STEPS, REPEATS = 12, 1_000_000, 50
LANES = target().register_lanes


@numba.njit
def independent_chains(steps: int, x: float) -> float:
    """CHAINS multiply-adds a step, all in registers: enough to keep every unit busy."""
    sums = column(CHAINS, LANES)
    for chain in range(CHAINS):
        sums[chain] = chain
    for _ in range(steps):
        for chain in range(CHAINS):
            sums[chain] = sums[chain] * x + x
    for chain in range(1, CHAINS):
        sums[0] += sums[chain]
    return lane_sum(sums[0])


def filter_products(model: Model, span: int) -> float:
    """Multiply-adds a frame. For static regimes it leaves out the chain and the second, pruned sweep."""
    settings, d = model.settings, model.regimes.dim
    triangle, pairs = d * (d + 1) / 2, (model.front_end.num_mel_bins + 1) // 2
    iteration = (6 * d - 2) * pairs + d**3 + d * triangle + d**3 / 3
    step = triangle + 2 * d**2
    measure = settings.num_iters * (iteration / span + triangle) + (settings.num_iters - 1) * step
    components = 2 * settings.num_splits * settings.num_directions + 1
    if not model.regimes.is_dynamic:
        return len(model.regimes.weights) * components * measure
    predict, correct = d**3 + d * triangle + d**2, 2 * d * triangle + d**2
    return len(model.regimes.weights) * (predict + components * (measure + correct))


def best_rate(products: float, call: Callable[[], object]) -> float:
    """In 10⁹ a second."""

    def seconds() -> float:
        start = time.thread_time()
        call()
        return time.thread_time() - start

    return products / min(seconds() for _ in range(REPEATS)) / 1e9


def rates(model: Model, features: np.ndarray) -> dict[str, float]:
    coordinates = Coordinates(model.front_end)
    cepstra = coordinates.to_cepstra(features)
    filter_ = Filter(model.regimes, coordinates.space, model.settings)
    noise = Noise(cepstra[:20].mean(axis=0)[None], cepstra[:20].var(axis=0)[None])
    products = len(cepstra) * filter_products(model, filter_.span)
    found = {"filter": best_rate(products, lambda: filter_.run(cepstra, noise))}
    if network := model.tracker:
        inputs = view(cepstra, coordinates.space.dct.astype(np.float32)).inputs
        blocks, width = network.outer.shape[:2]
        steps = len(cepstra) / network.stride
        products = steps * (network.first.size + 4 * blocks * width**2 + network.last.size)
        found["tracker"] = best_rate(products, lambda: network(inputs))
    return found


@click.command(help=__doc__)
@click.argument("feats_rspecifier")
@click.argument("models", nargs=-1)
def main(feats_rspecifier: str, models: tuple[str, ...]) -> None:
    features = next(frames for _, frames in TableReader(feats_rspecifier) if 300 < len(frames) < 480)
    peak = best_rate(CHAINS * LANES * STEPS, lambda: independent_chains(STEPS, 0.5))
    click.echo("| kernel | 10⁹ multiply-adds a second | share of the peak |\n|---|---|---|")
    click.echo(f"| peak | {peak:.0f} | |")
    for model in map(load_model, models):
        for name, rate in rates(model, features).items():
            click.echo(f"| `{model.preset}`, {name} | {rate:.0f} | {rate / peak:.0%} |")


if __name__ == "__main__":
    main()
