import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal
from scipy.fft import dct

from gsplit_enhance import (
    AudioEnhancer,
    Enhancer,
    FbankOptions,
    InputError,
    MfccOptions,
    compute_fbank,
    compute_mfcc,
    load_model,
)
from gsplit_enhance.corpus.synthetic import synthetic_speech
from gsplit_enhance.spectral import signal as pieces
from gsplit_enhance.spectral import stft
from gsplit_enhance.spectral.grid import BANDS, sine_window
from gsplit_enhance.spectral.limiter import limited
from gsplit_enhance.spectral.variances import VarianceMap, error_correlation

RNG = np.random.default_rng(0)
NOISY = (synthetic_speech(0, 16000)[:32000] + RNG.normal(0, 300, 32000)).astype(np.float32)
SECONDS = np.arange(32000) / 16000
ODD_AUDIO = {
    "silence": np.zeros(32000),
    "silence, then sound": np.append(np.zeros(64000), NOISY),
    "a constant": np.full(32000, 5000.0),
    "clipping": (NOISY * 100).clip(-32767, 32767),
    "a square wave": 32767 * np.sign(np.sin(2 * np.pi * 150 * SECONDS)),
    "music": sum(3000 * np.sin(2 * np.pi * pitch * SECONDS) for pitch in (262, 330, 392, 523)),
    "one click": 30000 * (np.arange(32000) == 9000),
    "one frame": NOISY[8000:8400],
    "huge": NOISY * 1e7,
}
FRONT_ENDS = [
    MfccOptions(),
    MfccOptions(style="psf"),
    MfccOptions(htk_compat=True, snip_edges=False, frame_shift=7.5),
    MfccOptions(sample_frequency=8000, num_mel_bins=40, num_ceps=40, use_energy=False),
    FbankOptions(num_mel_bins=80),
    FbankOptions(sample_frequency=44100, use_energy=True, use_log_fbank=False, use_power=False),
]


def test_the_transforms_equal_scipys():
    hop = stft.hop_at(44100)
    samples = RNG.normal(size=20 * hop).astype(np.float32)
    spectrum = stft.analyse(np.pad(samples, hop), hop)
    theirs = signal.ShortTimeFFT(sine_window(hop), hop, 44100, phase_shift=None).stft(samples).T
    np.testing.assert_allclose(spectrum, theirs[: len(spectrum)], atol=1e-3)
    np.testing.assert_allclose(stft.synthesise(spectrum), samples, atol=1e-5)


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_no_strength_gives_the_plain_features_and_full_strength_others(enhancer, front_end):
    plain = (compute_mfcc if isinstance(front_end, MfccOptions) else compute_fbank)(NOISY, front_end, "key")
    means, variances = enhancer.features(NOISY, front_end, strength=0, key="key")
    np.testing.assert_array_equal(means, plain)
    assert not variances.any()
    means, variances = enhancer.features(NOISY, front_end, key="key")
    assert means.shape == variances.shape == plain.shape
    assert means.dtype == variances.dtype == np.float32
    assert np.abs(means - plain).mean() > 0.3
    assert variances.min() > 0


@pytest.mark.parametrize("name", ODD_AUDIO)
def test_odd_audio_gives_finite_output_that_is_no_louder(enhancer, name):
    samples = ODD_AUDIO[name].astype(np.float32)
    for front_end in (MfccOptions(), FbankOptions(dither=0)):
        assert np.isfinite(enhancer.features(samples, front_end)).all()
    audio = enhancer.audio(samples, 16000, 1)
    assert audio.shape == samples.shape
    assert np.linalg.norm(audio) <= 1.001 * np.linalg.norm(samples)
    assert np.abs(audio).max() <= 32767


@pytest.mark.parametrize("length", [0, 1, 255, 256, 257])
def test_audio_of_any_length_keeps_it(enhancer, length):
    assert enhancer.audio(NOISY[:length], 16000).shape == (length,)


def test_the_scale_type_and_layout_of_the_samples_are_kept(enhancer):
    integers = NOISY.astype(np.int16)
    wanted = enhancer.audio(integers, 16000)
    assert wanted.dtype == np.int16
    np.testing.assert_allclose(enhancer.audio(integers / 32768, 16000) * 32768, wanted, atol=1)
    np.testing.assert_allclose(enhancer.audio(integers.astype(np.int32) << 16, 16000) / 65536, wanted, atol=1)
    stereo = np.stack([integers, np.zeros_like(integers)])
    np.testing.assert_array_equal(enhancer.audio(stereo, 16000), [wanted, 0 * wanted])
    np.testing.assert_array_equal(enhancer.audio(stereo.T, 16000).T, [wanted, 0 * wanted])


