"""Model and accumulator files, on top of `container`."""

import dataclasses
import hashlib
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import numpy as np

from gsplit_enhance.container import read_container, write_container
from gsplit_enhance.enhance.model import Model
from gsplit_enhance.enhance.settings import Settings
from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.prior.em import Statistics
from gsplit_enhance.prior.regimes import Regimes, check_size
from gsplit_enhance.simd import LANES
from gsplit_enhance.simd.memory import aligned
from gsplit_enhance.spectral.model import SpectralModel
from gsplit_enhance.tracker.network import Network
from gsplit_enhance.tracker.tracker import Track, count_inputs

AnyModel = Model | SpectralModel

_LARGEST_PARAMETER = 1e6
_GUIDE = "guide."
_WITH_TRACKER, _FILTER_ALONE = "tracked", "recursive"
"""The kinds that files give the two cepstral methods."""


def _named_arrays(prefix: str, record: Any) -> dict[str, np.ndarray]:
    return {f"{prefix}.{field.name}": getattr(record, field.name) for field in dataclasses.fields(record)}


def encode_model(stream: IO[bytes], model: AnyModel) -> None:
    if isinstance(model, SpectralModel):
        arrays = {_GUIDE + name: weights for name, weights in model.guide.items()}
        arrays["graph"] = np.frombuffer(model.graph, np.uint8)
        write_container(stream, "model", {"kind": model.kind, "hours": model.hours}, arrays)
        return
    header = {
        "kind": _WITH_TRACKER if model.tracker else _FILTER_ALONE,
        "front_end": model.front_end.to_dict(),
        "preset": model.preset,
        "settings": dataclasses.asdict(model.settings),
    }
    tracker = _named_arrays("tracker", model.tracker) if model.tracker else {}
    write_container(
        stream, "model", header, {"pause": model.pause, **_named_arrays("regimes", model.regimes), **tracker}
    )


def decode_model(stream: IO[bytes]) -> AnyModel:
    header, arrays = read_container(stream, "model")
    # The first release wrote no kind. It had these two.
    kind = header.get("kind", _WITH_TRACKER if "tracker.first" in arrays else _FILTER_ALONE)
    if not isinstance(kind, str) or kind not in _DECODERS:
        raise InputError(
            f"the model's kind, {kind!r:.40}, is unknown to this release, "
            f"which reads {', '.join(_DECODERS)}; upgrade gsplit-enhance"
        )
    try:
        return _DECODERS[kind](header, arrays)
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise InputError(f"the model is inconsistent: {error}") from None


def _cepstral_model(header: dict[str, Any], arrays: dict[str, np.ndarray], has_tracker: bool) -> Model:
    """The kernels check no bounds, so every shape and index is checked here."""
    front_end = MfccOptions.from_dict(header["front_end"])
    if any(array.size and np.abs(array).max() > _LARGEST_PARAMETER for array in arrays.values()):
        raise ValueError("a parameter is absurdly large")
    regimes = _regimes(arrays, front_end.num_ceps)
    tracker = _tracker(arrays, front_end) if has_tracker else None
    pause = _take(arrays, "pause", 2, regimes.dim)
    settings = Settings(**header["settings"])
    return Model(front_end, str(header["preset"]), settings, regimes, tracker, pause)


def _spectral_model(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> SpectralModel:
    graph = arrays.pop("graph").tobytes()
    guide = {name.removeprefix(_GUIDE): weights for name, weights in arrays.items()}
    return SpectralModel(graph, guide, float(header["hours"]))


_DECODERS: dict[str, Callable[[dict[str, Any], dict[str, np.ndarray]], AnyModel]] = {
    "spectral": _spectral_model,
    _FILTER_ALONE: partial(_cepstral_model, has_tracker=False),
    _WITH_TRACKER: partial(_cepstral_model, has_tracker=True),
}


def _take(arrays: dict[str, np.ndarray], name: str, *shape: int, dtype: type = np.float32) -> np.ndarray:
    array = arrays[name]
    if array.shape != shape or array.dtype != dtype:
        raise ValueError(f"{name} is {array.dtype} {array.shape}, expected {np.dtype(dtype)} {shape}")
    return aligned(array) if dtype is np.float32 else array


def _regimes(arrays: dict[str, np.ndarray], dim: int) -> Regimes:
    count, listed = arrays["regimes.successors"].shape
    check_size(count, dim)
    regimes = Regimes(
        weights=_take(arrays, "regimes.weights", count),
        successors=_take(arrays, "regimes.successors", count, listed, dtype=np.int32),
        successor_probabilities=_take(arrays, "regimes.successor_probabilities", count, listed),
        dynamics=_take(arrays, "regimes.dynamics", count if len(arrays["regimes.dynamics"]) else 0, dim, dim),
        offsets=_take(arrays, "regimes.offsets", count, dim),
        covariances=_take(arrays, "regimes.covariances", count, dim, dim),
        mean=_take(arrays, "regimes.mean", dim),
        covariance=_take(arrays, "regimes.covariance", dim, dim),
    )
    if regimes.successors.min() < 0 or regimes.successors.max() >= count:
        raise ValueError("a successor is not a regime")
    if regimes.weights.min() <= 0 or regimes.successor_probabilities.min() < 0:
        raise ValueError("a probability is negative")
    np.linalg.cholesky(np.concatenate([regimes.covariances, regimes.covariance[None]]))
    return regimes


def _tracker(arrays: dict[str, np.ndarray], front_end: MfccOptions) -> Network:
    blocks, size, _ = arrays["tracker.outer"].shape
    outputs = len(Track._fields) * front_end.num_ceps
    network = Network(
        _take(arrays, "tracker.first", count_inputs(front_end.num_ceps, front_end.num_mel_bins) + 1, size),
        _take(arrays, "tracker.inner", blocks, 4 * size + 1, size),
        _take(arrays, "tracker.outer", blocks, size, size),
        _take(arrays, "tracker.last", size + 1, outputs + -outputs % LANES),
        _take(arrays, "tracker.dilations", blocks, dtype=np.int32),
    )
    if size % LANES or not size or network.dilations.min() < 1:
        raise ValueError("the tracker's width or dilations are invalid")
    return network


def _fingerprint(regimes: Regimes) -> str:
    return hashlib.sha256(regimes.offsets.tobytes() + regimes.covariances.tobytes()).hexdigest()[:16]


def encode_statistics(stream: IO[bytes], statistics: Statistics, regimes: Regimes) -> None:
    header = {"model": _fingerprint(regimes), "log_likelihood": statistics.log_likelihood}
    write_container(stream, "statistics", header, {"moments": statistics.moments, "moves": statistics.moves})


def decode_statistics(stream: IO[bytes], regimes: Regimes) -> Statistics:
    header, arrays = read_container(stream, "statistics")
    if header.get("model") != _fingerprint(regimes):
        raise InputError("the statistics were accumulated with another model")
    size = 1 + regimes.dim * (1 + regimes.is_dynamic)
    try:
        return Statistics(
            _take(arrays, "moments", regimes.count, size, size, dtype=np.float64),
            _take(arrays, "moves", regimes.count, regimes.count, dtype=np.float64),
            float(header["log_likelihood"]),
        )
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"the statistics are inconsistent: {error}") from None
