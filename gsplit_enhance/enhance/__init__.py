"""The cepstral way: its models, their training, and estimating clean cepstra from noisy ones."""
