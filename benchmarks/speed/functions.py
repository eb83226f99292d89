"""The rows for Python functions. Each builder returns our call and, if there is one, its peer's."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import python_speech_features as psf
import soundfile
from commands import PRESETS
from scipy.signal import resample_poly
from workloads import HIRES, ONE, STANDARD, TENTH, WHOLE, Workload

from gsplit_enhance import gaussian
from gsplit_enhance.acoustic.scoring import Scorer
from gsplit_enhance.cli.feature_options import read_mfcc_config
from gsplit_enhance.cli.model_files import read_model
from gsplit_enhance.enhance.enhancer import Enhancer
from gsplit_enhance.frontend.cmn import apply_cmn
from gsplit_enhance.frontend.deltas import append_deltas
from gsplit_enhance.frontend.features import compute_mfcc
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.resample import Resampled
from gsplit_enhance.frontend.transform import splice_transform
from gsplit_enhance.kaldi.audio import read_audio
from gsplit_enhance.kaldi.audio_table import AudioReader
from gsplit_enhance.kaldi.gmm_model import read_gmm_model
from gsplit_enhance.kaldi.matrices import read_matrix
from gsplit_enhance.kaldi.tables import TableReader
from gsplit_enhance.kaldi.text import read_text_table

GAUSSIANS, DIMENSIONS = 10_000, 26

Call = Callable[[], object]
Calls = tuple[Call, Call | None]


class FunctionRow(NamedTuple):
    name: str
    build: Callable[..., Calls]  # takes the workload and, if there is a preset, the path of its model
    peer_name: str = ""
    size: str = TENTH
    shape: str = STANDARD
    peer_modules: tuple[str, ...] = ()  # optional packages, imported before the clock starts
    preset: str = ""


def function_rows() -> Iterator[FunctionRow]:
    batch = f"{GAUSSIANS:,} Gaussians", f"{DIMENSIONS} dimensions", ("pyest.gm",)
    yield FunctionRow("split(), eigenvector", lambda _: _split(False), "PyEst split_gaussian", *batch)
    yield FunctionRow("split(), given direction", lambda _: _split(True), "PyEst split_gaussian", *batch)
    yield FunctionRow("merge()", _merge, "PyEst GaussianMixture", *batch)
    for size, shape in ((ONE, STANDARD), (WHOLE, STANDARD), (TENTH, HIRES)):
        yield FunctionRow("compute_mfcc()", _mfcc, "kaldi-native-fbank", size, shape, ("kaldi_native_fbank",))
    yield FunctionRow("compute_mfcc(), psf", _psf_mfcc, "python_speech_features")
    yield FunctionRow("Resampled(), to twice the rate", _resample, "scipy resample_poly")
    yield FunctionRow("read_audio()", _read_audio, "soundfile.read", WHOLE)
    for shape in (STANDARD, HIRES):
        yield FunctionRow("apply_cmn()", _cmn, "x - x.mean(0)", WHOLE, shape)
        yield FunctionRow("append_deltas()", _deltas, "python_speech_features", TENTH, shape)
    yield FunctionRow("splice_transform()", _splice, size=WHOLE)
    yield FunctionRow("Scorer.score()", _score)
    for preset in PRESETS:
        yield FunctionRow(f"Enhancer.enhance(), {preset}", _enhance, preset=preset)
        streamed = partial(_enhance, max_lookahead=20)
        yield FunctionRow(f"Enhancer.stream(20), {preset}", streamed, size=ONE, preset=preset)


def _on_each(items: list[Any], function: Callable[[Any], object]) -> Call:
    def call() -> None:
        for item in items:
            function(item)

    return call


def _matrices(rspecifier: str) -> list[np.ndarray]:
    return [matrix for _, matrix in TableReader(rspecifier)]


def _samples(workload: Workload) -> list[np.ndarray]:
    return [recording.channel(0)[:] for _, recording in AudioReader(workload.wav())]


def _gaussians() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    means, directions = rng.standard_normal((2, GAUSSIANS, DIMENSIONS))
    roots = rng.standard_normal((GAUSSIANS, DIMENSIONS, 2 * DIMENSIONS))
    return means, roots @ roots.mT, directions


def _split(along_given_directions: bool) -> Calls:
    means, covariances, directions = _gaussians()
    given = directions if along_given_directions else [None] * GAUSSIANS

    def peer() -> None:
        from pyest import gm

        options = gm.GaussSplitOptions(L=3, lam=1e-3)  # three components, as ours
        for mean, covariance, direction in zip(means, covariances, given, strict=True):
            gm.split_gaussian(1.0, mean, covariance, options, direction=direction)

    return lambda: gaussian.split(
        means, covariances, directions[:, None] if along_given_directions else 1
    ), peer


def _merge(_: Workload) -> Calls:
    mixtures = [np.array(field) for field in gaussian.split(*_gaussians()[:2])]

    def peer() -> None:
        from pyest import gm

        for fields in zip(*mixtures, strict=True):
            mixture = gm.GaussianMixture(*fields)
            mixture.mean(), mixture.cov()

    return lambda: gaussian.merge(*mixtures), peer


def _mfcc(workload: Workload) -> Calls:
    options, utterances = read_mfcc_config(workload.config()), _samples(workload)

    def peer(samples: np.ndarray) -> np.ndarray:
        import kaldi_native_fbank

        settings = kaldi_native_fbank.MfccOptions()
        settings.frame_opts.samp_freq, settings.frame_opts.dither = options.sample_frequency, options.dither
        settings.num_ceps, settings.mel_opts.num_bins = options.num_ceps, options.num_mel_bins
        extractor = kaldi_native_fbank.OnlineMfcc(settings)
        extractor.accept_waveform(options.sample_frequency, samples.astype(np.float32).tolist())
        return np.array([extractor.get_frame(i) for i in range(extractor.num_frames_ready)])

    return _on_each(utterances, lambda samples: compute_mfcc(samples, options)), _on_each(utterances, peer)


def _psf_mfcc(workload: Workload) -> Calls:
    rate, utterances = read_mfcc_config(workload.config()).sample_frequency, _samples(workload)
    options = MfccOptions(style="psf", sample_frequency=rate)
    ours = _on_each(utterances, lambda samples: compute_mfcc(samples, options))
    return ours, _on_each(utterances, lambda samples: psf.mfcc(samples, rate))


def _resample(workload: Workload) -> Calls:
    utterances = [samples.astype(np.float32) for samples in _samples(workload)]
    ours = _on_each(utterances, lambda samples: Resampled(samples, 8000, 16000)[:])
    return ours, _on_each(utterances, lambda samples: resample_poly(samples, 2, 1))


def _read_audio(workload: Workload) -> Calls:
    paths = list(read_text_table(workload.wav()).values())
    return _on_each(paths, read_audio), _on_each(paths, lambda path: soundfile.read(path, dtype="int16"))


def _cmn(workload: Workload) -> Calls:
    utterances = _matrices(workload.feats())
    return _on_each(utterances, apply_cmn), _on_each(utterances, lambda feats: feats - feats.mean(axis=0))


def _deltas(workload: Workload) -> Calls:
    utterances = _matrices(workload.feats())
    return _on_each(utterances, append_deltas), _on_each(utterances, lambda x: psf.delta(psf.delta(x, 2), 2))


def _splice(workload: Workload) -> Calls:
    transforms = [read_matrix(workload.lda())]
    return _on_each(_matrices(workload.feats()), lambda feats: splice_transform(feats, transforms)), None


def _enhance(workload: Workload, model: Path, max_lookahead: int | None = None) -> Calls:
    enhancer = Enhancer(read_model(str(model)))
    return _on_each(_matrices(workload.feats()), lambda feats: enhancer.enhance(feats, max_lookahead)), None


def _score(workload: Workload) -> Calls:
    scorer = Scorer(read_gmm_model(str(workload.acoustic_model())).mixtures)
    pairs = list(zip(_matrices(workload.deltas()), _matrices(workload.delta_vars()), strict=True))
    return _on_each(pairs, lambda pair: scorer.score(*pair)), None
