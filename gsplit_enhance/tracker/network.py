"""A residual network of dilated convolutions over time, with its gradient.

    h⁰ = [x, 1] W_in,   hˡ⁺¹ₜ = hˡₜ + relu([hˡₜ₋d, hˡₜ, hˡₜ₊d, meanₜ hˡ, 1] Uˡ) Vˡ,   output = [hᴸ, 1] W_out

The relu is leaky. Frames beyond either end of an utterance count as zero.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gsplit_enhance.simd.memory import aligned, aligned_empty, aligned_zeros, padded
from gsplit_enhance.simd.products import add_product, product
from gsplit_enhance.simd.standalone import StandaloneKernel

_forward = StandaloneKernel("gsplit_enhance.tracker.network_kernel", "forward")
_backward = StandaloneKernel("gsplit_enhance.tracker.network_kernel", "backward")
_WEIGHTS = ("first", "inner", "outer", "last")


class Trace(NamedTuple):
    """A forward pass: the inputs, every hˡ, every block's relu, and the output."""

    inputs: np.ndarray
    hidden: np.ndarray
    active: np.ndarray
    output: np.ndarray


def _affine(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = aligned_empty(len(rows), weights.shape[1])
    out[:] = weights[-1]
    add_product(out, rows, weights[:-1])
    return out


def _affine_gradient(out: np.ndarray, rows: np.ndarray, slope: np.ndarray) -> None:
    add_product(out[:-1], rows.T, slope)
    out[-1] = slope.sum(axis=0)


@dataclass(frozen=True, eq=False)
class Network:
    """W_in is `first`, the stacks of Uˡ and Vˡ are `inner` and `outer`, and W_out is `last`.

    All are float32 and a multiple of 16 wide.
    """

    first: np.ndarray
    inner: np.ndarray
    outer: np.ndarray
    last: np.ndarray
    dilations: np.ndarray

    @classmethod
    def untrained(
        cls, inputs: int, size: int, outputs: int, dilations: Sequence[int], rng: np.random.Generator
    ) -> Network:
        def random(gain: float, *shape: int) -> np.ndarray:
            return aligned(rng.normal(0, gain / shape[-2] ** 0.5, shape))

        blocks = len(dilations)
        return cls(
            random(1.0, inputs + 1, size),
            random(1.0, blocks, 4 * size + 1, size),
            random(0.3, blocks, size, size),
            padded(np.zeros((size + 1, outputs))),
            np.array(dilations, np.int32),
        )

    def matrices(self) -> Iterator[np.ndarray]:
        yield from (self.first, *self.inner, *self.outer, self.last)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.trace(inputs, np.array([0, len(inputs)])).output

    def trace(self, inputs: np.ndarray, bounds: np.ndarray) -> Trace:
        """Run on utterances laid end to end, the i-th from bounds[i] to bounds[i + 1]."""
        blocks, size = len(self.dilations), self.first.shape[1]
        hidden, active = (
            aligned_empty(blocks + 1, len(inputs), size),
            aligned_empty(blocks, len(inputs), size),
        )
        hidden[0], spare = _affine(inputs, self.first), aligned_empty(2, size)
        _forward(hidden, active, self.inner, self.outer, self.dilations, bounds, spare)
        return Trace(inputs, hidden, active, _affine(hidden[-1], self.last))

    def gradient(self, trace: Trace, bounds: np.ndarray, output_slope: np.ndarray) -> Network:
        """A loss's derivative with respect to each weight, given that with respect to the output."""
        size = self.first.shape[1]
        out = replace(self, **{name: aligned_zeros(*getattr(self, name).shape) for name in _WEIGHTS})
        _affine_gradient(out.last, trace.hidden[-1], output_slope)
        slope = product(output_slope, aligned(self.last[:-1].T))
        spare = aligned_empty(3 + np.diff(bounds).max(), size)
        for i, dilation in reversed(list(enumerate(self.dilations.tolist()))):
            taps = self.inner[i, :-1].reshape(4, size, size)[[2, 1, 0, 3]]
            reversed_weights = aligned(taps.mT).reshape(-1, size), aligned(self.outer[i].T)
            gradients = out.inner[i], out.outer[i]
            _backward(
                slope, trace.active[i], trace.hidden[i], reversed_weights, gradients, dilation, bounds, spare
            )
        _affine_gradient(out.first, trace.inputs, slope)
        return out
