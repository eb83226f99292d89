"""What every stream offers, whether it takes features or audio."""

from typing import Protocol

import numpy as np


class Streaming[Result](Protocol):
    """One recording, enhanced as it arrives. The results, joined, do not depend on how it is cut."""

    def push(self, chunk: np.ndarray, /) -> Result:
        """Take the next chunk, and return what is now ready, perhaps nothing."""

    def finish(self) -> Result:
        """End the recording, and return the rest."""
