"""Merging and splitting of Gaussians, after Leutnant, Krueger and Haeb-Umbach. Knows nothing of speech."""

from gsplit_enhance.gaussian.directions import dominant_directions, normalise_directions
from gsplit_enhance.gaussian.mixtures import Gaussian, Mixture, merge, split
from gsplit_enhance.gaussian.scheme import SplitScheme, eta_max, scheme_at, split_scheme

__all__ = [
    "Gaussian",
    "Mixture",
    "SplitScheme",
    "dominant_directions",
    "eta_max",
    "merge",
    "normalise_directions",
    "scheme_at",
    "split",
    "split_scheme",
]
