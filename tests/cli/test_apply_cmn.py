"""apply-cmn against compute-cmvn-stats and apply-cmvn."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from gsplit_enhance.frontend.cmn import apply_cmn
from gsplit_enhance.kaldi import matrix_queue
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


def test_a_speaker_is_written_as_soon_as_its_utterances_are_in(sh):
    Path("utt2spk").write_text("a1 a\nb1 b\n")
    feed = "echo 'a1 [ 1 ]'; timeout 30 sh -c 'until test -s out; do sleep 0.1; done' && echo 'b1 [ 2 ]'"
    sh(f"({feed}) | apply-cmn --utt2spk=utt2spk ark:- ark,f:- > out")
    assert list(load("out")) == ["a1", "b1"]


def test_waiting_matrices_overflow_to_disk_in_order(monkeypatch):
    monkeypatch.setattr(matrix_queue, "MEMORY_BYTES", 100_000)
    queue, popped = matrix_queue.MatrixQueue(), []
    tracemalloc.start()
    for number in range(300):
        queue.push(np.full((1000, 10), number, "f4"))
        for _ in range({100: 40, 200: 161, 299: 99}.get(number, 0)):
            popped.append(float(queue.pop().mean()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    queue.close()
    assert popped == list(range(300))
    assert peak < 1e6  # 161 matrices would take 6 MB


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
