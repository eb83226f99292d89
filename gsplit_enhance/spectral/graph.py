"""The network at run time, in ONNX Runtime."""

from typing import Any, NamedTuple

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


def open_session(graph: bytes, has_fixed_shapes: bool = False) -> Any:
    """It starts no threads of its own, so it survives a fork. Several threads may run it at once."""
    import onnxruntime  # slow to import

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = has_fixed_shapes  # it keeps a plan for every length of input
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class Graph:
    """A live graph reads only the past. It takes one frame and `state_N`, and also returns `next_state_N`."""

    def __init__(self, graph: bytes) -> None:
        self.is_live = b"next_state_0" in graph
        try:
            self._session = open_session(graph, has_fixed_shapes=self.is_live)
            shapes = [output.shape for output in self(np.ones((2, BINS), np.complex64))]
        except Exception as error:  # ONNX Runtime's exceptions have no common base
            raise InputError(f"the model's graph does not run: {error}") from None
        if shapes != [(2, BINS), (2, BINS), (2, 2, BANDS.num_mel_bins)]:
            raise InputError(f"the model's graph has outputs of the wrong shapes, {shapes}")

    def __call__(self, spectrum: np.ndarray) -> Outputs:
        """`spectrum` is (frames, BINS), complex64 and contiguous, at any level."""
        if self.is_live:
            state = self.start()
            frames = [[output.copy() for output in state.step(bins)] for bins in spectrum]
            return Outputs(*map(np.array, zip(*frames, strict=True)))
        parts = spectrum.view(np.float32).reshape(1, -1, BINS, 2)
        return Outputs(*(output[0] for output in self._session.run(Outputs._fields, {INPUT: parts})))

    def start(self) -> GraphState:
        return GraphState(self._session)


class GraphState:
    """A live graph's way through one recording. Its arrays are bound once, which saves a seventh of the time.

    Two sets of states take turns as input and output.
    """

    def __init__(self, session: Any) -> None:
        self._session, self._spectrum = session, np.zeros(BINS, np.complex64)
        shapes = (BINS,), (BINS,), (2, BANDS.num_mel_bins)
        self.outputs = Outputs(*(np.zeros(shape, np.float32) for shape in shapes))
        self._states = [
            {state.name: np.zeros(state.shape, np.float32) for state in session.get_inputs()[1:]}
            for _ in range(2)
        ]
        self._bindings = [self._bound(*self._states), self._bound(*reversed(self._states))]

    def _bound(self, before: dict[str, np.ndarray], after: dict[str, np.ndarray]) -> Any:
        binding = self._session.io_binding()
        inputs = {INPUT: self._spectrum.view(np.float32).reshape(1, 1, BINS, 2), **before}
        outputs = {name: output[None, None] for name, output in self.outputs._asdict().items()}
        outputs |= {f"next_{name}": state for name, state in after.items()}
        for bind, arrays in ((binding.bind_input, inputs), (binding.bind_output, outputs)):
            for name, array in arrays.items():
                bind(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
        return binding

    def step(self, bins: np.ndarray) -> Outputs:
        """Overwrite `outputs` with the next frame's. Bins that are missing count as zero."""
        self._spectrum[: len(bins)] = bins
        self._session.run_with_iobinding(self._bindings[0])
        self._bindings.reverse()
        return self.outputs
