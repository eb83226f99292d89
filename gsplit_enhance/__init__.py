"""Noise-robust cepstra, with their uncertainty, for Kaldi recognisers."""

__version__ = "0.1.0"
