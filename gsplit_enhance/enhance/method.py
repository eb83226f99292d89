"""What `Enhancer` needs of a method."""

from typing import Protocol

import numpy as np

from gsplit_enhance.estimate import Estimate


class Method[Memory](Protocol):
    """Works on (T, D) orthonormal cepstra with no digital silence. Threads may share one."""

    def whole(self, noisy: np.ndarray) -> Estimate:
        """Enhance a complete utterance."""

    def new_memory(self) -> Memory:
        """What one stream carries from part to part."""

    def part(self, visible: np.ndarray, start: int, end: int, memory: Memory) -> Estimate:
        """Enhance a stream's next frames, `visible[start:end]`. The others are their context."""
