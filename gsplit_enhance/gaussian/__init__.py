"""Merging and splitting of Gaussians, after Leutnant, Krueger and Haeb-Umbach."""

from gsplit_enhance.gaussian.scheme import SplitScheme, eta_max, scheme_at, split_scheme

__all__ = ["SplitScheme", "eta_max", "scheme_at", "split_scheme"]
