"""The tracker: a small network that tells the filter the noise and the channel, and makes a first guess."""
