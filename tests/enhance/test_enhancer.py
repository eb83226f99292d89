"""The enhancer on arrays, with small models trained on synthetic speech."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import recordings

from gsplit_enhance import (
    Enhancer,
    InputError,
    MfccOptions,
    append_deltas,
    compute_mfcc,
    load_model,
    train_model,
)
from gsplit_enhance.cli.add_noise import read_mono
from gsplit_enhance.enhance.coordinates import Coordinates
from gsplit_enhance.enhance.pause_noise import estimate_noise
from gsplit_enhance.enhance.table_fit import TableFit

both_methods = pytest.mark.parametrize("preset", ["paper", "fast"])


@pytest.mark.parametrize("preset", ["paper", "fast", "accurate"])
def test_enhancing_brings_features_closer_and_variances_are_of_the_right_size(toy, preset):
    enhancer = Enhancer(toy.model(preset))
    means, variances = enhancer.enhance(toy.noisy)
    assert toy.error(means) < 0.75 * toy.error(toy.noisy)
    assert 1 / 3 < ((means - toy.clean).var(axis=0) / variances.mean(axis=0)).mean() < 3
    assert toy.error(enhancer.enhance(toy.clean).means) < 0.3 * toy.error(toy.noisy)


@pytest.mark.parametrize("preset", ["paper", "fast"])
def test_variances_on_clean_speech_are_near_the_squared_errors(toy, preset):
    means, variances = Enhancer(toy.model(preset)).enhance(toy.clean)
    assert 1 / 1.5 < ((means - toy.clean).var(axis=0) / variances.mean(axis=0)).mean() < 1.5


@both_methods
@pytest.mark.parametrize(
    "options",
    [
        {"use_energy": True, "dither": 1.0},
        {"style": "psf", "use_energy": True},
        {"sample_frequency": 16000, "num_ceps": 40, "num_mel_bins": 40, "low_freq": 20, "high_freq": -400},
    ],
    ids=["kaldi defaults", "psf", "hires"],
)
def test_other_front_ends(make_toy, preset, options):
    toy = make_toy(**options)
    assert toy.error(Enhancer(toy.model(preset)).enhance(toy.noisy).means) < 0.9 * toy.error(toy.noisy)


@pytest.mark.parametrize(("snr", "is_filtered"), [(25, False), (-5, True)])
def test_many_regimes_are_updated_only_where_the_tracker_is_in_doubt(snr, is_filtered):
    model = load_model("builtin:16k")
    noisy = compute_mfcc(recordings.in_noise(1, snr), model.front_end)
    default, alone = (
        Enhancer(model, general_weight=0, **more).enhance(noisy) for more in ({}, {"filter_weight": 0})
    )
    assert np.array_equal(default.means, alone.means) != is_filtered


@both_methods
def test_lifter_and_htk_order_only_rearrange_the_result(toy, preset):
    model = toy.model(preset)
    options = replace(toy.options, htk_compat=True, cepstral_lifter=0)
    found = Enhancer(replace(model, front_end=options)).enhance(compute_mfcc(toy.mixture, options))
    expected = Enhancer(model).enhance(toy.noisy)
    scales = np.r_[2**0.5, 1 / (1 + 11 * np.sin(np.pi * np.arange(1, 13) / 22))]
    np.testing.assert_allclose(found.means, np.roll(expected.means * scales, -1, axis=1), atol=0.03)
    np.testing.assert_allclose(
        found.variances, np.roll(expected.variances * scales**2, -1, axis=1), rtol=0.03
    )


@pytest.mark.parametrize("options", [{}, {"raw_energy": False}, {"style": "psf"}])
def test_c0_is_recovered_from_the_energy(make_toy, options):
    toy = make_toy(**options)
    with_energy = replace(toy.options, use_energy=True)
    features, coordinates = compute_mfcc(toy.mixture, with_energy), Coordinates(with_energy)
    cepstra = coordinates.to_cepstra(features)
    assert np.abs(np.median(cepstra[:, 0] - toy.noisy[:, 0])) < 3
    assert (cepstra[:, 0] - toy.noisy[:, 0]).std() < 0.5 * toy.noisy[:, 0].std()
    np.testing.assert_allclose(coordinates.to_features(cepstra, cepstra**2)[0], features, atol=1e-3)


@pytest.mark.parametrize("gain", [0.1, 10])
def test_gain_only_shifts_c0(toy, gain):
    enhancer = Enhancer(toy.model("fast"))
    change = enhancer.enhance(toy.features(gain * toy.mixture)).means - enhancer.enhance(toy.noisy).means
    np.testing.assert_allclose(
        change, np.tile(np.eye(13)[0] * 23**0.5 * np.log(gain**2), (len(change), 1)), atol=0.05
    )


@both_methods
@pytest.mark.parametrize("dither", [0.0, 1.0])
def test_digital_silence_does_not_poison_the_noise_estimate(toy, preset, dither):
    model = replace(toy.model(preset), front_end=replace(toy.options, dither=dither))
    zeros, (head, tail) = np.zeros(8000), np.split(toy.mixture, [800])
    features = compute_mfcc(np.concatenate([zeros, head, zeros, tail, zeros]), model.front_end)
    rows = np.arange(len(toy.noisy))
    means = Enhancer(model).enhance(features).means
    assert toy.error(means[rows + 100 + 100 * (rows >= 9)]) < 1.2 * toy.error(
        Enhancer(model).enhance(toy.noisy).means
    )
    assert abs(means[50, 0] - toy.clean[:10, 0].mean()) < 8


def test_windows_of_a_long_recording_join_up(toy):
    enhancer, count = Enhancer(toy.model("fast")), 9
    means = enhancer.enhance(np.tile(toy.noisy, (count, 1))).means
    alone = toy.error(enhancer.enhance(toy.noisy).means)
    assert max(map(toy.error, np.split(means, count))) < 1.25 * alone


def hard_signals(toy):
    time, rng = np.arange(8000) / 8000, np.random.default_rng(0)
    noise = rng.normal(0, 1, len(toy.speech))
    yield from (
        np.zeros(8000),
        np.full(8000, 9000.0),
        toy.mixture + 20000,
        (100 * toy.speech).clip(-32768, 32767),
    )
    yield from (np.round(20000 * np.sin(2 * np.pi * hertz * time)) for hertz in (50, 440, 1000, 3210))
    yield from (
        toy.speech + 10000 * noise,
        300 * noise,
        toy.mixture[:200],
        toy.mixture[:280],
        toy.speech / 100,
    )
    yield from (
        30000 * np.sign(np.sin(900 * time)),
        30000.0 * (np.arange(8000) % 1700 == 0),
        20000 * np.sin(9000 * time**2),
    )


@both_methods
@pytest.mark.parametrize(
    "options", [{}, {"dither": 1.0}, {"use_energy": True}, {"style": "psf", "num_mel_bins": 23}]
)
def test_hard_signals_give_finite_features_and_positive_variances(toy, preset, options):
    front_end = MfccOptions(**{"sample_frequency": 8000, "use_energy": False, "dither": 0} | options)
    enhancer = Enhancer(replace(toy.model(preset), front_end=front_end))
    for samples in hard_signals(toy):
        features = compute_mfcc(samples, front_end)
        means, variances = enhancer.enhance(features)
        assert means.shape == variances.shape == features.shape
        assert np.abs(means).max() < 2000
        assert 0 < variances.min() <= variances.max() < 1e7


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda toy: toy.noisy - toy.noisy.mean(axis=0), "mean has been removed"),
        (lambda toy: toy.clean - np.concatenate(toy.train).mean(axis=0), "mean has been removed"),
        (lambda toy: append_deltas(toy.noisy)[0], "deltas"),
        (lambda toy: np.ones((50, 23)), "filter banks"),
        (
            lambda toy: (
                Coordinates(toy.options).to_cepstra(toy.noisy) @ Coordinates(toy.options).space.dct[:, :13]
            ),
            "filter banks",
        ),
        (lambda toy: compute_mfcc(toy.mixture, replace(toy.options, cepstral_lifter=0)), "lifter=0"),
        (lambda toy: compute_mfcc(toy.mixture, replace(toy.options, cepstral_lifter=12)), "lifter near 12"),
        (lambda toy: compute_mfcc(toy.mixture, replace(toy.options, htk_compat=True)), "htk-compat=true"),
        (lambda toy: compute_mfcc(toy.mixture, replace(toy.options, use_energy=True)), "use-energy=true"),
        (lambda toy: np.where(np.eye(*toy.noisy.shape), np.nan, toy.noisy), "NaN"),
        (lambda toy: 10 / np.log(10) * Coordinates(toy.options).to_cepstra(toy.noisy), "decibels"),
        (lambda toy: toy.noisy * 1e6, "not cepstra"),
        (lambda toy: toy.noisy[:0], "empty"),
    ],
)
def test_features_that_do_not_fit_are_refused_with_the_cause(toy, make, cause):
    with pytest.raises(InputError, match=cause):
        Enhancer(toy.model("paper")).enhance(make(toy))


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"use_energy": True}, "use-energy=false"), ({"cepstral_lifter": 0}, "lifter near")],
)
def test_ordinary_features_do_not_fit_other_models(toy, options, cause):
    model = replace(toy.model("paper"), front_end=replace(toy.options, **options))
    with pytest.raises(InputError, match=cause):
        Enhancer(model).enhance(toy.noisy)


@both_methods
@pytest.mark.parametrize("lookahead", [0, 20])
def test_a_stream_gives_the_same_numbers_for_any_chunking(toy, preset, lookahead):
    enhancer, rng = Enhancer(toy.model(preset)), np.random.default_rng(lookahead)
    whole = enhancer.enhance(toy.noisy, max_lookahead=lookahead)
    assert toy.error(whole.means) < 0.9 * toy.error(toy.noisy)
    for cuts in (np.arange(len(toy.noisy)), np.sort(rng.integers(len(toy.noisy), size=9))):
        stream, pieces, waiting = enhancer.stream(lookahead), [], 0
        for chunk in np.split(toy.noisy, cuts):
            pieces.append(stream.push(chunk))
            waiting += len(chunk) - len(pieces[-1].means)
            assert waiting <= lookahead
        for expected, rows in zip(whole, zip(*pieces, stream.finish(), strict=True), strict=True):
            np.testing.assert_array_equal(np.concatenate(rows), expected)


@pytest.mark.parametrize("lookahead", [None, 20])
def test_a_long_pause_in_clean_speech_keeps_its_level(shared_data, lookahead):
    model = load_model("builtin:16k")
    speech = compute_mfcc(read_mono(str(shared_data / "an4/test/fcaw-cen1.flac"))[0], model.front_end)
    quiet = speech[np.argsort(speech[:, 0])[:30]]
    features = np.vstack([quiet[np.random.default_rng(0).integers(30, size=1000)], speech])
    change = Enhancer(model).enhance(features, lookahead).means[:1000, 0] - features[:1000, 0]
    assert abs(change.mean()) < 0.25 * np.ptp(speech[:, 0])


@pytest.mark.parametrize("options", [{"frame_shift": 5}, {"frame_shift": 30}, {"frame_length": 64}])
def test_unusual_framing_fits_its_own_front_end(make_toy, options):
    toy = make_toy(**options)
    fit = TableFit(Coordinates(toy.options))
    for features in toy.train:
        fit.add(features)
        fit.check()


def test_a_table_of_odd_sounds_fits(toy):
    fit = TableFit(Coordinates(toy.options))
    for samples in hard_signals(toy):
        fit.add(toy.features(samples))
        fit.check()


@both_methods
@pytest.mark.parametrize("lookahead", [None, 20])
def test_features_of_audio_within_one_are_enhanced_like_any_others(toy, preset, lookahead):
    enhancer, shift = Enhancer(toy.model(preset)), np.eye(13)[0] * 23**0.5 * np.log(32768.0**2)
    features = toy.features(np.concatenate([toy.mixture, np.zeros(4000)]))
    quiet = np.where(features[:, :1] > 0, features - shift, features)  # Silence stays at the floor.
    found, expected = (enhancer.enhance(rows, lookahead).means for rows in (quiet, features))
    np.testing.assert_allclose(found + shift, expected, atol=0.5)


@pytest.mark.parametrize("dither", [0.0, 1.0])
def test_speech_drowned_in_dither_is_reported(toy, dither, warnings_logged):
    enhancer = Enhancer(replace(toy.model("paper"), front_end=replace(toy.options, dither=dither)))
    dithered = toy.features(toy.speech / 32768 + np.random.default_rng(0).normal(size=len(toy.speech)))
    for features, expected in [(toy.clean, 0), (dithered, 3)]:
        enhancer.enhance(features)
        enhancer.enhance(features, max_lookahead=20)
        stream = enhancer.stream(20)
        for chunk in np.array_split(features, 9):
            stream.push(chunk)
        stream.finish()
        assert warnings_logged.text.count("multiply it by 32768") == expected


@pytest.fixture
def warnings_logged(caplog, monkeypatch):
    logger = logging.getLogger(Enhancer.__module__)
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    return caplog


@pytest.mark.parametrize(
    ("preset", "context", "idle"),
    [
        ("fast", {}, {"gamma": 0.2}),
        ("paper", {"num_splits": 0}, {"eta_ratio": 0.3}),
        ("paper", {}, {"filter_weight": 0.3}),
        ("fast", {"filter_weight": 0}, {"num_iters": 2}),
    ],
)
def test_a_setting_with_no_effect_is_reported(toy, warnings_logged, preset, context, idle):
    expected = Enhancer(toy.model(preset), **context).enhance(toy.noisy)
    Enhancer(toy.model("fast"), num_splits=1, gamma=0.2)
    assert not warnings_logged.text
    np.testing.assert_array_equal(Enhancer(toy.model(preset), **context, **idle).enhance(toy.noisy), expected)
    assert f"--{next(iter(idle)).replace('_', '-')} has no effect" in warnings_logged.text


def test_a_name_in_place_of_a_model_gets_the_call_to_make():
    with pytest.raises(InputError, match=r"load_model\('builtin:16k'\)"):
        Enhancer("builtin:16k")


def test_true_pauses_give_the_noise_unchanged(toy):
    coordinates = Coordinates(toy.options)
    noisy = coordinates.to_cepstra(toy.noisy)
    noise = estimate_noise(noisy[:20], noisy, coordinates.space.dct)
    np.testing.assert_array_equal(noise.means[0], noisy[:20].mean(axis=0))


@pytest.mark.parametrize(("lookahead", "limit"), [(None, 0.03), (20, 0.1)])
def test_paper_leaves_clean_speech_with_no_pause_at_its_ends_alone(shared_data, lookahead, limit):
    options = MfccOptions(use_energy=False, dither=0)
    paths = sorted((shared_data / "an4/train").iterdir())[::10]
    utterances = [compute_mfcc(read_mono(str(path))[0], options) for path in paths]
    enhancer, changes = Enhancer(train_model(utterances[10:], options, "paper")), []
    for features in utterances[:10]:
        first, last = np.flatnonzero(features[:, 0] > features[:, 0].max() - 25)[[0, -1]]
        speech = features[first : last + 1]
        change = enhancer.enhance(speech, lookahead).means - speech
        changes.append((change.var(axis=0) / speech.var(axis=0)).mean())
    assert np.mean(changes) < limit


def test_much_digital_silence_is_not_taken_for_mean_normalisation():
    options = replace(load_model("builtin:16k").front_end, dither=0)
    fit = TableFit(Coordinates(options))
    for number in (0, 3, 6, 9):
        samples = recordings.in_noise(number, 30)
        assert fit.add(compute_mfcc(np.pad(samples, len(samples)), options))
    fit.check()


def test_only_a_tracked_model_combines_and_only_with_the_same_frames(toy):
    enhancer = Enhancer(toy.model("fast"))
    own = enhancer.enhance(toy.noisy)
    np.testing.assert_allclose(enhancer.combine(toy.noisy, own), own, rtol=1e-6)
    with pytest.raises(InputError, match="have shape"):
        enhancer.combine(toy.noisy[1:], own)
    with pytest.raises(InputError, match="paper preset is too weak"):
        Enhancer(toy.model("paper")).combine(toy.noisy, own)
