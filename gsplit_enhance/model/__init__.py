"""A trained model: what it holds, how it is trained, and its file."""
