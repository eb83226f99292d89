"""The clean-speech prior, a switching linear dynamic model: its parameters and their training."""
