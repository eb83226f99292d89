"""Connected-word utterances, spliced from isolated words."""

from collections.abc import Sequence

import numpy as np

WORD_LEVEL = 1000.0  # RMS, on the 16-bit scale
LEVEL_SPREAD_DB = 3.0
FLOOR_DB = -45.0  # a quiet room, since digital silence would be unlike any recording
END_PAUSE_SECONDS = (0.25, 0.4)
INNER_PAUSE_SECONDS = (0.0, 0.1)


def join_words(words: Sequence[np.ndarray], sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """Splice words at one level, with short pauses between them and longer ones at both ends."""

    def pause(seconds: tuple[float, float]) -> np.ndarray:
        return np.zeros(round(rng.uniform(*seconds) * sample_rate))

    pieces = [pause(END_PAUSE_SECONDS)]
    for word in words:
        pieces += [(word - word.mean()) / word.std(), pause(INNER_PAUSE_SECONDS)]
    samples = np.concatenate([*pieces, pause(END_PAUSE_SECONDS)])
    samples += rng.normal(0, 10 ** (FLOOR_DB / 20), len(samples))
    return samples * WORD_LEVEL * 10 ** (rng.uniform(-LEVEL_SPREAD_DB, LEVEL_SPREAD_DB) / 20)
