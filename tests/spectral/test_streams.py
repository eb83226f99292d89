"""The live model from Python."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import numpy as np
import pytest
from resources import require

from gsplit_enhance import FbankOptions, InputError, MfccOptions, compute_fbank, compute_mfcc, load_model
from gsplit_enhance.corpus.synthetic import synthetic_speech
from gsplit_enhance.frontend.features import first_frame_start
from gsplit_enhance.spectral import signal as pieces
from gsplit_enhance.spectral import stft
from gsplit_enhance.spectral.grid import HOP
from gsplit_enhance.spectral.limiter import CausalLimiter

NOISY = (synthetic_speech(0, 16000)[:20001] + np.random.default_rng(0).normal(0, 300, 20001)).astype(np.int16)
CLIPPED = (NOISY * 100.0).clip(-32768, 32767).astype(np.int16)
FRONT_ENDS = [
    (16000, MfccOptions()),
    (16000, MfccOptions(style="psf")),
    (16000, MfccOptions(htk_compat=True, snip_edges=False, frame_shift=7.5)),
    (16000, FbankOptions(frame_length=8, frame_shift=50, num_mel_bins=10, snip_edges=False)),
    (8000, MfccOptions(sample_frequency=8000, num_mel_bins=40, num_ceps=40, use_energy=False)),
    (8000, FbankOptions(num_mel_bins=80)),
    (44100, FbankOptions(use_energy=True, use_log_fbank=False, use_power=False)),
    (48000, MfccOptions(sample_frequency=8000, snip_edges=False)),
]


def streamed(stream, samples, seed=0):
    """Through chunks of random sizes, with empty ones and single samples among them."""
    cuts = np.random.default_rng(seed).integers(len(samples) + 1, size=len(samples) // 500 + 1)
    results = [stream.push(chunk) for chunk in np.split(samples, np.sort([0, *cuts, *cuts, *cuts + 1]))]
    results.append(stream.finish())
    return np.concatenate(results, axis=results[0][0].ndim - 1 if isinstance(results[0], tuple) else 0)


def assert_same_estimate(found, wanted):
    np.testing.assert_array_equal(found[0], wanted[0])
    np.testing.assert_allclose(found[1], wanted[1], rtol=1e-5)


@pytest.mark.parametrize(("rate", "strength"), [(16000, 0.7), (8000, 1), (44100, 1), (16000, 0)])
@pytest.mark.parametrize("samples", [NOISY, CLIPPED, CLIPPED / 32768, NOISY.astype(np.float32)])
def test_any_chunking_gives_the_whole_recordings_audio(live, monkeypatch, samples, rate, strength):
    monkeypatch.setattr(pieces, "PIECE_FRAMES", 20)
    found = streamed(live.audio_stream(rate, strength), samples)
    assert found.dtype == samples.dtype
    np.testing.assert_array_equal(found, live.audio(samples, rate, strength))
    assert np.array_equal(found, samples) == (strength == 0)


@pytest.mark.parametrize(("rate", "front_end"), FRONT_ENDS)
def test_any_chunking_gives_the_whole_recordings_features(live, monkeypatch, rate, front_end):
    monkeypatch.setattr(pieces, "PIECE_FRAMES", 20)
    settings = rate, 0.9, "key", 1.0 if front_end.style == "psf" else 1.1
    for seed, samples in enumerate([NOISY, NOISY / 32768]):
        wanted = live.features(samples, front_end, *settings)
        assert wanted.variances.min() > 0
        stream = live.feature_stream(front_end, *settings)
        assert_same_estimate(streamed(stream, samples, seed), wanted)


@pytest.mark.parametrize(("rate", "front_end"), FRONT_ENDS[:5])
def test_no_strength_streams_the_plain_features(live, rate, front_end):
    means, variances = streamed(live.feature_stream(front_end, strength=0), NOISY)
    compute = compute_mfcc if isinstance(front_end, MfccOptions) else compute_fbank
    np.testing.assert_array_equal(means, compute(NOISY, front_end))
    assert not variances.any()


@pytest.mark.parametrize("length", [0, 1, 79, 80, 255, 256, 257, 400, 511, 512, 513, 2560, 2800])
def test_recordings_of_any_length(live, length):
    samples, front_end = NOISY[8000:][:length], MfccOptions(snip_edges=False)
    np.testing.assert_array_equal(streamed(live.audio_stream(16000), samples), live.audio(samples, 16000))
    found = streamed(live.feature_stream(front_end), samples)
    if length < 80:
        assert found.shape == (2, 0, 13)
    else:
        assert_same_estimate(found, live.features(samples, front_end))


@pytest.mark.parametrize("rate", [6250, 8000, 16000, 44100])
def test_a_samples_delay_is_the_stated_one_and_within_40_ms(live, rate):
    stream = live.audio_stream(rate)
    came = [now for now in range(rate // 8) for _ in stream.push(NOISY[now : now + 1])]
    assert max(np.array(came) - np.arange(len(came))) == stream.delay
    assert len(came) >= rate // 8 - stream.delay
    assert stream.delay / rate < 0.034


@pytest.mark.parametrize(("rate", "front_end"), FRONT_ENDS)
def test_a_frames_delay_is_at_most_the_stated_one_and_within_40_ms(live, rate, front_end):
    stream = live.feature_stream(front_end, rate)
    came = [now for now in range(rate // 4) for _ in stream.push(NOISY[now : now + 1]).means]
    starts = first_frame_start(front_end) + front_end.shift_samples * np.arange(len(came))
    last_samples = (starts + front_end.frame_samples - 1) * rate / front_end.sample_frequency
    assert len(came) >= (250 - 34 - front_end.frame_length) // front_end.frame_shift
    assert max(came - last_samples) <= stream.delay < 0.034 * rate


def test_the_result_is_that_of_the_network_that_training_defines(live):
    """There it takes all frames at once, in floating point."""
    require(find_spec("torch") and find_spec("onnx"), "the extra `train` is not installed")
    import torch

    from gsplit_enhance.training.export import from_model

    samples = np.concatenate([NOISY[:7000], np.zeros(3000), NOISY[10000 : 78 * HOP]]).astype(np.float32)
    spectrum = stft.analyse(np.pad(samples, HOP), HOP)
    network = from_model(load_model("builtin:live"))[0].requires_grad_(False)
    _, gains, variances = network(torch.view_as_real(torch.from_numpy(spectrum))[None])[:3]
    wanted = stft.synthesise(spectrum * gains[0].numpy())
    assert (live.audio(samples, 16000, 1) - wanted).std() < 0.04 * wanted.std()
    found = live.signal_for_features(samples, 16000, 1).variances_at(0.016 * np.arange(78))
    assert np.abs(np.log(found / variances[0, :78].numpy())).mean() < 0.045


def test_the_scale_of_the_samples_does_not_matter(live):
    wanted = live.audio(NOISY, 16000)
    for factor, scaled in ((2**-15, NOISY / 32768), (2**16, NOISY.astype(np.int32) << 16)):
        np.testing.assert_allclose(live.audio(scaled, 16000) / factor, wanted, atol=0.51)


def test_a_stated_scale_overrides_a_misleading_opening(live):
    samples, front_end = np.append(np.full(2000, 0.25), NOISY), MfccOptions()
    stream = live.feature_stream(front_end, unit_scale=False)
    assert_same_estimate(streamed(stream, samples), live.features(samples, front_end))


@pytest.mark.parametrize("levels", [(0, 1), (1e-30, 1), (1e-9, 9e11), (9e11, 1e-9), (3e4, 0, 3e4)])
@pytest.mark.parametrize("rate", [16000, 192000])
def test_any_jump_in_level_gives_finite_output(live, levels, rate):
    for shape in (np.ones(rate // 8), np.sign(np.resize(NOISY, rate // 8))):
        samples = np.concatenate([level * shape for level in levels])
        audio = streamed(live.audio_stream(rate, 1), samples)
        assert np.abs(audio).max() <= 32767
        assert np.isfinite(live.signal_for_features(samples, rate, 1)[:]).all()


def test_a_refused_chunk_leaves_the_stream_as_it_was(live):
    samples, stream = NOISY.astype(np.float32), live.audio_stream(16000)
    first = stream.push(samples[:1000])
    for chunk, message in [
        (np.append(samples, np.float32("nan")), "NaN"),
        (np.stack([samples, samples]), "one channel"),
        (b"\0\0", "signed samples"),
        (NOISY, "began with float32"),
    ]:
        with pytest.raises(InputError, match=message):
            stream.push(chunk)
    np.testing.assert_array_equal(
        np.append(first, streamed(stream, samples[1000:])), live.audio(samples, 16000)
    )
    assert not len(stream.finish())
    with pytest.raises(InputError, match="finished"):
        stream.push(samples)


def test_a_model_that_reads_ahead_cannot_stream(enhancer):
    with pytest.raises(InputError, match="builtin:live"):
        enhancer.feature_stream(MfccOptions())


def test_streams_in_several_threads_share_an_enhancer(live):
    recordings = [NOISY, CLIPPED, NOISY[::-1]]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda samples: streamed(live.audio_stream(16000), samples), recordings))
    np.testing.assert_array_equal(found, [live.audio(samples, 16000) for samples in recordings])


@pytest.mark.parametrize("count", [0, 2])
def test_a_signal_slices_in_any_order(live, monkeypatch, count):
    whole = live.signal_for_audio(NOISY, 16000, 1)[:]
    monkeypatch.setattr(pieces, "PIECE_FRAMES", 7)
    with ThreadPoolExecutor(2) as pool:
        cut = live.signal_for_audio(NOISY, 16000, 1, pieces.Threads(pool, count) if count else None)
        for start, stop in np.sort(np.random.default_rng(0).integers(len(NOISY), size=(12, 2))):
            np.testing.assert_array_equal(cut[start:stop], whole[start:stop])


def test_a_streams_memory_does_not_grow(live):
    streams, held = [live.audio_stream(8000), live.feature_stream(MfccOptions(), 8000)], []
    tracemalloc.start()
    try:
        for _ in range(4):
            for stream in streams:
                stream.push(NOISY)
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[3] - held[1] < 30_000  # keeping the variances alone would add 140,000


def test_the_causal_limiter_follows_its_formula():
    samples, hop = NOISY[6000:9000] * np.float32(1.5 / np.abs(NOISY[6000:9000]).max()), 256
    samples[1500:] /= 2
    times, allowed = np.arange(len(samples)), np.minimum(1 / np.abs(samples).clip(min=1e-9), 1)
    gains = [(allowed + np.abs(times - n) / (2 * hop))[: (n // hop + 1) * hop].min() for n in times]
    found = CausalLimiter(hop).apply(samples, -1, 1)
    np.testing.assert_allclose(found, samples * gains, atol=1e-6)
    assert min(gains) < 0.8
    np.testing.assert_array_equal(found[-500:], samples[-500:])
