"""What every stream offers, whether it takes features or audio."""

from typing import Protocol, TypeVar

import numpy as np

Result_co = TypeVar("Result_co", covariant=True)


class Streaming(Protocol[Result_co]):
    """One recording, enhanced as it arrives. The results, joined, do not depend on how it is cut."""

    def push(self, chunk: np.ndarray, /) -> Result_co:
        """Take the next chunk, and return what is now ready, perhaps nothing."""

    def finish(self) -> Result_co:
        """End the recording, and return the rest."""
