"""How loud an utterance is. A prior for use with a tracker is trained with every utterance equally loud."""

import numpy as np

_LOUD_FRACTION = 8


def loudness(c0: np.ndarray) -> float:
    """Mean C0 of the loudest eighth of the frames."""
    count = max(1, len(c0) // _LOUD_FRACTION)
    return float(np.sort(c0)[-count:].sum() / count)
