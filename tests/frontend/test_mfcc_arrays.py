import dataclasses

import numpy as np
import pytest
import python_speech_features as psf
from hypothesis import given, settings
from hypothesis import strategies as st

from gsplit_enhance.errors import InputError
from gsplit_enhance.frontend import features
from gsplit_enhance.frontend.features import compute_mfcc
from gsplit_enhance.frontend.filter_bank import analysis_window, mel_filters
from gsplit_enhance.frontend.options import MfccOptions
from gsplit_enhance.frontend.resample import Resampled
from gsplit_enhance.frontend.signal import mirror_extended
from gsplit_enhance.frontend.space import CepstralSpace

NARROWBAND = MfccOptions(
    sample_frequency=8000, window_type="hamming", low_freq=64, use_energy=False, dither=0
)
NOISE = np.random.default_rng(0).normal(0, 1000, 20011).round()


def plain_log_mel(frames, options):
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames - options.preemphasis_coefficient * np.c_[frames[:, 0], frames[:, :-1]]
    power = np.abs(np.fft.rfft(frames * analysis_window(options), options.fft_size)) ** 2
    return np.log(power @ mel_filters(options).T)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(half_length=st.integers(16, 600), shift=st.integers(1, 700), pad=st.booleans())
def test_any_frame_length_agrees_with_numpys_fft(half_length, shift, pad):
    options = dataclasses.replace(
        NARROWBAND,
        frame_length=half_length / 4,
        frame_shift=shift / 8,
        round_to_power_of_two=pad,
        num_mel_bins=5,
        num_ceps=5,
    )
    frames = np.lib.stride_tricks.sliding_window_view(NOISE[:3000], 2 * half_length)[::shift]
    space = CepstralSpace(options)
    log_mel = space.to_orthonormal(compute_mfcc(NOISE[:3000], options)) @ space.dct
    np.testing.assert_allclose(log_mel, plain_log_mel(frames, options), atol=1e-3)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"sample_frequency": 8000, "use_energy": False}, {"samplerate": 8000, "appendEnergy": False}),
        ({"sample_frequency": 22050}, {"samplerate": 22050, "nfft": 1024}),
        ({"round_to_power_of_two": False, "cepstral_lifter": 0}, {"nfft": 400, "ceplifter": 0}),
        (
            {
                "window_type": "hamming",
                "num_mel_bins": 40,
                "num_ceps": 20,
                "low_freq": 100,
                "high_freq": -400,
            },
            {"winfunc": np.hamming, "nfilt": 40, "numcep": 20, "lowfreq": 100, "highfreq": 7600},
        ),
    ],
)
@pytest.mark.parametrize("samples", [NOISE, NOISE[:2000], np.r_[np.zeros(2000), NOISE]], ids=len)
def test_psf_style_equals_python_speech_features(ours, theirs, samples):
    feats = compute_mfcc(samples, MfccOptions(style="psf", **ours))
    np.testing.assert_allclose(feats, psf.mfcc(samples, **theirs), atol=1e-3)


@pytest.mark.parametrize("change", [{}, {"snip_edges": False}, {"style": "psf", "dither": 1}])
@pytest.mark.parametrize("samples", [NOISE, Resampled(NOISE, 11025, 16000)], ids=["array", "resampled"])
def test_features_do_not_depend_on_how_the_work_is_cut(monkeypatch, change, samples):
    whole = compute_mfcc(samples, MfccOptions(**change), "a")
    monkeypatch.setattr(features, "_SAMPLES_PER_CALL", 1)
    np.testing.assert_array_equal(compute_mfcc(samples, MfccOptions(**change), "a"), whole)


@settings(max_examples=200, derandomize=True)
@given(length=st.integers(1, 12), start=st.integers(-30, 30), count=st.integers(1, 40))
def test_reflection_repeats_the_edge_sample(length, start, count):
    expected = np.pad(NOISE[:length], 100, "symmetric")[100 + start :][:count]
    np.testing.assert_array_equal(mirror_extended(NOISE[:length], start, start + count), expected)


def test_dither_is_a_function_of_the_key():
    first, again, other = (compute_mfcc(NOISE, MfccOptions(), key) for key in "aab")
    np.testing.assert_array_equal(first, again)
    assert (first != other).any(axis=1).all()


def test_dither_acts_like_gaussian_noise_drawn_afresh_for_each_frame():
    options = dataclasses.replace(NARROWBAND, dither=2, num_ceps=23)
    space = CepstralSpace(options)
    log_mel = space.to_orthonormal(compute_mfcc(np.zeros(800_000), options)) @ space.dct
    expected = plain_log_mel(np.random.default_rng(1).normal(0, 2, (10_000, 200)), options)
    np.testing.assert_allclose(log_mel.mean(axis=0), expected.mean(axis=0), atol=0.05)
    np.testing.assert_allclose(log_mel.std(axis=0), expected.std(axis=0), rtol=0.06)
    assert abs(np.corrcoef(log_mel[1:, 10], log_mel[:-1, 10])[0, 1]) < 0.05


