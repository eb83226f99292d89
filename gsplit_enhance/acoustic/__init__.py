"""Scoring and estimating a recogniser's Gaussian mixtures from frames that come with variances."""
