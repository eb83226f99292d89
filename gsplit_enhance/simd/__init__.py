"""Vector arithmetic for Numba kernels, and their compile cache. Knows nothing of speech."""

LANES = 16
"""Floats that one vector holds side by side."""
