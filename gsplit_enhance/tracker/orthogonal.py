"""The step direction of the Muon optimiser, for NumPy's arrays and PyTorch's tensors alike."""

from typing import Any

_QUINTIC = (3.4445, -4.775, 2.0315)
"""Iterating σ ← aσ + bσ³ + cσ⁵ drives every singular value in (0, 1] close to one."""


def orthogonalised(matrix: Any) -> Any:
    """Approximately U Vᵀ for matrix = U Σ Vᵀ. The iteration runs on the smaller Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    gram = matrix @ matrix.T
    trace = gram.trace() + 1e-30
    gram /= trace
    norm = (gram * gram).sum() ** 0.5 + 1e-6
    gram /= norm
    transform = None
    for remaining in (3, 2, 1, 0):
        step = _QUINTIC[1] * gram + _QUINTIC[2] * (gram @ gram)
        step.reshape(-1)[:: len(step) + 1] += _QUINTIC[0]
        transform = step if transform is None else step @ transform
        if remaining:
            gram = step @ gram @ step
    return transform / (trace * norm) ** 0.5 @ matrix