TIME = np.arange(8000)
HARD_SIGNALS = {
    "silence": np.zeros(8000),
    "clipping": np.clip(NOISE * 1000, -32768, 32767),
    "tone": 30000 * np.sin(np.pi * TIME / 8),
    "nyquist": 32767 * (-1.0) ** TIME,
    "constant": np.full(8000, -32768, np.int16),
    "offset": NOISE + 20000,
    "impulse": np.eye(1, 8000, 4000)[0],
    "faint": NOISE * 1e-30,
    "loud": NOISE * 1e8,
    "one frame": NOISE[:400],
}


@pytest.mark.parametrize("name", HARD_SIGNALS)
@pytest.mark.parametrize("change", [{}, {"dither": 0}, {"dither": 0, "raw_energy": False}, {"style": "psf"}])
def test_hard_signals_give_finite_features(name, change):
    feats = compute_mfcc(HARD_SIGNALS[name], MfccOptions(**change))
    assert feats.size
    assert np.isfinite(feats).all()


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (NOISE[:199], "shorter than one frame"),
        (NOISE[:0], "shorter than one frame"),
        (np.r_[np.nan, NOISE], "NaN"),
        (NOISE * 1e20, "beyond"),
        (np.zeros((1000, 2)), "one channel"),
    ],
)
def test_unusable_audio_is_refused(samples, cause):
    with pytest.raises(InputError, match=cause):
        compute_mfcc(samples, NARROWBAND)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"style": "htk"}, "--style"),
        ({"num_ceps": 24}, "--num-ceps"),
        ({"num_ceps": 1.5}, "--num-ceps"),
        ({"num_mel_bins": 200}, "too many"),
        ({"num_mel_bins": 10**9}, "--num-mel-bins"),
        ({"frame_length": 0.025}, "milliseconds"),
        ({"frame_length": 1e9}, "--frame-length"),
        ({"frame_shift": 0}, "--frame-shift"),
        ({"high_freq": 9000}, "--high-freq"),
        ({"sample_frequency": float("nan")}, "finite"),
        ({"dither": 1e25}, "--dither"),
        ({"window_type": "kaiser"}, "--window-type"),
        ({"use_energy": "false"}, "bool"),
        ({"style": "psf", "snip_edges": False}, "psf has no"),
        ({"sample_frequency": 22050, "round_to_power_of_two": False}, "even"),
        ({"colour": 1}, "unknown"),
    ],
)
def test_impossible_options_name_their_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        compute_mfcc(NOISE, MfccOptions.from_dict(change))


@pytest.mark.parametrize("use_energy", [False, True])
def test_orthonormal_cepstra_undo_the_lifter_and_the_htk_order(use_energy):
    plain = MfccOptions(dither=0, cepstral_lifter=0, use_energy=use_energy, num_ceps=40, num_mel_bins=40)
    options = MfccOptions.from_dict(plain.to_dict() | {"cepstral_lifter": 22, "htk_compat": True})
    space = CepstralSpace(options)
    np.testing.assert_allclose(space.dct @ space.dct.T, np.eye(40), atol=1e-12)
    orthonormal = compute_mfcc(NOISE, plain)
    np.testing.assert_allclose(space.to_orthonormal(compute_mfcc(NOISE, options)), orthonormal, atol=1e-4)
    variances = np.arange(1.0, 41)
    linear_map = space.from_orthonormal(np.eye(40))
    np.testing.assert_allclose(space.variances_from_orthonormal(variances), variances @ linear_map**2)


def test_a_lifter_that_erases_a_coefficient_cannot_be_undone():
    with pytest.raises(InputError, match="coefficient 3"):
        CepstralSpace(MfccOptions(cepstral_lifter=2)).to_orthonormal(np.zeros(13))


@pytest.mark.parametrize(
    "options", [NARROWBAND, MfccOptions(), MfccOptions(style="psf")], ids=["8k", "16k", "psf"]
)
def test_phase_variances_are_close_to_a_simulation(options):
    frames = np.random.default_rng(2).standard_normal((2, 8000, options.frame_samples))
    speech, noise = np.fft.rfft(frames * analysis_window(options), options.fft_size)
    filters = mel_filters(options).T
    alpha = (
        (speech * noise.conj()).real
        @ filters
        / np.sqrt(abs(speech) ** 2 @ filters * (abs(noise) ** 2 @ filters))
    )
    np.testing.assert_allclose(CepstralSpace(options).phase_variances, alpha.var(axis=0), rtol=0.2)
