"""A seeded starting point for EM, by splitting the frames into clusters."""

from collections.abc import Sequence

import numpy as np

from gsplit_enhance.prior.em import Statistics, regressors, update
from gsplit_enhance.prior.regimes import Regimes

_SLOPE_REACH = 2
_SLOPE_WEIGHT = 1.0
_TWO_MEANS_PASSES = 4


def _with_slopes(cepstra: np.ndarray) -> np.ndarray:
    """Rising and falling sounds then start in different regimes, which sharpens the transitions."""
    edged = np.pad(cepstra, [(_SLOPE_REACH, _SLOPE_REACH), (0, 0)], mode="edge")
    return np.hstack([cepstra, _SLOPE_WEIGHT * (edged[2 * _SLOPE_REACH :] - edged[: -2 * _SLOPE_REACH])])


def _bisect(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Two-means from a random start; True for the points on one side."""
    centred = points - points.mean(axis=0)
    side = centred @ (centred.T @ (centred @ centred[rng.integers(len(points))])) > 0
    for _ in range(_TWO_MEANS_PASSES):
        if side.all() or not side.any():
            return np.arange(len(points)) % 2 == 0
        near, far = (mask @ centred / np.float32(mask.sum()) for mask in (side, ~side))
        side = centred @ (near - far) > (near @ near - far @ far) / 2
    return side


def cluster(points: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Split the widest cluster until there are `count`.

    Siblings stay neighbours, so the regimes that share a vector are alike and can be skipped together.
    """
    clusters, widths = [np.arange(len(points))], [1.0]
    while len(clusters) < count:
        widest = int(np.argmax(widths))
        members = clusters[widest]
        side = _bisect(points[members], rng) if len(members) > 1 else np.ones(len(members), bool)
        halves = [members[side], members[~side]]
        clusters[widest : widest + 1] = halves
        widths[widest : widest + 1] = [len(h) and len(h) * points[h].var(axis=0).sum() for h in halves]
    return clusters


def initial_regimes(
    utterances: Sequence[np.ndarray], count: int, dynamic: bool, rng: np.random.Generator
) -> Regimes:
    """Regimes fitted to a hard clustering of the frames."""
    frames = np.concatenate(utterances, dtype=np.float64)
    dim = frames.shape[1]
    covariance = np.atleast_2d(np.cov(frames.T, bias=True)) + 1e-2 * np.eye(dim)
    unset = np.empty(0)
    blank = Regimes(
        unset,
        unset,
        unset,
        np.zeros((count * dynamic, dim, dim)),
        unset,
        unset,
        frames.mean(axis=0).astype(np.float32),
        covariance.astype(np.float32),
    )
    clusters = cluster(np.concatenate([_with_slopes(x) for x in utterances], dtype=np.float32), count, rng)
    z = np.concatenate([regressors(blank, cepstra) for cepstra in utterances])
    labels, moments = np.empty(len(z), int), np.empty((count, z.shape[1], z.shape[1]))
    for label, members in enumerate(clusters):
        labels[members] = label
        moments[label] = z[members].T.astype(np.float64) @ z[members]
    moves = np.zeros((count, count))
    np.add.at(moves, (labels[:-1], labels[1:]), 1)
    return update(blank, Statistics(moments, moves))