def test_floats_within_one_are_not_drowned_in_dither(enhancer):
    options, integers = MfccOptions(), NOISY.astype(np.int16)
    np.testing.assert_array_equal(
        enhancer.features(integers / 32768, options), enhancer.features(integers, options)
    )
    with pytest.warns(UserWarning, match="within ±1"):
        np.testing.assert_array_equal(
            compute_mfcc(integers / 32768, options), compute_mfcc(integers, options)
        )
    undithered = FbankOptions(dither=0)
    offset = compute_fbank(integers, undithered) - compute_fbank(integers / 32768, undithered)
    np.testing.assert_allclose(offset, 2 * np.log(32768), atol=1e-3)


def test_pieces_join_without_a_seam_and_slice_in_any_order(enhancer, monkeypatch):
    noisy = np.tile(NOISY, 6)
    whole = enhancer.signal_for_audio(noisy, 16000, 1)[:]
    means, variances = enhancer.features(noisy, MfccOptions())
    monkeypatch.setattr(pieces, "PIECE_FRAMES", 200)
    cut = enhancer.signal_for_audio(noisy, 16000, 1)
    joined = cut[:]
    assert np.abs(joined - whole).std() < 0.14 * np.abs(noisy - whole).std()  # 0.22 without context
    for start, stop in np.sort(RNG.integers(len(noisy), size=(8, 2))):
        np.testing.assert_array_equal(cut[start:stop], joined[start:stop])
    cut_means, cut_variances = enhancer.features(noisy, MfccOptions())
    assert np.corrcoef(cut_means.ravel(), means.ravel())[0, 1] > 0.98
    assert np.corrcoef(np.log(cut_variances[:, 1]), np.log(variances[:, 1]))[0, 1] > 0.9


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(0, 5000), st.integers(1, 3000), st.floats(0.1, 3))
def test_the_limiter_holds_the_peaks_however_it_is_sliced(start, count, level):
    samples = (NOISY[6000:14000] * level / np.abs(NOISY).max()).astype(np.float32)
    whole = limited(samples, 0, len(samples), -1, 1)
    np.testing.assert_array_equal(limited(samples, start, start + count, -1, 1), whole[start : start + count])
    gains = whole / samples
    assert np.abs(whole).max() <= 1
    assert np.abs(np.diff(gains)).max() < 0.01  # it does not clip
    assert gains.min() >= min(1 / np.abs(samples).max(), 1) - 1e-6


def test_cepstral_variances_equal_those_of_sampled_errors():
    shared, own = RNG.uniform(0.1, 2, (2, 40))
    errors = RNG.multivariate_normal(np.zeros(40), error_correlation(np.arange(40)), 40000) * shared**0.5
    errors += RNG.normal(size=errors.shape) * own**0.5
    lifter = 1 + 11 * np.sin(np.pi * np.arange(40) / 22)
    found = VarianceMap(dataclasses.replace(BANDS, cepstral_lifter=22))(
        np.float32([[shared, own]]), np.zeros((1, 40))
    )
    np.testing.assert_allclose(found[0], (dct(errors, norm="ortho") * lifter).var(axis=0), rtol=0.04)


def test_it_survives_pickling(enhancer):
    copy = pickle.loads(pickle.dumps(enhancer))
    np.testing.assert_array_equal(copy.audio(NOISY, 16000), enhancer.audio(NOISY, 16000))


def test_enhancing_does_not_import_pytorch():
    program = (
        "import sys, numpy, gsplit_enhance as ge; sys.modules.update(torch=None, onnx=None);"
        "ge.AudioEnhancer(ge.load_model('builtin:general')).features(numpy.ones(999), ge.FbankOptions())"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.audio(NOISY, 16000, 1.5), "from 0 to 1"),
        (lambda e: e.audio(NOISY, 16000, float("nan")), "from 0 to 1"),
        (lambda e: e.audio(NOISY, 16), "at 16 Hz"),
        (lambda e: e.audio(NOISY * np.nan, 16000), "NaN"),
        (lambda e: e.audio(NOISY.astype(np.uint8), 16000), "signed samples"),
        (lambda e: e.features(NOISY[:100], MfccOptions()), "shorter than one frame"),
        (lambda e: e.features(NOISY[None], MfccOptions()), "one channel"),
        (lambda e: AudioEnhancer("builtin:general"), "load_model"),
        (lambda e: AudioEnhancer(load_model("builtin:16k")), "spectral model"),
        (lambda e: Enhancer(load_model("builtin:general")), "works on audio"),
        (
            lambda e: AudioEnhancer(dataclasses.replace(load_model("builtin:general"), graph=b"junk")),
            "does not run",
        ),
    ],
)
def test_bad_input_names_its_cause(enhancer, call, message):
    with pytest.raises(InputError, match=message):
        call(enhancer)
