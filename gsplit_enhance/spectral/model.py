"""A trained spectral network, as its file holds it."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np


@dataclass(frozen=True, eq=False)
class SpectralModel:
    """Attributes:
    graph: the network in ONNX format. `docs/general-model.md` describes its input and outputs.
    guide: weights that only training uses, kept so that `--init` can go on with them.
    hours: of mixtures that it has learned from.
    """

    kind: ClassVar[str] = "spectral"
    graph: bytes = field(repr=False)
    guide: dict[str, np.ndarray] = field(repr=False)
    hours: float
