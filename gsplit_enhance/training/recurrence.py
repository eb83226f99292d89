"""A GRU's recurrence, for training on a CPU.

PyTorch's own adds to the weights' gradient at every frame. Here that is one product for the whole sequence.
"""

from typing import Any

import torch
from torch import Tensor


class GatedRecurrence(torch.autograd.Function):
    """With r, z = σ(x_rz + W_rz h + b_rz) and n = tanh(x_n + r (W_n h + b_n)), h ← n + z (h − n).

    It takes the (frames, batch, 3 × size) inputs x, the first h, W and b, and gives (frames, batch, size).
    """

    @staticmethod
    def forward(context: Any, inputs: Tensor, first: Tensor, weights: Tensor, biases: Tensor) -> Tensor:
        size, transposed = weights.shape[1], weights.T.contiguous()
        sums = biases.expand_as(inputs).clone()
        sums[..., : 2 * size] += inputs[..., : 2 * size]
        candidates = inputs[..., 2 * size :].clone()
        states = first.repeat(len(inputs) + 1, 1, 1)
        columns = sums, sums[..., : 2 * size], *sums.split(size, dim=2), candidates, states[:-1], states[1:]
        for total, gates, reset, update, past, candidate, last, state in zip(*columns, strict=True):
            total.addmm_(last, transposed)
            gates.sigmoid_()
            torch.lerp(candidate.addcmul_(reset, past).tanh_(), last, update, out=state)
        context.save_for_backward(sums, candidates, states, weights)
        return states[1:]

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, ...]:
        sums, candidates, states, weights = context.saved_tensors
        resets, updates, pasts = sums.chunk(3, dim=2)
        by_candidate = (1 - updates) * (1 - candidates.square())
        by_past, by_update = by_candidate * resets, (states[:-1] - candidates) * updates * (1 - updates)
        by_sums = torch.stack([by_past * pasts * (1 - resets), by_update, by_past], dim=2)
        of_states = torch.cat([torch.zeros_like(states[:1]), slopes[0]])
        columns = by_sums, by_sums.flatten(2), updates, of_states[:-1], of_states[1:]
        for factors, of_sums, update, earlier, later in reversed(list(zip(*columns, strict=True))):
            factors.mul_(later.unsqueeze(1))  # which turns `by_sums` into the slopes of the sums
            earlier.addcmul_(later, update).addmm_(of_sums, weights)
        of_inputs = torch.cat([by_sums[:, :, :2].flatten(2), by_candidate * of_states[1:]], dim=2)
        rows = by_sums.view(-1, len(weights))
        return of_inputs, of_states[0], rows.T @ states[:-1].flatten(0, 1), rows.sum(dim=0)
