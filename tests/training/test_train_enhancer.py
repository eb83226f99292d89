import re
import signal
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
import pytest
import soundfile
from resources import ROOT, require

from gsplit_enhance import AudioEnhancer, compute_fbank, load_model
from gsplit_enhance.corpus.synthetic import synthetic_noise, synthetic_speech
from gsplit_enhance.frontend.options import FbankOptions
from gsplit_enhance.spectral import stft
from gsplit_enhance.spectral.grid import HOP
from gsplit_enhance.training.rooms import early_part, made_up_room, prepared_room
from gsplit_enhance.training.sources import Collector

SOURCES = "--speech=scp:speech.scp --noise=scp:noise.scp --rooms=scp:rooms.scp"


@pytest.fixture(scope="module")
def torch():
    require(find_spec("torch") and find_spec("onnx"), "the extra `train` is not installed")
    return __import__("torch")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, torch):
    folder = tmp_path_factory.mktemp("training")
    tables = {
        "speech": [synthetic_speech(seed, 16000) for seed in range(12)],
        "noise": [synthetic_noise("pink", 0, 16000)],
        "rooms": [20000 * made_up_room(np.random.default_rng(0))],
    }
    for name, recordings in tables.items():
        for number, samples in enumerate(recordings):
            soundfile.write(folder / f"{name}{number}.wav", samples.astype(np.int16), 16000)
        (folder / f"{name}.scp").write_text("".join(f"k{n} {name}{n}.wav\n" for n in range(len(recordings))))
    levels = [compute_fbank(samples, FbankOptions()).mean(axis=1).astype(int) for samples in tables["speech"]]
    (folder / "states").write_text("".join(f"k{n} {' '.join(map(str, x))}\n" for n, x in enumerate(levels)))
    return folder


@pytest.fixture(scope="module")
def trained(sh, kaldi, folder):
    alignments = "--alignments='ark:copy-int-vector ark:states ark:- |'"
    return sh(f"train-enhancer {SOURCES} {alignments} --steps=30 short.mdl", folder).stderr


def test_a_short_run_learns_to_remove_noise(folder, trained):
    before, after = map(float, re.findall(r"held-out loss (\S+)", trained))
    assert after < 0.8 * before
    model = load_model(folder / "short.mdl")
    assert model.guide
    assert not list(folder.glob("*checkpoint*"))
    clean = synthetic_speech(99, 16000)
    noise = np.random.default_rng(0).normal(0, clean.std(), len(clean))
    assert (AudioEnhancer(model).audio(clean + noise, 16000, 1) - clean).std() < 0.6 * noise.std()


def test_a_killed_run_resumes_to_the_same_model_and_only_on_the_same_data(sh, folder, trained):
    options = f"{SOURCES} --init=short.mdl --steps=6"
    job = subprocess.Popen(
        [sys.executable, ROOT / "bin/train-enhancer", *options.split(), "killed.mdl"], cwd=folder
    )
    while job.poll() is None and not (folder / "killed.mdl.checkpoint").exists():
        time.sleep(0.02)
    job.kill()
    assert job.wait() == -signal.SIGKILL
    refused = sh("train-enhancer --speech=scp:speech.scp --init=short.mdl killed.mdl", folder, check=False)
    assert "killed.mdl.checkpoint: it is from a run with other data" in refused.stderr
    assert "Resuming after step 1" in sh(f"train-enhancer {options} killed.mdl", folder).stderr
    sh(f"train-enhancer {options} --num-threads=1 whole.mdl && cmp whole.mdl killed.mdl", folder)


def test_a_run_that_makes_things_worse_writes_no_model(sh, folder):
    done = sh(
        f"train-enhancer {SOURCES} --init=builtin:general --steps=1 --learning-rate=0.1 bad.mdl",
        folder,
        False,
    )
    assert done.returncode
    assert "no better" in done.stderr
    assert not list(folder.glob("bad.mdl*"))


@pytest.mark.parametrize(
    ("states", "message"),
    [("k0 1 2 3", "key k0: 3 states for"), ("k0 -1", "key k0: expected states"), ("z 1", "none of the keys")],
)
def test_bad_alignments_are_named(sh, folder, states, message):
    (folder / "bad").write_text(states + "\n")
    assert message in sh(f"train-enhancer {SOURCES} --alignments=ark:bad out.mdl", folder, check=False).stderr


def test_the_shipped_graph_is_the_network_that_training_defines(torch):
    from gsplit_enhance.spectral.graph import Graph
    from gsplit_enhance.training.export import from_model

    model = load_model("builtin:general")
    spectrum = stft.on_grid(stft.analyse(synthetic_speech(0, 16000).astype(np.float32), HOP))
    wanted = from_model(model)[0](torch.view_as_real(torch.from_numpy(spectrum))[None])
    for found, tensor in zip(Graph(model.graph)(spectrum), wanted, strict=True):
        np.testing.assert_allclose(found, tensor[0].detach(), rtol=2e-3, atol=2e-3)


def test_training_analyses_audio_as_the_run_time_and_the_extractor_do(torch):
    from gsplit_enhance.training.analysis import Analysis

    samples = (
        synthetic_speech(0, 16000)[: 100 * HOP] + synthetic_noise("white", 0, 16000)[: 100 * HOP]
    ).astype("f4")
    analysis, batch = Analysis(), torch.from_numpy(samples)[None]
    spectrum = analysis.spectrum(batch)
    np.testing.assert_allclose(spectrum[0], stft.analyse(np.pad(samples, HOP), HOP), atol=0.5)
    np.testing.assert_allclose(analysis.audio(spectrum)[0], samples, atol=0.01)
    ours = analysis.log_mel(batch)[0].numpy()
    kaldis = compute_fbank(samples[1:], FbankOptions(num_mel_bins=40, high_freq=-400, dither=0))
    assert np.abs(ours - kaldis[: len(ours)]).mean() < 0.01


def test_the_optimisers_direction_is_close_to_the_polar_factor(torch):
    from gsplit_enhance.training.optimiser import orthogonalised

    matrix = np.random.default_rng(0).normal(size=(90, 30))
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    found = left.T @ orthogonalised(torch.from_numpy(matrix)).numpy() @ right.T
    np.testing.assert_allclose(found, np.diag(np.diag(found)), atol=1e-9)
    np.testing.assert_allclose(np.diag(found), 1, atol=0.35)


def test_mixtures_repeat_from_a_seed_and_hold_their_speech(torch):
    from gsplit_enhance.training.mixing import Mixer

    collector = Collector()
    collector.add(np.tile(synthetic_speech(0, 8000), 20), 8000)
    training, held_out = collector.split()
    assert not {id(piece) for piece in training} & {id(piece) for piece in held_out}
    mixer = Mixer([training], [], [], variety=4, seed=0, device=torch.device("cpu"))
    noisy, clean, _ = (part.numpy() for part in mixer.batch(24, np.random.default_rng(1)))
    np.testing.assert_array_equal(mixer.batch(24, np.random.default_rng(1))[0], noisy)
    assert np.median((noisy * clean).sum(axis=1) / (clean * clean).sum(axis=1)) == pytest.approx(1, abs=0.03)
    assert 0 < np.median(20 * np.log10(clean.std(axis=1) / (noisy - clean).std(axis=1))) < 15


def test_a_measured_rooms_delay_is_not_learned():
    response = np.zeros(9000)
    response[[3000, 3100, 8000]] = -4, 2, 1
    early = early_part(prepared_room(response))
    assert list(np.flatnonzero(early)) == [16, 116]
    assert early[116] / early[16] == pytest.approx(-0.5)
