"""apply-cmn against compute-cmvn-stats and apply-cmvn."""

from pathlib import Path

import numpy as np
import pytest

from gsplit_enhance.frontend.cmn import apply_cmn
from gsplit_enhance.kaldi.tables import TableReader, TableWriter

LENGTHS = {"a1": 30, "b1": 5000, "a2": 2, "b2": 100}  # speakers interleaved; one utterance is long


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    with TableWriter("ark,scp:x.ark,x.scp", "ark:v.ark") as writer:
        for key, frames in LENGTHS.items():
            writer.write(key, rng.normal(20, 10, (frames, 4)), rng.uniform(0, 2, (frames, 4)))
    Path("utt2spk").write_text("".join(f"{key} {key[0]}\n" for key in LENGTHS))
    Path("spk2utt").write_text("a a1 a2\nb b1 b2\n")


def load(name):
    return dict(TableReader(f"ark:{name}"))


@pytest.mark.parametrize("norm_vars", ["true", "false"])
@pytest.mark.parametrize("by_speaker", [False, True])
def test_equals_kaldi(kaldi, sh, norm_vars, by_speaker):
    options = f"--norm-vars={norm_vars}" + " --utt2spk=ark:utt2spk" * by_speaker
    sh(f"compute-cmvn-stats {'--spk2utt=ark:spk2utt' * by_speaker} scp:x.scp ark:stats")
    sh(f"apply-cmvn {options} ark:stats scp:x.scp ark:theirs")
    sh(f"apply-cmn {options} --variances=ark:v.ark --write-variances=ark:variances scp:x.scp ark:ours")
    ours, theirs, features = load("ours"), load("theirs"), load("x.ark")
    assert list(ours) == list(LENGTHS)
    for key in LENGTHS:
        np.testing.assert_allclose(ours[key], theirs[key], atol=2e-4)
        kaldis_gain = theirs[key].var(axis=0) / features[key].var(axis=0)
        np.testing.assert_allclose(load("variances")[key], load("v.ark")[key] * kaldis_gain, rtol=1e-3)


@pytest.mark.parametrize(
    "source", ["ark:- ark:piped < x.ark", "'ark:cat x.ark |' ark:piped", "scp:<(cat x.scp) ark:piped"]
)
def test_speakers_from_a_pipe(sh, source):
    sh(f"apply-cmn --utt2spk=ark:utt2spk ark:x.ark ark:direct; apply-cmn --utt2spk=ark:utt2spk {source}")
    assert Path("piped").read_bytes() == Path("direct").read_bytes()


def test_commands_in_an_scp_run_once(sh):
    Path("pipes.scp").write_text("a1 echo ran >> log; echo '[ 1 ; 3 ]' |\n")
    sh("apply-cmn --utt2spk=utt2spk scp:pipes.scp ark:out")
    assert load("out")["a1"].tolist() == [[-1], [1]]
    assert Path("log").read_text() == "ran\n"


@pytest.mark.parametrize("source", ["ark:bad.ark", "'ark:cat bad.ark |'"])
def test_bad_utterances_stay_out_of_their_speakers_mean(sh, source):
    Path("bad.ark").write_text("a1 [ nan ]\na2 [ 1 ; 3 ]\na2 [ 9 ]\nb1 [ 4 ]\nb2 [ 1 2 ]\nc1 [ 1 ]\n")
    done = sh(f"apply-cmn --utt2spk=ark:utt2spk {source} ark:out", check=False)
    assert done.returncode == 1
    assert {key: matrix.tolist() for key, matrix in load("out").items()} == {"a2": [[-1], [1]], "b1": [[0]]}
    assert "key b2: the features have dimension 2, expected 1" in done.stderr
    assert "key c1: ark:utt2spk names no speaker" in done.stderr


@pytest.mark.parametrize("frames", [1, 50])
def test_constant_features_stay_finite(frames):
    features, variances = apply_cmn(np.full((frames, 2), -76.5), np.ones((frames, 2)), norm_vars=True)
    assert not features.any()
    assert np.isfinite(variances).all()
