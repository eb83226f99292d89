import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import recordings
import soundfile
from resources import ROOT

from gsplit_enhance import compute_fbank, load_model, save_model
from gsplit_enhance.frontend.options import FbankOptions
from gsplit_enhance.training.rooms import made_up_room

SOURCES = "--speech=scp:speech.scp --noise=scp:noise.scp --rooms=scp:rooms.scp --batch-size=2"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, torch):
    folder = tmp_path_factory.mktemp("training")
    tables = {
        "speech": [recordings.speech(number)[0] for number in range(5)],
        "noisy": [recordings.in_noise(number, 10) for number in range(5)],
        "loud": [recordings.in_noise(number, 0) for number in range(5)],
        "noise": [recordings.noise(0)],
        "rooms": [20000 * made_up_room(np.random.default_rng(0))],
    }
    for name, signals in tables.items():
        for number, samples in enumerate(signals):
            soundfile.write(folder / f"{name}{number}.wav", samples.astype(np.int16), 16000)
        (folder / f"{name}.scp").write_text("".join(f"k{n} {name}{n}.wav\n" for n in range(len(signals))))
    levels = [compute_fbank(samples, FbankOptions()).mean(axis=1).astype(int) for samples in tables["speech"]]
    (folder / "states").write_text("".join(f"k{n} {' '.join(map(str, x))}\n" for n, x in enumerate(levels)))
    return folder


def test_a_live_model_is_trained_with_a_classifier_and_adapts_as_a_live_one(sh, kaldi, folder):
    from gsplit_enhance.training.export import from_model

    alignments = "--alignments='ark:copy-int-vector ark:states ark:- |'"
    sh(f"train-enhancer {SOURCES} {alignments} --live --steps=2 --learning-rate=0.001 live.mdl", folder)
    sh("train-enhancer --init=live.mdl --noisy=scp:noisy.scp --batch-size=2 --steps=2 adapted.mdl", folder)
    network, guide = from_model(load_model(folder / "adapted.mdl"))
    assert network.design.causal
    assert guide
    assert not list(folder.glob("*checkpoint*"))


def test_a_killed_run_resumes_to_the_same_model_and_only_on_the_same_data(sh, folder, small_model):
    save_model(small_model, folder / "short.mdl")
    options = f"{SOURCES} --noisy=scp:noisy.scp --init=short.mdl --steps=6"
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


def test_keeping_a_share_of_the_start_gives_the_weights_in_between(sh, folder, small_model):
    from gsplit_enhance.training.export import from_model

    save_model(small_model, folder / "kept.mdl")
    for share in (0, 0.25):
        options = f"{SOURCES} --init=kept.mdl --steps=6 --learning-rate=0.002 --keep-start={share}"
        sh(f"train-enhancer {options} kept{share}.mdl", folder)
    start, end, between = (
        from_model(load_model(folder / f"kept{share}.mdl"))[0].gains.weight.detach()
        for share in ("", 0, 0.25)
    )
    assert (between - (0.25 * start + 0.75 * end)).norm() < 0.1 * (end - start).norm()


def test_a_run_that_makes_things_worse_writes_no_model(sh, folder, small_model):
    save_model(small_model, folder / "start.mdl")
    done = sh(f"train-enhancer {SOURCES} --init=start.mdl --steps=1 --learning-rate=1 bad.mdl", folder, False)
    assert done.returncode
    assert "no better" in done.stderr
    assert not list(folder.glob("bad.mdl*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--init=builtin:general --speech=scp:loud.scp", "scp:loud.scp: the speech seems noisy"),
        ("--init=builtin:general --noisy=scp:noise.scp", "finds no speech in --noisy"),
        ("--init=builtin:general", "nothing to adapt to"),
        ("--noisy=scp:noisy.scp", "to adapt, give --init"),
        ("--speech=scp:speech.scp --keep-start=0.5", "needs a model to start from"),
    ],
)
def test_the_wrong_material_is_refused(sh, folder, options, message):
    done = sh(f"train-enhancer {options} --steps=1 wrong.mdl", folder, check=False)
    assert done.returncode
    assert message in done.stderr
    assert not list(folder.glob("wrong.mdl*"))


@pytest.mark.parametrize(
    ("states", "message"),
    [("k0 1 2 3", "key k0: 3 states for"), ("k0 -1", "key k0: expected states"), ("z 1", "none of the keys")],
)
def test_bad_alignments_are_named(sh, folder, states, message):
    (folder / "bad").write_text(states + "\n")
    assert message in sh(f"train-enhancer {SOURCES} --alignments=ark:bad out.mdl", folder, check=False).stderr
