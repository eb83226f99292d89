"""The network at run time, in ONNX Runtime."""

from typing import NamedTuple

import numpy as np

from gsplit_enhance.errors import InputError
from gsplit_enhance.spectral.grid import BANDS, BINS

INPUT = "spectrum"


class Outputs(NamedTuple):
    """The graph's outputs, under its names.

    Attributes:
        feature_gains: (frames, BINS) from 0 to 2, which bring the log mel energies closest to clean speech's.
        audio_gains: (frames, BINS) from 0 to 1, which bring the sound closest.
        variances: (frames, 2, bands) of the log mel errors; see `grid.shared_error_correlation`.
    """

    feature_gains: np.ndarray
    audio_gains: np.ndarray
    variances: np.ndarray


class Graph:
    """It starts no threads of its own, so it survives a fork. Several threads may call it at once."""

    def __init__(self, graph: bytes) -> None:
        import onnxruntime  # slow to import

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every length of recording
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
            self._first_state = {
                state.name: np.zeros(state.shape, np.float32) for state in self._session.get_inputs()[1:]
            }
            shapes = [output.shape for output in self(np.ones((2, BINS), np.complex64))]
        except Exception as error:  # ONNX Runtime's exceptions have no common base
            raise InputError(f"the model's graph does not run: {error}") from None
        if shapes != [(2, BINS), (2, BINS), (2, 2, BANDS.num_mel_bins)]:
            raise InputError(f"the model's graph has outputs of the wrong shapes, {shapes}")

    def __call__(self, spectrum: np.ndarray) -> Outputs:
        """`spectrum` is (frames, BINS), complex64 and contiguous, at any level."""
        parts = spectrum.view(np.float32).reshape(1, -1, BINS, 2)
        return Outputs(
            *(output[0] for output in self._session.run(Outputs._fields, {INPUT: parts, **self._first_state}))
        )
