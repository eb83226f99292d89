"""Estimating clean cepstra and their variances from noisy ones."""
