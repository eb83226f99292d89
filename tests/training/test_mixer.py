"""Stretches and mixtures, on a GPU if there is one."""

import numpy as np
import pytest

from gsplit_enhance.corpus.synthetic import synthetic_speech
from gsplit_enhance.training.sources import compact


@pytest.fixture
def device(torch):
    from gsplit_enhance.training.run import best_device

    return best_device()


def drawn(mixer, size, seed=1):
    return [part.cpu().numpy() for part in mixer.batch(size, np.random.default_rng(seed))]


def test_a_tape_draws_tables_by_share_and_recordings_by_length(device):
    from gsplit_enhance.training.tape import Tape

    tables = [[np.full(100_000, 1, "f2"), np.full(300_000, 2, "f2")], [np.full(50_000, 3, "f2")]]
    stretches = Tape(tables, [4, 1], device).stretches(4000, 500, np.random.default_rng(0)).cpu().numpy()
    assert not np.ptp(stretches, axis=1).any()
    assert np.bincount(stretches[:, 0].astype(int)) / 4000 == pytest.approx([0, 0.2, 0.6, 0.2], abs=0.02)


def test_a_short_tape_loops(device):
    from gsplit_enhance.training.tape import Tape

    stretches = Tape([[np.arange(100, dtype="f2")]], [1], device).stretches(3, 1000, np.random.default_rng(0))
    assert (stretches.diff() % 100 == 1).all()


@pytest.mark.parametrize("speed", [0.8, 1.25])
def test_a_tone_played_faster_rises(torch, speed):
    from gsplit_enhance.training.tape import squeezed_spectra

    tone = torch.sin(2 * torch.pi * 1000 * torch.arange(round(16000 * speed)) / 16000)
    assert squeezed_spectra(tone[None], 16000).abs().argmax() == 1000 * speed


def test_mixtures_repeat_from_a_seed_and_hold_their_speech(device, collected):
    from gsplit_enhance.training.mixing import Mixer

    training, held_out = collected([np.tile(synthetic_speech(0, 8000), 20)], 8000).split()
    assert not {id(piece) for piece in training} & {id(piece) for piece in held_out}
    mixer = Mixer([training], [], [], variety=2, seed=0, device=device)
    noisy, clean, _ = drawn(mixer, 24)
    np.testing.assert_array_equal(drawn(mixer, 24)[0], noisy)
    assert np.median((noisy * clean).sum(axis=1) / (clean * clean).sum(axis=1)) == pytest.approx(1, abs=0.03)
    assert 0 < np.median(20 * np.log10(clean.std(axis=1) / (noisy - clean).std(axis=1))) < 15


def test_estimated_speech_stays_in_step_with_the_recording_that_it_came_from(device):
    from gsplit_enhance.training.mixing import Mixer, Variation

    speech = [compact(synthetic_speech(seed, 16000)) for seed in range(3)]
    mixer = Mixer([speech], [], [], 1, 0, device, Variation(room_share=0), heard=[[2 * x for x in speech]])
    noisy, clean, noise = drawn(mixer, 4)
    np.testing.assert_allclose(noisy - noise, 2 * clean, atol=1e-3)


def test_a_sites_mixtures_have_its_band_and_mostly_its_noise(device, collected):
    from gsplit_enhance import load_model
    from gsplit_enhance.training.adaptation import site_material

    whistle = 1000 * np.sin(2 * np.pi * 2000 * np.arange(40000) / 8000)
    speech = collected([synthetic_speech(0, 16000)])
    material = site_material(load_model("builtin:general"), [speech], collected([whistle], 8000), None)
    noisy, _, noise = (np.abs(np.fft.rfft(x)) ** 2 for x in drawn(material.mixer(False, 1, device), 24))
    hertz = np.linspace(0, 8000, noise.shape[1])
    assert noisy[:, hertz > 4100].sum() < 1e-4 * noisy.sum()
    assert np.median(noise[:, np.abs(hertz - 2000) < 400].sum(axis=1) / noise.sum(axis=1)) > 0.9


def test_short_recordings_come_whole_with_the_pauses_at_their_ends(device):
    from gsplit_enhance.training.mixing import EXAMPLE_SAMPLES, Mixer, Variation

    rng = np.random.default_rng(0)
    bursts = [compact(np.pad(rng.normal(size=size), 6000)) for size in range(10000, 50000, 500)]
    mixer = Mixer([bursts], [], [], 1, 0, device, Variation(room_share=0, whole_share=1))
    batches = [drawn(mixer, 4, seed)[1] for seed in range(4)]
    assert len({batch.shape[1] for batch in batches}) > 1
    for clean in batches:
        assert clean.size == pytest.approx(4 * EXAMPLE_SAMPLES, rel=0.1)
        first, spoken, last = (np.median(clean[:, n : n + 1000].std(axis=1)) for n in (3000, 8000, -3500))
        assert max(first, last) < 0.01 * spoken
