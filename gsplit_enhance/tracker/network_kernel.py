"""The network's blocks, forwards and backwards, for utterances laid end to end between `bounds`."""

import numpy as np

from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.compile import inline, kernel, subroutine
from gsplit_enhance.simd.lanes import load, maximum, splat, store, where_greater
from gsplit_enhance.simd.matmul import add_product_to

_LEAK = 0.1
"""The rectifier's slope below zero, which keeps units from dying."""


@subroutine
def _sum_rows(out: np.ndarray, rows: np.ndarray, factor: float) -> None:
    for j in range(0, rows.shape[1], LANES):
        total = splat(0.0)
        for t in range(len(rows)):
            total += load(rows, t * rows.shape[1] + j)
        store(out, j, total * factor)


@subroutine
def _set_rows(out: np.ndarray, row: np.ndarray) -> None:
    for t in range(len(out)):
        for j in range(0, out.shape[1], LANES):
            store(out, t * out.shape[1] + j, load(row, j))


@inline
def _tap(weights: np.ndarray, index: int, size: int) -> np.ndarray:
    return weights[index * size : (index + 1) * size]


@subroutine
def _convolve(out: np.ndarray, rows: np.ndarray, weights: np.ndarray, dilation: int) -> None:
    """outₜ += [rowsₜ₋d, rowsₜ, rowsₜ₊d] W."""
    size = rows.shape[1]
    add_product_to(out, rows, _tap(weights, 1, size))
    if dilation < len(out):
        add_product_to(out[dilation:], rows[:-dilation], _tap(weights, 0, size))
        add_product_to(out[:-dilation], rows[dilation:], _tap(weights, 2, size))


@subroutine
def _block(
    after: np.ndarray,
    active: np.ndarray,
    before: np.ndarray,
    inner: np.ndarray,
    outer: np.ndarray,
    dilation: int,
    bounds: np.ndarray,
    spare: np.ndarray,
) -> None:
    """active = relu(taps and mean of before); after = before + active outer. `spare` has two rows."""
    size = before.shape[1]
    for index in range(len(bounds) - 1):
        start, end = bounds[index], bounds[index + 1]
        rows, gates = before[start:end], active[start:end]
        _sum_rows(spare[:1], rows, 1 / len(rows))
        _set_rows(spare[1:], inner[4 * size :])
        add_product_to(spare[1:], spare[:1], _tap(inner, 3, size))
        _set_rows(gates, spare[1:])
        _convolve(gates, rows, inner, dilation)
        for j in range(start * size, end * size, LANES):
            store(active, j, maximum(load(active, j), _LEAK * load(active, j)))
            store(after, j, load(before, j))
        add_product_to(after[start:end], gates, outer)


@kernel()
def forward(
    hidden: np.ndarray,
    active: np.ndarray,
    inner: np.ndarray,
    outer: np.ndarray,
    dilations: np.ndarray,
    bounds: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Every block in turn, from hidden[0]."""
    for i in range(len(dilations)):
        _block(hidden[i + 1], active[i], hidden[i], inner[i], outer[i], int(dilations[i]), bounds, spare)


@kernel()
def backward(
    slope: np.ndarray,
    active: np.ndarray,
    before: np.ndarray,
    reversed_weights: tuple[np.ndarray, np.ndarray],
    gradients: tuple[np.ndarray, np.ndarray],
    dilation: int,
    bounds: np.ndarray,
    spare: np.ndarray,
) -> None:
    """Turn `slope` from ∂/∂after into ∂/∂before, and add to the inner and outer `gradients`.

    In `reversed_weights` each square is transposed and the outer taps change places. `spare` has three rows
    more than the longest utterance.
    """
    size = before.shape[1]
    (inner, outer), (inner_gradient, outer_gradient) = reversed_weights, gradients
    total, mean, pooled = spare[:1], spare[1:2], spare[2:3]
    for index in range(len(bounds) - 1):
        start, end = bounds[index], bounds[index + 1]
        rows, gates, slopes, gated = (
            before[start:end],
            active[start:end],
            slope[start:end],
            spare[3 : 3 + end - start],
        )
        add_product_to(outer_gradient, gates.T, slopes)
        for j in range(0, (3 + end - start) * size, LANES):
            store(spare, j, splat(0.0))
        add_product_to(gated, slopes, outer)
        for j in range(0, gated.size, LANES):
            store(gated, j, load(gated, j) * where_greater(load(gates, j), 0.0, 1.0, _LEAK))
        _sum_rows(total, gated, 1.0)
        _sum_rows(mean, rows, 1 / len(rows))
        add_product_to(_tap(inner_gradient, 3, size), mean.T, total)
        add_product_to(pooled, total, _tap(inner, 3, size))
        for j in range(0, size, LANES):
            store(
                inner_gradient,
                4 * size * size + j,
                load(inner_gradient, 4 * size * size + j) + load(total, j),
            )
            share = load(pooled, j) / len(rows)
            for t in range(len(rows)):
                store(slopes, t * size + j, load(slopes, t * size + j) + share)
        _convolve(slopes, gated, inner, dilation)
        for tap in range(3):
            shift = (tap - 1) * dilation
            first, last = max(0, -shift), len(rows) - max(0, shift)
            if first < last:
                add_product_to(
                    _tap(inner_gradient, tap, size), rows[first + shift : last + shift].T, gated[first:last]
                )
